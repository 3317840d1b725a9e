//! Jobs that are all due every second.

use std::time::Duration;

use xxl_e2e::process::Process;
use xxl_e2e::{now_millis, wait_until};

use crate::ours::{APP, Ours, SIDECAR_IPS};
use crate::sink::{Sink, Tally, tally};
use crate::{Bench, peer};

pub const HEAVY: usize = 10_000;
/// At the heaviest load, each figure is the median of this many.
const WINDOWS: usize = 3;
const WARM_UP: Duration = Duration::from_secs(8);
const MB: f64 = 1e6;

struct Measured {
    tally: Tally,
    cpu_micros: f64,
    peak_mb: f64,
}

fn measured(process: &Process, tally: Tally, cpu_seconds: f64) -> Measured {
    Measured {
        cpu_micros: cpu_seconds * 1e6 / tally.arrived as f64,
        peak_mb: process.memory("VmHWM") as f64 / MB,
        tally,
    }
}

/// Gaps and doubles are those of all the windows together.
fn over_windows(jobs: usize, measure: impl FnMut() -> Measured) -> Measured {
    let count = if jobs < HEAVY { 1 } else { WINDOWS };
    let mut all: Vec<_> = std::iter::repeat_with(measure).take(count).collect();
    let median = |read: fn(&Measured) -> f64| {
        let mut values: Vec<_> = all.iter().map(read).collect();
        values.sort_by(f64::total_cmp);
        values[count / 2]
    };
    let (p50, p99) = (median(|one| one.tally.p50), median(|one| one.tally.p99));
    let cpu_micros = median(|one| one.cpu_micros);
    let irregular = all.iter().map(|one| one.tally.irregular).sum();
    let last = all.pop().unwrap();
    Measured {
        tally: Tally {
            p50,
            p99,
            irregular,
            ..last.tally
        },
        cpu_micros,
        ..last
    }
}

fn measure_peer(bench: &Bench, jobs: usize) -> Option<Measured> {
    let peer = peer::start(jobs)?;
    bench.doing(format!("{}: {jobs} a second", peer::NAME));
    std::thread::sleep(WARM_UP);
    Some(over_windows(jobs, || {
        let (seconds, [cpu]) = bench.window(|| [peer.process.cpu_seconds()]);
        let sinks = std::slice::from_ref(&peer.sink);
        measured(&peer.process, tally(sinks, jobs, seconds), cpu)
    }))
}

pub fn every_second(bench: &mut Bench, jobs: usize, most: f64) {
    bench.doing(format!("creating {jobs} jobs"));
    let theirs = measure_peer(bench, jobs);
    let against = |read: fn(&Measured) -> f64| Some((peer::NAME, theirs.as_ref().map(read)));
    let sinks = [Sink::start(1, |_| false)];
    let ours = Ours::start(jobs, "Cluster", &sinks[0]);
    let operator = &ours.operator;
    std::thread::sleep(WARM_UP);
    let mut samples = Vec::new();
    while !bench.args.quick
        && operator.metric("xxl_status_writes_total{result=\"ok\"}") < jobs as f64 * 1.1
    {
        bench.doing(format!("warming up: {} runs", sinks[0].arrived()));
        samples.push((
            sinks[0].arrived(),
            operator.process.memory("VmRSS") as f64 / MB,
            operator.metric("xxl_ledger_bytes") / 1000.0,
        ));
        // Late in a second, the ledger holds the next second's runs and no others.
        std::thread::sleep(Duration::from_millis(
            (10_900 - now_millis() % 1000).unsigned_abs(),
        ));
    }

    bench.doing(format!("xxl-operator: {jobs} a second"));
    let succeeded = || operator.metric("xxl_runs_total{phase=\"Succeeded\"");
    let mut last_window = [0.0; 3];
    let own = over_windows(jobs, || {
        let (seconds, [cpu, rest @ ..]) = bench.window(|| {
            [
                operator.process.cpu_seconds(),
                succeeded(),
                ours.cluster.operator_write_count() as f64,
                ours.cluster.bytes_sent_to_etcd(),
            ]
        });
        last_window = rest;
        measured(&operator.process, tally(&sinks, jobs, seconds), cpu)
    });
    let [results, writes, etcd] = last_window;
    let (title, length) = (format!("{jobs} a second"), bench.args.seconds as f64);
    bench.row(
        &format!("{title}: p50 lateness"),
        "ms",
        own.tally.p50,
        against(|peer| peer.tally.p50),
        None,
    );
    bench.row(
        &format!("{title}: p99 lateness"),
        "ms",
        own.tally.p99,
        against(|peer| peer.tally.p99),
        Some(most),
    );
    bench.bars.push((
        title.clone(),
        own.tally.p99,
        theirs.as_ref().map(|peer| peer.tally.p99),
    ));
    bench.row(
        &format!("{title}: gaps and doubles"),
        "",
        own.tally.irregular as f64,
        None,
        Some(0.0),
    );
    if jobs < HEAVY {
        return;
    }
    let backlog = (own.tally.arrived as f64 - results).max(own.tally.unreported as f64);
    bench.row(
        &format!("{title}: backlog of results"),
        "",
        backlog,
        None,
        Some(0.0),
    );
    if let Some(Tally {
        irregular,
        unreported,
        ..
    }) = theirs.as_ref().map(|peer| &peer.tally)
    {
        bench.rows.push(format!(
            "| {title}: the peer's gaps and doubles; its backlog | | {}: {irregular}; {unreported} | | |",
            peer::NAME
        ));
    }
    bench.row(
        &format!("{title}: CPU per trigger"),
        "µs",
        own.cpu_micros,
        against(|peer| peer.cpu_micros),
        Some(0.4),
    );
    bench.row(
        &format!("{title}: peak memory"),
        "MB",
        own.peak_mb,
        against(|peer| peer.peak_mb),
        Some(0.4),
    );
    bench.row(
        &format!("{title}: API writes a second"),
        "",
        writes / length,
        None,
        Some(16.0),
    );
    bench.row(
        &format!("{title}: written to etcd in an hour"),
        "MB",
        etcd / length * 3600.0 / MB,
        None,
        None,
    );
    if let (Some(early), Some(late)) = (
        samples.iter().find(|(runs, ..)| *runs >= 1_000_000),
        samples.last(),
    ) {
        let millions = |runs: usize| format!("{:.1} million runs", runs as f64 / 1e6);
        let (after, before) = (millions(late.0), millions(early.0));
        bench.row(
            &format!("Memory after {after}"),
            "MB",
            late.1,
            Some((&before, Some(early.1))),
            None,
        );
        bench.row(
            &format!("Ledger after {after}"),
            "KB",
            late.2,
            Some((&before, Some(early.2))),
            None,
        );
    }
    through_sidecars(bench, &ours, theirs.map(|peer| peer.tally.p99));
}

