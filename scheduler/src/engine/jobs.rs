//! Jobs that appear, change and go, and from when each schedule counts.

use std::sync::Arc;

use super::Engine;
use crate::{Job, JobKey, Mark, Now, Origin, Second, Seconds, limits};

/// A new job first seen later than this was seen late for some other reason than a skewed clock.
const SEEN_LATE: Seconds = 12;
const CHANGED: &str = "ChangedDuringOutage";

impl Engine {
    /// Adds or replaces a job. `shown` is the mark in its status.
    pub fn set_job(&mut self, now: Now, job: Arc<Job>, shown: Option<Mark>) {
        let old = self.catalog.insert(job.clone());
        if self.is_leading {
            self.forget_annotated_at(&job);
            match old {
                Some(old) => self.replace_job(now, &job, &old),
                None => self.start_schedule(now, &job),
            }
            self.lead.agenda.touch(job.key);
        } else if let Some(old) = old
            && shown.is_some_and(|mark| mark.fingerprint == old.fingerprint())
        {
            self.catalog.keep_superseded(old);
        }
        self.set_shown(job.key, shown);
    }

    /// Notes the mark in a job's status, after which the ledger need not keep it.
    pub fn set_shown(&mut self, key: JobKey, shown: Option<Mark>) {
        self.catalog.set_shown(key, shown);
        if self.lead.ledger.marks.get(&key) == shown.as_ref() {
            self.lead.ledger.marks.remove(&key);
        }
    }

    /// Its runs that are out are followed to their end; nothing more starts.
    pub fn remove_job(&mut self, now: Now, key: JobKey) {
        let Some((gone, old)) = self.catalog.delete(key) else {
            return;
        };
        if self.is_leading {
            self.replace_job(now, &gone, &old);
            self.lead.agenda.touch(key);
        }
        self.lead.ledger.marks.remove(&key);
        self.lead.ledger.rests.remove(&key);
        self.lead.ledger.handled_ats.remove(&key);
        self.lead.timetable.end_stall(key);
        if !self.lead.ledger.queues.contains_key(&key) {
            self.forget_job(key);
        }
    }

    pub(super) fn forget_job(&mut self, key: JobKey) {
        self.catalog.forget(key);
        self.executors.forget_job(key);
        self.lead.timetable.forget(key);
    }

    fn start_schedule(&mut self, now: Now, job: &Arc<Job>) {
        // A job that was never edited needs no mark: a successor can start it from its creation.
        let keep_mark = job.generation > 1;
        if self.begin_late(now, job, keep_mark) {
            return;
        }
        let since = self.lead.ledger.present(now.wall);
        if job.generation == 1 && since > job.born + SEEN_LATE {
            self.miss_between(
                now,
                job,
                job.born + SEEN_LATE,
                since,
                "SeenLate",
                "the operator learnt of the job too late",
            );
        }
        self.begin(job, since, keep_mark);
    }

    fn replace_job(&mut self, now: Now, job: &Arc<Job>, old: &Arc<Job>) {
        let place = self.lead.timetable.place(job.key);
        self.keep_terms_through_edit(old, job);
        self.lead.timetable.cancel(old);
        self.watch_for_stall(now, job, old);
        if job.fingerprint() == place.mark.fingerprint {
            return self.carry_on(now, job, place.mark);
        }
        if let Some(due) = place.next_due {
            let why = "the job changed while the operator could not fire it";
            self.miss_between(
                now,
                old,
                due - 1,
                now.second() - old.offset() - 1,
                CHANGED,
                why,
            );
        }
        self.withdraw_planned(now, job);
        // An `at` that passed while the job was suspended has not arrived late.
        let had_its_time = old.at() == job.at() && (old.ready || old.suspended);
        if !had_its_time && self.begin_late(now, job, true) {
            return;
        }
        let mut since = self.lead.ledger.present(now.wall);
        if let Some(due) = place.next_due
            && only_waits_out_its_jitter(now, due, job, old)
        {
            since = since.min(due - 1);
        }
        self.begin(job, since, true);
    }

    /// A job that stops being Ready misses its next due time on the record, so that someone hears
    /// of it.
    fn watch_for_stall(&mut self, now: Now, job: &Job, old: &Job) {
        if job.ready {
            self.lead.timetable.end_stall(job.key);
        } else if let Some(schedule) = old.active_schedule()
            && let Some(due) = schedule.next_not_off(now.second() - schedule.offset)
        {
            self.lead
                .timetable
                .note_stall(job.key, due + schedule.offset, due);
        }
    }

