//! MCP over Streamable HTTP, with each agent as a tool.
//!
//! It speaks JSON-RPC itself. A client from before 2026-07-28 sends its answers and its cancels as requests of their
//! own, which rmcp can match to a call only in the memory of one process. Here their ids lead to the run.

mod access;
mod call;
mod message;

use super::{Routes, agents};
use crate::Site;
use crate::extract::{Body, Mesh};
use axum::middleware::from_fn;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json};
use caravan_chassis::problem::Problem;
use caravan_proto::common::Caller;
use caravan_proto::orchestrator::Agent;
use http::{HeaderMap, StatusCode};
use message::{Fault, INVALID_PARAMS, LEGACY, METHOD_NOT_FOUND, MODERN, Message, SESSION_HEADER};
use serde_json::{Value, json};
use utoipa_axum::routes;

/// How long a client may keep a list, since the project can be edited while Caravan runs.
const LIST_TTL_MS: u32 = 60_000;

pub fn routes(guard: &dyn Fn(Routes) -> Routes) -> Routes {
    guard(Routes::new().routes(routes!(serve_mcp)).route_layer(from_fn(access::check_scope)))
        .route_layer(from_fn(access::challenge))
        .routes(routes!(access::describe_resource))
        .route(access::METADATA_PATH, get(access::describe_resource))
}

/// Use the agents as MCP tools
///
/// Streamable HTTP, from revision 2025-03-26 to 2026-07-28. A token from the identity provider needs the scope
/// `agents:run`.
#[utoipa::path(post, path = "/mcp", tag = "doors",
    request_body(content = Object, description = "A JSON-RPC message.", example = json!({"jsonrpc": "2.0", "id": 1,
        "method": "tools/call", "params": {"name": "travel", "arguments": {"message": "Porto in June?"}}})),
    responses(
        (status = 200, description = "The response. That of a call is a stream, with its progress first.",
            content((Object = "application/json"), (Object = "text/event-stream"))),
        (status = 202, description = "A notification or a response was taken."),
        (status = "default", description = "A JSON-RPC error, or a refusal from before the message was read.",
            content((Object = "application/json"), (Problem = "application/problem+json")))))]
async fn serve_mcp(
    mesh: Mesh,
    Extension(site): Extension<Site>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Result<Body<Value>, Problem>,
) -> Result<Response, Problem> {
    let message = match body {
        Ok(Body(body)) => Message::read(body, &headers),
        Err(problem) if problem.status == 400 => return Ok(Fault::unreadable(problem.detail).answer(&Value::Null)),
        Err(problem) => return Err(problem),
    };
    if let Err(fault) = message.check(&headers) {
        return Ok(fault.answer(&message.id));
    }
    let result = match (message.method.as_str(), message.is_modern) {
        ("", _) => return call::take_answer(&mesh, &message).await.map(accepted),
        ("notifications/cancelled", _) => return call::take_cancel(&mesh, &caller, &message).await.map(accepted),
        _ if message.id.is_null() => return Ok(accepted(())),
        ("initialize", false) => {
            let asked = LEGACY.into_iter().find(|version| message.params["protocolVersion"] == *version);
            let version = asked.unwrap_or(LEGACY[0]);
            let result =
                json!({"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server_info()});
            return Ok(([(SESSION_HEADER, message.new_session())], Json(message.reply(result))).into_response());
        }
        ("ping", false) => json!({}),
        ("server/discover", true) => cacheable(json!({
            "supportedVersions": Value::from_iter([MODERN].into_iter().chain(LEGACY)),
            "capabilities": {"tools": {}},
            "_meta": {"io.modelcontextprotocol/serverInfo": server_info()},
        })),
        ("tools/list", _) if !message.params["cursor"].is_null() => {
            return Ok(Fault::new(StatusCode::OK, INVALID_PARAMS, "the list is one page").answer(&message.id));
        }
        ("tools/list", _) => cacheable(json!({"tools": Value::from_iter(tools(&mesh).await?.iter().map(definition))})),
        ("tools/call", _) => {
            let Some((_, agent)) = tools(&mesh).await?.into_iter().find(|(name, _)| message.params["name"] == **name)
            else {
                return Ok(Fault::new(StatusCode::OK, INVALID_PARAMS, "there is no such tool").answer(&message.id));
            };
            return Ok(call::Call { mesh, site, caller, message }.respond(agent.name).await);
        }
        (_, is_modern) => {
            // An older client takes 404 for the end of its session.
            let status = if is_modern { StatusCode::NOT_FOUND } else { StatusCode::OK };
            return Ok(Fault::new(status, METHOD_NOT_FOUND, "there is no such method").answer(&message.id));
        }
    };
    Ok(Json(message.reply(result)).into_response())
}

fn accepted((): ()) -> Response {
    StatusCode::ACCEPTED.into_response()
}

fn server_info() -> Value {
    json!({"name": "caravan", "version": env!("CARGO_PKG_VERSION")})
}

fn cacheable(mut result: Value) -> Value {
    (result["ttlMs"], result["cacheScope"]) = (json!(LIST_TTL_MS), json!("private"));
    result
}

/// Each agent with its tool's name: its own, unless model APIs would refuse that.
async fn tools(mesh: &Mesh) -> Result<Vec<(String, Agent)>, Problem> {
    Ok(agents(mesh).await?.into_iter().map(|agent| (tool_name(&agent.name), agent)).collect())
}

fn tool_name(agent: &str) -> String {
    let plain = agent.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_', "_");
    if plain == agent && plain.len() <= 64 {
        return plain;
    }
    format!("{}_{}", caravan_chassis::prefix(&plain, 50), &caravan_chassis::ids::content_hash(agent)[..6])
}

fn definition((name, agent): &(String, Agent)) -> Value {
    let message =
        json!({"type": "string", "description": "What to ask the agent. It sees nothing else of your context."});
    let conversation = json!({"type": "string", "description": "From an earlier result, to go on from there."});
    let fields = json!({"message": message, "conversation_id": conversation});
    json!({
        "name": name,
        "title": agent.name,
        "description": agent.description,
        "inputSchema": {"type": "object", "properties": fields, "required": ["message"], "additionalProperties": false},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_agent_has_a_tool_name_of_its_own_that_models_take() {
        assert_eq!(tool_name("travel-agent"), "travel-agent");
        let names = ["a:b", "a.b", "a_b", "гид", "шеф", &"x".repeat(70), &"x".repeat(71)].map(tool_name);
        assert_eq!(std::collections::BTreeSet::from_iter(&names).len(), names.len());
        assert!(names.iter().all(|name| tool_name(name) == *name));
    }
}
