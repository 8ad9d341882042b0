//! One attempt at a model turn, from the request to a [`Reply`]. It never fails: a failure is a reply too.

use super::providers::Provider;
use super::{Failure, Prepared, Report, Stop};
use crate::history::{History, likely_tokens};
use crate::run::Reply;
use crate::stream::Live;
use caravan_chassis::error_chain;
use caravan_proto::conversations::{Block, CallRequest, Turn, TurnEnd, block};
use futures::{Stream, StreamExt};
use prost::Message;
use serde_json::{Map, Value};
use sse_stream::SseByteStream;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span, field::Empty};

const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// How long a finished stream may take to close, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

pub struct Ask {
    setup: Arc<Prepared>,
    body: Vec<u8>,
    max_output_tokens: i64,
    likely_input_tokens: i64,
    has_thinking: bool,
    idle_timeout: Duration,
    report: Report,
    /// Whether the provider may be charging for it.
    is_billable: bool,
}

impl Ask {
    pub fn new(setup: &Arc<Prepared>, history: &History, max_output_tokens: i64, idle_timeout: Duration) -> Self {
        let body = setup.provider.as_ref().map(|provider| setup.body(&*provider.wire, history, max_output_tokens));
        Self {
            setup: setup.clone(),
            body: body.unwrap_or_default(),
            max_output_tokens,
            likely_input_tokens: setup.input_tokens(history).likely,
            has_thinking: history.has_thinking(),
            idle_timeout,
            report: Report::default(),
            is_billable: false,
        }
    }

    /// Streams the output into `live`. An interrupt closes the request and keeps what has come.
    pub async fn send(mut self, live: &Live, interrupt: &CancellationToken) -> Reply {
        let span = self.span();
        let outcome = match self.setup.provider.clone() {
            Some(provider) => {
                interrupt.run_until_cancelled(self.stream(&provider, live)).instrument(span.clone()).await
            }
            None => {
                let message = format!("the provider `{}` is no longer set", self.setup.setup.provider);
                Some(Err(Failure { may_pass: false, ..Failure::passing("no_provider", message) }))
            }
        };
        let reply = self.reply(live.write(|output| output.blocks().to_vec()), outcome);
        record(&span, &reply.turn);
        reply
    }

    async fn stream(&mut self, provider: &Provider, live: &Live) -> Result<Stop, Failure> {
        let idle_timeout = self.idle_timeout;
        let silent = |_| Failure::passing("provider_timeout", format!("the model sent nothing for {idle_timeout:?}"));
        self.is_billable = true;
        let request = provider.client.post(provider.url.clone()).body(std::mem::take(&mut self.body)).send();
        let response = timeout(idle_timeout, request).await.map_err(silent)?;
        self.is_billable = response.as_ref().is_ok_and(|response| response.status().is_success());
        let response = response.map_err(|error| {
            let message = format!("the model's provider cannot be reached: {}", error_chain(&error.without_url()));
            Failure::passing("provider_unreachable", message)
        })?;
        if !self.is_billable {
            let (status, headers) = (response.status(), response.headers().clone());
            let body = timeout(idle_timeout, start_of(response)).await.unwrap_or_default();
            return Err(Failure::of_response(status, &headers, &body));
        }

        let (mut events, mut parser) = (Box::pin(SseByteStream::new(bounded(response))), provider.wire.parser());
        while let Some(event) = timeout(idle_timeout, events.next()).await.map_err(silent)? {
            let Some(data) = event.map_err(|error| Failure::garbled(&error))?.data else { continue };
            if live.write(|output| parser.feed(&data, output, &mut self.report))? {
                tokio::spawn(timeout(LINGER, events.count()));
                return Ok(self.report.stop.take().unwrap_or(Stop::early(TurnEnd::Cut, "unknown_stop_reason")));
            }
        }
        Err(Failure::passing("provider_stream_broken", "the model's stream ended before its answer did"))
    }

