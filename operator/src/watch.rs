//! Feeds the index from watches, and proves to a new leader that they have caught up.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{BoxFuture, join_all};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams};
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use xxl_crds::{XxlCalendar, XxlExecutor, XxlJob, XxlTrigger};
use xxl_scheduler::{Now, stable_hash};

use crate::operator::{Operator, State, within};

const PAGE: u32 = 500;
/// Objects applied under one hold of the lock.
const BATCH: usize = 64;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// A watch that is this far behind a list is taken for dead.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

/// The hash of an object's UID.
pub type ObjectKey = u64;

/// A kind that the index holds.
pub trait Watched:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
    const LABEL: Option<&str> = None;
    /// Whether an object counts as gone once it is being deleted, however long a finalizer keeps it.
    const GOES_AT_ONCE: bool = false;

    /// `content` is the reason why the object cannot be read, if so.
    fn apply(state: &mut State, now: Now, meta: Meta, content: Result<Self, String>);
    fn remove(state: &mut State, now: Now, key: ObjectKey);

    /// Of its spec and status, for a kind whose status we write.
    fn content_bytes(&self) -> usize {
        0
    }

    /// An object whose status takes a barrier, if this kind has one.
    fn barrier_holder(_state: &State, _namespace: Option<&str>) -> Option<Meta> {
        None
    }

    fn has_barrier(&self) -> bool {
        false
    }
}

/// What the index keeps of an object's metadata.
#[derive(Clone, Debug)]
pub struct Meta {
    pub key: ObjectKey,
    pub uid: Box<str>,
    pub namespace: xxl_scheduler::Name,
    pub name: xxl_scheduler::Name,
    pub generation: i64,
    pub version: u64,
    pub created: xxl_scheduler::Second,
    /// About what etcd stores anew at each write to the object.
    pub bytes: usize,
}

pub fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

impl Meta {
    pub fn of(metadata: &ObjectMeta) -> Self {
        let (key, version) = key_and_version(metadata);
        let texts = metadata.annotations.iter().chain(&metadata.labels).flatten();
        Self {
            key,
            version,
            uid: metadata.uid.as_deref().unwrap_or_default().into(),
            namespace: metadata.namespace.as_deref().unwrap_or_default().into(),
            name: metadata.name.as_deref().unwrap_or_default().into(),
            generation: metadata.generation.unwrap_or(0),
            created: metadata.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            bytes: texts.map(|(key, value)| key.len() + value.len()).sum(),
        }
    }

    pub fn id(&self) -> xxl_scheduler::Name {
        format!("{}/{}", self.namespace, self.name).into()
    }
}

/// Kubernetes guarantees that the resource versions of one kind are integers that rise.
pub fn version_number(version: Option<&str>) -> u64 {
    version.and_then(|version| version.parse().ok()).unwrap_or(0)
}

fn key_and_version(metadata: &ObjectMeta) -> (ObjectKey, u64) {
    (stable_hash(metadata.uid.as_deref().unwrap_or_default()), version_number(metadata.resource_version.as_deref()))
}

/// One watch: which objects the index has from it, at which versions.
#[derive(Default)]
pub struct Mirror {
    versions: Mutex<FxHashMap<ObjectKey, u64>>,
    /// How many times it has listed everything.
    lists: AtomicU64,
    is_listing: AtomicBool,
    restart: Notify,
}

type CatchUp = Arc<dyn Fn(Arc<Operator>) -> BoxFuture<'static, ()> + Send + Sync>;

#[derive(Default)]
pub struct Watches {
    all: Mutex<Vec<(Arc<Mirror>, CatchUp)>>,
    refreshing: Mutex<JoinSet<()>>,
}

impl Watches {
    pub fn have_listed(&self) -> bool {
        let all = self.all.lock();
        !all.is_empty() && all.iter().all(|(mirror, _)| mirror.has_listed())
    }
}

pub fn config() -> watcher::Config {
    watcher::Config::default().timeout(30).page_size(PAGE)
}

pub async fn back_off(operator: &Operator, resource: &str, error: &watcher::Error) {
    operator.metrics.watch_errors.with_label_values(&[resource]).inc();
    let is_missing = matches!(error, watcher::Error::InitialListFailed(error) if crate::operator::has_code(error, &[404]));
    tracing::warn!(resource, %error, "cannot watch{}", if is_missing { "; are the CRDs installed?" } else { "" });
    sleep(Duration::from_millis(500)).await;
}

