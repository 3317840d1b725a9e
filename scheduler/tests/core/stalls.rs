//! Every due time leaves a record, also while its job is not Ready or is being rescheduled.

use xxl_scheduler::*;

use crate::world::*;

/// The due times that were recorded for this reason.
fn recorded(world: &World, job: &str, reason: &str) -> Vec<(Seconds, Seconds)> {
    let endings = world.endings_of(key(job)).into_iter();
    endings
        .filter(|outcome| outcome.reason == reason)
        .map(|outcome| (outcome.due - T0, outcome.until - T0))
        .collect()
}

#[test]
fn a_job_that_is_not_ready_misses_each_due_time_on_the_record_whoever_leads() {
    let mut world = World::new(1, 0);
    world.apply(every("settle", 10));
    world.after(25_000, World::crash_leader);
    for (time, ready) in [
        (12_000, false),
        (14_000, true),
        (22_000, false),
        (55_000, true),
    ] {
        world.run_until(time);
        world.edit("settle", |job| job.ready = ready);
    }
    world.run_until(62_000);
    assert_eq!(world.dues("settle"), [10, 20, 60]);
    assert_eq!(
        recorded(&world, "settle", "JobNotReady"),
        [(30, 30), (40, 40), (50, 50)]
    );
}

#[test]
fn a_wait_for_the_job_to_be_ready_is_not_blamed_on_its_executor() {
    for route in [Route::First, Route::Failover, Route::BusyOver] {
        let mut world = World::new(1, 0);
        world.apply(Job {
            route,
            ready: false,
            misfire_after: Some(5000),
            ..once("settle", 2)
        });
        // The wait begins late, so the due time misfires before the wait is over.
        world.run_until(1000);
        world.outage(1500, |_| {});
        world.run_until(8000);
        world.edit("settle", |job| job.ready = true);
        world.run_for(5000);
        assert_eq!(world.endings("settle"), ["Missed/Misfire"], "{route:?}");
    }
}

#[test]
fn a_child_and_a_retry_wait_for_their_jobs_to_be_ready_and_else_are_missed() {
    for (ready_at, last) in [(10_000, "Succeeded"), (2 * HOUR, "Missed/JobNotReady")] {
        let mut world = World::new(1, 0);
        world.handler = Box::new(|start| match (&*start.job, start.order.attempt) {
            ("flaky", 1) => (2000, Some(Phase::Failed)),
            _ => (2000, Some(Phase::Succeeded)),
        });
        world.apply(Job {
            children: Box::new(["child".into()]),
            ..once("parent", 1)
        });
        world.apply(job("child"));
        world.apply(Job {
            retry: retrying(1, 100),
            ..once("flaky", 1)
        });
        for (time, ready) in [(2000, false), (ready_at, true)] {
            world.run_until(time);
            for name in ["parent", "child", "flaky"] {
                world.edit(name, |job| job.ready = ready);
            }
        }
        world.run_for(5000);
        assert_eq!(world.endings("child"), [last]);
        assert_eq!(world.endings("flaky"), ["Failed", last]);
    }
}

#[test]
fn a_schedule_that_no_running_replica_has_seen_still_has_its_gap_recorded() {
    for (back_at, gaps) in [(50_000, vec![]), (130_000, vec![(60, 134)])] {
        let mut world = World::new(1, 0);
        world.apply(every("settle", 60));
        world.run_until(5000);
        world.outage(back_at, |world| world.apply(every("settle", 1000)));
        world.run_for(20_000);
        assert_eq!(recorded(&world, "settle", "ChangedDuringOutage"), gaps);
    }
}

#[test]
fn so_has_one_whose_status_showed_no_next_time_because_that_would_be_missed() {
    let expired = Calendar {
        weekdays: Vec::new(),
        exclude: [].into(),
        include: [].into(),
        valid_through: Some(jiff::civil::date(2027, 1, 3)),
    };
    let rate = || schedule(Cadence::Rate(60));
    let past_its_calendar = Schedule {
        calendar: Some(expired.into()),
        ..rate()
    };
    let ended = Schedule {
        not_after: Some(T0 + 30),
        ..rate()
    };
    for (schedule, ready, gaps) in [
        (past_its_calendar, true, 1),
        (rate(), false, 1),
        (ended, true, 0),
    ] {
        let mut world = World::new(1, 0);
        world.apply(Job {
            ready,
            ..scheduled("settle", schedule)
        });
        world.run_until(5000);
        world.outage(130_000, |world| world.apply(every("settle", 1000)));
        world.run_for(20_000);
        let found = recorded(&world, "settle", "ChangedDuringOutage");
        assert_eq!(found.len(), gaps);
        assert!(found.iter().all(|(from, to)| *from <= 60 && *to >= 120));
    }
}

fn jittered(rate: Seconds, offset: Seconds) -> Job {
    let schedule = Schedule {
        offset,
        ..schedule(Cadence::Rate(rate))
    };
    scheduled("spread", schedule)
}

#[test]
fn a_new_jitter_keeps_the_due_time_that_was_waiting_out_the_old_one() {
    for (offset, starts) in [(0, [105, 200]), (50, [150, 250]), (90, [190, 290])] {
        let mut world = World::new(1, 0);
        world.apply(jittered(100, 30));
        world.run_until(105_500);
        world.apply(jittered(100, offset));
        world.after(2000, World::crash_leader);
        world.run_until(295_000);
        assert_eq!(world.dues("spread"), [100, 200]);
        assert_eq!(world.start_seconds("spread"), starts);
    }
}

#[test]
fn a_waiting_due_time_that_the_new_schedule_lacks_is_recorded() {
    let mut world = World::new(1, 0);
    world.apply(jittered(100, 30));
    world.run_until(105_500);
    world.apply(jittered(1000, 0));
    world.run_until(150_000);
    assert_eq!(world.endings("spread"), ["Skipped/Rescheduled"]);
}
