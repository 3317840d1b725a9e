use std::sync::Arc;

use kube::ResourceExt;
use xxl_crds::{ENDED_ANNOTATION, RunSummary, XxlTrigger, XxlTriggerSpec, XxlTriggerStatus};
use xxl_scheduler::{Backfill, FieldError, Now, Outcome, Phase, Request, Second, duration_field, time_field};

use crate::operator::State;
use crate::status::{Need, Subject};
use crate::watch::{Meta, ObjectKey, Watched, json_bytes};

pub struct TriggerRecord {
    pub meta: Meta,
    pub status: XxlTriggerStatus,
    pub problem: Option<FieldError>,
    /// Runs that its status may not show yet.
    pub runs: Vec<RunSummary>,
    /// The same for results that came late.
    pub corrections: Vec<Outcome>,
    /// The phase in its annotation.
    pub ended: Option<Phase>,
    /// The API server refuses us the annotation, so its status does not wait for that.
    pub refuses_annotation: bool,
    expires: Option<Second>,
}

impl TriggerRecord {
    /// The request, short of whose it is, and its ttl.
    pub fn parse(spec: &XxlTriggerSpec) -> Result<(Request, Option<Second>), FieldError> {
        let range = |range: &xxl_crds::Backfill| {
            Ok(Backfill {
                from: time_field("spec.backfill.from", &range.from)?,
                to: time_field("spec.backfill.to", &range.to)?,
                except: range.except.iter().map(|time| time_field("spec.backfill.except", time)).collect::<Result<_, _>>()?,
            })
        };
        let request = Request {
            job: spec.job.trim().into(),
            params: spec.params.as_deref().map(Into::into),
            pod: spec.pod.as_deref().map(|pod| pod.trim().into()),
            backfill: spec.backfill.as_ref().map(range).transpose()?,
            ..Request::default()
        };
        Ok((request, spec.ttl.as_ref().map(|ttl| duration_field("spec.ttl", ttl)).transpose()?.map(|ttl| (ttl + 999) / 1000)))
    }
}

impl Watched for XxlTrigger {
    const GOES_AT_ONCE: bool = true;

    fn apply(state: &mut State, _: Now, meta: Meta, content: Result<Self, String>) {
        let key = meta.key;
        let annotation = content.as_ref().ok().and_then(|trigger| trigger.annotations().get(ENDED_ANNOTATION));
        let ended =
            annotation.map(|text| Phase::named(text.trim()).filter(|phase| phase.is_over()).unwrap_or(Phase::Unconfirmed));
        let is_readable = content.is_ok();
        let (parsed, status) = match content {
            Ok(trigger) => (TriggerRecord::parse(&trigger.spec), trigger.status),
            Err(message) => (Err(FieldError { reason: "Unreadable", message }), None),
        };
        if state.index.triggers.get(&key).is_some_and(|record| record.meta.version > meta.version) {
            return;
        }
        let before = state.index.triggers.remove(&key);
        state.index.expiring.remove(&(before.as_ref().and_then(|before| before.expires).unwrap_or(0), key));
        let (shown, runs, corrections) =
            before.map(|before| (before.status, before.runs, before.corrections)).unwrap_or_default();
        let status = status.unwrap_or(shown);
        // An unreadable one shows us no annotation either.
        let refuses_annotation = !is_readable;
        let mut record =
            TriggerRecord { meta, status, problem: None, runs, corrections, ended, refuses_annotation, expires: None };
        match (parsed, record.status.ending()) {
            (parsed, Some(ending)) => {
                // The condition's time is cut to seconds.
                let ended = ending.last_transition_time.0.as_second() + 1;
                record.expires = parsed.ok().and_then(|(_, ttl)| Some(ended + ttl?));
                record.runs = Vec::new();
                state.index.expiring.extend(record.expires.map(|at| (at, key)));
                state.replica.engine.remove_request(key);
                if record.ended.is_none() || !record.corrections.is_empty() {
                    state.statuses.push(Subject::Trigger(key), Need::Routine);
                }
            }
            (Ok((request, _)), None) => {
                let Meta { namespace, name, created, .. } = record.meta.clone();
                state.replica.engine.set_request(Arc::new(Request { key, namespace, name, created, ended, ..request }));
                state.statuses.push(Subject::Trigger(key), if ended.is_some() { Need::Prompt } else { Need::Routine });
            }
            (Err(problem), None) => {
                record.problem = Some(problem);
                state.statuses.push(Subject::Trigger(key), Need::Prompt);
            }
        }
        state.index.triggers.insert(key, Box::new(record));
    }

    fn content_bytes(&self) -> usize {
        json_bytes(&(&self.spec, &self.status))
    }

    fn remove(state: &mut State, _: Now, key: ObjectKey) {
        if let Some(expires) = state.index.triggers.remove(&key).and_then(|record| record.expires) {
            state.index.expiring.remove(&(expires, key));
        }
        state.replica.engine.remove_request(key);
    }
}
