//! Whose turn it is: one pass over a job's triggers that applies the overlap, misfire and
//! suspension rules.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Engine;
use super::reasons::no_endpoints;
use crate::ledger::{Run, Stop, Trigger};
use crate::{Action, Block, Job, JobKey, Misfire, Name, Now, Origin, Phase, Report, Scope, Wall};

/// What a pass knows of the job's triggers other than the one at hand.
#[derive(Default)]
struct Others {
    /// Those that an executor may be working on, wherever they are in the queue.
    running: usize,
    /// One of them makes up for missed times, and does so for the whole job.
    makes_up: bool,
    /// Those ahead in the queue that later ones must reckon with.
    ahead: usize,
    /// When the earliest of those began.
    began: Option<Wall>,
    /// One of those waits for an endpoint.
    is_starved: bool,
    /// Addresses that one of those is still being sent to.
    sending_to: Vec<Name>,
    /// Addresses at which one of those is open, so that the one at hand may be queued there.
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

fn skip(reason: &'static str, message: &str) -> Report {
    Report::new(Phase::Skipped, reason, message)
}

impl Engine {
    pub(super) fn advance(&mut self, now: Now, key: JobKey) {
        let Some(job) = self.catalog.get(key).cloned() else {
            return;
        };
        self.with_queue(
            now,
            &job,
            |engine, queue| while engine.pass(now, &job, queue) {},
        );
    }

    /// Lends out a job's queue, and afterwards deals with the triggers that ended meanwhile.
    pub(super) fn with_queue(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        change: impl FnOnce(&mut Self, &mut VecDeque<Trigger>),
    ) {
        if let Some(stored) = self.lead.ledger.queues.get_mut(&job.key) {
            let mut queue = std::mem::take(stored);
            change(self, &mut queue);
            queue.retain(|trigger| !trigger.runs.is_empty());
            self.lead
                .capacity
                .set(job, queue.iter().map(|trigger| trigger.runs.len()).sum());
            if queue.is_empty() {
                self.lead.ledger.queues.remove(&job.key);
                self.lead.agenda.cancel_timer(job.key);
                if self.catalog.is_deleted(job.key) {
                    self.forget_job(job.key);
                }
            } else {
                self.lead.ledger.queues.insert(job.key, queue);
            }
        }
        self.review_lateness(now, job);
        self.begin_rest(now, job);
        self.start_children(now);
    }

    /// True if it stopped earlier triggers, which calls for another pass.
    fn pass(&mut self, now: Now, job: &Arc<Job>, queue: &mut VecDeque<Trigger>) -> bool {
        let mut others = Others::before_pass(job, queue, self.lead.ledger.doubts.blocking(job.key));
        let mut some_wait = false;
        let triggers = queue.make_contiguous();
        for position in 0..triggers.len() {
            let Some((earlier, [trigger, ..])) = triggers.split_at_mut_checked(position) else {
                break;
            };
            others.running -= usize::from(trigger.is_running());
            self.supervise(now, job, trigger, &others.open_at);
            if !trigger.runs.iter().all(Run::is_sent) {
                match self.turn_of(now, job, trigger, &others) {
                    Turn::Go => {
                        self.place(now, job, trigger);
                        self.send(now, job, trigger, &others.sending_to);
                    }
                    Turn::Prepare => self.place(now, job, trigger),
                    Turn::Wait => {
                        some_wait |= trigger.is_due(now.wall);
                        self.wait(now, job, trigger, &others);
                    }
                    Turn::End(report) => {
                        self.unclaim_unsent(job, trigger);
                        self.close_unsent(now, job, trigger, &report);
                    }
                    Turn::Cover => {
                        // A new claim leaves only with the commit that holds the cover. Without
                        // that, a successor could retry the earlier trigger after this one.
                        self.unclaim_unsent(job, trigger);
                        if self.cover(now, job, earlier) {
                            return true;
                        }
                        trigger.excused = true;
                    }
                }
            }
            others.running += usize::from(trigger.is_running());
            if trigger.holds_job() && !self.waits_for_its_pod(trigger) {
                others.add_ahead(job, trigger);
            }
        }
        if some_wait {
            self.actions.push(Action::Waiting(job.key));
        }
        false
    }

    fn wait(&mut self, now: Now, job: &Job, trigger: &mut Trigger, others: &Others) {
        if others.is_starved && trigger.is_due(now.wall) {
            trigger.starved_since.get_or_insert(now.wall);
        } else if !self.waits_for_its_pod(trigger) {
            trigger.starved_since = None;
        }
        self.unclaim_unsent(job, trigger);
    }

    /// False if they have all been told to stop already.
    fn cover(&mut self, now: Now, job: &Arc<Job>, earlier: &mut [Trigger]) -> bool {
        let mut has_stopped = false;
        for trigger in earlier.iter_mut().filter(|trigger| trigger.holds_job()) {
            has_stopped |= self.stop_trigger(now, job, trigger, Stop::Covered);
        }
        has_stopped
    }

