//! Seeded faults, and the promises checked from what the executors saw.
//!
//! `SEEDS=17` replays one seed, and `SEEDS=0..100000` runs many.

use std::collections::{BTreeMap, BTreeSet};

use xxl_scheduler::*;

use crate::world::*;

const FAULTS_END: Millis = 30_000;
/// Due times up to here must be accounted for.
const SCHEDULES_END: Second = 36;
/// Time for every doubt to be settled.
const END: Millis = 2_400_000;
const LARGEST_SKEW: Millis = 2000;
/// A leader may act on an outdated spec for as long as its watch is dead, by its own clock.
const STALE_FOR: Millis = 10_000;

/// Sidecars that stay up, sidecars that do not, and stock executors.
const STEADY: &str = "shop/steady";
const SHAKY: &str = "shop/shaky";
const STOCK: &str = "shop/stock";
/// Those with `blockStrategy: SerialExecution` or `DiscardLater` across the cluster.
const SERIAL: [&str; 11] =
    ["steady", "long", "shards", "child", "manual", "edited", "shaky", "patient", "stubborn", "resting", "once"];
const REST: Second = 9;

fn until_the_end(name: &str, executor: &str, rate: Second) -> Job {
    let schedule = Schedule { not_after: Some(T0 + SCHEDULES_END), ..schedule(Cadence::Rate(rate)) };
    Job { executor: executor.into(), ..scheduled(name, schedule) }
}

fn resting_until(not_after: Second) -> Job {
    Job {
        executor: STEADY.into(),
        ..scheduled("resting", Schedule { not_after: Some(T0 + not_after), ..schedule(Cadence::Delay(REST)) })
    }
}

fn build(seed: u64, sabotage: Option<Sabotage>) -> World {
    let mut world = World::empty(seed);
    world.sabotage = sabotage;
    for (executor, is_sidecar) in [(STEADY, true), (SHAKY, true), (STOCK, false)] {
        (0..2).for_each(|_| world.add_executor(executor, is_sidecar));
    }
    world.executors[4].ignores_kills = true;
    for _ in 0..world.random.usize(2..=3) {
        let skew = world.random.i64(-LARGEST_SKEW..LARGEST_SKEW) * i64::from(seed.is_multiple_of(2));
        world.add_node(skew);
    }
    world.handler = Box::new(|start| match &*start.job {
        "long" => (2500, Some(Phase::Succeeded)),
        "patient" => (70_000, Some(Phase::Succeeded)),
        "stubborn" => (6000, Some(Phase::Succeeded)),
        "shards" | "shaky" if start.id % 5 == 0 => (50, Some(Phase::Failed)),
        _ => ((start.id % 300) as Millis + 1, Some(Phase::Succeeded)),
    });
    let children = Box::new(["child".into()]);
    for job in [
        until_the_end("steady", STEADY, 1),
        Job { block: Block::DiscardLater, ..until_the_end("long", STEADY, 2) },
        Job {
            route: Route::ShardingBroadcast,
            shards: Some(3),
            retry: retrying(2, 500),
            children,
            ..until_the_end("shards", STEADY, 5)
        },
        Job { executor: STEADY.into(), ..job("child") },
        Job { executor: STEADY.into(), ..job("manual") },
        until_the_end("edited", STEADY, 2),
        Job { retry: retrying(1, 1000), ..until_the_end("shaky", SHAKY, 2) },
        until_the_end("patient", SHAKY, 15),
        Job { timeout: Some(1000), retry: retrying(1, 100), ..until_the_end("stubborn", STOCK, 12) },
        resting_until(SCHEDULES_END),
        Job { executor: STEADY.into(), ..job("once") },
        Job { scope: Scope::Executor, misfire_after: Some(5000), ..until_the_end("stock", STOCK, 1) },
    ] {
        world.apply(job);
    }
    world.run_until(1000);
    world.noise = [0, 5, 30][world.random.usize(..3)];
    for _ in 0..world.random.usize(4..25) {
        let delay = world.random.i64(0..FAULTS_END - 1000);
        world.after(delay, move |world| inject_fault(world, seed.is_multiple_of(5)));
    }
    world
}

