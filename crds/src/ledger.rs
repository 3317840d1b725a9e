use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The latest commit.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "xxljob.dev",
    version = "v1alpha1",
    kind = "XxlLedger",
    namespaced,
    shortname = "xl",
    category = "xxl"
)]
#[kube(
    doc = "The operator's own record of planned times and open runs, which keeps a run from starting twice. Do not edit it."
)]
#[kube(printcolumn(name = "Holder", type_ = "string", json_path = ".spec.holder"))]
#[kube(printcolumn(name = "Term", type_ = "integer", json_path = ".spec.term"))]
#[kube(printcolumn(name = "Sequence", type_ = "integer", json_path = ".spec.sequence"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
pub struct XxlLedgerSpec {
    /// The replica that wrote it.
    pub holder: String,
    /// Rises with each leader.
    pub term: i64,
    /// Rises with each commit of that leader.
    pub sequence: i64,
    /// The version of the payload's encoding.
    pub format: i32,
    /// Opaque, in Base64.
    pub payload: String,
}
