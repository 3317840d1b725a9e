use serde_json::json;
use xxl_e2e::cluster::SYSTEM;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::assert_every_second_once;
use xxl_e2e::*;

use crate::{Shop, every_second, job_spec};

/// Waits until the job `clock` has run for this many further due times, and returns the last.
fn let_seconds_pass(cluster: &Cluster, count: usize) -> i64 {
    let from = now_millis() / 1000;
    wait_for("time to pass", || {
        cluster
            .recorded("clock")
            .last()
            .map(|run| run.due)
            .filter(|due| *due >= from + count as i64)
    })
}

#[test]
fn a_job_fires_each_second_and_follows_edits() {
    let shop = Shop::open(2, 2);
    let cluster = &shop.cluster;
    shop.job("clock", every_second());
    shop.job(
        "tick",
        json!({"schedule": {"fixedRate": "1s"}, "params": "echo $(date +%s) >>started.txt"}),
    );
    let runs = cluster.wait_for_runs("tick", 5);
    assert_every_second_once(&runs);
    assert_ne!(runs[0].sidecar, runs[1].sidecar);
    let started = std::fs::read_to_string(cluster.path("started.txt")).unwrap();
    assert!(started.lines().count() >= 4, "{started}");
    assert!(
        started
            .lines()
            .zip(&runs)
            .all(|(second, run)| second.parse::<i64>().unwrap() >= run.due),
        "a run was early"
    );

    cluster.wait("xxljobs/clock", "to show a success", |job| {
        job["status"]["lastSuccessTime"].is_string()
    });
    let table = cluster.kubectl(&["get", "xxljobs", "clock"]);
    assert!(
        ["SCHEDULE", "* * * * * ?", "NEXT", "Z ", "LAST"]
            .iter()
            .all(|part| table.contains(part)),
        "{table}"
    );
    assert!(
        table.contains("Succeeded") || table.contains("Running"),
        "{table}"
    );

    cluster.patch("xxljobs/tick", json!({"spec": {"params": "true 结算"}}));
    wait_until("the new params", || {
        cluster.recorded("tick").last().unwrap().params == "true 结算"
    });
    assert_every_second_once(&cluster.recorded("tick"));

    cluster.patch("xxljobs/tick", json!({"spec": {"suspend": true}}));
    cluster.wait_for_reason("xxljobs/tick", "Suspended");
    let suspended = now_millis() / 1000;
    let resumed = let_seconds_pass(cluster, 3);
    cluster.patch("xxljobs/tick", json!({"spec": {"suspend": false}}));
    wait_until("the job to resume", || {
        cluster.recorded("tick").last().unwrap().due > resumed
    });
    assert!(
        cluster
            .recorded("tick")
            .iter()
            .all(|run| run.due <= suspended || run.due > resumed)
    );

    cluster.delete("xxljobs/tick");
    let leader = &shop.operators[cluster.leader(&shop.operators)];
    wait_until("the operator to notice", || {
        leader.metric("xxl_jobs") == 1.0
    });
    let deleted = now_millis() / 1000;
    let_seconds_pass(cluster, 2);
    assert!(cluster.recorded("tick").last().unwrap().due <= deleted);
}

#[test]
fn every_second_runs_once_through_crashes_hand_overs_and_deleted_state() {
    let mut shop = Shop::open(2, 2);
    shop.job("clock", every_second());
    let cluster = &shop.cluster;
    cluster.wait_for_runs("clock", 2);
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let leader = cluster.leader(&shop.operators);
        assert_eq!(
            shop.operators[leader].process.end(signal).success(),
            signal == Signal::SIGTERM
        );
        let_seconds_pass(cluster, 2);
        shop.operators[leader].start_again();
    }
    cluster.delete(&format!("{SYSTEM}:xxlledgers/xxl-operator"));
    let_seconds_pass(cluster, 2);
    cluster.delete(&format!("{SYSTEM}:leases/xxl-operator"));
    let_seconds_pass(cluster, 2);
    assert_every_second_once(&cluster.recorded("clock"));
    let events = cluster.get(&format!("{SYSTEM}:events"));
    assert!(
        items(&events["items"])
            .iter()
            .any(|event| event["reason"] == "LeaderElected")
    );
}

#[test]
fn with_a_thousand_idle_jobs_only_the_lease_is_written() {
    let mut shop = Shop::open(2, 1);
    let cluster = &shop.cluster;
    cluster.create_jobs(0..1000, |n| {
        job_spec(
            "orders",
            json!({"schedule": {"cron": format!("0 {} 2 1 1 ? 2099", n % 60)}}),
        )
    });
    let leader = &shop.operators[cluster.leader(&shop.operators)];
    wait_until("every status to be written", || {
        leader.metric("xxl_status_writes_total{result=\"ok\"}") >= 1000.0
    });
    wait_until("every status to be shown", || {
        items(&cluster.get("xxljobs")["items"])
            .iter()
            .all(|job| job["status"]["nextFireTime"].is_string())
            && leader.metric("xxl_queue_depth") == 0.0
    });
    let before = cluster.operator_writes().len();
    // Longer than the sidecar's heartbeat and every periodic check.
    let writes = wait_for("twelve writes", || {
        Some(cluster.operator_writes().split_off(before)).filter(|writes| writes.len() >= 12)
    });
    assert!(
        writes.iter().all(|resource| resource == "leases"),
        "{writes:?}"
    );

    // With this many, a new leader proves its watch by a barrier in place of a list.
    let leader = cluster.leader(&shop.operators);
    shop.job("clock", every_second());
    cluster.wait_for_runs("clock", 1);
    shop.operators[leader].process.end(Signal::SIGTERM);
    let_seconds_pass(cluster, 2);
    assert_every_second_once(&cluster.recorded("clock"));
    assert!(
        items(&cluster.get("xxljobs")["items"])
            .iter()
            .any(|job| job["status"]["barrier"].is_string())
    );
}

