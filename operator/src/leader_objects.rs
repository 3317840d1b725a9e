//! Reads and writes of the Lease and the ledger, and the comparison of our clock with the API server's.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use xxl_crds::{LEADER_OBJECT, XxlLedger, XxlLedgerSpec};
use xxl_scheduler::{LEASE_DURATION, LEDGER_FORMAT, Millis, Stamp, Stored, Written};

use crate::operator::{Operator, has_code, now, timestamp, within};

/// Short enough for a second try within the Lease's duration.
const LEASE_TIMEOUT: Duration = Duration::from_millis(1500);
const LEDGER_TIMEOUT: Duration = Duration::from_secs(3);
const CLOCK_CHECK_EVERY: Duration = Duration::from_secs(5);

fn observed(lease: Lease) -> xxl_scheduler::Lease {
    let spec = lease.spec.unwrap_or_default();
    xxl_scheduler::Lease {
        version: lease.metadata.resource_version.unwrap_or_default(),
        holder: spec.holder_identity.filter(|holder| !holder.is_empty()),
        renewed: spec.renew_time.map_or(0, |time| time.0.as_millisecond()),
    }
}

fn metadata(version: Option<String>) -> ObjectMeta {
    ObjectMeta { name: Some(LEADER_OBJECT.to_owned()), resource_version: version, ..ObjectMeta::default() }
}

/// Replaces the object at exactly its resource version, or creates it if it has none.
async fn compare_and_swap<K: Resource<DynamicType = ()> + Serialize>(operator: &Operator, object: K, limit: Duration) -> Written {
    let write = async {
        let (path, body) =
            (K::url_path(&(), Some(&operator.namespace)), serde_json::to_vec(&object).map_err(kube::Error::SerdeError)?);
        let (requests, params) = (kube::core::Request::new(path), PostParams::default());
        let request = match object.resource_version() {
            Some(_) => requests.replace(LEADER_OBJECT, &params, body),
            None => requests.create(&params, body),
        };
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        // Spares the server and us an echo of the payload.
        let metadata_only = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
        request.headers_mut().insert(http::header::ACCEPT, http::HeaderValue::from_static(metadata_only));
        operator.kube.request::<kube::core::PartialObjectMeta<K>>(request).await
    };
    match within(limit, write).await {
        Ok(stored) => Written::Stored(stored.metadata.resource_version.unwrap_or_default()),
        Err(error) if has_code(&error, &[409]) || (has_code(&error, &[404]) && object.resource_version().is_some()) => {
            Written::Conflict
        }
        Err(error) => {
            tracing::warn!(%error, "cannot write the {} in namespace {}", K::kind(&()), operator.namespace);
            Written::Unknown
        }
    }
}

pub async fn read_lease(operator: Arc<Operator>) {
    let leases = Api::<Lease>::namespaced(operator.kube.clone(), &operator.namespace);
    let lease = within(LEASE_TIMEOUT, leases.get_opt(LEADER_OBJECT)).await;
    let lease = lease.map(|lease| lease.map(observed)).map_err(|error| tracing::warn!(%error, "cannot read the Lease"));
    operator.change(|state, now| state.replica.lease_read(now, lease));
    operator.progress.send_replace(());
}

pub async fn write_lease(operator: Arc<Operator>, version: Option<String>, hold: bool) {
    let spec = LeaseSpec {
        holder_identity: hold.then(|| operator.state.lock().replica.identity().to_owned()),
        lease_duration_seconds: Some((LEASE_DURATION / 1000) as i32),
        renew_time: Some(MicroTime(timestamp(now().wall))),
        ..LeaseSpec::default()
    };
    let written = compare_and_swap(&operator, Lease { metadata: metadata(version), spec: Some(spec) }, LEASE_TIMEOUT).await;
    operator.change(|state, now| state.replica.lease_written(now, written));
    operator.progress.send_replace(());
}

