//! Tells people when a job starts failing for good or is late, and when it has recovered.

mod config;
mod mail;
mod message;
mod outbox;
mod policy;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use xxl_crds::{Alert, Alerted, RunSummary};
use xxl_scheduler::{FieldError, JobKey, Now};

use crate::index::{Index, JobRecord, millis};
use crate::operator::{Operator, State, now, timestamp};
use crate::status::{Need, Subject, overdue_run};
use config::Config;
use message::Notice;
use outbox::{Destination, Outbox};
use policy::{Health, Incident, News};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const LOOKS_PER_RELOAD: u32 = 20;

pub struct Alerts {
    /// The file, and what it held when last read.
    source: Option<(PathBuf, Mutex<String>)>,
    config: Mutex<Arc<Config>>,
    outbox: Outbox,
}

/// The leader's memory of the jobs that are failing, or lately were.
#[derive(Default)]
pub struct Incidents(FxHashMap<JobKey, Incident>);

fn destinations(alert: &Alert) -> impl Iterator<Item = Destination> {
    let emails = alert.emails.iter().map(|address| Destination::Email(address.trim().to_owned()));
    emails.chain(alert.channels.iter().map(|name| Destination::Channel(name.trim().to_lowercase())))
}

impl Alerts {
    pub fn open(path: Option<PathBuf>) -> anyhow::Result<Self> {
        let alerts =
            Self { source: path.map(|path| (path, Mutex::default())), config: Mutex::default(), outbox: Outbox::default() };
        alerts.reload().map(|_| alerts)
    }

    /// Whether anything has changed. A file that cannot be used changes nothing, and is reported once.
    fn reload(&self) -> anyhow::Result<bool> {
        let Some((path, known)) = &self.source else { return Ok(false) };
        let about = || format!("cannot use --alerts {}", path.display());
        let yaml = std::fs::read_to_string(path).with_context(about)?;
        let is_news = std::mem::replace(&mut *known.lock(), yaml.clone()) != yaml;
        if is_news {
            *self.config.lock() = Arc::new(Config::parse(&yaml).with_context(about)?);
        }
        Ok(is_news)
    }

    pub fn depth(&self) -> usize {
        self.outbox.depth()
    }

    fn obstacle(&self, destination: &Destination) -> Option<FieldError> {
        let config = self.config.lock();
        let (field, problem) = match destination {
            Destination::Email(address) if address.parse::<lettre::Address>().is_err() => {
                ("spec.alert.emails", format!("{address:?} is not an e-mail address"))
            }
            Destination::Email(_) if config.smtp.is_none() => {
                ("spec.alert.emails", "the operator has no SMTP server; add one to its alerts file".to_owned())
            }
            Destination::Channel(name) if !config.channels.contains_key(name) => {
                let known = config.channels.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                ("spec.alert.channels", format!("the operator's alerts file defines no channel {name:?}; it has: [{known}]"))
            }
            _ => return None,
        };
        Some(FieldError::new("AlertUndeliverable", field, format!("{problem}. The job runs all the same")))
    }

    /// Why one of these alerts would reach nobody.
    pub fn problem(&self, alert: &Alert) -> Option<FieldError> {
        destinations(alert).find_map(|destination| self.obstacle(&destination))
    }
}

impl JobRecord {
    pub fn alert(&self) -> Option<Alert> {
        self.has_alert.then(|| self.spec()?.alert)?
    }
}

fn health(is_failing: bool, is_late: bool) -> Health {
    match (is_failing, is_late) {
        (true, _) => Health::Failing,
        (false, true) => Health::Late,
        (false, false) => Health::Well,
    }
}

impl Incidents {
    /// Has the job's health looked at from now on.
    pub fn follow(&mut self, record: &JobRecord) {
        if record.has_alert {
            self.0.entry(record.key()).or_default();
        }
    }

    pub fn note_failure(&mut self, record: &JobRecord) {
        if record.has_alert {
            self.0.entry(record.key()).or_default().note_failure();
        }
    }

    /// For a new leader, which knows only what the statuses say.
    pub fn resume(&mut self, index: &Index) {
        let incident = |record: &JobRecord| {
            let told = record.status.whole.unpack().alerted.and_then(|told| Some((millis(Some(&told.time))?, told.count)));
            (record.key(), Incident::resumed(told, health(record.is_failing(), record.status.is_late)))
        };
        let troubled =
            index.jobs.values().filter(|record| record.has_alert && (record.status.has_alerted || record.is_failing()));
        self.0 = troubled.map(|record| incident(record)).collect();
    }

    pub fn shown(&self, key: JobKey) -> Option<Alerted> {
        self.0.get(&key)?.delivered.map(|(time, count)| Alerted { time: timestamp(time).to_string(), count })
    }
}

pub async fn run(operator: Arc<Operator>) {
    for look in (0..LOOKS_PER_RELOAD).cycle() {
        tokio::time::sleep(LOOK_EVERY).await;
        let reloaded = if look == 0 { operator.alerts.reload() } else { Ok(false) };
        let has_changed =
            reloaded.inspect_err(|error| tracing::error!("keeping the earlier alert settings: {error:#}")).unwrap_or(false);
        let (mut state, now) = (operator.state.lock(), now());
        if has_changed {
            let State { index, statuses, .. } = &mut *state;
            index.jobs.values().filter(|job| job.has_alert).for_each(|job| statuses.push(Subject::Job(job.key()), Need::Spec));
        }
        if state.replica.is_leading(now) {
            review(&operator, &mut state, now);
        }
    }
}

fn review(operator: &Arc<Operator>, State { replica, index, statuses, incidents, .. }: &mut State, now: Now) {
    incidents.0.retain(|key, incident| {
        let Some(record) = index.jobs.get(key).filter(|record| record.has_alert) else {
            statuses.push(Subject::Job(*key), Need::Spec);
            return false;
        };
        let late = replica.engine.late(*key);
        if let Some(event) = incident.next(now.wall, health(record.is_failing(), late.is_some())) {
            let run = if event == News::Late { late.map(overdue_run) } else { record.last_failure() };
            let notice = notice(record, event, run, incident.on_its_way.clone());
            let distinct: std::collections::HashSet<_> = destinations(&record.alert().unwrap_or_default()).collect();
            for destination in distinct {
                match operator.alerts.obstacle(&destination) {
                    None => outbox::post(operator, destination, notice.clone()),
                    Some(_) => operator.metrics.alerts.with_label_values(&["failed"]).inc(),
                }
            }
        }
        if incident.settle() {
            statuses.push(Subject::Job(*key), Need::Failure);
        }
        !incident.is_over(now.wall)
    });
}

fn notice(record: &JobRecord, event: News, run: Option<RunSummary>, on_its_way: Arc<()>) -> Notice {
    let (namespace, job) = (record.meta.namespace.clone(), record.meta.name.clone());
    let command = match run.as_ref().filter(|_| event != News::Recovered) {
        Some(_) if event == News::Late => format!("kubectl xxl -n {namespace} why {job}"),
        Some(run) => format!("kubectl xxl -n {namespace} why {job} --at {}", run.scheduled_time),
        None => format!("kubectl xxl -n {namespace} runs {job}"),
    };
    let (description, owner) = record.spec().map(|spec| (spec.description, spec.owner)).unwrap_or_default();
    Notice { event, namespace, job, description, owner, run, log: String::new(), command, _on_its_way: on_its_way }
}
