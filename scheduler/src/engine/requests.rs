//! XxlTriggers. The ledger keeps each from its admission until its final status is stored, so it
//! runs once.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Engine;
use crate::{
    Action, Backfill, Job, Mono, Name, Now, Origin, Outcome, Phase, Progress, Request, RequestKey,
    Second, limits,
};

enum Admission {
    Wait,
    /// It ends with this phase, reason and message, and runs nothing.
    Refuse(Phase, &'static str, String),
    Open(Arc<Job>, Origin, Vec<Second>),
}

impl Engine {
    /// Adds a request that has no final status.
    pub fn set_request(&mut self, request: Arc<Request>) {
        self.requests.insert(request.clone());
        if self.is_leading && !self.lead.ledger.requests.contains_key(&request.key) {
            self.requests.await_admission(&request);
            self.lead.chores_at = Mono::MIN;
        }
    }

    /// Forgets a request that was deleted or shows its final status.
    pub fn remove_request(&mut self, key: RequestKey) {
        let Some(request) = self.requests.remove(key) else {
            return;
        };
        self.lead.ledger.requests.remove(&key);
        if self.is_leading
            && let Some(job) = self
                .catalog
                .named(&request.namespace, &request.job)
                .map(|job| job.key)
        {
            self.keep_terms_without(job, &request);
            self.lead.agenda.touch(job);
        }
    }

    /// A request's progress, once that is committed.
    pub fn progress(&self, key: RequestKey) -> Option<&Progress> {
        // Its outcomes come out first, so that a final status lacks none of its runs.
        let has_unpublished_news = self
            .actions
            .iter()
            .any(|action| matches!(action, Action::RequestChanged(changed) if *changed == key));
        if has_unpublished_news || !self.commits.has_landed(self.requests.commit_of(key)) {
            return None;
        }
        self.lead.ledger.requests.get(&key)
    }

    pub(super) fn inherit_requests(&mut self, ledger_lost: bool) {
        let triggers = self.lead.ledger.queues.values().flatten();
        let open: FxHashSet<_> = triggers
            .filter_map(|trigger| trigger.origin.request())
            .collect();
        for request in self.requests.all() {
            match self.lead.ledger.requests.get(&request.key) {
                Some(progress)
                    if progress.finished < progress.triggers && !open.contains(&request.key) =>
                {
                    self.refuse(
                        request.key,
                        Phase::Unconfirmed,
                        "JobDeleted",
                        "the job was deleted during the run".into(),
                    );
                }
                Some(_) => self.actions.push(Action::RequestChanged(request.key)),
                None if ledger_lost && request.ended.is_none() => {
                    let message = "the ledger was deleted, so this may have run already; check, then create a new XxlTrigger";
                    self.refuse(
                        request.key,
                        Phase::Unconfirmed,
                        "LedgerLost",
                        message.into(),
                    );
                }
                None => self.requests.await_admission(&request),
            }
        }
    }

    pub(super) fn admit_requests(&mut self, now: Now) {
        if self.requests.unadmitted_count() == 0 {
            return;
        }
        let mut under_way = FxHashMap::<Name, usize>::default();
        for request in self
            .lead
            .ledger
            .requests
            .keys()
            .filter_map(|key| self.requests.get(*key))
        {
            *under_way.entry(request.namespace.clone()).or_default() += 1;
        }
        for request in self.requests.unadmitted() {
            let count = under_way.entry(request.namespace.clone()).or_default();
            if *count >= limits::REQUESTS_PER_NAMESPACE {
                continue;
            }
            match self.admission(now, &request) {
                Admission::Wait => continue,
                Admission::Refuse(phase, reason, message) => {
                    self.refuse(request.key, phase, reason, message)
                }
                Admission::Open(job, origin, times) => {
                    self.set_progress(
                        request.key,
                        Progress {
                            triggers: times.len() as u32,
                            ..Progress::default()
                        },
                    );
                    for due in times {
                        self.enqueue(now, &job, origin, due, now.wall);
                    }
                }
            }
            *count += 1;
            self.requests.note_admitted(&request);
        }
    }

