//! Where each job's schedule stands, and whose due time comes next.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::wheel::Wheel;
use crate::{Job, JobKey, Mark, Second};

/// Every next due time is on the wheel, at the second in which its job is to start.
pub struct Timetable {
    wheel: Wheel,
    places: FxHashMap<JobKey, Place>,
    /// Jobs that have come off the wheel and have yet to be planned, through that second.
    unplanned: VecDeque<JobKey>,
    through: Second,
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    pub mark: Mark,
    /// The job's status may show this place once that commit has landed.
    pub commit: u64,
    /// The first due time that has not been planned.
    pub next_due: Option<Second>,
}

impl Timetable {
    pub fn new(now: Second) -> Self {
        Self {
            wheel: Wheel::new(now),
            places: FxHashMap::default(),
            unplanned: VecDeque::new(),
            through: now,
        }
    }

    pub fn place(&self, job: JobKey) -> Place {
        self.places.get(&job).copied().unwrap_or_default()
    }

    pub fn set_mark(&mut self, job: JobKey, mark: Mark) {
        self.places.entry(job).or_default().mark = mark;
    }

    pub fn show_after(&mut self, job: JobKey, commit: u64) {
        let place = self.places.entry(job).or_default();
        debug_assert!(commit >= place.commit, "commits are numbered in order");
        place.commit = commit;
    }

    pub fn aim(&mut self, job: &Job, next_due: Option<Second>) {
        debug_assert!(next_due.is_none() || job.active_schedule().is_some());
        self.places.entry(job.key).or_default().next_due = next_due;
        if let Some(due) = next_due {
            self.wheel.insert(due + job.offset(), job.key);
        }
    }

    /// For a version of a job that is being replaced.
    pub fn cancel(&mut self, old: &Job) {
        if let Some(due) = self.place(old.key).next_due {
            self.wheel.cancel(due + old.offset(), old.key);
        }
    }

    pub fn forget(&mut self, job: JobKey) {
        self.places.remove(&job);
    }

    pub fn earliest(&self) -> Option<Second> {
        self.wheel.earliest()
    }

    /// Takes off the wheel the jobs that may be due by `through`, and some whose schedules have
    /// since changed.
    pub fn turn(&mut self, through: Second) {
        let mut due = self.wheel.turn(through);
        // In key order, a slot's ids follow the ledger's own order and cost no space.
        due.sort_unstable();
        self.unplanned.extend(due);
        self.through = through;
    }

    /// The second through which some jobs have yet to be planned, if any have.
    pub fn planning_through(&self) -> Option<Second> {
        (!self.unplanned.is_empty()).then_some(self.through)
    }

    pub fn next_unplanned(&mut self) -> Option<(JobKey, Second)> {
        Some((self.unplanned.pop_front()?, self.through))
    }
}
