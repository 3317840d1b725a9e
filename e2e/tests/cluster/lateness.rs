//! Due times that cannot start on time, with no option set.

use serde_json::json;
use xxl_e2e::mock::{Mock, ok};
use xxl_e2e::process::Signal;
use xxl_e2e::programs::HANDLERS;
use xxl_e2e::stock::Library;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, job_spec, let_clock_tick, open_gate};

fn daily_from(second: i64) -> serde_json::Value {
    json!({"fixedRate": "24h", "notBefore": time_of(second)})
}

#[test]
fn a_daily_job_runs_late_after_an_outage_and_so_does_an_at_that_has_just_passed() {
    let mut shop = Shop::open(1, 1);
    let (cluster, due) = (&shop.cluster, now_millis() / 1000 + 4);
    shop.job("daily", json!({"schedule": daily_from(due)}));
    cluster.wait_for_reason("xxljobs/daily", "Scheduled");
    shop.operators[0].process.end(Signal::SIGTERM);
    wait_until("the job to be over 30 s late", || {
        now_millis() / 1000 > due + 31
    });
    shop.operators[0].start_again();
    let last_run = |job: &str| {
        cluster.wait(job, "to end", |job| {
            job["status"]["lastRun"]["finishTime"].is_string()
        })["status"]["lastRun"]
            .clone()
    };
    assert_eq!(last_run("xxljobs/daily")["phase"], "Succeeded");

    shop.job(
        "recent",
        json!({"schedule": {"at": time_of(now_millis() / 1000 - 2)}}),
    );
    shop.job(
        "ancient",
        json!({"schedule": {"at": "2026-01-01T00:00:00Z"}}),
    );
    assert_eq!(
        ["xxljobs/recent", "xxljobs/ancient"].map(|job| last_run(job)["phase"].clone()),
        ["Succeeded", "Missed"]
    );
    assert_eq!(
        ["daily", "recent", "ancient"].map(|job| cluster.recorded(job).len()),
        [1, 1, 0]
    );
}

#[test]
fn a_job_that_waits_a_minute_for_an_endpoint_or_a_hung_run_is_late_and_alerts() {
    let (cluster, receiver) = (Cluster::start(), Mock::start(|_| ok()));
    std::fs::write(
        cluster.path("alerts.yaml"),
        format!(
            "channels: {{ops: {{type: Webhook, url: '{}'}}}}",
            receiver.url
        ),
    )
    .unwrap();
    let flag = format!("--alerts={}", cluster.path("alerts.yaml").display());
    let shop = Shop::in_full(cluster, 1, 1, &[&flag]);
    let (cluster, alert) = (&shop.cluster, json!({"channels": ["ops"]}));
    let token = cluster.executor("away", json!({"registry": {}}));
    cluster.create(
        "XxlJob",
        "starved",
        job_spec(
            "away",
            json!({"schedule": daily_from(now_millis() / 1000 + 3), "alert": alert}),
        ),
    );
    shop.job(
        "hung",
        json!({"schedule": {"fixedRate": "5s"}, "params": gate("go"), "alert": alert}),
    );
    let told = |event: &str| {
        let alerts = receiver
            .requests("/")
            .into_iter()
            .flat_map(|request| items(&request.json()["alerts"]).to_vec());
        alerts.filter(|alert| alert["event"] == event).count()
    };

    for (job, reason) in [
        ("xxljobs/starved", "NoEndpoints"),
        ("xxljobs/hung", "EarlierRun"),
    ] {
        let late = cluster.wait(job, "to be late", |job| {
            condition(job, "Late")["status"] == "True"
        });
        assert_eq!(condition(&late, "Late")["reason"], reason);
    }
    wait_until("both alerts", || told("Late") == 2);
    assert!(
        cluster.plugin(&["why", "hung"]).contains("hung is late")
            && cluster.plugin(&["status"]).contains("EarlierRun")
    );

    let _sidecar = cluster.sidecar("away", &token, &[&shop.operators[0].url], HANDLERS);
    open_gate(cluster, "go");
    wait_until("both recoveries", || told("Recovered") == 2);
    for job in ["xxljobs/starved", "xxljobs/hung"] {
        let status = cluster.wait(job, "to catch up", |job| {
            condition(job, "Late")["status"] == "False"
        })["status"]
            .clone();
        assert!(status["lastFailure"].is_null(), "{status}");
    }
    assert_eq!(
        (
            cluster.recorded("starved").len(),
            told("Late"),
            told("Failing")
        ),
        (1, 2, 0)
    );
}

#[test]
fn a_run_waits_while_the_application_behind_a_sidecar_restarts() {
    if tools::lacks("the test of a restarting upstream", Library::Go.toolchain()) {
        return;
    }
    let shop = Shop::open(1, 1);
    let (cluster, port) = (&shop.cluster, free_port());
    shop.job("clock", every_second());
    let token = cluster.executor("fronted", json!({"registry": {}}));
    let sidecar = cluster.sidecar(
        "fronted",
        &token,
        &[&shop.operators[0].url],
        &format!("upstream: http://127.0.0.1:{port}"),
    );
    let mut application =
        cluster.stock_executor(Library::Go, "fronted", &token, &sidecar.url, port);
    cluster.create(
        "XxlJob",
        "work",
        job_spec("fronted", json!({"handler": "work"})),
    );
    cluster.wait_for_endpoints("fronted", 1);
    application.process.end(Signal::SIGKILL);
    let request = cluster.request(json!({"job": "work"}));
    let_clock_tick(cluster, 3);
    let _application = cluster.stock_executor(Library::Go, "fronted", &token, &sidecar.url, port);
    assert_eq!(crate::phases(&cluster.outcome(&request)), ["Succeeded"]);
}
