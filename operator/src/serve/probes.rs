//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use super::certificate::Certificate;
use crate::core::Core;
use crate::report::history::History;
use crate::report::metrics::Metrics;

pub struct Probes {
    pub core: Arc<Core>,
    pub metrics: Metrics,
    pub history: Arc<History>,
    /// `None` without `--tls-listen`, when replicas do not copy each other's history either.
    pub certificate: Option<Arc<Certificate>>,
}

impl Probes {
    pub fn router(self) -> Router {
        Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(alive))
            .route("/readyz", get(ready))
            .with_state(self.into())
    }
}

async fn metrics(State(probes): State<Arc<Probes>>) -> impl IntoResponse {
    let text = probes
        .metrics
        .render()
        .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
}

/// Taking the lock shows that nothing is stuck holding it.
async fn alive(State(probes): State<Arc<Probes>>) -> &'static str {
    drop(probes.core.read());
    "ok"
}

/// A standby is ready too: it takes executors' calls. Only a new history waits for a leader, and
/// not for long.
async fn ready(State(probes): State<Arc<Probes>>) -> (StatusCode, &'static str) {
    let obstacle = match &probes.certificate {
        _ if !probes.core.read().index.has_listed() => "the watches have not listed everything yet",
        _ if !probes.core.can_read_ledger() => "the ledger has not been read, or cannot be",
        Some(certificate) if !certificate.is_in_place() => "the webhooks have no certificate yet",
        Some(_) if !probes.history.has_caught_up() => {
            "the history is still being copied from the other replicas"
        }
        _ => return (StatusCode::OK, "ok"),
    };
    (StatusCode::SERVICE_UNAVAILABLE, obstacle)
}
