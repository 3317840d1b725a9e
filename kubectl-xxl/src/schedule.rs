//! A job's due times as the operator works them out, and times as people type them.

use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use xxl_crds::{XxlCalendar, XxlExecutor};
use xxl_scheduler::{Calendar, FieldError, Schedule, ScheduleFields, Second};

use crate::cluster::Cluster;

/// Short of its calendar. `id` is `namespace/name`, and `zone` the executor's.
pub fn parse(id: &str, schedule: &xxl_crds::Schedule, zone: &str) -> Result<Schedule, FieldError> {
    let fields = ScheduleFields {
        job: id,
        cron: schedule.cron.as_deref(),
        fixed_rate: schedule.fixed_rate.as_deref(),
        fixed_delay: schedule.fixed_delay.as_deref(),
        at: schedule.at.as_deref(),
        time_zone: schedule.time_zone.as_deref().unwrap_or(zone),
        jitter: schedule.jitter.as_deref(),
        not_before: schedule.not_before.as_deref(),
        not_after: schedule.not_after.as_deref(),
    };
    fields.parse(|text| text.parse().map(Arc::new))
}

impl Cluster {
    pub async fn schedule_of(&self, job: &str, executor: &str, spec: &xxl_crds::Schedule) -> anyhow::Result<Schedule> {
        let zone = match &spec.time_zone {
            Some(zone) => zone.clone(),
            None => self.get::<XxlExecutor>(executor).await?.spec.time_zone,
        };
        let mut schedule = parse(&format!("{}/{}", self.namespace, job.trim()), spec, &zone)?;
        if let Some(name) = &spec.calendar {
            let days = self.get::<XxlCalendar>(name).await?.spec;
            let weekdays = days.weekdays.iter().map(|day| *day as i8);
            let calendar = Calendar::parse(weekdays, &days.exclude, &days.include, days.valid_through.as_deref());
            schedule.calendar = Some(Arc::new(calendar.with_context(|| format!("XxlCalendar {name}"))?));
        }
        Ok(schedule)
    }
}

/// When the job starts, jitter included. A fixed delay has no times to foresee.
pub fn start_times(schedule: &Schedule, after: Second) -> impl Iterator<Item = Second> {
    let times = schedule.working_times(after - schedule.offset).take_while(|_| schedule.delay().is_none());
    times.map(|due| due + schedule.offset)
}

pub fn now() -> Second {
    Timestamp::now().as_second()
}

pub fn utc(second: Second) -> String {
    Timestamp::from_second(second).unwrap_or_default().to_string()
}

pub fn local(second: Second, zone: &TimeZone) -> String {
    Timestamp::from_second(second).unwrap_or_default().to_zoned(zone.clone()).strftime("%a %F %T %:z").to_string()
}

/// RFC 3339, or a wall-clock time in `zone` that a clock change leaves in no doubt.
pub fn typed_time(text: &str, zone: &TimeZone) -> anyhow::Result<Second> {
    if let Ok(time) = text.trim().parse::<Timestamp>() {
        return Ok(time.as_second());
    }
    let wall = text.trim().parse::<DateTime>().ok();
    let wall = wall.with_context(|| format!("{text:?} is not a time like 2027-01-31T02:00:00+08:00 or \"2027-01-31 02:00\""))?;
    let time = zone.to_ambiguous_timestamp(wall).unambiguous().ok();
    Ok(time.with_context(|| format!("the clocks change at {wall}; add an offset, like +08:00"))?.as_second())
}
