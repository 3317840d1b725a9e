//! Reading our objects by names that people have typed.

use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use xxl_scheduler::{Schedule, WORKFLOW_PREFIX};

use crate::compile::{FieldError, SharedCrons};
use crate::{XxlCalendar, XxlExecutor, XxlJob, XxlWorkflow};

pub trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned
{
}

impl<
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned,
> Kind for K
{
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("{0:?} is not a Kubernetes name, which has only lower-case letters, digits, - and .")]
    Name(String),
    #[error("there is no {kind} {name} in namespace {namespace}")]
    Missing {
        kind: String,
        name: String,
        namespace: String,
    },
    #[error(transparent)]
    Field(#[from] FieldError),
    #[error("XxlCalendar {0}: {1}")]
    Calendar(String, FieldError),
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Unreachable(Box<kube::Error>),
}

impl From<kube::Error> for LookupError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status.message),
            other => Self::Unreachable(other.into()),
        }
    }
}

/// Names go into paths and selectors as they are.
pub fn checked_name(name: &str) -> Result<&str, LookupError> {
    let is_inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = |label: &str| {
        !label.is_empty() && label.chars().all(is_inner) && label.trim_matches('-') == label
    };
    let name = name.trim();
    if name.len() > 253 || !name.split('.').all(is_label) {
        return Err(LookupError::Name(name.to_owned()));
    }
    Ok(name)
}

/// A job's name, or `workflow/NAME`, as history lists them.
pub fn checked_subject(name: &str) -> Result<&str, LookupError> {
    let name = name.trim();
    checked_name(name.strip_prefix(WORKFLOW_PREFIX).unwrap_or(name))?;
    Ok(name)
}

/// A job, or for `workflow/NAME` what that workflow has in common with one.
pub async fn job_or_workflow(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<XxlJob, LookupError> {
    let Some(name) = name.trim().strip_prefix(WORKFLOW_PREFIX) else {
        return get(client, namespace, name).await;
    };
    Ok(get::<XxlWorkflow>(client, namespace, name).await?.as_job())
}

pub async fn get<K: Kind>(client: &Client, namespace: &str, name: &str) -> Result<K, LookupError> {
    let api = Api::namespaced(client.clone(), checked_name(namespace)?);
    let found = api.get_opt(checked_name(name)?).await?;
    found.ok_or_else(|| LookupError::Missing {
        kind: K::kind(&()).into_owned(),
        name: name.to_owned(),
        namespace: namespace.to_owned(),
    })
}

/// A job's schedule as the operator works it out, with its executor's zone and its calendar.
pub async fn schedule_of(
    client: &Client,
    namespace: &str,
    job: &str,
    executor: &str,
    spec: &crate::Schedule,
) -> Result<Schedule, LookupError> {
    let zone = match &spec.time_zone {
        Some(zone) => zone.clone(),
        None if job.starts_with(WORKFLOW_PREFIX) => "UTC".to_owned(),
        None => {
            get::<XxlExecutor>(client, namespace, executor)
                .await?
                .spec
                .time_zone
        }
    };
    let name = job.trim().trim_start_matches(WORKFLOW_PREFIX);
    let id = format!("{}/{name}", checked_name(namespace)?);
    let mut schedule = spec.compile(&id, &zone, &mut SharedCrons::default())?;
    if let Some(name) = &spec.calendar {
        let days = get::<XxlCalendar>(client, namespace, name).await?.spec;
        let calendar = days
            .compile()
            .map_err(|error| LookupError::Calendar(name.clone(), error))?;
        schedule.calendar = Some(Arc::new(calendar));
    }
    Ok(schedule)
}
