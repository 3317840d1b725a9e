//! Which statuses an action of the scheduler makes stale, and those that have just been written.

use xxl_crds::{Conditions, XxlCalendarStatus, XxlExecutorStatus, XxlJobStatus, XxlTriggerStatus};
use xxl_scheduler::{Action, Engine, Now};

use super::Index;
use super::packed::ShownStatus;
use super::stale::{Need, Subject};
use crate::cluster::Meta;

#[expect(clippy::large_enum_variant, reason = "one that waits is boxed")]
#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum Status {
    Job(XxlJobStatus),
    Executor(XxlExecutorStatus),
    Trigger(XxlTriggerStatus),
    Calendar(XxlCalendarStatus),
}

impl Status {
    pub fn conditions(&self) -> &Conditions {
        match self {
            Self::Job(status) => &status.conditions,
            Self::Executor(status) => &status.conditions,
            Self::Trigger(status) => &status.conditions,
            Self::Calendar(status) => &status.conditions,
        }
    }
}

impl Index {
    pub fn meta_of(&self, subject: &Subject) -> Option<&Meta> {
        match subject {
            Subject::Job(key) => self.jobs.get(key).map(|record| &record.meta),
            Subject::Executor(id) => self.executors.get(id).map(|record| &record.meta),
            Subject::Trigger(key) => self.triggers.get(key).map(|record| &record.meta),
            Subject::Calendar(id) => self.calendars.get(id).map(|record| &record.meta),
        }
    }

    pub fn note_action(&mut self, engine: &mut Engine, now: Now, action: &Action) {
        match action {
            Action::Record(record) => self.note_trigger_record(record),
            Action::RequestChanged(key) => self.stale.push(Subject::Trigger(*key), Need::Prompt),
            Action::Waiting(key) => self.stale.push(Subject::Job(*key), Need::Routine),
            Action::LateChanged(key) => self.stale.push(Subject::Job(*key), Need::Failure),
            Action::Leading { .. } => {
                // Others may have led since, so only the statuses can be believed.
                for record in self.jobs.values_mut() {
                    record.news = None;
                }
                self.targeted.extend(engine.pods_in_use());
                self.observe_containers(engine, now);
            }
            _ => {}
        }
    }

    /// Of jobs and XxlTriggers. The few other objects are looked at all the time.
    pub fn mark_all_stale(&mut self) {
        for key in self.jobs.keys() {
            self.stale.push(Subject::Job(*key), Need::Spec);
        }
        for (key, record) in &self.triggers {
            match (record.status.ending(), record.ended) {
                (None, _) => self.stale.push(Subject::Trigger(*key), Need::Prompt),
                (Some(_), None) => self.stale.push(Subject::Trigger(*key), Need::Routine),
                (Some(_), Some(_)) => {}
            }
        }
    }

    pub fn mark_open_triggers_stale(&mut self) {
        for (key, record) in &self.triggers {
            if record.is_open() {
                self.stale.push(Subject::Trigger(*key), Need::Routine);
            }
        }
    }

    /// Takes a written status as stored, unless the watch has brought something newer.
    pub fn take_status(
        &mut self,
        engine: &mut Engine,
        subject: &Subject,
        version: u64,
        status: Status,
    ) {
        if self
            .meta_of(subject)
            .is_none_or(|meta| meta.version >= version)
        {
            return;
        }
        match (subject, status) {
            (Subject::Job(key), Status::Job(status))
                if let Some(record) = self.jobs.get_mut(key) =>
            {
                (record.meta.version, record.status) = (version, ShownStatus::of(&status));
                engine.set_shown(*key, record.status.mark);
            }
            (Subject::Executor(id), Status::Executor(status))
                if let Some(record) = self.executors.get_mut(id) =>
            {
                (record.meta.version, record.status) = (version, status);
            }
            (Subject::Trigger(key), Status::Trigger(status))
                if let Some(record) = self.triggers.get_mut(key) =>
            {
                (record.meta.version, record.status) = (version, status);
            }
            (Subject::Calendar(id), Status::Calendar(status))
                if let Some(record) = self.calendars.get_mut(id) =>
            {
                (record.meta.version, record.status) = (version, status);
            }
            _ => {}
        }
    }
}
