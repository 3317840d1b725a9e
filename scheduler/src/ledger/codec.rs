//! The ledger's payload: zlib over numbered sections, of which a reader skips those it does not know.
//!
//! Times and ids are differences from their predecessors, so a slot's thousands of like rows, and a long backlog,
//! compress to almost nothing. Job keys do not compress and have their own section.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::bytes::{Decoded, Reader, Writer};
use super::{Claim, Doubt, LEDGER_FORMAT, Ledger, LedgerError, Progress, Rest, Run, Stage, Stop, Trigger, extras};
use crate::{JobKey, Mark, Origin, Outcome, Phase, PodRef, Target};

const HEADER: u8 = 1;
const TARGETS: u8 = 2;
const QUEUE_KEYS: u8 = 3;
const QUEUES: u8 = 4;
const MARKS: u8 = 5;
const RESUMES: u8 = 6;
const REQUESTS: u8 = 7;
const REGISTRY: u8 = 8;
const RECENT: u8 = 9;
const DOUBTS: u8 = 10;

const LARGEST_INFLATED: usize = 16 << 20;

#[derive(Default)]
struct Encoder {
    targets: Writer,
    positions: FxHashMap<*const Target, u64>,
    due: i64,
    id: i64,
}

#[derive(Default)]
struct Decoder {
    targets: Vec<Arc<Target>>,
    due: i64,
    id: i64,
}

pub(super) fn section(write: impl FnOnce(&mut Writer)) -> Writer {
    let mut out = Writer::default();
    write(&mut out);
    out
}

/// In the order of the keys, each as its difference from the one before.
pub(super) fn sorted<T>(table: &FxHashMap<JobKey, T>) -> impl Iterator<Item = (u64, &T)> {
    let mut rows: Vec<_> = table.iter().map(|(key, row)| (key.0, row)).collect();
    rows.sort_unstable_by_key(|(key, _)| *key);
    rows.into_iter().scan(0, |previous, (key, row)| Some((key - std::mem::replace(previous, key), row)))
}

pub(super) fn next_key(from: &mut Reader, previous: &mut u64) -> Decoded<JobKey> {
    *previous = previous.wrapping_add(from.unsigned()?) & ((1 << 48) - 1);
    Ok(JobKey(*previous))
}

impl Ledger {
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        let (mut keys, mut extras) = (Writer::default(), extras::Encoder::new(self));
        let queues = section(|out| {
            for (key, queue) in sorted(&self.queues) {
                keys.unsigned(key);
                out.count(queue.len());
                for trigger in queue {
                    encoder.trigger(out, trigger);
                    extras.trigger(trigger);
                }
            }
        });
        let recent = section(|out| self.recent_successes.iter().chain(&self.recent_others).for_each(|o| encoder.outcome(out, o)));
        let doubts = section(|out| {
            for Doubt { outcome, holds_until } in &self.doubts {
                encoder.outcome(out, outcome);
                out.optional(*holds_until);
            }
        });
        let header = section(|out| {
            out.signed(self.planned_through);
            out.signed(self.next_id as i64);
            out.unsigned(self.blank);
            out.unsigned(self.replaces_lost);
        });
        let marks = section(|out| {
            for (key, mark) in sorted(&self.marks) {
                out.unsigned(key);
                out.signed(mark.generation);
                out.unsigned(mark.fingerprint);
                out.signed(mark.since - self.planned_through);
            }
        });
        let resumes = section(|out| {
            for (key, rest) in sorted(&self.rests) {
                out.unsigned(key);
                out.signed(rest.due - self.planned_through);
            }
        });
        let requests = section(|out| {
            for (key, progress) in &self.requests {
                out.unsigned(*key);
                [progress.triggers, progress.finished, progress.succeeded, progress.worst as u32]
                    .into_iter()
                    .for_each(|n| out.unsigned(n));
                out.text(&progress.reason);
                out.text(&progress.message);
            }
        });
        let registry = section(|out| {
            for (executor, addresses) in &self.registry {
                out.text(executor);
                out.count(addresses.len());
                addresses.keys().for_each(|address| out.text(address));
            }
        });
        let mut all = Writer::default();
        let mut sections = vec![
            (HEADER, header),
            (TARGETS, encoder.targets),
            (QUEUE_KEYS, keys),
            (QUEUES, queues),
            (MARKS, marks),
            (RESUMES, resumes),
            (REQUESTS, requests),
            (REGISTRY, registry),
            (RECENT, recent),
        ];
        if self.has_extras {
            sections.push((DOUBTS, doubts));
            sections.extend(extras.finish(self));
        }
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
        let inflated = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(payload, LARGEST_INFLATED)
            .map_err(|_| LedgerError::Damaged("it does not inflate"))?;
        let mut sections = FxHashMap::<u8, &[u8]>::default();
        let mut all = Reader(&inflated);
        while !all.is_empty() {
            sections.insert(all.unsigned()?, all.bytes()?);
        }
        let open = |number: u8| Reader(sections.get(&number).copied().unwrap_or_default());
        let rows = |number: u8, read: &mut dyn FnMut(&mut Reader, &mut u64) -> Decoded<()>| {
            let (mut from, mut key) = (open(number), 0);
            while !from.is_empty() {
                read(&mut from, &mut key)?;
            }
            Ok::<(), LedgerError>(())
        };

