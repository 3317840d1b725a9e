//! When jobs fire: schedules, edits, misfires and changes of leader.

use std::sync::Arc;

use jiff::civil::{Weekday, date};
use xxl_scheduler::*;

use crate::world::*;

#[test]
fn fires_each_second_on_time_with_few_commits() {
    let mut world = World::new(2, 0);
    world.apply(every("tick", 1));
    world.run_until(30_500);
    assert_eq!(world.dues("tick"), (1..=30).collect::<Vec<_>>());
    assert!(
        world
            .starts
            .iter()
            .all(|start| start.order.sent == start.order.due.wall())
    );
    assert!(
        world.api.commits[1..]
            .windows(6)
            .all(|six| six[5].0 - six[0].0 >= 990)
    );
}

#[test]
fn nothing_is_committed_while_nothing_is_due() {
    let mut world = World::new(1, 0);
    (0..1000).for_each(|number| world.apply(cron(&format!("job-{number}"), "0 0 2 * * ?")));
    world.run_until(2000);
    let commits = world.api.commits.len();
    world.run_until(120_000);
    assert_eq!(world.api.commits.len(), commits);
}

#[test]
fn a_crash_loses_no_second_and_firing_resumes_within_five() {
    for crash_at in (5000..6000).step_by(50) {
        let mut world = World::new(2, 0);
        world.apply(every("tick", 1));
        world.run_until(crash_at);
        world.crash_leader();
        world.run_until(20_500);
        assert_eq!(
            world.dues("tick"),
            (1..=20).collect::<Vec<_>>(),
            "crash at {crash_at}"
        );
        let resumed = world
            .starts
            .iter()
            .find(|start| start.at > T0.wall() + crash_at + 50)
            .unwrap();
        assert!(
            resumed.at - (T0.wall() + crash_at) < 5000,
            "crash at {crash_at}"
        );
    }
}

#[test]
fn a_hand_over_takes_under_a_second_and_leaves_no_doubt() {
    for stop_at in (5000..6000).step_by(50) {
        let mut world = World::new(0, 1);
        world.apply(every("tick", 1));
        world.run_until(stop_at);
        world.stop_gracefully(world.leader().unwrap());
        world.run_until(stop_at + 300);
        assert!(world.leader().is_some());
        world.run_until(10_500);
        assert_eq!(
            world.dues("tick"),
            (1..=10).collect::<Vec<_>>(),
            "stop at {stop_at}"
        );
        assert!(
            world
                .starts
                .iter()
                .all(|start| start.at - start.order.due.wall() < 1000)
        );
    }
}

#[test]
fn a_week_down_resumes_at_once_and_reports_one_gap() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 1));
    world.run_until(3500);
    world.outage(7 * DAY, |_| {});
    world.run_until(7 * DAY + 20_500);
    let gaps: Vec<_> = world
        .outcomes("tick")
        .into_iter()
        .filter(|outcome| outcome.phase == Phase::Missed)
        .collect();
    let [gap] = gaps[..] else { panic!("{gaps:?}") };
    assert_eq!(gap.due, T0 + 4);
    assert_eq!(
        world.dues("tick")[3..],
        (gap.until - T0 + 1..=7 * DAY / 1000 + 20).collect::<Vec<_>>()
    );
    assert!(world.starts[3].at < T0.wall() + 7 * DAY + 5000);
}

#[test]
fn misfire_strategies_run_none_the_latest_or_the_latest_hundred() {
    for (misfire, expected) in [
        (Misfire::DoNothing, 151..151),
        (Misfire::FireOnceNow, 150..151),
        (Misfire::FireAll, 51..151),
    ] {
        let mut world = World::new(1, 0);
        world.apply(Job {
            misfire,
            misfire_after: Some(30_000),
            ..every("hourly", 3600)
        });
        world.run_until(3000);
        world.outage(150 * HOUR + 600_000, |_| {});
        world.run_until(150 * HOUR + 700_000);
        assert_eq!(
            world.dues("hourly"),
            expected.clone().map(|hour| hour * 3600).collect::<Vec<_>>()
        );
        let gap = world.outcomes("hourly")[0];
        assert_eq!(
            (gap.phase, i64::from(gap.count)),
            (Phase::Missed, expected.start - 1)
        );
    }
}

