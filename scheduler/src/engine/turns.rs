//! Whose turn it is: one pass over a job's triggers that applies the overlap, misfire and suspension rules.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Engine;
use super::place::no_endpoints;
use crate::ledger::{Stage, Stop, Trigger};
use crate::{Action, Block, Job, JobKey, Millis, Misfire, Name, Now, Origin, Phase, Report, Scope};

/// What a pass has learnt from the triggers before the one at hand.
#[derive(Default)]
struct Ahead {
    holding: usize,
    /// When the earliest of those began.
    began: Option<Millis>,
    /// One of those waits for an endpoint.
    is_starved: bool,
    /// Addresses that an earlier trigger is still being sent to.
    sending_to: Vec<Name>,
    /// Addresses at which an earlier trigger is open, so that this one may be queued there.
    open_at: Vec<Name>,
}

enum Turn {
    Go,
    /// Not its instant yet, but it gets an id and a target so that it can leave on time.
    Prepare,
    Wait,
    Cover,
    End(Report),
}

impl Engine {
    pub(super) fn advance(&mut self, now: Now, key: JobKey) {
        let Some(job) = self.jobs.get(&key).map(|entry| entry.job.clone()) else { return };
        self.with_queue(now, &job, |engine, queue| while engine.pass(now, &job, queue) {});
    }

    /// Lends out a job's queue, and afterwards deals with the triggers that ended meanwhile.
    pub(super) fn with_queue(&mut self, now: Now, job: &Arc<Job>, change: impl FnOnce(&mut Self, &mut VecDeque<Trigger>)) {
        if let Some(mut queue) = self.lead.ledger.queues.get_mut(&job.key).map(std::mem::take) {
            change(self, &mut queue);
            queue.retain(|trigger| !trigger.runs.is_empty());
            self.charge(job.key, |_| queue.iter().map(|trigger| trigger.runs.len()).sum());
            if !queue.is_empty() {
                self.lead.ledger.queues.insert(job.key, queue);
            } else if self.lead.ledger.queues.remove(&job.key).is_some() && self.jobs.get(&job.key).is_some_and(|e| e.deleted) {
                self.jobs.remove(&job.key);
            }
        }
        self.review_lateness(now, job);
        self.begin_rest(now, job);
        self.start_children(now);
    }

    /// True if it stopped earlier triggers, which calls for another pass.
    fn pass(&mut self, now: Now, job: &Arc<Job>, queue: &mut VecDeque<Trigger>) -> bool {
        let (mut ahead, mut some_wait) = (Ahead::default(), false);
        let mut running = queue.iter().filter(|trigger| trigger.is_running()).count();
        if let Some(hold) = self.lead.holds.get(&job.key) {
            (ahead.holding, ahead.began, running) = (1, Some(hold.began), running + 1);
        }
        let makes_up_later = job.misfire == Misfire::FireOnceNow && queue.iter().any(|later| later.origin == Origin::Misfire);
        for index in 0..queue.len() {
            let trigger = &mut queue[index];
            running -= usize::from(trigger.is_running());
            self.supervise(now, job, trigger, &ahead.open_at);
            if trigger.runs.iter().any(|run| run.sent_claim().is_none()) {
                match self.turn_of(now, job, trigger, &ahead, running > 0, makes_up_later) {
                    Turn::Go => {
                        self.place(now, job, trigger);
                        self.send(now, job, trigger, &ahead.sending_to);
                    }
                    Turn::Prepare => self.place(now, job, trigger),
                    Turn::Wait => {
                        some_wait |= trigger.start <= now.wall;
                        if ahead.is_starved && trigger.start <= now.wall {
                            trigger.starved_since.get_or_insert(now.wall);
                        } else if !self.waits_for_its_pod(trigger) {
                            trigger.starved_since = None;
                        }
                        self.unclaim_unsent(job, trigger);
                    }
                    Turn::End(report) => {
                        self.unclaim_unsent(job, trigger);
                        self.close_unsent(now, job, trigger, &report);
                    }
                    Turn::Cover => {
                        let mut stopped = false;
                        for earlier in queue.range_mut(..index).filter(|earlier| earlier.holds_job()) {
                            stopped |= self.stop_trigger(now, job, earlier, Stop::Covered);
                        }
                        if stopped {
                            return true;
                        }
                        self.unclaim_unsent(job, &mut queue[index]);
                        queue[index].excused = true;
                    }
                }
            }
            let trigger = &queue[index];
            running += usize::from(trigger.is_running());
            if !self.waits_for_its_pod(trigger) {
                ahead.add(job, trigger);
            }
        }
        self.actions.extend(some_wait.then_some(Action::Waiting(job.key)));
        false
    }

