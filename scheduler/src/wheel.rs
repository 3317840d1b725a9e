//! The time wheel: an ordered index of next times that feeds a ring of the coming seconds.

use std::collections::BTreeSet;

use crate::{JobKey, Second};

const SLOTS: Second = 8;

pub(crate) struct Wheel {
    /// The ring holds the seconds `cursor..cursor + SLOTS`, so a slot stands for one absolute second.
    cursor: Second,
    ring: [Vec<JobKey>; SLOTS as usize],
    /// Everything else: later times, and overdue ones.
    index: BTreeSet<(Second, JobKey)>,
}

fn slot(second: Second) -> usize {
    second.rem_euclid(SLOTS) as usize
}

impl Wheel {
    pub fn new(cursor: Second) -> Self {
        Self { cursor, ring: Default::default(), index: BTreeSet::new() }
    }

    pub fn insert(&mut self, second: Second, job: JobKey) {
        if (self.cursor..self.cursor + SLOTS).contains(&second) {
            self.ring[slot(second)].push(job);
        } else {
            self.index.insert((second, job));
        }
    }

    /// An entry already in the ring still comes out, so callers check what they get against the job.
    pub fn cancel(&mut self, second: Second, job: JobKey) {
        self.index.remove(&(second, job));
    }

    pub fn earliest(&self) -> Option<Second> {
        let near = (self.cursor..self.cursor + SLOTS).find(|second| !self.ring[slot(*second)].is_empty());
        near.into_iter().chain(self.index.first().map(|(second, _)| *second)).min()
    }

    /// Turns the wheel past `through` and returns the jobs due by then.
    pub fn turn(&mut self, through: Second) -> Vec<JobKey> {
        let mut due = Vec::new();
        for second in self.cursor..=through.min(self.cursor + SLOTS - 1) {
            due.append(&mut self.ring[slot(second)]);
        }
        self.cursor = self.cursor.max(through + 1);
        // After the clock stepped back, a time that has not come yet can lie behind the cursor.
        let mut behind = Vec::new();
        while let Some(&(second, job)) = self.index.first().filter(|(second, _)| *second < self.cursor + SLOTS) {
            self.index.pop_first();
            if second <= through { due.push(job) } else { behind.push((second, job)) }
        }
        behind.into_iter().for_each(|(second, job)| self.insert(second, job));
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
            let (mut wheel, mut now, mut waiting) = (Wheel::new(1000), 1000, BTreeSet::new());
            for (job, (ahead, stall)) in steps.into_iter().enumerate() {
                wheel.insert(now + ahead, JobKey(job as u64));
                waiting.insert((now + ahead, JobKey(job as u64)));
                prop_assert_eq!(wheel.earliest(), waiting.first().map(|entry| entry.0));
                now += stall;
                let mut expected: Vec<_> = waiting.extract_if(.., |entry| entry.0 <= now).map(|entry| entry.1).collect();
                let mut found = wheel.turn(now);
                expected.sort();
                found.sort();
                prop_assert_eq!(found, expected);
            }
        }
    }
}
