//! Following runs that are out: results, questions, timeouts, kills and dead containers.

use std::sync::Arc;

use super::doubts::STOP_UNPROVED;
use super::{Engine, limits};
use crate::ledger::{Claim, Need, Stage, Stop, Trigger};
use crate::{Action, Answer, Block, Call, CallKind, Job, JobKey, Millis, Name, Now, Phase, Report, RunId, Target};

const ASK_AGAIN_SOON: Millis = 1000;

/// What a target's pod shows of the container that does the work.
pub enum Container {
    Lives,
    Ended(Death),
    /// There is no such pod, which proves nothing.
    Unseen,
}

pub struct Death {
    pub cause: Name,
    pub at: Option<Millis>,
}

/// What an answer means for the run.
enum Finding {
    Open,
    NeverStarted,
    Over(Report),
}

impl Engine {
    /// `queued_at` lists the addresses where an earlier trigger of the job comes first.
    pub(super) fn supervise(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, queued_at: &[Name]) {
        let mut index = 0;
        while index < trigger.runs.len() {
            if let Some(claim) = trigger.runs[index].sent_claim().filter(|claim| !claim.calling) {
                if claim.stage == Stage::Accepted && !claim.announced {
                    self.announce(now, job, trigger, index);
                }
                if let Some(report) = trigger.runs[index].claim.as_mut().and_then(|claim| self.check(now, job, claim, queued_at))
                {
                    self.close(now, job, trigger, index, report);
                    continue;
                }
            }
            index += 1;
        }
    }

    fn announce(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, index: usize) {
        let Some(claim) = &mut trigger.runs[index].claim else { return };
        if now.wall < claim.sent + limits::ANNOUNCE_AFTER {
            return self.wake_at(job.key, claim.sent + limits::ANNOUNCE_AFTER);
        }
        claim.announced = true;
        // The next leader should know that it was accepted, and when.
        self.lead.dirty = true;
        self.store_terms(trigger, Need::Text);
        self.actions.push(Action::Record(self.record_of(job, self.describe(job, trigger, index))));
    }

    /// Makes the call that is due, if any, and returns the run's end if waiting is over.
    fn check(&mut self, now: Now, job: &Arc<Job>, claim: &mut Claim, queued_at: &[Name]) -> Option<Report> {
        let is_stock = claim.target.instance.is_none();
        let is_queued = queued_at.contains(&claim.target.address);
        if is_queued || std::mem::take(&mut claim.was_queued) {
            (claim.timed_from, claim.was_queued) = (now.wall, is_queued);
        }
        if let Some(timeout) = job.timeout.filter(|_| claim.stop.is_none() && claim.idle_since.is_none() && !is_queued) {
            let deadline = claim.timed_from + timeout + limits::REPORT_GRACE;
            if now.wall >= deadline {
                self.request_stop(now, claim, Stop::Timeout);
            } else {
                self.wake_at(job.key, deadline);
            }
        }
        if claim.ask_at > now.wall {
            self.wake_at(job.key, claim.ask_at);
            return None;
        }
        // A stock executor that has finished with this run would kill a later one in its place.
        let must_stop = claim.stop.is_some() && !claim.stop_delivered && claim.idle_since.is_none();
        match &claim.death {
            Some(cause) if is_stock => return Some(lost(cause)),
            // The sidecar outlives the application, and must let go of the run too.
            Some(_) if claim.target.fronted => self.call(job, claim, CallKind::Release),
            // A successor must know why the run ended, and that a stock executor's idleness is no proof of that.
            _ if must_stop && claim.stop_commit > self.committed => self.lead.awaiting_commit.push(job.key),
            _ if must_stop => self.call(job, claim, CallKind::Stop),
            _ => self.call(job, claim, CallKind::Ask),
        }
        None
    }

    pub(super) fn request_stop(&mut self, now: Now, claim: &mut Claim, stop: Stop) -> bool {
        // A person's kill does more than our own: it also gives up a run that is out of reach.
        let is_news = claim.stop.is_none() || (stop == Stop::Requested && claim.stop != Some(stop));
        if is_news {
            (claim.stop, claim.ask_at) = (Some(stop), now.wall);
            self.lead.dirty = true;
            claim.stop_commit = self.covering_commit();
        }
        is_news
    }

