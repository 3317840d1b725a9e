//! Giving runs their ids and targets, and sending them once that is committed.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Engine;
use super::reasons::no_endpoints;
use crate::ledger::{Claim, Probe, Run, Stage, Trigger};
use crate::{
    Action, Call, CallKind, Job, JobKey, Millis, Misfire, Name, Now, Order, Phase, Report, Route,
    Target, Wall, limits,
};

enum Placement {
    At(Arc<Target>),
    Later,
    /// There is no endpoint for it, for this reason.
    Nowhere(Report),
    Never(Report),
}

impl Engine {
    pub(super) fn place(&mut self, now: Now, job: &Arc<Job>, trigger: &mut Trigger) {
        let pod = self
            .requests
            .behind(trigger.origin)
            .and_then(|request| request.pod.clone());
        self.drop_vanished_targets(job, trigger);
        trigger.lacks_room = !self.fix_shard_total(job, trigger, pod.as_deref());
        if trigger.lacks_room {
            return self.wait_for_room(now, job, trigger);
        }
        if !self.fix_terms(job, trigger) {
            let message = "params were edited during the trigger, and a new leader cannot tell what its other shards were given";
            return self.close_unsent(
                now,
                job,
                trigger,
                &Report::new(Phase::Failed, "ParamsLost", message),
            );
        }
        let mut occupied = FxHashSet::default();
        if trigger.shards > 1 {
            occupied.extend(trigger.claims().map(|claim| claim.target.address.clone()));
        }
        let (is_due, mut position) = (trigger.is_due(now.wall), 0);
        while let Some(run) = trigger.runs.get_mut(position) {
            let backoff_ends = run.not_before;
            let failure = match self.choose(now, job, run, pod.as_deref(), &occupied) {
                Placement::At(target) => {
                    if trigger.shards > 1 {
                        occupied.insert(target.address.clone());
                    }
                    self.claim(now, job, trigger, position, target);
                    None
                }
                Placement::Nowhere(report) if is_due => {
                    let waits = self.wait_for_endpoint(now, job, trigger, backoff_ends);
                    if waits { None } else { Some(report) }
                }
                Placement::Never(report) if is_due => Some(report),
                Placement::Nowhere(_) | Placement::Never(_) | Placement::Later => None,
            };
            match failure {
                Some(report) => self.close(now, job, trigger, position, report),
                None => position += 1,
            }
        }
    }

    pub(super) fn wait_for_room(&mut self, now: Now, job: &Job, trigger: &mut Trigger) {
        trigger.lacks_room = true;
        trigger.excused |= trigger.is_due(now.wall);
        self.lead
            .agenda
            .wake_at(job.key, now.wall + limits::ROOM_RETRY);
    }

    fn claim(
        &mut self,
        now: Now,
        job: &Job,
        trigger: &mut Trigger,
        position: usize,
        target: Arc<Target>,
    ) {
        let Some(run) = trigger.runs.get_mut(position) else {
            return;
        };
        let id = self.new_id(now);
        let stage = Stage::Unsent {
            commit: self.commits.covering(),
        };
        let wire_id = trigger
            .terms
            .as_ref()
            .map_or(job.wire_id, |terms| terms.wire_id);
        run.claim = Some(Claim {
            wire_id,
            ..Claim::new(id, target, trigger.start.max(now.wall), stage)
        });
        self.lead.claims.insert(id, job.key);
        trigger.starved_since = None;
    }

    /// False once the run has waited for as long as it may.
    fn wait_for_endpoint(
        &mut self,
        now: Now,
        job: &Job,
        trigger: &mut Trigger,
        backoff_ends: Wall,
    ) -> bool {
        if trigger.starved_since.is_none() {
            self.commits.note_change();
        }
        let starved_since = *trigger.starved_since.get_or_insert(now.wall);
        let since = if can_misfire(job, trigger) {
            trigger.start
        } else {
            starved_since.max(backoff_ends)
        };
        let patience = patience(job, trigger);
        if now.wall >= since + patience {
            return false;
        }
        self.lead.agenda.wake_at(job.key, since + patience);
        self.executors.wake_on_change(job);
        true
    }

    fn drop_vanished_targets(&mut self, job: &Job, trigger: &mut Trigger) {
        for run in &mut trigger.runs {
            if run
                .claim
                .as_ref()
                .is_some_and(|claim| !claim.is_sent() && !self.executors.offers(job, &claim.target))
            {
                self.unclaim(run);
            }
        }
    }

    /// False if there is no room for its shards.
    fn fix_shard_total(&mut self, job: &Job, trigger: &mut Trigger, pod: Option<&str>) -> bool {
        if trigger.shards > 0 {
            return true;
        }
        let total = match (job.route, job.shards) {
            (Route::ShardingBroadcast, Some(shards)) => shards,
            (Route::ShardingBroadcast, None) => {
                let endpoints = self
                    .executors
                    .candidates(job, pod)
                    .map_or(0, |candidates| candidates.count());
                endpoints.min(limits::SHARDS.into()) as u16
            }
            _ => 1,
        };
        trigger.shards = total;
        if total <= 1 {
            return true;
        }
        let more = usize::from(total - 1);
        if !self.lead.capacity.has_room(job, more) {
            trigger.shards = 0;
            return false;
        }
        let (attempt, not_before) = trigger
            .runs
            .first()
            .map_or((1, Wall::default()), |run| (run.attempt, run.not_before));
        trigger
            .runs
            .extend((1..total).map(|shard| Run::new(shard, attempt, not_before)));
        self.lead.capacity.add(job, more);
        true
    }