/// Each sidecar has a counting executor as its upstream, so every run is really performed.
fn through_sidecars(bench: &mut Bench, ours: &Ours, peer_p99: Option<f64>) {
    bench.doing(format!("xxl-operator: {HEAVY} a second through sidecars"));
    let sinks = SIDECAR_IPS.map(|_| Sink::start(1, |_| false));
    let sidecars = [0, 1].map(|number| {
        let (sink, ip) = (&sinks[number], SIDECAR_IPS[number]);
        let (admins, handlers) = ([&*ours.operator.url], format!("upstream: {}", sink.urls[0]));
        let sidecar = ours
            .cluster
            .sidecar_at(ip, APP, &ours.token, &admins, &handlers, &[]);
        sink.serve_admin(&sidecar.url, APP, &ours.token);
        sidecar
    });
    std::thread::sleep(WARM_UP);
    bench.row(
        "Idle sidecar: memory",
        "MB",
        sidecars[0].process.memory("VmRSS") as f64 / MB,
        None,
        Some(10.0),
    );
    ours.send_to(&sidecars.each_ref().map(|sidecar| sidecar.url.clone()));
    std::thread::sleep(WARM_UP);

    const BOUNDS: [f64; 16] = [
        0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 5.0,
    ];
    let (seconds, counts) = bench.window(|| {
        let page = ours.operator.metrics();
        BOUNDS.map(|bound| {
            xxl_e2e::programs::sum_of(
                &page,
                &format!("xxl_trigger_acceptance_seconds_bucket{{le=\"{bound}\"}}"),
            )
        })
    });
    // Of all due times, so that one that had to wait for its predecessor counts as late.
    let wanted = 0.99 * (HEAVY as i64 * bench.args.seconds) as f64;
    let p99 = counts
        .iter()
        .position(|count| *count >= wanted)
        .map_or(f64::INFINITY, |at| {
            let (lower, below) = at
                .checked_sub(1)
                .map_or((0.0, 0.0), |before| (BOUNDS[before], counts[before]));
            1000.0 * (lower + (BOUNDS[at] - lower) * (wanted - below) / (counts[at] - below))
        });
    let (title, performed) = (
        format!("{HEAVY} a second through sidecars"),
        tally(&sinks, HEAVY, seconds),
    );
    bench.row(
        &format!("{title}: p99 until recorded"),
        "ms",
        p99,
        Some((peer::NAME, peer_p99)),
        Some(0.1),
    );
    bench.row(
        &format!("{title}: p99 until the upstream has it"),
        "ms",
        performed.p99,
        Some((peer::NAME, peer_p99)),
        Some(0.35),
    );
    bench.row(
        &format!("{title}: gaps and doubles"),
        "",
        performed.irregular as f64,
        None,
        Some(0.0),
    );
    if p99.is_finite() {
        bench.bars.push((title, p99, peer_p99));
    }
}

/// Overlap is left to the executors, so that a job is not held up by its own run at a hanging
/// endpoint.
pub fn hanging_endpoints(bench: &mut Bench) {
    const COUNT: usize = 1000;
    let [healthy, hanging] = [false, true].map(|some_hang| {
        bench.doing(format!(
            "{COUNT} endpoints{}",
            if some_hang {
                ", a tenth of them hanging"
            } else {
                ""
            }
        ));
        let sinks = [Sink::start(COUNT, |number| some_hang && number % 10 == 0)];
        let ours = Ours::start(COUNT, "Executor", &sinks[0]);
        wait_until("the first statuses", || {
            ours.operator
                .metric("xxl_status_writes_total{result=\"ok\"}")
                > COUNT as f64 * 1.1
        });
        let (seconds, []) = bench.window(|| []);
        tally(&sinks, COUNT, seconds).p99
    });
    bench.row(
        "1000 endpoints, a tenth hanging: p99 of the rest",
        "ms",
        hanging,
        Some(("none hanging", Some(healthy))),
        Some(1.5),
    );
}
