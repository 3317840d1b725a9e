//! The jobs, which every replica knows.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Job, JobKey, Mark, Name};

/// A name always leads to a job that has not been deleted.
#[derive(Default)]
pub struct Catalog {
    jobs: FxHashMap<JobKey, Known>,
    names: FxHashMap<(Name, Name), JobKey>,
    /// The deleted jobs that are still known, by the names that they had.
    departed: FxHashMap<(Name, Name), Vec<JobKey>>,
    /// The version of a job that its status still describes, whose due times a new leader may have
    /// to report as missed.
    superseded: FxHashMap<JobKey, Arc<Job>>,
    /// The names of the jobs that list a name among their children.
    parents: FxHashMap<(Name, Name), BTreeSet<Name>>,
}

struct Known {
    job: Arc<Job>,
    /// The mark in the job's status.
    shown: Option<Mark>,
    /// The job is gone, and stays here until its runs have ended.
    is_deleted: bool,
}

fn name_of(job: &Job) -> (Name, Name) {
    (job.namespace.clone(), job.name.clone())
}

impl Catalog {
    pub fn count(&self) -> usize {
        self.jobs.len()
    }

    pub fn keys(&self) -> Vec<JobKey> {
        self.jobs.keys().copied().collect()
    }

    pub fn contains(&self, key: JobKey) -> bool {
        self.jobs.contains_key(&key)
    }

    pub fn get(&self, key: JobKey) -> Option<&Arc<Job>> {
        self.jobs.get(&key).map(|known| &known.job)
    }

    pub fn named(&self, namespace: &Name, name: &Name) -> Option<&Arc<Job>> {
        let key = *self.names.get(&(namespace.clone(), name.clone()))?;
        debug_assert!(self.contains(key) && !self.is_deleted(key));
        self.get(key)
    }

    /// Returns the version that it replaces.
    pub fn insert(&mut self, job: Arc<Job>) -> Option<Arc<Job>> {
        self.strike_off_departed(&job);
        self.disown_children(&job);
        for child in &job.children {
            let parents = self.parents.entry((job.namespace.clone(), child.clone()));
            parents.or_default().insert(job.name.clone());
        }
        self.names.insert(name_of(&job), job.key);
        let shown = self.shown(job.key);
        self.jobs
            .insert(
                job.key,
                Known {
                    job,
                    shown,
                    is_deleted: false,
                },
            )
            .map(|before| before.job)
    }

    /// Leaves a version that starts nothing, and returns that and the one before.
    pub fn delete(&mut self, key: JobKey) -> Option<(Arc<Job>, Arc<Job>)> {
        let before = self.get(key).filter(|_| !self.is_deleted(key))?.clone();
        let name = name_of(&before);
        // Another job may have taken the name already.
        if self.names.get(&name) == Some(&key) {
            self.disown_children(&before);
            self.names.remove(&name);
        }
        let gone = self.insert_deleted(Job::clone(&before));
        self.superseded.remove(&key);
        Some((gone, before))
    }

    /// Those of whichever job has this one's name.
    fn disown_children(&mut self, job: &Job) {
        let holder = self.names.get(&name_of(job));
        let holder = holder.and_then(|key| self.jobs.get(key));
        for child in holder.iter().flat_map(|known| &known.job.children) {
            let place = (job.namespace.clone(), child.clone());
            if let Some(parents) = self.parents.get_mut(&place) {
                parents.remove(&job.name);
                if parents.is_empty() {
                    self.parents.remove(&place);
                }
            }
        }
    }

    /// The job itself if it has a schedule, or else the nearest ancestor that has one. Of several
    /// parents, the first by name counts.
    pub fn source_of_due_times<'a>(&'a self, job: &'a Job) -> Option<&'a Job> {
        let parent_of = |child: &&Job| {
            let name = self.parents.get(&name_of(child))?.first()?;
            Some(&**self.named(&job.namespace, name)?)
        };
        // The bound is for a cycle.
        let mut line = std::iter::successors(Some(job), parent_of).take(self.parents.len() + 1);
        line.find(|job| job.schedule.is_some())
    }

    pub fn insert_deleted(&mut self, job: Job) -> Arc<Job> {
        let job = Arc::new(Job {
            ready: false,
            schedule: None,
            ..job
        });
        self.departed
            .entry(name_of(&job))
            .or_default()
            .push(job.key);
        let known = Known {
            job: job.clone(),
            shown: None,
            is_deleted: true,
        };
        self.jobs.insert(job.key, known);
        job
    }

    /// The deleted jobs that had this one's name.
    pub fn predecessors(&self, job: &Job) -> &[JobKey] {
        if self.departed.is_empty() || self.is_deleted(job.key) {
            return &[];
        }
        self.departed.get(&name_of(job)).map_or(&[], Vec::as_slice)
    }

    pub fn deleted(&self) -> Vec<JobKey> {
        self.departed.values().flatten().copied().collect()
    }

    fn strike_off_departed(&mut self, job: &Job) {
        if let Some(keys) = self.departed.get_mut(&name_of(job)) {
            keys.retain(|key| *key != job.key);
            if keys.is_empty() {
                self.departed.remove(&name_of(job));
            }
        }
    }

    pub fn is_deleted(&self, key: JobKey) -> bool {
        self.jobs.get(&key).is_some_and(|known| known.is_deleted)
    }

    pub fn forget(&mut self, key: JobKey) {
        debug_assert!(self.is_deleted(key));
        if let Some(known) = self.jobs.remove(&key) {
            self.strike_off_departed(&known.job);
        }
    }

    pub fn forget_deleted(&mut self) {
        self.jobs.retain(|_, known| !known.is_deleted);
        self.departed.clear();
    }

    pub fn shown(&self, key: JobKey) -> Option<Mark> {
        self.jobs.get(&key)?.shown
    }

    /// Whether some status shows that a leader has scheduled its job.
    pub fn was_ever_scheduled(&self) -> bool {
        self.jobs.values().any(|known| known.shown.is_some())
    }

    pub fn set_shown(&mut self, key: JobKey, shown: Option<Mark>) {
        let Some(known) = self.jobs.get_mut(&key) else {
            return;
        };
        known.shown = shown;
        if shown.is_some_and(|mark| mark.generation == known.job.generation) {
            self.superseded.remove(&key);
        }
    }

    pub fn keep_superseded(&mut self, old: Arc<Job>) {
        debug_assert!(self.contains(old.key));
        self.superseded.insert(old.key, old);
    }

    pub fn superseded(&self, key: JobKey) -> Option<&Arc<Job>> {
        self.superseded.get(&key)
    }

    pub fn take_superseded(&mut self, key: JobKey) -> Option<Arc<Job>> {
        self.superseded.remove(&key)
    }
}
