//! Jobs that appear, change and go, and from when each schedule counts.

use std::sync::Arc;

use super::{Engine, Entry, JobState, limits};
use crate::{Job, JobKey, Mark, Now, Origin, Second};

/// A new job first seen later than this was seen late for some other reason than a skewed clock.
const SEEN_LATE: Second = 12;

impl Engine {
    /// Adds or replaces a job. `shown` is the mark in its status.
    pub fn set_job(&mut self, now: Now, job: Arc<Job>, shown: Option<Mark>) {
        let key = job.key;
        self.names.insert((job.namespace.clone(), job.name.clone()), key);
        let mut previous = None;
        match self.jobs.get_mut(&key) {
            Some(entry) => {
                entry.deleted = false;
                previous = Some((std::mem::replace(&mut entry.job, job.clone()), entry.state.mark, entry.state.next_due));
            }
            None => drop(self.jobs.insert(key, Entry { job: job.clone(), shown, deleted: false, state: JobState::default() })),
        }
        if self.leading {
            if self.lead.ledger.handled_ats.get(&key).is_some_and(|time| job.handled_at >= Some(*time)) {
                self.lead.ledger.handled_ats.remove(&key);
            }
            match previous {
                Some((old, mark, next_due)) => {
                    self.keep_terms_through_edit(&old, &job);
                    self.replace_schedule(now, &job, &old, mark, next_due);
                }
                None => self.start_schedule(now, &job),
            }
            self.touch(key);
        } else if let Some((old, ..)) =
            previous.filter(|(old, ..)| shown.is_some_and(|mark| mark.fingerprint == old.fingerprint()))
        {
            self.superseded.insert(key, old);
        }
        self.set_shown(key, shown);
    }

    /// Notes the mark in a job's status, after which the ledger need not keep it.
    pub fn set_shown(&mut self, key: JobKey, shown: Option<Mark>) {
        self.jobs.entry(key).and_modify(|entry| entry.shown = shown);
        if shown.zip(self.jobs.get(&key)).is_some_and(|(mark, entry)| mark.generation == entry.job.generation) {
            self.superseded.remove(&key);
        }
        if self.lead.ledger.marks.get(&key) == shown.as_ref() {
            self.lead.ledger.marks.remove(&key);
        }
    }

    /// Its runs that are out are followed to their end; nothing more starts.
    pub fn remove_job(&mut self, now: Now, key: JobKey) {
        let Some(entry) = self.jobs.get(&key) else { return };
        let gone = Arc::new(Job { ready: false, schedule: None, ..Job::clone(&entry.job) });
        let name = (gone.namespace.clone(), gone.name.clone());
        let successor = self.names.get(&name).copied().filter(|named| *named != key);
        self.set_job(now, gone, None);
        match successor {
            Some(successor) => self.names.insert(name, successor),
            None => self.names.remove(&name),
        };
        self.lead.ledger.marks.remove(&key);
        self.lead.ledger.rests.remove(&key);
        self.lead.ledger.handled_ats.remove(&key);
        self.lead.stalled.remove(&key);
        self.superseded.remove(&key);
        if self.lead.ledger.queues.contains_key(&key) {
            self.jobs.entry(key).and_modify(|entry| entry.deleted = true);
        } else {
            self.jobs.remove(&key);
        }
    }

    fn start_schedule(&mut self, now: Now, job: &Arc<Job>) {
        // A job that was never edited needs no mark: a successor can start it from its creation.
        let keep_mark = job.generation > 1;
        if self.begin_late(now, job, keep_mark) {
            return;
        }
        let since = now.second().max(self.lead.ledger.planned_through);
        if job.generation == 1 && since > job.born + SEEN_LATE {
            self.miss_between(now, job, job.born + SEEN_LATE, since, "SeenLate", "the operator learnt of the job too late");
        }
        self.begin(job, since, keep_mark);
    }

