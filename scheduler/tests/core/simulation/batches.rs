//! The second story: workflows of random graphs, over jobs with pools, holds and windows.

use std::sync::Arc;

use fastrand::Rng;
use xxl_scheduler::*;

use super::batch_promises::all_hold;
use super::faults::{LARGEST_SKEW, strike};
use super::story::{LENGTH, SHAKY, STEADY, STOCK};
use super::{FAULTS_END, RESTLESS, check_seeds, comes_to_rest};
use crate::world::*;

const JOBS: usize = 5;
const POOLS: [&str; 2] = ["shop/database", "shop/bank"];
const WORKFLOWS: [&str; 2] = ["nightly", "monthly"];

/// Until `LENGTH` has passed.
fn now_and_then(random: &mut Rng, least: Seconds) -> Option<Arc<Schedule>> {
    let mut schedule = schedule(Cadence::Rate(random.i64(least..3 * least)));
    schedule.not_after = Some(T0 + LENGTH);
    random.bool().then(|| schedule.into())
}

fn draw_job(random: &mut Rng, number: usize) -> Job {
    let is_broadcast = number == 0;
    Job {
        executor: [STEADY, SHAKY, STOCK][random.usize(..3)].into(),
        wire_id: number as i32 + 1,
        schedule: now_and_then(random, 5),
        route: if is_broadcast {
            Route::ShardingBroadcast
        } else {
            Route::RoundRobin
        },
        shards: is_broadcast.then(|| random.u16(1..4)),
        block: [Block::SerialExecution, Block::DiscardLater][random.usize(..2)],
        scope: [Scope::Cluster, Scope::Executor][random.usize(..2)],
        retry: retrying(random.u16(..3), 300),
        pool: POOLS.get(random.usize(..3)).map(|pool| Name::from(*pool)),
        is_held: random.u8(..5) == 0,
        deadline: random.bool().then_some(5000),
        ..job(&format!("job-{number}"))
    }
}

/// Its params name it, and then give the output of a step before it.
fn draw_step(random: &mut Rng, earlier: &[Step]) -> Step {
    let (name, job) = (format!("s{}", earlier.len()), random.usize(..JOBS));
    let mut drawn = step(&name, &[]);
    drawn.job = format!("job-{job}").into();
    let mut params = name;
    for other in earlier {
        if random.u8(..5) < 2 {
            drawn.after.push(other.name.clone());
        }
    }
    if let Some(read) = random.choice(drawn.after.clone()) {
        drawn.run_on = [RunOn::Failure, RunOn::Always]
            .get(random.usize(..8))
            .copied()
            .unwrap_or_default();
        if random.bool() {
            params += &format!(" {read} {{{{ steps.{read}.json | default([]) | tojson }}}}");
        }
        if random.u8(..6) == 0 {
            drawn.condition = Some(format!("steps.{read}.phase == 'Skipped'").into());
        }
    }
    if job != 0 && random.u8(..3) == 0 {
        drawn.for_each = Some(format!("range({})", random.u8(..6)).into());
        drawn.parallelism = random.bool().then(|| random.u16(1..4));
    }
    (drawn.params, drawn.is_template) = (Some(params.into()), true);
    drawn
}

fn draw_workflow(random: &mut Rng, name: &str) -> Job {
    let mut steps = Vec::new();
    for _ in 0..random.usize(2..8) {
        steps.push(draw_step(random, &steps));
    }
    random.shuffle(&mut steps);
    let blocks = [
        Block::SerialExecution,
        Block::DiscardLater,
        Block::CoverEarly,
    ];
    Job {
        schedule: now_and_then(random, 6),
        block: blocks[random.usize(..3)],
        ..workflow(name, steps)
    }
}

