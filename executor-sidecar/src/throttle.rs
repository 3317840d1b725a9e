//! Bounds how fast commands start, and how many runs hold files open, so that a burst leaves the
//! sidecar able to answer. The rest wait their turn.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use crate::handlers::Handler;

/// 500 a second.
const PER_START: Duration = Duration::from_millis(2);
/// Ten at once, each of which holds up the sidecar's one thread.
const BURST: Duration = Duration::from_millis(20);
/// For connections, the journal, and a command that is being started.
const RESERVED_FILES: u64 = 200;
/// A pipe, the process and the log.
const FILES_PER_RUN: u64 = 3;
const MOST_RUNS: u64 = 20_000;

pub struct Throttle {
    free_slots: u64,
    paid_at: Instant,
    /// The jobs whose next run waits for us, each once.
    held: VecDeque<i32>,
    is_held: FxHashSet<i32>,
}

/// The upstream's runs share a few connections.
pub fn takes_slot(handler: &Handler) -> bool {
    *handler != Handler::Upstream
}

impl Throttle {
    pub fn new(open_files: u64) -> Self {
        Self {
            free_slots: (open_files.saturating_sub(RESERVED_FILES) / FILES_PER_RUN)
                .clamp(1, MOST_RUNS),
            paid_at: Instant::now(),
            held: VecDeque::new(),
            is_held: FxHashSet::default(),
        }
    }

    fn is_open(&self) -> bool {
        self.free_slots > 0 && self.paid_at < Instant::now() + BURST
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// False if the job must wait, in which case `next_held` gives it later. `has_waited` is for a
    /// job that it has just given.
    pub fn admit(&mut self, job: i32, handler: &Handler, has_waited: bool) -> bool {
        if !takes_slot(handler) {
            return true;
        }
        if !self.is_open() || (self.holds_any() && !has_waited) {
            if self.is_held.insert(job) {
                self.held.push_back(job);
            }
            return false;
        }
        self.free_slots -= 1;
        if !matches!(handler, Handler::Http(_)) {
            self.paid_at = self.paid_at.max(Instant::now()) + PER_START;
        }
        true
    }

    pub fn next_held(&mut self) -> Option<i32> {
        if !self.is_open() {
            return None;
        }
        let job = self.held.pop_front()?;
        self.is_held.remove(&job);
        Some(job)
    }

    pub fn free_slot(&mut self) {
        self.free_slots += 1;
    }
}
