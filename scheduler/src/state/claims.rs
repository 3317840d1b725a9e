//! The ids and the slots in pools that open runs have, and the sends that await an answer.

use rustc_hash::FxHashMap;

use crate::ledger::{Claim, Run};
use crate::{JobKey, Name, RunId};

/// It has an id exactly while a run in the ledger does.
#[derive(Default)]
pub struct Claims {
    jobs: FxHashMap<RunId, JobKey>,
    /// By pool. None is 0.
    slots: FxHashMap<Name, usize>,
    sends_in_flight: usize,
}

impl Claims {
    pub fn insert(&mut self, claim: &Claim, job: JobKey) {
        if let Some(pool) = &claim.pool {
            *self.slots.entry(pool.clone()).or_default() += 1;
        }
        let other = self.jobs.insert(claim.id, job);
        debug_assert!(other.is_none(), "an id is given out once");
    }

    /// Takes the run's claim from it. False if it had none.
    pub fn release(&mut self, run: &mut Run) -> bool {
        let Some(claim) = run.claim.take() else {
            return false;
        };
        let job = self.jobs.remove(&claim.id);
        debug_assert!(job.is_some(), "every claim is known");
        if let Some(pool) = claim.pool {
            match self.slots_in(&pool) {
                0 | 1 => self.slots.remove(&pool),
                taken => self.slots.insert(pool, taken - 1),
            };
        }
        true
    }

    pub fn slots_in(&self, pool: &Name) -> usize {
        self.slots.get(pool).copied().unwrap_or(0)
    }

    pub fn job_of(&self, id: RunId) -> Option<JobKey> {
        self.jobs.get(&id).copied()
    }

    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn note_send(&mut self) {
        self.sends_in_flight += 1;
    }

    pub fn note_answer_to_send(&mut self) {
        debug_assert!(self.sends_in_flight > 0, "a send is answered once");
        self.sends_in_flight = self.sends_in_flight.saturating_sub(1);
    }

    pub fn has_sends_in_flight(&self) -> bool {
        self.sends_in_flight > 0
    }
}
