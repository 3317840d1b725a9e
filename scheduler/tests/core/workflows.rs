//! Passes of workflows.

use xxl_scheduler::*;

use crate::world::*;

fn with_params(template: &str, step: Step) -> Step {
    Step {
        params: Some(template.into()),
        is_template: true,
        ..step
    }
}

fn for_each(items: &str, parallelism: Option<u16>, step: Step) -> Step {
    Step {
        for_each: Some(items.into()),
        parallelism,
        ..with_params("{{ item }}", step)
    }
}

/// Each step has a job, whose output is its params. It fails if those are `fail`.
fn set_up(mut world: World, steps: Vec<Step>) -> World {
    for step in &steps {
        world.apply(job(&step.job));
    }
    world.handler = Box::new(|start| match &*start.order.params {
        "fail" => (100, Some(Phase::Failed)),
        _ => (100, Some(Phase::Succeeded)),
    });
    world.apply(workflow("nightly", steps));
    world
}

fn run_pass(world: &mut World, resumes: Option<&Name>) -> Name {
    let name = world.ask_for_pass("nightly", resumes.cloned());
    world.run_for(120_000);
    name
}

/// `step Phase/Reason`
fn steps_of(world: &World, pass: &Name) -> Vec<String> {
    let show = |step: &StepView| format!("{} {}/{}", step.name, step.phase.name(), step.reason);
    let steps = world.api.passes[pass].steps.iter();
    steps
        .map(|step| show(step).trim_end_matches('/').to_owned())
        .collect()
}

fn params_of(world: &World, job: &str) -> Vec<String> {
    let starts = world.starts_of(job).into_iter();
    starts.map(|start| start.order.params.to_string()).collect()
}

fn most_at_once(world: &World, job: &str) -> usize {
    let starts = world.starts_of(job);
    let beside = |one: &&Start| {
        let is_open = |other: &&&Start| other.at <= one.at && other.ended > Some(one.at);
        starts.iter().filter(is_open).count()
    };
    starts.iter().map(beside).max().unwrap()
}

