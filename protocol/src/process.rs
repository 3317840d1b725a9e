//! Logging, signals, open files and what a panic does, the same for the operator and the sidecar.

use std::io::IsTerminal;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
pub struct Logging {
    /// How log lines are written
    #[arg(
        long,
        env = "XXL_LOG_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    log_format: LogFormat,
    /// A level, or a filter such as `info,kube=debug`
    #[arg(long, env = "XXL_LOG_LEVEL", default_value = "info")]
    log_level: String,
}

impl Logging {
    pub fn start(&self) -> Result<(), tracing_subscriber::filter::ParseError> {
        let filter = tracing_subscriber::EnvFilter::try_new(&self.log_level)?;
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter)
            // Its own report of a log that cannot be written, as on a full disk, would panic.
            .log_internal_errors(false)
            .with_writer(std::io::stderr);
        match self.log_format {
            LogFormat::Text => logger.with_ansi(std::io::stderr().is_terminal()).init(),
            LogFormat::Json => logger.json().flatten_event(true).init(),
        }
        Ok(())
    }
}

/// SIGTERM and SIGINT.
pub struct StopSignals(Signal, Signal);

impl StopSignals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self(
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        ))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

/// The limits on open files that this process was started with.
#[derive(Clone, Copy)]
pub struct OpenFiles {
    soft: u64,
    hard: u64,
}

impl OpenFiles {
    /// Runtimes often set a soft limit of 1,024, and each endpoint and each run takes some.
    pub fn raise() -> std::io::Result<Self> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
        Ok(Self { soft, hard })
    }

    pub fn limit(self) -> u64 {
        getrlimit(Resource::RLIMIT_NOFILE).map_or(self.soft, |(soft, _)| soft)
    }

    /// For a child, which may use `select` or close every possible descriptor.
    pub fn restore(self) -> std::io::Result<()> {
        Ok(setrlimit(Resource::RLIMIT_NOFILE, self.soft, self.hard)?)
    }
}

/// Ends the process if it is dropped by a panic: for work that others would wait on for ever, or
/// state that is left half changed.
pub struct Vital(pub &'static str);

impl Drop for Vital {
    fn drop(&mut self) {
        if std::thread::panicking() {
            tracing::error!(
                part = self.0,
                "a vital part has failed, so this process ends"
            );
            std::process::exit(1);
        }
    }
}

pub async fn vital<T>(part: &'static str, work: impl Future<Output = T>) -> T {
    let _vital = Vital(part);
    work.await
}

pub fn unix_millis() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as i64)
}
