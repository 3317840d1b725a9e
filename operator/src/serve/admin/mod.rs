//! The XXL-JOB admin API, which every replica serves.

mod legacy;
mod message;
mod relay;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::Method;
use xxl_crds::compile::executor_url;
use xxl_protocol::extension::WILL_RETRY_HEADER;
use xxl_protocol::server::{receive, unreadable};
use xxl_protocol::{Callback, Registration, Reply, TOKEN_HEADER, WRONG_TOKEN, admin_operation};
use xxl_scheduler::Name;

use super::callers::authenticate;
use crate::core::Core;
use crate::counters::Counters;
use crate::dispatch::{Links, OUTSIDE};
use legacy::LegacyAdmins;
use message::Message;
pub use relay::Relay;
use relay::{Caller, Delivery, RELAYED_HEADER};

const LONGEST_ADDRESS: usize = 255;
/// A stock executor that sends this many at once has a backlog, and must not be kept waiting.
const BACKLOG: usize = 50;

pub struct Admin {
    core: Arc<Core>,
    links: Arc<Links>,
    relay: Arc<Relay>,
    legacy: LegacyAdmins,
    counters: Arc<Counters>,
}

/// A heartbeat or a farewell, once it has been checked.
struct Registrant {
    address: String,
    /// The caller's executors that have its app name, and those of them that have a registry.
    of_app: Vec<Name>,
    with_registry: Vec<Name>,
    /// As things stand it cannot be called. It is kept all the same, because its pod's address may
    /// not have reached us yet.
    is_outside: bool,
}

impl Admin {
    pub fn new(
        core: Arc<Core>,
        links: Arc<Links>,
        relay: Arc<Relay>,
        counters: Arc<Counters>,
    ) -> Self {
        let legacy = LegacyAdmins {
            core: core.clone(),
            links: links.clone(),
            relay: relay.clone(),
            counters: counters.clone(),
        };
        Self {
            core,
            links,
            relay,
            legacy,
            counters,
        }
    }

    pub async fn serve(&self, request: Request) -> Reply {
        let path = request.uri().path();
        let known = ["registry", "registryRemove", "callback"]
            .into_iter()
            .find(|known| admin_operation(path) == Some(known));
        let reply = match known {
            None => Reply::error(format!("invalid request, uri-mapping({path}) not found.")),
            Some(_) if request.method() != Method::POST => {
                Reply::error("invalid request, HttpMethod not support.")
            }
            Some(operation) => self
                .take(operation, request)
                .await
                .unwrap_or_else(|refusal| refusal),
        };
        let result = if reply.is_ok() { "ok" } else { "refused" };
        self.counters
            .admin_requests
            .with_label_values(&[known.unwrap_or("other"), result])
            .inc();
        reply
    }

    async fn take(&self, operation: &'static str, request: Request) -> Result<Reply, Reply> {
        let (head, body) = request.into_parts();
        let token = head
            .headers
            .get(TOKEN_HEADER)
            .cloned()
            .ok_or_else(|| Reply::error(WRONG_TOKEN))?;
        let executors = authenticate(&self.core, token.as_bytes()).await?;
        self.core.bursts.give_way().await;
        let body = receive(body).await?;
        let mut caller = if head.headers.contains_key(RELAYED_HEADER) {
            Caller::Replica
        } else if head.headers.contains_key(WILL_RETRY_HEADER) {
            Caller::Sidecar
        } else {
            Caller::Stock
        };
        // What the caller is told even though its call has been committed.
        let mut complaint = None;
        let message = if operation == "callback" {
            let callbacks = Callback::parse_list(&body.bytes).map_err(unreadable)?;
            if caller != Caller::Replica {
                complaint = self
                    .legacy
                    .pass_on_results(&executors, &token, &callbacks, caller == Caller::Sidecar)
                    .await
                    .err();
            }
            if caller == Caller::Stock && callbacks.len() >= BACKLOG {
                caller = Caller::StockWithBacklog;
            }
            Message::Results {
                executors,
                callbacks,
            }
        } else {
            let Registrant {
                address,
                of_app,
                with_registry: executors,
                is_outside,
            } = self.check(&executors, body.json()?)?;
            // Also on the leader that a standby passed it to, which thereby learns what to show in
            // the status.
            self.legacy
                .pass_on_registration(&of_app, &token, operation, &body.bytes);
            if operation == "registry" && is_outside && caller != Caller::Replica {
                complaint = Some(Reply::error(format!("registryValue: {OUTSIDE}")));
            }
            if operation == "registry" {
                Message::Register { executors, address }
            } else {
                Message::Deregister { executors, address }
            }
        };
        // From here on the relay has a budget of its own.
        let reply = self
            .relay
            .deliver(
                Delivery {
                    operation,
                    token,
                    body: body.into_bytes(),
                    message,
                },
                caller,
            )
            .await;
        Ok(if reply.is_ok() {
            complaint.unwrap_or(reply)
        } else {
            reply
        })
    }

    fn check(&self, callers: &[Name], body: Registration) -> Result<Registrant, Reply> {
        let (app, address) = (
            body.registry_key.trim(),
            body.registry_value.trim().to_owned(),
        );
        if [&*body.registry_group, app, &address]
            .iter()
            .any(|field| field.trim().is_empty())
        {
            return Err(Reply::error("Illegal Argument."));
        }
        let url = executor_url(&address)
            .map_err(|problem| Reply::error(format!("registryValue: {problem}")))?;
        if address.len() > LONGEST_ADDRESS {
            return Err(Reply::error(format!(
                "registryValue: it is over {LONGEST_ADDRESS} bytes"
            )));
        }
        let socket = if url.domain().is_none() {
            url.socket_addrs(|| None).unwrap_or_default().pop()
        } else {
            None
        };
        let mut registrant = Registrant {
            address,
            of_app: Vec::new(),
            with_registry: Vec::new(),
            is_outside: false,
        };
        let index = &self.core.read().index;
        for id in callers {
            let Some(executor) = index
                .executors
                .get(id)
                .filter(|executor| executor.app_name() == app)
            else {
                continue;
            };
            self.links.poke(id, &registrant.address);
            registrant.of_app.push(id.clone());
            if executor
                .spec
                .as_ref()
                .is_ok_and(|spec| spec.registry.is_some())
            {
                let pods = index.pods.get(&executor.meta.namespace);
                registrant.is_outside |=
                    socket.is_some_and(|socket| !self.links.reach.permits(pods, socket));
                registrant.with_registry.push(id.clone());
            }
        }
        if registrant.of_app.is_empty() {
            return Err(Reply::error(format!(
                "this token belongs to no XxlExecutor with the appName {app:?}"
            )));
        }
        Ok(registrant)
    }
}
