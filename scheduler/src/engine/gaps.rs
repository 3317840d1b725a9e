//! Stretches of due times that have no runs. Each is one record.

use std::sync::Arc;

use super::Engine;
use crate::{Job, Now, Outcome, Phase, Report, Second, last_through, limits};

/// A longer gap is counted in a later step, since every job can have one at once.
const COUNTED_AT_ONCE: usize = 8;

pub(super) struct Gap {
    /// The version whose schedule had these times.
    job: Arc<Job>,
    first: Second,
    through: Second,
    report: Report,
}

impl Gap {
    fn next_after(&self, after: Second) -> Option<Second> {
        let due = self.job.active_schedule()?.next_not_off(after)?;
        (due <= self.through).then_some(due)
    }

    fn count(&self, most: usize) -> usize {
        std::iter::successors(Some(self.first), |due| self.next_after(*due))
            .take(most)
            .count()
    }
}

impl Engine {
    pub(super) fn miss_between(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        after: Second,
        through: Second,
        reason: &'static str,
        why: &str,
    ) -> bool {
        let report = Report::new(Phase::Missed, reason, why);
        self.pass_over_between(now, job, after, through, report)
    }

    /// Records the due times after `after` and up to `through`. False if there are none.
    pub(super) fn pass_over_between(
        &mut self,
        now: Now,
        job: &Arc<Job>,
        after: Second,
        through: Second,
        report: Report,
    ) -> bool {
        let schedule = job.active_schedule();
        let schedule = schedule.filter(|schedule| schedule.delay().is_none());
        let first = schedule.and_then(|schedule| schedule.next_not_off(after));
        let Some(first) = first.filter(|first| *first <= through) else {
            return false;
        };
        let gap = Gap {
            job: job.clone(),
            first,
            through,
            report,
        };
        if gap.count(COUNTED_AT_ONCE) < COUNTED_AT_ONCE {
            self.record_gap(now, gap);
        } else {
            self.commits.note_change();
            self.lead.uncounted.push_back(gap);
        }
        true
    }

    pub(super) fn record_gap(&mut self, now: Now, gap: Gap) {
        let count = gap.count(limits::GAP_COUNT as usize);
        self.lead.steps += count;
        let times = Outcome {
            due: gap.first,
            until: last_through(gap.first, gap.through, |after| gap.next_after(after)),
            count: count as u32,
            ..Outcome::default()
        };
        let mut report = gap.report;
        let (fate, why) = (report.phase.name().to_lowercase(), &report.message);
        match times.count {
            1 => {}
            limits::GAP_COUNT => {
                report.message = format!("{count} or more due times were {fate}: {why}")
            }
            _ => report.message = format!("{count} due times were {fate}: {why}"),
        }
        self.pass_over(now, &gap.job, times, report);
    }
}
