//! Which namespaces are this installation's, so that two never fire the same job.

use std::collections::HashSet;

use rustc_hash::FxHashMap;
use xxl_crds::{LEADER_OBJECT, XxlClaim, XxlClaimSpec};
use xxl_scheduler::{Engine, Millis, Mono, Name, Now, Second, Wall, limits};

use super::stale::{Need, Subject};
use super::{Index, Indexed, namespace_of};
use crate::clock;
use crate::cluster::{Meta, Mirrored, ObjectKey};

/// Also the head start of an owner whose claim has been deleted.
const TRY_EVERY: Millis = 5000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Standing {
    /// We are about to find out.
    #[default]
    Pending,
    Unclaimable(String),
    Ours {
        taken_over: Option<Second>,
    },
    /// Another installation has it, or we have released it.
    Foreign,
}

#[derive(Default)]
struct Namespace {
    standing: Standing,
    claim: Option<(Meta, XxlClaimSpec)>,
    next_try: Option<Mono>,
}

#[derive(Default)]
pub(super) struct Namespaces {
    all: FxHashMap<Name, Namespace>,
    have_changed: bool,
}

pub struct WantedClaim {
    pub namespace: Name,
    /// Of the released claim that it is to replace.
    pub version: Option<u64>,
    pub spec: XxlClaimSpec,
}

impl Mirrored for XxlClaim {}

impl Indexed for XxlClaim {
    fn apply(
        index: &mut Index,
        engine: &mut Engine,
        _: Now,
        meta: Meta,
        content: Result<Self, String>,
    ) {
        if *meta.name != *LEADER_OBJECT {
            return;
        }
        let spec = content.map(|claim| claim.spec).unwrap_or_default();
        let standing = if *spec.installation == *index.installation && !spec.released {
            let taken_over = spec.firing_after.as_deref().and_then(clock::parse);
            Standing::Ours {
                taken_over: taken_over.map(Wall::second),
            }
        } else {
            Standing::Foreign
        };
        let name = meta.namespace.clone();
        let namespace = index.namespaces.all.entry(name.clone()).or_default();
        (namespace.claim, namespace.next_try) = (Some((meta, spec)), None);
        index.namespaces.have_changed = true;
        index.set_standing(engine, &name, standing);
    }

    /// An owner goes on firing, and writes its claim again.
    fn remove(index: &mut Index, _: &mut Engine, now: Now, key: ObjectKey) {
        for namespace in index.namespaces.all.values_mut() {
            if namespace
                .claim
                .take_if(|(meta, _)| meta.key == key)
                .is_some()
            {
                let is_foreign = namespace.standing == Standing::Foreign;
                namespace.next_try = is_foreign.then_some(now.mono + TRY_EVERY);
                index.namespaces.have_changed = true;
            }
        }
    }
}

impl Index {
    pub(super) fn standing(&self, namespace: &str) -> &Standing {
        let found = self.namespaces.all.get(namespace);
        found.map_or(&Standing::Pending, |namespace| &namespace.standing)
    }

    /// Whether we run the namespace's jobs and write its statuses.
    pub fn serves(&self, namespace: &str) -> bool {
        matches!(
            self.standing(namespace),
            Standing::Ours { .. } | Standing::Unclaimable(_)
        )
    }

    pub(super) fn taken_over(&self, namespace: &str) -> Option<Second> {
        match self.standing(namespace) {
            Standing::Ours { taken_over } => *taken_over,
            _ => None,
        }
    }

    /// For each of our objects that a watch brings.
    pub(super) fn note_namespace(&mut self, name: &Name) {
        if !self.namespaces.all.contains_key(name) {
            self.namespaces
                .all
                .insert(name.clone(), Namespace::default());
            self.namespaces.have_changed = true;
        }
    }

    pub fn has_claims_to_make(&self) -> bool {
        self.namespaces.have_changed && self.has_listed()
    }

    pub fn awaits_claims(&self) -> bool {
        let mut all = self.namespaces.all.values();
        all.any(|namespace| namespace.standing == Standing::Pending)
    }

