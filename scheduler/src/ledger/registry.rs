//! Addresses that executors registered. Only their coming and going is committed, never a
//! heartbeat.

use std::collections::BTreeMap;

use crate::{Mono, Name, limits};

/// Per executor, each address and its last heartbeat.
#[derive(Debug, Default)]
pub struct Registry(BTreeMap<Name, BTreeMap<Name, Mono>>);

#[derive(PartialEq)]
pub enum Heartbeat {
    Known,
    New,
    NoRoom,
}

fn namespace_of(executor: &str) -> Option<&str> {
    executor.split('/').next()
}

impl Registry {
    pub fn beat(&mut self, now: Mono, executor: &Name, address: &str) -> Heartbeat {
        if let Some(last) = self
            .0
            .get_mut(executor)
            .and_then(|addresses| addresses.get_mut(address))
        {
            *last = now;
            return Heartbeat::Known;
        }
        if !self.has_room(executor, address) {
            return Heartbeat::NoRoom;
        }
        self.0
            .entry(executor.clone())
            .or_default()
            .insert(address.into(), now);
        Heartbeat::New
    }

    fn has_room(&self, executor: &str, address: &str) -> bool {
        let (mut nearby, mut overall) = (address.len(), address.len());
        for (other, addresses) in &self.0 {
            let bytes: usize = addresses.keys().map(|address| address.len()).sum();
            overall += bytes;
            if namespace_of(other) == namespace_of(executor) {
                nearby += bytes;
            }
        }
        nearby <= limits::REGISTRY_BYTES_PER_NAMESPACE && overall <= limits::REGISTRY_BYTES
    }

    /// As a stored ledger has them.
    pub(super) fn restore(&mut self, executor: Name, addresses: Vec<Name>) {
        self.0.insert(
            executor,
            addresses
                .into_iter()
                .map(|address| (address, Mono::default()))
                .collect(),
        );
    }

    /// False if it was not there.
    pub fn remove(&mut self, executor: &str, address: &str) -> bool {
        self.0
            .get_mut(executor)
            .is_some_and(|addresses| addresses.remove(address).is_some())
    }

    /// False if it had never registered.
    pub fn remove_executor(&mut self, executor: &str) -> bool {
        self.0.remove(executor).is_some()
    }

    pub fn retain_executors(&mut self, exists: impl Fn(&Name) -> bool) {
        self.0.retain(|executor, _| exists(executor));
    }

    pub fn executors(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    pub fn addresses(&self, executor: &str) -> impl Iterator<Item = &Name> + use<'_> {
        self.0
            .get(executor)
            .into_iter()
            .flat_map(|addresses| addresses.keys())
    }

    /// The executors and addresses whose heartbeats have stopped.
    pub fn silent(&self, now: Mono) -> Vec<(Name, Name)> {
        let mut silent = Vec::new();
        for (executor, addresses) in &self.0 {
            for (address, last) in addresses {
                if now - *last >= limits::REGISTRATION_LIFE {
                    silent.push((executor.clone(), address.clone()));
                }
            }
        }
        silent
    }

    pub fn renew_all(&mut self, now: Mono) {
        for last in self
            .0
            .values_mut()
            .flat_map(|addresses| addresses.values_mut())
        {
            *last = now;
        }
    }
}
