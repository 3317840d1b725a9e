//! Whether a leader can trust its watches. It fires only while it can.

use crate::{Millis, Mono, limits};

/// For making sure of the watches. It doubles each time that was not enough, as on a cluster whose
/// lists are slow for every replica.
const FIRST_PATIENCE: Millis = 10_000;
const LONGEST_PATIENCE: Millis = 160_000;

#[derive(Clone, Copy, PartialEq)]
enum State {
    InDoubt,
    Refreshing { since: Mono },
    Fresh,
}

pub enum Verdict {
    Fresh,
    /// Ask for this round of refreshing.
    Refresh(u64),
    Pending,
    /// Let another replica try.
    Behind,
}

pub struct Freshness {
    state: State,
    round: u64,
    /// Every change made before this time has reached the engine. `None` until the first lists.
    current_as_of: Option<Mono>,
    patience: Millis,
}

impl Default for Freshness {
    fn default() -> Self {
        Self {
            state: State::InDoubt,
            round: 0,
            current_as_of: None,
            patience: FIRST_PATIENCE,
        }
    }
}

impl Freshness {
    pub fn lag(&self, now: Mono) -> Option<Millis> {
        self.current_as_of.map(|as_of| now - as_of)
    }

    pub fn note_current(&mut self, as_of: Mono) {
        self.current_as_of = self.current_as_of.max(Some(as_of));
    }

    pub fn doubt(&mut self) {
        self.state = State::InDoubt;
    }

    pub fn refreshed(&mut self, round: u64) {
        if let State::Refreshing { since } = self.state
            && round == self.round
        {
            self.state = State::Fresh;
            self.patience = FIRST_PATIENCE;
            self.note_current(since);
        }
    }

    pub fn check(&mut self, now: Mono) -> Verdict {
        match self.state {
            State::Fresh if self.lag(now) < Some(limits::WATCH_LAG) => Verdict::Fresh,
            State::Fresh | State::InDoubt => {
                self.round += 1;
                self.state = State::Refreshing { since: now };
                Verdict::Refresh(self.round)
            }
            State::Refreshing { since } if now - since < self.patience => Verdict::Pending,
            State::Refreshing { .. } => {
                self.patience = LONGEST_PATIENCE.min(2 * self.patience);
                Verdict::Behind
            }
        }
    }
}
