//! The XxlTriggers that have no final status, and which of them a leader has yet to admit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Mono, Name, Origin, Request, RequestKey, Second, Wait};

/// A namespace, and the name of a job in it.
pub type Addressee = (Name, Name);

pub fn addressee(request: &Request) -> Addressee {
    (request.namespace.clone(), request.job.clone())
}

/// One job's requests that are not in the ledger yet.
#[derive(Default)]
struct Line {
    /// Oldest first.
    requests: BTreeSet<(Second, RequestKey)>,
    wait: Option<Wait>,
}

/// Whatever it notes of a request goes with that request.
#[derive(Default)]
pub struct Requests {
    all: FxHashMap<RequestKey, Arc<Request>>,
    /// None is empty.
    lines: BTreeMap<Addressee, Line>,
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
        self.leave_line(&request);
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
        let line = self.lines.entry(addressee(request)).or_default();
        line.requests.insert((request.created, request.key));
    }

    pub fn addressees(&self) -> Vec<Addressee> {
        self.lines.keys().cloned().collect()
    }

    /// Oldest first.
    pub fn in_line(&self, job: &Addressee) -> impl Iterator<Item = &Arc<Request>> + use<'_> {
        let keys = self
            .lines
            .get(job)
            .into_iter()
            .flat_map(|line| &line.requests);
        keys.filter_map(|(_, key)| self.get(*key))
    }

    pub fn unadmitted_count(&self) -> usize {
        self.lines.values().map(|line| line.requests.len()).sum()
    }

    pub fn note_wait(&mut self, job: &Addressee, wait: Wait) {
        if let Some(line) = self.lines.get_mut(job) {
            line.wait = Some(wait);
        }
    }

    /// What keeps it out of the ledger, if that is known.
    pub fn wait_of(&self, request: &Request) -> Option<Wait> {
        let line = self.lines.get(&addressee(request))?;
        let is_in_it = line.requests.contains(&(request.created, request.key));
        line.wait.filter(|_| is_in_it)
    }

    pub fn leave_line(&mut self, request: &Request) {
        let job = addressee(request);
        if let Some(line) = self.lines.get_mut(&job) {
            line.requests.remove(&(request.created, request.key));
            if line.requests.is_empty() {
                self.lines.remove(&job);
            }
        }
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
