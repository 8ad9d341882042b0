//! One attempt at a model turn, from the request to a [`Reply`]. It never fails: a failure is a reply too.

use super::providers::Provider;
use super::{Failure, Prepared, Prompt, Report, Stop};
use crate::history::{CALL_TOOL, History, NO_SUMMARY, Size, SummaryAsk, TOO_LONG, is_blank, likely_tokens};
use crate::measures::MEASURES;
use crate::run::Reply;
use crate::stream::Live;
use caravan_chassis::error_chain;
use caravan_proto::conversations::{Block, CallRequest, Turn, TurnEnd, block};
use futures::future::{Either, select};
use futures::{Stream, StreamExt};
use prost::Message;
use serde_json::{Map, Value};
use sse_stream::SseByteStream;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{Span, field::Empty};

const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;
/// How long a finished stream may take to close, so that its connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

/// What the next attempt will ask of which model. It is made before the hold, which must cover it.
pub struct Plan {
    pub setup: Arc<Prepared>,
    pub input: Size,
    pub max_output_tokens: i64,
    summary: Option<SummaryAsk>,
}

impl Plan {
    pub fn new(setup: &Arc<Prepared>, history: &History, cost_cap_nanos: i64) -> Self {
        let setup = setup.active(history).clone();
        let summary = history.summary_due(setup.room(cost_cap_nanos));
        let (input, max_output_tokens) = match &summary {
            Some(summary) => (summary.input, summary.max_output_tokens),
            None => (history.input_tokens(setup.size()), i64::MAX),
        };
        // A longer prompt is refused, and so costs nothing.
        let input = Size { most: input.most.min(setup.traits.most_context_tokens), ..input };
        Self { max_output_tokens: max_output_tokens.min(setup.traits.max_output_tokens), setup, input, summary }
    }

    pub fn is_summary(&self) -> bool {
        self.summary.is_some()
    }
}

pub struct Ask {
    setup: Arc<Prepared>,
    summary: Option<SummaryAsk>,
    body: Vec<u8>,
    max_output_tokens: i64,
    likely_input_tokens: i64,
    has_thinking: bool,
    has_media: bool,
    /// What to report if the prompt is refused as too long. `None` if no summary would help.
    overflow_tokens: Option<i64>,
    idle_timeout: Duration,
    report: Report,
    /// Whether the provider may be charging for it.
    is_billable: bool,
    /// How long the output took to begin.
    first_token: Option<Duration>,
}

impl Ask {
    pub fn new(plan: Plan, history: &History, max_output_tokens: i64, idle_timeout: Duration) -> Self {
        let max_output_tokens = max_output_tokens.min(plan.max_output_tokens);
        let Plan { setup, input, summary, .. } = plan;
        let (messages, forbids_tools, overflow_tokens) = match &summary {
            Some(summary) => (summary.messages.as_slice(), summary.forbids_tools, summary.overflow_tokens),
            None => (history.messages(), false, history.overflow_tokens(setup.size())),
        };
        Self {
            body: setup.body(Prompt { messages, seeded: history.seeded(), max_output_tokens, forbids_tools }),
            max_output_tokens,
            likely_input_tokens: input.likely,
            has_thinking: history.has_thinking(),
            has_media: history.has_media(),
            overflow_tokens: history.survives_overflow(overflow_tokens, setup.size()).then_some(overflow_tokens),
            idle_timeout,
            report: Report::default(),
            is_billable: false,
            first_token: None,
            setup,
            summary,
        }
    }

    /// Streams the output into `live`. An interrupt closes the request and keeps what has come. `span` is not entered,
    /// as that would be paid for with every token.
    pub async fn send(mut self, span: Span, live: &Live, interrupt: &CancellationToken) -> Reply {
        let outcome = match self.setup.provider.clone() {
            Some(provider) => interrupt.run_until_cancelled(self.stream(&provider, live)).await,
            None => {
                let message = format!("the provider `{}` is no longer set", self.setup.setup.provider);
                Some(Err(Failure { may_pass: false, ..Failure::passing("no_provider", message) }))
            }
        };
        let mut reply = self.reply(live.write(|output| output.blocks().to_vec()), outcome);
        if let Some(summary) = &self.summary {
            read_summary(summary, &mut reply);
        }
        let (outcome, usage) = (record(&span, &reply.turn), reply.turn.usage.unwrap_or_default());
        MEASURES.attempt_ended(&self.setup.setup.model, outcome, usage, self.first_token);
        reply
    }

