//! A core with the API server played in memory, for the unit tests of the parts around it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use xxl_crds::{XxlClaim, XxlExecutor, XxlJob, XxlTrigger};
use xxl_scheduler::{Action, Call, Endpoint, Lease, Record, Target, Written};

use super::Core;
use super::index::{Discovered, Indexed};
use crate::clock::now;
use crate::cluster::{Change, Meta};

pub const TOKEN: &str = "the-token-of-billing";
pub const EXECUTOR: &str = "shop/billing";
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Stage {
    pub core: Arc<Core>,
    pub calls: Vec<Call>,
    pub records: Vec<Record>,
    /// While this is set, a write of the ledger gets no reply.
    pub holds_commits: bool,
    pub has_unanswered_commit: bool,
    version: u64,
}

impl Stage {
    /// With an executor and its token, in the namespace `shop`.
    pub fn standby() -> Self {
        let core = Arc::new(Core::new(
            "http://127.0.0.1:1#self".to_owned(),
            "xxl-system",
        ));
        let mut stage = Self {
            core,
            calls: Vec::new(),
            records: Vec::new(),
            holds_commits: false,
            has_unanswered_commit: false,
            version: 0,
        };
        stage.apply::<XxlClaim>(
            "xxl-operator",
            json!({"spec": {"installation": "xxl-system"}}),
        );
        stage.apply::<XxlExecutor>("billing", json!({"spec": {"registry": {}}}));
        let token = k8s_openapi::ByteString(TOKEN.into());
        stage.apply::<Secret>("billing-xxl-token", json!({"data": {"token": token}}));
        stage
    }

    pub async fn leader() -> Self {
        let mut stage = Self::standby();
        stage.lead().await;
        stage
    }

    pub async fn lead(&mut self) {
        self.core.change(|state, now| {
            state.replica.server_time(now, now.wall);
            state.replica.watched_through(now.mono);
        });
        self.until(|stage| stage.core.read().replica.is_leading(now()))
            .await;
    }

    pub fn follow(&mut self, leader: &str) {
        let lease = Lease {
            version: self.next_version(),
            holder: Some(format!("{leader}#other")),
            duration: 4000,
        };
        self.core
            .change(|state, now| state.replica.lease_watched(now, Some(lease)));
        self.core.progress.send_replace(());
    }

    fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }

    /// As a watch would bring it. Each apply is a new generation, and objects age in the order of
    /// their first.
    pub fn apply<K: Indexed>(&mut self, name: &str, mut object: Value) -> Meta {
        let (kind, version) = (K::kind(&()), self.next_version());
        object["apiVersion"] = K::api_version(&()).into();
        object["kind"] = kind.clone().into();
        object["metadata"]["name"] = name.into();
        object["metadata"]["namespace"] = "shop".into();
        object["metadata"]["uid"] = format!("{kind} {name}").into();
        object["metadata"]["resourceVersion"] = version.into();
        object["metadata"]["generation"] = self.version.into();
        object["metadata"]["creationTimestamp"] = (now().second() - 1000 + self.version as i64)
            .to_string()
            .into();
        let meta = Meta::of(&serde_json::from_value(object["metadata"].clone()).unwrap());
        let content = serde_json::from_value::<K>(object).map_err(|error| error.to_string());
        self.core
            .take_changes(None, vec![Change::Applied(meta.clone(), content)]);
        meta
    }

    pub fn remove<K: Indexed>(&self, meta: &Meta) {
        self.core
            .take_changes::<K>(None, vec![Change::Removed(meta.key)]);
    }

    /// The executors whose endpoints must be worked out again. Pods count from the first call on.
    pub fn take_undiscovered(&self) -> Vec<String> {
        self.core.change(|state, now| {
            state
                .index
                .keep_pods_of_executors(&mut state.replica.engine, now);
            state
                .index
                .undiscovered
                .drain()
                .map(|id| id.to_string())
                .collect()
        })
    }

    /// `spec` adds to the least that a job needs.
    pub fn job(&mut self, name: &str, spec: Value) -> Meta {
        let mut whole = json!({"executor": "billing", "handler": "pay"});
        json_patch::merge(&mut whole, &spec);
        self.apply::<XxlJob>(name, json!({"spec": whole}))
    }

    /// Gives the executor one stock endpoint, and returns the call that starts a run of `job`
    /// there.
    pub async fn start_run(&mut self, job: &str, trigger: &str) -> Call {
        let target = Target {
            executor: EXECUTOR.into(),
            address: "http://127.0.0.1:2/".into(),
            ..Target::default()
        };
        self.core.set_endpoints(
            &EXECUTOR.into(),
            Discovered {
                usable: vec![Endpoint {
                    target: target.into(),
                    ..Endpoint::default()
                }],
                ..Discovered::default()
            },
        );
        self.calls.clear();
        self.apply::<XxlTrigger>(trigger, json!({"spec": {"job": job}}));
        self.until(|stage| !stage.calls.is_empty()).await;
        self.calls.remove(0)
    }

    /// Drives the core until this holds.
    pub async fn until(&mut self, holds: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !holds(self) {
            assert!(Instant::now() < deadline, "it never came about");
            for action in self.core.tick().actions {
                self.perform(action);
            }
            if self.has_unanswered_commit && !self.holds_commits {
                self.has_unanswered_commit = false;
                let written = Written::Stored(self.next_version());
                self.core
                    .change(|state, now| state.replica.ledger_written(now, written));
            }
            self.core.progress.send_replace(());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn perform(&mut self, action: Action) {
        let written = Written::Stored(self.next_version());
        match action {
            Action::ReadLease { .. } => self
                .core
                .change(|state, now| state.replica.lease_read(now, Ok(None))),
            Action::WriteLease { .. } => self
                .core
                .change(|state, now| state.replica.lease_written(now, written)),
            Action::ReadLedger { .. } => self
                .core
                .change(|state, now| state.replica.ledger_read(now, Ok(None))),
            Action::WriteLedger { .. } => self.has_unanswered_commit = true,
            Action::Refresh { round } => {
                self.core.change(|state, _| state.replica.refreshed(round))
            }
            Action::Call(call) => self.calls.push(call),
            Action::Record(record) => {
                self.core.take_records(std::slice::from_ref(&record));
                self.records.push(record);
            }
            _ => {}
        }
    }
}
