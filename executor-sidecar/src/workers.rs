//! One worker per job, which exists while the job has runs: admission, block strategies, starting and ending.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc;
use xxl_protocol::extension::{Ending, RunResult, RunState};
use xxl_protocol::{COVER_EARLY, DISCARD_LATER, DISCARDED, RunRequest};

use crate::book::Book;
use crate::handlers::Handler;
use crate::journal::{Accepted, Line};
use crate::run::{self, Interrupt};
use crate::sidecar::Sidecar;

const QUEUED_PER_JOB: usize = 1000;
/// Open runs and undelivered results together.
const HELD_RUNS: usize = 100_000;
const QUEUED_BYTES: usize = 64 << 20;
/// Beyond this backlog, results leave their log tails behind.
const TAILS_HELD: usize = 1000;

pub struct Workers {
    pub book: Book,
    by_job: FxHashMap<i32, Worker>,
    queued_bytes: usize,
    /// Runs that were handed back. The operator learns of that only by asking.
    pub unasked: FxHashSet<u64>,
}

#[derive(Default)]
struct Worker {
    running: Vec<Running>,
    queue: VecDeque<(RunRequest, Handler)>,
}

struct Running {
    id: u64,
    broadcast: Option<i64>,
    interrupt: mpsc::UnboundedSender<Box<Interrupt>>,
}

/// The due time, for a shard that may run beside the other shards of its trigger.
fn broadcast_of(request: &RunRequest, handler: &Handler) -> Option<i64> {
    request.xxl.as_ref().filter(|_| request.broadcast_total > 1 && *handler != Handler::Upstream).map(|context| context.due)
}

fn size_of(request: &RunRequest) -> usize {
    request.executor_params.len() + request.glue_source.len()
}

fn finished(ending: Ending, reason: &str, message: impl Into<String>) -> RunState {
    RunState::Finished(Box::new(RunResult::new(ending, reason, message)))
}

impl Worker {
    /// Whether anything but the other shards of this trigger is running or queued.
    fn is_busy_for(&self, broadcast: Option<i64>) -> bool {
        let queued = self.queue.iter().map(|(request, handler)| broadcast_of(request, handler));
        self.running.iter().map(|run| run.broadcast).chain(queued).any(|other| other.is_none() || other != broadcast)
    }
}

impl Workers {
    pub fn new(book: Book) -> Self {
        Self { book, by_job: FxHashMap::default(), queued_bytes: 0, unasked: FxHashSet::default() }
    }

    pub fn is_busy(&self, job: i32) -> bool {
        self.by_job.contains_key(&job)
    }

    pub fn count(&self) -> usize {
        self.by_job.len()
    }

    /// Why a run that is new cannot be taken, if so.
    fn refusal(&self, request: &RunRequest, handler: &Handler, pending: usize) -> Option<RunState> {
        let worker = self.by_job.get(&request.job_id);
        let held = self.book.runs.all_open().len() + self.book.runs.unreported().len() + pending;
        if request.executor_block_strategy == DISCARD_LATER
            && worker.is_some_and(|w| w.is_busy_for(broadcast_of(request, handler)))
        {
            Some(finished(Ending::Skipped, "Overlap", DISCARDED))
        } else if worker.is_some_and(|worker| worker.queue.len() >= QUEUED_PER_JOB || self.queued_bytes > QUEUED_BYTES) {
            Some(finished(Ending::Skipped, "QueueFull", "the sidecar's queue for this job is full"))
        } else {
            (held >= HELD_RUNS).then(|| finished(Ending::Failed, "SidecarFull", "the sidecar holds too many undelivered results"))
        }
    }

    /// Ends the job's runs that `wanted` picks: queued ones at once, running ones when their handlers have stopped.
    fn stop(&mut self, job: i32, interrupt: &Interrupt, wanted: impl Fn(u64, Option<i64>) -> bool) {
        let Some(worker) = self.by_job.get_mut(&job) else { return };
        for run in worker.running.iter().filter(|run| wanted(run.id, run.broadcast)) {
            let _ = run.interrupt.send(interrupt.clone().into());
        }
        worker.queue.retain(|(request, handler)| {
            let keep = !wanted(request.log_id, broadcast_of(request, handler));
            if !keep {
                self.queued_bytes -= size_of(request);
                self.book.note(Line::Finished(request.log_id, interrupt.clone().result()));
            }
            keep
        });
    }
}

