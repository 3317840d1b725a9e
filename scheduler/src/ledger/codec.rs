//! The ledger's payload: zlib over numbered sections, of which a reader skips those it does not
//! know.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::bytes::{Decoded, Reader, Writer, section, sorted};
use super::{Doubt, LEDGER_FORMAT, Ledger, LedgerError, Rest, extras, rows};
use crate::{JobKey, Mark, Outcome, Second, Wall};

const HEADER: u8 = 1;
const TARGETS: u8 = 2;
/// Job keys do not compress, so they are kept apart from their queues.
const QUEUE_KEYS: u8 = 3;
const QUEUES: u8 = 4;
const MARKS: u8 = 5;
const RESTS: u8 = 6;
const REQUESTS: u8 = 7;
const REGISTRY: u8 = 8;
const RECENT: u8 = 9;
const DOUBTS: u8 = 10;

const LARGEST_INFLATED: usize = 16 << 20;

impl Ledger {
    pub fn encode(&self) -> Vec<u8> {
        let (mut rows, mut extras) = (rows::Encoder::default(), extras::Encoder::new(self));
        let (mut keys, mut queues) = (Writer::default(), Writer::default());
        for (key, queue) in sorted(&self.queues) {
            keys.unsigned(key);
            queues.count(queue.len());
            for trigger in queue {
                rows.trigger(&mut queues, trigger);
                extras.trigger(trigger);
            }
        }
        let (mut recent, mut doubts) = (Writer::default(), Writer::default());
        for outcome in self.recent.iter() {
            rows.outcome(&mut recent, outcome);
        }
        for doubt in self.doubts.iter() {
            rows.outcome(&mut doubts, &doubt.outcome);
            doubts.optional(doubt.blocks_until.map(|time| time.0));
        }
        let mut sections = vec![
            (HEADER, section(|out| self.write_header(out))),
            (TARGETS, rows.targets),
            (QUEUE_KEYS, keys),
            (QUEUES, queues),
            (MARKS, section(|out| self.write_marks(out))),
            (RESTS, section(|out| self.write_rests(out))),
            (REQUESTS, section(|out| self.write_requests(out))),
            (REGISTRY, section(|out| self.write_registry(out))),
            (RECENT, recent),
        ];
        if self.has_extras {
            sections.push((DOUBTS, doubts));
            sections.extend(extras.finish(self));
        }
        let mut all = Writer::default();
        for (number, content) in sections {
            all.unsigned(number);
            all.bytes(&content.0);
        }
        miniz_oxide::deflate::compress_to_vec_zlib(&all.0, 1)
    }

    pub fn decode(format: u32, payload: &[u8]) -> Result<Self, LedgerError> {
        if format != LEDGER_FORMAT {
            return Err(LedgerError::Format(format));
        }
        let inflated =
            miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(payload, LARGEST_INFLATED)
                .map_err(|_| LedgerError::Damaged("it does not inflate"))?;
        let mut sections = FxHashMap::<u8, &[u8]>::default();
        let mut all = Reader(&inflated);
        while !all.is_empty() {
            sections.insert(all.unsigned()?, all.bytes()?);
        }
        let open = |number: u8| Reader(sections.get(&number).copied().unwrap_or_default());

        let mut ledger = Self::read_header(open(HEADER))?;
        let (mut rows, mut extras) = (
            rows::Decoder::new(open(TARGETS))?,
            extras::Decoder::new(open)?,
        );
        // A row counts from the one before, so these three are read in the order in which they were
        // written.
        ledger.read_queues(open(QUEUE_KEYS), open(QUEUES), &mut rows, &mut extras)?;
        ledger.read_recent(open(RECENT), &mut rows, &mut extras)?;
        ledger.read_doubts(open(DOUBTS), &mut rows)?;
        ledger.read_marks(open(MARKS))?;
        ledger.read_rests(open(RESTS), &mut extras)?;
        ledger.read_requests(open(REQUESTS))?;
        ledger.read_registry(open(REGISTRY))?;
        ledger.handled_ats = extras.handled_ats(ledger.planned_through)?;
        ledger.has_extras = sections.contains_key(&DOUBTS);
        Ok(ledger)
    }

