//! What a server offers, as one list of definitions: its tools, its prompts, and two tools for its resources.
//!
//! Resources are reached through tools so that rules, agents' lists, hooks and limits hold for them too.

use super::Failure;
use super::connection::Connection;
use super::exchange::request;
use caravan_chassis::prefix;
use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::time::Duration;
use tokio::time::timeout;

const KIND_KEY: &str = "caravan/kind";
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// Prompts and resources must not hold the tools up for long.
const EXTRAS_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LIST_PAGES: usize = 1000;
const MAX_SUMMARY_BYTES: usize = 300;
const MAX_TEMPLATES: usize = 20;

/// Which request a definition stands for.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Tool,
    Prompt,
    ListResources,
    ReadResource,
    /// Stands for all the tools of a server that lists them only to a user with an account. The bridge answers it.
    Connect,
}

impl Kind {
    pub const CONNECT_TOOL: &str = "connect_account";

    pub fn of(definition: &Value) -> Self {
        Self::deserialize(&definition[KIND_KEY]).unwrap_or_default()
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/call",
            Self::Prompt => "prompts/get",
            Self::Connect => "tools/list",
            Self::ListResources => "resources/list",
            Self::ReadResource => "resources/read",
        }
    }

    pub fn define(self, name: &str, description: &str, properties: Value, required: &[&str]) -> Value {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        let annotations = json!({"readOnlyHint": true});
        json!({KIND_KEY: self, "name": name, "description": description, "inputSchema": schema, "annotations": annotations})
    }
}

impl Connection {
    /// As plain JSON, because rmcp's types would refuse the whole list for one odd tool.
    pub async fn list(&self) -> Result<Vec<Value>, Failure> {
        let offered = self.capabilities();
        let extra = async |is_offered: bool, method, field, max_pages| {
            let listed = if is_offered { self.pages(method, field, max_pages) } else { return Some(Vec::new()) };
            timeout(EXTRAS_TIMEOUT, listed).await.ok().map(Result::unwrap_or_default)
        };
        let (tools, prompts, resources, templates) = tokio::join!(
            timeout(LIST_TIMEOUT, self.pages("tools/list", "tools", MAX_LIST_PAGES)),
            extra(offered.prompts.is_some(), "prompts/list", "prompts", MAX_LIST_PAGES),
            extra(offered.resources.is_some(), "resources/list", "resources", 1),
            extra(offered.resources.is_some(), "resources/templates/list", "resourceTemplates", 1),
        );
        let mut definitions = tools.map_err(|_| Failure::timed_out(LIST_TIMEOUT))??;
        // A server that is slow to list its resources has some.
        let has_resources = resources.is_none_or(|resources| !resources.is_empty());
        for ours in resource_tools(has_resources, &templates.unwrap_or_default()) {
            if !definitions.iter().any(|tool| tool["name"] == ours["name"]) {
                definitions.push(ours);
            }
        }
        definitions.extend(prompts.iter().flatten().filter_map(prompt));
        Ok(definitions)
    }

    async fn pages(&self, method: &str, field: &str, max_pages: usize) -> Result<Vec<Value>, Failure> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..max_pages {
            let mut page = match self.peer.send_request(request(method, params)?).await {
                Ok(page) => json!(page),
                Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => return Ok(items),
                Err(error) => return Err(self.failure(error)),
            };
            items.append(page.get_mut(field).and_then(Value::as_array_mut).ok_or_else(Failure::unreadable)?);
            match page["nextCursor"].as_str().filter(|_| max_pages > 1) {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(items),
            }
        }
        Err(Failure::Unanswered(format!("its list of {field} has no end")))
    }
}

pub(super) fn connect_tool(server: &str) -> Value {
    let description =
        format!("Asks the user to connect their account at `{server}`, and returns the tools that it gives.");
    Kind::Connect.define(Kind::CONNECT_TOOL, &description, json!({}), &[])
}

/// Many servers declare resources and have none.
fn resource_tools(has_resources: bool, templates: &[Value]) -> impl Iterator<Item = Value> {
    let list = has_resources.then(|| {
        let cursor = json!({"cursor": {"type": "string"}});
        Kind::ListResources.define("list_resources", "Lists this server's resources.", cursor, &[])
    });
    let read = (has_resources || !templates.is_empty()).then(|| {
        let mut forms: Vec<_> = templates.iter().map(|it| format!("\n- {}", summary(it, "uriTemplate"))).collect();
        forms.sort();
        forms.truncate(MAX_TEMPLATES);
        let description = format!("Reads one of this server's resources.{}", forms.concat());
        Kind::ReadResource.define("read_resource", &description, json!({"uri": {"type": "string"}}), &["uri"])
    });
    list.into_iter().chain(read)
}

/// One line on a resource or a template.
pub(super) fn summary(item: &Value, address: &str) -> String {
    let words = ["name", "description"].iter().filter_map(|field| item[field].as_str()).collect::<Vec<_>>().join(": ");
    format!("<{}> {}", item[address].as_str().unwrap_or_default(), prefix(&words, MAX_SUMMARY_BYTES))
}

fn prompt(listed: &Value) -> Option<Value> {
    let arguments = listed["arguments"].as_array().into_iter().flatten();
    let named = arguments.filter_map(|argument| Some((argument["name"].as_str()?, argument["required"] == true)));
    let required: Vec<_> = named.clone().filter(|(_, is_required)| *is_required).map(|(name, _)| name).collect();
    let properties: Map<_, _> = named.map(|(name, _)| (name.to_owned(), json!({"type": "string"}))).collect();
    let description = listed["description"].as_str().or(listed["title"].as_str()).unwrap_or_default();
    Some(Kind::Prompt.define(listed["name"].as_str()?, description, properties.into(), &required))
}
