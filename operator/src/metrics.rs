//! `/metrics` and the probes. Counters are kept; gauges are read off the state at each scrape.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::core::Collector;
use prometheus::{GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry, TextEncoder};
use xxl_scheduler::{Answer, Call, CallKind, Now, Outcome, Phase, Written};

use crate::index::JobRecord;
use crate::operator::{Operator, State, now};

const LATENESS_BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const ACCEPTANCE_BUCKETS: [f64; 16] = [0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 5.0];
const DURATION_BUCKETS: [f64; 12] = [0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0];
const PER_JOB: [(&str, &str); 4] = [
    ("xxl_job_last_success_timestamp_seconds", "When a trigger last wholly succeeded."),
    ("xxl_job_next_fire_timestamp_seconds", "When the job next starts."),
    ("xxl_job_success_due_timestamp_seconds", "The first fire time after the last success."),
    ("xxl_job_failing", "Whether the last trigger failed for good."),
];
const QUEUES: [&str; 7] = ["dispatch", "status", "requests", "relay", "events", "history", "alerts"];

pub struct Metrics {
    registry: Registry,
    lateness: Histogram,
    acceptance: Histogram,
    runs: IntCounterVec,
    successes: IntCounter,
    run_duration: Histogram,
    commits: IntCounterVec,
    pub commit_duration: Histogram,
    pub leader_changes: IntCounter,
    pub dropped: IntCounterVec,
    pub status_writes: IntCounterVec,
    pub watch_errors: IntCounterVec,
    pub admin_requests: IntCounterVec,
    pub alerts: IntCounterVec,
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: prometheus::Result<C>) -> prometheus::Result<C> {
    collector.and_then(|collector| registry.register(Box::new(collector.clone())).map(|()| collector))
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let histogram = |name, help, buckets: &[f64]| {
            registered(&registry, Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets.to_vec())))
        };
        // The series that are known in advance start at zero.
        let counters = |name, help, labels: &[&str], known: &[&str]| {
            let counters = registered(&registry, IntCounterVec::new(Opts::new(name, help), labels))?;
            known.chunks(labels.len()).for_each(|values| drop(counters.with_label_values(values)));
            prometheus::Result::Ok(counters)
        };
        let outcomes = [
            ["Succeeded", ""],
            ["Failed", "ExitCode"],
            ["Failed", "HandlerFailed"],
            ["Failed", "NoEndpoints"],
            ["Failed", "Rejected"],
            ["TimedOut", "Timeout"],
            ["Killed", "Requested"],
            ["Lost", "ContainerEnded"],
            ["Unconfirmed", "NoResult"],
            ["Unconfirmed", "Unreachable"],
            ["Skipped", "Overlap"],
            ["Skipped", "QueueFull"],
            ["Skipped", "LedgerFull"],
            ["Missed", "Misfire"],
            ["Missed", "CalendarExpired"],
            ["Missed", "ChangedDuringOutage"],
            ["Missed", "LedgerLost"],
            ["Missed", "SeenLate"],
            ["Missed", "JobNotReady"],
        ];
        let runs =
            counters("xxl_runs_total", "Committed outcomes. A gap counts once.", &["phase", "reason"], outcomes.as_flattened())?;
        let calls = ["registry", "ok", "registry", "refused", "callback", "ok", "callback", "refused"];
        Ok(Self {
            lateness: histogram("xxl_trigger_lateness_seconds", "From a trigger's instant to its sending.", &LATENESS_BUCKETS)?,
            acceptance: histogram(
                "xxl_trigger_acceptance_seconds",
                "From a trigger's instant until its executor has it.",
                &ACCEPTANCE_BUCKETS,
            )?,
            successes: runs.with_label_values(&["Succeeded", ""]),
            runs,
            run_duration: histogram("xxl_run_duration_seconds", "From a run's start to its end.", &DURATION_BUCKETS)?,
            commits: counters(
                "xxl_ledger_commits_total",
                "Writes of the ledger.",
                &["result"],
                &["stored", "conflict", "unknown"],
            )?,
            commit_duration: histogram(
                "xxl_ledger_commit_duration_seconds",
                "One write of the ledger.",
                &LATENESS_BUCKETS[..12],
            )?,
            leader_changes: registered(
                &registry,
                IntCounter::new("xxl_leader_changes_total", "Times this replica began to lead."),
            )?,
            dropped: counters("xxl_queue_dropped_total", "What a queue had to turn away.", &["queue"], &QUEUES)?,
            status_writes: counters("xxl_status_writes_total", "Writes of a status.", &["result"], &["ok", "error"])?,
            watch_errors: counters(
                "xxl_watch_errors_total",
                "Failed lists and watches.",
                &["resource"],
                &["xxljobs", "pods", "leases"],
            )?,
            admin_requests: counters("xxl_admin_requests_total", "Calls from executors.", &["operation", "result"], &calls)?,
            alerts: counters(
                "xxl_alerts_total",
                "Alerts, reminders and recoveries, for each destination.",
                &["result"],
                &["sent", "failed"],
            )?,
            registry,
        })
    }

    pub fn count_sends(&self, now: Now, calls: &[Call]) {
        observe_lateness(&self.lateness, now, calls.iter());
    }

    pub fn count_accepted(&self, calls: &[Call], answers: &[Answer]) {
        let accepted = calls.iter().zip(answers).filter(|(_, answer)| matches!(answer, Answer::Open | Answer::Queued));
        observe_lateness(&self.acceptance, now(), accepted.map(|(call, _)| call));
    }

    pub fn count_run(&self, outcome: &Outcome) {
        match outcome.phase {
            Phase::Succeeded => self.successes.inc(),
            phase => self.runs.with_label_values(&[phase.name(), &outcome.reason]).inc(),
        }
        if let Some((started, finished)) = outcome.started.zip(outcome.finished) {
            self.run_duration.observe((finished - started) as f64 / 1000.0);
        }
    }

    pub fn count_dropped_history(&self, count: usize) {
        if count > 0 {
            self.dropped.with_label_values(&["history"]).inc_by(count as u64);
        }
    }

    pub fn count_commit(&self, written: &Written) {
        let result = match written {
            Written::Stored(_) => "stored",
            Written::Conflict => "conflict",
            Written::Unknown => "unknown",
        };
        self.commits.with_label_values(&[result]).inc();
    }
}

