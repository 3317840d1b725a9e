//! Routes, overlap, shards, children, scripts and requests, through real sidecars.

use std::collections::BTreeSet;

use serde_json::json;
use xxl_e2e::process::Signal;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, open_gate, phases};

#[test]
fn every_route_reaches_the_endpoints_it_should() {
    let shop = Shop::open(1, 3);
    let cluster = &shop.cluster;
    let mut ports: Vec<_> = shop
        .sidecars
        .iter()
        .map(|sidecar| u64::from(sidecar.port))
        .collect();
    ports.sort();
    let routes = [
        "First",
        "Last",
        "RoundRobin",
        "Random",
        "ConsistentHash",
        "LeastFrequentlyUsed",
        "LeastRecentlyUsed",
        "Failover",
        "ShardingBroadcast",
    ];
    for route in routes {
        shop.job(
            &route.to_lowercase(),
            json!({"route": route, "schedule": every_second()["schedule"]}),
        );
    }
    shop.job(
        "busyover",
        json!({"route": "BusyOver", "blockScope": "Executor", "params": gate("never"), "schedule": every_second()["schedule"]}),
    );
    let used = |route: &str| {
        cluster.wait_for_runs(&route.to_lowercase(), 3)[..3]
            .iter()
            .map(|run| run.sidecar)
            .collect::<BTreeSet<_>>()
    };
    for (route, port) in [
        ("First", ports[0]),
        ("Failover", ports[0]),
        ("Last", ports[2]),
    ] {
        assert_eq!(used(route), [port].into(), "{route}");
    }
    for route in [
        "RoundRobin",
        "LeastFrequentlyUsed",
        "LeastRecentlyUsed",
        "ShardingBroadcast",
        "BusyOver",
    ] {
        assert_eq!(used(route).len(), 3, "{route}");
    }
    assert_eq!(used("ConsistentHash").len(), 1);
    // No other route both reaches every endpoint and chooses one twice in a row.
    wait_until("Random to go everywhere, and to repeat itself", || {
        let chosen: Vec<_> = cluster
            .recorded("random")
            .iter()
            .map(|run| run.sidecar)
            .collect();
        chosen.iter().collect::<BTreeSet<_>>().len() == 3
            && chosen.windows(2).any(|pair| pair[0] == pair[1])
    });
    cluster.wait("xxljobs/busyover", "to find all busy", |job| {
        job["status"]["lastFailure"]["reason"] == "AllBusy"
    });
}

#[test]
fn overlap_rules_hold_across_pods_and_a_change_of_leader() {
    let mut shop = Shop::open(2, 2);
    let cluster = &shop.cluster;
    let mut firsts = Vec::new();
    for (job, strategy, scope, route) in [
        ("serial", "SerialExecution", "Cluster", "RoundRobin"),
        ("discard", "DiscardLater", "Cluster", "RoundRobin"),
        ("cover", "CoverEarly", "Cluster", "RoundRobin"),
        ("local-discard", "DiscardLater", "Executor", "First"),
        ("local-cover", "CoverEarly", "Executor", "First"),
        ("parallel", "DiscardLater", "Executor", "LeastRecentlyUsed"),
    ] {
        shop.job(
            job,
            json!({"blockStrategy": strategy, "blockScope": scope, "route": route}),
        );
        firsts.push(cluster.request(json!({"job": job, "params": gate("go")})));
        cluster.wait_for_runs(job, 1);
    }
    assert_eq!(cluster.run_job("parallel", "")["phase"], "Succeeded");
    let leader = cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);

    let queued = cluster.request(json!({"job": "serial", "params": "[ -e go ]"}));
    for (job, phase) in [
        ("discard", "Skipped"),
        ("cover", "Succeeded"),
        ("local-discard", "Skipped"),
        ("local-cover", "Succeeded"),
    ] {
        assert_eq!(cluster.run_job(job, "")["phase"], phase, "{job}");
    }
    assert_eq!(cluster.recorded("serial").len(), 1);
    open_gate(cluster, "go");
    assert_eq!(cluster.outcome(&queued)["phase"], "Succeeded");
    let endings: Vec<_> = firsts
        .iter()
        .map(|request| cluster.outcome(request)["phase"].clone())
        .collect();
    assert_eq!(
        endings,
        [
            "Succeeded",
            "Succeeded",
            "Killed",
            "Succeeded",
            "Killed",
            "Succeeded"
        ]
    );
}