    fn turn_of(&mut self, now: Now, job: &Job, trigger: &mut Trigger, others: &Others) -> Turn {
        if let Some(report) = self.reason_to_drop(job, trigger) {
            return Turn::End(report);
        }
        let is_suspended = self.executors.is_suspended(&job.executor);
        if !trigger.is_due(now.wall) {
            self.lead.agenda.wake_at(job.key, trigger.start);
            let will_have_to_wait =
                is_suspended || (job.scope == Scope::Cluster && others.ahead > 1);
            return if will_have_to_wait {
                Turn::Wait
            } else {
                Turn::Prepare
            };
        }
        if is_suspended && trigger.is_untouched() && trigger.origin.is_scheduled() {
            return Turn::End(skip("ExecutorSuspended", "the executor is suspended"));
        }
        if is_suspended {
            self.executors.wake_on_change(job);
            return Turn::Wait;
        }
        if trigger.began.is_some() {
            return if job.scope == Scope::Cluster && others.running > 0 {
                Turn::Wait
            } else {
                Turn::Go
            };
        }
        if has_misfired(now, job, trigger, others) {
            return Turn::End(match trigger.starved_since {
                Some(_) => no_endpoints(job, None),
                None => Report::new(
                    Phase::Missed,
                    "Misfire",
                    "it could not be sent before it was too late",
                ),
            });
        }
        by_block_strategy(job, trigger, others)
    }

    /// Why its unsent runs are no longer wanted, if so.
    fn reason_to_drop(&self, job: &Job, trigger: &Trigger) -> Option<Report> {
        if self.catalog.is_deleted(job.key) {
            Some(skip("JobDeleted", "the job was deleted"))
        } else if trigger.origin.request().is_some()
            && self.requests.behind(trigger.origin).is_none()
        {
            Some(skip("TriggerDeleted", "the XxlTrigger was deleted"))
        } else if !job.ready {
            Some(Report::new(
                Phase::Missed,
                "JobNotReady",
                "the job is not Ready; see its conditions",
            ))
        } else if job.suspended && trigger.origin.is_scheduled() && trigger.is_untouched() {
            Some(skip("Suspended", "the job was suspended"))
        } else {
            None
        }
    }

    /// A request for one pod that is not there must not keep the job from its other endpoints.
    fn waits_for_its_pod(&self, trigger: &Trigger) -> bool {
        trigger.starved_since.is_some()
            && trigger.is_untouched()
            && self
                .requests
                .behind(trigger.origin)
                .is_some_and(|request| request.pod.is_some())
    }
}

fn has_misfired(now: Now, job: &Job, trigger: &Trigger, others: &Others) -> bool {
    let drops_when_late =
        (job.misfire == Misfire::DoNothing || others.makes_up) && job.active_delay().is_none();
    drops_when_late
        && trigger.should_be_punctual()
        && job.is_too_late(trigger.due, now.wall - trigger.start)
}

/// For a trigger that is due and has not begun.
fn by_block_strategy(job: &Job, trigger: &mut Trigger, others: &Others) -> Turn {
    let in_single_file = matches!(trigger.origin, Origin::Backfill(_))
        || (trigger.origin == Origin::Misfire && job.misfire == Misfire::FireAll);
    let is_alone = others.ahead == 0 && others.running == 0;
    if is_alone || (job.scope == Scope::Executor && !in_single_file) {
        return Turn::Go;
    }
    // Due times that are only late together, as after a failover, do not overlap: they follow one
    // another.
    let overlaps =
        !trigger.origin.is_scheduled() || others.began.is_some_and(|began| began <= trigger.start);
    match job.block {
        Block::DiscardLater if overlaps && !in_single_file && trigger.is_untouched() => {
            Turn::End(skip("Overlap", "an earlier trigger was still open"))
        }
        Block::CoverEarly if overlaps && !in_single_file => Turn::Cover,
        _ => {
            // Behind a trigger that could not be sent either, it is simply late.
            trigger.excused |= others.running > 0 || others.began.is_some();
            Turn::Wait
        }
    }
}

impl Others {
    /// `doubted` is when a run began that has been closed and may still be going.
    fn before_pass(job: &Job, queue: &VecDeque<Trigger>, doubted: Option<Wall>) -> Self {
        let doubts = usize::from(doubted.is_some());
        Self {
            running: doubts + queue.iter().filter(|trigger| trigger.is_running()).count(),
            makes_up: job.misfire == Misfire::FireOnceNow
                && queue
                    .iter()
                    .any(|trigger| trigger.origin == Origin::Misfire),
            ahead: doubts,
            began: doubted,
            ..Self::default()
        }
    }

    fn add_ahead(&mut self, job: &Job, trigger: &Trigger) {
        self.ahead += 1;
        self.is_starved |= trigger.starved_since.is_some();
        self.began = self.began.into_iter().chain(trigger.began).min();
        if job.scope == Scope::Cluster {
            return;
        }
        for claim in trigger.claims() {
            let addresses = if claim.is_on_its_way() {
                &mut self.sending_to
            } else {
                &mut self.open_at
            };
            if !addresses.contains(&claim.target.address) {
                addresses.push(claim.target.address.clone());
            }
        }
    }
}