    fn write_header(&self, out: &mut Writer) {
        out.signed(self.planned_through.0);
        out.signed(self.next_id as i64);
        out.unsigned(self.blank);
        out.unsigned(self.replaces_lost);
    }

    fn read_header(mut from: Reader) -> Decoded<Self> {
        Ok(Self {
            planned_through: Second(from.relative(0)?),
            next_id: from.relative(0)?.unsigned_abs(),
            blank: from.flag()?,
            replaces_lost: from.flag()?,
            ..Self::default()
        })
    }

    fn read_queues(
        &mut self,
        mut keys: Reader,
        mut from: Reader,
        rows: &mut rows::Decoder,
        extras: &mut extras::Decoder,
    ) -> Decoded<()> {
        let mut key = JobKey::default();
        while !keys.is_empty() {
            let mut queue = VecDeque::new();
            for _ in 0..from.unsigned::<u32>()? {
                let mut trigger = rows.trigger(&mut from)?;
                extras.trigger(&mut trigger)?;
                queue.push_back(trigger);
            }
            key = keys.key_after(key)?;
            self.queues.insert(key, queue);
        }
        Ok(())
    }

    fn read_recent(
        &mut self,
        mut from: Reader,
        rows: &mut rows::Decoder,
        extras: &mut extras::Decoder,
    ) -> Decoded<()> {
        while !from.is_empty() {
            self.recent.push(Outcome {
                params: extras.recent_params()?,
                ..rows.outcome(&mut from)?
            });
        }
        Ok(())
    }

    fn read_doubts(&mut self, mut from: Reader, rows: &mut rows::Decoder) -> Decoded<()> {
        while !from.is_empty() {
            self.doubts.push(Doubt {
                outcome: rows.outcome(&mut from)?,
                blocks_until: from.optional(0)?.map(Wall),
            });
        }
        Ok(())
    }

    fn write_marks(&self, out: &mut Writer) {
        for (key, mark) in sorted(&self.marks) {
            out.unsigned(key);
            out.signed(mark.generation);
            out.unsigned(mark.fingerprint);
            out.signed(mark.since - self.planned_through);
        }
    }

    fn read_marks(&mut self, mut from: Reader) -> Decoded<()> {
        let mut key = JobKey::default();
        while !from.is_empty() {
            key = from.key_after(key)?;
            let (generation, fingerprint) = (from.relative(0)?, from.unsigned()?);
            let since = Second(from.relative(self.planned_through.0)?);
            self.marks.insert(
                key,
                Mark {
                    generation,
                    fingerprint,
                    since,
                },
            );
        }
        Ok(())
    }

    fn write_rests(&self, out: &mut Writer) {
        for (key, rest) in sorted(&self.rests) {
            out.unsigned(key);
            out.signed(rest.due - self.planned_through);
        }
    }

    fn read_rests(&mut self, mut from: Reader, extras: &mut extras::Decoder) -> Decoded<()> {
        let mut key = JobKey::default();
        while !from.is_empty() {
            key = from.key_after(key)?;
            let due = Second(from.relative(self.planned_through.0)?);
            self.rests.insert(
                key,
                Rest {
                    due,
                    since: extras.rest_since(due)?,
                },
            );
        }
        Ok(())
    }

    fn write_requests(&self, out: &mut Writer) {
        for (key, progress) in &self.requests {
            out.unsigned(*key);
            rows::write_progress(out, progress);
        }
    }

    fn read_requests(&mut self, mut from: Reader) -> Decoded<()> {
        while !from.is_empty() {
            self.requests
                .insert(from.unsigned()?, rows::read_progress(&mut from)?);
        }
        Ok(())
    }

    fn write_registry(&self, out: &mut Writer) {
        for executor in self.registry.executors() {
            out.text(executor);
            out.count(self.registry.addresses(executor).count());
            for address in self.registry.addresses(executor) {
                out.text(address);
            }
        }
    }

    fn read_registry(&mut self, mut from: Reader) -> Decoded<()> {
        while !from.is_empty() {
            let (executor, mut addresses) = (from.text()?.into(), Vec::new());
            for _ in 0..from.unsigned::<u32>()? {
                addresses.push(from.text()?.into());
            }
            self.registry.restore(executor, addresses);
        }
        Ok(())
    }
}
