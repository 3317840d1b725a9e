//! A workflow's steps, once they are known to fit together.
//!
//! To the engine a workflow is a job whose triggers are passes, so schedules, misfires, block
//! strategies and requests are the same for both.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::template::{self, Form, Inputs, Names};
use crate::{Name, limits, stable_hash};

/// Before a workflow's name, where it stands among those of jobs. No job's name has a slash.
pub const WORKFLOW_PREFIX: &str = "workflow/";

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub name: Name,
    /// Of its job, if that is not the workflow's own.
    pub namespace: Option<Name>,
    pub job: Name,
    pub after: Vec<Name>,
    pub run_on: RunOn,
    pub condition: Option<Name>,
    pub for_each: Option<Name>,
    pub parallelism: Option<u16>,
    /// In place of its job's.
    pub params: Option<Name>,
    pub is_template: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunOn {
    #[default]
    Success,
    Failure,
    Always,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("step {step:?}: {field}: {problem}")]
pub struct GraphError {
    pub reason: &'static str,
    pub step: Name,
    pub field: &'static str,
    pub problem: String,
}

/// Steps are known by their positions.
#[derive(Debug)]
pub struct Graph {
    nodes: Vec<Node>,
    /// Each comes after all that it waits for.
    order: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct Node {
    pub step: Step,
    pub after: Vec<usize>,
    /// The steps that its templates name.
    pub names: Vec<usize>,
    /// Some step may need its output.
    pub is_read: bool,
    pub counts_workdays: bool,
}

/// What a pass runs by, from its start to its end.
#[derive(Clone, Debug)]
pub struct Plan {
    pub graph: Arc<Graph>,
    pub inputs: Inputs,
    /// That of the workflow's schedule. Without one, each step has its job's.
    pub zone: Option<TimeZone>,
}

fn error(step: &Step, reason: &'static str, field: &'static str, problem: String) -> GraphError {
    GraphError {
        reason,
        step: step.name.clone(),
        field,
        problem,
    }
}

impl Graph {
    pub fn new(steps: Vec<Step>, inputs: &Inputs) -> Result<Self, GraphError> {
        let nodes = link(steps)?;
        let order = order_of(&nodes)?;
        let mut graph = Self { nodes, order };
        graph.check_templates(inputs)?;
        Ok(graph)
    }

    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.nodes.iter().map(|node| &node.step)
    }

    pub(crate) fn node(&self, index: usize) -> Option<&Node> {
        self.nodes.get(index)
    }

    pub(crate) fn in_order(&self) -> impl Iterator<Item = (usize, &Node)> {
        let order = self.order.iter();
        order.filter_map(|index| Some((*index, self.node(*index)?)))
    }

    fn check_templates(&mut self, inputs: &Inputs) -> Result<(), GraphError> {
        let mut ancestors = BTreeMap::<Name, BTreeSet<Name>>::new();
        let (mut named, mut read) = (BTreeMap::new(), BTreeSet::new());
        let mut with_workdays = BTreeSet::new();
        for (_, Node { step, .. }) in self.in_order() {
            let mut names = Names {
                inputs,
                earlier: step.after.iter().cloned().collect(),
                has_item: false,
            };
            for further in step.after.iter().filter_map(|name| ancestors.get(name)) {
                names.earlier.extend(further.iter().cloned());
            }
            let template = step.params.as_ref().filter(|_| step.is_template);
            let mut own = BTreeSet::new();
            for (field, form, source) in [
                ("if", Form::Expression, step.condition.as_ref()),
                ("forEach", Form::Expression, step.for_each.as_ref()),
                ("paramsTemplate", Form::Template, template),
            ] {
                let Some(source) = source else { continue };
                names.has_item = form == Form::Template && step.for_each.is_some();
                let reads = template::check(source, form, &names)
                    .map_err(|found| error(step, "InvalidTemplate", field, found.message))?;
                own.extend(reads.steps);
                read.extend(reads.outputs);
                with_workdays.extend(reads.calendar.then(|| step.name.clone()));
            }
            named.insert(step.name.clone(), own);
            ancestors.insert(step.name.clone(), names.earlier);
        }
        let positions = positions_of(self.steps());
        for node in &mut self.nodes {
            let names = named.get(&node.step.name).into_iter().flatten();
            node.names = names
                .filter_map(|name| positions.get(name))
                .copied()
                .collect();
            node.is_read = read.contains(&node.step.name);
            node.counts_workdays = with_workdays.contains(&node.step.name);
        }
        Ok(())
    }
}

