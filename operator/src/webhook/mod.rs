//! The TLS server that the API server calls: injection, validation and the history API.

mod any_client;
mod certificate;
mod inject;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State as Shared};
use axum::routing::post;
use axum::{Json, Router};
use kube::core::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::TcpListener;
use xxl_protocol::server::accept_each;
use xxl_scheduler::FieldError;

use crate::index::{CalendarRecord, ExecutorRecord, TriggerRecord, compile};
use crate::operator::Operator;
pub use any_client::{AnyClient, ClientChain};

/// An object and its old version, each as large as the API server takes.
const LARGEST_REVIEW: usize = 7 << 20;

type Review = Json<AdmissionReview<DynamicObject>>;

pub async fn serve(operator: Arc<Operator>, listener: TcpListener) {
    let router = Router::new()
        .route("/inject", post(mutate))
        .route("/validate", post(validate))
        .merge(if operator.args.api_service { crate::runs_api::router() } else { Router::new() })
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(operator.clone());
    let accept = accept_each(listener, |stream| {
        let (operator, router) = (operator.clone(), router.clone());
        async move { operator.tls.serve(stream, router).await }
    });
    tokio::join!(accept, certificate::keep_current(&operator));
}

async fn answer(Json(review): Review, decide: impl AsyncFnOnce(&AdmissionRequest<DynamicObject>) -> AdmissionResponse) -> Review {
    Json(match TryInto::<AdmissionRequest<DynamicObject>>::try_into(review) {
        Ok(request) => decide(&request).await.into_review(),
        Err(error) => AdmissionResponse::invalid(error).into_review(),
    })
}

async fn mutate(Shared(operator): Shared<Arc<Operator>>, review: Review) -> Review {
    answer(review, async move |request| {
        let response = AdmissionResponse::from(request);
        let (namespace, before) = (request.namespace.as_deref().unwrap_or_default(), serde_json::json!(request.object));
        match inject::into_pod(&operator, namespace, before.clone()).await {
            Ok(after) => response.with_patch(json_patch::diff(&before, &after)).unwrap_or_else(AdmissionResponse::invalid),
            Err(problem) => response.deny(problem),
        }
    })
    .await
}

async fn validate(review: Review) -> Review {
    answer(review, async move |request| {
        let spec = |object: &Option<DynamicObject>| object.as_ref().and_then(|object| object.data.get("spec").cloned());
        // An object that got in while the webhook was down can still be labelled and deleted.
        let changed = spec(&request.object).filter(|new| Some(new) != spec(&request.old_object).as_ref());
        match changed.map_or(Ok(()), |spec| check(&request.kind.kind, spec)) {
            Ok(()) => AdmissionResponse::from(request),
            Err(problem) => AdmissionResponse::from(request).deny(problem),
        }
    })
    .await
}

/// What is wrong with a spec in itself. What it names may well be applied after it.
fn check(kind: &str, spec: Value) -> Result<(), FieldError> {
    fn read<T: DeserializeOwned>(spec: Value) -> Result<T, FieldError> {
        serde_json::from_value(spec).map_err(|error| FieldError::new("Unreadable", "spec", error))
    }
    match kind {
        "XxlJob" => compile::job("", &read(spec)?, "UTC", &mut Default::default()).map(drop),
        "XxlExecutor" => ExecutorRecord::check(&read(spec)?),
        "XxlCalendar" => CalendarRecord::parse(&read(spec)?).map(drop),
        "XxlTrigger" => TriggerRecord::parse(&read(spec)?).map(drop),
        _ => Ok(()),
    }
}
