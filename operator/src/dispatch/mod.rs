//! Calls to executors. Each endpoint has a link that knows its health and dialect, and a lane of its own.

mod answers;
mod lane;
mod link;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use url::Url;
use xxl_protocol::JobRequest;
use xxl_protocol::client::{Credentials, json};
use xxl_scheduler::{Call, Job, Name, Target};

use crate::operator::Operator;
pub use answers::pass_on_answers;
use link::Link;
pub use link::{Condition, Health, OUTSIDE};
pub use wire::{report_of, without_tokens};

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const PROBES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Links {
    groups: Mutex<FxHashMap<Name, Group>>,
    pub answers: answers::Answers,
}

/// One executor's links, by address.
#[derive(Default)]
struct Group {
    credentials: Option<Arc<Credentials>>,
    links: FxHashMap<Name, Arc<Link>>,
}

pub fn executor_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.has_host());
    let url = url.ok_or_else(|| "it must be a URL like http://10.1.2.3:9999/".to_owned())?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.query().is_none() && url.fragment().is_none();
    if is_plain { Ok(url) } else { Err("the URL must not have a user, a query or a fragment".to_owned()) }
}

impl Group {
    fn link(&mut self, operator: &Arc<Operator>, executor: &Name, address: &Name, is_listed: bool) -> Arc<Link> {
        let open = || Link::open(operator, executor, address, self.credentials.clone(), is_listed);
        self.links.entry(address.clone()).or_insert_with(open).clone()
    }
}

impl Links {
    /// Returns a link for each address. The executor's others stay only while open runs use them.
    pub fn keep(
        &self,
        operator: &Arc<Operator>,
        executor: &Name,
        credentials: Option<Arc<Credentials>>,
        addresses: Vec<Name>,
    ) -> Vec<Arc<Link>> {
        let mut groups = self.groups.lock();
        let group = groups.entry(executor.clone()).or_default();
        // Runs that are out must still be asked about after the token's Secret has gone.
        group.credentials = credentials.or(group.credentials.take());
        let kept = addresses.iter().map(|address| group.link(operator, executor, address, true)).collect();
        let listed: FxHashSet<_> = addresses.into_iter().collect();
        group.links.iter().for_each(|(address, link)| link.update(group.credentials.clone(), listed.contains(address)));
        kept
    }

    pub fn to(&self, operator: &Arc<Operator>, executor: &Name, address: &Name) -> Arc<Link> {
        self.groups.lock().entry(executor.clone()).or_default().link(operator, executor, address, false)
    }

    pub fn mark_down(&self, operator: &Arc<Operator>, target: &Target) {
        self.to(operator, &target.executor, &target.address).mark_down("it turned a run away");
        operator.rediscover(&target.executor);
    }

    /// Has the endpoint at this address checked now, if there is one.
    pub fn poke(&self, executor: &str, address: &str) {
        self.groups
            .lock()
            .get(executor)
            .and_then(|group| group.links.get(address))
            .into_iter()
            .for_each(|link| link.poke_if_down());
    }

    pub fn queued(&self) -> usize {
        self.groups.lock().values().flat_map(|group| group.links.values()).map(|link| link.lane.depth()).sum()
    }

    /// False if the link is still wanted.
    fn close(&self, link: &Link) -> bool {
        let mut groups = self.groups.lock();
        let is_spent = link.is_spent();
        if let Some(group) = groups.get_mut(&link.executor).filter(|_| is_spent) {
            group.links.remove(&link.address);
        }
        is_spent
    }
}

pub fn submit(operator: &Arc<Operator>, calls: Vec<Call>) {
    let mut by_target = FxHashMap::<*const Target, Vec<Call>>::default();
    calls.into_iter().for_each(|call| by_target.entry(Arc::as_ptr(&call.target)).or_default().push(call));
    for calls in by_target.into_values() {
        let link = operator.links.to(operator, &calls[0].target.executor, &calls[0].target.address);
        lane::enqueue(operator, &link, calls);
    }
}

pub async fn probe(operator: Arc<Operator>, job: Arc<Job>, ticket: u64, idle: bool, candidates: Vec<Arc<Target>>) {
    let (operation, body) = if idle { ("idleBeat", json(&JobRequest { job_id: job.wire_id })) } else { ("beat", "{}".into()) };
    let ask = |target: Arc<Target>| {
        let (operator, body) = (operator.clone(), body.clone());
        async move {
            let link = operator.links.to(&operator, &target.executor, &target.address);
            let reply = tokio::time::timeout(PROBE_TIMEOUT, link.call(&operator, operation, body)).await;
            matches!(reply, Ok(Ok(reply)) if reply.is_ok()).then_some(target)
        }
    };
    let answers = futures::stream::iter(candidates).map(ask).buffered(PROBES_AT_ONCE);
    let found = answers.filter_map(std::future::ready).next().await;
    operator.change(|state, _| state.replica.engine.probed(job.key, ticket, found));
}
