//! One executor's endpoints, and how each route chooses among them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Endpoint, Job, Name, Route, Target, Task, stable_hash};

/// In routing order.
#[derive(Default)]
pub struct Endpoints {
    list: Vec<Endpoint>,
    positions: FxHashMap<Name, usize>,
    ring: OnceCell<BTreeMap<u32, usize>>,
}

/// The endpoints that one run may go to.
pub struct Candidates<'a> {
    all: &'a Endpoints,
    /// Their positions, ascending; `None` for all of them, which spares most runs a pass over the
    /// list.
    narrowed: Option<Vec<usize>>,
}

/// What a job's route remembers between triggers.
#[derive(Default)]
pub struct RouteMemory {
    turn: u64,
    /// Per address: the number of uses, or the turn of the last one.
    uses: Option<Box<FxHashMap<Name, u64>>>,
}

impl RouteMemory {
    pub fn give_turn_back(&mut self) {
        self.turn = self.turn.saturating_sub(1);
    }
}

impl Endpoints {
    pub fn new(list: Vec<Endpoint>) -> Self {
        let positions = list
            .iter()
            .enumerate()
            .map(|(at, endpoint)| (endpoint.target.address.clone(), at))
            .collect();
        Self {
            list,
            positions,
            ring: OnceCell::new(),
        }
    }

    /// False if there was none at that address.
    pub fn remove(&mut self, address: &str) -> bool {
        let Some(&position) = self.positions.get(address) else {
            return false;
        };
        let mut list = std::mem::take(&mut self.list);
        list.remove(position);
        *self = Self::new(list);
        true
    }

    pub fn at(&self, address: &str) -> Option<&Endpoint> {
        self.list.get(*self.positions.get(address)?)
    }

    pub fn offers(&self, job: &Job, target: &Arc<Target>) -> bool {
        let endpoint = self.at(&target.address);
        endpoint.is_some_and(|endpoint| endpoint.target_for(job) == target)
    }

    pub fn call_a_url_for(&self, job: &Job) -> bool {
        let Task::Handler(name) = &job.task else {
            return false;
        };
        let mut lists = self
            .list
            .iter()
            .filter_map(|endpoint| endpoint.http.as_ref());
        lists.any(|(handlers, _)| handlers.contains(&**name))
    }

    /// `pod` is the one that a request names.
    pub fn candidates(&self, job: &Job, pod: Option<&str>) -> Candidates<'_> {
        let fitting = |fits: &dyn Fn(&Endpoint) -> bool| {
            self.list
                .iter()
                .enumerate()
                .filter(|(_, endpoint)| fits(endpoint))
                .map(|(position, _)| position)
                .collect()
        };
        let narrowed = match (pod, &job.pod_selector) {
            (Some(name), _) => Some(fitting(&|endpoint| {
                endpoint
                    .target
                    .pod
                    .as_ref()
                    .is_some_and(|pod| &*pod.name == name)
            })),
            (None, Some(selector)) => Some(fitting(&|endpoint| {
                endpoint
                    .labels
                    .as_ref()
                    .is_some_and(|labels| selector.matches(labels))
            })),
            (None, None) => None,
        };
        Candidates {
            all: self,
            narrowed,
        }
    }

    /// XXL-JOB's ring, so that a job stays on the address it had there.
    fn ring(&self) -> &BTreeMap<u32, usize> {
        self.ring.get_or_init(|| {
            let mut ring = BTreeMap::new();
            for (position, endpoint) in self.list.iter().enumerate() {
                for point in 0..100 {
                    ring.insert(
                        stable_hash(&format!("SHARD-{}-NODE-{point}", endpoint.target.address))
                            as u32,
                        position,
                    );
                }
            }
            ring
        })
    }
}

impl<'a> Candidates<'a> {
    pub fn count(&self) -> usize {
        self.narrowed.as_ref().map_or(self.all.list.len(), Vec::len)
    }

    /// Counting round and round.
    fn at(&self, index: usize) -> Option<&'a Endpoint> {
        let index = index.checked_rem(self.count())?;
        match &self.narrowed {
            Some(positions) => self.all.list.get(*positions.get(index)?),
            None => self.all.list.get(index),
        }
    }

    /// Each candidate once, from `start` on and round again.
    pub fn starting_at(&self, start: usize) -> impl Iterator<Item = &'a Endpoint> {
        (0..self.count()).filter_map(move |step| self.at(start + step))
    }

    /// For the routes that need no probe.
    pub fn choose(
        &self,
        job: &Job,
        memory: &mut RouteMemory,
        random: &mut fastrand::Rng,
    ) -> Option<&'a Endpoint> {
        let last = self.count().checked_sub(1)?;
        memory.turn += 1;
        match job.route {
            Route::First | Route::Failover | Route::BusyOver | Route::ShardingBroadcast => {
                self.at(0)
            }
            Route::Last => self.at(last),
            // The key spreads the first turns of jobs that are due together.
            Route::RoundRobin => self.at((job.key.0 + memory.turn) as usize),
            Route::Random => self.at(random.usize(..=last)),
            Route::ConsistentHash => self.on_ring(stable_hash(&job.wire_id.to_string()) as u32),
            Route::LeastFrequentlyUsed | Route::LeastRecentlyUsed => {
                self.least_used(job.route, memory)
            }
        }
    }

    fn on_ring(&self, hash: u32) -> Option<&'a Endpoint> {
        let ring = self.all.ring();
        for (_, position) in ring.range(hash..).chain(ring.range(..hash)) {
            if self
                .narrowed
                .as_ref()
                .is_none_or(|positions| positions.binary_search(position).is_ok())
            {
                return self.all.list.get(*position);
            }
        }
        self.at(0)
    }

    fn least_used(&self, route: Route, memory: &mut RouteMemory) -> Option<&'a Endpoint> {
        let uses = memory.uses.get_or_insert_default();
        uses.retain(|address, _| self.all.positions.contains_key(address));
        // A newcomer joins as the most recently used, or level with the least used so that it is
        // not flooded.
        let by_recency = route == Route::LeastRecentlyUsed;
        let initial = if by_recency {
            2 * memory.turn
        } else {
            uses.values().copied().min().unwrap_or(0)
        };
        for endpoint in self.starting_at(0) {
            uses.entry(endpoint.target.address.clone())
                .or_insert(initial);
        }
        let chosen = self
            .starting_at(0)
            .min_by_key(|endpoint| uses.get(&endpoint.target.address))?;
        let used = uses.get_mut(&chosen.target.address)?;
        *used = if by_recency { initial + 1 } else { *used + 1 };
        Some(chosen)
    }
}
