//! Due times that wait one behind another. Evenly spaced ones take the room of one, however many.

use crate::{Second, Seconds};

#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub first: Second,
    pub step: Seconds,
    pub count: u32,
}

/// In rising order.
#[derive(Debug, Default)]
pub struct Backlog {
    stretches: Vec<Stretch>,
    count: u32,
}

impl Stretch {
    fn last(&self) -> Second {
        self.first + self.step.saturating_mul(i64::from(self.count) - 1)
    }
}

impl Backlog {
    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.stretches
    }

    pub fn first(&self) -> Option<Second> {
        self.stretches.first().map(|stretch| stretch.first)
    }

    pub fn last(&self) -> Option<Second> {
        self.stretches.last().map(Stretch::last)
    }

    pub fn push(&mut self, due: Second) {
        self.push_stretch(Stretch {
            first: due,
            step: 0,
            count: 1,
        });
    }

    pub fn push_stretch(&mut self, next: Stretch) {
        self.count = self.count.saturating_add(next.count);
        if let Some(last) = self.stretches.last_mut() {
            let step = next.first - last.last();
            let keeps_step = |stretch: &Stretch| stretch.count == 1 || stretch.step == step;
            if keeps_step(last) && keeps_step(&next) {
                last.step = step;
                last.count = last.count.saturating_add(next.count);
                return;
            }
        }
        self.stretches
            .reserve_exact(usize::from(self.stretches.is_empty()));
        self.stretches.push(next);
    }

    pub fn pop_first(&mut self) -> Option<Second> {
        let stretch = self.stretches.first_mut()?;
        let due = stretch.first;
        stretch.first = due + stretch.step;
        stretch.count -= 1;
        self.count -= 1;
        if stretch.count == 0 {
            self.stretches.remove(0);
        }
        Some(due)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn times_come_out_as_they_went_in(steps in prop::collection::vec(1..4i64, 1..40), cut in 0..40usize) {
            let times: Vec<_> = steps.iter().scan(Second(0), |due, step| { *due = *due + *step; Some(*due) }).collect();
            let (mut front, mut back) = (Backlog::default(), Backlog::default());
            for (index, due) in times.iter().enumerate() {
                if index < cut { front.push(*due) } else { back.push(*due) }
            }
            back.stretches().iter().for_each(|stretch| front.push_stretch(*stretch));
            prop_assert_eq!((front.count() as usize, front.last()), (times.len(), times.last().copied()));
            prop_assert_eq!(std::iter::from_fn(|| front.pop_first()).collect::<Vec<_>>(), times);
        }
    }
}
