//! Passes through workflows: joins, items, outputs, resumes and other namespaces.

use serde_json::{Value, json};
use xxl_e2e::mock::{Mock, Reply};
use xxl_e2e::process::Signal;
use xxl_e2e::stock::{JAVA_2, JAVA_3};
use xxl_e2e::*;

use crate::{Shop, assert_has, gate, job_spec, open_gate, step};

#[test]
fn a_hundred_items_run_three_at_a_time_on_java_executors_and_a_resume_runs_only_the_failed_one() {
    if tools::lacks("the test of a batch in Java", JAVA_2.toolchain()) {
        return;
    }
    let cluster = Cluster::start();
    let (_service, operators) = cluster.operators_behind_service(1, &[]);
    let token = cluster.executor("orders", json!({"registry": {}}));
    let executors = [JAVA_2, JAVA_2, JAVA_3].map(|library| {
        cluster.stock_executor(library, "orders", &token, &operators[0].url, free_port())
    });
    for handler in ["split", "load", "work"] {
        let retry = json!({"limit": 1, "backoff": "100ms"});
        cluster.create(
            "XxlJob",
            handler,
            job_spec("orders", json!({"handler": handler, "retry": retry})),
        );
    }
    let steps = json!([
        {"name": "split", "job": "split", "paramsTemplate": "{{ inputs.count }}"},
        {"name": "load", "job": "load", "after": ["split"], "forEach": "steps.split.json", "parallelism": 3, "paramsTemplate": "{{ item }}"},
        {"name": "join", "job": "work", "after": ["load"], "paramsTemplate": "{{ steps.load.output | join(',') }}"},
    ]);
    cluster.create(
        "XxlWorkflow",
        "nightly",
        json!({"steps": steps, "inputs": {"count": "1"}}),
    );
    cluster.wait_for_endpoints("orders", 3);
    let seen = |prefix: &str| -> Vec<String> {
        let lines = executors.iter().flat_map(|executor| executor.seen());
        lines
            .filter_map(|line| Some(line.strip_prefix(prefix)?.to_owned()))
            .collect()
    };
    let loaded = || {
        let mut items: Vec<usize> = seen("load ")
            .iter()
            .map(|item| item.parse().unwrap())
            .collect();
        items.sort();
        items
    };
    let with_42 = |times: usize| {
        (0..100)
            .flat_map(|item| vec![item; if item == 42 { times } else { 1 }])
            .collect::<Vec<_>>()
    };

    open_gate(&cluster, "broken-42");
    let story = cluster
        .try_plugin(&["workflow", "run", "nightly", "--input=count=100", "--wait"])
        .unwrap_err();
    assert_has(
        &story,
        &[
            "└─ load",
            "99/100, 1 failed",
            "第42批有误",
            "Skipped",
            "workflow resume nightly-",
        ],
    );
    assert_eq!(loaded(), with_42(2));
    assert_eq!(seen("started "), [""; 0]);
    let loads = wait_for("the history", || {
        Some(cluster.history("spec.job=load")).filter(|runs| runs.len() == 101)
    });
    assert_eq!(most_at_once(&loads), 3);

    std::fs::remove_file(cluster.path("broken-42")).unwrap();
    assert_has(
        &cluster.plugin(&["workflow", "resume", "nightly", "--wait"]),
        &["100/100", "Succeeded"],
    );
    assert_eq!(loaded(), with_42(3));
    assert_eq!(seen("split").len(), 1);
    let outputs: Vec<_> = (0..100).map(|item| format!("第{item}批")).collect();
    assert_eq!(seen("started "), [outputs.join(",")]);
    assert_has(
        &cluster
            .try_plugin(&["workflow", "resume", "nightly"])
            .unwrap_err(),
        &["has succeeded"],
    );
}

