//! Addresses that executors registered. Only their coming and going is committed, never a heartbeat.

use super::{Engine, limits};
use crate::{Action, Name, Now};

impl Engine {
    /// Takes a heartbeat. False if the address is new and there is no room for it.
    pub fn register(&mut self, now: Now, executor: &Name, address: &str) -> bool {
        let registry = &mut self.lead.ledger.registry;
        if let Some(beat) = registry.get_mut(executor).and_then(|addresses| addresses.get_mut(address)) {
            *beat = now.mono;
            return true;
        }
        let namespace = executor.split('/').next();
        let (mut nearby, mut overall) = (address.len(), address.len());
        for (other, addresses) in &*registry {
            let bytes: usize = addresses.keys().map(|address| address.len()).sum();
            overall += bytes;
            nearby += if other.split('/').next() == namespace { bytes } else { 0 };
        }
        let fits = nearby <= limits::REGISTRY_BYTES_PER_NAMESPACE && overall <= limits::REGISTRY_BYTES;
        if fits {
            registry.entry(executor.clone()).or_default().insert(address.into(), now.mono);
            self.registry_changed(executor);
        }
        fits
    }

    pub fn deregister(&mut self, executor: &Name, address: &str) {
        if self.lead.ledger.registry.get_mut(executor).and_then(|addresses| addresses.remove(address)).is_some() {
            self.registry_changed(executor);
        }
    }

    pub fn registered(&self, executor: &str) -> impl Iterator<Item = &Name> {
        self.lead.ledger.registry.get(executor).into_iter().flat_map(|addresses| addresses.keys())
    }

    pub(super) fn expire_registrations(&mut self, now: Now) {
        let mut expired = Vec::new();
        for (executor, addresses) in &self.lead.ledger.registry {
            let silent = addresses.iter().filter(|(_, beat)| now.mono - **beat >= limits::REGISTRATION_LIFE);
            expired.extend(silent.map(|(address, _)| (executor.clone(), address.clone())));
        }
        expired.into_iter().for_each(|(executor, address)| self.deregister(&executor, &address));
    }

    /// Heartbeats could not reach a leader that was cut off, so their absence says nothing.
    pub(crate) fn renew_registrations(&mut self, now: Now) {
        self.lead.ledger.registry.values_mut().flat_map(|addresses| addresses.values_mut()).for_each(|beat| *beat = now.mono);
    }

    fn registry_changed(&mut self, executor: &Name) {
        self.lead.dirty = true;
        self.actions.push(Action::RegistryChanged(executor.clone()));
    }
}
