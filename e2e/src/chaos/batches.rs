//! A workflow with a fan-out through a pool and a join, and a job that is held during each fault.

use serde_json::json;

use crate::{Cluster, now_millis, text, time_of};

const PERIOD: i64 = 5;
const ITEMS: usize = 4;
/// Two slots, which a third run at once would find taken.
const IN_POOL: &str = "for slot in 1 2 none; do mkdir slot.$slot && break; done; sleep 0.1; rmdir slot.$slot; [ $slot != none ]";
const SCHEDULED: [&str; 2] = ["xxlworkflows/batch", "xxljobs/held"];

pub struct Batches {
    first: i64,
}

impl Batches {
    /// After any upgrade, since the released operator knows none of this.
    pub fn begin(cluster: &Cluster) -> Self {
        let first = (now_millis() / 1000 / PERIOD + 2) * PERIOD;
        let schedule = json!({"fixedRate": format!("{PERIOD}s"), "notBefore": time_of(first)});
        let misfire = json!({"after": "1h"});
        cluster.create("XxlPool", "slots", json!({"limit": 2}));
        // The released sidecar gives no outputs.
        for (name, pool) in [
            ("split", None),
            ("load", Some("slots")),
            ("beside", Some("slots")),
            ("join", None),
        ] {
            cluster.create(
                "XxlJob",
                name,
                json!({"executor": "batches", "handler": "record", "pool": pool}),
            );
        }
        let held = json!({"executor": "batches", "handler": "record", "schedule": schedule, "misfire": misfire, "paramsTemplate": "# {{ time }}"});
        cluster.create("XxlJob", "held", held);
        let steps = json!([
            {"name": "split", "job": "split", "params": format!("echo [$(seq -s, {ITEMS})] >$XXL_OUTPUT")},
            {"name": "load", "job": "load", "after": ["split"], "forEach": "steps.split.json",
             "paramsTemplate": format!("echo {{{{ item }}}}:$XXL_RUN_ID >$XXL_OUTPUT; {IN_POOL}")},
            {"name": "beside", "job": "beside", "params": IN_POOL},
            {"name": "join", "job": "join", "after": ["load", "beside"], "paramsTemplate": "# {{ steps.load.output | join(' ') }}"},
        ]);
        cluster.create(
            "XxlWorkflow",
            "batch",
            json!({"steps": steps, "schedule": schedule, "misfire": misfire}),
        );
        Self { first }
    }

    pub fn hold(&self, cluster: &Cluster, hold: bool) {
        cluster.patch("xxljobs/held", json!({"spec": {"hold": hold}}));
    }

    /// Returns the due times.
    pub fn end(&self, cluster: &Cluster) -> Vec<i64> {
        let last = now_millis() / 1000 + 8;
        for object in SCHEDULED {
            cluster.patch(
                object,
                json!({"spec": {"schedule": {"notAfter": time_of(last)}}}),
            );
        }
        (self.first..=last).step_by(PERIOD as usize).collect()
    }
}

/// Every broken promise.
pub fn audit(cluster: &Cluster, dues: &[i64]) -> Vec<String> {
    let mut problems = Vec::new();
    for (job, times) in [
        ("split", 1),
        ("load", ITEMS),
        ("beside", 1),
        ("join", 1),
        ("held", 1),
    ] {
        let ran: Vec<_> = cluster.recorded(job).iter().map(|run| run.due).collect();
        let expected: Vec<_> = dues.iter().flat_map(|due| vec![*due; times]).collect();
        if ran != expected {
            problems.push(format!("{job} ran for {ran:?}, and was due at {dues:?}"));
        }
    }
    let loads = cluster.recorded("load");
    for join in cluster.recorded("join") {
        let mut items: Vec<_> = loads.iter().filter(|run| run.due == join.due).collect();
        items.sort_by_key(|run| run.shard);
        let outputs: Vec<_> = items
            .iter()
            .map(|run| format!("{}:{}", run.shard + 1, run.id))
            .collect();
        if join.params != format!("# {}", outputs.join(" ")) {
            problems.push(format!(
                "a join got {:?} in place of {outputs:?}",
                join.params
            ));
        }
    }
    for job in ["workflow/batch", "held"] {
        for run in cluster.history(&format!("spec.job={job},status.failed=true")) {
            problems.push(format!("{job} failed: {}", text(&run["status"]["message"])));
        }
    }
    problems
}
