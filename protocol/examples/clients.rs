//! The CPU that a trigger costs its sender, through our own HTTP client and through hyper's
//! connection API.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use nix::time::ClockId;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use xxl_protocol::client::{self, CALL_TIMEOUT, Credentials, Peer};
use xxl_protocol::{APP_HEADER, Reply, RunRequest, TOKEN_HEADER};

/// As many as a lane to a stock executor has.
const CONNECTIONS: u32 = 32;
const CALLS_EACH: u32 = 1000;
const ROUNDS: usize = 7;

async fn through_ours(executor: SocketAddr, body: Bytes) -> anyhow::Result<()> {
    let peer = Peer::new(client::builder().build()?, &format!("http://{executor}"));
    let credentials = Credentials::new("billing", ["token"])?;
    for _ in 0..CALLS_EACH {
        ensure!(peer.run(&credentials, body.clone()).await?.is_ok());
    }
    Ok(())
}

async fn through_hyper(executor: SocketAddr, body: Bytes) -> anyhow::Result<()> {
    let stream = TcpStream::connect(executor).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    for _ in 0..CALLS_EACH {
        let request = hyper::Request::post("/run")
            .header("host", "executor")
            .header("content-type", "application/json")
            .header(TOKEN_HEADER, "token")
            .header(APP_HEADER, "billing")
            .body(Full::new(body.clone()))?;
        let exchange = async {
            sender.ready().await?;
            let (head, reply) = sender.send_request(request).await?.into_parts();
            anyhow::Ok(client::interpret(
                head.status.as_u16(),
                &reply.collect().await?.to_bytes(),
            )?)
        };
        ensure!(tokio::time::timeout(CALL_TIMEOUT, exchange).await??.is_ok());
    }
    Ok(())
}

/// In microseconds of this thread's CPU.
async fn cost_of<F>(connection: impl Fn() -> F) -> anyhow::Result<f64>
where
    F: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let used = || ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from);
    let before = used()?;
    let connections: JoinSet<_> = (0..CONNECTIONS).map(|_| connection()).collect();
    for result in connections.join_all().await {
        result?;
    }
    Ok((used()? - before).as_secs_f64() * 1e6 / f64::from(CONNECTIONS * CALLS_EACH))
}

fn main() -> anyhow::Result<()> {
    let server = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let listener = server.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let executor = listener.local_addr()?;
    let router = axum::Router::new().fallback(async |_: Bytes| Reply::ok());
    server.spawn(xxl_protocol::server::serve(listener, router));

    let sender = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let body = client::json(&RunRequest::default());
    for _ in 0..ROUNDS {
        let ours = sender.block_on(cost_of(|| through_ours(executor, body.clone())))?;
        let hyper = sender.block_on(cost_of(|| through_hyper(executor, body.clone())))?;
        println!(
            "ours {ours:.1} µs, hyper {hyper:.1} µs, ratio {:.2}",
            ours / hyper
        );
    }
    Ok(())
}
