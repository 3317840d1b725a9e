//! Replaces the replicas of an earlier release one at a time, as `helm upgrade` does, under a job
//! that is due every second.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Parser;
use serde_json::json;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::{HANDLERS, assert_every_second_once};
use xxl_e2e::proxy::Proxy;
use xxl_e2e::{Cluster, Operator, condition, now_millis, text, time_of, wait_until};

#[derive(Parser)]
struct Args {
    /// A folder with that release's xxl-operator and xxl-sidecar
    programs: PathBuf,
}

fn upgrade(programs: PathBuf, leader_goes_first: bool) {
    let cluster = Cluster::start();
    *cluster.release.lock() = Some(programs);
    let (service, mut old) = cluster.operators_behind_service(2, &[]);
    let admin = Proxy::to(old.iter().map(Operator::port).collect());
    let token = cluster.executor("orders", json!({"registry": {}}));
    let sidecar = cluster.sidecar(
        "orders",
        &token,
        &[&format!("http://127.0.0.1:{}", admin.port())],
        HANDLERS,
    );
    cluster.wait_for_endpoints("orders", 1);
    let job = |name: &str, schedule| {
        cluster.create(
            "XxlJob",
            name,
            json!({"executor": "orders", "handler": "record", "schedule": schedule}),
        )
    };
    job("clock", json!({"fixedRate": "1s"}));
    job("once", json!({"at": time_of(now_millis() / 1000 + 3)}));
    job("resting", json!({"fixedDelay": "24h"}));
    job("settle", json!(null));
    let request = cluster.request(json!({"job": "settle", "params": "echo overdrawn; exit 3"}));
    let failure = cluster.outcome(&request)["runs"][0]["id"].to_string();
    cluster.wait_for_runs("clock", 10);

    *cluster.release.lock() = None;
    let first = if leader_goes_first {
        cluster.leader(&old)
    } else {
        1 - cluster.leader(&old)
    };
    let mut new = Vec::new();
    for index in [first, 1 - first] {
        new.push(cluster.operator_behind(&service, cluster.port, &[]));
        admin.add_backend(new[new.len() - 1].port());
        cluster.wait_for_runs("clock", cluster.recorded("clock").len() + 3);
        assert!(old[index].process.end(Signal::SIGTERM).success());
    }
    cluster.patch(
        "xxljobs/resting",
        json!({"spec": {"schedule": {"notAfter": "2100-01-01T00:00:00Z"}}}),
    );
    cluster.wait("xxljobs/once", "to be annotated", |job| {
        job["metadata"]["annotations"].is_object()
    });
    cluster.wait(
        &format!("xxltriggers/{request}"),
        "to be annotated",
        |trigger| trigger["metadata"]["annotations"].is_object(),
    );
    cluster.wait("secrets/orders-xxl-token", "to lose its owner", |secret| {
        secret["metadata"]["ownerReferences"].is_null()
    });
    cluster.patch(
        "xxljobs/clock",
        json!({"spec": {"schedule": {"notAfter": time_of(now_millis() / 1000 + 4)}}}),
    );
    cluster.wait("xxljobs/clock", "to end", |job| {
        condition(job, "Ready")["reason"] == "ScheduleEnded"
    });

    let runs = cluster.recorded("clock");
    assert_every_second_once(&runs);
    assert_eq!(
        ["once", "resting", "settle"].map(|job| cluster.recorded(job).len()),
        [1; 3]
    );
    let ran: BTreeSet<_> = runs.iter().map(|run| run.id.to_string()).collect();
    wait_until("every run in the history", || {
        let stored = cluster.history("spec.job=clock,status.phase=Succeeded");
        stored
            .iter()
            .map(|run| text(&run["metadata"]["name"]).to_owned())
            .collect::<BTreeSet<_>>()
            == ran
    });
    assert_eq!(cluster.totals("settle"), [0, 1, 0]);
    std::fs::remove_dir_all(sidecar.data.join("logs")).unwrap();
    assert!(cluster.plugin(&["logs", &failure]).contains("overdrawn"));
    // That release writes its totals up to two seconds after its runs, and does not wait for a
    // reader before it exits.
    let counted = cluster.totals("clock")[0] as usize;
    assert!(
        (runs.len() - 4..=runs.len()).contains(&counted),
        "{counted} of {} runs are counted",
        runs.len()
    );

    // The released sidecar runs a workflow's steps, but has no output to give.
    let steps = json!([
        {"name": "plain", "job": "settle"},
        {"name": "read", "job": "settle", "after": ["plain"]},
        {"name": "reader", "job": "settle", "after": ["read"], "paramsTemplate": "{{ steps.read.output }}"},
    ]);
    cluster.create("XxlWorkflow", "nightly", json!({"steps": steps}));
    let status = cluster.pass_outcome(&cluster.start_pass(json!({"workflow": "nightly"})));
    let [plain, read] = [0, 1].map(|index| &status["steps"][index]);
    assert_eq!(
        [&plain["phase"], &read["reason"]],
        ["Succeeded", "SidecarOutdated"],
        "{status}"
    );
    assert_eq!(cluster.recorded("settle").len(), 2, "{status}");
    println!(
        "{} runs, each once and in the history; {counted} in the totals",
        runs.len()
    );
}

fn main() {
    let programs = std::path::absolute(Args::parse().programs).unwrap();
    for leader_goes_first in [true, false] {
        upgrade(programs.clone(), leader_goes_first);
    }
}
