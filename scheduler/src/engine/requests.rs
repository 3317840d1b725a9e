//! XxlTriggers. The ledger keeps each from its admission until its final status is stored, so it runs once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Engine, limits};
use crate::{Action, Backfill, Job, JobKey, Millis, Name, Now, Origin, Outcome, Phase, Progress, Request, Second};

impl Engine {
    /// Adds a request that has no final status.
    pub fn set_request(&mut self, request: Arc<Request>) {
        if self.leading && !self.lead.ledger.requests.contains_key(&request.key) {
            self.lead.unadmitted.insert((request.created, request.key));
            self.lead.chores_at = Millis::MIN;
        }
        self.requests.insert(request.key, request);
    }

    /// Forgets a request that was deleted or shows its final status.
    pub fn remove_request(&mut self, key: u64) {
        let Some(request) = self.requests.remove(&key) else { return };
        self.keep_terms_without(&request);
        self.lead.unadmitted.remove(&(request.created, key));
        self.lead.jobless_since.remove(&key);
        self.lead.progress_commits.remove(&key);
        self.lead.ledger.requests.remove(&key);
        if let Some(job) = self.names.get(&(request.namespace.clone(), request.job.clone())).filter(|_| self.leading) {
            self.touch(*job);
        }
    }

    /// A request's progress, once that is committed.
    pub fn progress(&self, key: u64) -> Option<&Progress> {
        // Its outcomes come out first, so that a final status lacks none of its runs.
        if self.actions.iter().any(|action| matches!(action, Action::RequestChanged(changed) if *changed == key)) {
            return None;
        }
        let is_committed = self.lead.progress_commits.get(&key).is_none_or(|commit| *commit <= self.committed);
        self.lead.ledger.requests.get(&key).filter(|_| is_committed)
    }

    pub(super) fn inherit_requests(&mut self, ledger_lost: bool) {
        self.lead.ledger.requests.retain(|key, _| self.requests.contains_key(key));
        let mut open = FxHashMap::<u64, u32>::default();
        for key in self.lead.ledger.queues.values().flatten().filter_map(|trigger| trigger.origin.request()) {
            *open.entry(key).or_default() += 1;
        }
        for request in self.requests.values().cloned().collect::<Vec<_>>() {
            match self.lead.ledger.requests.get(&request.key) {
                Some(progress) if progress.finished < progress.triggers && !open.contains_key(&request.key) => {
                    self.refuse(request.key, Phase::Unconfirmed, "JobDeleted", "the job was deleted during the run".into());
                }
                Some(_) => self.actions.push(Action::RequestChanged(request.key)),
                None if ledger_lost && request.ended.is_none() => {
                    let message = "the ledger was deleted, so this may have run already; check, then create a new XxlTrigger";
                    self.refuse(request.key, Phase::Unconfirmed, "LedgerLost", message.into());
                }
                None => drop(self.lead.unadmitted.insert((request.created, request.key))),
            }
        }
    }

    pub(super) fn admit_requests(&mut self, now: Now) {
        if self.lead.unadmitted.is_empty() {
            return;
        }
        let mut under_way = FxHashMap::<Name, usize>::default();
        for request in self.lead.ledger.requests.keys().filter_map(|key| self.requests.get(key)) {
            *under_way.entry(request.namespace.clone()).or_default() += 1;
        }
        for (created, key) in std::mem::take(&mut self.lead.unadmitted) {
            let Some(request) = self.requests.get(&key).cloned() else { continue };
            let count = under_way.entry(request.namespace.clone()).or_default();
            if *count < limits::REQUESTS_PER_NAMESPACE && self.admit(now, &request) {
                *count += 1;
            } else {
                self.lead.unadmitted.insert((created, key));
            }
        }
    }

