//! Every scheduling decision, with no I/O and no clock: events and the time go in, [`Action`]s come
//! out.
//!
//! A [`Replica`] competes for the Lease and keeps the ledger; its [`Engine`] turns due times into
//! runs.

mod action;
mod calendar;
mod cron;
mod election;
mod engine;
mod freshness;
mod ids;
mod ledger;
pub mod limits;
mod outcome;
mod pace;
mod phase;
mod replica;
mod schedule;
mod selector;
mod spec;
mod state;
mod target;
mod template;
mod time;
mod wait;
mod window;
mod workflow;

pub use action::{Action, Answer, Call, CallKind, Order, Report, RunOutput};
pub use calendar::{Calendar, DayOff};
pub use cron::{Cron, CronError};
pub use election::{Lease, Written};
pub use engine::{
    Container, Death, Engine, Late, LateCause, Load, PassView, PoolLoad, StepView, Summary,
};
pub use ids::{JobKey, Name, RequestKey, RunId, stable_hash};
pub use ledger::{LEDGER_FORMAT, Ledger, LedgerError, Progress, Stamp, Stored};
pub use outcome::{Origin, Outcome, Record, StepLabel};
pub use phase::Phase;
pub use replica::{Replica, Ticket};
pub use schedule::{Cadence, Schedule, UnknownZone, last_through, share_of_jitter, time_zone};
pub use selector::{Labels, Requirement, Selector};
pub use spec::{Backfill, Block, Job, Mark, Misfire, Request, Retry, Route, Scope, Script, Task};
pub use target::{Endpoint, Kind, PodRef, Target};
pub use template::{TemplateError, check_job_template};
pub use time::{Millis, Mono, Now, Second, Seconds, Wall};
pub use wait::Wait;
pub use window::Window;
pub use workflow::{
    Filed, Filing, Graph, GraphError, Inputs, Output, Parts, Plan, RunOn, Sheet, Step,
    WORKFLOW_PREFIX,
};
