//! Commands and scripts as people write them, in a sidecar by itself.

use serde_json::{Value, json};
use xxl_e2e::mock::{Mock, Reply, ok};
use xxl_e2e::programs::{HANDLERS, Workshop};
use xxl_e2e::*;

use crate::gate;
use crate::sidecar::{TOKEN, call, log, result, run};

struct Bench {
    sidecar: Sidecar,
    admin: Mock,
    shop: Workshop,
}

impl Bench {
    fn new(handlers: &str) -> Self {
        let (shop, admin) = (Workshop::new(), Mock::start(|_| ok()));
        Self {
            sidecar: shop.sidecar_at(
                "127.0.0.1",
                "orders",
                TOKEN,
                &[&admin.url],
                handlers,
                &["--allow-scripts"],
            ),
            admin,
            shop,
        }
    }

    fn script(&self, id: u64, glue_type: &str, source: &str) {
        let reply = call(
            &self.sidecar,
            "run",
            json!({"jobId": id, "logId": id, "glueType": glue_type, "glueSource": source}),
        );
        assert_eq!(reply["code"], 200, "{reply}");
    }

    fn result(&self, id: u64) -> Value {
        result(&self.admin, id)["xxl"].clone()
    }

    fn log(&self, id: u64) -> String {
        text(&log(&self.sidecar, id, 1)["logContent"]).to_owned()
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.shop.path(name)).unwrap_or_default()
    }
}

fn is_alive(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn every_process_has_ended_when_a_run_is_reported_as_timed_out_killed_or_failed() {
    let bench = Bench::new(HANDLERS);
    let escapes = |file: &str| {
        let work = format!("sh -c 'echo $$ >>{file}; exec sleep 600'");
        format!(
            "timeout 10m {work} & (setsid {work} &); setsid env -i {work} & until [ $(cat {file} | wc -l) = 3 ]; do sleep 0.05; done"
        )
    };
    let slow = json!({"jobId": 1, "logId": 1, "executorHandler": "record", "executorParams": escapes("1") + "; wait", "executorTimeout": 5});
    call(&bench.sidecar, "run", slow);
    run(&bench.sidecar, 2, 2, "record", &(escapes("2") + "; wait"));
    wait_until("the processes", || bench.file("2").lines().count() == 3);
    call(&bench.sidecar, "kill", json!({"jobId": 2}));
    run(
        &bench.sidecar,
        3,
        3,
        "record",
        &(escapes("3").replace("env -i", "") + "; exit 1"),
    );
    for (id, ending) in [(3, "Failed"), (2, "Killed"), (1, "TimedOut")] {
        assert_eq!(bench.result(id)["ending"], ending);
        let pids = bench.file(&id.to_string());
        assert!(
            pids.lines().count() == 3 && !pids.lines().any(is_alive),
            "{ending}: {pids}"
        );
    }
}

#[test]
fn what_a_success_leaves_in_the_background_may_go_on_writing() {
    let bench = Bench::new(HANDLERS);
    bench.script(
        1,
        "GLUE_SHELL",
        &format!(
            "sh -c '{}; echo cache is cold >&2; echo warmed' >out &\nexit 0\n",
            gate("go")
        ),
    );
    assert_eq!(bench.result(1)["ending"], "Succeeded");
    std::fs::write(bench.shop.path("go"), "").unwrap();
    wait_until("the background program", || bench.file("out") == "warmed\n");
}

#[test]
fn progress_that_is_redrawn_shows_live_and_only_its_last_state_is_the_message() {
    let bench = Bench::new(HANDLERS);
    let source = format!(
        "printf '\\rcopied 1\\rcopied 2'; {}; printf '\\rthe disk is full\\n'; exit 1",
        gate("go")
    );
    bench.script(1, "GLUE_SHELL", &source);
    wait_until("the progress", || bench.log(1) == "copied 1\n");
    std::fs::write(bench.shop.path("go"), "").unwrap();
    assert_eq!(bench.result(1)["message"], "exit code 1: the disk is full");
}

#[test]
fn python_loses_no_output_and_finds_the_applications_modules() {
    if tools::lacks("the test of Python scripts", &["python3"]) {
        return;
    }
    let bench = Bench::new(HANDLERS);
    bench.script(
        1,
        "GLUE_PYTHON",
        "import time\nprint('waiting for the lock')\ntime.sleep(600)\n",
    );
    wait_until("the live log", || bench.log(1) == "waiting for the lock\n");
    bench.script(2, "GLUE_PYTHON", "print('账' * 22000)\n");
    let tail = bench.result(2)["logTail"].clone();
    assert_eq!(bench.log(2).replace('\n', ""), "账".repeat(22_000));
    assert!(text(&tail).starts_with('账'));
    std::fs::write(bench.shop.path("rates.py"), "today = 7.1\n").unwrap();
    bench.script(
        3,
        "GLUE_PYTHON",
        "import rates\nprint('rate', rates.today)\n",
    );
    assert_eq!(bench.result(3)["logTail"], "rate 7.1\n");
}

#[test]
fn node_names_its_error_and_finds_the_applications_modules() {
    if tools::lacks("the test of Node scripts", &["node"]) {
        return;
    }
    let bench = Bench::new(HANDLERS);
    std::fs::create_dir_all(bench.shop.path("node_modules/rates")).unwrap();
    std::fs::write(
        bench.shop.path("node_modules/rates/index.js"),
        "exports.today = 7.1\n",
    )
    .unwrap();
    // Elsewhere than below the working directory, where Node would find them by itself.
    let elsewhere = Workshop::new();
    let flags = [
        "--allow-scripts",
        &format!("--data-dir={}", elsewhere.path("data").display()),
    ];
    let bench = Bench {
        sidecar: bench.shop.sidecar_at(
            "127.0.0.1",
            "orders",
            TOKEN,
            &[&bench.admin.url],
            HANDLERS,
            &flags,
        ),
        ..bench
    };
    bench.script(
        1,
        "GLUE_NODEJS",
        "console.log('rate', require('rates').today)\n",
    );
    assert_eq!(bench.result(1)["logTail"], "rate 7.1\n");
    bench.script(2, "GLUE_NODEJS", "throw new Error('no rates for today')\n");
    assert_eq!(
        bench.result(2)["message"],
        "exit code 1: Error: no rates for today"
    );
}

#[test]
fn a_reply_is_read_in_the_charset_that_it_declares() {
    const GBK: &[u8] = b"\xbf\xe2\xb4\xe6\xb2\xbb\xd7\xe3";
    let service = Mock::start(|request| {
        let head = format!(
            "HTTP/1.1 500 X\r\ncontent-type: text/plain{}\r\ncontent-length: 8\r\n\r\n",
            request.body
        );
        Reply::Raw([head.as_bytes(), GBK].concat())
    });
    let bench = Bench::new(&format!(
        "handlers: {{web: {{http: {{url: '{}'}}}}}}",
        service.url
    ));
    for (id, charset) in [(1, "; charset=GBK"), (2, ";Charset=\"gb2312\""), (3, "")] {
        run(&bench.sidecar, 1, id, "web", charset);
        let is_readable =
            bench.result(id)["message"] == "HTTP 500: 库存不足" && bench.log(id) == "库存不足\n";
        assert_eq!(is_readable, !charset.is_empty(), "{charset}");
    }
}
