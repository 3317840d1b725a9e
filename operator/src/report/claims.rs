//! Claims the namespaces that nobody has, and says which are another installation's.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::PostParams;
use rustc_hash::FxHashMap;
use xxl_crds::{LEADER_OBJECT, XxlClaim, XxlClaimSpec};
use xxl_scheduler::{Millis, Mono};

use super::events::Events;
use crate::clock::now;
use crate::cluster::{Cluster, ObjectKey, has_code, within};
use crate::core::Core;
use crate::core::index::WantedClaim;

const LOOK_EVERY: Duration = Duration::from_secs(1);
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);
const WRITES_AT_ONCE: usize = 16;
/// An Event is kept for an hour.
const REPEAT_AFTER: Millis = 1_800_000;

pub struct Claims {
    pub core: Arc<Core>,
    pub cluster: Cluster,
    pub events: Arc<Events>,
}

impl Claims {
    pub async fn run(self) {
        let mut said = FxHashMap::default();
        loop {
            futures::stream::iter(self.core.next_claims())
                .for_each_concurrent(WRITES_AT_ONCE, |wanted| self.write(wanted))
                .await;
            self.tell_of_foreign(&mut said);
            let _ = tokio::time::timeout(LOOK_EVERY, self.core.unclaimed.notified()).await;
        }
    }

    async fn write(
        &self,
        WantedClaim {
            namespace,
            version,
            spec,
        }: WantedClaim,
    ) {
        let (claims, params) = (
            self.cluster.api::<XxlClaim>(&namespace),
            PostParams::default(),
        );
        let mut claim = XxlClaim::new(LEADER_OBJECT, spec);
        claim.metadata.resource_version = version.map(|version| version.to_string());
        let written = match version {
            Some(_) => {
                within(
                    WRITE_TIMEOUT,
                    claims.replace(LEADER_OBJECT, &params, &claim),
                )
                .await
            }
            None => within(WRITE_TIMEOUT, claims.create(&params, &claim)).await,
        };
        // Whoever was first, the watch brings their claim.
        if let Err(error) = written
            && !has_code(&error, &[409])
        {
            tracing::warn!(%namespace, %error, "cannot claim a namespace");
            let problem = match error {
                kube::Error::Api(status) => status.message,
                other => other.to_string(),
            };
            self.core.claim_failed(&namespace, problem);
        }
    }

    /// `said` has when each version of a claim was last told of.
    fn tell_of_foreign(&self, said: &mut FxHashMap<(ObjectKey, i64), Mono>) {
        let (state, now) = (self.core.read(), now());
        said.retain(|_, at| now.mono - *at < REPEAT_AFTER);
        if !state.replica.is_leading(now) {
            return;
        }
        for (meta, spec) in state.index.foreign_claims() {
            if said.contains_key(&(meta.key, meta.generation)) {
                continue;
            }
            said.insert((meta.key, meta.generation), now.mono);
            let message = self.explain(&meta.namespace, spec);
            tracing::warn!("{message}");
            self.events.about_claim(meta, message);
        }
    }

    fn explain(&self, namespace: &str, claim: &XxlClaimSpec) -> String {
        let (ours, owner) = (&self.cluster.namespace, &claim.installation);
        let object = format!("-n {namespace} xxlclaim {LEADER_OBJECT}");
        if claim.released {
            format!(
                "The installation in {owner} has released namespace {namespace}, and nothing fires there until another takes it. \
                 To give it back: kubectl delete {object}"
            )
        } else {
            format!(
                "The installation in {ours} fires nothing in namespace {namespace}, which belongs to the one in {owner}. \
                 To release it: kubectl patch {object} --type merge -p '{{\"spec\":{{\"released\":true}}}}'"
            )
        }
    }
}
