use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use xxl_crds::{XxlCalendar, XxlClaim, XxlExecutor, XxlJob, XxlWorkflowRun};

use super::{Discovered, Need, Pod, StatusQueue, Subject};
use crate::core::testing::{EXECUTOR, Stage, TOKEN};

/// Why the job is not scheduled, or nothing.
fn problem(stage: &Stage, job: &str) -> &'static str {
    let state = stage.core.read();
    let record = state.index.job_named("shop", job).unwrap();
    assert_eq!(record.job.as_ref().unwrap().ready, record.problem.is_none());
    record.problem.as_ref().map_or("", |problem| problem.reason)
}

#[test]
fn a_job_follows_the_objects_that_it_names_in_any_order() {
    let mut stage = Stage::standby();
    stage.job(
        "settle",
        json!({"executor": "bank", "schedule": {"cron": "0 0 2 * * ?", "calendar": "days"}}),
    );
    assert_eq!(problem(&stage, "settle"), "ExecutorNotFound");
    let executor =
        stage.apply::<XxlExecutor>("bank", json!({"spec": {"timeZone": "Asia/Shanghai"}}));
    assert_eq!(problem(&stage, "settle"), "CalendarNotFound");
    stage.apply::<XxlCalendar>("days", json!({"spec": {"exclude": ["2027-13-01"]}}));
    assert_eq!(problem(&stage, "settle"), "CalendarInvalid");
    stage.apply::<XxlCalendar>("days", json!({"spec": {"exclude": ["2027-10-01"]}}));
    assert_eq!(problem(&stage, "settle"), "");

    let job = stage
        .core
        .read()
        .index
        .job_named("shop", "settle")
        .unwrap()
        .job
        .clone()
        .unwrap();
    assert_eq!(
        job.schedule.as_ref().unwrap().zone.iana_name(),
        Some("Asia/Shanghai")
    );
    stage.remove::<XxlExecutor>(&executor);
    assert_eq!(problem(&stage, "settle"), "ExecutorNotFound");
}

#[test]
fn a_job_id_belongs_to_the_older_job_until_that_goes() {
    let mut stage = Stage::standby();
    let older = stage.job("older", json!({"jobId": 7}));
    stage.job("newer", json!({"jobId": 7}));
    assert_eq!(
        [problem(&stage, "older"), problem(&stage, "newer")],
        ["", "JobIdClash"]
    );
    stage.remove::<XxlJob>(&older);
    assert_eq!(problem(&stage, "newer"), "");
    assert_eq!(
        &*stage
            .core
            .read()
            .index
            .job_with_id(EXECUTOR, 7)
            .unwrap()
            .meta
            .name,
        "newer"
    );
}

#[test]
fn a_cycle_of_children_stops_only_its_members() {
    let mut stage = Stage::standby();
    for (parent, child) in [("outside", "a"), ("a", "b"), ("b", "a")] {
        stage.job(parent, json!({"children": [{"name": child}]}));
    }
    assert_eq!(
        ["outside", "a", "b"].map(|job| problem(&stage, job)),
        ["", "ChildCycle", "ChildCycle"]
    );
    stage.job("b", json!({}));
    assert_eq!(["a", "b"].map(|job| problem(&stage, job)), ["", ""]);
}

#[test]
fn a_job_that_cannot_be_read_keeps_the_id_of_its_open_runs() {
    let mut stage = Stage::standby();
    stage.job("settle", json!({"jobId": 7}));
    stage.job("settle", json!({"route": 5}));
    assert_eq!(problem(&stage, "settle"), "Unreadable");
    assert_eq!(
        stage
            .core
            .read()
            .index
            .job_named("shop", "settle")
            .unwrap()
            .job
            .as_ref()
            .unwrap()
            .wire_id,
        7
    );
}

#[test]
fn both_tokens_of_a_rotation_name_their_executor() {
    let mut stage = Stage::standby();
    let knows = |stage: &Stage, token: &str| {
        stage
            .core
            .read()
            .index
            .callers_with(token.as_bytes())
            .is_some()
    };
    let data =
        json!({"token": ByteString("next\r\n".into()), "previousToken": ByteString(TOKEN.into())});
    let secret = stage.apply::<Secret>("billing-xxl-token", json!({"data": data}));
    assert_eq!(
        ["next", TOKEN, ""].map(|token| knows(&stage, token)),
        [true, true, false]
    );
    stage.remove::<Secret>(&secret);
    assert_eq!(
        ["next", TOKEN].map(|token| knows(&stage, token)),
        [false, false]
    );
}

#[test]
fn a_stale_status_is_queued_once_and_routine_ones_wait() {
    let mut queue = StatusQueue::default();
    for (trigger, need) in [
        (1, Need::Routine),
        (2, Need::Routine),
        (2, Need::Failure),
        (2, Need::Routine),
    ] {
        queue.push(Subject::Trigger(trigger), need);
    }
    assert_eq!(queue.depth(), 2);
    assert_eq!(queue.pop(false), Some((Subject::Trigger(2), Need::Failure)));
    assert_eq!(queue.pop(false), None);
    assert_eq!(queue.pop(true), Some((Subject::Trigger(1), Need::Routine)));
    assert_eq!(queue.pop(true), None);
}