    /// `occupied` has the addresses of the trigger's other shards.
    fn choose(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        run: &mut Run,
        pod: Option<&str>,
        occupied: &FxHashSet<Name>,
    ) -> Placement {
        if run.claim.is_some() {
            return Placement::Later;
        }
        if run.not_before > now.wall {
            self.lead.agenda.wake_at(job.key, run.not_before);
            return Placement::Later;
        }
        let placement = match job.route {
            Route::ShardingBroadcast => self.choose_for_shard(job, run.shard, pod, occupied),
            Route::Failover | Route::BusyOver => self.choose_by_probe(now, job, run, pod),
            _ => self.executors.choose(job, pod).map(Placement::At),
        };
        placement.unwrap_or_else(|| Placement::Nowhere(no_endpoints(job, pod)))
    }

    /// `None` if there is no candidate.
    fn choose_for_shard(
        &self,
        job: &Job,
        shard: u16,
        pod: Option<&str>,
        occupied: &FxHashSet<Name>,
    ) -> Option<Placement> {
        for endpoint in self
            .executors
            .candidates(job, pod)?
            .starting_at(shard.into())
        {
            let target = endpoint.target_for(job);
            // A stock executor's own overlap rules would act between shards, so it gets one at a
            // time.
            if !target.kind.ends_in_stock() || !occupied.contains(&target.address) {
                return Some(Placement::At(target.clone()));
            }
        }
        Some(Placement::Later)
    }

    /// `None` if there is no candidate.
    fn choose_by_probe(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        run: &mut Run,
        pod: Option<&str>,
    ) -> Option<Placement> {
        let candidates = self.executors.candidates(job, pod)?;
        let idle = job.route == Route::BusyOver;
        Some(match std::mem::take(&mut run.probe) {
            Probe::Answered(Some(target)) if self.executors.offers(job, &target) => {
                Placement::At(target)
            }
            Probe::Answered(None) if idle => Placement::Never(Report::new(
                Phase::Failed,
                "AllBusy",
                "every endpoint is busy with this job",
            )),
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
                let candidates = candidates
                    .starting_at(0)
                    .map(|endpoint| endpoint.target_for(job).clone())
                    .collect();
                self.actions.push(Action::Probe {
                    job: job.clone(),
                    ticket,
                    idle,
                    candidates,
                });
                Placement::Later
            }
        })
    }

    fn probe_again_at(&mut self, job: &Job, run: &mut Run, time: Wall) -> Placement {
        run.probe = Probe::Resting(time);
        self.lead.agenda.wake_at(job.key, time);
        Placement::Nowhere(Report::new(
            Phase::Failed,
            "NoEndpoints",
            "no endpoint answered",
        ))
    }

    pub fn probed(&mut self, job: JobKey, ticket: u64, found: Option<Arc<Target>>) {
        let mut runs = self
            .lead
            .ledger
            .triggers_of_mut(job)
            .flat_map(|trigger| &mut trigger.runs);
        if let Some(run) =
            runs.find(|run| matches!(run.probe, Probe::Asked(asked) if asked == ticket))
        {
            self.executors.note_probe(job, found.is_some());
            run.probe = Probe::Answered(found);
            self.lead.agenda.touch(job);
        }
    }

    /// Sends the committed claims, except to addresses that an earlier trigger must reach first.
    pub(super) fn send(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        trigger: &mut Trigger,
        held_back: &[Name],
    ) {
        let params = self.params_of(job, trigger);
        let has_waited = trigger.excused || trigger.began.is_some();
        for run in &mut trigger.runs {
            let Some(claim) = &mut run.claim else {
                continue;
            };
            let Stage::Unsent { commit } = claim.stage else {
                continue;
            };
            if !self.commits.has_landed(commit) {
                self.commits.wake_on_landing(job.key);
            } else if !held_back.contains(&claim.target.address) {
                let order = Order {
                    params: params.clone(),
                    due: trigger.due,
                    planned: if has_waited {
                        None
                    } else {
                        Some(trigger.start)
                    },
                    sent: now.wall,
                    attempt: run.attempt,
                    shard: run.shard,
                    shards: trigger.shards.max(1),
                };
                claim.stage = Stage::Doubtful;
                claim.sent = now.wall;
                claim.timed_from = now.wall;
                self.lead.claims.note_send();
                self.call(job, claim, CallKind::Send(order));
            }
        }
    }

    pub(super) fn call(&mut self, job: &Arc<Job>, claim: &mut Claim, kind: CallKind) {
        debug_assert!(!claim.calling, "a run has one call at a time");
        claim.calling = true;
        let call = Call {
            term: self.term,
            id: claim.id,
            job: job.clone(),
            wire_id: claim.wire_id,
            target: claim.target.clone(),
            kind,
        };
        self.actions.push(Action::Call(call));
    }

    /// For a run that has ended, or is known not to have started. It gets a new id if it is placed
    /// again.
    pub(super) fn unclaim(&mut self, run: &mut Run) {
        run.probe = Probe::None;
        if self.lead.claims.release(run) {
            self.commits.note_change();
        }
    }

    pub(super) fn unclaim_unsent(&mut self, job: &Job, trigger: &mut Trigger) {
        for run in trigger.runs.iter_mut().filter(|run| !run.is_sent()) {
            if run.claim.is_some() {
                self.executors.undo_choice(job);
            }
            self.unclaim(run);
        }
    }
}

/// How long it waits while it has nowhere to go.
pub(super) fn patience(job: &Job, trigger: &Trigger) -> Millis {
    match trigger.origin.request() {
        Some(_) => limits::REQUEST_ENDPOINT_PATIENCE,
        None => job.allowance(trigger.due),
    }
}

/// Whether it is dropped, rather than run, once it is later than its job allows.
fn can_misfire(job: &Job, trigger: &Trigger) -> bool {
    job.misfire == Misfire::DoNothing
        && trigger.should_be_punctual()
        && job.active_delay().is_none()
}
