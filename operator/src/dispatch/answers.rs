//! Executors' answers reach the scheduler in batches.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use xxl_scheduler::{Answer, Call};

use crate::core::Core;

/// Answers taken under one hold of the lock.
const CHUNK: usize = 512;

#[derive(Default)]
pub struct Answers {
    waiting: Mutex<Vec<(Call, Answer)>>,
    arrived: Notify,
}

impl Answers {
    pub fn push(&self, answers: impl Iterator<Item = (Call, Answer)>) {
        let mut waiting = self.waiting.lock();
        if waiting.is_empty() {
            self.arrived.notify_one();
        }
        waiting.extend(answers);
    }

    pub async fn pass_on(&self, core: &Core) {
        loop {
            self.arrived.notified().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            core.bursts.give_way().await;
            let mut waiting = std::mem::take(&mut *self.waiting.lock()).into_iter();
            while waiting.len() > 0 {
                core.take_answers(waiting.by_ref().take(CHUNK));
                tokio::task::yield_now().await;
            }
        }
    }
}