#[test]
fn schedules_bounds_calendars_and_misfires() {
    let mut shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    let (soon, today) = (
        now_millis() / 1000 + 8,
        jiff::Timestamp::now()
            .to_zoned(jiff::tz::TimeZone::UTC)
            .date(),
    );
    let around =
        [today.yesterday().unwrap(), today, today.tomorrow().unwrap()].map(|day| day.to_string());
    let every_day = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    cluster.create(
        "XxlCalendar",
        "holiday",
        json!({"weekdays": every_day, "exclude": around}),
    );
    cluster.create(
        "XxlCalendar",
        "make-up",
        json!({"weekdays": [], "include": around}),
    );
    cluster.create(
        "XxlCalendar",
        "expired",
        json!({"weekdays": every_day, "validThrough": "2020-01-01"}),
    );
    for calendar in ["holiday", "make-up", "expired", "absent"] {
        shop.job(
            calendar,
            json!({"schedule": {"fixedRate": "1s", "calendar": calendar}}),
        );
    }
    shop.job("once", json!({"schedule": {"at": time_of(soon)}}));
    shop.job(
        "bounded",
        json!({"schedule": {"fixedRate": "2s", "notBefore": time_of(soon), "notAfter": time_of(soon + 3), "jitter": "1s"}}),
    );
    shop.job(
        "delayed",
        json!({"schedule": {"fixedDelay": "1s"}, "params": "sleep 1"}),
    );
    shop.job(
        "zoned",
        json!({"schedule": {"cron": "0 0 2 * * ?", "timeZone": "Asia/Shanghai"}}),
    );
    for strategy in ["DoNothing", "FireAll"] {
        shop.job(
            &strategy.to_lowercase(),
            json!({"schedule": {"fixedRate": "1s"}, "misfire": {"strategy": strategy, "after": "2s"}}),
        );
    }

    cluster.wait_for_runs("make-up", 1);
    cluster.wait("xxljobs/holiday", "to be skipped", |job| {
        job["status"]["lastRun"]["reason"] == "Calendar"
    });
    assert!(
        cluster
            .wait_for_reason("xxljobs/expired", "CalendarExpired")
            .contains("validThrough")
    );
    cluster.wait_for_reason("xxlcalendars/expired", "Expired");
    cluster.wait_for_reason("xxljobs/absent", "CalendarNotFound");
    assert!(
        ["holiday", "expired", "absent"]
            .iter()
            .all(|job| cluster.recorded(job).is_empty())
    );
    assert!(text(&cluster.get("xxljobs/zoned")["status"]["nextFireTime"]).ends_with("T18:00:00Z"));
    assert!(
        cluster
            .wait_for_runs("delayed", 3)
            .windows(2)
            .all(|pair| pair[1].due >= pair[0].due + 2)
    );
    for (job, dues) in [("once", vec![soon]), ("bounded", vec![soon, soon + 2])] {
        cluster.wait_for_reason(&format!("xxljobs/{job}"), "ScheduleEnded");
        assert_eq!(
            cluster
                .recorded(job)
                .iter()
                .map(|run| run.due)
                .collect::<Vec<_>>(),
            dues
        );
    }

    // A restarted operator waits out its own old Lease, which is longer than `misfire.after`.
    shop.operators[0].process.end(Signal::SIGKILL);
    shop.operators[0].start_again();
    cluster.wait("xxljobs/donothing", "to report the gap", |job| {
        job["status"]["lastFailure"]["phase"] == "Missed"
    });
    let now = now_millis() / 1000;
    wait_until("the catch-up", || {
        cluster.recorded("fireall").last().unwrap().due > now
    });
    assert_every_second_once(&cluster.recorded("fireall"));
}

#[test]
fn statuses_of_large_jobs_keep_to_a_budget_of_bytes_and_delay_no_other() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    let script =
        json!({"language": "Shell", "source": format!("exit 0\n#{}", "x".repeat(520_000))});
    for number in 0..10 {
        shop.job(
            &format!("large-{number}"),
            json!({"handler": null, "script": script, "schedule": every_second()["schedule"]}),
        );
    }
    let (bytes_before, began) = (cluster.bytes_sent_to_etcd(), now_millis());
    shop.job("clock", every_second());
    cluster.wait("xxljobs/clock", "to show a run", |job| {
        job["status"]["lastRun"].is_object()
    });
    wait_until("the first large job's status", || {
        cluster.get("xxljobs/large-0")["status"]["observedGeneration"] == 1
    });
    cluster.wait_for_runs("clock", 12);
    let per_second =
        (cluster.bytes_sent_to_etcd() - bytes_before) * 1000.0 / (now_millis() - began) as f64;
    assert!(per_second < 1e6, "{per_second}");
    cluster.wait_for_reason("xxljobs/large-9", "Scheduled");
}
