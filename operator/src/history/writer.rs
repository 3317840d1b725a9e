//! Writes what the intake holds, and trims the store. Nothing that fires waits for either.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::time::{sleep, timeout};
use xxl_scheduler::{JobKey, Millis, Record};

use super::intake::Rarity;
use super::run::{Batch, Query, Run};
use super::store::Store;
use super::totals::{self, Tally};
use crate::operator::{Operator, now};

const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const TRIES_PER_WARNING: usize = 30;
const TRIM_TIMEOUT: Duration = Duration::from_secs(600);
const TRIM_EVERY: Millis = 600_000;
/// Bursts of triggers leave at the start of a second, so writing begins this far into one.
const QUIET_PART: Millis = 450;
/// The totals of many jobs are written less often: this many rows a second, and at least once a minute.
const TOTALS_PER_SECOND: usize = 250;

pub async fn keep_writing(operator: Arc<Operator>) {
    let (history, mut totals_at, mut sweep_at) = (&operator.history, 0, 0);
    loop {
        let pause = Duration::from_millis((QUIET_PART - now().wall - 1).rem_euclid(1000).unsigned_abs() + 1);
        let _ = timeout(pause, history.write_now.notified()).await;
        operator.links.answers.after_burst().await;
        let (round, now) = (history.begun.fetch_add(1, Relaxed) + 1, now());
        if now.mono >= sweep_at {
            sweep_at = now.mono + 900;
            operator.metrics.count_dropped_history(history.intake.lock().sweep(now, false));
        }
        // What comes meanwhile waits for the next round, so that a round ends under any load.
        let mut owed = None;
        while owed != Some(0) {
            let batch = {
                let mut intake = history.intake.lock();
                let changed = intake.changed_tallies();
                if changed <= TOTALS_PER_SECOND || now.mono >= totals_at {
                    totals_at = now.mono + 1000 * (changed / TOTALS_PER_SECOND).min(60) as Millis;
                    intake.take_tallies(now);
                }
                owed = owed.or(Some(intake.queued_rows()));
                intake.next_batch()
            };
            if batch.rows() == 0 {
                break;
            }
            owed = owed.map(|rows: usize| rows.saturating_sub(batch.rows()));
            persist(&operator, || history.store.write(&batch, None)).await;
        }
        let replays = std::mem::take(&mut history.intake.lock().replays);
        if !replays.is_empty() {
            persist(&operator, || write_replays(&history.store, &replays)).await;
        }
        history.finished.send_replace(round);
        // Bounds the rate of transactions, however many readers ask for one.
        sleep(Duration::from_millis(10)).await;
    }
}

/// Before the process ends.
pub async fn write_everything(operator: &Arc<Operator>) {
    let history = &operator.history;
    {
        let mut intake = history.intake.lock();
        operator.metrics.count_dropped_history(intake.sweep(now(), true));
        intake.take_tallies(now());
    }
    history.written().await;
    super::pull::handed_on(operator).await;
}

/// Tries until the store takes it. Meanwhile the intake holds what comes.
async fn persist<F: Future<Output = anyhow::Result<usize>>>(operator: &Operator, write: impl Fn() -> F) {
    for tries in 0.. {
        match timeout(WRITE_TIMEOUT, write()).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(bytes) => return operator.history.note_written(operator, bytes),
            Err(error) if tries % TRIES_PER_WARNING == 0 => tracing::warn!("cannot write the history, which waits: {error:#}"),
            Err(_) => {}
        }
        sleep(RETRY_AFTER).await;
    }
}

/// Stores the outcomes that an earlier leader did not get to, and counts them as that leader would have. Should its own
/// copy turn up after all, the maximum of the two is still the truth.
pub(super) async fn write_replays(store: &Store, replays: &[(i64, Record)]) -> anyhow::Result<usize> {
    // Tallies first: if that leader's last write lands in between, we count too few, and its copy makes that good.
    let mut tallies = FxHashMap::default();
    for key in replays.iter().map(|(origin, record)| totals::key_of(record, *origin)) {
        if let Entry::Vacant(entry) = tallies.entry(key) {
            let stored = store.tally(entry.key()).await?;
            entry.insert(stored.map(|tally| tally.counts).unwrap_or_default());
        }
    }
    let (mut batch, mut rarities) = (Batch::default(), FxHashMap::<JobKey, Rarity>::default());
    for (origin, record) in replays {
        let run = Run::of(record);
        let query = Query { job: Some(run.job.to_string()), ..Query::for_id(&run.namespace, run.id) };
        let stored = store
            .runs(&query)
            .await?
            .pop()
            .or_else(|| batch.runs.iter().find(|(_, other)| other.id == run.id).map(|(_, other)| other.clone()));
        let corrects = match stored {
            None => None,
            Some(stored) if run.phase().corrects(stored.phase()) => record.outcome.finished,
            Some(_) => continue,
        };
        totals::count(tallies.entry(totals::key_of(record, *origin)).or_default(), &Record { corrects, ..record.clone() });
        let worth = rarities.entry(record.job.key).or_default().judge(now().wall, run.phase(), run.trigger.is_some());
        batch.runs.push((worth, run));
    }
    if batch.runs.is_empty() {
        return Ok(0);
    }
    batch.tallies = tallies.into_iter().map(|(key, counts)| Tally { key, counts }).collect();
    store.write(&batch, None).await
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
