//! The ledger as a stored format.

use proptest::prelude::*;
use xxl_scheduler::*;

use crate::world::*;

const FORMAT_1: &[u8] = include_bytes!("../fixtures/ledger-1.bin");

/// At 2.9 s the ledger holds something of every kind.
fn busy_world() -> World {
    let mut world = World::new(1, 1);
    world.handler = Box::new(|start| match (&*start.job, start.order.attempt) {
        ("flaky", 1) => (10, Some(Phase::Failed)),
        ("long", _) => (20_000, Some(Phase::Succeeded)),
        _ => (10, Some(Phase::Succeeded)),
    });
    world.apply(Job { route: Route::First, ..every("tick", 1) });
    world.apply(Job { retry: retrying(1, 10_000), ..once("flaky", 1) });
    world.apply(Job { route: Route::ShardingBroadcast, ..job("long") });
    world.apply(scheduled("poll", schedule(Cadence::Delay(15))));
    world.request("long", |_| {});
    world.as_leader(|engine, now| engine.register(now, &EXECUTOR.into(), "http://vm:9999/"));
    world.run_until(2550);
    world.edit("tick", |job| job.params = "edited".into());
    world.run_until(2900);
    world
}

#[test]
fn format_1_is_read_whole() {
    assert_eq!(inflate(&Ledger::decode(1, FORMAT_1).unwrap().encode()), inflate(FORMAT_1));
}

#[test]
fn a_new_leader_carries_on_from_format_1() {
    let mut world = busy_world();
    world.outage(3000, |world| world.api.ledger.as_mut().unwrap().payload = FORMAT_1.to_vec());
    world.run_until(18_500);
    assert_eq!(world.dues("tick"), (1..=18).collect::<Vec<_>>());
    assert_eq!((world.start_seconds("flaky"), world.start_seconds("poll")), (vec![1, 11], vec![1, 17]));
    assert_eq!(world.as_leader(|engine, _| engine.registered(EXECUTOR).count()), 1);
    assert_eq!(world.as_leader(|engine, now| engine.open_runs(now, |job| &*job.name == "long").len()), 2);
}

#[test]
fn an_added_section_is_skipped_and_a_later_format_refused() {
    let extended = [inflate(FORMAT_1), vec![99, 3, 1, 2, 3]].concat();
    assert_eq!(Ledger::decode(1, &deflate(&extended)).unwrap().open_triggers(), 3);
    assert!(Ledger::decode(2, FORMAT_1).unwrap_err().to_string().contains("format 2"));
}

#[test]
fn ten_thousand_jobs_a_second_fit_with_room_to_spare() {
    let mut world = World::new(2, 0);
    world.takes(700, Phase::Succeeded);
    (0..10_000).for_each(|number| world.apply(every(&format!("job-{number}"), 1)));
    world.run_until(3500);
    assert_eq!(world.starts.len(), 30_000);
    let largest = world.api.commits.iter().map(|(_, bytes)| *bytes).max().unwrap();
    assert!(largest < limits::LEDGER_TIGHT_BYTES, "{largest} bytes");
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
    fn a_damaged_payload_is_refused_or_survives_a_round_trip(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..5)) {
        let mut bytes = inflate(FORMAT_1);
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(ledger) = Ledger::decode(1, &deflate(&bytes)) {
            prop_assert_eq!(Ledger::decode(1, &ledger.encode()).unwrap().open_triggers(), ledger.open_triggers());
        }
    }
}
