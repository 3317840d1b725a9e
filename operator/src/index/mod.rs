//! What every replica knows of the cluster, kept warm by the watches.

mod calendars;
pub mod compile;
mod executors;
mod family;
mod jobs;
mod packed;
mod pods;
mod tokens;
mod triggers;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use xxl_scheduler::{JobKey, Name, Second};

use crate::watch::ObjectKey;
pub use calendars::CalendarRecord;
pub use executors::{ExecutorRecord, handlers_file, handlers_secret_name, secret_name};
pub use jobs::JobRecord;
pub use packed::{ShownStatus, millis};
pub use pods::{Pod, PodFacts, Pods, SIDECAR_CONTAINER, UPSTREAM_ANNOTATION};
pub use tokens::HANDLERS_KEY;
pub use triggers::TriggerRecord;

/// Maps keyed by a `Name` hold `namespace/name`.
#[derive(Default)]
pub struct Index {
    pub jobs: FxHashMap<JobKey, Box<JobRecord>>,
    pub executors: FxHashMap<Name, ExecutorRecord>,
    pub calendars: FxHashMap<Name, CalendarRecord>,
    pub triggers: FxHashMap<ObjectKey, Box<TriggerRecord>>,
    /// Finished triggers that have a ttl, by when it ends.
    pub expiring: BTreeSet<(Second, ObjectKey)>,
    /// By namespace, for those that have an executor.
    pub pods: FxHashMap<Name, Pods>,
    /// Executors whose endpoints must be worked out again.
    pub undiscovered: FxHashSet<Name>,

    job_names: FxHashMap<(Name, Name), JobKey>,
    /// Each executor's jobs in order of wire id and age, so that the first with an id owns it.
    wire_ids: FxHashMap<Name, BTreeSet<(i32, Second, Name, JobKey)>>,
    /// By namespace, the jobs that have children.
    parents: FxHashMap<Name, FxHashSet<JobKey>>,
    crons: compile::SharedCrons,
    secrets: FxHashMap<ObjectKey, tokens::TokenSecret>,
    /// The SHA-256 of each valid token, and the executors that have it.
    callers: HashMap<[u8; 32], Arc<[Name]>>,

    // Work that `settle` has yet to do.
    uncompiled: FxHashSet<JobKey>,
    unchecked_families: FxHashSet<Name>,
    tokens_changed: bool,
}

impl Index {
    pub fn job_named(&self, namespace: &str, name: &str) -> Option<&JobRecord> {
        self.jobs.get(self.job_names.get(&(namespace.into(), name.into()))?).map(|record| &**record)
    }

    pub fn jobs_of(&self, executor: &str) -> impl Iterator<Item = JobKey> + use<'_> {
        self.wire_ids.get(executor).into_iter().flatten().map(|(.., key)| *key)
    }
}

pub fn id_of(namespace: &str, name: &str) -> Name {
    format!("{namespace}/{}", name.trim()).into()
}