fn observe_lateness<'a>(histogram: &Histogram, now: Now, calls: impl Iterator<Item = &'a Call>) {
    for call in calls {
        if let CallKind::Send(xxl_scheduler::Order { planned: Some(planned), .. }) = call.kind {
            histogram.observe((now.wall - planned) as f64 / 1000.0);
        }
    }
}

pub fn router(operator: Arc<Operator>) -> Router {
    let metrics = async |Shared(operator): Shared<Arc<Operator>>| {
        let text = render(&operator).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
        ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text)
    };
    // Taking the lock shows that nothing is stuck holding it.
    let alive = async |Shared(operator): Shared<Arc<Operator>>| {
        drop(operator.state.lock());
        "ok"
    };
    Router::new().route("/metrics", get(metrics)).route("/healthz", get(alive)).route("/readyz", get(ready)).with_state(operator)
}

/// A standby is ready too: it takes executors' calls. Only a new history waits for a leader, and not for long.
async fn ready(Shared(operator): Shared<Arc<Operator>>) -> (StatusCode, &'static str) {
    if !operator.watches.have_listed() {
        (StatusCode::SERVICE_UNAVAILABLE, "the watches have not listed everything yet")
    } else if operator.args.tls_listen.is_some() && !operator.has_certificate.load(Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "the webhooks have no certificate yet")
    } else if operator.args.tls_listen.is_some() && !operator.history.has_caught_up() {
        (StatusCode::SERVICE_UNAVAILABLE, "the history is still being copied from the other replicas")
    } else {
        (StatusCode::OK, "ok")
    }
}

struct Gauges(Registry);

impl Gauges {
    fn family(&self, name: &str, help: &str, labels: &[&str]) -> prometheus::Result<GaugeVec> {
        registered(&self.0, GaugeVec::new(Opts::new(name, help), labels))
    }

    fn single(&self, name: &str, help: &str, value: f64) -> prometheus::Result<()> {
        self.family(name, help, &[]).map(|gauge| gauge.with_label_values::<&str>(&[]).set(value))
    }
}

