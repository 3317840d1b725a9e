use std::time::Duration;

use xxl_crds::lookup::checked_name;

use crate::cluster::Cluster;
use crate::history::is_run_id;
use crate::output::write;

const POLL_EVERY: Duration = Duration::from_millis(500);

pub async fn show(cluster: &Cluster, run_or_job: &str, follow: bool) -> anyhow::Result<()> {
    let name = checked_name(run_or_job)?;
    let run = if is_run_id(name) {
        name.to_owned()
    } else {
        cluster.latest_started(name).await?.id().to_owned()
    };
    if !print(cluster, &run, follow).await? {
        eprintln!("Run {run} has no log.");
    }
    Ok(())
}

/// Whether there was anything to print.
pub async fn print(cluster: &Cluster, run: &str, follow: bool) -> anyhow::Result<bool> {
    let mut line = 1;
    loop {
        let chunk = cluster.log(run, line).await?;
        let is_last = chunk.ended || (!follow && (chunk.tail_only || chunk.text.is_empty()));
        if chunk.tail_only && is_last {
            eprintln!("The executor no longer has this log. This is its end, as history kept it:");
        }
        if !chunk.text.is_empty() && (!chunk.tail_only || is_last) {
            write(&format!(
                "{}\n",
                chunk.text.strip_suffix('\n').unwrap_or(&chunk.text)
            ));
        }
        if is_last {
            return Ok(line > 1 || !chunk.text.is_empty());
        }
        if chunk.next_line <= line {
            tokio::time::sleep(POLL_EVERY).await;
        }
        line = line.max(chunk.next_line);
    }
}
