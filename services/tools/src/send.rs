//! Sends one permitted call to its server, and says what came of it.

use crate::accounts::Accounts;
use crate::catalog::Tool;
use crate::hooks::Aftermath;
use crate::mcp::{Asked, Exchange, Failure, Heard, Line, NoLine, Pass, Refusal, Reporter, Request};
use crate::result;
use crate::rounds::{self, MAX_QUESTIONS, Round};
use caravan_chassis::{now_ms, telemetry};
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::tools::{Call, CallResult, Question};
use caravan_proto::{name_of, timestamp};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;
use tracing::{Instrument, Span, field::Empty};

/// How long a server may be kept waiting in mid-call, with the session or the process that it takes up.
const MAX_HOLD: Duration = Duration::from_secs(10 * 60);
const WITHDRAWN: &str = "[The tool's question was withdrawn before the user's answer reached it.]\n";

/// A call that has passed every check, with a line to its server.
pub struct Ready {
    pub tool: Arc<Tool>,
    pub arguments: Map<String, Value>,
    pub round: Round,
    pub accounts: Arc<Accounts>,
    pub line: Line,
    /// Given up once the server has answered or asked.
    pub pass: Option<Pass>,
    pub reporter: Reporter,
    /// Only in a project whose hooks have a say in the result.
    pub aftermath: Option<Box<Aftermath>>,
}

pub enum Sent {
    Ended(CallResult),
    /// The request has ended, and the call can be sent again with the answer.
    Asks(Question),
    Held(Box<Held>),
}

/// A call whose server is waiting for an answer on this process's connection. Dropping it cancels the request.
pub struct Held {
    pub question: Question,
    ready: Ready,
    exchange: Box<Exchange>,
    asked: Asked,
    /// How many questions have come before.
    count: u32,
}

impl Ready {
    /// `is_wanted` is awaited only before a second attempt. Dropping the future cancels the MCP request.
    pub async fn send(mut self, caller: &Caller, call: &Call, is_wanted: impl Future<Output = bool>) -> Sent {
        let (span, limit) = (self.span(call), self.tool.upstream.call_timeout);
        let heard = timeout(limit, self.attempts(caller, call, is_wanted)).instrument(span.clone()).await;
        let heard = heard.unwrap_or_else(|_| Err(Failure::timed_out(limit)));
        self.tool.upstream.throttle.record(!heard.as_ref().is_err_and(Failure::is_silence));
        self.pass = None;
        self.conclude(caller, call, heard, (span, rounds::number(call))).await
    }

    fn span(&self, call: &Call) -> Span {
        tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", call.tool),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.tool,
            gen_ai.tool.call.id = call.call_id,
            "gen_ai.tool.type" = "extension",
            gen_ai.conversation.id = call.conversation_id,
            mcp.method.name = self.tool.kind.method(),
            mcp.protocol.version = self.line.version.as_str(),
            network.transport = self.line.transport_name(),
            caravan.mcp.server = self.tool.upstream.name,
            "error.type" = Empty,
        )
    }

    async fn attempts(
        &mut self,
        caller: &Caller,
        call: &Call,
        is_wanted: impl Future<Output = bool>,
    ) -> Result<Heard, Failure> {
        let Self { tool, arguments, round, accounts, line, reporter, .. } = self;
        let (meta, reporter) = (meta(caller, call), Some(&*reporter));
        let request = Request { kind: tool.kind, name: &tool.server_tool, arguments, meta, reporter };
        let first = match line.call(&request, &round.replies).await {
            Err(failure) => failure,
            heard => return heard,
        };
        let new_line = match &first {
            Failure::Challenged(challenge) if tool.upstream.oauth.is_some() => {
                let refused = line.token_version.clone();
                match Box::pin(accounts.line_after(&tool.upstream, caller, refused, challenge.clone())).await {
                    Ok(line) => line,
                    Err(NoLine::Challenged(challenge)) => return Err(Failure::Challenged(challenge)),
                    Err(_) => {
                        return Err(Failure::Refused("the user's token could not be renewed just now".to_owned()));
                    }
                }
            }
            _ if first.is_connection_fault() => {
                tool.upstream.doubt();
                if first.may_have_run() && !tool.may_repeat() {
                    return Err(first);
                }
                let Ok(line) = Box::pin(accounts.line(&tool.upstream, caller)).await else { return Err(first) };
                line
            }
            _ => return Err(first),
        };
        if !is_wanted.await {
            return Err(first);
        }
        *line = new_line;
        // That the second attempt did not run says nothing about the first.
        line.call(&request, &round.replies).await.map_err(|second| if first.may_have_run() { first } else { second })
    }

    async fn conclude(
        mut self,
        caller: &Caller,
        call: &Call,
        heard: Result<Heard, Failure>,
        (span, count): (Span, u32),
    ) -> Sent {
        let within_count =
            |question| if count < MAX_QUESTIONS { Ok(question) } else { Err("it asked too many questions") };
        let answer = match heard {
            Ok(Heard::Result(answer)) => Ok(answer),
            Ok(Heard::Questions(questions, state)) => match Round::ask(questions, state).and_then(within_count) {
                Ok(question) => return Sent::Asks(question),
                Err(why) => Err(Failure::Refused(why.to_owned())),
            },
            Ok(Heard::Asked(exchange, asked)) => match Round::ask_live(asked.request.clone()).and_then(within_count) {
                Ok(mut question) => {
                    question.expires_at = Some(timestamp(now_ms() + MAX_HOLD.as_millis() as i64));
                    return Sent::Held(Box::new(Held { question, ready: self, exchange, asked, count }));
                }
                Err(why) => Err(Failure::Unanswered(why.to_owned())),
            },
            Err(Failure::Challenged(challenge)) if self.tool.upstream.oauth.is_some() => {
                let asked = Box::pin(self.accounts.ask(&self.tool.upstream, caller, &challenge, &self.round)).await;
                return asked.map_or_else(Sent::Ended, Sent::Asks);
            }
            Err(failure) => Err(failure),
        };
        let (mut result, error_type) = match answer {
            Ok(answer) => (result::from_server(&self.tool, answer).await, "tool_error"),
            Err(failure) => (failed(&self.tool, &failure), error_type(&failure)),
        };
        if result.status() != CallStatus::Ok {
            span.record("otel.status_code", "error").record("error.type", error_type);
        }
        // The span times the server, and not the hooks.
        drop(span);
        if let Some(aftermath) = self.aftermath.take() {
            Box::pin(aftermath.apply(caller, call, &self.tool, &mut result)).await;
        }
        Sent::Ended(result)
    }
}

