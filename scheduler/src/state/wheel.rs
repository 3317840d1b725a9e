//! The time wheel: an ordered index of next times that feeds a ring of the coming seconds.

use std::collections::{BTreeSet, VecDeque};

use crate::{JobKey, Second, Seconds};

const SLOTS: Seconds = 8;

pub struct Wheel {
    /// The ring holds the seconds `cursor..cursor + SLOTS`, so a slot stands for one absolute
    /// second.
    cursor: Second,
    ring: VecDeque<Vec<JobKey>>,
    /// Everything else: later times, and overdue ones.
    index: BTreeSet<(Second, JobKey)>,
}

impl Wheel {
    pub fn new(cursor: Second) -> Self {
        Self {
            cursor,
            ring: vec![Vec::new(); SLOTS as usize].into(),
            index: BTreeSet::new(),
        }
    }

    pub fn insert(&mut self, second: Second, job: JobKey) {
        let position = usize::try_from(second - self.cursor).ok();
        match position.and_then(|position| self.ring.get_mut(position)) {
            Some(slot) => slot.push(job),
            None => drop(self.index.insert((second, job))),
        }
    }

    /// An entry already in the ring still comes out, so callers check what they get against the
    /// job.
    pub fn cancel(&mut self, second: Second, job: JobKey) {
        self.index.remove(&(second, job));
    }

    pub fn earliest(&self) -> Option<Second> {
        let near = self
            .ring
            .iter()
            .position(|slot| !slot.is_empty())
            .map(|position| self.cursor + position as Seconds);
        near.into_iter()
            .chain(self.index.first().map(|(second, _)| *second))
            .min()
    }

    /// Turns the wheel past `through` and returns the jobs due by then.
    pub fn turn(&mut self, through: Second) -> Vec<JobKey> {
        let mut due = Vec::new();
        let passed = (through + 1 - self.cursor).clamp(0, SLOTS) as usize;
        for slot in self.ring.iter_mut().take(passed) {
            due.append(slot);
        }
        self.ring.rotate_left(passed);
        self.cursor = self.cursor.max(through + 1);
        // After the clock stepped back, a time that has not come yet can lie behind the cursor.
        let mut not_yet = Vec::new();
        while let Some(&(second, job)) = self.index.first()
            && second < self.cursor + SLOTS
        {
            self.index.pop_first();
            if second <= through {
                due.push(job)
            } else {
                not_yet.push((second, job))
            }
        }
        for (second, job) in not_yet {
            self.insert(second, job);
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn entries_come_out_once_and_never_early(steps in prop::collection::vec((-20..40i64, -3..30i64), 1..60)) {
            let (mut wheel, mut now, mut waiting) = (Wheel::new(Second(1000)), Second(1000), BTreeSet::new());
            for (job, (ahead, stall)) in steps.into_iter().enumerate() {
                wheel.insert(now + ahead, JobKey(job as u64));
                waiting.insert((now + ahead, JobKey(job as u64)));
                prop_assert_eq!(wheel.earliest(), waiting.first().map(|entry| entry.0));
                now = now + stall;
                let mut expected: Vec<_> = waiting.extract_if(.., |entry| entry.0 <= now).map(|entry| entry.1).collect();
                let mut found = wheel.turn(now);
                expected.sort();
                found.sort();
                prop_assert_eq!(found, expected);
            }
        }
    }
}
