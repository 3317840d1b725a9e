//! The bodies of a sidecar's calls about many runs.

use serde::{Deserialize, Serialize};

use crate::RunRequest;

#[derive(Debug, Serialize, Deserialize)]
pub struct RunBatch {
    pub instance: u64,
    #[serde(serialize_with = "as_rows")]
    pub runs: Vec<RunRequest>,
}

/// Values in the order of the fields, without their names, which are two thirds of a request. New
/// facts go in `RunContext`.
fn as_rows<S: serde::Serializer>(runs: &[RunRequest], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(runs.iter().map(|run| {
        (
            run.job_id,
            run.log_id,
            &run.executor_handler,
            &run.executor_params,
            &run.executor_block_strategy,
            run.executor_timeout,
            run.log_date_time,
            &run.glue_type,
            &run.glue_source,
            run.glue_updatetime,
            run.broadcast_index,
            run.broadcast_total,
            &run.xxl,
        )
    }))
}

#[derive(Debug, Serialize, Deserialize)]
pub struct IdBatch {
    pub instance: u64,
    pub ids: Vec<u64>,
    /// On a stop: the application has ended, so no result is worth waiting for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended: bool,
}
