//! Schedules of one due time, which counts even if the job arrives after it, and never counts twice.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Engine;
use crate::{Job, Now, Second};

impl Engine {
    /// The latest `at` of the job that has been fired or missed.
    pub(super) fn handled_at(&self, job: &Job) -> Option<Second> {
        job.handled_at.max(self.lead.ledger.handled_ats.get(&job.key).copied())
    }

    /// Notes that these due times have been fired or missed.
    pub(super) fn note_handled(&mut self, job: &Job, times: RangeInclusive<Second>) {
        let Some(time) = job.at().filter(|time| times.contains(time) && self.handled_at(job) < Some(*time)) else { return };
        self.lead.ledger.handled_ats.insert(job.key, time);
        self.lead.dirty = true;
        let commit = self.covering_commit();
        self.jobs.entry(job.key).and_modify(|entry| entry.state.mark_commit = commit);
    }

    /// The time that the job's annotation should have and lacks.
    pub(super) fn at_to_annotate(&self, now: Now, job: &Job, next_due: Option<Second>) -> Option<Second> {
        let has_passed = job.active_schedule().is_some() && next_due.is_none();
        let handled = self.lead.ledger.handled_ats.get(&job.key).copied().or(job.at().filter(|_| has_passed))?;
        (handled <= now.second() && job.handled_at < Some(handled)).then_some(handled)
    }

    /// Starts an `at` schedule whose time has come already. False for any other schedule.
    pub(super) fn begin_late(&mut self, now: Now, job: &Arc<Job>, keep_mark: bool) -> bool {
        let present = now.second().max(self.lead.ledger.planned_through);
        let is_due = |time: &Second| job.active_schedule().is_some_and(|schedule| schedule.next_after(time - 1) == Some(*time));
        let Some(time) = job.at().filter(|time| *time <= present).filter(is_due) else { return false };
        match self.handled_at(job) {
            // Only the latest is remembered, so this may be an old version of the job that has come back.
            Some(handled) if handled > time => {
                let why = "the job has had a later `at` already, so this one may have run too; create an XxlTrigger to run it";
                self.miss_between(now, job, time - 1, time, "Misfire", why);
                self.begin(job, present, keep_mark);
            }
            Some(handled) if handled == time => self.begin(job, present, keep_mark),
            _ => {
                self.set_mark(job, time - 1, true, keep_mark);
                self.set_next_due(job, Some(time));
                self.plan_job(now, job.key, present);
            }
        }
        true
    }
}
