use std::sync::Arc;

use kube::ResourceExt;
use xxl_crds::{HANDLED_AT_ANNOTATION, XxlJob, XxlJobSpec, XxlJobStatus};
use xxl_scheduler::{FieldError, Job, JobKey, Name, Now, Second};

use super::packed::{Packed, ShownStatus, millis};
use super::{Index, compile, id_of};
use crate::operator::State;
use crate::status::{JobNews, Need, Subject};
use crate::watch::{Meta, ObjectKey, Watched, json_bytes};

pub struct JobRecord {
    pub meta: Meta,
    /// Or why it cannot be read.
    spec: Result<Packed<XxlJobSpec>, Box<str>>,
    pub has_alert: bool,
    /// From its annotation.
    handled_at: Option<Second>,
    /// The API server refuses us the annotation, so its status does not wait for that.
    pub refuses_annotation: bool,
    pub status: ShownStatus,
    /// What the scheduler has; `None` until the index has settled.
    pub job: Option<Arc<Job>>,
    /// Why it is not scheduled.
    pub problem: Option<Box<FieldError>>,
    /// The names along a cycle of children that it is part of.
    pub cycle: Option<Box<str>>,
    pub news: Option<Box<JobNews>>,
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

    /// Its executor, and its place among that executor's jobs.
    fn wire_entry(&self) -> Option<(Name, (i32, Second, Name, JobKey))> {
        let spec = self.spec()?;
        let entry = (compile::wire_id(&self.meta.id(), &spec), self.meta.created, self.meta.name.clone(), self.key());
        Some((id_of(&self.meta.namespace, &spec.executor), entry))
    }
}

impl Watched for XxlJob {
    const GOES_AT_ONCE: bool = true;

    fn apply(state: &mut State, now: Now, meta: Meta, content: Result<Self, String>) {
        let key = job_key(meta.key);
        let annotation = content.as_ref().ok().and_then(|job| job.annotations().get(HANDLED_AT_ANNOTATION));
        let handled_at = millis(annotation.map(|time| time.trim())).map(|time| time / 1000);
        let (spec, status) = match content {
            Ok(job) => (Ok(job.spec), job.status.unwrap_or_default()),
            Err(problem) => (Err(problem), XxlJobStatus::default()),
        };
        let status = ShownStatus::of(&status);
        if let Some(record) = state.index.jobs.get_mut(&key) {
            if record.meta.key != meta.key {
                return tracing::error!(job = %meta.id(), other = %record.meta.id(), "two UIDs hash alike; create this job anew");
            }
            if record.meta.generation == meta.generation && record.spec.is_ok() == spec.is_ok() {
                record.meta.bytes = meta.bytes;
                if std::mem::replace(&mut record.handled_at, handled_at) != handled_at {
                    state.index.uncompiled.insert(key);
                }
                // The echo of our own write may come after its reply. An unreadable job shows us no status.
                if meta.version > record.meta.version {
                    record.meta.version = meta.version;
                    if spec.is_ok() && record.status != status {
                        state.replica.engine.set_shown(key, status.mark);
                        record.status = status;
                        state.statuses.push(Subject::Job(key), Need::Routine);
                    }
                }
                return;
            }
        }
        let namesake = state.index.job_names.get(&(meta.namespace.clone(), meta.name.clone())).filter(|other| **other != key);
        if let Some(earlier) = namesake.and_then(|other| state.index.jobs.get(other)).map(|record| record.meta.key) {
            Self::remove(state, now, earlier);
        }
        let has_alert = spec.as_ref().is_ok_and(|spec| spec.alert.is_some());
        let spec = spec.map(|spec| Packed::of(&spec)).map_err(Box::from);
        let mut record = Box::new(JobRecord {
            meta,
            spec,
            has_alert,
            handled_at,
            refuses_annotation: false,
            status,
            job: None,
            problem: None,
            cycle: None,
            news: None,
        });
        if let Some(before) = state.index.unlink(key) {
            (record.job, record.cycle, record.news) = (before.job, before.cycle, before.news);
        }
        state.index.link(record);
    }

    fn barrier_holder(state: &State, namespace: Option<&str>) -> Option<Meta> {
        let is_fit = |record: &&JobRecord| record.spec.is_ok() && namespace.is_none_or(|name| *record.meta.namespace == *name);
        state.index.jobs.values().map(|record| &**record).find(is_fit).map(|record| record.meta.clone())
    }

