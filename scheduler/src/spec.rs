//! What the scheduler is told about jobs, requests and executors.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Cadence, Labels, Millis, Name, Phase, Route, Schedule, Second, Selector, limits, stable_hash};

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
    /// Unset, it follows the schedule.
    pub misfire_after: Option<Millis>,
    pub timeout: Option<Millis>,
    pub retry: Retry,
    pub children: Box<[Name]>,
    /// The latest `at` that an annotation on the job shows to have been dealt with.
    pub handled_at: Option<Second>,
}

impl Job {
    pub(crate) fn active_schedule(&self) -> Option<&Schedule> {
        self.schedule.as_deref().filter(|_| self.ready && !self.suspended)
    }

    pub(crate) fn fingerprint(&self) -> u64 {
        self.active_schedule().map_or(0, Schedule::fingerprint)
    }

    pub(crate) fn active_delay(&self) -> Option<(&Schedule, Second)> {
        let schedule = self.active_schedule()?;
        Some((schedule, schedule.delay()?))
    }

    /// The time of an `at` schedule, whether or not that is active.
    pub fn at(&self) -> Option<Second> {
        if let Cadence::At(time) = self.schedule.as_ref()?.cadence { Some(time) } else { None }
    }

    /// How late this due time may start.
    pub(crate) fn allowance(&self, due: Second) -> Millis {
        if let Some(after) = self.misfire_after {
            return after;
        }
        let until_next =
            self.schedule.as_ref().and_then(|schedule| schedule.delay().or_else(|| Some(schedule.next_after(due)? - due)));
        until_next.map_or(Millis::MAX, |seconds| seconds * 1000).clamp(limits::LEAST_ALLOWANCE, limits::MOST_ALLOWANCE)
    }

    /// No due time is allowed less, so a punctual one needs no look at the schedule.
    pub(crate) fn least_allowance(&self) -> Millis {
        self.misfire_after.unwrap_or(limits::LEAST_ALLOWANCE)
    }

    pub(crate) fn is_too_late(&self, due: Second, lateness: Millis) -> bool {
        lateness > self.least_allowance() && lateness > self.allowance(due)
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
    pub backfill: Option<Backfill>,
    /// How an annotation says that it ended. A copy that was restored without its status has only that to show.
    pub ended: Option<Phase>,
}

/// The due times of a range, both ends included.
#[derive(Clone, Debug, Default)]
pub struct Backfill {
    pub from: Second,
    pub to: Second,
    pub except: BTreeSet<Second>,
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
    /// Those of them that call a URL, and their target, which names the application's container and not the sidecar's.
    pub http: Option<(Arc<BTreeSet<String>>, Arc<Target>)>,
    pub labels: Option<Arc<Labels>>,
}

impl Endpoint {
    pub(crate) fn target_for(&self, job: &Job) -> &Arc<Target> {
        let is_among = |handlers: &BTreeSet<String>| matches!(&job.task, Task::Handler(name) if handlers.contains(&**name));
        match (&self.http, &self.upstream) {
            (Some((handlers, target)), _) if is_among(handlers) => target,
            (_, Some(upstream)) if !is_among(&self.handlers) => upstream,
            _ => &self.target,
        }
    }
}
