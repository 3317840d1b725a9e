//! One endpoint's queue of calls, so that a slow endpoint holds up only its own.
//!
//! A run has one call at a time, so the ledger's limit on open runs bounds the queues.

use std::collections::VecDeque;
use std::mem::discriminant;

use parking_lot::Mutex;
use xxl_scheduler::{Call, CallKind, Kind, Task};

pub const STOCK_WORKERS: usize = 32;
const SIDECAR_WORKERS: usize = 4;
const BATCH_CALLS: usize = 10_000;
const BATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Lane(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    /// These go first.
    sends: VecDeque<Call>,
    questions: VecDeque<Call>,
    workers: usize,
}

impl Lane {
    pub fn depth(&self) -> usize {
        let queues = self.0.lock();
        queues.sends.len() + queues.questions.len()
    }

    /// Takes calls to one target, and returns how many workers to start for them.
    pub fn enqueue(&self, calls: Vec<Call>) -> usize {
        let mut queues = self.0.lock();
        let (wanted, limit) = match calls.first().map(|call| call.target.kind) {
            Some(Kind::Stock) | None => (calls.len(), STOCK_WORKERS),
            Some(_) => (1, SIDECAR_WORKERS),
        };
        for call in calls {
            match call.kind {
                CallKind::Send(_) => queues.sends.push_back(call),
                _ => queues.questions.push_back(call),
            }
        }
        let new = wanted.min(limit.saturating_sub(queues.workers));
        queues.workers += new;
        new
    }

    /// One call to a stock executor, or like calls to one sidecar. `None` ends the worker.
    pub fn next_batch(&self) -> Option<Vec<Call>> {
        let Queues {
            sends,
            questions,
            workers,
        } = &mut *self.0.lock();
        let queue = if sends.is_empty() { questions } else { sends };
        let Some(first) = queue.front() else {
            *workers -= 1;
            return None;
        };
        let (mut count, mut bytes) = (1, 0);
        for call in queue.iter().take(BATCH_CALLS).skip(1) {
            bytes += size_of(call);
            if !can_go_together(first, call) || bytes >= BATCH_BYTES {
                break;
            }
            count += 1;
        }
        Some(queue.drain(..count).collect())
    }
}

fn can_go_together(first: &Call, other: &Call) -> bool {
    let instance = first.target.kind.instance();
    instance.is_some()
        && instance == other.target.kind.instance()
        && discriminant(&first.kind) == discriminant(&other.kind)
}

fn size_of(call: &Call) -> usize {
    let CallKind::Send(order) = &call.kind else {
        return 0;
    };
    order.params.len()
        + if let Task::Script(script) = &call.job.task {
            script.source.len()
        } else {
            0
        }
}
