//! The rules of workflows, pools, holds and windows, checked from what the executors saw.

use std::collections::{BTreeMap, BTreeSet};

use xxl_scheduler::*;

use crate::world::*;

type Verdict = Result<(), String>;

/// A start that was for a step.
struct StepStart<'a> {
    start: &'a Start,
    step: &'a str,
    /// The name of its XxlWorkflowRun.
    pass: &'a Name,
}

pub fn all_hold(world: &World) -> Verdict {
    let mut ids = BTreeSet::new();
    if let Some(start) = world.starts.iter().find(|start| !ids.insert(start.id)) {
        return Err(format!("started twice: {start:?}"));
    }
    let steps = step_starts(world);
    steps_start_once(world, &steps)?;
    for one in steps
        .iter()
        .filter(|one| !world.strays.contains(&one.start.id))
    {
        keeps_the_order(world, &steps, one)?;
        has_the_right_outputs(world, &steps, one)?;
    }
    successes_are_true(world, &steps)?;
    pools_keep_their_limits(world)?;
    world
        .starts
        .iter()
        .try_for_each(|start| was_not_held(world, start))
}

fn step_starts(world: &World) -> Vec<StepStart<'_>> {
    let mut passes = BTreeMap::new();
    for record in &world.records {
        if let Some(label) = &record.label {
            passes.insert(record.outcome.id, &label.name);
        }
    }
    let mut steps = Vec::new();
    for start in &world.starts {
        if let (Some(step), Some(pass)) =
            (start.order.params.split(' ').next(), passes.get(&start.id))
        {
            steps.push(StepStart { start, step, pass });
        }
    }
    steps
}

/// The pass, and then those that it resumes.
fn lineage<'a>(world: &'a World, pass: &'a Name) -> Vec<&'a Name> {
    std::iter::successors(Some(pass), |name| world.api.sheets[*name].resumes.as_ref()).collect()
}

fn starts_in<'a>(world: &World, steps: &'a [StepStart], pass: &Name, step: &str) -> Vec<&'a Start> {
    let passes = lineage(world, pass);
    let its = steps
        .iter()
        .filter(|one| one.step == step && passes.contains(&one.pass));
    its.map(|one| one.start).collect()
}

fn steps_start_once(world: &World, steps: &[StepStart]) -> Verdict {
    let mut seen = BTreeSet::new();
    for StepStart { start, step, pass } in steps {
        let item = start.order.shard;
        if !seen.insert((pass, step, item, start.order.attempt)) {
            return Err(format!("started twice: in {pass}, {start:?}"));
        }
        for earlier in lineage(world, pass).into_iter().skip(1) {
            let mut results = world.api.sheets[earlier].results.iter();
            if results.any(|(name, parts)| **name == **step && parts.succeeded.contains(&item)) {
                return Err(format!(
                    "started twice: after its success in {earlier}, {start:?}"
                ));
            }
        }
    }
    let unrecorded = world.starts.iter().find(|start| {
        let is_its = |record: &Record| record.outcome.id == start.id;
        !world.strays.contains(&start.id) && !world.records.iter().any(is_its)
    });
    unrecorded.map_or(Ok(()), |start| Err(format!("it has no record: {start:?}")))
}

fn keeps_the_order(world: &World, steps: &[StepStart], one: &StepStart) -> Verdict {
    let workflow = &world.api.jobs[&key(&world.api.sheets[one.pass].workflow)].job;
    let graph = &workflow.plan.as_ref().unwrap().graph;
    let step = graph.steps().find(|step| *step.name == *one.step).unwrap();
    for earlier in &step.after {
        let is_its = |other: &&StepStart| other.pass == one.pass && *other.step == **earlier;
        for StepStart { start, .. } in steps.iter().filter(is_its) {
            let has_ended = start.ended.is_some_and(|ended| ended <= one.start.at);
            if !has_ended && !world.strays.contains(&start.id) {
                return Err(format!(
                    "started too early: {:?}, beside {start:?}",
                    one.start
                ));
            }
        }
        let starts = starts_in(world, steps, one.pass, earlier);
        let ran_here = steps.iter().any(|other| is_its(&other));
        if step.run_on == RunOn::Success && ran_here && !are_all_done(&starts) {
            return Err(format!(
                "started after the failure of {earlier}: {:?}",
                one.start
            ));
        }
    }
    Ok(())
}