#[test]
fn moving_a_daily_job_to_a_time_just_past_fires_nothing() {
    for during_outage in [false, true] {
        let mut world = World::empty(1);
        world.add_executor(EXECUTOR, true);
        world.run_until(14 * HOUR - 10_000);
        (0..2).for_each(|_| world.add_node(0));
        let daily = |expression| Job {
            misfire: Misfire::FireOnceNow,
            ..cron("daily", expression)
        };
        world.apply(daily("0 0 14 * * ?"));
        world.run_until(15 * HOUR);
        if during_outage {
            world.outage(15 * HOUR + 1000, |world| {
                world.apply(daily("0 30 14 * * ?"))
            });
        } else {
            world.apply(daily("0 30 14 * * ?"));
            world.run_until(15 * HOUR + 100);
            world.crash_leader();
        }
        world.run_until(15 * HOUR + 60_000);
        assert_eq!(
            (world.dues("daily"), world.endings("daily")),
            (vec![14 * 3600], vec!["Succeeded".to_owned()])
        );
        let next =
            world.as_leader(|engine, now| engine.summary(now, key("daily")).unwrap().next_fire);
        assert_eq!(next, Some(T0 + 38 * 3600 + 1800));
    }
}

#[test]
fn suspending_and_deleting_stop_even_a_planned_second_and_resuming_fires_no_past() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 1));
    world.run_until(2900);
    world.edit("tick", |job| job.suspended = true);
    world.run_until(8100);
    world.edit("tick", |job| job.suspended = false);
    world.run_until(10_900);
    world.delete("tick");
    world.run_until(15_000);
    assert_eq!(world.dues("tick"), [1, 2, 9, 10]);
}

#[test]
fn a_suspension_that_no_leader_saw_fires_nothing_and_is_reported() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 10));
    world.run_until(5000);
    world.outage(22_000, |world| {
        [true, false]
            .into_iter()
            .for_each(|suspended| world.edit("tick", |job| job.suspended = suspended))
    });
    world.run_until(31_000);
    assert_eq!(
        (world.dues("tick"), world.endings("tick")),
        (
            vec![30],
            vec!["Missed/ChangedDuringOutage".into(), "Succeeded".into()]
        )
    );
}

#[test]
fn bounds_and_jitter_shape_a_schedule() {
    let mut world = World::new(1, 0);
    let rate = |every| schedule(Cadence::Rate(every));
    world.apply(scheduled(
        "bounded",
        Schedule {
            not_before: Some(T0 + 7),
            not_after: Some(T0 + 17),
            ..rate(5)
        },
    ));
    world.apply(scheduled(
        "jittered",
        Schedule {
            offset: 4,
            ..rate(10)
        },
    ));
    world.apply(once("once", 12));
    world.run_until(21_000);
    world.crash_leader();
    world.run_until(35_000);
    assert_eq!(
        (world.dues("bounded"), world.dues("once")),
        (vec![7, 12, 17], vec![12])
    );
    assert_eq!(world.dues("jittered"), [10, 20, 30]);
    assert_eq!(
        [0, 2].map(|run| world.start_seconds("jittered")[run]),
        [14, 34]
    );
}

#[test]
fn jitter_is_stable_and_within_its_bound() {
    let offset = |job: &str| share_of_jitter(20_000, job);
    let offsets: std::collections::BTreeSet<_> = (0..300)
        .map(|number| offset(&format!("shop/{number}")))
        .collect();
    assert_eq!(offsets, (0..=20).collect());
    // The low 64 bits of the name's MD5, modulo 21. Other values would move every such job at an
    // upgrade.
    assert_eq!(
        ["shop/settle", "shop/report", "bank/settle"].map(offset),
        [12, 18, 17]
    );
}

#[test]
fn a_fixed_delay_counts_from_the_end_and_survives_the_death_of_every_executor() {
    let mut world = World::new(0, 1);
    world.takes(1500, Phase::Succeeded);
    world.apply(scheduled("poll", schedule(Cadence::Delay(3))));
    world.run_until(11_500);
    assert_eq!(world.start_seconds("poll"), [1, 6, 11]);
    world.kill_executor(0);
    world.crash_leader();
    world.run_until(100_000);
    world.executors[0].is_up = true;
    world.run_until(180_000);
    assert_eq!(world.endings("poll")[2], "Unconfirmed/NoResult");
    assert_eq!(world.endings("poll").last().unwrap(), "Succeeded");
}

#[test]
fn a_calendar_skips_days_off_keeps_make_up_days_and_expires_loudly() {
    let calendar = Calendar {
        weekdays: vec![
            Weekday::Monday,
            Weekday::Tuesday,
            Weekday::Thursday,
            Weekday::Friday,
        ],
        exclude: [date(2027, 1, 5)].into(),
        include: [date(2027, 1, 6)].into(),
        valid_through: Some(date(2027, 1, 6)),
    };
    let mut world = World::new(1, 0);
    world.apply(scheduled(
        "settle",
        Schedule {
            calendar: Some(Arc::new(calendar)),
            not_before: Some(T0 + 10),
            ..schedule(Cadence::Rate(86_400))
        },
    ));
    for day in 0..4 {
        world.run_until(day * DAY + 15_000);
        world.outage((day + 1) * DAY, |_| {});
    }
    assert_eq!(
        world.endings("settle"),
        [
            "Succeeded",
            "Skipped/Calendar",
            "Succeeded",
            "Missed/CalendarExpired"
        ]
    );
}