    /// Takes an executor's callback. It counts only if `is_caller` holds for the run's executor.
    pub fn report(&mut self, now: Now, id: RunId, is_caller: impl Fn(&str) -> bool, report: Report) {
        if !self.lead.claims.contains_key(&id) {
            return self.correct(now, id, is_caller, report);
        }
        self.with_run(now, id, |engine, job, trigger, index| {
            let Some(claim) = trigger.runs[index].sent_claim().filter(|claim| is_caller(&claim.target.executor)) else { return };
            let report = interpret(now, job, claim, report);
            trigger.began.get_or_insert(claim.sent);
            engine.close(now, job, trigger, index, report);
        });
    }

    pub fn answered(&mut self, now: Now, call: &Call, answer: Answer) {
        if call.term != self.term || !self.leading {
            return;
        }
        let was_send = matches!(call.kind, CallKind::Send(_));
        self.lead.sends_in_flight -= usize::from(was_send);
        if was_send
            && matches!(answer, Answer::Refused | Answer::Replaced | Answer::Withdrawn)
            && self.pools.get_mut(&call.target.executor).is_some_and(|pool| pool.remove(&call.target.address))
        {
            self.actions.push(Action::EndpointDown(call.target.clone()));
        }
        self.with_run(now, call.id, |engine, job, trigger, index| {
            let Some(claim) = &mut trigger.runs[index].claim else { return };
            claim.calling = false;
            let finding =
                if was_send { after_send(now, job, claim, answer) } else { after_question(now, job, claim, call, answer) };
            if claim.stage == Stage::Accepted {
                trigger.began.get_or_insert(claim.sent);
            }
            match (finding, claim.stop) {
                (Finding::Open, _) => {}
                (Finding::NeverStarted, None | Some(Stop::Timeout)) => engine.unclaim(&mut trigger.runs[index]),
                (Finding::NeverStarted, Some(stop)) => engine.close(now, job, trigger, index, stopped(stop, job)),
                (Finding::Over(report), _) => engine.close(now, job, trigger, index, report),
            }
        });
    }

    fn with_run(&mut self, now: Now, id: RunId, change: impl FnOnce(&mut Self, &Arc<Job>, &mut Trigger, usize)) {
        let Some(job) = self.lead.claims.get(&id).and_then(|key| self.jobs.get(key)).map(|entry| entry.job.clone()) else {
            return;
        };
        self.with_queue(now, &job, |engine, queue| {
            let has_id = |run: &crate::ledger::Run| run.claim.as_ref().is_some_and(|claim| claim.id == id);
            let found = queue.iter_mut().find_map(|trigger| Some((trigger.runs.iter().position(has_id)?, trigger)));
            if let Some((index, trigger)) = found {
                change(engine, &job, trigger, index);
            }
            if queue.iter().any(|trigger| !trigger.runs.is_empty()) {
                engine.touch(job.key);
            }
        });
    }

    /// Ends one run, or with `None` everything the job has open. Returns whether there was anything to end.
    pub fn kill(&mut self, now: Now, key: JobKey, id: Option<RunId>) -> bool {
        let Some(job) = self.jobs.get(&key).map(|entry| entry.job.clone()) else { return false };
        let mut found = self.release_holds(|doubt| doubt.outcome.job == key && id.is_none_or(|id| id == doubt.outcome.id));
        self.with_queue(now, &job, |engine, queue| {
            for trigger in queue.iter_mut().filter(|trigger| trigger.start <= now.wall) {
                let mut claims = trigger.runs.iter_mut().filter(|run| run.sent_claim().is_some()).flat_map(|run| &mut run.claim);
                if id.is_none() {
                    engine.stop_trigger(now, &job, trigger, Stop::Requested);
                    found = true;
                } else if let Some(claim) = claims.find(|claim| Some(claim.id) == id) {
                    engine.request_stop(now, claim, Stop::Requested);
                    found = true;
                }
            }
        });
        self.touch(key);
        found
    }

    /// The job of a run that is open or in doubt, even if that has been deleted.
    pub fn job_of(&self, id: RunId) -> Option<JobKey> {
        let doubted = || self.lead.ledger.doubts.iter().find(|doubt| doubt.outcome.id == id).map(|doubt| doubt.outcome.job);
        self.lead.claims.get(&id).copied().or_else(doubted)
    }

