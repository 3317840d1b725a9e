//! Values as JSON, within a bound.

use std::io;

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Output, State, Value, escape_formatter};

use crate::limits;

pub struct Bounded {
    bytes: Vec<u8>,
    most: usize,
    is_full: bool,
}

impl Bounded {
    pub fn new(most: usize) -> Self {
        Self {
            bytes: Vec::new(),
            most,
            is_full: false,
        }
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    pub fn complaint(&self) -> String {
        format!("its result is over {} KiB", self.most >> 10)
    }

    pub fn into_text(self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl io::Write for Bounded {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.is_full |= self.bytes.len() + more.len() > self.most;
        if self.is_full {
            return Err(io::Error::other(self.complaint()));
        }
        self.bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The library's own `tojson` is made for HTML pages, and escapes `<`, `&` and `'`.
pub fn text_of(value: &Value) -> Result<String, Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    let mut out = Bounded::new(limits::STEP_TEMPLATE_BYTES);
    serde_json::to_writer(&mut out, value)
        .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))?;
    Ok(out.into_text())
}

/// Whatever is not text prints as JSON, which a handler can read, and not as Python would have it.
pub fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    match value.kind() {
        ValueKind::String | ValueKind::Number | ValueKind::Undefined => {
            escape_formatter(out, state, value)
        }
        _ => escape_formatter(out, state, &Value::from(text_of(value)?)),
    }
}