    fn admission(&mut self, now: Now, request: &Request) -> Admission {
        if let Some(phase) = request.ended {
            let message = "this is a copy of a request that has ended, as its annotation shows; to run the job, create another";
            return Admission::Refuse(phase, "AlreadyEnded", message.into());
        }
        let job = match self.catalog.named(&request.namespace, &request.job) {
            Some(job) if job.ready => job.clone(),
            Some(_) => return self.without_job(now, request, "JobNotReady", "is not Ready"),
            None => return self.without_job(now, request, "JobNotFound", "does not exist"),
        };
        let requested = self
            .lead
            .ledger
            .triggers_of(job.key)
            .filter(|trigger| trigger.origin.request().is_some())
            .count();
        let fits = |count: usize| {
            requested + count <= limits::BACKFILL
                && self.lead.capacity.has_room(&job.namespace, count)
        };
        if !fits(1) {
            return Admission::Wait;
        }
        let Some(range) = &request.backfill else {
            return Admission::Open(job, Origin::Manual(request.key), vec![now.second()]);
        };
        match backfill_times(now, &job, range) {
            Ok(times) if fits(times.len()) => {
                Admission::Open(job, Origin::Backfill(request.key), times)
            }
            Ok(_) => Admission::Wait,
            Err(problem) => Admission::Refuse(
                Phase::Failed,
                "InvalidBackfill",
                format!("spec.backfill: {problem}"),
            ),
        }
    }

    fn without_job(
        &mut self,
        now: Now,
        request: &Request,
        reason: &'static str,
        problem: &str,
    ) -> Admission {
        let since = self.requests.note_jobless(request.key, now.mono);
        if now.mono - since < limits::REQUEST_PATIENCE {
            return Admission::Wait;
        }
        Admission::Refuse(
            Phase::Failed,
            reason,
            format!("spec.job: XxlJob {} {problem}", request.job),
        )
    }

    fn refuse(&mut self, key: RequestKey, worst: Phase, reason: &str, message: String) {
        self.set_progress(
            key,
            Progress {
                worst,
                reason: reason.to_owned(),
                message,
                ..Progress::default()
            },
        );
    }

    /// The request that this is the last attempt for, if that has no final status yet.
    fn progress_before(&self, outcome: &Outcome) -> Option<(RequestKey, Progress)> {
        if outcome.retrying {
            return None;
        }
        let key = outcome.origin.request()?;
        Some((key, self.lead.ledger.requests.get(&key)?.clone()))
    }

    pub(super) fn note_progress(&mut self, outcome: &Outcome) {
        let Some((key, mut progress)) = self.progress_before(outcome) else {
            return;
        };
        if outcome.phase > progress.worst {
            take_cause(&mut progress, outcome);
        }
        progress.finished += u32::from(outcome.verdict.is_some());
        progress.succeeded += u32::from(outcome.completes_trigger());
        self.set_progress(key, progress);
    }

    /// For a late result.
    pub(super) fn correct_progress(&mut self, outcome: &Outcome) {
        let Some((key, mut progress)) = self.progress_before(outcome) else {
            return;
        };
        progress.succeeded += u32::from(outcome.completes_trigger());
        let has_spoilt_trigger = self
            .lead
            .ledger
            .triggers_of(outcome.job)
            .any(|trigger| trigger.origin.request() == Some(key) && trigger.unsuccessful > 0);
        let is_all_well = progress.succeeded == progress.finished
            && outcome.phase == Phase::Succeeded
            && !has_spoilt_trigger;
        let decides_alone = progress.triggers == 1 && outcome.verdict.is_some();
        if is_all_well || decides_alone {
            take_cause(&mut progress, outcome);
        }
        self.set_progress(key, progress);
    }

    fn set_progress(&mut self, key: RequestKey, progress: Progress) {
        debug_assert!(
            progress.succeeded <= progress.finished && progress.finished <= progress.triggers
        );
        self.lead.ledger.requests.insert(key, progress);
        self.requests.note_progress(key, self.commits.note_change());
        self.commits.after_next(Action::RequestChanged(key));
    }
}

fn take_cause(progress: &mut Progress, outcome: &Outcome) {
    progress.worst = outcome.phase;
    progress.reason = outcome.reason.to_string();
    progress.message = crate::ledger::brief(outcome).message;
    progress.said.clone_from(&outcome.said);
}

fn backfill_times(
    now: Now,
    job: &Job,
    Backfill { from, to, except }: &Backfill,
) -> Result<Vec<Second>, String> {
    let schedule = job
        .schedule
        .as_ref()
        .filter(|schedule| schedule.delay().is_none());
    let schedule =
        schedule.ok_or("the job has no cron, fixedRate or at schedule to take due times from")?;
    let times: Vec<_> = schedule
        .working_times(*from - 1)
        .take_while(|due| due <= to)
        .take(limits::BACKFILL + 1)
        .collect();
    match times.last() {
        None => Err("the job has no due time in that range".into()),
        Some(_) if times.len() > limits::BACKFILL => Err(format!(
            "the range has over {} due times; split it",
            limits::BACKFILL
        )),
        Some(last) if *last > now.second() => {
            Err("the range has due times in the future; move `to` back".into())
        }
        Some(_) if times.iter().all(|due| except.contains(due)) => {
            Err("`except` leaves no due time in that range".into())
        }
        Some(_) => Ok(times
            .into_iter()
            .filter(|due| !except.contains(due))
            .collect()),
    }
}
