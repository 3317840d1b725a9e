//! Temporal's development server with its database on disk, and a worker in Go.

use std::path::PathBuf;
use std::process::Command;

use xxl_e2e::process::{Process, run, succeed};
use xxl_e2e::programs::Workshop;
use xxl_e2e::{free_port, repository, tools, wait_until};

pub const PROGRAM: &str = "temporal";
pub const NAME: &str = "Temporal";

pub struct Temporal {
    address: String,
    _server: Process,
    _folder: Workshop,
}

fn worker() -> PathBuf {
    tools::built("bench").with_file_name("temporal-worker")
}

/// It fetches modules, so it comes before the network is closed.
pub fn build_worker() {
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false", "-o"]).arg(worker());
    succeed(build.current_dir(repository("e2e/temporal")));
}

impl Temporal {
    pub fn start() -> Option<Self> {
        let (program, folder, port) = (tools::on_path(PROGRAM)?, Workshop::new(), free_port());
        let mut command = Command::new(&program);
        command.args([
            "server",
            "start-dev",
            "--headless",
            "--ip=127.0.0.1",
            "--log-level=error",
        ]);
        command
            .arg(format!("--port={port}"))
            .arg("--db-filename")
            .arg(folder.path("temporal.db"));
        let (server, address) = (
            Process::start(command, &folder.path("temporal.log")),
            format!("127.0.0.1:{port}"),
        );
        wait_until("Temporal to serve", || {
            let describe = [
                "operator",
                "namespace",
                "describe",
                "--namespace=default",
                "--address",
                &address,
            ];
            run(Command::new(&program).args(describe), "").is_ok()
        });
        Some(Self {
            address,
            _server: server,
            _folder: folder,
        })
    }

    /// Milliseconds from the first step's start to the last one's.
    pub fn time(&self, widths: &[usize]) -> f64 {
        let mut command = Command::new(worker());
        command
            .arg(&self.address)
            .args(widths.iter().map(usize::to_string));
        succeed(&mut command).trim().parse().unwrap()
    }
}
