//! Business dates: templates, working days, reruns and imported calendars.

use serde_json::json;
use xxl_e2e::stock::JAVA_2;
use xxl_e2e::*;

use crate::{Shop, assert_has, job_spec, open_gate, warnings_of};

const NATIONAL_DAY: &str = r#"{"year": 2025, "days": [
    {"name": "国庆节", "date": "2025-09-28", "isOffDay": false},
    {"name": "国庆节", "date": "2025-10-01", "isOffDay": true}, {"name": "国庆节", "date": "2025-10-02", "isOffDay": true},
    {"name": "国庆节", "date": "2025-10-03", "isOffDay": true}, {"name": "国庆节", "date": "2025-10-06", "isOffDay": true},
    {"name": "国庆节", "date": "2025-10-07", "isOffDay": true}, {"name": "国庆节", "date": "2025-10-08", "isOffDay": true},
    {"name": "国庆节", "date": "2025-10-11", "isOffDay": false}]}"#;

#[test]
fn a_backfill_across_a_holiday_tells_a_stock_executor_each_business_date() {
    if tools::lacks("the test of business dates", JAVA_2.toolchain()) {
        return;
    }
    let cluster = Cluster::start();
    let (_service, operators) = cluster.operators_behind_service(1, &[]);
    let token = cluster.executor(
        "orders",
        json!({"registry": {}, "timeZone": "Asia/Shanghai"}),
    );
    let executor = cluster.stock_executor(JAVA_2, "orders", &token, &operators[0].url, free_port());
    let file = cluster.path("2025.json");
    std::fs::write(
        &file,
        format!("\u{feff}{}", NATIONAL_DAY.replace('\n', "\r\n")),
    )
    .unwrap();
    let calendar = cluster.plugin(&[
        "calendar",
        "import",
        file.to_str().unwrap(),
        "--name=workdays",
        "--valid-through=2099-12-31",
    ]);
    cluster.try_apply(&calendar).unwrap();
    let template = r#"{{ date }} for {{ time | shift(workdays=-1) | strftime("%Y%m%d") }}"#;
    let schedule = json!({"cron": "0 0 2 * * ?", "calendar": "workdays"});
    let fields = json!({"handler": "work", "paramsTemplate": template, "schedule": schedule, "suspend": true});
    cluster.create("XxlJob", "settle", job_spec("orders", fields));
    cluster.wait_for_endpoints("orders", 1);

    cluster.plugin(&["backfill", "settle", "--from=2025-09-27", "--to=2025-10-13"]);
    let mut expected = vec![
        "started 2025-09-28 for 20250926",
        "started 2025-09-29 for 20250928",
        "started 2025-09-30 for 20250929",
        "started 2025-10-09 for 20250930",
        "started 2025-10-10 for 20251009",
        "started 2025-10-11 for 20251010",
        "started 2025-10-13 for 20251011",
    ];
    assert_eq!(executor.seen(), expected);

    wait_until("the history", || {
        cluster.history("status.phase=Succeeded").len() == 7
    });
    let rerun = ["rerun", "settle", "--at=2025-10-09 02:00", "--wait"];
    assert_has(
        &cluster.try_plugin(&rerun).unwrap_err(),
        &["has succeeded", "--again"],
    );
    cluster.plugin(&[&rerun[..], &["--again"]].concat());
    expected.push("started 2025-10-09 for 20250930");

    // A workflow with no schedule goes by its jobs' zone, in which this is late in the day.
    cluster.create(
        "XxlWorkflow",
        "redo",
        json!({"steps": [{"name": "settle", "job": "settle"}]}),
    );
    cluster.plugin(&["workflow", "run", "redo", "--at=2025-10-09 23:00", "--wait"]);
    expected.push("started 2025-10-09 for 20250930");
    assert_eq!(executor.seen(), expected);
}

#[test]
fn a_rerun_repeats_only_the_failed_shard_with_its_due_time_and_params() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    let template = "[ {{ shard }} != 1 -o -e fixed ] # {{ time }}";
    shop.job("settle", json!({"paramsTemplate": template, "route": "ShardingBroadcast", "shards": 3, "schedule": {"fixedDelay": "24h"}}));
    let failed = wait_for("the failure", || {
        cluster.history("status.failed=true").pop()
    });
    wait_until("the other shards", || {
        cluster.history("status.phase=Succeeded").len() == 2
    });
    let id = text(&failed["metadata"]["name"]);
    assert_has(
        &cluster.plugin(&["why", "settle"]),
        &[&format!("rerun {id}")],
    );

    cluster.patch(
        "xxljobs/settle",
        json!({"spec": {"paramsTemplate": "false", "shards": 5}}),
    );
    open_gate(cluster, "fixed");
    cluster.plugin(&["rerun", id, "--wait"]);
    let runs = cluster.recorded("settle");
    let first = runs.iter().find(|run| run.shard == 1).unwrap();
    let facts = |run: &programs::Seen| (run.due, run.shard, run.total, run.params.clone());
    assert_eq!(
        runs[3..].iter().map(facts).collect::<Vec<_>>(),
        [facts(first)]
    );
    wait_until("the rerun's record", || {
        cluster.history("status.phase=Succeeded").len() == 3
    });
    assert_has(
        &cluster.try_plugin(&["rerun", id]).unwrap_err(),
        &["has succeeded"],
    );
}

#[test]
fn mistakes_are_named_when_they_are_applied() {
    let shop = Shop::in_full(Cluster::start(), 1, 0, &[]);
    let cluster = &shop.cluster;
    for (template, parts) in [
        ("ok\n{{ date | }}", &["spec.paramsTemplate", "line 2"][..]),
        ("{{ today }}", &["spec.paramsTemplate", "today"]),
        ("{{ date | shift(workdays=1) }}", &["calendar"]),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}x{% endfor %}{% endfor %}",
            &["spec.paramsTemplate"],
        ),
    ] {
        let spec = job_spec("orders", json!({"paramsTemplate": template}));
        assert_has(
            &cluster.try_create("XxlJob", "bad", spec).unwrap_err(),
            parts,
        );
    }

    cluster.create(
        "XxlCalendar",
        "workdays",
        json!({"exclude": ["2027-01-01"]}),
    );
    let monthly = |schedule| job_spec("orders", json!({"schedule": schedule}));
    let skipping =
        monthly(json!({"cron": "0 0 9 1W * ?", "timeZone": "UTC", "calendar": "workdays"}));
    assert_has(
        &warnings_of(cluster, "XxlJob", "close-books", skipping),
        &["Warning", "workday"],
    );
    let right = monthly(
        json!({"cron": "0 0 9 * * ?", "timeZone": "UTC", "calendar": "workdays", "workday": 1}),
    );
    assert_eq!(warnings_of(cluster, "XxlJob", "close-books", right), "");
    let next = cluster.plugin(&[
        "next",
        "close-books",
        "--after=2026-12-15",
        "--count=2",
        "-o=json",
    ]);
    assert_has(&next, &["2027-01-04T09:00:00Z", "2027-02-01T09:00:00Z"]);

    shop.job("report", json!({}));
    for parent in ["load", "rates"] {
        shop.job(parent, json!({"children": [{"name": "report"}]}));
    }
    cluster.wait("xxljobs/report", "to warn of its parents", |job| {
        text(&condition(job, "Warning")["message"]).contains("XxlWorkflow")
    });
}
