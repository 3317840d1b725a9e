pub mod completion;
pub mod control;
pub mod logs;
pub mod next;
pub mod runs;
pub mod status;
pub mod trigger;
pub mod why;