#[test]
fn a_join_starts_once_with_the_outputs_of_both_sides() {
    let template = "{{ steps.left.output }} {{ steps.right.json.n }} {{ date }}";
    let steps = vec![
        with_params(template, step("join", &["left", "right"])),
        with_params("{{ inputs.tag }}\r\n", step("left", &[])),
        with_params(r#"{"n": 7}"#, step("right", &[])),
    ];
    for (sidecars, stock) in [(1, 0), (0, 1)] {
        let mut world = set_up(World::new(sidecars, stock), steps.clone());
        let pass = run_pass(&mut world, None);
        assert_eq!(params_of(&world, "join"), ["asked-0 7 2027-01-04"]);
        assert_eq!(world.api.passes[&pass].phase, Phase::Succeeded);
    }
}

#[test]
fn a_failure_cuts_off_what_follows_and_starts_what_is_for_it() {
    let on = |run_on, step| Step { run_on, ..step };
    let steps = vec![
        with_params("fail", step("load", &[])),
        step("report", &["load"]),
        on(RunOn::Failure, step("undo", &["report"])),
        on(RunOn::Always, step("tidy", &["report"])),
        on(RunOn::Failure, step("page", &["tidy"])),
        Step {
            condition: Some("steps.undo.phase == 'Failed'".into()),
            ..step("escalate", &["undo"])
        },
        step("close", &["escalate"]),
    ];
    let mut world = set_up(World::new(1, 0), steps);
    let pass = run_pass(&mut world, None);
    let expected = [
        "load Failed/Failed",
        "report Skipped/UpstreamFailed",
        "undo Succeeded",
        "tidy Succeeded",
        "page Skipped/NoFailure",
        "escalate Skipped/ConditionFalse",
        "close Succeeded",
    ];
    assert_eq!(steps_of(&world, &pass), expected);
    assert!(
        world.api.passes[&pass]
            .message
            .starts_with("step \"load\" failed")
    );
}

#[test]
fn items_keep_to_their_parallelism_and_to_one_for_each_stock_endpoint() {
    for (sidecars, stock, parallelism, most) in
        [(1, 0, Some(4), 4), (1, 0, None, 20), (0, 3, Some(10), 3)]
    {
        let steps = vec![for_each("range(20)", parallelism, step("load", &[]))];
        let mut world = set_up(World::new(sidecars, stock), steps);
        run_pass(&mut world, None);
        assert_eq!(
            (world.starts.len(), most_at_once(&world, "load")),
            (20, most)
        );
    }
}

#[test]
fn a_resume_runs_only_what_failed_and_can_be_made_once() {
    let steps = vec![
        with_params(r#"["a", "fail", "c"]"#, step("split", &[])),
        for_each("steps.split.json", None, step("load", &["split"])),
        with_params(
            "{{ steps.load.output | join('+') }} {{ time }}",
            step("join", &["load"]),
        ),
    ];
    let mut world = set_up(World::new(1, 0), steps);
    world.edit("load", |job| job.retry = retrying(1, 10));
    let failed = run_pass(&mut world, None);
    world.takes(10, Phase::Succeeded);
    let resumed = run_pass(&mut world, Some(&failed));
    let again = run_pass(&mut world, Some(&failed));
    assert_eq!(params_of(&world, "load")[3..], ["fail", "fail"]);
    assert_eq!(params_of(&world, "join"), ["a+fail+c 2027-01-04T00:00:00Z"]);
    assert_eq!(
        steps_of(&world, &resumed),
        [
            "split Succeeded/Resumed",
            "load Succeeded",
            "join Succeeded"
        ]
    );
    assert_eq!(world.api.passes[&again].reason, "CannotResume");
}

#[test]
fn an_output_that_cannot_be_used_is_an_error_that_names_its_step() {
    for (output, failed, reason) in [
        ("not JSON".to_owned(), "load", "OutputNotJson"),
        (format!("{:?}", [0; 1001]), "load", "TooManyItems"),
        (
            "x".repeat(limits::OUTPUT_BYTES + 1),
            "split",
            "OutputTooLong",
        ),
    ] {
        let steps = vec![
            step("split", &[]),
            for_each("steps.split.json", None, step("load", &["split"])),
        ];
        let mut world = set_up(World::new(1, 0), steps);
        world.output = Box::new(move |_| output.clone());
        let pass = run_pass(&mut world, None);
        assert!(steps_of(&world, &pass).contains(&format!("{failed} Failed/{reason}")));
        assert!(
            world.api.passes[&pass]
                .message
                .contains(&format!("step {failed:?}"))
        );
        assert!(world.starts_of("load").is_empty());
    }
}

#[test]
fn a_stock_success_without_a_message_is_no_output() {
    let reader = with_params("{{ steps.first.output }}", step("last", &["first"]));
    let mut world = set_up(World::new(0, 1), vec![step("first", &[]), reader]);
    let pass = run_pass(&mut world, None);
    assert_eq!(
        steps_of(&world, &pass),
        ["first Failed/OutputLost", "last Skipped/UpstreamFailed"]
    );
}

#[test]
fn a_job_without_a_schedule_has_the_date_of_its_pass_in_its_own_template() {
    let mut world = set_up(World::new(1, 0), vec![step("load", &[])]);
    world.edit("load", |job| {
        (job.params, job.is_template) = ("{{ date }}".into(), true);
    });
    world.edit("workflow/nightly", |workflow| {
        let plan = std::sync::Arc::make_mut(workflow.plan.as_mut().unwrap());
        plan.zone = time_zone("America/New_York").ok();
    });
    run_pass(&mut world, None);
    assert_eq!(params_of(&world, "load"), ["2027-01-03"]);
}

#[test]
fn nothing_starts_while_a_step_counts_workdays_without_a_calendar() {
    let template = "{{ inputs.tag }} {{ date | shift(days=(1), workdays=-1) }}";
    let last = with_params(template, step("last", &["first"]));
    let mut world = set_up(World::new(1, 0), vec![step("first", &[]), last]);
    let pass = world.ask_for_pass("nightly", None);
    world.run_for(limits::REQUEST_PATIENCE + 10_000);
    assert_eq!(world.api.passes[&pass].reason, "InvalidTemplate");
    assert!(world.starts.is_empty());
}

#[test]
fn nothing_starts_while_the_job_of_any_step_is_missing_or_not_open_to_it() {
    let abroad = Step {
        namespace: Some("treasury".into()),
        ..step("rates", &["first"])
    };
    let mut world = set_up(World::new(1, 0), vec![step("first", &[]), abroad]);
    world.delete("rates");
    world.apply(Job {
        key: key("theirs"),
        namespace: "treasury".into(),
        ..job("rates")
    });
    let pass = world.ask_for_pass("nightly", None);
    world.run_for(limits::REQUEST_PATIENCE + 10_000);
    assert_eq!(world.api.passes[&pass].reason, "NotAllowed");
    assert!(world.starts.is_empty());

    world.edit("theirs", |job| job.allow_from = ["shop".into()].into());
    run_pass(&mut world, None);
    assert_eq!(world.starts.len(), 2);
}

#[test]
fn a_stop_kills_what_runs_and_starts_nothing_more() {
    let always = Step {
        run_on: RunOn::Always,
        ..step("tidy", &["load"])
    };
    let mut world = set_up(World::new(1, 0), vec![step("load", &[]), always]);
    world.takes(HOUR, Phase::Succeeded);
    let pass = world.ask_for_pass("nightly", None);
    world.run_for(1000);
    world.set_stop(&pass, true);
    world.run_for(5000);
    assert_eq!(
        steps_of(&world, &pass),
        ["load Failed/Killed", "tidy Skipped/Stopped"]
    );
    assert!(world.starts[0].ended.is_some());
}

#[test]
fn a_stop_cannot_be_taken_back() {
    let steps = vec![step("load", &[]), step("close", &["load"])];
    let mut world = set_up(World::new(0, 1), steps);
    world.executors[0].ignores_kills = true;
    world.takes(5000, Phase::Succeeded);
    let pass = world.ask_for_pass("nightly", None);
    world.run_for(1000);
    world.set_stop(&pass, true);
    world.run_for(1000);
    world.set_stop(&pass, false);
    world.run_for(60_000);
    assert_eq!(world.api.passes[&pass].reason, "Stopped");
}

#[test]
fn a_pass_keeps_its_steps_through_an_edit_and_a_new_leader_and_starts_no_children() {
    let last = with_params("{{ steps.first.output }}", step("last", &["middle"]));
    let steps = vec![
        with_params("kept", step("first", &[])),
        step("middle", &["first"]),
        last,
    ];
    let mut world = set_up(World::new(1, 0), steps);
    world.apply(job("child"));
    world.edit("first", |job| job.children = ["child".into()].into());
    world.takes(5000, Phase::Succeeded);
    world.ask_for_pass("nightly", None);
    world.run_for(7000);
    world.apply(workflow("nightly", vec![step("child", &[])]));
    world.crash_leader();
    world.run_for(60_000);
    let jobs: Vec<_> = world.starts.iter().map(|start| &*start.job).collect();
    assert_eq!(
        (jobs, params_of(&world, "last")),
        (vec!["first", "middle", "last"], vec!["kept".to_owned()])
    );
}

#[test]
fn a_step_whose_output_nobody_reads_costs_one_commit() {
    let names: Vec<_> = (0..50).map(|number| format!("s{number}")).collect();
    let mut steps = vec![step("s0", &[])];
    steps.extend(names.windows(2).map(|pair| step(&pair[1], &[&pair[0]])));
    let mut world = set_up(World::new(1, 0), steps);
    world.takes(1, Phase::Succeeded);
    run_pass(&mut world, None);
    let (first, last) = (world.starts[0].at, world.starts[49].at);
    let commits = world
        .api
        .commits
        .iter()
        .filter(|(time, _)| (first..last).contains(time));
    assert!(commits.count() <= 52);
}

#[test]
fn a_graph_that_cannot_run_is_refused_by_the_name_of_a_step() {
    for (steps, problem) in [
        (
            vec![step("a", &["b"]), step("b", &["a"])],
            "they form a cycle, a after b after a",
        ),
        (
            vec![step("a", &["x"])],
            "step \"a\": after: there is no step \"x\"",
        ),
        (
            vec![step("a", &[]), step("a", &[])],
            "another step has it too",
        ),
        (
            vec![
                step("a", &[]),
                with_params("{{ steps.a.output }}", step("b", &[])),
            ],
            "add it to `after`",
        ),
        (
            vec![with_params("{{ item }}", step("a", &[]))],
            "with forEach has an item",
        ),
        (
            vec![with_params("{{ inputs.x }}", step("a", &[]))],
            "spec.inputs has no \"x\"",
        ),
        (
            vec![with_params(
                "{{ inputs }}\n{{ date | shift(workday=-1) }}",
                step("a", &[]),
            )],
            "shift has months, days, workdays, hours, minutes, and no \"workday\"",
        ),
    ] {
        let error = Graph::new(steps, &Inputs::new()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
