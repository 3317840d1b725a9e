//! What became of a due time.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Job, JobKey, Millis, Name, Request, RunId, Second, Target};

/// The numbers are stored in the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Phase {
    #[default]
    Waiting = 0,
    Running = 1,
    Succeeded = 2,
    Skipped = 3,
    Killed = 4,
    Missed = 5,
    Unconfirmed = 6,
    Lost = 7,
    TimedOut = 8,
    Failed = 9,
}

impl Phase {
    /// In order of gravity: a trigger's combined result is the last among its shards'.
    pub const ALL: [Phase; 10] = {
        use Phase::*;
        [Waiting, Running, Succeeded, Skipped, Killed, Missed, Unconfirmed, Lost, TimedOut, Failed]
    };

    pub fn name(self) -> &'static str {
        ["Waiting", "Running", "Succeeded", "Skipped", "Killed", "Missed", "Unconfirmed", "Lost", "TimedOut", "Failed"]
            [self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|phase| phase.name().eq_ignore_ascii_case(name))
    }

    pub fn is_over(self) -> bool {
        self > Self::Running
    }

    /// Whether someone should hear of it.
    pub fn is_failure(self) -> bool {
        self >= Self::Missed
    }

    /// Whether this result, should it come after all, replaces what was recorded for want of one.
    pub fn corrects(self, recorded: Self) -> bool {
        match recorded {
            Self::Unconfirmed => self.is_over() && self != Self::Unconfirmed,
            Self::Lost => self == Self::Succeeded,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Schedule,
    /// A due time that a misfire strategy fires late.
    Misfire,
    Parent,
    /// An XxlTrigger, by its key.
    Manual(u64),
    Backfill(u64),
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Schedule => "Schedule",
            Self::Misfire => "Misfire",
            Self::Parent => "Parent",
            Self::Manual(_) => "Manual",
            Self::Backfill(_) => "Backfill",
        }
    }

    pub fn request(self) -> Option<u64> {
        if let Self::Manual(key) | Self::Backfill(key) = self { Some(key) } else { None }
    }

    pub fn is_scheduled(self) -> bool {
        matches!(self, Self::Schedule | Self::Misfire)
    }
}

/// A run, or a stretch of due times that had none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub job: JobKey,
    pub id: RunId,
    pub origin: Origin,
    pub due: Second,
    /// The last due time covered: later than `due` for a gap.
    pub until: Second,
    /// How many due times that is, counted up to `limits::GAP_COUNT`.
    pub count: u32,
    pub shard: u16,
    pub shards: u16,
    pub attempt: u16,
    pub phase: Phase,
    pub reason: Cow<'static, str>,
    pub message: String,
    /// The executor's own words. They may hold a team's output, so they stay out of the ledger and the operator's log.
    pub said: String,
    /// What it was sent with, if that is not what its job or request has now.
    pub params: Option<Name>,
    pub target: Option<Arc<Target>>,
    pub started: Option<Millis>,
    pub finished: Option<Millis>,
    /// Another attempt follows.
    pub retrying: bool,
    /// On the outcome that ends a trigger: its combined result, and how many shards did not succeed.
    pub verdict: Option<(Phase, u16)>,
}

impl Outcome {
    /// The whole message, for the job's own team.
    pub fn text(&self) -> String {
        let separator = if self.message.is_empty() || self.said.is_empty() { "" } else { ": " };
        [&self.message, separator, &self.said].concat()
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub job: Arc<Job>,
    pub request: Option<Arc<Request>>,
    pub outcome: Outcome,
    pub log_tail: String,
    /// The previous leader committed it, and may or may not have reported it.
    pub replayed: bool,
    /// For a result that came late: when the run was recorded as `Unconfirmed` or `Lost`.
    pub corrects: Option<Millis>,
}

impl Record {
    pub fn params(&self) -> &Name {
        let requested = self.request.as_ref().and_then(|request| request.params.as_ref());
        self.outcome.params.as_ref().or(requested).unwrap_or(&self.job.params)
    }
}
