use std::sync::Arc;

use kube::ResourceExt;
use xxl_crds::compile::{FieldError, SharedCrons};
use xxl_crds::{Alert, HANDLED_AT_ANNOTATION, RunSummary, XxlJob, XxlJobSpec, XxlJobStatus};
use xxl_scheduler::{Engine, Job, JobKey, Name, Now, Record, Second, Task, Wall};

use super::news::News;
use super::packed::{Packed, ShownStatus};
use super::stale::{Need, Subject};
use super::{Index, Indexed, id_of};
use crate::clock;
use crate::cluster::{Meta, Mirrored, ObjectKey, json_bytes};

pub struct JobRecord {
    pub meta: Meta,
    /// Or why it cannot be read.
    spec: Result<Packed<XxlJobSpec>, Box<str>>,
    pub has_alert: bool,
    /// From its annotation.
    handled_at: Option<Second>,
    pub status: ShownStatus,
    /// What the scheduler has; `None` until the index has settled.
    pub job: Option<Arc<Job>>,
    /// Why it is not scheduled.
    pub problem: Option<Box<FieldError>>,
    /// The names along a cycle of children that it is part of.
    pub cycle: Option<Box<str>>,
    pub(super) news: Option<Box<News>>,
}

fn job_key(key: ObjectKey) -> JobKey {
    JobKey(key >> 16)
}

impl JobRecord {
    pub fn key(&self) -> JobKey {
        job_key(self.meta.key)
    }

    pub fn spec(&self) -> Option<XxlJobSpec> {
        self.spec.as_ref().ok().map(Packed::unpack)
    }

    pub fn alert(&self) -> Option<Alert> {
        if self.has_alert {
            self.spec()?.alert
        } else {
            None
        }
    }

    fn news(&self) -> &News {
        self.news.as_deref().unwrap_or(News::NONE)
    }

    pub fn last_run(&self) -> Option<RunSummary> {
        self.news().last_run(&self.status)
    }

    pub fn last_failure(&self) -> Option<RunSummary> {
        self.news().last_failure(&self.status)
    }

    pub fn last_success(&self) -> Option<Wall> {
        self.news().last_success(&self.status)
    }

    pub fn is_failing(&self) -> bool {
        self.news().is_failing(&self.status)
    }

    /// Its executor, and its place among that executor's jobs.
    fn wire_entry(&self) -> Option<(Name, (i32, Second, Name, JobKey))> {
        let spec = self.spec()?;
        let entry = (
            spec.wire_id(&self.meta.id()),
            self.meta.created,
            self.meta.name.clone(),
            self.key(),
        );
        Some((id_of(&self.meta.namespace, &spec.executor), entry))
    }
}

impl Mirrored for XxlJob {
    const GOES_AT_ONCE: bool = true;

    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }

    fn has_barrier(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.barrier.is_some())
    }
}

impl Indexed for XxlJob {
    fn apply(
        index: &mut Index,
        engine: &mut Engine,
        now: Now,
        mut meta: Meta,
        content: Result<Self, String>,
    ) {
        index.texts.share(&mut meta.namespace);
        let key = job_key(meta.key);
        let annotation = content
            .as_ref()
            .ok()
            .and_then(|job| job.annotations().get(HANDLED_AT_ANNOTATION));
        let handled_at = annotation
            .and_then(|time| clock::parse(time))
            .map(Wall::second);
        let (spec, status) = match content {
            Ok(job) => (Ok(job.spec), job.status.unwrap_or_default()),
            Err(problem) => (Err(problem), XxlJobStatus::default()),
        };
        let status = ShownStatus::of(&status);
        if let Some(record) = index.jobs.get_mut(&key) {
            if record.meta.key != meta.key {
                return tracing::error!(job = %meta.id(), other = %record.meta.id(), "two UIDs hash alike; create this job anew");
            }
            if record.meta.generation == meta.generation && record.spec.is_ok() == spec.is_ok() {
                record.meta.bytes = meta.bytes;
                if record.handled_at != handled_at {
                    record.handled_at = handled_at;
                    index.uncompiled.insert(key);
                }
                // The echo of our own write may come after its reply. An unreadable job shows us no
                // status.
                if meta.version > record.meta.version {
                    record.meta.version = meta.version;
                    if spec.is_ok() && record.status != status {
                        engine.set_shown(key, status.mark);
                        record.status = status;
                        index.stale.push(Subject::Job(key), Need::Routine);
                    }
                }
                return;
            }
        }
        let namesake = index
            .job_names
            .get(&(meta.namespace.clone(), meta.name.clone()))
            .filter(|other| **other != key);
        if let Some(earlier) = namesake
            .and_then(|other| index.jobs.get(other))
            .map(|record| record.meta.key)
        {
            Self::remove(index, engine, now, earlier);
        }
        let has_alert = spec.as_ref().is_ok_and(|spec| spec.alert.is_some());
        let spec = spec.map(|spec| Packed::of(&spec)).map_err(Box::from);
        let mut record = Box::new(JobRecord {
            meta,
            spec,
            has_alert,
            handled_at,
            status,
            job: None,
            problem: None,
            cycle: None,
            news: None,
        });
        if let Some(before) = index.unlink(key) {
            (record.job, record.cycle, record.news) = (before.job, before.cycle, before.news);
        }
        index.link(record);
    }

