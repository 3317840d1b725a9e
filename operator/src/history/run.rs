//! A run as history keeps it. Its JSON is the stored body, so fields may be added and never renamed.

use serde::{Deserialize, Serialize};
use xxl_scheduler::{Millis, Name, Phase, Record, Second};

use super::totals::Tally;

const LONGEST_PARAMS: usize = 4096;
/// The most that the ids in one row differ by: ten seconds.
pub const ROW_SPAN: i64 = 10_000_000;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: i64,
    pub namespace: Name,
    pub job: Name,
    /// `namespace/name`.
    pub executor: Name,
    pub origin: String,
    #[serde(skip_serializing_if = "is_default")]
    pub trigger: Option<Name>,
    pub due: Second,
    /// For a gap: its last due time, and how many it has.
    #[serde(skip_serializing_if = "is_default")]
    pub gap: Option<(Second, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub shard: u16,
    pub shards: u16,
    pub attempt: u16,
    #[serde(skip_serializing_if = "is_default")]
    pub params: Name,
    pub phase: String,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    pub started: Option<Millis>,
    pub finished: Option<Millis>,
    /// Its address and pod.
    pub place: Option<Place>,
    #[serde(skip_serializing_if = "is_default")]
    pub retrying: bool,
    /// Later successes that differ from this one only in these ways. Under load they share its row.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: Vec<Repeat>,
}

pub type Place = (Name, Option<Name>);

/// How much higher its id is and how many seconds later it was due; the milliseconds from then to its start and on to its
/// end; and its place, if that is not the one before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeat(pub i32, pub i32, pub i32, pub i32, pub Option<Box<Place>>);

/// What retention spares longest. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Worth {
    Frequent = 0,
    RepeatedFailure = 1,
    Rare = 2,
    Failure = 3,
}

impl Worth {
    pub fn numbered(number: i64) -> Self {
        [Self::Frequent, Self::RepeatedFailure, Self::Rare]
            .into_iter()
            .find(|worth| *worth as i64 == number)
            .unwrap_or(Self::Failure)
    }
}

/// The end of a run's output.
#[derive(Debug, Serialize, Deserialize)]
pub struct Log {
    pub id: i64,
    pub worth: Worth,
    /// Of two copies, the higher counts.
    pub version: i64,
    pub tail: String,
}

/// What is written in one transaction.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub runs: Vec<(Worth, Run)>,
    pub logs: Vec<Log>,
    pub tallies: Vec<Tally>,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.runs.len() + self.logs.len() + self.tallies.len()
    }
}

pub fn place_of(record: &Record) -> Option<Place> {
    record.outcome.target.as_ref().map(|target| (target.address.clone(), target.pod.as_ref().map(|pod| pod.name.clone())))
}

impl Run {
    pub fn of(record: &Record) -> Self {
        let (Record { job, outcome, request, .. }, params) = (record, record.params());
        Self {
            id: outcome.id as i64,
            namespace: job.namespace.clone(),
            job: job.name.clone(),
            executor: outcome.target.as_ref().map_or(&job.executor, |target| &target.executor).clone(),
            origin: outcome.origin.name().to_owned(),
            trigger: request.as_ref().map(|request| request.name.clone()),
            due: outcome.due,
            gap: (outcome.count > 1).then_some((outcome.until, outcome.count)),
            shard: outcome.shard,
            shards: outcome.shards,
            attempt: outcome.attempt,
            params: match params.len() {
                ..=LONGEST_PARAMS => params.clone(),
                _ => format!("{}…", &params[..params.floor_char_boundary(LONGEST_PARAMS)]).into(),
            },
            phase: outcome.phase.name().to_owned(),
            reason: outcome.reason.to_string(),
            message: outcome.text(),
            started: outcome.started,
            finished: outcome.finished,
            place: place_of(record),
            retrying: outcome.retrying,
            repeats: Vec::new(),
        }
    }

    pub fn phase(&self) -> Phase {
        Phase::named(&self.phase).unwrap_or(Phase::Unconfirmed)
    }

