//! Owns the replica and the index. Any part may read them; they change only through the events
//! named here.

mod bursts;
mod driver;
mod events;
mod filing;
pub mod index;
mod leadership;
#[cfg(test)]
pub mod testing;
mod watches;

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use xxl_protocol::process::Vital;
use xxl_scheduler::{Mono, Now, Replica, Ticket};

use crate::clock::now;
use crate::cluster::Address;
pub use bursts::Bursts;
pub use driver::{Dispatch, Driver, Report};
pub use events::Refusal;
use index::Index;
pub use leadership::Leadership;
pub use watches::{PodWatches, Watches};

pub struct Core {
    state: Mutex<State>,
    /// Wakes the driver.
    changed: Notify,
    /// Ticks when a commit has landed or leadership may have moved.
    progress: watch::Sender<()>,
    /// The Lease's deadline on the monotonic clock, for senders that hold no lock.
    may_send_until: AtomicI64,
    /// Wakes discovery.
    undiscovered: Notify,
    /// Wakes the part that claims namespaces.
    pub unclaimed: Notify,
    /// False also until the ledger has been looked at.
    can_read_ledger: AtomicBool,
    pub bursts: Bursts,
}

pub struct State {
    pub replica: Replica,
    pub index: Index,
}

impl Core {
    /// `identity` goes into the Lease, and `installation` into claims.
    pub fn new(identity: String, installation: &str) -> Self {
        Self {
            state: Mutex::new(State {
                replica: Replica::new(identity, fastrand::u64(..)),
                index: Index::new(installation),
            }),
            changed: Notify::new(),
            progress: watch::Sender::new(()),
            may_send_until: AtomicI64::new(Mono::MIN.0),
            undiscovered: Notify::new(),
            unclaimed: Notify::new(),
            can_read_ledger: AtomicBool::new(false),
            bursts: Bursts::default(),
        }
    }

    /// Nothing fires while this is held.
    pub fn read(&self) -> impl Deref<Target = State> {
        self.state.lock()
    }

    /// For what the scheduler need not act on.
    fn update<T>(&self, change: impl FnOnce(&mut State, Now) -> T) -> T {
        let mut state = self.state.lock();
        // Dropped before the lock, so that nobody sees half a change.
        let _vital = Vital("core");
        change(&mut state, now())
    }

    /// Changes the state, and has the driver act on it.
    fn change<T>(&self, change: impl FnOnce(&mut State, Now) -> T) -> T {
        let result = self.update(change);
        self.changed.notify_one();
        result
    }

    pub fn may_send(&self, now: Now) -> bool {
        now.mono < Mono(self.may_send_until.load(Relaxed))
    }

    pub fn can_read_ledger(&self) -> bool {
        self.can_read_ledger.load(Relaxed)
    }

    /// The holder of the Lease, if that is another process.
    pub fn other_leader(&self) -> Option<Address> {
        let replica = &self.read().replica;
        replica
            .holder()
            .filter(|holder| *holder != replica.identity())
            .map(Address::of)
    }

    pub fn progress(&self) -> watch::Receiver<()> {
        self.progress.subscribe()
    }

    /// Waits for a commit or a change of leader after which this holds.
    pub async fn until(&self, holds: impl Fn(&Replica, Now) -> bool) {
        let mut progress = self.progress();
        while !holds(&self.read().replica, now()) {
            let _ = progress.changed().await;
        }
    }

    /// Waits for the ticket's commit. False if this replica will never know whether that landed.
    pub async fn lands(&self, ticket: Ticket) -> bool {
        self.until(|replica, _| replica.is_committed(ticket) != Some(false))
            .await;
        self.read().replica.is_committed(ticket) == Some(true)
    }
}
