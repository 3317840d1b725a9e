//! Jobs that appear, change and go, and from when each schedule counts.

use std::sync::Arc;

use super::Engine;
use crate::{
    DayOff, Job, JobKey, Mark, Now, Origin, Outcome, Phase, Report, Second, Seconds, limits,
};

/// A new job first seen later than this was seen late for some other reason than a skewed clock.
const SEEN_LATE: Seconds = 12;
pub(super) const CHANGED: &str = "ChangedDuringOutage";

impl Engine {
    /// Adds or replaces a job. `shown` is the mark in its status.
    pub fn set_job(&mut self, now: Now, job: Arc<Job>, shown: Option<Mark>) {
        self.finish_planning_of(now, job.key);
        let was_deleted = self.catalog.is_deleted(job.key);
        let old = self.catalog.insert(job.clone()).filter(|_| !was_deleted);
        if self.is_leading {
            self.forget_annotated_at(&job);
            match old {
                Some(old) => self.replace_job(now, &job, &old),
                None if self.begin_after_move(now, &job, shown) => {}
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

    /// Starts a job that another installation has had until now. False for any other job.
    pub(super) fn begin_after_move(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        mark: Option<Mark>,
    ) -> bool {
        let Some(moved) = job.taken_over else {
            return false;
        };
        if job.born >= moved || mark.is_some_and(|mark| mark.since >= moved) {
            return false;
        }
        let since = moved.max(self.lead.ledger.present(now.wall));
        let after = job.born.max(moved - limits::MOVE_WAIT);
        let why =
            "the namespace was moving here from another installation, which may have fired it";
        self.miss_between(now, job, after, since, "NamespaceMoved", why);
        self.begin(job, since, true);
        true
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

    pub(super) fn replace_job(&mut self, now: Now, job: &Arc<Job>, old: &Arc<Job>) {
        let place = self.lead.timetable.place(job.key);
        self.keep_terms_through_edit(old, job);
        self.lead.timetable.cancel(old);
        self.unclaim_queued(now, job);
        if job.fingerprint() == place.mark.fingerprint {
            self.miss_if_moved_back(now, job, old, place.next_due);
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
        let has_begun_late = old.at() != job.at() && self.begin_late(now, job, true);
        let present = self.lead.ledger.present(now.wall);
        if !has_begun_late {
            self.begin(job, present, true);
        }
        if let Some(due) = place.next_due {
            let first = due.max(now.second() - old.offset());
            self.settle_jittered(now, job, old, first, present, has_begun_late);
        }
    }

    /// A day that is declared off at short notice can move its due time into the past.
    fn miss_if_moved_back(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        old: &Job,
        next_due: Option<Second>,
    ) {
        let (Some(before), Some(schedule)) = (old.active_schedule(), job.active_schedule()) else {
            return;
        };
        let planned = self.lead.ledger.planned_through - schedule.offset;
        if schedule.on_day_off == DayOff::Previous
            && let Some(due) = next_due.filter(|due| !schedule.has(*due))
            && let Some(moved) = schedule.moved(due)
            && moved <= planned
            && !before.has(moved)
        {
            let message =
                format!("an edit of the calendar moved {due} to this time, which had passed");
            let times = Outcome::of_due_time(Origin::Schedule, moved);
            self.record_passed(
                now,
                job,
                times,
                Report::new(Phase::Missed, "CalendarChanged", message),
            );
        }
    }

    /// Deals with the old schedule's due times that had come, and were only waiting out their
    /// jitter. Those that the new one has too are still owed.
    fn settle_jittered(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        old: &Arc<Job>,
        first: Second,
        through: Second,
        has_begun_late: bool,
    ) {
        let (Some(before), Some(schedule)) = (old.active_schedule(), job.active_schedule()) else {
            return;
        };
        let mut after = first - 1;
        for _ in 0..limits::QUEUED_PER_JOB {
            let next = before.next_not_off(after).filter(|due| *due <= through);
            let Some(due) = next.filter(|_| before.delay().is_none()) else {
                return;
            };
            after = due;
            if schedule.delay().is_none() && schedule.has(due) {
                if !has_begun_late {
                    self.fire(now, job, schedule, Origin::Schedule, due);
                }
            } else {
                let times = Outcome::of_due_time(Origin::Schedule, due);
                self.pass_over(now, old, times, rescheduled());
            }
            // Whatever their number: a successor without this mark would deal with the time again.
            let mark = self.lead.timetable.place(job.key).mark;
            self.lead.ledger.marks.insert(job.key, mark);
        }
        self.pass_over_between(now, old, after, through, rescheduled());
    }

    /// What waits behind a run gets the job's terms as they are when its turn comes.
    fn unclaim_queued(&mut self, now: Now, job: &Job) {
        let triggers = self.lead.ledger.triggers_of_mut(job.key);
        for trigger in triggers.filter(|open| open.is_due(now.wall) && open.is_untouched()) {
            for run in &mut trigger.runs {
                if self.lead.claims.release(run) {
                    self.commits.note_change();
                }
            }
        }
    }

    /// Drops triggers planned for an instant that has not come and that the schedule no longer has.
    fn withdraw_planned(&mut self, now: Now, job: &Arc<Job>) {
        self.lend_queue(job, |engine, queue| {
            for trigger in queue {
                let is_planned = trigger.origin == Origin::Schedule
                    && !trigger.is_due(now.wall)
                    && trigger.is_untouched();
                let schedule = job.active_schedule();
                if !is_planned || schedule.is_some_and(|schedule| schedule.has(trigger.due)) {
                    continue;
                }
                engine.unclaim_unsent(job, trigger);
                if schedule.is_some() && trigger.due <= now.second() {
                    engine.close_unsent(now, job, trigger, &rescheduled());
                }
                trigger.runs.clear();
                let handled_ats = &mut engine.lead.ledger.handled_ats;
                if handled_ats.get(&job.key) == Some(&trigger.due) {
                    handled_ats.remove(&job.key);
                }
            }
        });
    }

    /// Continues a schedule that looks as it did at `mark`.
    pub(super) fn carry_on(&mut self, now: Now, job: &Arc<Job>, mut mark: Mark) {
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
        let since = since.max(job.taken_over.unwrap_or(since));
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

fn rescheduled() -> Report {
    let message = "the schedule was changed before its start, and no longer has this time";
    Report::new(Phase::Skipped, "Rescheduled", message)
}
