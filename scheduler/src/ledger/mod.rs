//! The state that outlives a leader: how far due times are planned, and everything still open.

mod bytes;
mod codec;
mod extras;
mod work;

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use crate::{JobKey, Mark, Millis, Name, Outcome, Phase, RunId, Second};
pub(crate) use work::{Claim, Need, Params, Probe, Run, Stage, Stop, Terms, Trigger};

/// Rises only when older releases could misread a payload; added sections do not need it.
pub const LEDGER_FORMAT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("it has format {0}, and this release reads format {LEDGER_FORMAT}; run the release that wrote it, or a later one")]
    Format(u32),
    #[error("its payload is damaged ({0}); delete the XxlLedger to restart every schedule from now")]
    Damaged(&'static str),
}

/// Tells one commit from every other, so that a write whose reply was lost can be recognised.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub holder: String,
    pub term: u64,
    pub sequence: u64,
}

/// The XxlLedger object as read.
#[derive(Clone, Debug)]
pub struct Stored {
    pub version: String,
    pub stamp: Stamp,
    pub format: u32,
    pub payload: Vec<u8>,
}

/// How far an XxlTrigger has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub triggers: u32,
    pub finished: u32,
    pub succeeded: u32,
    /// The gravest result so far.
    pub worst: Phase,
    pub reason: String,
    pub message: String,
    /// The executor's words on that result, which are not stored.
    pub said: String,
}

/// A fixed-delay job that is not running.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rest {
    pub due: Second,
    /// When its last scheduled trigger ended, if it has had one.
    pub since: Option<Second>,
}

/// A run that was closed without its result.
#[derive(Debug)]
pub(crate) struct Doubt {
    pub outcome: Outcome,
    /// Until when it keeps its job's other runs from starting, because it may still be going.
    pub holds_until: Option<Millis>,
}

#[derive(Debug, Default)]
pub struct Ledger {
    pub(crate) planned_through: Second,
    pub(crate) next_id: RunId,
    /// Nothing has been planned in this ledger yet.
    pub(crate) blank: bool,
    /// It replaces one that was deleted.
    pub(crate) replaces_lost: bool,
    /// Each job's open triggers, in the order in which they take their turns.
    pub(crate) queues: FxHashMap<JobKey, VecDeque<Trigger>>,
    pub(crate) marks: FxHashMap<JobKey, Mark>,
    pub(crate) rests: FxHashMap<JobKey, Rest>,
    /// The time of each `at` that has been fired or missed, until an annotation on its job says so.
    pub(crate) handled_ats: FxHashMap<JobKey, Second>,
    /// Oldest first.
    pub(crate) doubts: VecDeque<Doubt>,
    /// Whether its writer kept the sections of `extras`, so that what they lack did not happen.
    pub(crate) has_extras: bool,
    pub(crate) requests: BTreeMap<u64, Progress>,
    /// Per executor, the registered addresses. Their last heartbeats are not stored.
    pub(crate) registry: BTreeMap<Name, BTreeMap<Name, Millis>>,
    /// The latest outcomes, which a new leader reports again in case the old one did not get to.
    pub(crate) recent_successes: VecDeque<Outcome>,
    pub(crate) recent_others: VecDeque<Outcome>,
}

impl Ledger {
    pub(crate) fn blank(replaces_lost: bool) -> Self {
        Self { blank: true, replaces_lost, has_extras: true, ..Self::default() }
    }

    pub fn open_triggers(&self) -> usize {
        self.queues.values().map(VecDeque::len).sum()
    }
}
