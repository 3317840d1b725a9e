use std::sync::Arc;

use xxl_scheduler::{Block, Job, Misfire, Retry, Route, Scope, Script, Task, stable_hash};

use super::fields::{FieldError, duration_field, selector};
use super::schedule::SharedCrons;
use crate::{self as api, XxlJobSpec};

impl XxlJobSpec {
    /// XXL-JOB's `jobId`. `id` is `namespace/name`.
    pub fn wire_id(&self, id: &str) -> i32 {
        self.job_id
            .unwrap_or_else(|| (stable_hash(id) % (i32::MAX as u64)) as i32 + 1)
    }

    /// Everything that can be judged from the spec alone. `id` is `namespace/name`, and `zone` the
    /// executor's.
    pub fn compile(
        &self,
        id: &str,
        zone: &str,
        crons: &mut SharedCrons,
    ) -> Result<Job, FieldError> {
        let misfire_after = self
            .misfire
            .after
            .as_ref()
            .map(|after| duration_field("spec.misfire.after", after))
            .transpose()?;
        if misfire_after.is_some_and(|after| after < 1000) {
            return Err(FieldError::new(
                "InvalidDuration",
                "spec.misfire.after",
                "it must be 1s or more",
            ));
        }
        let timeout = self
            .timeout
            .as_ref()
            .map(|timeout| duration_field("spec.timeout", timeout))
            .transpose()?;
        Ok(Job {
            ready: true,
            wire_id: self.wire_id(id),
            task: task(self)?,
            params: self.params.as_str().into(),
            schedule: self
                .schedule
                .as_ref()
                .map(|schedule| schedule.compile(id, zone, crons).map(Arc::new))
                .transpose()?,
            suspended: self.suspend,
            route: route(self.route),
            shards: self
                .shards
                .map(|shards| shards.clamp(1, xxl_scheduler::limits::SHARDS.into()) as u16),
            pod_selector: self
                .pod_selector
                .as_ref()
                .map(|labels| selector("spec.podSelector", labels).map(Box::new))
                .transpose()?,
            block: match self.block_strategy {
                api::BlockStrategy::SerialExecution => Block::SerialExecution,
                api::BlockStrategy::DiscardLater => Block::DiscardLater,
                api::BlockStrategy::CoverEarly => Block::CoverEarly,
            },
            scope: if self.block_scope == api::BlockScope::Cluster {
                Scope::Cluster
            } else {
                Scope::Executor
            },
            misfire: match self.misfire.strategy {
                api::MisfireStrategy::DoNothing => Misfire::DoNothing,
                api::MisfireStrategy::FireOnceNow => Misfire::FireOnceNow,
                api::MisfireStrategy::FireAll => Misfire::FireAll,
            },
            misfire_after,
            timeout: timeout
                .filter(|millis| *millis > 0)
                .map(|millis| (millis + 999) / 1000 * 1000),
            retry: Retry {
                limit: self.retry.limit.clamp(0, 1000) as u16,
                backoff: duration_field("spec.retry.backoff", &self.retry.backoff)?,
                max_backoff: duration_field("spec.retry.maxBackoff", &self.retry.max_backoff)?,
                unconfirmed: self.retry.unconfirmed,
            },
            children: self
                .children
                .iter()
                .map(|child| child.name.trim().into())
                .collect(),
            ..Job::default()
        })
    }
}

fn task(spec: &XxlJobSpec) -> Result<Task, FieldError> {
    match (&spec.handler, &spec.script) {
        (Some(handler), None) => Ok(Task::Handler(handler.trim().into())),
        (None, Some(script)) => {
            // A shell takes a carriage return for part of the command.
            let source = script
                .source
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n");
            // Executors cache a script by its version, so that follows the text. It stays a
            // plausible time in milliseconds.
            let version = (stable_hash(&format!("{:?} {source}", script.language)) >> 22) as i64;
            Ok(Task::Script(Arc::new(Script {
                glue_type: script.language.glue_type(),
                source: source.into(),
                version,
            })))
        }
        _ => Err(FieldError::new(
            "InvalidSpec",
            "spec.handler",
            "set exactly one of handler and script",
        )),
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