    /// False if the request must wait.
    fn admit(&mut self, now: Now, request: &Request) -> bool {
        if let Some(phase) = request.ended {
            let message = "this is a copy of a request that has ended, as its annotation shows; to run the job, create another";
            self.refuse(request.key, phase, "AlreadyEnded", message.into());
            return true;
        }
        let named = self.names.get(&(request.namespace.clone(), request.job.clone()));
        let job = match named.and_then(|key| self.jobs.get(key)).map(|entry| entry.job.clone()) {
            Some(job) if job.ready => job,
            found => {
                let since = *self.lead.jobless_since.entry(request.key).or_insert(now.mono);
                let (reason, problem) =
                    if found.is_some() { ("JobNotReady", "is not Ready") } else { ("JobNotFound", "does not exist") };
                let gave_up = now.mono - since >= limits::REQUEST_PATIENCE;
                if gave_up {
                    self.refuse(request.key, Phase::Failed, reason, format!("spec.job: XxlJob {} {problem}", request.job));
                }
                return gave_up;
            }
        };
        let queue = self.lead.ledger.queues.get(&job.key).into_iter().flatten();
        let requested = queue.filter(|trigger| trigger.origin.request().is_some()).count();
        let fits = |count: usize| requested + count <= limits::BACKFILL && self.has_room(&job.namespace, count);
        if !fits(1) {
            return false;
        }
        let (origin, times) = match request.backfill.as_ref().map(|range| backfill_times(now, &job, range)) {
            None => (Origin::Manual(request.key), vec![now.second()]),
            Some(Ok(times)) => (Origin::Backfill(request.key), times),
            Some(Err(message)) => {
                self.refuse(request.key, Phase::Failed, "InvalidBackfill", format!("spec.backfill: {message}"));
                return true;
            }
        };
        if !fits(times.len()) {
            return false;
        }
        self.set_progress(request.key, Progress { triggers: times.len() as u32, ..Progress::default() });
        times.into_iter().for_each(|due| self.enqueue(now, &job, origin, due, now.wall));
        true
    }

    fn refuse(&mut self, key: u64, worst: Phase, reason: &str, message: String) {
        self.set_progress(key, Progress { worst, reason: reason.to_owned(), message, ..Progress::default() });
    }

    pub(super) fn note_progress(&mut self, outcome: &Outcome) {
        let Some(key) = outcome.origin.request().filter(|_| !outcome.retrying) else { return };
        let Some(mut progress) = self.lead.ledger.requests.get(&key).cloned() else { return };
        if outcome.phase > progress.worst {
            let message = &outcome.message[..outcome.message.floor_char_boundary(limits::RECENT_MESSAGE)];
            (progress.worst, progress.reason, progress.message) = (outcome.phase, outcome.reason.to_string(), message.to_owned());
            progress.said.clone_from(&outcome.said);
        }
        if let Some((phase, _)) = outcome.verdict {
            progress.finished += 1;
            progress.succeeded += u32::from(phase == Phase::Succeeded);
        }
        self.set_progress(key, progress);
    }

    /// For a late result of a request that has no final status yet.
    pub(super) fn correct_progress(&mut self, outcome: &Outcome) {
        let Some(key) = outcome.origin.request().filter(|_| !outcome.retrying) else { return };
        let Some(mut progress) = self.lead.ledger.requests.get(&key).cloned() else { return };
        progress.succeeded += u32::from(matches!(outcome.verdict, Some((Phase::Succeeded, _))));
        let is_all_well = progress.succeeded == progress.finished
            && outcome.phase == Phase::Succeeded
            && !self.has_spoilt_trigger(outcome.job, key);
        if is_all_well || (progress.triggers == 1 && outcome.verdict.is_some()) {
            (progress.worst, progress.reason) = (outcome.phase, outcome.reason.to_string());
            (progress.message, progress.said) = (outcome.message.clone(), outcome.said.clone());
        }
        self.set_progress(key, progress);
    }

    fn has_spoilt_trigger(&self, job: JobKey, request: u64) -> bool {
        let mut queue = self.lead.ledger.queues.get(&job).into_iter().flatten();
        queue.any(|trigger| trigger.origin.request() == Some(request) && trigger.unsuccessful > 0)
    }

    fn set_progress(&mut self, key: u64, progress: Progress) {
        self.lead.ledger.requests.insert(key, progress);
        self.lead.dirty = true;
        self.lead.progress_commits.insert(key, self.covering_commit());
        self.lead.after_next_commit.push(Action::RequestChanged(key));
    }
}

fn backfill_times(now: Now, job: &Job, Backfill { from, to, except }: &Backfill) -> Result<Vec<Second>, String> {
    let schedule = job.schedule.as_ref().filter(|schedule| schedule.delay().is_none());
    let schedule = schedule.ok_or("the job has no cron, fixedRate or at schedule to take due times from")?;
    let times: Vec<_> = schedule.working_times(from - 1).take_while(|due| due <= to).take(limits::BACKFILL + 1).collect();
    match times.last() {
        None => Err("the job has no due time in that range".into()),
        Some(_) if times.len() > limits::BACKFILL => Err(format!("the range has over {} due times; split it", limits::BACKFILL)),
        Some(last) if *last > now.second() => Err("the range has due times in the future; move `to` back".into()),
        Some(_) if times.iter().all(|due| except.contains(due)) => Err("`except` leaves no due time in that range".into()),
        Some(_) => Ok(times.into_iter().filter(|due| !except.contains(due)).collect()),
    }
}
