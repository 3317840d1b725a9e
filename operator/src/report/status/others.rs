//! What the statuses of executors and calendars should say.

use xxl_crds::{XxlCalendarStatus, XxlExecutorStatus};
use xxl_scheduler::{Name, Now};

use super::conditions::Builder;
use super::look::{Look, Write, compare};
use super::secrets::Chores;
use crate::core::index::{CalendarRecord, Index, Status};

const ENDPOINTS_SHOWN: usize = 50;
const HANDLERS_SHOWN: usize = 500;
const EXPIRY_WARNING_DAYS: i32 = 30;

pub fn look_at_executor(index: &Index, chores: &mut Chores, now: Now, id: &Name) -> Look {
    let Some(record) = index.executors.get(id) else {
        return Look::Fine;
    };
    if let Some(chore) = chores.next(record, now) {
        return Look::Other(Write::Secret {
            executor: record.meta.clone(),
            chore,
        });
    }
    if chores.await_token(record, now) {
        return Look::Later;
    }
    // Discovery queues it again when it has looked.
    let Some(endpoints) = record.endpoints.as_ref() else {
        return Look::Fine;
    };
    let mut conditions = Builder::new(&record.status.conditions, record.meta.generation, now);
    let (ready, first_problem) = (
        record.usable.len(),
        endpoints
            .iter()
            .find_map(|e| Some((&e.address, e.message.as_ref()?))),
    );
    match (&record.spec, &record.credentials, first_problem) {
        (Err(problem), ..) | (_, Err(problem), _) => conditions.stall(problem),
        (Ok(spec), ..) if ready > 0 && spec.suspend => {
            conditions.set("Ready", true, "Suspended", "nothing new is started")
        }
        _ if ready > 0 => conditions.set(
            "Ready",
            true,
            "EndpointsReady",
            &format!("{ready} of {} endpoints are ready", endpoints.len()),
        ),
        (.., Some((address, problem))) => conditions.set(
            "Ready",
            false,
            "NoEndpoints",
            &format!("{address}: {problem}"),
        ),
        _ => conditions.set(
            "Ready",
            false,
            "NoEndpoints",
            "no pod is selected, and no executor has registered",
        ),
    }
    match &record.relayed {
        Some(Ok(())) => conditions.set(
            "Relaying",
            true,
            "Accepted",
            "the legacy admin takes this executor's calls",
        ),
        Some(Err(problem)) => conditions.set(
            "Relaying",
            false,
            "RelayFailed",
            &format!("spec.legacyAdmin.url: {problem}"),
        ),
        // A new leader has relayed nothing yet.
        None => {
            let shown = record.status.conditions.get("Relaying");
            conditions.built.0.extend(
                shown
                    .filter(|shown| shown.observed_generation == Some(record.meta.generation))
                    .cloned(),
            );
        }
    }
    let wanted = XxlExecutorStatus {
        conditions: conditions.built,
        observed_generation: Some(record.meta.generation),
        ready: Some(ready as i32),
        token_secret: Some(record.secret_name()),
        endpoints: endpoints.iter().take(ENDPOINTS_SHOWN).cloned().collect(),
        handlers: record
            .handlers
            .names
            .iter()
            .filter(|name| name.len() <= 255)
            .take(HANDLERS_SHOWN)
            .cloned()
            .collect(),
    };
    compare(&record.meta, &record.status, wanted, true, Status::Executor)
}

pub fn look_at_calendar(index: &Index, now: Now, id: &Name) -> Look {
    let Some(record) = index.calendars.get(id) else {
        return Look::Fine;
    };
    let mut conditions = Builder::new(&record.status.conditions, record.meta.generation, now);
    let fix = "add the coming holidays and move it on";
    match (&record.days, days_left(record, now)) {
        (Err(problem), _) => conditions.stall(problem),
        (_, Some(..0)) => conditions.set(
            "Ready",
            false,
            "Expired",
            &format!("spec.validThrough: it has passed; {fix}"),
        ),
        (_, days) => {
            conditions.set("Ready", true, "Valid", "the calendar can be used");
            if days.is_some_and(|days| days < EXPIRY_WARNING_DAYS) {
                conditions.set(
                    "Expiring",
                    true,
                    "ExpiresSoon",
                    &format!("spec.validThrough: it is under 30 days away; {fix}"),
                );
            }
        }
    }
    let wanted = XxlCalendarStatus {
        conditions: conditions.built,
        observed_generation: Some(record.meta.generation),
    };
    compare(&record.meta, &record.status, wanted, true, Status::Calendar)
}

/// By UTC, since a calendar has no zone of its own.
pub fn days_left(calendar: &CalendarRecord, now: Now) -> Option<i32> {
    let today = jiff::tz::TimeZone::UTC
        .to_datetime(now.wall.timestamp())
        .date();
    Some((calendar.days.as_ref().ok()?.valid_through? - today).get_days())
}
