//! Stores a pass's plan and outputs in its XxlWorkflowRun. Steps wait for this, so it is outside
//! the budget for statuses.

use std::sync::Arc;
use std::time::Duration;

use json_patch::jsonptr::PointerBuf;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{Patch, PatchParams, PostParams};
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use xxl_crds::compile::output_key;
use xxl_crds::{PASS_ANNOTATION, PassPlan, XxlWorkflow, XxlWorkflowRun, XxlWorkflowRunSpec};
use xxl_scheduler::{Filed, Filing};

use super::Core;
use super::index::Subject;
use crate::cluster::{Cluster, Meta, has_code, within};

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const REFUSALS: [u16; 5] = [400, 403, 404, 413, 422];

pub async fn file(core: Arc<Core>, cluster: Cluster, filing: Filing) {
    let result = match write(&core, &cluster, &filing).await {
        Ok(result) => result,
        Err(error) => {
            tracing::warn!(namespace = &*filing.workflow.namespace, name = &*filing.name, %error, "cannot write an XxlWorkflowRun");
            match error {
                // etcd's own limit comes back as a failure of the server.
                kube::Error::Api(status)
                    if REFUSALS.contains(&status.code) || status.message.contains("too large") =>
                {
                    Filed::Refused(status.message)
                }
                _ => Filed::Unknown,
            }
        }
    };
    core.change(|state, now| state.replica.engine.filed(now, &filing, result));
}

async fn write(core: &Core, cluster: &Cluster, filing: &Filing) -> kube::Result<Filed> {
    let meta_of = |subject| core.read().index.meta_of(&subject).cloned();
    let runs = cluster.api::<XxlWorkflowRun>(&filing.workflow.namespace);
    // No write may reach another object of the same name.
    let is_ours = match filing.request {
        Some(key) => match meta_of(Subject::Pass(key)) {
            Some(meta) => operation("test", ["metadata", "uid"], json!(meta.uid)),
            None => return Ok(Filed::Refused("it has been deleted".to_owned())),
        },
        None => operation(
            "test",
            ["metadata", "annotations", PASS_ANNOTATION],
            json!(filing.pass.to_string()),
        ),
    };
    if filing.request.is_none() && filing.plan.is_some() {
        let Some(workflow) = meta_of(Subject::Job(filing.workflow.key)) else {
            return Ok(Filed::Refused("its workflow has been deleted".to_owned()));
        };
        let made = scheduled_run(filing, &workflow);
        match within(WRITE_TIMEOUT, runs.create(&PostParams::default(), &made)).await {
            Err(error) if has_code(&error, &[409]) => {
                let found = within(WRITE_TIMEOUT, runs.get_metadata(&filing.name)).await?;
                if found.annotations().get(PASS_ANNOTATION)
                    != made.annotations().get(PASS_ANNOTATION)
                {
                    return Ok(Filed::Refused(format!(
                        "another has the name {}",
                        filing.name
                    )));
                }
            }
            created => drop(created?),
        }
    }
    let operations = std::iter::once(is_ours).chain(additions(filing)).collect();
    let patch =
        Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
    let runs = cluster.api::<PartialObjectMeta<XxlWorkflowRun>>(&filing.workflow.namespace);
    within(
        WRITE_TIMEOUT,
        runs.patch_status(&filing.name, &PatchParams::default(), &patch),
    )
    .await?;
    Ok(Filed::Stored)
}

fn operation<const N: usize>(kind: &str, path: [&str; N], value: Value) -> Value {
    json!({"op": kind, "path": PointerBuf::from_tokens(path), "value": value})
}

/// The definition's defaults see to it that `status.outputs` exists.
fn additions(filing: &Filing) -> Vec<Value> {
    let mut operations = Vec::new();
    if let Some(plan) = &filing.plan {
        operations.push(operation(
            "add",
            ["status", "plan"],
            json!(PassPlan::of(plan)),
        ));
        operations.push(operation(
            "add",
            ["status", "scheduledTime"],
            json!(filing.due.to_string()),
        ));
    }
    for output in &filing.outputs {
        operations.push(operation(
            "add",
            ["status", "outputs", &output_key(output)],
            json!(output.text),
        ));
    }
    operations
}

fn scheduled_run(filing: &Filing, workflow: &Meta) -> XxlWorkflowRun {
    let spec = XxlWorkflowRunSpec {
        workflow: workflow.name.to_string(),
        scheduled_time: Some(filing.due.to_string()),
        ..XxlWorkflowRunSpec::default()
    };
    let mut run = XxlWorkflowRun::new(&filing.name, spec);
    run.annotations_mut()
        .insert(PASS_ANNOTATION.to_owned(), filing.pass.to_string());
    run.owner_references_mut().push(OwnerReference {
        api_version: XxlWorkflow::api_version(&()).into_owned(),
        kind: XxlWorkflow::kind(&()).into_owned(),
        name: workflow.name.to_string(),
        uid: workflow.uid.to_string(),
        controller: Some(true),
        block_owner_deletion: None,
    });
    run
}
