//! Deciding each step once those before it have ended, and taking in how its runs end.

use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::engine::Engine;
use crate::engine::terms::facts_of;
use crate::graph::Node;
use crate::ledger::{Cause, Pass, StepState, Trigger};
use crate::template::{Ended, Facts, StepFacts};
use crate::{
    Job, Now, Origin, Outcome, Parts, Phase, Route, RunId, RunOn, Second, TemplateError, limits,
};

const CUT_OFF: &str = "UpstreamFailed";
/// What an expression may cost of a tick's steps.
const EXPRESSION_STEPS: usize = 200;

enum Decision {
    Ends(Phase, Cause),
    /// It has no items.
    Empty,
    Starts(Arc<Job>, Parts, StepFacts),
    WaitsForRoom,
}

fn skipped(reason: &str, message: &str) -> Decision {
    Decision::Ends(Phase::Skipped, Cause::new(reason, message))
}

fn cause_of(field: &str, error: TemplateError) -> Cause {
    Cause {
        said: error.message,
        ..Cause::new(error.reason, field)
    }
}

pub fn carried_over() -> Cause {
    Cause::new("Resumed", "it succeeded in the pass that this one resumes")
}

pub fn items_changed() -> Cause {
    let message = "forEach no longer gives the items of which some have run; start a new pass";
    Cause::new("ItemsChanged", message)
}

/// `None` until all that the step comes after have ended.
fn follows_a_failure(pass: &Pass, node: &Node) -> Option<bool> {
    let mut has_failure = false;
    for earlier in &node.after {
        let earlier = pass
            .steps
            .get(*earlier)
            .filter(|step| step.phase.is_over())?;
        has_failure |= earlier.phase == Phase::Failed || earlier.cause.reason == CUT_OFF;
    }
    Some(has_failure)
}

impl Engine {
    pub(super) fn start_steps(&mut self, now: Now, workflow: &Job, trigger: &Trigger) {
        let id = trigger.id;
        let Some(plan) = self
            .lead
            .papers
            .get(&id)
            .and_then(|papers| papers.plan())
            .cloned()
        else {
            return;
        };
        for (index, node) in plan.graph.in_order() {
            let Some(decision) = self.decide(id, index, node) else {
                continue;
            };
            let expressions = node.step.condition.iter().chain(&node.step.for_each);
            self.lead.steps += 1 + EXPRESSION_STEPS * expressions.count();
            if let Decision::WaitsForRoom = decision {
                self.lead
                    .agenda
                    .wake_at(workflow.key, now.wall + limits::ROOM_RETRY);
                continue;
            }
            self.carry_out(now, trigger, index, decision);
            if !self.has_steps_left() {
                return self.lead.agenda.touch(workflow.key);
            }
        }
    }

    /// `None` if it has been decided, or cannot be yet.
    fn decide(&self, id: RunId, index: usize, node: &Node) -> Option<Decision> {
        let pass = self.lead.ledger.passes.get(id)?;
        let state = pass
            .steps
            .get(index)
            .filter(|step| step.phase == Phase::Waiting)?;
        let has_failure = follows_a_failure(pass, node)?;
        Some(match node.step.run_on {
            _ if state.parts.are_all_done() => Decision::Ends(Phase::Succeeded, carried_over()),
            RunOn::Success if has_failure => skipped(CUT_OFF, "a step before it has failed"),
            RunOn::Failure if !has_failure => skipped("NoFailure", "no step before it has failed"),
            _ => {
                let decision = self.decide_by_templates((id, index), pass, node, state);
                decision.unwrap_or_else(|cause| Decision::Ends(Phase::Failed, cause))
            }
        })
    }

    fn decide_by_templates(
        &self,
        step: (RunId, usize),
        pass: &Pass,
        node: &Node,
        state: &StepState,
    ) -> Result<Decision, Cause> {
        let job = self.job_for(&pass.namespace, &node.step);
        let known = self.known_to(step.0, node);
        if let Some(condition) = &node.step.condition {
            let facts = Facts {
                step: Some(&known),
                ..self.facts_of_step(step, job.as_ref().ok().map(|job| &***job), pass.due)
            };
            if !facts
                .holds(condition)
                .map_err(|error| cause_of("if", error))?
            {
                return Ok(skipped("ConditionFalse", "its `if` is false"));
            }
        }
        let job = job.map_err(|(reason, message)| Cause::new(reason, message))?;
        let (known, mut parts) = self.with_items(step, node, job, known)?;
        if !state.parts.succeeded.is_empty() {
            if state.parts.hash != parts.hash {
                return Err(items_changed());
            }
            parts = state.parts.clone();
        }
        if node.step.for_each.is_some() && parts.total == 0 {
            return Ok(Decision::Empty);
        }
        if !self.lead.capacity.has_room_to_wait(job) {
            return Ok(Decision::WaitsForRoom);
        }
        Ok(Decision::Starts(job.clone(), parts, known))
    }

