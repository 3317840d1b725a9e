//! Giving runs their ids and targets, and sending them once that is committed.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::plan::ledger_full;
use super::{Engine, limits};
use crate::ledger::{Claim, Probe, Run, Stage, Trigger};
use crate::{Action, Call, CallKind, Job, JobKey, Millis, Misfire, Name, Now, Order, Phase, Report, Route, Target};

enum Placement {
    At(Arc<Target>),
    Later,
    /// There is no endpoint for it, for this reason.
    Nowhere(Report),
    Never(Report),
}

impl Engine {
    pub(super) fn place(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger) {
        let pod = trigger.origin.request().and_then(|key| self.requests.get(&key)?.pod.clone());
        self.drop_vanished_targets(job, trigger);
        if !self.fix_shard_total(now, job, trigger, pod.as_deref()) {
            return;
        }
        if !self.fix_terms(job, trigger) {
            let message = "params were edited during the trigger, and a new leader cannot tell what its other shards were given";
            return self.close_unsent(now, job, trigger, &Report::new(Phase::Failed, "ParamsLost", message));
        }
        let wire_id = trigger.terms.as_ref().map_or(job.wire_id, |terms| terms.wire_id);
        // A stock executor's own overlap rules would act between shards, so it gets one at a time.
        let claims = trigger.runs.iter().filter(|_| trigger.shards > 1).filter_map(|run| run.claim.as_ref());
        let mut occupied: FxHashSet<Name> = claims.map(|claim| claim.target.address.clone()).collect();
        let mut index = 0;
        while let Some(run) = trigger.runs.get_mut(index) {
            if run.claim.is_none() && run.not_before > now.wall {
                self.wake_at(job.key, run.not_before);
            } else if run.claim.is_none() {
                match self.choose(now, job, run, pod.as_deref(), &occupied) {
                    Placement::At(target) => {
                        if trigger.shards > 1 {
                            occupied.insert(target.address.clone());
                        }
                        let id = self.next_id(now);
                        let stage = Stage::Unsent { commit: self.covering_commit() };
                        run.claim = Some(Claim { wire_id, ..Claim::new(id, target, trigger.start.max(now.wall), stage) });
                        self.lead.claims.insert(id, job.key);
                        trigger.starved_since = None;
                    }
                    Placement::Nowhere(report) if trigger.start <= now.wall => {
                        if !self.wait_for_endpoint(now, job, trigger, index) {
                            self.close(now, job, trigger, index, report);
                            continue;
                        }
                    }
                    Placement::Never(report) if trigger.start <= now.wall => {
                        self.close(now, job, trigger, index, report);
                        continue;
                    }
                    Placement::Nowhere(_) | Placement::Never(_) | Placement::Later => {}
                }
            }
            index += 1;
        }
    }

    /// False once the run has waited for as long as it may.
    fn wait_for_endpoint(&mut self, now: Now, job: &Job, trigger: &mut Trigger, index: usize) -> bool {
        self.lead.dirty |= trigger.starved_since.is_none();
        let starved_since = *trigger.starved_since.get_or_insert(now.wall);
        let since = if can_misfire(job, trigger) { trigger.start } else { starved_since.max(trigger.runs[index].not_before) };
        let is_request = trigger.origin.request().is_some();
        let patience = if is_request { limits::REQUEST_ENDPOINT_PATIENCE } else { job.allowance(trigger.due) };
        let piles_up = !is_request && self.jobs.get(&job.key).is_some_and(|entry| entry.state.entries > trigger.runs.len());
        if now.wall >= since + patience || (piles_up && !self.has_room(&job.namespace, limits::ROOM_TO_WAIT)) {
            return false;
        }
        self.wake_at(job.key, since + patience);
        self.wait_on_pool(job);
        true
    }

    fn drop_vanished_targets(&mut self, job: &Job, trigger: &mut Trigger) {
        let pool = self.pools.get(&job.executor);
        for run in trigger.runs.iter_mut().filter(|run| run.sent_claim().is_none()) {
            if let Some(claim) = run.claim.take_if(|claim| !pool.is_some_and(|pool| pool.offers(job, &claim.target))) {
                self.lead.claims.remove(&claim.id);
                self.lead.dirty = true;
            }
        }
    }

    /// False if the trigger ended for lack of room.
    fn fix_shard_total(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, pod: Option<&str>) -> bool {
        if trigger.shards > 0 {
            return true;
        }
        let endpoints = || self.pools.get(&job.executor).map_or(0, |pool| pool.candidates(job, pod).len());
        let total = match job.route {
            Route::ShardingBroadcast => job.shards.unwrap_or_else(|| endpoints().min(limits::SHARDS.into()) as u16),
            _ => 1,
        };
        let more = usize::from(total.saturating_sub(1));
        if more > 0 && !self.has_room(&job.namespace, more) {
            self.close_unsent(now, job, trigger, &ledger_full());
            return false;
        }
        let (attempt, not_before) = trigger.runs.first().map_or((1, 0), |run| (run.attempt, run.not_before));
        trigger.shards = total;
        trigger.runs.extend((1..total).map(|shard| Run::new(shard, attempt, not_before)));
        self.charge(job.key, |entries| entries + more);
        true
    }

