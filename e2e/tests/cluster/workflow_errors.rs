//! What is wrong with a workflow is said by the step's name, and nothing half-starts.

use serde_json::json;
use xxl_e2e::*;

use crate::{Shop, assert_has, step};

#[test]
fn a_bad_graph_is_refused_and_an_unknown_job_starts_nothing() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    shop.job("shell", json!({}));
    for (second, parts) in [
        (json!({"after": ["load"]}), &["load", "cycle"][..]),
        (json!({"after": ["spilt"]}), &["load", "spilt"]),
        (
            json!({"paramsTemplate": "{{ steps.split.output }}"}),
            &["load", "split", "after"],
        ),
        (
            json!({"paramsTemplate": "{{ inputs.region }}"}),
            &["load", "region"],
        ),
        (json!({"paramsTemplate": "{{ item }}"}), &["load", "item"]),
        (
            json!({"if": "steps.split.json ==", "after": ["split"]}),
            &["load", "if"],
        ),
    ] {
        let mut steps = json!([{"name": "split", "job": "shell"}, second]);
        (steps[1]["name"], steps[1]["job"]) = ("load".into(), "shell".into());
        assert_has(
            &cluster
                .try_create("XxlWorkflow", "bad", json!({"steps": steps}))
                .unwrap_err(),
            parts,
        );
    }

    let steps = json!([{"name": "split", "job": "shell"}, {"name": "load", "job": "absent", "after": ["split"]}]);
    cluster.create("XxlWorkflow", "nightly", json!({"steps": steps}));
    assert_has(
        &cluster.wait_for_reason("xxlworkflows/nightly", "JobNotFound"),
        &["load", "absent"],
    );
    let pass = cluster.start_pass(json!({"workflow": "nightly"}));
    let object = format!("xxlworkflowruns/{pass}");
    cluster.wait(&object, "to wait", |pass| {
        condition(pass, "Waiting")["status"] == "True"
    });
    assert_eq!(cluster.all_recorded(), []);
    let edit = cluster.call(
        reqwest::Method::PATCH,
        &cluster::path_of(&object),
        Some(json!({"spec": {"inputs": {"a": "b"}}})),
    );
    assert_has(&edit.unwrap_err(), &["only stop can be changed"]);

    shop.job("absent", json!({}));
    assert_eq!(cluster.pass_outcome(&pass)["phase"], "Succeeded");
    let unknown = cluster.pass_outcome(
        &cluster.start_pass(json!({"workflow": "nightly", "inputs": {"region": "east"}})),
    );
    assert_eq!(unknown["conditions"][0]["reason"], "UnknownInput");
    assert_eq!(cluster.all_recorded().len(), 2);
}

#[test]
fn a_bad_output_fails_a_step_by_name_and_starts_no_item() {
    let shop = Shop::open(1, 1);
    let cluster = &shop.cluster;
    shop.job("shell", json!({}));
    shop.job("load", json!({}));
    let steps = json!([
        {"name": "split", "job": "shell", "paramsTemplate": "{{ inputs.command }}"},
        {"name": "load", "job": "load", "after": ["split"], "forEach": "steps.split.json"},
        {"name": "tidy", "job": "shell", "after": ["load"], "runOn": "Always"},
    ]);
    cluster.create(
        "XxlWorkflow",
        "nightly",
        json!({"steps": steps, "inputs": {"command": ""}}),
    );
    let run = |command: &str| {
        cluster.pass_outcome(
            &cluster.start_pass(json!({"workflow": "nightly", "inputs": {"command": command}})),
        )
    };
    for (command, culprit, reason) in [
        ("true", "split", "OutputLost"),
        ("echo a,b >$XXL_OUTPUT", "load", "OutputNotJson"),
        (
            "echo [$(seq -s, 9999)] >$XXL_OUTPUT",
            "split",
            "OutputTooLong",
        ),
        (
            "echo [$(seq -s, 1001)] >$XXL_OUTPUT",
            "load",
            "TooManyItems",
        ),
    ] {
        let status = run(command);
        assert_eq!(
            [&status["phase"], &step(&status, culprit)["reason"]],
            ["Failed", reason],
            "{status}"
        );
        assert_has(text(&status["conditions"][0]["message"]), &[culprit]);
        assert_eq!(step(&status, "tidy")["phase"], "Succeeded");
    }
    assert_eq!(run("echo [] >$XXL_OUTPUT")["phase"], "Succeeded");
    assert_eq!(cluster.recorded("load"), []);
}