fn meddle(world: &mut World) {
    let sheet = world.random.choice(world.api.sheets.values().cloned());
    let job = format!("job-{}", world.random.usize(..JOBS));
    match (world.random.u8(..8), sheet) {
        (0, Some(sheet)) => world.set_stop(&sheet.name, true),
        (1..4, Some(sheet)) => {
            let workflow = sheet.workflow.trim_start_matches(WORKFLOW_PREFIX);
            world.ask_for_pass(workflow, Some(sheet.name.clone()));
        }
        (4, _) => drop(world.request(&job, |_| {})),
        (5, _) if !world.api.jobs[&key(&job)].job.is_held => {
            world.edit(&job, |job| job.is_held = true);
            lift_hold_later(world, job);
        }
        _ => {
            let workflow = WORKFLOWS[world.random.usize(..2)];
            world.ask_for_pass(workflow, None);
        }
    }
}

fn lift_hold_later(world: &mut World, job: String) {
    let delay = world.random.i64(100..15_000);
    world.after(delay, move |world| {
        world.edit(&job, |job| job.is_held = false)
    });
}

fn build(seed: u64, sabotage: Option<Sabotage>) -> World {
    let mut world = World::empty(seed);
    world.sabotage = sabotage;
    for (executor, is_sidecar) in [(STEADY, true), (SHAKY, true), (STOCK, false)] {
        (0..2).for_each(|_| world.add_executor(executor, is_sidecar));
        if world.random.u8(..4) == 0 {
            let window = Window {
                opens: Arc::new("10,30 0 * * * ?".parse().unwrap()),
                zone: time_zone("UTC").unwrap(),
                length: world.random.i64(1..12),
            };
            world.api.windows.insert(executor.into(), vec![window]);
        }
    }
    for pool in POOLS {
        world
            .api
            .pools
            .insert(pool.into(), world.random.usize(1..4));
    }
    for _ in 0..world.random.usize(2..=3) {
        let skew = world.random.i64(-LARGEST_SKEW..LARGEST_SKEW);
        world.add_node(if seed.is_multiple_of(2) { skew } else { 0 });
    }
    world.handler = Box::new(|start| {
        let mut luck = Rng::with_seed(start.id);
        let phase = if luck.u8(..6) == 0 {
            Phase::Failed
        } else {
            Phase::Succeeded
        };
        (luck.i64(5..700), Some(phase))
    });
    world.output = Box::new(|start| start.id.to_string());
    for number in 0..JOBS {
        let job = draw_job(&mut world.random, number);
        if job.is_held {
            lift_hold_later(&mut world, job.name.to_string());
        }
        world.apply(job);
    }
    for name in WORKFLOWS {
        let workflow = draw_workflow(&mut world.random, name);
        world.apply(workflow);
    }
    world.run_for(1000);
    world.noise = [0, 5, 30][world.random.usize(..3)];
    for _ in 0..world.random.usize(3..17) {
        let delay = world.random.i64(0..FAULTS_END - 1000);
        world.after(delay, |world| strike(world, false));
    }
    for _ in 0..world.random.usize(2..12) {
        let delay = world.random.i64(0..FAULTS_END + 15_000);
        world.after(delay, meddle);
    }
    world
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<World, String> {
    let mut world = build(seed, sabotage);
    let has_rested = comes_to_rest(&mut world);
    all_hold(&world)?;
    if has_rested {
        Ok(world)
    } else {
        Err(RESTLESS.to_owned())
    }
}

#[test]
fn workflows_pools_and_holds_keep_their_rules_under_seeded_faults() {
    let endings = [
        "Succeeded",
        "Failed/StepFailed",
        "Killed/Stopped",
        "Killed/Covered",
        "Skipped/Overlap",
    ];
    check_seeds(simulate, &endings);
}

#[test]
fn breaking_a_rule_of_batches_is_caught() {
    for (sabotage, complaint) in [
        (Sabotage::Deduplication, "started twice"),
        (Sabotage::CommitBeforeSend, "started twice"),
        (Sabotage::StepOrder, "started too early"),
        (Sabotage::PoolLimit, "passed its limit"),
        (Sabotage::Hold, "started during a hold"),
        (Sabotage::Window, "started in a window"),
    ] {
        let is_caught = |seed: &u64| {
            simulate(*seed, Some(sabotage)).is_err_and(|problem| problem.starts_with(complaint))
        };
        let seed = (0..2000).find(is_caught);
        let seed = seed.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed"));
        assert!(simulate(seed, None).is_ok());
    }
}
