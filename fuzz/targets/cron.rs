//! A cron that is accepted means the same once tidied, and its times only go forward.

#![no_main]

use xxl_scheduler::{Cron, Second, time_zone};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(cron) = text.parse::<Cron>() else {
        return;
    };
    let tidied: Cron = cron.canonical().parse().unwrap();
    let zone = time_zone("America/New_York").unwrap();
    // Ten seconds before the clocks go forward, and before they go back.
    for mut after in [Second(1_805_007_590), Second(1_825_567_190)] {
        for _ in 0..3 {
            let next = cron.next_after(after, &zone);
            assert_eq!(next, tidied.next_after(after, &zone));
            let Some(next) = next else { break };
            assert!(next > after);
            after = next;
        }
    }
});
