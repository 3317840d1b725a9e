use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday};

/// The days on which a job may run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calendar {
    pub weekdays: Vec<Weekday>,
    /// Holidays.
    pub exclude: BTreeSet<Date>,
    /// Make-up working days.
    pub include: BTreeSet<Date>,
    pub valid_through: Option<Date>,
}

impl Calendar {
    /// Whether `date` is a working day, or `None` if the calendar has expired by then.
    pub fn works_on(&self, date: Date) -> Option<bool> {
        let works = self.include.contains(&date)
            || (self.weekdays.contains(&date.weekday()) && !self.exclude.contains(&date));
        self.valid_through
            .is_none_or(|last| date <= last)
            .then_some(works)
    }
}
