//! The XXL-JOB admin API, which every replica serves.

mod legacy;
mod relay;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State as Shared};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use xxl_protocol::extension::{RunResult, WILL_RETRY_HEADER};
use xxl_protocol::server::{receive, unreadable};
use xxl_protocol::{Callback, Registration, Reply, TOKEN_HEADER, WRONG_TOKEN, admin_operation};
use xxl_scheduler::{Name, Now, Ticket};

use crate::dispatch::{OUTSIDE, executor_url, report_of};
use crate::history::peers;
use crate::job_api;
use crate::operator::{Operator, State};
pub use relay::Relay;
use relay::{Caller, Delivery, RELAYED_HEADER};

const LONGEST_ADDRESS: usize = 255;
/// Results taken under one hold of the lock.
const CHUNK: usize = 256;
/// A stock executor that sends this many at once has a backlog, and must not be kept waiting.
const BACKLOG: usize = 50;

pub fn router(operator: Arc<Operator>) -> Router {
    Router::new().route(peers::PATH, post(peers::serve)).fallback(route).with_state(operator)
}

/// An executor's call, checked as far as any replica can.
enum Message {
    Register { executors: Vec<Name>, address: String },
    Deregister { executors: Vec<Name>, address: String },
    Results { executors: Arc<[Name]>, callbacks: Vec<Callback> },
}

async fn route(Shared(operator): Shared<Arc<Operator>>, request: Request) -> Response {
    match job_api::Operation::at(request.uri().path()) {
        Some(operation) => job_api::serve(&operator, operation, request).await,
        None => call(operator, request).await.into_response(),
    }
}

async fn call(operator: Arc<Operator>, request: Request) -> Reply {
    let path = request.uri().path();
    let known = ["registry", "registryRemove", "callback"].into_iter().find(|known| admin_operation(path) == Some(known));
    let reply = match known {
        None => Reply::error(format!("invalid request, uri-mapping({path}) not found.")),
        Some(_) if request.method() != Method::POST => Reply::error("invalid request, HttpMethod not support."),
        Some(operation) => serve(&operator, operation, request).await.unwrap_or_else(|refusal| refusal),
    };
    let result = if reply.is_ok() { "ok" } else { "refused" };
    operator.metrics.admin_requests.with_label_values(&[known.unwrap_or("other"), result]).inc();
    reply
}

async fn serve(operator: &Arc<Operator>, operation: &'static str, request: Request) -> Result<Reply, Reply> {
    let (head, body) = request.into_parts();
    let token = head.headers.get(TOKEN_HEADER).cloned().ok_or_else(|| Reply::error(WRONG_TOKEN))?;
    let executors = authenticate(operator, token.as_bytes()).await?;
    operator.links.answers.after_burst().await;
    let body = receive(body).await?;
    let (message, warning) = match operation {
        "callback" => (
            Message::Results { executors: executors.clone(), callbacks: Callback::parse_list(&body.bytes).map_err(unreadable)? },
            None,
        ),
        _ => {
            let (message, warning, named) = registration(operator, operation, &executors, body.json()?)?;
            // Also on the leader that a standby passed it to, which thereby learns what to show in the status.
            legacy::pass_on_registration(operator, &named, &token, operation, &body.bytes);
            (message, warning)
        }
    };
    let caller = match &message {
        _ if head.headers.contains_key(RELAYED_HEADER) => Caller::Replica,
        _ if head.headers.contains_key(WILL_RETRY_HEADER) => Caller::Sidecar,
        Message::Results { callbacks, .. } if callbacks.len() >= BACKLOG => Caller::StockWithBacklog,
        _ => Caller::Stock,
    };
    let mut theirs = Ok(());
    if let (Message::Results { callbacks, .. }, false) = (&message, caller == Caller::Replica) {
        theirs = legacy::pass_on_results(operator, &executors, &token, callbacks, caller == Caller::Sidecar).await;
    }
    // From here on the relay has a budget of its own.
    let body = body.into_bytes();
    let reply = Relay::deliver(operator, Delivery { operation, token, body, message }, caller).await;
    theirs?;
    Ok(warning.filter(|_| reply.is_ok() && caller != Caller::Replica).unwrap_or(reply))
}

