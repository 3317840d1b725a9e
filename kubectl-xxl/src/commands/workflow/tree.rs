//! A graph of steps as a tree: each stands under the last of those that it is after.

use std::collections::HashMap;

use xxl_crds::{StepStatus, WorkflowStep};

pub const COLUMNS: [&str; 6] = ["Step", "Job", "Phase", "Items", "Run", "Message"];
const BRIEF: usize = 80;
/// From here on, a chain goes straight down.
const WIDEST_INDENT: usize = 18;

pub fn lines(steps: &[WorkflowStep]) -> Vec<(String, &WorkflowStep)> {
    let depths = depths(steps);
    let parent = |step: &'_ WorkflowStep| {
        step.after
            .iter()
            .max_by_key(|name| depths.get(name.as_str()))
            .cloned()
    };
    let under = |name: Option<&String>| -> Vec<&WorkflowStep> {
        steps
            .iter()
            .filter(|step| parent(step).as_ref() == name)
            .collect()
    };
    // A step, what stands before its name, and what before the branches below it.
    let mut waiting: Vec<_> = under(None)
        .into_iter()
        .rev()
        .map(|step| (step, String::new(), String::new()))
        .collect();
    let mut lines = Vec::new();
    while let Some((step, branch, indent)) = waiting.pop() {
        let others: Vec<_> = step
            .after
            .iter()
            .filter(|name| Some(*name) != parent(step).as_ref())
            .map(String::as_str)
            .collect();
        let join = match others.len() {
            0 => String::new(),
            1..=3 => format!(" (also after {})", others.join(", ")),
            count => format!(" (also after {count} others)"),
        };
        lines.push((format!("{branch}{}{join}", step.name), step));
        let children = under(Some(&step.name));
        let is_straight = children.len() == 1 && indent.chars().count() >= WIDEST_INDENT;
        for (from_end, child) in children.into_iter().rev().enumerate() {
            let (branch, more) = match from_end {
                _ if is_straight => ("↓  ", ""),
                0 => ("└─ ", "   "),
                _ => ("├─ ", "│  "),
            };
            waiting.push((
                child,
                format!("{indent}{branch}"),
                format!("{indent}{more}"),
            ));
        }
    }
    lines
}

/// The longest way to each step.
fn depths(steps: &[WorkflowStep]) -> HashMap<&str, usize> {
    let mut depths = HashMap::<&str, usize>::new();
    for _ in steps {
        for step in steps {
            let before = step
                .after
                .iter()
                .filter_map(|name| depths.get(name.as_str()));
            let depth = before.max().map_or(0, |deepest| deepest + 1);
            depths.insert(step.name.as_str(), depth);
        }
    }
    depths
}

pub fn row(label: String, step: &WorkflowStep, state: &StepStatus, is_wide: bool) -> Vec<String> {
    let job = match &step.namespace {
        Some(namespace) => format!("{namespace}/{}", step.job),
        None => step.job.clone(),
    };
    let mut items = String::new();
    if let Some(counts) = &state.items {
        items = format!("{}/{}", counts.succeeded, counts.total);
        for (count, word) in [(counts.running, "running"), (counts.failed, "failed")] {
            if count > 0 {
                items += &format!(", {count} {word}");
            }
        }
    }
    let run = state.runs.first().map(|run| run.id).filter(|id| *id > 0);
    let message = if state.message.is_empty() {
        &state.reason
    } else {
        &state.message
    };
    let length = if is_wide { usize::MAX } else { BRIEF };
    vec![
        label,
        job,
        state.phase.clone(),
        items,
        run.map(|id| id.to_string()).unwrap_or_default(),
        message.chars().take(length).collect(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(steps: &[(&str, &[&str])]) -> Vec<String> {
        let step = |(name, after): &(&str, &[&str])| WorkflowStep {
            name: name.to_string(),
            after: after.iter().map(ToString::to_string).collect(),
            ..WorkflowStep::default()
        };
        let steps: Vec<_> = steps.iter().map(step).collect();
        lines(&steps).into_iter().map(|(label, _)| label).collect()
    }

    #[test]
    fn a_join_stands_once_under_its_deepest_parent() {
        let steps: [(&str, &[&str]); 5] = [
            ("report", &["load", "rates"]),
            ("split", &[]),
            ("load", &["split"]),
            ("audit", &["split"]),
            ("rates", &[]),
        ];
        let tree = [
            "split",
            "├─ load",
            "│  └─ report (also after rates)",
            "└─ audit",
            "rates",
        ];
        assert_eq!(drawn(&steps), tree);
    }
}