fn inject_fault(world: &mut World, may_delete: bool) {
    let anyone = world.random.usize(..world.nodes.len());
    let index = world.leader().filter(|_| world.random.u8(..4) > 0).unwrap_or(anyone);
    let (length, executor) = (world.random.i64(100..9000), world.random.usize(2..world.executors.len()));
    let until = world.time + length;
    match world.random.u8(..22) {
        0 | 1 => world.crash(index),
        2 => world.stop_gracefully(index),
        3 => world.nodes[index].frozen_until = world.nodes[index].frozen_until.max(until),
        // A suspended machine: it wakes up believing that its Lease is still good.
        4 if world.nodes[index].frozen_until <= world.time => {
            world.nodes[index].frozen_until = until;
            world.nodes[index].slept += length;
        }
        5 => world.nodes[index].cannot_reach_api_until = until,
        6 => world.nodes[index].cannot_hear_api_until = until,
        7 => world.nodes[index].cannot_reach_executors_until = until,
        8 => world.nodes[index].watch_dead_until = world.time + length / 2,
        9 => world.api.stalled_until = until,
        10 if length < 1000 => {
            world.nodes[index].skew += 3_600_000;
            world.after(length * 5, move |world| world.nodes[index].skew = 0);
        }
        10 => world.nodes[index].skew = world.random.i64(-LARGEST_SKEW..LARGEST_SKEW),
        11 if world.executors[executor].is_up => world.restart_container(executor, length),
        12 if world.executors[executor].is_up => world.reuse_address(executor),
        13 => {
            let name = format!("request {}", world.api.requests.len());
            world.request("manual", |request| request.params = Some(name.into()));
        }
        14 => world.edit("edited", |job| match length % 3 {
            0 => job.schedule = until_the_end("edited", STEADY, 1 + length % 4).schedule,
            _ => job.suspended = !job.suspended,
        }),
        15 => world.edit("steady", |job| job.params = length.to_string().into()),
        16 if may_delete => {
            if length % 2 == 0 {
                world.api.lease = None
            } else {
                world.api.ledger = None
            }
            world.notify_watches();
        }
        17 => world.cut_off(executor, length * 10),
        18 => world.edit("shards", |job| job.params = length.to_string().into()),
        19 => world.edit("stubborn", |job| job.wire_id = length as i32),
        20 => world.edit("resting", |job| match length % 2 {
            0 => job.schedule = resting_until(SCHEDULES_END + length % 7).schedule,
            _ => job.suspended = !job.suspended,
        }),
        21 => {
            let time = world.time / 1000 - T0 + length % 5 - 3;
            world.edit("once", |job| job.schedule = once("once", time).schedule);
        }
        _ => {}
    }
    world.after(length + 1000, move |world| world.start_node(index));
}

fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<usize, String> {
    let mut world = build(seed, sabotage);
    world.run_until(FAULTS_END + 10_000);
    world.noise = 0;
    (0..world.nodes.len()).for_each(|index| world.start_node(index));
    for end in (60_000..=END).step_by(10_000) {
        world.run_until(end);
        let is_idle = world.leader().is_some() && world.as_leader(|engine, _| engine.load().ledger_entries) == 0;
        if is_idle && world.api.requests.values().all(|(_, status)| status.is_some()) {
            world.run_until(end + 1000);
            nothing_starts_twice(&world)?;
            nothing_fires_early_or_in_the_past(&world)?;
            every_due_time_is_accounted_for(&world)?;
            requests_and_chains_hold(&world)?;
            if world.ledger_losses.is_empty() {
                no_serial_job_runs_beside_itself(&world)?;
                edits_change_no_trigger_and_shorten_no_rest(&world)?;
                records_of_stops_are_true(&world)?;
            }
            return Ok(world.starts.len());
        }
    }
    nothing_starts_twice(&world)?;
    Err("work is still open long after the last fault".to_owned())
}

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

fn nothing_starts_twice(world: &World) -> Result<(), String> {
    let (mut ids, mut runs) = (BTreeSet::new(), BTreeSet::new());
    world.starts.iter().try_for_each(|Start { id, job, order, .. }| {
        let request = Some(&order.params).filter(|_| &**job == "manual");
        let run = (job, request, order.due * i64::from(request.is_none()), order.shard, order.attempt);
        ensure(ids.insert(id) && runs.insert(run), || format!("started twice: {run:?}, id {id}"))
    })
}

fn nothing_fires_early_or_in_the_past(world: &World) -> Result<(), String> {
    let versions: Vec<_> = world.api.applied.iter().filter(|(_, job)| &*job.name == "edited").collect();
    for Start { job, order, .. } in world.starts.iter().filter(|start| !["manual", "child"].contains(&&*start.job)) {
        let due = order.due * 1000;
        ensure(order.attempt > 1 || order.sent >= due, || format!("early: {job} {order:?}"))?;
        let was_due = versions.iter().enumerate().any(|(index, (applied, job))| {
            let is_in_force =
                due >= applied - LARGEST_SKEW && versions.get(index + 1).is_none_or(|(next, _)| due <= next + STALE_FOR);
            is_in_force && !job.suspended && job.schedule.as_ref().unwrap().next_after(order.due - 1) == Some(order.due)
        });
        ensure(&**job != "edited" || was_due, || format!("no schedule in force had {order:?}"))?;
    }
    Ok(())
}

