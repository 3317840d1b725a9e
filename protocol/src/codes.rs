//! XXL-JOB's codes, in replies and in results.

pub const SUCCESS: i32 = 200;
pub const FAILURE: i32 = 500;
pub const TIMEOUT: i32 = 502;
