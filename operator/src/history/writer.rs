//! Writes what the intake holds, and trims the store. Nothing that fires waits for either.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use xxl_scheduler::Millis;

use super::peers;
use super::run::Batch;
use crate::operator::{Operator, now};

const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
const TRIM_TIMEOUT: Duration = Duration::from_secs(600);
const TRIM_EVERY: Millis = 600_000;
const ROWS_PER_TRANSACTION: usize = 1000;
/// Bursts of triggers leave at the start of a second, so writing begins this far into one.
const QUIET_PART: Millis = 450;
/// The totals of many jobs are written less often: this many rows a second, and at least once a minute.
const TOTALS_PER_SECOND: usize = 200;

pub async fn keep_writing(operator: Arc<Operator>) {
    let (history, mut totals_at) = (&operator.history, 0);
    loop {
        let pause = Duration::from_millis((QUIET_PART - now().wall - 1).rem_euclid(1000).unsigned_abs() + 1);
        let _ = timeout(pause, history.write_now.notified()).await;
        let (round, now) = (history.begun.fetch_add(1, Relaxed) + 1, now());
        let has_totals_due = now.mono >= totals_at;
        let mut tallies = Vec::new();
        let batch = {
            let mut intake = history.intake.lock();
            if has_totals_due {
                tallies = intake.tallies();
            }
            if intake.has_open_rows() || !tallies.is_empty() {
                intake.sweep(now, false);
            }
            intake.batch()
        };
        write(&operator, batch).await;
        if has_totals_due {
            totals_at =
                now.mono + 1000 * (tallies.len() / TOTALS_PER_SECOND).clamp(usize::from(!tallies.is_empty()), 60) as Millis;
            if !tallies.is_empty() {
                attempt(&operator, tallies.len(), history.store.add_totals(tallies)).await;
            }
        }
        history.finished.send_replace(round);
        // Bounds the rate of transactions, however many readers ask for one.
        sleep(Duration::from_millis(10)).await;
    }
}

/// Before the process ends.
pub async fn write_everything(operator: &Arc<Operator>) {
    let history = &operator.history;
    history.intake.lock().sweep(now(), true);
    history.caught_up().await;
    let tallies = history.intake.lock().tallies();
    attempt(operator, tallies.len(), history.store.add_totals(tallies)).await;
    history.peers.copied().await;
}

async fn write(operator: &Arc<Operator>, mut batch: Batch) {
    peers::copy(operator, &batch);
    let history = &operator.history;
    while !batch.runs.is_empty() || !batch.logs.is_empty() {
        let runs = batch.runs.split_off(batch.runs.len().saturating_sub(ROWS_PER_TRANSACTION));
        let part = Batch { runs, logs: batch.logs.drain(..batch.logs.len().min(ROWS_PER_TRANSACTION)).collect() };
        let rows = part.runs.len() + part.logs.len();
        // A connection that the database has dropped fails once, and writing twice does no harm.
        let write = async {
            match history.store.write(&part).await {
                Err(_) => history.store.write(&part).await,
                written => written,
            }
        };
        let Some(bytes) = attempt(operator, rows, write).await else {
            return operator.metrics.dropped.with_label_values(&["history"]).inc_by((batch.runs.len() + batch.logs.len()) as u64);
        };
        history.note_written(operator, bytes);
    }
}

async fn attempt<T>(operator: &Operator, rows: usize, write: impl Future<Output = anyhow::Result<T>>) -> Option<T> {
    let written = timeout(WRITE_TIMEOUT, write).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
    if let Err(error) = &written {
        operator.metrics.dropped.with_label_values(&["history"]).inc_by(rows as u64);
        tracing::warn!(rows, "cannot write the history: {error:#}");
    }
    written.ok()
}

pub(super) fn cap(operator: &Operator) -> i64 {
    i64::from(operator.args.history_max_mib) << 20
}

pub async fn keep_trimming(operator: Arc<Operator>) {
    let history = &operator.history;
    loop {
        let before = history.bytes.load(Relaxed);
        let trim = history.store.trim(now().wall, operator.args.history_days, cap(&operator));
        let pause = match timeout(TRIM_TIMEOUT, trim).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(left) => {
                history.bytes.fetch_add(left - before, Relaxed);
                TRIM_EVERY
            }
            Err(error) => {
                tracing::warn!("cannot trim the history: {error:#}");
                30_000
            }
        };
        sleep(Duration::from_secs(1)).await;
        let _ = timeout(Duration::from_millis(pause.unsigned_abs()), history.trim_now.notified()).await;
    }
}
