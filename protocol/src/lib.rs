//! XXL-JOB's wire protocol from 2.2 to 3.5, the sidecar's extensions to it, and the HTTP both programs speak it over.

mod call;
pub mod client;
pub mod extension;
mod plain;
pub mod process;
pub mod server;
mod wire;

pub use wire::*;
