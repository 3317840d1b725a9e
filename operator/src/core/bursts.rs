//! A burst of triggers goes before all work that can wait a moment.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use xxl_scheduler::{Millis, Mono, Now};

use crate::clock::now;

/// A burst is over when no trigger of it has left for this long, as behind an endpoint that hangs.
const GAP: Millis = 5;
/// About how fast a sidecar takes a batch.
const RECORDED_PER_MILLI: usize = 100;
const LONGEST_WAIT: Millis = 300;

/// Until when one is under way, on the monotonic clock.
#[derive(Default)]
pub struct Bursts(AtomicI64);

impl Bursts {
    /// `batched` triggers of it are in one call to a sidecar.
    pub fn note(&self, now: Now, batched: usize) {
        let until = now.mono + GAP + (batched / RECORDED_PER_MILLI) as Millis;
        self.0.fetch_max(until.0, Relaxed);
    }

    pub async fn give_way(&self) {
        let latest = now().mono + LONGEST_WAIT;
        while now().mono < Mono(self.0.load(Relaxed)).min(latest) {
            tokio::time::sleep(Duration::from_millis(GAP.unsigned_abs())).await;
        }
    }
}
