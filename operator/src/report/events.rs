//! Kubernetes Events, for changes that a person would act on. They may be dropped, so nothing
//! depends on them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ApiResource, ObjectMeta, PostParams};
use parking_lot::Mutex;
use tokio::sync::Notify;
use xxl_crds::{Condition, Conditions, LEADER_OBJECT, XxlClaim};
use xxl_scheduler::{Millis, Mono, Second};

use crate::clock::now;
use crate::cluster::{Cluster, Meta, within};
use crate::counters::Counters;
use crate::text::head;

const QUEUED: usize = 500;
const WRITE_EVERY: Duration = Duration::from_millis(200);
/// The same reason is not given again for an object within this time.
const QUIET_FOR: Millis = 60_000;

pub struct Events {
    cluster: Cluster,
    counters: Arc<Counters>,
    queue: Mutex<VecDeque<Event>>,
    said: Mutex<HashMap<(Option<String>, String), Mono>>,
    queued: Notify,
}

fn reference(resource: &ApiResource, meta: &Meta) -> ObjectReference {
    ObjectReference {
        api_version: Some(resource.api_version.clone()),
        kind: Some(resource.kind.clone()),
        namespace: Some(meta.namespace.to_string()),
        name: Some(meta.name.to_string()),
        uid: Some(meta.uid.to_string()),
        ..ObjectReference::default()
    }
}

impl Events {
    pub fn new(cluster: Cluster, counters: Arc<Counters>) -> Self {
        Self {
            cluster,
            counters,
            queue: Mutex::default(),
            said: Mutex::default(),
            queued: Notify::new(),
        }
    }

    pub fn depth(&self) -> usize {
        self.queue.lock().len()
    }

    pub fn about_lease(&self, reason: &str, message: String, is_warning: bool) {
        let lease = ObjectReference {
            api_version: Some("coordination.k8s.io/v1".to_owned()),
            kind: Some("Lease".to_owned()),
            namespace: Some(self.cluster.namespace.clone()),
            name: Some(LEADER_OBJECT.to_owned()),
            ..ObjectReference::default()
        };
        self.publish(lease, reason, message, is_warning);
    }

    pub fn about_claim(&self, meta: &Meta, message: String) {
        let claim = reference(&ApiResource::erase::<XxlClaim>(&()), meta);
        self.publish(claim, "NamespaceNotOurs", message, true);
    }

    /// For a status that has just been written: tells of the conditions that it turned.
    pub fn about_conditions(&self, resource: &ApiResource, meta: &Meta, conditions: &Conditions) {
        let has_turned = |condition: &&Condition| {
            now().second() - Second::from(condition.last_transition_time.0) <= 2
        };
        for condition in conditions.0.iter().filter(has_turned) {
            let is_warning = match (&*condition.type_, &*condition.status) {
                ("Ready", "False")
                | (
                    "Failing" | "Late" | "Failed" | "Expiring" | "AlertUndelivered" | "Warning",
                    "True",
                ) => true,
                ("Failing", "False") => false,
                _ => continue,
            };
            self.publish(
                reference(resource, meta),
                &condition.reason,
                condition.message.clone(),
                is_warning,
            );
        }
    }

    fn publish(&self, object: ObjectReference, reason: &str, message: String, is_warning: bool) {
        let (now, mut said, mut queue) = (now(), self.said.lock(), self.queue.lock());
        said.retain(|_, at| now.mono - *at < QUIET_FOR);
        let subject = (object.uid.clone(), reason.to_owned());
        if said.contains_key(&subject) {
            return;
        }
        if queue.len() >= QUEUED {
            return self.counters.count_dropped("events", 1);
        }
        said.insert(subject, now.mono);
        let name = object.name.as_deref().unwrap_or_default();
        let name = format!(
            "{}.{:x}",
            head(name, 200).trim_end_matches(['.', '-']),
            fastrand::u64(..)
        );
        queue.push_back(Event {
            metadata: ObjectMeta {
                name: Some(name),
                namespace: object.namespace.clone(),
                ..ObjectMeta::default()
            },
            involved_object: object,
            reason: Some(reason.to_owned()),
            message: Some(message),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            source: Some(EventSource {
                component: Some("xxl-operator".to_owned()),
                host: None,
            }),
            first_timestamp: Some(Time(now.wall.timestamp())),
            last_timestamp: Some(Time(now.wall.timestamp())),
            count: Some(1),
            ..Event::default()
        });
        self.queued.notify_one();
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            let Some(event) = self.queue.lock().pop_front() else {
                self.queued.notified().await;
                continue;
            };
            let events = self
                .cluster
                .api::<Event>(event.metadata.namespace.as_deref().unwrap_or_default());
            if let Err(error) = within(
                Duration::from_secs(5),
                events.create(&PostParams::default(), &event),
            )
            .await
            {
                self.counters.count_dropped("events", 1);
                tracing::debug!(%error, "cannot create an Event");
            }
            tokio::time::sleep(WRITE_EVERY).await;
        }
    }
}
