//! A queue and a sender for each destination, so that one that hangs holds up only its own messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use xxl_protocol::client::{LARGEST_REPLY, describe, read_body};

use super::config::SEND_TIMEOUT;
use super::message::{Digest, Notice, TOLD_IN_FULL, last_lines, refusal};
use super::policy::News;
use crate::operator::{Operator, now};

const QUEUED_PER_DESTINATION: usize = 2000;
const DESTINATIONS: usize = 1000;
const NOTICES_PER_MESSAGE: usize = 200;
/// Lets jobs that fail together share a message, and a stock executor's log be copied.
const GATHER: Duration = Duration::from_secs(1);
/// With `GATHER`, under the 20 messages a minute that DingTalk and WeCom allow.
const BETWEEN_MESSAGES: Duration = Duration::from_millis(2500);
/// In seconds, after each failed try.
const PAUSES: [u64; 6] = [2, 10, 30, 60, 300, 600];
const LOG_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    Email(String),
    Channel(String),
}

#[derive(Default)]
pub struct Outbox(Mutex<HashMap<Destination, Vec<Notice>>>);

impl Outbox {
    pub fn depth(&self) -> usize {
        self.0.lock().values().map(Vec::len).sum()
    }
}

pub fn post(operator: &Arc<Operator>, destination: Destination, notice: Notice) {
    let mut queues = operator.alerts.outbox.0.lock();
    let has_room = queues.len() < DESTINATIONS;
    match queues.get_mut(&destination) {
        Some(queue) if queue.len() < QUEUED_PER_DESTINATION => queue.push(notice),
        None if has_room => {
            queues.insert(destination.clone(), vec![notice]);
            tokio::spawn(send_all(operator.clone(), destination));
        }
        _ => operator.metrics.dropped.with_label_values(&["alerts"]).inc(),
    }
}

async fn send_all(operator: Arc<Operator>, destination: Destination) {
    loop {
        sleep(GATHER).await;
        let mut notices: Vec<_> = {
            let mut queues = operator.alerts.outbox.0.lock();
            match queues.get_mut(&destination).filter(|queue| !queue.is_empty()) {
                Some(queue) => queue.drain(..queue.len().min(NOTICES_PER_MESSAGE)).collect(),
                None => return drop(queues.remove(&destination)),
            }
        };
        for notice in
            notices.iter_mut().take(TOLD_IN_FULL).filter(|notice| ![News::Late, News::Recovered].contains(&notice.event))
        {
            let log =
                timeout(LOG_PATIENCE, crate::history::stored_log(&operator, notice.run.as_ref().map_or(0, |run| run.id))).await;
            notice.log = log.ok().and_then(|log| log.ok()?).map(|log| last_lines(&log)).unwrap_or_default();
        }
        let mut pauses = PAUSES.into_iter();
        let result = loop {
            let sent = timeout(2 * SEND_TIMEOUT, send(&operator, &destination, &notices)).await;
            let Err(error) = sent.unwrap_or_else(|elapsed| Err(elapsed.into())) else { break "sent" };
            tracing::warn!(?destination, "cannot deliver an alert: {error:#}");
            let Some(pause) = pauses.next() else { break "failed" };
            sleep(Duration::from_secs(pause)).await;
        };
        operator.metrics.alerts.with_label_values(&[result]).inc_by(notices.len() as u64);
        drop(notices);
        sleep(BETWEEN_MESSAGES).await;
    }
}

async fn send(operator: &Operator, destination: &Destination, notices: &[Notice]) -> anyhow::Result<()> {
    let config = operator.alerts.config.lock().clone();
    let digest = Digest { cluster: config.cluster.as_deref(), notices };
    match destination {
        Destination::Email(address) => {
            config.smtp.as_ref().context("no SMTP server is defined")?.send(address, digest.subject(), digest.text()).await?;
        }
        Destination::Channel(name) => {
            let channel = config.channels.get(name).context("the channel is no longer defined")?;
            let (url, body, headers) = digest.request(channel, now().wall);
            let request = operator.http.post(url).timeout(SEND_TIMEOUT).header("content-type", "application/json").body(body);
            let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
            let response = request.send().await.map_err(|error| anyhow::anyhow!(describe(error)))?;
            ensure!(response.status().is_success(), "HTTP {}", response.status());
            if let Some(refusal) = refusal(channel.kind, &read_body(response, LARGEST_REPLY).await.unwrap_or_default()) {
                bail!(refusal);
            }
        }
    }
    Ok(())
}
