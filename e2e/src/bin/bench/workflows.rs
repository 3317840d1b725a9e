//! A chain and a fan-out of steps that each start a command, beside Temporal.

use serde_json::{Value, json};
use xxl_e2e::{Cluster, text, wait_for};

use crate::Bench;
use crate::ours::APP;
use crate::temporal::{self, Temporal};

const STEPS: usize = 50;
const ITEMS: usize = 1000;
const ROUNDS: usize = 3;

pub fn chain_and_fan_out(bench: &mut Bench) {
    bench.doing("workflows");
    let [chain, fan_out] = ours();
    bench.doing("workflows on Temporal");
    let peer = Temporal::start();
    let theirs = |widths: &[usize]| peer.as_ref().map(|peer| median(|| peer.time(widths)));
    let per_step = |millis: f64| millis / (STEPS - 1) as f64;
    let against = Some((temporal::NAME, theirs(&[1; STEPS]).map(per_step)));
    bench.row(
        &format!("A chain of {STEPS} steps: each step"),
        "ms",
        per_step(chain),
        against,
        Some(0.5),
    );
    let against = Some((temporal::NAME, theirs(&[1, ITEMS, 1])));
    bench.row(
        &format!("A fan-out of {ITEMS}: from split to join"),
        "ms",
        fan_out,
        against,
        Some(1.0),
    );
}

fn median(measure: impl Fn() -> f64) -> f64 {
    let mut figures = [(); ROUNDS].map(|()| measure());
    figures.sort_by(f64::total_cmp);
    figures[ROUNDS / 2]
}

fn ours() -> [f64; 2] {
    let cluster = Cluster::start();
    let (_service, operators) = cluster.operators_behind_service(1, &[]);
    let token = cluster.executor(APP, json!({"registry": {}}));
    let handlers = json!({"handlers": {
        "nothing": {"exec": {"command": ["true"]}},
        "split": {"exec": {"command": ["sh", "-c", format!("echo [$(seq -s, {ITEMS})] >$XXL_OUTPUT")]}},
    }});
    let _sidecar = cluster.sidecar(APP, &token, &[&operators[0].url], &handlers.to_string());
    for job in ["nothing", "split"] {
        cluster.create("XxlJob", job, json!({"executor": APP, "handler": job}));
    }
    let link = |number: usize| {
        let after: Vec<_> = number
            .checked_sub(1)
            .iter()
            .map(|last| format!("step{last}"))
            .collect();
        json!({"name": format!("step{number}"), "job": "nothing", "after": after})
    };
    let chain: Value = (0..STEPS).map(link).collect();
    let fan_out = json!([
        {"name": "split", "job": "split"},
        {"name": "items", "job": "nothing", "after": ["split"], "forEach": "steps.split.json"},
        {"name": "join", "job": "nothing", "after": ["items"]},
    ]);
    cluster.wait_for_endpoints(APP, 1);
    [("chain", chain, STEPS), ("fan-out", fan_out, ITEMS + 2)].map(|(name, steps, runs)| {
        cluster.create("XxlWorkflow", name, json!({"steps": steps}));
        median(|| time_pass(&cluster, name, runs))
    })
}

/// Milliseconds from the first step's start to the last one's.
fn time_pass(cluster: &Cluster, workflow: &str, count: usize) -> f64 {
    let pass = cluster.start_pass(json!({"workflow": workflow}));
    // A watch, since asking again and again would load the API server.
    cluster.kubectl(&[
        "wait",
        "--for=condition=Complete",
        "--timeout=120s",
        &format!("xxlworkflowrun/{pass}"),
    ]);
    let runs = wait_for("the pass's history", || {
        let mut runs = cluster.history("status.phase=Succeeded");
        runs.retain(|run| run["spec"]["workflowRun"] == pass && run["spec"]["step"].is_string());
        (runs.len() == count).then_some(runs)
    });
    let starts = runs.iter().map(|run| {
        let time: jiff::Timestamp = text(&run["status"]["startTime"]).parse().unwrap();
        time.as_millisecond()
    });
    (starts.clone().max().unwrap() - starts.min().unwrap()) as f64
}
