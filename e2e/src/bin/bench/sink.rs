//! The counting executor: it accepts every trigger, notes when that came, and reports a success.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use xxl_e2e::http;
use xxl_e2e::proxy::Listener;

const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 12\r\n\r\n{\"code\":200}";
/// Outside the range that the operator is allowed, so that it calls there as it calls a pod.
pub const IP: &str = "127.0.0.2";
const REPORTERS: usize = 4;
const REPORT_BATCH: usize = 1000;
const REPORT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Seen {
    /// The job, and the microsecond.
    arrivals: Vec<(i64, i64)>,
    /// `logId` and `logDateTime`.
    unreported: Vec<(i64, i64)>,
}

pub struct Sink {
    pub urls: Vec<String>,
    seen: Arc<Mutex<Seen>>,
    _listeners: Vec<Listener>,
}

/// For jobs that are due every second, lateness is the arrival time modulo a second. So it holds
/// only without `irregular`.
pub struct Tally {
    /// In milliseconds.
    pub p50: f64,
    pub p99: f64,
    pub arrived: usize,
    /// Seconds in which a job came more than once, or not at all.
    pub irregular: usize,
    pub unreported: usize,
}

fn number(body: &str, key: &str) -> Option<i64> {
    let digits = body.split_once(key)?.1.trim_start_matches([':', ' ']);
    digits[..digits.find(|c: char| !c.is_ascii_digit())?]
        .parse()
        .ok()
}

fn serve(mut stream: &TcpStream, seen: &Mutex<Seen>, hangs: bool) -> Option<()> {
    let (mut reader, mut line, mut body) = (BufReader::new(stream), String::new(), String::new());
    loop {
        let mut length = 0;
        while line != "\r\n" {
            line.clear();
            reader
                .read_line(&mut line)
                .ok()
                .filter(|count| *count > 0)?;
            if let Some((_, value)) = line
                .split_once(':')
                .filter(|(name, _)| name.eq_ignore_ascii_case("content-length"))
            {
                length = value.trim().parse().ok()?;
            }
        }
        line.clear();
        body.clear();
        reader
            .by_ref()
            .take(length)
            .read_to_string(&mut body)
            .ok()?;
        match number(&body, "\"jobId\"").zip(number(&body, "\"logId\"")) {
            Some(_) if hangs => continue,
            Some((job, id)) => {
                let (now, sent) = (
                    jiff::Timestamp::now().as_microsecond(),
                    number(&body, "\"logDateTime\"").unwrap_or(0),
                );
                let mut seen = seen.lock();
                seen.arrivals.push((job, now));
                seen.unreported.push((id, sent));
            }
            None => {}
        }
        stream.write_all(REPLY).ok()?;
    }
}

impl Sink {
    /// The endpoints that `hangs` picks answer everything but triggers.
    pub fn start(endpoints: usize, hangs: impl Fn(usize) -> bool) -> Self {
        let seen = Arc::<Mutex<Seen>>::default();
        let listen = |number| {
            let (seen, hangs) = (seen.clone(), hangs(number));
            Listener::start(IP, move |stream| _ = serve(stream, &seen, hangs))
        };
        let listeners: Vec<_> = (0..endpoints).map(listen).collect();
        Self {
            urls: listeners
                .iter()
                .map(|listener| format!("http://{IP}:{}/", listener.port))
                .collect(),
            seen,
            _listeners: listeners,
        }
    }

    /// Reports to this admin, and keeps its first endpoint registered there, until it is dropped.
    pub fn serve_admin(&self, admin: &str, app: &str, token: &str) {
        let registration =
            json!({"registryGroup": "EXECUTOR", "registryKey": app, "registryValue": self.urls[0]})
                .to_string();
        for reporter in 0..=REPORTERS {
            let (seen, admin, token, registration) = (
                Arc::downgrade(&self.seen),
                admin.to_owned(),
                token.to_owned(),
                registration.clone(),
            );
            let post = move |operation: &str, body: String| {
                let request = http()
                    .post(format!("{admin}/api/{operation}"))
                    .header("XXL-JOB-ACCESS-TOKEN", &token);
                request
                    .header("content-type", "application/json")
                    .body(body)
                    .send()
                    .and_then(|reply| reply.bytes())
                    .is_ok()
            };
            std::thread::spawn(move || {
                while let Some(seen) = seen.upgrade() {
                    let pause = match reporter {
                        0 if post("registry", registration.clone()) => Duration::from_secs(5),
                        0 => REPORT_PAUSE,
                        _ => report(&seen, |body| post("callback", body)),
                    };
                    drop(seen);
                    std::thread::sleep(pause);
                }
            });
        }
    }

    pub fn arrived(&self) -> usize {
        self.seen.lock().arrivals.len()
    }
}

/// Returns the pause before the next report.
fn report(seen: &Mutex<Seen>, post: impl Fn(String) -> bool) -> Duration {
    let batch: Vec<_> = {
        let unreported = &mut seen.lock().unreported;
        unreported
            .drain(..unreported.len().min(REPORT_BATCH))
            .collect()
    };
    let results: Vec<_> = batch
        .iter()
        .map(|(id, sent)| format!(r#"{{"logId":{id},"logDateTim":{sent},"handleCode":200}}"#))
        .collect();
    if !batch.is_empty() && !post(format!("[{}]", results.join(","))) {
        seen.lock().unreported.extend(batch);
        return REPORT_PAUSE;
    }
    if batch.len() == REPORT_BATCH {
        Duration::ZERO
    } else {
        REPORT_PAUSE
    }
}

pub fn tally(sinks: &[Sink], jobs: usize, seconds: Range<i64>) -> Tally {
    let (mut lateness, mut counts, mut unreported) = (Vec::new(), HashMap::<_, usize>::new(), 0);
    for seen in sinks.iter().map(|sink| sink.seen.lock()) {
        unreported += seen.unreported.len();
        for (job, at) in seen
            .arrivals
            .iter()
            .filter(|(_, at)| seconds.contains(&(at / 1_000_000)))
        {
            lateness.push(at % 1_000_000);
            *counts.entry((*job, at / 1_000_000)).or_default() += 1;
        }
    }
    lateness.sort_unstable();
    let quantile = |percent: usize| {
        lateness
            .get(lateness.len().saturating_sub(1) * percent / 100)
            .map_or(f64::NAN, |micros| *micros as f64 / 1000.0)
    };
    let irregular = jobs * seconds.count() - counts.values().filter(|count| **count == 1).count();
    Tally {
        p50: quantile(50),
        p99: quantile(99),
        arrived: lateness.len(),
        irregular,
        unreported,
    }
}
