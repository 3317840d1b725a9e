//! Unmodified executors, and the dialects of those that cannot be installed.

use serde_json::{Value, json};
use xxl_e2e::mock::{Mock, Reply, ok};
use xxl_e2e::process::Signal;
use xxl_e2e::stock::{JAVA_2, JAVA_3, Library};
use xxl_e2e::*;

use crate::{job_spec, phases};

fn works_with(library: Library, context_path: &str) {
    if tools::lacks(&format!("the test of {library:?}"), library.toolchain()) {
        return;
    }
    let cluster = Cluster::start();
    let (service, operators) = cluster.operators_behind_service(2, &[]);
    let token = cluster.executor("orders", json!({"registry": {}, "allowScripts": true}));
    // Through the standby, which must pass everything on.
    let standby = &operators[1 - cluster.leader(&operators)];
    let executor = cluster.stock_executor(
        library,
        "orders",
        &token,
        &format!("{}{context_path}", standby.url),
        free_port(),
    );
    cluster.wait_for_endpoints("orders", 1);
    cluster.create(
        "XxlJob",
        "work",
        job_spec("orders", json!({"handler": "work"})),
    );
    cluster.create(
        "XxlJob",
        "hurried",
        job_spec("orders", json!({"handler": "work", "timeout": "1s"})),
    );
    cluster.create(
        "XxlJob",
        "unknown",
        job_spec("orders", json!({"handler": "absent"})),
    );

    assert_eq!(phases(&cluster.run_job("work", "fine")), ["Succeeded"]);
    let failed = cluster.run_job("work", "fail");
    assert!(
        phases(&failed) == ["Failed"] && text(&failed["runs"][0]["message"]).contains("余额不足"),
        "{failed}"
    );
    let run = failed["runs"][0]["id"].to_string();
    wait_until("the failed run's log", || {
        cluster
            .try_plugin(&["logs", &run])
            .is_ok_and(|log| log.contains("working on fail"))
    });
    assert_eq!(
        phases(&cluster.run_job("hurried", "sleep long")),
        ["TimedOut"]
    );
    assert_eq!(
        cluster.run_job("unknown", "")["runs"][0]["reason"],
        "Rejected"
    );

    let sleeper = cluster.request(json!({"job": "work", "params": "sleep until killed"}));
    wait_until("the live log", || {
        cluster
            .try_plugin(&["logs", "work"])
            .is_ok_and(|log| log.contains("working on sleep until killed"))
    });
    cluster.plugin(&["kill", "work"]);
    assert_eq!(phases(&cluster.outcome(&sleeper)), ["Killed"]);
    let expected = [
        "started fine",
        "started fail",
        "started sleep long",
        "interrupted sleep long",
        "started sleep until killed",
        "interrupted sleep until killed",
    ];
    wait_until("the executor to have seen the same", || {
        executor.seen() == expected
    });

    if matches!(library, Library::Java(_)) {
        let script = |code: u8| json!({"language": "Shell", "source": format!("exit {code}")});
        cluster.create(
            "XxlJob",
            "glue",
            json!({"executor": "orders", "script": script(0)}),
        );
        assert_eq!(cluster.run_job("glue", "")["phase"], "Succeeded");
        cluster.patch("xxljobs/glue", json!({"spec": {"script": script(3)}}));
        cluster.wait("xxljobs/glue", "to be seen", |job| {
            job["status"]["observedGeneration"] == 2
        });
        assert_eq!(
            cluster.run_job("glue", "")["phase"],
            "Failed",
            "the executor must not reuse the old script"
        );
    }
    drop(service);
}

#[test]
fn java_2() {
    works_with(JAVA_2, "/xxl-job-admin");
}

#[test]
fn java_3() {
    works_with(JAVA_3, "");
}

#[test]
fn python() {
    works_with(Library::Python, "/xxl-job-admin");
}

#[test]
fn go() {
    works_with(Library::Go, "/");
}

#[test]
fn every_dialect_works_at_once_and_a_result_survives_a_dead_leader() {
    let cluster = Cluster::start();
    let mut operators = [cluster.operator(), cluster.operator()];
    let leader = cluster.leader(&operators);
    let admin = operators[1 - leader].url.clone();
    let unknown_path = json!({"code": 500, "msg": "invalid request, uri-mapping(/run) not found."});
    let newest = Mock::start(move |request| {
        if request.path == "/run" {
            Reply::Json(unknown_path.clone())
        } else {
            ok()
        }
    });
    let oldest = Mock::start(|_| Reply::Json(json!({"code": 200, "content": null})));
    let start = |name: &str, mock: &Mock, fields: Value| {
        let token = cluster.executor(
            name,
            json!({"addresses": [{"url": mock.url}], "allowScripts": true}),
        );
        cluster.create("XxlJob", name, job_spec(name, fields));
        cluster.wait_for_endpoints(name, 1);
        (token, cluster.request(json!({"job": name})))
    };

    let (token, request) = start(
        "newest",
        &newest,
        json!({"handler": null, "script": {"language": "Groovy", "source": "class A {}"}}),
    );
    let sent = &newest.wait_for("/trigger", 1)[0];
    assert_eq!(
        (
            &*sent.headers["xxl-job-appname"],
            &sent.headers["xxl-job-access-token"]
        ),
        ("newest", &token)
    );
    let wrapped = json!({"callbackList": [{"logId": sent.json()["logId"], "logDateTime": 0, "handleCode": 200, "handleMsg": {"rows": 3}}]});
    assert_eq!(
        post(&format!("{admin}/api/callback"), &token, &wrapped)["code"],
        200
    );
    assert_eq!(
        cluster.outcome(&request)["runs"][0]["message"],
        r#"{"rows":3}"#
    );
    cluster.patch(
        "xxljobs/newest",
        json!({"spec": {"description": "not the source"}}),
    );
    cluster.wait("xxljobs/newest", "to be seen", |job| {
        job["status"]["observedGeneration"] == 2
    });
    cluster.request(json!({"job": "newest"}));
    assert_eq!(
        newest.wait_for("/trigger", 2)[1].json()["glueUpdatetime"],
        sent.json()["glueUpdatetime"]
    );
    assert_eq!(newest.requests("/run").len(), 1, "the path is remembered");

    let (token, request) = start("oldest", &oldest, json!({}));
    let id = oldest.wait_for("/run", 1)[0].json()["logId"].clone();
    operators[leader].process.end(Signal::SIGKILL);
    let callback = json!([{"logId": id, "logDateTim": 0, "executeResult": {"code": 500, "msg": "no funds"}}, {"logId": 1, "handleCode": 200}]);
    assert_eq!(
        post(
            &format!("{admin}/xxl-job-admin//api/callback"),
            &token,
            &callback
        )["code"],
        200
    );
    assert_eq!(cluster.outcome(&request)["runs"][0]["message"], "no funds");
    assert_eq!(oldest.requests("/run").len(), 1);
}
