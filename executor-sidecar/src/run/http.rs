//! HTTP handlers: one POST, whose reply is the run's log.

use url::Url;
use xxl_protocol::client::describe;
use xxl_protocol::extension::{Ending, RunResult};

use super::{Interrupt, Run};

impl Run<'_> {
    pub async fn http(&mut self, url: &Url, interrupt: impl Future<Output = Interrupt>) -> RunResult {
        tokio::select! {
            result = self.post(url) => result,
            interrupt = interrupt => interrupt.result(),
        }
    }

    async fn post(&mut self, url: &Url) -> RunResult {
        let params = &self.request.executor_params;
        // A connection of its own: a kept one could be closing, and then nobody would know whether the call was made.
        let mut request = self.sidecar.http.post(url.clone()).header("connection", "close").body(params.to_string());
        let is_json = params.trim_start().starts_with(['{', '[']);
        request = request.header("content-type", if is_json { "application/json" } else { "text/plain; charset=utf-8" });
        for (name, value) in self.facts() {
            request = request.header(name.replace('_', "-"), value);
        }
        let mut response = match request.send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() || error.is_builder() => {
                return RunResult::new(Ending::Failed, "CannotStart", format!("cannot call the handler: {}", describe(error)));
            }
            Err(error) => return RunResult::new(Ending::Lost, "NoReply", format!("the handler hung up: {}", describe(error))),
        };
        loop {
            match response.chunk().await {
                Ok(Some(chunk)) => self.log.write(&chunk),
                Ok(None) if response.status().is_success() => return RunResult::new(Ending::Succeeded, "", ""),
                Ok(None) => return self.failure("HttpStatus", format!("HTTP {}", response.status().as_u16())),
                Err(error) => {
                    return RunResult::new(Ending::Lost, "NoReply", format!("the reply broke off: {}", describe(error)));
                }
            }
        }
    }
}
