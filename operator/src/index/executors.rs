use std::collections::BTreeSet;
use std::sync::Arc;

use xxl_crds::{EXECUTOR_LABEL, EndpointStatus, XxlExecutor, XxlExecutorSpec, XxlExecutorStatus};
use xxl_protocol::client::Credentials;
use xxl_scheduler::{Endpoint, FieldError, Now, Requirement, Selector, duration_field, time_zone};

use super::compile;
use super::tokens::SecretFacts;
use crate::dispatch::executor_url;
use crate::operator::State;
use crate::status::{Need, SecretChore, Subject};
use crate::watch::{Meta, ObjectKey, Watched, json_bytes};

pub struct ExecutorRecord {
    pub meta: Meta,
    pub spec: Result<XxlExecutorSpec, FieldError>,
    pub status: XxlExecutorStatus,
    pub credentials: Result<Arc<Credentials>, FieldError>,
    pub secrets: SecretFacts,
    /// What we have lately tried to do to its Secrets, and when, on the monotonic clock.
    pub chores: Vec<(SecretChore, xxl_scheduler::Millis)>,
    /// What the scheduler was last given.
    pub usable: Vec<Endpoint>,
    /// Usable or not; `None` until they have been looked for.
    pub endpoints: Option<Vec<EndpointStatus>>,
    /// Its sidecars' handlers, and whether its endpoints can run nothing else.
    pub handlers: (BTreeSet<String>, bool),
    /// What came of the last call to its legacy admin.
    pub relayed: Option<Result<(), String>>,
}

impl ExecutorRecord {
    pub fn check(spec: &XxlExecutorSpec) -> Result<(), FieldError> {
        time_zone(&spec.time_zone).map_err(|error| FieldError::new("InvalidTimeZone", "spec.timeZone", error))?;
        spec.selector.as_ref().map(|labels| compile::selector("spec.selector", labels)).transpose()?;
        let url =
            |field: String, url: &str| executor_url(url).map(drop).map_err(|error| FieldError::new("InvalidUrl", &field, error));
        for (index, address) in spec.addresses.iter().enumerate() {
            url(format!("spec.addresses[{index}].url"), &address.url)?;
        }
        spec.legacy_admin.iter().try_for_each(|admin| url("spec.legacyAdmin.url".to_owned(), &admin.url))?;
        let Some(sidecar) = &spec.sidecar else { return Ok(()) };
        sidecar.drain.as_ref().map(|drain| duration_field("spec.sidecar.drain", drain)).transpose()?;
        for (name, http) in sidecar.handlers.iter().filter_map(|(name, handler)| Some((name, handler.http.as_ref()?))) {
            url(format!("spec.sidecar.handlers.{name}.http.url"), http.url.split('?').next().unwrap_or_default())?;
        }
        sidecar.upstream.iter().try_for_each(|upstream| url("spec.sidecar.upstream".to_owned(), upstream))
    }

    pub fn app_name(&self) -> &str {
        self.spec.as_ref().ok().and_then(|spec| spec.app_name.as_deref()).map_or(&self.meta.name, str::trim)
    }

    pub fn secret_name(&self) -> String {
        secret_name(&self.meta.name, self.spec.as_ref().ok())
    }

    pub fn generates_its_secret(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.token_secret.is_none())
    }

    pub fn selector(&self) -> Option<Selector> {
        let spec = self.spec.as_ref().ok()?;
        let labelled =
            || Requirement { key: EXECUTOR_LABEL.to_owned(), values: vec![self.meta.name.to_string()], negated: false };
        match &spec.selector {
            Some(labels) => compile::selector("", labels).ok(),
            None => (spec.registry.is_none() && spec.addresses.is_empty()).then(|| Selector(vec![labelled()])),
        }
    }
}

pub fn secret_name(executor: &str, spec: Option<&XxlExecutorSpec>) -> String {
    spec.and_then(|spec| spec.token_secret.as_deref())
        .map_or_else(|| format!("{executor}-xxl-token"), |name| name.trim().to_owned())
}

/// Injected sidecars get their handlers from this Secret, since the webhook's reply goes to whoever asks.
pub fn handlers_secret_name(executor: &str) -> String {
    format!("{executor}-xxl-handlers")
}

/// The content of that Secret.
pub fn handlers_file(sidecar: &xxl_crds::Sidecar) -> String {
    serde_json::json!({"handlers": sidecar.handlers, "upstream": sidecar.upstream}).to_string()
}

impl Watched for XxlExecutor {
    fn apply(state: &mut State, _: Now, meta: Meta, content: Result<Self, String>) {
        let (id, index) = (meta.id(), &mut state.index);
        let (spec, status) = match content {
            Ok(executor) => (ExecutorRecord::check(&executor.spec).map(|()| executor.spec), executor.status),
            Err(message) => (Err(FieldError { reason: "Unreadable", message }), None),
        };
        state.statuses.push(Subject::Executor(id.clone()), Need::Prompt);
        let known = index.executors.get_mut(&id).filter(|record| record.meta.key == meta.key);
        if let Some(record) = known.filter(|record| record.spec == spec && record.meta.generation == meta.generation) {
            record.meta.bytes = meta.bytes;
            if meta.version > record.meta.version {
                (record.meta, record.status) = (meta, status.unwrap_or_else(|| record.status.clone()));
            }
            return;
        }
        let before = index.executors.remove(&id);
        // Its jobs depend on these and nothing else, and there may be very many.
        let for_jobs =
            |spec: &Result<XxlExecutorSpec, _>| spec.as_ref().ok().map(|spec| (spec.time_zone.clone(), spec.allow_scripts));
        if before.as_ref().is_none_or(|before| before.meta.key != meta.key || for_jobs(&before.spec) != for_jobs(&spec)) {
            index.uncompiled.extend(index.jobs_of(&id).collect::<Vec<_>>());
        }
        let usable = before.map(|before| before.usable).unwrap_or_default();
        state.replica.engine.set_executor(&id, spec.as_ref().is_ok_and(|spec| spec.suspend), usable.clone());
        let record = ExecutorRecord {
            meta,
            spec,
            status: status.unwrap_or_default(),
            credentials: Err(FieldError::new("TokenMissing", "spec.tokenSecret", "the Secret has not been read yet")),
            secrets: SecretFacts::default(),
            chores: Vec::new(),
            usable,
            endpoints: None,
            handlers: Default::default(),
            relayed: None,
        };
        index.tokens_changed = true;
        index.undiscovered.insert(id.clone());
        index.executors.insert(id, record);
    }

    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }

    fn remove(state: &mut State, _: Now, key: ObjectKey) {
        let index = &mut state.index;
        let Some((id, _)) = index.executors.extract_if(|_, record| record.meta.key == key).next() else { return };
        index.uncompiled.extend(index.jobs_of(&id).collect::<Vec<_>>());
        index.tokens_changed = true;
        state.replica.engine.remove_executor(&id);
        index.undiscovered.insert(id);
    }
}
