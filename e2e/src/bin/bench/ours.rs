use serde_json::{Value, json};
use xxl_e2e::proxy::Proxy;
use xxl_e2e::{Cluster, Operator};

use crate::sink::{self, Sink};

pub const APP: &str = "bench";
pub const SIDECAR_IPS: [&str; 2] = ["127.0.0.3", "127.0.0.4"];

/// One replica with the chart's settings: ledger, webhooks, and history in SQLite.
pub struct Ours {
    pub operator: Operator,
    pub token: String,
    _service: Proxy,
    pub cluster: Cluster,
}

impl Ours {
    /// Its executor is suspended until it is given endpoints, so due times are skipped until then.
    pub fn start(jobs: usize, block_scope: &str) -> Self {
        let cluster = Cluster::start();
        let spec = json!({"executor": APP, "handler": "count", "schedule": {"cron": "* * * * * ?"}, "blockScope": block_scope});
        cluster.create_jobs(0..jobs, |number| {
            let mut spec = spec.clone();
            spec["jobId"] = (number + 1).into();
            spec
        });
        for (number, ip) in SIDECAR_IPS.into_iter().chain([sink::IP]).enumerate() {
            cluster.pod(&format!("pod-{number}"), json!({}), ip, 9999);
        }
        let (service, mut operators) = cluster.operators_behind_service(1, &[]);
        let token = cluster.executor(APP, json!({"suspend": true}));
        Self {
            operator: operators.remove(0),
            token,
            _service: service,
            cluster,
        }
    }

    pub fn send_to(&self, urls: &[String]) {
        let addresses: Vec<Value> = urls.iter().map(|url| json!({"url": url})).collect();
        self.cluster.patch(
            &format!("xxlexecutors/{APP}"),
            json!({"spec": {"addresses": addresses, "suspend": false}}),
        );
        self.cluster.wait_for_endpoints(APP, urls.len());
    }

    pub fn sink(&self, endpoints: usize, hangs: impl Fn(usize) -> bool) -> Sink {
        let sink = Sink::start(endpoints, hangs);
        sink.serve_admin(&self.operator.url, APP, &self.token);
        self.send_to(&sink.urls);
        sink
    }
}
