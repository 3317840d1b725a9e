//! Joins the replica to the Lease, the ledger and the API server's clock.

use std::sync::Arc;
use std::time::Duration;

use xxl_scheduler::{Millis, Now, Replica, Stamp};

use super::Core;
use crate::clock::now;
use crate::cluster::Cluster;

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

    pub(super) async fn read_lease(self) {
        let lease = self.cluster.read_lease().await;
        self.tell(|replica, now| replica.lease_read(now, lease));
    }

    pub(super) async fn write_lease(self, version: Option<String>, hold: bool) {
        let holder = hold.then(|| self.core.read().replica.identity().to_owned());
        let written = self.cluster.write_lease(version, holder).await;
        self.tell(|replica, now| replica.lease_written(now, written));
    }

    pub(super) async fn read_ledger(self) {
        let found = self.cluster.read_ledger().await;
        self.tell(|replica, now| replica.ledger_read(now, found));
    }

    pub(super) async fn write_ledger(
        self,
        version: Option<String>,
        stamp: Stamp,
        payload: Arc<[u8]>,
    ) {
        let written = self.cluster.write_ledger(version, stamp, &payload).await;
        self.tell(|replica, now| replica.ledger_written(now, written));
    }

    pub async fn watch_lease(self) {
        self.cluster
            .watch_lease(|lease| self.tell(|replica, now| replica.lease_watched(now, lease)))
            .await;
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
