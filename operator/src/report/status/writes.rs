//! Carries out one write.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::json;
use xxl_crds::{
    ENDED_ANNOTATION, HANDLED_AT_ANNOTATION, XxlCalendar, XxlExecutor, XxlJob, XxlTrigger,
};
use xxl_scheduler::Seconds;

use super::look::Write;
use super::secrets;
use crate::clock::now;
use crate::cluster::{Cluster, Meta, has_code, version_number, within};
use crate::core::Core;
use crate::core::index::{Need, Status, Subject};
use crate::counters::Counters;
use crate::report::events::Events;

const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const DELETE_AGAIN_AFTER: Seconds = 10;

#[derive(Clone)]
pub struct Writer {
    pub core: Arc<Core>,
    pub cluster: Cluster,
    pub events: Arc<Events>,
    pub counters: Arc<Counters>,
}

fn resource_of(subject: &Subject) -> ApiResource {
    match subject {
        Subject::Job(_) => ApiResource::erase::<XxlJob>(&()),
        Subject::Executor(_) => ApiResource::erase::<XxlExecutor>(&()),
        Subject::Trigger(_) => ApiResource::erase::<XxlTrigger>(&()),
        Subject::Calendar(_) => ApiResource::erase::<XxlCalendar>(&()),
    }
}

impl Writer {
    /// Returns the object and its generation if the API server refuses us its annotation.
    pub(super) async fn perform(self, write: Write) -> Option<(Subject, i64)> {
        match write {
            Write::Annotation {
                subject,
                meta,
                value,
            } => return self.annotate(subject, meta, value).await,
            Write::Status {
                subject,
                need,
                meta,
                status,
            } => self.write_status(subject, need, meta, *status).await,
            Write::Secret { executor, chore } => {
                secrets::perform(&self.cluster, &executor, chore, WRITE_TIMEOUT).await;
                self.core
                    .mark_stale([(Subject::Executor(executor.id()), Need::Prompt)]);
            }
            Write::DeleteTrigger(meta) => self.delete_trigger(meta).await,
        }
        None
    }

    fn objects(&self, meta: &Meta, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.cluster.client.clone(), &meta.namespace, resource)
    }

    async fn write_status(&self, subject: Subject, need: Need, meta: Meta, status: Status) {
        let resource = resource_of(&subject);
        // The version keeps a deposed leader's late write from undoing a newer status.
        let patch = serde_json::from_value(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": meta.version.to_string()},
            {"op": "add", "path": "/status", "value": status},
        ]));
        let (objects, patch) = (
            self.objects(&meta, &resource),
            Patch::<()>::Json(patch.unwrap_or_default()),
        );
        let written = within(
            WRITE_TIMEOUT,
            objects.patch_status(&meta.name, &PatchParams::default(), &patch),
        )
        .await;
        self.counters
            .status_writes
            .with_label_values(&[if written.is_ok() { "ok" } else { "error" }])
            .inc();
        match written {
            Ok(object) => {
                self.events
                    .about_conditions(&resource, &meta, status.conditions());
                self.core.status_stored(
                    &subject,
                    version_number(object.resource_version().as_deref()),
                    status,
                );
            }
            Err(error) if has_code(&error, &[404]) => {}
            Err(error) => {
                if !has_code(&error, &[409]) {
                    tracing::warn!(kind = resource.kind, name = %meta.id(), %error, "cannot write a status");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                self.core.mark_stale([(subject, need)]);
            }
        }
    }

    /// Notes that something has run, in the one place that a backup keeps and a restore brings
    /// back. The watch brings the annotation back, and has the status looked at again.
    async fn annotate(
        &self,
        subject: Subject,
        meta: Meta,
        value: String,
    ) -> Option<(Subject, i64)> {
        let resource = resource_of(&subject);
        let name = if let Subject::Job(_) = subject {
            HANDLED_AT_ANNOTATION
        } else {
            ENDED_ANNOTATION
        };
        // A UID cannot be changed, so this fails on another object of the same name.
        let patch =
            Patch::Merge(json!({"metadata": {"uid": meta.uid, "annotations": {name: value}}}));
        let objects = self.objects(&meta, &resource);
        let error = within(
            WRITE_TIMEOUT,
            objects.patch(&meta.name, &PatchParams::default(), &patch),
        )
        .await
        .err()?;
        if has_code(&error, &[404]) {
            return None;
        }
        tracing::warn!(kind = resource.kind, name = %meta.id(), %error, "cannot note that it has run, so a restored copy would run again");
        if has_code(&error, &[400, 403, 413, 422]) {
            return Some((subject, meta.generation));
        }
        tokio::time::sleep(RETRY_AFTER).await;
        self.core.mark_stale([(subject, Need::Prompt)]);
        None
    }

    async fn delete_trigger(&self, meta: Meta) {
        let triggers = self.cluster.api::<XxlTrigger>(&meta.namespace);
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(meta.uid.to_string()),
            resource_version: None,
        });
        if let Err(error) = within(WRITE_TIMEOUT, triggers.delete(&meta.name, &params)).await
            && !has_code(&error, &[404, 409])
        {
            tracing::warn!(trigger = %meta.id(), %error, "cannot delete a trigger whose ttl has passed");
            self.core
                .expire_at(now().second() + DELETE_AGAIN_AFTER, meta.key);
        }
    }
}
