//! Joins the replica to the Lease, the ledger and the API server's clock.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use xxl_scheduler::{Ledger, Millis, Now, Replica, Stamp};

use super::Core;
use crate::clock::now;
use crate::cluster::Cluster;

const LEDGER_CHECK_TIMEOUT: Millis = 10_000;
const LEDGER_CHECK_EVERY: Duration = Duration::from_secs(30);
const LEDGER_RECHECK_AFTER: Duration = Duration::from_secs(2);
const CLOCK_CHECK_EVERY: Duration = Duration::from_secs(5);
/// A reply that was longer on its way, as across a freeze, says little about now.
const LONGEST_CLOCK_CHECK: Millis = 2000;

#[derive(Clone)]
pub struct Leadership {
    pub core: Arc<Core>,
    pub cluster: Cluster,
}

impl Leadership {
    fn tell(&self, news: impl FnOnce(&mut Replica, Now)) {
        self.core.change(|state, now| news(&mut state.replica, now));
        self.core.progress.send_replace(());
    }

    pub(super) async fn read_lease(self, timeout: Millis) {
        let lease = self.cluster.read_lease(timeout).await;
        self.tell(|replica, now| replica.lease_read(now, lease));
    }

    pub(super) async fn write_lease(
        self,
        version: Option<String>,
        hold: bool,
        duration: Millis,
        timeout: Millis,
    ) {
        let holder = hold.then(|| self.core.read().replica.identity().to_owned());
        let written = self
            .cluster
            .write_lease(version, holder, duration, timeout)
            .await;
        self.tell(|replica, now| replica.lease_written(now, written));
    }

    pub(super) async fn read_ledger(self, timeout: Millis) {
        let found = self.cluster.read_ledger(timeout).await;
        self.tell(|replica, now| replica.ledger_read(now, found));
    }

    pub(super) async fn write_ledger(
        self,
        version: Option<String>,
        stamp: Stamp,
        payload: Arc<[u8]>,
        timeout: Millis,
    ) {
        let written = self
            .cluster
            .write_ledger(version, stamp, &payload, timeout)
            .await;
        self.tell(|replica, now| replica.ledger_written(now, written));
    }

    pub async fn watch_lease(self) {
        self.cluster
            .watch_lease(|lease| self.tell(|replica, now| replica.lease_watched(now, lease)))
            .await;
    }

    /// So that a release which could never lead does not replace one that does.
    pub async fn check_ledger(self) {
        loop {
            if self.core.read().replica.is_leading(now()) {
                self.core.can_read_ledger.store(true, Relaxed);
            } else if let Ok(found) = self.cluster.read_ledger(LEDGER_CHECK_TIMEOUT).await {
                let is_readable = found
                    .is_none_or(|stored| Ledger::decode(stored.format, &stored.payload).is_ok());
                self.core.can_read_ledger.store(is_readable, Relaxed);
            }
            let is_well = self.core.can_read_ledger();
            tokio::time::sleep(if is_well {
                LEDGER_CHECK_EVERY
            } else {
                LEDGER_RECHECK_AFTER
            })
            .await;
        }
    }

    pub async fn check_clock(self) {
        loop {
            let asked = now();
            match self.cluster.server_time().await {
                Ok(_) if now().mono - asked.mono > LONGEST_CLOCK_CHECK => {}
                Ok(server) => {
                    self.core
                        .change(|state, now| state.replica.server_time(now, server));
                    if !self.core.read().replica.clock_is_sound(now()) {
                        tracing::error!(
                            skew_ms = asked.wall - server,
                            "will not lead: the clock is over 10 s from the API server's"
                        );
                    }
                    tokio::time::sleep(CLOCK_CHECK_EVERY).await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot reach the API server");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
    }
}
