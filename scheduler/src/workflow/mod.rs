//! What the scheduler is told about workflows, and what it has stored of their passes.
//!
//! To the engine a workflow is a job whose triggers are passes, so schedules, misfires, block
//! strategies and requests are the same for both.

mod graph;
mod sheet;

pub(crate) use graph::Node;
pub use graph::{Graph, GraphError, Inputs, Plan, RunOn, Step};
pub use sheet::{Filed, Filing, Output, Parts, Sheet};

/// Before a workflow's name, where it stands among those of jobs. No job's name has a slash.
pub const WORKFLOW_PREFIX: &str = "workflow/";
