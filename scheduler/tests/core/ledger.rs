//! The ledger as a stored format.

use proptest::prelude::*;
use xxl_scheduler::*;

use crate::world::*;

const FORMAT_1: &[u8] = include_bytes!("../fixtures/ledger-1.bin");
const FORMAT_1_WITH_EXTRAS: &[u8] = include_bytes!("../fixtures/ledger-1-extras.bin");
const FORMAT_2: &[u8] = include_bytes!("../fixtures/ledger-2.bin");
const FORMAT_2_WITH_BATCHES: &[u8] = include_bytes!("../fixtures/ledger-2-batches.bin");

fn store(world: &mut World, format: u32, payload: &[u8]) {
    let ledger = world.api.ledger.as_mut().unwrap();
    (ledger.format, ledger.payload) = (format, payload.to_vec());
}

/// At 2.9 s the ledger holds something of every kind.
fn busy_world() -> World {
    let mut world = World::new(1, 1);
    world.handler = Box::new(|start| match (&*start.job, start.order.attempt) {
        ("flaky", 1) => (10, Some(Phase::Failed)),
        ("long", _) => (20_000, Some(Phase::Succeeded)),
        _ => (10, Some(Phase::Succeeded)),
    });
    world.apply(Job {
        route: Route::First,
        ..every("tick", 1)
    });
    world.apply(Job {
        retry: retrying(1, 10_000),
        ..once("flaky", 1)
    });
    world.apply(Job {
        route: Route::ShardingBroadcast,
        ..job("long")
    });
    world.apply(scheduled("poll", schedule(Cadence::Delay(15))));
    world.request("long", |_| {});
    world.as_leader(|engine, now| engine.register(now, &EXECUTOR.into(), "http://vm:9999/"));
    world.run_until(2550);
    world.edit("tick", |job| job.params = "edited".into());
    world.run_until(2900);
    world
}

#[test]
fn format_2_keeps_all_that_format_1_had() {
    for payload in [FORMAT_1, FORMAT_1_WITH_EXTRAS] {
        let read = Ledger::decode(1, payload).unwrap();
        let migrated = Ledger::decode(2, &read.encode()).unwrap();
        let sorted = |ledger: &Ledger| {
            let mut lines: Vec<_> = format!("{ledger:#?}").lines().map(String::from).collect();
            lines.sort();
            lines
        };
        assert_eq!(sorted(&migrated), sorted(&read));
    }
}

/// At 20.5 s the ledger holds a backlog, a backfill, a waiting child and a deleted job's run.
fn world_of_format_2() -> World {
    let mut world = World::new(1, 0);
    world.handler = Box::new(|start| {
        let is_slow = &*start.job != "parent" && start.at < T0.wall() + 5000;
        (if is_slow { 30_000 } else { 10 }, Some(Phase::Succeeded))
    });
    world.apply(every("tick", 1));
    world.apply(Job {
        children: Box::new(["child".into()]),
        ..cron("parent", "1,2 0 0 * * ?")
    });
    world.apply(job("child"));
    world.apply(once("gone", 1));
    world.apply(cron("uneven", "0 0,10,15 23 * * ?"));
    world.backfill("uneven", -3600, -1);
    world.run_until(3000);
    world.delete("gone");
    world.run_until(20_500);
    world
}

#[test]
fn a_new_leader_carries_on_from_format_2() {
    let mut world = world_of_format_2();
    assert_eq!(
        inflate(&Ledger::decode(2, FORMAT_2).unwrap().encode()),
        inflate(FORMAT_2)
    );
    world.outage(20_600, |world| store(world, 2, FORMAT_2));
    world.run_until(40_500);
    assert_eq!(world.dues("tick"), (1..=40).collect::<Vec<_>>());
    assert_eq!(world.dues("uneven"), [-3600, -3000, -2700]);
    assert_eq!(world.endings("gone"), ["Succeeded"]);
    let ids = world.starts_of("parent").into_iter().map(|start| start.id);
    let causes = world.outcomes("child").into_iter().map(|child| child.cause);
    assert_eq!(causes.collect::<Vec<_>>(), ids.collect::<Vec<_>>());
}