    fn choose(&mut self, now: Now, job: &Arc<Job>, run: &mut Run, pod: Option<&str>, occupied: &FxHashSet<Name>) -> Placement {
        let pool = self.pools.get(&job.executor);
        let Some(state) = self.jobs.get_mut(&job.key).map(|entry| &mut entry.state) else { return Placement::Later };
        let Some(candidates) = pool.map(|pool| pool.candidates(job, pod)).filter(|candidates| candidates.len() > 0) else {
            return Placement::Nowhere(no_endpoints(job, pod));
        };
        match job.route {
            Route::ShardingBroadcast => {
                let mut targets = candidates.starting_at(run.shard.into()).map(|endpoint| endpoint.target_for(job));
                let is_free =
                    |target: &&Arc<Target>| (target.instance.is_some() && !target.fronted) || !occupied.contains(&target.address);
                targets.find(is_free).cloned().map_or(Placement::Later, Placement::At)
            }
            Route::Failover | Route::BusyOver => match std::mem::take(&mut run.probe) {
                Probe::Answered(Some(target)) if pool.is_some_and(|pool| pool.offers(job, &target)) => Placement::At(target),
                Probe::Answered(None) if job.route == Route::BusyOver => {
                    Placement::Never(Report::new(Phase::Failed, "AllBusy", "every endpoint is busy with this job"))
                }
                Probe::Answered(None) => self.probe_again_at(job, run, now.wall + limits::PROBE_EVERY),
                Probe::Resting(until) if until > now.wall => self.probe_again_at(job, run, until),
                asked @ Probe::Asked(_) => {
                    run.probe = asked;
                    Placement::Later
                }
                Probe::None | Probe::Resting(_) | Probe::Answered(Some(_)) => {
                    self.lead.probes += 1;
                    let ticket = self.term << 40 | self.lead.probes;
                    run.probe = Probe::Asked(ticket);
                    let candidates = candidates.starting_at(0).map(|endpoint| endpoint.target_for(job).clone()).collect();
                    self.actions.push(Action::Probe { job: job.clone(), ticket, idle: job.route == Route::BusyOver, candidates });
                    Placement::Later
                }
            },
            _ => Placement::At(candidates.choose(job, &mut state.route, &mut self.random).target_for(job).clone()),
        }
    }

    fn probe_again_at(&mut self, job: &Job, run: &mut Run, at: Millis) -> Placement {
        run.probe = Probe::Resting(at);
        self.wake_at(job.key, at);
        Placement::Nowhere(Report::new(Phase::Failed, "NoEndpoints", "no endpoint answered"))
    }

    pub fn probed(&mut self, job: JobKey, ticket: u64, found: Option<Arc<Target>>) {
        let mut runs = self.lead.ledger.queues.get_mut(&job).into_iter().flatten().flat_map(|trigger| &mut trigger.runs);
        if let Some(run) = runs.find(|run| matches!(run.probe, Probe::Asked(asked) if asked == ticket)) {
            run.probe = Probe::Answered(found);
            self.touch(job);
        }
    }

    /// Sends the committed claims, except to addresses that an earlier trigger must reach first.
    pub(super) fn send(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger, held_back: &[Name]) {
        let params = self.params_of(job, trigger);
        for run in &mut trigger.runs {
            let Some(claim) = &mut run.claim else { continue };
            let Stage::Unsent { commit } = claim.stage else { continue };
            if commit > self.committed {
                self.lead.awaiting_commit.push(job.key);
            } else if !held_back.contains(&claim.target.address) {
                let order = Order {
                    params: params.clone(),
                    due: trigger.due,
                    planned: (!trigger.excused && trigger.began.is_none()).then_some(trigger.start),
                    sent: now.wall,
                    attempt: run.attempt,
                    shard: run.shard,
                    shards: trigger.shards.max(1),
                };
                (claim.stage, claim.sent, claim.timed_from) = (Stage::Doubtful, now.wall, now.wall);
                self.lead.sends_in_flight += 1;
                self.call(job, claim, CallKind::Send(order));
            }
        }
    }

    pub(super) fn call(&mut self, job: &Arc<Job>, claim: &mut Claim, kind: CallKind) {
        claim.calling = true;
        let call =
            Call { term: self.term, id: claim.id, job: job.clone(), wire_id: claim.wire_id, target: claim.target.clone(), kind };
        self.actions.push(Action::Call(call));
    }

    /// Gives up a claim that is known not to have started. The run gets a new id when it is placed again.
    pub(super) fn unclaim(&mut self, run: &mut Run) {
        run.probe = Probe::None;
        if let Some(claim) = run.claim.take() {
            self.lead.claims.remove(&claim.id);
            self.lead.dirty = true;
        }
    }

    pub(super) fn unclaim_unsent(&mut self, job: &Job, trigger: &mut Trigger) {
        for run in trigger.runs.iter_mut().filter(|run| run.sent_claim().is_none()) {
            if let Some(entry) = self.jobs.get_mut(&job.key).filter(|_| run.claim.is_some() && job.route == Route::RoundRobin) {
                entry.state.route.give_turn_back();
            }
            self.unclaim(run);
        }
    }
}

/// Whether it is dropped, rather than run, once it is later than its job allows.
pub(super) fn can_misfire(job: &Job, trigger: &Trigger) -> bool {
    job.misfire == Misfire::DoNothing && trigger.should_be_punctual() && job.active_delay().is_none()
}

pub(super) fn no_endpoints(job: &Job, pod: Option<&str>) -> Report {
    let message = match (pod, &job.pod_selector) {
        (Some(pod), _) => format!("pod {pod} is not a ready endpoint of executor {}", job.executor),
        (None, Some(_)) => format!("no ready endpoint of executor {} matches podSelector", job.executor),
        (None, None) => format!("executor {} has no ready endpoint", job.executor),
    };
    Report::new(Phase::Failed, "NoEndpoints", message)
}
