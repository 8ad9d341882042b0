//! Lists a server's tools and runs calls to them, whichever transport carries the requests.

use std::sync::Arc;

use axum::http::request::Parts;
use caravan_chassis::prefix;
use caravan_chassis::telemetry::{TRACEPARENT, continue_trace};
use futures::FutureExt;
use futures::future::BoxFuture;
use jiff::Timestamp;
use jsonschema::Validator;
use rmcp::handler::server::common::reject_cursor;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, GetPromptRequestParams, GetPromptResponse,
    Implementation, ListPromptsResult, ListResourcesResult, ListToolsResult, MetaObject, PaginatedRequestParams,
    ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::access::Access;
use super::mutations::Mutations;
use super::offerings::Offerings;
use super::{Call, Prompt, Resource, Settings, Tool, ToolError, schema};
use crate::ServeError;

const MUTATIONS_PER_MINUTE: usize = 10;
const PROBLEMS_MAX: usize = 8;
const PROBLEM_BYTES_MAX: usize = 300;

type Run = dyn Fn(Value, Call) -> BoxFuture<'static, Result<CallToolResult, ToolError>> + Send + Sync;

struct Entry {
    definition: rmcp::model::Tool,
    validator: Validator,
    is_change: bool,
    run: Box<Run>,
}

/// A named set of tools. It keeps no state for a client, so one serves any number of them.
pub(crate) struct Server {
    pub(super) name: &'static str,
    tools: Vec<Entry>,
    offerings: Offerings,
    is_read_only: bool,
    mutations: Mutations,
    /// For a request to which the transport attached none.
    pub(super) access: Access,
    clock: fn() -> Timestamp,
}

impl Server {
    pub(crate) fn new(name: &'static str, settings: &Settings) -> Result<Self, ServeError> {
        let per_minute = settings.parsed("MUTATIONS_PER_MINUTE", "a whole number")?;
        Ok(Self {
            name,
            tools: Vec::new(),
            offerings: Offerings::default(),
            is_read_only: settings.is_read_only(),
            mutations: Mutations::new(per_minute.unwrap_or(MUTATIONS_PER_MINUTE)),
            access: Access::anonymous(),
            // Results quote the time, and its fractions would only cost tokens.
            clock: || Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
        })
    }

