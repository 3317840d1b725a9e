//! What the scheduler is told about jobs, requests and executors.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Labels, Millis, Name, Route, Schedule, Second, Selector, stable_hash};

/// A job's identity in the ledger: 48 bits of the hash of its UID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(pub u64);

impl JobKey {
    pub fn of(uid: &str) -> Self {
        Self(stable_hash(uid) >> 16)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub key: JobKey,
    pub namespace: Name,
    pub name: Name,
    pub generation: i64,
    /// When the job, and everything it refers to, had been created.
    pub born: Second,
    /// False when something in the spec must be fixed first. Such a job starts nothing.
    pub ready: bool,
    /// `namespace/name` of its executor.
    pub executor: Name,
    pub wire_id: i32,
    pub task: Task,
    pub params: Name,
    pub schedule: Option<Arc<Schedule>>,
    pub suspended: bool,
    pub route: Route,
    pub shards: Option<u16>,
    pub pod_selector: Option<Box<Selector>>,
    pub block: Block,
    pub scope: Scope,
    pub misfire: Misfire,
    pub misfire_after: Millis,
    pub timeout: Option<Millis>,
    pub retry: Retry,
    pub children: Box<[Name]>,
}

impl Job {
    pub(crate) fn active_schedule(&self) -> Option<&Schedule> {
        self.schedule.as_deref().filter(|_| self.ready && !self.suspended)
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.active_schedule().map_or(0, Schedule::fingerprint)
    }
}

#[derive(Clone, Debug)]
pub enum Task {
    Handler(Name),
    Script(Arc<Script>),
}

impl Default for Task {
    fn default() -> Self {
        Self::Handler(Name::default())
    }
}

#[derive(Debug)]
pub struct Script {
    pub glue_type: &'static str,
    pub source: Name,
    pub version: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Block {
    #[default]
    SerialExecution,
    DiscardLater,
    CoverEarly,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Cluster,
    Executor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Misfire {
    #[default]
    DoNothing,
    FireOnceNow,
    FireAll,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Retry {
    pub limit: u16,
    pub backoff: Millis,
    pub max_backoff: Millis,
    pub unconfirmed: bool,
}

impl Retry {
    pub(crate) fn pause_after(&self, attempt: u16) -> Millis {
        self.backoff.saturating_mul(1 << attempt.saturating_sub(1).min(40)).min(self.max_backoff.max(self.backoff))
    }
}

/// Which version of a job's schedule is in force, and since when. The ledger keeps it until the job's status shows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub generation: i64,
    pub fingerprint: u64,
    pub since: Second,
}

/// An XxlTrigger that has no final status yet.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The hash of its UID.
    pub key: u64,
    pub namespace: Name,
    pub name: Name,
    pub created: Second,
    pub job: Name,
    pub params: Option<Name>,
    pub pod: Option<Name>,
    /// Both ends count.
    pub backfill: Option<(Second, Second)>,
}

/// The process that a run is meant for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub executor: Name,
    pub address: Name,
    /// A sidecar's instance id; `None` for a stock executor.
    pub instance: Option<u64>,
    /// The sidecar passes the run on to a stock executor in the application's container.
    pub fronted: bool,
    pub pod: Option<PodRef>,
}

/// A pod and the container that does the work, by the hashes of their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRef {
    pub name: Name,
    pub uid: u64,
    pub container: u64,
}

/// A place that can take runs now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    pub target: Arc<Target>,
    /// The target for whatever is not among `handlers`, if this is a sidecar with an upstream.
    pub upstream: Option<Arc<Target>>,
    pub handlers: Arc<BTreeSet<String>>,
    pub labels: Option<Arc<Labels>>,
}

impl Endpoint {
    pub(crate) fn target_for(&self, job: &Job) -> &Arc<Target> {
        let is_local = || matches!(&job.task, Task::Handler(name) if self.handlers.contains(&**name));
        self.upstream.as_ref().filter(|_| !is_local()).unwrap_or(&self.target)
    }
}
