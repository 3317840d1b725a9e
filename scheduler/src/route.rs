//! Choosing an endpoint.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::{Endpoint, Job, Name, Target, stable_hash};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Route {
    First,
    Last,
    #[default]
    RoundRobin,
    Random,
    ConsistentHash,
    LeastFrequentlyUsed,
    LeastRecentlyUsed,
    Failover,
    BusyOver,
    ShardingBroadcast,
}

/// An executor's endpoints, in routing order.
#[derive(Default)]
pub(crate) struct Pool {
    pub suspended: bool,
    endpoints: Vec<Endpoint>,
    positions: FxHashMap<Name, usize>,
    ring: OnceCell<BTreeMap<u32, usize>>,
}

/// The endpoints that one run may go to.
pub(crate) struct Candidates<'a> {
    pool: &'a Pool,
    /// Positions in the pool, ascending; `None` for all of them, which spares most runs a pass over it.
    narrowed: Option<Vec<usize>>,
}

/// What a job's route remembers between triggers. It starts afresh with each leader.
#[derive(Default)]
pub(crate) struct RouteMemory {
    turn: u64,
    /// Per address: the number of uses, or the turn of the last one.
    uses: Option<Box<FxHashMap<Name, u64>>>,
}

impl RouteMemory {
    /// For a choice that was never used, lest a job that always has to wait keep skipping the same endpoints.
    pub fn give_turn_back(&mut self) {
        self.turn = self.turn.saturating_sub(1);
    }
}

impl Pool {
    pub fn set(&mut self, endpoints: Vec<Endpoint>) {
        self.positions = endpoints.iter().enumerate().map(|(at, endpoint)| (endpoint.target.address.clone(), at)).collect();
        self.ring = OnceCell::new();
        self.endpoints = endpoints;
    }

    pub fn remove(&mut self, address: &str) -> bool {
        let Some(&position) = self.positions.get(address) else { return false };
        let mut endpoints = std::mem::take(&mut self.endpoints);
        endpoints.remove(position);
        self.set(endpoints);
        true
    }

    pub fn offers(&self, job: &Job, target: &Arc<Target>) -> bool {
        self.positions.get(&target.address).is_some_and(|position| self.endpoints[*position].target_for(job) == target)
    }

    pub fn candidates(&self, job: &Job, pod: Option<&str>) -> Candidates<'_> {
        let fits = |endpoint: &Endpoint| match (pod, &job.pod_selector) {
            (Some(name), _) => endpoint.target.pod.as_ref().is_some_and(|pod| &*pod.name == name),
            (None, Some(selector)) => endpoint.labels.as_ref().is_some_and(|labels| selector.matches(labels)),
            (None, None) => true,
        };
        let is_narrowed = pod.is_some() || job.pod_selector.is_some();
        let narrowed = is_narrowed.then(|| (0..self.endpoints.len()).filter(|at| fits(&self.endpoints[*at])).collect());
        Candidates { pool: self, narrowed }
    }

    /// XXL-JOB's ring, so that a job stays on the address it had there.
    fn ring(&self) -> &BTreeMap<u32, usize> {
        self.ring.get_or_init(|| {
            let mut ring = BTreeMap::new();
            for (position, endpoint) in self.endpoints.iter().enumerate() {
                for point in 0..100 {
                    ring.insert(stable_hash(&format!("SHARD-{}-NODE-{point}", endpoint.target.address)) as u32, position);
                }
            }
            ring
        })
    }
}

impl<'a> Candidates<'a> {
    pub fn len(&self) -> usize {
        self.narrowed.as_ref().map_or(self.pool.endpoints.len(), Vec::len)
    }

    fn at(&self, index: usize) -> &'a Endpoint {
        &self.pool.endpoints[self.narrowed.as_ref().map_or(index, |positions| positions[index])]
    }

    /// Each candidate once, from `start` on and round again.
    pub fn starting_at(&self, start: usize) -> impl Iterator<Item = &'a Endpoint> {
        (0..self.len()).map(move |step| self.at((start + step) % self.len()))
    }

    /// For the routes that need no probe. There must be a candidate.
    pub fn choose(&self, job: &Job, memory: &mut RouteMemory, random: &mut fastrand::Rng) -> &'a Endpoint {
        memory.turn += 1;
        match job.route {
            Route::First | Route::Failover | Route::BusyOver | Route::ShardingBroadcast => self.at(0),
            Route::Last => self.at(self.len() - 1),
            // The key spreads the first turns of jobs that are due together.
            Route::RoundRobin => self.at(((job.key.0 + memory.turn) % self.len() as u64) as usize),
            Route::Random => self.at(random.usize(..self.len())),
            Route::ConsistentHash => self.on_ring(stable_hash(&job.wire_id.to_string()) as u32),
            Route::LeastFrequentlyUsed | Route::LeastRecentlyUsed => self.least_used(job.route, memory),
        }
    }

    fn on_ring(&self, hash: u32) -> &'a Endpoint {
        let ring = self.pool.ring();
        let mut clockwise = ring.range(hash..).chain(ring.range(..hash)).map(|(_, position)| position);
        let found = clockwise.find(|at| self.narrowed.as_ref().is_none_or(|positions| positions.binary_search(at).is_ok()));
        found.map_or(self.at(0), |position| &self.pool.endpoints[*position])
    }

    fn least_used(&self, route: Route, memory: &mut RouteMemory) -> &'a Endpoint {
        let uses = memory.uses.get_or_insert_default();
        uses.retain(|address, _| self.pool.positions.contains_key(address));
        // A newcomer joins as the most recently used, or level with the least used so that it is not flooded.
        let by_recency = route == Route::LeastRecentlyUsed;
        let initial = if by_recency { 2 * memory.turn } else { uses.values().copied().min().unwrap_or(0) };
        let least = self.starting_at(0).min_by_key(|endpoint| *uses.entry(endpoint.target.address.clone()).or_insert(initial));
        let chosen = least.unwrap_or(self.at(0));
        uses.entry(chosen.target.address.clone()).and_modify(|used| *used = if by_recency { initial + 1 } else { *used + 1 });
        chosen
    }
}
