//! Ticks the scheduler and carries out its actions.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use xxl_scheduler::{Action, Call, Millis, Record};

use crate::operator::{Operator, now};
use crate::{dispatch, leader_objects, status};

/// Tokio's timers are up to this late, so the last stretch before a second begins is slept on the thread.
const TIMER_SLACK: Millis = 2;
/// Calls that are gathered for sidecars while a slot is still being worked through.
const GATHERED: usize = 20_000;
const RECORDS_AT_ONCE: usize = 256;

pub async fn run(operator: Arc<Operator>) {
    let (mut was_leading, mut for_sidecars) = (false, Vec::new());
    loop {
        let (actions, pause, is_leading, ticked) = {
            let (state, now) = (&mut *operator.state.lock(), now());
            let (actions, pause) = state.replica.tick(now);
            // Under the same hold of the lock, since a request's progress shows from here on.
            for action in &actions {
                if let Action::Record(record) = action {
                    state.note_trigger_record(record);
                }
            }
            let replica = &state.replica;
            operator.may_send_until.store(replica.deadline().unwrap_or(Millis::MIN), Relaxed);
            (actions, pause, replica.is_leading(now), now)
        };
        if is_leading != std::mem::replace(&mut was_leading, is_leading) {
            tracing::info!(is_leading, "leadership changed");
            operator.progress.send_replace(());
        }
        perform(&operator, actions, &mut for_sidecars);
        if pause > 0 || for_sidecars.len() >= GATHERED {
            dispatch::submit(&operator, std::mem::take(&mut for_sidecars));
        } else if !for_sidecars.is_empty() {
            operator.links.answers.note_burst(ticked, 0);
        }
        match pause {
            0 => tokio::task::yield_now().await,
            _ => rest(&operator, ticked.wall + pause, pause).await,
        }
    }
}

/// Until this wall-clock time or the next change, and at most `longest` whatever the clock does.
async fn rest(operator: &Operator, until: Millis, longest: Millis) {
    let slack = if until % 1000 == 0 { TIMER_SLACK } else { 0 };
    let coarse = Duration::from_millis((until - now().wall - slack).clamp(0, longest).unsigned_abs());
    let is_time = (coarse.is_zero() && slack > 0) || tokio::time::timeout(coarse, operator.changed.notified()).await.is_err();
    if is_time && slack > 0 {
        let left = (UNIX_EPOCH + Duration::from_millis(until.unsigned_abs())).duration_since(SystemTime::now());
        std::thread::sleep(left.unwrap_or_default().min(Duration::from_millis(TIMER_SLACK.unsigned_abs())));
    }
}

fn perform(operator: &Arc<Operator>, actions: Vec<Action>, for_sidecars: &mut Vec<Call>) {
    let (mut calls, mut records) = (Vec::new(), Vec::new());
    for action in actions {
        match action {
            Action::Call(call) if call.target.instance.is_some() => for_sidecars.push(call),
            Action::Call(call) => calls.push(call),
            Action::Record(record) => {
                records.push(record);
                if records.len() == RECORDS_AT_ONCE {
                    publish(operator, std::mem::take(&mut records));
                }
            }
            Action::Probe { job, ticket, idle, candidates } => {
                tokio::spawn(dispatch::probe(operator.clone(), job, ticket, idle, candidates));
            }
            Action::ReadLease => drop(tokio::spawn(leader_objects::read_lease(operator.clone()))),
            Action::WriteLease { version, hold } => {
                drop(tokio::spawn(leader_objects::write_lease(operator.clone(), version, hold)))
            }
            Action::ReadLedger => drop(tokio::spawn(leader_objects::read_ledger(operator.clone()))),
            Action::WriteLedger { version, stamp, payload } => {
                tokio::spawn(leader_objects::write_ledger(operator.clone(), version, stamp, payload));
            }
            Action::Refresh { round } => crate::watch::refresh(operator, round),
            Action::RequestChanged(key) => {
                operator.state.lock().statuses.push(status::Subject::Trigger(key), status::Need::Prompt)
            }
            Action::Waiting(key) => operator.state.lock().statuses.push(status::Subject::Job(key), status::Need::Routine),
            Action::LateChanged(key) => operator.state.lock().note_lateness(key),
            Action::RegistryChanged(executor) => operator.rediscover(&executor),
            Action::EndpointDown(target) => operator.links.mark_down(operator, &target),
            Action::Leading { term, ledger_lost } => begin_leading(operator, term, ledger_lost),
            Action::LedgerUnreadable(error) => {
                tracing::error!("cannot lead, because the ledger cannot be read: {error}");
                operator.events.about_lease(operator, "LedgerUnreadable", format!("The ledger cannot be read: {error}"), true);
            }
        }
    }
    dispatch::submit(operator, calls);
    publish(operator, records);
}

fn begin_leading(operator: &Operator, term: u64, ledger_lost: bool) {
    operator.metrics.leader_changes.inc();
    let (identity, predecessor) = operator.change(|state, now| {
        state.observe_containers(now);
        state.review_every_status();
        (state.replica.identity().to_owned(), state.replica.predecessor().cloned())
    });
    operator.metrics.count_dropped_history(operator.history.begin_term(&identity, term, predecessor.as_ref()));
    operator.events.about_lease(operator, "LeaderElected", format!("{identity} leads, in term {term}"), false);
    if ledger_lost {
        let message = "The ledger was missing. Schedules restart from now; due times since the last commit were not fired, \
                       and runs that were open are no longer followed";
        tracing::error!("{message}");
        operator.events.about_lease(operator, "LedgerLost", message.to_owned(), true);
    }
}

fn publish(operator: &Operator, records: Vec<Record>) {
    if records.is_empty() {
        return;
    }
    for Record { job, outcome, corrects, .. } in
        records.iter().filter(|record| !record.replayed && record.outcome.phase.is_over())
    {
        let (namespace, name, phase) = (&*job.namespace, &*job.name, outcome.phase.name());
        if corrects.is_some() {
            tracing::info!(namespace, job = name, run = outcome.id, due = outcome.due, phase, "a result came late");
            continue;
        }
        operator.metrics.count_run(outcome);
        if outcome.phase.is_failure() {
            let (reason, detail) = (&*outcome.reason, &outcome.message);
            tracing::warn!(namespace, job = name, run = outcome.id, due = outcome.due, phase, reason, detail, "run ended");
        } else {
            tracing::debug!(namespace, job = name, run = outcome.id, due = outcome.due, phase, "run ended");
        }
    }
    {
        let mut state = operator.state.lock();
        records.iter().for_each(|record| state.note_job_record(record));
    }
    operator.metrics.count_dropped_history(operator.history.take(records));
}
