//! What the engine shows of a pass, for its status and for history.

use crate::engine::Engine;
use crate::ledger::{Cause, StepState};
use crate::{Action, Job, Name, Now, Outcome, Parts, Phase, RunId, Second, Sheet, StepLabel};

#[derive(Debug, Default)]
pub struct PassView {
    pub id: RunId,
    pub due: Second,
    /// A pass that was stopped is `Killed`.
    pub phase: Phase,
    pub reason: String,
    pub message: String,
    /// Empty if its plan has been lost.
    pub steps: Vec<StepView>,
}

#[derive(Debug)]
pub struct StepView {
    pub name: Name,
    pub phase: Phase,
    /// Of its end, or of what it waits for.
    pub reason: String,
    pub message: String,
    pub parts: Parts,
    pub running: usize,
    pub failed: u16,
    /// If it has succeeded and they are kept: one for each item.
    pub outputs: Option<Vec<Name>>,
}

fn text_of(cause: &Cause) -> String {
    let outcome = Outcome {
        message: cause.message.clone(),
        said: cause.said.clone(),
        ..Outcome::default()
    };
    outcome.text()
}

impl Engine {
    /// Whether the pass of this XxlWorkflowRun has begun, and its status has yet to show its end.
    pub fn has_pass(&self, sheet: &Sheet) -> bool {
        self.lead.ledger.passes.of_sheet(sheet).is_some()
    }

    /// For one that the schedule made: whether no leader will ever have news of it.
    pub fn is_orphan(&self, now: Now, sheet: &Sheet) -> bool {
        let Some(id) = sheet.made_for else {
            return false;
        };
        // A later id may be that of a successor of whom we have not heard yet.
        let is_past = id
            < self
                .lead
                .ledger
                .next_id
                .max(now.wall.0.unsigned_abs() * 1000);
        let workflow = self.catalog.named(&sheet.namespace, &sheet.workflow);
        let mut triggers = workflow
            .into_iter()
            .flat_map(|job| self.lead.ledger.triggers_of(job.key));
        is_past && !self.has_pass(sheet) && !triggers.any(|trigger| trigger.id == id)
    }

    /// `None` until its plan is stored, and while its end is not committed and published.
    pub fn pass_view(&self, now: Now, sheet: &Sheet) -> Option<PassView> {
        let (id, pass) = self.lead.ledger.passes.of_sheet(sheet)?;
        let papers = self.lead.papers.get(&id)?;
        let is_its_end =
            |action: &Action| matches!(action, Action::PassEnded(_, name) if *name == pass.name);
        if !pass.is_filed
            || !self.commits.has_landed(papers.commit())
            || self.actions.iter().any(is_its_end)
        {
            return None;
        }
        let steps = papers
            .plan()
            .into_iter()
            .flat_map(|plan| plan.graph.steps());
        let steps = steps.zip(&pass.steps).enumerate();
        Some(PassView {
            id,
            due: pass.due,
            phase: pass.phase,
            reason: pass.cause.reason.clone(),
            message: text_of(&pass.cause),
            steps: steps
                .map(|(index, (step, state))| self.step_view(now, (id, index), &step.name, state))
                .collect(),
        })
    }

    fn step_view(
        &self,
        now: Now,
        step: (RunId, usize),
        name: &Name,
        state: &StepState,
    ) -> StepView {
        let mut view = StepView {
            name: name.clone(),
            phase: state.phase,
            reason: state.cause.reason.clone(),
            message: text_of(&state.cause),
            parts: state.parts.clone(),
            running: 0,
            failed: state.failed,
            outputs: None,
        };
        if state.phase == Phase::Succeeded {
            view.outputs = self.outputs_of(step.0, name, state);
        }
        let mut triggers = self.lead.ledger.triggers_of(state.job);
        let trigger = triggers.find(|trigger| trigger.origin.step() == Some(step));
        let (Some(trigger), Some(job)) = (trigger, self.catalog.get(state.job)) else {
            return view;
        };
        view.running = trigger.runs.iter().filter(|run| run.is_sent()).count();
        view.parts.total = view.parts.total.max(trigger.shards);
        let idle = trigger.runs.first().filter(|_| view.running == 0);
        if let Some(wait) = idle.and_then(|run| self.what_holds(now, job, trigger, run)) {
            view.reason = wait.reason().to_owned();
            view.message = self.explain(now, job, wait);
            if trigger.is_untouched() {
                view.phase = Phase::Waiting;
            }
        }
        view
    }

    pub(in crate::engine) fn label_of(
        &self,
        job: &Job,
        outcome: &Outcome,
    ) -> Option<Box<StepLabel>> {
        let id = match outcome.origin.step() {
            Some((id, _)) => id,
            None if job.is_workflow() => outcome.id,
            None => return None,
        };
        let pass = self.lead.ledger.passes.get(id)?;
        Some(Box::new(StepLabel {
            namespace: pass.namespace.clone(),
            name: pass.name.clone(),
            step: self
                .node_of(outcome.origin)
                .map(|node| node.step.name.clone()),
        }))
    }
}
