//! `workflow run`, `status`, `resume` and `stop`: XxlWorkflowRuns.

mod tree;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use kube::ResourceExt;
use serde_json::json;
use xxl_crds::lookup::checked_name;
use xxl_crds::{PassStatus, XxlWorkflow, XxlWorkflowRun, XxlWorkflowRunSpec};
use xxl_scheduler::{Second, WORKFLOW_PREFIX};

use crate::args::{Output, Pass, Workflow};
use crate::cluster::Cluster;
use crate::follow::Progress;
use crate::output::{as_data, say, table};
use crate::times::typed_time;

/// Long enough to resume a pass after a holiday.
const TTL: &str = "720h";

pub async fn run(cluster: &Cluster, command: Workflow) -> anyhow::Result<()> {
    match command {
        Workflow::Run {
            workflow,
            inputs,
            at,
            wait,
        } => {
            let spec = request(cluster, &workflow, inputs, at.as_deref()).await?;
            let name = cluster
                .create(&spec.workflow.clone(), XxlWorkflowRun::new("", spec))
                .await?;
            conclude(cluster, &name, &workflow, wait).await
        }
        Workflow::Status { pass, format } => {
            let (pass, format) = (find(cluster, &pass).await?, format.chosen()?);
            if as_data(format, &pass)? {
                return Ok(());
            }
            show(cluster, &pass, format == Some(Output::Wide))
        }
        Workflow::Resume { pass, wait } => {
            let pass = find(cluster, &pass).await?;
            let name = resume(cluster, &pass).await?;
            conclude(cluster, &name, &pass.spec.workflow, wait).await
        }
        Workflow::Stop(pass) => stop(cluster, &pass).await,
    }
}

fn shown(pass: &XxlWorkflowRun) -> PassStatus {
    let status = pass.status.as_ref();
    status
        .map(|status| status.shown.clone())
        .unwrap_or_default()
}

async fn request(
    cluster: &Cluster,
    name: &str,
    given: Vec<(String, String)>,
    at: Option<&str>,
) -> anyhow::Result<XxlWorkflowRunSpec> {
    let name = name.trim_start_matches(WORKFLOW_PREFIX);
    let workflow = cluster.get::<XxlWorkflow>(name).await?;
    let mut inputs = BTreeMap::new();
    for (input, text) in given {
        let known: Vec<_> = workflow.spec.inputs.keys().collect();
        ensure!(
            known.contains(&&input),
            "{name} has no input {input:?}; it has {known:?}"
        );
        ensure!(
            inputs.insert(input.clone(), text).is_none(),
            "--input {input} is given twice"
        );
    }
    let due = match at {
        Some(time) => Some(due_time(cluster, &workflow, time).await.context("--at")?),
        None => None,
    };
    Ok(XxlWorkflowRunSpec {
        workflow: workflow.name_any(),
        scheduled_time: due.map(|due| due.to_string()),
        inputs,
        ttl: Some(TTL.into()),
        ..XxlWorkflowRunSpec::default()
    })
}

/// Without a schedule, each step's dates are in its own job's zone, and those may differ.
async fn due_time(cluster: &Cluster, workflow: &XxlWorkflow, text: &str) -> anyhow::Result<Second> {
    if workflow.spec.schedule.is_some() || text.trim().parse::<jiff::Timestamp>().is_ok() {
        return typed_time(text, &cluster.zone_of(&workflow.clone().as_job()).await?);
    }
    let mut times = BTreeSet::new();
    for step in &workflow.spec.steps {
        let mut home = cluster.clone();
        home.namespace = step.namespace.clone().unwrap_or(home.namespace);
        let zone = async { home.zone_of(&home.get(&step.job).await?).await }.await;
        let zone = zone.with_context(|| {
            format!(
                "the zone of step {} is not known; add an offset, like +08:00",
                step.name
            )
        })?;
        times.insert(typed_time(text, &zone)?);
    }
    let only = times.pop_first().filter(|_| times.is_empty());
    only.context("the steps' jobs are in different zones; add an offset, like +08:00")
}

async fn resume(cluster: &Cluster, pass: &XxlWorkflowRun) -> anyhow::Result<String> {
    let (name, status) = (pass.name_any(), shown(pass));
    ensure!(
        status.conditions.ending().is_some(),
        "{name} has not ended; wait for it or stop it"
    );
    ensure!(
        !status.conditions.is_true("Complete"),
        "{name} has succeeded; `workflow run --at` runs it all again"
    );
    ensure!(
        !never_began(pass),
        "{name} never began, so there is nothing to resume; ask for it again"
    );
    for step in &status.steps {
        if step.runs.iter().any(|run| run.phase == "Unconfirmed") {
            eprintln!(
                "Warning: a run of step {} is Unconfirmed, so its work may now be done twice.",
                step.name
            );
        }
    }
    // The operator refuses a second resume too, but only those who wait would hear of it.
    let others = passes_of(cluster, &pass.spec.workflow).await?;
    let mut resumers = others
        .iter()
        .filter(|other| other.spec.resumes.as_ref() == Some(&name));
    if let Some(next) = resumers.find(|other| !never_began(other)) {
        bail!(
            "{name} has been resumed already, as {}; go on from that",
            next.name_any()
        );
    }
    let spec = XxlWorkflowRunSpec {
        workflow: pass.spec.workflow.clone(),
        resumes: Some(name.clone()),
        ttl: Some(TTL.into()),
        ..XxlWorkflowRunSpec::default()
    };
    cluster
        .create(&pass.spec.workflow, XxlWorkflowRun::new("", spec))
        .await
}

