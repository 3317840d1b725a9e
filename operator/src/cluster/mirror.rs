//! Follows one kind of object, and proves to a new leader that it has caught up.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use super::meta::{Meta, ObjectKey, key_and_version, version_number};
use super::{Cluster, PAGE, watch_config, within};

/// Objects passed on at once.
const BATCH: usize = 64;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// A watch that is this far behind a list is taken for dead.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

pub trait Mirrored:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    const LABEL: Option<&str> = None;
    /// Whether an object counts as gone once it is being deleted, however long a finalizer keeps
    /// it.
    const GOES_AT_ONCE: bool = false;

    /// Of its spec and status, for a kind whose status we write.
    fn content_bytes(&self) -> usize {
        0
    }

    fn has_barrier(&self) -> bool {
        false
    }
}

pub enum Change<K> {
    /// With the reason why the object cannot be read, if so.
    Applied(Meta, Result<K, String>),
    Removed(ObjectKey),
    /// Every object that exists has been passed on.
    Listed {
        is_first: bool,
    },
}

pub struct Mirror<K> {
    cluster: Cluster,
    /// `None` for all of them.
    namespace: Option<String>,
    /// Held while changes are passed on, so that it never says more than has been.
    seen: Mutex<Seen>,
    restart: Notify,
    kind: PhantomData<K>,
}

#[derive(Default)]
struct Seen {
    versions: FxHashMap<ObjectKey, u64>,
    has_listed: bool,
    /// What a list that is under way has had so far.
    listing: Option<FxHashSet<ObjectKey>>,
}

impl Seen {
    fn take<K: Mirrored>(
        &mut self,
        event: Event<DeserializeGuard<K>>,
        changes: &mut Vec<Change<K>>,
    ) {
        match event {
            Event::Apply(object) | Event::InitApply(object) => {
                let mut meta = Meta::of(object.meta());
                if let Some(listed) = &mut self.listing {
                    listed.insert(meta.key);
                }
                if self.versions.insert(meta.key, meta.version) == Some(meta.version) {
                    return;
                }
                if K::GOES_AT_ONCE && object.meta().deletion_timestamp.is_some() {
                    return changes.push(Change::Removed(meta.key));
                }
                meta.bytes += object.0.as_ref().map_or(0, K::content_bytes);
                changes.push(Change::Applied(meta, readable(object)));
            }
            Event::Delete(object) => {
                let (key, _) = key_and_version(object.meta());
                self.versions.remove(&key);
                changes.push(Change::Removed(key));
            }
            Event::Init => self.listing = Some(FxHashSet::default()),
            Event::InitDone => {
                let listed = self.listing.take().unwrap_or_default();
                for (key, _) in self.versions.extract_if(|key, _| !listed.contains(key)) {
                    changes.push(Change::Removed(key));
                }
                changes.push(Change::Listed {
                    is_first: !self.has_listed,
                });
                self.has_listed = true;
            }
        }
    }

    fn has(&self, key: ObjectKey, version: u64) -> bool {
        self.versions.get(&key).is_some_and(|ours| *ours >= version)
    }
}

