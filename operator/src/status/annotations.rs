//! Notes that something has run, in the one place that a backup keeps and a restore brings back.

use std::time::Duration;

use kube::Api;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::json;
use xxl_crds::{ENDED_ANNOTATION, HANDLED_AT_ANNOTATION, XxlJob, XxlTrigger};

use super::{Need, Subject, WRITE_TIMEOUT};
use crate::operator::{Operator, State, has_code, within};
use crate::watch::Meta;

/// The watch brings the annotation back, and has the status looked at again.
pub async fn write(operator: &Operator, subject: Subject, meta: Meta, value: String) {
    let (resource, name) = match subject {
        Subject::Job(_) => (ApiResource::erase::<XxlJob>(&()), HANDLED_AT_ANNOTATION),
        _ => (ApiResource::erase::<XxlTrigger>(&()), ENDED_ANNOTATION),
    };
    // A UID cannot be changed, so this fails on another object of the same name.
    let patch = Patch::Merge(json!({"metadata": {"uid": meta.uid, "annotations": {name: value}}}));
    let objects = Api::<DynamicObject>::namespaced_with(operator.kube.clone(), &meta.namespace, &resource);
    let Err(error) = within(WRITE_TIMEOUT, objects.patch(&meta.name, &PatchParams::default(), &patch)).await else { return };
    if has_code(&error, &[404]) {
        return;
    }
    tracing::warn!(kind = resource.kind, name = %meta.id(), %error, "cannot note that it has run, so a restored copy would run again");
    if has_code(&error, &[400, 403, 413, 422]) {
        operator.state.lock().go_without_annotation(&subject);
    } else {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    operator.state.lock().statuses.push(subject, Need::Prompt);
}

impl State {
    fn go_without_annotation(&mut self, subject: &Subject) {
        let flag = match subject {
            Subject::Job(key) => self.index.jobs.get_mut(key).map(|record| &mut record.refuses_annotation),
            Subject::Trigger(key) => self.index.triggers.get_mut(key).map(|record| &mut record.refuses_annotation),
            Subject::Executor(_) | Subject::Calendar(_) => None,
        };
        if let Some(flag) = flag {
            *flag = true;
        }
    }
}