    fn barrier_holder(index: &Index, namespace: Option<&str>) -> Option<Meta> {
        let is_fit = |record: &&JobRecord| {
            record.spec.is_ok() && namespace.is_none_or(|name| *record.meta.namespace == *name)
        };
        index
            .jobs
            .values()
            .map(|record| &**record)
            .find(is_fit)
            .map(|record| record.meta.clone())
    }

    fn remove(index: &mut Index, engine: &mut Engine, now: Now, key: ObjectKey) {
        if index
            .jobs
            .get(&job_key(key))
            .is_some_and(|record| record.meta.key == key)
        {
            index.unlink(job_key(key));
            engine.remove_job(now, job_key(key));
        }
    }
}

impl Index {
    fn link(&mut self, record: Box<JobRecord>) {
        let (key, namespace) = (record.key(), record.meta.namespace.clone());
        if let Some((executor, entry)) = record.wire_entry() {
            self.recompile_holders(&executor, entry.0);
            self.wire_ids.entry(executor).or_default().insert(entry);
        }
        if record.spec().is_some_and(|spec| !spec.children.is_empty()) {
            self.parents
                .entry(namespace.clone())
                .or_default()
                .insert(key);
        }
        self.job_names
            .insert((namespace.clone(), record.meta.name.clone()), key);
        self.unchecked_families.insert(namespace);
        self.uncompiled.insert(key);
        self.jobs.insert(key, record);
    }

    fn unlink(&mut self, key: JobKey) -> Option<Box<JobRecord>> {
        let record = self.jobs.remove(&key)?;
        if let Some((executor, entry)) = record.wire_entry() {
            if let Some(entries) = self.wire_ids.get_mut(&executor) {
                entries.remove(&entry);
            }
            self.recompile_holders(&executor, entry.0);
        }
        if let Some(parents) = self.parents.get_mut(&record.meta.namespace) {
            parents.remove(&key);
        }
        self.job_names
            .remove(&(record.meta.namespace.clone(), record.meta.name.clone()));
        self.unchecked_families
            .insert(record.meta.namespace.clone());
        Some(record)
    }

