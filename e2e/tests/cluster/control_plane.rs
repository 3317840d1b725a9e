//! An API server that is slow, that refuses watches, or whose etcd is restored.

use serde_json::json;
use xxl_e2e::cluster::SYSTEM;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, let_clock_tick, wait_for_event};

fn last_due(cluster: &Cluster, job: &str) -> i64 {
    cluster.recorded(job).last().map_or(0, |run| run.due)
}

fn wait_for_the_present(cluster: &Cluster) -> i64 {
    let now = now_millis() / 1000;
    wait_until("the clock to catch up", || last_due(cluster, "clock") > now);
    now
}

#[test]
fn firing_goes_on_while_each_write_takes_three_seconds() {
    let shop = Shop::open(2, 1);
    let cluster = &shop.cluster;
    let lease_seconds = || {
        let lease = cluster.get(&format!("{SYSTEM}:leases/xxl-operator"));
        lease["spec"]["leaseDurationSeconds"].as_i64().unwrap()
    };
    shop.job(
        "clock",
        json!({"schedule": {"fixedRate": "1s"}, "misfire": {"after": "1h"}}),
    );
    let_clock_tick(cluster, 2);
    cluster.with_slow_writes(3, || {
        wait_until("the Lease to stretch", || lease_seconds() > 8);
        wait_for_the_present(cluster);
    });
    wait_until("the Lease to shrink", || lease_seconds() == 4);
    wait_for_the_present(cluster);
    assert_every_second_once(&cluster.recorded("clock"));
}

#[test]
fn a_leader_that_may_not_watch_stops_and_gives_way() {
    let cluster = Cluster::start();
    let account = format!("--serviceaccount={SYSTEM}:blind");
    cluster.kubectl(&["-n", SYSTEM, "create", "serviceaccount", "blind"]);
    cluster.kubectl(&[
        "-n",
        SYSTEM,
        "create",
        "rolebinding",
        "blind",
        "--role=xxl-operator",
        &account,
    ]);
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "blind",
        "--clusterrole=xxl-operator",
        &account,
    ]);
    let token = cluster.account_token(SYSTEM, "blind");
    let blind = cluster.operator_as(SYSTEM, &token, cluster.port, &["--allow-cidr=127.0.0.1/32"]);
    wait_until("it to lead", || blind.metric("xxl_leader") == 1.0);
    let operators = vec![blind, cluster.operator()];
    let shop = Shop::staff(cluster, operators, 1);
    let cluster = &shop.cluster;
    for job in ["clock", "suspended", "deleted"] {
        shop.job(job, every_second());
    }
    cluster.wait_for_runs("deleted", 1);

    cluster.kubectl(&["delete", "clusterrolebinding", "blind"]);
    wait_until("its watch of jobs to end", || {
        shop.operators[0].metric("xxl_watch_errors_total{resource=\"xxljobs\"}") > 0.0
    });
    let edited = now_millis() / 1000;
    cluster.patch("xxljobs/suspended", json!({"spec": {"suspend": true}}));
    cluster.delete("xxljobs/deleted");
    wait_until("the standby to lead", || {
        shop.operators[1].metric("xxl_leader") == 1.0
    });
    wait_for_event(cluster, SYSTEM, "WatchesBehind");
    wait_for_the_present(cluster);
    for job in ["suspended", "deleted"] {
        assert!(last_due(cluster, job) <= edited + 30, "{job}");
    }
    assert_every_second_once(&cluster.recorded("clock"));
    assert!(shop.operators[0].metric("xxl_watch_lag_seconds") > 20.0);
}

#[test]
fn after_a_restore_of_etcd_jobs_are_as_it_has_them() {
    let mut shop = Shop::open(1, 1);
    shop.job(
        "clock",
        json!({"schedule": {"fixedRate": "1s"}, "misfire": {"after": "1h"}}),
    );
    shop.job(
        "edited",
        json!({"schedule": {"fixedRate": "1s"}, "params": "true before"}),
    );
    let_clock_tick(&shop.cluster, 2);
    shop.cluster.snapshot_etcd();
    shop.job("later", every_second());
    // So that the restored etcd takes long to reach these revisions again.
    for number in 0..300 {
        shop.cluster.patch(
            "xxljobs/edited",
            json!({"spec": {"params": format!("true {number}")}}),
        );
    }
    shop.cluster.wait_for_runs("later", 3);
    shop.cluster.restore_etcd();

    let cluster = &shop.cluster;
    wait_for_event(cluster, SYSTEM, "ListingAfresh");
    let restored = wait_for_the_present(cluster);
    let params = || cluster.recorded("edited").pop().unwrap().params;
    wait_until("the restored params", || params() == "true before");
    cluster.patch("xxljobs/edited", json!({"spec": {"params": "true after"}}));
    wait_until("the new params", || params() == "true after");
    cluster.wait("xxljobs/edited", "to show the edit", |job| {
        job["status"]["observedGeneration"] == 2
    });
    assert!(last_due(cluster, "later") <= restored);
    assert_every_second_once(&cluster.recorded("clock"));
}

#[test]
fn a_replica_that_cannot_read_the_ledger_is_not_ready() {
    let mut shop = Shop::open(2, 0);
    let (cluster, ledger) = (&shop.cluster, format!("{SYSTEM}:xxlledgers/xxl-operator"));
    let leader = cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);
    cluster.patch(&ledger, json!({"spec": {"format": 99}}));
    let other = &shop.operators[1 - leader];
    wait_until("it to be unready", || !other.is_ready());
    assert!(wait_for_event(cluster, SYSTEM, "LedgerUnreadable").contains("format 99"));
    cluster.patch(&ledger, json!({"spec": {"format": 2}}));
    wait_until("it to be ready again", || other.is_ready());
}
