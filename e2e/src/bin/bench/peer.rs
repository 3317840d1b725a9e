//! ratch-job, as one node with its defaults.

use std::process::Command;

use serde_json::{Value, json};
use xxl_e2e::process::Process;
use xxl_e2e::programs::Workshop;
use xxl_e2e::{http, tools, wait_until};

use crate::ours::APP;
use crate::sink::Sink;

pub const PROGRAM: &str = "ratchjob";
pub const NAME: &str = "ratch-job";
const URL: &str = "http://127.0.0.1:8725";

pub struct Peer {
    pub process: Process,
    pub sink: Sink,
    _folder: Workshop,
}

pub fn start(jobs: usize) -> Option<Peer> {
    let (mut command, folder) = (Command::new(tools::on_path(PROGRAM)?), Workshop::new());
    command
        .current_dir(folder.path(""))
        .env("RATCH_DATA_DIR", folder.path("data"))
        .env("RUST_LOG", "error");
    let (process, sink) = (
        Process::start(command, &folder.path("peer.log")),
        Sink::start(1, |_| false),
    );
    sink.serve_admin(&format!("{URL}/xxl-job-admin"), APP, "default_token");
    let job = json!({
        "appName": APP, "namespace": "xxl", "handleName": "count", "scheduleType": "CRON", "cronValue": "* * * * * ?",
        "blockingStrategy": "SERIAL_EXECUTION",
    });
    let create = || {
        let reply = http()
            .post(format!("{URL}/ratch/v1/job/create"))
            .json(&job)
            .send()
            .and_then(|reply| reply.json::<Value>());
        reply.is_ok_and(|reply| reply["code"] == 200)
    };
    wait_until("the peer to take a job", create);
    std::thread::scope(|scope| {
        for lane in 0..8 {
            scope.spawn(move || {
                (1..jobs)
                    .skip(lane)
                    .step_by(8)
                    .for_each(|_| assert!(create(), "the peer refused a job"))
            });
        }
    });
    Some(Peer {
        process,
        sink,
        _folder: folder,
    })
}
