//! Variable-length integers and length-prefixed bytes.

use super::LedgerError;
use crate::JobKey;

pub type Decoded<T> = Result<T, LedgerError>;

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn unsigned(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn signed(&mut self, value: i64) {
        self.unsigned(((value << 1) ^ (value >> 63)) as u64);
    }

    pub fn count(&mut self, count: usize) {
        self.unsigned(count as u64);
    }

    pub fn optional(&mut self, value: Option<i64>) {
        self.unsigned(value.is_some());
        if let Some(value) = value {
            self.signed(value);
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend_from_slice(bytes);
    }

    pub fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    /// With its length before it, so that a later release can add fields at its end.
    pub fn row(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.0.len();
        self.0.push(0);
        write(self);
        let length = self.0.len() - start - 1;
        match self.0.get_mut(start) {
            Some(prefix) if length < 0x80 => *prefix = length as u8,
            _ => drop(
                self.0
                    .splice(start..=start, section(|out| out.count(length)).0),
            ),
        }
    }
}

pub fn section(write: impl FnOnce(&mut Writer)) -> Writer {
    let mut out = Writer::default();
    write(&mut out);
    out
}

/// In the order of the keys, each as its difference from the one before.
pub fn sorted<'a, T>(table: impl IntoIterator<Item = (&'a JobKey, T)>) -> Vec<(u64, T)> {
    let mut rows: Vec<_> = table.into_iter().map(|(key, row)| (key.0, row)).collect();
    rows.sort_unstable_by_key(|(key, _)| *key);
    let mut previous = 0;
    for (key, _) in &mut rows {
        (*key, previous) = (*key - previous, *key);
    }
    rows
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn unsigned<T: TryFrom<u64>>(&mut self) -> Decoded<T> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self
                .0
                .split_off_first()
                .ok_or(LedgerError::Damaged("it ends early"))?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return T::try_from(value)
                    .map_err(|_| LedgerError::Damaged("a number is out of range"));
            }
        }
        Err(LedgerError::Damaged("a number is too long"))
    }

    pub fn signed(&mut self) -> Decoded<i64> {
        self.unsigned::<u64>()
            .map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
    }

    /// A difference added to `base`, small enough that arithmetic on times cannot overflow.
    pub fn relative(&mut self, base: i64) -> Decoded<i64> {
        let sum = base
            .checked_add(self.signed()?)
            .filter(|sum| sum.unsigned_abs() < 1 << 53);
        sum.ok_or(LedgerError::Damaged("a time or id is out of range"))
    }

    /// The next of the keys that `sorted` gave.
    pub fn key_after(&mut self, previous: JobKey) -> Decoded<JobKey> {
        Ok(JobKey(
            previous.0.wrapping_add(self.unsigned()?) & ((1 << 48) - 1),
        ))
    }

    pub fn flag(&mut self) -> Decoded<bool> {
        Ok(self.unsigned::<u8>()? != 0)
    }

    pub fn optional(&mut self, base: i64) -> Decoded<Option<i64>> {
        self.flag()?.then(|| self.relative(base)).transpose()
    }

    pub fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let length = self.unsigned()?;
        self.0
            .split_off(..length)
            .ok_or(LedgerError::Damaged("it ends early"))
    }

    pub fn text(&mut self) -> Decoded<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| LedgerError::Damaged("a name is not UTF-8"))
    }
}
