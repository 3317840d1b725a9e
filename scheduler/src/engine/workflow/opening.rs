//! The start of a pass. All that can be checked is checked first, so that nothing half-starts.

use std::sync::Arc;

use super::ending::Halt;
use crate::engine::Engine;
use crate::ledger::{Cause, Pass, StepState, Trigger};
use crate::state::Papers;
use crate::{
    Action, Job, Name, Now, Phase, Plan, Report, Request, Route, RunId, Second, Sheet, Step,
    WORKFLOW_PREFIX, limits,
};

/// Leaves room for a time in a name of 253.
const LONGEST_STEM: usize = 230;

fn name_for(workflow: &Job, due: Second) -> Name {
    let name = workflow.name.trim_start_matches(WORKFLOW_PREFIX);
    let stem = name
        .get(..LONGEST_STEM)
        .unwrap_or(name)
        .trim_end_matches(['.', '-']);
    format!("{stem}-{}", due.timestamp().strftime("%Y%m%d-%H%M%S")).into()
}

fn has_calendar(job: &Job) -> bool {
    let schedule = job.schedule.as_ref();
    schedule.is_some_and(|schedule| schedule.calendar.is_some())
}

fn refusal(cause: Cause) -> Report {
    Report {
        reason: cause.reason.into(),
        ..Report::new(Phase::Failed, "", cause.message)
    }
}

impl Engine {
    /// Why a pass of this workflow could not begin now: a reason, and a message that names the step.
    pub fn obstacle(&self, workflow: &Job) -> Option<(&'static str, String)> {
        for (_, node) in workflow.plan.as_ref()?.graph.in_order() {
            let step = &node.step;
            let lacks_calendar = |job| node.counts_workdays && !has_calendar(job);
            let cause = match self.job_for(&workflow.namespace, step) {
                Ok(job) if job.ready && lacks_calendar(workflow) && lacks_calendar(job) => (
                    "InvalidTemplate",
                    "workdays needs spec.schedule.calendar, in the workflow or the step's job"
                        .to_owned(),
                ),
                Ok(job) if job.ready => continue,
                Ok(_) => (
                    "JobNotReady",
                    format!("XxlJob {:?} is not Ready; see its conditions", step.job),
                ),
                Err(cause) => cause,
            };
            return Some((cause.0, format!("step {:?}: {}", step.name, cause.1)));
        }
        None
    }

    /// `namespace` is the workflow's.
    pub(super) fn job_for(
        &self,
        namespace: &Name,
        step: &Step,
    ) -> Result<&Arc<Job>, (&'static str, String)> {
        let (home, name) = (step.namespace.as_ref().unwrap_or(namespace), &step.job);
        match self
            .catalog
            .named(home, name)
            .filter(|job| job.is_open_to(namespace))
        {
            Some(job) if step.for_each.is_some() && job.route == Route::ShardingBroadcast => {
                let problem = format!(
                    "XxlJob {name:?} is a broadcast, which forEach cannot run; give it another route"
                );
                Err(("InvalidStep", problem))
            }
            Some(job) => Ok(job),
            None if home == namespace => {
                let problem = format!(
                    "XxlJob {name:?} does not exist in namespace {home}; create it, or correct the name"
                );
                Err(("JobNotFound", problem))
            }
            // Which of the two it is, is that namespace's business.
            None => {
                let problem = format!(
                    "namespace {home} has no XxlJob {name:?} whose allowFrom lists {namespace}"
                );
                Err(("NotAllowed", problem))
            }
        }
    }

    /// The due time that a request names, itself or by the pass that it resumes.
    pub(in crate::engine) fn due_time_of(
        &self,
        request: &Request,
    ) -> Result<Option<Second>, Cause> {
        let Some(sheet) = self.sheets.get(request.key) else {
            return Ok(request.due);
        };
        Ok(self
            .earlier_of(sheet)?
            .map_or(request.due, |earlier| earlier.due))
    }

    /// The pass that this one resumes. Each can be resumed once, or its steps would run twice.
    fn earlier_of(&self, sheet: &Sheet) -> Result<Option<&Arc<Sheet>>, Cause> {
        let Some(name) = &sheet.resumes else {
            return Ok(None);
        };
        let cannot = |problem: &str| {
            Cause::new(
                "CannotResume",
                format!("spec.resumes: XxlWorkflowRun {name} {problem}"),
            )
        };
        let earlier = self.sheets.named(&sheet.namespace, name);
        let earlier = earlier.ok_or_else(|| cannot("does not exist"))?;
        let has_begun = |other: &&Arc<Sheet>| {
            !other.results.is_empty() || self.lead.ledger.passes.of_sheet(other).is_some()
        };
        let mut others = self
            .sheets
            .resuming(earlier)
            .filter(|other| other.key != sheet.key);
        match earlier.ending {
            _ if earlier.workflow != sheet.workflow => Err(cannot("is of another workflow")),
            None => Err(cannot("has not ended; stop it first")),
            Some(Phase::Succeeded) => Err(cannot("has succeeded, so nothing is left to run")),
            _ if earlier.results.is_empty() || earlier.plan.is_none() => {
                Err(cannot("never began; create another like it"))
            }
            _ => match others.find(has_begun) {
                Some(other) => Err(cannot(&format!(
                    "has been resumed by {}; go on from that",
                    other.name
                ))),
                None => Ok(Some(earlier)),
            },
        }
    }

