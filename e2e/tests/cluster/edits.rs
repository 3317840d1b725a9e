//! Objects that are edited, deleted or restored while their jobs run or rest.

use serde_json::json;
use xxl_e2e::mock::{Mock, ok};
use xxl_e2e::process::Signal;
use xxl_e2e::*;

use crate::{Shop, every_second, job_spec, let_clock_tick};

#[test]
fn a_restored_trigger_or_at_does_not_run_again() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    shop.job("settle", json!({}));
    let request = cluster.request(json!({"job": "settle"}));
    cluster.outcome(&request);
    cluster.restore(&format!("xxltriggers/{request}"));
    let restored = cluster.outcome(&request);
    assert_eq!(
        (text(&restored["phase"]), cluster.recorded("settle").len()),
        ("Succeeded", 1)
    );

    shop.job(
        "once",
        json!({"schedule": {"at": time_of(now_millis() / 1000 - 2)}}),
    );
    cluster.wait("xxljobs/once", "to succeed", |job| {
        job["status"]["lastRun"]["phase"] == "Succeeded"
    });
    cluster.restore("xxljobs/once");
    cluster.wait_for_reason("xxljobs/once", "ScheduleEnded");
    let_clock_tick(cluster, 2);
    assert_eq!(cluster.recorded("once").len(), 1);
}

#[test]
fn an_edit_does_not_cut_a_rest_short() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("poll", json!({"schedule": {"fixedDelay": "24h"}}));
    let resting = cluster.wait("xxljobs/poll", "to rest", |job| {
        job["status"]["lastRun"]["phase"] == "Succeeded"
    });
    cluster.patch(
        "xxljobs/poll",
        json!({"spec": {"schedule": {"notAfter": "2100-01-01T00:00:00Z"}}}),
    );
    let edited = cluster.wait("xxljobs/poll", "to be seen", |job| {
        job["status"]["observedGeneration"] == 2
    });
    assert_eq!(
        (
            &edited["status"]["nextFireTime"],
            cluster.recorded("poll").len()
        ),
        (&resting["status"]["nextFireTime"], 1)
    );
}

#[test]
fn what_is_being_deleted_starts_nothing_while_a_finalizer_keeps_it() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    shop.job("doomed", every_second());
    shop.job(
        "daily",
        json!({"schedule": {"fixedRate": "24h"}, "params": "sleep 0.5"}),
    );
    let backfill =
        cluster.request(json!({"job": "daily", "backfill": {"from": "2025-01-01T00:00:00Z", "to": "2026-01-01T00:00:00Z"}}));
    cluster.wait_for_runs("daily", 1);
    for object in ["xxljobs/doomed", &format!("xxltriggers/{backfill}")] {
        cluster.patch(
            object,
            json!({"metadata": {"finalizers": ["example.com/keep"]}}),
        );
        cluster.delete(object);
    }
    let counts = || ["doomed", "daily"].map(|job| cluster.recorded(job).len());
    let_clock_tick(cluster, 2);
    let before = counts();
    let_clock_tick(cluster, 3);
    assert_eq!(counts(), before);
}

#[test]
fn the_shards_of_a_trigger_get_the_params_that_their_records_show() {
    let mut shop = Shop::in_full(Cluster::start(), 1, 0, &[]);
    let (cluster, executor) = (
        &shop.cluster,
        Mock::start(|request| {
            if request.path == "/idleBeat" {
                mock::HANG
            } else {
                ok()
            }
        }),
    );
    let token = cluster.executor("stock", json!({"addresses": [{"url": executor.url}]}));
    cluster.create(
        "XxlJob",
        "split",
        job_spec(
            "stock",
            json!({"route": "ShardingBroadcast", "shards": 3, "params": "before"}),
        ),
    );
    let request = cluster.request(json!({"job": "split"}));
    for shard in 0..3 {
        let sent = executor.wait_for("/run", shard + 1)[shard].json();
        assert_eq!(sent["executorParams"], "before");
        if shard == 1 {
            shop.operators[0].process.end(Signal::SIGTERM);
        }
        cluster.patch(
            "xxljobs/split",
            json!({"spec": {"params": format!("after {shard}")}}),
        );
        if shard == 1 {
            shop.operators[0].start_again();
        }
        cluster.wait("xxljobs/split", "to be seen", |job| {
            job["status"]["observedGeneration"] == shard + 2
        });
        post(
            &format!("{}/api/callback", shop.operators[0].url),
            &token,
            &json!([{"logId": sent["logId"], "handleCode": 200}]),
        );
    }
    cluster.outcome(&request);
    let recorded: Vec<_> = cluster
        .history("spec.job=split")
        .iter()
        .map(|run| run["spec"]["params"].clone())
        .collect();
    assert_eq!(recorded, ["before"; 3]);
}

#[test]
fn a_token_outlives_its_executor() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("settle", json!({}));
    // No garbage collector runs here; it would delete a Secret that has an owner.
    let owners = || cluster.get("secrets/orders-xxl-token")["metadata"]["ownerReferences"].clone();
    assert!(owners().is_null());
    let uid = &cluster.get("xxlexecutors/orders")["metadata"]["uid"];
    let owner = json!({"apiVersion": "xxljob.dev/v1alpha1", "kind": "XxlExecutor", "name": "orders", "uid": uid});
    cluster.patch(
        "secrets/orders-xxl-token",
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    wait_until("an earlier release's Secret to lose its owner", || {
        owners().is_null()
    });
    cluster.restore("xxlexecutors/orders");
    assert_eq!(
        (
            cluster.run_job("settle", "")["phase"].clone(),
            cluster.token_of("orders")
        ),
        (json!("Succeeded"), shop.token.clone())
    );
}