pub async fn authenticate(operator: &Operator, token: &[u8]) -> Result<Arc<[Name]>, Reply> {
    // A replica that has only just started knows no tokens yet, and some executors never try again.
    for _ in 0..100 {
        if operator.watches.have_listed() {
            return operator.state.lock().index.callers_with(token).ok_or_else(|| Reply::error(WRONG_TOKEN));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Err(Reply::error("the operator is starting; try again"))
}

/// Also returns what to tell an executor whose address cannot be used as things stand, and the executors of its app.
fn registration(
    operator: &Operator,
    operation: &str,
    callers: &[Name],
    body: Registration,
) -> Result<(Message, Option<Reply>, Vec<Name>), Reply> {
    let (app, address) = (body.registry_key.trim(), body.registry_value.trim().to_owned());
    if [&*body.registry_group, app, &address].iter().any(|field| field.trim().is_empty()) {
        return Err(Reply::error("Illegal Argument."));
    }
    let url = executor_url(&address).map_err(|problem| Reply::error(format!("registryValue: {problem}")))?;
    if address.len() > LONGEST_ADDRESS {
        return Err(Reply::error(format!("registryValue: it is over {LONGEST_ADDRESS} bytes")));
    }
    let index = &operator.state.lock().index;
    let named: Vec<_> =
        callers.iter().filter_map(|id| index.executors.get_key_value(id)).filter(|(_, e)| e.app_name() == app).collect();
    if named.is_empty() {
        return Err(Reply::error(format!("this token belongs to no XxlExecutor with the appName {app:?}")));
    }
    named.iter().for_each(|(id, _)| operator.links.poke(id, &address));
    let of_app = named.iter().map(|(id, _)| Name::clone(id)).collect();
    let open: Vec<_> =
        named.into_iter().filter(|(_, executor)| executor.spec.as_ref().is_ok_and(|spec| spec.registry.is_some())).collect();
    let socket = url.domain().is_none().then(|| url.socket_addrs(|| None).ok()?.pop()).flatten();
    let is_outside =
        |socket| open.iter().any(|(_, executor)| !operator.permits(index.pods.get(&executor.meta.namespace), socket));
    // It is kept all the same, because its pod's address may simply not have reached us yet.
    let warning = socket.is_some_and(is_outside).then(|| Reply::error(format!("registryValue: {OUTSIDE}")));
    let executors = open.into_iter().map(|(id, _)| id.clone()).collect();
    Ok(match operation {
        "registry" => (Message::Register { executors, address }, warning, of_app),
        _ => (Message::Deregister { executors, address }, None, of_app),
    })
}

impl Message {
    /// As the leader: takes it in, and names the commit that will hold it. `None` on any other replica.
    fn apply(&self, operator: &Operator) -> Option<Result<Ticket, Reply>> {
        let as_leader = |change: &dyn Fn(&mut State, Now) -> bool| {
            operator
                .change(|state, now| state.replica.is_leading(now).then(|| change(state, now).then(|| state.replica.ticket())))
        };
        let mut ticket = None;
        match self {
            Self::Register { executors, address } => {
                ticket = as_leader(&|state, now| {
                    executors.iter().all(|executor| state.replica.engine.register(now, executor, address))
                })?;
            }
            Self::Deregister { executors, address } => {
                ticket = as_leader(&|state, _| {
                    executors.iter().for_each(|executor| state.replica.engine.deregister(executor, address));
                    true
                })?;
            }
            Self::Results { executors, callbacks } => {
                for chunk in callbacks.chunks(CHUNK).chain(callbacks.is_empty().then_some(&[][..])) {
                    ticket = as_leader(&|state, now| {
                        take_results(state, now, executors, chunk);
                        true
                    })?;
                }
            }
        }
        Some(ticket.ok_or_else(|| Reply::error("the registry is full: this namespace has registered too many addresses")))
    }
}

fn take_results(state: &mut State, now: Now, executors: &[Name], callbacks: &[Callback]) {
    let credentials = executors.iter().find_map(|id| state.index.executors.get(id)?.credentials.clone().ok()).unwrap_or_default();
    for callback in callbacks {
        let result = match (&callback.xxl, callback.result()) {
            (Some(result), _) => RunResult::clone(result),
            (None, (code @ 1.., message)) => RunResult::from_code(code, message),
            (None, _) => continue,
        };
        let is_caller = |executor: &str| executors.iter().any(|caller| &**caller == executor);
        state.replica.engine.report(now, callback.log_id as u64, is_caller, report_of(result, &credentials));
    }
}