impl Sidecar {
    /// Gives each run's state. New ones are on disk before they start and before this returns.
    pub fn accept(self: &Arc<Self>, requests: Vec<RunRequest>) -> Result<Vec<RunState>, String> {
        let unwritable = |error| format!("the sidecar cannot record runs in its data folder, so it starts none: {error}");
        let ids: Vec<_> = requests.iter().map(|request| (request.log_id, request.xxl.is_some())).collect();
        let mut workers = self.workers.lock();
        let (mut lines, mut admitted, mut refusals, mut seen) =
            (Vec::new(), Vec::new(), FxHashMap::default(), FxHashSet::default());
        let is_draining = self.drain.is_active();
        for request in requests {
            let (id, from_operator) = (request.log_id, request.xxl.is_some());
            if workers.book.runs.state(id, from_operator).is_some() || !seen.insert(id) {
                self.metrics.duplicates.inc();
                continue;
            }
            let handler = match self.handlers.resolve(&request, self.allow_scripts) {
                _ if is_draining => Err(RunState::Withdrawn),
                Ok(handler) => workers.refusal(&request, &handler, admitted.len()).map_or(Ok(handler), Err),
                Err(refusal) => Err(RunState::Finished(refusal.into())),
            };
            match handler {
                Ok(handler) => {
                    let (job, sent, upstream) = (request.job_id, request.log_date_time, handler == Handler::Upstream);
                    let http = matches!(handler, Handler::Http(_));
                    lines.push(Line::Accepted(Accepted { id, job, sent, from_operator, upstream, http }));
                    admitted.push((request, handler));
                }
                Err(state) => {
                    let ending = if let RunState::Finished(result) = &state { Some(result.ending) } else { None };
                    lines.push(Line::Closed(id, from_operator, ending));
                    refusals.insert(id, state);
                }
            }
        }
        workers.book.record(lines).map_err(unwritable)?;

        let jobs: Vec<_> = admitted.iter().map(|(request, _)| request.job_id).collect();
        for (request, handler) in admitted {
            if request.executor_block_strategy == COVER_EARLY {
                let covered = Interrupt::Stop(RunResult::new(Ending::Killed, "Covered", "block strategy effect：Cover Early"));
                let broadcast = broadcast_of(&request, &handler);
                workers.stop(request.job_id, &covered, |_, other| other.is_none() || other != broadcast);
                self.changed.send_replace(());
            }
            workers.queued_bytes += size_of(&request);
            workers.by_job.entry(request.job_id).or_default().queue.push_back((request, handler));
        }
        self.start_next(&mut workers, &jobs, true);
        let state_of =
            |(id, ours)| refusals.remove(&id).or_else(|| workers.book.runs.state(id, ours)).unwrap_or(RunState::Forgotten);
        Ok(ids.into_iter().map(state_of).collect())
    }

    /// Gives each run's state, after blocking for good the ids it has never seen.
    pub fn settle(&self, ids: &[u64]) -> Result<Vec<RunState>, String> {
        let Workers { book, unasked, .. } = &mut *self.workers.lock();
        if ids.iter().filter(|id| unasked.remove(id)).count() > 0 {
            self.changed.send_replace(());
        }
        let unseen = ids.iter().filter(|id| book.runs.state(**id, true).is_none()).map(|id| Line::Closed(*id, true, None));
        let lines: Vec<_> = unseen.collect();
        let states = |book: &Book| ids.iter().filter_map(|id| book.runs.state(*id, true)).collect::<Vec<_>>();
        if !lines.is_empty() || states(book).contains(&RunState::Withdrawn) {
            book.record_durably(lines).map_err(|error| format!("the sidecar cannot write to its data folder: {error}"))?;
        }
        Ok(states(book))
    }

    /// Ends the open runs that `wanted` picks.
    pub fn stop(self: &Arc<Self>, interrupt: &Interrupt, wanted: impl Fn(&Accepted) -> bool) {
        let mut workers = self.workers.lock();
        let runs: Vec<_> = workers.book.runs.all_open().filter(wanted).collect();
        runs.iter().for_each(|run| workers.stop(run.job, interrupt, |id, _| id == run.id));
        self.start_next(&mut workers, &runs.iter().map(|run| run.job).collect::<Vec<_>>(), false);
        self.changed.send_replace(());
    }

