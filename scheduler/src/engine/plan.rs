//! From due times to triggers: the wheel's turn, misfires, calendars and fixed delays.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Engine;
use super::reasons::ledger_full;
use crate::ledger::Trigger;
use crate::{
    Job, JobKey, Misfire, Now, Origin, Outcome, Phase, Report, Schedule, Second, Wall,
    last_through, limits,
};

impl Engine {
    pub(super) fn plan(&mut self, now: Now) {
        let through = (now.wall + limits::LEAD).second();
        self.lead.ledger.planned_through = self.lead.ledger.planned_through.max(through);
        for key in self.lead.timetable.turn(through) {
            self.plan_job(now, key, through);
            // While the job is in the processor's cache, which a slot of thousands does not fit.
            if self.lead.agenda.take_if_latest(key) {
                self.advance(now, key);
            }
        }
    }

    pub(super) fn plan_job(&mut self, now: Now, key: JobKey, through: Second) {
        let Some(job) = self.catalog.get(key).cloned() else {
            return;
        };
        let Some(schedule) = job.active_schedule() else {
            return self.miss_while_stalled(now, &job, through);
        };
        let is_due = |due: &Second| *due + schedule.offset <= through;
        let Some(first) = self.lead.timetable.place(key).next_due.filter(is_due) else {
            return;
        };
        if schedule.delay().is_some() {
            self.lead.ledger.rests.remove(&key);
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
        if let Some(last_misfire) = last_misfire(now, &job, schedule, first) {
            self.misfire(now, &job, schedule, first, last_misfire);
            next = schedule.next_after(last_misfire);
        }
        while let Some(due) = next.filter(is_due) {
            self.fire(now, &job, schedule, Origin::Schedule, due);
            next = schedule.next_after(due);
        }
        self.lead.timetable.aim(&job, next);
    }

    fn miss_while_stalled(&mut self, now: Now, job: &Arc<Job>, through: Second) {
        let Some(due) = self.lead.timetable.take_cost_of_stall(job.key, through) else {
            return;
        };
        let why = "the job is not Ready, and misses every due time from this one on until it is; see its conditions";
        self.pass_over(
            now,
            job,
            Outcome::of_due_time(Origin::Schedule, due),
            Report::new(Phase::Missed, "JobNotReady", why),
        );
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

    /// Records the due times after `after` and up to `through` as one gap. False if there are none.
    pub(super) fn miss_between(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        after: Second,
        through: Second,
        reason: &'static str,
        why: &str,
    ) -> bool {
        let Some(schedule) = job
            .active_schedule()
            .filter(|schedule| schedule.delay().is_none())
        else {
            return false;
        };
        let next = |after| schedule.next_not_off(after).filter(|due| *due <= through);
        let Some(due) = next(after) else { return false };
        let count = std::iter::successors(Some(due), |due| next(*due))
            .take(limits::GAP_COUNT as usize)
            .count() as u32;
        let message = match count {
            1 => why.to_owned(),
            limits::GAP_COUNT => format!("{count} or more due times were missed: {why}"),
            _ => format!("{count} due times were missed: {why}"),
        };
        let gap = Outcome {
            due,
            until: last_through(due, through, next),
            count,
            ..Outcome::default()
        };
        self.pass_over(now, job, gap, Report::new(Phase::Missed, reason, message));
        true
    }

    fn fire(&mut self, now: Now, job: &Arc<Job>, schedule: &Schedule, origin: Origin, due: Second) {
        self.note_handled(job, due..=due);
        let report = match schedule.works_at(due) {
            Some(true) => {
                return self.enqueue(now, job, origin, due, (due + schedule.offset).wall());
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

    /// Opens a trigger, or records that there is no room. Requests have checked for room already.
    pub(super) fn enqueue(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        origin: Origin,
        due: Second,
        start: Wall,
    ) {
        if origin.request().is_none()
            && let Some(report) = self.lack_of_room(job)
        {
            return self.pass_over(now, job, Outcome::of_due_time(origin, due), report);
        }
        let queue = self
            .lead
            .ledger
            .queues
            .entry(job.key)
            .or_insert_with(|| VecDeque::with_capacity(1));
        // A slot that is planned ahead must not hold up what can start now.
        let ahead_of_time = queue
            .iter()
            .rev()
            .take_while(|later| later.start > start.max(now.wall) && later.is_untouched());
        let position = queue.len() - ahead_of_time.count();
        queue.insert(position, Trigger::new(origin, due, start));
        self.commits.note_change();
        self.lead.capacity.add(job, 1);
        self.lead.agenda.touch(job.key);
    }

    fn lack_of_room(&self, job: &Job) -> Option<Report> {
        let unrequested = self
            .lead
            .ledger
            .triggers_of(job.key)
            .filter(|trigger| trigger.origin.request().is_none());
        // The first test spares most jobs the count.
        if self.lead.capacity.entries_of(job.key) >= limits::QUEUED_PER_JOB
            && unrequested.count() >= limits::QUEUED_PER_JOB
        {
            let message = format!("{} triggers are waiting already", limits::QUEUED_PER_JOB);
            return Some(Report::new(Phase::Skipped, "QueueFull", message));
        }
        if !self.lead.capacity.has_room(&job.namespace, 1) {
            return Some(ledger_full());
        }
        None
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
