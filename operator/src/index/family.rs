//! Cycles of children.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use xxl_scheduler::JobKey;

use crate::operator::State;
use crate::status::{Need, Subject};

type Graph = FxHashMap<JobKey, Vec<JobKey>>;

impl State {
    pub(super) fn check_families(&mut self) {
        let index = &mut self.index;
        for namespace in std::mem::take(&mut index.unchecked_families) {
            let children_of = |key: &JobKey| {
                let children = index.jobs.get(key)?.spec()?.children.into_iter();
                Some((*key, children.filter_map(|child| Some(index.job_named(&namespace, child.name.trim())?.key())).collect()))
            };
            let mut graph: Graph = index.parents.get(&namespace).into_iter().flatten().filter_map(children_of).collect();
            let parents: Vec<_> = graph.keys().copied().collect();
            remove_roots(&mut graph);
            for key in parents {
                let name = |key: &JobKey| index.jobs.get(key).map_or("", |record| &record.meta.name);
                let cycle = cycle_through(&graph, key).map(|path| path.iter().map(name).collect::<Vec<_>>().join(" -> ").into());
                if let Some(record) = index.jobs.get_mut(&key).filter(|record| record.cycle != cycle) {
                    record.cycle = cycle;
                    index.uncompiled.insert(key);
                }
                // One of its children may have come or gone.
                self.statuses.push(Subject::Job(key), Need::Spec);
            }
        }
        // A job that lost its last child is no longer among the parents.
        for key in &index.uncompiled {
            if let Some(record) = index
                .jobs
                .get_mut(key)
                .filter(|job| job.cycle.is_some() && job.spec().is_some_and(|spec| spec.children.is_empty()))
            {
                record.cycle = None;
            }
        }
    }
}

/// Leaves only cycles and what descends from them, which usually is nothing.
fn remove_roots(graph: &mut Graph) {
    let mut parent_counts = FxHashMap::<JobKey, usize>::default();
    graph.values().flatten().for_each(|child| *parent_counts.entry(*child).or_default() += 1);
    let mut roots: Vec<_> = graph.keys().filter(|key| !parent_counts.contains_key(key)).copied().collect();
    while let Some(root) = roots.pop() {
        for child in graph.remove(&root).unwrap_or_default() {
            let count = parent_counts.entry(child).and_modify(|count| *count -= 1).or_default();
            roots.extend((*count == 0).then_some(child));
        }
    }
}

/// The shortest way from `start` back to itself.
fn cycle_through(graph: &Graph, start: JobKey) -> Option<Vec<JobKey>> {
    let (mut came_from, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
    while let Some(job) = queue.pop_front() {
        for child in graph.get(&job).into_iter().flatten() {
            if *child == start {
                let mut path: Vec<_> = std::iter::successors(Some(job), |job| came_from.get(job).copied()).collect();
                path.reverse();
                path.push(start);
                return Some(path);
            }
            came_from.entry(*child).or_insert_with(|| {
                queue.push_back(*child);
                job
            });
        }
    }
    None
}
