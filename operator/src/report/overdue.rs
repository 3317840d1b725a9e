use xxl_crds::RunSummary;
use xxl_scheduler::{Late, Phase};

/// The due time that a job is late for, as a run that has not started.
pub fn overdue_run(Late { due, cause }: Late) -> RunSummary {
    RunSummary {
        phase: Phase::Waiting.name().to_owned(),
        reason: cause.reason().to_owned(),
        message: format!("the run due at {due} {}", cause.predicate()),
        scheduled_time: due.to_string(),
        ..RunSummary::default()
    }
}