    /// For a trigger of a workflow whose turn has come.
    pub(in crate::engine) fn open_pass(
        &mut self,
        now: Now,
        workflow: &Arc<Job>,
        trigger: &mut Trigger,
    ) {
        let Some(plan) = &workflow.plan else { return };
        self.excuse(trigger);
        if let Some((reason, message)) = self.obstacle(workflow) {
            let patience = match trigger.origin.request() {
                Some(_) => limits::REQUEST_PATIENCE,
                None => workflow.allowance(trigger.due),
            };
            if now.wall - *trigger.starved_since.get_or_insert(now.wall) < patience {
                return self
                    .lead
                    .agenda
                    .wake_at(workflow.key, now.wall + limits::PROBE_EVERY);
            }
            let report = Report::new(Phase::Failed, reason, message);
            return self.close_unsent(now, workflow, trigger, &report);
        }
        trigger.starved_since = None;
        if !self
            .lead
            .capacity
            .has_room(workflow, plan.graph.steps().len())
        {
            return self.wait_for_room(now, workflow, trigger);
        }
        let commit = self.commits.note_change();
        let (pass, papers) = match self.draw_up(workflow, plan, trigger, commit) {
            Ok(both) => both,
            Err(cause) => return self.close_unsent(now, workflow, trigger, &refusal(cause)),
        };
        self.lead.steps += pass.steps.len();
        self.lead.ledger.passes.insert(trigger.id, pass);
        self.lead.papers.insert(trigger.id, papers);
        (trigger.is_pass, trigger.began) = (true, Some(now.wall));
        self.store_name(workflow);
        self.file(now, workflow, trigger.id);
    }

    fn draw_up(
        &self,
        workflow: &Job,
        plan: &Plan,
        trigger: &Trigger,
        commit: u64,
    ) -> Result<(Pass, Papers), Cause> {
        let request = trigger.origin.request();
        let sheet = request.and_then(|key| self.sheets.get(key));
        let earlier = sheet.map_or(Ok(None), |sheet| self.earlier_of(sheet))?;
        let mut plan = plan.clone();
        for (name, value) in sheet.iter().flat_map(|sheet| &sheet.inputs) {
            if plan.inputs.insert(name.clone(), value.clone()).is_none() {
                let message = format!("spec.inputs: the workflow has no input {name:?}");
                return Err(Cause::new("UnknownInput", message));
            }
        }
        if let Some(before) = earlier.and_then(|earlier| earlier.plan.as_ref()) {
            plan.inputs.extend(before.inputs.clone());
        }
        let results = earlier.iter().flat_map(|earlier| &earlier.results);
        let carried = |step: &Step| {
            let (_, parts) = results.clone().find(|(name, _)| *name == step.name)?;
            Some(parts.clone()).filter(|parts| !parts.succeeded.is_empty())
        };
        let steps = plan.graph.steps().map(|step| StepState {
            parts: carried(step).unwrap_or_default(),
            ..StepState::default()
        });
        let pass = Pass {
            workflow: workflow.key,
            namespace: workflow.namespace.clone(),
            name: sheet.map_or_else(
                || name_for(workflow, trigger.due),
                |sheet| sheet.name.clone(),
            ),
            request,
            due: trigger.due,
            fingerprint: plan.fingerprint(),
            is_filed: false,
            stop: None,
            steps: steps.collect(),
            phase: Phase::Running,
            cause: Cause::default(),
        };
        let mut papers = Papers::new(Some(plan.into()), commit);
        for (name, parts) in results {
            let outputs = earlier.iter().flat_map(|earlier| &earlier.outputs);
            for output in outputs.filter(|output| output.step == *name) {
                if parts.succeeded.contains(&output.item) {
                    papers.add(output.clone());
                }
            }
        }
        Ok((pass, papers))
    }

    /// Until its XxlWorkflowRun has its plan, a pass can be dropped without a trace in the ledger.
    pub(super) fn await_filing(
        &mut self,
        now: Now,
        workflow: &Arc<Job>,
        trigger: &mut Trigger,
        halt: Option<Halt>,
    ) {
        let papers = self.lead.papers.get(&trigger.id);
        let report = match (halt, papers.and_then(Papers::refusal)) {
            (Some(halt), _) => halt.report,
            (None, Some(why)) => {
                let message = format!("its XxlWorkflowRun cannot be written: {why}");
                Report::new(Phase::Failed, "NotStored", message)
            }
            (None, None) => return self.file(now, workflow, trigger.id),
        };
        self.close(now, workflow, trigger, 0, report);
        self.forget_pass(trigger.id);
    }

    /// Once the plan is stored.
    pub(super) fn announce_pass(&mut self, workflow: &Arc<Job>, id: RunId) {
        let mut triggers = self.lead.ledger.triggers_of(workflow.key);
        if let Some(trigger) = triggers.find(|trigger| trigger.id == id)
            && let Some(run) = trigger.runs.first()
        {
            let record = self.record_of(workflow, self.describe(workflow, trigger, run));
            self.commits.after_next(Action::Record(record));
        }
    }
}
