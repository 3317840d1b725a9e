//! Sections that give further columns to the rows of others, whose own layout is fixed.
//!
//! A column has one value for each row, in the same order. A payload without it reads as if every
//! value were absent.

use rustc_hash::FxHashMap;

use super::bytes::{Decoded, Reader, Writer, section, sorted};
use super::{Ledger, LedgerError, Need, Params, Terms, Trigger};
use crate::{JobKey, Name, Second, limits};

const TEXTS: u8 = 11;
const OF_TRIGGERS: u8 = 12;
const OF_RESTS: u8 = 13;
const OF_RECENT: u8 = 14;
const HANDLED_ATS: u8 = 15;

// How params are given. Higher numbers are positions among the texts.
const ABSENT: usize = 0;
const REQUESTED: usize = 1;
const HASHED: usize = 2;
const FIRST_TEXT: usize = 3;

pub struct Encoder {
    is_small: bool,
    texts: Writer,
    positions: FxHashMap<Name, usize>,
    triggers: Writer,
}

pub struct Decoder<'a> {
    texts: Vec<Name>,
    triggers: Reader<'a>,
    rests: Reader<'a>,
    recent: Reader<'a>,
    handled_ats: Reader<'a>,
}

impl Encoder {
    pub fn new(ledger: &Ledger) -> Self {
        let is_small = ledger.queues.len() <= limits::JOBS_WITH_TERMS;
        Self {
            is_small,
            texts: Writer::default(),
            positions: FxHashMap::default(),
            triggers: Writer::default(),
        }
    }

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

    pub fn trigger(&mut self, trigger: &Trigger) {
        self.triggers.optional(
            trigger
                .starved_since
                .map(|since| (since - trigger.start).div_euclid(1000)),
        );
        let Some(terms) = trigger
            .terms
            .as_ref()
            .filter(|terms| self.is_small || terms.need == Need::Always)
        else {
            return self.triggers.count(ABSENT);
        };
        let given = match &terms.params {
            Params::Requested => REQUESTED,
            Params::Text(text) if terms.need > Need::Hash => self.position(text),
            Params::Text(_) | Params::Unknown => HASHED,
        };
        self.triggers.count(given);
        self.triggers.unsigned(terms.wire_id.unsigned_abs());
        self.triggers.unsigned(terms.need == Need::Always);
        if given == HASHED {
            self.triggers.unsigned(terms.hash);
        }
    }

    pub fn finish(mut self, ledger: &Ledger) -> [(u8, Writer); 5] {
        let rests = section(|out| {
            for (_, rest) in sorted(&ledger.rests) {
                out.optional(rest.since.map(|since| since - rest.due));
            }
        });
        let recent = section(|out| {
            for outcome in ledger.recent.iter() {
                out.count(
                    outcome
                        .params
                        .as_ref()
                        .map_or(ABSENT, |text| self.position(text)),
                );
            }
        });
        let handled_ats = section(|out| {
            for (key, time) in sorted(&ledger.handled_ats) {
                out.unsigned(key);
                out.signed(*time - ledger.planned_through);
            }
        });
        [
            (TEXTS, self.texts),
            (OF_TRIGGERS, self.triggers),
            (OF_RESTS, rests),
            (OF_RECENT, recent),
            (HANDLED_ATS, handled_ats),
        ]
    }
}

impl<'a> Decoder<'a> {
    pub fn new(open: impl Fn(u8) -> Reader<'a>) -> Decoded<Self> {
        let (mut from, mut texts) = (open(TEXTS), Vec::new());
        while !from.is_empty() {
            texts.push(from.text()?.into());
        }
        Ok(Self {
            texts,
            triggers: open(OF_TRIGGERS),
            rests: open(OF_RESTS),
            recent: open(OF_RECENT),
            handled_ats: open(HANDLED_ATS),
        })
    }

    fn text(&self, position: usize) -> Decoded<Name> {
        let found = position
            .checked_sub(FIRST_TEXT)
            .and_then(|index| self.texts.get(index));
        found
            .cloned()
            .ok_or(LedgerError::Damaged("a run has unknown params"))
    }

    pub fn trigger(&mut self, trigger: &mut Trigger) -> Decoded<()> {
        if self.triggers.is_empty() {
            return Ok(());
        }
        trigger.starved_since = self
            .triggers
            .optional(0)?
            .map(|seconds| trigger.start + seconds * 1000);
        let given = self.triggers.unsigned()?;
        if given == ABSENT {
            return Ok(());
        }
        let (wire_id, is_always_needed) = (self.triggers.unsigned()?, self.triggers.flag()?);
        let mut terms = match given {
            REQUESTED => Terms::new(wire_id, Params::Requested),
            HASHED => Terms {
                hash: self.triggers.unsigned()?,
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
        trigger.terms = Some(terms);
        Ok(())
    }

    pub fn rest_since(&mut self, due: Second) -> Decoded<Option<Second>> {
        if self.rests.is_empty() {
            Ok(None)
        } else {
            Ok(self.rests.optional(due.0)?.map(Second))
        }
    }

    pub fn recent_params(&mut self) -> Decoded<Option<Name>> {
        if self.recent.is_empty() {
            return Ok(None);
        }
        Ok(match self.recent.unsigned()? {
            ABSENT => None,
            // Better none than the wrong ones.
            HASHED => Some(Name::default()),
            position => Some(self.text(position)?),
        })
    }

    pub fn handled_ats(&mut self, planned_through: Second) -> Decoded<FxHashMap<JobKey, Second>> {
        let (mut times, mut key) = (FxHashMap::default(), JobKey::default());
        while !self.handled_ats.is_empty() {
            key = self.handled_ats.key_after(key)?;
            times.insert(key, Second(self.handled_ats.relative(planned_through.0)?));
        }
        Ok(times)
    }
}
