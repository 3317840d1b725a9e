//! Holds, windows, pools and deadlines.

use std::sync::Arc;

use xxl_scheduler::*;

use crate::world::*;

fn waits_of(world: &mut World, name: &str) -> Vec<String> {
    let open = world.as_leader(|engine, now| engine.open_runs(now, |job| &*job.name == name));
    open.iter()
        .map(|record| record.outcome.reason.to_string())
        .collect()
}

fn late(world: &mut World, name: &str) -> Option<(Seconds, LateCause)> {
    let late = world.as_leader(|engine, _| engine.late(key(name)));
    late.map(|late| (late.due - T0, late.cause))
}

#[test]
fn what_a_hold_kept_back_runs_afterwards_under_any_leader() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        is_held: true,
        ..every("settle", 600)
    });
    world.request("settle", |_| {});
    world.run_until(HOUR + 1000);
    assert!(world.starts.is_empty());
    assert_eq!(waits_of(&mut world, "settle")[0], "Hold");
    world.crash_leader();
    world.edit("settle", |job| job.is_held = false);
    world.run_for(30_000);
    assert_eq!(world.dues("settle"), [0, 600, 1200, 1800, 2400, 3000, 3600]);
}

#[test]
fn a_due_time_in_a_window_waits_for_its_end() {
    let mut world = World::new(1, 0);
    let window = Window {
        opens: Arc::new("0 10 0 * * ?".parse().unwrap()),
        zone: time_zone("UTC").unwrap(),
        length: 7200,
    };
    world.api.windows.insert(EXECUTOR.into(), vec![window]);
    world.apply(cron("settle", "0 15 0 * * ?"));
    world.run_until(HOUR);
    assert_eq!(waits_of(&mut world, "settle"), ["Window"]);
    world.run_until(3 * HOUR);
    assert_eq!(
        (world.dues("settle"), world.start_seconds("settle")),
        (vec![900], vec![7800])
    );
}

#[test]
fn the_slots_of_a_pool_go_round_its_waiting_jobs() {
    let mut world = World::new(1, 0);
    world.api.pools.insert("shop/database".into(), 1);
    world.takes(1000, Phase::Succeeded);
    for name in ["many", "few"] {
        world.apply(Job {
            pool: Some("shop/database".into()),
            route: Route::ShardingBroadcast,
            shards: Some(if name == "many" { 6 } else { 2 }),
            ..once(name, if name == "many" { 5 } else { 6 })
        });
    }
    world.run_until(6500);
    assert_eq!(waits_of(&mut world, "few"), ["Pool"]);
    world.run_until(30_000);
    assert!(world.never_overlaps());
    let last_of_few = world.starts.iter().rposition(|start| &*start.job == "few");
    assert!(
        world.starts.len() == 8 && last_of_few <= Some(5),
        "{last_of_few:?}"
    );
}

#[test]
fn a_deadline_is_missed_by_a_run_that_is_slow_or_failed_or_never_started() {
    for (takes, phase, is_held) in [
        (HOUR, Phase::Succeeded, false),
        (10, Phase::Failed, false),
        (10, Phase::Succeeded, true),
    ] {
        let mut world = World::new(1, 0);
        world.takes(takes, phase);
        world.apply(Job {
            deadline: Some(60_000),
            is_held,
            ..once("settle", 10)
        });
        world.run_until(30_000);
        world.crash_leader();
        world.run_until(69_000);
        assert_eq!(late(&mut world, "settle"), None);
        world.run_until(71_000);
        assert_eq!(late(&mut world, "settle"), Some((10, LateCause::Deadline)));

        world.takes(10, Phase::Succeeded);
        world.edit("settle", |job| job.is_held = false);
        world.request("settle", |request| request.due = Some(T0 + 10));
        world.run_until(2 * HOUR);
        assert_eq!(late(&mut world, "settle"), None);
    }
}

#[test]
fn a_deadline_stays_missed_until_every_failed_shard_has_been_rerun() {
    let mut world = World::new(3, 0);
    world.handler = Box::new(|start| match start.order.shard {
        0 => (10, Some(Phase::Succeeded)),
        _ => (10, Some(Phase::Failed)),
    });
    world.apply(Job {
        deadline: Some(10_000),
        route: Route::ShardingBroadcast,
        ..once("settle", 10)
    });
    world.run_until(30_000);
    world.takes(10, Phase::Succeeded);
    for (shard, until) in [(1, 40_000), (2, 90_000)] {
        world.outage(until, |_| {});
        world.run_for(30_000);
        assert_eq!(late(&mut world, "settle"), Some((10, LateCause::Deadline)));
        world.request("settle", |request| {
            (request.due, request.shard, request.shards) = (Some(T0 + 10), Some(shard), Some(3));
        });
        world.run_for(5000);
    }
    assert_eq!(late(&mut world, "settle"), None);
}
