//! How minijinja is set up, and its errors in our words.

use std::sync::LazyLock;

use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior};

use super::steps::Unusable;
use super::{dates, json};
use crate::limits;

pub fn for_runs() -> &'static Environment<'static> {
    static ONE: LazyLock<Environment> = LazyLock::new(|| environment(limits::TEMPLATE_FUEL));
    &ONE
}

pub fn for_steps() -> &'static Environment<'static> {
    static ONE: LazyLock<Environment> = LazyLock::new(|| environment(limits::STEP_TEMPLATE_FUEL));
    &ONE
}

fn environment(fuel: u64) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(fuel));
    environment.set_recursion_limit(50);
    environment.set_debug(true);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_formatter(json::print);
    environment.add_filter("shift", dates::shift);
    environment.add_filter("strftime", dates::strftime);
    environment.add_filter("tojson", json::text_of);
    // With a namespace, a loop could nest values until dropping them overflows the stack.
    environment.remove_global("namespace");
    environment.remove_global("debug");
    environment
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct TemplateError {
    pub reason: &'static str,
    /// It may quote an output.
    pub message: String,
}

impl TemplateError {
    pub(super) fn new(message: String) -> Self {
        Self {
            reason: "TemplateError",
            message,
        }
    }

    /// In a tick's steps. How far it had come is not known.
    pub(crate) fn cost(&self) -> usize {
        (limits::TEMPLATE_FUEL / super::FUEL_PER_STEP) as usize
    }

    pub(super) fn because(self, reason: &'static str) -> Self {
        Self { reason, ..self }
    }

    /// `offset` is in bytes.
    pub(super) fn at(source: &str, offset: usize, problem: &str) -> Self {
        let before = source.get(..offset).unwrap_or(source);
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self::new(format!("line {line}, column {column}: {problem}"))
    }

    pub(super) fn of(error: &Error, source: &str) -> Self {
        if let Some(unusable) = error.detail().and_then(Unusable::told_by) {
            return Self::new(error.detail().unwrap_or_default().to_owned()).because(unusable);
        }
        let problem = match (error.kind(), error.detail()) {
            (ErrorKind::OutOfFuel, _) => "it takes too many steps to render".to_owned(),
            (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
            (kind, Some(detail)) => format!("{kind}: {detail}"),
            (kind, None) => kind.to_string(),
        };
        match error.range() {
            Some(range) => Self::at(source, range.start, &problem),
            None => Self::new(problem),
        }
    }
}
