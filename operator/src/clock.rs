use std::sync::LazyLock;
use std::time::Instant;

use xxl_protocol::process::unix_millis;
use xxl_scheduler::{Millis, Mono, Now, Wall};

pub fn now() -> Now {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    Now {
        wall: Wall(unix_millis()),
        mono: Mono(START.elapsed().as_millis() as Millis),
    }
}

/// From RFC 3339, as a status has it.
pub fn parse(time: &str) -> Option<Wall> {
    time.trim().parse::<jiff::Timestamp>().ok().map(Wall::from)
}