#[test]
fn shards_retries_children_timeouts_and_scripts() {
    let shop = Shop::open(1, 3);
    let cluster = &shop.cluster;
    shop.job("report", json!({}));
    let children = json!([{"name": "report"}]);
    shop.job(
        "split",
        json!({"route": "ShardingBroadcast", "shards": 8, "retry": {"limit": 1, "backoff": "100ms"}, "children": children}),
    );
    let status = cluster.run_job("split", "[ $XXL_SHARD_INDEX/$XXL_ATTEMPT != 5/1 ]");
    let mut shards: Vec<_> = cluster
        .recorded("split")
        .iter()
        .map(|run| (run.shard, run.total))
        .collect();
    shards.sort();
    assert_eq!(
        (text(&status["phase"]), shards),
        (
            "Succeeded",
            [0, 1, 2, 3, 4, 5, 5, 6, 7].map(|shard| (shard, 8)).into()
        )
    );
    cluster.wait("xxljobs/report", "to succeed", |job| {
        job["status"]["lastRun"]["phase"] == "Succeeded"
    });

    assert_eq!(
        cluster.run_job(
            "split",
            "[ $XXL_SHARD_INDEX != 2 ] || { echo 余额不足; exit 3; }"
        )["phase"],
        "Failed"
    );
    let job = cluster.wait("xxljobs/split", "to fail", |job| {
        condition(job, "Failing")["status"] == "True"
    });
    assert_eq!(
        job["status"]["lastRun"]["message"],
        "1 of 8 shards did not succeed; shard 2: exit code 3: 余额不足"
    );
    assert_eq!(cluster.recorded("report").len(), 1);

    shop.job(
        "slow",
        json!({"timeout": "1s", "retry": {"limit": 1, "backoff": "100ms"}}),
    );
    assert_eq!(
        phases(&cluster.run_job("slow", "sleep 600")),
        ["TimedOut", "TimedOut"]
    );

    let script = |word: &str| json!({"language": "Shell", "source": format!("echo \"{word} $1 $2/$3\" >>script.txt\r\nexit 0\r\n")});
    shop.job("glue", json!({"handler": null, "script": script("first")}));
    assert_eq!(
        cluster.run_job("glue", "a b; $(reboot)")["phase"],
        "Succeeded"
    );
    cluster.patch(
        "xxljobs/glue",
        json!({"spec": {"script": script("second")}}),
    );
    cluster.wait("xxljobs/glue", "to be seen", |job| {
        job["status"]["observedGeneration"] == 2
    });
    cluster.run_job("glue", "");
    assert_eq!(
        std::fs::read_to_string(cluster.path("script.txt")).unwrap(),
        "first a b; $(reboot) 0/1\nsecond  0/1\n"
    );
}

#[test]
fn a_request_is_one_trigger() {
    let mut shop = Shop::open(2, 1);
    let cluster = &shop.cluster;
    shop.job(
        "settle",
        json!({"suspend": true, "params": "true usual", "schedule": {"cron": "0 0 2 * * ?", "timeZone": "Asia/Shanghai"}}),
    );
    let manifest = "apiVersion: xxljob.dev/v1alpha1\nkind: XxlTrigger\nmetadata: {name: again}\nspec: {job: settle}";
    for _ in 0..2 {
        cluster.try_apply(manifest).unwrap();
        cluster.kubectl(&[
            "wait",
            "--for=condition=Complete",
            "xxltrigger/again",
            "--timeout=60s",
        ]);
    }
    let brief = cluster.request(json!({"job": "settle", "params": "", "ttl": "1s"}));
    cluster.wait(
        &format!("xxltriggers/{brief}"),
        "to be deleted",
        |trigger| trigger.is_null(),
    );
    assert_eq!(
        cluster
            .recorded("settle")
            .iter()
            .map(|run| &*run.params)
            .collect::<Vec<_>>(),
        ["true usual", ""]
    );

    let range = json!({"from": "2026-01-01T00:00:00+08:00", "to": "2026-01-05T02:00:00+08:00"});
    let backfill =
        cluster.request(json!({"job": "settle", "backfill": range, "params": gate("go")}));
    cluster.wait_for_runs("settle", 3);
    let leader = cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);
    open_gate(cluster, "go");
    assert_eq!(cluster.outcome(&backfill)["succeeded"], 5);
    let days: Vec<_> = (1..=5)
        .map(|day| second_of(&format!("2026-01-0{day}T02:00:00+08:00")))
        .collect();
    assert_eq!(
        cluster.recorded("settle")[2..]
            .iter()
            .map(|run| run.due)
            .collect::<Vec<_>>(),
        days
    );

    let too_long =
        cluster.request(json!({"job": "settle", "backfill": {"from": "2020-01-01T00:00:00Z", "to": "2026-01-01T00:00:00Z"}}));
    assert!(text(&cluster.outcome(&too_long)["conditions"][0]["message"]).contains("over 1000"));

    cluster.patch("xxlexecutors/orders", json!({"spec": {"suspend": true}}));
    cluster.wait_for_reason("xxlexecutors/orders", "Suspended");
    shop.job("clock", every_second());
    cluster.wait("xxljobs/clock", "to be skipped", |job| {
        job["status"]["lastRun"]["reason"] == "ExecutorSuspended"
    });
    assert!(cluster.recorded("clock").is_empty());
}