    /// The claims that keep us from a namespace that has jobs.
    pub fn foreign_claims(&self) -> impl Iterator<Item = &(Meta, XxlClaimSpec)> {
        let all = self.namespaces.all.iter();
        all.filter(|(name, namespace)| {
            namespace.standing == Standing::Foreign && self.job_names.contains_key(*name)
        })
        .filter_map(|(_, namespace)| namespace.claim.as_ref())
    }

    fn has_objects_in(&self, namespace: &str) -> bool {
        let mut ids = self
            .executors
            .keys()
            .chain(self.calendars.keys())
            .chain(self.pools.keys());
        self.job_names.contains_key(namespace)
            || self.passes.in_namespace(namespace).next().is_some()
            || ids.any(|id| namespace_of(id) == namespace)
            || self
                .triggers
                .values()
                .any(|trigger| *trigger.meta.namespace == *namespace)
    }

    pub fn next_claims(&mut self, now: Now) -> Vec<WantedClaim> {
        if !self.has_listed() {
            return Vec::new();
        }
        let (mut all, mut wanted) = (std::mem::take(&mut self.namespaces).all, Vec::new());
        all.retain(|name, namespace| namespace.claim.is_some() || self.has_objects_in(name));
        for (name, namespace) in &mut all {
            let version = match &namespace.claim {
                None => None,
                Some((meta, spec)) if spec.released && *spec.installation != *self.installation => {
                    Some(meta.version)
                }
                Some(_) => continue,
            };
            if namespace.next_try > Some(now.mono) {
                continue;
            }
            namespace.next_try = Some(now.mono + TRY_EVERY);
            let firing_after = match namespace.standing {
                Standing::Foreign => Some(now.second() + limits::MOVE_WAIT),
                Standing::Ours { taken_over } => taken_over,
                Standing::Pending | Standing::Unclaimable(_) => None,
            };
            let spec = XxlClaimSpec {
                installation: self.installation.to_string(),
                released: false,
                firing_after: firing_after.map(|time| time.to_string()),
            };
            let namespace = name.clone();
            wanted.push(WantedClaim {
                namespace,
                version,
                spec,
            });
        }
        self.namespaces.all = all;
        wanted
    }

    pub fn note_claim_failed(&mut self, engine: &mut Engine, name: &Name, problem: String) {
        if let Standing::Pending | Standing::Unclaimable(_) = self.standing(name) {
            self.set_standing(engine, name, Standing::Unclaimable(problem));
        }
    }

    fn set_standing(&mut self, engine: &mut Engine, name: &Name, standing: Standing) {
        let known = self.namespaces.all.get_mut(name);
        let Some(namespace) = known.filter(|namespace| namespace.standing != standing) else {
            return;
        };
        namespace.standing = standing;
        self.uncompiled.extend(self.jobs_in(name));
        for id in self
            .executors
            .keys()
            .filter(|id| namespace_of(id) == &**name)
        {
            self.stale.push(Subject::Executor(id.clone()), Need::Prompt);
        }
        for id in self
            .calendars
            .keys()
            .filter(|id| namespace_of(id) == &**name)
        {
            self.stale.push(Subject::Calendar(id.clone()), Need::Prompt);
        }
        let is_served = self.serves(name);
        for pass in self.passes.in_namespace(name) {
            pass.offer(engine, is_served);
        }
        for (key, trigger) in &self.triggers {
            if trigger.meta.namespace == *name && trigger.status.ending().is_none() {
                trigger.offer(engine, is_served);
                self.stale.push(Subject::Trigger(*key), Need::Prompt);
            }
        }
    }

    pub fn set_forbidden(&mut self, engine: &mut Engine, now: Now, namespaces: HashSet<Name>) {
        let changed: Vec<_> = self
            .forbidden
            .symmetric_difference(&namespaces)
            .cloned()
            .collect();
        self.forbidden = namespaces;
        for namespace in changed {
            self.uncompiled.extend(self.jobs_in(&namespace));
        }
        self.settle(engine, now);
    }
}
