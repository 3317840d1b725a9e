//! One endpoint's queue of calls and the workers that make them, so that a slow endpoint holds up only its own.
//!
//! A run has one call at a time, so the ledger's limit on open runs bounds the queues.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use xxl_protocol::client::{CallError, json};
use xxl_protocol::extension::{self, IdBatch, RunBatch};
use xxl_protocol::{JobRequest, Reply};
use xxl_scheduler::{Answer, Call, CallKind, Millis, Task};

use super::link::Link;
use super::wire;
use crate::operator::{Operator, now};

const STOCK_WORKERS: usize = 32;
const SIDECAR_WORKERS: usize = 4;
const BATCH_CALLS: usize = 10_000;
const BATCH_BYTES: usize = 1 << 20;
/// A send that has waited this long goes back to the scheduler, for another endpoint.
const LONGEST_WAIT: Millis = 10_000;

#[derive(Default)]
pub struct Lane(Mutex<Queues>);

#[derive(Default)]
struct Queues {
    /// These go first.
    sends: VecDeque<Call>,
    questions: VecDeque<Call>,
    workers: usize,
}

impl Lane {
    pub fn depth(&self) -> usize {
        let queues = self.0.lock();
        queues.sends.len() + queues.questions.len()
    }

    /// One call to a stock executor, or like calls to one sidecar. None ends the worker.
    fn next_batch(&self) -> Vec<Call> {
        let Queues { sends, questions, workers } = &mut *self.0.lock();
        let queue = if sends.is_empty() { questions } else { sends };
        let Some(first) = queue.front() else {
            *workers -= 1;
            return Vec::new();
        };
        let mut bytes = 0;
        let alike = queue.iter().skip(1).take(BATCH_CALLS - 1).take_while(|call| {
            bytes += size_of(call);
            let is_same_kind = std::mem::discriminant(&call.kind) == std::mem::discriminant(&first.kind);
            first.target.instance.is_some()
                && call.target.instance == first.target.instance
                && is_same_kind
                && bytes < BATCH_BYTES
        });
        let count = 1 + alike.count();
        queue.drain(..count).collect()
    }
}

fn size_of(call: &Call) -> usize {
    let CallKind::Send(order) = &call.kind else { return 0 };
    order.params.len() + if let Task::Script(script) = &call.job.task { script.source.len() } else { 0 }
}

pub fn enqueue(operator: &Arc<Operator>, link: &Arc<Link>, calls: Vec<Call>) {
    let Queues { sends, questions, workers } = &mut *link.lane.0.lock();
    let (wanted, limit) = match calls.first().and_then(|call| call.target.instance) {
        Some(_) => (1, SIDECAR_WORKERS),
        None => (calls.len(), STOCK_WORKERS),
    };
    for call in calls {
        if matches!(call.kind, CallKind::Send(_)) { &mut *sends } else { &mut *questions }.push_back(call);
    }
    for _ in 0..wanted.min(limit.saturating_sub(*workers)) {
        *workers += 1;
        tokio::spawn(work(operator.clone(), link.clone()));
    }
}

async fn work(operator: Arc<Operator>, link: Arc<Link>) {
    loop {
        let batch = link.lane.next_batch();
        if batch.is_empty() {
            return;
        }
        let answers = exchange(&operator, &link, &batch).await;
        if matches!((&batch[0].kind, answers.first()), (CallKind::Send(_), Some(Answer::Silent | Answer::Rejected(_)))) {
            link.poke();
        }
        operator.metrics.count_accepted(&batch, &answers);
        operator.links.answers.push(batch.into_iter().zip(answers));
    }
}

/// One answer for each call.
async fn exchange(operator: &Operator, link: &Link, batch: &[Call]) -> Vec<Answer> {
    let (first, for_all) = (&batch[0], |answer: Answer| vec![answer; batch.len()]);
    let is_send = matches!(first.kind, CallKind::Send(_));
    let route = link.route(operator).await;
    let now = now();
    let may_send = now.mono < operator.may_send_until.load(Relaxed);
    let (peer, credentials, _) = match (&first.kind, route) {
        (CallKind::Send(order), Some(route)) if may_send && now.wall - order.sent < LONGEST_WAIT => route,
        (CallKind::Send(_), _) => {
            operator.metrics.dropped.with_label_values(&["dispatch"]).inc_by(batch.len() as u64);
            return for_all(Answer::Refused);
        }
        (_, Some(route)) if may_send => route,
        // That we may not ask says nothing about the run.
        _ => return for_all(Answer::Silent),
    };
    operator.metrics.count_sends(now, batch);
    if is_send && link.lane.depth() + batch.len() > STOCK_WORKERS {
        operator.links.answers.note_burst(now, batch.len());
    }
    let about_job = || json(&JobRequest { job_id: first.wire_id });
    let ended = matches!(first.kind, CallKind::Release);
    let about_ids = |instance| json(&IdBatch { instance, ids: batch.iter().map(|call| call.id).collect(), ended });
    let reply: Result<Reply, CallError> = match (&first.kind, first.target.instance) {
        (CallKind::Send(order), None) => peer.run(&credentials, json(&wire::run_request(first, order))).await,
        (CallKind::Ask, None) => peer.call(&credentials, "idleBeat", about_job()).await,
        (CallKind::Stop | CallKind::Release, None) => peer.call(&credentials, "kill", about_job()).await,
        (CallKind::Send(_), Some(instance)) => {
            let request =
                |call: &Call| if let CallKind::Send(order) = &call.kind { Some(wire::run_request(call, order)) } else { None };
            let body = json(&RunBatch { instance, runs: batch.iter().filter_map(request).collect() });
            peer.call(&credentials, extension::RUN_PATH, body).await
        }
        (CallKind::Ask, Some(instance)) => peer.call(&credentials, extension::ASK_PATH, about_ids(instance)).await,
        (CallKind::Stop | CallKind::Release, Some(instance)) => {
            peer.call(&credentials, extension::STOP_PATH, about_ids(instance)).await
        }
    };
    match reply {
        Ok(reply) if first.target.instance.is_none() => for_all(wire::stock_answer(&first.kind, reply, &credentials)),
        // A name may stand for several sidecars, and an HTTP status may be a proxy's: neither shows that the run's has gone.
        Ok(reply) if !is_send && !reply.is_ok() && (link.is_named() || reply.msg.starts_with("HTTP ")) => for_all(Answer::Silent),
        Ok(reply) => wire::sidecar_answers(reply, batch.len(), &credentials),
        Err(CallError::Closed) => for_all(Answer::Refused),
        Err(CallError::NotSent(_)) if is_send => for_all(Answer::Refused),
        Err(error) => {
            tracing::debug!(address = %link.address, %error, "no reply");
            // Each further run that went to a frozen sidecar would hold its job.
            if first.target.instance.is_some() {
                link.mark_down("it does not answer");
                operator.rediscover(&link.executor);
            }
            for_all(Answer::Silent)
        }
    }
}
