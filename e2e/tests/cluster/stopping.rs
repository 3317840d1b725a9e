//! Runs that cannot be reached or stopped: nothing starts beside them, and their records are true.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;
use xxl_e2e::mock::{Mock, Reply};
use xxl_e2e::process::Signal;
use xxl_e2e::programs::HANDLERS;
use xxl_e2e::stock::Library;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, job_spec, let_clock_tick, open_gate, phases};

#[test]
fn a_frozen_sidecars_run_holds_its_job_until_it_is_killed_and_its_late_result_counts() {
    let mut shop = Shop::in_full(Cluster::start(), 1, 2, &[]);
    shop.sidecars.sort_by_key(|sidecar| sidecar.port);
    let cluster = &shop.cluster;
    shop.job(
        "clock",
        json!({"route": "Last", "schedule": every_second()["schedule"]}),
    );
    let [held, released] = ["held", "released"].map(|job| {
        shop.job(job, json!({"route": "First"}));
        let first = cluster.request(json!({"job": job, "params": gate("go")}));
        cluster.wait(&format!("xxltriggers/{first}"), "to run", |trigger| {
            trigger["status"]["phase"] == "Running"
        });
        [first, cluster.request(json!({"job": job}))]
    });
    shop.sidecars[0].process.signal(Signal::SIGSTOP);
    open_gate(cluster, "go");

    cluster.wait(
        "xxlexecutors/orders",
        "to lose the frozen sidecar",
        |executor| executor["status"]["ready"] == 1,
    );
    let id = cluster.recorded("released")[0].id;
    cluster.plugin(&["kill", &id.to_string()]);
    assert_eq!(
        [0, 1].map(|index| cluster.outcome(&released[index])["phase"].clone()),
        ["Unconfirmed", "Succeeded"]
    );
    let_clock_tick(cluster, 60);
    assert_eq!(cluster.recorded("held").len(), 1);

    shop.sidecars[0].process.signal(Signal::SIGCONT);
    assert_eq!(
        held.map(|request| cluster.outcome(&request)["phase"].clone()),
        ["Succeeded"; 2]
    );
    let corrected = cluster.wait(
        &format!("xxltriggers/{}", released[0]),
        "to be corrected",
        |trigger| trigger["status"]["phase"] == "Succeeded",
    );
    assert_eq!(
        (
            phases(&corrected["status"]),
            &condition(&corrected, "Complete")["status"]
        ),
        (vec!["Succeeded"], &json!("True"))
    );
    cluster.wait("xxljobs/released", "to have no failure", |job| {
        job["status"]["lastFailure"].is_null()
    });
    wait_until("the history", || {
        cluster.get(&format!("xxlruns/{id}"))["status"]["phase"] == "Succeeded"
    });
    wait_until("the totals", || cluster.totals("released") == [2, 0, 0]);
}

#[test]
fn an_http_handler_that_outlasts_its_timeout_is_waited_for() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    let (at_once, folder) = (Arc::new(AtomicUsize::new(0)), cluster.path(""));
    let calls = at_once.clone();
    let service = Mock::start(move |request| {
        let attempt = &request.headers["xxl-attempt"];
        calls.fetch_add(1, SeqCst);
        wait_until("the gate", || folder.join(attempt).exists());
        calls.fetch_sub(1, SeqCst);
        Reply::Status(if attempt == "1" { 503 } else { 200 }, "done".to_owned())
    });
    let token = cluster.executor("web", json!({"registry": {}}));
    let mut sidecar = cluster.sidecar(
        "web",
        &token,
        &[&shop.operators[0].url],
        &format!("handlers: {{record: {{http: {{url: '{}'}}}}}}", service.url),
    );
    cluster.create(
        "XxlJob",
        "sync",
        job_spec(
            "web",
            json!({"timeout": "1s", "retry": {"limit": 2, "backoff": "100ms"}}),
        ),
    );
    let request = cluster.request(json!({"job": "sync"}));
    for attempt in 1..=2 {
        service.wait_for("/", attempt);
        let_clock_tick(cluster, 5);
        assert_eq!(at_once.load(SeqCst), 1);
        open_gate(cluster, &attempt.to_string());
    }
    assert_eq!(phases(&cluster.outcome(&request)), ["Failed", "Succeeded"]);

    // The handler goes on without its sidecar, so that must not be taken for a loss and retried.
    std::fs::remove_file(cluster.path("1")).unwrap();
    let request = cluster.request(json!({"job": "sync"}));
    service.wait_for("/", 3);
    sidecar.process.end(Signal::SIGKILL);
    sidecar.start_again();
    assert_eq!(phases(&cluster.outcome(&request)), ["Unconfirmed"]);
    open_gate(cluster, "1");
}

#[test]
fn a_stock_run_is_killed_by_its_own_job_id_and_keeps_its_true_end() {
    if tools::lacks("the test of kills", Library::Go.toolchain()) {
        return;
    }
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let (cluster, admin) = (&shop.cluster, &shop.operators[0].url);
    shop.job("clock", every_second());
    for name in ["bare", "fronted"] {
        let (token, port) = (cluster.executor(name, json!({"registry": {}})), free_port());
        let upstream = format!("{HANDLERS}upstream: http://127.0.0.1:{port}");
        let sidecar =
            (name == "fronted").then(|| cluster.sidecar(name, &token, &[admin], &upstream));
        let executor = cluster.stock_executor(
            Library::Go,
            name,
            &token,
            sidecar.as_ref().map_or(admin, |sidecar| &sidecar.url),
            port,
        );
        cluster.create(
            "XxlJob",
            name,
            job_spec(name, json!({"handler": "work", "jobId": 1})),
        );
        let kill_once_started = |count: usize| {
            wait_until("the run", || executor.seen().len() == count);
            let running = wait_for("its id", || {
                cluster
                    .history(&format!("spec.job={name},status.phase=Running"))
                    .pop()
            });
            cluster.plugin(&["kill", text(&running["metadata"]["name"])]);
        };

        let stubborn = format!("until {}", cluster.path(name).display());
        let requests = [&*stubborn, "sleep"].map(|params| {
            let request = cluster.request(json!({"job": name, "params": params}));
            wait_until("the first run", || !executor.seen().is_empty());
            request
        });
        kill_once_started(1);
        let_clock_tick(cluster, 5);
        assert_eq!(executor.seen().len(), 1, "{name}");
        open_gate(cluster, name);
        let run = &cluster.outcome(&requests[0])["runs"][0];
        assert_eq!(
            (text(&run["phase"]), text(&run["message"])),
            ("Succeeded", "done"),
            "{name}"
        );

        wait_until("the second run", || executor.seen().len() == 3);
        cluster.patch(&format!("xxljobs/{name}"), json!({"spec": {"jobId": 2}}));
        cluster.wait(&format!("xxljobs/{name}"), "to have its new id", |job| {
            job["status"]["jobId"] == 2
        });
        kill_once_started(3);
        let run = &cluster.outcome(&requests[1])["runs"][0];
        assert!(
            run["phase"] == "Killed" && text(&run["message"]).contains("context canceled"),
            "{name}: {run}"
        );
        assert_eq!(executor.seen()[3], "interrupted sleep");
    }
}
