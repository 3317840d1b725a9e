//! Carries out one write.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use xxl_crds::{
    ENDED_ANNOTATION, HANDLED_AT_ANNOTATION, XxlCalendar, XxlExecutor, XxlJob, XxlPool, XxlTrigger,
    XxlWorkflow, XxlWorkflowRun,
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

/// The version keeps a deposed leader's late write from undoing a newer status.
fn patch_for(meta: &Meta, status: &Status) -> Patch<()> {
    let mut operations = vec![
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": meta.version.to_string()}),
    ];
    match (status, json!(status)) {
        // Its plan and outputs lie beside these fields.
        (Status::Pass(_), Value::Object(fields)) => {
            for (name, value) in fields {
                operations
                    .push(json!({"op": "add", "path": format!("/status/{name}"), "value": value}));
            }
        }
        (_, value) => operations.push(json!({"op": "add", "path": "/status", "value": value})),
    }
    Patch::Json(serde_json::from_value(operations.into()).unwrap_or_default())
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
            Write::Delete(subject, meta) => self.delete(&subject, meta).await,
        }
        None
    }

    fn resource_of(&self, subject: &Subject) -> ApiResource {
        let is_workflow = |key| {
            self.core
                .read()
                .index
                .jobs
                .get(key)
                .is_some_and(|record| record.is_workflow())
        };
        match subject {
            Subject::Job(key) if is_workflow(key) => ApiResource::erase::<XxlWorkflow>(&()),
            Subject::Job(_) => ApiResource::erase::<XxlJob>(&()),
            Subject::Executor(_) => ApiResource::erase::<XxlExecutor>(&()),
            Subject::Trigger(_) => ApiResource::erase::<XxlTrigger>(&()),
            Subject::Calendar(_) => ApiResource::erase::<XxlCalendar>(&()),
            Subject::Pool(_) => ApiResource::erase::<XxlPool>(&()),
            Subject::Pass(_) => ApiResource::erase::<XxlWorkflowRun>(&()),
        }
    }

    fn objects(&self, meta: &Meta, resource: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.cluster.client.clone(), &meta.namespace, resource)
    }

    async fn write_status(&self, subject: Subject, need: Need, meta: Meta, status: Status) {
        let resource = self.resource_of(&subject);
        let (objects, patch) = (self.objects(&meta, &resource), patch_for(&meta, &status));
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
        let resource = self.resource_of(&subject);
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

    async fn delete(&self, subject: &Subject, meta: Meta) {
        let resource = self.resource_of(subject);
        let objects = self.objects(&meta, &resource);
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(meta.uid.to_string()),
            resource_version: None,
        });
        if let Err(error) = within(WRITE_TIMEOUT, objects.delete(&meta.name, &params)).await
            && !has_code(&error, &[404, 409])
        {
            tracing::warn!(kind = resource.kind, name = %meta.id(), %error, "cannot delete an object that has expired");
            self.core
                .expire_at(now().second() + DELETE_AGAIN_AFTER, meta.key);
        }
    }
}
