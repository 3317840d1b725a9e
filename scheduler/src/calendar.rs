use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday};

/// A calendar that has no working day for this long is taken to have none.
const LONGEST_BREAK: usize = 366;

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

/// What becomes of a due time on a day off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DayOff {
    #[default]
    Skip,
    Next,
    Previous,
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

    /// The first day after `date`, or else before it, that is not known to be off.
    pub(crate) fn beside(&self, mut date: Date, is_forward: bool) -> Option<Date> {
        for _ in 0..LONGEST_BREAK {
            date = if is_forward {
                date.tomorrow().ok()?
            } else {
                date.yesterday().ok()?
            };
            if self.works_on(date) != Some(false) {
                return Some(date);
            }
        }
        None
    }

    /// Whether `date` is that working day of its month, counted from the end if `number` is
    /// negative. `None` if the calendar expires too soon to tell.
    pub(crate) fn is_workday_number(&self, date: Date, number: i8) -> Option<bool> {
        if !self.works_on(date)? {
            return Some(false);
        }
        let days = if number > 0 {
            1..=date.day()
        } else {
            date.day()..=date.days_in_month()
        };
        let mut count = 0;
        for day in days {
            count += u8::from(self.works_on(date.with().day(day).build().ok()?)?);
            if count > number.unsigned_abs() {
                break;
            }
        }
        Some(count == number.unsigned_abs())
    }
}
