//! Runs that were closed without a result: how long they block their jobs, and what a late result
//! changes.

use super::Engine;
use super::close::take_in;
use super::reasons::may_still_be_going;
use crate::ledger::{Doubt, brief};
use crate::{Name, Now, Outcome, Phase, Record, Report, RunId, limits};

impl Engine {
    /// Takes every outcome, and remembers those that a result could correct.
    pub(super) fn note_doubt(&mut self, now: Now, outcome: &Outcome, pool: Option<Name>) {
        if outcome.shards > 1 {
            self.lead.ledger.doubts.note_verdict(outcome);
        }
        if outcome.target.is_none() || !Phase::Succeeded.corrects(outcome.phase) {
            return;
        }
        let mut blocks_until = None;
        if may_still_be_going(&outcome.reason) {
            blocks_until = Some(now.wall + limits::BLIND_HOLD);
            self.lead.agenda.touch(outcome.job);
        }
        // Only what a correction repeats is worth the space.
        let outcome = Outcome {
            reason: "".into(),
            message: String::new(),
            params: None,
            ..brief(outcome)
        };
        if let Some(released) = self.lead.ledger.doubts.push(Doubt {
            outcome,
            blocks_until,
            pool: pool.filter(|_| blocks_until.is_some()),
        }) {
            self.lead.agenda.touch(released);
        }
    }

    /// Lets the jobs of the runs that `wanted` picks go on. False if none of those blocked its job.
    pub(super) fn release_doubts(&mut self, wanted: impl Fn(&Doubt) -> bool) -> bool {
        let released = self.lead.ledger.doubts.release(wanted);
        for job in &released {
            self.commits.note_change();
            self.lead.agenda.touch(*job);
        }
        !released.is_empty()
    }

    pub(super) fn expire_doubts(&mut self, now: Now) {
        self.release_doubts(|doubt| doubt.blocks_until <= Some(now.wall));
        self.lead
            .ledger
            .doubts
            .forget_before(now.wall - limits::DOUBTS_FOR);
    }

    /// Takes a result for a run that is no longer open. It starts no retry, child or step: people
    /// may have stepped in by now.
    pub(super) fn correct(
        &mut self,
        now: Now,
        id: RunId,
        is_caller: impl Fn(&str) -> bool,
        report: Report,
    ) {
        let Some(mut outcome) = self.lead.ledger.doubts.settle(id, report.phase, is_caller) else {
            return;
        };
        self.commits.note_change();
        self.lead.agenda.touch(outcome.job);
        let Some(job) = self.catalog.get(outcome.job).cloned() else {
            return;
        };

        let corrects = outcome.finished;
        let log_tail = take_in(now, &mut outcome, report);
        let is_success = outcome.phase == Phase::Succeeded;
        let decided_its_trigger = matches!(outcome.verdict, Some((_, 1)));
        outcome.verdict = decided_its_trigger.then_some((outcome.phase, u16::from(!is_success)));
        if is_success && !outcome.retrying {
            self.acquit_shard(&outcome);
        }
        self.correct_progress(&outcome);
        self.note_for_deadline(&job, &outcome, true, false);
        self.lead.ledger.recent.forget_doubted(id);
        self.publish(Record {
            log_tail,
            corrects,
            ..self.record_of(&job, outcome)
        });
    }

    /// For a broadcast whose other shards are still open.
    fn acquit_shard(&mut self, outcome: &Outcome) {
        for trigger in self.lead.ledger.triggers_of_mut(outcome.job) {
            if (trigger.due, trigger.origin) == (outcome.due, outcome.origin)
                && trigger.unsuccessful > 0
            {
                trigger.unsuccessful -= 1;
                if trigger.unsuccessful == 0 {
                    trigger.worst = Phase::Succeeded;
                }
                return;
            }
        }
    }
}
