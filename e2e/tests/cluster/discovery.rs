//! Finding endpoints, pod facts and tokens.

use serde_json::json;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::{HANDLERS, assert_every_second_once};
use xxl_e2e::*;

use crate::{Shop, every_second, job_spec, phases};

#[test]
fn ready_pods_get_runs_and_their_containers_settle_them() {
    let cluster = Cluster::start();
    // No range is allowed, so only the pods make these addresses callable.
    let operator = cluster.operator_with(cluster.port, &[]);
    let token = cluster.executor(
        "orders",
        json!({"selector": {"matchLabels": {"app": "orders"}}, "registry": {}, "port": "xxl"}),
    );
    let mut sidecars = ["127.0.0.2", "127.0.0.3"]
        .map(|ip| cluster.sidecar_at(ip, "orders", &token, &[&operator.url], HANDLERS, &[]));
    cluster.pod(
        "stable",
        json!({"app": "orders"}),
        "127.0.0.2",
        sidecars[0].port,
    );
    cluster.pod(
        "canary",
        json!({"app": "orders", "track": "canary"}),
        "127.0.0.3",
        sidecars[1].port,
    );
    cluster.wait_for_endpoints("orders", 2);
    let status = &cluster.get("xxlexecutors/orders")["status"];
    assert_eq!(
        (items(&status["endpoints"]).len(), &status["handlers"]),
        (2, &json!(["record"])),
        "found twice, counted once"
    );

    let ports = sidecars.each_ref().map(|sidecar| u64::from(sidecar.port));
    let ports_used = |job: &str| {
        cluster
            .recorded(job)
            .iter()
            .map(|run| run.sidecar)
            .collect::<Vec<_>>()
    };
    cluster.create(
        "XxlJob",
        "canary",
        job_spec(
            "orders",
            json!({"podSelector": {"matchLabels": {"track": "canary"}}}),
        ),
    );
    cluster.create(
        "XxlJob",
        "first",
        job_spec(
            "orders",
            json!({"route": "First", "retry": {"limit": 1, "backoff": "1s"}}),
        ),
    );
    (0..2).for_each(|_| drop(cluster.run_job("canary", "")));
    cluster.outcome(&cluster.request(json!({"job": "first", "pod": "canary"})));
    assert_eq!(
        (ports_used("canary"), ports_used("first")),
        (vec![ports[1]; 2], vec![ports[1]])
    );

    let request = cluster
        .request(json!({"job": "first", "params": "[ $XXL_ATTEMPT = 2 ] || exec sleep 600"}));
    cluster.wait(&format!("xxltriggers/{request}"), "to run", |trigger| {
        trigger["status"]["phase"] == "Running"
    });
    sidecars[0].process.end(Signal::SIGKILL);
    let ended = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    let container = json!({"name": "app", "image": "none", "imageID": "", "ready": false, "restartCount": 0, "containerID": "test://stable-0", "state": ended});
    cluster.patch(
        "pods/stable/status",
        json!({"status": {"containerStatuses": [container], "conditions": [{"type": "Ready", "status": "False"}]}}),
    );
    let status = cluster.outcome(&request);
    assert_eq!(phases(&status), ["Lost", "Succeeded"]);
    assert!(
        text(&status["runs"][0]["message"]).contains("OOMKilled"),
        "{status}"
    );

    // It answers again, but its pod is still not ready.
    sidecars[0].start_again();
    cluster.wait("xxlexecutors/orders", "to say why", |executor| {
        executor["status"]["endpoints"][0]["message"] == "the pod is not ready"
    });
    cluster.run_job("first", "");
    assert_eq!(
        ports_used("first"),
        [ports[1], ports[0], ports[1], ports[1]]
    );
}

#[test]
fn registrations_follow_restarts_of_either_side() {
    let mut shop = Shop::open(1, 2);
    shop.job("clock", every_second());
    let cluster = &shop.cluster;
    cluster.wait_for_runs("clock", 1);
    assert!(shop.sidecars[0].process.end(Signal::SIGTERM).success());
    cluster.wait("xxlexecutors/orders", "to drop one", |executor| {
        items(&executor["status"]["endpoints"]).len() == 1
    });
    shop.sidecars[0].start_again();
    cluster.wait_for_endpoints("orders", 2);
    assert_every_second_once(&cluster.recorded("clock"));

    // Without the ledger, only the sidecars themselves can say where they are.
    shop.operators[0].process.end(Signal::SIGTERM);
    cluster.delete("xxl-system:xxlledgers/xxl-operator");
    shop.operators[0].start_again();
    let before = cluster.recorded("clock").len();
    cluster.wait_for_runs("clock", before + 2);
    wait_until("the loss to be reported", || {
        items(&cluster.get("xxl-system:events")["items"])
            .iter()
            .any(|event| event["reason"] == "LedgerLost")
    });
}

#[test]
fn rotating_a_token_loses_no_trigger_and_no_result() {
    let cluster = Cluster::start();
    let operator = cluster.operator();
    let dead_admin = format!("http://127.0.0.1:{}", free_port());
    let sidecar = cluster.sidecar(
        "orders",
        "the-old-token\r\n",
        &[&dead_admin, &operator.url],
        HANDLERS,
    );
    cluster.kubectl(&[
        "create",
        "secret",
        "generic",
        "own",
        "--from-literal=token=the-old-token\n",
    ]);
    cluster.create(
        "XxlExecutor",
        "orders",
        json!({"addresses": [{"url": sidecar.url}], "tokenSecret": "own"}),
    );
    assert!(
        cluster
            .wait_for_reason("xxlexecutors/orders", "TokenMissing")
            .contains("xxljob.dev/token")
    );
    cluster.kubectl(&["label", "secret", "own", "xxljob.dev/token=true"]);
    cluster.wait_for_endpoints("orders", 1);
    cluster.create("XxlJob", "clock", job_spec("orders", every_second()));

    let run_on = || cluster.wait_for_runs("clock", cluster.recorded("clock").len() + 3);
    run_on();
    cluster.patch(
        "secrets/own",
        json!({"stringData": {"token": "the-new-token", "previousToken": "the-old-token"}}),
    );
    run_on();
    std::fs::write(&sidecar.token_file, "the-new-token").unwrap();
    wait_until("the sidecar to change over", || {
        post(
            &format!("{}/beat", sidecar.url),
            "the-new-token",
            &json!({}),
        )["code"]
            == 200
    });
    run_on();
    cluster.patch("secrets/own", json!({"data": {"previousToken": null}}));
    let runs = run_on();
    assert_every_second_once(&runs);
    wait_until("every result", || {
        operator.metric("xxl_runs_total{phase=\"Succeeded\"") >= runs.len() as f64
    });
    assert!(cluster.get("xxljobs/clock")["status"]["lastFailure"].is_null());
    let visible = [
        operator.process.output(),
        sidecar.process.output(),
        cluster.get("xxlexecutors").to_string(),
    ]
    .concat();
    assert!(!visible.contains("the-old-token") && !visible.contains("the-new-token"));
}
