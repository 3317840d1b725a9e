//! Passes of workflows. A pass is a trigger of its workflow, and each step a trigger of its own job.
//! One commit closes a step and opens those that follow, which is why a join starts once.

mod ending;
mod inherit;
mod opening;
mod outputs;
mod steps;
mod views;

use std::sync::Arc;

use super::Engine;
use crate::graph::Node;
use crate::ledger::{Pass, Trigger};
use crate::{Job, Now, Origin, RequestKey, RunId, Sheet, limits};
pub use views::{PassView, StepView};

impl Engine {
    /// Adds or replaces an XxlWorkflowRun. One that asks for a pass is a request as well.
    pub fn set_sheet(&mut self, sheet: Arc<Sheet>) {
        if sheet.ending.is_some() {
            self.cut_loose(&sheet);
        } else if sheet.stop
            && self.is_leading
            && let Some(workflow) = self.catalog.named(&sheet.namespace, &sheet.workflow)
        {
            self.lead.agenda.touch(workflow.key);
        }
        self.sheets.insert(sheet);
    }

    pub fn remove_sheet(&mut self, key: RequestKey) {
        if let Some(sheet) = self.sheets.remove(key) {
            self.cut_loose(&sheet);
        }
    }

    /// For an XxlWorkflowRun that has gone or ended. If its pass has not, nothing more starts.
    fn cut_loose(&mut self, sheet: &Sheet) {
        let Some((id, pass)) = self.lead.ledger.passes.of_sheet(sheet) else {
            return;
        };
        if pass.phase.is_over() {
            return self.forget_pass(id);
        }
        self.lead.agenda.touch(pass.workflow);
        if let Some(papers) = self.lead.papers.get_mut(&id) {
            papers.lose_plan();
        }
    }

    fn forget_pass(&mut self, id: RunId) {
        self.lead.papers.remove(&id);
        let pass = self.lead.ledger.passes.remove(id);
        if let Some(workflow) = pass
            .and_then(|pass| self.catalog.get(pass.workflow))
            .cloned()
        {
            self.recount(&workflow);
        }
    }

    /// Those that have ended, and have no XxlWorkflowRun that is still to show it.
    pub(super) fn forget_shown_passes(&mut self, now: Now) {
        let mut shown = Vec::new();
        for (id, pass) in self.lead.ledger.passes.iter() {
            let Some(papers) = self.lead.papers.get(&id) else {
                continue;
            };
            let Some(ended) = papers.ended() else {
                continue;
            };
            let is_shown = match self.sheet_of(id, pass) {
                Some(sheet) => sheet.ending.is_some(),
                None => papers.plan().is_none() || now.wall - ended > limits::SHEET_PATIENCE,
            };
            shown.extend(is_shown.then_some(id));
        }
        for id in shown {
            self.forget_pass(id);
        }
    }

    fn sheet_of(&self, id: RunId, pass: &Pass) -> Option<&Arc<Sheet>> {
        let sheet = self.sheets.named(&pass.namespace, &pass.name)?;
        pass.owns(id, sheet).then_some(sheet)
    }

    /// The step that a trigger is for, if it is for one and its plan is known.
    pub(super) fn node_of(&self, origin: Origin) -> Option<&Node> {
        let (id, index) = origin.step()?;
        self.lead.papers.get(&id)?.plan()?.graph.node(index)
    }

    /// Does for a pass that has begun whatever is possible now.
    pub(super) fn drive_pass(&mut self, now: Now, workflow: &Arc<Job>, trigger: &mut Trigger) {
        let id = trigger.id;
        let Some(pass) = self.lead.ledger.passes.get(id) else {
            return;
        };
        let (is_filed, halt) = (pass.is_filed, self.halt_of(id, pass));
        match &halt {
            _ if !is_filed => return self.await_filing(now, workflow, trigger, halt),
            Some(halt) => self.halt_steps(now, id, halt),
            None => self.start_steps(now, workflow, trigger),
        }
        self.file(now, workflow, id);
        self.end_if_over(now, workflow, trigger, halt);
    }
}
