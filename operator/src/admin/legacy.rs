//! While an executor has a `legacyAdmin`, that admin gets its registrations and the results of its own runs.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderValue;
use bytes::Bytes;
use tokio::time::timeout;
use xxl_protocol::client::json;
use xxl_protocol::{Callback, CallbackList, Reply};
use xxl_scheduler::Name;

use super::relay::{HOLD_FOR, Relay, STOCK_PATIENCE};
use crate::dispatch::without_tokens;
use crate::operator::Operator;
use crate::status::{Need, Subject};

/// Our ids are times in microseconds, and an admin's count up from 1.
const LOWEST_OWN_ID: i64 = 1_000_000_000_000_000;
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A result names no app, so only its token says whose it is.
const SHARED_TOKEN: &str = "an executor with another legacyAdmin has the same token, so each admin also gets the other's results; \
                            give each admin a token of its own";

/// One executor for each of their legacy admins, and that admin's URL.
fn admins(operator: &Operator, executors: &[Name]) -> Vec<(Name, Name)> {
    let index = &operator.state.lock().index;
    let admin_of = |id: &Name| {
        let url = &index.executors.get(id)?.spec.as_ref().ok()?.legacy_admin.as_ref()?.url;
        Some((id.clone(), url.trim().trim_end_matches('/').trim_end_matches("/api").into()))
    };
    let mut admins: Vec<(Name, Name)> = executors.iter().filter_map(admin_of).collect();
    admins.sort_by(|a, b| a.1.cmp(&b.1));
    admins.dedup_by(|a, b| a.1 == b.1);
    admins
}

/// `fallback` is the body for an admin that cannot read the first.
async fn tell(
    operator: &Arc<Operator>,
    (executor, url): &(Name, Name),
    token: &HeaderValue,
    operation: &str,
    body: Bytes,
    fallback: Option<Bytes>,
) -> bool {
    let call = async {
        let link = operator.links.to(operator, executor, url);
        let (peer, credentials, _) = link.route(operator).await.ok_or_else(|| link.obstacle())?;
        let mut reply = peer.call(&credentials, operation, body).await.map_err(|error| error.to_string());
        if let Some(body) = fallback.filter(|_| reply.as_ref().is_ok_and(|reply| reply.msg.starts_with("openapi invoke error"))) {
            reply = peer.call(&credentials, operation, body).await.map_err(|error| error.to_string());
        }
        let told = reply.and_then(|reply| if reply.is_ok() { Ok(()) } else { Err(reply.msg) });
        told.map_err(|problem| without_tokens(problem, &credentials))
    };
    let mut told = call.await;
    let is_told = told.is_ok();
    let callers = operator.state.lock().index.callers_with(token.as_bytes()).unwrap_or_default();
    if is_told && admins(operator, &callers).len() > 1 {
        told = Err(SHARED_TOKEN.to_owned());
    }
    let state = &mut *operator.state.lock();
    if let Some(record) = state.index.executors.get_mut(executor).filter(|record| record.relayed.as_ref() != Some(&told)) {
        told.iter().for_each(|()| tracing::info!(%executor, "relaying to the legacy admin"));
        told.as_ref().err().iter().for_each(|problem| tracing::warn!(%executor, problem, "cannot relay to the legacy admin"));
        record.relayed = Some(told.clone());
        state.statuses.push(Subject::Executor(executor.clone()), Need::Prompt);
    }
    is_told
}

/// A heartbeat is not repeated, since the next one is on its way.
pub fn pass_on_registration(operator: &Arc<Operator>, executors: &[Name], token: &HeaderValue, operation: &str, body: &Bytes) {
    for admin in admins(operator, executors) {
        let Some(share) = Relay::reserve(operator, token, body.len()) else { continue };
        let (token, operation, body) = (token.clone(), format!("api/{operation}"), body.clone());
        tokio::spawn(async move { tell(share.operator(), &admin, &token, &operation, body, None).await });
    }
}

/// Results are held until the admin has them, unless their sender `will_retry` and so had better be told.
pub async fn pass_on_results(
    operator: &Arc<Operator>,
    executors: &[Name],
    token: &HeaderValue,
    callbacks: &[Callback],
    will_retry: bool,
) -> Result<(), Reply> {
    let theirs: Vec<_> = callbacks.iter().filter(|callback| callback.log_id < LOWEST_OWN_ID).collect();
    if theirs.is_empty() {
        return Ok(());
    }
    let refusal = || Reply::error("the legacy admin has not taken these results; try again");
    let (body, wrapped) = (json(&theirs), json(&CallbackList { callback_list: &theirs }));
    for admin in admins(operator, executors) {
        let (share, body, wrapped) =
            (Relay::reserve(operator, token, 2 * body.len()).ok_or_else(refusal)?, body.clone(), wrapped.clone());
        let token = token.clone();
        let delivery = tokio::spawn(async move {
            let operator = share.operator();
            let persist = async {
                while !tell(operator, &admin, &token, "api/callback", body.clone(), Some(wrapped.clone())).await {
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            };
            let is_delivered = timeout(if will_retry { STOCK_PATIENCE } else { HOLD_FOR }, persist).await.is_ok();
            operator.metrics.dropped.with_label_values(&["relay"]).inc_by((!is_delivered && !will_retry).into());
            is_delivered
        });
        if will_retry && !delivery.await.unwrap_or(false) {
            return Err(refusal());
        }
    }
    Ok(())
}
