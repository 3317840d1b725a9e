//! What an XxlTrigger's status should say.

use xxl_crds::{RunSummary, XxlTriggerStatus};
use xxl_scheduler::{Now, Phase, Progress, Record};

use super::conditions::Builder;
use super::job::summarise;
use super::{Look, Need, Status, Subject, compare};
use crate::operator::State;
use crate::watch::ObjectKey;

const RUNS_SHOWN: usize = 50;

fn merge(runs: &mut Vec<RunSummary>, run: RunSummary) {
    match runs.iter_mut().find(|known| known.id == run.id) {
        Some(known) if known.finish_time.is_some() => {}
        Some(known) => *known = run,
        None => runs.push(run),
    }
    runs.sort_by_key(|run| run.id);
    runs.drain(..runs.len().saturating_sub(RUNS_SHOWN));
}

impl State {
    pub fn note_trigger_record(&mut self, record: &Record) {
        let Some(key) = record.outcome.origin.request() else { return };
        if let Some(trigger) = self.index.triggers.get_mut(&key).filter(|trigger| trigger.status.ending().is_none()) {
            merge(&mut trigger.runs, summarise(&record.outcome));
            self.statuses.push(Subject::Trigger(key), Need::Prompt);
        }
    }

    pub(super) fn look_at_trigger(&self, now: Now, key: ObjectKey) -> Look {
        let Some(record) = self.index.triggers.get(&key).filter(|record| record.status.ending().is_none()) else {
            return Look::Fine;
        };
        let shown = &record.status;
        let refused = record.problem.as_ref().map(|problem| Progress {
            worst: Phase::Failed,
            reason: problem.reason.to_owned(),
            message: problem.message.clone(),
            ..Progress::default()
        });
        let progress = refused.as_ref().or(self.replica.engine.progress(key));
        let mut wanted = XxlTriggerStatus { observed_generation: Some(record.meta.generation), ..shown.clone() };
        record.runs.iter().for_each(|run| merge(&mut wanted.runs, run.clone()));
        let mut phase = if wanted.runs.is_empty() { Phase::Waiting } else { Phase::Running };
        if let Some(progress) = progress {
            [wanted.total, wanted.finished, wanted.succeeded] =
                [progress.triggers, progress.finished, progress.succeeded].map(|count| Some(count as i32));
            if progress.finished >= progress.triggers {
                phase = progress.worst;
                let mut conditions = Builder::new(&shown.conditions, record.meta.generation, now);
                let reason = if progress.reason.is_empty() { phase.name() } else { &progress.reason };
                match phase {
                    Phase::Succeeded => conditions.set("Complete", true, "Succeeded", "every run succeeded"),
                    _ => conditions.set("Failed", true, reason, &progress.message),
                }
                wanted.conditions = conditions.built;
            }
        }
        wanted.phase = Some(phase.name().to_owned());
        let is_urgent = phase != Phase::Waiting && wanted.phase != shown.phase;
        compare(&record.meta, shown, wanted, is_urgent, Status::Trigger)
    }
}
