use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Conditions;

/// The working days. Dates are written like 2027-10-01, and are days in each job's own zone.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "xxljob.dev",
    version = "v1alpha1",
    kind = "XxlCalendar",
    namespaced,
    status = "XxlCalendarStatus"
)]
#[kube(shortname = "xc", category = "xxl")]
#[kube(
    doc = "The days on which the jobs that name it may run: weekdays, less holidays, plus make-up working days."
)]
#[kube(printcolumn(
    name = "Ready",
    type_ = "string",
    json_path = ".status.conditions[?(@.type==\"Ready\")].status"
))]
#[kube(printcolumn(
    name = "Valid Through",
    type_ = "string",
    json_path = ".spec.validThrough"
))]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp"
))]
#[serde(rename_all = "camelCase")]
pub struct XxlCalendarSpec {
    /// The usual working days.
    #[serde(default = "monday_to_friday")]
    #[schemars(length(max = 7))]
    pub weekdays: Vec<Weekday>,
    /// Holidays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000), inner(length(max = 32)))]
    pub exclude: Vec<String>,
    /// Make-up working days, whatever their weekday.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5000), inner(length(max = 32)))]
    pub include: Vec<String>,
    /// The last day that the lists cover. Later due times are Missed, because nobody knows whether they are holidays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub valid_through: Option<String>,
}

fn monday_to_friday() -> Vec<Weekday> {
    vec![
        Weekday::Mon,
        Weekday::Tue,
        Weekday::Wed,
        Weekday::Thu,
        Weekday::Fri,
    ]
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Weekday {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// Whether the calendar can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct XxlCalendarStatus {
    /// Ready: its dates are valid and it has not expired. Expiring: validThrough is less than 30 days away.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}
