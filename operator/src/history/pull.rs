//! Keeps a copy of every other replica's history, so that it outlives any one of them.
//!
//! Replicas find each other through the leader, and each pulls from all the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use xxl_scheduler::Millis;

use super::changes::Cursor;
use super::peers::{self, Ask};
use super::released;
use crate::operator::{Operator, now};
use crate::replicas::Address;

pub(super) const PULL_EVERY: Duration = Duration::from_millis(200);
const LOOK_EVERY: Duration = Duration::from_millis(50);
pub(super) const FORGET_AFTER: Millis = 5000;
const LONGEST_CATCH_UP: Duration = Duration::from_secs(60);
/// A replica that took over from another has heard from the rest by then.
const GREETED_WITHIN: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Peers(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// When each other replica was last heard from, and how far it has pulled from us.
    heard: HashMap<String, (Millis, Cursor)>,
    /// Replicas that others have spoken of.
    rumoured: HashSet<Address>,
    /// Of the replicas that are being followed and have answered, whether we have once had all that they had.
    is_copied: HashMap<Address, bool>,
}

impl Peers {
    pub fn others(&self) -> Vec<String> {
        let heard = &mut self.0.lock().heard;
        heard.retain(|_, (at, _)| now().mono - *at < FORGET_AFTER);
        heard.keys().cloned().collect()
    }

    pub(super) fn note(&self, url: &str, pulled: Option<Cursor>) {
        let mut known = self.0.lock();
        let (at, cursor) = known.heard.entry(url.to_owned()).or_default();
        (*at, *cursor) = (now().mono, pulled.unwrap_or(*cursor));
    }

    pub(super) fn note_rumours(&self, replicas: impl IntoIterator<Item = Address>) {
        self.0.lock().rumoured.extend(replicas);
    }

    pub(super) fn note_progress(&self, replica: &Address, is_copied: bool) {
        *self.0.lock().is_copied.entry(replica.clone()).or_default() |= is_copied;
    }
}

pub async fn follow_peers(operator: Arc<Operator>) {
    tokio::join!(keep_following(&operator), catch_up(&operator));
}

async fn keep_following(operator: &Arc<Operator>) {
    let (peers, mut followed, mut tasks) = (&operator.history.peers, HashSet::new(), JoinSet::new());
    loop {
        while let Some(Ok(replica)) = tasks.try_join_next() {
            followed.remove(&replica);
            peers.0.lock().is_copied.remove(&replica);
        }
        let heard = peers.others().into_iter().map(|url| Address { url, has_tls: true });
        let rumoured = std::mem::take(&mut peers.0.lock().rumoured);
        for replica in heard.chain(rumoured).chain(operator.other_leader()) {
            if replica.url != operator.address.url && followed.insert(replica.clone()) {
                let operator = operator.clone();
                tasks.spawn(async move {
                    if replica.has_tls {
                        follow(&operator, &replica).await
                    } else {
                        released::follow(&operator, &replica).await
                    }
                    replica
                });
            }
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Until the replica has been silent for a while.
async fn follow(operator: &Operator, replica: &Address) {
    let (mut cursor, mut answered) = (Cursor::default(), now().mono);
    while now().mono - answered < FORGET_AFTER {
        let is_copied = match pull(operator, replica, &mut cursor).await {
            Ok(is_copied) => {
                answered = now().mono;
                operator.history.peers.note_progress(replica, is_copied);
                is_copied
            }
            Err(error) => {
                tracing::debug!("cannot copy history: {error:#}");
                true
            }
        };
        if is_copied {
            sleep(PULL_EVERY).await;
        }
    }
}

/// Copies one page, and returns whether it was the last.
async fn pull(operator: &Operator, replica: &Address, cursor: &mut Cursor) -> anyhow::Result<bool> {
    let history = &operator.history;
    // Even with a broken store, this replica must know the others, and they it.
    let asker = if history.is_shared() { 0 } else { history.store.head().await.map_or(0, |head| head.store) };
    let question = Ask::Pull { url: operator.address.url.clone(), asker, after: *cursor };
    let answer = peers::ask(operator, Some(&replica.url), &question).await?;
    history.peers.note(&replica.url, None);
    history.peers.note_rumours(answer.replicas.into_iter().map(|url| Address { url, has_tls: true }));
    let Some(changes) = answer.changes else { return Ok(true) };
    if changes.through.store != cursor.store {
        *cursor = history.store.cursor(changes.through.store).await?;
        return Ok(false);
    }
    // Noting an empty page would be a change for the other replica to pull, and so on for ever.
    if changes.batch.rows() > 0 {
        let bytes = history.store.write(&changes.batch, Some(changes.through)).await?;
        history.note_written(operator, bytes);
    }
    *cursor = changes.through;
    Ok(cursor.seq == changes.head)
}

/// A new store keeps its replica unready until it has the history, so that a rollout does not end the last that has it.
async fn catch_up(operator: &Operator) {
    let history = &operator.history;
    let wait = async {
        if !history.is_shared() && history.store.is_new().await? {
            wait_for_copies(operator).await;
            history.store.note_caught_up().await?;
        }
        anyhow::Ok(())
    };
    if tokio::time::timeout(LONGEST_CATCH_UP, wait).await.is_err() {
        tracing::warn!("becoming ready before the whole history has been copied from the other replicas");
    }
    history.has_caught_up.store(true, Relaxed);
}

async fn wait_for_copies(operator: &Operator) {
    let (mut leading_since, mut settled_looks) = (None, 0);
    // A replica that the leader speaks of takes a few looks to answer.
    while settled_looks < 4 {
        sleep(LOOK_EVERY).await;
        let (is_leading, is_first) = {
            let replica = &operator.state.lock().replica;
            (replica.is_leading(now()), replica.predecessor().is_none())
        };
        leading_since = if is_leading { leading_since.or(Some(Instant::now())) } else { None };
        let leader = operator.other_leader();
        let known = operator.history.peers.0.lock();
        let knows_everyone = match leader {
            Some(leader) => known.is_copied.contains_key(&leader),
            None => leading_since.is_some_and(|since| is_first || since.elapsed() >= GREETED_WITHIN),
        };
        settled_looks =
            if knows_everyone && known.is_copied.values().all(|is_copied| *is_copied) { settled_looks + 1 } else { 0 };
    }
}

/// Waits until another replica has all that this store has, if there is one.
pub(super) async fn handed_on(operator: &Operator) {
    let history = &operator.history;
    if history.is_shared() {
        return;
    }
    let Ok(head) = history.store.head().await else { return };
    let has_all = |(_, pulled): &(Millis, Cursor)| pulled.store == head.store && pulled.seq >= head.seq;
    while !history.peers.others().is_empty() && !history.peers.0.lock().heard.values().any(has_all) {
        sleep(Duration::from_millis(10)).await;
    }
}
