use std::os::unix::process::CommandExt;

use serde_json::{Value, json};
use xxl_e2e::process::{Process, Signal};
use xxl_e2e::*;

use crate::{Shop, assert_has, gate, open_gate};

#[test]
fn a_failure_is_explained_and_repeated_after_its_sidecar_and_leader_have_gone() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 2, &[]);
    let cluster = &shop.cluster;
    let due = time_of(now_millis() / 1000 + 5);
    let params =
        r"echo opening the books; printf '\033[2J'; [ -e fixed ] || { echo 余额不足; exit 3; }";
    shop.job(
        "settle",
        json!({"schedule": {"at": due}, "params": params, "route": "First"}),
    );
    let run = cluster.wait_for_runs("settle", 1).remove(0);
    let (id, leader) = (run.id.to_string(), cluster.leader(&shop.operators));
    wait_until("the failure", || {
        cluster.history("status.failed=true").len() == 1
    });
    shop.sidecars
        .iter_mut()
        .find(|sidecar| u64::from(sidecar.port) == run.sidecar)
        .unwrap()
        .process
        .end(Signal::SIGTERM);
    shop.operators[leader].process.end(Signal::SIGTERM);
    cluster.leader(&shop.operators);

    assert_has(
        &cluster.kubectl(&["get", "xxlruns", "-l", "xxljob.dev/job=settle"]),
        &["PHASE", &id, "Failed", "ExitCode"],
    );
    assert_has(
        &cluster.plugin(&["runs", "--failed", "--since=1h", "-A", "-o", "wide"]),
        &["NAMESPACE", &id, "exit code 3"],
    );
    for subject in [&id, "settle"] {
        assert_has(
            &cluster.plugin(&["logs", subject]),
            &["opening the books", "余额不足"],
        );
    }
    for at in [&[][..], &["--at", &due]] {
        let story = cluster.plugin(&[&["why", "settle"], at].concat());
        assert_has(
            &story,
            &[
                &format!("Run {id} failed"),
                "exit code 3",
                "| opening the books",
                &format!("rerun {id}"),
            ],
        );
        assert!(!story.contains('\x1b'));
    }
    assert_has(
        &cluster.plugin(&["why", "settle", "--at", "2026-01-01 02:00"]),
        &["is not a due time"],
    );
    cluster.wait("xxljobs/settle", "to show the failure", |job| {
        condition(job, "Failing")["status"] == "True"
    });
    assert_has(
        &cluster.plugin(&["status"]),
        &[
            &shop.operators[1 - leader].url,
            "1 failing",
            "settle",
            "exit code 3",
        ],
    );

    assert_has(
        &cluster
            .try_plugin(&["trigger", "settle", "--wait"])
            .unwrap_err(),
        &["ended as Failed", "exit code 3"],
    );
    open_gate(cluster, "fixed");
    assert_has(
        &cluster.plugin(&["trigger", "settle", "-f"]),
        &["opening the books", "succeeded"],
    );
    assert_eq!(cluster.recorded("settle").len(), 3);
}

