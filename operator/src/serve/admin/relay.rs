//! Gets an executor's call into a commit, through whichever replica leads and across a change of
//! leader.
//!
//! The Go and Python executors never send a result twice, so one that was acknowledged is ours to
//! deliver.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderValue;
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::timeout;
use xxl_protocol::client::{LARGEST_REPLY, read_body};
use xxl_protocol::{Reply, TOKEN_HEADER};

use super::message::Message;
use crate::cluster::{Address, Tls};
use crate::core::{Core, Refusal};
use crate::counters::Counters;

/// On a call that another replica passes on. It is never passed on again.
pub const RELAYED_HEADER: &str = "xxl-relayed";
/// The reply code that has the sender try again.
const NOT_COMMITTED: i32 = 503;

/// Stock executors give up after 3 s.
pub const STOCK_PATIENCE: Duration = Duration::from_secs(2);
/// Sidecars give up after 5 s.
const RETRYING_PATIENCE: Duration = Duration::from_millis(4500);
pub const HOLD_FOR: Duration = Duration::from_secs(600);
/// A heartbeat that is delivered late could bring back an address that has since been removed.
const HOLD_HEARTBEAT_FOR: Duration = Duration::from_secs(15);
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

pub struct Relay {
    core: Arc<Core>,
    http: reqwest::Client,
    /// `None` if this replica has no certificate.
    tls: Option<Arc<Tls>>,
    counters: Arc<Counters>,
    /// By token.
    held: watch::Sender<HashMap<HeaderValue, Held>>,
}

#[derive(Default)]
struct Held {
    calls: usize,
    bytes: usize,
}

/// A held call's share of the budget.
pub(super) struct Share {
    relay: Arc<Relay>,
    token: HeaderValue,
    bytes: usize,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.relay.held.send_modify(|all| {
            let Some(held) = all.get_mut(&self.token) else {
                return;
            };
            held.calls -= 1;
            held.bytes -= self.bytes;
            if held.calls == 0 {
                all.remove(&self.token);
            }
        });
    }
}

fn not_committed() -> Reply {
    Reply::new(NOT_COMMITTED, "no leader has committed this yet; try again")
}

impl Relay {
    pub fn new(
        core: Arc<Core>,
        http: reqwest::Client,
        tls: Option<Arc<Tls>>,
        counters: Arc<Counters>,
    ) -> Self {
        Self {
            core,
            http,
            tls,
            counters,
            held: watch::Sender::default(),
        }
    }

    pub fn depth(&self) -> usize {
        self.held.borrow().values().map(|held| held.calls).sum()
    }

    pub async fn emptied(&self) {
        let _ = self.held.subscribe().wait_for(HashMap::is_empty).await;
    }

    pub(super) fn reserve(
        self: &Arc<Self>,
        token: &HeaderValue,
        body_bytes: usize,
    ) -> Option<Share> {
        let bytes = body_bytes + OVERHEAD;
        let fits = self.held.send_if_modified(|all| {
            let overall: usize = all.values().map(|held| held.bytes).sum();
            let own = all.get(token).map_or(0, |held| held.bytes);
            if overall + bytes > HELD_BYTES || own + bytes > HELD_BYTES_PER_TOKEN {
                return false;
            }
            let held = all.entry(token.clone()).or_default();
            held.calls += 1;
            held.bytes += bytes;
            true
        });
        fits.then(|| Share {
            relay: self.clone(),
            token: token.clone(),
            bytes,
        })
    }

    pub(super) async fn deliver(self: &Arc<Self>, delivery: Delivery, caller: Caller) -> Reply {
        let Some(share) = self.reserve(&delivery.token, delivery.body.len()) else {
            self.counters.count_dropped("relay", 1);
            return Reply::new(
                NOT_COMMITTED,
                "too many calls are waiting for a leader; try again",
            );
        };
        if let Caller::Replica | Caller::Sidecar = caller {
            let delivered = timeout(
                RETRYING_PATIENCE,
                self.persist(&delivery, caller == Caller::Sidecar),
            )
            .await;
            return delivered.unwrap_or_else(|_| not_committed());
        }
        let held = tokio::spawn(async move {
            let reply = share.relay.hold(&delivery).await;
            drop(share);
            reply
        });
        let patience = if caller == Caller::Stock {
            STOCK_PATIENCE
        } else {
            Duration::ZERO
        };
        match timeout(patience, held).await {
            Ok(Ok(Some(reply))) => reply,
            _ => Reply::ok(),
        }
    }

    /// For a caller that will not try again.
    async fn hold(&self, delivery: &Delivery) -> Option<Reply> {
        let limit = if matches!(delivery.message, Message::Results { .. }) {
            HOLD_FOR
        } else {
            HOLD_HEARTBEAT_FOR
        };
        let reply = timeout(limit, self.persist(delivery, true)).await.ok();
        if reply.is_none() {
            self.counters.count_dropped("relay", 1);
        }
        reply
    }

    async fn persist(&self, delivery: &Delivery, may_pass_on: bool) -> Reply {
        let mut progress = self.core.progress();
        loop {
            match (delivery.message.apply(&self.core), self.core.other_leader()) {
                (Ok(ticket), _) => {
                    if self.core.lands(ticket).await {
                        return Reply::ok();
                    }
                }
                (Err(Refusal::RegistryFull), _) => {
                    return Reply::error(
                        "the registry is full: this namespace has registered too many addresses",
                    );
                }
                (Err(Refusal::NotLeading), Some(_)) if !may_pass_on => return not_committed(),
                (Err(Refusal::NotLeading), Some(leader)) => {
                    let replaced = self.core.until(|replica, _| {
                        replica
                            .holder()
                            .is_none_or(|holder| Address::of(holder) != leader)
                    });
                    tokio::select! {
                        reply = self.pass_on(&leader, delivery) => match reply {
                            Some(reply) if reply.code != NOT_COMMITTED => return reply,
                            _ => {}
                        },
                        () = replaced => continue,
                    }
                }
                (Err(Refusal::NotLeading), None) | (Err(Refusal::StoringOutput), _) => {}
            }
            let _ = timeout(RETRY_AFTER, progress.changed()).await;
        }
    }

    async fn pass_on(&self, leader: &Address, delivery: &Delivery) -> Option<Reply> {
        let path = format!("/api/{}", delivery.operation);
        let request = match &self.tls {
            Some(tls) if leader.has_tls => tls.post(&leader.url, &path).ok()?,
            _ => self.http.post(format!("{}{path}", leader.url)),
        };
        let request = request
            .body(delivery.body.clone())
            .header(TOKEN_HEADER, &delivery.token)
            .header(RELAYED_HEADER, "true");
        let response = request
            .timeout(RETRYING_PATIENCE + Duration::from_secs(1))
            .send()
            .await
            .ok()?;
        Reply::parse(&read_body(response, LARGEST_REPLY).await.ok()?).ok()
    }
}