fn positions_of<'a>(steps: impl Iterator<Item = &'a Step>) -> BTreeMap<Name, usize> {
    steps.map(|step| step.name.clone()).zip(0..).collect()
}

fn link(steps: Vec<Step>) -> Result<Vec<Node>, GraphError> {
    let positions = positions_of(steps.iter());
    let mut nodes = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        if index == limits::STEPS {
            let problem = format!("a workflow has {} steps at most", limits::STEPS);
            return Err(error(&step, "TooManySteps", "name", problem));
        }
        if positions.get(&step.name) != Some(&index) {
            let problem = "another step has it too".to_owned();
            return Err(error(&step, "DuplicateStep", "name", problem));
        }
        let mut after = Vec::new();
        for name in &step.after {
            let unknown = || {
                error(
                    &step,
                    "UnknownStep",
                    "after",
                    format!("there is no step {name:?}"),
                )
            };
            after.push(*positions.get(name).ok_or_else(unknown)?);
        }
        if step.run_on == RunOn::Failure && after.is_empty() {
            let problem = "it could never run; list in `after` the steps whose failure it is for";
            return Err(error(&step, "InvalidStep", "runOn", problem.to_owned()));
        }
        nodes.push(Node {
            step,
            after,
            names: Vec::new(),
            is_read: false,
            counts_workdays: false,
        });
    }
    Ok(nodes)
}

fn order_of(nodes: &[Node]) -> Result<Vec<usize>, GraphError> {
    let mut left: BTreeMap<_, _> = nodes.iter().enumerate().collect();
    let mut order = Vec::new();
    while let Some((&first, &node)) = left.first_key_value() {
        let is_free = |node: &Node| node.after.iter().all(|other| !left.contains_key(other));
        let Some((&free, _)) = left.iter().find(|(_, node)| is_free(node)) else {
            return Err(cycle_from(first, node, &left));
        };
        left.remove(&free);
        order.push(free);
    }
    Ok(order)
}

/// Each of `left` waits for another of them, so following that leads round.
fn cycle_from<'a>(
    first: usize,
    mut node: &'a Node,
    left: &BTreeMap<usize, &'a Node>,
) -> GraphError {
    let mut path = vec![(first, &*node.step.name)];
    while let Some((index, next)) = node.after.iter().find_map(|at| left.get_key_value(at)) {
        node = next;
        let seen = path.iter().position(|(known, _)| known == index);
        path.push((*index, &node.step.name));
        if let Some(start) = seen {
            path.drain(..start);
            break;
        }
    }
    let names: Vec<_> = path.into_iter().map(|(_, name)| name).collect();
    let problem = format!(
        "they form a cycle, {}; remove one link",
        names.join(" after ")
    );
    error(&node.step, "StepCycle", "after", problem)
}

impl Plan {
    /// Of all that it says. It is stored, so its inputs and their spelling are fixed.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut words = vec![self.zone.as_ref().and_then(TimeZone::iana_name)];
        for (name, value) in &self.inputs {
            words.extend([Some(&**name), Some(&**value)]);
        }
        let mut text = serde_json::json!(words).to_string();
        for step in self.graph.steps() {
            let after: Vec<_> = step.after.iter().map(|name| &**name).collect();
            let options = [
                &step.namespace,
                &step.condition,
                &step.for_each,
                &step.params,
            ];
            let options = options.map(Option::as_deref);
            let rules = (step.run_on as u8, step.parallelism, step.is_template);
            text +=
                &serde_json::json!([&*step.name, &*step.job, after, options, rules]).to_string();
        }
        stable_hash(&text)
    }
}