/// At 5.5 s the ledger holds a pass with an item in a pool, and a due time that owes a success.
fn world_with_batches() -> World {
    let mut world = World::new(1, 0);
    world.handler = Box::new(|start| match &*start.job {
        "load" => (4000, Some(Phase::Succeeded)),
        "settle" => (10, Some(Phase::Failed)),
        _ => (10, Some(Phase::Succeeded)),
    });
    world.api.pools.insert("shop/db".into(), 1);
    world.apply(Job {
        pool: Some("shop/db".into()),
        ..job("load")
    });
    world.apply(job("join"));
    world.apply(Job {
        deadline: Some(10_000),
        ..once("settle", 1)
    });
    let load = Step {
        for_each: Some("[1, 2, 3]".into()),
        ..step("load", &[])
    };
    world.apply(workflow("nightly", vec![load, step("join", &["load"])]));
    world.ask_for_pass("nightly", None);
    world.run_until(5500);
    world
}

#[test]
fn a_new_leader_carries_on_from_the_batches_of_format_2() {
    let mut world = world_with_batches();
    world.outage(5600, |world| store(world, 2, FORMAT_2_WITH_BATCHES));
    world.run_until(30_000);
    let loads = world.starts_of("load");
    assert_eq!(
        loads
            .iter()
            .map(|start| start.order.shard)
            .collect::<Vec<_>>(),
        [0, 1, 2]
    );
    assert!(
        loads
            .windows(2)
            .all(|pair| pair[0].ended <= Some(pair[1].at))
    );
    assert_eq!(world.endings("workflow/nightly"), ["Succeeded"]);
    let late = world.as_leader(|engine, _| engine.late(key("settle")));
    assert_eq!(late.map(|late| late.cause), Some(LateCause::Deadline));
}

#[test]
fn a_new_leader_carries_on_from_format_1() {
    let mut world = busy_world();
    world.outage(3000, |world| store(world, 1, FORMAT_1));
    world.run_until(18_500);
    assert_eq!(world.dues("tick"), (1..=18).collect::<Vec<_>>());
    assert_eq!(
        (world.start_seconds("flaky"), world.start_seconds("poll")),
        (vec![1, 11], vec![1, 17])
    );
    assert_eq!(
        world.as_leader(|engine, _| engine.registered(EXECUTOR).count()),
        1
    );
    assert_eq!(
        world.as_leader(|engine, now| engine.open_runs(now, |job| &*job.name == "long").len()),
        2
    );
}

/// At 70.1 s the ledger holds something in every section that format 1 has gained.
fn world_with_extras() -> World {
    let mut world = World::new(0, 2);
    world.executors[0].ignores_kills = true;
    world.handler = Box::new(|start| {
        (
            if ["stubborn", "split"].contains(&&*start.job) {
                100_000
            } else {
                10
            },
            Some(Phase::Succeeded),
        )
    });
    world.apply(Job {
        route: Route::First,
        ..once("stubborn", 1)
    });
    world.apply(Job {
        route: Route::ShardingBroadcast,
        shards: Some(3),
        params: "day=1".into(),
        ..once("split", 1)
    });
    world.apply(scheduled("poll", schedule(Cadence::Delay(500))));
    world.apply(Job {
        executor: "shop/absent".into(),
        ..once("starved", 5)
    });
    world.apply(Job {
        params: "before".into(),
        ..once("quick", 68)
    });
    world.run_until(2000);
    world.kill("stubborn");
    world.run_until(69_000);
    ["split", "quick"]
        .into_iter()
        .for_each(|job| world.edit(job, |job| job.params = "edited".into()));
    world.apply(once("soon", 70));
    world.run_until(70_100);
    world
}