impl<K: Mirrored> Mirror<K> {
    pub fn new(cluster: Cluster, namespace: Option<String>) -> Self {
        Self {
            cluster,
            namespace,
            seen: Mutex::default(),
            restart: Notify::new(),
            kind: PhantomData,
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn api(&self) -> Api<DeserializeGuard<K>> {
        match &self.namespace {
            Some(namespace) => self.cluster.api(namespace),
            None => Api::all(self.cluster.client.clone()),
        }
    }

    pub async fn follow(&self, pass_on: impl Fn(Vec<Change<K>>)) {
        let config = K::LABEL.map_or_else(watch_config, |label| watch_config().labels(label));
        loop {
            let mut batches =
                std::pin::pin!(watcher::watcher(self.api(), config.clone()).ready_chunks(BATCH));
            while let Some(batch) = tokio::select! {
                batch = batches.next() => batch,
                () = self.restart.notified() => None,
            } {
                match self.take(batch, &pass_on) {
                    Some(error) => self.cluster.back_off(&K::plural(&()), &error).await,
                    None => tokio::task::yield_now().await,
                }
            }
        }
    }

    fn take(
        &self,
        batch: Vec<watcher::Result<Event<DeserializeGuard<K>>>>,
        pass_on: impl Fn(Vec<Change<K>>),
    ) -> Option<watcher::Error> {
        let (mut seen, mut changes, mut failure) = (self.seen.lock(), Vec::new(), None);
        for event in batch {
            match event {
                Ok(event) => seen.take(event, &mut changes),
                Err(error) => failure = Some(error),
            }
        }
        pass_on(changes);
        failure
    }

    /// Returns once every change that was made before this call has been passed on.
    pub async fn catch_up(&self, barrier_holder: impl Fn() -> Option<Meta>) {
        while !self.seen.lock().has_listed {
            sleep(Duration::from_millis(10)).await;
        }
        let mut patience = CATCH_UP_PATIENCE;
        loop {
            let is_large = self.seen.lock().versions.len() > PAGE as usize;
            if is_large
                && let Some(holder) = barrier_holder()
                && self.passes_barrier(&holder).await
            {
                return;
            }
            match self.reaches_list(patience).await {
                Ok(true) => return,
                Ok(false) => {
                    // An object that was deleted since the list looks the same as a dead watch, and
                    // a new list cures both.
                    self.restart.notify_waiters();
                    patience *= 2;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot list {} before leading", K::plural(&()));
                    sleep(Duration::from_millis(200)).await;
                }
            }
        }
    }

    /// A watch delivers changes in order, so seeing one that we make now proves as much as a list,
    /// at any size.
    async fn passes_barrier(&self, holder: &Meta) -> bool {
        let patch = Patch::Merge(
            serde_json::json!({"status": {"barrier": format!("{:x}", fastrand::u64(..))}}),
        );
        let objects = self.cluster.api::<DeserializeGuard<K>>(&holder.namespace);
        let Ok(stored) = within(
            CATCH_UP_PATIENCE,
            objects.patch_status(&holder.name, &PatchParams::default(), &patch),
        )
        .await
        else {
            return false;
        };
        let (key, version) = key_and_version(stored.meta());
        // With a definition that lacks the field, nothing was changed and nothing is proved.
        let is_changed =
            version > holder.version && stored.0.is_ok_and(|object| object.has_barrier());
        is_changed
            && self
                .comes_to(CATCH_UP_PATIENCE, |seen| {
                    seen.has(key, version) && seen.listing.is_none()
                })
                .await
    }

    async fn reaches_list(&self, patience: Duration) -> kube::Result<bool> {
        let (list_version, mut missing) = self.list_versions().await?;
        let listed: FxHashSet<_> = missing.iter().map(|(key, _)| *key).collect();
        let has_reached = |seen: &Seen| {
            missing.retain(|(key, version)| !seen.has(*key, *version));
            missing.is_empty()
                && seen
                    .versions
                    .iter()
                    .all(|(key, version)| *version > list_version || listed.contains(key))
        };
        Ok(self.comes_to(patience, has_reached).await)
    }

    async fn comes_to(&self, patience: Duration, mut holds: impl FnMut(&Seen) -> bool) -> bool {
        let deadline = Instant::now() + patience;
        while !holds(&self.seen.lock()) {
            if Instant::now() >= deadline {
                return false;
            }
            sleep(Duration::from_millis(5)).await;
        }
        true
    }

    async fn list_versions(&self) -> kube::Result<(u64, Vec<(ObjectKey, u64)>)> {
        let (api, mut versions) = (self.api(), Vec::new());
        let mut params = ListParams {
            label_selector: K::LABEL.map(str::to_owned),
            ..ListParams::default()
        }
        .limit(PAGE);
        loop {
            let page = within(LIST_TIMEOUT, api.list_metadata(&params)).await?;
            versions.extend(
                page.items
                    .iter()
                    .map(|item| key_and_version(&item.metadata)),
            );
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok((
                    version_number(page.metadata.resource_version.as_deref()),
                    versions,
                ));
            }
        }
    }
}

fn readable<K: Mirrored>(object: DeserializeGuard<K>) -> Result<K, String> {
    object.0.map_err(|invalid| {
        let (namespace, name) = (
            invalid.metadata.namespace.unwrap_or_default(),
            invalid.metadata.name.unwrap_or_default(),
        );
        tracing::error!(
            namespace,
            name,
            error = invalid.error,
            "this {} cannot be read, and is left out",
            K::kind(&())
        );
        format!(
            "the object cannot be read: {}; correct it and apply it again",
            invalid.error
        )
    })
}
