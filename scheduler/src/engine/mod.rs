//! Turns due times into runs and follows each to its end.
//!
//! Every change is made to the in-memory ledger at once. Whatever must not be undone (a send, an outcome)
//! waits for the commit that holds it.

mod capacity;
mod close;
mod commit;
mod doubts;
mod jobs;
mod late;
pub mod limits;
mod once;
mod place;
mod plan;
mod registry;
mod requests;
mod rests;
mod supervise;
mod terms;
mod turns;

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ledger::Trigger;
use crate::route::{Pool, RouteMemory};
use crate::wheel::Wheel;
use crate::{Action, Endpoint, Job, JobKey, Ledger, Mark, Millis, Name, Now, Outcome, Phase, Record, RunId, Second};
use capacity::Usage;
pub use late::{Late, LateCause};
pub use supervise::{Container, Death};

/// Jobs advanced in one tick, so that the first triggers of a burst leave while the rest are prepared.
const BATCH: usize = 256;

pub struct Engine {
    // What every replica knows.
    jobs: FxHashMap<JobKey, Entry>,
    names: FxHashMap<(Name, Name), JobKey>,
    /// The version of a job that its status still describes, whose due times a new leader may have to report as missed.
    superseded: FxHashMap<JobKey, Arc<Job>>,
    pools: FxHashMap<Name, Pool>,
    requests: FxHashMap<u64, Arc<crate::Request>>,
    random: fastrand::Rng,
    pub(crate) actions: Vec<Action>,

    term: u64,
    leading: bool,
    /// The last commit staged, and the last that landed, in this term.
    staged: u64,
    committed: u64,
    lead: Leadership,
}

/// What only the leader knows, and forgets when it steps down.
struct Leadership {
    ledger: Ledger,
    dirty: bool,
    /// Actions that wait for the next commit, and for the one under way.
    after_next_commit: Vec<Action>,
    after_this_commit: Vec<Action>,
    awaiting_commit: Vec<JobKey>,
    payload_bytes: usize,
    wheel: Wheel,
    /// Jobs that have stopped being Ready, with the start and due time of the first trigger that this costs them.
    stalled: FxHashMap<JobKey, (Second, Second)>,
    ready: VecDeque<JobKey>,
    timers: BinaryHeap<Reverse<(Millis, JobKey)>>,
    claims: FxHashMap<RunId, JobKey>,
    /// What the ledger's doubts mean for each job that they hold.
    holds: FxHashMap<JobKey, doubts::Hold>,
    late: FxHashMap<JobKey, Late>,
    /// Per executor, the jobs that wait for it to change.
    waiting_on_pool: FxHashMap<Name, FxHashSet<JobKey>>,
    /// Children of triggers that have just succeeded, with the due times they inherit.
    spawned: Vec<(JobKey, Second)>,
    usage: Usage,
    sends_in_flight: usize,
    probes: u64,
    /// Requests not yet in the ledger, oldest first, and since when each has lacked a ready job.
    unadmitted: BTreeSet<(Second, u64)>,
    jobless_since: FxHashMap<u64, Millis>,
    /// The commit that holds each request's latest progress.
    progress_commits: FxHashMap<u64, u64>,
    chores_at: Millis,
}

struct Entry {
    job: Arc<Job>,
    /// The mark in the job's status.
    shown: Option<Mark>,
    /// The job is gone, and the entry stays until its runs have ended.
    deleted: bool,
    state: JobState,
}

/// A job's share of the leader's memory.
#[derive(Default)]
struct JobState {
    mark: Mark,
    mark_commit: u64,
    next_due: Option<Second>,
    is_ready_to_advance: bool,
    timer: Option<Millis>,
    entries: usize,
    route: RouteMemory,
}

/// What a job's status shows of the scheduler.
#[derive(Debug)]
pub struct Summary {
    pub mark: Mark,
    pub next_fire: Option<Second>,
    pub active: usize,
    /// An `at` that has been dealt with, which the job's annotation does not show yet.
    pub handled_at: Option<Second>,
}

