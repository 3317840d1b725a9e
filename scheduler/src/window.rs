//! Recurring stretches of time in which an executor starts nothing.

use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::{Cron, Second, Seconds};

#[derive(Clone, Debug)]
pub struct Window {
    pub opens: Arc<Cron>,
    pub zone: TimeZone,
    pub length: Seconds,
}

impl Window {
    /// When it ends, if `time` is in it. It may have opened again by then.
    pub fn end_after(&self, time: Second) -> Option<Second> {
        let opened = self.opens.next_after(time - self.length, &self.zone)?;
        (opened <= time).then_some(opened + self.length)
    }
}
