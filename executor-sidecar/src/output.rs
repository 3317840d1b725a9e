//! Reading what a handler wrote as text: its lines, and the one that tells why it failed.

use std::io::{self, BufRead};

const LONGEST_LINE: usize = 64 << 10;
const LONGEST_LAST_WORDS: usize = 512;

fn is_inside_character(byte: &u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The end of some output, less the rest of a character that was cut.
pub fn from_first_character(bytes: &[u8]) -> &[u8] {
    let cut = bytes
        .iter()
        .take(3)
        .take_while(|byte| is_inside_character(byte))
        .count();
    bytes.get(cut..).unwrap_or_default()
}

/// Reads one line without its end, which is LF or the lone CR of a progress bar. A very long one
/// counts as several. False if the input ended first.
pub fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    loop {
        let buffer = reader.fill_buf()?;
        let Some(&next) = buffer.first() else {
            return Ok(false);
        };
        if next == b'\n' {
            reader.consume(1);
            return Ok(true);
        }
        if line.pop_if(|last| *last == b'\r').is_some() {
            if line.is_empty() {
                continue;
            }
            return Ok(true);
        }
        if line.len() >= LONGEST_LINE + 3 * usize::from(is_inside_character(&next)) {
            return Ok(true);
        }
        let room = LONGEST_LINE
            .saturating_sub(line.len())
            .clamp(1, buffer.len());
        let length = buffer
            .iter()
            .take(room)
            .position(|byte| b"\r\n".contains(byte))
            .unwrap_or(room)
            .max(1);
        line.extend(buffer.iter().take(length));
        reader.consume(length);
    }
}

/// The last line or, where that ends a stack trace, the error at its head.
pub fn last_words(output: &str) -> Option<&str> {
    let lines: Vec<_> = output
        .split(['\r', '\n'])
        .filter(|line| !line.trim().is_empty())
        .collect();
    let is_indented = |line: &str| line.starts_with(char::is_whitespace);
    let is_frame = |line: &str| {
        is_indented(line)
            && ["at ", "... "]
                .iter()
                .any(|start| line.trim_start().starts_with(start))
    };
    let mut chosen = lines.last()?;
    if is_frame(chosen) || chosen.starts_with("Node.js v") {
        let mut heads = lines.iter().rev().filter(|line| !is_indented(line));
        chosen = heads
            .find(|line| line.contains("Error") || line.contains("Exception"))
            .unwrap_or(chosen);
    }
    let chosen = chosen.trim();
    chosen.get(..chosen.floor_char_boundary(LONGEST_LAST_WORDS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(output: &str, buffer: usize) -> Vec<String> {
        let (mut reader, mut line, mut lines) = (
            io::BufReader::with_capacity(buffer, output.as_bytes()),
            Vec::new(),
            Vec::new(),
        );
        while read_line(&mut reader, &mut line).unwrap() {
            lines.push(String::from_utf8(std::mem::take(&mut line)).unwrap());
        }
        lines
    }

    #[test]
    fn lines_do_not_depend_on_how_the_output_arrives() {
        let long = "账".repeat(50_000);
        for buffer in [1, 2, 7, 8192] {
            assert_eq!(
                lines("\r1%\r2%\r\nnext\n\nunfinished\r", buffer),
                ["1%", "2%\r", "next", ""]
            );
            let parts = lines(&format!("{long}\n"), buffer);
            assert_eq!((parts.len(), parts.concat()), (3, long.clone()));
        }
    }

    #[test]
    fn last_words_name_the_error() {
        for (output, words) in [
            ("opening\nthe disk is full\n\n", "the disk is full"),
            (
                "Traceback:\n  File \"a.py\"\nValueError: no rates\n",
                "ValueError: no rates",
            ),
            (
                "java.lang.IllegalStateException: no rates\n\tat A.main(A.java:1)\n",
                "java.lang.IllegalStateException: no rates",
            ),
            (
                "Error: no module\nRequire stack:\n- /a.js\n    at f (a.js) {\n  code: 1\n}\n\nNode.js v22.1.0\n",
                "Error: no module",
            ),
        ] {
            assert_eq!(last_words(output), Some(words));
        }
    }
}