    fn replace_schedule(&mut self, now: Now, job: &Arc<Job>, old: &Arc<Job>, mark: Mark, next_due: Option<Second>) {
        if let Some((schedule, due)) = old.active_schedule().zip(next_due) {
            self.lead.wheel.cancel(due + schedule.offset, job.key);
        }
        self.watch_for_stall(now, job, old);
        if job.fingerprint() == mark.fingerprint {
            return self.carry_on(now, job, mark);
        }
        if let Some((schedule, due)) = old.active_schedule().zip(next_due) {
            let why = "the job changed while the operator could not fire it";
            self.miss_between(now, old, due - 1, now.second() - schedule.offset - 1, "ChangedDuringOutage", why);
        }
        self.withdraw_planned(now, job);
        // An `at` that passed while the job was suspended has not arrived late.
        let had_its_time = old.at() == job.at() && (old.ready || old.suspended);
        if !had_its_time && self.begin_late(now, job, true) {
            return;
        }
        // A due time that only waits out its jitter is still owed.
        let owed = old.active_schedule().zip(job.active_schedule()).zip(next_due).filter(|((old, new), due)| {
            old.offset == new.offset && due + old.offset > now.second() && new.next_after(due - 1) == Some(*due)
        });
        let present = now.second().max(self.lead.ledger.planned_through);
        self.begin(
            job,
            owed.filter(|((_, new), _)| new.delay().is_none()).map_or(present, |(_, due)| present.min(due - 1)),
            true,
        );
    }

    /// A job that stops being Ready misses its next due time on the record, so that someone hears of it.
    fn watch_for_stall(&mut self, now: Now, job: &Job, old: &Job) {
        if job.ready {
            self.lead.stalled.remove(&job.key);
        } else if let Some(schedule) = old.active_schedule()
            && let Some(due) = schedule.next_not_off(now.second() - schedule.offset)
        {
            self.lead.stalled.insert(job.key, (due + schedule.offset, due));
            self.lead.wheel.insert(due + schedule.offset, job.key);
        }
    }

    /// Drops triggers planned for an instant that has not come and that the schedule no longer has.
    fn withdraw_planned(&mut self, now: Now, job: &Job) {
        let Some(queue) = self.lead.ledger.queues.get_mut(&job.key) else { return };
        let is_still_due = |due| job.active_schedule().is_some_and(|schedule| schedule.next_after(due - 1) == Some(due));
        queue.retain(|trigger| {
            let planned = trigger.origin == Origin::Schedule && trigger.start > now.wall && trigger.is_untouched();
            let keep = !planned || is_still_due(trigger.due);
            for claim in trigger.runs.iter().filter(|_| !keep).filter_map(|run| run.claim.as_ref()) {
                self.lead.claims.remove(&claim.id);
            }
            if !keep && self.lead.ledger.handled_ats.get(&job.key) == Some(&trigger.due) {
                self.lead.ledger.handled_ats.remove(&job.key);
            }
            keep
        });
    }

    pub(super) fn inherit_schedule(&mut self, now: Now, key: JobKey, ledger_lost: bool) {
        let Some(Entry { job, shown, .. }) = self.jobs.get(&key) else { return };
        let (job, shown) = (job.clone(), *shown);
        let planned_through = self.lead.ledger.planned_through;
        let present = now.second().max(planned_through);
        if !self.lead.ledger.has_extras {
            self.infer_start_of_rest(&job);
        }
        // Otherwise an `at` that has passed may have run.
        let knows_what_ran = self.lead.ledger.has_extras && !ledger_lost;
        match self.lead.ledger.marks.get(&key).copied().or(shown) {
            Some(mark) if mark.fingerprint == job.fingerprint() => self.carry_on(now, &job, mark),
            Some(mark) => {
                if let Some(old) = self.superseded.remove(&key).filter(|old| old.fingerprint() == mark.fingerprint) {
                    let offset = old.active_schedule().map_or(0, |schedule| schedule.offset);
                    let (after, through) = (mark.since.max(planned_through - offset), now.second() - offset);
                    let why = "the job was rescheduled or suspended while no leader could fire it";
                    self.miss_between(now, &old, after, through, "ChangedDuringOutage", why);
                }
                let may_have_been_resumed = mark.fingerprint == 0 && mark.generation != job.generation;
                if !knows_what_ran || may_have_been_resumed || !self.begin_late(now, &job, true) {
                    if let Some(time) = job.at().filter(|time| *time <= present && self.handled_at(&job) < Some(*time)) {
                        let why = "the job was edited while no leader saw it, and may have been suspended at its time";
                        self.miss_between(now, &job, time - 1, time, "ChangedDuringOutage", why);
                    }
                    self.begin(&job, present, true);
                }
            }
            None if knows_what_ran && self.begin_late(now, &job, job.generation > 1) => {}
            None if job.generation == 1 => {
                // An `at` counts however close to the job's creation it is.
                let before_at = job.at().filter(|time| *time > present).map(|time| time - 1);
                self.begin(&job, before_at.map_or(job.born + 1, |before| before.min(job.born + 1)), false)
            }
            None => {
                let why = "the job was edited before any leader had seen it";
                self.miss_between(now, &job, planned_through.max(job.born + 1), present, "ChangedDuringOutage", why);
                self.begin(&job, present, true);
            }
        }
        if ledger_lost {
            // The times just ahead may have been planned in the lost ledger, so they cannot be fired.
            let offset = job.active_schedule().map_or(0, |schedule| schedule.offset);
            let (after, through) = (now.second() - offset - 1, planned_through - offset);
            self.miss_between(now, &job, after, through, "LedgerLost", "the ledger was deleted, so it may have run already");
        }
        self.set_shown(key, shown);
    }

