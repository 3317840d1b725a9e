//! Which statuses to look at next. An object is queued once, so the number of objects bounds the queue.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use xxl_scheduler::{JobKey, Millis, Name, Now};

use crate::watch::ObjectKey;

/// The budget of writes keeps the bytes of smaller objects low enough.
pub const LARGE_BYTES: usize = 8 << 10;
const LARGE_BYTES_PER_SECOND: usize = 300_000;
const ROUTINE_LARGE_BYTES_PER_SECOND: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Job(JobKey),
    Executor(Name),
    Trigger(ObjectKey),
    Calendar(Name),
}

/// The first three take turns, so that a flood of one kind starves neither of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Someone may be waiting for this executor, trigger or calendar.
    Prompt,
    Spec,
    Failure,
    Routine,
}

#[derive(Default)]
pub struct StatusQueue {
    queues: [VecDeque<Subject>; 4],
    queued: FxHashMap<Subject, Need>,
    turn: usize,
}

impl StatusQueue {
    pub fn push(&mut self, subject: Subject, need: Need) {
        if self.queued.get(&subject).is_none_or(|queued| *queued == Need::Routine && need != Need::Routine) {
            self.queued.insert(subject.clone(), need);
            self.queues[need as usize].push_back(subject);
        }
    }

    pub fn pop(&mut self, routine_too: bool) -> Option<(Subject, Need)> {
        self.turn += 1;
        let urgent = [0, 1, 2].map(|step| [Need::Prompt, Need::Spec, Need::Failure][(self.turn + step) % 3]);
        for need in urgent.into_iter().chain(routine_too.then_some(Need::Routine)) {
            while let Some(subject) = self.queues[need as usize].pop_front() {
                // One that was promoted left its old entry behind.
                if self.queued.get(&subject) == Some(&need) {
                    self.queued.remove(&subject);
                    return Some((subject, need));
                }
            }
        }
        // A new leader queues every job once.
        urgent.into_iter().for_each(|need| self.queues[need as usize].shrink_to(64));
        if self.queues[Need::Routine as usize].len() > 2 * self.queued.len() + 1000 {
            let routine = self.queued.iter().filter(|(_, need)| **need == Need::Routine);
            self.queues[Need::Routine as usize] = routine.map(|(subject, _)| subject.clone()).collect();
        }
        None
    }

    pub fn depth(&self) -> usize {
        self.queued.len()
    }
}

/// etcd stores a whole object anew for each status, so large ones share a budget of bytes, and delay only each other.
#[derive(Default)]
pub struct LargeQueue {
    pub waiting: StatusQueue,
    /// When the bytes written so far are paid for, on the monotonic clock.
    free_at: Millis,
    routine_free_at: Millis,
}

impl LargeQueue {
    pub fn pop(&mut self, now: Now, routine_too: bool) -> Option<(Subject, Need)> {
        if now.mono < self.free_at {
            return None;
        }
        self.waiting.pop(routine_too && now.mono >= self.routine_free_at)
    }

    pub fn charge(&mut self, now: Now, need: Need, bytes: usize) {
        self.free_at = now.mono + (1000 * bytes / LARGE_BYTES_PER_SECOND) as Millis;
        if need == Need::Routine {
            self.routine_free_at = now.mono + (1000 * bytes / ROUTINE_LARGE_BYTES_PER_SECOND) as Millis;
        }
    }
}
