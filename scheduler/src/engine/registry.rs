//! Executors that register themselves.

use super::Engine;
use crate::ledger::Heartbeat;
use crate::{Action, Name, Now};

impl Engine {
    /// Takes a heartbeat. False if the address is new and there is no room for it.
    pub fn register(&mut self, now: Now, executor: &Name, address: &str) -> bool {
        let heartbeat = self.lead.ledger.registry.beat(now.mono, executor, address);
        if heartbeat == Heartbeat::New {
            self.registry_changed(executor);
        }
        heartbeat != Heartbeat::NoRoom
    }

    pub fn deregister(&mut self, executor: &Name, address: &str) {
        if self.lead.ledger.registry.remove(executor, address) {
            self.registry_changed(executor);
        }
    }

    pub fn registered(&self, executor: &str) -> impl Iterator<Item = &Name> {
        self.lead.ledger.registry.addresses(executor)
    }

    pub(super) fn expire_registrations(&mut self, now: Now) {
        for (executor, address) in self.lead.ledger.registry.silent(now.mono) {
            self.deregister(&executor, &address);
        }
    }

    /// Heartbeats could not reach a leader that was cut off, so their absence says nothing.
    pub(crate) fn renew_registrations(&mut self, now: Now) {
        self.lead.ledger.registry.renew_all(now.mono);
    }

    /// Only a leader knows the registrations, so all of them come and go with its term.
    pub(super) fn announce_registry(&mut self) {
        self.actions.extend(
            self.lead
                .ledger
                .registry
                .executors()
                .cloned()
                .map(Action::RegistryChanged),
        );
    }

    fn registry_changed(&mut self, executor: &Name) {
        self.commits.note_change();
        self.actions.push(Action::RegistryChanged(executor.clone()));
    }
}
