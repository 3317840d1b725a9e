//! Runs that wait for one another: a chain of children, and the backlog that a failover leaves.

use serde_json::json;
use xxl_e2e::process::Signal;
use xxl_e2e::programs::sum_of;
use xxl_e2e::proxy::Proxy;
use xxl_e2e::{Cluster, items, now_millis, text, time_of, wait_for, wait_until};

use crate::Bench;
use crate::bursts::HEAVY;
use crate::ours::APP;
use crate::sink::Sink;

const LINKS: usize = 20;
const NOTHING: &str = "handlers: {count: {exec: {command: ['true']}}}";
const FAILOVER_SECONDS: i64 = 20;

pub fn chain(bench: &mut Bench) {
    bench.doing("a chain of children");
    let cluster = Cluster::start();
    let (_service, operators) = cluster.operators_behind_service(1, &[]);
    let token = cluster.executor(APP, json!({"registry": {}}));
    let _sidecar = cluster.sidecar(APP, &token, &[&operators[0].url], NOTHING);
    cluster.create_jobs(0..LINKS + 1, |number| {
        let children = (number < LINKS).then(|| json!([{"name": format!("job-{}", number + 1)}]));
        json!({"executor": APP, "handler": "count", "children": children})
    });
    cluster.wait_for_endpoints(APP, 1);
    wait_until("every status", || {
        let jobs = cluster.get("xxljobs");
        items(&jobs["items"])
            .iter()
            .all(|job| job["status"]["observedGeneration"] == 1)
    });
    cluster.request(json!({"job": "job-0"}));
    let start_of = |number: usize| {
        let runs = || cluster.history(&format!("spec.job=job-{number},status.phase=Succeeded"));
        let run = wait_for("the link to run", || runs().pop());
        let time: jiff::Timestamp = text(&run["status"]["startTime"]).parse().unwrap();
        time.as_millisecond() as f64
    };
    let per_link = (start_of(LINKS) - start_of(0)) / LINKS as f64;
    let [seconds, commits] = ["sum", "count"]
        .map(|part| operators[0].metric(&format!("xxl_ledger_commit_duration_seconds_{part}")));
    let against = Some(("one commit", Some(1000.0 * seconds / commits)));
    bench.row(
        "A chain of children: each link",
        "ms",
        per_link,
        against,
        None,
    );
}

/// Through sidecars, since only they can show what became of the runs that were on their way.
pub fn failover(bench: &mut Bench) {
    bench.doing(format!("a failover at {HEAVY} a second"));
    let cluster = Cluster::start();
    let first = now_millis() / 1000 + 90;
    let schedule = json!({"fixedRate": "1s", "notBefore": time_of(first), "notAfter": time_of(first + FAILOVER_SECONDS - 1)});
    cluster.create_jobs(0..HEAVY, |number| {
        json!({"executor": APP, "handler": "count", "jobId": number + 1, "schedule": schedule})
    });
    let mut operators = [cluster.operator(), cluster.operator()];
    let ports = operators.iter().map(|operator| operator.port()).collect();
    let service = Proxy::to(ports);
    let admin = format!("http://127.0.0.1:{}", service.port());
    let token = cluster.executor(APP, json!({"registry": {}}));
    let sinks = [(); 2].map(|()| Sink::start(1, |_| false));
    let _sidecars = sinks.each_ref().map(|sink| {
        let handlers = format!("upstream: {}", sink.urls[0]);
        let sidecar = cluster.sidecar(APP, &token, &[&admin], &handlers);
        sink.serve_admin(&sidecar.url, APP, &token);
        sidecar
    });
    cluster.wait_for_endpoints(APP, 2);
    assert!(
        now_millis() / 1000 < first,
        "the jobs were not ready in time"
    );

    let arrived = || sinks.iter().map(Sink::arrived).sum::<usize>();
    wait_until("the fourth second", || arrived() > 3 * HEAVY + HEAVY / 2);
    let leader = cluster.leader(&operators);
    operators[leader].process.end(Signal::SIGKILL);
    wait_until("the backlog to clear", || {
        let page = operators[1 - leader].metrics();
        now_millis() / 1000 > first + FAILOVER_SECONDS
            && sum_of(&page, "xxl_leader") == 1.0
            && sum_of(&page, "xxl_ledger_entries") == 0.0
    });
    let wrong = (HEAVY * FAILOVER_SECONDS as usize).abs_diff(arrived());
    let title = format!("A failover at {HEAVY} a second: runs lost or doubled");
    bench.row(&title, "", wrong as f64, None, Some(0.0));
    assert_eq!(wrong, 0, "a promise was broken");
}
