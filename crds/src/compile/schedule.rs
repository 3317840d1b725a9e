use std::collections::HashMap;
use std::sync::{Arc, Weak};

use xxl_scheduler::{Cadence, Cron, CronError, Schedule, Seconds, share_of_jitter, time_zone};

use super::fields::{FieldError, duration_field, time_field};

/// Jobs with the same expression share one parsed copy.
#[derive(Default)]
pub struct SharedCrons(HashMap<Box<str>, Weak<Cron>>);

impl SharedCrons {
    fn read(&mut self, text: &str) -> Result<Arc<Cron>, CronError> {
        if let Some(cron) = self.0.get(text).and_then(Weak::upgrade) {
            return Ok(cron);
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, cron| cron.strong_count() > 0);
        }
        let cron = Arc::new(text.parse()?);
        self.0.insert(text.into(), Arc::downgrade(&cron));
        Ok(cron)
    }
}

fn whole_seconds(field: &str, text: &str) -> Result<Seconds, FieldError> {
    let millis = duration_field(field, text)?;
    if millis < 1000 || millis % 1000 != 0 {
        return Err(FieldError::new(
            "InvalidDuration",
            field,
            format!("{text} must be a whole number of seconds, 1s or more"),
        ));
    }
    Ok(millis / 1000)
}

impl crate::Schedule {
    /// Short of its calendar. `id` is the job's `namespace/name`, and `zone` its executor's.
    pub fn compile(
        &self,
        id: &str,
        zone: &str,
        crons: &mut SharedCrons,
    ) -> Result<Schedule, FieldError> {
        let cadence = self.cadence(crons)?;
        let zone = time_zone(self.time_zone.as_deref().unwrap_or(zone))
            .map_err(|error| FieldError::new("InvalidTimeZone", "spec.schedule.timeZone", error))?;
        let mut schedule = Schedule::new(cadence, zone);
        if let Some(jitter) = &self.jitter {
            schedule.offset = share_of_jitter(duration_field("spec.schedule.jitter", jitter)?, id);
        }
        if let Some(time) = &self.not_before {
            schedule.not_before = Some(time_field("spec.schedule.notBefore", time)?);
        }
        if let Some(time) = &self.not_after {
            schedule.not_after = Some(time_field("spec.schedule.notAfter", time)?);
            if schedule.not_after < schedule.not_before {
                return Err(FieldError::new(
                    "InvalidSchedule",
                    "spec.schedule.notAfter",
                    "it is before notBefore; move one of them",
                ));
            }
        }
        Ok(schedule)
    }

    fn cadence(&self, crons: &mut SharedCrons) -> Result<Cadence, FieldError> {
        match (&self.cron, &self.fixed_rate, &self.fixed_delay, &self.at) {
            (Some(cron), None, None, None) => crons
                .read(cron)
                .map(Cadence::Cron)
                .map_err(|error| FieldError::new("InvalidCron", "spec.schedule.cron", error)),
            (None, Some(rate), None, None) => {
                whole_seconds("spec.schedule.fixedRate", rate).map(Cadence::Rate)
            }
            (None, None, Some(delay), None) => {
                whole_seconds("spec.schedule.fixedDelay", delay).map(Cadence::Delay)
            }
            (None, None, None, Some(at)) => time_field("spec.schedule.at", at).map(Cadence::At),
            _ => Err(FieldError::new(
                "InvalidSchedule",
                "spec.schedule",
                "set one of cron, fixedRate, fixedDelay and at",
            )),
        }
    }
}
