use xxl_scheduler::{Millis, Mono, Now};

use crate::core::index::{Need, StatusQueue, Subject};

/// The budget of writes keeps the bytes of smaller objects low enough.
pub const LARGE_BYTES: usize = 8 << 10;
const LARGE_BYTES_PER_SECOND: usize = 300_000;
const ROUTINE_LARGE_BYTES_PER_SECOND: usize = 50_000;

/// etcd stores a whole object anew for each status, so large ones share a budget of bytes, and
/// delay only each other.
#[derive(Default)]
pub struct LargeQueue {
    pub waiting: StatusQueue,
    /// When the bytes written so far are paid for.
    free_at: Mono,
    routine_free_at: Mono,
}

impl LargeQueue {
    pub fn pop(&mut self, now: Now, routine_too: bool) -> Option<(Subject, Need)> {
        if now.mono < self.free_at {
            return None;
        }
        self.waiting
            .pop(routine_too && now.mono >= self.routine_free_at)
    }

    pub fn charge(&mut self, now: Now, need: Need, bytes: usize) {
        self.free_at = now.mono + (1000 * bytes / LARGE_BYTES_PER_SECOND) as Millis;
        if need == Need::Routine {
            self.routine_free_at =
                now.mono + (1000 * bytes / ROUTINE_LARGE_BYTES_PER_SECOND) as Millis;
        }
    }
}