    pub(super) fn with_items(
        &self,
        step: (RunId, usize),
        node: &Node,
        job: &Job,
        known: StepFacts,
    ) -> Result<(StepFacts, Parts), Cause> {
        let Some(source) = &node.step.for_each else {
            let parts = Parts {
                is_list: job.route == Route::ShardingBroadcast,
                ..Parts::default()
            };
            return Ok((known, parts));
        };
        let due = self.lead.ledger.passes.get(step.0).map(|pass| pass.due);
        let facts = Facts {
            step: Some(&known),
            ..self.facts_of_step(step, Some(job), due.unwrap_or_default())
        };
        let items = facts
            .items(source)
            .map_err(|error| cause_of("forEach", error))?;
        let parts = Parts {
            total: items.count(),
            is_list: true,
            hash: items.hash,
            ..Parts::default()
        };
        Ok((known.with_items(items), parts))
    }

    /// The inputs, and the steps that its templates name.
    pub(super) fn known_to(&self, id: RunId, node: &Node) -> StepFacts {
        let papers = self.lead.papers.get(&id);
        let plan = papers.and_then(|papers| papers.plan());
        let ended = |index: &usize| {
            let name = &plan?.graph.node(*index)?.step.name;
            let state = self.lead.ledger.passes.step((id, *index))?;
            let outputs = self.outputs_of(id, name, state);
            Some(Ended::new(
                name.clone(),
                state.phase,
                state.parts.is_list,
                outputs,
            ))
        };
        let steps = node.names.iter().filter_map(ended).collect();
        StepFacts::new(plan.map_or(&Default::default(), |plan| &plan.inputs), steps)
    }

    pub(in crate::engine) fn zone_of_pass(&self, id: RunId) -> Option<TimeZone> {
        self.lead.papers.get(&id)?.plan()?.zone.clone()
    }

    /// The workflow's zone and calendar come before those of the step's job.
    pub(in crate::engine) fn facts_of_step(
        &self,
        (id, index): (RunId, usize),
        job: Option<&Job>,
        due: Second,
    ) -> Facts<'_> {
        let mut facts = facts_of(job, due);
        let papers = self.lead.papers.get(&id);
        if let Some(zone) = self.zone_of_pass(id) {
            facts.zone = zone;
        }
        let pass = self.lead.ledger.passes.get(id);
        let workflow = pass.and_then(|pass| self.catalog.get(pass.workflow));
        let calendar = workflow.and_then(|workflow| workflow.schedule.as_ref()?.calendar.clone());
        Facts {
            calendar: calendar.or(facts.calendar),
            step: papers.and_then(|papers| papers.facts(index)),
            ..facts
        }
    }

    fn carry_out(&mut self, now: Now, of_pass: &Trigger, index: usize, decision: Decision) {
        let id = of_pass.id;
        let (Some(state), Some(papers)) = (
            self.lead.ledger.passes.step_mut((id, index)),
            self.lead.papers.get_mut(&id),
        ) else {
            return;
        };
        debug_assert_eq!(state.phase, Phase::Waiting, "a step is decided once");
        self.commits.note_change();
        match decision {
            Decision::WaitsForRoom => {}
            Decision::Ends(phase, cause) => (state.phase, state.cause) = (phase, cause),
            Decision::Empty => (state.phase, state.parts.is_list) = (Phase::Succeeded, true),
            Decision::Starts(job, parts, known) => {
                (state.phase, state.job, state.parts) = (Phase::Running, job.key, parts);
                papers.set_facts(index, Some(known));
                let origin = Origin::Step {
                    pass: id,
                    index: index as u8,
                };
                let trigger = Trigger {
                    cause: id,
                    follows_replay: of_pass.is_replay(),
                    ..Trigger::new(origin, of_pass.due, now.wall)
                };
                self.enqueue(now, &job, trigger);
            }
        }
    }

    /// Takes every outcome, and looks at those of steps that no retry follows.
    pub(in crate::engine) fn note_step(&mut self, outcome: &Outcome) {
        let Some(step) = outcome.origin.step().filter(|_| !outcome.retrying) else {
            return;
        };
        let failure = match outcome.phase {
            Phase::Succeeded => self.lack_of_output(outcome),
            _ => Some(failure_of(outcome)),
        };
        let Some(state) = self.lead.ledger.passes.step_mut(step) else {
            return;
        };
        if state.parts.total == 0 {
            state.parts.total = outcome.shards;
        }
        match failure {
            None => drop(state.parts.succeeded.insert(outcome.shard)),
            Some(cause) => {
                state.failed += 1;
                state.blame(outcome.shard, cause);
            }
        }
        if outcome.verdict.is_some() {
            self.end_step(step);
        }
    }

    /// Once it has no trigger any more.
    pub(super) fn end_step(&mut self, (id, index): (RunId, usize)) {
        let Some(pass) = self.lead.ledger.passes.get_mut(id) else {
            return;
        };
        if let Some(state) = pass.steps.get_mut(index) {
            state.phase = if state.parts.are_all_done() {
                Phase::Succeeded
            } else {
                Phase::Failed
            };
        }
        self.lead.agenda.touch(pass.workflow);
        if let Some(papers) = self.lead.papers.get_mut(&id) {
            papers.set_facts(index, None);
        }
    }
}

fn failure_of(outcome: &Outcome) -> Cause {
    let is_telling = outcome.phase == Phase::Failed || outcome.phase == Phase::Skipped;
    let reason = match &*outcome.reason {
        reason if is_telling && !reason.is_empty() => reason,
        _ => outcome.phase.name(),
    };
    Cause {
        said: outcome.said.clone(),
        ..Cause::new(reason, &outcome.message)
    }
}
