//! One tool that passed vetting.

use super::schema;
use crate::mcp::Upstream;
use caravan_chassis::prefix;
use caravan_project::ToolName;
use caravan_proto::common::{Role, ToolDefinition};
use jsonschema::Validator;
use serde_json::{Map, Value};
use std::sync::Arc;

const MAX_DESCRIPTION_BYTES: usize = 16 << 10;
const MAX_PROBLEMS: usize = 5;
const MAX_PROBLEM_BYTES: usize = 300;
const FLATTENED_NOTE: &str = "The input schema is simplified: not every combination of these parameters is valid.";

pub struct Tool {
    /// As models see it.
    pub definition: ToolDefinition,
    pub upstream: Arc<Upstream>,
    /// The name on its server.
    pub server_tool: String,
    pub is_read_only: bool,
    pub is_idempotent: bool,
    /// Only if it says so itself. MCP's default would put every unannotated tool beyond any wildcard.
    pub is_destructive: bool,
    /// The least role that must approve each call, if the server asks for one.
    pub approver: Option<Role>,
    validator: Validator,
}

impl Tool {
    /// The error says why the tool is set aside.
    pub(super) fn vet(upstream: &Arc<Upstream>, name: String, listed: &Value) -> Result<Self, String> {
        let server_tool = listed["name"].as_str().filter(|name| !name.is_empty()).ok_or("it has no name")?;
        let original = listed.get("inputSchema").ok_or("it has no input schema")?;
        let fitted = schema::fit(original)?;
        // The crate is built without its resolvers, so a reference to an address or a file fails and fetches nothing.
        let validator = jsonschema::validator_for(original).map_err(|error| {
            format!("its input schema cannot be used: {}", prefix(&error.to_string(), MAX_PROBLEM_BYTES))
        })?;
        let description = listed["description"].as_str().or(listed["title"].as_str()).unwrap_or_default();
        let mut description = prefix(description, MAX_DESCRIPTION_BYTES).trim().to_owned();
        if fitted.is_flattened {
            description = format!("{description}\n\n{FLATTENED_NOTE}").trim_start().to_owned();
        }
        let hints = |name: &str| listed["annotations"][name] == true;
        Ok(Self {
            definition: ToolDefinition { name, description, input_schema: fitted.text },
            upstream: upstream.clone(),
            server_tool: server_tool.to_owned(),
            is_read_only: hints("readOnlyHint"),
            is_idempotent: hints("idempotentHint"),
            is_destructive: hints("destructiveHint") && !hints("readOnlyHint"),
            approver: approver(&listed["_meta"]),
            validator,
        })
    }

    pub fn real_name(&self) -> ToolName<'_> {
        ToolName { server: &self.upstream.name, tool: &self.server_tool }
    }

    pub fn may_repeat(&self) -> bool {
        self.is_read_only || self.is_idempotent
    }

    /// Checks `input` against the server's own schema. The error is for the model.
    pub fn arguments(&self, input: &str) -> Result<Map<String, Value>, String> {
        let input: Value = serde_json::from_str(input).map_err(|error| format!("They are not JSON: {error}."))?;
        if !self.validator.is_valid(&input) {
            let problems = self.validator.iter_errors(&input).take(MAX_PROBLEMS).map(|error| {
                let problem = match error.instance_path().as_str() {
                    "" => error.masked_with("the input").to_string(),
                    path => error.masked_with(format!("`{}`", &path[1..])).to_string(),
                };
                format!("\n- {}", prefix(&problem, MAX_PROBLEM_BYTES))
            });
            return Err(format!("They do not match the tool's schema:{}", problems.collect::<String>()));
        }
        match input {
            Value::Object(arguments) => Ok(arguments),
            _ => Err("They must be a JSON object.".to_owned()),
        }
    }
}

/// A role that cannot be read counts as the highest: the server meant to restrict the tool.
fn approver(meta: &Value) -> Option<Role> {
    match meta.get("caravan/approver").map(Value::as_str) {
        None => (meta["anthropic/requiresUserInteraction"] == true).then_some(Role::User),
        Some(Some("user")) => Some(Role::User),
        Some(Some("staff")) => Some(Role::Staff),
        Some(_) => Some(Role::Admin),
    }
}
