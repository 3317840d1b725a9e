//! From an XxlJob's spec to the scheduler's `Job`, or to what must be fixed first.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use xxl_crds::{self as api, XxlJobSpec};
use xxl_scheduler::{
    Block, Cron, CronError, FieldError, Job, Misfire, Requirement, Retry, Route, ScheduleFields, Scope, Script, Selector, Task,
    duration_field, stable_hash,
};

/// Jobs with the same expression share one parsed copy.
#[derive(Default)]
pub struct SharedCrons(HashMap<Box<str>, Weak<Cron>>);

impl SharedCrons {
    fn read(&mut self, text: &str) -> Result<Arc<Cron>, CronError> {
        if let Some(cron) = self.0.get(text).and_then(Weak::upgrade) {
            return Ok(cron);
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, cron| cron.strong_count() > 0);
        }
        let cron = Arc::new(text.parse()?);
        self.0.insert(text.into(), Arc::downgrade(&cron));
        Ok(cron)
    }
}

pub fn wire_id(id: &str, spec: &XxlJobSpec) -> i32 {
    spec.job_id.unwrap_or_else(|| (stable_hash(id) % (i32::MAX as u64)) as i32 + 1)
}

/// Everything that can be judged from the spec alone. `id` is `namespace/name`, and `zone` the executor's.
pub fn job(id: &str, spec: &XxlJobSpec, zone: &str, crons: &mut SharedCrons) -> Result<Job, FieldError> {
    let schedule = spec.schedule.as_ref().map(|schedule| {
        let fields = ScheduleFields {
            job: id,
            cron: schedule.cron.as_deref(),
            fixed_rate: schedule.fixed_rate.as_deref(),
            fixed_delay: schedule.fixed_delay.as_deref(),
            at: schedule.at.as_deref(),
            time_zone: schedule.time_zone.as_deref().unwrap_or(zone),
            jitter: schedule.jitter.as_deref(),
            not_before: schedule.not_before.as_deref(),
            not_after: schedule.not_after.as_deref(),
        };
        fields.parse(|text| crons.read(text)).map(Arc::new)
    });
    let misfire_after = spec.misfire.after.as_ref().map(|after| duration_field("spec.misfire.after", after)).transpose()?;
    if misfire_after.is_some_and(|after| after < 1000) {
        return Err(FieldError::new("InvalidDuration", "spec.misfire.after", "it must be 1s or more"));
    }
    let timeout = spec.timeout.as_ref().map(|timeout| duration_field("spec.timeout", timeout)).transpose()?;
    Ok(Job {
        ready: true,
        wire_id: wire_id(id, spec),
        task: task(spec)?,
        params: spec.params.as_str().into(),
        schedule: schedule.transpose()?,
        suspended: spec.suspend,
        route: route(spec.route),
        shards: spec.shards.map(|shards| shards.clamp(1, xxl_scheduler::limits::SHARDS.into()) as u16),
        pod_selector: spec.pod_selector.as_ref().map(|labels| selector("spec.podSelector", labels).map(Box::new)).transpose()?,
        block: match spec.block_strategy {
            api::BlockStrategy::SerialExecution => Block::SerialExecution,
            api::BlockStrategy::DiscardLater => Block::DiscardLater,
            api::BlockStrategy::CoverEarly => Block::CoverEarly,
        },
        scope: if spec.block_scope == api::BlockScope::Cluster { Scope::Cluster } else { Scope::Executor },
        misfire: match spec.misfire.strategy {
            api::MisfireStrategy::DoNothing => Misfire::DoNothing,
            api::MisfireStrategy::FireOnceNow => Misfire::FireOnceNow,
            api::MisfireStrategy::FireAll => Misfire::FireAll,
        },
        misfire_after,
        timeout: timeout.filter(|millis| *millis > 0).map(|millis| (millis + 999) / 1000 * 1000),
        retry: Retry {
            limit: spec.retry.limit.clamp(0, 1000) as u16,
            backoff: duration_field("spec.retry.backoff", &spec.retry.backoff)?,
            max_backoff: duration_field("spec.retry.maxBackoff", &spec.retry.max_backoff)?,
            unconfirmed: spec.retry.unconfirmed,
        },
        children: spec.children.iter().map(|child| child.name.trim().into()).collect(),
        ..Job::default()
    })
}

fn task(spec: &XxlJobSpec) -> Result<Task, FieldError> {
    match (&spec.handler, &spec.script) {
        (Some(handler), None) => Ok(Task::Handler(handler.trim().into())),
        (None, Some(script)) => {
            // A shell takes a carriage return for part of the command.
            let source = script.source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            // Executors cache a script by its version, so that follows the text. It stays a plausible time in milliseconds.
            let version = (stable_hash(&format!("{:?} {source}", script.language)) >> 22) as i64;
            Ok(Task::Script(Arc::new(Script { glue_type: script.language.glue_type(), source: source.into(), version })))
        }
        _ => Err(FieldError::new("InvalidSpec", "spec.handler", "set exactly one of handler and script")),
    }
}

fn route(route: api::Route) -> Route {
    match route {
        api::Route::RoundRobin => Route::RoundRobin,
        api::Route::First => Route::First,
        api::Route::Last => Route::Last,
        api::Route::Random => Route::Random,
        api::Route::ConsistentHash => Route::ConsistentHash,
        api::Route::LeastFrequentlyUsed => Route::LeastFrequentlyUsed,
        api::Route::LeastRecentlyUsed => Route::LeastRecentlyUsed,
        api::Route::Failover => Route::Failover,
        api::Route::BusyOver => Route::BusyOver,
        api::Route::ShardingBroadcast => Route::ShardingBroadcast,
    }
}

pub fn selector(field: &str, labels: &LabelSelector) -> Result<Selector, FieldError> {
    let equal =
        |(key, value): (&String, &String)| Ok(Requirement { key: key.clone(), values: vec![value.clone()], negated: false });
    let expressions = labels.match_expressions.iter().flatten().map(|expression| {
        let values = expression.values.clone().unwrap_or_default();
        match (&*expression.operator, values.is_empty()) {
            (operator @ ("In" | "NotIn"), false) | (operator @ ("Exists" | "DoesNotExist"), true) => {
                Ok(Requirement { key: expression.key.clone(), values, negated: operator.contains("Not") })
            }
            _ => Err(FieldError::new("InvalidSelector", field, "use In or NotIn with values, or Exists or DoesNotExist without")),
        }
    });
    labels.match_labels.iter().flatten().map(equal).chain(expressions).collect::<Result<_, _>>().map(Selector)
}
