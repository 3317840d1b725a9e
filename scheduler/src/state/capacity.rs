//! Shares the ledger between namespaces, and between the jobs of each. The more one has, the more it
//! must leave to the others.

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
    committed_entries: usize,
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
        self.committed_entries = self.total;
    }

    /// How many more entries the namespace can take before it has four times what is free.
    fn room_in(&self, namespace: &str) -> usize {
        let by_size = limits::LEDGER_BYTES.saturating_sub(self.payload_bytes) / limits::ENTRY_BYTES;
        let limit = limits::LEDGER_ENTRIES.min(self.committed_entries + by_size);
        let taken = self.by_namespace.get(namespace).copied().unwrap_or(0);
        (4 * limit.saturating_sub(self.total)).saturating_sub(taken) / 5
    }

    /// For the one entry behind which all further due times of a job can wait.
    pub fn has_room_to_wait(&self, job: &Job) -> bool {
        let held = self.entries_of(job.key).min(limits::BASIC_ENTRIES);
        self.room_in(&job.namespace) > held * limits::RESERVE_PER_BASIC_ENTRY
    }

    pub fn has_room(&self, job: &Job, more: usize) -> bool {
        let held = self.entries_of(job.key);
        let mut reserve = held.min(limits::BASIC_ENTRIES) * limits::RESERVE_PER_BASIC_ENTRY;
        if held + more > limits::BASIC_ENTRIES {
            reserve += limits::BASIC_ENTRIES * limits::RESERVE_PER_BASIC_ENTRY + 4 * (held + more);
        }
        if held > limits::BASIC_ENTRIES {
            reserve += limits::RESERVE_FROM_PILES;
        }
        self.room_in(&job.namespace) >= more + reserve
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
