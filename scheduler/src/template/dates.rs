//! The filters `shift` and `strftime`. A date stays a date, and a time a time.

use std::fmt::Display;
use std::sync::Arc;

use jiff::civil::Date;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, Zoned};
use minijinja::value::{Kwargs, Object};
use minijinja::{Error, ErrorKind, State};

use crate::Calendar;

/// Where the filters find their `Days`. No template can spell it.
pub const DAYS: &str = "the days";
const LONGEST_FORMAT: usize = 256;
pub const UNITS: [&str; 5] = ["months", "days", "workdays", "hours", "minutes"];

#[derive(Debug)]
pub struct Days {
    pub zone: TimeZone,
    pub calendar: Option<Arc<Calendar>>,
}

impl Object for Days {}

fn invalid(problem: impl Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem.to_string())
}

pub fn rfc3339(time: &Zoned) -> String {
    match time.offset().is_zero() {
        true => time.timestamp().to_string(),
        false => time
            .timestamp()
            .display_with_offset(time.offset())
            .to_string(),
    }
}

fn days_of(state: &State) -> Result<Arc<Days>, Error> {
    let days = state.lookup(DAYS).and_then(|days| days.downcast_object());
    days.ok_or_else(|| invalid("there is no due time"))
}

/// Also returns whether it is only a date.
fn read(text: &str, zone: &TimeZone) -> Result<(Zoned, bool), Error> {
    let text = text.trim();
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok((time.to_zoned(zone.clone()), false));
    }
    let date = text.parse::<Date>().ok().filter(|_| !text.contains(':'));
    let date = date.ok_or_else(|| {
        invalid(format!(
            "{text:?} is neither a date like 2027-01-31 nor a time like 2027-01-31T02:00:00+08:00"
        ))
    })?;
    Ok((date.to_zoned(zone.clone()).map_err(invalid)?, true))
}

pub fn shift(state: &State, text: &str, amounts: Kwargs) -> Result<String, Error> {
    let amount = |name| Ok::<_, Error>(amounts.get::<Option<i64>>(name)?.unwrap_or(0));
    let (months, days, workdays) = (amount("months")?, amount("days")?, amount("workdays")?);
    let (hours, minutes) = (amount("hours")?, amount("minutes")?);
    amounts.assert_all_used()?;
    let known = days_of(state)?;
    let (time, is_date) = read(text, &known.zone)?;
    if is_date && (hours, minutes) != (0, 0) {
        return Err(invalid(
            "a date has no hours or minutes; shift `time` instead",
        ));
    }

    let mut date = time.date();
    for span in [Span::new().try_months(months), Span::new().try_days(days)] {
        date = date.checked_add(span.map_err(invalid)?).map_err(invalid)?;
    }
    if workdays != 0 {
        date = shift_workdays(state, known.calendar.as_deref(), date, workdays)?;
    }
    if is_date {
        return Ok(date.to_string());
    }
    let mut time = time.with().date(date).build().map_err(invalid)?;
    for span in [
        Span::new().try_hours(hours),
        Span::new().try_minutes(minutes),
    ] {
        time = time.checked_add(span.map_err(invalid)?).map_err(invalid)?;
    }
    Ok(rfc3339(&time))
}

fn shift_workdays(
    state: &State,
    calendar: Option<&Calendar>,
    mut date: Date,
    count: i64,
) -> Result<Date, Error> {
    let calendar = calendar.ok_or_else(|| invalid("workdays needs spec.schedule.calendar"))?;
    for _ in 0..count.unsigned_abs() {
        state.consume_fuel(2)?;
        let next = calendar.beside(date, count > 0);
        date = next.ok_or_else(|| invalid("the calendar has no working day for a year"))?;
        if calendar.works_on(date).is_none() {
            return Err(invalid(format!(
                "{date} is after the calendar's validThrough"
            )));
        }
    }
    Ok(date)
}

pub fn strftime(state: &State, text: &str, format: &str) -> Result<String, Error> {
    if format.len() > LONGEST_FORMAT {
        return Err(invalid(format!(
            "the format is over {LONGEST_FORMAT} bytes"
        )));
    }
    let (time, _) = read(text, &days_of(state)?.zone)?;
    strtime::format(format, &time).map_err(invalid)
}
