use std::sync::Arc;

use xxl_crds::{XxlCalendar, XxlCalendarSpec, XxlCalendarStatus};
use xxl_scheduler::{Calendar, FieldError, Now};

use super::Index;
use crate::operator::State;
use crate::status::{Need, Subject};
use crate::watch::{Meta, ObjectKey, Watched, json_bytes};

pub struct CalendarRecord {
    pub meta: Meta,
    pub days: Result<Arc<Calendar>, FieldError>,
    pub status: XxlCalendarStatus,
}

impl CalendarRecord {
    pub fn parse(spec: &XxlCalendarSpec) -> Result<Calendar, FieldError> {
        Calendar::parse(spec.weekdays.iter().map(|day| *day as i8), &spec.exclude, &spec.include, spec.valid_through.as_deref())
    }
}

impl Watched for XxlCalendar {
    fn apply(state: &mut State, _: Now, meta: Meta, content: Result<Self, String>) {
        let id = meta.id();
        let (days, status) = match content {
            Ok(calendar) => (CalendarRecord::parse(&calendar.spec).map(Arc::new), calendar.status),
            Err(message) => (Err(FieldError { reason: "Unreadable", message }), None),
        };
        let before = state.index.calendars.remove(&id);
        if before.as_ref().is_none_or(|before| before.days != days) {
            state.index.recompile_users_of(&meta);
        }
        let status = status.or(before.map(|before| before.status)).unwrap_or_default();
        state.index.calendars.insert(id.clone(), CalendarRecord { meta, days, status });
        state.statuses.push(Subject::Calendar(id), Need::Prompt);
    }

    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }

    fn remove(state: &mut State, _: Now, key: ObjectKey) {
        let removed = state.index.calendars.extract_if(|_, record| record.meta.key == key).next();
        removed.iter().for_each(|(_, record)| state.index.recompile_users_of(&record.meta));
    }
}

impl Index {
    fn recompile_users_of(&mut self, calendar: &Meta) {
        for (key, job) in self.jobs.iter().filter(|(_, job)| job.meta.namespace == calendar.namespace) {
            let named = job.spec().and_then(|spec| spec.schedule?.calendar);
            self.uncompiled.extend((named.as_deref().map(str::trim) == Some(&calendar.name)).then_some(*key));
        }
    }
}
