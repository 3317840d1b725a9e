//! XxlWorkflowRuns: what people ask for in them, and what leaders write to them.

use std::sync::Arc;

use xxl_scheduler::*;

use super::{World, job};

/// Of the job of the same name.
pub fn step(name: &str, after: &[&str]) -> Step {
    Step {
        name: name.into(),
        job: name.into(),
        after: after.iter().map(|name| Name::from(*name)).collect(),
        ..Step::default()
    }
}

/// It has one input, `tag`.
pub fn workflow(name: &str, steps: Vec<Step>) -> Job {
    let inputs = Inputs::from([("tag".to_owned(), "scheduled".to_owned())]);
    let plan = Plan {
        graph: Graph::new(steps, &inputs).unwrap().into(),
        inputs,
        zone: None,
    };
    Job {
        executor: "".into(),
        wire_id: 0,
        plan: Some(plan.into()),
        ..job(&format!("{WORKFLOW_PREFIX}{name}"))
    }
}

/// Without the links that can be left out.
pub(super) fn unlinked(plan: &Plan) -> Arc<Plan> {
    let (mut plan, count) = (plan.clone(), plan.graph.steps().len());
    for index in 0..count {
        let mut steps: Vec<_> = plan.graph.steps().cloned().collect();
        steps[index].after.clear();
        if let Ok(graph) = Graph::new(steps, &plan.inputs) {
            plan.graph = graph.into();
        }
    }
    plan.into()
}

impl World {
    /// Returns the name of the XxlWorkflowRun, which is also its `tag` unless it resumes another.
    pub fn ask_for_pass(&mut self, workflow: &str, resumes: Option<Name>) -> Name {
        let workflow = format!("{WORKFLOW_PREFIX}{workflow}");
        let name = Name::from(format!("asked-{}", self.api.requests.len()));
        let tag = ("tag".to_owned(), name.to_string());
        let sheet = Sheet {
            key: self.request(&workflow, |request| request.name = name.clone()),
            namespace: "shop".into(),
            name: name.clone(),
            workflow: workflow.into(),
            inputs: resumes.is_none().then_some(tag).into_iter().collect(),
            resumes,
            ..Sheet::default()
        };
        self.api.sheets.insert(name.clone(), sheet.into());
        name
    }

    pub fn set_stop(&mut self, name: &str, stop: bool) {
        Arc::make_mut(self.api.sheets.get_mut(name).unwrap()).stop = stop;
        self.notify_watches();
    }

    pub(super) fn file(&mut self, index: usize, filing: Filing) {
        let (times, sent) = ((self.api.write_delay, 5000), filing.clone());
        let write = move |world: &mut World| world.take_filing(sent);
        self.call_api(index, times, write, move |node, now, got| {
            let result = got.unwrap_or(Filed::Unknown);
            node.replica().engine.filed(now, &filing, result);
        });
    }

    fn take_filing(&mut self, filing: Filing) -> Filed {
        let made_for = filing.request.is_none().then_some(filing.pass);
        if made_for.is_some() && filing.plan.is_some() {
            let fresh = Sheet {
                key: self.api.next_version(),
                namespace: filing.workflow.namespace.clone(),
                name: filing.name.clone(),
                workflow: filing.workflow.name.clone(),
                made_for,
                ..Sheet::default()
            };
            self.api
                .sheets
                .entry(filing.name.clone())
                .or_insert(fresh.into());
        }
        let found = self.api.sheets.get_mut(&filing.name);
        let Some(sheet) = found.filter(|sheet| sheet.made_for == made_for) else {
            return Filed::Refused("it is gone, or is another's".to_owned());
        };
        let sheet = Arc::make_mut(sheet);
        if filing.plan.is_some() {
            (sheet.plan, sheet.due) = (filing.plan, Some(filing.due));
        }
        for output in filing.outputs {
            if !sheet.outputs.contains(&output) {
                sheet.outputs.push(output);
            }
        }
        self.notify_watches();
        Filed::Stored
    }

    pub(super) fn write_endings(&mut self, index: usize) {
        let node = &self.nodes[index];
        let Some(replica) = node.replica.as_ref().filter(|_| node.is_leading(self.time)) else {
            return;
        };
        let (now, engine, mut endings) = (node.now(self.time), &replica.engine, Vec::new());
        for sheet in node.sheets.values().filter(|sheet| sheet.ending.is_none()) {
            let progress = engine.progress(sheet.key);
            let progress = progress.filter(|progress| progress.finished >= progress.triggers);
            let without_steps = |phase, reason: &str| PassView {
                id: 0,
                due: Second::MIN,
                phase,
                reason: reason.to_owned(),
                message: String::new(),
                steps: Vec::new(),
            };
            let view = match progress {
                _ if engine.has_pass(sheet) => engine.pass_view(now, sheet),
                Some(progress) => Some(without_steps(progress.worst, &progress.reason)),
                None if engine.is_orphan(now, sheet) => Some(without_steps(Phase::Unconfirmed, "")),
                None => None,
            };
            let ending = view.filter(|view| view.phase.is_over());
            endings.extend(ending.map(|view| (sheet.clone(), view)));
        }
        for (seen, view) in endings {
            let write = move |world: &mut World| world.take_ending(&seen, view);
            self.call_api(index, (self.api.write_delay, 5000), write, |_, _, _| {});
        }
    }

    fn take_ending(&mut self, seen: &Arc<Sheet>, view: PassView) {
        let found = self.api.sheets.get_mut(&seen.name);
        let Some(sheet) = found.filter(|sheet| Arc::ptr_eq(sheet, seen)) else {
            return;
        };
        let sheet = Arc::make_mut(sheet);
        sheet.ending = Some(view.phase);
        for step in &view.steps {
            sheet.results.push((step.name.clone(), step.parts.clone()));
        }
        if let Some((_, status)) = self.api.requests.get_mut(&sheet.key) {
            *status = Some(Progress::default());
        }
        self.api.passes.insert(seen.name.clone(), view);
        self.notify_watches();
    }
}