        let mut header = open(HEADER);
        let (planned_through, next_id) = (header.relative(0)?, header.relative(0)?.unsigned_abs());
        let mut ledger =
            Self { planned_through, next_id, blank: header.flag()?, replaces_lost: header.flag()?, ..Self::default() };
        let mut decoder = Decoder::default();
        rows(TARGETS, &mut |from, _| read_target(from).map(|target| decoder.targets.push(Arc::new(target))))?;
        let mut queues = open(QUEUES);
        let mut extras = extras::Decoder::new(open)?;
        rows(QUEUE_KEYS, &mut |from, key| {
            let mut queue = VecDeque::new();
            for _ in 0..queues.unsigned::<u32>()? {
                let mut trigger = decoder.trigger(&mut queues)?;
                extras.trigger(&mut trigger)?;
                queue.push_back(trigger);
            }
            ledger.queues.insert(next_key(from, key)?, queue);
            Ok(())
        })?;
        rows(MARKS, &mut |from, key| {
            let key = next_key(from, key)?;
            let mark =
                Mark { generation: from.relative(0)?, fingerprint: from.unsigned()?, since: from.relative(planned_through)? };
            ledger.marks.insert(key, mark);
            Ok(())
        })?;
        rows(RESUMES, &mut |from, key| {
            let (key, due) = (next_key(from, key)?, from.relative(planned_through)?);
            ledger.rests.insert(key, Rest { due, since: extras.rest_since(due)? });
            Ok(())
        })?;
        rows(REQUESTS, &mut |from, _| {
            ledger.requests.insert(from.unsigned()?, read_progress(from)?);
            Ok(())
        })?;
        rows(REGISTRY, &mut |from, _| {
            let addresses = ledger.registry.entry(from.text()?.into()).or_default();
            for _ in 0..from.unsigned::<u32>()? {
                addresses.insert(from.text()?.into(), 0);
            }
            Ok(())
        })?;
        rows(RECENT, &mut |from, _| {
            let outcome = Outcome { params: extras.recent_params()?, ..decoder.outcome(from)? };
            let succeeded = outcome.phase == Phase::Succeeded;
            if succeeded { &mut ledger.recent_successes } else { &mut ledger.recent_others }.push_back(outcome);
            Ok(())
        })?;
        rows(DOUBTS, &mut |from, _| {
            ledger.doubts.push_back(Doubt { outcome: decoder.outcome(from)?, holds_until: from.optional(0)? });
            Ok(())
        })?;
        ledger.handled_ats = extras.handled_ats(planned_through)?;
        ledger.has_extras = sections.contains_key(&DOUBTS);
        Ok(ledger)
    }
}

