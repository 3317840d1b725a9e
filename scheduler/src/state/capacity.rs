//! Shares the ledger between namespaces. An entry is one open run, or one trigger that waits.

use rustc_hash::FxHashMap;

use crate::{Job, JobKey, Name, limits};

/// The three counts agree, and a job without entries has no row.
#[derive(Default)]
pub struct Capacity {
    total: usize,
    by_namespace: FxHashMap<Name, usize>,
    by_job: FxHashMap<JobKey, usize>,
    /// Of the last commit.
    payload_bytes: usize,
}

impl Capacity {
    pub fn entries(&self) -> usize {
        self.total
    }

    pub fn entries_of(&self, job: JobKey) -> usize {
        self.by_job.get(&job).copied().unwrap_or(0)
    }

    pub fn payload_bytes(&self) -> usize {
        self.payload_bytes
    }

    pub fn note_payload(&mut self, bytes: usize) {
        debug_assert_eq!(self.total, self.by_job.values().sum::<usize>());
        debug_assert_eq!(self.total, self.by_namespace.values().sum::<usize>());
        self.payload_bytes = bytes;
    }

    /// A namespace's allowance shrinks with the free space, so however much one takes, room is left
    /// for the next.
    pub fn has_room(&self, namespace: &str, more: usize) -> bool {
        let wanted = self.by_namespace.get(namespace).copied().unwrap_or(0) + more;
        let free = limits::LEDGER_ENTRIES.saturating_sub(self.total + more);
        let is_tight = self.payload_bytes >= limits::LEDGER_TIGHT_BYTES;
        wanted <= 4 * free && (!is_tight || wanted <= limits::FEW_ENTRIES)
    }

    pub fn add(&mut self, job: &Job, more: usize) {
        self.set(job, self.entries_of(job.key) + more);
    }

    pub fn set(&mut self, job: &Job, entries: usize) {
        let before = match entries {
            0 => self.by_job.remove(&job.key),
            _ => self.by_job.insert(job.key, entries),
        };
        let before = before.unwrap_or(0);
        if before != entries {
            let of_namespace = self.by_namespace.entry(job.namespace.clone()).or_default();
            debug_assert!(before <= *of_namespace, "a job stays in its namespace");
            *of_namespace = *of_namespace + entries - before;
            self.total = self.total + entries - before;
        }
    }
}
