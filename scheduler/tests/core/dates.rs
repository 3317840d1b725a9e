//! Business dates: templates, working days and reruns.

use std::sync::Arc;

use jiff::civil::{Weekday, date};
use xxl_scheduler::*;

use crate::world::*;

/// Off from 1 to 7 October 2027, a Friday to a Thursday. Saturday the 9th makes up for it.
fn golden_week() -> Arc<Calendar> {
    Arc::new(Calendar {
        weekdays: Weekday::Monday.cycle_forward().take(5).collect(),
        exclude: (1..=7).map(|day| date(2027, 10, day)).collect(),
        include: [date(2027, 10, 9)].into(),
        valid_through: None,
    })
}

fn in_shanghai(cron: &str) -> Schedule {
    let cadence = Cadence::Cron(Arc::new(cron.parse().unwrap()));
    Schedule {
        calendar: Some(golden_week()),
        ..Schedule::new(cadence, time_zone("Asia/Shanghai").unwrap())
    }
}

fn second(time: &str) -> Second {
    time.parse::<jiff::Timestamp>().unwrap().into()
}

fn days_after(schedule: &Schedule, time: &str, count: usize) -> Vec<String> {
    let local = |due: Second| due.timestamp().to_zoned(schedule.zone.clone());
    let times = schedule.working_times(second(time)).take(count);
    times
        .map(|due| local(due).strftime("%m-%d %H").to_string())
        .collect()
}

#[test]
fn a_workday_counts_from_either_end_of_the_month() {
    for (workday, expected) in [
        (1, ["10-08 02", "11-01 02"]),
        (2, ["10-09 02", "11-02 02"]),
        (-1, ["09-30 02", "10-29 02"]),
    ] {
        let schedule = Schedule {
            workday: Some(workday),
            ..in_shanghai("0 0 2 * * ?")
        };
        assert_eq!(days_after(&schedule, "2027-09-20T00:00:00Z", 2), expected);
    }
}

#[test]
fn a_due_time_on_a_day_off_moves_and_runs_once_there() {
    for (cron, on_day_off, expected) in [
        (
            "0 0 2 1 * ?",
            DayOff::Next,
            ["10-08 02", "11-01 02", "12-01 02"],
        ),
        (
            "0 0 2 5 * ?",
            DayOff::Previous,
            ["09-30 02", "11-05 02", "12-03 02"],
        ),
        (
            "0 0 2 * * ?",
            DayOff::Next,
            ["09-30 02", "10-08 02", "10-09 02"],
        ),
        (
            "0 0 2 * * ?",
            DayOff::Previous,
            ["09-30 02", "10-08 02", "10-09 02"],
        ),
    ] {
        let schedule = Schedule {
            on_day_off,
            ..in_shanghai(cron)
        };
        assert_eq!(days_after(&schedule, "2027-09-29T00:00:00Z", 3), expected);
    }
}

fn rendered(template: &str, due: &str) -> Result<String, String> {
    let mut world = World::new(0, 1);
    let schedule = in_shanghai("0 0 2 * * ?");
    world.apply(Job {
        params: template.into(),
        is_template: true,
        zone: Some(schedule.zone.clone()),
        ..scheduled("settle", schedule)
    });
    world.request("settle", |request| request.due = Some(second(due)));
    world.run_for(5000);
    match world.starts.first() {
        Some(start) => Ok(start.order.params.to_string()),
        None => Err(world.endings("settle").concat()),
    }
}

#[test]
fn a_template_is_rendered_from_the_due_time_in_the_jobs_zone() {
    for (template, expected) in [
        (
            "{{ date }} {{ time }}",
            "2027-10-08 2027-10-08T02:00:00+08:00",
        ),
        (
            "{{ time | shift(workdays=-1) | strftime('%Y%m%d') }}",
            "20270930",
        ),
        ("{{ date | shift(workdays=2) }}", "2027-10-11"),
        (
            "{{ time | shift(months=-1, hours=-3) | strftime('%F %H') }}",
            "2027-09-07 23",
        ),
        (
            "{{ {'日期': date, 'n': [shard, shards, attempt]} | tojson }}",
            r#"{"日期":"2027-10-08","n":[0,1,1]}"#,
        ),
    ] {
        assert_eq!(
            rendered(template, "2027-10-07T18:00:00Z").unwrap(),
            expected
        );
    }
}

