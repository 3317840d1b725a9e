//! Writes statuses: only as the leader, only on change, and within a budget. Firing never waits for any of it.

mod annotations;
mod conditions;
mod job;
mod others;
mod queue;
mod secrets;
mod trigger;

use std::sync::Arc;
use std::time::Duration;

use kube::api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::task::JoinSet;
use xxl_crds::{Conditions, XxlCalendar, XxlExecutor, XxlJob, XxlTrigger};
use xxl_crds::{XxlCalendarStatus, XxlExecutorStatus, XxlJobStatus, XxlTriggerStatus};
use xxl_scheduler::Now;

use crate::index::ShownStatus;
use crate::operator::{Operator, State, has_code, now, within};
use crate::watch::{Meta, version_number};
pub use job::{JobNews, overdue_run};
use queue::LARGE_BYTES;
pub use queue::{LargeQueue, Need, StatusQueue, Subject};
pub use secrets::SecretChore;

/// 50 writes a second, of which 10 may be routine.
const WRITE_EVERY: Duration = Duration::from_millis(20);
const ROUTINE_EVERY: i64 = 100;
/// The reply to a routine write, and its echo, should not come while triggers leave.
const BEFORE_A_BURST: i64 = 80;
const WRITES_IN_FLIGHT: usize = 16;
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// Statuses compared under one hold of the lock.
const LOOKS_AT_ONCE: usize = 200;
const SWEEP_EVERY: i64 = 10_000;

enum Write {
    Status { subject: Subject, need: Need, meta: Meta, status: Box<Status> },
    Annotation { subject: Subject, meta: Meta, value: String },
    Secret { executor: Meta, chore: SecretChore },
    DeleteTrigger(Meta),
}

#[expect(clippy::large_enum_variant, reason = "it is always boxed")]
#[derive(serde::Serialize)]
#[serde(untagged)]
enum Status {
    Job(XxlJobStatus),
    Executor(XxlExecutorStatus),
    Trigger(XxlTriggerStatus),
    Calendar(XxlCalendarStatus),
}

enum Look {
    Fine,
    /// What it should show is not committed or not known yet.
    Later,
    Differs {
        meta: Meta,
        status: Box<Status>,
        is_urgent: bool,
    },
    Other(Write),
}

fn compare<S: PartialEq>(meta: &Meta, shown: &S, wanted: S, is_urgent: bool, wrap: fn(S) -> Status) -> Look {
    if *shown == wanted { Look::Fine } else { Look::Differs { meta: meta.clone(), status: Box::new(wrap(wanted)), is_urgent } }
}

pub async fn run(operator: Arc<Operator>) {
    let (mut writes, mut last_routine, mut last_sweep) = (JoinSet::new(), i64::MIN, 0);
    let mut turns = tokio::time::interval(WRITE_EVERY);
    turns.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        turns.tick().await;
        operator.links.answers.after_burst().await;
        while writes.try_join_next().is_some() {}
        operator.until(|state, now| state.replica.is_leading(now).then_some(())).await;
        let (mut state, now) = (operator.state.lock(), now());
        if now.mono >= last_sweep + SWEEP_EVERY {
            last_sweep = now.mono;
            state.review_what_time_changes(now);
        }
        let routine_too = now.mono >= last_routine.saturating_add(ROUTINE_EVERY) && now.wall % 1000 < 1000 - BEFORE_A_BURST;
        if writes.len() < WRITES_IN_FLIGHT
            && let Some(write) = state.next_write(&operator, now, routine_too)
        {
            if matches!(write, Write::Status { need: Need::Routine, .. }) {
                last_routine = now.mono;
            }
            writes.spawn(perform(operator.clone(), write));
        }
    }
}

impl State {
    /// For a new leader, which knows only what the statuses say.
    pub fn review_every_status(&mut self) {
        for (key, record) in &mut self.index.jobs {
            (record.news, record.refuses_annotation) = (None, false);
            self.statuses.push(Subject::Job(*key), Need::Spec);
        }
        self.incidents.resume(&self.index);
        for (key, record) in &self.index.triggers {
            match (record.status.ending(), record.ended) {
                (None, _) => self.statuses.push(Subject::Trigger(*key), Need::Prompt),
                (Some(_), None) => self.statuses.push(Subject::Trigger(*key), Need::Routine),
                (Some(_), Some(_)) => {}
            }
        }
        self.review_what_time_changes(now());
    }

    fn review_what_time_changes(&mut self, now: Now) {
        self.index.executors.keys().for_each(|id| self.statuses.push(Subject::Executor(id.clone()), Need::Prompt));
        self.index.calendars.keys().for_each(|id| self.statuses.push(Subject::Calendar(id.clone()), Need::Prompt));
        let is_ending =
            |calendar: &crate::index::CalendarRecord| others::days_left(calendar, now).is_some_and(|days| days.abs() <= 2);
        if self.index.calendars.values().any(is_ending) {
            let with_calendar = self.index.jobs.iter().filter(|(_, record)| job::calendar_has_expired(record, now));
            with_calendar.for_each(|(key, _)| self.statuses.push(Subject::Job(*key), Need::Spec));
        }
    }

    fn bytes_of(&self, subject: &Subject) -> usize {
        let meta = match subject {
            Subject::Job(key) => self.index.jobs.get(key).map(|record| &record.meta),
            Subject::Executor(id) => self.index.executors.get(id).map(|record| &record.meta),
            Subject::Trigger(key) => self.index.triggers.get(key).map(|record| &record.meta),
            Subject::Calendar(id) => self.index.calendars.get(id).map(|record| &record.meta),
        };
        meta.map_or(0, |meta| meta.bytes)
    }

