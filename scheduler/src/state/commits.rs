//! Holds back whatever must not be undone until the commit that records it has landed.

use crate::{Action, JobKey};

/// Commits are numbered within a term, and one at most is under way.
#[derive(Default)]
pub struct Commits {
    staged: u64,
    landed: u64,
    /// The ledger has changed since the last was staged.
    is_dirty: bool,
    /// What waits for the commit under way, and for the one after it.
    after_this: Vec<Action>,
    after_next: Vec<Action>,
    waiting_jobs: Vec<JobKey>,
}

impl Commits {
    /// Notes a change to the ledger, and returns the commit that will hold it.
    pub fn note_change(&mut self) -> u64 {
        self.is_dirty = true;
        self.covering()
    }

    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    /// The commit that holds, or will hold, the present state.
    pub fn covering(&self) -> u64 {
        self.staged + u64::from(self.is_dirty)
    }

    pub fn has_landed(&self, commit: u64) -> bool {
        debug_assert!(
            commit <= self.staged + 1,
            "nothing waits for a commit beyond the next"
        );
        commit <= self.landed
    }

    /// For an action that tells of a change that has just been made.
    pub fn after_next(&mut self, action: Action) {
        self.is_dirty = true;
        self.after_next.push(action);
    }

    /// Has the job looked at again when a commit lands.
    pub fn wake_on_landing(&mut self, job: JobKey) {
        debug_assert!(self.covering() > self.landed, "no commit would come");
        self.waiting_jobs.push(job);
    }

    pub fn is_awaited(&self) -> bool {
        !self.waiting_jobs.is_empty()
    }

    pub fn unstaged(&self) -> &[Action] {
        &self.after_next
    }

    pub fn held_back(&self) -> impl Iterator<Item = &Action> {
        self.after_next.iter().chain(&self.after_this)
    }

    /// Returns its number.
    pub fn stage(&mut self) -> u64 {
        debug_assert!(self.staged == self.landed && self.after_this.is_empty());
        self.after_this = std::mem::take(&mut self.after_next);
        self.is_dirty = false;
        self.staged += 1;
        self.staged
    }

    /// Returns the actions and the jobs that waited for it.
    pub fn land(&mut self) -> (Vec<Action>, Vec<JobKey>) {
        debug_assert_eq!(self.staged, self.landed + 1);
        self.landed = self.staged;
        (
            std::mem::take(&mut self.after_this),
            std::mem::take(&mut self.waiting_jobs),
        )
    }

    /// Drops all that waits. What has landed stays known, for those who hold a ticket.
    pub fn abandon(&mut self) {
        *self = Self {
            staged: self.staged,
            landed: self.landed,
            ..Self::default()
        };
    }
}
