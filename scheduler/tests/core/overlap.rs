use std::sync::Arc;

use xxl_scheduler::*;

use crate::world::*;

/// A job due every two seconds whose runs take five.
fn slow_job(sidecars: usize, stock: usize, block: Block, scope: Scope) -> World {
    let mut world = World::new(sidecars, stock);
    world.takes(5000, Phase::Succeeded);
    world.apply(Job {
        block,
        scope,
        ..every("slow", 2)
    });
    world
}

#[test]
fn serial_runs_wait_across_pods_scaling_and_leaders() {
    let mut world = slow_job(1, 1, Block::SerialExecution, Scope::Cluster);
    world.run_until(8500);
    world.add_executor(EXECUTOR, true);
    world.crash_leader();
    world.run_until(40_000);
    assert_eq!(world.dues("slow")[..6], [2, 4, 6, 8, 10, 12]);
    assert!(world.never_overlaps());
}

#[test]
fn discard_skips_only_what_really_overlaps() {
    let mut world = slow_job(2, 0, Block::DiscardLater, Scope::Cluster);
    world.run_until(15_000);
    assert_eq!(world.dues("slow"), [2, 8, 14]);
    assert_eq!(
        world.endings("slow")[..3],
        ["Skipped/Overlap", "Skipped/Overlap", "Succeeded"]
    );

    // The previous run ends after the next is planned, and before its instant.
    let mut world = World::new(1, 0);
    world.takes(900, Phase::Succeeded);
    world.apply(Job {
        block: Block::DiscardLater,
        ..every("tight", 1)
    });
    world.run_until(5500);
    assert_eq!(world.dues("tight"), [1, 2, 3, 4, 5]);
}

#[test]
fn due_times_that_a_failover_made_late_are_not_discarded() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        block: Block::DiscardLater,
        ..every("tick", 2)
    });
    world.run_until(2500);
    world.outage(6000, |_| {});
    world.run_until(11_500);
    assert_eq!(world.dues("tick"), [2, 4, 6, 8, 10]);
}

#[test]
fn cover_kills_the_earlier_run_wherever_it_is_and_does_not_retry_it() {
    for (sidecars, stock) in [(2, 0), (0, 2)] {
        let mut world = slow_job(sidecars, stock, Block::CoverEarly, Scope::Cluster);
        world.edit("slow", |job| job.retry = retrying(3, 100));
        world.run_until(7000);
        assert_eq!(
            (world.dues("slow"), world.endings("slow")),
            (vec![2, 4, 6], vec!["Killed/Covered".to_owned(); 2])
        );
        assert!(world.never_overlaps());
    }
}

/// The first run fails just before the second is due, and the leader dies with that uncommitted.
#[test]
fn a_covered_retry_does_not_come_back_after_a_crash() {
    for crash_at in 4000..4030 {
        let mut world = slow_job(1, 0, Block::CoverEarly, Scope::Cluster);
        world.edit("slow", |job| {
            job.retry = retrying(1, 100);
            Arc::make_mut(job.schedule.as_mut().unwrap()).not_after = Some(T0 + 4);
        });
        world.handler = Box::new(|start| match (start.order.due - T0, start.order.attempt) {
            (2, 1) => (1980, Some(Phase::Failed)),
            _ => (10, Some(Phase::Succeeded)),
        });
        world.run_until(crash_at);
        world.crash_leader();
        world.run_until(30_000);
        assert_eq!(world.dues("slow"), [2, 4], "{crash_at}");
    }
}

#[test]
fn executor_scope_leaves_overlap_to_the_executors() {
    let mut world = slow_job(3, 0, Block::DiscardLater, Scope::Executor);
    world.run_until(7000);
    assert_eq!(world.start_seconds("slow"), [2, 4, 6]);
}

#[test]
fn a_trigger_that_awaits_its_retry_still_holds_the_job() {
    let mut world = World::new(1, 0);
    world.handler = Box::new(|start| {
        (
            10,
            Some(if start.order.due == T0 + 2 {
                Phase::Failed
            } else {
                Phase::Succeeded
            }),
        )
    });
    world.apply(Job {
        retry: retrying(1, 3000),
        ..every("tick", 2)
    });
    world.run_until(7000);
    assert_eq!(world.dues("tick"), [2, 2, 4, 6]);
}

#[test]
fn a_full_queue_skips_and_suspending_empties_it() {
    let mut world = World::new(1, 0);
    world.takes(5_000_000, Phase::Succeeded);
    world.apply(every("stuck", 1));
    world.run_until(1_002_500);
    assert_eq!(world.endings("stuck"), ["Skipped/QueueFull"; 2]);
    assert!(world.api.commits.last().unwrap().1 < 1000);
    crate::simulation::reasons::all_are_true(&world).unwrap();
    world.edit("stuck", |job| job.suspended = true);
    world.run_until(1_003_500);
    let suspended: u64 = world
        .outcomes("stuck")
        .iter()
        .filter(|outcome| &*outcome.reason == "Suspended")
        .map(|outcome| u64::from(outcome.count))
        .sum();
    assert_eq!(suspended, limits::QUEUED_PER_JOB as u64 - 1);
}

#[test]
fn a_job_that_always_waits_or_skips_still_goes_round() {
    for block in [Block::SerialExecution, Block::DiscardLater] {
        let mut world = World::new(2, 0);
        world.takes(2500, Phase::Succeeded);
        world.apply(Job {
            block,
            ..every("slow", 2)
        });
        world.run_until(20_000);
        let addresses: Vec<_> = world
            .outcomes("slow")
            .iter()
            .filter_map(|run| Some(run.target.as_ref()?.address.clone()))
            .collect();
        assert!(
            addresses.len() >= 4 && addresses.windows(2).all(|pair| pair[0] != pair[1]),
            "{block:?}: {addresses:?}"
        );
    }
}