fn api<K: Watched>(operator: &Operator, namespace: Option<&str>) -> Api<DeserializeGuard<K>> {
    namespace.map_or_else(|| Api::all(operator.kube.clone()), |namespace| Api::namespaced(operator.kube.clone(), namespace))
}

pub fn start_all(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
    fn start<K: Watched>(operator: &Arc<Operator>, tasks: &mut JoinSet<()>) {
        for scope in operator.args.scopes() {
            let mirror = Arc::new(Mirror::default());
            tasks.spawn(mirror.clone().follow::<K>(operator.clone(), scope.clone()));
            let behind = mirror.clone();
            let catch_up: CatchUp = Arc::new(move |operator| Box::pin(behind.clone().catch_up::<K>(operator, scope.clone())));
            operator.watches.all.lock().push((mirror, catch_up));
        }
    }
    start::<XxlExecutor>(operator, tasks);
    start::<XxlCalendar>(operator, tasks);
    start::<Secret>(operator, tasks);
    start::<XxlJob>(operator, tasks);
    start::<XxlTrigger>(operator, tasks);
}

/// Tells the replica once the index holds every change that was made before this call.
pub fn refresh(operator: &Arc<Operator>, round: u64) {
    let pending: Vec<_> = operator.watches.all.lock().iter().map(|(_, catch_up)| catch_up(operator.clone())).collect();
    let (mut only_this, shared) = (JoinSet::new(), operator.clone());
    only_this.spawn(async move {
        join_all(pending).await;
        shared.change(|state, now| {
            state.settle(now);
            state.replica.refreshed(round);
        });
    });
    *operator.watches.refreshing.lock() = only_this;
}

impl Mirror {
    pub fn has_listed(&self) -> bool {
        self.lists.load(Relaxed) > 0
    }

    pub async fn follow<K: Watched>(self: Arc<Self>, operator: Arc<Operator>, namespace: Option<String>) {
        let config = K::LABEL.map_or_else(config, |label| config().labels(label));
        loop {
            let mut batches =
                std::pin::pin!(watcher::watcher(api::<K>(&operator, namespace.as_deref()), config.clone()).ready_chunks(BATCH));
            let mut listed = FxHashSet::default();
            while let Some(batch) = tokio::select! { batch = batches.next() => batch, () = self.restart.notified() => None } {
                match self.take::<K>(&operator, batch, &mut listed) {
                    Some(error) => back_off(&operator, &K::plural(&()), &error).await,
                    None => tokio::task::yield_now().await,
                }
            }
        }
    }

    fn take<K: Watched>(
        &self,
        operator: &Operator,
        batch: Vec<watcher::Result<Event<DeserializeGuard<K>>>>,
        listed: &mut FxHashSet<ObjectKey>,
    ) -> Option<watcher::Error> {
        let mut failure = None;
        let (is_synced, needs_discovery) = operator.change(|state, now| {
            let mut versions = self.versions.lock();
            for event in batch {
                let is_listed = matches!(event, Ok(Event::InitApply(_)));
                match event {
                    Ok(Event::Apply(object) | Event::InitApply(object)) => {
                        let mut meta = Meta::of(object.meta());
                        listed.extend(is_listed.then_some(meta.key));
                        if versions.insert(meta.key, meta.version) == Some(meta.version) {
                            continue;
                        }
                        if K::GOES_AT_ONCE && object.meta().deletion_timestamp.is_some() {
                            K::remove(state, now, meta.key);
                        } else {
                            meta.bytes += object.0.as_ref().map_or(0, K::content_bytes);
                            K::apply(state, now, meta, readable(object));
                        }
                    }
                    Ok(Event::Delete(object)) => {
                        let key = key_and_version(object.meta()).0;
                        versions.remove(&key);
                        K::remove(state, now, key);
                    }
                    Ok(Event::Init) => {
                        listed.clear();
                        self.is_listing.store(true, Relaxed);
                    }
                    Ok(Event::InitDone) => {
                        let listed = std::mem::take(listed);
                        versions.extract_if(|key, _| !listed.contains(key)).for_each(|(key, _)| K::remove(state, now, key));
                        self.lists.fetch_add(1, Relaxed);
                        self.is_listing.store(false, Relaxed);
                        state.index.undiscovered.extend(state.index.executors.keys().cloned());
                    }
                    Err(error) => failure = Some(error),
                }
            }
            let is_synced = operator.watches.have_listed();
            if is_synced {
                state.settle(now);
            }
            (is_synced, !state.index.undiscovered.is_empty())
        });
        if is_synced && needs_discovery {
            operator.rediscover.notify_one();
        }
        failure
    }

