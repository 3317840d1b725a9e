//! What an XxlJob's status should say.

use xxl_crds::{RunSummary, XxlJobSpec, XxlJobStatus};
use xxl_scheduler::{FieldError, JobKey, Late, LateCause, Millis, Now, Outcome, Phase, Record, Task};

use super::conditions::{Builder, brief};
use super::{Look, Need, Status, Subject, Write, compare};
use crate::index::{JobRecord, ShownStatus, millis};
use crate::operator::{Operator, State, rfc3339, timestamp};

/// What this leader has seen of a job's runs, which its status may not show yet.
#[derive(Default)]
pub struct JobNews {
    last: Option<Outcome>,
    last_failure: Option<Box<Outcome>>,
    /// A late success has shown that the last failure was none.
    is_acquitted: bool,
    last_success: Option<Millis>,
    /// Whether the last trigger that says anything about the job's health failed.
    failing: Option<bool>,
}

impl JobRecord {
    pub fn last_success(&self) -> Option<Millis> {
        self.news.as_ref().and_then(|news| news.last_success).or(self.status.last_success)
    }

    pub fn last_failure(&self) -> Option<RunSummary> {
        match self.news.as_deref() {
            Some(JobNews { last_failure: Some(failure), .. }) => Some(summarise(failure)),
            Some(JobNews { is_acquitted: true, .. }) => None,
            _ => self.status.whole.unpack().last_failure,
        }
    }

    /// A late result changes only what still speaks of its run.
    fn take_correction(&mut self, outcome: &Outcome) {
        let is_its = |run: Option<RunSummary>| run.is_some_and(|run| run.id == outcome.id as i64);
        let last = self.news.as_ref().and_then(|news| news.last.as_ref()).map(summarise);
        let (is_last, is_last_failure) =
            (is_its(last.or_else(|| self.status.whole.unpack().last_run)), is_its(self.last_failure()));
        let last_success = self.last_success();
        let news = self.news.get_or_insert_default();
        if is_last && (outcome.shards == 1 || outcome.verdict.is_some()) {
            news.last = Some(combined(outcome, None));
        }
        if is_last_failure {
            news.last_failure = outcome.phase.is_failure().then(|| Box::new(outcome.clone()));
            news.is_acquitted = news.last_failure.is_none();
            if news.is_acquitted && outcome.verdict.is_some() {
                news.failing = Some(false);
            }
        }
        if let Some((Phase::Succeeded, _)) = outcome.verdict {
            news.last_success = last_success.max(outcome.finished);
        }
    }

    pub fn is_failing(&self) -> bool {
        self.news.as_ref().and_then(|news| news.failing).unwrap_or(self.status.is_failing)
    }
}

pub fn summarise(outcome: &Outcome) -> RunSummary {
    RunSummary {
        id: outcome.id as i64,
        phase: outcome.phase.name().to_owned(),
        reason: outcome.reason.to_string(),
        message: brief(&outcome.text()),
        scheduled_time: rfc3339(outcome.due),
        start_time: outcome.started.map(|time| timestamp(time).to_string()),
        finish_time: outcome.finished.map(|time| timestamp(time).to_string()),
        address: outcome.target.as_ref().map(|target| target.address.to_string()),
        attempt: outcome.attempt.into(),
    }
}

/// For the shard that ends a broadcast, the result of the whole.
fn combined(outcome: &Outcome, failure: Option<&Outcome>) -> Outcome {
    let Some((phase, unsuccessful)) = outcome.verdict.filter(|_| outcome.shards > 1) else { return outcome.clone() };
    let cause =
        failure.filter(|failure| unsuccessful > 0 && failure.due == outcome.due && failure.phase == phase).unwrap_or(outcome);
    let message = match unsuccessful {
        0 => format!("all {} shards succeeded", outcome.shards),
        _ if cause.phase != phase => format!("{unsuccessful} of {} shards did not succeed", outcome.shards),
        _ => format!("{unsuccessful} of {} shards did not succeed; shard {}: {}", outcome.shards, cause.shard, cause.text()),
    };
    let reason = if cause.phase == phase { cause.reason.clone() } else { "ShardsFailed".into() };
    Outcome { phase, reason, message, said: String::new(), finished: outcome.finished, ..cause.clone() }
}

