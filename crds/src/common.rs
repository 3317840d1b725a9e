use std::borrow::Cow;

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A duration as Go writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Duration(pub String);

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "maxLength": 32,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(ns|us|µs|ms|s|m|h))+) *$')",
                "message": "must be a duration like 90s, 15m or 1h30m (the units are h, m, s and ms; a day is 24h)",
            }],
        })
    }
}

impl std::ops::Deref for Duration {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Duration {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

/// The latest observations, one for each type.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.type_ == kind)
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.get(kind)
            .is_some_and(|condition| condition.status == "True")
    }

    /// The one that ends an XxlTrigger or XxlWorkflowRun, once there is one.
    pub fn ending(&self) -> Option<&Condition> {
        self.0.iter().find(|condition| {
            ["Complete", "Failed"].contains(&&*condition.type_) && condition.status == "True"
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// One attempt at one shard of a trigger, or a due time that had none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunSummary {
    /// The run's id: XXL-JOB's logId.
    pub id: i64,
    /// Running, Succeeded, Failed, TimedOut, Killed, Lost, Unconfirmed, Skipped or Missed. For a broadcast in a job's
    /// status, the combined result.
    pub phase: String,
    /// The cause, as one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause, or the handler's own message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When it was due or requested.
    pub scheduled_time: String,
    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<String>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finish_time: Option<String>,
    /// The endpoint that ran it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The attempt, from 1.
    #[serde(default)]
    pub attempt: i32,
}
