//! One tool that passed vetting.

use super::schema;
use crate::builtins::Terms;
use crate::mcp::{Kind, Upstream};
use caravan_chassis::prefix;
use caravan_project::{Agent, Project, ToolName};
use caravan_proto::common::{Role, ToolDefinition};
use jsonschema::Validator;
use serde_json::{Map, Value};
use std::sync::{Arc, OnceLock};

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
    pub kind: Kind,
    pub is_read_only: bool,
    pub is_idempotent: bool,
    /// Only if it says so itself. MCP's default would put every unannotated tool beyond any wildcard.
    pub is_destructive: bool,
    /// The least role that must approve each call, if the server asks for one.
    pub approver: Option<Role>,
    /// A prompt's, in their order, each with whether it is required.
    pub parameters: Vec<(String, bool)>,
    /// Worked out at the first search.
    pub terms: OnceLock<Terms>,
    validator: Validator,
    output_validator: Option<Validator>,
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
        let kind = Kind::of(listed);
        let is_required =
            |name: &String| original["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
        let names = original["properties"].as_object().filter(|_| kind == Kind::Prompt).into_iter().flat_map(Map::keys);
        Ok(Self {
            definition: ToolDefinition { name, description, input_schema: fitted.text },
            upstream: upstream.clone(),
            server_tool: server_tool.to_owned(),
            kind,
            is_read_only: hints("readOnlyHint"),
            is_idempotent: hints("idempotentHint"),
            is_destructive: hints("destructiveHint") && !hints("readOnlyHint"),
            approver: approver(&listed["_meta"]),
            parameters: names.map(|name| (name.clone(), is_required(name))).collect(),
            terms: OnceLock::new(),
            validator,
            output_validator: listed.get("outputSchema").and_then(|schema| jsonschema::validator_for(schema).ok()),
        })
    }

    pub fn real_name(&self) -> ToolName<'_> {
        ToolName { server: &self.upstream.name, tool: &self.server_tool }
    }

    /// False for a tool that read-only mode leaves out.
    pub fn exists_in(&self, project: &Project) -> bool {
        self.is_read_only || !(project.settings.tools.read_only || self.upstream.is_read_only)
    }

    /// By the agent's tool lists alone.
    pub fn is_open_to(&self, agent: &Agent) -> bool {
        if self.kind == Kind::Connect {
            agent.may_use_server_of(self.real_name())
        } else {
            agent.may_use(self.real_name())
        }
    }

    /// How structured content misses the output schema, if it does.
    pub fn output_problems(&self, output: &Value) -> Option<String> {
        problems(self.output_validator.as_ref()?, output, "the result")
    }

    pub fn may_repeat(&self) -> bool {
        self.is_read_only || self.is_idempotent
    }

    /// Checks `input` against the server's own schema. The error is for the model.
    pub fn arguments(&self, input: &str) -> Result<Map<String, Value>, String> {
        let input: Value = serde_json::from_str(input).map_err(|error| format!("They are not JSON: {error}."))?;
        if let Some(problems) = problems(&self.validator, &input, "the input") {
            return Err(format!("They do not match the tool's schema:{problems}"));
        }
        match input {
            Value::Object(arguments) => Ok(arguments),
            _ => Err("They must be a JSON object.".to_owned()),
        }
    }
}

/// A line for each of the first ways in which `value`, called `whole`, misses a schema.
pub fn problems(validator: &Validator, value: &Value, whole: &str) -> Option<String> {
    let line = |error: jsonschema::ValidationError| {
        let problem = match error.instance_path().as_str() {
            "" => error.masked_with(whole).to_string(),
            path => error.masked_with(format!("`{}`", &path[1..])).to_string(),
        };
        format!("\n- {}", prefix(&problem, MAX_PROBLEM_BYTES))
    };
    (!validator.is_valid(value)).then(|| validator.iter_errors(value).take(MAX_PROBLEMS).map(line).collect())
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
