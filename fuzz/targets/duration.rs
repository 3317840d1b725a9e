//! A duration that is accepted is not negative, and reads the same in milliseconds.

#![no_main]

use xxl_crds::compile::parse_duration;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(millis) = parse_duration(text) {
        assert!(millis >= 0);
        assert_eq!(parse_duration(&format!("{millis}ms")).unwrap(), millis);
    }
});
