//! Every scheduling decision, with no I/O and no clock: events and the time go in, [`Action`]s come out.
//!
//! A [`Replica`] competes for the Lease and keeps the ledger; its [`Engine`] turns due times into runs.

mod action;
mod calendar;
mod cron;
mod duration;
mod election;
mod engine;
mod fields;
mod ledger;
mod outcome;
mod replica;
mod route;
mod schedule;
mod selector;
mod spec;
mod wheel;

pub use action::{Action, Answer, Call, CallKind, Order, Report};
pub use calendar::Calendar;
pub use cron::{Cron, CronError};
pub use duration::{DurationError, parse_duration};
pub use election::{LEASE_DURATION, Lease, Written};
pub use engine::{Container, Death, Engine, Late, LateCause, Load, Summary, limits};
pub use fields::{FieldError, ScheduleFields, duration_field, time_field};
pub use ledger::{LEDGER_FORMAT, Ledger, LedgerError, Progress, Stamp, Stored};
pub use outcome::{Origin, Outcome, Phase, Record};
pub use replica::{Replica, Ticket};
pub use route::Route;
pub use schedule::{Cadence, Schedule, UnknownZone, last_through, time_zone};
pub use selector::{Labels, Requirement, Selector};
pub use spec::{Backfill, Block, Endpoint, Job, JobKey, Mark, Misfire, PodRef, Request, Retry, Scope, Script, Target, Task};

/// Unix time, or a duration, in milliseconds.
pub type Millis = i64;
/// Unix time, or a duration, in seconds.
pub type Second = i64;
/// One attempt at one shard of a trigger: XXL-JOB's `logId`.
pub type RunId = u64;
/// Text that many values share.
pub type Name = std::sync::Arc<str>;

/// A reading of both clocks. Schedules follow `wall`; leadership follows `mono`, which never steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Now {
    pub wall: Millis,
    pub mono: Millis,
}

impl Now {
    pub fn second(self) -> Second {
        self.wall.div_euclid(1000)
    }
}

/// A hash that is the same in every release, so it may be stored.
pub fn stable_hash(text: &str) -> u64 {
    use md5::Digest;
    u128::from_le_bytes(md5::Md5::digest(text).into()) as u64
}