fn never_began(pass: &XxlWorkflowRun) -> bool {
    let status = shown(pass);
    status.conditions.ending().is_some() && status.steps.is_empty()
}

async fn passes_of(cluster: &Cluster, workflow: &str) -> anyhow::Result<Vec<XxlWorkflowRun>> {
    let fields = format!("spec.workflow={}", checked_name(workflow)?);
    cluster.list(Some(&cluster.namespace), &fields).await
}

async fn conclude(cluster: &Cluster, name: &str, workflow: &str, wait: bool) -> anyhow::Result<()> {
    if !wait {
        return Ok(());
    }
    let look = async |pass: &XxlWorkflowRun| match shown(pass) {
        status if status.conditions.ending().is_some() => Progress::Ended,
        status if status.steps.is_empty() => Progress::NotStarted,
        _ => Progress::Started,
    };
    let subject = format!(
        "{WORKFLOW_PREFIX}{}",
        workflow.trim_start_matches(WORKFLOW_PREFIX)
    );
    let pass = cluster.follow(name, &subject, look).await?;
    show(cluster, &pass, false)?;
    ensure!(
        shown(&pass).conditions.is_true("Complete"),
        "xxlworkflowrun/{name} did not succeed"
    );
    Ok(())
}

async fn stop(cluster: &Cluster, pass: &Pass) -> anyhow::Result<()> {
    let mut open = candidates(cluster, pass).await?;
    open.retain(|pass| shown(pass).conditions.ending().is_none());
    let names: Vec<_> = open.iter().map(ResourceExt::name_any).collect();
    let name = match &*names {
        [name] => name,
        [] => bail!("{} has nothing open to stop", pass.run_or_workflow),
        _ => bail!("several passes are open; name one of {}", names.join(", ")),
    };
    cluster
        .merge::<XxlWorkflowRun>(name, json!({"spec": {"stop": true}}))
        .await?;
    say(format!("xxlworkflowrun/{name} told to stop"));
    Ok(())
}

/// The pass of that name, or else those of that workflow.
async fn candidates(cluster: &Cluster, pass: &Pass) -> anyhow::Result<Vec<XxlWorkflowRun>> {
    let word = pass.run_or_workflow.trim();
    // As this plugin and kubectl print them.
    let kind_and_name = word
        .split_once('/')
        .filter(|(kind, _)| kind.contains("workflow"));
    let name = checked_name(kind_and_name.map_or(word, |(_, name)| name))?;
    if let Some(named) = cluster.api().get_opt(name).await? {
        return Ok(vec![named]);
    }
    let passes = passes_of(cluster, name).await?;
    ensure!(
        !passes.is_empty(),
        "namespace {} has no XxlWorkflowRun named {name}, and none of a workflow of that name",
        cluster.namespace
    );
    Ok(passes)
}

async fn find(cluster: &Cluster, pass: &Pass) -> anyhow::Result<XxlWorkflowRun> {
    let all = candidates(cluster, pass).await?;
    let resumed: Vec<_> = all
        .iter()
        .filter_map(|pass| pass.spec.resumes.clone())
        .collect();
    // Creation times are whole seconds, and a resume can follow within one.
    let age = |pass: &XxlWorkflowRun| {
        (
            pass.creation_timestamp(),
            !resumed.contains(&pass.name_any()),
        )
    };
    all.into_iter()
        .max_by_key(age)
        .context("there is no such pass")
}

fn show(cluster: &Cluster, pass: &XxlWorkflowRun, is_wide: bool) -> anyhow::Result<()> {
    let (name, status) = (pass.name_any(), shown(pass));
    let phase = status.phase.as_deref().unwrap_or("Waiting");
    let due = status
        .scheduled_time
        .as_ref()
        .map(|due| format!(", due {due}"));
    say(format!(
        "xxlworkflowrun/{name}{}: {phase}",
        due.unwrap_or_default()
    ));
    if let Some(earlier) = &pass.spec.resumes {
        say(format!("It resumes {earlier}."));
    }
    for condition in status
        .conditions
        .0
        .iter()
        .filter(|condition| condition.status == "True")
    {
        say(format!("{}: {}", condition.reason, condition.message));
    }
    let plan = pass.status.as_ref().and_then(|status| status.plan.as_ref());
    let Some(plan) = plan.filter(|_| !status.steps.is_empty()) else {
        return Ok(());
    };
    say("");
    let mut logs = Vec::new();
    let mut rows = Vec::new();
    for (label, step) in tree::lines(&plan.steps) {
        let Some(state) = status.steps.iter().find(|state| state.name == step.name) else {
            continue;
        };
        let namespace = step.namespace.as_ref().unwrap_or(&cluster.namespace);
        let failure = state
            .runs
            .iter()
            .find(|run| run.phase != "Succeeded" && run.start_time.is_some());
        if let Some(run) = failure.filter(|_| state.phase == "Failed") {
            logs.push(format!(
                "The log of {}: kubectl xxl -n {namespace} logs {}",
                step.name, run.id
            ));
        }
        rows.push(tree::row(label, step, state, is_wide));
    }
    table(&tree::COLUMNS, rows)?;
    if phase == "Failed" {
        say("");
        logs.into_iter().for_each(say);
        say(format!(
            "To run what has not succeeded: {}",
            cluster.command(&format!("workflow resume {name}"))
        ));
    }
    Ok(())
}
