//! Cycles of children, and children with several parents. A change is followed only as far as it leads.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};
use xxl_crds::compile::FieldError;
use xxl_scheduler::JobKey;

use super::Index;
use super::jobs::JobRecord;
use super::stale::{Need, Subject};

/// A cycle among more jobs than this is not spelt out for each of them.
const SPELT_OUT: usize = 20;

type Graph = DiGraphMap<JobKey, ()>;

impl Index {
    /// For a job that is created, edited or deleted.
    pub(super) fn note_family_change(
        &mut self,
        before: Option<&JobRecord>,
        after: Option<&JobRecord>,
    ) {
        let Some(job) = after.or(before) else { return };
        let place_of = |name: &xxl_scheduler::Name| (job.meta.namespace.clone(), name.clone());
        if before.is_none() || after.is_none() {
            for parent in self
                .parents
                .get(&place_of(&job.listed_name()))
                .into_iter()
                .flatten()
            {
                self.stale.push(Subject::Job(*parent), Need::Spec);
            }
        }
        let [old, new] =
            [before, after].map(|record| record.map_or(&[][..], |record| &record.children));
        if old == new {
            return;
        }
        for child in old.iter().chain(new) {
            if let Some(key) = self
                .job_named(&job.meta.namespace, child)
                .map(JobRecord::key)
            {
                self.stale.push(Subject::Job(key), Need::Spec);
            }
        }
        for child in old {
            if let Entry::Occupied(mut parents) = self.parents.entry(place_of(child)) {
                parents.get_mut().remove(&job.key());
                if parents.get().is_empty() {
                    parents.remove();
                }
            }
            // Whatever shared a cycle with the job descends from one of these.
            let child = self
                .job_named(&job.meta.namespace, child)
                .map(JobRecord::key);
            self.unchecked_families.extend(child);
        }
        for child in new {
            self.parents
                .entry(place_of(child))
                .or_default()
                .insert(job.key());
        }
        self.unchecked_families.insert(job.key());
    }

    /// `added` is a parent that is about to be applied.
    pub fn warning_of_parents(
        &self,
        namespace: &str,
        child: &str,
        added: Option<&str>,
    ) -> Option<FieldError> {
        let known = self
            .parents
            .get(&(namespace.into(), child.into()))
            .into_iter()
            .flatten();
        let known = known.filter_map(|key| Some(&*self.jobs.get(key)?.meta.name));
        let parents: BTreeSet<_> = known.chain(added).collect();
        let names: Vec<_> = parents.iter().take(SPELT_OUT).copied().collect();
        let message = format!(
            "{child} is a child of {} jobs ({}), so it runs once after each. To run it once after them all, \
             make them steps of an XxlWorkflow",
            parents.len(),
            names.join(", ")
        );
        (parents.len() > 1).then_some(FieldError {
            reason: "SeveralParents",
            message,
        })
    }

    pub(super) fn check_families(&mut self) {
        if self.unchecked_families.is_empty() {
            return;
        }
        let roots = std::mem::take(&mut self.unchecked_families);
        let graph = self.descendants(roots);
        for group in kosaraju_scc(&graph) {
            let members: FxHashSet<_> = group.into_iter().collect();
            for key in &members {
                let cycle = self.describe_cycle(&graph, &members, *key).map(Box::from);
                if let Some(record) = self.jobs.get_mut(key)
                    && record.cycle != cycle
                {
                    record.cycle = cycle;
                    self.uncompiled.insert(*key);
                }
            }
        }
    }

    /// With the jobs themselves.
    fn descendants(&self, mut found: FxHashSet<JobKey>) -> Graph {
        let (mut graph, mut unvisited) = (Graph::new(), Vec::from_iter(found.iter().copied()));
        while let Some(key) = unvisited.pop() {
            let Some(record) = self.jobs.get(&key) else {
                continue;
            };
            graph.add_node(key);
            let children = record.children.iter();
            for child in children.filter_map(|name| self.job_named(&record.meta.namespace, name)) {
                graph.add_edge(key, child.key(), ());
                if found.insert(child.key()) {
                    unvisited.push(child.key());
                }
            }
        }
        graph
    }

    /// `members` are the jobs that both descend from `job` and lead to it.
    fn describe_cycle(
        &self,
        graph: &Graph,
        members: &FxHashSet<JobKey>,
        job: JobKey,
    ) -> Option<String> {
        let name = |key: &JobKey| self.jobs.get(key).map_or("", |record| &record.meta.name);
        let next = graph.neighbors(job).find(|child| members.contains(child))?;
        if members.len() > SPELT_OUT {
            let (own, next, count) = (name(&job), name(&next), members.len());
            return Some(format!("{own} -> {next} -> … -> {own}, among {count} jobs"));
        }
        let names: Vec<_> = shortest_cycle(graph, members, job)?
            .iter()
            .map(name)
            .collect();
        Some(names.join(" -> "))
    }
}

fn shortest_cycle(
    graph: &Graph,
    members: &FxHashSet<JobKey>,
    start: JobKey,
) -> Option<Vec<JobKey>> {
    let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
    while let Some(job) = queue.pop_front() {
        for child in graph.neighbors(job).filter(|child| members.contains(child)) {
            if child == start {
                let mut path: Vec<_> =
                    std::iter::successors(Some(job), |job| came_from.get(job).copied()).collect();
                path.reverse();
                path.push(start);
                return Some(path);
            }
            if let Entry::Vacant(unseen) = came_from.entry(child) {
                unseen.insert(job);
                queue.push_back(child);
            }
        }
    }
    None
}
