//! Shares the ledger between namespaces.

use rustc_hash::FxHashMap;

use super::{Engine, limits};
use crate::{JobKey, Name};

#[derive(Default)]
pub(super) struct Usage {
    total: usize,
    by_namespace: FxHashMap<Name, usize>,
}

impl Usage {
    pub fn total(&self) -> usize {
        self.total
    }
}

impl Engine {
    /// A namespace's allowance shrinks with the free space, so however much one takes, room is left for the next.
    pub(super) fn has_room(&self, namespace: &Name, more: usize) -> bool {
        let usage = &self.lead.usage;
        let wanted = usage.by_namespace.get(namespace).copied().unwrap_or(0) + more;
        let free = limits::LEDGER_ENTRIES.saturating_sub(usage.total + more);
        wanted <= 4 * free && (self.lead.payload_bytes < limits::LEDGER_TIGHT_BYTES || wanted <= limits::FEW_ENTRIES)
    }

    /// Replaces the number of ledger entries that a job is charged with.
    pub(super) fn charge(&mut self, key: JobKey, entries: impl FnOnce(usize) -> usize) {
        let Some(entry) = self.jobs.get_mut(&key) else { return };
        let before = entry.state.entries;
        let after = entries(before);
        if after != before {
            entry.state.entries = after;
            let usage = &mut self.lead.usage;
            let namespace = usage.by_namespace.entry(entry.job.namespace.clone()).or_default();
            *namespace = *namespace + after - before;
            usage.total = usage.total + after - before;
        }
    }
}
