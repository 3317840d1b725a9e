//! One operator process: the real `Replica`, and stand-ins for its adapters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use xxl_scheduler::*;

use super::{Sabotage, World};

#[derive(Default)]
pub struct Node {
    pub replica: Option<Replica>,
    /// Rises with each start and crash, so that replies to an earlier process are dropped.
    pub life: u64,
    pub skew: Millis,
    /// The time for which its monotonic clock stood still.
    pub slept: Millis,
    pub frozen_until: Wall,
    pub cannot_reach_api_until: Wall,
    pub cannot_hear_api_until: Wall,
    pub cannot_reach_executors_until: Wall,
    pub watch_dead_until: Wall,
    /// It can neither list nor watch anything but the Lease.
    pub blind_until: Wall,
    /// etcd was restored, and its watches wait for versions that will not come soon.
    pub watches_the_future: bool,
    wake_at: Option<Wall>,
    pub(super) is_sync_pending: bool,
    /// The version of each, and its generation and annotation.
    pub(super) jobs: BTreeMap<JobKey, (u64, (i64, Option<Second>))>,
    pub(super) requests: BTreeSet<u64>,
    pub(super) sheets: BTreeMap<RequestKey, Arc<Sheet>>,
    pub(super) fresh_round: Option<u64>,
}

impl Node {
    pub fn replica(&mut self) -> &mut Replica {
        self.replica.as_mut().unwrap()
    }

    pub fn now(&self, time: Wall) -> Now {
        Now {
            wall: time + self.skew,
            mono: Mono(time - self.slept - super::T0.wall()),
        }
    }

    pub fn is_leading(&self, time: Wall) -> bool {
        self.frozen_until <= time
            && self
                .replica
                .as_ref()
                .is_some_and(|replica| replica.is_leading(self.now(time)))
    }
}

impl World {
    pub fn add_node(&mut self, skew: Millis) {
        self.nodes.push(Node::default());
        self.set_skew(self.nodes.len() - 1, skew);
        self.start_node(self.nodes.len() - 1);
    }

    pub fn set_skew(&mut self, index: usize, skew: Millis) {
        self.nodes[index].skew = skew;
        self.largest_skew = self.largest_skew.max(skew.abs());
    }

    pub fn start_node(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if node.replica.is_none() {
            let replica = Replica::new(format!("node{index}#{}", node.life), self.random.u64(..));
            *node = Node {
                replica: Some(replica),
                life: node.life + 1,
                skew: node.skew,
                ..Node::default()
            };
            let life = node.life;
            self.check_clock(index, life);
            self.write_statuses(index, life);
            self.sync_soon(index);
        }
    }

    pub fn crash(&mut self, index: usize) {
        self.nodes[index].replica = None;
        self.nodes[index].life += 1;
    }

    pub fn stop_gracefully(&mut self, index: usize) {
        self.tell(index, self.nodes[index].life, 0, |node, now| {
            node.replica().stop(now)
        });
    }

    pub fn leader(&self) -> Option<usize> {
        self.nodes
            .iter()
            .position(|node| node.is_leading(self.time))
    }

    pub fn crash_leader(&mut self) {
        self.crash(self.leader().unwrap());
    }

    /// No replica runs until this many milliseconds after `T0`.
    pub fn outage(&mut self, until: Millis, meanwhile: impl FnOnce(&mut World)) {
        (0..self.nodes.len()).for_each(|index| self.crash(index));
        meanwhile(self);
        self.run_until(until);
        (0..self.nodes.len()).for_each(|index| self.start_node(index));
    }

    pub fn as_leader<T>(&mut self, act: impl FnOnce(&mut Engine, Now) -> T) -> T {
        let index = self.leader().unwrap();
        let now = self.nodes[index].now(self.time);
        let result = act(&mut self.nodes[index].replica().engine, now);
        self.tick(index);
        result
    }

    /// Runs `event` in that process once it is awake, unless it has died.
    pub(super) fn in_process(
        &mut self,
        index: usize,
        life: u64,
        delay: Millis,
        event: impl FnOnce(&mut World) + 'static,
    ) {
        self.after(delay, move |world| match &world.nodes[index] {
            node if node.life != life || node.replica.is_none() => {}
            node if node.frozen_until > world.time => {
                world.in_process(index, life, node.frozen_until - world.time, event)
            }
            _ => event(world),
        });
    }

    pub fn tell(
        &mut self,
        index: usize,
        life: u64,
        delay: Millis,
        news: impl FnOnce(&mut Node, Now) + 'static,
    ) {
        self.in_process(index, life, delay, move |world| {
            let now = world.nodes[index].now(world.time);
            news(&mut world.nodes[index], now);
            world.note_finished_requests(index);
            world.tick(index);
            world.note_finished_requests(index);
        });
    }

    /// The writer of statuses may look at any moment, also between a commit's landing and the next
    /// tick.
    fn note_finished_requests(&mut self, index: usize) {
        let Node {
            replica: Some(replica),
            requests,
            ..
        } = &self.nodes[index]
        else {
            return;
        };
        for key in requests {
            if replica
                .engine
                .progress(*key)
                .is_some_and(|progress| progress.finished >= progress.triggers)
            {
                let is_its = |record: &&Record| {
                    record.outcome.origin.request() == Some(*key) && record.outcome.phase.is_over()
                };
                self.runs_out_when_finished
                    .entry(*key)
                    .or_insert_with(|| self.records.iter().filter(is_its).count());
            }
        }
    }