#[test]
fn a_retry_after_midnight_has_the_date_of_its_due_time() {
    let mut world = World::new(0, 1);
    world.takes(10, Phase::Failed);
    world.apply(Job {
        params: "{{ date }} {{ attempt }}".into(),
        is_template: true,
        retry: retrying(1, 120_000),
        ..once("settle", 86_399)
    });
    world.run_until(DAY + HOUR);
    let params: Vec<_> = world
        .starts
        .iter()
        .map(|start| &*start.order.params)
        .collect();
    assert_eq!(params, ["2027-01-04 1", "2027-01-04 2"]);
}

#[test]
fn a_bad_template_is_refused_with_its_place() {
    for (template, problem) in [
        ("a\n{{ dat }}", "line 2"),
        ("{{ date | nothing }}", "there is no filter \"nothing\""),
        ("{{ date ", "line 1"),
        ("{{ time | shift(workdays=1) }}", "calendar"),
        ("{{ time | shift(weeks=1) }}", "weeks"),
        ("{{ steps.a.output }}", "only a workflow"),
    ] {
        let error = check_job_template(template, false).unwrap_err().message;
        assert!(error.contains(problem), "{template}: {error}");
    }
}

/// A test's thread has the stack that the operator's have.
#[test]
fn no_template_takes_unbounded_time_memory_or_stack() {
    let doubling = "{% set a = a ~ a %}".repeat(60);
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".to_owned(),
        "{% for a in range(900) %}{{ 'x' * 900 }}{% endfor %}".to_owned(),
        "{{ 'x' * 99999999999 }}".to_owned(),
        format!("{{% set a = date %}}{doubling}{{{{ a }}}}"),
        format!("{{{{ {}1{} }}}}", "[".repeat(900), "]".repeat(900)),
        format!("{{{{ {}dat }}}}", "1+".repeat(990)),
        format!("{{{{ dat{} }}}}", "|trim".repeat(990)),
    ] {
        assert!(check_job_template(&template, false).is_err(), "{template}");
        assert_eq!(
            rendered(&template, "2027-01-01T00:00:00Z").unwrap_err(),
            "Failed/TemplateError"
        );
    }
}

#[test]
fn a_rerun_of_one_shard_keeps_its_total_and_starts_no_children() {
    let mut world = World::new(2, 0);
    world.apply(job("child"));
    world.apply(Job {
        route: Route::ShardingBroadcast,
        children: ["child".into()].into(),
        ..job("settle")
    });
    world.request("settle", |request| {
        (request.due, request.shard, request.shards) = (Some(T0 - 60), Some(3), Some(5));
    });
    world.run_for(5000);
    let places: Vec<_> = world
        .starts
        .iter()
        .map(|start| (start.order.due, start.order.shard, start.order.shards))
        .collect();
    assert_eq!(places, [(T0 - 60, 3, 5)]);
}

#[test]
fn a_shard_that_does_not_exist_is_refused_once() {
    for (route, shard, shards) in [(Route::ShardingBroadcast, 5, 5), (Route::First, 0, 3)] {
        let mut world = World::new(2, 0);
        world.apply(Job {
            route,
            retry: retrying(3, 10),
            ..job("settle")
        });
        world.request("settle", |request| {
            (request.shard, request.shards) = (Some(shard), Some(shards));
        });
        world.run_for(5000);
        let ends = world.records.iter().map(|record| &record.outcome);
        let reasons: Vec<_> = ends.map(|outcome| &*outcome.reason).collect();
        assert_eq!(reasons, ["InvalidShard"]);
    }
}

#[test]
fn a_child_without_a_schedule_has_its_date_in_the_zone_of_its_parent() {
    let mut world = World::new(1, 0);
    world.apply(Job {
        params: "{{ date }}".into(),
        is_template: true,
        ..job("grandchild")
    });
    world.apply(Job {
        children: ["grandchild".into()].into(),
        ..job("child")
    });
    let schedule = in_shanghai("0 0 2 * * ?");
    world.apply(Job {
        children: ["child".into()].into(),
        zone: Some(schedule.zone.clone()),
        ..scheduled("settle", schedule)
    });
    world.run_until(19 * HOUR);
    world.request("grandchild", |request| request.due = Some(T0 + 18 * 3600));
    world.run_for(5000);
    let starts = world.starts_of("grandchild");
    let dates: Vec<_> = starts.iter().map(|start| &*start.order.params).collect();
    assert_eq!(dates, ["2027-01-05"; 2]);
}
