//! What replicas ask of one another: the leader has the open runs and, with SQLite, each has a part of the history.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Json;
use axum::extract::{Request, State as Shared};
use axum::http::StatusCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use xxl_protocol::client::{describe, read_body};
use xxl_protocol::server::{LARGEST_BODY, receive};
use xxl_scheduler::Millis;

use super::run::{Batch, Query, Run, Worth};
use super::totals::Counts;
use crate::operator::{Operator, now};

pub const PATH: &str = "/xxl/peer";
const KEY_HEADER: &str = "xxl-peer-key";
const GREET_EVERY: Duration = Duration::from_secs(1);
const FORGET_AFTER: Millis = 5000;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(8);
const COPIES_AT_ONCE: u32 = 16;
/// So that the longest messages and logs fit a request.
const ROWS_PER_COPY: usize = 100;

pub struct Peers {
    /// From the Secret of the serving certificate. Empty until that has been read.
    pub key: Mutex<Vec<u8>>,
    /// The other replicas' URLs, and when each was last heard from.
    heard: Mutex<HashMap<String, Millis>>,
    copies: Arc<Semaphore>,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Hello(String),
    Keep(Batch),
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
    pub runs: Vec<Run>,
    pub totals: BTreeMap<i64, Counts>,
    pub log: Option<String>,
    pub killed: bool,
}

impl Peers {
    pub fn new() -> Self {
        Self { key: Mutex::default(), heard: Mutex::default(), copies: Arc::new(Semaphore::new(COPIES_AT_ONCE as usize)) }
    }

    pub fn others(&self) -> Vec<String> {
        let mut heard = self.heard.lock();
        heard.retain(|_, at| now().mono - *at < FORGET_AFTER);
        heard.keys().cloned().collect()
    }

    pub async fn copied(&self) {
        let _ = self.copies.acquire_many(COPIES_AT_ONCE).await;
    }
}

pub(super) fn own_url(operator: &Operator) -> String {
    operator.state.lock().replica.identity().split('#').next().unwrap_or_default().to_owned()
}

/// Replicas find each other through the leader.
pub async fn keep_in_touch(operator: Arc<Operator>) {
    let own = own_url(&operator);
    loop {
        let hello = Ask::Hello(own.clone());
        if let Some(leader) = operator.other_leader().filter(|leader| *leader != own)
            && let Ok(Ok(answer)) = timeout(GREET_EVERY, ask(&operator, Some(&leader), &hello)).await
        {
            let others = answer.replicas.into_iter().chain([leader]).filter(|url| *url != own);
            operator.history.peers.heard.lock().extend(others.map(|url| (url, now().mono)));
        }
        tokio::time::sleep(GREET_EVERY).await;
    }
}

/// Without a shared database, the other replicas get all but the frequent rows, so that these outlive this pod.
pub fn copy(operator: &Arc<Operator>, batch: &Batch) {
    let history = &operator.history;
    if history.is_shared() {
        return;
    }
    let others = history.peers.others();
    let runs: Vec<_> = batch.runs.iter().filter(|run| run.0 != Worth::Frequent && !others.is_empty()).cloned().collect();
    let logs: Vec<_> = batch.logs.iter().filter(|log| log.0 != Worth::Frequent && !others.is_empty()).cloned().collect();
    let runs = runs.chunks(ROWS_PER_COPY).map(|runs| Batch { runs: runs.into(), logs: Vec::new() });
    let logs = logs.chunks(ROWS_PER_COPY).map(|logs| Batch { runs: Vec::new(), logs: logs.into() });
    let parts: Arc<[Ask]> = runs.chain(logs).map(Ask::Keep).collect();
    for url in others.into_iter().filter(|_| !parts.is_empty()) {
        let Ok(turn) = history.peers.copies.clone().try_acquire_owned() else { continue };
        let (operator, parts) = (operator.clone(), parts.clone());
        tokio::spawn(async move {
            for part in parts.iter() {
                if let Err(error) = ask(&operator, Some(&url), part).await {
                    return tracing::debug!(url, "cannot copy history to another replica: {error:#}");
                }
            }
            drop(turn);
        });
    }
}

/// Of the replica at this URL, or else of this one.
pub async fn ask(operator: &Operator, url: Option<&str>, question: &Ask) -> anyhow::Result<Answer> {
    let remote = async |url: &str| {
        let key = operator.history.peers.key.lock().clone();
        let request = operator.http.post(format!("{url}{PATH}")).header(KEY_HEADER, key).json(question);
        let response = request.send().await.map_err(|error| anyhow::anyhow!("replica {url}: {}", describe(error)))?;
        let (status, body) = (response.status(), read_body(response, LARGEST_BODY).await?);
        ensure!(status.is_success(), "replica {url}: {}", String::from_utf8_lossy(&body));
        Ok(serde_json::from_slice(&body)?)
    };
    let answered = async {
        match url {
            Some(url) => remote(url).await,
            None => answer(operator, question).await,
        }
    };
    timeout(ANSWER_TIMEOUT, answered).await.context("the history did not answer in time")?
}

pub async fn serve(Shared(operator): Shared<Arc<Operator>>, request: Request) -> Result<Json<Answer>, (StatusCode, String)> {
    let (key, offered) = (operator.history.peers.key.lock().clone(), request.headers().get(KEY_HEADER));
    if key.is_empty() || !offered.is_some_and(|offered| offered.as_bytes().ct_eq(&key).into()) {
        return Err((StatusCode::FORBIDDEN, "only the operator's own replicas may call this".to_owned()));
    }
    let question = receive(request.into_body()).await.and_then(|body| body.json());
    let question = question.map_err(|refusal| (StatusCode::BAD_REQUEST, refusal.msg))?;
    ask(&operator, None, &question).await.map(Json).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}")))
}

async fn answer(operator: &Operator, question: &Ask) -> anyhow::Result<Answer> {
    let (history, mut answer) = (&operator.history, Answer::default());
    match question {
        Ask::Hello(url) => {
            history.peers.heard.lock().insert(url.clone(), now().mono);
            answer.replicas = history.peers.others();
        }
        Ask::Keep(batch) => {
            let bytes = history.store.write(batch).await?;
            history.note_written(operator, bytes);
        }
        Ask::Open(query) => {
            let wanted = |job: &xxl_scheduler::Job| !query.failed && query.is_about(&job.namespace, &job.name);
            let open = operator.state.lock().replica.engine.open_runs(now(), wanted);
            answer.runs = query.page(open.iter().filter(|record| record.outcome.id != 0).map(Run::of).collect());
            let _ = timeout(Duration::from_secs(1), history.caught_up()).await;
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
