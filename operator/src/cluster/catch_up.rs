//! Proves to a leader that a mirror has caught up.

use std::time::Duration;

use kube::api::{ListParams, Patch, PatchParams};
use kube::core::DeserializeGuard;
use kube::{Api, Resource};
use rustc_hash::FxHashSet;
use tokio::time::{Instant, sleep};

use super::meta::{Meta, ObjectKey, key_and_version, version_number};
use super::mirror::Mirror;
use super::seen::{Mirrored, Seen};
use super::within;
use crate::clock::now;

/// With more objects than one page, a barrier is quicker than a list.
const PAGE: u32 = 500;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
const BARRIER_TIMEOUT: Duration = Duration::from_secs(5);
/// A watch that is this far behind a list is taken for dead.
const CATCH_UP_PATIENCE: Duration = Duration::from_secs(1);

impl<K: Mirrored> Mirror<K> {
    /// Returns once every change that was made before this call has been passed on.
    pub async fn catch_up(&self, barrier_holder: impl Fn() -> Option<Meta>) {
        let began = now().mono;
        self.prove_current(barrier_holder).await;
        self.seen.lock().note_current(began);
    }

    fn is_listing(&self) -> bool {
        let seen = self.seen.lock();
        seen.listing.is_some() || seen.listed_in != Some(*self.cluster.epoch.borrow())
    }

    async fn prove_current(&self, barrier_holder: impl Fn() -> Option<Meta>) {
        let mut patience = CATCH_UP_PATIENCE;
        loop {
            while self.is_listing() {
                sleep(Duration::from_millis(10)).await;
            }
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
                    sleep(Duration::from_millis(500)).await;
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
            BARRIER_TIMEOUT,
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
        let api: Api<K> = match self.namespace() {
            Some(namespace) => self.cluster.api(namespace),
            None => Api::all(self.cluster.client.clone()),
        };
        let mut versions = Vec::new();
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
