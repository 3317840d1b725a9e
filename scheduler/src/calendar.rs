use std::collections::BTreeSet;

use jiff::civil::{Date, Weekday};

use crate::FieldError;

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
    /// Reads an XxlCalendar's spec, with weekdays counted from Monday as 0.
    pub fn parse(
        weekdays: impl Iterator<Item = i8>,
        exclude: &[String],
        include: &[String],
        valid_through: Option<&str>,
    ) -> Result<Self, FieldError> {
        let date = |field, text: &str| {
            text.trim()
                .parse::<Date>()
                .map_err(|_| FieldError::new("InvalidDate", field, format!("{text:?} is not a date like 2027-10-01")))
        };
        let dates = |field, texts: &[String]| texts.iter().map(|text| date(field, text)).collect::<Result<BTreeSet<_>, _>>();
        let (exclude, include) = (dates("spec.exclude", exclude)?, dates("spec.include", include)?);
        if let Some(both) = exclude.intersection(&include).next() {
            return Err(FieldError::new(
                "InvalidDate",
                "spec.include",
                format!("{both} is also in spec.exclude; remove it from one"),
            ));
        }
        Ok(Self {
            weekdays: weekdays.filter_map(|day| Weekday::from_monday_zero_offset(day).ok()).collect(),
            exclude,
            include,
            valid_through: valid_through.map(|text| date("spec.validThrough", text)).transpose()?,
        })
    }

    /// Whether `date` is a working day, or `None` if the calendar has expired by then.
    pub fn works_on(&self, date: Date) -> Option<bool> {
        let works = self.include.contains(&date) || (self.weekdays.contains(&date.weekday()) && !self.exclude.contains(&date));
        self.valid_through.is_none_or(|last| date <= last).then_some(works)
    }
}
