use xxl_scheduler::*;

use crate::world::*;

#[test]
fn a_request_runs_a_suspended_job_with_its_own_params_and_pod() {
    let mut world = World::new(3, 0);
    world.apply(Job {
        suspended: true,
        params: "usual".into(),
        route: Route::First,
        ..every("settle", 1)
    });
    world.request("settle", |_| {});
    let pinned = world.request("settle", |request| {
        (request.params, request.pod) = (Some("".into()), Some("pod-2".into()))
    });
    world.run_until(5000);
    assert_eq!(
        world
            .starts
            .iter()
            .map(|start| (&*start.order.params, start.executor))
            .collect::<Vec<_>>(),
        [("usual", 0), ("", 2)]
    );
    assert_eq!(world.final_status(pinned).unwrap().worst, Phase::Succeeded);
}

#[test]
fn one_request_is_one_trigger_whenever_the_leader_dies() {
    for crash_at in (1000..2500).step_by(25) {
        let mut world = World::new(1, 0);
        world.apply(job("settle"));
        world.run_until(1000);
        let request = world.request("settle", |_| {});
        world.run_until(crash_at);
        world.crash_leader();
        world.run_until(15_000);
        assert_eq!(
            (
                world.starts.len(),
                world.final_status(request).unwrap().succeeded
            ),
            (1, 1),
            "crash at {crash_at}"
        );
    }
}

#[test]
fn a_request_shows_its_last_progress_only_after_all_its_runs_have_come_out() {
    let mut world = World::new(2, 0);
    world.apply(Job {
        route: Route::ShardingBroadcast,
        shards: Some(3),
        ..job("split")
    });
    world.request("split", |_| {});
    world.run_until(5000);
    assert_eq!(
        world.runs_out_when_finished.values().collect::<Vec<_>>(),
        [&3]
    );
}

#[test]
fn a_backfill_runs_each_due_time_in_order_whatever_the_block_strategy() {
    let mut world = World::new(2, 0);
    world.apply(Job {
        suspended: true,
        block: Block::DiscardLater,
        ..every("hourly", 3600)
    });
    let request = world.backfill("hourly", -4 * 3600, -3600);
    world.run_until(1000);
    world.crash_leader();
    world.run_until(15_000);
    assert_eq!(
        world.dues("hourly"),
        [-4, -3, -2, -1].map(|hour| hour * 3600)
    );
    assert_eq!(world.final_status(request).unwrap().succeeded, 4);
}

#[test]
fn a_backfill_leaves_out_its_exceptions() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        suspended: true,
        ..every("tick", 10)
    });
    let range = Backfill {
        from: T0 - 40,
        to: T0 - 10,
        except: [T0 - 30, T0 - 10].into(),
    };
    let request = world.request("tick", |request| request.backfill = Some(range));
    world.run_until(5000);
    assert_eq!(
        (
            world.dues("tick"),
            world.final_status(request).unwrap().triggers
        ),
        (vec![-40, -20], 2)
    );
}

#[test]
fn a_restored_copy_of_a_request_that_had_ended_does_not_run() {
    let mut world = World::new(1, 0);
    world.apply(job("settle"));
    let request = world.request("settle", |request| request.ended = Some(Phase::Succeeded));
    world.run_until(5000);
    assert_eq!(
        (
            world.starts.len(),
            world.final_status(request).unwrap().worst
        ),
        (0, Phase::Succeeded)
    );
}

#[test]
fn a_request_that_cannot_be_met_says_why() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        suspended: true,
        ..every("tick", 1)
    });
    world.apply(job("unscheduled"));
    let requests = [
        (world.backfill("tick", -5000, 0), "over 1000"),
        (world.backfill("tick", -5, 500), "future"),
        (world.backfill("unscheduled", -5, 0), "no cron"),
        (world.request("absent", |_| {}), "does not exist"),
    ];
    world.run_until(35_000);
    for (request, cause) in requests {
        let status = world.final_status(request).unwrap();
        assert!(
            status.worst == Phase::Failed && status.message.contains(cause),
            "{status:?}"
        );
    }
    assert!(world.starts.is_empty());
}
