//! Greedy neighbours, backlogs, and a change of leader under the benchmark's load.

use xxl_scheduler::*;

use crate::world::*;

/// Every job hangs but `tick` and `manual`.
fn hanging_world() -> World {
    let mut world = World::new(1, 0);
    world.handler = Box::new(|start| {
        let is_healthy = ["tick", "manual"].contains(&&*start.job);
        (if is_healthy { 10 } else { DAY }, Some(Phase::Succeeded))
    });
    world.apply(Job {
        route: Route::ShardingBroadcast,
        shards: Some(8),
        ..every("tick", 1)
    });
    world.apply(job("manual"));
    world
}

/// Neither the healthy job's schedule nor a request for another has had to wait.
fn assert_neighbours_are_well(world: &mut World, seconds: Seconds) {
    world.run_until(seconds * 1000 - 500);
    let request = world.request("manual", |_| {});
    world.run_until(seconds * 1000 + 900);
    let mut starts = world.start_seconds("tick");
    assert_eq!(starts.len() as i64, 8 * seconds);
    starts.dedup();
    assert_eq!(starts, (1..=seconds).collect::<Vec<_>>());
    assert_eq!(world.final_status(request).unwrap().succeeded, 1);
    crate::simulation::reasons::all_are_true(world).unwrap();
}

fn wait_of(world: &mut World, request: u64) -> Option<Wait> {
    world.as_leader(|engine, now| engine.wait_of(now, request))
}

#[test]
fn large_backfills_take_an_entry_or_two_each() {
    let mut world = hanging_world();
    let mut last = 0;
    for number in 0..48 {
        let name = format!("deep-{}", number / 2);
        world.apply(Job {
            suspended: true,
            ..every(&name, 1)
        });
        last = world.backfill(&name, -999, 0);
    }
    assert_neighbours_are_well(&mut world, 6);
    assert!(world.fullest.ledger_entries < 100);
    assert_eq!(wait_of(&mut world, last), Some(Wait::EarlierRun));
}

#[test]
fn hanging_jobs_wait_and_say_why() {
    for (scope, cause) in [
        (Scope::Cluster, Wait::EarlierRun),
        (Scope::Executor, Wait::Room),
    ] {
        let mut world = hanging_world();
        for number in 0..500 {
            world.apply(Job {
                scope,
                ..every(&format!("hung-{number}"), 1)
            });
        }
        assert_neighbours_are_well(&mut world, 70);
        let open =
            world.as_leader(|engine, now| engine.open_runs(now, |job| &*job.name == "hung-7"));
        let due_times: u32 = open.iter().map(|record| record.outcome.count).sum();
        assert_eq!(due_times, 70, "none is dropped");
        assert_eq!(open.last().unwrap().outcome.reason, cause.reason());
        assert!(
            world
                .as_leader(|engine, _| engine.late(key("hung-7")))
                .is_some()
        );
    }
}

#[test]
fn a_pile_of_requests_holds_up_only_its_own_job() {
    let mut world = hanging_world();
    world.apply(job("hung"));
    let pile: Vec<_> = (0..250).map(|_| world.request("hung", |_| {})).collect();
    assert_neighbours_are_well(&mut world, 4);
    assert_eq!(
        [0, 1, 249].map(|number| wait_of(&mut world, pile[number])),
        [None, Some(Wait::EarlierRun), Some(Wait::EarlierRequests)]
    );
}

#[test]
fn wide_broadcasts_leave_room_in_their_own_namespace_and_in_others() {
    let mut world = hanging_world();
    for number in 0..60 {
        world.apply(Job {
            route: Route::ShardingBroadcast,
            shards: Some(1000),
            ..once(&format!("wide-{number}"), 2)
        });
    }
    assert_neighbours_are_well(&mut world, 4);
    let open = world.as_leader(|engine, now| engine.open_runs(now, |_| true));
    assert!(
        open.iter()
            .any(|record| record.outcome.reason == "LedgerFull")
    );
    assert!(world.fullest.ledger_entries < limits::LEDGER_ENTRIES / 5 * 4);
}