    async fn catch_up<K: Watched>(self: Arc<Self>, operator: Arc<Operator>, namespace: Option<String>) {
        let mut restart_after = CATCH_UP_PATIENCE;
        loop {
            if !self.has_listed() {
                sleep(Duration::from_millis(10)).await;
                continue;
            }
            if self.versions.lock().len() > PAGE as usize
                && self.pass_barrier::<K>(&operator, namespace.as_deref()).await.is_some()
            {
                return;
            }
            let (list_version, mut missing) = match list_versions::<K>(&operator, namespace.as_deref()).await {
                Ok(list) => list,
                Err(error) => {
                    tracing::warn!(%error, "cannot list {} before leading", K::plural(&()));
                    sleep(Duration::from_millis(200)).await;
                    continue;
                }
            };
            let listed: FxHashSet<_> = missing.iter().map(|(key, _)| *key).collect();
            let deadline = Instant::now() + restart_after;
            while Instant::now() < deadline {
                if self.has_reached(list_version, &listed, &mut missing) {
                    return;
                }
                sleep(Duration::from_millis(10)).await;
            }
            // An object that was deleted since the list looks the same as a dead watch, and a new list cures both.
            self.restart.notify_waiters();
            restart_after *= 2;
        }
    }

    /// A watch delivers changes in order, so seeing one that we make now proves as much as a list, at any size.
    async fn pass_barrier<K: Watched>(&self, operator: &Operator, namespace: Option<&str>) -> Option<()> {
        let holder = K::barrier_holder(&operator.state.lock(), namespace)?;
        let patch = Patch::Merge(serde_json::json!({"status": {"barrier": format!("{:x}", fastrand::u64(..))}}));
        let objects = api::<K>(operator, Some(&holder.namespace));
        let stored = within(CATCH_UP_PATIENCE, objects.patch_status(&holder.name, &PatchParams::default(), &patch)).await.ok()?;
        let ((key, version), deadline) = (key_and_version(stored.meta()), Instant::now() + CATCH_UP_PATIENCE);
        while self.versions.lock().get(&key).is_none_or(|ours| *ours < version) || self.is_listing.load(Relaxed) {
            (Instant::now() < deadline).then_some(())?;
            sleep(Duration::from_millis(2)).await;
        }
        // With a definition that lacks the field, nothing was changed and nothing is proved.
        (version > holder.version && stored.0.is_ok_and(|object| object.has_barrier())).then_some(())
    }

    fn has_reached(&self, list_version: u64, listed: &FxHashSet<ObjectKey>, missing: &mut Vec<(ObjectKey, u64)>) -> bool {
        let versions = self.versions.lock();
        missing.retain(|(key, version)| versions.get(key).is_none_or(|ours| ours < version));
        missing.is_empty() && versions.iter().all(|(key, version)| *version > list_version || listed.contains(key))
    }
}

fn readable<K: Watched>(object: DeserializeGuard<K>) -> Result<K, String> {
    object.0.map_err(|invalid| {
        let (namespace, name) = (invalid.metadata.namespace.unwrap_or_default(), invalid.metadata.name.unwrap_or_default());
        tracing::error!(namespace, name, error = invalid.error, "this {} cannot be read, and is left out", K::kind(&()));
        format!("the object cannot be read: {}; correct it and apply it again", invalid.error)
    })
}

async fn list_versions<K: Watched>(operator: &Operator, namespace: Option<&str>) -> kube::Result<(u64, Vec<(ObjectKey, u64)>)> {
    let (api, mut versions) = (api::<K>(operator, namespace), Vec::new());
    let mut params = ListParams { label_selector: K::LABEL.map(str::to_owned), ..ListParams::default() }.limit(PAGE);
    loop {
        let page = within(LIST_TIMEOUT, api.list_metadata(&params)).await?;
        versions.extend(page.items.iter().map(|item| key_and_version(&item.metadata)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok((version_number(page.metadata.resource_version.as_deref()), versions));
        }
    }
}
