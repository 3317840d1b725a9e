//! What a run is told while it goes on. A channel would cost each run a kilobyte.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::Notify;
use xxl_protocol::extension::RunResult;

#[derive(Clone)]
pub enum Interrupt {
    /// End the run. It has this result if that is what ends it.
    Stop(RunResult),
    /// The same, with no time left to wait for its end.
    Abandon(RunResult),
    /// The upstream executor has ended it.
    Reported(RunResult),
}

impl Interrupt {
    pub fn result(self) -> RunResult {
        let (Self::Stop(result) | Self::Abandon(result) | Self::Reported(result)) = self;
        result
    }
}

#[derive(Default)]
pub struct Inbox {
    waiting: Mutex<VecDeque<Interrupt>>,
    arrived: Notify,
}

impl Inbox {
    pub fn tell(&self, interrupt: Interrupt) {
        self.waiting.lock().push_back(interrupt);
        self.arrived.notify_one();
    }

    /// Loses nothing when it is cancelled.
    pub async fn next(&self) -> Interrupt {
        loop {
            if let Some(interrupt) = self.waiting.lock().pop_front() {
                return interrupt;
            }
            self.arrived.notified().await;
        }
    }
}