fn every_due_time_is_accounted_for(world: &World) -> Result<(), String> {
    // A lost ledger is one reported gap, and takes its open runs with it.
    let from = world.ledger_losses.last().map_or(T0 + 4, |at| at / 1000 + 9);
    for (job, rate, stays_up) in
        [("steady", 1, true), ("long", 2, true), ("shards", 5, true), ("shaky", 2, false), ("stock", 1, false)]
    {
        let started: BTreeSet<_> = world.starts_of(job).iter().map(|start| start.order.due).collect();
        let records: Vec<_> =
            world.records.iter().filter(|record| &*record.job.name == job).map(|record| &record.outcome).collect();
        for due in (from..=T0 + SCHEDULES_END).filter(|due| due % rate == 0) {
            let endings: Vec<_> = records.iter().filter(|o| o.phase.is_over() && (o.due..=o.until).contains(&due)).collect();
            let describe = |what: &str| format!("{job} at {}: {what}: {endings:?}", due - T0);
            ensure(!endings.is_empty(), || describe("no outcome"))?;
            let never_ran =
                |outcome: &&&Outcome| matches!(outcome.phase, Phase::Missed | Phase::Skipped) || outcome.reason == "NoEndpoints";
            let says_it_ran = endings.iter().any(|outcome| outcome.phase == Phase::Succeeded);
            ensure(started.contains(&due) || !says_it_ran, || describe("succeeded without starting"))?;
            ensure(!stays_up || started.contains(&due) != endings.iter().all(never_ran), || describe("not exactly once"))?;
            ensure(!stays_up || endings.iter().all(|outcome| outcome.phase != Phase::Unconfirmed), || describe("in doubt"))?;
        }
    }
    for job in ["steady", "long"].into_iter().filter(|_| world.ledger_losses.is_empty()) {
        for pair in world.starts_of(job).windows(2) {
            ensure(pair[0].order.due < pair[1].order.due, || format!("out of order: {pair:?}"))?;
        }
    }
    let last_at = world.api.jobs[&key("once")].job.at().filter(|_| world.ledger_losses.is_empty());
    let is_recorded = |time| world.records.iter().any(|record| &*record.job.name == "once" && record.outcome.due == time);
    ensure(last_at.is_none_or(is_recorded), || format!("the `at` {last_at:?} has no record"))
}

fn no_serial_job_runs_beside_itself(world: &World) -> Result<(), String> {
    for job in SERIAL {
        // Nothing can call back a send that reaches a stock executor after that has denied having it.
        let starts: Vec<_> = world.starts_of(job).into_iter().filter(|start| !world.denied.contains(&start.id)).collect();
        for (index, earlier) in starts.iter().enumerate() {
            let is_other_shard = |later: &Start| later.order.due == earlier.order.due && later.order.shard != earlier.order.shard;
            let mut beside = starts[index + 1..].iter().take_while(|later| earlier.ended.is_none_or(|ended| ended > later.at));
            if let Some(later) = beside.find(|later| !is_other_shard(later)) {
                return Err(format!("at once: {earlier:?} and {later:?}"));
            }
        }
    }
    Ok(())
}

fn edits_change_no_trigger_and_shorten_no_rest(world: &World) -> Result<(), String> {
    let mut params = BTreeMap::new();
    for Start { id, order, .. } in world.starts_of("shards") {
        ensure(*params.entry(order.due).or_insert(&order.params) == &order.params, || format!("other params: {order:?}"))?;
        let mut records = world.records.iter().filter(|record| record.outcome.id == *id && !record.replayed);
        ensure(records.all(|record| *record.params() == order.params), || format!("recorded with other params: {order:?}"))?;
    }
    for pair in world.starts_of("resting").windows(2) {
        let has_rested = pair[0].ended.is_some_and(|ended| pair[1].at >= ended + REST * 1000 - 2 * LARGEST_SKEW);
        ensure(has_rested, || format!("too little rest: {pair:?}"))?;
    }
    Ok(())
}