pub async fn watch_lease(operator: Arc<Operator>) {
    let leases = Api::<Lease>::namespaced(operator.kube.clone(), &operator.namespace);
    let config = crate::watch::config().fields(&format!("metadata.name={LEADER_OBJECT}"));
    let mut events = std::pin::pin!(watcher::watcher(leases, config));
    while let Some(event) = events.next().await {
        let lease = match event {
            Ok(Event::Apply(lease) | Event::InitApply(lease)) => Some(observed(lease)),
            Ok(Event::Delete(_)) => None,
            Ok(Event::Init | Event::InitDone) => continue,
            Err(error) => {
                crate::watch::back_off(&operator, "leases", &error).await;
                continue;
            }
        };
        operator.change(|state, now| state.replica.lease_watched(now, lease));
        operator.progress.send_replace(());
    }
}

pub async fn read_ledger(operator: Arc<Operator>) {
    let ledgers = Api::<XxlLedger>::namespaced(operator.kube.clone(), &operator.namespace);
    let stored = |XxlLedger { metadata, spec }| Stored {
        version: metadata.resource_version.unwrap_or_default(),
        stamp: Stamp { holder: spec.holder, term: spec.term.unsigned_abs(), sequence: spec.sequence.unsigned_abs() },
        format: spec.format.unsigned_abs(),
        // What is not Base64 is then reported as a damaged payload.
        payload: BASE64_STANDARD.decode(spec.payload).unwrap_or_default(),
    };
    let found = within(LEDGER_TIMEOUT, ledgers.get_opt(LEADER_OBJECT)).await;
    let found = found.map(|found| found.map(stored)).map_err(|error| tracing::warn!(%error, "cannot read the ledger"));
    operator.change(|state, now| state.replica.ledger_read(now, found));
    operator.progress.send_replace(());
}

pub async fn write_ledger(operator: Arc<Operator>, version: Option<String>, stamp: Stamp, payload: Arc<[u8]>) {
    let spec = XxlLedgerSpec {
        holder: stamp.holder,
        term: stamp.term as i64,
        sequence: stamp.sequence as i64,
        format: LEDGER_FORMAT as i32,
        payload: BASE64_STANDARD.encode(payload),
    };
    let timer = operator.metrics.commit_duration.start_timer();
    let written = compare_and_swap(&operator, XxlLedger { metadata: metadata(version), spec }, LEDGER_TIMEOUT).await;
    timer.observe_duration();
    operator.metrics.count_commit(&written);
    operator.change(|state, now| state.replica.ledger_written(now, written));
    operator.progress.send_replace(());
}

async fn server_time(operator: &Operator) -> anyhow::Result<Millis> {
    let request = http::Request::get("/version").body(kube::client::Body::empty())?;
    let response = within(LEASE_TIMEOUT, operator.kube.send(request)).await?;
    let date = response.headers().get(http::header::DATE).ok_or_else(|| anyhow::anyhow!("its reply has no Date header"))?;
    // The header is cut to seconds.
    Ok(jiff::fmt::rfc2822::parse(date.to_str()?)?.timestamp().as_millisecond() + 500)
}

pub async fn check_clock(operator: Arc<Operator>) {
    loop {
        let asked = now();
        let pause = match server_time(&operator).await {
            // A reply that was long on its way, as across a freeze, says little about now.
            Ok(_) if now().mono - asked.mono > 2000 => Duration::ZERO,
            Ok(server) => {
                if !operator.change(|state, now| {
                    state.replica.server_time(now, server);
                    state.replica.clock_is_sound(now)
                }) {
                    tracing::error!(skew_ms = asked.wall - server, "will not lead: the clock is over 10 s from the API server's");
                }
                CLOCK_CHECK_EVERY
            }
            Err(error) => {
                tracing::warn!(%error, "cannot reach the API server");
                Duration::from_secs(1)
            }
        };
        tokio::time::sleep(pause).await;
    }
}
