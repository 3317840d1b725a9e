//! Keeps the parts running. One that fails is started again, or ends the process so that another
//! replica takes over.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use prometheus::IntCounter;
use tokio::task::JoinSet;
use xxl_protocol::process::vital;

const RESTART_AFTER: Duration = Duration::from_secs(1);

/// Covers also the tasks of single requests, which end only their connections.
pub fn report_panics(panics: IntCounter) {
    std::panic::set_hook(Box::new(move |panic| {
        panics.inc();
        // Not its message, which can quote a team's text.
        tracing::error!(
            place = panic.location().map(ToString::to_string),
            "a panic; please report it"
        );
    }));
}

#[derive(Default)]
pub struct Supervisor(JoinSet<&'static str>);

impl Supervisor {
    /// For a part without which this replica could fire wrongly, or not at all.
    pub fn vital(&mut self, name: &'static str, part: impl Future<Output = ()> + Send + 'static) {
        self.0.spawn(vital(name, part).map(move |()| name));
    }

    /// For a part that firing does not depend on.
    pub fn restartable<P, F>(
        &mut self,
        name: &'static str,
        part: &P,
        run: impl Fn(P) -> F + Send + 'static,
    ) where
        P: Clone + Send + 'static,
        F: Future<Output = ()> + Send,
    {
        let part = part.clone();
        self.0.spawn(async move {
            loop {
                let _ = AssertUnwindSafe(run(part.clone())).catch_unwind().await;
                tracing::error!(part = name, "a part has failed, and starts again");
                tokio::time::sleep(RESTART_AFTER).await;
            }
        });
    }

    /// Waits for a vital part to end, and names it.
    pub async fn ended(&mut self) -> &'static str {
        self.0
            .join_next()
            .await
            .and_then(Result::ok)
            .unwrap_or("unknown")
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[tokio::test]
    async fn a_part_that_panics_starts_again_and_a_vital_one_that_ends_is_named() {
        let (mut supervisor, starts) = (Supervisor::default(), Arc::new(AtomicUsize::new(0)));
        supervisor.restartable("status", &starts, async |starts| {
            assert!(starts.fetch_add(1, Relaxed) > 0, "the first start fails");
            std::future::pending().await
        });
        supervisor.vital("driver", async move {
            while starts.load(Relaxed) < 2 {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
        assert_eq!(supervisor.ended().await, "driver");
    }

    #[tokio::test]
    async fn a_vital_part_that_panics_ends_the_process() {
        const CHILD: &str = "XXL_TEST_PANICS";
        if std::env::var_os(CHILD).is_some() {
            let mut supervisor = Supervisor::default();
            supervisor.vital("driver", async { panic!("a fault") });
            // Should the process live on, this test passes, and its exit code is 0.
            supervisor.ended().await;
            return;
        }
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        let output = again
            .arg("a_vital_part_that_panics")
            .env(CHILD, "true")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(1));
    }
}
