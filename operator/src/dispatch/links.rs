//! Every executor's links, which live while their addresses are listed or in use.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use xxl_protocol::client::Credentials;
use xxl_protocol::process::vital;
use xxl_scheduler::Name;

use super::link::Link;
use super::reach::Reach;

pub struct Links {
    pub reach: Arc<Reach>,
    groups: Mutex<FxHashMap<Name, Group>>,
}

/// One executor's links, by address.
#[derive(Default)]
struct Group {
    credentials: Option<Arc<Credentials>>,
    links: FxHashMap<Name, Arc<Link>>,
}

impl Links {
    pub fn new(reach: Reach) -> Arc<Self> {
        Arc::new(Self {
            reach: reach.into(),
            groups: Mutex::default(),
        })
    }

    fn open(
        self: &Arc<Self>,
        group: &mut Group,
        executor: &Name,
        address: &Name,
        is_listed: bool,
    ) -> Arc<Link> {
        if let Some(link) = group.links.get(address) {
            return link.clone();
        }
        let link = Arc::new(Link::new(
            self.reach.clone(),
            executor,
            address,
            group.credentials.clone(),
            is_listed,
        ));
        group.links.insert(address.clone(), link.clone());
        let (links, checked) = (self.clone(), link.clone());
        tokio::spawn(vital("link", async move {
            checked
                .keep_checking(|| !links.close_if_spent(&checked))
                .await
        }));
        link
    }

    /// Returns a link for each address. The executor's others stay only while open runs use them.
    pub fn keep(
        self: &Arc<Self>,
        executor: &Name,
        credentials: Option<Arc<Credentials>>,
        addresses: Vec<Name>,
    ) -> Vec<Arc<Link>> {
        let mut groups = self.groups.lock();
        let group = groups.entry(executor.clone()).or_default();
        // Runs that are out must still be asked about after the token's Secret has gone.
        if credentials.is_some() {
            group.credentials = credentials;
        }
        let kept = addresses
            .iter()
            .map(|address| self.open(group, executor, address, true))
            .collect();
        let listed: FxHashSet<_> = addresses.into_iter().collect();
        for (address, link) in &group.links {
            link.update(group.credentials.clone(), listed.contains(address));
        }
        kept
    }

    pub fn to(self: &Arc<Self>, executor: &Name, address: &Name) -> Arc<Link> {
        self.open(
            self.groups.lock().entry(executor.clone()).or_default(),
            executor,
            address,
            false,
        )
    }

    /// Has the endpoint at this address checked now, if there is one and it is down.
    pub fn poke(&self, executor: &str, address: &str) {
        if let Some(link) = self
            .groups
            .lock()
            .get(executor)
            .and_then(|group| group.links.get(address))
        {
            link.poke_if_down();
        }
    }

    pub fn queued(&self) -> usize {
        self.groups
            .lock()
            .values()
            .flat_map(|group| group.links.values())
            .map(|link| link.lane.depth())
            .sum()
    }

    /// False if the link is still wanted.
    fn close_if_spent(&self, link: &Link) -> bool {
        let mut groups = self.groups.lock();
        if !link.is_spent() {
            return false;
        }
        if let Some(group) = groups.get_mut(&link.executor) {
            group.links.remove(&link.address);
        }
        true
    }
}
