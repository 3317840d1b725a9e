//! Holds, pools, windows and deadlines.

use serde_json::json;
use xxl_e2e::mock::{Mock, ok};
use xxl_e2e::process::Signal;
use xxl_e2e::*;

use crate::{Shop, assert_has, gate, open_gate};

/// What the history API says that the job's trigger waits for.
#[track_caller]
fn wait_for_wait(cluster: &Cluster, job: &str, reason: &str) {
    wait_until(&format!("{job} to wait for {reason}"), || {
        let waiting = cluster.history(&format!("spec.job={job},status.phase=Waiting"));
        waiting.iter().any(|run| run["status"]["reason"] == reason)
    });
}

#[test]
fn what_waits_for_a_pool_a_hold_or_a_window_says_so_and_runs_once_after_a_failover() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 1, &[]);
    let cluster = &shop.cluster;
    cluster.create("XxlPool", "database", json!({"limit": 1}));
    shop.job("first", json!({"pool": "database", "params": gate("done")}));
    shop.job("second", json!({"pool": "database"}));
    shop.job(
        "held",
        json!({"hold": true, "schedule": {"at": time_of(now_millis() / 1000)}}),
    );
    let first = cluster.request(json!({"job": "first"}));
    cluster.wait_for_runs("first", 1);
    let second = cluster.request(json!({"job": "second"}));
    wait_for_wait(cluster, "second", "Pool");
    wait_for_wait(cluster, "held", "Hold");
    cluster.wait("xxlpools/database", "to be full", |pool| {
        pool["status"]["running"] == 1 && pool["status"]["waiting"] == 1
    });
    assert_has(
        &cluster.plugin(&["why", "second"]),
        &["pool database is full", "free slot"],
    );
    assert_has(&cluster.plugin(&["why", "held"]), &["is held"]);

    let leader = cluster.leader(&shop.operators);
    assert_eq!(shop.operators[leader].metric("xxl_pool_waiting"), 1.0);
    shop.operators[leader].process.end(Signal::SIGKILL);
    wait_until("the standby to lead", || {
        shop.operators[1 - leader].metric("xxl_leader") == 1.0
    });
    wait_for_wait(cluster, "second", "Pool");

    let always = json!([{"cron": "0 0 * * * ?", "duration": "1h"}, {"cron": "0 30 * * * ?", "duration": "1h"}]);
    cluster.patch("xxlexecutors/orders", json!({"spec": {"windows": always}}));
    cluster.wait("xxlexecutors/orders", "to be in its window", |executor| {
        condition(executor, "InWindow")["status"] == "True"
    });
    cluster.patch("xxljobs/held", json!({"spec": {"hold": false}}));
    open_gate(cluster, "done");
    assert_eq!(cluster.outcome(&first)["phase"], "Succeeded");
    wait_for_wait(cluster, "second", "Window");
    wait_for_wait(cluster, "held", "Window");
    assert_has(&cluster.plugin(&["why", "held"]), &["in a window"]);
    assert_eq!(cluster.all_recorded().len(), 1);

    cluster.patch("xxlexecutors/orders", json!({"spec": {"windows": null}}));
    assert_eq!(cluster.outcome(&second)["phase"], "Succeeded");
    cluster.wait_for_runs("held", 1);
    assert_eq!(cluster.all_recorded().len(), 3);
}

#[test]
fn a_deadline_alerts_for_a_run_that_never_started_and_for_a_slow_pass() {
    let (cluster, receiver) = (Cluster::start(), Mock::start(|_| ok()));
    let channels = format!(
        "channels: {{ops: {{type: Webhook, url: '{}'}}}}",
        receiver.url
    );
    std::fs::write(cluster.path("alerts.yaml"), channels).unwrap();
    let flag = format!("--alerts={}", cluster.path("alerts.yaml").display());
    let shop = Shop::in_full(cluster, 1, 1, &[&flag]);
    let (cluster, operator) = (&shop.cluster, &shop.operators[0]);
    let (schedule, alert) = (
        json!({"at": time_of(now_millis() / 1000 + 2)}),
        json!({"channels": ["ops"]}),
    );
    shop.job(
        "settle",
        json!({"hold": true, "deadline": "2s", "schedule": schedule, "alert": alert}),
    );
    shop.job("slow", json!({"params": gate("done")}));
    let steps = json!([{"name": "slow", "job": "slow"}]);
    cluster.create(
        "XxlWorkflow",
        "nightly",
        json!({"steps": steps, "deadline": "2s", "schedule": schedule, "alert": alert}),
    );

    let objects = ["xxljobs/settle", "xxlworkflows/nightly"];
    for object in objects {
        cluster.wait(object, "to be late", |object| {
            condition(object, "Late")["reason"] == "DeadlineMissed"
        });
    }
    // Alerts of the same moment come as one message.
    let alerts = wait_for("both alerts", || {
        let bodies: String = receiver
            .requests("/")
            .into_iter()
            .map(|alert| alert.body)
            .collect();
        (bodies.contains("settle") && bodies.contains("workflow/nightly")).then_some(bodies)
    });
    assert_has(&alerts, &["has not succeeded by its deadline"]);
    let missed =
        || ["job", "workflow"].map(|kind| operator.metric(&format!("xxl_{kind}_deadline_missed")));
    assert_eq!(missed(), [1.0, 1.0]);
    assert_has(
        &cluster.plugin(&["why", "workflow/nightly"]),
        &["is late", "Pass nightly-"],
    );
    assert_has(
        &cluster.plugin(&["status"]),
        &["Workflows: 1 (1 failing, late"],
    );

    cluster.patch("xxljobs/settle", json!({"spec": {"hold": false}}));
    open_gate(cluster, "done");
    for object in objects {
        cluster.wait(object, "to succeed all the same", |object| {
            object["status"]["lastRun"]["phase"] == "Succeeded"
                && condition(object, "Late")["status"] != "True"
        });
    }
    assert_eq!(missed(), [0.0, 0.0]);
}
