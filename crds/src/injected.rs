//! The names by which an injected sidecar and its Secrets are found.

use crate::XxlExecutorSpec;

pub const SIDECAR_CONTAINER: &str = "xxl-sidecar";
/// On a pod: the container of the stock executor behind a sidecar.
pub const UPSTREAM_ANNOTATION: &str = "xxljob.dev/upstream-container";
pub const HANDLERS_KEY: &str = "handlers";

pub fn token_secret_name(executor: &str, spec: Option<&XxlExecutorSpec>) -> String {
    match spec.and_then(|spec| spec.token_secret.as_deref()) {
        Some(name) => name.trim().to_owned(),
        None => format!("{executor}-xxl-token"),
    }
}

/// Injected sidecars get their handlers from this Secret, since the webhook's reply goes to whoever
/// asks.
pub fn handlers_secret_name(executor: &str) -> String {
    format!("{executor}-xxl-handlers")
}