    /// Hands the operator's queued runs back, so that they go to another pod.
    pub fn withdraw_queued(&self) {
        let Workers { book, by_job, queued_bytes, unasked } = &mut *self.workers.lock();
        for worker in by_job.values_mut() {
            worker.queue.retain(|(request, _)| {
                let withdrawn = request.xxl.is_some() && book.record(vec![Line::Closed(request.log_id, true, None)]).is_ok();
                *queued_bytes -= if withdrawn { size_of(request) } else { 0 };
                unasked.extend(withdrawn.then_some(request.log_id));
                !withdrawn
            });
        }
    }

    /// Passes on a result from the upstream executor.
    pub fn upstream_reported(&self, id: u64, result: RunResult) {
        let workers = self.workers.lock();
        let Some(run) = workers.book.runs.open(id).filter(|run| run.upstream) else { return };
        if let Some(running) = workers.by_job.get(&run.job).and_then(|worker| worker.running.iter().find(|run| run.id == id)) {
            let _ = running.interrupt.send(Interrupt::Reported(result).into());
        }
    }

    pub fn resume_upstream_runs(self: &Arc<Self>) {
        let Workers { book, by_job, .. } = &mut *self.workers.lock();
        for run in book.runs.all_open() {
            let (interrupt, interrupted) = mpsc::unbounded_channel();
            by_job.entry(run.job).or_default().running.push(Running { id: run.id, broadcast: None, interrupt });
            let request = RunRequest { job_id: run.job, log_id: run.id, log_date_time: run.sent, ..RunRequest::default() };
            tokio::spawn(run::perform(self.clone(), request, None, interrupted));
        }
    }

    pub fn finish(self: &Arc<Self>, job: i32, id: u64, mut result: RunResult) {
        let mut workers = self.workers.lock();
        self.metrics.count(&result);
        if workers.book.runs.unreported().len() >= TAILS_HELD {
            result.log_tail = String::new();
        }
        workers.book.note(Line::Finished(id, result));
        self.go_on_without(&mut workers, job, id);
    }

    /// Hands a run that could not be passed on back to the operator, which waits for an endpoint that can take it.
    pub fn hand_back(self: &Arc<Self>, job: i32, id: u64) {
        let mut workers = self.workers.lock();
        workers.book.note(Line::Closed(id, true, None));
        workers.unasked.insert(id);
        self.go_on_without(&mut workers, job, id);
    }

    fn go_on_without(self: &Arc<Self>, workers: &mut Workers, job: i32, id: u64) {
        workers.by_job.entry(job).and_modify(|worker| worker.running.retain(|run| run.id != id));
        self.start_next(workers, &[job], false);
        self.changed.send_replace(());
    }

    /// Starts what these jobs' workers can, with one flush to disk for all.
    fn start_next(self: &Arc<Self>, workers: &mut Workers, jobs: &[i32], mut must_flush: bool) {
        loop {
            let mut starting = Vec::new();
            for job in jobs {
                let Some(worker) = workers.by_job.get_mut(job) else { continue };
                while let Some(broadcast) = worker.queue.front().map(|(request, handler)| broadcast_of(request, handler))
                    && worker.running.iter().all(|run| broadcast.is_some() && run.broadcast == broadcast)
                    && let Some((request, handler)) = worker.queue.pop_front()
                {
                    let (interrupt, interrupted) = mpsc::unbounded_channel();
                    worker.running.push(Running { id: request.log_id, broadcast, interrupt });
                    workers.queued_bytes -= size_of(&request);
                    starting.push((request, handler, interrupted));
                }
                if worker.running.is_empty() {
                    workers.by_job.remove(job);
                }
            }
            if starting.is_empty() && !std::mem::take(&mut must_flush) {
                return;
            }
            let started = Line::Started(starting.iter().map(|(request, ..)| request.log_id).collect());
            let Err(error) = workers.book.record_durably(vec![started]) else {
                // From a task of its own, so that the reply to a large batch leaves first.
                let sidecar = self.clone();
                tokio::spawn(async move {
                    for (request, handler, interrupted) in starting {
                        tokio::spawn(run::perform(sidecar.clone(), request, Some(handler), interrupted));
                    }
                });
                return;
            };
            for (request, ..) in starting {
                let message = format!("the sidecar cannot record the start in its data folder: {error}");
                workers.book.note(Line::Finished(request.log_id, RunResult::new(Ending::Failed, "JournalUnwritable", message)));
                workers.by_job.entry(request.job_id).and_modify(|worker| worker.running.retain(|run| run.id != request.log_id));
                self.changed.send_replace(());
            }
        }
    }
}
