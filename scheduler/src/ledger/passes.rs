//! Passes of workflows, from their start until their XxlWorkflowRuns show how they ended.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::work::Stop;
use crate::{JobKey, Name, Parts, Phase, RequestKey, RunId, Second, Sheet, limits};

#[derive(Debug)]
pub struct Pass {
    pub workflow: JobKey,
    /// Of its XxlWorkflowRun.
    pub namespace: Name,
    pub name: Name,
    pub request: Option<RequestKey>,
    pub due: Second,
    /// Of its plan.
    pub fingerprint: u64,
    /// Its XxlWorkflowRun has that plan. No step starts before.
    pub is_filed: bool,
    pub stop: Option<Stop>,
    pub steps: Vec<StepState>,
    /// `Running` until it has ended.
    pub phase: Phase,
    pub cause: Cause,
}

#[derive(Debug, Default)]
pub struct StepState {
    /// `Waiting` for other steps, `Running` while it has a trigger, and then `Succeeded`, `Failed`
    /// or `Skipped`.
    pub phase: Phase,
    /// Of its first failure, or of its being skipped.
    pub cause: Cause,
    /// The job that has its trigger.
    pub job: JobKey,
    pub parts: Parts,
    pub failed: u16,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    pub reason: String,
    pub message: String,
    /// Words that may hold a team's output. Not stored.
    pub said: String,
}

impl Cause {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(2 * limits::RECENT_MESSAGE));
        Self {
            reason: reason.to_owned(),
            message,
            said: String::new(),
        }
    }

    pub fn about(self, subject: &str) -> Self {
        let separator = if self.message.is_empty() { "" } else { ": " };
        Self {
            said: self.said,
            ..Self::new(
                &self.reason,
                format!("{subject}{separator}{}", self.message),
            )
        }
    }
}

impl StepState {
    /// Only its first failure is kept.
    pub fn blame(&mut self, item: u16, mut cause: Cause) {
        if !self.cause.reason.is_empty() {
            return;
        }
        if self.parts.is_list {
            cause = cause.about(&format!("item {item}"));
        }
        self.cause = cause;
    }
}

impl Pass {
    /// Whether this is its XxlWorkflowRun, and not just one of the same name.
    pub fn owns(&self, id: RunId, sheet: &Sheet) -> bool {
        match self.request {
            Some(key) => sheet.key == key,
            None => sheet.made_for == Some(id),
        }
    }
}

/// A pass takes an entry of its workflow's for each step.
#[derive(Debug, Default)]
pub struct Passes {
    all: BTreeMap<RunId, Pass>,
    entries: FxHashMap<JobKey, usize>,
    /// The latest pass that each XxlWorkflowRun's name has had.
    by_name: FxHashMap<(Name, Name), RunId>,
}

impl Passes {
    pub fn insert(&mut self, id: RunId, pass: Pass) {
        self.remove(id);
        *self.entries.entry(pass.workflow).or_default() += pass.steps.len();
        self.by_name
            .insert((pass.namespace.clone(), pass.name.clone()), id);
        self.all.insert(id, pass);
    }

    pub fn remove(&mut self, id: RunId) -> Option<Pass> {
        let pass = self.all.remove(&id)?;
        let left = self.entries_of(pass.workflow) - pass.steps.len();
        match left {
            0 => self.entries.remove(&pass.workflow),
            _ => self.entries.insert(pass.workflow, left),
        };
        let name = (pass.namespace.clone(), pass.name.clone());
        if self.by_name.get(&name) == Some(&id) {
            self.by_name.remove(&name);
        }
        Some(pass)
    }

    pub fn get(&self, id: RunId) -> Option<&Pass> {
        self.all.get(&id)
    }

    /// Its number of steps, its workflow and its name are not to be changed.
    pub fn get_mut(&mut self, id: RunId) -> Option<&mut Pass> {
        self.all.get_mut(&id)
    }

    pub fn step(&self, (id, index): (RunId, usize)) -> Option<&StepState> {
        self.get(id)?.steps.get(index)
    }

    pub fn step_mut(&mut self, (id, index): (RunId, usize)) -> Option<&mut StepState> {
        self.get_mut(id)?.steps.get_mut(index)
    }

    pub fn of_sheet(&self, sheet: &Sheet) -> Option<(RunId, &Pass)> {
        let id = *self
            .by_name
            .get(&(sheet.namespace.clone(), sheet.name.clone()))?;
        Some((id, self.get(id).filter(|pass| pass.owns(id, sheet))?))
    }

    pub fn iter(&self) -> impl Iterator<Item = (RunId, &Pass)> {
        self.all.iter().map(|(id, pass)| (*id, pass))
    }

    pub fn entries_of(&self, workflow: JobKey) -> usize {
        self.entries.get(&workflow).copied().unwrap_or(0)
    }
}