    /// `outcome` is `None` after an interrupt.
    fn reply(&self, blocks: Vec<Block>, outcome: Option<Result<Stop, Failure>>) -> Reply {
        let (mut turn, mut retry_after_ms) = (Turn { blocks, ..Turn::default() }, None);
        self.count(&mut turn);
        match outcome {
            None => turn.set_end(TurnEnd::Interrupted),
            Some(Ok(Stop::Answered)) => {
                turn.set_end(TurnEnd::Finished);
                turn.blocks.retain(|block| !matches!(block.kind, Some(block::Kind::Call(_))));
            }
            Some(Ok(Stop::WantsCalls)) => {
                turn.set_end(TurnEnd::Finished);
                for block in &mut turn.blocks {
                    if let Some(block::Kind::Call(call)) = &mut block.kind {
                        read_arguments(call);
                    }
                }
            }
            Some(Ok(Stop::Other { end, reason, message })) => {
                (turn.end, turn.reason, turn.message) = (end.into(), reason.to_owned(), message);
            }
            Some(Err(failure)) => {
                turn.forgets_thinking = failure.rejects_thinking && self.has_thinking;
                turn.set_end(if failure.may_pass || turn.forgets_thinking { TurnEnd::Broken } else { TurnEnd::Failed });
                retry_after_ms = if turn.forgets_thinking { Some(0) } else { failure.retry_after_ms };
                let key = self.setup.provider.as_ref().and_then(|provider| provider.key.as_deref());
                turn.message = key.map_or_else(|| failure.message.clone(), |key| failure.message.replace(key, "[key]"));
                turn.reason = failure.code.to_owned();
            }
        }
        Reply { turn, retry_after_ms }
    }

    /// Fills in by estimate whatever the provider never reported.
    fn count(&self, turn: &mut Turn) {
        let Report { mut usage, has_input_usage, has_output_usage, .. } = self.report;
        turn.usage_estimated = self.is_billable && !(has_input_usage && has_output_usage);
        if self.is_billable && !has_input_usage {
            usage.input_tokens = self.likely_input_tokens;
        }
        if self.is_billable && !has_output_usage {
            let known = likely_tokens(turn.blocks.iter().map(Message::encoded_len).sum());
            usage.output_tokens = usage.output_tokens.max(known).min(self.max_output_tokens);
        }
        turn.usage = Some(usage);
    }

    fn span(&self) -> Span {
        let (setup, url) = (&self.setup.setup, self.setup.provider.as_ref().map(|provider| &provider.url));
        tracing::info_span!("chat", otel.name = format!("chat {}", setup.model), otel.kind = "client", otel.status_code = Empty,
            gen_ai.operation.name = "chat", gen_ai.provider.name = setup.provider, gen_ai.request.model = setup.model,
            gen_ai.request.max_tokens = self.max_output_tokens, server.address = url.and_then(|url| url.host_str()),
            gen_ai.usage.input_tokens = Empty, gen_ai.usage.output_tokens = Empty, gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty, gen_ai.response.finish_reasons = Empty, error.type = Empty)
    }
}

fn record(span: &Span, turn: &Turn) {
    let usage = turn.usage.unwrap_or_default();
    span.record("gen_ai.usage.input_tokens", usage.prompt_tokens());
    span.record("gen_ai.usage.output_tokens", usage.output_tokens);
    span.record("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens);
    span.record("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens);
    let finish_reason = match turn.end() {
        TurnEnd::Broken | TurnEnd::Failed => {
            span.record("otel.status_code", "error").record("error.type", &turn.reason);
            span.in_scope(|| tracing::warn!(reason = turn.reason, "a model attempt failed"));
            "error"
        }
        TurnEnd::Finished if turn.calls().next().is_some() => "tool_calls",
        TurnEnd::Cut => "length",
        TurnEnd::Refused => "content_filter",
        _ => "stop",
    };
    span.record("gen_ai.response.finish_reasons", finish_reason);
}

/// Puts a call's arguments in the one form that is shown, approved and sent. They are never repaired.
fn read_arguments(call: &mut CallRequest) {
    let text = Some(call.input.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let arguments = serde_json::from_str::<Map<String, Value>>(text);
    call.malformed = arguments.as_ref().err().map(|error| format!("the arguments are not a JSON object ({error})."));
    call.input = Value::Object(arguments.unwrap_or_default()).to_string();
}

fn bounded(response: reqwest::Response) -> impl Stream<Item = std::io::Result<bytes::Bytes>> + Send + 'static {
    let mut received = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
        received += chunk.len();
        if received > MAX_STREAM_BYTES { Err(std::io::Error::other("it is longer than any answer")) } else { Ok(chunk) }
    })
}

async fn start_of(mut response: reqwest::Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}
