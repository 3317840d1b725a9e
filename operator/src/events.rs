//! Kubernetes Events, for changes that a person would act on. They may be dropped, so nothing depends on them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Api;
use kube::api::{ApiResource, ObjectMeta, PostParams};
use parking_lot::Mutex;
use tokio::sync::Notify;
use xxl_crds::{Condition, Conditions, LEADER_OBJECT};
use xxl_scheduler::Millis;

use crate::operator::{Operator, now, timestamp, within};
use crate::watch::Meta;

const QUEUED: usize = 500;
const WRITE_EVERY: Duration = Duration::from_millis(200);
/// The same reason is not given again for an object within this time.
const QUIET_FOR: Millis = 60_000;

#[derive(Default)]
pub struct Events {
    queue: Mutex<VecDeque<Event>>,
    said: Mutex<HashMap<(Option<String>, String), Millis>>,
    queued: Notify,
}

impl Events {
    pub fn depth(&self) -> usize {
        self.queue.lock().len()
    }

    pub fn about_lease(&self, operator: &Operator, reason: &str, message: String, is_warning: bool) {
        let lease = ObjectReference {
            api_version: Some("coordination.k8s.io/v1".to_owned()),
            kind: Some("Lease".to_owned()),
            namespace: Some(operator.namespace.clone()),
            name: Some(LEADER_OBJECT.to_owned()),
            ..ObjectReference::default()
        };
        self.publish(operator, lease, reason, message, is_warning);
    }

    /// For a status that has just been written: tells of the conditions that it turned.
    pub fn about_conditions(&self, operator: &Operator, resource: &ApiResource, meta: &Meta, conditions: &Conditions) {
        let has_turned = |condition: &&Condition| now().second() - condition.last_transition_time.0.as_second() <= 2;
        for condition in conditions.0.iter().filter(has_turned) {
            let is_warning = match (&*condition.type_, &*condition.status) {
                ("Ready", "False") | ("Failing" | "Late" | "Failed" | "Expiring", "True") => true,
                ("Failing", "False") => false,
                _ => continue,
            };
            let object = ObjectReference {
                api_version: Some(resource.api_version.clone()),
                kind: Some(resource.kind.clone()),
                namespace: Some(meta.namespace.to_string()),
                name: Some(meta.name.to_string()),
                uid: Some(meta.uid.to_string()),
                ..ObjectReference::default()
            };
            self.publish(operator, object, &condition.reason, condition.message.clone(), is_warning);
        }
    }

    fn publish(&self, operator: &Operator, object: ObjectReference, reason: &str, message: String, is_warning: bool) {
        let (now, mut said, mut queue) = (now(), self.said.lock(), self.queue.lock());
        said.retain(|_, at| now.mono - *at < QUIET_FOR);
        let subject = (object.uid.clone(), reason.to_owned());
        if said.contains_key(&subject) {
            return;
        }
        if queue.len() >= QUEUED {
            return operator.metrics.dropped.with_label_values(&["events"]).inc();
        }
        said.insert(subject, now.mono);
        let name = object.name.as_deref().unwrap_or_default();
        let name = format!("{}.{:x}", name[..name.len().min(200)].trim_end_matches(['.', '-']), fastrand::u64(..));
        queue.push_back(Event {
            metadata: ObjectMeta { name: Some(name), namespace: object.namespace.clone(), ..ObjectMeta::default() },
            involved_object: object,
            reason: Some(reason.to_owned()),
            message: Some(message),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.to_owned()),
            source: Some(EventSource { component: Some("xxl-operator".to_owned()), host: None }),
            first_timestamp: Some(Time(timestamp(now.wall))),
            last_timestamp: Some(Time(timestamp(now.wall))),
            count: Some(1),
            ..Event::default()
        });
        self.queued.notify_one();
    }
}

pub async fn run(operator: Arc<Operator>) {
    loop {
        let Some(event) = operator.events.queue.lock().pop_front() else {
            operator.events.queued.notified().await;
            continue;
        };
        let events = Api::<Event>::namespaced(operator.kube.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
        if let Err(error) = within(Duration::from_secs(5), events.create(&PostParams::default(), &event)).await {
            operator.metrics.dropped.with_label_values(&["events"]).inc();
            tracing::debug!(%error, "cannot create an Event");
        }
        tokio::time::sleep(WRITE_EVERY).await;
    }
}
