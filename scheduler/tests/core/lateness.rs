//! Due times that cannot start on time: how long they wait, and when that is worth an alert.

use xxl_scheduler::*;

use crate::world::*;

fn late(world: &mut World, job: &str) -> Option<(Seconds, Wait)> {
    world
        .as_leader(|engine, _| engine.late(key(job)))
        .map(|late| match late.cause {
            LateCause::Waits(wait) => (late.due - T0, wait),
            LateCause::Deadline => panic!("it has no deadline"),
        })
}

#[test]
fn a_due_time_may_start_until_the_next_for_half_a_minute_at_least_and_an_hour_at_most() {
    for (rate, back_after, runs) in [
        (86_400, 45, true),
        (86_400, 3590, true),
        (86_400, 3610, false),
        (300, 290, true),
        (300, 310, false),
        (5, 20, true),
        (5, 40, false),
    ] {
        let mut world = World::new(1, 0);
        world.apply(scheduled(
            "settle",
            Schedule {
                not_before: Some(T0 + 10),
                ..schedule(Cadence::Rate(rate))
            },
        ));
        world.run_until(5000);
        world.outage((10 + back_after) * 1000, |_| {});
        world.run_until((20 + back_after) * 1000);
        let first = world
            .outcomes("settle")
            .into_iter()
            .find(|outcome| outcome.due == T0 + 10)
            .unwrap()
            .phase;
        assert_eq!(
            first,
            if runs {
                Phase::Succeeded
            } else {
                Phase::Missed
            },
            "every {rate} s, {back_after} s late"
        );
    }
}

#[test]
fn a_run_waits_for_an_endpoint_for_as_long_as_it_may_be_late() {
    let mut world = World::new(1, 0);
    world.list(0, false);
    world.apply(once("daily", 2));
    world.apply(Job {
        misfire_after: Some(10_000),
        ..once("hurried", 2)
    });
    world.apply(every("tick", 10));
    world.run_until(20_000);
    world.crash_leader();
    world.run_until(55_000);
    world.list(0, true);
    world.run_until(59_000);
    assert_eq!(
        (world.start_seconds("daily"), world.endings("hurried")),
        (vec![55], vec!["Failed/NoEndpoints".to_owned()])
    );
    assert_eq!(world.dues("tick"), [30, 40, 50]);
    assert_eq!(world.endings("tick")[..2], ["Failed/NoEndpoints"; 2]);
}

#[test]
fn a_request_and_a_whole_backfill_wait_an_hour_for_an_endpoint() {
    let mut world = World::new(1, 0);
    world.list(0, false);
    world.apply(Job {
        misfire_after: Some(5000),
        ..job("manual")
    });
    world.apply(Job {
        suspended: true,
        ..every("hourly", 3600)
    });
    let requests = [
        world.request("manual", |_| {}),
        world.backfill("hourly", -5 * 3600, -3600),
    ];
    world.run_until(HOUR / 2);
    world.crash_leader();
    world.run_until(HOUR - 5000);
    assert!(world.records.is_empty());
    world.run_until(HOUR + 5000);
    assert_eq!(
        requests.map(|request| world.final_status(request).map(|status| status.finished)),
        [Some(1), Some(5)]
    );
    assert_eq!(world.endings("hourly"), ["Failed/NoEndpoints"; 5]);
}

#[test]
fn a_request_for_a_pod_that_is_away_holds_up_nothing() {
    let mut world = World::new(2, 0);
    world.list(1, false);
    world.apply(every("tick", 2));
    let pinned = world.request("tick", |request| request.pod = Some("pod-1".into()));
    world.run_until(41_000);
    assert_eq!(
        world.start_seconds("tick"),
        (2..=40).step_by(2).collect::<Vec<_>>()
    );
    world.list(1, true);
    world.run_until(45_000);
    assert_eq!(world.final_status(pinned).unwrap().worst, Phase::Succeeded);
}

#[test]
fn failover_waits_until_an_endpoint_answers() {
    let mut world = World::new(0, 1);
    world.executors[0].is_hanging = true;
    world.apply(Job {
        route: Route::Failover,
        ..once("settle", 1)
    });
    world.run_until(20_000);
    world.executors[0].is_hanging = false;
    world.run_until(23_000);
    assert_eq!(world.endings("settle"), ["Succeeded"]);
}

