//! How many shards a trigger has, and which of them are to run.

use std::sync::Arc;

use super::Engine;
use crate::ledger::{Run, Trigger};
use crate::{Job, Now, Phase, Report, Request, Route, Wall, limits};

pub const INVALID_SHARD: &str = "InvalidShard";

/// Why a trigger of `total` shards is not what was asked for. 0 is a total that is not yet known.
fn misfit(request: &Request, total: u16) -> Option<String> {
    let last = total.checked_sub(1)?;
    if request.shards.is_some_and(|asked| asked != total) {
        return Some("spec.shardTotal: the job is no broadcast".to_owned());
    }
    let shard = request.shard.filter(|shard| *shard > last)?;
    Some(format!(
        "spec.shard: the job has shards 0 to {last}, and no {shard}"
    ))
}

impl Engine {
    /// False if it can go no further just now.
    pub(super) fn fix_shards(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger) -> bool {
        if trigger.shards > 0 {
            return true;
        }
        let total = self.shard_total(job, trigger);
        let request = self.requests.behind(trigger.origin);
        let only = request.and_then(|request| request.shard);
        if let Some(message) = request.and_then(|request| misfit(request, total)) {
            let report = Report::new(Phase::Failed, INVALID_SHARD, message);
            self.close_unsent(now, job, trigger, &report);
            return false;
        }
        if total <= 1 {
            trigger.shards = total;
            return true;
        }
        let step = trigger
            .origin
            .step()
            .and_then(|step| self.lead.ledger.passes.step(step));
        let is_wanted = |shard: &u16| {
            only.is_none_or(|only| only == *shard)
                && step.is_none_or(|step| !step.parts.succeeded.contains(shard))
        };
        let (attempt, not_before) = trigger
            .runs
            .first()
            .map_or((1, Wall::default()), |run| (run.attempt, run.not_before));
        let runs = (0..total).filter(is_wanted);
        let runs: Vec<_> = runs
            .map(|shard| Run::new(shard, attempt, not_before))
            .collect();
        let more = runs.len().saturating_sub(1);
        if more > 0 && !self.lead.capacity.has_room(job, more) {
            self.wait_for_room(now, job, trigger);
            return false;
        }
        (trigger.shards, trigger.runs) = (total, runs);
        self.lead.capacity.add(job, more);
        true
    }

    /// 0 for a broadcast that has no endpoint yet.
    fn shard_total(&self, job: &Job, trigger: &Trigger) -> u16 {
        let request = self.requests.behind(trigger.origin);
        let step = trigger
            .origin
            .step()
            .and_then(|step| self.lead.ledger.passes.step(step));
        if let Some(total) = step.map(|step| step.parts.total).filter(|total| *total > 0) {
            return total;
        }
        if job.route != Route::ShardingBroadcast {
            return 1;
        }
        if let Some(total) = request.and_then(|request| request.shards).or(job.shards) {
            return total;
        }
        let pod = request.and_then(|request| request.pod.as_deref());
        let candidates = self.executors.candidates(job, pod);
        let endpoints = candidates.map_or(0, |candidates| candidates.count());
        endpoints.min(limits::SHARDS.into()) as u16
    }
}
