//! What users are told about manifests that are wrong.

use serde_json::{Value, json};
use xxl_e2e::*;

use crate::{Shop, every_second, job_spec};

#[test]
fn the_schema_refuses_what_it_can_and_fills_in_defaults() {
    let cluster = Cluster::start();
    let job = |fields: Value| ("XxlJob", job_spec("orders", fields));
    let range = |from, to| json!({"job": "a", "backfill": {"from": from, "to": to}});
    let cases = [
        (
            job(json!({"timeout": "1d"})),
            job(json!({"timeout": "1h30m"})),
            "like 90s",
        ),
        (
            job(json!({"schedule": {}})),
            job(json!({"schedule": {"cron": "@daily"}})),
            "exactly one of cron",
        ),
        (
            job(json!({"schedule": {"fixedDelay": "1s", "jitter": "5s"}})),
            job(json!({"schedule": {"fixedDelay": "1s", "jitter": "0s"}})),
            "jitter",
        ),
        (
            job(json!({"schedule": {"at": "tomorrow"}})),
            job(json!({"schedule": {"at": "2030-01-01T00:00:00+08:00"}})),
            "date-time",
        ),
        (
            job(json!({"shards": 2})),
            job(json!({"shards": 2, "route": "ShardingBroadcast"})),
            "needs route",
        ),
        (
            job(json!({"route": "ROUND"})),
            job(json!({"route": "Random"})),
            "RoundRobin",
        ),
        (
            job(json!({"script": {"language": "Shell", "source": "true"}})),
            job(json!({})),
            "exactly one of handler and script",
        ),
        (
            ("XxlExecutor", json!({"port": 0})),
            ("XxlExecutor", json!({"port": "xxl"})),
            "1 to 65535",
        ),
        (
            ("XxlExecutor", json!({"addresses": [{"url": "vm:9999"}]})),
            ("XxlExecutor", json!({"addresses": [{"url": "http://vm"}]})),
            "http://",
        ),
        (
            ("XxlExecutor", json!({"sidecar": {"handlers": {"a": {}}}})),
            (
                "XxlExecutor",
                json!({"sidecar": {"handlers": {"a": {"exec": {"command": ["true"]}}}}}),
            ),
            "exactly one of exec",
        ),
        (
            (
                "XxlTrigger",
                range("2026-01-02T00:00:00Z", "2026-01-01T00:00:00Z"),
            ),
            (
                "XxlTrigger",
                range("2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"),
            ),
            "must not be after",
        ),
    ];
    for (number, ((kind, wrong), (_, right), hint)) in cases.into_iter().enumerate() {
        let refusal = cluster.try_create(kind, "wrong", wrong).unwrap_err();
        assert!(refusal.contains(hint), "{refusal}");
        cluster.create(kind, &format!("right-{number}"), right);
    }
    let edit = cluster.call(
        reqwest::Method::PATCH,
        &cluster::path_of("xxltriggers/right-10"),
        Some(json!({"spec": {"params": "x"}})),
    );
    assert!(edit.unwrap_err().contains("cannot be changed"));

    let job = cluster.get("xxljobs/right-0");
    assert_eq!(job["spec"]["misfire"], json!({"strategy": "DoNothing"}));
    assert_eq!(
        (&job["spec"]["route"], &job["spec"]["retry"]["maxBackoff"]),
        (&json!("RoundRobin"), &json!("10m"))
    );
    assert_eq!(job["status"]["observedGeneration"], -1);
    wait_until("the manual", || {
        process::run(
            cluster
                .kubectl_command()
                .args(["explain", "xj.spec.schedule.cron"]),
            "",
        )
        .is_ok_and(|page| page.contains("Quartz"))
    });
}

#[test]
fn a_wrong_job_names_its_field_and_delays_no_other() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job(
        "clock",
        json!({"schedule": every_second()["schedule"], "jobId": 7}),
    );
    cluster.wait_for_runs("clock", 2);
    cluster.create("XxlExecutor", "strict", json!({}));
    let script = json!({"executor": "strict", "handler": null, "script": {"language": "Shell", "source": "true"}});
    for (name, fields, reason, hint) in [
        (
            "cron",
            json!({"schedule": {"cron": "0 0 25 * * ?"}}),
            "InvalidCron",
            "spec.schedule.cron",
        ),
        (
            "zone",
            json!({"schedule": {"cron": "@daily", "timeZone": "Beijing"}}),
            "InvalidTimeZone",
            "Asia/Shanghai",
        ),
        (
            "rate",
            json!({"schedule": {"fixedRate": "500ms"}}),
            "InvalidDuration",
            "spec.schedule.fixedRate",
        ),
        (
            "orphan",
            json!({"executor": "later"}),
            "ExecutorNotFound",
            "spec.executor",
        ),
        (
            "typo",
            json!({"handler": "recrod"}),
            "HandlerNotFound",
            "they have: record",
        ),
        ("twin", json!({"jobId": 7}), "JobIdClash", "clock"),
        ("script", script, "ScriptsNotAllowed", "allowScripts"),
        (
            "ping",
            json!({"children": [{"name": "pong"}]}),
            "ChildNotFound",
            "pong",
        ),
        (
            "pong",
            json!({"children": [{"name": "ping"}]}),
            "ChildCycle",
            "pong -> ping -> pong",
        ),
    ] {
        shop.job(name, fields);
        let message = cluster.wait_for_reason(&format!("xxljobs/{name}"), reason);
        assert!(message.contains(hint), "{message}");
        assert_eq!(
            condition(&cluster.get(&format!("xxljobs/{name}")), "Ready")["status"],
            "False"
        );
    }
    cluster.wait_for_reason("xxljobs/ping", "ChildCycle");
    wait_until("an Event", || {
        items(&cluster.get("events")["items"])
            .iter()
            .any(|event| event["reason"] == "InvalidCron")
    });

    // An object stored under a looser schema, as another release might leave one.
    let loosen = r#"[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/blockScope/enum"}]"#;
    cluster.kubectl(&[
        "patch",
        "crd",
        "xxljobs.xxljob.dev",
        "--type=json",
        "--patch",
        loosen,
    ]);
    wait_until("the looser schema", || {
        cluster
            .try_create(
                "XxlJob",
                "alien",
                job_spec("orders", json!({"blockScope": "Galaxy"})),
            )
            .is_ok()
    });
    assert!(
        cluster
            .wait_for_reason("xxljobs/alien", "Unreadable")
            .contains("Galaxy")
    );
    assert!(shop.operators[0].process.output().contains("alien"));

    cluster.create("XxlExecutor", "later", json!({}));
    cluster.patch("xxljobs/pong", json!({"spec": {"children": null}}));
    cluster.patch("xxljobs/alien", json!({"spec": {"blockScope": "Cluster"}}));
    cluster.patch("xxljobs/twin", json!({"spec": {"jobId": 8}}));
    for job in ["orphan", "ping", "pong", "alien", "twin"] {
        cluster.wait_for_reason(&format!("xxljobs/{job}"), "Unscheduled");
    }
    let count = cluster.recorded("clock").len();
    programs::assert_every_second_once(&cluster.wait_for_runs("clock", count + 1));
}
