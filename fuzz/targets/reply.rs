//! A reply reads the same wherever the network cuts it in two.

#![no_main]

#[path = "../../protocol/src/reply.rs"]
mod reply;

use tokio::io::AsyncReadExt;

/// Above libFuzzer's longest input.
const LIMIT: usize = 8192;

fn read(first: &[u8], second: &[u8]) -> Option<(u16, Vec<u8>)> {
    let (mut stream, mut body) = (first.chain(second), Vec::new());
    let reply = reply::read_reply(&mut stream, &mut body, LIMIT);
    let (status, _) = futures::executor::block_on(reply).ok()?;
    Some((status, body))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (first, second) = bytes.split_at(bytes.len() / 2);
    assert_eq!(read(first, second), read(bytes, &[]));
});
