//! What the operator's tasks share.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use xxl_protocol::process::unix_millis;
use xxl_scheduler::{Millis, Now, Replica, Second};

use crate::admin::Relay;
use crate::alerts::{Alerts, Incidents};
use crate::args::Args;
use crate::dispatch::Links;
use crate::events::Events;
use crate::history::History;
use crate::index::Index;
use crate::metrics::Metrics;
use crate::replicas::{Address, Tls};
use crate::runs_api::FrontProxy;
use crate::status::{LargeQueue, StatusQueue};
use crate::watch::Watches;

pub struct Operator {
    pub args: Args,
    pub namespace: String,
    pub address: Address,
    pub tls: Tls,
    /// It never retries by itself, and every call on it is given a deadline.
    pub kube: kube::Client,
    pub http: reqwest::Client,
    pub state: Mutex<State>,
    /// Wakes the driver.
    pub changed: Notify,
    /// Ticks when a commit has landed or leadership may have moved.
    pub progress: watch::Sender<()>,
    /// The Lease's deadline on the monotonic clock, for senders that hold no lock.
    pub may_send_until: AtomicI64,
    pub rediscover: Notify,
    pub has_certificate: AtomicBool,
    pub watches: Watches,
    pub links: Links,
    pub relay: Relay,
    pub events: Events,
    pub history: History,
    pub front_proxy: Mutex<Option<Arc<FrontProxy>>>,
    pub alerts: Alerts,
    pub metrics: Metrics,
}

pub struct State {
    pub replica: Replica,
    pub index: Index,
    pub statuses: StatusQueue,
    pub large_statuses: LargeQueue,
    pub incidents: Incidents,
}

pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Now { wall: unix_millis(), mono: START.elapsed().as_millis() as Millis }
}

pub fn timestamp(millis: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

pub fn rfc3339(second: Second) -> String {
    timestamp(second.saturating_mul(1000)).to_string()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn random_secret() -> Option<String> {
    ring::rand::generate::<[u8; 24]>(&ring::rand::SystemRandom::new()).ok().map(|random| hex(&random.expose()))
}

/// A call to the API server, given up after `limit`.
pub async fn within<T>(limit: Duration, call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let timed_out = |elapsed| Err(kube::Error::Service(Box::new(elapsed)));
    tokio::time::timeout(limit, call).await.unwrap_or_else(timed_out)
}

pub fn has_code(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}

impl Operator {
    pub async fn connect(args: Args, listening: SocketAddr) -> anyhow::Result<Arc<Self>> {
        let address = Address { url: args.advertised(listening)?, has_tls: args.tls_listen.is_some() };
        let (history, alerts) = (History::open(&args)?, Alerts::open(args.alerts.clone())?);
        let mut config = kube::Config::infer().await.context("cannot find a cluster: set KUBECONFIG, or run in a pod")?;
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(2));
        // Above a watch's 30 s.
        config.read_timeout = Some(Duration::from_secs(40));
        Ok(Arc::new(Self {
            namespace: args.namespace.clone().unwrap_or_else(|| config.default_namespace.clone()),
            kube: config.try_into()?,
            http: xxl_protocol::client::builder().build()?,
            state: Mutex::new(State {
                replica: Replica::new(address.new_identity(), fastrand::u64(..)),
                index: Index::default(),
                statuses: StatusQueue::default(),
                large_statuses: LargeQueue::default(),
                incidents: Incidents::default(),
            }),
            changed: Notify::new(),
            progress: watch::Sender::new(()),
            may_send_until: AtomicI64::new(Millis::MIN),
            rediscover: Notify::new(),
            has_certificate: AtomicBool::new(false),
            watches: Watches::default(),
            links: Links::default(),
            relay: Relay::default(),
            events: Events::default(),
            history,
            front_proxy: Mutex::default(),
            alerts,
            metrics: Metrics::new()?,
            tls: Tls::default(),
            address,
            args,
        }))
    }

    /// Changes the state, and has the driver act on it.
    pub fn change<T>(&self, change: impl FnOnce(&mut State, Now) -> T) -> T {
        let result = change(&mut self.state.lock(), now());
        self.changed.notify_one();
        result
    }

    /// Waits for a commit or a change of leader after which `check` gives a value.
    pub async fn until<T>(&self, check: impl Fn(&State, Now) -> Option<T>) -> T {
        let mut progress = self.progress.subscribe();
        loop {
            if let Some(value) = check(&self.state.lock(), now()) {
                return value;
            }
            let _ = progress.changed().await;
        }
    }

    /// The holder of the Lease, if that is another process.
    pub fn other_leader(&self) -> Option<Address> {
        let replica = &self.state.lock().replica;
        replica.holder().filter(|holder| *holder != replica.identity()).map(Address::of)
    }
}