    /// Whether it is a better account than another of the same run: a late result, or a fuller one.
    pub fn supersedes(&self, other: &Self) -> bool {
        let fullness = |run: &Self| (run.finished.is_some(), run.repeats.len(), run.message.len());
        self.phase().corrects(other.phase()) || (!other.phase().corrects(self.phase()) && fullness(self) > fullness(other))
    }

    pub fn last_id(&self) -> i64 {
        self.id + self.repeats.last().map_or(0, |repeat| repeat.0.into())
    }

    pub fn last_due(&self) -> Second {
        self.gap.map_or(self.due, |(until, _)| until) + self.repeats.last().map_or(0, |repeat| repeat.1.into())
    }

    /// Takes a later success into this row. False if it does not fit.
    pub fn absorb(&mut self, record: &Record) -> bool {
        let outcome = &record.outcome;
        let latest_place = self.repeats.iter().rev().find_map(|repeat| repeat.4.as_deref()).or(self.place.as_ref());
        let repeat = || {
            let (id, started) = (outcome.id as i64, outcome.started?);
            let follows = id > self.last_id() && id - self.id < ROW_SPAN && outcome.due > self.last_due();
            (follows && self.params == *record.params() && self.executor == record.job.executor).then_some(())?;
            let numbers = [id - self.id, outcome.due - self.due, started - outcome.due * 1000, outcome.finished? - started];
            let [id, due, late, took] = numbers.map(|number| i32::try_from(number).ok());
            Some(Repeat(id?, due?, late?, took?, place_of(record).filter(|place| Some(place) != latest_place).map(Box::new)))
        };
        let Some(repeat) = repeat() else { return false };
        self.repeats.reserve_exact(usize::from(self.repeats.is_empty()) * (ROW_SPAN / 1_000_000 - 1) as usize);
        self.repeats.push(repeat);
        true
    }

    /// Each run of the row.
    pub fn unfold(mut self) -> Vec<Self> {
        let (repeats, mut place) = (std::mem::take(&mut self.repeats), self.place.clone());
        let one = |Repeat(id, due, late, took, moved): Repeat| {
            place = moved.map(|moved| *moved).or(place.take());
            let due = self.due + i64::from(due);
            let started = due * 1000 + i64::from(late);
            let (id, finished) = (self.id + i64::from(id), Some(started + i64::from(took)));
            Self { id, due, started: Some(started), finished, place: place.clone(), ..self.clone() }
        };
        let mut runs: Vec<_> = repeats.into_iter().map(one).collect();
        runs.push(self);
        runs
    }
}

/// Which runs are wanted. They come newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Query {
    pub namespace: Option<String>,
    pub job: Option<String>,
    pub phase: Option<String>,
    pub failed: bool,
    /// The run or gap has a due time from this one, through that one.
    pub due_from: Option<Second>,
    pub due_through: Option<Second>,
    /// Ids from this one, and before that one.
    pub from: i64,
    pub before: Option<i64>,
    pub limit: usize,
}

impl Query {
    pub fn for_id(namespace: &str, id: i64) -> Self {
        Self { namespace: Some(namespace.to_owned()), from: id, before: Some(id + 1), limit: 1, ..Self::default() }
    }

    pub fn is_about(&self, namespace: &str, job: &str) -> bool {
        self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
            && self.job.as_deref().is_none_or(|wanted| wanted == job)
    }

    pub fn admits(&self, run: &Run) -> bool {
        self.is_about(&run.namespace, &run.job)
            && (self.from..self.before.unwrap_or(i64::MAX)).contains(&run.id)
            && self.phase.as_ref().is_none_or(|phase| *phase == run.phase)
            && (!self.failed || run.phase().is_failure())
            && self.due_from.is_none_or(|from| run.last_due() >= from)
            && self.due_through.is_none_or(|through| run.due <= through)
    }

    /// One page, from what several sources gave.
    pub fn page(&self, mut runs: Vec<Run>) -> Vec<Run> {
        runs.retain(|run| self.admits(run));
        runs.sort_by_key(|run| std::cmp::Reverse(run.id));
        runs.dedup_by(|other, kept| {
            let is_same_run = other.id == kept.id;
            if is_same_run && other.supersedes(kept) {
                std::mem::swap(other, kept);
            }
            is_same_run
        });
        runs.truncate(self.limit);
        runs
    }
}
