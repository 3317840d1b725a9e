//! Outputs. A run whose output is read stays open until its XxlWorkflowRun has that, so a commit
//! never tells of a success whose output a successor could not find.

use std::sync::Arc;

use crate::engine::Engine;
use crate::ledger::{Cause, Claim, Stage, StepState, Trigger};
use crate::{
    Action, Filed, Filing, Job, Kind, Name, Now, Origin, Outcome, Output, Phase, Report, RunId,
    RunOutput, limits,
};

fn lost(why: &str) -> Cause {
    let message = format!("it succeeded, and a later step reads its output, but {why}");
    Cause::new("OutputLost", message)
}

fn too_long(bound: String) -> Cause {
    let message = format!("it succeeded, but {bound}; pass on where the data is instead");
    Cause::new("OutputTooLong", message)
}

/// As `$(…)` does in a shell, it drops the line ends that `echo` and `print` leave.
fn text_in(report: &mut Report, kind: Kind) -> Result<Name, Cause> {
    let over_the_limit = || {
        too_long(format!(
            "its output is over {} KiB",
            limits::OUTPUT_BYTES >> 10
        ))
    };
    let text = match report.output.take() {
        _ if kind == Kind::Stock => report.said.clone(),
        Some(RunOutput::Text(text)) => text,
        Some(RunOutput::TooLong) => return Err(over_the_limit()),
        Some(RunOutput::Missing(why)) => return Err(lost(&why)),
        None => return Err(lost("its sidecar gave none")),
    };
    if text.is_empty() && kind.ends_in_stock() {
        return Err(lost("its success had no message"));
    }
    let kept = text
        .trim_start_matches('\u{feff}')
        .trim_end_matches(['\r', '\n']);
    if kept.len() > limits::OUTPUT_BYTES {
        return Err(over_the_limit());
    }
    Ok(kept.into())
}

impl Engine {
    pub(in crate::engine) fn wants_output(&self, origin: Origin) -> bool {
        self.node_of(origin).is_some_and(|node| node.is_read)
    }

    /// One for each of the step's items. `None` if any is missing.
    pub(super) fn outputs_of(
        &self,
        id: RunId,
        step: &Name,
        state: &StepState,
    ) -> Option<Vec<Name>> {
        let papers = self.lead.papers.get(&id)?;
        let texts =
            (0..state.parts.total).map(|item| Some(papers.output(step, item)?.text.clone()));
        texts.collect()
    }

    /// Closes a run with its executor's result. False if that has to wait for its output.
    pub(in crate::engine) fn finish(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        trigger: &mut Trigger,
        position: usize,
        mut report: Report,
    ) -> bool {
        let origin = trigger.origin;
        if let Some(step) = origin.step()
            && let Some(run) = trigger.runs.get_mut(position)
            && let Some(claim) = &mut run.claim
        {
            if claim.result.is_some() {
                return false;
            }
            match self.keep_output(origin, run.shard, claim, &mut report) {
                Ok(false) => {}
                Ok(true) => {
                    (claim.stage, claim.result) = (Stage::Accepted, Some(report.into()));
                    return false;
                }
                Err(cause) => {
                    if let Some(state) = self.lead.ledger.passes.step_mut(step) {
                        state.blame(run.shard, cause);
                    }
                }
            }
        }
        self.close(now, job, trigger, position, report);
        true
    }

    /// False if there is nothing to wait for.
    fn keep_output(
        &mut self,
        origin: Origin,
        item: u16,
        claim: &Claim,
        report: &mut Report,
    ) -> Result<bool, Cause> {
        let node = self
            .node_of(origin)
            .filter(|node| node.is_read && report.phase == Phase::Succeeded);
        let (Some(step), Some((id, _))) = (node.map(|node| node.step.name.clone()), origin.step())
        else {
            return Ok(false);
        };
        let (Some(pass), Some(papers)) = (
            self.lead.ledger.passes.get(id),
            self.lead.papers.get_mut(&id),
        ) else {
            return Ok(false);
        };
        // The last leader may have stored it.
        if papers
            .output(&step, item)
            .is_some_and(|output| output.run == claim.id)
        {
            return Ok(false);
        }
        let text = text_in(report, claim.target.kind)?;
        if !papers.has_room_for(&text) {
            let (kib, count) = (
                limits::OUTPUT_BYTES_PER_PASS >> 10,
                limits::OUTPUTS_PER_PASS,
            );
            return Err(too_long(format!(
                "a pass keeps {count} outputs and {kib} KiB at most"
            )));
        }
        papers.add(Output {
            step,
            item,
            run: claim.id,
            text,
        });
        self.lead.agenda.touch(pass.workflow);
        Ok(true)
    }

    pub(in crate::engine) fn result_once_stored(
        &self,
        origin: Origin,
        claim: &mut Claim,
    ) -> Option<Report> {
        let papers = origin.step().and_then(|(id, _)| self.lead.papers.get(&id));
        let is_awaited = papers.is_some_and(|papers| papers.awaits(claim.id));
        Some(*claim.result.take_if(|_| !is_awaited)?)
    }

    /// For a success.
    pub(super) fn lack_of_output(&self, outcome: &Outcome) -> Option<Cause> {
        let node = self.node_of(outcome.origin).filter(|node| node.is_read)?;
        let papers = self.lead.papers.get(&outcome.origin.step()?.0)?;
        let output = papers.output(&node.step.name, outcome.shard);
        if output.is_some_and(|output| output.run == outcome.id) {
            return None;
        }
        Some(lost(&format!(
            "that cannot be stored: {}",
            papers.refusal().unwrap_or_default()
        )))
    }

    /// Asks for the next write to the pass's XxlWorkflowRun, if one is needed and may be made.
    pub(super) fn file(&mut self, now: Now, workflow: &Arc<Job>, id: RunId) {
        let (Some(pass), Some(papers)) = (
            self.lead.ledger.passes.get(id),
            self.lead.papers.get_mut(&id),
        ) else {
            return;
        };
        let is_needed = !pass.is_filed || papers.has_outputs_to_write();
        let Some(time) = papers.write_at().filter(|_| is_needed) else {
            return;
        };
        // So that a successor gives the pass the same id, by which it knows the object for its own.
        if !self.commits.has_landed(papers.commit()) {
            return self.commits.wake_on_landing(workflow.key);
        }
        if time > now.wall {
            return self.lead.agenda.wake_at(workflow.key, time);
        }
        self.actions.push(Action::File(Box::new(Filing {
            term: self.term,
            pass: id,
            workflow: workflow.clone(),
            name: pass.name.clone(),
            request: pass.request,
            due: pass.due,
            plan: papers.plan().filter(|_| !pass.is_filed).cloned(),
            outputs: papers.begin_write(),
        })));
    }

    pub fn filed(&mut self, now: Now, filing: &Filing, result: Filed) {
        let id = filing.pass;
        let (Some(pass), Some(papers)) = (
            self.lead.ledger.passes.get_mut(id),
            self.lead.papers.get_mut(&id),
        ) else {
            return;
        };
        if filing.term != self.term {
            return;
        }
        self.lead.agenda.touch(pass.workflow);
        for step in pass
            .steps
            .iter()
            .filter(|step| step.phase == Phase::Running)
        {
            self.lead.agenda.touch(step.job);
        }
        match result {
            Filed::Unknown => papers.try_again_at(now.wall + limits::FILING_RETRY),
            Filed::Refused(why) => papers.note_refusal(why),
            Filed::Stored => {
                papers.note_stored();
                if !std::mem::replace(&mut pass.is_filed, true) {
                    self.announce_pass(&filing.workflow, id);
                }
            }
        }
    }
}
