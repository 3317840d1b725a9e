//! Fixed delays, which count from the end of the last scheduled trigger whatever is edited
//! meanwhile.

use super::Engine;
use crate::ledger::Rest;
use crate::{Job, Now, Outcome, Schedule, Second, Seconds};

/// A rest that has no due time within the schedule's bounds is kept all the same, since those can
/// be widened.
fn rest(schedule: &Schedule, delay: Seconds, since: Option<Second>, mut after: Second) -> Rest {
    let due = match since {
        Some(since) => {
            after = after.max(since + delay - 1);
            schedule.next_not_off(after)
        }
        None => schedule.next_after(after),
    };
    Rest {
        due: due.unwrap_or(after + 1),
        since,
        is_stored: true,
    }
}

impl Engine {
    pub(super) fn end_of_rest(&self, job: &Job) -> Option<Second> {
        job.active_schedule()?
            .next_after(self.lead.ledger.rests.get(&job.key)?.due - 1)
    }

    fn rest_from_now(
        &mut self,
        now: Now,
        job: &Job,
        schedule: &Schedule,
        delay: Seconds,
        has_run: bool,
    ) {
        let since = (now.wall + 999).second();
        // After the clock has stepped back, this keeps the job from having the same due time again.
        let after = self.lead.ledger.present(now.wall);
        let rest = Rest {
            is_stored: has_run || self.lead.capacity.has_room_to_wait(job),
            ..rest(schedule, delay, Some(since), after)
        };
        self.lead.ledger.rests.insert(job.key, rest);
        self.commits.note_change();
    }

    /// Starts the delay once the job has no scheduled trigger left, however the last one ended.
    pub(super) fn begin_rest(&mut self, now: Now, job: &Job, had_triggers: bool) {
        if self.lead.ledger.has_scheduled_trigger(job.key) {
            return;
        }
        let Some((schedule, delay)) = job.active_delay() else {
            return;
        };
        if !self.lead.ledger.rests.contains_key(&job.key) {
            self.rest_from_now(now, job, schedule, delay, had_triggers);
            self.recount(job);
            let next = self.end_of_rest(job);
            self.lead.timetable.aim(job, next);
        }
    }

    /// The same for a job that was suspended during its run.
    pub(super) fn begin_inactive_rest(&mut self, now: Now, job: &Job, outcome: &Outcome) {
        let has_run =
            outcome.origin.is_scheduled() && outcome.verdict.is_some() && outcome.started.is_some();
        if has_run
            && job.active_schedule().is_none()
            && let Some(schedule) = &job.schedule
            && let Some(delay) = schedule.delay()
        {
            self.rest_from_now(now, job, schedule, delay, true);
        }
    }

    /// For a schedule that has changed, and is due only after `after`.
    pub(super) fn adjust_rest(&mut self, job: &Job, after: Second) {
        let ledger = &mut self.lead.ledger;
        let before = ledger.rests.remove(&job.key);
        let adjusted = match job.active_delay() {
            Some(_) if ledger.has_scheduled_trigger(job.key) => None,
            Some((schedule, delay)) => Some(Rest {
                is_stored: before.is_some_and(|rest| rest.is_stored)
                    || self.lead.capacity.has_room_to_wait(job),
                ..rest(schedule, delay, before.and_then(|rest| rest.since), after)
            }),
            // The schedule of a job that is not ready may be unknown.
            None if !job.ready
                || job
                    .schedule
                    .as_ref()
                    .is_some_and(|schedule| schedule.delay().is_some()) =>
            {
                before
            }
            None => None,
        };
        if let Some(rest) = adjusted {
            ledger.rests.insert(job.key, rest);
        }
        self.recount(job);
    }

    /// A ledger of release 0.1.0 has only the end of each rest.
    pub(super) fn infer_start_of_rest(&mut self, job: &Job) {
        if let Some((schedule, delay)) = job.active_delay()
            && let Some(rest) = self.lead.ledger.rests.get_mut(&job.key)
            && schedule.not_before != Some(rest.due)
        {
            rest.since = Some(rest.due - delay);
        }
    }
}
