//! The ids that open runs have, and the sends that await an answer.

use rustc_hash::FxHashMap;

use crate::ledger::Run;
use crate::{JobKey, RunId};

/// It has an id exactly while a run in the ledger does.
#[derive(Default)]
pub struct Claims {
    jobs: FxHashMap<RunId, JobKey>,
    sends_in_flight: usize,
}

impl Claims {
    pub fn insert(&mut self, id: RunId, job: JobKey) {
        let other = self.jobs.insert(id, job);
        debug_assert!(other.is_none(), "an id is given out once");
    }

    /// Takes the run's claim from it. False if it had none.
    pub fn release(&mut self, run: &mut Run) -> bool {
        let Some(claim) = run.claim.take() else {
            return false;
        };
        let job = self.jobs.remove(&claim.id);
        debug_assert!(job.is_some(), "every claim is known");
        true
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