    fn next_write(&mut self, operator: &Operator, now: Now, routine_too: bool) -> Option<Write> {
        let (mut later, mut write) = (Vec::new(), None);
        for _ in 0..LOOKS_AT_ONCE {
            let large = self.large_statuses.pop(now, routine_too);
            let has_waited = large.is_some();
            let Some((subject, need)) = large.or_else(|| self.statuses.pop(routine_too)) else { break };
            let bytes = self.bytes_of(&subject);
            if bytes > LARGE_BYTES && !has_waited {
                self.large_statuses.waiting.push(subject, need);
                continue;
            }
            let look = match &subject {
                Subject::Job(key) => self.look_at_job(operator, now, *key),
                Subject::Executor(id) => self.look_at_executor(now, id),
                Subject::Trigger(key) => self.look_at_trigger(now, *key),
                Subject::Calendar(id) => self.look_at_calendar(now, id),
            };
            match look {
                Look::Fine => {}
                Look::Later => later.push((subject, need)),
                Look::Differs { is_urgent: false, .. } if need != Need::Routine => self.statuses.push(subject, Need::Routine),
                Look::Differs { meta, status, .. } => write = Some(Write::Status { subject, need, meta, status }),
                Look::Other(other) => write = Some(other),
            }
            if write.is_some() {
                if has_waited {
                    self.large_statuses.charge(now, need, bytes);
                }
                break;
            }
        }
        later.into_iter().for_each(|(subject, need)| self.statuses.push(subject, need));
        write.or_else(|| {
            self.index.expiring.first().filter(|(at, _)| *at <= now.second())?;
            let (_, key) = self.index.expiring.pop_first()?;
            self.index.triggers.get(&key).map(|record| Write::DeleteTrigger(record.meta.clone()))
        })
    }

    /// Takes a written status as stored, unless the watch has brought something newer.
    fn stored(&mut self, subject: &Subject, version: u64, status: Status) -> Option<()> {
        let is_news = |meta: &mut Meta| (version > meta.version).then(|| meta.version = version);
        match (subject, status) {
            (Subject::Job(key), Status::Job(status)) => {
                let record = self.index.jobs.get_mut(key)?;
                is_news(&mut record.meta)?;
                record.status = ShownStatus::of(&status);
                self.replica.engine.set_shown(*key, record.status.mark);
            }
            (Subject::Executor(id), Status::Executor(status)) => {
                let record = self.index.executors.get_mut(id)?;
                record.status = is_news(&mut record.meta).map(|()| status)?;
            }
            (Subject::Trigger(key), Status::Trigger(status)) => {
                let record = self.index.triggers.get_mut(key)?;
                record.status = is_news(&mut record.meta).map(|()| status)?;
            }
            (Subject::Calendar(id), Status::Calendar(status)) => {
                let record = self.index.calendars.get_mut(id)?;
                record.status = is_news(&mut record.meta).map(|()| status)?;
            }
            _ => {}
        }
        Some(())
    }
}

impl Status {
    fn resource_and_conditions(&self) -> (ApiResource, &Conditions) {
        match self {
            Self::Job(status) => (ApiResource::erase::<XxlJob>(&()), &status.conditions),
            Self::Executor(status) => (ApiResource::erase::<XxlExecutor>(&()), &status.conditions),
            Self::Trigger(status) => (ApiResource::erase::<XxlTrigger>(&()), &status.conditions),
            Self::Calendar(status) => (ApiResource::erase::<XxlCalendar>(&()), &status.conditions),
        }
    }
}

async fn perform(operator: Arc<Operator>, write: Write) {
    match write {
        Write::Status { subject, need, meta, status } => write_status(&operator, subject, need, meta, *status).await,
        Write::Annotation { subject, meta, value } => annotations::write(&operator, subject, meta, value).await,
        Write::Secret { executor, chore } => secrets::perform(&operator, &executor, chore).await,
        Write::DeleteTrigger(meta) => {
            let triggers = Api::<XxlTrigger>::namespaced(operator.kube.clone(), &meta.namespace);
            let params =
                DeleteParams::default().preconditions(Preconditions { uid: Some(meta.uid.to_string()), resource_version: None });
            if let Err(error) = within(WRITE_TIMEOUT, triggers.delete(&meta.name, &params)).await
                && !has_code(&error, &[404, 409])
            {
                tracing::warn!(trigger = %meta.id(), %error, "cannot delete a trigger whose ttl has passed");
                operator.state.lock().index.expiring.insert((now().second() + 10, meta.key));
            }
        }
    }
}

async fn write_status(operator: &Operator, subject: Subject, need: Need, meta: Meta, status: Status) {
    let (resource, conditions) = status.resource_and_conditions();
    // The version keeps a deposed leader's late write from undoing a newer status.
    let patch = serde_json::from_value(json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": meta.version.to_string()},
        {"op": "add", "path": "/status", "value": status},
    ]));
    let (objects, patch) =
        (Api::<DynamicObject>::namespaced_with(operator.kube.clone(), &meta.namespace, &resource), patch.unwrap_or_default());
    let written =
        within(WRITE_TIMEOUT, objects.patch_status(&meta.name, &PatchParams::default(), &Patch::<()>::Json(patch))).await;
    operator.metrics.status_writes.with_label_values(&[if written.is_ok() { "ok" } else { "error" }]).inc();
    match written {
        Ok(object) => {
            operator.events.about_conditions(operator, &resource, &meta, conditions);
            operator.state.lock().stored(&subject, version_number(object.resource_version().as_deref()), status);
        }
        Err(error) if has_code(&error, &[404]) => {}
        Err(error) => {
            if !has_code(&error, &[409]) {
                tracing::warn!(kind = resource.kind, name = %meta.id(), %error, "cannot write a status");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            operator.state.lock().statuses.push(subject, need);
        }
    }
}
