//! Logging and signals, the same for the operator and the sidecar.

use std::io::IsTerminal;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::signal::unix::{Signal, SignalKind, signal};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
pub struct Logging {
    /// How log lines are written
    #[arg(long, env = "XXL_LOG_FORMAT", default_value = "text", ignore_case = true)]
    log_format: LogFormat,
    /// A level, or a filter such as `info,kube=debug`
    #[arg(long, env = "XXL_LOG_LEVEL", default_value = "info")]
    log_level: String,
}

impl Logging {
    pub fn start(&self) -> Result<(), tracing_subscriber::filter::ParseError> {
        let filter = tracing_subscriber::EnvFilter::try_new(&self.log_level)?;
        let logger = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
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
        Ok(Self(signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

pub fn unix_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
