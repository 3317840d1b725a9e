//! XxlWorkflows, and their steps in both directions.

use xxl_scheduler::{Graph, Inputs, Job, Name, Plan, RunOn, Step, limits};

use super::fields::{FieldError, name_field};
use super::schedule::SharedCrons;
use crate::{self as api, WorkflowStep, XxlJobSpec, XxlWorkflowSpec};

impl crate::XxlWorkflow {
    /// Its timing and status, under the name that history lists it by.
    pub fn as_job(self) -> crate::XxlJob {
        let mut metadata = self.metadata;
        metadata.name = metadata
            .name
            .map(|name| format!("{}{name}", xxl_scheduler::WORKFLOW_PREFIX));
        crate::XxlJob {
            metadata,
            spec: self.spec.timing(),
            status: self.status,
        }
    }
}

impl XxlWorkflowSpec {
    /// The fields that mean the same as in a job.
    pub fn timing(&self) -> XxlJobSpec {
        XxlJobSpec {
            schedule: self.schedule.clone(),
            suspend: self.suspend,
            misfire: self.misfire.clone(),
            block_strategy: self.block_strategy,
            deadline: self.deadline.clone(),
            alert: self.alert.clone(),
            description: self.description.clone(),
            owner: self.owner.clone(),
            ..XxlJobSpec::default()
        }
    }

    /// Short of its zone.
    pub fn plan(&self) -> Result<Plan, FieldError> {
        plan_of(&self.steps, &self.inputs)
    }

    /// Everything that can be judged from the spec alone.
    pub fn check(&self) -> Result<(), FieldError> {
        let plan = self.plan()?;
        self.timing()
            .compile_workflow("", plan, &mut SharedCrons::default())
            .map(drop)
    }
}

impl XxlJobSpec {
    /// For a workflow's `timing`.
    pub fn compile_workflow(
        &self,
        id: &str,
        mut plan: Plan,
        crons: &mut SharedCrons,
    ) -> Result<Job, FieldError> {
        let timing = self.compile_timing(id, "UTC", crons)?;
        plan.zone = timing.zone.clone();
        Ok(Job {
            plan: Some(plan.into()),
            ..timing
        })
    }
}

/// Each pass keeps a copy of its steps and inputs.
pub(super) fn check_size(field: &str, value: &impl serde::Serialize) -> Result<(), FieldError> {
    if serde_json::to_vec(value).is_ok_and(|json| json.len() > limits::PLAN_BYTES) {
        let problem = format!(
            "it is over {} KiB; move long texts into jobs or files",
            limits::PLAN_BYTES >> 10
        );
        return Err(FieldError::new("TooLarge", field, problem));
    }
    Ok(())
}

pub(super) fn plan_of(steps: &[WorkflowStep], inputs: &Inputs) -> Result<Plan, FieldError> {
    check_size("spec.steps", &steps)?;
    check_size("spec.inputs", inputs)?;
    let steps = steps
        .iter()
        .map(WorkflowStep::compile)
        .collect::<Result<_, _>>()?;
    let graph = Graph::new(steps, inputs)
        .map_err(|error| FieldError::new(error.reason, "spec.steps", &error))?;
    Ok(Plan {
        graph: graph.into(),
        inputs: inputs.clone(),
        zone: None,
    })
}

impl WorkflowStep {
    fn compile(&self) -> Result<Step, FieldError> {
        let field = |name| format!("spec.steps: step {:?}: {name}", self.name);
        if self.params.is_some() && self.params_template.is_some() {
            let problem = "set only one of params and paramsTemplate";
            return Err(FieldError::new("InvalidStep", &field("params"), problem));
        }
        if self.parallelism.is_some() && self.for_each.is_none() {
            let problem = "it counts items, so it needs forEach";
            return Err(FieldError::new(
                "InvalidStep",
                &field("parallelism"),
                problem,
            ));
        }
        Ok(Step {
            name: self.name.trim().into(),
            namespace: self.namespace.as_deref().map(|name| name.trim().into()),
            job: name_field(&field("job"), &self.job)?,
            after: self.after.iter().map(|name| name.trim().into()).collect(),
            run_on: match self.run_on {
                api::RunOn::Success => RunOn::Success,
                api::RunOn::Failure => RunOn::Failure,
                api::RunOn::Always => RunOn::Always,
            },
            condition: self.condition.as_deref().map(Name::from),
            for_each: self.for_each.as_deref().map(Name::from),
            parallelism: self
                .parallelism
                .map(|count| count.clamp(1, limits::SHARDS.into()) as u16),
            params: self
                .params_template
                .as_deref()
                .or(self.params.as_deref())
                .map(Name::from),
            is_template: self.params_template.is_some(),
        })
    }

    pub(super) fn of(step: &Step) -> Self {
        let text = |name: &Option<Name>| name.as_deref().map(str::to_owned);
        Self {
            name: step.name.to_string(),
            job: step.job.to_string(),
            namespace: text(&step.namespace),
            after: step.after.iter().map(Name::to_string).collect(),
            run_on: match step.run_on {
                RunOn::Success => api::RunOn::Success,
                RunOn::Failure => api::RunOn::Failure,
                RunOn::Always => api::RunOn::Always,
            },
            condition: text(&step.condition),
            for_each: text(&step.for_each),
            parallelism: step.parallelism.map(i32::from),
            params: text(&step.params).filter(|_| !step.is_template),
            params_template: text(&step.params).filter(|_| step.is_template),
        }
    }
}
