//! The XxlTriggers that have no final status, and which of them a leader has yet to admit.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Mono, Origin, Request, RequestKey, Second};

/// Whatever it notes of a request goes with that request.
#[derive(Default)]
pub struct Requests {
    all: FxHashMap<RequestKey, Arc<Request>>,
    /// Those that are not in the ledger yet, oldest first.
    unadmitted: BTreeSet<(Second, RequestKey)>,
    /// Since when each has lacked a ready job.
    jobless_since: FxHashMap<RequestKey, Mono>,
    /// The commit that holds each one's latest progress.
    commits: FxHashMap<RequestKey, u64>,
}

impl Requests {
    pub fn insert(&mut self, request: Arc<Request>) {
        self.all.insert(request.key, request);
    }

    pub fn remove(&mut self, key: RequestKey) -> Option<Arc<Request>> {
        let request = self.all.remove(&key)?;
        self.unadmitted.remove(&(request.created, key));
        self.jobless_since.remove(&key);
        self.commits.remove(&key);
        Some(request)
    }

    pub fn get(&self, key: RequestKey) -> Option<&Arc<Request>> {
        self.all.get(&key)
    }

    pub fn behind(&self, origin: Origin) -> Option<&Arc<Request>> {
        self.get(origin.request()?)
    }

    pub fn all(&self) -> Vec<Arc<Request>> {
        self.all.values().cloned().collect()
    }

    pub fn await_admission(&mut self, request: &Request) {
        debug_assert!(self.all.contains_key(&request.key));
        self.unadmitted.insert((request.created, request.key));
    }

    pub fn unadmitted(&self) -> Vec<Arc<Request>> {
        self.unadmitted
            .iter()
            .filter_map(|(_, key)| self.get(*key).cloned())
            .collect()
    }

    pub fn unadmitted_count(&self) -> usize {
        self.unadmitted.len()
    }

    pub fn note_admitted(&mut self, request: &Request) {
        let has_waited = self.unadmitted.remove(&(request.created, request.key));
        debug_assert!(has_waited, "a request is admitted once");
    }

    /// Returns since when it has been so.
    pub fn note_jobless(&mut self, key: RequestKey, now: Mono) -> Mono {
        debug_assert!(self.all.contains_key(&key));
        *self.jobless_since.entry(key).or_insert(now)
    }

    pub fn note_progress(&mut self, key: RequestKey, commit: u64) {
        debug_assert!(self.all.contains_key(&key));
        self.commits.insert(key, commit);
    }

    /// 0 if this leader has not changed its progress.
    pub fn commit_of(&self, key: RequestKey) -> u64 {
        self.commits.get(&key).copied().unwrap_or(0)
    }

    pub fn forget_leadership(&mut self) {
        *self = Self {
            all: std::mem::take(&mut self.all),
            ..Self::default()
        };
    }
}