#[test]
fn a_new_leader_carries_on_from_the_extras_of_format_1() {
    let mut world = world_with_extras();
    world.outage(70_200, |world| store(world, 1, FORMAT_1_WITH_EXTRAS));
    world.run_until(76_000);
    assert_eq!(
        world
            .as_leader(|engine, _| engine.late(key("starved")))
            .map(|late| late.cause),
        Some(LateCause::Waits(Wait::NoEndpoint))
    );
    world.edit("poll", |job| {
        job.schedule = Some(schedule(Cadence::Delay(150)).into())
    });
    world.run_until(220_000);
    assert_eq!(
        world.endings("stubborn"),
        ["Unconfirmed/StopUnproved", "Succeeded"]
    );
    assert_eq!(
        world
            .starts_of("split")
            .iter()
            .map(|start| &*start.order.params)
            .collect::<Vec<_>>(),
        ["day=1"; 3]
    );
    assert_eq!(
        (world.start_seconds("poll"), world.dues("soon")),
        (vec![1, 152], vec![70])
    );
    let replayed = world
        .records
        .iter()
        .find(|record| record.replayed && &*record.job.name == "quick");
    assert_eq!(&**replayed.unwrap().params(), "before");
}

#[test]
fn an_edit_does_not_cut_short_a_rest_that_began_before_the_extras() {
    let mut world = busy_world();
    world.outage(3000, |world| store(world, 1, FORMAT_1));
    world.run_until(9000);
    world.edit("poll", |job| {
        job.schedule = Some(schedule(Cadence::Delay(20)).into())
    });
    world.run_until(25_000);
    assert_eq!(world.start_seconds("poll"), [1, 22]);
}

#[test]
fn it_holds_nothing_that_a_handler_said() {
    let mut world = World::new(1, 0);
    world.takes(10, Phase::Failed);
    world.apply(job("settle"));
    world.request("settle", |_| {});
    for time in (600..3000).step_by(50) {
        world.run_until(time);
        assert!(!String::from_utf8_lossy(&world.stored_ledger()).contains(LAST_WORDS));
    }
    assert_eq!(world.outcomes("settle")[0].text(), LAST_WORDS);
}

#[test]
fn an_added_section_is_carried_through_and_a_later_format_refused() {
    let section = [99, 3, 1, 2, 3];
    let mut world = world_of_format_2();
    let extended = deflate(&[&inflate(FORMAT_2)[..], &section].concat());
    world.outage(20_600, |world| store(world, 2, &extended));
    world.run_until(30_000);
    assert!(world.api.ledger.as_ref().unwrap().stamp.sequence > 0);
    assert!(world.stored_ledger().ends_with(&section));
    let refusal = Ledger::decode(3, FORMAT_2).unwrap_err();
    assert!(refusal.to_string().contains("format 3"));
}

#[test]
fn ten_thousand_jobs_a_second_fit_with_room_to_spare() {
    let mut world = World::new(2, 0);
    world.takes(700, Phase::Succeeded);
    (0..10_000).for_each(|number| {
        world.apply(Job {
            params: format!("account={number}").into(),
            wire_id: key(&number.to_string()).0 as i32 & i32::MAX,
            ..every(&format!("job-{number}"), 1)
        });
    });
    world.run_until(3500);
    assert_eq!(world.starts.len(), 30_000);
    let largest = world
        .api
        .commits
        .iter()
        .map(|(_, bytes)| *bytes)
        .max()
        .unwrap();
    assert!(largest < 168_000, "{largest} bytes");
}

fn inflate(payload: &[u8]) -> Vec<u8> {
    miniz_oxide::inflate::decompress_to_vec_zlib(payload).unwrap()
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_payload_is_refused_or_survives_a_round_trip(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..5), sample in 0..3usize) {
        let (format, payload) = [(1, FORMAT_1), (1, FORMAT_1_WITH_EXTRAS), (2, FORMAT_2)][sample];
        let mut bytes = inflate(payload);
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(ledger) = Ledger::decode(format, &deflate(&bytes)) {
            prop_assert_eq!(Ledger::decode(2, &ledger.encode()).unwrap().open_triggers(), ledger.open_triggers());
        }
    }
}