#[test]
fn due_times_that_wait_for_an_endpoint_leave_room_for_other_jobs() {
    let mut world = World::new(1, 0);
    (0..1500).for_each(|number| {
        world.apply(Job {
            executor: "shop/absent".into(),
            ..every(&format!("job-{number}"), 1)
        })
    });
    world.apply(every("tick", 1));
    world.run_until(25_500);
    assert_eq!(world.dues("tick"), (1..=25).collect::<Vec<_>>());
}

#[test]
fn a_job_is_late_after_a_minute_without_an_endpoint_whoever_leads() {
    let mut world = World::new(1, 0);
    world.list(0, false);
    world.apply(once("settle", 2));
    world.run_until(61_000);
    assert_eq!(late(&mut world, "settle"), None);
    world.crash_leader();
    world.run_until(67_000);
    assert_eq!(late(&mut world, "settle"), Some((2, Wait::NoEndpoint)));
    world.list(0, true);
    world.run_until(68_000);
    assert_eq!(late(&mut world, "settle"), None);
}

#[test]
fn a_job_is_late_when_a_due_time_is_still_behind_a_run_at_the_next_and_a_minute_has_passed() {
    for (rate, scope, late_from) in [
        (5, Scope::Cluster, 70),
        (100, Scope::Cluster, 300),
        (5, Scope::Executor, 70),
    ] {
        let mut world = World::new(1, 0);
        world.handler = Box::new(move |_| (HOUR, Some(Phase::Succeeded)));
        world.apply(Job {
            scope,
            ..every("hung", rate)
        });
        world.run_until(late_from * 1000 - 500);
        assert_eq!(late(&mut world, "hung"), None);
        world.run_until(late_from * 1000 + 500);
        assert_eq!(
            late(&mut world, "hung"),
            Some((2 * rate, Wait::EarlierRun)),
            "every {rate} s, {scope:?}"
        );
        world.kill("hung");
        world.run_until(late_from * 1000 + 2000);
        assert_eq!(late(&mut world, "hung"), None);
    }
}

#[test]
fn an_at_that_arrives_late_runs_once_and_a_much_older_one_is_missed() {
    for crash_at in (10_000..11_500).step_by(50) {
        let mut world = World::new(1, 0);
        world.run_until(10_000);
        world.apply(once("recent", 8));
        world.apply(once("ancient", -7200));
        world.run_until(crash_at);
        world.crash_leader();
        world.run_until(20_000);
        assert_eq!(
            (world.dues("recent"), world.dues("ancient")),
            (vec![8], vec![]),
            "crash at {crash_at}"
        );
        assert!(
            world
                .records
                .iter()
                .any(|record| &*record.job.name == "ancient"
                    && record.outcome.phase == Phase::Missed)
        );
        assert_eq!(world.api.jobs[&key("recent")].job.handled_at, Some(T0 + 8));
    }
}

#[test]
fn an_at_that_has_run_does_not_run_again_whatever_happens_to_its_job() {
    let mut world = World::new(1, 0);
    world.apply(once("settle", 2));
    world.run_until(5000);
    let changes: [fn(&mut Job); 5] = [
        |job| job.ready = false,
        |job| job.ready = true,
        |job| job.schedule = once("", 900).schedule,
        |job| job.schedule = once("", 2).schedule,
        |job| job.key = key("restored"),
    ];
    for change in changes {
        world.edit("settle", change);
        world.run_until(world.time - T0.wall() + 2000);
    }
    assert_eq!(world.endings("settle"), ["Succeeded"]);

    world.edit("settle", |job| job.schedule = once("", 10).schedule);
    world.run_until(20_000);
    world.edit("settle", |job| job.schedule = once("", 2).schedule);
    world.run_until(25_000);
    assert_eq!(world.dues("settle"), [2, 10]);
}

#[test]
fn an_at_runs_when_its_job_becomes_ready_and_not_when_it_is_resumed() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        ready: false,
        ..once("repaired", 2)
    });
    world.apply(Job {
        suspended: true,
        ..once("resumed", 2)
    });
    world.run_until(5000);
    world.edit("repaired", |job| job.ready = true);
    world.edit("resumed", |job| job.suspended = false);
    world.run_until(8000);
    assert_eq!(
        (world.dues("repaired"), world.dues("resumed")),
        (vec![2], vec![])
    );
}
