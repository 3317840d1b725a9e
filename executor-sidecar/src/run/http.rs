//! HTTP handlers: one POST, whose reply is the run's log and output.

use encoding_rs::{CoderResult, Decoder, Encoding};
use tokio::time::Instant;
use url::Url;
use xxl_protocol::client::describe;
use xxl_protocol::extension::{Ending, RunResult};

use super::{Interrupt, Interrupts, Run, STOP_PATIENCE, output, sleep_until, stop_unproved};
use crate::book::call_lost;

impl Run<'_> {
    /// Hanging up does not stop a handler, so a kill or a timeout only limits the wait for its
    /// answer.
    pub async fn http(&mut self, url: &Url, interrupts: &mut Interrupts) -> RunResult {
        let (mut call, mut give_up_at) = (std::pin::pin!(self.post(url)), None);
        loop {
            tokio::select! {
                biased;
                result = &mut call => return result,
                interrupt = interrupts.next() => match interrupt {
                    Interrupt::Abandon(_) => return call_lost("the sidecar had to stop"),
                    _ => give_up_at = give_up_at.or(Some(Instant::now() + STOP_PATIENCE)),
                },
                () = sleep_until(give_up_at) => return stop_unproved("the handler has not answered in ten minutes"),
            }
        }
    }

    async fn post(&mut self, url: &Url) -> RunResult {
        let params = &self.request.executor_params;
        // A connection of its own: a kept one could be closing, and then nobody would know whether
        // the call was made.
        let mut request = self
            .runner
            .http
            .post(url.clone())
            .header("connection", "close")
            .body(params.to_string());
        let is_json = params.trim_start().starts_with(['{', '[']);
        request = request.header(
            "content-type",
            if is_json {
                "application/json"
            } else {
                "text/plain; charset=utf-8"
            },
        );
        for (name, value) in self.facts() {
            request = request.header(name.replace('_', "-"), value);
        }
        let mut response = match request.send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() || error.is_builder() => {
                return RunResult::new(
                    Ending::Failed,
                    "CannotStart",
                    format!("cannot call the handler: {}", describe(error)),
                );
            }
            Err(error) => {
                return RunResult::new(
                    Ending::Lost,
                    "NoReply",
                    format!("the handler hung up: {}", describe(error)),
                );
            }
        };
        let mut decoder = declared_charset(&response).map(Encoding::new_decoder);
        let mut reply = Vec::new();
        loop {
            match response.chunk().await {
                Ok(Some(mut chunk)) => {
                    if let Some(decoder) = &mut decoder {
                        chunk = decode(decoder, &chunk).into();
                    }
                    self.log.write(&chunk);
                    output::append(&mut reply, &chunk);
                }
                Ok(None) if response.status().is_success() => {
                    return self.success(|| output::of_bytes(reply));
                }
                Ok(None) => {
                    return self
                        .failure("HttpStatus", format!("HTTP {}", response.status().as_u16()));
                }
                Err(error) => {
                    return RunResult::new(
                        Ending::Lost,
                        "NoReply",
                        format!("the reply broke off: {}", describe(error)),
                    );
                }
            }
        }
    }
}

fn declared_charset(response: &reqwest::Response) -> Option<&'static Encoding> {
    let content_type: mime::Mime = response
        .headers()
        .get("content-type")?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    Encoding::for_label(content_type.get_param(mime::CHARSET)?.as_str().as_bytes())
}

/// The decoder keeps a character that straddles two chunks.
fn decode(decoder: &mut Decoder, chunk: &[u8]) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or(0));
    let (result, ..) = decoder.decode_to_string(chunk, &mut text, false);
    debug_assert_eq!(result, CoderResult::InputEmpty);
    text
}