    pub fn tick(&mut self, index: usize) {
        // A refresh that began before the right to watch was taken away cannot end without it.
        let can_watch = self.nodes[index].blind_until <= self.time;
        if let Some(round) = self.nodes[index].fresh_round.take_if(|_| can_watch) {
            self.sync(index);
            self.nodes[index].replica().refreshed(round);
        }
        let node = &mut self.nodes[index];
        let (now, life) = (node.now(self.time), node.life);
        let (actions, pause) = node.replica().tick(now);
        let wake_at = self.time + pause;
        let load = node.replica().engine.load();
        self.fullest.ledger_entries = self.fullest.ledger_entries.max(load.ledger_entries);
        self.fullest.ledger_bytes = self.fullest.ledger_bytes.max(load.ledger_bytes);
        self.largest_tick = self.largest_tick.max(load.steps);
        if node.replica().has_stopped() {
            self.crash(index);
        } else if node.wake_at.is_none_or(|set| wake_at < set) {
            node.wake_at = Some(wake_at);
            self.in_process(index, life, pause, move |world| {
                if world.nodes[index]
                    .wake_at
                    .take_if(|set| *set == wake_at)
                    .is_some()
                {
                    world.tick(index);
                }
            });
        }
        actions
            .into_iter()
            .for_each(|action| self.perform(index, action));
    }

    fn perform(&mut self, index: usize, action: Action) {
        let life = self.nodes[index].life;
        match action {
            Action::ReadLease { timeout } => {
                self.call_api(
                    index,
                    (0, timeout),
                    |world| world.api.lease.clone(),
                    |node, now, got| node.replica().lease_read(now, got.ok_or(())),
                );
            }
            Action::ReadLedger { timeout } => {
                self.call_api(
                    index,
                    (0, timeout),
                    |world| world.api.ledger.clone(),
                    |node, now, got| node.replica().ledger_read(now, got.ok_or(())),
                );
            }
            Action::WriteLease {
                version,
                hold,
                duration,
                timeout,
            } => {
                let holder = hold.then(|| self.nodes[index].replica().identity().to_owned());
                let write = move |world: &mut World| {
                    let written = world.api.swap(
                        world.api.lease.as_ref().map(|lease| lease.version.clone()),
                        version,
                    );
                    if let Written::Stored(version) = written.clone() {
                        world.api.lease = Some(Lease {
                            version,
                            holder,
                            duration,
                        });
                        world.notify_watches();
                    }
                    written
                };
                self.call_api(
                    index,
                    (self.api.write_delay, timeout),
                    write,
                    |node, now, got| {
                        node.replica()
                            .lease_written(now, got.unwrap_or(Written::Unknown))
                    },
                );
            }
            Action::WriteLedger {
                version,
                stamp,
                payload,
                timeout,
            } => self.write_ledger(index, version, stamp, payload.to_vec(), timeout),
            Action::ListAfresh => {
                self.nodes[index].watches_the_future = false;
                self.sync_soon(index);
            }
            Action::FellBehind => self.fell_behind.push(self.time),
            Action::Refresh { round } => self.refresh(index, life, round),
            Action::Call(call) => self.call_executor(index, call),
            Action::Probe {
                job,
                ticket,
                idle,
                candidates,
            } => {
                let found = candidates
                    .into_iter()
                    .find(|target| self.passes_probe(target, &job, idle));
                self.tell(index, life, 5, move |node, _| {
                    node.replica().engine.probed(job.key, ticket, found)
                });
            }
            Action::File(filing) => self.file(index, *filing),
            Action::PassEnded(..) => self.write_endings(index),
            Action::Record(record) => self.records.push(record),
            Action::EndpointDown(_) => {
                self.in_process(index, life, 500, move |world| world.sync_soon(index))
            }
            Action::Leading { ledger_lost, .. } => {
                self.ledger_losses.extend(ledger_lost.then_some(self.time))
            }
            Action::LedgerUnreadable(error) => panic!("{error}"),
            Action::Waiting(_)
            | Action::LateChanged(_)
            | Action::RequestChanged(_)
            | Action::RegistryChanged(_) => {}
        }
    }

    fn write_ledger(
        &mut self,
        index: usize,
        expected: Option<String>,
        stamp: Stamp,
        payload: Vec<u8>,
        timeout: Millis,
    ) {
        let times = (self.api.write_delay, timeout);
        let is_lied_to = self.sabotage == Some(Sabotage::CommitBeforeSend) && stamp.sequence > 0;
        let is_unchecked = is_lied_to || self.sabotage == Some(Sabotage::TermCheck);
        let write = move |world: &mut World| {
            let current = world
                .api
                .ledger
                .as_ref()
                .map(|ledger| ledger.version.clone());
            let written = world.api.swap(
                current.clone(),
                if is_unchecked { current } else { expected },
            );
            if let Written::Stored(version) = written.clone() {
                world.api.commits.push((world.time, payload.len()));
                world.api.ledger = Some(Stored {
                    version,
                    stamp,
                    format: LEDGER_FORMAT,
                    payload,
                });
            }
            written
        };
        if is_lied_to {
            self.tell(index, self.nodes[index].life, 0, |node, now| {
                node.replica()
                    .ledger_written(now, Written::Stored(String::new()))
            });
            return self.call_api(index, times, write, |_, _, _| {});
        }
        self.call_api(index, times, write, |node, now, got| {
            node.replica()
                .ledger_written(now, got.unwrap_or(Written::Unknown))
        });
    }

    fn check_clock(&mut self, index: usize, life: u64) {
        self.tell(index, life, 1, |node, now| {
            let server = now.wall - node.skew;
            node.replica().server_time(now, server);
        });
        self.vouch_for_watches(index);
        self.in_process(index, life, 5000, move |world| {
            world.check_clock(index, life)
        });
    }
}
