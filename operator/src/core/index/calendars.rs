use std::sync::Arc;

use xxl_crds::compile::FieldError;
use xxl_crds::{XxlCalendar, XxlCalendarStatus, XxlJobSpec};
use xxl_scheduler::{Calendar, Engine, Now};

use super::stale::{Need, Subject};
use super::{Index, Indexed};
use crate::cluster::{Meta, Mirrored, ObjectKey, json_bytes};

pub struct CalendarRecord {
    pub meta: Meta,
    pub days: Result<Arc<Calendar>, FieldError>,
    pub status: XxlCalendarStatus,
}

impl Mirrored for XxlCalendar {
    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }
}

impl Indexed for XxlCalendar {
    fn apply(index: &mut Index, _: &mut Engine, _: Now, meta: Meta, content: Result<Self, String>) {
        let id = meta.id();
        index.note_namespace(&meta.namespace);
        let (days, status) = match content {
            Ok(calendar) => (calendar.spec.compile().map(Arc::new), calendar.status),
            Err(message) => (
                Err(FieldError {
                    reason: "Unreadable",
                    message,
                }),
                None,
            ),
        };
        let before = index.calendars.remove(&id);
        if before.as_ref().is_none_or(|before| before.days != days) {
            index.recompile_users_of(&meta, calendar_of);
        }
        let status = status
            .or(before.map(|before| before.status))
            .unwrap_or_default();
        index
            .calendars
            .insert(id.clone(), CalendarRecord { meta, days, status });
        index.stale.push(Subject::Calendar(id), Need::Prompt);
    }

    fn remove(index: &mut Index, _: &mut Engine, _: Now, key: ObjectKey) {
        let removed = index
            .calendars
            .extract_if(|_, record| record.meta.key == key)
            .next();
        if let Some((_, record)) = removed {
            index.recompile_users_of(&record.meta, calendar_of);
        }
    }
}

fn calendar_of(spec: XxlJobSpec) -> Option<String> {
    spec.schedule?.calendar
}
