//! What this leader has seen of a job's runs, which its status may not show yet.

use xxl_crds::RunSummary;
use xxl_scheduler::{Outcome, Phase, Wall};

use super::packed::ShownStatus;
use crate::text::head;

const LONGEST_MESSAGE: usize = 1024;

#[derive(Default)]
pub struct News {
    last: Option<Outcome>,
    last_failure: Option<Box<Outcome>>,
    /// A late success has shown that the last failure was none.
    is_acquitted: bool,
    last_success: Option<Wall>,
    /// Whether the last trigger that says anything about the job's health failed.
    is_failing: Option<bool>,
}

/// Each answer is the news if there is any, and else what the status shows.
impl News {
    pub const NONE: &Self = &Self {
        last: None,
        last_failure: None,
        is_acquitted: false,
        last_success: None,
        is_failing: None,
    };

    pub fn last_run(&self, shown: &ShownStatus) -> Option<RunSummary> {
        match &self.last {
            Some(last) => Some(summarise(last)),
            None => shown.whole.unpack().last_run,
        }
    }

    pub fn last_failure(&self, shown: &ShownStatus) -> Option<RunSummary> {
        match &self.last_failure {
            Some(failure) => Some(summarise(failure)),
            None if self.is_acquitted => None,
            None => shown.whole.unpack().last_failure,
        }
    }

    pub fn last_success(&self, shown: &ShownStatus) -> Option<Wall> {
        self.last_success.or(shown.last_success)
    }

    pub fn is_failing(&self, shown: &ShownStatus) -> bool {
        self.is_failing.unwrap_or(shown.is_failing)
    }

    pub fn take(&mut self, outcome: &Outcome) {
        if outcome.is_trouble() {
            self.last_failure = Some(Box::new(outcome.clone()));
        }
        if speaks_for_its_trigger(outcome) || outcome.phase == Phase::Running {
            self.last = Some(combined(outcome, self.last_failure.as_deref()));
        }
        if outcome.completes_trigger() {
            self.last_success = outcome.finished;
            self.is_failing = Some(false);
        } else if outcome.fails_trigger() {
            self.is_failing = Some(true);
        }
    }

    /// A late result changes only what still speaks of its run.
    pub fn take_correction(&mut self, shown: &ShownStatus, outcome: &Outcome) {
        let is_its = |run: Option<RunSummary>| run.is_some_and(|run| run.id == outcome.id as i64);
        if is_its(self.last_run(shown)) && speaks_for_its_trigger(outcome) {
            self.last = Some(combined(outcome, None));
        }
        if is_its(self.last_failure(shown)) {
            self.is_acquitted = !outcome.phase.is_failure();
            self.last_failure = if self.is_acquitted {
                None
            } else {
                Some(Box::new(outcome.clone()))
            };
            if self.is_acquitted && outcome.verdict.is_some() {
                self.is_failing = Some(false);
            }
        }
        if outcome.completes_trigger() {
            self.last_success = self.last_success(shown).max(outcome.finished);
        }
    }
}

fn speaks_for_its_trigger(outcome: &Outcome) -> bool {
    outcome.shards == 1 || outcome.verdict.is_some()
}

/// As much of a message as a status takes.
pub fn brief(message: &str) -> String {
    head(message, LONGEST_MESSAGE).to_owned()
}

pub fn summarise(outcome: &Outcome) -> RunSummary {
    RunSummary {
        id: outcome.id as i64,
        phase: outcome.phase.name().to_owned(),
        reason: outcome.reason.to_string(),
        message: brief(&outcome.text()),
        scheduled_time: outcome.due.to_string(),
        start_time: outcome.started.map(|time| time.to_string()),
        finish_time: outcome.finished.map(|time| time.to_string()),
        address: outcome
            .target
            .as_ref()
            .map(|target| target.address.to_string()),
        attempt: outcome.attempt.into(),
    }
}

/// For the shard that ends a broadcast, the result of the whole.
fn combined(outcome: &Outcome, failure: Option<&Outcome>) -> Outcome {
    let Some((phase, unsuccessful)) = outcome.verdict.filter(|_| outcome.shards > 1) else {
        return outcome.clone();
    };
    let cause = failure
        .filter(|failure| unsuccessful > 0 && failure.due == outcome.due && failure.phase == phase)
        .unwrap_or(outcome);
    let message = match unsuccessful {
        0 => format!("all {} shards succeeded", outcome.shards),
        _ if cause.phase != phase => format!(
            "{unsuccessful} of {} shards did not succeed",
            outcome.shards
        ),
        _ => format!(
            "{unsuccessful} of {} shards did not succeed; shard {}: {}",
            outcome.shards,
            cause.shard,
            cause.text()
        ),
    };
    let reason = if cause.phase == phase {
        cause.reason.clone()
    } else {
        "ShardsFailed".into()
    };
    Outcome {
        phase,
        reason,
        message,
        said: String::new(),
        finished: outcome.finished,
        ..cause.clone()
    }
}