#[test]
fn a_suspended_executor_skips_due_times_and_holds_requests() {
    let mut world = World::new(1, 0);
    world.suspend_executors(true);
    world.apply(every("tick", 2));
    world.apply(job("manual"));
    world.request("manual", |_| {});
    world.run_until(5000);
    assert!(world.starts.is_empty());
    world.suspend_executors(false);
    world.run_until(7000);
    assert_eq!(
        world.endings("tick"),
        [
            "Skipped/ExecutorSuspended",
            "Skipped/ExecutorSuspended",
            "Succeeded"
        ]
    );
    assert_eq!(world.start_seconds("manual"), [5]);
}

#[test]
fn a_replica_with_a_wrong_clock_does_not_lead() {
    let mut world = World::empty(1);
    world.add_node(11_000);
    world.run_until(20_000);
    assert_eq!(world.leader(), None);
    world.add_node(9000);
    world.run_until(21_000);
    assert_eq!(world.leader(), Some(1));
}

#[test]
fn a_deleted_ledger_costs_a_live_leader_nothing_and_otherwise_is_reported() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 1));
    world.run_until(3500);
    world.api.ledger = None;
    world.run_until(8500);
    assert_eq!(
        (world.dues("tick"), world.ledger_losses.len()),
        ((1..=8).collect(), 0)
    );
    world.outage(20_000, |world| world.api.ledger = None);
    world.run_until(37_500);
    assert_eq!(
        (&world.dues("tick")[8..], world.ledger_losses.len()),
        (&[35, 36, 37][..], 1)
    );
}

#[test]
fn with_the_lease_and_the_ledger_gone_a_slower_clock_repeats_nothing() {
    let mut world = World::empty(1);
    world.add_executor(EXECUTOR, true);
    world.add_node(9000);
    world.apply(every("tick", 1));
    world.run_until(5500);
    world.crash(0);
    (world.api.lease, world.api.ledger) = (None, None);
    world.add_node(-9000);
    world.run_until(40_000);
    let dues = world.dues("tick");
    assert!(dues.is_sorted_by(|a, b| a < b), "{dues:?}");
    assert_eq!(dues.last(), Some(&30));
}

#[test]
fn registrations_outlive_a_leader_cost_no_commit_per_beat_and_expire() {
    let mut world = World::new(1, 0);
    let beat = |world: &mut World| {
        assert!(world.as_leader(|engine, now| engine.register(
            now,
            &EXECUTOR.into(),
            "http://vm:9999/"
        )))
    };
    let count =
        |world: &mut World| world.as_leader(|engine, _| engine.registered(EXECUTOR).count());
    beat(&mut world);
    world.run_until(1000);
    world.crash_leader();
    world.run_until(30_000);
    let commits = world.api.commits.len();
    assert_eq!(count(&mut world), 1);
    beat(&mut world);
    world.run_until(119_000);
    assert_eq!((count(&mut world), world.api.commits.len()), (1, commits));
    world.run_until(122_000);
    assert_eq!(count(&mut world), 0);
}

#[test]
fn the_due_times_of_a_job_that_was_suspended_during_an_outage_are_reported() {
    let mut world = World::new(1, 0);
    world.apply(every("tick", 1));
    world.run_until(3200);
    world.crash_leader();
    world.run_until(5500);
    world.edit("tick", |job| job.suspended = true);
    world.run_until(12_000);
    assert_eq!(world.dues("tick"), [1, 2, 3]);
    let gap = *world.outcomes("tick").last().unwrap();
    assert_eq!(
        (&*gap.reason, gap.due - T0, gap.until - T0 >= 5),
        ("ChangedDuringOutage", 4, true)
    );
}

#[test]
fn an_edit_keeps_a_due_time_that_waits_out_its_jitter() {
    let jittered = |not_after| {
        scheduled(
            "spread",
            Schedule {
                offset: 6,
                not_after,
                ..schedule(Cadence::Rate(10))
            },
        )
    };
    let mut world = World::new(1, 0);
    world.apply(jittered(None));
    world.run_until(12_000);
    world.edit("spread", |job| {
        job.schedule = jittered(Some(T0 + 25)).schedule
    });
    world.run_until(40_000);
    assert_eq!(
        (world.dues("spread"), world.start_seconds("spread")),
        (vec![10, 20], vec![16, 26])
    );
}