#[test]
fn a_backlog_can_be_cancelled_by_the_id_that_it_keeps_while_it_moves() {
    let mut world = World::new(1, 0);
    world.takes(2000, Phase::Succeeded);
    world.apply(Job {
        suspended: true,
        ..every("hourly", 3600)
    });
    let request = world.backfill("hourly", -10 * 3600, -3600);
    let mut waiting_at = |time| {
        world.run_until(time);
        let open = world.as_leader(|engine, now| engine.open_runs(now, |_| true));
        let Outcome {
            id, count, phase, ..
        } = open.last().unwrap().outcome;
        (id, count, phase)
    };
    let (id, ..) = waiting_at(1500);
    assert_eq!(waiting_at(5500), (id, 7, Phase::Waiting));
    assert!(world.kill_run("hourly", Some(id)));
    world.run_until(10_000);
    let status = world.final_status(request).unwrap();
    assert_eq!(
        (status.finished, status.succeeded, world.starts.len()),
        (10, 3, 3)
    );
}

#[test]
fn a_due_time_that_finds_the_queue_full_counts_against_its_job() {
    let mut world = World::new(1, 0);
    world.takes(DAY, Phase::Succeeded);
    world.apply(every("hung", 1));
    world.run_until(1_001_500);
    assert_eq!(world.endings("hung"), ["Skipped/QueueFull"]);
    assert!(world.outcomes("hung")[0].fails_trigger());
}

#[test]
fn a_crash_under_ten_thousand_jobs_a_second_loses_none() {
    let mut world = World::new(2, 0);
    (0..10_000).for_each(|number| world.apply(every(&format!("job-{number}"), 1)));
    world.run_until(1900);
    world.crash_leader();
    world.run_until(8500);
    let trouble = world
        .records
        .iter()
        .find(|record| record.outcome.phase > Phase::Succeeded);
    assert_eq!(trouble.map(|record| &record.outcome), None);
    assert_eq!(world.starts.len(), 80_000);
}

#[test]
fn a_backlog_drains_much_faster_than_it_builds() {
    let mut world = World::new(1, 0);
    (0..50).for_each(|number| world.apply(every(&format!("job-{number}"), 1)));
    world.run_until(1500);
    world.outage(21_500, |_| {});
    while world.leader().is_none() {
        world.run_for(100);
    }
    world.run_for(1000);
    assert!(world.dues("job-7").len() >= 25, "{:?}", world.dues("job-7"));
}

#[test]
fn a_link_in_a_chain_of_children_costs_one_commit_and_no_wait() {
    let mut world = World::new(1, 0);
    for number in 0..20 {
        let name = format!("link-{number}");
        world.apply(Job {
            children: Box::new([format!("link-{}", number + 1).into()]),
            ..if number == 0 {
                once(&name, 5)
            } else {
                job(&name)
            }
        });
    }
    world.run_until(4990);
    let commits = world.api.commits.len();
    world.run_until(5700);
    assert_eq!(world.starts.len(), 20);
    assert!(world.api.commits.len() - commits <= 21);
}

#[test]
fn long_gaps_are_counted_over_many_ticks_between_which_the_lease_is_renewed() {
    let mut world = World::new(1, 0);
    (0..200).for_each(|number| world.apply(every(&format!("job-{number}"), 1)));
    world.run_until(2500);
    world.outage(DAY, |_| {});
    world.largest_tick = 0;
    world.run_for(4500);
    let gaps = world
        .records
        .iter()
        .filter(|record| record.outcome.count == limits::GAP_COUNT);
    assert_eq!(gaps.count(), 200);
    assert!(
        world.largest_tick < 2 * limits::STEPS_PER_TICK,
        "{}",
        world.largest_tick
    );
}

#[test]
fn resting_jobs_count_against_their_namespace() {
    let mut world = World::new(1, 0);
    for number in 0..30 {
        world.apply(scheduled(
            &format!("poll-{number}"),
            schedule(Cadence::Delay(500)),
        ));
    }
    world.run_until(5000);
    assert_eq!(
        world.as_leader(|engine, _| engine.load().ledger_entries),
        30
    );
}