#[test]
fn jobs_are_followed_killed_suspended_foreseen_and_backfilled() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    cluster.create(
        "XxlCalendar",
        "workdays",
        json!({"exclude": ["2026-01-06"]}),
    );
    shop.job("daily", json!({"schedule": {"cron": "0 0 2 * * ?", "timeZone": "Asia/Shanghai", "calendar": "workdays"}}));
    assert_eq!(
        cluster.plugin(&["suspend", "daily"]),
        "xxljob/daily suspended\n"
    );
    cluster.wait_for_reason("xxljobs/daily", "Suspended");
    assert_has(
        &cluster.plugin(&["why", "daily"]),
        &["is suspended", "no run"],
    );
    assert_has(
        &cluster.plugin(&["why", "daily", "--at", "2026-01-06 02:00"]),
        &["day off"],
    );
    assert_has(
        &cluster.plugin(&["why", "daily", "--at", "2026-01-07 02:00"]),
        &["did not exist yet"],
    );

    let times: Value = cluster
        .plugin(&[
            "next",
            "daily",
            "--after=2026-01-03",
            "--count=2",
            "-o",
            "json",
        ])
        .parse()
        .unwrap();
    assert_eq!(
        times,
        json!(["2026-01-04T18:00:00Z", "2026-01-06T18:00:00Z"])
    );
    assert_has(
        &cluster.plugin(&["backfill", "daily", "--from=2026-01-03", "--to=2026-01-07"]),
        &["2 of 2 due times succeeded"],
    );
    assert_eq!(
        json!(
            cluster
                .recorded("daily")
                .iter()
                .map(|run| time_of(run.due))
                .collect::<Vec<_>>()
        ),
        times
    );

    cluster.plugin(&[
        "trigger",
        "daily",
        "--params",
        &format!("echo first; {}; echo second; sleep 600", gate("go")),
    ]);
    let id = cluster.wait_for_runs("daily", 3)[2].id.to_string();
    let mut follow = cluster.plugin_command();
    follow.args(["logs", "-f", &id]);
    let mut follow = Process::start(follow, &cluster.path("follow.log"));
    wait_until("the first line", || follow.output() == "first\n");
    open_gate(cluster, "go");
    wait_until("the second line", || follow.output() == "first\nsecond\n");
    cluster.plugin(&["kill", &id]);
    assert!(wait_for("the log to end", || follow.exit_status()).success());
    assert_eq!(
        cluster.get(&format!("xxlruns/{id}"))["status"]["phase"],
        "Killed"
    );

    for (arguments, cause) in [
        (&["kill", "daily"][..], "has no open run"),
        (&["trigger", "dialy"], "there is no XxlJob dialy"),
        (&["logs", "../secrets"], "not a Kubernetes name"),
        (&["runs", "--since=1d"], "a day is 24h"),
        (&["status", "--context=other"], "other"),
    ] {
        assert_has(&cluster.try_plugin(arguments).unwrap_err(), &[cause]);
    }
    for (words, offered) in [
        (&["tri"][..], "trigger\n:4\n"),
        (&["-n", "default", "why", "d"], "daily\n:4\n"),
    ] {
        assert_eq!(
            process::succeed(
                cluster
                    .plugin_command()
                    .arg0("kubectl_complete-xxl")
                    .args(words)
            ),
            offered
        );
    }
    cluster.plugin(&["resume", "daily"]);
    cluster.wait_for_reason("xxljobs/daily", "Scheduled");
    let wrong = cluster.try_create(
        "XxlJob",
        "wrong",
        crate::job_spec("orders", json!({"schedule": {"cron": "0 0 25 * * ?"}})),
    );
    assert_has(&wrong.unwrap_err(), &["spec.schedule.cron", "0-23"]);
}

#[test]
fn a_backfill_leaves_out_what_has_wholly_succeeded() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    let params =
        "[ -e fixed ] || [ $XXL_SCHEDULED_TIME/$XXL_SHARD_INDEX != 2026-01-02T00:00:00Z/1 ]";
    shop.job(
        "daily",
        json!({"schedule": {"cron": "@daily"}, "suspend": true, "route": "ShardingBroadcast", "shards": 2, "params": params}),
    );
    let backfill = |more: &[&str]| {
        cluster.try_plugin(
            &[
                &["backfill", "daily", "--from=2026-01-01", "--to=2026-01-03"],
                more,
            ]
            .concat(),
        )
    };
    assert_has(&backfill(&[]).unwrap_err(), &["2 of 3 due times succeeded"]);
    open_gate(cluster, "fixed");
    assert_eq!(backfill(&["--dry-run"]).unwrap().lines().count(), 1);
    assert_has(
        &backfill(&[]).unwrap(),
        &[
            "2 of 3 due times have succeeded already",
            "--again",
            "1 of 1 due times succeeded",
        ],
    );
    assert_has(
        &backfill(&[]).unwrap(),
        &["3 of 3 due times have succeeded already"],
    );
    assert_eq!(
        cluster.recorded("daily")[6..]
            .iter()
            .map(|run| time_of(run.due))
            .collect::<Vec<_>>(),
        ["2026-01-02T00:00:00Z"; 2]
    );
    assert_has(
        &backfill(&["--again"]).unwrap(),
        &["3 of 3 due times succeeded"],
    );
}
