//! What keeps runs back on purpose: a job's hold, an executor's windows and a pool's limit. None of
//! it makes a due time a misfire.

use super::Engine;
use crate::ledger::Trigger;
use crate::{Job, JobKey, Name, Now, Second, Wait, Window};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PoolLoad {
    pub running: usize,
    pub waiting: usize,
}

impl Engine {
    pub fn set_windows(&mut self, executor: &Name, windows: Vec<Window>) {
        for job in self.executors.set_windows(executor, windows) {
            self.lead.agenda.touch(job);
        }
    }

    /// If `time` is in one of the executor's windows.
    pub fn end_of_window(&self, executor: &str, time: Second) -> Option<Second> {
        self.executors.end_of_window(executor, time)
    }

    /// `pool` is its `namespace/name`. Without a limit it does not exist.
    pub fn set_pool(&mut self, pool: &Name, limit: Option<usize>) {
        self.pools.set_limit(pool, limit);
    }

    pub fn pool_load(&self, pool: &Name) -> PoolLoad {
        let triggers = self
            .pools
            .line(pool)
            .flat_map(|job| self.lead.ledger.triggers_of(job));
        let runs = triggers
            .filter(|trigger| trigger.lacks_slot)
            .flat_map(|trigger| &trigger.runs);
        PoolLoad {
            running: self.slots_taken(pool),
            waiting: runs.filter(|run| run.claim.is_none()).count(),
        }
    }

    pub(super) fn hold_on(&self, job: &Job, time: Second) -> Option<Wait> {
        if job.is_held {
            return Some(Wait::Hold);
        }
        self.end_of_window(&job.executor, time)
            .map(|_| Wait::Window)
    }

    /// False if nothing holds the job.
    pub(super) fn wait_out_hold(&mut self, now: Now, job: &Job, trigger: &mut Trigger) -> bool {
        if self.hold_on(job, now.second()).is_none() {
            return false;
        }
        if let Some(end) = self.end_of_window(&job.executor, now.second()) {
            self.lead.agenda.wake_at(job.key, end.wall());
            self.executors.wake_on_change(job);
        }
        self.excuse(trigger);
        true
    }

    /// A successor must know of it, since what held the trigger may be over by then.
    pub(super) fn excuse(&mut self, trigger: &mut Trigger) {
        if !std::mem::replace(&mut trigger.excused, true) {
            self.commits.note_change();
        }
    }

    /// A run that was closed in doubt keeps its slot for as long as it holds its job.
    fn slots_taken(&self, pool: &Name) -> usize {
        self.lead.claims.slots_in(pool) + self.lead.ledger.doubts.slots_in(pool)
    }

    fn has_free_slot(&self, pool: &Name) -> bool {
        self.slots_taken(pool) < self.pools.limit(pool)
    }

    /// If not, the job is in the pool's line from now on.
    pub(super) fn may_take_slot(&mut self, job: &Job) -> bool {
        let Some(pool) = &job.pool else {
            return true;
        };
        let may = self.has_free_slot(pool) && self.pools.is_turn_of(pool, job.key);
        if !may {
            self.pools.join(pool, job.key);
        }
        may
    }

    /// Looking at this job has it take the slot or leave the line.
    pub(super) fn next_for_a_slot(&self) -> Option<JobKey> {
        let mut heads = self.pools.heads();
        Some(heads.find(|(pool, _)| self.has_free_slot(pool))?.1)
    }
}
