//! Questions about the history, which only the other replicas may ask.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use xxl_protocol::server::receive;

use crate::cluster::{ClientChain, Tls};
use crate::report::history::{History, peers};

pub fn router(tls: Arc<Tls>, history: Arc<History>) -> Router {
    let answer = async move |request: Request| {
        if !request
            .extensions()
            .get::<ClientChain>()
            .is_some_and(|chain| tls.is_replica(chain))
        {
            return Err((
                StatusCode::FORBIDDEN,
                "only the operator's own replicas may call this".to_owned(),
            ));
        }
        let question = receive(request.into_body())
            .await
            .and_then(|body| body.json());
        let question = question.map_err(|refusal| (StatusCode::BAD_REQUEST, refusal.msg))?;
        let answer = peers::ask(&history, None, &question).await;
        answer
            .map(Json)
            .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))
    };
    Router::new().route(peers::PATH, post(answer))
}
