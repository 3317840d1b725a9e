//! How long calls to the API server may take, and how often the ledger may be written.

use crate::{Millis, Mono};

pub const SHORTEST_LEASE: Millis = 4000;
pub const LONGEST_LEASE: Millis = 15_000;

/// Between commits that no run is waiting for.
const COMMIT_EVERY: Millis = 200;
/// What a commit takes of the budget, which grows by a millisecond each millisecond.
const LEAST_COST: Millis = 50;
/// This keeps what etcd is sent to about 1.1 MB a second.
const BYTES_PER_MILLI: usize = 825;
/// The most budget that a quiet leader saves up.
const SAVINGS: Millis = 5000;

/// The slowest of the latest writes of one object.
#[derive(Default)]
pub struct Latency([Millis; 4]);

impl Latency {
    /// What the holder of a Lease of this duration has measured.
    pub fn implied_by(duration: Millis) -> Self {
        Self([(duration - 1000) / 4, 0, 0, 0])
    }

    pub fn note(&mut self, took: Millis) {
        self.0.rotate_right(1);
        let [latest, ..] = &mut self.0;
        *latest = took;
    }

    pub fn worst(&self) -> Millis {
        self.0.into_iter().max().unwrap_or(0)
    }

    /// Whole seconds in which a renewal can fail, and the next still land.
    pub fn lease_duration(&self) -> Millis {
        let wanted = 1000 + 4 * self.worst().min(LONGEST_LEASE);
        ((wanted + 999) / 1000 * 1000).clamp(SHORTEST_LEASE, LONGEST_LEASE)
    }

    pub fn lease_timeout(&self) -> Millis {
        self.lease_duration() * 3 / 8
    }

    pub fn ledger_timeout(&self) -> Millis {
        2 * self.lease_timeout()
    }
}

/// Lets a quiet leader commit at once, and keeps a busy one to few writes.
pub struct CommitBudget {
    last: Mono,
    paid_at: Mono,
}

impl Default for CommitBudget {
    fn default() -> Self {
        Self {
            last: Mono::MIN,
            paid_at: Mono::MIN,
        }
    }
}

impl CommitBudget {
    /// A commit is urgent when a run that is due, or a kill, waits for it.
    pub fn next_at(&self, is_urgent: bool) -> Mono {
        let affordable = self.paid_at - SAVINGS;
        if is_urgent {
            affordable
        } else {
            affordable.max(self.last + COMMIT_EVERY)
        }
    }

    pub fn charge(&mut self, now: Mono, bytes: usize) {
        self.last = now;
        self.paid_at = self.paid_at.max(now) + LEAST_COST.max((bytes / BYTES_PER_MILLI) as Millis);
    }
}