    fn has_barrier(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.barrier.is_some())
    }

    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }

    fn remove(state: &mut State, now: Now, key: ObjectKey) {
        if state.index.jobs.get(&job_key(key)).is_some_and(|record| record.meta.key == key) {
            state.index.unlink(job_key(key));
            state.replica.engine.remove_job(now, job_key(key));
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
            self.parents.entry(namespace.clone()).or_default().insert(key);
        }
        self.job_names.insert((namespace.clone(), record.meta.name.clone()), key);
        self.unchecked_families.insert(namespace);
        self.uncompiled.insert(key);
        self.jobs.insert(key, record);
    }

    fn unlink(&mut self, key: JobKey) -> Option<Box<JobRecord>> {
        let record = self.jobs.remove(&key)?;
        if let Some((executor, entry)) = record.wire_entry() {
            self.wire_ids.get_mut(&executor).map(|entries| entries.remove(&entry));
            self.recompile_holders(&executor, entry.0);
        }
        self.parents.get_mut(&record.meta.namespace).map(|parents| parents.remove(&key));
        self.job_names.remove(&(record.meta.namespace.clone(), record.meta.name.clone()));
        self.unchecked_families.insert(record.meta.namespace.clone());
        Some(record)
    }

    /// The jobs of an executor that have this wire id, oldest first.
    fn holders(&self, executor: &str, wire_id: i32) -> impl Iterator<Item = &(i32, Second, Name, JobKey)> + use<'_> {
        let from = (wire_id, Second::MIN, Name::default(), JobKey(0));
        self.wire_ids
            .get(executor)
            .map(|entries| entries.range(from..))
            .into_iter()
            .flatten()
            .take_while(move |entry| entry.0 == wire_id)
    }

    pub fn job_with_id(&self, executor: &str, wire_id: i32) -> Option<&JobRecord> {
        self.holders(executor, wire_id).next().and_then(|(.., key)| self.jobs.get(key)).map(|record| &**record)
    }

    fn recompile_holders(&mut self, executor: &str, wire_id: i32) {
        let keys: Vec<_> = self.holders(executor, wire_id).map(|(.., key)| *key).collect();
        self.uncompiled.extend(keys);
    }

    /// Checks the job against the objects that it names.
    fn compile(&self, record: &JobRecord, crons: &mut compile::SharedCrons) -> Result<Job, FieldError> {
        let spec = record.spec.as_ref().map_err(|problem| FieldError { reason: "Unreadable", message: problem.to_string() })?;
        let spec = &spec.unpack();
        let namespace = &record.meta.namespace;
        let executor = self.executors.get_key_value(&id_of(namespace, &spec.executor));
        let usable = executor.and_then(|(_, executor)| executor.spec.as_ref().ok());
        let mut job = compile::job(&record.meta.id(), spec, usable.map_or("UTC", |spec| &spec.time_zone), crons)?;

        let about_executor = |reason, problem: &str| {
            FieldError::new(reason, "spec.executor", format!("XxlExecutor {:?} {problem}", spec.executor))
        };
        let missing = format!("does not exist in namespace {namespace}; create it, or correct the name");
        let (id, executor) = executor.ok_or_else(|| about_executor("ExecutorNotFound", &missing))?;
        let usable = usable.ok_or_else(|| about_executor("ExecutorInvalid", "must be fixed first; see its conditions"))?;
        if spec.script.is_some() && !usable.allow_scripts {
            let problem = format!("set allowScripts: true on XxlExecutor {:?}, or use a handler", spec.executor);
            return Err(FieldError::new("ScriptsNotAllowed", "spec.script", problem));
        }
        if let Some((_, _, owner, _)) = self.holders(id, job.wire_id).next().filter(|(.., key)| *key != record.key()) {
            let problem = format!("the older job {owner} of the same executor has id {} too; set another", job.wire_id);
            return Err(FieldError::new("JobIdClash", "spec.jobId", problem));
        }
        if let Some(cycle) = &record.cycle {
            return Err(FieldError::new("ChildCycle", "spec.children", format!("they form a cycle, {cycle}; remove one link")));
        }
        job.born = record.meta.created.max(executor.meta.created);
        if let Some(name) = spec.schedule.as_ref().and_then(|schedule| schedule.calendar.as_ref()) {
            let about =
                |reason, problem| FieldError::new(reason, "spec.schedule.calendar", format!("XxlCalendar {name:?} {problem}"));
            let calendar = self.calendars.get(&id_of(namespace, name)).ok_or_else(|| about("CalendarNotFound", &*missing))?;
            let days = calendar.days.clone().map_err(|_| about("CalendarInvalid", "must be fixed first; see its conditions"))?;
            job.schedule.iter_mut().for_each(|schedule| Arc::make_mut(schedule).calendar = Some(days.clone()));
            job.born = job.born.max(calendar.meta.created);
        }
        job.executor = id.clone();
        Ok(job)
    }
}

impl State {
    /// Passes what has changed in the index on to the scheduler.
    pub fn settle(&mut self, now: Now) {
        self.settle_tokens();
        self.check_families();
        let mut crons = std::mem::take(&mut self.index.crons);
        for key in std::mem::take(&mut self.index.uncompiled) {
            let Some(compiled) = self.index.jobs.get(&key).map(|record| self.index.compile(record, &mut crons)) else { continue };
            let Some(record) = self.index.jobs.get_mut(&key) else { continue };
            record.problem = compiled.as_ref().err().cloned().map(Box::new);
            // Runs that are out still need their job's wire id and rules.
            let unready = || Job { ready: false, ..record.job.as_deref().cloned().unwrap_or_default() };
            let mut job = compiled.unwrap_or_else(|_| unready());
            let Meta { namespace, name, generation, .. } = &record.meta;
            (job.key, job.namespace, job.name, job.generation) = (key, namespace.clone(), name.clone(), *generation);
            job.handled_at = record.handled_at;
            if job.wire_id == 0
                && let Some((_, entry)) = record.wire_entry()
            {
                job.wire_id = entry.0;
            }
            self.replica.engine.set_job(now, record.job.insert(Arc::new(job)).clone(), record.status.mark);
            self.statuses.push(Subject::Job(key), Need::Spec);
        }
        self.index.crons = crons;
    }
}
