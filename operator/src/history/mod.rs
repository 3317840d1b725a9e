//! Runs, the ends of their logs and daily totals, in a SQL store off the firing path.

mod changes;
mod intake;
pub mod logs;
mod merge;
pub mod peers;
pub mod pull;
mod released;
mod retention;
mod run;
mod store;
#[cfg(test)]
mod tests;
mod totals;
pub mod writer;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use xxl_scheduler::{Record, Stamp};

use crate::args::Args;
use crate::operator::{Operator, now};
use crate::replicas::Address;
use intake::Intake;
use peers::{Answer, Ask};
pub use run::{Query, Run};
use store::{Dialect, Store};
use totals::{Counts, origin_of};

pub struct History {
    store: Store,
    intake: Mutex<Intake>,
    followed: logs::Followed,
    peers: pull::Peers,
    pub released: released::Released,
    has_caught_up: AtomicBool,
    write_now: Notify,
    /// Rounds of writing.
    begun: AtomicU64,
    finished: watch::Sender<u64>,
    /// What the last trim left, and what was written since.
    bytes: AtomicI64,
    trim_now: Notify,
}

/// What was found, and what may be missing from it.
pub struct Found<T> {
    pub items: T,
    pub warnings: Vec<String>,
}

impl History {
    pub fn open(args: &Args) -> anyhow::Result<Self> {
        let store = match args.history_url.as_deref().filter(|url| !url.trim().is_empty()) {
            Some(url) => Store::open(url).context("--history-url")?,
            None => {
                if let Err(error) = std::fs::create_dir_all(&args.data_dir) {
                    tracing::error!(%error, "there will be no history: cannot use --data-dir {}", args.data_dir.display());
                }
                let file = url::Url::from_file_path(std::path::absolute(args.data_dir.join("history.db"))?)
                    .ok()
                    .context("--data-dir")?;
                Store::open(&format!("sqlite://{}?mode=rwc", file.path()))?
            }
        };
        Ok(Self {
            store,
            intake: Mutex::default(),
            followed: logs::Followed::default(),
            peers: pull::Peers::default(),
            released: released::Released::default(),
            has_caught_up: AtomicBool::new(false),
            write_now: Notify::new(),
            begun: AtomicU64::new(0),
            finished: watch::Sender::new(0),
            bytes: AtomicI64::new(0),
            trim_now: Notify::new(),
        })
    }

    fn is_shared(&self) -> bool {
        self.store.dialect != Dialect::Sqlite
    }

    pub fn depth(&self) -> usize {
        self.intake.lock().depth()
    }

    /// Whether it has what the other replicas had when it started, or has stopped waiting for that.
    pub fn has_caught_up(&self) -> bool {
        self.has_caught_up.load(Relaxed)
    }

    /// Returns how many runs there was no room for.
    pub fn begin_term(&self, identity: &str, term: u64, predecessor: Option<&Stamp>) -> usize {
        let of_term = |identity: &str, term: u64| origin_of(&format!("{identity} {term}"));
        let before = predecessor.map_or(0, |Stamp { holder, term, .. }| {
            self.released.origin(&Address::of(holder)).unwrap_or_else(|| of_term(holder, *term))
        });
        self.intake.lock().begin_term(now(), of_term(identity, term), before)
    }

    /// Returns how many runs or logs there was no room for.
    pub fn take(&self, records: Vec<Record>) -> usize {
        self.followed.notice(&records);
        // A successor can report a failure again, but without the handler's message and log.
        if records.iter().any(|record| record.outcome.phase.is_failure()) {
            self.write_now.notify_one();
        }
        let (mut intake, now) = (self.intake.lock(), now());
        records.into_iter().filter(|record| record.outcome.phase.is_over()).map(|record| intake.take(now, record)).sum()
    }

    /// Waits until what is queued has been written.
    async fn written(&self) {
        let round = self.begun.load(Relaxed) + 1;
        self.write_now.notify_one();
        let _ = self.finished.subscribe().wait_for(|finished| *finished >= round).await;
    }

