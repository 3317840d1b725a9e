//! What can be told of a template before it has a due time: its mistakes, and what it reads.

use std::collections::BTreeSet;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use minijinja::machinery::{Instruction, Instructions, Token, get_compiled_template, tokenize};
use minijinja::{Environment, ErrorKind};

use super::dates::UNITS;
use super::{Facts, TemplateError, engine};
use crate::{Calendar, Inputs, Name, Second, limits};

const ALWAYS: [&str; 5] = ["time", "date", "shard", "shards", "attempt"];
const FIELDS: [&str; 3] = ["output", "json", "phase"];
/// An expression is looked at as a template that begins with this.
const OPENING: &str = "{{ ";

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Template,
    Expression,
}

/// What a workflow lets a template name.
pub struct Names<'a> {
    pub inputs: &'a Inputs,
    /// The steps that have ended before this one.
    pub earlier: BTreeSet<Name>,
    pub has_item: bool,
}

#[derive(Default)]
pub struct Reads {
    pub steps: BTreeSet<Name>,
    /// Those of them whose outputs it may need.
    pub outputs: BTreeSet<Name>,
    pub calendar: bool,
}

pub fn check_job_template(source: &str, has_calendar: bool) -> Result<(), TemplateError> {
    inspect(source, Form::Template, None)?;
    trial(has_calendar).render(source).map(drop)
}

/// For a step. What depends on an output or an input can fail only when it is rendered.
pub fn check(source: &str, form: Form, names: &Names) -> Result<Reads, TemplateError> {
    let (reads, needs_a_pass) = inspect(source, form, Some(names))?;
    match form {
        _ if needs_a_pass => {}
        Form::Template => drop(trial(true).render(source)?),
        Form::Expression => drop(trial(true).evaluate(source)?),
    }
    Ok(reads)
}

fn trial(has_calendar: bool) -> Facts<'static> {
    let every_day = Calendar {
        weekdays: Weekday::Monday.cycle_forward().take(7).collect(),
        ..Calendar::default()
    };
    Facts {
        due: Second(1_800_000_000),
        zone: TimeZone::UTC,
        calendar: has_calendar.then(|| every_day.into()),
        shard: 0,
        shards: 1,
        attempt: 1,
        step: None,
    }
}

/// Also returns whether it names anything of a workflow.
fn inspect(
    source: &str,
    form: Form,
    names: Option<&Names>,
) -> Result<(Reads, bool), TemplateError> {
    let environment = engine::for_runs();
    let (whole, skipped) = match form {
        Form::Template => (source.to_owned(), 0),
        Form::Expression if source.trim_start().starts_with("{{") => {
            let problem = "it is an expression; write it without {{ and }}";
            return Err(TemplateError::new(problem.to_owned()));
        }
        Form::Expression => (format!("{OPENING}{source} }}}}"), OPENING.len()),
    };
    let tokens = tokenize(&whole, false, environment.syntax().clone());
    let tokens = tokens.map_while(|found| found.ok());
    let tokens = tokens.map(|(token, span)| (token, span.start_offset));
    let tokens: Vec<_> = tokens.take(limits::TEMPLATE_TOKENS + 1).collect();
    if tokens.len() > limits::TEMPLATE_TOKENS {
        let problem = format!(
            "it has over {} names, signs and values",
            limits::TEMPLATE_TOKENS
        );
        return Err(TemplateError::new(problem));
    }
    let as_ours = |error| TemplateError::of(&error, source);
    if form == Form::Expression {
        environment.compile_expression(source).map_err(as_ours)?;
    }
    let template = environment.template_from_str(&whole).map_err(as_ours)?;
    let outside = template.undeclared_variables(false);
    let code = &get_compiled_template(&template).instructions;
    let (mut reads, mut needs_a_pass) = (Reads::default(), false);
    let error_at = |offset: u32, problem: &str| {
        TemplateError::at(source, (offset as usize).saturating_sub(skipped), problem)
    };
    for (unit, offset) in units_of_shifts(&tokens) {
        if !UNITS.contains(&unit) {
            let problem = format!("shift has {}, and no {unit:?}", UNITS.join(", "));
            return Err(error_at(offset, &problem));
        }
        reads.calendar |= unit == "workdays";
    }
    for (at, instruction) in (0..).map_while(|at| Some((at, code.get(at)?))) {
        let checked = match instruction {
            Instruction::Lookup(name) | Instruction::CallFunction(name, _)
                if outside.contains(*name) && !is_always_known(environment, name) =>
            {
                needs_a_pass = true;
                check_name(name, &path_after(code, at), names, &mut reads)
            }
            Instruction::ApplyFilter(name, ..) => {
                let applied = environment.empty_state().apply_filter(name, &[]);
                exists(applied.err(), ErrorKind::UnknownFilter, "filter", name)
            }
            Instruction::PerformTest(name, ..) => {
                let performed = environment.empty_state().perform_test(name, &[]);
                exists(performed.err(), ErrorKind::UnknownTest, "test", name)
            }
            _ => Ok(()),
        };
        checked.map_err(|problem| {
            let offset = code.get_span(at).map_or(0, |span| span.start_offset);
            error_at(offset, &problem)
        })?;
    }
    Ok((reads, needs_a_pass))
}

