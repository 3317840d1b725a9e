//! Fixed delays, which count from the end of the last scheduled trigger whatever is edited meanwhile.

use super::Engine;
use crate::ledger::Rest;
use crate::{Job, Now, Outcome, Schedule, Second};

/// A rest that has no due time within the schedule's bounds is kept all the same, since those can be widened.
fn rest(schedule: &Schedule, delay: Second, since: Option<Second>, after: Second) -> Rest {
    let (after, due) = match since.map(|since| after.max(since + delay - 1)) {
        Some(after) => (after, schedule.next_not_off(after)),
        None => (after, schedule.next_after(after)),
    };
    Rest { due: due.unwrap_or(after + 1), since }
}

/// After the clock has stepped back, `planned_through` keeps the job from having the same due time again.
fn rest_from(now: Now, planned_through: Second, schedule: &Schedule, delay: Second) -> Rest {
    rest(schedule, delay, Some((now.wall + 999).div_euclid(1000)), now.second().max(planned_through))
}

impl Engine {
    pub(super) fn end_of_rest(&self, job: &Job) -> Option<Second> {
        job.active_schedule()?.next_after(self.lead.ledger.rests.get(&job.key)?.due - 1)
    }

    /// Starts the delay once the job has no scheduled trigger left, however the last one ended.
    pub(super) fn begin_rest(&mut self, now: Now, job: &Job) {
        let Some((schedule, delay)) = job.active_delay() else { return };
        if !self.lead.ledger.rests.contains_key(&job.key) && !self.has_scheduled_trigger(job.key) {
            self.lead.ledger.rests.insert(job.key, rest_from(now, self.lead.ledger.planned_through, schedule, delay));
            self.lead.dirty = true;
            self.set_next_due(job, self.end_of_rest(job));
        }
    }

    /// The same for a job that was suspended or stalled during its run.
    pub(super) fn begin_inactive_rest(&mut self, now: Now, job: &Job, outcome: &Outcome) {
        let has_run = outcome.origin.is_scheduled() && outcome.verdict.is_some() && outcome.started.is_some();
        if let Some(schedule) = job.schedule.as_ref().filter(|_| has_run && job.active_schedule().is_none())
            && let Some(delay) = schedule.delay()
        {
            self.lead.ledger.rests.insert(job.key, rest_from(now, self.lead.ledger.planned_through, schedule, delay));
        }
    }

    /// For a schedule that has changed, and is due only after `after`.
    pub(super) fn adjust_rest(&mut self, job: &Job, after: Second) {
        let before = self.lead.ledger.rests.remove(&job.key);
        let adjusted = match job.active_delay() {
            Some(_) if self.has_scheduled_trigger(job.key) => None,
            Some((schedule, delay)) => Some(rest(schedule, delay, before.and_then(|rest| rest.since), after)),
            // The schedule of a job that is not ready may be unknown.
            None if !job.ready || job.schedule.as_ref().is_some_and(|schedule| schedule.delay().is_some()) => before,
            None => None,
        };
        self.lead.ledger.rests.extend(adjusted.map(|rest| (job.key, rest)));
    }

    /// A ledger without extras has only the end of each rest.
    pub(super) fn infer_start_of_rest(&mut self, job: &Job) {
        if let Some(((schedule, delay), rest)) = job.active_delay().zip(self.lead.ledger.rests.get_mut(&job.key))
            && schedule.not_before != Some(rest.due)
        {
            rest.since = Some(rest.due - delay);
        }
    }
}
