//! One trigger, one `jobId` and one value of the params, through edits and changes of leader.

use std::sync::LazyLock;

use jiff::tz::TimeZone;

use super::Engine;
use crate::ledger::{Need, Params, Run, Terms, Trigger};
use crate::template::{Facts, Rendered};
use crate::{Job, JobKey, Name, Phase, Report, Request, Second, TemplateError};

/// Params, or the template of them.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a Name,
    is_template: bool,
}

impl<'a> Source<'a> {
    fn new(text: &'a Name, is_template: bool) -> Self {
        Self { text, is_template }
    }

    fn unknown() -> Self {
        static EMPTY: LazyLock<Name> = LazyLock::new(Name::default);
        Self::new(&EMPTY, false)
    }
}

/// With the job's own zone and calendar.
pub fn facts_of(job: Option<&Job>, due: Second) -> Facts<'static> {
    Facts {
        due,
        zone: job
            .and_then(|job| job.zone.clone())
            .unwrap_or(TimeZone::UTC),
        calendar: job.and_then(|job| job.schedule.as_ref()?.calendar.clone()),
        shard: 0,
        shards: 1,
        attempt: 1,
        step: None,
    }
}

impl Engine {
    /// What a request or a step gives in place of the job's own.
    fn requested_params(&self, trigger: &Trigger) -> Option<Source<'_>> {
        if let Some(node) = self.node_of(trigger.origin) {
            return Some(Source::new(
                node.step.params.as_ref()?,
                node.step.is_template,
            ));
        }
        Some(Source::new(
            self.requests.behind(trigger.origin)?.params.as_ref()?,
            false,
        ))
    }

    fn present_terms(&self, job: &Job, trigger: &Trigger) -> Terms {
        if self.requested_params(trigger).is_some() {
            return Terms::new(job.wire_id, Params::Requested);
        }
        Terms {
            is_template: job.is_template,
            ..Terms::new(job.wire_id, Params::Text(job.params.clone()))
        }
    }

    /// Before runs are placed. False if some shards had params that are no longer known, so the
    /// rest cannot have them.
    pub(super) fn fix_terms(&mut self, job: &Job, trigger: &mut Trigger) -> bool {
        let is_unknown = trigger
            .terms
            .as_ref()
            .is_none_or(|terms| matches!(terms.params, Params::Unknown));
        let has_claims = trigger.claims().next().is_some();
        if is_unknown && trigger.shards > 1 && !trigger.is_untouched() {
            return false;
        }
        if !has_claims && (is_unknown || trigger.began.is_none()) {
            trigger.terms = Some(self.present_terms(job, trigger));
        }
        if trigger.shards > 1 {
            self.store_terms(trigger, Need::Always);
        }
        true
    }

    pub(super) fn store_terms(&mut self, trigger: &mut Trigger, need: Need) {
        if let Some(terms) = &mut trigger.terms
            && terms.raise(need)
        {
            self.commits.note_change();
        }
    }

    pub(super) fn source_of<'a>(&'a self, job: &'a Job, trigger: &'a Trigger) -> Source<'a> {
        let Some(terms) = &trigger.terms else {
            let own = Source::new(&job.params, job.is_template);
            return self.requested_params(trigger).unwrap_or(own);
        };
        match &terms.params {
            Params::Text(text) => Source::new(text, terms.is_template),
            Params::Requested => self
                .requested_params(trigger)
                .unwrap_or_else(Source::unknown),
            Params::Unknown => Source::unknown(),
        }
    }

    /// `None` for params that are plain text.
    fn render(
        &self,
        job: &Job,
        trigger: &Trigger,
        run: &Run,
    ) -> Option<Result<Rendered, TemplateError>> {
        let source = Some(self.source_of(job, trigger)).filter(|source| source.is_template)?;
        let facts = match trigger.origin.step() {
            Some(step) if self.requested_params(trigger).is_some() => {
                self.facts_of_step(step, Some(job), trigger.due)
            }
            _ => self.facts_for_own_template(job, trigger),
        };
        let facts = Facts {
            shard: run.shard,
            shards: trigger.shards.max(1),
            attempt: run.attempt,
            ..facts
        };
        Some(facts.render(source.text))
    }

    /// A job without a schedule has the date that its pass or its parent has.
    fn facts_for_own_template(&self, job: &Job, trigger: &Trigger) -> Facts<'static> {
        let mut facts = facts_of(Some(job), trigger.due);
        let of_pass = trigger
            .origin
            .step()
            .and_then(|(id, _)| self.zone_of_pass(id));
        let inherited = of_pass.or_else(|| self.catalog.source_of_due_times(job)?.zone.clone());
        if let (None, Some(zone)) = (&job.schedule, inherited) {
            facts.zone = zone;
        }
        facts
    }

    pub(super) fn render_for_claim(
        &mut self,
        job: &Job,
        trigger: &Trigger,
        position: usize,
    ) -> Result<Option<Name>, Box<Report>> {
        let run = trigger.runs.get(position);
        match run.and_then(|run| self.render(job, trigger, run)) {
            None => Ok(None),
            Some(Ok(rendered)) => {
                self.lead.steps += rendered.cost;
                Ok(Some(rendered.text))
            }
            Some(Err(error)) => {
                self.lead.steps += error.cost();
                Err(Box::new(Report {
                    said: error.message,
                    ..Report::new(Phase::Failed, error.reason, "paramsTemplate")
                }))
            }
        }
    }

    /// A run's params, if its job or request does not show them.
    pub(super) fn unusual_params(&self, job: &Job, trigger: &Trigger, run: &Run) -> Option<Name> {
        let source = self.source_of(job, trigger);
        if source.is_template {
            // A claim that was made by an earlier leader has no text.
            let text = run.claim.as_ref().and_then(|claim| {
                let again = || Some(self.render(job, trigger, run)?.ok()?.text);
                claim.rendered.clone().or_else(again)
            });
            return Some(text.unwrap_or_default());
        }
        let request = self.requests.behind(trigger.origin);
        let requested = request.and_then(|request| request.params.as_ref());
        let is_plain = !job.is_template && trigger.origin.step().is_none();
        let usual = requested.or(Some(&job.params).filter(|_| is_plain));
        (usual != Some(source.text)).then(|| source.text.clone())
    }

    /// After an edit, only the ledger can tell a successor what was sent before.
    pub(super) fn keep_terms_through_edit(&mut self, old: &Job, job: &Job) {
        if (old.wire_id, &old.params, old.is_template)
            == (job.wire_id, &job.params, job.is_template)
        {
            return;
        }
        let ledger = &mut self.lead.ledger;
        for terms in ledger
            .triggers_of_mut(job.key)
            .flat_map(|trigger| &mut trigger.terms)
        {
            if terms.raise(Need::Always) {
                self.commits.note_change();
            }
        }
        for outcome in ledger.recent.iter_mut() {
            let request = self.requests.behind(outcome.origin);
            if outcome.job == job.key && request.is_none_or(|request| request.params.is_none()) {
                outcome.params.get_or_insert_with(|| old.params.clone());
            }
        }
    }

    /// The same for a request that has gone while its runs are out.
    pub(super) fn keep_terms_without(&mut self, job: JobKey, request: &Request) {
        let Some(params) = &request.params else {
            return;
        };
        let own = self
            .lead
            .ledger
            .triggers_of_mut(job)
            .filter(|trigger| trigger.origin.request() == Some(request.key));
        for terms in own.flat_map(|trigger| &mut trigger.terms) {
            *terms = Terms {
                need: Need::Always,
                ..Terms::new(terms.wire_id, Params::Text(params.clone()))
            };
            self.commits.note_change();
        }
    }

    /// Terms that the ledger lacks were the job's own when it was written, and are taken to be so
    /// still.
    pub(super) fn inherit_terms(&self, job: &Job, trigger: &mut Trigger) {
        if trigger.terms.is_none() && !trigger.is_untouched() {
            trigger.terms = Some(self.present_terms(job, trigger));
        }
        let Some(terms) = &mut trigger.terms else {
            return;
        };
        if matches!(terms.params, Params::Unknown) {
            let mut versions = [job]
                .into_iter()
                .chain(self.catalog.superseded(job.key).map(|old| &**old));
            if let Some(version) =
                versions.find(|version| Terms::hash_of(&version.params) == terms.hash)
            {
                terms.params = Params::Text(version.params.clone());
            }
        }
        let is_edited = terms.wire_id != job.wire_id
            || matches!(&terms.params, Params::Text(text) if *text != job.params);
        if is_edited {
            terms.raise(Need::Always);
        }
        for claim in trigger.runs.iter_mut().flat_map(|run| &mut run.claim) {
            claim.wire_id = terms.wire_id;
        }
    }
}