#[derive(Debug, Default)]
pub struct Load {
    pub jobs: usize,
    pub ledger_entries: usize,
    pub ledger_bytes: usize,
    pub waiting_requests: usize,
}

impl Leadership {
    fn new(ledger: Ledger, second: Second) -> Self {
        Self {
            ledger,
            dirty: false,
            after_next_commit: Vec::new(),
            after_this_commit: Vec::new(),
            awaiting_commit: Vec::new(),
            payload_bytes: 0,
            wheel: Wheel::new(second),
            stalled: FxHashMap::default(),
            ready: VecDeque::new(),
            timers: BinaryHeap::new(),
            claims: FxHashMap::default(),
            holds: FxHashMap::default(),
            late: FxHashMap::default(),
            waiting_on_pool: FxHashMap::default(),
            spawned: Vec::new(),
            usage: Usage::default(),
            sends_in_flight: 0,
            probes: 0,
            unadmitted: BTreeSet::new(),
            jobless_since: FxHashMap::default(),
            progress_commits: FxHashMap::default(),
            chores_at: Millis::MIN,
        }
    }
}

impl Engine {
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            jobs: FxHashMap::default(),
            names: FxHashMap::default(),
            superseded: FxHashMap::default(),
            pools: FxHashMap::default(),
            requests: FxHashMap::default(),
            random: fastrand::Rng::with_seed(seed),
            actions: Vec::new(),
            term: 0,
            leading: false,
            staged: 0,
            committed: 0,
            lead: Leadership::new(Ledger::default(), 0),
        }
    }

    pub fn term(&self) -> u64 {
        self.term
    }

    /// Lists the endpoints that can take runs now, in routing order.
    pub fn set_executor(&mut self, executor: &Name, suspended: bool, endpoints: Vec<Endpoint>) {
        let pool = self.pools.entry(executor.clone()).or_default();
        pool.suspended = suspended;
        pool.set(endpoints);
        for key in self.lead.waiting_on_pool.remove(executor).unwrap_or_default() {
            self.touch(key);
        }
    }

    pub fn remove_executor(&mut self, executor: &Name) {
        self.pools.remove(executor);
        self.lead.waiting_on_pool.remove(executor);
        self.lead.dirty |= self.lead.ledger.registry.remove(executor).is_some();
    }

    /// Does what is due, and returns how long nothing else will be.
    pub(crate) fn tick(&mut self, now: Now) -> Millis {
        self.plan(now);
        if now.mono >= self.lead.chores_at {
            self.lead.chores_at = now.mono + 1000;
            self.expire_registrations(now);
            self.expire_doubts(now);
            self.admit_requests(now);
        }
        for _ in 0..BATCH {
            let Some(key) = self.next_to_advance(now) else {
                let slot = self.lead.wheel.earliest().map(|second| second * 1000 - limits::LEAD);
                let timer = self.lead.timers.peek().map(|Reverse((at, _))| *at);
                let pause = slot.into_iter().chain(timer).map(|at| at - now.wall);
                return pause.fold(self.lead.chores_at.saturating_sub(now.mono), Millis::min).max(1);
            };
            self.advance(now, key);
        }
        0
    }

    /// Timers first: they are the sends, and must not wait behind the replies to earlier ones.
    fn next_to_advance(&mut self, now: Now) -> Option<JobKey> {
        while let Some(&Reverse((at, key))) = self.lead.timers.peek().filter(|Reverse((at, _))| *at <= now.wall) {
            self.lead.timers.pop();
            if self.jobs.get_mut(&key).and_then(|entry| entry.state.timer.take_if(|timer| *timer == at)).is_some() {
                return Some(key);
            }
        }
        let key = self.lead.ready.pop_front()?;
        self.jobs.entry(key).and_modify(|entry| entry.state.is_ready_to_advance = false);
        Some(key)
    }

    /// Has the job looked at in the next tick.
    fn touch(&mut self, key: JobKey) {
        if let Some(entry) = self.jobs.get_mut(&key).filter(|entry| !entry.state.is_ready_to_advance) {
            entry.state.is_ready_to_advance = true;
            self.lead.ready.push_back(key);
        }
    }

    fn wake_at(&mut self, key: JobKey, at: Millis) {
        if let Some(entry) = self.jobs.get_mut(&key).filter(|entry| entry.state.timer.is_none_or(|timer| at < timer)) {
            entry.state.timer = Some(at);
            self.lead.timers.push(Reverse((at, key)));
        }
    }

    fn next_id(&mut self, now: Now) -> RunId {
        let id = self.lead.ledger.next_id.max(now.wall.unsigned_abs() * 1000);
        self.lead.ledger.next_id = id + 1;
        self.lead.dirty = true;
        id
    }

    fn record_of(&self, job: &Arc<Job>, outcome: Outcome) -> Record {
        let request = outcome.origin.request().and_then(|key| self.requests.get(&key)).cloned();
        Record { job: job.clone(), request, outcome, log_tail: String::new(), replayed: false, corrects: None }
    }

    /// `None` on a standby, and while the job's current schedule is not committed.
    pub fn summary(&self, now: Now, key: JobKey) -> Option<Summary> {
        let Entry { job, state, .. } = self.jobs.get(&key).filter(|_| self.leading)?;
        let queue = self.lead.ledger.queues.get(&key).into_iter().flatten();
        let planned = queue.clone().find(|trigger| trigger.origin.is_scheduled() && trigger.start > now.wall);
        let unplanned = job
            .active_schedule()
            .zip(state.next_due)
            .and_then(|(schedule, due)| schedule.working_times(due - 1).next().map(|due| due + schedule.offset));
        (state.mark_commit <= self.committed).then(|| Summary {
            mark: state.mark,
            next_fire: planned.map(|trigger| trigger.start / 1000).or(unplanned),
            active: queue.filter(|trigger| trigger.start <= now.wall).count(),
            handled_at: self.at_to_annotate(now, job, state.next_due),
        })
    }

    /// The runs that are out or waiting, of the jobs that `wanted` picks. Those that have no id yet show 0.
    pub fn open_runs(&self, now: Now, wanted: impl Fn(&Job) -> bool) -> Vec<Record> {
        let mut records = Vec::new();
        for (key, queue) in &self.lead.ledger.queues {
            let Some(Entry { job, .. }) = self.jobs.get(key).filter(|entry| wanted(&entry.job)) else { continue };
            for trigger in queue.iter().filter(|trigger| trigger.start <= now.wall) {
                records.extend((0..trigger.runs.len()).map(|run| self.record_of(job, self.describe(job, trigger, run))));
            }
        }
        // An outcome that has not been published yet leaves its run open.
        let unpublished = [&self.lead.after_next_commit, &self.lead.after_this_commit, &self.actions].into_iter().flatten();
        for action in unpublished {
            if let Action::Record(Record { job, outcome, replayed: false, corrects: None, .. }) = action
                && outcome.target.is_some()
                && wanted(job)
            {
                let (reason, message, said) = Default::default();
                let open =
                    Outcome { phase: Phase::Running, reason, message, said, finished: None, retrying: false, ..outcome.clone() };
                records.push(self.record_of(job, open));
            }
        }
        records
    }

    pub fn load(&self) -> Load {
        Load {
            jobs: self.jobs.len(),
            ledger_entries: self.lead.usage.total(),
            ledger_bytes: self.lead.payload_bytes,
            waiting_requests: self.lead.unadmitted.len(),
        }
    }

    /// An open run as it stands.
    fn describe(&self, job: &Job, trigger: &Trigger, index: usize) -> Outcome {
        let run = &trigger.runs[index];
        let claim = run.sent_claim();
        Outcome {
            job: job.key,
            params: self.unusual_params(job, trigger),
            id: claim.map_or(0, |claim| claim.id),
            origin: trigger.origin,
            due: trigger.due,
            until: trigger.due,
            count: 1,
            shard: run.shard,
            shards: trigger.shards.max(1),
            attempt: run.attempt,
            phase: if claim.is_some() { Phase::Running } else { Phase::Waiting },
            target: claim.map(|claim| claim.target.clone()),
            started: claim.map(|claim| claim.sent),
            ..Outcome::default()
        }
    }
}
