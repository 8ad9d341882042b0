//! The tools that this service answers itself, and when a model is given them.

mod paging;
mod search;

pub use paging::read_on;
pub use search::Terms;

use crate::bridge::Bridge;
use crate::catalog::Tool;
use crate::mcp::Kind;
use crate::result;
use caravan_project::Project;
use caravan_proto::common::{CallStatus, Caller, ToolDefinition};
use caravan_proto::tools::{Call, CallResult};
use prost::Message;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tonic::Status;

const SEARCH: &str = "ToolSearch";
/// The orchestrator unwraps its calls.
const CALL: &str = "CallTool";
const READ_RESULT: &str = "ReadResult";
/// Some providers take no more than 128, and the orchestrator adds its own.
const MAX_LOADED_TOOLS: usize = 100;
/// How many of a new account's tools are defined at once.
const MAX_GAINED: usize = 15;
/// For the names of tools in the description of the search, shared between the servers.
const SAMPLES_BYTES: usize = 3000;

pub fn is_builtin(name: &str) -> bool {
    [SEARCH, READ_RESULT].contains(&name)
}

/// What a model is given, if it may know of `tools`.
pub fn definitions(project: &Project, tools: &[&Tool]) -> Vec<ToolDefinition> {
    let bytes: usize = tools.iter().map(|tool| tool.definition.encoded_len()).sum();
    let fit = tools.len() <= MAX_LOADED_TOOLS && bytes <= project.settings.tools.search_above_bytes;
    let (loaded, deferred): (Vec<&Tool>, Vec<_>) = tools.iter().partition(|tool| fit || tool.upstream.is_always_loaded);
    let mut definitions: Vec<_> = loaded.iter().map(|tool| tool.definition.clone()).collect();
    // The tools of an account that is connected in mid-run are reached in the same way.
    if !deferred.is_empty() || tools.iter().any(|tool| tool.kind == Kind::Connect) {
        let description = format!(
            "Finds more tools, and returns their definitions. Search before you say that something cannot be done. \
             Then call what you found through `{CALL}`.{}",
            servers(&deferred)
        );
        let query =
            json!({"type": "string", "description": "Keywords, or `select:` and exact names with commas between."});
        definitions.push(define(SEARCH, description, json!({ "query": query })));
        let parts = json!({"name": {"type": "string"}, "input": {"type": "object", "additionalProperties": true}});
        definitions.push(define(CALL, "Calls a tool whose definition you were given in a result.".to_owned(), parts));
    }
    if !tools.is_empty() {
        let place = json!({"id": {"type": "string"}, "offset": {"type": "integer"}});
        definitions.push(define(READ_RESULT, "Reads on in a result that says it was cut.".to_owned(), place));
    }
    definitions
}

fn define(name: &str, description: String, properties: Value) -> ToolDefinition {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|all| all.keys()).collect();
    let input_schema = json!({"type": "object", "properties": properties, "required": required}).to_string();
    ToolDefinition { name: name.to_owned(), description, input_schema }
}

/// A line for each server, with as many of its tools' names as there is room for.
fn servers(tools: &[&Tool]) -> String {
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for tool in tools {
        by_server.entry(&tool.upstream.name).or_default().push(tool.server_tool.as_str());
    }
    let room = SAMPLES_BYTES / by_server.len().max(1);
    let line = |(server, names): (&String, Vec<&str>)| {
        let step = names.iter().map(|name| name.len() + 2).sum::<usize>().div_ceil(room.max(1));
        let sample: Vec<_> = names.iter().step_by(step).map(|name| caravan_chassis::prefix(name, 64)).collect();
        let lead = if step > 1 { ", such as" } else { ":" };
        format!("\n- The server `{server}` has {}{lead} {}", names.len(), sample.join(", "))
    };
    by_server.into_iter().map(line).collect()
}

impl Bridge {
    /// The result of a server's `connect_account`, once the account is connected.
    pub async fn tools_gained(&self, caller: &Caller, call: &Call, server: &str) -> Result<CallResult, Status> {
        let table = self.warm_table(caller).await?;
        let mut tools = search::usable(&table, caller, call);
        tools.retain(|tool| tool.upstream.name == server && tool.kind != Kind::Connect);
        let text = match tools.len() {
            0 => "It gives this agent no tools.".to_owned(),
            _ => search::describe(&tools, MAX_GAINED, call),
        };
        Ok(result::with_text(CallStatus::Ok, format!("The account is connected. {text}")))
    }

    pub async fn call_builtin(&self, caller: &Caller, call: &Call) -> Result<CallResult, Status> {
        let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
        let answer = match call.tool.as_str() {
            SEARCH => search::answer(&*self.warm_table(caller).await?, caller, call, &input),
            _ => paging::answer(&self.store, caller, call, &input).await?,
        };
        Ok(match answer {
            Ok(text) => result::with_text(CallStatus::Ok, text),
            Err(text) => result::with_text(CallStatus::Error, text),
        })
    }
}
