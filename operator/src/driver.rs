//! Ticks the scheduler and carries out its actions.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use xxl_scheduler::{Action, Millis, Record};

use crate::operator::{Operator, now};
use crate::{dispatch, leader_objects, status};

pub async fn run(operator: Arc<Operator>) {
    let mut was_leading = false;
    loop {
        let (actions, pause, is_leading) = {
            let (replica, now) = (&mut operator.state.lock().replica, now());
            let (actions, pause) = replica.tick(now);
            operator.may_send_until.store(replica.deadline().unwrap_or(Millis::MIN), Relaxed);
            (actions, pause, replica.is_leading(now))
        };
        let wake_at = tokio::time::Instant::now() + Duration::from_millis(pause.unsigned_abs());
        if is_leading != std::mem::replace(&mut was_leading, is_leading) {
            tracing::info!(is_leading, "leadership changed");
            operator.progress.send_replace(());
        }
        perform(&operator, actions);
        if pause == 0 {
            tokio::task::yield_now().await;
        } else {
            let _ = tokio::time::timeout_at(wake_at, operator.changed.notified()).await;
        }
    }
}

fn perform(operator: &Arc<Operator>, actions: Vec<Action>) {
    let (mut calls, mut records) = (Vec::new(), Vec::new());
    for action in actions {
        match action {
            Action::Call(call) => calls.push(call),
            Action::Record(record) => records.push(record),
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
    let identity = operator.change(|state, now| {
        state.bury_runs(now);
        state.review_every_status();
        state.replica.identity().to_owned()
    });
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
    for Record { job, outcome, .. } in records.iter().filter(|record| !record.replayed && record.outcome.phase.is_over()) {
        operator.metrics.count_run(outcome);
        let (namespace, name, phase) = (&*job.namespace, &*job.name, outcome.phase.name());
        if outcome.phase.is_failure() {
            let (reason, detail) = (&*outcome.reason, &outcome.message);
            tracing::warn!(namespace, job = name, run = outcome.id, due = outcome.due, phase, reason, detail, "run ended");
        } else {
            tracing::debug!(namespace, job = name, run = outcome.id, due = outcome.due, phase, "run ended");
        }
    }
    {
        let mut state = operator.state.lock();
        records.iter().for_each(|record| state.note_record(record));
    }
    let dropped = operator.history.take(records);
    operator.metrics.dropped.with_label_values(&["history"]).inc_by(dropped as u64);
}
