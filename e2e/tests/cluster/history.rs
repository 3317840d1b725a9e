//! The aggregated API, and stores that are shared or broken.

use serde_json::json;
use xxl_e2e::database::Database;
use xxl_e2e::mock::{HANG, Mock};
use xxl_e2e::process::{Signal, run};
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, gate, let_clock_tick};

#[test]
fn runs_are_served_under_the_callers_own_rights_and_only_through_the_api_server() {
    let shop = Shop::in_full(Cluster::start(), 2, 1, &[]);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    shop.job("slow", json!({}));
    cluster.request(json!({"job": "slow", "params": format!("echo working; {}", gate("never"))}));
    let id = cluster.wait_for_runs("slow", 1)[0].id.to_string();
    wait_until("five successes", || {
        cluster
            .history("spec.job=clock,status.phase=Succeeded")
            .len()
            >= 5
    });

    let paged = cluster.kubectl(&[
        "get",
        "xxlruns",
        "--chunk-size=2",
        "--field-selector=spec.job=clock",
        "--output=name",
    ]);
    let listed: Vec<_> = paged
        .lines()
        .rev()
        .map(|name| name.rsplit('/').next().unwrap().parse::<u64>().unwrap())
        .collect();
    assert_eq!(
        listed[..5],
        cluster
            .recorded("clock")
            .iter()
            .map(|run| run.id)
            .collect::<Vec<_>>()[..5]
    );
    wait_until("the totals", || {
        cluster
            .kubectl(&[
                "get",
                "xxldailytotals",
                "--output=jsonpath={.items[0].succeeded}",
            ])
            .parse()
            .is_ok_and(|count: u32| count > 0)
    });

    cluster.kubectl(&["create", "namespace", "other"]);
    for namespace in ["default", "other"] {
        cluster.kubectl(&[
            "create",
            "serviceaccount",
            "viewer",
            "--namespace",
            namespace,
        ]);
        let account = format!("--serviceaccount={namespace}:viewer");
        cluster.kubectl(&[
            "create",
            "rolebinding",
            "viewer",
            "--clusterrole=xxl-operator-viewer",
            &account,
            "--namespace",
            namespace,
        ]);
    }
    let as_viewer = |namespace: &str, arguments: &[&str]| {
        let config = cluster.write_kubeconfig(
            namespace,
            cluster.port,
            &cluster.account_token(namespace, "viewer"),
        );
        run(
            cluster
                .plugin_command()
                .arg("--kubeconfig")
                .arg(config)
                .args(arguments),
            "",
        )
    };
    wait_until("the viewer to read the log", || {
        as_viewer("default", &["logs", &id]) == Ok("working\n".to_owned())
    });
    wait_until("the other viewer's own runs", || {
        as_viewer("other", &["runs", "-n", "other"]) == Ok(String::new())
    });
    assert!(
        as_viewer("other", &["logs", &id, "-n", "other"])
            .unwrap_err()
            .contains("not found")
    );
    for (viewer, arguments) in [
        ("default", &["kill", &id][..]),
        ("default", &["runs", "-A"]),
        ("other", &["runs"]),
        ("other", &["logs", &id]),
    ] {
        assert!(
            as_viewer(viewer, arguments)
                .unwrap_err()
                .contains("forbidden"),
            "{viewer} {arguments:?}"
        );
    }

    // The stranger's certificate is from the right authority, with the wrong name.
    let url = format!(
        "https://127.0.0.1:{}{}",
        shop.service.as_ref().unwrap().port(),
        cluster::path_of("xxlruns")
    );
    for (identity, status) in [
        (None, 401),
        (Some("stranger"), 401),
        (Some("front-proxy"), 200),
    ] {
        let mut client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true);
        if let Some(name) = identity {
            let pem = ["crt", "key"]
                .map(|part| std::fs::read(cluster.path(&format!("{name}.{part}"))).unwrap())
                .concat();
            client = client.identity(reqwest::Identity::from_pem(&pem).unwrap());
        }
        let request = client
            .build()
            .unwrap()
            .get(&url)
            .header("X-Remote-User", "admin")
            .header("X-Remote-Group", "system:masters");
        assert_eq!(request.send().unwrap().status(), status, "{identity:?}");
    }
    let peer = http()
        .post(format!("{}/xxl/peer", shop.operators[0].url))
        .json(&json!({"Log": 1}))
        .send()
        .unwrap();
    assert_eq!(peer.status(), 403);
    assert_eq!(
        cluster.get(&format!("xxlruns/{id}"))["status"]["phase"],
        "Running"
    );
}

#[test]
fn a_shared_database_outlives_the_replica_that_wrote_to_it() {
    let Some(database) = Database::postgres() else {
        return;
    };
    let mut shop = Shop::in_full(
        Cluster::start(),
        2,
        1,
        &[&format!("--history-url={}", database.url)],
    );
    shop.job("clock", every_second());
    let cluster = &shop.cluster;
    wait_until("three successes", || {
        cluster.history("status.phase=Succeeded").len() >= 3
    });
    let leader = cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);
    let runs = cluster.wait_for_runs("clock", cluster.recorded("clock").len() + 3);
    wait_until("every run", || {
        runs.iter().all(|run| {
            cluster.get(&format!("xxlruns/{}", run.id))["status"]["phase"] == "Succeeded"
        })
    });
}

