//! The webhooks and the history API as the manifests register them, with a proxy in place of the Service.

use std::process::Command;

use crate::cluster::{Cluster, SYSTEM};
use crate::process::run;
use crate::proxy::Proxy;
use crate::{Operator, free_port, repository, tools, wait_until};

impl Cluster {
    pub fn operators_behind_service(&self, count: usize, flags: &[&str]) -> (Proxy, Vec<Operator>) {
        self.operators_through(&vec![self.port; count], flags)
    }

    /// One operator for each port at which the API server can be reached.
    pub fn operators_through(&self, api_ports: &[u16], flags: &[&str]) -> (Proxy, Vec<Operator>) {
        let ports: Vec<_> = api_ports.iter().map(|_| free_port()).collect();
        let service = Proxy::to(ports.clone());
        self.kubectl(&["create", "service", "externalname", "xxl-operator", "--external-name=localhost", "--namespace", SYSTEM]);
        for file in ["webhooks.yaml", "apiservice.yaml"] {
            let manifest = std::fs::read_to_string(repository(&format!("deploy/operator/{file}"))).unwrap();
            self.try_apply(&manifest.replace("port: 443", &format!("port: {}", service.port()))).unwrap();
        }
        let start = |(port, api_port): (u16, &u16)| {
            let listen = format!("--tls-listen=127.0.0.1:{port}");
            let own = ["--allow-cidr=127.0.0.1/32", &listen, "--webhook-config=xxl-operator", "--api-service"];
            self.operator_with(
                *api_port,
                &[&own, &["--sidecar-image=xxl-operator:test", "--sidecar-admin=http://operator"][..], flags].concat(),
            )
        };
        let operators = ports.into_iter().zip(api_ports).map(start).collect();
        wait_until("the history API", || !self.get("xxlruns").is_null());
        (service, operators)
    }

    /// Every run in the history of the namespace `default` that the field selector picks, newest first.
    pub fn history(&self, selector: &str) -> Vec<serde_json::Value> {
        let (mut runs, mut token) = (Vec::new(), String::new());
        loop {
            let path = format!("xxlruns?fieldSelector={selector}&continue={token}");
            let page = crate::wait_for("a page of history", || Some(self.get(&path)).filter(|page| !page.is_null()));
            runs.extend_from_slice(crate::items(&page["items"]));
            token = crate::text(&page["metadata"]["continue"]).to_owned();
            if token.is_empty() {
                return runs;
            }
        }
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
