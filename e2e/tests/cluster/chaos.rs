use std::time::Duration;

use xxl_e2e::chaos::{self, Plan};
use xxl_e2e::stock::Library;
use xxl_e2e::tools;

#[test]
fn one_fault_of_each_kind_doubles_and_loses_nothing() {
    if !tools::lacks("the chaos test", Library::Go.toolchain()) {
        let report = chaos::run(&Plan {
            jobs: 20,
            leader_faults: 4,
            stall: Duration::from_secs(6),
            slow_seconds: 10,
            released: None,
            seed: 1,
        });
        assert!(report.problems.is_empty(), "{report}");
    }
}
