//! The end of a run. Its outcome, its retry and its trigger's children all go into the same commit.

use std::sync::Arc;

use super::supervise::stopped;
use super::{Engine, limits};
use crate::ledger::{Need, Run, Stop, Trigger};
use crate::{Action, Job, Now, Origin, Outcome, Phase, Record, Report};

impl Engine {
    pub(super) fn close(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, index: usize, report: Report) {
        let mut outcome = self.describe(job, trigger, index);
        let run = &mut trigger.runs[index];
        let was_called_off = run.claim.as_ref().is_some_and(|claim| matches!(claim.stop, Some(Stop::Requested | Stop::Covered)));
        self.unclaim(run);
        let may_retry = match report.phase {
            Phase::Failed | Phase::TimedOut | Phase::Lost => true,
            Phase::Unconfirmed => job.retry.unconfirmed,
            _ => false,
        };
        outcome.retrying = may_retry && !was_called_off && job.ready && run.attempt <= job.retry.limit;
        if outcome.retrying {
            // At least a millisecond, so that one pass makes one attempt.
            *run = Run::new(run.shard, run.attempt + 1, now.wall + job.retry.pause_after(run.attempt).max(1));
            trigger.began.get_or_insert(now.wall);
            self.store_terms(trigger, Need::Text);
            self.touch(job.key);
        } else {
            trigger.runs.remove(index);
            trigger.began = trigger.began.or(outcome.started);
            trigger.worst = trigger.worst.max(report.phase);
            trigger.unsuccessful += u16::from(report.phase != Phase::Succeeded);
            outcome.verdict = trigger.runs.is_empty().then_some((trigger.worst, trigger.unsuccessful));
        }
        if let Some((Phase::Succeeded, _)) = outcome.verdict.filter(|_| job.ready) {
            let children = job.children.iter().filter_map(|name| self.names.get(&(job.namespace.clone(), name.clone())));
            self.lead.spawned.extend(children.map(|child| (*child, trigger.due)));
        }
        self.conclude(now, job, outcome, report);
    }

    /// Ends the runs that no executor has.
    pub(super) fn close_unsent(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, report: &Report) {
        while let Some(index) = trigger.runs.iter().position(|run| run.sent_claim().is_none()) {
            self.close(now, job, trigger, index, report.clone());
        }
    }

    /// Ends what waits and has the rest stopped. False if that had been done before.
    pub(super) fn stop_trigger(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, stop: Stop) -> bool {
        let before = trigger.runs.len();
        let mut report = stopped(stop, job);
        if stop == Stop::Covered && trigger.is_untouched() {
            report.phase = Phase::Skipped;
        }
        self.close_unsent(now, job, trigger, &report);
        let mut changed = trigger.runs.len() < before;
        for claim in trigger.runs.iter_mut().filter_map(|run| run.claim.as_mut()) {
            changed |= self.request_stop(now, claim, stop);
        }
        changed
    }

    /// Records due times that never became a trigger.
    pub(super) fn pass_over(&mut self, now: Now, job: &Arc<Job>, times: Outcome, report: Report) {
        if times.origin.is_scheduled() {
            self.note_handled(job, times.due..=times.until);
        }
        let outcome = Outcome { job: job.key, shards: 1, attempt: 1, verdict: Some((report.phase, 1)), ..times };
        self.conclude(now, job, outcome, report);
    }

    fn conclude(&mut self, now: Now, job: &Arc<Job>, mut outcome: Outcome, report: Report) {
        if outcome.id == 0 {
            outcome.id = self.next_id(now);
        }
        let log_tail = take_in(now, &mut outcome, report);
        self.note_progress(&outcome);
        self.note_doubt(now, &outcome);
        self.begin_inactive_rest(now, job, &outcome);
        self.remember(&outcome);
        self.lead.after_next_commit.push(Action::Record(Record { log_tail, ..self.record_of(job, outcome) }));
    }

    /// For a successor to report again.
    pub(super) fn remember(&mut self, outcome: &Outcome) {
        let ledger = &mut self.lead.ledger;
        let (recent, limit) = match outcome.phase {
            Phase::Succeeded => (&mut ledger.recent_successes, limits::RECENT_SUCCESSES),
            _ => (&mut ledger.recent_others, limits::RECENT_OTHERS),
        };
        if recent.len() >= limit {
            recent.pop_front();
        }
        recent.push_back(brief(outcome));
        self.lead.dirty = true;
    }

    pub(super) fn start_children(&mut self, now: Now) {
        for (key, due) in std::mem::take(&mut self.lead.spawned) {
            if let Some(child) = self.jobs.get(&key).map(|entry| entry.job.clone()) {
                self.enqueue(now, &child, Origin::Parent, due, now.wall);
            }
        }
    }
}

/// Ends the outcome as the report says, and returns the end of the log.
pub(super) fn take_in(now: Now, outcome: &mut Outcome, report: Report) -> String {
    (outcome.phase, outcome.reason, outcome.message, outcome.said) = (report.phase, report.reason, report.message, report.said);
    outcome.said.truncate(outcome.said.floor_char_boundary(limits::MESSAGE));
    outcome.finished = Some(now.wall);
    // The executor's clock counts only where it is plausible.
    let is_plausible =
        |&(from, to): &(i64, i64)| outcome.started.is_some_and(|sent| sent <= from && from <= to && to <= now.wall);
    if let Some((started, finished)) = report.times.filter(is_plausible) {
        (outcome.started, outcome.finished) = (Some(started), Some(finished));
    }
    report.log_tail
}

/// What the ledger keeps of an outcome.
pub(super) fn brief(outcome: &Outcome) -> Outcome {
    let mut brief = Outcome { said: String::new(), ..outcome.clone() };
    brief.message.truncate(brief.message.floor_char_boundary(limits::RECENT_MESSAGE));
    brief
}