fn records_of_stops_are_true(world: &World) -> Result<(), String> {
    for Record { outcome, .. } in
        world.records.iter().filter(|record| matches!(record.outcome.phase, Phase::Killed | Phase::TimedOut))
    {
        let start = world.starts.iter().find(|start| start.id == outcome.id);
        ensure(start.is_none_or(|start| start.was_stopped), || format!("it was not stopped: {outcome:?}"))?;
    }
    Ok(())
}

fn requests_and_chains_hold(world: &World) -> Result<(), String> {
    for (request, status) in world.api.requests.values() {
        let has_run = world.starts.iter().any(|start| Some(&start.order.params) == request.params.as_ref());
        let worst = status.as_ref().map(|status| status.worst);
        let is_excused = worst == Some(Phase::Unconfirmed) && !world.ledger_losses.is_empty();
        ensure(is_excused || (has_run && worst == Some(Phase::Succeeded)), || format!("{request:?} ended as {status:?}"))?;
    }
    let verdicts = world.records.iter().filter(|record| &*record.job.name == "shards");
    let verdicts: BTreeMap<_, _> =
        verdicts.filter_map(|record| Some((record.outcome.due - T0, record.outcome.verdict?.0))).collect();
    let succeeded: BTreeSet<_> =
        verdicts.into_iter().filter(|(_, phase)| *phase == Phase::Succeeded).map(|(due, _)| due).collect();
    let children: BTreeSet<_> = world.dues("child").into_iter().collect();
    ensure(!world.ledger_losses.is_empty() || children == succeeded, || format!("children {children:?}, parents {succeeded:?}"))
}

#[test]
fn the_promises_hold_under_seeded_faults() {
    let seeds = std::env::var("SEEDS").unwrap_or_else(|_| "0..400".to_owned());
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a number or a range like 0..1000");
    let seeds = seeds.split_once("..").map_or_else(|| number(&seeds)..number(&seeds) + 1, |(from, to)| number(from)..number(to));
    let (mut runs, mut failures) = (0, Vec::new());
    for seed in seeds.clone() {
        match simulate(seed, None) {
            Ok(count) => runs += count,
            Err(problem) if failures.len() < 10 => failures.push(format!("replay with SEEDS={seed}: {problem}")),
            Err(_) => break,
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("seeds {seeds:?}: {runs} runs, no promise broken");
}

#[test]
fn taking_out_a_safeguard_is_caught() {
    for sabotage in [Sabotage::TermCheck, Sabotage::Deduplication, Sabotage::CommitBeforeSend] {
        let doubles = |seed: &u64| simulate(*seed, Some(sabotage)).is_err_and(|problem| problem.starts_with("started twice"));
        let seed = (0..2000).find(doubles).unwrap_or_else(|| panic!("nothing was doubled without {sabotage:?}"));
        assert!(simulate(seed, None).is_ok());
        println!("without {sabotage:?}, seed {seed} doubles a run");
    }
}

/// A paused leader, whose clocks both stood still, commits once more while its successor is taking over.
#[test]
fn a_ledger_deleted_during_a_takeover_doubles_nothing() {
    for (paused_at, successor_stalls_after) in (3000..4000).step_by(100).flat_map(|at| (0..20).map(move |after| (at, after))) {
        let mut world = World::new(2, 0);
        world.apply(every("tick", 1));
        world.run_until(paused_at);
        let (old, holder) = (world.leader().unwrap(), world.api.lease.as_ref().unwrap().holder.clone());
        let pass = |world: &mut World, millis| world.run_until(world.time - T0 * 1000 + millis);
        let paused = world.time;
        world.nodes[old].watch_dead_until = paused + 20_000;
        while world.api.lease.as_ref().unwrap().holder == holder {
            world.nodes[old].frozen_until = world.time + 2;
            pass(&mut world, 1);
        }
        world.nodes[old].frozen_until = world.time + successor_stalls_after + 1;
        pass(&mut world, successor_stalls_after);
        world.nodes[1 - old].frozen_until = world.time + 1500;
        (world.nodes[old].slept, world.nodes[old].skew) = (world.time - paused, paused - world.time);
        pass(&mut world, 1400);
        world.api.ledger = None;
        world.run_until(30_000);
        nothing_starts_twice(&world).unwrap();
    }
}

#[test]
fn a_leader_whose_machine_was_suspended_does_not_trust_its_lease() {
    let mut world = World::new(1, 0);
    let leader = world.leader().unwrap();
    let node = &mut world.nodes[leader];
    node.slept += 5000;
    assert!(!node.is_leading(world.time + 5000));
}
