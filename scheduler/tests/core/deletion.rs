//! Jobs that are deleted during a run, and namespaces that move.

use xxl_scheduler::*;

use crate::world::*;

#[test]
fn a_job_that_is_created_again_waits_for_the_deleted_ones_run_whoever_leads() {
    for (sidecars, leader_dies_at) in [(1, None), (1, Some(2500)), (1, Some(5000)), (0, Some(2500))]
    {
        let mut world = World::new(sidecars, 1 - sidecars);
        world.handler = Box::new(|start| {
            let takes = if start.order.due == T0 + 1 {
                20_000
            } else {
                10
            };
            (takes, Some(Phase::Succeeded))
        });
        world.apply(once("settle", 1));
        if let Some(time) = leader_dies_at {
            world.after(time, World::crash_leader);
        }
        world.run_until(3500);
        world.delete("settle");
        world.apply(Job {
            key: key("settle anew"),
            ..once("settle", 10)
        });
        world.run_until(25_000);
        assert_eq!(world.start_seconds("settle"), [1, 21], "{leader_dies_at:?}");
        assert_eq!(world.endings("settle"), ["Succeeded"; 2]);
        world.run_until(40_000);
        assert_eq!(world.as_leader(|engine, _| engine.load().jobs), 1);
    }
}

#[test]
fn killing_a_job_also_ends_the_run_that_it_inherited_the_name_of() {
    let mut world = World::new(1, 0);
    world.takes(HOUR, Phase::Succeeded);
    let old = Job {
        key: key("old"),
        ..once("settle", 1)
    };
    world.apply(old);
    world.run_until(3000);
    world.delete("old");
    world.apply(job("settle"));
    world.run_until(4000);
    assert!(world.kill("settle"));
    world.run_until(6000);
    assert_eq!(world.endings("settle"), ["Killed/Requested"]);
}

#[test]
fn a_job_from_another_installation_fires_only_once_that_has_surely_stopped() {
    for leader_dies_at in [500, 1000, 20_000, 39_000] {
        let mut world = World::new(1, 0);
        world.after(leader_dies_at, World::crash_leader);
        world.apply(Job {
            taken_over: Some(T0 + limits::MOVE_WAIT),
            ..every("tick", 10)
        });
        let request = world.request("tick", |_| {});
        world.run_until(61_000);
        assert_eq!(world.dues("tick"), [50, 60]);
        let gap = world.endings_of(key("tick"))[0];
        assert_eq!((&*gap.reason, gap.count), ("NamespaceMoved", 4));
        assert_eq!(
            world.final_status(request).unwrap().reason,
            "NamespaceMoved"
        );
    }
}
