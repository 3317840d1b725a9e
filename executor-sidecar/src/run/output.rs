//! What a run hands on to later steps of its workflow. It is whole or absent, never cut.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::fcntl::OFlag;
use xxl_protocol::extension::{LONGEST_OUTPUT, Output};

pub const OUTPUT_VARIABLE: &str = "XXL_OUTPUT";

pub fn of_bytes(bytes: Vec<u8>) -> Output {
    if bytes.len() > LONGEST_OUTPUT {
        return Output::TooLong;
    }
    String::from_utf8(bytes).map_or_else(
        |_| Output::Missing("it is not UTF-8 text".to_owned()),
        Output::Text,
    )
}

/// Keeps enough to tell that it is too long.
pub fn append(kept: &mut Vec<u8>, more: &[u8]) {
    let room = (LONGEST_OUTPUT + 1).saturating_sub(kept.len());
    kept.extend(more.iter().take(room));
}

pub fn in_file(path: &Path) -> Output {
    let mut bytes = Vec::new();
    // Opening a pipe that the command left there would wait for ever.
    let file = File::options()
        .read(true)
        .custom_flags(OFlag::O_NONBLOCK.bits())
        .open(path);
    match file.and_then(|file| file.take(LONGEST_OUTPUT as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => of_bytes(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Output::Missing(format!("it did not write the file ${OUTPUT_VARIABLE}"))
        }
        Err(error) => Output::Missing(format!("${OUTPUT_VARIABLE} cannot be read: {error}")),
    }
}
