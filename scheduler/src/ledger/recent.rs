//! The latest outcomes, which a new leader reports again in case the old one did not get to.

use std::collections::VecDeque;

use crate::{Outcome, Phase, RunId, Wall, limits};

/// Successes have a list of their own, so that no flood of them pushes out a failure.
#[derive(Debug, Default)]
pub struct Recent {
    successes: VecDeque<Outcome>,
    others: VecDeque<Outcome>,
}

/// What the ledger keeps of an outcome.
pub fn brief(outcome: &Outcome) -> Outcome {
    let mut brief = Outcome {
        said: String::new(),
        ..outcome.clone()
    };
    // A step's params can be made of outputs.
    if outcome.origin.step().is_some() {
        brief.params = Some("".into());
    }
    brief
        .message
        .truncate(brief.message.floor_char_boundary(limits::RECENT_MESSAGE));
    brief
}

impl Recent {
    pub fn push(&mut self, outcome: Outcome) {
        debug_assert!(
            outcome.said.is_empty(),
            "a team's output stays out of the ledger"
        );
        let (list, limit) = match outcome.phase {
            Phase::Succeeded => (&mut self.successes, limits::RECENT_SUCCESSES),
            _ => (&mut self.others, limits::RECENT_OTHERS),
        };
        if list.len() >= limit {
            list.pop_front();
        }
        list.push_back(outcome);
    }

    /// For a run whose record a late result replaces.
    pub fn forget_doubted(&mut self, id: RunId) {
        self.others.retain(|outcome| outcome.id != id);
    }

    pub fn forget_before(&mut self, oldest: Wall) {
        self.successes
            .retain(|outcome| outcome.finished >= Some(oldest));
        self.others
            .retain(|outcome| outcome.finished >= Some(oldest));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Outcome> {
        self.successes.iter().chain(&self.others)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Outcome> {
        self.successes.iter_mut().chain(&mut self.others)
    }
}
