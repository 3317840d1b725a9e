//! What is read from a journal survives being rewritten.

#![no_main]

#[allow(dead_code)]
#[path = "../../executor-sidecar/src/journal.rs"]
mod journal;

use journal::Journal;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    std::fs::write(&path, bytes).unwrap();
    let mut lines = Vec::new();
    let contents = Journal::read(&path, |line| lines.push(line));
    let Some(header) = contents.ok().and_then(|contents| contents.header) else {
        return;
    };
    Journal::write(&path, header, lines.iter().cloned()).unwrap();
    let mut again = Vec::new();
    let contents = Journal::read(&path, |line| again.push(line)).unwrap();
    assert!(!contents.damaged);
    assert_eq!(again, lines);
});