    /// Takes what pods show of the runs' containers, and settles the runs of those that have ended.
    pub fn observe_containers(&mut self, now: Now, container_of: impl Fn(&Target) -> Container) {
        let mut affected = Vec::new();
        for (key, queue) in &mut self.lead.ledger.queues {
            let claims = queue.iter_mut().flat_map(|trigger| &mut trigger.runs).flat_map(|run| &mut run.claim);
            for claim in claims.filter(|claim| claim.target.pod.is_some() && claim.death.is_none()) {
                let container = container_of(&claim.target);
                claim.container_lives = !matches!(container, Container::Unseen);
                let Container::Ended(death) = container else { continue };
                let is_unsent = matches!(claim.stage, Stage::Unsent { .. });
                // Pod status lags: a run accepted after that end went to the container's successor.
                let came_later = claim.stage == Stage::Accepted && death.at.is_some_and(|at| claim.sent > at + 1000);
                if !is_unsent && !came_later {
                    (claim.death, claim.ask_at) = (Some(death.cause), now.wall + limits::REPORT_GRACE);
                    affected.push(*key);
                }
            }
        }
        affected.into_iter().for_each(|key| self.touch(key));
        self.release_holds(|doubt| {
            doubt.outcome.target.as_ref().is_some_and(|target| matches!(container_of(target), Container::Ended(_)))
        });
    }
}

fn after_send(now: Now, job: &Job, claim: &mut Claim, answer: Answer) -> Finding {
    let is_urgent = claim.stop.is_some() || claim.death.is_some();
    match answer {
        Answer::Open | Answer::Queued => {
            claim.stage = Stage::Accepted;
            if !is_urgent {
                claim.ask_at = now.wall + limits::ASK_EVERY;
            }
            Finding::Open
        }
        Answer::Finished(report) => Finding::Over(report),
        Answer::Busy if job.block == Block::DiscardLater => {
            Finding::Over(Report::new(Phase::Skipped, "Overlap", "the executor was still running this job"))
        }
        Answer::Busy => Finding::Over(Report::new(Phase::Failed, "ExecutorBusy", "the executor cannot queue another run")),
        Answer::Rejected(said) => Finding::Over(Report { said, ..Report::new(Phase::Failed, "Rejected", "") }),
        // An id is sent only once, so a refusal of this send proves that the run never started.
        Answer::Refused | Answer::Replaced | Answer::Withdrawn | Answer::Forgotten => Finding::NeverStarted,
        Answer::Silent | Answer::Idle => {
            claim.silent_since = Some(claim.sent);
            Finding::Open
        }
    }
}

fn after_question(now: Now, job: &Job, claim: &mut Claim, call: &Call, answer: Answer) -> Finding {
    let was_stop = matches!(call.kind, CallKind::Stop);
    let is_stock = claim.target.instance.is_none();
    let unconfirmed = |reason, message: &str| Finding::Over(Report::new(Phase::Unconfirmed, reason, message));
    let waited_out = |since: Millis| now.wall - since >= limits::RESULT_PATIENCE;
    let stop_is_pending = claim.stop.is_some() && !claim.stop_delivered && !was_stop && claim.idle_since.is_none();
    claim.ask_at = now.wall + if stop_is_pending { 0 } else { limits::ASK_EVERY };
    match (answer, claim.death.clone()) {
        (Answer::Finished(report), _) => Finding::Over(interpret(now, job, claim, report)),
        (Answer::Withdrawn, _) => Finding::NeverStarted,
        (Answer::Forgotten, _) => unconfirmed("Forgotten", "the sidecar no longer remembers the run"),
        (Answer::Replaced, None) => {
            Finding::Over(Report::new(Phase::Lost, "ExecutorReplaced", "another sidecar has its address"))
        }
        (Answer::Open | Answer::Queued, Some(_)) if !is_stock && !claim.target.fronted => {
            claim.death = None;
            Finding::Open
        }
        (_, Some(cause)) => Finding::Over(lost(&cause)),
        (Answer::Refused | Answer::Silent | Answer::Rejected(_), None) => {
            let silence = now.wall - *claim.silent_since.get_or_insert(now.wall);
            claim.ask_at = now.wall + ASK_AGAIN_SOON;
            match claim.idle_since {
                Some(since) if waited_out(since) => {
                    unconfirmed("NoResult", "no result came, and the executor was not running the job")
                }
                Some(_) => Finding::Open,
                None => match reason_to_give_up(now, job, claim, silence, was_stop) {
                    Some(message) => unconfirmed("Unreachable", message),
                    None => Finding::Open,
                },
            }
        }
        (Answer::Idle, None) if claim.stop_delivered && claim.idle_since.is_none() => {
            claim.silent_since = None;
            if waited_out(*claim.unproved_since.get_or_insert(now.wall)) {
                let message = "it was told to stop and has sent no result, so it may still be going; \
                               the job waits for it for ten more minutes, or until it is killed again";
                return unconfirmed(STOP_UNPROVED, message);
            }
            Finding::Open
        }
        (Answer::Idle, None) if !was_stop => {
            claim.silent_since = None;
            if waited_out(*claim.idle_since.get_or_insert(now.wall)) {
                return unconfirmed("NoResult", "no result came, and the executor has not been running the job for a minute");
            }
            Finding::Open
        }
        (answer, None) => {
            claim.silent_since = None;
            if was_stop {
                (claim.stop_delivered, claim.ask_at) = (true, now.wall + limits::REPORT_GRACE);
            }
            // A stock executor that was seen idle is now busy with a later run, not with this one.
            if !is_stock || (!was_stop && claim.idle_since.is_none()) {
                (claim.stage, claim.idle_since) = (Stage::Accepted, None);
            }
            if matches!(answer, Answer::Queued) {
                claim.timed_from = now.wall;
            }
            match claim.idle_since {
                Some(since) if waited_out(since) => unconfirmed("NoResult", "the executor went on to later runs with no result"),
                _ => Finding::Open,
            }
        }
    }
}

