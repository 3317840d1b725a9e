//! `steps.NAME`: how a step has ended, and its output.

use std::sync::{Arc, OnceLock};

use minijinja::value::Object;
use minijinja::{Error, ErrorKind, Value};

use crate::{Name, Phase};

#[derive(Debug)]
pub struct Ended {
    name: Name,
    phase: Phase,
    is_list: bool,
    /// One for each item. `None` if any is missing.
    outputs: Option<Vec<Name>>,
    json: OnceLock<Value>,
}

/// Why an output cannot be used. The library passes on only an error's text, so that must tell.
#[derive(Clone, Copy)]
pub enum Unusable {
    Lost,
    NotJson,
}

impl Unusable {
    fn opening(self) -> &'static str {
        match self {
            Self::Lost => "no output was kept of step ",
            Self::NotJson => "no JSON is in the output of step ",
        }
    }

    /// Returns the reason for the step that needed it.
    pub fn told_by(message: &str) -> Option<&'static str> {
        let reasons = [(Self::Lost, "OutputLost"), (Self::NotJson, "OutputNotJson")];
        let mut reasons = reasons.into_iter();
        Some(
            reasons
                .find(|(kind, _)| message.starts_with(kind.opening()))?
                .1,
        )
    }

    fn error(self, step: &str, detail: &str) -> Value {
        let message = format!("{}{step:?}{detail}", self.opening());
        Error::new(ErrorKind::InvalidOperation, message).into()
    }
}

impl Ended {
    pub fn new(name: Name, phase: Phase, is_list: bool, outputs: Option<Vec<Name>>) -> Self {
        Self {
            name,
            phase,
            is_list,
            outputs,
            json: OnceLock::new(),
        }
    }

    pub fn name(&self) -> Name {
        self.name.clone()
    }

    /// `read` gives the value of one item's output, or an error in its place.
    fn each_output(&self, read: impl Fn(usize, &Name) -> Result<Value, Value>) -> Value {
        let Some(outputs) = &self.outputs else {
            return Unusable::Lost.error(&self.name, "");
        };
        let values = outputs.iter().enumerate();
        let values = values.map(|(item, text)| read(item, text));
        match values.collect::<Result<Vec<_>, _>>() {
            Ok(values) if self.is_list => Value::from(values),
            Ok(mut values) => values.pop().unwrap_or_default(),
            Err(error) => error,
        }
    }

    fn parse(&self, item: usize, text: &str) -> Result<Value, Value> {
        serde_json::from_str(text).map_err(|error| {
            let detail = match self.is_list {
                true => format!(", item {item}: {error}"),
                false => format!(": {error}"),
            };
            Unusable::NotJson.error(&self.name, &detail)
        })
    }
}

impl Object for Ended {
    fn get_value(self: &Arc<Self>, field: &Value) -> Option<Value> {
        match field.as_str()? {
            "phase" => Some(self.phase.name().into()),
            // Undefined, so that `default` can stand in.
            _ if self.phase != Phase::Succeeded => None,
            "output" => Some(self.each_output(|_, text| Ok(text.clone().into()))),
            "json" => {
                let parse = || self.each_output(|item, text| self.parse(item, text));
                Some(self.json.get_or_init(parse).clone())
            }
            _ => None,
        }
    }
}
