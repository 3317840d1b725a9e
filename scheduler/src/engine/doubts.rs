//! Runs that were closed without a result. One that comes later corrects the record.

use std::sync::Arc;

use super::close::{brief, take_in};
use super::{Engine, limits};
use crate::ledger::Doubt;
use crate::{Action, Job, JobKey, Millis, Now, Outcome, Phase, Record, Report, RunId};

/// The reason of a run that was told to stop and has not been heard of since.
pub(super) const STOP_UNPROVED: &str = "StopUnproved";
/// The reason of an HTTP handler's run whose sidecar had to hang up.
const CALL_LOST: &str = "CallLost";

/// What a run that is closed, and may still be going, means for its job.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub began: Millis,
    pub until: Millis,
}

impl Engine {
    /// Takes every outcome, and remembers those that a result could correct.
    pub(super) fn note_doubt(&mut self, now: Now, outcome: &Outcome) {
        let doubts = &mut self.lead.ledger.doubts;
        // If one shard alone spoilt a trigger, its result decides the whole.
        if let Some((phase, 1)) = outcome.verdict.filter(|_| outcome.shards > 1) {
            let is_of_trigger =
                |other: &Outcome| (other.job, other.due, other.origin) == (outcome.job, outcome.due, outcome.origin);
            for doubt in doubts.iter_mut().filter(|doubt| is_of_trigger(&doubt.outcome) && !doubt.outcome.retrying) {
                doubt.outcome.verdict = Some((phase, 1));
            }
        }
        if outcome.target.is_none() || !Phase::Succeeded.corrects(outcome.phase) {
            return;
        }
        if doubts.len() >= limits::DOUBTS {
            doubts.remove(doubts.iter().position(|doubt| doubt.holds_until.is_none()).unwrap_or(0));
        }
        let holds_until = [STOP_UNPROVED, CALL_LOST].contains(&&*outcome.reason).then_some(now.wall + limits::BLIND_HOLD);
        // Only what a correction repeats is worth the space.
        let outcome = Outcome { reason: "".into(), message: String::new(), params: None, ..brief(outcome) };
        let key = outcome.job;
        doubts.push_back(Doubt { outcome, holds_until });
        if holds_until.is_some() {
            self.review_hold(key);
        }
    }

    pub(super) fn review_hold(&mut self, key: JobKey) {
        let hold_of = |doubt: &Doubt| Some(Hold { began: doubt.outcome.started?, until: doubt.holds_until? });
        let of_job = self.lead.ledger.doubts.iter().filter(|doubt| doubt.outcome.job == key);
        match of_job.filter_map(hold_of).max_by_key(|hold| hold.until) {
            Some(hold) => self.lead.holds.insert(key, hold),
            None => self.lead.holds.remove(&key),
        };
        self.touch(key);
    }

    /// Lets the jobs of the runs that `wanted` picks go on. False if none of those held its job.
    pub(super) fn release_holds(&mut self, wanted: impl Fn(&Doubt) -> bool) -> bool {
        let mut released = Vec::new();
        for doubt in self.lead.ledger.doubts.iter_mut().filter(|doubt| doubt.holds_until.is_some() && wanted(doubt)) {
            doubt.holds_until = None;
            released.push(doubt.outcome.job);
        }
        released.iter().for_each(|key| self.review_hold(*key));
        self.lead.dirty |= !released.is_empty();
        !released.is_empty()
    }

    pub(super) fn expire_doubts(&mut self, now: Now) {
        self.release_holds(|doubt| doubt.holds_until <= Some(now.wall));
        self.lead.ledger.doubts.retain(|doubt| doubt.outcome.finished >= Some(now.wall - limits::DOUBTS_FOR));
    }

    /// Takes a result for a run that is no longer open. It starts no retry and no child: people may have stepped in by now.
    pub(super) fn correct(&mut self, now: Now, id: RunId, is_caller: impl Fn(&str) -> bool, report: Report) {
        let is_answered = |Doubt { outcome, .. }: &Doubt| {
            outcome.id == id
                && report.phase.corrects(outcome.phase)
                && outcome.target.as_ref().is_some_and(|target| is_caller(&target.executor))
        };
        let doubts = &mut self.lead.ledger.doubts;
        let Some(Doubt { mut outcome, .. }) = doubts.iter().position(is_answered).and_then(|at| doubts.remove(at)) else {
            return;
        };
        self.review_hold(outcome.job);
        self.lead.dirty = true;
        let Some(job) = self.jobs.get(&outcome.job).map(|entry| entry.job.clone()) else { return };

        let corrects = outcome.finished;
        let log_tail = take_in(now, &mut outcome, report);
        let is_success = outcome.phase == Phase::Succeeded;
        outcome.verdict =
            outcome.verdict.filter(|(_, unsuccessful)| *unsuccessful == 1).map(|_| (outcome.phase, (!is_success).into()));
        if is_success && !outcome.retrying {
            self.acquit_shard(&job, &outcome);
        }
        self.correct_progress(&outcome);
        self.lead.ledger.recent_others.retain(|recent| recent.id != id);
        self.remember(&outcome);
        self.lead.after_next_commit.push(Action::Record(Record { log_tail, corrects, ..self.record_of(&job, outcome) }));
    }

    /// For a broadcast whose other shards are still open.
    fn acquit_shard(&mut self, job: &Arc<Job>, outcome: &Outcome) {
        let mut queue = self.lead.ledger.queues.get_mut(&job.key).into_iter().flatten();
        let open =
            queue.find(|trigger| (trigger.due, trigger.origin) == (outcome.due, outcome.origin) && trigger.unsuccessful > 0);
        if let Some(trigger) = open {
            trigger.unsuccessful -= 1;
            if trigger.unsuccessful == 0 {
                trigger.worst = Phase::Succeeded;
            }
        }
    }
}