impl Held {
    /// Passes `answer` on when it comes, or `cancel` if it is `None` or too late. The wait is outside the call's timeout.
    pub async fn resume(self, caller: &Caller, call: &Call, answer: impl Future<Output = Option<Value>>) -> Sent {
        let Self { ready, mut exchange, asked, count, .. } = self;
        let answer = tokio::select! {
            answer = timeout(MAX_HOLD, answer) => Ok(answer.ok().flatten()),
            heard = exchange.ending(&ready.line) => Err(heard),
        };
        let (is_answered, span, limit) =
            (matches!(answer, Ok(Some(_))), ready.span(call), ready.tool.upstream.call_timeout);
        let heard = match answer {
            Ok(answer) => {
                asked.answer(answer.unwrap_or_else(rounds::cancel));
                let heard = timeout(limit, exchange.listen(&ready.line)).instrument(span.clone()).await;
                heard.unwrap_or_else(|_| Err(Failure::timed_out(limit)))
            }
            Err(heard) => heard,
        };
        let mut sent = ready.conclude(caller, call, heard, (span, count + 1)).await;
        if let (Sent::Ended(result), false) = (&mut sent, is_answered) {
            result.text.insert_str(0, WITHDRAWN);
        }
        sent
    }
}

pub fn turned_away(tool: &Tool, refusal: &Refusal) -> CallResult {
    let why = match refusal {
        Refusal::Failing => "has stopped answering, and is being left alone for a few seconds",
        Refusal::Crowded => "has too many calls in flight",
    };
    result::with_text(CallStatus::Error, format!("The server `{}` {why}. Nothing was sent.", tool.upstream.name))
}

fn meta(caller: &Caller, call: &Call) -> Map<String, Value> {
    let mut meta = meta_of(caller, Some(&call.conversation_id));
    meta.insert("caravan/call-key".to_owned(), format!("{}:{}", call.run_id, call.call_id).into());
    meta
}

pub fn meta_of(caller: &Caller, conversation_id: Option<&str>) -> Map<String, Value> {
    let who = json!({
        "tenant": caller.tenant_id,
        "user": caller.user,
        "role": name_of(caller.role()),
        "conversation_id": conversation_id,
    });
    let mut meta = Map::new();
    meta.insert("caravan/caller".to_owned(), who);
    meta.extend(telemetry::current_traceparent().map(|context| (telemetry::TRACEPARENT.to_owned(), context.into())));
    meta
}

fn failed(tool: &Tool, failure: &Failure) -> CallResult {
    let server = &tool.upstream.name;
    match failure {
        Failure::Unreachable(_) => unreachable(tool),
        _ if failure.may_have_run() && !tool.is_read_only => {
            result::unknown(&format!("the server `{server}` gave no result: {failure}"))
        }
        _ => result::with_text(CallStatus::Error, format!("The call to the server `{server}` failed: {failure}.")),
    }
}

pub fn unreachable(tool: &Tool) -> CallResult {
    let text = format!("The server `{}` cannot be reached now. Nothing was sent.", tool.upstream.name);
    result::with_text(CallStatus::Error, text)
}

fn error_type(failure: &Failure) -> &'static str {
    match failure {
        Failure::Unreachable(_) => "unreachable",
        Failure::Refused(_) | Failure::Challenged(_) => "refused",
        Failure::Broken(_) => "connection_broken",
        Failure::Unanswered(_) => "unanswered",
    }
}
