//! Reads the text of a manifest's fields, with errors that name the field and the fix.

use std::fmt::Display;
use std::sync::Arc;

use crate::{Cadence, Cron, CronError, Millis, Schedule, Second, parse_duration, stable_hash, time_zone};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct FieldError {
    /// For the `Ready` condition.
    pub reason: &'static str,
    pub message: String,
}

impl FieldError {
    pub fn new(reason: &'static str, field: &str, problem: impl Display) -> Self {
        Self { reason, message: format!("{field}: {problem}") }
    }
}

pub fn duration_field(field: &str, text: &str) -> Result<Millis, FieldError> {
    parse_duration(text).map_err(|error| FieldError::new("InvalidDuration", field, error))
}

pub fn time_field(field: &str, text: &str) -> Result<Second, FieldError> {
    let time = text.trim().parse::<jiff::Timestamp>().map_err(|_| {
        FieldError::new("InvalidTime", field, format!("{text:?} is not a time with an offset, like 2027-01-31T02:00:00+08:00"))
    })?;
    Ok(time.as_second() + Second::from(time.subsec_nanosecond() > 0))
}

/// A job's `spec.schedule`, short of its calendar.
#[derive(Default)]
pub struct ScheduleFields<'a> {
    /// `namespace/name`, which decides the job's share of the jitter.
    pub job: &'a str,
    pub cron: Option<&'a str>,
    pub fixed_rate: Option<&'a str>,
    pub fixed_delay: Option<&'a str>,
    pub at: Option<&'a str>,
    pub time_zone: &'a str,
    pub jitter: Option<&'a str>,
    pub not_before: Option<&'a str>,
    pub not_after: Option<&'a str>,
}

impl ScheduleFields<'_> {
    /// `read_cron` lets callers share one parsed expression between jobs.
    pub fn parse(&self, read_cron: impl FnOnce(&str) -> Result<Arc<Cron>, CronError>) -> Result<Schedule, FieldError> {
        let seconds = |field, text| match duration_field(field, text)? {
            millis if millis >= 1000 && millis % 1000 == 0 => Ok(millis / 1000),
            _ => Err(FieldError::new("InvalidDuration", field, format!("{text} must be a whole number of seconds, 1s or more"))),
        };
        let cadence = match (self.cron, self.fixed_rate, self.fixed_delay, self.at) {
            (Some(cron), None, None, None) => {
                Cadence::Cron(read_cron(cron).map_err(|error| FieldError::new("InvalidCron", "spec.schedule.cron", error))?)
            }
            (None, Some(rate), None, None) => Cadence::Rate(seconds("spec.schedule.fixedRate", rate)?),
            (None, None, Some(delay), None) => Cadence::Delay(seconds("spec.schedule.fixedDelay", delay)?),
            (None, None, None, Some(at)) => Cadence::At(time_field("spec.schedule.at", at)?),
            _ => {
                return Err(FieldError::new("InvalidSchedule", "spec.schedule", "set one of cron, fixedRate, fixedDelay and at"));
            }
        };
        let zone =
            time_zone(self.time_zone).map_err(|error| FieldError::new("InvalidTimeZone", "spec.schedule.timeZone", error))?;
        let jitter = self.jitter.map_or(Ok(0), |text| duration_field("spec.schedule.jitter", text))? / 1000;
        let not_before = self.not_before.map(|text| time_field("spec.schedule.notBefore", text)).transpose()?;
        let not_after = self.not_after.map(|text| time_field("spec.schedule.notAfter", text)).transpose()?;
        if not_before.zip(not_after).is_some_and(|(start, end)| end < start) {
            return Err(FieldError::new("InvalidSchedule", "spec.schedule.notAfter", "it is before notBefore; move one of them"));
        }
        let offset = (stable_hash(self.job) % (jitter.unsigned_abs() + 1)) as Second;
        Ok(Schedule { offset, not_before, not_after, ..Schedule::new(cadence, zone) })
    }
}