    fn note_written(&self, operator: &Operator, bytes: usize) {
        if self.bytes.fetch_add(bytes as i64, Relaxed) > writer::cap(operator) / 10 * 9 {
            self.trim_now.notify_one();
        }
    }
}

async fn ask_leader(operator: &Operator, question: Ask) -> anyhow::Result<Answer> {
    peers::ask(operator, operator.other_leader().as_ref().map(|leader| &*leader.url), &question).await
}

/// Fails only if no store answers.
async fn ask_stores(operator: &Operator, question: Ask) -> anyhow::Result<Found<Vec<Answer>>> {
    let mut others = operator.history.peers.others();
    let leader = operator.other_leader().filter(|leader| leader.has_tls).map(|leader| leader.url);
    others.extend(leader.filter(|leader| !others.contains(leader) && *leader != operator.address.url));
    let holders = others.iter().filter(|_| !operator.history.is_shared()).map(|url| Some(&**url)).chain([None]);
    let mut found = Found { items: Vec::new(), warnings: Vec::new() };
    for answer in futures::future::join_all(holders.map(|url| peers::ask(operator, url, &question))).await {
        match answer {
            Ok(answer) => found.items.push(answer),
            Err(error) => found.warnings.push(format!("some history may be missing: {error:#}")),
        }
    }
    anyhow::ensure!(
        !found.items.is_empty(),
        "{}",
        found.warnings.join("; ").replace("some history may be missing", "the history store fails")
    );
    Ok(found)
}

pub async fn runs(operator: &Operator, query: &Query) -> anyhow::Result<Found<Vec<Run>>> {
    let open = ask_leader(operator, Ask::Open(query.clone())).await;
    let Found { items, mut warnings } = ask_stores(operator, Ask::Stored(query.clone())).await?;
    warnings.extend(open.as_ref().err().map(|error| format!("open runs are missing: {error:#}")));
    Ok(Found { items: query.page(items.into_iter().chain(open).flat_map(|answer| answer.runs).collect()), warnings })
}

pub async fn run(operator: &Operator, namespace: &str, id: i64) -> anyhow::Result<Option<Run>> {
    let query = Query::for_id(namespace, id);
    // An open run can be found, and so killed, while the store is down.
    if let Some(open) = ask_leader(operator, Ask::Open(query.clone())).await.ok().and_then(|mut answer| answer.runs.pop()) {
        return Ok(Some(open));
    }
    // Asking again also covers the moment in which an outcome passes from the scheduler to the intake.
    Ok(runs(operator, &query).await?.items.pop())
}

pub async fn totals(operator: &Operator, query: &Query) -> anyhow::Result<Found<BTreeMap<i64, Counts>>> {
    let Found { items, warnings } = ask_stores(operator, Ask::Totals(query.clone())).await?;
    let mut days = BTreeMap::<i64, Counts>::new();
    // Each store has all of them, some a moment later than others.
    for (day, counts) in items.into_iter().flat_map(|answer| answer.totals) {
        days.entry(day).or_default().iter_mut().zip(counts).for_each(|(most, count)| *most = count.max(*most));
    }
    Ok(Found { items: days, warnings })
}

pub async fn stored_log(operator: &Operator, id: i64) -> anyhow::Result<Option<String>> {
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), operator.history.written()).await;
    Ok(ask_stores(operator, Ask::Log(id)).await?.items.into_iter().filter_map(|answer| answer.log).max_by_key(String::len))
}

/// Whether there was anything to end. It returns once the kill is committed.
pub async fn kill(operator: &Operator, namespace: &str, job: &str, run: Option<u64>) -> anyhow::Result<bool> {
    Ok(ask_leader(operator, Ask::Kill { namespace: namespace.to_owned(), job: job.to_owned(), run }).await?.killed)
}
