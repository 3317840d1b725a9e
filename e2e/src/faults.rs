//! What can go wrong with a control plane that stays up.

use std::io::Read;
use std::process::Command;

use reqwest::Method;
use serde_json::json;

use crate::cluster::{Cluster, OPERATOR_USER, start_etcd};
use crate::process::{Signal, succeed};
use crate::proxy::Listener;

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";

impl Cluster {
    /// Meanwhile, a webhook that fails open holds each of the operator's writes for that long.
    pub fn with_slow_writes(&self, seconds: u32, meanwhile: impl FnOnce()) {
        let mute = Listener::start("127.0.0.1", |mut stream| {
            let _ = stream.read_to_end(&mut Vec::new());
        });
        let webhook = json!({
            "name": "slow.example.com",
            "clientConfig": {"url": format!("https://127.0.0.1:{}/", mute.port)},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "operations": ["*"], "scope": "Namespaced"}],
            "matchConditions": [{"name": "operator", "expression": format!("request.userInfo.username == '{OPERATOR_USER}'")}],
            "failurePolicy": "Ignore", "timeoutSeconds": seconds, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        let configuration = json!({"metadata": {"name": "slow"}, "webhooks": [webhook]});
        self.call(Method::POST, WEBHOOKS, Some(configuration))
            .unwrap();
        meanwhile();
        self.call(Method::DELETE, &format!("{WEBHOOKS}/slow"), None)
            .unwrap();
    }

    pub fn snapshot_etcd(&self) {
        self.etcd.signal(Signal::SIGSTOP);
        succeed(
            Command::new("cp")
                .args(["-a", "etcd", "snapshot"])
                .current_dir(self.path("")),
        );
        self.etcd.signal(Signal::SIGCONT);
    }

    /// With the revisions as they were, which leaves watches waiting for ones that have passed.
    pub fn restore_etcd(&mut self) {
        self.api_server.signal(Signal::SIGSTOP);
        self.etcd.end(Signal::SIGKILL);
        std::fs::remove_dir_all(self.path("etcd")).unwrap();
        std::fs::rename(self.path("snapshot"), self.path("etcd")).unwrap();
        self.etcd = start_etcd(self, self.etcd_port);
        self.restart_api_server();
    }
}
