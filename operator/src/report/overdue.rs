use xxl_crds::RunSummary;
use xxl_scheduler::{Late, LateCause, Phase};

/// The due time that a job is late for, as a run that has not started.
pub fn overdue_run(Late { due, cause }: Late) -> RunSummary {
    let (reason, problem) = match cause {
        LateCause::NoEndpoint => (
            "NoEndpoints",
            "waits for an endpoint; see the executor's conditions",
        ),
        LateCause::EarlierRun => (
            "EarlierRun",
            "still waits for an earlier run; if that hangs, kill it and set a timeout",
        ),
    };
    RunSummary {
        phase: Phase::Waiting.name().to_owned(),
        reason: reason.to_owned(),
        message: format!("the run due at {due} {problem}"),
        scheduled_time: due.to_string(),
        ..RunSummary::default()
    }
}
