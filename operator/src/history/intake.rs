//! What waits to be written, and what each record is worth.

use rustc_hash::FxHashMap;
use xxl_scheduler::{JobKey, Millis, Now, Origin, Phase, Record};

use super::run::{Batch, ROW_SPAN, Run, Worth};
use super::totals::Tally;

const QUEUED_BYTES: usize = 32 << 20;
/// Frequent successes leave the rest of the queue to others.
const QUEUED_FREQUENT_BYTES: usize = 16 << 20;
/// One success and one failure of a job in this time is worth keeping long.
const RARE_AFTER: Millis = 600_000;
/// Beyond this many runs in a second, a job's plain successes share rows.
const BUSY: u32 = 250;
const OPEN_ROWS: usize = 30_000;

#[derive(Default)]
pub struct Intake {
    batch: Batch,
    bytes: usize,
    jobs: FxHashMap<JobKey, Recent>,
    open_rows: usize,
    /// The current second, its runs so far, and those of the second before.
    rate: (i64, u32, u32),
    /// Those of days that are over.
    closed_tallies: Vec<Tally>,
}

#[derive(Default)]
struct Recent {
    /// When a run that did not fail, and one that did, was last found worth keeping long.
    kept: [Millis; 2],
    row: Option<Box<Run>>,
    tally: Option<Tally>,
}

fn is_plain(Record { outcome, log_tail, .. }: &Record) -> bool {
    let is_single = outcome.origin == Origin::Schedule && outcome.shards == 1 && outcome.attempt == 1;
    outcome.phase == Phase::Succeeded && is_single && outcome.message.is_empty() && log_tail.is_empty()
}

impl Intake {
    pub fn depth(&self) -> usize {
        self.batch.runs.len() + self.batch.logs.len()
    }

    /// False if there was no room for it.
    pub fn take(&mut self, now: Now, record: &mut Record) -> bool {
        if now.second() != self.rate.0 {
            self.rate = (now.second(), 0, if now.second() - self.rate.0 <= 2 { self.rate.1 } else { 0 });
        }
        self.rate.1 += 1;
        let recent = self.jobs.entry(record.job.key).or_default();
        if !record.replayed {
            let day = now.second().div_euclid(86_400);
            self.closed_tallies.extend(recent.tally.take_if(|tally| tally.day != day));
            let fresh = || Tally { namespace: record.job.namespace.clone(), job: record.job.name.clone(), day, counts: [0; 8] };
            recent.tally.get_or_insert_with(fresh).count(record);
        }
        let is_failure = record.outcome.phase.is_failure();
        let kept = &mut recent.kept[usize::from(is_failure)];
        let is_rare = now.wall - *kept >= RARE_AFTER;
        *kept = if is_rare { now.wall } else { *kept };
        let worth = match (is_failure, is_rare || record.request.is_some()) {
            (true, true) => Worth::Failure,
            (true, false) => Worth::RepeatedFailure,
            (false, true) => Worth::Rare,
            (false, false) => Worth::Frequent,
        };
        if worth == Worth::Frequent && self.rate.1.max(self.rate.2) > BUSY && is_plain(record) {
            // Each job begins its rows in a second of its own, so that they are not all written at once.
            let begins_row = (record.outcome.due as u64 + record.job.key.0).is_multiple_of(ROW_SPAN as u64 / 1_000_000);
            if !begins_row && recent.row.as_mut().is_some_and(|row| row.absorb(record)) {
                return true;
            }
            if recent.row.is_some() || self.open_rows < OPEN_ROWS {
                let full = recent.row.replace(Box::new(Run::of(record)));
                self.open_rows += usize::from(full.is_none());
                return full.is_none_or(|row| self.queue_run(Worth::Frequent, *row));
            }
        }
        let (run, tail) = (Run::of(record), std::mem::take(&mut record.log_tail));
        self.queue_run(worth, run) && (tail.is_empty() || self.queue_log(worth, record.outcome.id as i64, tail))
    }

    fn reserve(&mut self, worth: Worth, bytes: usize) -> bool {
        let fits = self.bytes + bytes <= if worth == Worth::Frequent { QUEUED_FREQUENT_BYTES } else { QUEUED_BYTES };
        self.bytes += if fits { bytes } else { 0 };
        fits
    }

    pub fn queue_run(&mut self, worth: Worth, run: Run) -> bool {
        let bytes = size_of::<Run>() + 100 + run.message.len() + run.params.len() + 24 * run.repeats.len();
        self.reserve(worth, bytes).then(|| self.batch.runs.push((worth, run))).is_some()
    }

    pub fn queue_log(&mut self, worth: Worth, id: i64, tail: String) -> bool {
        self.reserve(worth, tail.len() + 50).then(|| self.batch.logs.push((worth, id, tail))).is_some()
    }

    /// Queues the shared rows that can take no more, or all of them, and forgets jobs that have been quiet for long.
    pub fn sweep(&mut self, now: Now, everything: bool) {
        for recent in self.jobs.values_mut() {
            if let Some(row) = recent.row.take_if(|row| everything || now.wall * 1000 - row.id > ROW_SPAN + 1_000_000) {
                self.batch.runs.push((Worth::Frequent, *row));
                self.open_rows -= 1;
            }
        }
        self.jobs.retain(|_, recent| recent.tally.is_some() || recent.kept.iter().any(|kept| now.wall - kept < RARE_AFTER));
    }

    pub fn has_open_rows(&self) -> bool {
        self.open_rows > 0
    }

    pub fn batch(&mut self) -> Batch {
        self.bytes = 0;
        std::mem::take(&mut self.batch)
    }

    pub fn tallies(&mut self) -> Vec<Tally> {
        self.closed_tallies.drain(..).chain(self.jobs.values_mut().filter_map(|recent| recent.tally.take())).collect()
    }
}
