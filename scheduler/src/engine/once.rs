//! Schedules of one due time, which counts even if the job arrives after it, and never counts
//! twice.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Engine;
use crate::{Job, Now, Second};

impl Engine {
    /// The latest `at` of the job that has been fired or missed.
    pub(super) fn handled_at(&self, job: &Job) -> Option<Second> {
        job.handled_at
            .max(self.lead.ledger.handled_ats.get(&job.key).copied())
    }

    /// Notes that these due times have been fired or missed.
    pub(super) fn note_handled(&mut self, job: &Job, times: RangeInclusive<Second>) {
        if let Some(time) = job.at()
            && times.contains(&time)
            && self.handled_at(job) < Some(time)
        {
            self.lead.ledger.handled_ats.insert(job.key, time);
            self.commit_before_showing(job.key);
        }
    }

    pub(super) fn forget_annotated_at(&mut self, job: &Job) {
        if self.lead.ledger.handled_ats.get(&job.key).copied() <= job.handled_at {
            self.lead.ledger.handled_ats.remove(&job.key);
        }
    }

    /// The time that the job's annotation should have and lacks.
    pub(super) fn at_to_annotate(&self, now: Now, job: &Job) -> Option<Second> {
        let has_passed = job.active_schedule().is_some()
            && self.lead.timetable.place(job.key).next_due.is_none();
        let handled = match self.lead.ledger.handled_ats.get(&job.key) {
            Some(time) => *time,
            None if has_passed => job.at()?,
            None => return None,
        };
        (handled <= now.second() && job.handled_at < Some(handled)).then_some(handled)
    }

    /// Starts an `at` schedule whose time has come already. False for any other schedule.
    pub(super) fn begin_late(&mut self, now: Now, job: &Arc<Job>, keep_mark: bool) -> bool {
        let present = self.lead.ledger.present(now.wall);
        let (Some(time), Some(schedule)) = (job.at(), job.active_schedule()) else {
            return false;
        };
        if time > present || !schedule.has(time) {
            return false;
        }
        match self.handled_at(job) {
            // Only the latest is remembered, so this may be an old version of the job that has come
            // back.
            Some(handled) if handled > time => {
                let why = "the job has had a later `at` already, so this one may have run too; create an XxlTrigger to run it";
                self.miss_between(now, job, time - 1, time, "Misfire", why);
                self.begin(job, present, keep_mark);
            }
            Some(handled) if handled == time => self.begin(job, present, keep_mark),
            _ => {
                self.set_mark(job, time - 1, keep_mark);
                self.commit_before_showing(job.key);
                self.lead.timetable.aim(job, Some(time));
                self.plan_job(now, job.key, present);
            }
        }
        true
    }
}
