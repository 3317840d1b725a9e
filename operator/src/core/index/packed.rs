//! A job's spec and status as JSON, which takes a third of the memory, beside the few facts that
//! are read all the time.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxl_crds::XxlJobStatus;
use xxl_scheduler::{Mark, Phase, Wall};

use crate::clock;

#[derive(PartialEq)]
pub struct Packed<T>(Box<[u8]>, PhantomData<T>);

impl<T: Serialize + DeserializeOwned + Default> Packed<T> {
    pub fn of(value: &T) -> Self {
        // Copied, because shrinking in place would leave a hole behind each.
        Self(
            serde_json::to_vec(value)
                .unwrap_or_default()
                .as_slice()
                .into(),
            PhantomData,
        )
    }

    pub fn unpack(&self) -> T {
        serde_json::from_slice(&self.0).unwrap_or_default()
    }
}

#[derive(PartialEq)]
pub struct ShownStatus {
    pub whole: Packed<XxlJobStatus>,
    pub mark: Option<Mark>,
    pub last_success: Option<Wall>,
    pub is_failing: bool,
    pub is_late: bool,
    pub is_unready: bool,
    pub last_run_failed: bool,
    pub has_alerted: bool,
}

impl ShownStatus {
    pub fn of(status: &XxlJobStatus) -> Self {
        let mark = || {
            let fingerprint = u64::from_str_radix(status.schedule_hash.as_deref()?, 16).ok()?;
            Some(Mark {
                generation: status.observed_generation?,
                fingerprint,
                since: clock::parse(status.scheduled_since.as_deref()?)?.second(),
            })
        };
        Self {
            whole: Packed::of(status),
            mark: mark(),
            last_success: status.last_success_time.as_deref().and_then(clock::parse),
            is_failing: status.conditions.is_true("Failing"),
            is_late: status.conditions.is_true("Late"),
            is_unready: status
                .conditions
                .get("Ready")
                .is_some_and(|ready| ready.status == "False"),
            last_run_failed: status
                .last_run
                .as_ref()
                .and_then(|run| Phase::named(&run.phase))
                .is_some_and(Phase::is_failure),
            has_alerted: status.alerted.is_some(),
        }
    }
}