    /// Adds a tool. Under `READ_ONLY` one that may change something is left out, so it can be neither seen nor called.
    pub(crate) fn with<T: Tool>(mut self, tool: T) -> Self {
        let is_change = T::annotations().read_only_hint != Some(true);
        if self.is_read_only && is_change {
            return self;
        }
        let mut definition = rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, schema::of_input::<T::Input>())
            .with_annotations(T::annotations());
        // The second key makes other clients ask too.
        definition.meta = (tool.approver())
            .and_then(|role| meta(json!({"caravan/approver": role, "anthropic/requiresUserInteraction": true})));
        let validator = jsonschema::validator_for(&definition.schema_as_json_value()).expect("the schema is derived");
        let tool = Arc::new(tool);
        let run = move |arguments, call| run_typed(tool.clone(), arguments, call).boxed();
        self.tools.push(Entry { definition, validator, is_change, run: Box::new(run) });
        self
    }

    pub(crate) fn with_resource(mut self, resource: impl Resource) -> Self {
        self.offerings.add_resource(resource);
        self
    }

    pub(crate) fn with_prompt(mut self, prompt: impl Prompt) -> Self {
        self.offerings.add_prompt(prompt);
        self
    }

    #[cfg(test)]
    pub(crate) fn with_clock(self, clock: fn() -> Timestamp) -> Self {
        Self { clock, ..self }
    }

    pub(super) fn is_change(&self, tool: &str) -> bool {
        self.entry(tool).is_some_and(|entry| entry.is_change)
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.tools.iter().find(|entry| entry.definition.name == name)
    }

    fn access<'a>(&'a self, context: &'a RequestContext<RoleServer>) -> &'a Access {
        context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get()).unwrap_or(&self.access)
    }

    fn call(&self, context: &RequestContext<RoleServer>) -> Call {
        Call {
            caller: self.access(context).caller(context.meta.get("caravan/caller")),
            key: context.meta.get("caravan/call-key").and_then(Value::as_str).map(str::to_owned),
            now: (self.clock)(),
        }
    }

    async fn answer(&self, entry: &Entry, arguments: Value, call: Call, cancel: &CancellationToken) -> CallToolResult {
        let (tenant, user) = call.caller.as_ref().map(|caller| (caller.tenant.clone(), caller.user.clone())).unzip();
        let started = Instant::now();
        let run = async {
            entry.check(&arguments)?;
            if entry.is_change {
                self.mutations.admit(&call.caller, started)?;
            }
            (entry.run)(arguments, call).await
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            // A change that was dropped halfway would leave nobody knowing whether it happened.
            () = cancel.cancelled(), if !entry.is_change => Err(ToolError::new("The call was cancelled.")),
        };
        let status = match &outcome {
            Ok(_) => "ok",
            Err(error) if error.is_outcome_unknown => "unknown",
            Err(_) => "error",
        };
        // Arguments and messages quote the conversation, so neither is logged.
        let (tool, elapsed_ms) = (&*entry.definition.name, started.elapsed().as_millis() as u64);
        tracing::info!(server = self.name, tool, tenant, user, status, elapsed_ms, "tool called");
        outcome.unwrap_or_else(|error| {
            let unknown = meta(json!({"caravan/outcome": status})).filter(|_| error.is_outcome_unknown);
            CallToolResult::error(vec![ContentBlock::text(error.to_string())]).with_meta(unknown)
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        capabilities.resources = self.offerings.resources().next().map(|_| Default::default());
        capabilities.prompts = self.offerings.prompts().next().map(|_| Default::default());
        ServerConfig::new(capabilities)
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
        let access = self.access(&context);
        let Some(entry) = self.entry(&request.name).filter(|entry| access.allows(entry.is_change)) else {
            return Err(ErrorData::invalid_params(format!("there is no tool named `{}`", request.name), None));
        };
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
        Ok(self.answer(entry, arguments, self.call(&context), &context.ct).instrument(span).await.into())
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListResourcesResult::with_all_items(self.offerings.resources().cloned().collect()))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        Ok(self.offerings.read(&request.uri, self.call(&context)).await?.into())
    }

    async fn list_prompts(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        reject_cursor(request.as_ref())?;
        Ok(ListPromptsResult::with_all_items(self.offerings.prompts().cloned().collect()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        Ok(self.offerings.write(&request.name, &request.arguments.unwrap_or_default(), &self.call(&context))?.into())
    }
}

impl Entry {
    /// A client need not enforce the schema, so the server does.
    fn check(&self, arguments: &Value) -> Result<(), ToolError> {
        let problems = self.validator.iter_errors(arguments).take(PROBLEMS_MAX).map(|error| {
            let subject = error.instance_path().as_str().strip_prefix('/').map(|path| format!("`{path}`"));
            let problem = error.masked_with(subject.unwrap_or_else(|| "the input".to_owned())).to_string();
            prefix(&problem, PROBLEM_BYTES_MAX).to_owned()
        });
        let problems = problems.collect::<Vec<_>>().join("; ");
        if problems.is_empty() { Ok(()) } else { Err(misfit(&problems)) }
    }
}

async fn run_typed<T: Tool>(tool: Arc<T>, arguments: Value, call: Call) -> Result<CallToolResult, ToolError> {
    let input = serde_path_to_error::deserialize(arguments)
        .map_err(|error| misfit(&format!("`{}`: {}", error.path(), error.inner())))?;
    let output = tool.run(input, &call).await?;
    let extras = [("caravan/artifact", T::artifact(&output)), ("caravan/notices", T::notices(&output))];
    let extras = extras.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let extras = Some(MetaObject(extras.collect())).filter(|extras| !extras.is_empty());
    let output = serde_json::to_value(output)
        .map_err(|error| ToolError::new(format!("The result could not be written: {error}.")))?;
    Ok(CallToolResult::structured(without_nulls(output)).with_meta(extras))
}

fn misfit(problems: &str) -> ToolError {
    ToolError::new(format!("The arguments do not fit the schema: {problems}. Correct them."))
}

/// A null costs tokens, and a model may read it as "no" where it means "not stated".
pub(crate) fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let stated = fields.into_iter().filter(|(_, value)| !value.is_null());
            stated.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        scalar => scalar,
    }
}

fn meta(fields: Value) -> Option<MetaObject> {
    fields.as_object().cloned().map(MetaObject)
}