    /// The jobs of an executor that have this wire id, oldest first.
    fn holders(
        &self,
        executor: &str,
        wire_id: i32,
    ) -> impl Iterator<Item = &(i32, Second, Name, JobKey)> + use<'_> {
        let from = (wire_id, Second::MIN, Name::default(), JobKey(0));
        self.wire_ids
            .get(executor)
            .map(|entries| entries.range(from..))
            .into_iter()
            .flatten()
            .take_while(move |entry| entry.0 == wire_id)
    }

    pub fn job_with_id(&self, executor: &str, wire_id: i32) -> Option<&JobRecord> {
        self.holders(executor, wire_id)
            .next()
            .and_then(|(.., key)| self.jobs.get(key))
            .map(|record| &**record)
    }

    fn recompile_holders(&mut self, executor: &str, wire_id: i32) {
        let keys: Vec<_> = self
            .holders(executor, wire_id)
            .map(|(.., key)| *key)
            .collect();
        self.uncompiled.extend(keys);
    }

    /// Checks the job against the objects that it names.
    fn compile(&self, record: &JobRecord, crons: &mut SharedCrons) -> Result<Job, FieldError> {
        let spec = record.spec.as_ref().map_err(|problem| FieldError {
            reason: "Unreadable",
            message: problem.to_string(),
        })?;
        let spec = &spec.unpack();
        let namespace = &record.meta.namespace;
        let executor = self
            .executors
            .get_key_value(&id_of(namespace, &spec.executor));
        let usable = executor.and_then(|(_, executor)| executor.spec.as_ref().ok());
        let mut job = spec.compile(
            &record.meta.id(),
            usable.map_or("UTC", |spec| &spec.time_zone),
            crons,
        )?;

        let about_executor = |reason, problem: &str| {
            FieldError::new(
                reason,
                "spec.executor",
                format!("XxlExecutor {:?} {problem}", spec.executor),
            )
        };
        let missing =
            format!("does not exist in namespace {namespace}; create it, or correct the name");
        let (id, executor) =
            executor.ok_or_else(|| about_executor("ExecutorNotFound", &missing))?;
        let usable = usable.ok_or_else(|| {
            about_executor("ExecutorInvalid", "must be fixed first; see its conditions")
        })?;
        if spec.script.is_some() && !usable.allow_scripts {
            let problem = format!(
                "set allowScripts: true on XxlExecutor {:?}, or use a handler",
                spec.executor
            );
            return Err(FieldError::new("ScriptsNotAllowed", "spec.script", problem));
        }
        if let Some((_, _, owner, _)) = self
            .holders(id, job.wire_id)
            .next()
            .filter(|(.., key)| *key != record.key())
        {
            let problem = format!(
                "the older job {owner} of the same executor has id {} too; set another",
                job.wire_id
            );
            return Err(FieldError::new("JobIdClash", "spec.jobId", problem));
        }
        if let Some(cycle) = &record.cycle {
            return Err(FieldError::new(
                "ChildCycle",
                "spec.children",
                format!("they form a cycle, {cycle}; remove one link"),
            ));
        }
        job.born = record.meta.created.max(executor.meta.created);
        if let Some(name) = spec
            .schedule
            .as_ref()
            .and_then(|schedule| schedule.calendar.as_ref())
        {
            let about = |reason, problem| {
                FieldError::new(
                    reason,
                    "spec.schedule.calendar",
                    format!("XxlCalendar {name:?} {problem}"),
                )
            };
            let calendar = self
                .calendars
                .get(&id_of(namespace, name))
                .ok_or_else(|| about("CalendarNotFound", &*missing))?;
            let days = calendar
                .days
                .clone()
                .map_err(|_| about("CalendarInvalid", "must be fixed first; see its conditions"))?;
            if let Some(schedule) = &mut job.schedule {
                Arc::make_mut(schedule).calendar = Some(days);
            }
            job.born = job.born.max(calendar.meta.created);
        }
        job.executor = id.clone();
        Ok(job)
    }

    pub(super) fn compile_jobs(&mut self, engine: &mut Engine, now: Now) {
        let mut crons = std::mem::take(&mut self.crons);
        for key in std::mem::take(&mut self.uncompiled) {
            let Some(compiled) = self
                .jobs
                .get(&key)
                .map(|record| self.compile(record, &mut crons))
            else {
                continue;
            };
            let Some(record) = self.jobs.get_mut(&key) else {
                continue;
            };
            record.problem = compiled.as_ref().err().cloned().map(Box::new);
            // Runs that are out still need their job's wire id and rules.
            let unready = || Job {
                ready: false,
                ..record.job.as_deref().cloned().unwrap_or_default()
            };
            let mut job = Job {
                key,
                namespace: record.meta.namespace.clone(),
                name: record.meta.name.clone(),
                generation: record.meta.generation,
                handled_at: record.handled_at,
                ..compiled.unwrap_or_else(|_| unready())
            };
            if job.wire_id == 0
                && let Some((_, entry)) = record.wire_entry()
            {
                job.wire_id = entry.0;
            }
            self.texts.share(&mut job.params);
            if let Task::Handler(name) = &mut job.task {
                self.texts.share(name);
            }
            let job = Arc::new(job);
            record.job = Some(job.clone());
            engine.set_job(now, job, record.status.mark);
            self.stale.push(Subject::Job(key), Need::Spec);
        }
        self.crons = crons;
    }

    /// True if it is news that a trigger has failed, of a job with an alert.
    pub fn note_job_record(&mut self, record: &Record) -> bool {
        let (outcome, subject) = (&record.outcome, Subject::Job(record.outcome.job));
        let Some(job) = self.jobs.get_mut(&outcome.job) else {
            return false;
        };
        if record.corrects.is_some() {
            job.news
                .get_or_insert_default()
                .take_correction(&job.status, outcome);
            self.stale.push(subject, Need::Failure);
            return false;
        }
        let last_shown = || clock::parse(&job.status.whole.unpack().last_run?.finish_time?);
        if record.replayed && outcome.finished <= last_shown() {
            return false;
        }
        let was_failing = job.is_failing();
        job.news.get_or_insert_default().take(outcome);
        let is_first_failure =
            outcome.phase.is_failure() && !was_failing && !job.status.last_run_failed;
        let has_annotation_to_write = record.job.at().is_some();
        let is_urgent =
            job.is_failing() != was_failing || is_first_failure || has_annotation_to_write;
        self.stale.push(
            subject,
            if is_urgent {
                Need::Failure
            } else {
                Need::Routine
            },
        );
        job.has_alert && outcome.fails_trigger()
    }
}
