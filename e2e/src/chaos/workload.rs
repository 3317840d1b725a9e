use serde_json::{Value, json};

use crate::{Cluster, now_millis, time_of};

/// The jobs beside the once-a-second ones, with their periods.
pub const OTHERS: [(&str, i64); 6] = [
    ("probe", 1),
    ("long", 10),
    ("sharded", 5),
    ("retried", 5),
    ("parent", 5),
    ("mute", 5),
];
pub const SHARDS: u64 = 4;

pub fn is_stock(number: usize) -> bool {
    number.is_multiple_of(10)
}

/// Returns the first due second.
pub fn begin(cluster: &Cluster, jobs: usize) -> i64 {
    let first = (now_millis() / 1000 + 5 + jobs as i64 / 25) / 10 * 10 + 10;
    // No outage here is long enough to excuse a due time.
    let spec = |executor: &str, period: i64, fields: Value| {
        let schedule = json!({"fixedRate": format!("{period}s"), "notBefore": time_of(first)});
        let mut spec = json!({"executor": executor, "handler": "record", "schedule": schedule, "misfire": {"after": "1h"}});
        spec.as_object_mut()
            .unwrap()
            .extend(fields.as_object().unwrap().clone());
        spec
    };
    cluster.create_jobs(0..jobs, |number| match is_stock(number) {
        true => spec("stock", 1, json!({"handler": format!("work{}", number / 10), "params": format!("count job-{number}")})),
        false => spec("sidecars", 1, json!({})),
    });
    cluster.create(
        "XxlJob",
        "child",
        json!({"executor": "sidecars", "handler": "record"}),
    );
    for (name, period) in OTHERS {
        let fields = match name {
            "probe" => {
                json!({"params": "echo $XXL_SCHEDULED_TIME $(date +%s%3N) >probe.new; mv probe.new probe.txt"})
            }
            "long" => json!({"params": "mkdir long.lock && sleep 7 && rmdir long.lock"}),
            "sharded" => json!({"route": "ShardingBroadcast", "shards": SHARDS}),
            "retried" => {
                json!({"params": "[ $XXL_ATTEMPT = 2 ]", "retry": {"limit": 1, "backoff": "500ms"}})
            }
            "parent" => json!({"children": [{"name": "child"}]}),
            _ => {
                json!({"executor": "mute", "blockScope": "Executor", "timeout": "30s", "schedule": {"fixedRate": "5s", "notBefore": time_of(first), "notAfter": time_of(first + 5)}})
            }
        };
        cluster.create("XxlJob", name, spec("sidecars", period, fields));
    }
    assert!(
        now_millis() / 1000 < first,
        "the jobs were not created before their first due time"
    );
    first
}

/// A job whose only due time has just passed, as the leader is about to be hit.
pub fn arrive_late(cluster: &Cluster, number: usize) {
    let schedule = json!({"at": time_of(now_millis() / 1000 - 2)});
    cluster.create(
        "XxlJob",
        &format!("late-{number}"),
        json!({"executor": "sidecars", "handler": "record", "schedule": schedule}),
    );
}

/// Ends every schedule, and returns the last due second.
pub fn end(cluster: &Cluster, jobs: usize) -> i64 {
    // An edit restarts a schedule from the moment it is committed, and must lose nothing in doing
    // so. The first round shows how long the edits take here.
    let began = now_millis() / 1000;
    end_all_at(cluster, jobs, began + 86_400);
    let now = now_millis() / 1000;
    let last = now + 8 + 3 * (now - began);
    end_all_at(cluster, jobs, last);
    assert!(
        now_millis() / 1000 < last,
        "the jobs were not edited before their last due time"
    );
    last
}

fn end_all_at(cluster: &Cluster, jobs: usize, last: i64) {
    let others = OTHERS
        .iter()
        .filter(|(name, _)| *name != "mute")
        .map(|(name, _)| name.to_string());
    for name in (0..jobs)
        .map(|number| format!("job-{number}"))
        .chain(others)
    {
        cluster.patch(
            &format!("xxljobs/{name}"),
            json!({"spec": {"schedule": {"notAfter": time_of(last)}}}),
        );
    }
}

/// The due second of the probe's latest run, and the millisecond at which it ran.
pub fn probe(cluster: &Cluster) -> Option<(i64, i64)> {
    let line = std::fs::read_to_string(cluster.path("probe.txt")).ok()?;
    let (due, at) = line.trim().split_once(' ')?;
    Some((crate::second_of(due), at.parse().ok()?))
}
