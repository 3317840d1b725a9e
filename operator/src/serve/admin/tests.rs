use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::extract::Request;
use axum::http::HeaderValue;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use xxl_e2e::mock::{self, Mock};
use xxl_protocol::extension::WILL_RETRY_HEADER;
use xxl_protocol::{Reply, TOKEN_HEADER, WRONG_TOKEN};
use xxl_scheduler::Phase;

use super::relay::RELAYED_HEADER;
use super::{Admin, Relay};
use crate::core::testing::{Stage, TOKEN};
use crate::counters::Counters;
use crate::dispatch::{Links, Reach};

fn admin(stage: &Stage) -> Arc<Admin> {
    let (core, counters) = (stage.core.clone(), Arc::new(Counters::new().unwrap()));
    let http = xxl_protocol::client::builder().build().unwrap();
    let links = Links::new(Reach {
        core: core.clone(),
        http: http.clone(),
        allowed: Vec::new(),
    });
    let relay = Arc::new(Relay::new(core.clone(), http, None, counters.clone()));
    Arc::new(Admin::new(core, links, relay, counters))
}

fn success_of(run: u64) -> Value {
    json!([{"logId": run, "logDateTim": 0, "handleCode": 200}])
}

/// `header` says what kind of caller it is.
fn report(admin: &Arc<Admin>, token: &str, header: Option<&str>, run: u64) -> JoinHandle<Reply> {
    let mut request = Request::post("/api/callback").header(TOKEN_HEADER, token);
    if let Some(name) = header {
        request = request.header(name, "true");
    }
    let (admin, request) = (
        admin.clone(),
        request.body(success_of(run).to_string().into()).unwrap(),
    );
    tokio::spawn(async move { admin.serve(request).await })
}

#[tokio::test]
async fn a_sidecar_is_answered_only_once_its_result_is_committed() {
    let mut stage = Stage::leader().await;
    stage.job("settle", json!({}));
    let (run, admin) = (stage.start_run("settle", "once").await.id, admin(&stage));
    stage.holds_commits = true;
    let first = report(&admin, TOKEN, Some(WILL_RETRY_HEADER), run);
    stage.until(|_| first.is_finished()).await;
    assert_eq!(first.await.unwrap().code, 503);

    stage.holds_commits = false;
    let second = report(&admin, TOKEN, Some(WILL_RETRY_HEADER), run);
    let successes = |stage: &Stage| {
        stage
            .records
            .iter()
            .filter(|record| record.outcome.phase == Phase::Succeeded)
            .count()
    };
    stage
        .until(|stage| second.is_finished() && successes(stage) > 0)
        .await;
    assert_eq!((second.await.unwrap().code, successes(&stage)), (200, 1));
}

#[tokio::test]
async fn a_stock_executors_result_is_held_until_a_leader_has_committed_it() {
    let mut stage = Stage::standby();
    let admin = admin(&stage);
    assert!(report(&admin, TOKEN, None, 5).await.unwrap().is_ok());
    assert_eq!(admin.relay.depth(), 1);

    let tries = AtomicUsize::new(0);
    let leader = Mock::start(move |_| match tries.fetch_add(1, Relaxed) {
        0 => mock::Reply::Json(json!({"code": 503})),
        _ => mock::ok(),
    });
    stage.follow(&leader.url);
    admin.relay.emptied().await;
    let calls = leader.requests("/api/callback");
    assert_eq!(
        calls.iter().map(mock::Request::json).collect::<Vec<_>>(),
        [success_of(5), success_of(5)]
    );
    assert!(calls[1].headers.contains_key(RELAYED_HEADER));
}

#[tokio::test]
async fn a_relayed_call_and_a_wrong_token_go_no_further() {
    let (mut stage, leader) = (Stage::standby(), Mock::start(|_| mock::ok()));
    stage.follow(&leader.url);
    let admin = admin(&stage);
    assert_eq!(
        report(&admin, TOKEN, Some(RELAYED_HEADER), 5)
            .await
            .unwrap()
            .code,
        503
    );
    assert_eq!(
        report(&admin, "another", None, 5).await.unwrap().msg,
        WRONG_TOKEN
    );
    assert!(leader.requests("/").is_empty());
}

#[tokio::test]
async fn one_token_cannot_take_all_the_room() {
    let relay = admin(&Stage::standby()).relay.clone();
    let (busy, quiet) = (
        HeaderValue::from_static("busy"),
        HeaderValue::from_static("quiet"),
    );
    let share = relay.reserve(&busy, 30 << 20).unwrap();
    assert!(relay.reserve(&busy, 3 << 20).is_none());
    assert!(relay.reserve(&quiet, 3 << 20).is_some());
    drop(share);
    assert!(relay.reserve(&busy, 3 << 20).is_some());
    assert_eq!(relay.depth(), 0);
}
