//! What a leader holds for one pass beside the ledger: its plan, its outputs, and how much of both
//! its XxlWorkflowRun has.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::template::StepFacts;
use crate::{Name, Output, Plan, RunId, Wall, limits};

/// An output is in one of `stored`, `writing` and `waiting`, and one write at most is under way.
#[derive(Default)]
pub struct Papers {
    /// `None` if the XxlWorkflowRun has gone, or no longer has it.
    plan: Option<Arc<Plan>>,
    /// By step and item.
    stored: BTreeMap<(Name, u16), Output>,
    writing: Option<Vec<Output>>,
    waiting: Vec<Output>,
    /// Of all three.
    bytes: usize,
    write_at: Wall,
    /// Why the last write was turned down.
    refusal: Option<String>,
    /// For each step that runs.
    facts: FxHashMap<usize, StepFacts>,
    /// The commit that holds the pass's start or, once it has ended, its end.
    commit: u64,
    ended: Option<Wall>,
}

impl Papers {
    pub fn new(plan: Option<Arc<Plan>>, commit: u64) -> Self {
        Self {
            plan,
            commit,
            ..Self::default()
        }
    }

    pub fn plan(&self) -> Option<&Arc<Plan>> {
        self.plan.as_ref()
    }

    pub fn lose_plan(&mut self) {
        self.plan = None;
    }

    pub fn commit(&self) -> u64 {
        self.commit
    }

    pub fn ended(&self) -> Option<Wall> {
        self.ended
    }

    pub fn note_end(&mut self, now: Wall, commit: u64) {
        (self.ended, self.commit) = (Some(now), commit);
    }

    pub fn facts(&self, step: usize) -> Option<&StepFacts> {
        self.facts.get(&step)
    }

    pub fn set_facts(&mut self, step: usize, facts: Option<StepFacts>) {
        match facts {
            Some(facts) => self.facts.insert(step, facts),
            None => self.facts.remove(&step),
        };
    }

    pub fn output(&self, step: &Name, item: u16) -> Option<&Output> {
        self.stored.get(&(step.clone(), item))
    }

    fn unstored(&self) -> impl Iterator<Item = &Output> {
        self.writing.iter().flatten().chain(&self.waiting)
    }

    pub fn awaits(&self, run: RunId) -> bool {
        self.unstored().any(|output| output.run == run)
    }

    pub fn has_room_for(&self, text: &str) -> bool {
        self.bytes + text.len() <= limits::OUTPUT_BYTES_PER_PASS
            && self.stored.len() + self.unstored().count() < limits::OUTPUTS_PER_PASS
    }

    pub fn add(&mut self, output: Output) {
        self.bytes += output.text.len();
        self.waiting.push(output);
    }

    /// For one that the XxlWorkflowRun has.
    pub fn add_stored(&mut self, output: Output) {
        let known = self.output(&output.step, output.item);
        if known.is_some_and(|known| known.run >= output.run) {
            return;
        }
        self.bytes += output.text.len();
        let replaced = self
            .stored
            .insert((output.step.clone(), output.item), output);
        self.bytes -= replaced.map_or(0, |earlier| earlier.text.len());
    }

    pub fn has_outputs_to_write(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// `None` while a write is under way.
    pub fn write_at(&self) -> Option<Wall> {
        self.writing.is_none().then_some(self.write_at)
    }

    pub fn begin_write(&mut self) -> Vec<Output> {
        debug_assert!(self.writing.is_none());
        self.writing
            .insert(std::mem::take(&mut self.waiting))
            .clone()
    }

    fn end_write(&mut self) -> Vec<Output> {
        let written = self.writing.take().unwrap_or_default();
        self.bytes -= written
            .iter()
            .map(|output| output.text.len())
            .sum::<usize>();
        written
    }

    pub fn note_stored(&mut self) {
        for output in self.end_write() {
            self.add_stored(output);
        }
    }

    pub fn try_again_at(&mut self, time: Wall) {
        self.write_at = time;
        for output in self.end_write() {
            self.add(output);
        }
    }

    pub fn note_refusal(&mut self, why: String) {
        self.end_write();
        self.refusal = Some(why);
    }

    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }
}
