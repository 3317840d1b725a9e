//! A neighbour in the same namespace that takes all it can get.

use std::fs::File;

use serde_json::json;

use crate::{Cluster, now_millis, time_of};

const BACKFILLS: usize = 24;

/// Its runs hang for as long as this lives.
pub struct Greed {
    jobs: usize,
    _lock: File,
}

impl Greed {
    /// As many hanging jobs, and as many requests for one of them, beside the backfills.
    pub fn begin(cluster: &Cluster, jobs: usize) -> Self {
        let lock = File::create(cluster.path("greed.lock")).unwrap();
        lock.lock().unwrap();
        let spec = json!({"executor": "sidecars", "handler": "record", "params": "exec flock greed.lock true", "schedule": {"fixedRate": "1s"}});
        for number in 0..jobs {
            cluster.create("XxlJob", &format!("greedy-{number}"), spec.clone());
            cluster.request(json!({"job": "greedy-0"}));
        }
        let to = now_millis() / 1000 - 60;
        let range = json!({"from": time_of(to - 999), "to": time_of(to)});
        for number in 0..BACKFILLS {
            cluster.request(json!({"job": format!("greedy-{}", number % jobs), "backfill": range}));
        }
        Self { jobs, _lock: lock }
    }

    pub fn end(self, cluster: &Cluster) {
        for number in 0..self.jobs {
            cluster.delete(&format!("xxljobs/greedy-{number}"));
        }
    }
}
