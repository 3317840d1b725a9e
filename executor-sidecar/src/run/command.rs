//! Commands and scripts: a process group each, with no shell in between.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};
use xxl_protocol::extension::{Ending, RunResult};

use super::{Interrupt, Run};
use crate::token::TOKEN_VARIABLE;

/// Between TERM and KILL.
const KILL_GRACE: Duration = Duration::from_secs(5);
/// A process that the command left behind may hold the pipe open for ever.
const OUTPUT_GRACE: Duration = Duration::from_millis(200);

impl Run<'_> {
    pub async fn script(&mut self, interpreter: &str, suffix: &str, interrupt: impl Future<Output = Interrupt>) -> RunResult {
        let request = self.request;
        let file = self.sidecar.scripts.join(format!("{}.{suffix}", request.log_id));
        let result = match std::fs::write(&file, &*request.glue_source) {
            Ok(()) => {
                let (index, total) = (request.broadcast_index.to_string(), request.broadcast_total.max(1).to_string());
                let command = [interpreter, &file.to_string_lossy(), &request.executor_params, &index, &total].map(String::from);
                self.command(&command, interrupt).await
            }
            Err(error) => RunResult::new(Ending::Failed, "CannotStart", format!("cannot store the script: {error}")),
        };
        let _ = std::fs::remove_file(&file);
        result
    }

    pub async fn command(&mut self, command: &[String], interrupt: impl Future<Output = Interrupt>) -> RunResult {
        let (mut child, mut output) = match self.spawn(command) {
            Ok(started) => started,
            Err(error) => return RunResult::new(Ending::Failed, "CannotStart", format!("cannot start {}: {error}", command[0])),
        };
        let ended = {
            let mut copy = pin!(async {
                let mut buffer = Vec::with_capacity(8192);
                while output.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
                    self.log.write(&buffer);
                    buffer.clear();
                }
            });
            let mut end = pin!(async {
                tokio::select! {
                    biased;
                    status = child.wait() => Ok(status),
                    interrupt = interrupt => {
                        end_group(&mut child).await;
                        Err(interrupt.result())
                    }
                }
            });
            tokio::select! {
                () = &mut copy => end.await,
                ended = &mut end => {
                    let _ = timeout(OUTPUT_GRACE, copy).await;
                    ended
                }
            }
        };
        match ended {
            Ok(Ok(status)) if status.success() => RunResult::new(Ending::Succeeded, "", ""),
            Ok(Ok(status)) => match status.code() {
                Some(code) => self.failure("ExitCode", format!("exit code {code}")),
                None => self.failure("Signal", format!("ended by signal {}", status.signal().unwrap_or(0))),
            },
            Ok(Err(error)) => RunResult::new(Ending::Unconfirmed, "ExitUnknown", format!("cannot learn the exit code: {error}")),
            Err(result) => result,
        }
    }

    fn spawn(&self, words: &[String]) -> io::Result<(Child, pipe::Receiver)> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(self.facts()).env("XXL_JOB_PARAMS", &*self.request.executor_params);
        command.env_remove(TOKEN_VARIABLE).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        // A run that outlived its sidecar would be reported as lost, and could then overlap with its own retry.
        #[cfg(target_os = "linux")]
        // SAFETY: `prctl` is one system call, which is allowed between fork and exec.
        unsafe {
            command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
        }
        let output = pipe::Receiver::from_owned_fd(reader.into())?;
        Ok((command.spawn()?, output))
    }
}

async fn end_group(child: &mut Child) {
    let Some(group) = child.id().map(|id| Pid::from_raw(id as i32)) else { return };
    let deadline = Instant::now() + KILL_GRACE;
    let _ = killpg(group, Signal::SIGTERM);
    let _ = tokio::time::timeout_at(deadline, child.wait()).await;
    while killpg(group, None).is_ok() {
        if Instant::now() >= deadline {
            let _ = killpg(group, Signal::SIGKILL);
            break;
        }
        sleep(Duration::from_millis(20)).await;
    }
    let _ = child.wait().await;
}
