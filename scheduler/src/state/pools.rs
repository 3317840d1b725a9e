//! Pools' limits, and whose turn it is when a slot comes free.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use crate::{JobKey, Name};

/// A job is in one line at most, and no line is empty.
#[derive(Default)]
pub struct Pools {
    /// By `namespace/name`.
    limits: FxHashMap<Name, usize>,
    lines: BTreeMap<Name, VecDeque<JobKey>>,
    waiting_in: FxHashMap<JobKey, Name>,
}

impl Pools {
    pub fn set_limit(&mut self, pool: &Name, limit: Option<usize>) {
        match limit {
            Some(limit) => self.limits.insert(pool.clone(), limit),
            None => self.limits.remove(pool),
        };
    }

    /// A pool that does not exist has no slots.
    pub fn limit(&self, pool: &Name) -> usize {
        self.limits.get(pool).copied().unwrap_or(0)
    }

    pub fn is_turn_of(&self, pool: &Name, job: JobKey) -> bool {
        let first = self.lines.get(pool).and_then(VecDeque::front);
        first.is_none_or(|first| *first == job)
    }

    /// One that waits there already keeps its place.
    pub fn join(&mut self, pool: &Name, job: JobKey) {
        if self.waiting_in.get(&job) != Some(pool) {
            self.leave(job);
            self.waiting_in.insert(job, pool.clone());
            self.lines.entry(pool.clone()).or_default().push_back(job);
        }
    }

    pub fn leave(&mut self, job: JobKey) {
        let Some(pool) = self.waiting_in.remove(&job) else {
            return;
        };
        let line = self.lines.entry(pool.clone()).or_default();
        let position = line.iter().position(|waiting| *waiting == job);
        debug_assert!(position.is_some());
        position.and_then(|position| line.remove(position));
        if line.is_empty() {
            self.lines.remove(&pool);
        }
    }

    pub fn line(&self, pool: &Name) -> impl Iterator<Item = JobKey> + use<'_> {
        self.lines.get(pool).into_iter().flatten().copied()
    }

    /// Each pool that has a line, and the job at its head.
    pub fn heads(&self) -> impl Iterator<Item = (&Name, JobKey)> {
        let lines = self.lines.iter();
        lines.filter_map(|(pool, line)| Some((pool, *line.front()?)))
    }

    pub fn forget_leadership(&mut self) {
        self.lines.clear();
        self.waiting_in.clear();
    }
}
