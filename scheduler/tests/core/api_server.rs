//! An API server that is slow, that stops serving watches, or whose etcd is restored.

use xxl_scheduler::*;

use crate::world::*;

fn lease_duration(world: &World) -> Millis {
    world.api.lease.as_ref().unwrap().duration
}

#[test]
fn slow_writes_make_runs_late_and_none_absent() {
    for (delay, slow_from) in [(1800, 500), (1800, 5200), (3000, 500), (3000, 5700)] {
        let mut world = World::new(1, 0);
        world.apply(every("tick", 1));
        world.run_until(slow_from);
        world.api.write_delay = delay;
        world.run_until(200_000);
        let dues = world.dues("tick");
        assert_eq!(dues, (1..=dues.len() as i64).collect::<Vec<_>>());
        assert!(
            dues.len() >= 185 && world.never_overlaps(),
            "{delay}: {}",
            dues.len()
        );
        assert!(lease_duration(&world) > 2 * delay);

        world.api.write_delay = 0;
        world.run_until(215_500);
        assert_eq!(
            (world.dues("tick").len(), lease_duration(&world)),
            (215, 4000)
        );
    }
}

#[test]
fn a_standby_takes_over_while_writes_are_slow() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        misfire_after: Some(HOUR),
        ..every("tick", 1)
    });
    world.api.write_delay = 3000;
    world.run_until(60_000);
    world.crash_leader();
    let duration = lease_duration(&world);
    let holder = |world: &World| world.api.lease.as_ref().unwrap().holder.clone();
    let crashed = holder(&world);
    world.run_until(60_000 + duration - 3500);
    assert_eq!(
        holder(&world),
        crashed,
        "the standby went by its own duration"
    );
    world.run_until(200_000);
    let dues = world.dues("tick");
    assert_eq!(dues, (1..=dues.len() as i64).collect::<Vec<_>>());
    assert!(dues.len() >= 185, "{}", dues.len());
}

#[test]
fn a_leader_that_cannot_watch_stops_within_half_a_minute_and_gives_way() {
    let mut world = World::new(1, 0);
    for name in ["suspended", "deleted", "tick"] {
        world.apply(every(name, 1));
    }
    world.run_until(5000);
    let blind = world.leader().unwrap();
    world.nodes[blind].blind_until = Wall::MAX;
    world.edit("suspended", |job| job.suspended = true);
    world.delete("deleted");
    world.run_until(180_500);
    for name in ["suspended", "deleted"] {
        assert!(world.start_seconds(name).last() <= Some(&35), "{name}");
    }
    assert_eq!(
        (world.leader(), world.fell_behind.len()),
        (Some(1 - blind), 1)
    );
    assert_eq!(world.dues("tick"), (1..=180).collect::<Vec<_>>());
}

#[test]
fn after_a_restore_jobs_are_as_etcd_has_them_and_nothing_runs_again() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 1));
    world.run_until(5000);
    let restore = world.snapshot();
    world.apply(every("later", 1));
    world.run_until(20_500);
    restore(&mut world);
    world.run_until(23_000);
    world.apply(once("new", 25));
    world.run_until(30_500);
    assert!(world.dues("later").last() <= Some(&21));
    assert_eq!(world.dues("new"), [25]);
    assert_eq!(world.dues("tick"), (1..=30).collect::<Vec<_>>());
}

#[test]
fn an_at_that_is_created_and_due_while_the_leader_is_cut_off_runs_late() {
    let mut world = World::new(1, 0);
    let until = world.time + 22_000;
    for node in &mut world.nodes {
        (node.cannot_reach_api_until, node.cannot_hear_api_until) = (until, until);
    }
    world.apply(once("settle", 5));
    world.run_until(40_000);
    assert_eq!(world.dues("settle"), [5]);
}

#[test]
fn runs_wait_until_the_leader_knows_its_endpoints() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        misfire_after: Some(2000),
        ..every("tick", 1)
    });
    world.are_pods_unlisted = true;
    world.run_until(45_000);
    world.are_pods_unlisted = false;
    world.notify_watches();
    world.run_until(50_500);
    assert_eq!(world.dues("tick"), (1..=50).collect::<Vec<_>>());
}
