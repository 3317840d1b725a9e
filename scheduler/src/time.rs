//! Three kinds of instant, which cannot be mixed up, and the lengths between them.

use std::fmt;
use std::ops::{Add, Sub};

use jiff::Timestamp;

/// The length between two [`Wall`] or [`Mono`] times.
pub type Millis = i64;
/// The length between two [`Second`]s.
pub type Seconds = i64;

/// Its arithmetic saturates, so `MIN` and `MAX` can stand for "long ago" and "never".
macro_rules! instant {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub i64);

        impl $name {
            pub const MIN: Self = Self(i64::MIN);
            pub const MAX: Self = Self(i64::MAX);
        }

        impl Add<i64> for $name {
            type Output = Self;

            fn add(self, length: i64) -> Self {
                Self(self.0.saturating_add(length))
            }
        }

        impl Sub<i64> for $name {
            type Output = Self;

            fn sub(self, length: i64) -> Self {
                Self(self.0.saturating_sub(length))
            }
        }

        impl Sub for $name {
            type Output = i64;

            fn sub(self, earlier: Self) -> i64 {
                self.0.saturating_sub(earlier.0)
            }
        }
    };
}

instant! {
    /// Unix time in milliseconds. It can step, and differs between machines.
    Wall
}

instant! {
    /// Milliseconds on one process's monotonic clock. It never steps, and means nothing to another
    /// process.
    Mono
}

instant! {
    /// Unix time in whole seconds, which is what schedules have.
    Second
}

impl Wall {
    /// The second that has begun.
    pub fn second(self) -> Second {
        Second(self.0.div_euclid(1000))
    }

    /// How far into that second it is.
    pub fn subsecond(self) -> Millis {
        self.0.rem_euclid(1000)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or_default()
    }
}

impl Second {
    /// Its beginning.
    pub fn wall(self) -> Wall {
        Wall(self.0.saturating_mul(1000))
    }

    pub fn timestamp(self) -> Timestamp {
        self.wall().timestamp()
    }
}

impl From<Timestamp> for Wall {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl From<Timestamp> for Second {
    fn from(time: Timestamp) -> Self {
        Self(time.as_second())
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Wall {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.timestamp().fmt(out)
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Second {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.timestamp().fmt(out)
    }
}

/// A reading of both clocks. Schedules follow `wall`; leadership follows `mono`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Now {
    pub wall: Wall,
    pub mono: Mono,
}

impl Now {
    pub fn second(self) -> Second {
        self.wall.second()
    }
}