fn are_all_done(starts: &[&Start]) -> bool {
    let succeeded = starts
        .iter()
        .filter(|start| start.result == Some(Phase::Succeeded));
    let items: BTreeSet<_> = succeeded.map(|start| start.order.shard).collect();
    starts
        .iter()
        .all(|start| items.len() == usize::from(start.order.shards))
}

/// A run's output is its id.
fn has_the_right_outputs(world: &World, steps: &[StepStart], one: &StepStart) -> Verdict {
    let [_, read, json] = one.start.order.params.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    let ids: Vec<RunId> =
        serde_json::from_str(json).unwrap_or_else(|_| vec![json.parse().unwrap()]);
    let starts = starts_in(world, steps, one.pass, read);
    for (item, id) in ids.iter().enumerate() {
        let is_its_source = |start: &&Start| {
            let place = (start.order.shard.into(), start.order.shards.into());
            start.id == *id && start.result == Some(Phase::Succeeded) && place == (item, ids.len())
        };
        if !starts.iter().any(is_its_source) {
            return Err(format!(
                "item {item} of its params is wrong: {:?}",
                one.start
            ));
        }
    }
    Ok(())
}

/// It was dropped, on the record, while the write that made its XxlWorkflowRun was on its way.
fn never_began(world: &World, steps: &[StepStart], pass: &Name) -> bool {
    let id = world.api.sheets[pass].made_for;
    let is_its_end =
        |record: &Record| Some(record.outcome.id) == id && record.outcome.phase.is_over();
    world.records.iter().any(is_its_end) && steps.iter().all(|one| one.pass != pass)
}

fn successes_are_true(world: &World, steps: &[StepStart]) -> Verdict {
    for (pass, view) in &world.api.passes {
        let is_unknown = view.phase == Phase::Unconfirmed && !never_began(world, steps, pass);
        if is_unknown || view.reason == "PlanLost" {
            return Err(format!("track of {pass} was lost: {view:?}"));
        }
        for step in &view.steps {
            let starts = starts_in(world, steps, pass, &step.name);
            let is_done = are_all_done(&starts) && starts.len() >= step.parts.total.into();
            let is_true = match step.phase {
                Phase::Succeeded => is_done,
                Phase::Failed => view.phase != Phase::Succeeded,
                _ => !steps
                    .iter()
                    .any(|one| one.pass == pass && *one.step == *step.name),
            };
            if !is_true {
                return Err(format!("{pass} shows what is not so: {step:?}"));
            }
        }
    }
    Ok(())
}

fn pools_keep_their_limits(world: &World) -> Verdict {
    let mut running = BTreeMap::<&Name, Vec<&Start>>::new();
    for start in world
        .starts
        .iter()
        .filter(|start| !world.strays.contains(&start.id))
    {
        let Some(pool) = &world.api.jobs[&key(&start.job)].job.pool else {
            continue;
        };
        let runs = running.entry(pool).or_default();
        runs.retain(|run| run.ended.is_none_or(|ended| ended > start.at));
        runs.push(start);
        if runs.len() > world.api.pools[pool] {
            return Err(format!("passed its limit: {pool}, with {runs:?}"));
        }
    }
    Ok(())
}

/// A hold that came later may not have reached the leader yet.
fn was_not_held(world: &World, start: &Start) -> Verdict {
    let versions = world.versions_of(key(&start.job));
    let (released, job) = versions.iter().find(|(_, job)| !job.is_held).unwrap();
    if start.at < *released {
        return Err(format!("started during a hold: {start:?}"));
    }
    let mut windows = world.api.windows.get(&job.executor).into_iter().flatten();
    if windows.any(|window| window.end_after(start.order.sent.second()).is_some()) {
        return Err(format!("started in a window: {start:?}"));
    }
    Ok(())
}
