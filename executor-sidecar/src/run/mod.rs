//! Performs one run.

mod command;
mod http;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use xxl_protocol::RunRequest;
use xxl_protocol::extension::{Ending, RunResult};
use xxl_protocol::process::unix_millis;

use crate::handlers::Handler;
use crate::logs::RunLog;
use crate::sidecar::Sidecar;

const LONGEST_MESSAGE: usize = 2048;

pub enum Interrupt {
    /// End the run, with this result.
    Stop(RunResult),
    /// The upstream executor has ended it.
    Reported(RunResult),
}

struct Run<'a> {
    sidecar: &'a Sidecar,
    request: &'a RunRequest,
    log: RunLog<'a>,
}

/// Without a handler it follows a run that the upstream executor got before this process started.
pub async fn perform(sidecar: Arc<Sidecar>, request: RunRequest, handler: Option<Handler>, told: oneshot::Receiver<Interrupt>) {
    let started = unix_millis();
    let mut run = Run { sidecar: &sidecar, request: &request, log: sidecar.logs.begin(request.log_id) };
    // An upstream executor enforces the timeout itself, and gets time to say so.
    let grace = u64::from(matches!(handler, Some(Handler::Upstream)));
    let interrupt = async {
        let timeout = request.executor_timeout;
        tokio::select! {
            Ok(interrupt) = told => interrupt,
            () = tokio::time::sleep(Duration::from_secs(u64::from(timeout.unsigned_abs()) + grace)), if timeout > 0 => {
                Interrupt::Stop(RunResult::new(Ending::TimedOut, "Timeout", format!("not done after {timeout} s")))
            }
            else => std::future::pending().await,
        }
    };
    let mut result = match &handler {
        Some(Handler::Exec(command)) => Box::pin(run.command(command, interrupt)).await,
        Some(Handler::Script { interpreter, suffix }) => Box::pin(run.script(interpreter, suffix, interrupt)).await,
        Some(Handler::Http(url)) => Box::pin(run.http(url, interrupt)).await,
        Some(Handler::Upstream) | None => Box::pin(run.upstream(handler.is_some(), interrupt)).await,
    };
    result.message.truncate(result.message.floor_char_boundary(LONGEST_MESSAGE));
    result.times = handler.is_some().then(|| (started, unix_millis()));
    result.log_tail = run.log.close();
    tracing::debug!(run = request.log_id, handler = %request.executor_handler, ending = ?result.ending, message = %result.message);
    sidecar.finish(request.job_id, request.log_id, result);
}

impl Interrupt {
    fn result(self) -> RunResult {
        let (Self::Stop(result) | Self::Reported(result)) = self;
        result
    }
}

impl Run<'_> {
    /// What a handler is told, short of the params. A stock admin gives no name or due time, so the nearest facts stand in.
    fn facts(&self) -> [(&'static str, String); 6] {
        let request = self.request;
        let context = request.xxl.as_ref();
        let due = jiff::Timestamp::from_second(context.map_or(request.log_date_time / 1000, |context| context.due));
        [
            ("XXL_JOB_NAME", context.map_or_else(|| request.job_id.to_string(), |context| context.job.to_string())),
            ("XXL_RUN_ID", request.log_id.to_string()),
            ("XXL_SCHEDULED_TIME", due.unwrap_or_default().to_string()),
            ("XXL_ATTEMPT", context.map_or(1, |context| context.attempt).to_string()),
            ("XXL_SHARD_INDEX", request.broadcast_index.to_string()),
            ("XXL_SHARD_TOTAL", request.broadcast_total.max(1).to_string()),
        ]
    }

    /// A failure, with the last thing the handler said.
    fn failure(&self, reason: &str, what: String) -> RunResult {
        let message = self.log.last_line().map_or_else(|| what.clone(), |line| format!("{what}: {line}"));
        RunResult::new(Ending::Failed, reason, message)
    }
}