/// The due time that a job is late for, as a run that has not started.
pub fn overdue_run(late: Late) -> RunSummary {
    let (due, (reason, problem)) = (
        rfc3339(late.due),
        match late.cause {
            LateCause::NoEndpoint => ("NoEndpoints", "waits for an endpoint; see the executor's conditions"),
            LateCause::EarlierRun => ("EarlierRun", "still waits for an earlier run; if that hangs, kill it and set a timeout"),
        },
    );
    let (phase, message) = (Phase::Waiting.name().to_owned(), format!("the run due at {due} {problem}"));
    RunSummary { phase, reason: reason.to_owned(), message, scheduled_time: due, ..RunSummary::default() }
}

impl State {
    pub fn note_lateness(&mut self, key: JobKey) {
        if let Some(job) = self.index.jobs.get(&key) {
            self.incidents.follow(job);
            self.statuses.push(Subject::Job(key), Need::Failure);
        }
    }

    pub fn note_job_record(&mut self, record: &Record) {
        let Record { outcome, replayed, .. } = record;
        let Some(job) = self.index.jobs.get_mut(&outcome.job) else { return };
        if record.corrects.is_some() {
            job.take_correction(outcome);
            return self.statuses.push(Subject::Job(outcome.job), Need::Failure);
        }
        if *replayed && outcome.finished <= job.status.whole.unpack().last_run.and_then(|run| millis(run.finish_time.as_deref()))
        {
            return;
        }
        let was_failing = job.is_failing();
        let shows_failure = job.status.last_run_failed;
        let news = job.news.get_or_insert_default();
        if outcome.phase.is_failure() {
            news.last_failure = Some(Box::new(outcome.clone()));
        }
        if outcome.shards == 1 || outcome.verdict.is_some() || outcome.phase == Phase::Running {
            news.last = Some(combined(outcome, news.last_failure.as_deref()));
        }
        match outcome.verdict {
            Some((Phase::Succeeded, _)) => (news.last_success, news.failing) = (outcome.finished, Some(false)),
            Some((phase, _)) if phase.is_failure() => news.failing = Some(true),
            _ => {}
        }
        if outcome.verdict.is_some_and(|(phase, _)| phase.is_failure()) {
            self.incidents.note_failure(job);
        }
        let is_turn = job.is_failing() != was_failing || (outcome.phase.is_failure() && !shows_failure && !was_failing);
        // An `at` has its annotation to write.
        self.statuses
            .push(Subject::Job(outcome.job), if is_turn || record.job.at().is_some() { Need::Failure } else { Need::Routine });
    }

