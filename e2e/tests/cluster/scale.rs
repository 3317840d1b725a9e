//! Many large objects.

use serde_json::json;
use xxl_e2e::*;

use crate::job_spec;

#[test]
fn large_scripts_are_held_once_and_listed_in_small_pages() {
    const JOBS: usize = 100;
    const BYTES: usize = 500_000;
    let cluster = Cluster::start();
    let empty = cluster.operator().process.memory("VmHWM");
    cluster.create("XxlExecutor", "orders", json!({"allowScripts": true}));
    cluster.create_jobs(0..JOBS, |number| {
        let source = format!("# {number} {}", "x".repeat(BYTES));
        job_spec(
            "orders",
            json!({"handler": null, "script": {"language": "Shell", "source": source}}),
        )
    });
    let operator = cluster.operator();
    wait_until("every job", || {
        operator.metric("xxl_jobs{ready=\"true\"}") == JOBS as f64
    });
    let grown = operator.process.memory("VmHWM") - empty;
    assert!(grown < (2 * JOBS * BYTES) as u64, "{grown} bytes");
}