    /// Continues a schedule that looks as it did at `mark`.
    fn carry_on(&mut self, now: Now, job: &Arc<Job>, mut mark: Mark) {
        // Two edits that we did not see apart may have been a suspension and its end.
        if job.generation > mark.generation + 1
            && let Some(schedule) = job.active_schedule().filter(|schedule| schedule.delay().is_none())
        {
            let after = mark.since.max(self.lead.ledger.planned_through - schedule.offset);
            let through = now.second() - schedule.offset;
            let why = "the job was edited more than once while no leader saw it, and may have been suspended";
            if self.miss_between(now, job, after, through, "ChangedDuringOutage", why) {
                mark.since = through;
            }
        }
        let is_news = job.generation != mark.generation;
        self.set_mark(job, mark.since, is_news, is_news);
        self.aim(job, mark.since);
    }

    /// Starts a schedule with its first due time after `since`.
    pub(super) fn begin(&mut self, job: &Arc<Job>, since: Second, keep_mark: bool) {
        let is_known = !keep_mark && (self.lead.ledger.rests.contains_key(&job.key) || self.has_scheduled_trigger(job.key));
        if !is_known {
            self.adjust_rest(job, since);
        }
        self.set_mark(job, since, true, keep_mark);
        self.aim(job, since);
    }

    pub(super) fn set_mark(&mut self, job: &Job, since: Second, needs_commit: bool, keep: bool) {
        let mark = Mark { generation: job.generation, fingerprint: job.fingerprint(), since };
        let marks = &mut self.lead.ledger.marks;
        if marks.contains_key(&job.key) || (keep && marks.len() < limits::MARKS) {
            marks.insert(job.key, mark);
        }
        self.lead.dirty |= needs_commit;
        let commit = if needs_commit { self.covering_commit() } else { 0 };
        self.jobs.entry(job.key).and_modify(|entry| {
            entry.state.mark = mark;
            entry.state.mark_commit = entry.state.mark_commit.max(commit);
        });
    }

    /// Puts the job's first unplanned time on the wheel.
    fn aim(&mut self, job: &Arc<Job>, since: Second) {
        let next = job.active_schedule().and_then(|schedule| match schedule.delay() {
            Some(_) => self.end_of_rest(job),
            None if job.at().is_some_and(|time| self.handled_at(job) == Some(time)) => None,
            None => schedule.next_after(since.max(self.lead.ledger.planned_through - schedule.offset)),
        });
        self.set_next_due(job, next);
        if next.is_none() && job.active_delay().is_some() {
            self.touch(job.key);
        }
    }

    pub(super) fn has_scheduled_trigger(&self, key: JobKey) -> bool {
        self.lead.ledger.queues.get(&key).is_some_and(|queue| queue.iter().any(|trigger| trigger.origin.is_scheduled()))
    }
}