impl Encoder {
    fn due_and_origin(&mut self, out: &mut Writer, due: i64, origin: Origin) {
        out.signed(due - std::mem::replace(&mut self.due, due));
        out.unsigned(match origin {
            Origin::Schedule => 0u8,
            Origin::Misfire => 1,
            Origin::Parent => 2,
            Origin::Manual(_) => 3,
            Origin::Backfill(_) => 4,
        });
        origin.request().into_iter().for_each(|key| out.unsigned(key));
    }

    fn id(&mut self, out: &mut Writer, id: u64) {
        out.signed(id as i64 - std::mem::replace(&mut self.id, id as i64));
    }

    /// 0 for none, else the position in the table plus one.
    fn target(&mut self, out: &mut Writer, target: Option<&Arc<Target>>) {
        let Some(target) = target else { return out.unsigned(0u8) };
        let next = self.positions.len() as u64 + 1;
        out.unsigned(*self.positions.entry(Arc::as_ptr(target)).or_insert_with(|| {
            write_target(&mut self.targets, target);
            next
        }));
    }

    fn trigger(&mut self, out: &mut Writer, trigger: &Trigger) {
        // Whole seconds, because the milliseconds of a burst would not compress.
        let seconds_in = |time: i64| (time - trigger.start).div_euclid(1000);
        self.due_and_origin(out, trigger.due, trigger.origin);
        out.signed(trigger.start - trigger.due * 1000);
        out.optional(trigger.began.map(seconds_in));
        [trigger.excused.into(), trigger.shards, trigger.worst as u16, trigger.unsuccessful]
            .into_iter()
            .for_each(|n| out.unsigned(n));
        out.count(trigger.runs.len());
        for run in &trigger.runs {
            out.unsigned(run.shard);
            out.unsigned(run.attempt);
            out.signed(run.not_before);
            self.target(out, run.claim.as_ref().map(|claim| &claim.target));
            if let Some(claim) = &run.claim {
                self.id(out, claim.id);
                out.signed(seconds_in(claim.sent));
                out.unsigned(claim.stage == Stage::Accepted);
                out.unsigned(claim.stop.map_or(0, |stop| stop as u8));
            }
        }
    }

    fn outcome(&mut self, out: &mut Writer, outcome: &Outcome) {
        out.unsigned(outcome.job.0);
        self.id(out, outcome.id);
        self.due_and_origin(out, outcome.due, outcome.origin);
        out.signed(outcome.until - outcome.due);
        out.unsigned(outcome.count);
        [outcome.shard, outcome.shards, outcome.attempt, outcome.phase as u16].into_iter().for_each(|n| out.unsigned(n));
        out.text(&outcome.reason);
        out.text(&outcome.message);
        self.target(out, outcome.target.as_ref());
        [outcome.started, outcome.finished].into_iter().for_each(|time| out.optional(time.map(|time| time - outcome.due * 1000)));
        out.unsigned(outcome.retrying);
        out.unsigned(outcome.verdict.is_some());
        if let Some((phase, unsuccessful)) = outcome.verdict {
            out.unsigned(phase as u8);
            out.unsigned(unsuccessful);
        }
    }
}

impl Decoder {
    fn due_and_origin(&mut self, from: &mut Reader) -> Decoded<(i64, Origin)> {
        self.due = from.relative(self.due)?;
        let origin = match from.unsigned::<u8>()? {
            0 => Origin::Schedule,
            1 => Origin::Misfire,
            2 => Origin::Parent,
            3 => Origin::Manual(from.unsigned()?),
            4 => Origin::Backfill(from.unsigned()?),
            _ => return Err(LedgerError::Damaged("a trigger has an unknown origin")),
        };
        Ok((self.due, origin))
    }

    fn id(&mut self, from: &mut Reader) -> Decoded<u64> {
        self.id = from.relative(self.id)?;
        Ok(self.id.unsigned_abs())
    }

