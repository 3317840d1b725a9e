use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// The limit.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "xxljob.dev",
    version = "v1alpha1",
    kind = "XxlPool",
    namespaced,
    status = "XxlPoolStatus"
)]
#[kube(shortname = "xp", category = "xxl")]
#[kube(
    doc = "A limit on runs at once that several jobs share, such as what one database can take."
)]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Ready\")].status"
))]
#[kube(printcolumn(name = "Limit", type_ = "integer", json_path = ".spec.limit"))]
#[kube(printcolumn(name = "Running", type_ = "integer", json_path = ".status.running"))]
#[kube(printcolumn(name = "Waiting", type_ = "integer", json_path = ".status.waiting"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
pub struct XxlPoolSpec {
    /// Runs at once, over all its jobs. Free slots go round the waiting jobs in turn. 0 holds them all.
    #[schemars(range(min = 0))]
    pub limit: i32,
}

/// How full the pool is. On busy clusters it lags behind the runs themselves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct XxlPoolStatus {
    /// Ready: its limit is in force.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Slots that are taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<i32>,
    /// Runs that lack nothing but a slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<i32>,
}
