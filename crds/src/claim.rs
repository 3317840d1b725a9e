use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whose the namespace is.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "xxljob.dev",
    version = "v1alpha1",
    kind = "XxlClaim",
    namespaced
)]
#[kube(
    doc = "Names the one installation of the operator that runs this namespace's jobs. The first to see a job there creates it."
)]
#[kube(printcolumn(
    name = "Installation",
    type_ = "string",
    json_path = ".spec.installation"
))]
#[kube(printcolumn(name = "Released", type_ = "boolean", json_path = ".spec.released"))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.installation == oldSelf.installation || oldSelf.released",
        "message": "set released: true, and another installation takes the namespace",
    },
    {
        "rule": "self.released || !oldSelf.released || self.installation != oldSelf.installation",
        "message": "a release cannot be undone; delete the XxlClaim to let the same installation take it again",
    },
]))]
#[serde(rename_all = "camelCase")]
pub struct XxlClaimSpec {
    /// The namespace of that installation's Lease.
    #[schemars(length(min = 1, max = 63))]
    pub installation: String,
    /// Set this to stop that installation, and let another take the namespace.
    #[serde(default)]
    pub released: bool,
    /// For a namespace that was another's before: nothing fires until this time, by which that one has stopped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub firing_after: Option<String>,
}
