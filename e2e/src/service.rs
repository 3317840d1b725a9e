//! The webhooks and the history API as the manifests register them, with a proxy in place of the Service.

use std::process::Command;

use crate::cluster::{Cluster, SYSTEM};
use crate::process::run;
use crate::proxy::Proxy;
use crate::{Operator, free_port, repository, tools, wait_until};

impl Cluster {
    pub fn operators_behind_service(&self, count: usize, flags: &[&str]) -> (Proxy, Vec<Operator>) {
        let ports: Vec<_> = (0..count).map(|_| free_port()).collect();
        let service = Proxy::to(ports.clone());
        self.kubectl(&["create", "service", "externalname", "xxl-operator", "--external-name=localhost", "--namespace", SYSTEM]);
        for file in ["webhooks.yaml", "apiservice.yaml"] {
            let manifest = std::fs::read_to_string(repository(&format!("deploy/operator/{file}"))).unwrap();
            self.try_apply(&manifest.replace("port: 443", &format!("port: {}", service.port()))).unwrap();
        }
        let start = |port| {
            let listen = format!("--tls-listen=127.0.0.1:{port}");
            let own = ["--allow-cidr=127.0.0.1/32", &listen, "--webhook-config=xxl-operator", "--api-service"];
            self.operator_with(
                self.port,
                &[&own, &["--sidecar-image=xxl-operator:test", "--sidecar-admin=http://operator"][..], flags].concat(),
            )
        };
        let operators = ports.into_iter().map(start).collect();
        wait_until("the history API", || !self.get("xxlruns").is_null());
        (service, operators)
    }

    pub fn plugin_command(&self) -> Command {
        let mut command = Command::new(tools::built("kubectl-xxl"));
        command.env("KUBECONFIG", self.path("admin.kubeconfig"));
        command
    }

    pub fn try_plugin(&self, arguments: &[&str]) -> Result<String, String> {
        run(self.plugin_command().args(arguments), "")
    }

    #[track_caller]
    pub fn plugin(&self, arguments: &[&str]) -> String {
        crate::process::succeed(self.plugin_command().args(arguments))
    }
}
