//! `xxl-operator`: thin adapters between the scheduler and Kubernetes, executors and Prometheus.

mod admin;
mod alerts;
mod args;
mod discovery;
mod dispatch;
mod driver;
mod events;
mod history;
mod index;
mod job_api;
mod leader_objects;
mod metrics;
mod operator;
mod replicas;
mod runs_api;
mod status;
mod watch;
mod webhook;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Parser;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use xxl_protocol::process::StopSignals;
use xxl_protocol::server::serve;

use args::Args;
use operator::Operator;

const HAND_OVER_PATIENCE: Duration = Duration::from_secs(3);
const LAST_WORDS_PATIENCE: Duration = Duration::from_secs(4);

fn main() -> std::io::Result<()> {
    // With an arena for each thread, each would keep the memory of a whole burst.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it sets one of the allocator's options, while there is only one thread.
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
    // Only the sends run side by side, so a large node's cores would be of no use.
    let threads = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    match runtime.block_on(run(Args::parse())) {
        // Leaves at once: dropping the runtime would wait for name lookups that hang.
        Ok(()) => std::process::exit(0),
        Err(error) => {
            eprintln!("xxl-operator: {error:#}");
            std::process::exit(1)
        }
    }
}

async fn bind(flag: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {flag} {address}"))
}

async fn run(args: Args) -> anyhow::Result<()> {
    args.logging.start().context("--log-level")?;
    let mut signals = StopSignals::listen()?;
    // Runtimes often set a soft limit of 1024, and each endpoint takes connections.
    let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    let admin_listener = bind("--listen", args.listen).await?;
    let metrics_listener = bind("--metrics-listen", args.metrics_listen).await?;
    let operator = Operator::connect(args, admin_listener.local_addr()?).await?;
    tracing::info!(identity = operator.state.lock().replica.identity(), namespace = %operator.namespace, "started");

    let mut tasks = JoinSet::new();
    tasks.spawn(replicas::serve_plain_and_tls(operator.clone(), admin_listener, admin::router(operator.clone())));
    tasks.spawn(serve(metrics_listener, metrics::router(operator.clone())));
    tasks.spawn(driver::run(operator.clone()));
    tasks.spawn(dispatch::pass_on_answers(operator.clone()));
    tasks.spawn(leader_objects::watch_lease(operator.clone()));
    tasks.spawn(leader_objects::check_clock(operator.clone()));
    tasks.spawn(discovery::run(operator.clone()));
    tasks.spawn(status::run(operator.clone()));
    tasks.spawn(events::run(operator.clone()));
    tasks.spawn(history::writer::keep_writing(operator.clone()));
    tasks.spawn(history::writer::keep_trimming(operator.clone()));
    tasks.spawn(history::logs::keep_copying(operator.clone()));
    tasks.spawn(alerts::run(operator.clone()));
    if operator.args.api_service {
        tasks.spawn(runs_api::follow_front_proxy(operator.clone()));
    }
    watch::start_all(&operator, &mut tasks);
    if let Some(address) = operator.args.tls_listen {
        tasks.spawn(history::pull::follow_peers(operator.clone()));
        tasks.spawn(webhook::serve(operator.clone(), bind("--tls-listen", address).await?));
    }

    tokio::select! {
        () = signals.next() => {}
        ended = tasks.join_next() => bail!("a task that must run for ever has ended: {ended:?}"),
    }
    tokio::select! {
        () = hand_over(&operator) => {}
        () = signals.next() => tracing::warn!("a second signal ended the hand-over"),
    }
    Ok(())
}

async fn hand_over(operator: &Arc<Operator>) {
    tracing::info!("stopping");
    operator.change(|state, now| state.replica.stop(now));
    if tokio::time::timeout(HAND_OVER_PATIENCE, operator.until(|state, _| state.replica.has_stopped().then_some(())))
        .await
        .is_err()
    {
        tracing::warn!("could not hand over; the next leader will wait for the Lease to run out");
    }
    let last_words = async { tokio::join!(operator.relay.emptied(), history::writer::write_everything(operator)) };
    let _ = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words).await;
}
