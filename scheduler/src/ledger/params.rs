//! Params and terms in rows. Each text is stored once, and rows name it by its position.

use rustc_hash::FxHashMap;

use super::bytes::{Decoded, Reader, Writer};
use super::{LedgerError, Need, Params, Terms};
use crate::{Name, limits};

// How params are given. Higher numbers are positions among the texts.
const ABSENT: usize = 0;
const REQUESTED: usize = 1;
const HASHED: usize = 2;
const FIRST_TEXT: usize = 3;

#[derive(Default)]
pub struct Encoder {
    pub texts: Writer,
    positions: FxHashMap<Name, usize>,
}

pub struct Decoder(Vec<Name>);

impl Encoder {
    /// `HASHED` if there is no room for the text.
    fn position(&mut self, text: &Name) -> usize {
        if let Some(position) = self.positions.get(text) {
            return *position;
        }
        if self.texts.0.len() + text.len() > limits::PARAMS_BYTES {
            return HASHED;
        }
        let position = FIRST_TEXT + self.positions.len();
        self.texts.text(text);
        self.positions.insert(text.clone(), position);
        position
    }

    pub fn terms(&mut self, out: &mut Writer, terms: Option<&Terms>) {
        let Some(terms) = terms else {
            return out.count(ABSENT);
        };
        let given = match &terms.params {
            Params::Requested => REQUESTED,
            Params::Text(text) if terms.need > Need::Hash => self.position(text),
            Params::Text(_) | Params::Unknown => HASHED,
        };
        out.count(given);
        out.unsigned(terms.wire_id.unsigned_abs());
        out.unsigned(terms.need == Need::Always);
        if given == HASHED {
            out.unsigned(terms.hash);
        }
    }

    pub fn params(&mut self, out: &mut Writer, params: Option<&Name>) {
        out.count(params.map_or(ABSENT, |text| self.position(text)));
    }
}

impl Decoder {
    pub fn new(mut from: Reader) -> Decoded<Self> {
        let mut texts = Vec::new();
        while !from.is_empty() {
            texts.push(from.text()?.into());
        }
        Ok(Self(texts))
    }

    fn text(&self, position: usize) -> Decoded<Name> {
        let found = position
            .checked_sub(FIRST_TEXT)
            .and_then(|index| self.0.get(index));
        found
            .cloned()
            .ok_or(LedgerError::Damaged("a run has unknown params"))
    }

    pub fn terms(&self, from: &mut Reader) -> Decoded<Option<Terms>> {
        let given = from.unsigned()?;
        if given == ABSENT {
            return Ok(None);
        }
        let (wire_id, is_always_needed) = (from.unsigned()?, from.flag()?);
        let mut terms = match given {
            REQUESTED => Terms::new(wire_id, Params::Requested),
            HASHED => Terms {
                hash: from.unsigned()?,
                ..Terms::new(wire_id, Params::Unknown)
            },
            position => Terms {
                need: Need::Text,
                ..Terms::new(wire_id, Params::Text(self.text(position)?))
            },
        };
        if is_always_needed {
            terms.need = Need::Always;
        }
        Ok(Some(terms))
    }

    pub fn params(&self, from: &mut Reader) -> Decoded<Option<Name>> {
        Ok(match from.unsigned()? {
            ABSENT => None,
            // Better none than the wrong ones.
            HASHED => Some(Name::default()),
            position => Some(self.text(position)?),
        })
    }
}