/// For a run whose executor has not answered for `silence`, and which may well be going on.
fn reason_to_give_up(now: Now, job: &Job, claim: &Claim, silence: Millis, was_stop: bool) -> Option<&'static str> {
    if silence < limits::OUT_OF_REACH_AFTER {
        return None;
    }
    if claim.stop == Some(Stop::Requested) && (was_stop || claim.stop_delivered) {
        return Some("it was killed while its executor was out of reach, so it may still be going");
    }
    if claim.container_lives {
        return None;
    }
    match job.timeout {
        Some(timeout) if now.wall >= claim.timed_from + timeout + limits::REPORT_GRACE => {
            Some("its timeout has passed, and its executor is out of reach")
        }
        None if silence >= limits::BLIND_HOLD => Some("no result came, and the executor has been out of reach for ten minutes"),
        _ => None,
    }
}

/// Reads an executor's result in the light of what we did to the run. A success stays one, whatever that was.
fn interpret(now: Now, job: &Job, claim: &Claim, report: Report) -> Report {
    let is_stock = claim.target.instance.is_none() || claim.target.fronted;
    let elapsed = now.wall - claim.timed_from;
    let at_timeout = job.timeout.is_some_and(|timeout| (timeout..timeout + limits::REPORT_GRACE).contains(&elapsed));
    let meant = match (report.phase, claim.stop, &claim.death) {
        (Phase::Lost | Phase::Killed, None, Some(cause)) | (Phase::Unconfirmed, _, Some(cause)) => lost(cause),
        (Phase::Killed, Some(stop), _) => stopped(stop, job),
        // A stock executor has no code for a kill, and only Java has one for a timeout.
        (Phase::Failed, Some(stop), _) if claim.target.instance.is_none() => stopped(stop, job),
        (Phase::Failed, None, _) if is_stock && at_timeout => stopped(Stop::Timeout, job),
        _ => return report,
    };
    Report { said: if is_stock { report.said } else { String::new() }, times: report.times, log_tail: report.log_tail, ..meant }
}

fn lost(cause: &str) -> Report {
    Report::new(Phase::Lost, "ContainerEnded", format!("the executor's container ended during the run: {cause}"))
}

pub(super) fn stopped(stop: Stop, job: &Job) -> Report {
    match stop {
        Stop::Requested => Report::new(Phase::Killed, "Requested", "killed on request"),
        Stop::Covered => Report::new(Phase::Killed, "Covered", "a later trigger took its place"),
        Stop::Timeout => Report::new(Phase::TimedOut, "Timeout", format!("not done after {} s", job.timeout.unwrap_or(0) / 1000)),
    }
}