fn render(operator: &Operator) -> prometheus::Result<String> {
    let (gauges, mut page) = (Gauges(Registry::new()), String::new());
    gauges.family("xxl_build_info", "Always 1.", &["version"])?.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
    let depths = gauges.family("xxl_queue_depth", "What waits in a queue.", &["queue"])?;
    let depth = |queue: &str, depth: usize| depths.with_label_values(&[queue]).set(depth as f64);
    depth("dispatch", operator.links.queued());
    depth("relay", operator.relay.depth());
    depth("events", operator.events.depth());
    depth("history", operator.history.depth());
    depth("alerts", operator.alerts.depth());
    {
        let (state, now) = (operator.state.lock(), now());
        let is_leading = state.replica.is_leading(now);
        gauges.single("xxl_leader", "Whether this replica leads.", u8::from(is_leading).into())?;
        let skew = state.replica.clock_skew(now).unwrap_or(0);
        gauges.single(
            "xxl_clock_skew_seconds",
            "How far the clock is ahead of the API server's, to a second.",
            skew as f64 / 1000.0,
        )?;
        if is_leading {
            let load = state.replica.engine.load();
            depth("status", state.statuses.depth() + state.large_statuses.waiting.depth());
            depth("requests", load.waiting_requests);
            gauges.single(
                "xxl_ledger_bytes",
                "The size of the last commit's payload, as stored.",
                (load.ledger_bytes * 4 / 3) as f64,
            )?;
            gauges.single("xxl_ledger_entries", "Open runs and queued triggers.", load.ledger_entries as f64)?;
            describe_executors(&gauges, &state)?;
            page = describe_jobs(&gauges, &state, now, operator.args.job_metrics_limit)?;
        }
    }
    TextEncoder::new().encode_utf8(&[operator.metrics.registry.gather(), gauges.0.gather()].concat(), &mut page).map(|()| page)
}

fn describe_executors(gauges: &Gauges, state: &State) -> prometheus::Result<()> {
    let endpoints = gauges.family("xxl_executor_endpoints", "Known endpoints.", &["executor_namespace", "executor", "state"])?;
    for executor in state.index.executors.values() {
        let (ready, all) = (executor.usable.len(), executor.endpoints.as_ref().map_or(0, Vec::len));
        for (label, count) in [("ready", ready), ("unready", all.saturating_sub(ready))] {
            endpoints.with_label_values(&[&executor.meta.namespace, &executor.meta.name, label]).set(count as f64);
        }
    }
    Ok(())
}

fn describe_jobs(gauges: &Gauges, state: &State, now: Now, limit: usize) -> prometheus::Result<String> {
    let mut jobs: Vec<_> = state.index.jobs.values().collect();
    let unready = jobs.iter().filter(|job| job.problem.is_some() || job.status.is_unready);
    let (counts, unready) = (gauges.family("xxl_jobs", "XxlJobs.", &["ready"])?, unready.count());
    counts.with_label_values(&["true"]).set((jobs.len() - unready) as f64);
    counts.with_label_values(&["false"]).set(unready as f64);
    gauges.single("xxl_job_series_omitted", "Jobs beyond --job-metrics-limit.", jobs.len().saturating_sub(limit) as f64)?;
    // The oldest jobs keep their series, whichever replica leads.
    if jobs.len() > limit {
        jobs.select_nth_unstable_by_key(limit, |job| (job.meta.created, job.meta.key));
    }
    // As text, since the library takes 5 KB for each job. Kubernetes names hold nothing that needs escaping.
    let mut families = PER_JOB.map(|(name, help)| format!("# HELP {name} {help}\n# TYPE {name} gauge\n"));
    for record in jobs.into_iter().take(limit) {
        let (namespace, job) = (&record.meta.namespace, &record.meta.name);
        for ((text, (name, _)), value) in families.iter_mut().zip(PER_JOB).zip(job_values(state, now, record)) {
            text.extend(value.map(|value| format!("{name}{{job_name=\"{job}\",job_namespace=\"{namespace}\"}} {value}\n")));
        }
    }
    Ok(families.concat())
}

/// In the order of `PER_JOB`.
fn job_values(state: &State, now: Now, record: &JobRecord) -> [Option<i64>; 4] {
    let (summary, succeeded) = (state.replica.engine.summary(now, record.key()), record.last_success().map(|time| time / 1000));
    let schedule = record.job.as_ref().filter(|job| job.ready && !job.suspended).and_then(|job| job.schedule.as_ref());
    let due = schedule.zip(summary.as_ref()).and_then(|(schedule, summary)| {
        let after = succeeded.map_or(summary.mark.since, |time| (time + schedule.delay().unwrap_or(0)).max(summary.mark.since));
        Some(schedule.next_not_off(after)? + schedule.offset)
    });
    [succeeded, summary.and_then(|summary| summary.next_fire), due, Some(record.is_failing().into())]
}
