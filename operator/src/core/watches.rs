//! Feeds the index from the API server.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::core::v1::Secret;
use tokio::task::JoinSet;
use xxl_crds::{XxlCalendar, XxlExecutor, XxlJob, XxlTrigger};
use xxl_protocol::process::vital;
use xxl_scheduler::Name;

use super::Core;
use super::index::{Indexed, Pod};
use crate::cluster::{Change, Cluster, Mirror};

impl Core {
    /// `scope` is the namespace that the watch is confined to.
    pub(super) fn take_changes<K: Indexed>(&self, scope: Option<&str>, changes: Vec<Change<K>>) {
        let needs_discovery = self.change(|state, now| {
            state
                .index
                .take(&mut state.replica.engine, now, scope, changes);
            state.index.has_listed() && !state.index.undiscovered.is_empty()
        });
        if needs_discovery {
            self.undiscovered.notify_one();
        }
    }
}

/// A mirror of any kind.
trait Watch: Send + Sync {
    fn feed<'a>(&'a self, core: &'a Core) -> BoxFuture<'a, ()>;
    fn refresh<'a>(&'a self, core: &'a Core) -> BoxFuture<'a, ()>;
}

impl<K: Indexed> Watch for Mirror<K> {
    fn feed<'a>(&'a self, core: &'a Core) -> BoxFuture<'a, ()> {
        Box::pin(self.follow(|changes| core.take_changes(self.namespace(), changes)))
    }

    fn refresh<'a>(&'a self, core: &'a Core) -> BoxFuture<'a, ()> {
        Box::pin(self.catch_up(|| K::barrier_holder(&core.read().index, self.namespace())))
    }
}

/// Those that a leader must be sure of before it fires.
#[derive(Clone)]
pub struct Watches {
    core: Arc<Core>,
    all: Vec<Arc<dyn Watch>>,
}

impl Watches {
    /// A scope is a namespace, or `None` for all of them.
    pub fn new(core: Arc<Core>, cluster: &Cluster, scopes: &[Option<String>]) -> Self {
        let mut all: Vec<Arc<dyn Watch>> = Vec::new();
        for scope in scopes {
            all.push(Arc::new(Mirror::<XxlExecutor>::new(
                cluster.clone(),
                scope.clone(),
            )));
            all.push(Arc::new(Mirror::<XxlCalendar>::new(
                cluster.clone(),
                scope.clone(),
            )));
            all.push(Arc::new(Mirror::<Secret>::new(
                cluster.clone(),
                scope.clone(),
            )));
            all.push(Arc::new(Mirror::<XxlJob>::new(
                cluster.clone(),
                scope.clone(),
            )));
            all.push(Arc::new(Mirror::<XxlTrigger>::new(
                cluster.clone(),
                scope.clone(),
            )));
        }
        core.update(|state, _| state.index.await_lists(all.len()));
        Self { core, all }
    }

    pub async fn run(self) {
        let mut tasks = JoinSet::new();
        for watch in self.all {
            let core = self.core.clone();
            tasks.spawn(async move { watch.feed(&core).await });
        }
        tasks.join_next().await;
    }

    /// Tells the replica once the index holds every change that was made before this call.
    pub(super) async fn refresh(self, round: u64) {
        join_all(self.all.iter().map(|watch| watch.refresh(&self.core))).await;
        self.core.change(|state, now| {
            state.index.settle(&mut state.replica.engine, now);
            state.replica.refreshed(round);
        });
    }
}

/// Pods are watched only in the namespaces that have an executor.
pub struct PodWatches {
    core: Arc<Core>,
    cluster: Cluster,
    /// Dropping one ends its task.
    running: HashMap<Name, JoinSet<()>>,
}

impl PodWatches {
    pub fn new(core: Arc<Core>, cluster: Cluster) -> Self {
        Self {
            core,
            cluster,
            running: HashMap::new(),
        }
    }

    /// Waits for executors whose endpoints must be worked out again, and whose pods are known.
    pub async fn next_undiscovered(&mut self) -> Vec<Name> {
        self.core.undiscovered.notified().await;
        let (namespaces, executors) = self.core.change(|state, now| {
            let namespaces = state
                .index
                .keep_pods_of_executors(&mut state.replica.engine, now);
            (namespaces, state.index.take_undiscovered())
        });
        self.follow(namespaces);
        executors
    }

    fn follow(&mut self, namespaces: HashSet<Name>) {
        self.running
            .retain(|namespace, _| namespaces.contains(namespace));
        for namespace in namespaces {
            if !self.running.contains_key(&namespace) {
                let (core, mirror) = (
                    self.core.clone(),
                    Mirror::<Pod>::new(self.cluster.clone(), Some(namespace.to_string())),
                );
                self.running
                    .entry(namespace)
                    .or_default()
                    .spawn(vital("pods", async move { mirror.feed(&core).await }));
            }
        }
    }
}