fn stale_jobs(stage: &Stage) -> usize {
    let all = std::iter::from_fn(|| stage.core.next_stale(true));
    all.filter(|(subject, _)| matches!(subject, Subject::Job(_)))
        .count()
}

#[test]
fn a_long_chain_costs_nothing_at_another_jobs_edit_and_little_as_a_cycle() {
    const LINKS: usize = 500;
    let mut stage = Stage::standby();
    let link = |stage: &mut Stage, number: usize, child: usize| {
        stage.job(
            &format!("link-{number}"),
            json!({"children": [{"name": format!("link-{child}")}]}),
        );
    };
    for number in 0..LINKS {
        link(&mut stage, number, number + 1);
    }
    stale_jobs(&stage);
    stage.job("other", json!({}));
    assert_eq!(stale_jobs(&stage), 1);

    link(&mut stage, LINKS, 0);
    assert_eq!(problem(&stage, "link-250"), "ChildCycle");
    let cycle = stage
        .core
        .read()
        .index
        .job_named("shop", "link-7")
        .unwrap()
        .cycle
        .clone();
    assert_eq!(
        cycle.as_deref(),
        Some("link-7 -> link-8 -> … -> link-7, among 501 jobs")
    );
    link(&mut stage, 100, 9999);
    assert_eq!(
        ["link-7", "link-250"].map(|job| problem(&stage, job)),
        ["", ""]
    );
}

#[test]
fn a_pod_concerns_only_the_executors_that_select_it_or_call_its_address() {
    let mut stage = Stage::standby();
    stage.apply::<XxlExecutor>("labelled", json!({"spec": {}}));
    let found = Discovered {
        ips: ["10.0.0.7".parse().unwrap()].into(),
        ..Discovered::default()
    };
    stage.core.set_endpoints(&EXECUTOR.into(), found);
    stage.take_undiscovered();
    for (labels, ip, concerned) in [
        (json!({"app": "web"}), "10.0.0.1", vec![]),
        (
            json!({"xxljob.dev/executor": "labelled"}),
            "10.0.0.2",
            vec!["shop/labelled"],
        ),
        (json!({}), "10.0.0.7", vec![EXECUTOR]),
    ] {
        stage.apply::<Pod>(
            ip,
            json!({"metadata": {"labels": labels}, "status": {"podIP": ip}}),
        );
        assert_eq!(stage.take_undiscovered(), concerned);
    }
}

#[test]
fn the_jobs_of_a_namespace_reach_the_scheduler_only_while_it_is_ours() {
    let mut stage = Stage::standby();
    stage.job("settle", json!({}));
    for (claim, jobs) in [
        (json!({"installation": "other"}), 0),
        (json!({"installation": "xxl-system"}), 1),
        (json!({"installation": "xxl-system", "released": true}), 0),
    ] {
        stage.apply::<XxlClaim>("xxl-operator", json!({"spec": claim}));
        assert_eq!(stage.core.read().replica.engine.load().jobs, jobs);
        assert!(stage.core.next_claims().is_empty());
    }
}

#[test]
fn a_stalled_job_keeps_its_schedule_in_the_zone_that_its_status_shows() {
    let mut stage = Stage::standby();
    let spec = json!({"executor": "gone", "handler": "pay", "schedule": {"cron": "0 0 2 * * ?"}});
    let status = json!({"schedule": "0 0 2 * * ? Asia/Shanghai"});
    stage.apply::<XxlJob>("settle", json!({"spec": spec, "status": status}));
    assert_eq!(problem(&stage, "settle"), "ExecutorNotFound");
    let state = stage.core.read();
    let job = state
        .index
        .job_named("shop", "settle")
        .unwrap()
        .job
        .as_ref()
        .unwrap();
    assert_eq!(
        job.active_schedule().unwrap().zone.iana_name(),
        Some("Asia/Shanghai")
    );
}

#[test]
fn a_resume_outlives_its_ttl_while_the_pass_that_it_resumed_is_there() {
    let ended = |spec: serde_json::Value| {
        let condition = json!({
            "type": "Failed", "status": "True", "reason": "StepFailed", "message": "",
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        });
        json!({"spec": spec, "status": {"phase": "Failed", "conditions": [condition]}})
    };
    let mut stage = Stage::standby();
    let first = stage.apply::<XxlWorkflowRun>("first", ended(json!({"workflow": "nightly"})));
    let resume = json!({"workflow": "nightly", "resumes": "first", "ttl": "1h"});
    stage.apply::<XxlWorkflowRun>("second", ended(resume));
    let expired_after = |stage: &Stage, days: i64| {
        stage.core.update(|state, now| {
            let expired = state.index.next_expired(now.second() + days * 86_400);
            expired.map(|(_, meta)| meta.name.to_string())
        })
    };
    assert_eq!(expired_after(&stage, 0), None);
    stage.remove::<XxlWorkflowRun>(&first);
    assert_eq!(expired_after(&stage, 1).as_deref(), Some("second"));
}
