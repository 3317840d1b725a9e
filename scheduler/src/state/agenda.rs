//! Which jobs to look at next: those whose timers have run out, and those that something has
//! happened to.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{JobKey, Wall};

/// A job has one timer, its earliest, since looking at it sets the next. It is among the touched at
/// most once.
#[derive(Default)]
pub struct Agenda {
    timers: FxHashMap<JobKey, Wall>,
    /// Every timer, and those that an earlier one has replaced.
    by_time: BinaryHeap<Reverse<(Wall, JobKey)>>,
    touched: VecDeque<JobKey>,
    is_touched: FxHashSet<JobKey>,
}

impl Agenda {
    /// Has the job looked at in the next tick.
    pub fn touch(&mut self, job: JobKey) {
        if self.is_touched.insert(job) {
            self.touched.push_back(job);
        }
    }

    pub fn wake_at(&mut self, job: JobKey, time: Wall) {
        if self
            .timers
            .get(&job)
            .is_none_or(|earliest| time < *earliest)
        {
            self.timers.insert(job, time);
            self.by_time.push(Reverse((time, job)));
        }
    }

    /// Whether the job is the last that was touched. If so, it no longer is.
    pub fn take_if_latest(&mut self, job: JobKey) -> bool {
        let is_latest = self.touched.pop_back_if(|latest| *latest == job).is_some();
        is_latest && self.is_touched.remove(&job)
    }

    pub fn cancel_timer(&mut self, job: JobKey) {
        self.timers.remove(&job);
    }

    pub fn earliest_timer(&self) -> Option<Wall> {
        self.by_time.peek().map(|Reverse((time, _))| *time)
    }

    /// Timers first: they are the sends, and must not wait behind the replies to earlier ones.
    pub fn next(&mut self, now: Wall) -> Option<JobKey> {
        debug_assert!(
            self.touched.len() == self.is_touched.len() && self.timers.len() <= self.by_time.len()
        );
        while let Some(&Reverse((time, job))) = self.by_time.peek()
            && time <= now
        {
            self.by_time.pop();
            if self.timers.get(&job) == Some(&time) {
                self.timers.remove(&job);
                return Some(job);
            }
        }
        let job = self.touched.pop_front()?;
        self.is_touched.remove(&job);
        Some(job)
    }
}