/// The keywords of each `shift(…)`, with their offsets. A template that reads an output cannot be
/// tried beforehand.
fn units_of_shifts<'a>(tokens: &[(Token<'a>, u32)]) -> Vec<(&'a str, u32)> {
    let (mut units, mut is_in_shift) = (Vec::new(), Vec::new());
    for pair in tokens.windows(2) {
        match pair {
            [(before, _), (Token::ParenOpen, _)] => {
                is_in_shift.push(matches!(before, Token::Ident("shift")));
            }
            [_, (Token::ParenClose, _)] => drop(is_in_shift.pop()),
            [(Token::Ident(unit), offset), (Token::Assign, _)]
                if is_in_shift.last() == Some(&true) =>
            {
                units.push((*unit, *offset));
            }
            _ => {}
        }
    }
    units
}

fn is_always_known(environment: &Environment, name: &str) -> bool {
    ALWAYS.contains(&name) || environment.globals().any(|(global, _)| global == name)
}

fn exists(
    error: Option<minijinja::Error>,
    unknown: ErrorKind,
    what: &str,
    name: &str,
) -> Result<(), String> {
    match error {
        Some(error) if error.kind() == unknown => Err(format!("there is no {what} {name:?}")),
        _ => Ok(()),
    }
}

/// The keys that are taken of the name at `at`, as in `.a` or `["a"]`.
fn path_after(code: &Instructions, mut at: u32) -> Vec<String> {
    let mut path = Vec::new();
    loop {
        match (code.get(at + 1), code.get(at + 2)) {
            (Some(Instruction::GetAttr(key)), _) => path.push((*key).to_owned()),
            (Some(Instruction::LoadConst(key)), Some(Instruction::GetItem)) => {
                path.push(key.to_string());
                at += 1;
            }
            _ => return path,
        }
        at += 1;
    }
}

fn check_name(
    name: &str,
    path: &[String],
    names: Option<&Names>,
    reads: &mut Reads,
) -> Result<(), String> {
    match (name, names) {
        ("steps", Some(names)) => check_step(path, names, reads),
        ("inputs", Some(names)) => match path.first() {
            Some(input) if !names.inputs.contains_key(input) => {
                Err(format!("spec.inputs has no {input:?}"))
            }
            _ => Ok(()),
        },
        ("item", Some(names)) if names.has_item => Ok(()),
        ("item", Some(_)) => {
            Err("only the paramsTemplate of a step with forEach has an item".into())
        }
        ("steps" | "inputs" | "item", None) => Err(format!(
            "only a workflow's own templates have {name}; set paramsTemplate on the step"
        )),
        _ => Err(format!(
            "{name:?} is undefined; a job has {}",
            ALWAYS.join(", ")
        )),
    }
}

fn check_step(path: &[String], names: &Names, reads: &mut Reads) -> Result<(), String> {
    let Some(wanted) = path.first() else {
        reads.steps.extend(names.earlier.iter().cloned());
        reads.outputs.extend(names.earlier.iter().cloned());
        return Ok(());
    };
    let Some(step) = names.earlier.get(&**wanted) else {
        let mut earlier = names.earlier.iter();
        return Err(
            match earlier.find(|step| step.starts_with(&format!("{wanted}-"))) {
                Some(step) => format!("a name with a hyphen is written steps[{step:?}]"),
                None => {
                    format!("this step does not come after a step {wanted:?}; add it to `after`")
                }
            },
        );
    };
    let field = path.get(1).map(String::as_str);
    if let Some(other) = field.filter(|field| !FIELDS.contains(field)) {
        return Err(format!(
            "a step has {}, and no {other:?}",
            FIELDS.join(", ")
        ));
    }
    reads.steps.insert(step.clone());
    if field != Some("phase") {
        reads.outputs.insert(step.clone());
    }
    Ok(())
}
