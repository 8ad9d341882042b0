//! Lists a server's tools and runs calls to them, whichever transport carries the requests.

use std::sync::Arc;
use std::time::Instant;

use caravan_chassis::telemetry::{TRACEPARENT, continue_trace};
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::tool::{Caller, definition};
use super::{Call, Settings, Tool, ToolError};

const CALLER: &str = "caravan/caller";

type Run = dyn Fn(Value, Call) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;

struct Entry {
    definition: rmcp::model::Tool,
    is_read_only: bool,
    run: Box<Run>,
}

/// A named set of tools. It keeps no state for a client, so one serves any number of them.
pub(crate) struct Server {
    name: &'static str,
    tools: Vec<Entry>,
    is_read_only: bool,
    believes_callers: bool,
    clock: fn() -> Timestamp,
}

impl Server {
    pub(crate) fn new(name: &'static str, settings: &Settings) -> Self {
        let is_read_only = settings.is_read_only();
        Self { name, tools: Vec::new(), is_read_only, believes_callers: false, clock: Timestamp::now }
    }

    /// Adds a tool. Under `READ_ONLY` one that may change something is left out, so it can be neither seen nor called.
    pub(crate) fn with<T: Tool>(mut self, tool: T) -> Self {
        let is_read_only = T::annotations().read_only_hint == Some(true);
        if self.is_read_only && !is_read_only {
            return self;
        }
        let tool = Arc::new(tool);
        let run = move |arguments, call| run_typed(tool.clone(), arguments, call).boxed();
        self.tools.push(Entry { definition: definition::<T>(), is_read_only, run: Box::new(run) });
        self
    }

    /// Only a transport knows whether its client may speak for other people.
    pub(super) fn believing_callers(self, believes_callers: bool) -> Self {
        Self { believes_callers, ..self }
    }

    #[cfg(test)]
    pub(crate) fn with_clock(self, clock: fn() -> Timestamp) -> Self {
        Self { clock, ..self }
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.tools.iter().find(|entry| entry.definition.name == name)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(format!("caravan-{}", self.name), env!("CARGO_PKG_VERSION")))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.entry(name).map(|entry| entry.definition.clone())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|entry| entry.definition.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(entry) = self.entry(&request.name) else {
            return Err(ErrorData::invalid_params(format!("there is no tool named `{}`", request.name), None));
        };
        let claimed = context.meta.get(CALLER).filter(|_| self.believes_callers);
        let call = Call { caller: claimed.and_then(|caller| Caller::deserialize(caller).ok()), now: (self.clock)() };
        let span = tracing::info_span!(
            "tools/call",
            otel.name = format!("tools/call {}", request.name),
            otel.kind = "server",
            mcp.method.name = "tools/call",
            gen_ai.tool.name = &*request.name,
        );
        if let Some(parent) = context.meta.get(TRACEPARENT).and_then(Value::as_str) {
            continue_trace(&span, parent);
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let result = match entry.call(arguments, call, &context.ct).instrument(span).await {
            Ok(output) => CallToolResult::structured(output),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.to_string())]),
        };
        Ok(result.into())
    }
}

impl Entry {
    async fn call(&self, arguments: Value, call: Call, cancel: &CancellationToken) -> Result<Value, ToolError> {
        let (tenant, user) = call.caller.as_ref().map(|caller| (caller.tenant.clone(), caller.user.clone())).unzip();
        let started = Instant::now();
        let outcome = tokio::select! {
            outcome = (self.run)(arguments, call) => outcome,
            // A change that was dropped halfway would leave nobody knowing whether it happened.
            () = cancel.cancelled(), if self.is_read_only => Err(ToolError::new("The call was cancelled.")),
        };
        // Arguments and messages quote the conversation, so neither is logged.
        let (tool, elapsed_ms) = (&*self.definition.name, started.elapsed().as_millis() as u64);
        tracing::info!(tool, tenant, user, ok = outcome.is_ok(), elapsed_ms, "tool called");
        outcome
    }
}

async fn run_typed<T: Tool>(tool: Arc<T>, arguments: Value, call: Call) -> Result<Value, ToolError> {
    let input = serde_json::from_value(arguments).map_err(|error| {
        ToolError::new(format!("The arguments do not fit the schema of {}: {error}. Correct them.", T::NAME))
    })?;
    let output = tool.run(input, &call).await?;
    serde_json::to_value(output).map_err(|error| ToolError::new(format!("The result could not be written: {error}.")))
}
