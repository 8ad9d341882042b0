//! Sends one permitted call to its server, and says what came of it.

use crate::catalog::Tool;
use crate::hooks::Aftermath;
use crate::mcp::{Failure, Line};
use crate::result;
use caravan_chassis::telemetry;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::name_of;
use caravan_proto::tools::{Call, CallResult};
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Map, Value, json};
use std::sync::Arc;
use tracing::{Instrument, field::Empty};

/// A call that has passed every check, with a line to its server.
pub struct Ready {
    pub tool: Arc<Tool>,
    pub arguments: Map<String, Value>,
    pub line: Line,
    /// Only in a project whose hooks have a say in the result.
    pub aftermath: Option<Box<Aftermath>>,
}

impl Ready {
    /// `is_wanted` is awaited only before a second attempt. Dropping the future cancels the MCP request.
    pub async fn send(mut self, caller: &Caller, call: &Call, is_wanted: impl Future<Output = bool>) -> CallResult {
        let span = tracing::info_span!(
            "execute_tool",
            otel.name = format!("execute_tool {}", call.tool),
            otel.kind = "client",
            otel.status_code = Empty,
            gen_ai.operation.name = "execute_tool",
            gen_ai.tool.name = call.tool,
            gen_ai.tool.call.id = call.call_id,
            "gen_ai.tool.type" = "extension",
            gen_ai.conversation.id = call.conversation_id,
            mcp.method.name = "tools/call",
            mcp.protocol.version = self.line.version.as_str(),
            network.transport = self.line.transport_name(),
            caravan.mcp.server = self.tool.upstream.name,
            "error.type" = Empty,
        );
        let (tool, aftermath) = (self.tool.clone(), self.aftermath.take());
        let (mut result, error_type) = match self.exchange(caller, call, is_wanted).instrument(span.clone()).await {
            Ok(answer) => (result::from_server(answer), "tool_error"),
            Err(failure) => (failed(&tool, &failure), error_type(&failure)),
        };
        if result.status() != CallStatus::Ok {
            span.record("otel.status_code", "error").record("error.type", error_type);
        }
        // The span times the server, and not the hooks.
        drop(span);
        if let Some(aftermath) = aftermath {
            Box::pin(aftermath.apply(caller, call, &tool, &mut result)).await;
        }
        result
    }

    async fn exchange(
        self,
        caller: &Caller,
        call: &Call,
        is_wanted: impl Future<Output = bool>,
    ) -> Result<CallToolResult, Failure> {
        let Self { tool, arguments, line, .. } = self;
        let upstream = &tool.upstream;
        let mut params = CallToolRequestParams::new(tool.server_tool.clone()).with_arguments(arguments);
        params.meta = Some(meta(caller, call).into());
        let attempts = async {
            let first = match line.call(params.clone()).await {
                Err(failure) if failure.is_connection_fault() => failure,
                answer => return answer,
            };
            upstream.doubt();
            if first.may_have_run() && !tool.may_repeat() {
                return Err(first);
            }
            drop(line);
            let Ok(line) = upstream.line_for(caller).await else { return Err(first) };
            if !is_wanted.await {
                return Err(first);
            }
            // That the second attempt did not run says nothing about the first.
            line.call(params).await.map_err(|second| if first.may_have_run() { first } else { second })
        };
        let answer = tokio::time::timeout(upstream.call_timeout, attempts).await;
        answer.unwrap_or_else(|_| Err(Failure::timed_out(upstream.call_timeout)))
    }
}

fn meta(caller: &Caller, call: &Call) -> Map<String, Value> {
    let who = json!({
        "tenant": caller.tenant_id,
        "user": caller.user,
        "role": name_of(caller.role()),
        "conversation_id": call.conversation_id,
    });
    let mut meta = Map::new();
    meta.insert("caravan/call-key".to_owned(), format!("{}:{}", call.run_id, call.call_id).into());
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
        Failure::Refused(_) => "refused",
        Failure::Broken(_) => "connection_broken",
        Failure::Unanswered(_) => "unanswered",
    }
}
