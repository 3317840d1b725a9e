//! Gets an executor's call into a commit, through whichever replica leads and across a change of leader.
//!
//! The Go and Python executors never send a result twice, so one that was acknowledged is ours to deliver.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderValue;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::timeout;
use xxl_protocol::client::{LARGEST_REPLY, read_body};
use xxl_protocol::{Reply, TOKEN_HEADER};

use super::Message;
use crate::operator::Operator;
use crate::replicas::Address;

/// On a call that another replica passes on. It is never passed on again.
pub const RELAYED_HEADER: &str = "xxl-relayed";
/// The reply code that has the sender try again.
const NOT_COMMITTED: i32 = 503;

/// Stock executors give up after 3 s.
pub const STOCK_PATIENCE: Duration = Duration::from_secs(2);
const RETRYING_PATIENCE: Duration = Duration::from_secs(3);
pub const HOLD_FOR: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_millis(100);
const HELD_BYTES: usize = 64 << 20;
const HELD_BYTES_PER_TOKEN: usize = 32 << 20;
/// What a held call costs beyond its body.
const OVERHEAD: usize = 2048;

pub(super) struct Delivery {
    pub operation: &'static str,
    pub token: HeaderValue,
    pub body: Bytes,
    pub message: Message,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Caller {
    Replica,
    Sidecar,
    Stock,
    StockWithBacklog,
}

#[derive(Default)]
pub struct Relay {
    /// Per token: the calls held, and their cost.
    held: watch::Sender<HashMap<HeaderValue, (usize, usize)>>,
}

/// A held call's share of the budget.
pub(super) struct Share(Arc<Operator>, HeaderValue, usize);

impl Share {
    pub fn operator(&self) -> &Arc<Operator> {
        &self.0
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.relay.held.send_modify(|held| {
            held.entry(self.1.clone()).and_modify(|(calls, bytes)| (*calls, *bytes) = (*calls - 1, *bytes - self.2));
            held.retain(|_, (calls, _)| *calls > 0);
        });
    }
}

fn not_committed() -> Reply {
    Reply::new(NOT_COMMITTED, "no leader has committed this yet; try again")
}

impl Relay {
    pub fn depth(&self) -> usize {
        self.held.borrow().values().map(|(calls, _)| calls).sum()
    }

    pub async fn emptied(&self) {
        let _ = self.held.subscribe().wait_for(HashMap::is_empty).await;
    }

    pub(super) fn reserve(operator: &Arc<Operator>, token: &HeaderValue, bytes: usize) -> Option<Share> {
        let cost = bytes + OVERHEAD;
        let fits = operator.relay.held.send_if_modified(|held| {
            let overall: usize = held.values().map(|(_, bytes)| bytes).sum();
            let own = held.get(token).map_or(0, |(_, bytes)| *bytes);
            let fits = overall + cost <= HELD_BYTES && own + cost <= HELD_BYTES_PER_TOKEN;
            if fits {
                let (calls, bytes) = held.entry(token.clone()).or_default();
                (*calls, *bytes) = (*calls + 1, *bytes + cost);
            }
            fits
        });
        fits.then(|| Share(operator.clone(), token.clone(), cost))
    }

    pub(super) async fn deliver(operator: &Arc<Operator>, delivery: Delivery, caller: Caller) -> Reply {
        let Some(share) = Self::reserve(operator, &delivery.token, delivery.body.len()) else {
            operator.metrics.dropped.with_label_values(&["relay"]).inc();
            return Reply::new(NOT_COMMITTED, "too many calls are waiting for a leader; try again");
        };
        if let Caller::Replica | Caller::Sidecar = caller {
            let delivered = timeout(RETRYING_PATIENCE, persist(operator, &delivery, caller == Caller::Sidecar)).await;
            return delivered.unwrap_or_else(|_| not_committed());
        }
        // A heartbeat that is delivered late could bring back an address that has since been removed.
        let hold_for = if matches!(delivery.message, Message::Results { .. }) { HOLD_FOR } else { Duration::from_secs(15) };
        let delivered = tokio::spawn(async move {
            let reply = timeout(hold_for, persist(&share.0, &delivery, true)).await;
            reply.inspect_err(|_| share.0.metrics.dropped.with_label_values(&["relay"]).inc()).ok()
        });
        let patience = if caller == Caller::Stock { STOCK_PATIENCE } else { Duration::ZERO };
        timeout(patience, delivered).await.ok().and_then(|joined| joined.ok()?).unwrap_or_else(Reply::ok)
    }
}

async fn persist(operator: &Operator, delivery: &Delivery, may_pass_on: bool) -> Reply {
    let mut progress = operator.progress.subscribe();
    loop {
        match (delivery.message.apply(operator), operator.other_leader()) {
            (Some(Err(refusal)), _) => return refusal,
            (Some(Ok(ticket)), _) => {
                let landed = |state: &crate::operator::State, _| match state.replica.is_committed(ticket) {
                    Some(false) => None,
                    known => Some(known.is_some()),
                };
                if operator.until(landed).await {
                    return Reply::ok();
                }
            }
            (None, Some(_)) if !may_pass_on => return not_committed(),
            (None, Some(leader)) => {
                let replaced =
                    operator.until(|state, _| state.replica.holder().is_none_or(|now| Address::of(now) != leader).then_some(()));
                tokio::select! {
                    reply = pass_on(operator, &leader, delivery) => match reply {
                        Some(reply) if reply.code != NOT_COMMITTED => return reply,
                        _ => {}
                    },
                    () = replaced => continue,
                }
            }
            (None, None) => {}
        }
        let _ = timeout(RETRY_AFTER, progress.changed()).await;
    }
}

async fn pass_on(operator: &Operator, leader: &Address, delivery: &Delivery) -> Option<Reply> {
    let path = format!("/api/{}", delivery.operation);
    let request = if leader.has_tls && operator.address.has_tls {
        operator.tls.post(&leader.url, &path).ok()?
    } else {
        operator.http.post(format!("{}{path}", leader.url))
    };
    let request = request.body(delivery.body.clone()).header(TOKEN_HEADER, &delivery.token).header(RELAYED_HEADER, "true");
    let response = request.timeout(RETRYING_PATIENCE + Duration::from_secs(1)).send().await.ok()?;
    Reply::parse(&read_body(response, LARGEST_REPLY).await.ok()?).ok()
}