    fn target(&self, from: &mut Reader) -> Decoded<Option<Arc<Target>>> {
        let position = from.unsigned::<usize>()?.checked_sub(1);
        position.map(|at| self.targets.get(at).cloned().ok_or(LedgerError::Damaged("a run has an unknown target"))).transpose()
    }

    fn trigger(&mut self, from: &mut Reader) -> Decoded<Trigger> {
        let (due, origin) = self.due_and_origin(from)?;
        let start = from.relative(due * 1000)?;
        let time = |seconds: i64| start.saturating_add(seconds * 1000);
        let mut trigger = Trigger {
            origin,
            due,
            start,
            began: from.optional(0)?.map(time),
            excused: from.flag()?,
            shards: from.unsigned()?,
            worst: read_phase(from)?,
            unsuccessful: from.unsigned()?,
            runs: Vec::new(),
            terms: None,
            starved_since: None,
        };
        for _ in 0..from.unsigned::<u16>()? {
            let mut run = Run::new(from.unsigned()?, from.unsigned()?, from.relative(0)?);
            if let Some(target) = self.target(from)? {
                let (id, sent) = (self.id(from)?, time(from.relative(0)?));
                let mut claim = Claim::new(id, target, sent, if from.flag()? { Stage::Accepted } else { Stage::Doubtful });
                let stop = from.unsigned::<u8>()?;
                claim.stop = [Stop::Requested, Stop::Covered, Stop::Timeout].into_iter().find(|known| *known as u8 == stop);
                run.claim = Some(claim);
            }
            trigger.runs.push(run);
        }
        Ok(trigger)
    }

    fn outcome(&mut self, from: &mut Reader) -> Decoded<Outcome> {
        let (job, id, (due, origin)) = (JobKey(from.unsigned()?), self.id(from)?, self.due_and_origin(from)?);
        Ok(Outcome {
            job,
            id,
            origin,
            due,
            until: from.relative(due)?,
            count: from.unsigned()?,
            shard: from.unsigned()?,
            shards: from.unsigned()?,
            attempt: from.unsigned()?,
            phase: read_phase(from)?,
            reason: from.text()?.to_owned().into(),
            message: from.text()?.to_owned(),
            said: String::new(),
            params: None,
            target: self.target(from)?,
            started: from.optional(due * 1000)?,
            finished: from.optional(due * 1000)?,
            retrying: from.flag()?,
            verdict: if from.flag()? { Some((read_phase(from)?, from.unsigned()?)) } else { None },
        })
    }
}

fn write_target(out: &mut Writer, target: &Target) {
    out.text(&target.executor);
    out.text(&target.address);
    out.unsigned(target.instance.is_some());
    target.instance.into_iter().for_each(|instance| out.unsigned(instance));
    out.unsigned(target.fronted);
    out.unsigned(target.pod.is_some());
    if let Some(pod) = &target.pod {
        out.text(&pod.name);
        out.unsigned(pod.uid);
        out.unsigned(pod.container);
    }
}

fn read_target(from: &mut Reader) -> Decoded<Target> {
    let read_pod =
        |from: &mut Reader| Ok(PodRef { name: from.text()?.into(), uid: from.unsigned()?, container: from.unsigned()? });
    Ok(Target {
        executor: from.text()?.into(),
        address: from.text()?.into(),
        instance: from.flag()?.then(|| from.unsigned()).transpose()?,
        fronted: from.flag()?,
        pod: from.flag()?.then(|| read_pod(from)).transpose()?,
    })
}

fn read_progress(from: &mut Reader) -> Decoded<Progress> {
    Ok(Progress {
        triggers: from.unsigned()?,
        finished: from.unsigned()?,
        succeeded: from.unsigned()?,
        worst: read_phase(from)?,
        reason: from.text()?.to_owned(),
        message: from.text()?.to_owned(),
        said: String::new(),
    })
}

fn read_phase(from: &mut Reader) -> Decoded<Phase> {
    Phase::ALL.get(from.unsigned::<usize>()?).copied().ok_or(LedgerError::Damaged("a run has an unknown phase"))
}
