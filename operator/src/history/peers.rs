//! What replicas ask of one another: the leader has the open runs and, with SQLite, each has a copy of the history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::{Request, State as Shared};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use xxl_protocol::client::{describe, read_body};
use xxl_protocol::server::receive;

use super::changes::{Changes, Cursor};
use super::run::{Query, Run};
use super::totals::Counts;
use crate::operator::{Operator, now};
use crate::webhook::ClientChain;

pub const PATH: &str = "/xxl/peer";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
/// Above a page of runs or changes in which every byte needs escaping.
const LARGEST_ANSWER: usize = 32 << 20;

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// What the store has gained, for the replica at `url`, whose own store is `asker`.
    Pull {
        url: String,
        asker: i64,
        after: Cursor,
    },
    /// Also writes what has ended, so that a run is either in this answer or in the store.
    Open(Query),
    Stored(Query),
    Totals(Query),
    Log(i64),
    /// One run, or all that the job has open.
    Kill {
        namespace: String,
        job: String,
        run: Option<u64>,
    },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub replicas: Vec<String>,
    /// `None` from a replica that uses a shared database.
    pub changes: Option<Changes>,
    pub runs: Vec<Run>,
    pub totals: BTreeMap<i64, Counts>,
    pub log: Option<String>,
    pub killed: bool,
}

/// Of the replica at this URL, or else of this one.
pub async fn ask(operator: &Operator, url: Option<&str>, question: &Ask) -> anyhow::Result<Answer> {
    match url {
        Some(url) => answer_to(operator.tls.post(url, PATH)?.json(question)).await.with_context(|| format!("replica {url}")),
        None => timeout(ANSWER_TIMEOUT, answer(operator, question)).await.context("the history did not answer in time")?,
    }
}

pub(super) async fn answer_to(request: reqwest::RequestBuilder) -> anyhow::Result<Answer> {
    let response = request.timeout(ANSWER_TIMEOUT).send().await.map_err(|error| anyhow::anyhow!(describe(error)))?;
    let (status, body) = (response.status(), read_body(response, LARGEST_ANSWER).await?);
    ensure!(status.is_success(), "{}", String::from_utf8_lossy(&body));
    Ok(serde_json::from_slice(&body)?)
}

pub async fn serve(Shared(operator): Shared<Arc<Operator>>, request: Request) -> Result<Json<Answer>, (StatusCode, String)> {
    if !request.extensions().get::<ClientChain>().is_some_and(|chain| operator.tls.is_replica(chain)) {
        return Err((StatusCode::FORBIDDEN, "only the operator's own replicas may call this".to_owned()));
    }
    let question = receive(request.into_body()).await.and_then(|body| body.json());
    let question = question.map_err(|refusal| (StatusCode::BAD_REQUEST, refusal.msg))?;
    ask(&operator, None, &question).await.map(Json).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))
}

async fn answer(operator: &Operator, question: &Ask) -> anyhow::Result<Answer> {
    let (history, mut answer) = (&operator.history, Answer::default());
    match question {
        Ask::Pull { url, asker, after } => {
            history.peers.note(url, Some(*after));
            answer.replicas = history.peers.others();
            if !history.is_shared() {
                answer.changes = Some(history.store.changes(*after, *asker).await?);
            }
        }
        Ask::Open(query) => {
            let wanted = |job: &xxl_scheduler::Job| !query.failed && query.is_about(&job.namespace, &job.name);
            let open = operator.state.lock().replica.engine.open_runs(now(), wanted);
            answer.runs = query.page(open.iter().filter(|record| record.outcome.id != 0).map(Run::of).collect());
            let _ = timeout(Duration::from_secs(1), history.written()).await;
        }
        Ask::Stored(query) => answer.runs = history.store.runs(query).await?,
        Ask::Totals(query) => answer.totals = history.store.totals(query).await?,
        Ask::Log(id) => answer.log = history.store.log(*id).await?,
        Ask::Kill { namespace, job, run } => {
            let killed = operator.change(|state, now| {
                let named = state.index.job_named(namespace, job).map(|record| record.key());
                let key = run.map_or(named, |id| state.replica.engine.job_of(id));
                let is_leading = state.replica.is_leading(now);
                is_leading.then(|| (key.is_some_and(|key| state.replica.engine.kill(now, key, *run)), state.replica.ticket()))
            });
            let ticket;
            (answer.killed, ticket) = killed.context("no replica leads just now; try again")?;
            let landed =
                operator.until(|state, _| Some(state.replica.is_committed(ticket)).filter(|known| *known != Some(false)));
            landed.await.context("the leader changed before the kill was recorded; try again")?;
        }
    }
    Ok(answer)
}
