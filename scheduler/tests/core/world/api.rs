//! The API server: objects with versions, compare-and-swap, and calls that may time out yet land.

use std::collections::BTreeMap;
use std::sync::Arc;

use xxl_scheduler::*;

use super::{Node, T0, World};

#[derive(Default)]
pub struct Api {
    version: u64,
    pub lease: Option<Lease>,
    pub ledger: Option<Stored>,
    pub jobs: BTreeMap<JobKey, StoredJob>,
    /// Every spec that was ever applied, and when.
    pub applied: Vec<(Wall, Arc<Job>)>,
    /// With the final status, once there is one.
    pub requests: BTreeMap<u64, (Arc<Request>, Option<Progress>)>,
    /// XxlWorkflowRuns, by name.
    pub sheets: BTreeMap<Name, Arc<Sheet>>,
    /// What the status of each showed as its pass ended.
    pub passes: BTreeMap<Name, PassView>,
    pub pools: BTreeMap<Name, usize>,
    /// By executor.
    pub windows: BTreeMap<Name, Vec<Window>>,
    /// Every executor is.
    pub is_suspended: bool,
    pub first_suspended: Option<Wall>,
    pub stalled_until: Wall,
    /// How much longer than a read each write takes.
    pub write_delay: Millis,
    /// When each commit landed, and its size.
    pub commits: Vec<(Wall, usize)>,
}

#[derive(Clone)]
pub struct StoredJob {
    pub job: Arc<Job>,
    pub shown: Option<Mark>,
    pub next_start: Option<Second>,
    pub version: u64,
}

impl Api {
    pub fn next_version(&mut self) -> u64 {
        self.version += 1;
        self.version
    }

    pub fn swap(&mut self, current: Option<String>, expected: Option<String>) -> Written {
        if current == expected {
            Written::Stored(self.next_version().to_string())
        } else {
            Written::Conflict
        }
    }
}

impl World {
    pub fn apply(&mut self, mut job: Job) {
        let before = self.api.jobs.get(&job.key).cloned();
        (job.generation, job.born) = before.as_ref().map_or((1, self.time.second()), |old| {
            (old.job.generation + 1, old.job.born)
        });
        let stored = StoredJob {
            job: Arc::new(job),
            next_start: before.as_ref().and_then(|old| old.next_start),
            shown: before.and_then(|old| old.shown),
            version: self.api.next_version(),
        };
        self.api.applied.push((self.time, stored.job.clone()));
        self.api.jobs.insert(stored.job.key, stored);
        self.notify_watches();
    }

    pub fn edit(&mut self, name: &str, change: impl FnOnce(&mut Job)) {
        let mut job = Job::clone(&self.api.jobs[&super::key(name)].job);
        change(&mut job);
        self.apply(job);
    }

    pub fn delete(&mut self, name: &str) {
        self.api.jobs.remove(&super::key(name));
        self.notify_watches();
    }

    /// With when each was applied.
    pub fn versions_of(&self, job: JobKey) -> Vec<(Wall, &Job)> {
        self.api
            .applied
            .iter()
            .filter(|(_, version)| version.key == job)
            .map(|(time, version)| (*time, &**version))
            .collect()
    }

    pub fn suspend_executors(&mut self, is_suspended: bool) {
        self.api.is_suspended = is_suspended;
        self.api.first_suspended.get_or_insert(self.time);
        self.notify_watches();
    }

    pub fn request(&mut self, job: &str, change: impl FnOnce(&mut Request)) -> u64 {
        let key = self.api.next_version();
        let mut request = Request {
            key,
            namespace: "shop".into(),
            job: job.into(),
            created: self.time.second(),
            ..Request::default()
        };
        change(&mut request);
        self.api.requests.insert(key, (Arc::new(request), None));
        self.notify_watches();
        key
    }

    pub fn backfill(&mut self, job: &str, from: Seconds, to: Seconds) -> u64 {
        self.request(job, |request| {
            request.backfill = Some(Backfill {
                from: T0 + from,
                to: T0 + to,
                ..Backfill::default()
            })
        })
    }

    pub fn final_status(&self, request: u64) -> Option<&Progress> {
        self.api.requests[&request].1.as_ref()
    }

    /// Takes a snapshot of etcd. Calling what it returns restores that.
    pub fn snapshot(&self) -> impl FnOnce(&mut World) + use<> {
        let api = &self.api;
        let saved = (
            api.version,
            api.lease.clone(),
            api.ledger.clone(),
            api.jobs.clone(),
        );
        move |world| {
            let api = &mut world.api;
            (api.version, api.lease, api.ledger, api.jobs) = saved;
            for node in &mut world.nodes {
                node.watches_the_future = true;
            }
        }
    }

    /// `done` gets `None` after the timeout, whether or not `operation` happened or is still to
    /// happen. The first of the two times is how much longer than usual it takes.
    pub fn call_api<T: 'static>(
        &mut self,
        node: usize,
        (delay, timeout): (Millis, Millis),
        operation: impl FnOnce(&mut World) -> T + 'static,
        done: impl FnOnce(&mut Node, Now, Option<T>) + 'static,
    ) {
        let (life, deadline) = (self.nodes[node].life, self.time + timeout);
        if self.nodes[node].cannot_reach_api_until > self.time || self.is_unlucky() {
            return self.tell(node, life, timeout, |node, now| done(node, now, None));
        }
        let (there, back) = (
            delay + self.latency() + (self.api.stalled_until - self.time).max(0),
            self.latency(),
        );
        if self.time + there + back > deadline || self.nodes[node].cannot_hear_api_until > self.time
        {
            self.after(there, |world| drop(operation(world)));
            return self.tell(node, life, timeout, |node, now| done(node, now, None));
        }
        self.after(there, move |world| {
            let result = operation(world);
            world.tell(node, life, back, |node, now| done(node, now, Some(result)));
        });
    }
}
