//! A ledger that opens can be written, and opens again.

#![no_main]

use xxl_scheduler::{LEDGER_FORMAT, Ledger};

// The input is what a payload inflates to, or nearly every one would fail its checksum.
libfuzzer_sys::fuzz_target!(|sections: &[u8]| {
    let payload = miniz_oxide::deflate::compress_to_vec_zlib(sections, 0);
    for format in 1..=LEDGER_FORMAT {
        if let Ok(ledger) = Ledger::decode(format, &payload) {
            Ledger::decode(LEDGER_FORMAT, &ledger.encode()).unwrap();
        }
    }
});