    pub(super) fn look_at_job(&self, operator: &Operator, now: Now, key: JobKey) -> Look {
        let Some(record) = self.index.jobs.get(&key) else { return Look::Fine };
        let current = record.job.as_ref().filter(|job| job.generation == record.meta.generation);
        let Some((job, summary)) = current.zip(self.replica.engine.summary(now, key)) else { return Look::Later };
        if let Some(time) = summary.handled_at.filter(|_| !record.refuses_annotation) {
            return Look::Other(Write::Annotation {
                subject: Subject::Job(key),
                meta: record.meta.clone(),
                value: rfc3339(time),
            });
        }
        let (shown, news) = (&record.status.whole.unpack(), record.news.as_deref());
        let last_failure = record.last_failure();

        let mut conditions = Builder::new(&shown.conditions, record.meta.generation, now);
        match (&record.problem, self.warning(operator, now, record)) {
            (Some(problem), _) => conditions.stall(problem),
            (None, Some(warning)) => conditions.set("Ready", false, warning.reason, &warning.message),
            (None, None) if job.suspended => conditions.set("Ready", true, "Suspended", "the schedule is suspended"),
            (None, None) if job.schedule.is_none() => {
                conditions.set("Ready", true, "Unscheduled", "it runs on request or as a child")
            }
            (None, None) if summary.next_fire.is_none() && summary.active == 0 => {
                conditions.set("Ready", true, "ScheduleEnded", "the schedule has no further due time");
            }
            (None, None) => conditions.set("Ready", true, "Scheduled", "the job is scheduled"),
        }
        match last_failure.as_ref().filter(|_| record.is_failing()) {
            Some(failure) => conditions.set("Failing", true, &failure.phase, &failure.message),
            None if record.is_failing() => conditions.set("Failing", true, "ShardsFailed", "other shards of the trigger failed"),
            None if shown.conditions.get("Failing").is_some() => {
                conditions.set("Failing", false, "Recovered", "a trigger has succeeded")
            }
            None => {}
        }
        match self.replica.engine.late(key).map(overdue_run) {
            Some(run) => conditions.set("Late", true, &run.reason, &run.message),
            None if shown.conditions.get("Late").is_some() => conditions.set("Late", false, "CaughtUp", "no due time is overdue"),
            None => {}
        }
        let wanted = XxlJobStatus {
            conditions: conditions.built,
            observed_generation: Some(record.meta.generation),
            job_id: Some(job.wire_id).filter(|id| *id != 0),
            schedule: record.spec().and_then(|spec| in_words(&spec, record)),
            schedule_hash: Some(format!("{:x}", summary.mark.fingerprint)),
            scheduled_since: Some(rfc3339(summary.mark.since)),
            next_fire_time: summary.next_fire.map(rfc3339),
            active: Some(summary.active as i32),
            last_success_time: record.last_success().map(|time| timestamp(time).to_string()),
            last_run: news.and_then(|news| news.last.as_ref()).map(summarise).or_else(|| shown.last_run.clone()),
            last_failure,
            alerted: self.incidents.shown(key),
            barrier: shown.barrier.clone(),
        };
        let gist = |status: &XxlJobStatus| {
            let conditions = status
                .conditions
                .0
                .iter()
                .map(|c| (c.type_.clone(), c.status.clone(), (c.type_ == "Ready").then(|| c.message.clone())));
            let facts = ShownStatus::of(status);
            (conditions.collect::<Vec<_>>(), facts.mark, status.alerted.clone(), facts.last_run_failed && !facts.is_failing)
        };
        let is_urgent = gist(shown) != gist(&wanted);
        compare(&record.meta, shown, wanted, is_urgent, Status::Job)
    }

    /// What will go wrong when the job runs, though it stays scheduled.
    fn warning(&self, operator: &Operator, now: Now, record: &JobRecord) -> Option<FieldError> {
        let job = record.job.as_ref()?;
        let (handlers, are_all) = &self.index.executors.get(&job.executor)?.handlers;
        if let Task::Handler(name) = &job.task
            && *are_all
            && !handlers.contains(&**name)
        {
            let known = handlers.iter().take(20).map(String::as_str).collect::<Vec<_>>().join(", ");
            return Some(FieldError::new(
                "HandlerNotFound",
                "spec.handler",
                format!("no sidecar has {name:?}; they have: {known}"),
            ));
        }
        if calendar_has_expired(record, now) {
            let problem = "the calendar has expired, so due times are Missed; extend its lists and its validThrough";
            return Some(FieldError::new("CalendarExpired", "spec.schedule.calendar", problem));
        }
        if let Some(problem) = record.alert().and_then(|alert| operator.alerts.problem(&alert)) {
            return Some(problem);
        }
        let missing = job.children.iter().find(|child| self.index.job_named(&job.namespace, child).is_none())?;
        let problem = format!("XxlJob {missing:?} does not exist; create it, or remove it here. This job runs without it");
        Some(FieldError::new("ChildNotFound", "spec.children", problem))
    }
}

pub fn calendar_has_expired(record: &JobRecord, now: Now) -> bool {
    record.job.as_ref().and_then(|job| job.schedule.as_ref()).is_some_and(|schedule| schedule.works_at(now.second()).is_none())
}

fn in_words(spec: &XxlJobSpec, record: &JobRecord) -> Option<String> {
    let schedule = spec.schedule.as_ref()?;
    let zone = record.job.as_ref().and_then(|job| job.schedule.as_ref()?.zone.iana_name()).filter(|zone| *zone != "UTC");
    let cron = schedule.cron.as_ref().map(|cron| cron.split_whitespace().chain(zone).collect::<Vec<_>>().join(" "));
    cron.or_else(|| schedule.fixed_rate.as_ref().map(|rate| format!("every {}", rate.0)))
        .or_else(|| schedule.fixed_delay.as_ref().map(|delay| format!("{} after each run", delay.0)))
        .or_else(|| schedule.at.as_ref().map(|time| format!("at {time}")))
}
