//! Where a new leader takes up each job's schedule.

use std::sync::Arc;

use super::Engine;
use super::jobs::CHANGED;
use crate::{Job, JobKey, Mark, Now, Outcome, Phase, Report};

impl Engine {
    pub(super) fn inherit_schedule(&mut self, now: Now, key: JobKey, ledger_lost: bool) {
        let Some(job) = self.catalog.get(key).cloned() else {
            return;
        };
        if self.catalog.is_deleted(key) {
            return;
        }
        let shown = self.catalog.shown(key);
        if self.lead.ledger.is_sparse {
            self.infer_start_of_rest(&job);
        }
        // Otherwise an `at` that has passed may have run.
        let knows_what_ran = !self.lead.ledger.is_sparse && !ledger_lost;
        match self.lead.ledger.marks.get(&key).copied().or(shown) {
            mark if self.begin_after_move(now, &job, mark) => {}
            Some(mark) if mark.fingerprint == job.fingerprint() => self.carry_on(now, &job, mark),
            Some(mark) => self.inherit_changed(now, &job, mark, knows_what_ran),
            None => self.inherit_unseen(now, &job, knows_what_ran),
        }
        if ledger_lost {
            // The times just ahead may have been planned in the lost ledger, so they cannot be
            // fired.
            let (after, through) = (
                now.second() - job.offset() - 1,
                self.lead.ledger.planned_through - job.offset(),
            );
            self.miss_between(
                now,
                &job,
                after,
                through,
                "LedgerLost",
                "the ledger was deleted, so it may have run already",
            );
        }
        self.set_shown(key, shown);
        self.recount(&job);
    }

    /// For a job whose schedule is no longer the one at `mark`.
    fn inherit_changed(&mut self, now: Now, job: &Arc<Job>, mark: Mark, knows_what_ran: bool) {
        self.miss_under_old_schedule(now, job, mark);
        let may_have_been_resumed = mark.fingerprint == 0 && mark.generation != job.generation;
        if knows_what_ran && !may_have_been_resumed && self.begin_late(now, job, true) {
            return;
        }
        let present = self.lead.ledger.present(now.wall);
        if let Some(time) = job.at()
            && time <= present
            && self.handled_at(job) < Some(time)
        {
            let why = "the job was edited while no leader saw it, and may have been suspended at its time";
            self.miss_between(now, job, time - 1, time, CHANGED, why);
        }
        self.begin(job, present, true);
    }

    fn miss_under_old_schedule(&mut self, now: Now, job: &Arc<Job>, mark: Mark) {
        let unsuspended = Arc::new(Job {
            suspended: false,
            ..Job::clone(job)
        });
        let mut versions = self
            .catalog
            .take_superseded(job.key)
            .into_iter()
            .chain([unsuspended]);
        let planned_through = self.lead.ledger.planned_through;
        let present = self.lead.ledger.present(now.wall);
        if let Some(old) = versions.find(|version| version.fingerprint() == mark.fingerprint) {
            let after = mark.since.max(planned_through - old.offset());
            let why = "the job was rescheduled or suspended while no leader could fire it";
            self.miss_between(now, &old, after, present, CHANGED, why);
            return;
        }
        // No replica that runs has seen that schedule. Its status tells when it could first be due.
        let mut first = mark.since.max(planned_through) + 1;
        if self.catalog.shown(job.key) == Some(mark) {
            let Some(next_start) = job.shown_next_start else {
                return;
            };
            first = first.max(next_start);
        }
        let had_due_times = mark.fingerprint != 0 && !self.lead.ledger.rests.contains_key(&job.key);
        if had_due_times && first <= present {
            let message = format!(
                "the job was rescheduled while no replica ran, so whatever its old schedule had from {first} to {present} was missed"
            );
            let times = Outcome {
                due: first,
                until: present,
                count: 1,
                ..Outcome::default()
            };
            self.record_passed(
                now,
                job,
                times,
                Report::new(Phase::Missed, CHANGED, message),
            );
        }
    }

    /// For a job of which no leader has left a mark.
    fn inherit_unseen(&mut self, now: Now, job: &Arc<Job>, knows_what_ran: bool) {
        if knows_what_ran && self.begin_late(now, job, job.generation > 1) {
            return;
        }
        let (mut since, present) = (job.born + 1, self.lead.ledger.present(now.wall));
        if job.generation != 1 {
            let why = "the job was edited before any leader had seen it";
            self.miss_between(
                now,
                job,
                since.max(self.lead.ledger.planned_through),
                present,
                CHANGED,
                why,
            );
            return self.begin(job, present, true);
        }
        // An `at` counts however close to the job's creation it is.
        if let Some(time) = job.at()
            && time > present
        {
            since = since.min(time - 1);
        }
        self.begin(job, since, false);
    }
}