fn most_at_once(runs: &[Value]) -> usize {
    let time = |run: &Value, field: &str| {
        text(&run["status"][field])
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    let at = |moment| {
        runs.iter()
            .filter(|run| (time(run, "startTime")..time(run, "finishTime")).contains(&moment))
            .count()
    };
    runs.iter()
        .map(|run| at(time(run, "startTime")))
        .max()
        .unwrap()
}

#[test]
fn outputs_come_from_commands_scripts_and_http_and_reach_a_join_once_through_a_failover() {
    let mut shop = Shop::in_full(Cluster::start(), 2, 1, &[]);
    let (cluster, admin) = (&shop.cluster, &shop.operators[0].url);
    let rates = Mock::start(|_| Reply::Json(json!({"changed": false, "rate": 7.1})));
    let token = cluster.executor("web", json!({"registry": {}}));
    let handlers = format!("handlers: {{rates: {{http: {{url: '{}'}}}}}}", rates.url);
    let _web = cluster.sidecar("web", &token, &[admin, &shop.operators[1].url], &handlers);
    shop.job("shell", json!({"children": [{"name": "child"}]}));
    shop.job("child", json!({}));
    shop.job("flaky", json!({"retry": {"limit": 1, "backoff": "100ms"}}));
    let script = json!({"language": "Shell", "source": "cd /; printf 脚本 >\"$XXL_OUTPUT\""});
    cluster.create(
        "XxlJob",
        "script",
        json!({"executor": "orders", "script": script}),
    );
    cluster.create(
        "XxlJob",
        "rates",
        json!({"executor": "web", "handler": "rates"}),
    );
    let steps = json!([
        {"name": "script", "job": "script"},
        {"name": "rates", "job": "rates"},
        {"name": "items", "job": "flaky", "forEach": "['a', 'b']", "paramsTemplate": "echo {{ item }}$XXL_ATTEMPT >$XXL_OUTPUT; [ {{ item }}$XXL_ATTEMPT != a1 ]"},
        {"name": "slow", "job": "shell", "params": format!("{}; echo slow >$XXL_OUTPUT", gate("done"))},
        {"name": "notify", "job": "shell", "after": ["rates"], "if": "steps.rates.json.changed", "params": "# notify"},
        {"name": "join", "job": "shell", "after": ["script", "rates", "items", "slow", "notify"],
         "paramsTemplate": "# {{ date }} {{ steps.script.output }} {{ steps.rates.json.rate }} {{ steps.items.output | tojson }} {{ steps.slow.output }} {{ steps.notify.phase }}"},
        {"name": "undo", "job": "shell", "after": ["join"], "runOn": "Failure", "params": "# undo"},
    ]);
    cluster.create("XxlWorkflow", "nightly", json!({"steps": steps}));
    cluster.wait_for_endpoints("web", 1);
    let pass =
        cluster.start_pass(json!({"workflow": "nightly", "scheduledTime": "2026-03-01T02:00:00Z"}));
    cluster.wait(
        &format!("xxlworkflowruns/{pass}"),
        "to wait only for the slow step",
        |pass| pass["status"]["progress"] == "4/7",
    );

    let leader = cluster.leader(&shop.operators);
    shop.operators[leader].process.end(Signal::SIGKILL);
    open_gate(cluster, "done");
    let status = cluster.pass_outcome(&pass);
    assert_eq!(status["phase"], "Succeeded", "{status}");
    assert_eq!(
        ["notify", "undo"].map(|name| text(&step(&status, name)["reason"])),
        ["ConditionFalse", "NoFailure"]
    );
    let runs = cluster.recorded("shell");
    assert_eq!(
        runs[1..].iter().map(|run| &*run.params).collect::<Vec<_>>(),
        [r#"# 2026-03-01 脚本 7.1 ["a2","b1"] slow Skipped"#]
    );
    assert_eq!(runs[1].due, second_of("2026-03-01T02:00:00Z"));
    assert_eq!(
        (cluster.recorded("child").len(), rates.requests("/").len()),
        (0, 1)
    );

    let recorded = wait_for("the pass's record", || {
        cluster
            .history("spec.job=workflow/nightly,status.phase=Succeeded")
            .pop()
    });
    assert_eq!(recorded["spec"]["workflowRun"], pass);
    assert_has(
        &cluster.kubectl(&["get", "xxlworkflowruns"]),
        &[&pass, "7/7", "2026-03-01T02:00:00Z"],
    );
    // A backup has no status, and must not run the pass again.
    cluster.restore(&format!("xxlworkflowruns/{pass}"));
    cluster.pass_outcome(&pass);
    assert_eq!(cluster.recorded("shell").len(), 2);
}

#[test]
fn the_schedule_makes_a_pass_for_each_due_time_and_keeps_the_latest() {
    let shop = Shop::open(1, 1);
    let (cluster, first) = (&shop.cluster, now_millis() / 1000 + 3);
    shop.job("load", json!({}));
    shop.job("report", json!({}));
    let steps = json!([{"name": "load", "job": "load"}, {"name": "report", "job": "report", "after": ["load"]}]);
    let schedule =
        json!({"fixedRate": "1s", "notBefore": time_of(first), "notAfter": time_of(first + 4)});
    cluster.create(
        "XxlWorkflow",
        "often",
        json!({"steps": steps, "schedule": schedule, "keep": {"succeeded": 2}}),
    );
    let name_of = |due: i64| {
        format!(
            "often-{}",
            jiff::Timestamp::from_second(due)
                .unwrap()
                .strftime("%Y%m%d-%H%M%S")
        )
    };
    wait_until("only the last two passes to be kept", || {
        let passes = cluster.get("xxlworkflowruns");
        let kept = items(&passes["items"]).iter().map(|pass| {
            (
                text(&pass["metadata"]["name"]).to_owned(),
                text(&pass["status"]["phase"]),
            )
        });
        kept.eq([3, 4].map(|late| (name_of(first + late), "Succeeded")))
    });
    for job in ["load", "report"] {
        let dues: Vec<_> = cluster.recorded(job).iter().map(|run| run.due).collect();
        assert_eq!(dues, (first..=first + 4).collect::<Vec<_>>());
    }
    assert_eq!(
        shop.operators[0].metric(r#"xxl_workflow_runs_total{phase="Succeeded"}"#),
        5.0
    );
}

#[test]
fn a_step_runs_in_another_namespace_only_by_consent_and_a_stop_kills_it() {
    let shop = Shop::in_full(Cluster::start(), 1, 1, &[]);
    let cluster = &shop.cluster;
    cluster.kubectl(&["create", "namespace", "treasury"]);
    let token = cluster.executor("treasury:bank", json!({"registry": {}}));
    let _bank = cluster.sidecar(
        "bank",
        &token,
        &[&shop.operators[0].url],
        programs::HANDLERS,
    );
    cluster.create("XxlJob", "treasury:rates", job_spec("bank", json!({})));
    shop.job("report", json!({}));
    let steps = json!([
        {"name": "rates", "job": "rates", "namespace": "treasury", "params": format!("{}; echo 7.1 >$XXL_OUTPUT", gate("done"))},
        {"name": "report", "job": "report", "after": ["rates"], "paramsTemplate": "# {{ steps.rates.output }}"},
    ]);
    cluster.create("XxlWorkflow", "nightly", json!({"steps": steps}));
    assert_has(
        &cluster.wait_for_reason("xxlworkflows/nightly", "NotAllowed"),
        &["rates", "allowFrom"],
    );

    cluster.patch(
        "treasury:xxljobs/rates",
        json!({"spec": {"allowFrom": ["default"]}}),
    );
    cluster.wait("xxlworkflows/nightly", "to be ready", |workflow| {
        condition(workflow, "Ready")["status"] == "True"
    });
    let pass = cluster.start_pass(json!({"workflow": "nightly"}));
    cluster.wait_for_runs("rates", 1);
    let queued = cluster.start_pass(json!({"workflow": "nightly"}));
    assert_has(
        &cluster
            .try_plugin(&["workflow", "stop", "nightly"])
            .unwrap_err(),
        &["several passes"],
    );
    for name in [&queued, &pass] {
        cluster.plugin(&["workflow", "stop", name]);
        let status = cluster.pass_outcome(name);
        assert_eq!(
            [&status["phase"], &status["conditions"][0]["reason"]],
            ["Failed", "Stopped"],
            "{status}"
        );
    }
    assert_eq!(cluster.all_recorded().len(), 1);

    open_gate(cluster, "done");
    cluster.plugin(&["workflow", "resume", &pass, "--wait"]);
    assert_eq!(cluster.recorded("report")[0].params, "# 7.1");
    assert_has(
        &cluster
            .try_plugin(&["workflow", "resume", &pass])
            .unwrap_err(),
        &["resumed already"],
    );
    let again =
        cluster.pass_outcome(&cluster.start_pass(json!({"workflow": "nightly", "resumes": pass})));
    assert_eq!(again["conditions"][0]["reason"], "CannotResume");
    assert_eq!(cluster.all_recorded().len(), 3);
}