    fn turn_of(
        &mut self,
        now: Now,
        job: &Job,
        trigger: &mut Trigger,
        ahead: &Ahead,
        others_run: bool,
        makes_up_later: bool,
    ) -> Turn {
        let skip = |reason, message: &str| Turn::End(Report::new(Phase::Skipped, reason, message));
        let is_fresh = trigger.is_untouched();
        if self.jobs.get(&job.key).is_some_and(|entry| entry.deleted) {
            return skip("JobDeleted", "the job was deleted");
        }
        if trigger.origin.request().is_some_and(|key| !self.requests.contains_key(&key)) {
            return skip("TriggerDeleted", "the XxlTrigger was deleted");
        }
        if !job.ready {
            return Turn::End(Report::new(Phase::Missed, "JobNotReady", "the job is not Ready; see its conditions"));
        }
        if is_fresh && job.suspended && trigger.origin.is_scheduled() {
            return skip("Suspended", "the job was suspended");
        }
        let is_held = self.pools.get(&job.executor).is_some_and(|pool| pool.suspended);
        if trigger.start > now.wall {
            self.wake_at(job.key, trigger.start);
            return if is_held || (job.scope == Scope::Cluster && ahead.holding > 1) { Turn::Wait } else { Turn::Prepare };
        }
        if is_held && is_fresh && trigger.origin.is_scheduled() {
            return skip("ExecutorSuspended", "the executor is suspended");
        }
        if is_held {
            self.wait_on_pool(job);
            return Turn::Wait;
        }
        if trigger.began.is_some() {
            return if job.scope == Scope::Cluster && others_run { Turn::Wait } else { Turn::Go };
        }
        let drops_when_late = (job.misfire == Misfire::DoNothing || makes_up_later) && job.active_delay().is_none();
        if drops_when_late && trigger.should_be_punctual() && job.is_too_late(trigger.due, now.wall - trigger.start) {
            return Turn::End(match trigger.starved_since {
                Some(_) => no_endpoints(job, None),
                None => Report::new(Phase::Missed, "Misfire", "it could not be sent before it was too late"),
            });
        }
        let in_single_file = matches!(trigger.origin, Origin::Backfill(_))
            || (trigger.origin == Origin::Misfire && job.misfire == Misfire::FireAll);
        if (job.scope == Scope::Executor && !in_single_file) || (ahead.holding == 0 && !others_run) {
            return Turn::Go;
        }
        // Due times that are only late together, as after a failover, do not overlap: they follow one another.
        let overlaps = !trigger.origin.is_scheduled() || ahead.began.is_some_and(|began| began <= trigger.start);
        match job.block {
            Block::DiscardLater if overlaps && is_fresh && !in_single_file => {
                skip("Overlap", "an earlier trigger was still open")
            }
            Block::CoverEarly if overlaps && !in_single_file => Turn::Cover,
            _ => {
                // Behind a trigger that could not be sent either, it is simply late.
                trigger.excused |= others_run || ahead.began.is_some();
                Turn::Wait
            }
        }
    }

    /// A request for one pod that is not there must not keep the job from its other endpoints.
    fn waits_for_its_pod(&self, trigger: &Trigger) -> bool {
        let is_pinned =
            || trigger.origin.request().and_then(|key| self.requests.get(&key)).is_some_and(|request| request.pod.is_some());
        trigger.starved_since.is_some() && trigger.is_untouched() && is_pinned()
    }

    pub(super) fn wait_on_pool(&mut self, job: &Job) {
        self.lead.waiting_on_pool.entry(job.executor.clone()).or_default().insert(job.key);
    }
}

impl Ahead {
    fn add(&mut self, job: &Job, trigger: &Trigger) {
        if !trigger.holds_job() {
            return;
        }
        self.holding += 1;
        self.is_starved |= trigger.starved_since.is_some();
        self.began = self.began.into_iter().chain(trigger.began).min();
        for claim in trigger.runs.iter().filter(|_| job.scope == Scope::Executor).filter_map(|run| run.claim.as_ref()) {
            let is_sending = matches!(claim.stage, Stage::Unsent { .. }) || (claim.stage == Stage::Doubtful && claim.calling);
            let list = if is_sending { &mut self.sending_to } else { &mut self.open_at };
            if !list.contains(&claim.target.address) {
                list.push(claim.target.address.clone());
            }
        }
    }
}
