//! The alerts file, read again when it changes, and whether it can reach a destination.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use xxl_crds::Alert;
use xxl_crds::compile::FieldError;

use super::config::Config;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Email(String),
    Channel(String),
}

pub fn destinations(alert: &Alert) -> impl Iterator<Item = Destination> {
    let emails = alert
        .emails
        .iter()
        .map(|address| Destination::Email(address.trim().to_owned()));
    emails.chain(
        alert
            .channels
            .iter()
            .map(|name| Destination::Channel(name.trim().to_lowercase())),
    )
}

pub struct Settings {
    /// The file, and what it held when last read.
    source: Option<(PathBuf, Mutex<String>)>,
    config: Mutex<Arc<Config>>,
}

impl Settings {
    pub fn open(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let settings = Self {
            source: path.map(|path| (path, Mutex::default())),
            config: Mutex::default(),
        };
        settings.reload()?;
        Ok(settings)
    }

    /// Whether anything has changed. A file that cannot be used changes nothing, and is reported
    /// once.
    pub fn reload(&self) -> anyhow::Result<bool> {
        let Some((path, known)) = &self.source else {
            return Ok(false);
        };
        let about = || format!("cannot use --alerts {}", path.display());
        let yaml = std::fs::read_to_string(path).with_context(about)?;
        if *known.lock() == yaml {
            return Ok(false);
        }
        known.lock().clone_from(&yaml);
        *self.config.lock() = Arc::new(Config::parse(&yaml).with_context(about)?);
        Ok(true)
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.lock().clone()
    }

    pub fn obstacle(&self, destination: &Destination) -> Option<FieldError> {
        let config = self.config.lock();
        let (field, problem) = match destination {
            Destination::Email(address) if address.parse::<lettre::Address>().is_err() => (
                "spec.alert.emails",
                format!("{address:?} is not an e-mail address"),
            ),
            Destination::Email(_) if config.smtp.is_none() => (
                "spec.alert.emails",
                "the operator has no SMTP server; add one to its alerts file".to_owned(),
            ),
            Destination::Channel(name) if !config.channels.contains_key(name) => {
                let known = config
                    .channels
                    .keys()
                    .map(String::as_str)
                    .collect::<Vec<_>>()
                    .join(", ");
                (
                    "spec.alert.channels",
                    format!(
                        "the operator's alerts file defines no channel {name:?}; it has: [{known}]"
                    ),
                )
            }
            _ => return None,
        };
        Some(FieldError::new(
            "AlertUndeliverable",
            field,
            format!("{problem}. The job runs all the same"),
        ))
    }
}
