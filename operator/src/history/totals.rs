//! Each job's daily totals, which outlast its runs.

use std::collections::BTreeMap;

use sqlx::Row;
use xxl_scheduler::{Name, Origin, Phase, Record};

use super::run::Query;
use super::store::{ROWS_PER_STATEMENT, Store};

const COLUMNS: [&str; 8] = ["succeeded", "failed", "skipped", "within_10ms", "within_100ms", "within_1s", "within_10s", "later"];

/// In the order of `COLUMNS`: three outcomes, and five degrees of lateness.
pub type Counts = [i64; 8];

pub struct Tally {
    pub namespace: Name,
    pub job: Name,
    /// Since 1970, in UTC.
    pub day: i64,
    pub counts: Counts,
}

impl Tally {
    pub fn count(&mut self, Record { job, outcome, .. }: &Record) {
        let column = match outcome.phase {
            Phase::Succeeded => 0,
            phase if phase.is_failure() => 1,
            _ => 2,
        };
        self.counts[column] += i64::from(outcome.count.max(1));
        if let Some(started) = outcome.started.filter(|_| outcome.origin == Origin::Schedule && outcome.attempt == 1) {
            let late = started - (outcome.due + job.schedule.as_ref().map_or(0, |schedule| schedule.offset)) * 1000;
            self.counts[3 + [10, 100, 1000, 10_000].into_iter().filter(|bound| late > *bound).count()] += 1;
        }
    }
}

impl Store {
    pub async fn add_totals(&self, mut tallies: Vec<Tally>) -> anyhow::Result<()> {
        // A job that was created anew has two tallies, and PostgreSQL refuses to change a row twice in one statement.
        tallies.sort_unstable_by(|a, b| (&a.namespace, &a.job, a.day).cmp(&(&b.namespace, &b.job, b.day)));
        tallies.dedup_by(|later, kept| {
            let is_same = (&later.namespace, &later.job, later.day) == (&kept.namespace, &kept.job, kept.day);
            kept.counts.iter_mut().zip(later.counts).filter(|_| is_same).for_each(|(sum, count)| *sum += count);
            is_same
        });
        let sums = COLUMNS.map(|column| format!("{column} = xxl_totals.{column} + NEW({column})")).join(", ");
        let statement = |tallies: &[Tally]| {
            let mut insert =
                self.statement(format!("INSERT INTO xxl_totals (namespace, job, day, {}) VALUES ", COLUMNS.join(", ")));
            for (index, tally) in tallies.iter().enumerate() {
                insert.push(if index == 0 { "(" } else { ", (" }).bind(&*tally.namespace).push(", ").bind(&*tally.job);
                for number in [tally.day].iter().chain(&tally.counts) {
                    insert.push(format_args!(", {number}"));
                }
                insert.push(')');
            }
            insert.on_conflict("namespace, job, day", &sums);
            insert
        };
        self.execute(tallies.chunks(ROWS_PER_STATEMENT).map(statement)).await
    }

    /// By day, over the query's namespace and job.
    pub async fn totals(&self, query: &Query) -> anyhow::Result<BTreeMap<i64, Counts>> {
        let sums = COLUMNS.map(|column| self.sum(column)).join(", ");
        let mut select = self.statement(format!("SELECT day, {sums} FROM xxl_totals WHERE 1 = 1"));
        for (column, value) in [("namespace", &query.namespace), ("job", &query.job)] {
            if let Some(value) = value {
                select.push(format_args!(" AND {column} = ")).bind(&**value);
            }
        }
        select.push(" GROUP BY day");
        let mut days = BTreeMap::<i64, Counts>::new();
        for row in self.fetch(select).await? {
            for (column, count) in days.entry(row.try_get(0)?).or_default().iter_mut().enumerate() {
                *count = row.try_get(column + 1)?;
            }
        }
        Ok(days)
    }
}
