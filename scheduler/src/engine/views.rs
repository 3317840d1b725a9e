//! What the engine shows of itself, for status, history and metrics.

use std::sync::Arc;

use super::Engine;
use crate::ledger::{Run, Trigger};
use crate::{Action, Job, JobKey, Mark, Now, Outcome, Phase, Record, Second};

/// What a job's status shows of the scheduler.
#[derive(Debug)]
pub struct Summary {
    pub mark: Mark,
    pub next_fire: Option<Second>,
    pub active: usize,
    /// An `at` that has been dealt with, which the job's annotation does not show yet.
    pub handled_at: Option<Second>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub jobs: usize,
    pub ledger_entries: usize,
    pub ledger_bytes: usize,
    pub waiting_requests: usize,
}

impl Engine {
    /// `None` on a standby, and while the job's current schedule is not committed.
    pub fn summary(&self, now: Now, key: JobKey) -> Option<Summary> {
        let (job, place) = (self.catalog.get(key)?, self.lead.timetable.place(key));
        if !self.is_leading || !self.commits.has_landed(place.commit) {
            return None;
        }
        let triggers = self.lead.ledger.triggers_of(key);
        let planned = triggers
            .clone()
            .find(|trigger| trigger.origin.is_scheduled() && !trigger.is_due(now.wall));
        let next_fire = match (planned, job.active_schedule(), place.next_due) {
            (Some(trigger), ..) => Some(trigger.start.second()),
            (None, Some(schedule), Some(due)) => schedule
                .working_times(due - 1)
                .next()
                .map(|due| due + schedule.offset),
            _ => None,
        };
        Some(Summary {
            mark: place.mark,
            next_fire,
            active: triggers.filter(|trigger| trigger.is_due(now.wall)).count(),
            handled_at: self.at_to_annotate(now, job),
        })
    }

    /// The runs that are out or waiting, of the jobs that `wanted` picks. Those that have no id yet
    /// show 0.
    pub fn open_runs(&self, now: Now, wanted: impl Fn(&Job) -> bool) -> Vec<Record> {
        let mut records = Vec::new();
        for (key, queue) in &self.lead.ledger.queues {
            let Some(job) = self.catalog.get(*key).filter(|job| wanted(job)) else {
                continue;
            };
            for trigger in queue.iter().filter(|trigger| trigger.is_due(now.wall)) {
                records.extend(
                    trigger
                        .runs
                        .iter()
                        .map(|run| self.record_of(job, self.describe(job, trigger, run))),
                );
            }
        }
        // An outcome that has not been published yet leaves its run open.
        for action in self.commits.held_back().chain(&self.actions) {
            if let Action::Record(Record {
                job,
                outcome,
                replayed: false,
                corrects: None,
                ..
            }) = action
                && outcome.target.is_some()
                && wanted(job)
            {
                records.push(self.record_of(job, as_running(outcome)));
            }
        }
        records
    }

    pub fn load(&self) -> Load {
        Load {
            jobs: self.catalog.count(),
            ledger_entries: self.lead.capacity.entries(),
            ledger_bytes: self.lead.capacity.payload_bytes(),
            waiting_requests: self.requests.unadmitted_count(),
        }
    }

    pub(super) fn record_of(&self, job: &Arc<Job>, outcome: Outcome) -> Record {
        let request = self.requests.behind(outcome.origin).cloned();
        Record {
            job: job.clone(),
            request,
            outcome,
            log_tail: String::new(),
            replayed: false,
            corrects: None,
        }
    }

    /// An open run as it stands.
    pub(super) fn describe(&self, job: &Job, trigger: &Trigger, run: &Run) -> Outcome {
        let claim = run.sent_claim();
        Outcome {
            job: job.key,
            params: self.unusual_params(job, trigger),
            id: claim.map_or(0, |claim| claim.id),
            shard: run.shard,
            shards: trigger.shards.max(1),
            attempt: run.attempt,
            phase: if claim.is_some() {
                Phase::Running
            } else {
                Phase::Waiting
            },
            target: claim.map(|claim| claim.target.clone()),
            started: claim.map(|claim| claim.sent),
            ..Outcome::of_due_time(trigger.origin, trigger.due)
        }
    }
}

fn as_running(outcome: &Outcome) -> Outcome {
    let (reason, message, said) = Default::default();
    Outcome {
        phase: Phase::Running,
        reason,
        message,
        said,
        finished: None,
        retrying: false,
        ..outcome.clone()
    }
}
