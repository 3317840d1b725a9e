//! Where a new leader takes up each pass.

use crate::engine::Engine;
use crate::ledger::{Cause, Pass};
use crate::state::Papers;
use crate::{Now, Phase, RunId};

impl Engine {
    pub(in crate::engine) fn inherit_passes(&mut self, now: Now) {
        let ids: Vec<_> = self.lead.ledger.passes.iter().map(|(id, _)| id).collect();
        for id in ids {
            let pass = self.lead.ledger.passes.get(id);
            let Some(pass) = pass.filter(|pass| self.catalog.contains(pass.workflow)) else {
                self.lead.ledger.passes.remove(id);
                continue;
            };
            let (workflow, steps) = (self.catalog.get(pass.workflow).cloned(), pass.steps.len());
            self.lead.papers.insert(id, self.papers_of(now, id, pass));
            for index in 0..steps {
                self.inherit_step((id, index));
            }
            if let Some(workflow) = workflow {
                self.recount(&workflow);
            }
        }
        let ledger = &mut self.lead.ledger;
        for trigger in ledger.queues.values_mut().flatten() {
            // Its plan may not have been stored, so none of its steps has started. It has begun
            // all the same, or it could join a backlog and lose the id by which its object knows it.
            if trigger.is_pass && ledger.passes.get(trigger.id).is_none() {
                trigger.is_pass = false;
            }
        }
    }

    fn papers_of(&self, now: Now, id: RunId, pass: &Pass) -> Papers {
        let sheet = self
            .sheet_of(id, pass)
            .filter(|sheet| sheet.ending.is_none());
        let plan = sheet.and_then(|sheet| sheet.plan.clone());
        let mut papers = Papers::new(
            plan.filter(|plan| plan.fingerprint() == pass.fingerprint),
            0,
        );
        for output in sheet.iter().flat_map(|sheet| &sheet.outputs) {
            papers.add_stored(output.clone());
        }
        if pass.phase.is_over() {
            papers.note_end(now.wall, 0);
        }
        papers
    }

    fn inherit_step(&mut self, step: (RunId, usize)) {
        let ledger = &self.lead.ledger;
        let Some(state) = ledger
            .passes
            .step(step)
            .filter(|state| state.phase == Phase::Running)
        else {
            return;
        };
        let trigger = ledger
            .triggers_of(state.job)
            .find(|trigger| trigger.origin.step() == Some(step));
        let (Some(trigger), Some(job)) = (trigger, self.catalog.get(state.job)) else {
            if let Some(state) = self.lead.ledger.passes.step_mut(step) {
                state.cause = Cause::new("Unconfirmed", "its job was deleted during the run");
            }
            return self.end_step(step);
        };
        // Items are not stored, since they follow from what is.
        let node = self.node_of(trigger.origin);
        let found = node.and_then(|node| {
            self.with_items(step, node, job, self.known_to(step.0, node))
                .ok()
        });
        let facts = found.filter(|(_, parts)| parts.hash == state.parts.hash);
        if let Some(papers) = self.lead.papers.get_mut(&step.0) {
            papers.set_facts(step.1, facts.map(|(facts, _)| facts));
        }
    }
}
