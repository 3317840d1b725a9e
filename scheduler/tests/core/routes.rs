use std::sync::Arc;

use xxl_scheduler::*;

use crate::world::*;

/// The executors that the first `count` runs of an every-second job went to.
fn choices(world: &mut World, job: Job, count: Millis) -> Vec<usize> {
    world.apply(job);
    world.run_until(count * 1000 + 500);
    world.starts.iter().map(|start| start.executor).collect()
}

fn routed(route: Route) -> Job {
    Job {
        route,
        scope: Scope::Executor,
        ..every("tick", 1)
    }
}

#[test]
fn simple_routes_choose_as_named() {
    let chosen = |route, count| choices(&mut World::new(0, 3), routed(route), count);
    assert_eq!(chosen(Route::First, 2), [0, 0]);
    assert_eq!(chosen(Route::Last, 2), [2, 2]);
    let round = chosen(Route::RoundRobin, 7);
    assert!(round.len() == 7 && round.windows(2).all(|pair| pair[1] == (pair[0] + 1) % 3));
    let random = chosen(Route::Random, 90);
    assert!(
        (0..3).all(|executor| random.iter().filter(|chosen| **chosen == executor).count() > 15)
    );
    assert!(random.windows(2).any(|pair| pair[0] == pair[1]));
}

#[test]
fn a_newcomer_joins_as_most_recently_and_least_frequently_used() {
    for (route, expected) in [
        (Route::LeastRecentlyUsed, [0, 1, 0, 1, 0, 2]),
        (Route::LeastFrequentlyUsed, [0, 1, 0, 1, 2, 0]),
    ] {
        let mut world = World::new(0, 2);
        world.after(3000, |world| world.add_executor(EXECUTOR, false));
        assert_eq!(choices(&mut world, routed(route), 6), expected, "{route:?}");
    }
}

#[test]
fn the_consistent_hash_gives_the_answers_of_xxl_job() {
    let vectors = [
        (1, 3, "/", 2),
        (3, 3, "/", 0),
        (7, 3, "/", 1),
        (769, 3, "/", 0),
        (i32::MAX, 3, "/", 1),
    ];
    let others = [
        (1, 2, "/", 0),
        (1000, 2, "/", 1),
        (1, 3, "", 1),
        (3, 3, "", 2),
        (42, 3, "", 1),
    ];
    for (wire_id, endpoints, slash, expected) in vectors.into_iter().chain(others) {
        let mut world = World::new(0, endpoints);
        for (index, executor) in world.executors.iter_mut().enumerate() {
            Arc::make_mut(&mut executor.endpoint.target).address =
                format!("http://10.0.0.{}:9999{slash}", index + 1).into();
        }
        assert_eq!(
            choices(
                &mut world,
                Job {
                    wire_id,
                    ..routed(Route::ConsistentHash)
                },
                1
            ),
            [expected],
            "job {wire_id}"
        );
    }
}

#[test]
fn failover_takes_the_first_alive_and_busy_over_the_first_idle() {
    let mut world = World::new(0, 3);
    world.executors[0].is_hanging = true;
    assert_eq!(choices(&mut world, routed(Route::Failover), 2), [1, 1]);

    let mut world = World::new(0, 2);
    world.takes(10_000, Phase::Succeeded);
    assert_eq!(choices(&mut world, routed(Route::BusyOver), 3), [0, 1]);
    assert_eq!(world.endings("tick"), ["Failed/AllBusy"]);
}

#[test]
fn a_pod_selector_narrows_every_route() {
    let canary = Selector(vec![Requirement {
        key: "number".into(),
        values: vec!["1".into()],
        negated: false,
    }]);
    for route in [
        Route::First,
        Route::RoundRobin,
        Route::ConsistentHash,
        Route::Failover,
        Route::ShardingBroadcast,
    ] {
        let job = Job {
            pod_selector: Some(Box::new(canary.clone())),
            ..routed(route)
        };
        assert_eq!(
            choices(&mut World::new(3, 0), job, 3),
            [1, 1, 1],
            "{route:?}"
        );
    }
}

#[test]
fn an_endpoint_that_goes_after_planning_gets_nothing() {
    let mut world = World::new(2, 0);
    world.after(1400, |world| world.list(0, false));
    assert_eq!(choices(&mut world, routed(Route::First), 3), [0, 1, 1]);
}