    async fn stream(&mut self, provider: &Provider, live: &Live) -> Result<Stop, Failure> {
        let (idle_timeout, began) = (self.idle_timeout, Instant::now());
        let silent = || Failure::passing("provider_timeout", format!("the model sent nothing for {idle_timeout:?}"));
        self.is_billable = true;
        let request = provider.client.post(provider.url.clone()).body(std::mem::take(&mut self.body)).send();
        let response = timeout(idle_timeout, request).await.map_err(|_| silent())?;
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
        // Putting one timer off costs far less than a new one for each token.
        let mut idle = pin!(sleep(idle_timeout));
        loop {
            let Either::Left((event, _)) = select(events.next(), idle.as_mut()).await else { return Err(silent()) };
            let ended = || Failure::passing("provider_stream_broken", "the model's stream ended before its answer did");
            idle.as_mut().reset(Instant::now() + idle_timeout);
            let Some(data) = event.ok_or_else(ended)?.map_err(|error| Failure::garbled(&error))?.data else { continue };
            let (is_over, has_begun) =
                live.write(|output| (parser.feed(&data, output, &mut self.report), !output.blocks().is_empty()));
            if has_begun {
                self.first_token.get_or_insert_with(|| began.elapsed());
            }
            if is_over? {
                tokio::spawn(timeout(LINGER, events.count()));
                return Ok(self.report.stop.take().unwrap_or(Stop::early(TurnEnd::Cut, "unknown_stop_reason")));
            }
        }
    }

    /// `outcome` is `None` after an interrupt.
    fn reply(&self, blocks: Vec<Block>, outcome: Option<Result<Stop, Failure>>) -> Reply {
        let mut turn = Turn { blocks, ..Turn::default() };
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
            Some(Err(failure)) => return self.failed(turn, failure),
        }
        Reply { turn, ..Reply::default() }
    }

    /// A refusal that changes the next prompt is tried again at once.
    fn failed(&self, mut turn: Turn, failure: Failure) -> Reply {
        turn.forgets_thinking = failure.rejects_thinking && self.has_thinking;
        turn.forgets_media = failure.rejects_media && self.has_media;
        turn.overflow_tokens = self.overflow_tokens.filter(|_| failure.code == TOO_LONG).unwrap_or(0);
        let is_mended = turn.forgets_thinking || turn.forgets_media || turn.overflow_tokens > 0;
        turn.set_end(if failure.may_pass || is_mended { TurnEnd::Broken } else { TurnEnd::Failed });
        let key = self.setup.provider.as_ref().and_then(|provider| provider.key.as_deref());
        turn.message = key.map_or_else(|| failure.message.clone(), |key| failure.message.replace(key, "[key]"));
        turn.reason = failure.code.to_owned();
        let may_fall_back = !is_mended && failure.is_outage() && self.setup.fallback.is_some();
        Reply { turn, retry_after_ms: if is_mended { Some(0) } else { failure.retry_after_ms }, may_fall_back }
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
        (turn.usage, turn.cache_write_1h_tokens) = (Some(usage), self.report.cache_write_1h_tokens);
    }

    pub fn span(&self) -> Span {
        let (setup, url) = (&self.setup.setup, self.setup.provider.as_ref().map(|provider| &provider.url));
        tracing::info_span!("chat", otel.name = format!("chat {}", setup.model), otel.kind = "client", otel.status_code = Empty,
            gen_ai.operation.name = "chat", gen_ai.provider.name = setup.provider, gen_ai.request.model = setup.model,
            gen_ai.request.max_tokens = self.max_output_tokens, server.address = url.and_then(|url| url.host_str()),
            gen_ai.usage.input_tokens = Empty, gen_ai.usage.output_tokens = Empty, gen_ai.usage.cache_read.input_tokens = Empty,
            gen_ai.usage.cache_creation.input_tokens = Empty, gen_ai.response.finish_reasons = Empty, error.type = Empty)
    }
}

/// Returns how the attempt ended, in a word.
fn record(span: &Span, turn: &Turn) -> &'static str {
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
    finish_reason
}

/// A model that gives no text is asked once more, with tools forbidden. After that, excerpts stand in.
fn read_summary(ask: &SummaryAsk, Reply { turn, retry_after_ms, .. }: &mut Reply) {
    let text =
        if turn.end() == TurnEnd::Refused || turn.calls().next().is_some() { String::new() } else { turn.text() };
    turn.summary = Some(match turn.end() {
        TurnEnd::Broken | TurnEnd::Failed | TurnEnd::Interrupted => ask.unanswered(),
        _ if !is_blank(&text) => ask.answered(&text),
        _ if ask.forbids_tools => ask.excerpts(),
        _ => {
            (turn.end, turn.reason, *retry_after_ms) = (TurnEnd::Broken.into(), NO_SUMMARY.to_owned(), Some(0));
            ask.unanswered()
        }
    });
}

/// Puts a call's arguments in the one form that is shown, approved and sent. They are never repaired.
fn read_arguments(call: &mut CallRequest) {
    let text = Some(call.input.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
    let arguments = serde_json::from_str::<Map<String, Value>>(text);
    call.malformed = arguments.as_ref().err().map(|error| format!("the arguments are not a JSON object ({error})."));
    let arguments = Value::Object(arguments.unwrap_or_default());
    call.input = arguments.to_string();
    // Rules, people and the audit log all see the tool that is really called.
    if call.tool == CALL_TOOL && call.malformed.is_none() {
        match (&arguments["name"], &arguments["input"]) {
            (Value::String(name), input @ (Value::Object(_) | Value::Null)) => {
                let input = if input.is_null() { "{}".to_owned() } else { input.to_string() };
                (call.tool, call.wrapped_input) = (name.clone(), Some(std::mem::replace(&mut call.input, input)));
            }
            _ => call.malformed = Some("give the tool's `name` as a string and its `input` as an object.".to_owned()),
        }
    }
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