#[test]
fn a_store_that_hangs_delays_no_trigger() {
    let (cluster, store) = (Cluster::start(), Mock::start(|_| HANG));
    let url = format!(
        "--history-url=postgres://xxl:hunter2@127.0.0.1:{}/xxl",
        store.listener.port
    );
    let operator = cluster.operator_with(cluster.port, &["--allow-cidr=127.0.0.1/32", &url]);
    let shop = Shop::staff(cluster, vec![operator], 1);
    shop.job("clock", every_second());
    wait_until("the history to wait", || {
        shop.operators[0]
            .process
            .output()
            .contains("cannot write the history")
    });
    assert_every_second_once(&shop.cluster.wait_for_runs("clock", 10));
    assert!(!shop.operators[0].process.output().contains("hunter2"));
}

/// Ends the job `clock`, and waits until the history and the totals have each of its runs once.
fn expect_whole_history_of_clock(cluster: &Cluster) {
    cluster.patch(
        "xxljobs/clock",
        json!({"spec": {"schedule": {"notAfter": time_of(now_millis() / 1000 + 2)}}}),
    );
    cluster.wait_for_reason("xxljobs/clock", "ScheduleEnded");
    let ran: Vec<_> = cluster
        .recorded("clock")
        .iter()
        .rev()
        .map(|run| run.id.to_string())
        .collect();
    let stored = || cluster.history("spec.job=clock,status.phase=Succeeded");
    wait_until("every run", || {
        stored()
            .iter()
            .map(|run| text(&run["metadata"]["name"]))
            .eq(&ran)
    });
    wait_until("the totals", || {
        cluster.totals("clock")[0] >= ran.len() as u64
    });
    assert_eq!(cluster.totals("clock"), [ran.len() as u64, 0, 0]);
}

#[test]
fn history_outlives_a_rollout_and_the_loss_of_either_replica() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 0, &[]);
    let (cluster, service) = (&shop.cluster, shop.service.as_ref().unwrap());
    let port_of = |operator: &Operator| operator.url.rsplit(':').next().unwrap().parse().unwrap();
    let admin = proxy::Proxy::to(shop.operators.iter().map(port_of).collect());
    let sidecar = cluster.sidecar(
        "orders",
        &shop.token,
        &[&format!("http://127.0.0.1:{}", admin.port())],
        programs::HANDLERS,
    );
    shop.job("settle", json!({}));
    let failure = cluster.run_job("settle", "echo overdrawn; exit 3")["runs"][0]["id"].to_string();
    shop.job("clock", every_second());

    for (signal, takes_leader) in [
        (Signal::SIGTERM, false),
        (Signal::SIGTERM, true),
        (Signal::SIGKILL, true),
        (Signal::SIGKILL, false),
    ] {
        let_clock_tick(cluster, 2);
        let victim = usize::from((cluster.leader(&shop.operators) == 1) == takes_leader);
        let mut old = shop.operators.remove(victim);
        // A rollout starts the new pod first.
        if signal == Signal::SIGKILL {
            old.process.end(signal);
        }
        shop.operators
            .push(cluster.operator_behind(service, cluster.port, &[]));
        admin.add_backend(port_of(&shop.operators[1]));
        if signal == Signal::SIGTERM {
            old.process.end(signal);
        }
    }
    expect_whole_history_of_clock(cluster);
    std::fs::remove_dir_all(sidecar.data.join("logs")).unwrap();
    assert!(cluster.plugin(&["logs", &failure]).contains("overdrawn"));
    assert_eq!(cluster.totals("settle"), [0, 1, 0]);
}

#[test]
fn runs_wait_for_a_database_that_is_read_only() {
    let Some(database) = Database::postgres() else {
        return;
    };
    let shop = Shop::in_full(
        Cluster::start(),
        1,
        1,
        &[&format!("--history-url={}", database.url)],
    );
    shop.job("clock", every_second());
    wait_until("a stored run", || {
        !shop.cluster.history("status.phase=Succeeded").is_empty()
    });
    database.set_postgres_read_only(true);
    wait_until("a refusal", || {
        shop.operators[0]
            .process
            .output()
            .contains("cannot write the history")
    });
    let_clock_tick(&shop.cluster, 5);
    database.set_postgres_read_only(false);
    expect_whole_history_of_clock(&shop.cluster);
}

#[test]
fn history_resumes_in_a_database_that_is_created_again() {
    let Some(database) = Database::postgres() else {
        return;
    };
    let flag = format!("--history-url={}", database.url);
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[&flag]);
    let cluster = &shop.cluster;
    shop.job("settle", json!({}));
    cluster.run_job("settle", "true before");
    wait_until("the first run", || cluster.totals("settle") == [1, 0, 0]);
    database.recreate_postgres();
    cluster.run_job("settle", "true after");
    wait_until("the second run", || {
        let runs = cluster.history("spec.job=settle");
        runs.iter()
            .map(|run| text(&run["spec"]["params"]))
            .eq(["true after"])
    });
}
