//! Jobs whose due times wait for longer than anyone would expect.

use std::collections::VecDeque;

use super::Engine;
use crate::ledger::Trigger;
use crate::{Action, Job, JobKey, Now, Origin, Second, Wait, Wall, limits};

/// The oldest due time of a job that has waited too long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Late {
    pub due: Second,
    pub cause: Wait,
}

impl Engine {
    /// `None` on a standby.
    pub fn late(&self, key: JobKey) -> Option<Late> {
        self.lead.late.get(&key).copied()
    }

    pub(super) fn review_lateness(&mut self, now: Now, job: &Job) {
        let mut late = None;
        match self
            .lead
            .ledger
            .queues
            .get(&job.key)
            .and_then(|queue| first_to_be_late(job, queue))
        {
            None => {}
            Some(_) if self.executors.is_suspended(&job.executor) => {}
            Some((from, found)) if from <= now.wall => late = Some(found),
            Some((from, _)) => self.lead.agenda.wake_at(job.key, from),
        }
        let before = match late {
            Some(late) => self.lead.late.insert(job.key, late),
            None => self.lead.late.remove(&job.key),
        };
        if before.map(|late| late.cause) != late.map(|late| late.cause) {
            self.actions.push(Action::LateChanged(job.key));
        }
    }
}

/// With the time from which it is, if nothing changes.
fn first_to_be_late(job: &Job, queue: &VecDeque<Trigger>) -> Option<(Wall, Late)> {
    let mut due_times = queue
        .iter()
        .filter(|trigger| trigger.origin.request().is_none());
    while let Some(trigger) = due_times.next() {
        let (from, cause) = match trigger.starved_since {
            Some(since) if job.ready => (since + limits::LATE_AFTER, Wait::NoEndpoint),
            Some(since) => (since + limits::LATE_AFTER, Wait::JobNotReady),
            None if trigger.lacks_room => (trigger.start + limits::LATE_AFTER, Wait::Room),
            None if is_behind_a_run(trigger) => {
                let next_start = match trigger.followers.first() {
                    Some(due) => trigger.start_of(due),
                    None => due_times.next()?.start,
                };
                (
                    next_start.max(trigger.start + limits::LATE_AFTER),
                    Wait::EarlierRun,
                )
            }
            None => continue,
        };
        let due = trigger.due;
        return Some((from, Late { due, cause }));
    }
    None
}

/// In our queue or in an executor's. Times that are being made up were late to begin with, and do
/// not count.
fn is_behind_a_run(trigger: &Trigger) -> bool {
    let is_in_executors_queue = || trigger.claims().any(|claim| claim.was_queued);
    trigger.origin != Origin::Misfire
        && ((trigger.excused && trigger.is_untouched()) || is_in_executors_queue())
}
