//! A sidecar under a burst, short of files or disk, or killed.

use std::process::Command;

use serde_json::{Value, json};
use xxl_e2e::mock::{Mock, ok};
use xxl_e2e::process::{Signal, succeed};
use xxl_e2e::programs::{HANDLERS, Workshop};
use xxl_e2e::*;

use crate::Shop;
use crate::sidecar::{TOKEN, call, log, result, run};

#[test]
fn a_burst_of_commands_starts_bit_by_bit_within_the_limit_on_open_files() {
    const RUNS: u64 = 1500;
    if tools::lacks("the test of a burst", &["prlimit", "flock"]) {
        return;
    }
    let (shop, admin) = (Workshop::new(), Mock::start(|_| ok()));
    let wrapper = shop.path("xxl-sidecar");
    let script = format!(
        "#!/bin/sh\nexec prlimit --nofile=512:1024 {} \"$@\"\n",
        tools::built("xxl-sidecar").display()
    );
    std::fs::write(shop.path("script"), script).unwrap();
    // By another process, so that no child of ours holds it open for writing when it is run.
    succeed(
        Command::new("install")
            .arg(shop.path("script"))
            .arg(wrapper),
    );
    *shop.release.lock() = Some(shop.path(""));
    let sidecar = shop.sidecar("orders", TOKEN, &[&admin.url], HANDLERS);
    let lock = std::fs::File::create(shop.path("lock")).unwrap();
    lock.lock().unwrap();

    let params = "ulimit -n; exec flock -s lock true";
    let request = |id| json!({"jobId": id, "logId": id, "executorHandler": "record", "executorParams": params, "glueType": "BEAN"});
    let runs: Vec<Value> = (1..=RUNS).map(request).collect();
    let instance = call(&sidecar, "beat", json!({}))["sidecar"]["instance"].clone();
    let states = call(
        &sidecar,
        "xxl/run",
        json!({"instance": instance, "runs": runs}),
    );
    let started = items(&states["runs"])
        .iter()
        .filter(|state| *state == "running");
    assert!((1..100).contains(&started.count()));
    // More than the soft limit has room for.
    wait_until("many to start", || shop.all_recorded().len() >= 250);
    assert_eq!(call(&sidecar, "beat", json!({}))["code"], 200);

    drop(lock);
    wait_until("all to end", || {
        sidecar.metric("xxl_sidecar_runs_total") == RUNS as f64
    });
    assert_eq!(
        sidecar.metric("xxl_sidecar_runs_total{phase=\"Succeeded\"}"),
        RUNS as f64
    );
    assert_eq!(log(&sidecar, 1, 1)["logContent"], "512\n");
}

#[test]
fn what_a_killed_sidecars_commands_left_running_ends_before_it_serves_again() {
    for is_wiped in [false, true] {
        let (shop, admin) = (Workshop::new(), Mock::start(|_| ok()));
        let mut sidecar = shop.sidecar("orders", TOKEN, &[&admin.url], HANDLERS);
        let is_locked =
            |name| std::fs::File::open(shop.path(name)).is_ok_and(|file| file.try_lock().is_err());
        run(
            &sidecar,
            1,
            1,
            "record",
            "setsid flock work sleep 600 & wait",
        );
        wait_until("the work to begin", || is_locked("work"));
        sidecar.process.end(Signal::SIGKILL);
        assert!(is_locked("work"));
        if is_wiped {
            std::fs::remove_dir_all(&sidecar.data).unwrap();
        }
        sidecar.start_again();
        assert!(!is_locked("work"));
        if !is_wiped {
            assert_eq!(result(&admin, 1)["xxl"]["ending"], "Lost");
        }
    }
}

#[test]
fn a_sidecar_with_a_full_disk_leaves_the_routing_and_the_run_waits() {
    if tools::lacks("the test of a full disk", &["prlimit"]) {
        return;
    }
    let shop = Shop::open(1, 1);
    let (cluster, sidecar) = (&shop.cluster, &shop.sidecars[0]);
    let limit = |size: &str| {
        let process = format!("--pid={}", sidecar.process.id());
        succeed(Command::new("prlimit").args([process, format!("--fsize={size}:")]))
    };
    shop.job("settle", json!({}));
    limit("100");
    let request = cluster.request(json!({"job": "settle"}));
    cluster.wait("xxlexecutors/orders", "to say why", |executor| {
        text(&condition(executor, "Ready")["message"])
            .contains("cannot record runs in its data folder")
    });
    limit("unlimited");
    assert_eq!(cluster.outcome(&request)["phase"], "Succeeded");
    assert_eq!(cluster.recorded("settle").len(), 1);
}
