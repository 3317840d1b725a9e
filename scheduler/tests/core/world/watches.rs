//! What a replica's watches bring it, and the statuses that it writes.

use std::sync::Arc;

use xxl_scheduler::*;

use super::sheets::unlinked;
use super::{Node, Sabotage, World};

/// As it is read back from the status.
fn next_start(summary: &Summary) -> Option<Second> {
    let unshown = summary.will_miss.then_some(Second::MIN);
    summary.next_fire.or(unshown)
}

impl World {
    /// As when the API server ends a watch at its timeout.
    pub(super) fn vouch_for_watches(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        let now = node.now(self.time);
        let is_cut_off = node
            .blind_until
            .max(node.watch_dead_until)
            .max(node.cannot_hear_api_until)
            > self.time;
        if !is_cut_off && !node.is_sync_pending && node.replica().watch_lag(now).is_some() {
            node.replica().watched_through(now.mono);
        }
    }

    pub(super) fn refresh(&mut self, index: usize, life: u64, round: u64) {
        let node = &self.nodes[index];
        let wait = node
            .cannot_reach_api_until
            .max(node.cannot_hear_api_until)
            .max(node.blind_until)
            .max(self.api.stalled_until)
            - self.time;
        let delay = wait.max(0) + self.latency();
        self.tell(index, life, delay, move |node, _| {
            node.fresh_round = node.fresh_round.max(Some(round))
        });
    }

    pub fn notify_watches(&mut self) {
        (0..self.nodes.len()).for_each(|index| self.sync_soon(index));
    }

    pub(super) fn sync_soon(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if !std::mem::replace(&mut node.is_sync_pending, true) {
            let (life, delay) = (
                node.life,
                (node.watch_dead_until.max(node.cannot_hear_api_until) - self.time).max(2),
            );
            self.in_process(index, life, delay, move |world| {
                world.nodes[index].is_sync_pending = false;
                world.sync(index);
                world.tick(index);
            });
        }
    }

    /// What the watches do. Changes that come close together are seen as one, as after a relist.
    pub(super) fn sync(&mut self, index: usize) {
        let now = self.nodes[index].now(self.time);
        let (executors, api) = (self.endpoints(), &self.api);
        let Node {
            replica: Some(replica),
            jobs,
            requests,
            sheets,
            blind_until,
            watches_the_future: false,
            ..
        } = &mut self.nodes[index]
        else {
            return;
        };
        replica.lease_watched(now, api.lease.clone());
        if *blind_until > self.time {
            return;
        }
        replica.watched_through(now.mono);
        let engine = &mut replica.engine;
        executors.into_iter().for_each(|(name, endpoints)| {
            engine.set_executor(
                &name,
                api.is_suspended,
                Some(endpoints).filter(|_| !self.are_pods_unlisted),
            )
        });
        let container_of = |target: &Target| {
            self.executors
                .iter()
                .find_map(|executor| executor.container_of(target))
        };
        engine.observe_containers(now, |target| {
            container_of(target).unwrap_or(Container::Unseen)
        });
        for (key, stored) in &api.jobs {
            let edition = (stored.job.generation, stored.job.handled_at);
            match jobs.insert(*key, (stored.version, edition)) {
                Some((version, _)) if version == stored.version => {}
                Some((_, known)) if known == edition => engine.set_shown(*key, stored.shown),
                _ => {
                    let mut job = Job::clone(&stored.job);
                    job.shown_next_start = stored.next_start;
                    match self.sabotage {
                        Some(Sabotage::Hold) => job.is_held = false,
                        Some(Sabotage::StepOrder) => job.plan = job.plan.as_deref().map(unlinked),
                        _ => {}
                    }
                    engine.set_job(now, job.into(), stored.shown)
                }
            }
        }
        jobs.extract_if(.., |key, _| !api.jobs.contains_key(key))
            .for_each(|(key, _)| engine.remove_job(now, key));
        for (pool, limit) in &api.pools {
            let slack = usize::from(self.sabotage == Some(Sabotage::PoolLimit));
            engine.set_pool(pool, Some(limit + slack));
        }
        for (executor, windows) in &api.windows {
            if self.sabotage != Some(Sabotage::Window) {
                engine.set_windows(executor, windows.clone());
            }
        }
        for sheet in api.sheets.values() {
            let known = sheets.insert(sheet.key, sheet.clone());
            if known.is_none_or(|known| !Arc::ptr_eq(&known, sheet)) {
                engine.set_sheet(sheet.clone());
            }
        }
        sheets
            .extract_if(.., |_, sheet| !api.sheets.contains_key(&sheet.name))
            .for_each(|(key, _)| engine.remove_sheet(key));
        let pending = api.requests.values().filter(|(_, status)| status.is_none());
        pending
            .filter(|(request, _)| requests.insert(request.key))
            .for_each(|(request, _)| engine.set_request(request.clone()));
        let is_over = |key: &u64| {
            api.requests
                .get(key)
                .is_none_or(|(_, status)| status.is_some())
        };
        requests
            .extract_if(.., is_over)
            .for_each(|key| engine.remove_request(key));
    }

    pub(super) fn write_statuses(&mut self, index: usize, life: u64) {
        let pause = self.random.i64(300..900);
        self.in_process(index, life, pause, move |world| {
            world.write_statuses(index, life)
        });
        self.write_endings(index);
        let node = &self.nodes[index];
        let Some(replica) = node.replica.as_ref().filter(|_| node.is_leading(self.time)) else {
            return;
        };
        let now = node.now(self.time);
        let (mut marks, mut annotations) = (Vec::new(), Vec::new());
        for (key, (version, _)) in &node.jobs {
            let Some(summary) = replica.engine.summary(now, *key) else {
                continue;
            };
            annotations.extend(summary.handled_at.map(|time| (*key, time)));
            let is_stale = self.api.jobs.get(key).is_some_and(|stored| {
                (stored.shown, stored.next_start) != (Some(summary.mark), next_start(&summary))
            });
            if is_stale && marks.len() < 50 {
                marks.push((*key, *version, summary));
            }
        }
        let progress = node
            .requests
            .iter()
            .filter(|key| !node.sheets.contains_key(key))
            .filter_map(|key| Some((*key, replica.engine.progress(*key)?.clone())));
        let finished: Vec<_> = progress
            .filter(|(_, progress)| progress.finished >= progress.triggers)
            .collect();
        if marks.is_empty() && finished.is_empty() && annotations.is_empty() {
            return;
        }
        let write = move |world: &mut World| {
            for (key, version, summary) in marks {
                let next = world.api.next_version();
                if let Some(stored) = world
                    .api
                    .jobs
                    .get_mut(&key)
                    .filter(|stored| stored.version == version)
                {
                    (stored.shown, stored.version) = (Some(summary.mark), next);
                    stored.next_start = next_start(&summary);
                }
            }
            for (key, time) in annotations {
                let next = world.api.next_version();
                if let Some(stored) = world.api.jobs.get_mut(&key) {
                    (Arc::make_mut(&mut stored.job).handled_at, stored.version) =
                        (Some(time), next);
                }
            }
            for (key, progress) in finished {
                world
                    .api
                    .requests
                    .entry(key)
                    .and_modify(|(_, status)| *status = status.take().or(Some(progress)));
            }
            world.notify_watches();
        };
        self.call_api(index, (self.api.write_delay, 5000), write, |_, _, _| {});
    }
}
