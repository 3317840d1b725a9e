//! XxlWorkflowRuns: what they ask for, and what is stored in their status and read back.

use xxl_scheduler::{
    Name, Output, Parts, Phase, Plan, Request, Seconds, Sheet, StepView, WORKFLOW_PREFIX, limits,
    time_zone,
};

use super::fields::{FieldError, name_field, time_field, ttl_field};
use super::workflow::{check_size, plan_of};
use crate::{
    PassPlan, StepItems, StepStatus, WorkflowStep, XxlWorkflowRunSpec, XxlWorkflowRunStatus,
};

impl XxlWorkflowRunSpec {
    /// The request, short of whose it is, and its ttl.
    pub fn compile(&self) -> Result<(Request, Option<Seconds>), FieldError> {
        name_field("spec.workflow", &self.workflow)?;
        check_size("spec.inputs", &self.inputs)?;
        if self.resumes.is_some() && (self.scheduled_time.is_some() || !self.inputs.is_empty()) {
            let problem =
                "a resumed pass keeps its due time and inputs; remove scheduledTime and inputs";
            return Err(FieldError::new("CannotResume", "spec.resumes", problem));
        }
        let due = self
            .scheduled_time
            .as_ref()
            .map(|time| time_field("spec.scheduledTime", time));
        let request = Request {
            job: self.listed_name(),
            due: due.transpose()?,
            ..Request::default()
        };
        Ok((request, ttl_field(self.ttl.as_deref())?))
    }

    fn listed_name(&self) -> Name {
        format!("{WORKFLOW_PREFIX}{}", self.workflow.trim()).into()
    }

    /// Short of whose it is, and of its plan.
    pub fn sheet(&self, status: &XxlWorkflowRunStatus) -> Sheet {
        let shown = &status.shown;
        let due = shown
            .scheduled_time
            .as_ref()
            .and_then(|time| time_field("", time).ok());
        let phase = shown.phase.as_deref().and_then(Phase::named);
        let outputs = status
            .outputs
            .iter()
            .filter_map(|(key, text)| output_in(key, text));
        Sheet {
            workflow: self.listed_name(),
            inputs: self.inputs.clone(),
            resumes: self.resumes.as_deref().map(|name| name.trim().into()),
            stop: self.stop,
            due,
            outputs: outputs.collect(),
            ending: shown
                .conditions
                .ending()
                .map(|_| phase.unwrap_or(Phase::Unconfirmed)),
            results: shown
                .steps
                .iter()
                .map(|step| (step.name.as_str().into(), step.parts()))
                .collect(),
            ..Sheet::default()
        }
    }
}

pub fn output_key(output: &Output) -> String {
    format!("{}.{}.{}", output.step, output.item, output.run)
}

fn output_in(key: &str, text: &str) -> Option<Output> {
    let (rest, run) = key.rsplit_once('.')?;
    let (step, item) = rest.rsplit_once('.')?;
    Some(Output {
        step: step.into(),
        item: item.parse().ok()?,
        run: run.parse().ok()?,
        text: text.into(),
    })
}

impl PassPlan {
    pub fn of(plan: &Plan) -> Self {
        Self {
            steps: plan.graph.steps().map(WorkflowStep::of).collect(),
            inputs: plan.inputs.clone(),
            time_zone: plan
                .zone
                .as_ref()
                .and_then(|zone| zone.iana_name())
                .map(str::to_owned),
        }
    }

    pub fn compile(&self) -> Option<Plan> {
        Some(Plan {
            zone: self.time_zone.as_deref().map(time_zone).transpose().ok()?,
            ..plan_of(&self.steps, &self.inputs).ok()?
        })
    }
}

impl StepItems {
    /// `None` for a step that is one run.
    pub fn of(step: &StepView) -> Option<Self> {
        let parts = &step.parts;
        let range = |(first, last): (u16, u16)| {
            if first == last {
                first.to_string()
            } else {
                format!("{first}-{last}")
            }
        };
        let ranges: Vec<_> = parts.stretches().into_iter().map(range).collect();
        (parts.is_list || parts.total > 1).then(|| Self {
            total: parts.total.into(),
            running: step.running as i32,
            succeeded: parts.succeeded.len() as i32,
            failed: step.failed.into(),
            succeeded_ranges: ranges.join(","),
            hash: parts.hash.into(),
        })
    }
}

impl StepStatus {
    fn parts(&self) -> Parts {
        let Some(items) = &self.items else {
            let has_succeeded = self.phase == Phase::Succeeded.name();
            return Parts {
                total: has_succeeded.into(),
                succeeded: has_succeeded.then_some(0).into_iter().collect(),
                ..Parts::default()
            };
        };
        let total = items.total.clamp(0, limits::SHARDS.into()) as u16;
        let stretch = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(first.parse().ok()?..last.parse::<u16>().ok()?.saturating_add(1).min(total))
        };
        Parts {
            total,
            succeeded: items
                .succeeded_ranges
                .split(',')
                .filter_map(stretch)
                .flatten()
                .collect(),
            is_list: true,
            hash: items.hash as u32,
        }
    }
}
