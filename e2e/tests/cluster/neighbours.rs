//! What waits, and what it must not hold up.

use serde_json::json;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, let_clock_tick, open_gate};

fn backfill(cluster: &Cluster, job: &str, count: i64) -> String {
    let to = now_millis() / 1000 - 60;
    let range = json!({"from": time_of(to - count + 1), "to": time_of(to)});
    cluster.request(json!({"job": job, "backfill": range}))
}

fn wait_for_waiting(cluster: &Cluster, trigger: &str, reason: &str) {
    cluster.wait(&format!("xxltriggers/{trigger}"), reason, |trigger| {
        condition(trigger, "Waiting")["reason"] == reason
    });
}

#[test]
fn a_greedy_job_waits_says_why_and_can_be_cancelled_while_its_neighbours_run() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    shop.job("settle", json!({}));
    shop.job(
        "hung",
        json!({"schedule": {"fixedRate": "1s"}, "suspend": true, "params": gate("never")}),
    );
    let first = backfill(cluster, "hung", 1000);
    cluster.wait_for_runs("hung", 1);
    let backfills: Vec<_> = (0..24).map(|_| backfill(cluster, "hung", 1000)).collect();
    wait_for_waiting(cluster, &backfills[23], "EarlierRun");
    let pile: Vec<_> = (0..180)
        .map(|_| cluster.request(json!({"job": "hung"})))
        .collect();
    assert_eq!(cluster.run_job("settle", "true")["phase"], "Succeeded");
    wait_for_waiting(cluster, &pile[179], "EarlierRequests");

    let waiting = cluster.history("spec.job=hung,status.phase=Waiting");
    let queue = waiting
        .iter()
        .find(|run| run["spec"]["trigger"] == *first)
        .unwrap();
    assert_eq!(
        (&queue["spec"]["count"], &queue["status"]["reason"]),
        (&json!(999), &json!("EarlierRun"))
    );
    cluster.plugin(&["kill", text(&queue["metadata"]["name"])]);
    cluster.wait(
        &format!("xxltriggers/{first}"),
        "to lose its queue",
        |trigger| trigger["status"]["finished"] == 999,
    );
    assert_every_second_once(&cluster.recorded("clock"));
}

#[test]
fn a_backfill_waits_while_its_only_sidecar_restarts() {
    let mut shop = Shop::open(1, 1);
    shop.job(
        "hourly",
        json!({"schedule": {"fixedRate": "1s"}, "suspend": true}),
    );
    let request = backfill(&shop.cluster, "hourly", 150);
    shop.cluster.wait_for_runs("hourly", 3);
    shop.sidecars[0].process.end(Signal::SIGTERM);
    wait_for_waiting(&shop.cluster, &request, "NoEndpoints");
    shop.sidecars[0].start_again();
    assert_eq!(shop.cluster.outcome(&request)["succeeded"], 150);
    assert_every_second_once(&shop.cluster.recorded("hourly"));
}

#[test]
fn a_job_that_is_created_again_waits_for_the_deleted_ones_run_through_a_failover() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 1, &[]);
    shop.job("clock", every_second());
    shop.job("settle", json!({}));
    shop.cluster
        .request(json!({"job": "settle", "params": gate("go")}));
    let old = shop.cluster.wait_for_runs("settle", 1)[0].id;
    let leader = shop.cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);
    shop.cluster.delete("xxljobs/settle");
    shop.job("settle", json!({"children": [{"name": "child"}]}));
    shop.job("child", json!({}));

    let cluster = &shop.cluster;
    let request = cluster.request(json!({"job": "settle", "params": "test -e go"}));
    wait_for_waiting(cluster, &request, "EarlierRun");
    let_clock_tick(cluster, 2);
    open_gate(cluster, "go");
    let status = cluster.outcome(&request);
    assert_eq!(status["phase"], "Succeeded");
    assert_eq!(
        cluster.get(&format!("xxlruns/{old}"))["status"]["phase"],
        "Succeeded"
    );
    let child = wait_for("the child", || cluster.history("spec.job=child").pop());
    assert_eq!(
        child["spec"]["parentRun"],
        status["runs"][0]["id"].to_string()
    );
}
