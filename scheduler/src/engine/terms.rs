//! One trigger, one `jobId` and one value of the params, through edits and changes of leader.

use super::Engine;
use crate::ledger::{Need, Params, Terms, Trigger};
use crate::{Job, JobKey, Name, Request};

impl Engine {
    fn requested_params(&self, trigger: &Trigger) -> Option<&Name> {
        self.requests.behind(trigger.origin)?.params.as_ref()
    }

    fn present_terms(&self, job: &Job, trigger: &Trigger) -> Terms {
        let params = if self.requested_params(trigger).is_some() {
            Params::Requested
        } else {
            Params::Text(job.params.clone())
        };
        Terms::new(job.wire_id, params)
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

    /// What its runs are sent with.
    pub(super) fn params_of(&self, job: &Job, trigger: &Trigger) -> Name {
        self.unusual_params(job, trigger).unwrap_or_else(|| {
            self.requested_params(trigger)
                .unwrap_or(&job.params)
                .clone()
        })
    }

    /// Its params, if its job or request no longer shows them.
    pub(super) fn unusual_params(&self, job: &Job, trigger: &Trigger) -> Option<Name> {
        match &trigger.terms.as_ref()?.params {
            Params::Text(text) => (*text != job.params).then(|| text.clone()),
            Params::Requested if self.requested_params(trigger).is_some() => None,
            Params::Requested | Params::Unknown => Some(Name::default()),
        }
    }

    /// After an edit, only the ledger can tell a successor what was sent before.
    pub(super) fn keep_terms_through_edit(&mut self, old: &Job, job: &Job) {
        if (old.wire_id, &old.params) == (job.wire_id, &job.params) {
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
