//! From due times to triggers: the wheel's turn, misfires, calendars and fixed delays.

use std::sync::Arc;

use super::Engine;
use super::reasons::queue_full;
use crate::ledger::Trigger;
use crate::{
    Job, JobKey, Misfire, Now, Origin, Outcome, Phase, Report, Schedule, Second, last_through,
    limits,
};

const BISECTION_STEPS: usize = 16;

impl Engine {
    /// Stops when the tick has no steps left.
    pub(super) fn plan(&mut self, now: Now) {
        let through = (now.wall + limits::LEAD).second();
        self.lead.ledger.planned_through = self.lead.ledger.planned_through.max(through);
        self.lead.timetable.turn(through);
        while self.has_steps_left() {
            if let Some(gap) = self.lead.uncounted.pop_front() {
                self.record_gap(now, gap);
            } else if let Some((key, through)) = self.lead.timetable.next_unplanned() {
                self.plan_job(now, key, through);
                // While the job is in the processor's cache, which a slot of thousands does not fit.
                if self.lead.agenda.take_if_latest(key) {
                    self.advance(now, key);
                }
            } else {
                return;
            }
        }
    }

    /// For a commit that cannot wait for further ticks.
    pub(super) fn finish_planning(&mut self, now: Now) {
        while let Some((key, through)) = self.lead.timetable.next_unplanned() {
            self.plan_job(now, key, through);
        }
        while let Some(gap) = self.lead.uncounted.pop_front() {
            self.record_gap(now, gap);
        }
    }

    /// Before a job changes, since the ledger already says how far it is planned.
    pub(super) fn finish_planning_of(&mut self, now: Now, key: JobKey) {
        if let Some(through) = self.lead.timetable.planning_through() {
            self.plan_job(now, key, through);
        }
    }

    pub(super) fn plan_job(&mut self, now: Now, key: JobKey, through: Second) {
        let Some(job) = self.catalog.get(key).cloned() else {
            return;
        };
        let Some(schedule) = job.active_schedule() else {
            return;
        };
        let is_due = |due: &Second| *due + schedule.offset <= through;
        let Some(first) = self.lead.timetable.place(key).next_due.filter(is_due) else {
            return;
        };
        if schedule.delay().is_some() {
            self.lead.ledger.rests.remove(&key);
            self.recount(&job);
            self.lead.timetable.aim(&job, None);
            self.fire(
                now,
                &job,
                schedule,
                Origin::Schedule,
                first.max(now.second()),
            );
            return self.lead.agenda.touch(key);
        }
        let mut next = Some(first);
        if let Some(last_misfire) = last_misfire(now, &job, schedule, first)
            && self.hold_on(&job, now.second()).is_none()
        {
            self.misfire(now, &job, schedule, first, last_misfire);
            next = schedule.next_after(last_misfire);
        }
        while let Some(due) = next.filter(is_due) {
            let last = through - schedule.offset;
            if due < last && self.is_queue_full(key) {
                self.pass_over_between(now, &job, due - 1, last, queue_full());
                next = schedule.next_after(last);
            } else {
                self.fire(now, &job, schedule, Origin::Schedule, due);
                next = schedule.next_after(due);
            }
        }
        self.lead.timetable.aim(&job, next);
    }

    /// Deals with the due times from `first` through `limit`, all of them too late.
    fn misfire(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        schedule: &Schedule,
        first: Second,
        mut limit: Second,
    ) {
        let wanted = match job.misfire {
            Misfire::DoNothing => 0,
            Misfire::FireOnceNow => 1,
            Misfire::FireAll => limits::FIRE_ALL,
        };
        let mut latest = Vec::new();
        while latest.len() < wanted
            && let Some(start) = schedule
                .next_not_off(first - 1)
                .filter(|start| *start <= limit)
        {
            let due = last_through(start, limit, |after| schedule.next_not_off(after));
            self.lead.steps += BISECTION_STEPS;
            latest.push(due);
            limit = due - 1;
        }
        self.miss_between(
            now,
            job,
            first - 1,
            limit,
            "Misfire",
            "no leader could fire it before it was too late",
        );
        for due in latest.into_iter().rev() {
            self.fire(now, job, schedule, Origin::Misfire, due);
        }
    }

    pub(super) fn fire(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        schedule: &Schedule,
        origin: Origin,
        due: Second,
    ) {
        self.lead.steps += 1;
        self.note_handled(job, due..=due);
        let report = match schedule.works_at(due) {
            Some(true) => {
                let start = (due + schedule.offset).wall();
                return self.enqueue(now, job, Trigger::new(origin, due, start));
            }
            Some(false) => Report::new(
                Phase::Skipped,
                "Calendar",
                "not a working day in the job's calendar",
            ),
            None => Report::new(
                Phase::Missed,
                "CalendarExpired",
                "the day is after the calendar's validThrough",
            ),
        };
        self.pass_over(now, job, Outcome::of_due_time(origin, due), report);
    }
}

/// The latest due time from `first` on that is too late to start, if any is.
fn last_misfire(now: Now, job: &Job, schedule: &Schedule, first: Second) -> Option<Second> {
    let limit = (now.wall - job.least_allowance() - 1).second() - schedule.offset;
    if first > limit {
        return None;
    }
    // Each of the others has been overtaken by a later due time.
    let last = last_through(first, limit, |after| schedule.next_after(after));
    let through = if job.is_too_late(last, now.wall - (last + schedule.offset).wall()) {
        last
    } else {
        last - 1
    };
    (through >= first).then_some(through)
}
