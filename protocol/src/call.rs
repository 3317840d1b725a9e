//! How long a call may take, and what its failure proves.

use std::time::Duration;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Below the 5 s after which actix and Node.js close an idle connection, so that no request races
/// with that.
pub(crate) const KEEP_IDLE: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The request never left.
    #[error("cannot connect: {0}")]
    NotSent(String),
    /// Nor did this one, because nothing listens there.
    #[error("cannot connect: connection refused")]
    Closed,
    /// The request may have been acted on.
    #[error("no usable reply: {0}")]
    NoReply(String),
}

impl CallError {
    pub(crate) fn unsent(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source())
            .last()
            .unwrap_or(error);
        let is_refusal = root
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused);
        if is_refusal {
            Self::Closed
        } else {
            Self::NotSent(root.to_string())
        }
    }
}
