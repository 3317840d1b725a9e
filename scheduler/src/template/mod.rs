//! Templates and expressions, on minijinja. They see a due time and never the clock.

mod check;
mod dates;
mod engine;
mod json;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use minijinja::Value;
use minijinja::value::ValueKind;

use crate::{Calendar, Name, Second, limits};
pub use check::{Form, Names, check, check_job_template};
use dates::{DAYS, Days};
pub use engine::TemplateError;
use json::Bounded;
pub use steps::Ended;

/// Fuel that counts as one of a tick's steps.
const FUEL_PER_STEP: u64 = 50;

/// A workflow's, by name.
pub type Inputs = BTreeMap<String, String>;

/// What a template can name.
pub struct Facts<'a> {
    pub due: Second,
    pub zone: TimeZone,
    pub calendar: Option<Arc<Calendar>>,
    pub shard: u16,
    pub shards: u16,
    pub attempt: u16,
    pub step: Option<&'a StepFacts>,
}

/// What a workflow adds to that.
#[derive(Debug)]
pub struct StepFacts {
    inputs: Value,
    steps: Value,
    items: Option<Vec<Value>>,
}

pub struct Rendered {
    pub text: Name,
    /// In a tick's steps.
    pub cost: usize,
}

impl StepFacts {
    pub fn new(inputs: &Inputs, steps: Vec<Ended>) -> Self {
        let steps = steps.into_iter();
        Self {
            inputs: Value::from_pairs(inputs.iter().map(|(name, text)| (&**name, &**text))),
            steps: Value::from_pairs(steps.map(|step| (step.name(), Value::from_object(step)))),
            items: None,
        }
    }

    pub fn with_items(self, items: Items) -> Self {
        Self {
            items: Some(items.values),
            ..self
        }
    }
}

pub struct Items {
    values: Vec<Value>,
    /// Never 0. It is stored.
    pub hash: u32,
}

impl Items {
    pub fn count(&self) -> u16 {
        self.values.len() as u16
    }
}

impl Facts<'_> {
    fn context(&self) -> Value {
        let time = self.due.timestamp().to_zoned(self.zone.clone());
        let days = Days {
            zone: self.zone.clone(),
            calendar: self.calendar.clone(),
        };
        let mut pairs = vec![
            ("time", Value::from(dates::rfc3339(&time))),
            ("date", Value::from(time.date().to_string())),
            ("shard", Value::from(self.shard)),
            ("shards", Value::from(self.shards)),
            ("attempt", Value::from(self.attempt)),
            (DAYS, Value::from_object(days)),
        ];
        if let Some(step) = self.step {
            pairs.push(("inputs", step.inputs.clone()));
            pairs.push(("steps", step.steps.clone()));
            let item = step.items.iter().flatten().nth(self.shard.into());
            pairs.extend(item.map(|item| ("item", item.clone())));
        }
        Value::from_pairs(pairs)
    }

    /// A step that is one run may have to take in the outputs of many.
    fn is_whole_step(&self) -> bool {
        self.step.is_some() && self.shards == 1
    }

    pub fn render(&self, source: &str) -> Result<Rendered, TemplateError> {
        let (environment, most) = if self.is_whole_step() {
            (engine::for_steps(), limits::STEP_TEMPLATE_BYTES)
        } else {
            (engine::for_runs(), limits::TEMPLATE_BYTES)
        };
        let mut out = Bounded::new(most);
        let captured = environment
            .template_from_str(source)
            .and_then(|template| template.render_captured_to(self.context(), &mut out));
        let fuel = match captured {
            Ok(captured) => captured.state().fuel_levels().unwrap_or_default().0,
            Err(_) if out.is_full() => return Err(TemplateError::new(out.complaint())),
            Err(error) => return Err(TemplateError::of(&error, source)),
        };
        Ok(Rendered {
            text: out.into_text().into(),
            cost: 1 + (fuel / FUEL_PER_STEP) as usize,
        })
    }

    fn evaluate(&self, source: &str) -> Result<Value, TemplateError> {
        let value = engine::for_steps()
            .compile_expression(source)
            .and_then(|expression| expression.eval(self.context()))
            .map_err(|error| TemplateError::of(&error, source))?;
        if value.is_undefined() {
            return Err(TemplateError::new(format!(
                "{} is undefined",
                source.trim()
            )));
        }
        Ok(value)
    }

    pub fn holds(&self, condition: &str) -> Result<bool, TemplateError> {
        Ok(self.evaluate(condition)?.is_true())
    }

    pub fn items(&self, source: &str) -> Result<Items, TemplateError> {
        let list = self.evaluate(source)?;
        let values = match (list.kind(), list.try_iter()) {
            (ValueKind::Seq | ValueKind::Iterable, Ok(values)) => values,
            (kind, _) => return Err(TemplateError::new(format!("it gives a {kind}, not a list"))),
        };
        let values: Vec<_> = values.take(usize::from(limits::SHARDS) + 1).collect();
        if values.len() > limits::SHARDS.into() {
            let message = format!(
                "it gives over {} items; put several in each",
                limits::SHARDS
            );
            return Err(TemplateError::new(message).because("TooManyItems"));
        }
        let text = json::text_of(&Value::from(values.clone()))
            .map_err(|error| TemplateError::of(&error, source))?;
        Ok(Items {
            values,
            hash: (crate::stable_hash(&text) as u32).max(1),
        })
    }
}
