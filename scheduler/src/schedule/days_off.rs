//! Due times that follow the calendar: moved off its days off, or kept to one working day a month.

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::AmbiguousOffset;

use super::Schedule;
use crate::{Calendar, DayOff, Second};

/// How many days with due times are looked at, before it is taken that no further one counts.
const DAYS_SEARCHED: usize = 1000;

impl Schedule {
    pub(super) fn date_of(&self, time: Second) -> Option<Date> {
        let time = Timestamp::from_second(time.0).ok()?;
        Some(self.zone.to_datetime(time).date())
    }

    fn time_of_day(&self, time: Second) -> Time {
        self.zone.to_datetime(time.timestamp()).time()
    }

    pub(super) fn end_of(&self, date: Date) -> Option<Second> {
        Some(self.instant(date.tomorrow().ok()?, Time::midnight())? - 1)
    }

    /// As for a cron: a time's first pass, or the end of the gap that swallowed it.
    fn instant(&self, date: Date, time: Time) -> Option<Second> {
        let wall = date.to_datetime(time);
        let ambiguous = self.zone.to_ambiguous_timestamp(wall);
        let is_swallowed = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
        let earlier = ambiguous.earlier().ok()?;
        if is_swallowed {
            return Some(self.zone.following(earlier).next()?.timestamp().into());
        }
        Some(earlier.into())
    }

    pub(super) fn next_on_workday(&self, calendar: &Calendar, mut after: Second) -> Option<Second> {
        for _ in 0..DAYS_SEARCHED {
            let due = self.next_moved(calendar, after)?;
            if self.works_at(due) != Some(false) {
                return Some(due);
            }
            after = self.end_of(self.date_of(due)?)?;
        }
        None
    }

    /// The day to which the due times of `date` belong.
    fn landing(&self, calendar: &Calendar, date: Date) -> Option<Date> {
        if self.on_day_off == DayOff::Skip || calendar.works_on(date) != Some(false) {
            return Some(date);
        }
        calendar.beside(date, self.on_day_off == DayOff::Next)
    }

    /// Where a due time of another version of the calendar is under this one.
    pub(crate) fn moved(&self, due: Second) -> Option<Second> {
        let landing = self.landing(self.calendar.as_ref()?, self.date_of(due)?)?;
        self.instant(landing, self.time_of_day(due))
    }

    pub(super) fn next_moved(&self, calendar: &Calendar, after: Second) -> Option<Second> {
        if self.on_day_off == DayOff::Skip {
            return self.next_as_written(after);
        }
        let after = self.not_before.map_or(after, |start| after.max(start - 1));
        let today = self.date_of(after)?;
        // The days off just behind us have their due times still to come.
        let last_spent_day = match self.on_day_off {
            DayOff::Next => calendar.beside(today, false),
            _ => None,
        };
        let mut cursor = self.end_of(last_spent_day.or(today.yesterday().ok())?)?;
        let mut best: Option<(Date, Second)> = None;
        for _ in 0..DAYS_SEARCHED {
            let Some(written) = self.next_as_written(cursor) else {
                break;
            };
            let day = self.date_of(written)?;
            cursor = self.end_of(day)?;
            let Some(landing) = self.landing(calendar, day) else {
                break;
            };
            if best.is_some_and(|(best_day, _)| landing > best_day) {
                break;
            }
            if let Some(due) = self.first_to_land(written, landing, after) {
                best = Some((landing, best.map_or(due, |(_, other)| other.min(due))));
            }
        }
        let (_, due) = best?;
        self.not_after.is_none_or(|end| due <= end).then_some(due)
    }

    /// Of the due times on the day that begins with `first`, the earliest that is after `after`
    /// once it is moved to `landing`.
    fn first_to_land(&self, first: Second, landing: Date, after: Second) -> Option<Second> {
        let (day, today) = (self.date_of(first)?, self.date_of(after)?);
        if landing < today {
            return None;
        }
        let mut cursor = first - 1;
        if day == landing {
            cursor = cursor.max(after);
        } else if landing == today {
            // Less one, since the end of a gap stands for the times before it as well.
            cursor = cursor.max(self.instant(day, self.time_of_day(after))? - 1);
        }
        loop {
            cursor = self.next_as_written(cursor)?;
            if self.date_of(cursor)? != day {
                return None;
            }
            let due = if day == landing {
                cursor
            } else {
                self.instant(landing, self.time_of_day(cursor))?
            };
            if due > after {
                return Some(due);
            }
        }
    }
}
