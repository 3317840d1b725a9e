//! Cycles of children.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use xxl_scheduler::JobKey;

use super::Index;
use super::stale::{Need, Subject};

type Graph = FxHashMap<JobKey, Vec<JobKey>>;

impl Index {
    pub(super) fn check_families(&mut self) {
        for namespace in std::mem::take(&mut self.unchecked_families) {
            let mut graph = self.family_graph(&namespace);
            let parents: Vec<_> = graph.keys().copied().collect();
            remove_roots(&mut graph);
            for key in parents {
                let name = |key: &JobKey| self.jobs.get(key).map_or("", |record| &record.meta.name);
                let cycle = cycle_through(&graph, key).map(|path| {
                    path.iter()
                        .map(name)
                        .collect::<Vec<_>>()
                        .join(" -> ")
                        .into()
                });
                if let Some(record) = self.jobs.get_mut(&key)
                    && record.cycle != cycle
                {
                    record.cycle = cycle;
                    self.uncompiled.insert(key);
                }
                // One of its children may have come or gone.
                self.stale.push(Subject::Job(key), Need::Spec);
            }
        }
        // A job that lost its last child is no longer among the parents.
        for key in &self.uncompiled {
            if let Some(record) = self.jobs.get_mut(key)
                && record.cycle.is_some()
                && record.spec().is_some_and(|spec| spec.children.is_empty())
            {
                record.cycle = None;
            }
        }
    }

    fn family_graph(&self, namespace: &str) -> Graph {
        let mut graph = Graph::default();
        for key in self.parents.get(namespace).into_iter().flatten() {
            let Some(spec) = self.jobs.get(key).and_then(|record| record.spec()) else {
                continue;
            };
            let children = spec
                .children
                .iter()
                .filter_map(|child| self.job_named(namespace, child.name.trim()));
            graph.insert(*key, children.map(|child| child.key()).collect());
        }
        graph
    }
}

/// Leaves only cycles and what descends from them, which usually is nothing.
fn remove_roots(graph: &mut Graph) {
    let mut parent_counts = FxHashMap::<JobKey, usize>::default();
    for child in graph.values().flatten() {
        *parent_counts.entry(*child).or_default() += 1;
    }
    let mut roots: Vec<_> = graph
        .keys()
        .filter(|key| !parent_counts.contains_key(key))
        .copied()
        .collect();
    while let Some(root) = roots.pop() {
        for child in graph.remove(&root).unwrap_or_default() {
            let count = parent_counts.entry(child).or_default();
            *count = count.saturating_sub(1);
            if *count == 0 {
                roots.push(child);
            }
        }
    }
}

/// The shortest way from `start` back to itself.
fn cycle_through(graph: &Graph, start: JobKey) -> Option<Vec<JobKey>> {
    let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
    while let Some(job) = queue.pop_front() {
        for child in graph.get(&job).into_iter().flatten() {
            if *child == start {
                let mut path: Vec<_> =
                    std::iter::successors(Some(job), |job| came_from.get(job).copied()).collect();
                path.reverse();
                path.push(start);
                return Some(path);
            }
            if let Entry::Vacant(unseen) = came_from.entry(*child) {
                unseen.insert(job);
                queue.push_back(*child);
            }
        }
    }
    None
}
