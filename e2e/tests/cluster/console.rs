use std::process::Command;

use xxl_e2e::process::{Process, succeed};
use xxl_e2e::*;

use crate::Shop;

/// The server, and the address that it printed.
fn serve(cluster: &Cluster) -> (Process, String) {
    let mut command = cluster.plugin_command();
    command.arg("ui");
    let server = Process::start(command, &cluster.path("ui.log"));
    let url = wait_for("the console's address", || {
        Some(server.output().split_once('\n')?.0.to_owned())
    });
    (server, url)
}

#[test]
fn only_its_own_page_can_drive_it() {
    let cluster = Cluster::start();
    let (_server, url) = serve(&cluster);
    let (origin, key) = url.split_once("/#key=").unwrap();
    let (jobs, own) = (cluster::path_of("xxljobs"), ("x-xxl-key", key));
    for (path, headers, status) in [
        ("/", vec![], 200),
        ("/api.js", vec![], 200),
        (&jobs, vec![own, ("origin", origin)], 200),
        (&jobs, vec![], 403),
        (&jobs, vec![("x-xxl-key", &key[1..])], 403),
        (&jobs, vec![own, ("origin", "http://other.example")], 403),
        (&jobs, vec![own, ("origin", "http://127.0.0.1:1")], 403),
        ("/", vec![("host", "other.example")], 403),
        (&cluster::path_of("secrets"), vec![own], 404),
        ("/apis/xxljob.dev/..%2f..%2fapi/v1/secrets", vec![own], 400),
    ] {
        let request = headers.iter().fold(
            http().get(format!("{origin}{path}")),
            |request, (name, value)| request.header(*name, *value),
        );
        assert_eq!(
            request.send().unwrap().status(),
            status,
            "{path} {headers:?}"
        );
    }
}

#[test]
fn a_browser_walks_every_page() {
    if tools::lacks("the test of the console", &["npm", "chromium"]) {
        return;
    }
    let npm = || {
        let mut command = Command::new("npm");
        command.current_dir(repository("e2e/console"));
        command
    };
    if !repository("e2e/console/node_modules").exists() {
        succeed(npm().arg("ci"));
    }
    let shop = Shop::in_full(Cluster::start(), 1, 2, &[]);
    let (_server, url) = serve(&shop.cluster);
    let mut test = npm();
    test.arg("test")
        .env("CONSOLE_URL", url)
        .env("KUBECTL", tools::kubernetes("kubectl"));
    succeed(
        test.env("KUBECONFIG", shop.cluster.path("admin.kubeconfig"))
            .env("KUBECACHEDIR", shop.cluster.path("kubectl-cache")),
    );
}