    /// Drops triggers planned for an instant that has not come and that the schedule no longer has.
    fn withdraw_planned(&mut self, now: Now, job: &Job) {
        let ledger = &mut self.lead.ledger;
        let Some(queue) = ledger.queues.get_mut(&job.key) else {
            return;
        };
        for mut trigger in std::mem::take(queue) {
            let is_planned = trigger.origin == Origin::Schedule
                && !trigger.is_due(now.wall)
                && trigger.is_untouched();
            if !is_planned
                || job
                    .active_schedule()
                    .is_some_and(|schedule| schedule.has(trigger.due))
            {
                queue.push_back(trigger);
                continue;
            }
            for run in &mut trigger.runs {
                self.lead.claims.release(run);
            }
            if ledger.handled_ats.get(&job.key) == Some(&trigger.due) {
                ledger.handled_ats.remove(&job.key);
            }
        }
        self.lead
            .capacity
            .set(job, queue.iter().map(|trigger| trigger.runs.len()).sum());
    }

    pub(super) fn inherit_schedule(&mut self, now: Now, key: JobKey, ledger_lost: bool) {
        let Some(job) = self.catalog.get(key).cloned() else {
            return;
        };
        let shown = self.catalog.shown(key);
        if !self.lead.ledger.has_extras {
            self.infer_start_of_rest(&job);
        }
        // Otherwise an `at` that has passed may have run.
        let knows_what_ran = self.lead.ledger.has_extras && !ledger_lost;
        match self.lead.ledger.marks.get(&key).copied().or(shown) {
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
    }

    /// For a job whose schedule is no longer the one at `mark`.
    fn inherit_changed(&mut self, now: Now, job: &Arc<Job>, mark: Mark, knows_what_ran: bool) {
        if let Some(old) = self.catalog.take_superseded(job.key)
            && old.fingerprint() == mark.fingerprint
        {
            let after = mark
                .since
                .max(self.lead.ledger.planned_through - old.offset());
            let why = "the job was rescheduled or suspended while no leader could fire it";
            self.miss_between(now, &old, after, now.second() - old.offset(), CHANGED, why);
        }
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

    /// Continues a schedule that looks as it did at `mark`.
    fn carry_on(&mut self, now: Now, job: &Arc<Job>, mut mark: Mark) {
        // Two edits that we did not see apart may have been a suspension and its end.
        if job.generation > mark.generation + 1 {
            let after = mark
                .since
                .max(self.lead.ledger.planned_through - job.offset());
            let through = now.second() - job.offset();
            let why = "the job was edited more than once while no leader saw it, and may have been suspended";
            if self.miss_between(now, job, after, through, CHANGED, why) {
                mark.since = through;
            }
        }
        let is_news = job.generation != mark.generation;
        self.set_mark(job, mark.since, is_news);
        if is_news {
            self.commit_before_showing(job.key);
        }
        self.aim(job, mark.since);
    }

    /// Starts a schedule with its first due time after `since`.
    pub(super) fn begin(&mut self, job: &Arc<Job>, since: Second, keep_mark: bool) {
        let ledger = &self.lead.ledger;
        let has_begun = !keep_mark
            && (ledger.rests.contains_key(&job.key) || ledger.has_scheduled_trigger(job.key));
        if !has_begun {
            self.adjust_rest(job, since);
        }
        self.set_mark(job, since, keep_mark);
        self.commit_before_showing(job.key);
        self.aim(job, since);
    }

    /// With `keep`, the ledger has the mark until the job's status does.
    pub(super) fn set_mark(&mut self, job: &Job, since: Second, keep: bool) {
        let mark = Mark {
            generation: job.generation,
            fingerprint: job.fingerprint(),
            since,
        };
        let marks = &mut self.lead.ledger.marks;
        if marks.contains_key(&job.key) || (keep && marks.len() < limits::MARKS) {
            marks.insert(job.key, mark);
        }
        self.lead.timetable.set_mark(job.key, mark);
    }

    pub(super) fn commit_before_showing(&mut self, job: JobKey) {
        self.lead
            .timetable
            .show_after(job, self.commits.note_change());
    }

    /// Puts the job's first unplanned time on the wheel.
    fn aim(&mut self, job: &Arc<Job>, since: Second) {
        let next = match job.active_schedule() {
            None => None,
            Some(schedule) if schedule.delay().is_some() => self.end_of_rest(job),
            Some(_) if job.at().is_some() && self.handled_at(job) == job.at() => None,
            Some(schedule) => {
                schedule.next_after(since.max(self.lead.ledger.planned_through - schedule.offset))
            }
        };
        self.lead.timetable.aim(job, next);
        if next.is_none() && job.active_delay().is_some() {
            self.lead.agenda.touch(job.key);
        }
    }
}

/// Such a due time is still owed, if the new schedule has it too.
fn only_waits_out_its_jitter(now: Now, due: Second, job: &Job, old: &Job) -> bool {
    let (Some(old), Some(new)) = (old.active_schedule(), job.active_schedule()) else {
        return false;
    };
    new.delay().is_none()
        && old.offset == new.offset
        && due + old.offset > now.second()
        && new.has(due)
}
