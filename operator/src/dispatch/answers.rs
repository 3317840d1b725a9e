//! Executors' answers reach the scheduler in batches, and a burst of triggers goes before them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use xxl_scheduler::{Answer, Call, Millis, Now};

use crate::operator::{Operator, now};

/// A burst is over when no trigger of it has left for this long, as behind an endpoint that hangs.
const BURST_GAP: Millis = 5;
/// About how fast a sidecar takes a batch.
const RECORDED_PER_MILLI: usize = 100;
const LONGEST_YIELD: Millis = 300;
/// Answers taken under one hold of the lock.
const CHUNK: usize = 512;

#[derive(Default)]
pub struct Answers {
    waiting: Mutex<Vec<(Call, Answer)>>,
    arrived: Notify,
    burst_until: AtomicI64,
}

impl Answers {
    pub fn push(&self, answers: impl Iterator<Item = (Call, Answer)>) {
        let mut waiting = self.waiting.lock();
        if waiting.is_empty() {
            self.arrived.notify_one();
        }
        waiting.extend(answers);
    }

    /// `batched` triggers of it are in one call to a sidecar.
    pub fn note_burst(&self, now: Now, batched: usize) {
        self.burst_until.fetch_max(now.mono + BURST_GAP + (batched / RECORDED_PER_MILLI) as Millis, Relaxed);
    }

    /// For work that can wait a moment, and would make triggers late.
    pub async fn after_burst(&self) {
        let latest = now().mono + LONGEST_YIELD;
        while now().mono < self.burst_until.load(Relaxed).min(latest) {
            tokio::time::sleep(Duration::from_millis(BURST_GAP.unsigned_abs())).await;
        }
    }
}

pub async fn pass_on_answers(operator: Arc<Operator>) {
    let answers = &operator.links.answers;
    loop {
        answers.arrived.notified().await;
        tokio::time::sleep(Duration::from_millis(1)).await;
        answers.after_burst().await;
        let mut waiting = std::mem::take(&mut *answers.waiting.lock()).into_iter();
        while waiting.len() > 0 {
            operator.change(|state, now| {
                waiting.by_ref().take(CHUNK).for_each(|(call, answer)| state.replica.engine.answered(now, &call, answer));
            });
            tokio::task::yield_now().await;
        }
    }
}
