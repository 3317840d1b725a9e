//! Which jobs are late, and which have lately been kept waiting on purpose.

use rustc_hash::FxHashMap;

use crate::{JobKey, Second, Wait, Wall};

/// The oldest due time of a job that has waited or taken too long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Late {
    pub due: Second,
    pub cause: LateCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LateCause {
    Waits(Wait),
    Deadline,
}

impl LateCause {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Waits(wait) => wait.reason(),
            Self::Deadline => "DeadlineMissed",
        }
    }

    /// The rest of a sentence about the run.
    pub fn predicate(self) -> &'static str {
        match self {
            Self::Waits(wait) => wait.predicate(),
            Self::Deadline => "has not succeeded by its deadline",
        }
    }
}

#[derive(Default)]
pub struct Lateness {
    late: FxHashMap<JobKey, Late>,
    /// For jobs that still have triggers: when a hold or a window ended, or `None` while it lasts.
    released: FxHashMap<JobKey, Option<Wall>>,
}

impl Lateness {
    pub fn of(&self, job: JobKey) -> Option<Late> {
        self.late.get(&job).copied()
    }

    /// False if the cause is as it was.
    pub fn set(&mut self, job: JobKey, late: Option<Late>) -> bool {
        let before = match late {
            Some(late) => self.late.insert(job, late),
            None => self.late.remove(&job),
        };
        before.map(|late| late.cause) != late.map(|late| late.cause)
    }

    pub fn note_held(&mut self, job: JobKey) {
        self.released.insert(job, None);
    }

    /// For a job that is not held now. Returns when it last was.
    pub fn note_free(&mut self, job: JobKey, now: Wall) -> Option<Wall> {
        Some(*self.released.get_mut(&job)?.get_or_insert(now))
    }

    pub fn note_idle(&mut self, job: JobKey) {
        self.released.remove(&job);
    }
}
