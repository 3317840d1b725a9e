//! An open trigger and its runs.

use std::sync::Arc;

use crate::{Millis, Name, Origin, Phase, RunId, Second, Target};

#[derive(Debug)]
pub struct Trigger {
    pub origin: Origin,
    pub due: Second,
    /// When it may begin: the due time plus jitter, or the time of the request.
    pub start: Millis,
    /// When its first run went out.
    pub began: Option<Millis>,
    /// It had to wait its turn, so being late is no misfire.
    pub excused: bool,
    /// Fixed when the first run is placed; 0 until then.
    pub shards: u16,
    /// The gravest result among the finished shards, and how many of them did not succeed.
    pub worst: Phase,
    pub unsuccessful: u16,
    /// One for each unfinished shard.
    pub runs: Vec<Run>,
}

#[derive(Debug)]
pub struct Run {
    pub shard: u16,
    pub attempt: u16,
    /// The end of a retry's back-off; 0 on a first attempt.
    pub not_before: Millis,
    pub claim: Option<Claim>,
    /// Not stored.
    pub probe: Probe,
}

#[derive(Debug, Default)]
pub enum Probe {
    #[default]
    None,
    Asked(u64),
    Answered(Option<Arc<Target>>),
}

/// A run's id and target. Once committed, it must be taken as sent unless that is disproved.
#[derive(Debug)]
pub struct Claim {
    pub id: RunId,
    pub target: Arc<Target>,
    pub sent: Millis,
    pub stage: Stage,
    pub stop: Option<Stop>,
    // What follows is one leader's watch over the run, and is not stored.
    pub calling: bool,
    pub ask_at: Millis,
    /// From when the timeout counts: time in an executor's queue is free.
    pub timed_from: Millis,
    pub was_queued: bool,
    pub announced: bool,
    pub stop_delivered: bool,
    /// Since when the executor has evidently not been working on it.
    pub idle_since: Option<Millis>,
    pub silent_since: Option<Millis>,
    /// How its container ended.
    pub death: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// This leader made the claim and has not sent it. It may once that commit has landed.
    Unsent {
        commit: u64,
    },
    /// It may or may not have arrived.
    Doubtful,
    Accepted,
}

/// The numbers are stored in the ledger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Requested = 1,
    Covered = 2,
    Timeout = 3,
}

impl Trigger {
    pub fn new(origin: Origin, due: Second, start: Millis) -> Self {
        let runs = vec![Run::new(0, 1, 0)];
        Self { origin, due, start, began: None, excused: false, shards: 0, worst: Phase::Waiting, unsuccessful: 0, runs }
    }

    /// Whether later triggers must reckon with it.
    pub fn holds_job(&self) -> bool {
        self.runs.iter().any(|run| run.claim.as_ref().is_none_or(|claim| claim.idle_since.is_none()))
    }

    /// Whether an executor may be working on it now.
    pub fn is_running(&self) -> bool {
        self.runs.iter().any(|run| run.sent_claim().is_some_and(|claim| claim.idle_since.is_none()))
    }

    /// Whether it is certain that no executor has ever had it.
    pub fn is_untouched(&self) -> bool {
        self.began.is_none() && self.runs.iter().all(|run| run.sent_claim().is_none())
    }
}

impl Run {
    pub fn new(shard: u16, attempt: u16, not_before: Millis) -> Self {
        Self { shard, attempt, not_before, claim: None, probe: Probe::None }
    }

    /// Its claim, if an executor has it or may have.
    pub fn sent_claim(&self) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| !matches!(claim.stage, Stage::Unsent { .. }))
    }
}

impl Claim {
    pub fn new(id: RunId, target: Arc<Target>, sent: Millis, stage: Stage) -> Self {
        Self {
            id,
            target,
            sent,
            stage,
            stop: None,
            calling: false,
            ask_at: 0,
            timed_from: sent,
            was_queued: false,
            announced: false,
            stop_delivered: false,
            idle_since: None,
            silent_since: None,
            death: None,
        }
    }
}
