//! OpenAI's Chat Completions, where a model is an agent.

mod answer;
mod error;

use super::chat::Chat;
use super::follow::Stretch;
use super::{Routes, agents, labels, recent_runs};
use crate::extract::{BodyWithFiles, Mesh, Path, bad_request, header};
use crate::{Site, sse};
use answer::{Answer, Format};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use caravan_chassis::ids::content_hash;
use caravan_chassis::prefix;
use caravan_chassis::problem::Problem;
use caravan_proto::common::Caller;
use caravan_proto::conversations::Run;
use caravan_proto::orchestrator::{Agent, MessageInput, Speaker, StreamRunRequest};
use error::OpenAiError;
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;
use utoipa::ToSchema;
use utoipa_axum::routes;

/// Labels a run with the messages that it answers.
const DIGEST: &str = "chat_digest";
/// So many answers to the same messages are compared with the one that a client has kept.
const MAX_COMPARED: usize = 3;

pub fn routes(guard: &dyn Fn(Routes) -> Routes) -> Routes {
    let routes = Routes::new().routes(routes!(complete_chat)).routes(routes!(list_models)).routes(routes!(get_model));
    guard(routes).route_layer(map_response(error::restate))
}

/// Any other field of OpenAI's, such as `temperature`, `max_tokens` or `tools`, is ignored.
#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"model": "travel", "messages": [{"role": "user", "content": "Lisbon in May?"}]})))]
struct ChatRequest {
    /// An agent's name.
    model: String,
    #[schema(min_items = 1)]
    messages: Vec<ChatMessage>,
    stream: Option<bool>,
    /// `{include_usage: true}` adds a last chunk with the usage.
    stream_options: Option<Value>,
    /// With the `type` `json_schema` or `json_object`, the answer is checked, and comes in one piece.
    response_format: Option<Value>,
    /// Only 1.
    #[schema(minimum = 1, maximum = 1)]
    n: Option<u32>,
    /// Kept in the run's metadata.
    user: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct ChatMessage {
    /// `system`, `developer`, `user`, `assistant` or `tool`.
    role: String,
    /// Text, or a list of `text`, `image_url` and `file` parts. A file must come as data, not as an address.
    #[serde(default)]
    content: Value,
}

/// Chat with an agent, as with OpenAI
///
/// Closing the connection cancels the run, unless the request has an `Idempotency-Key`.
#[utoipa::path(post, path = "/v1/chat/completions", tag = "doors", request_body = ChatRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "Repeating it gives the first run.")),
    responses(
        (status = 200, description = "A `chat.completion`, or with `stream` its chunks and then `[DONE]`.",
            content((Object = "application/json"), ("text/event-stream"))),
        (status = "default", description = "A refusal or a failure.", body = OpenAiError)))]
async fn complete_chat(
    mesh: Mesh,
    Extension(site): Extension<Site>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    BodyWithFiles(asked): BodyWithFiles<ChatRequest>,
) -> Result<Response, Problem> {
    let agent = agent(&mesh, &asked.model).await?.name;
    if asked.n.is_some_and(|count| count != 1) {
        return Err(bad_request("invalid_argument", "`n` must be 1: an agent acts, so it answers once"));
    }
    let chat = Chat::read(asked.messages.iter().map(|message| (message.role.as_str(), &message.content)))?;
    drop(asked.messages);
    let (user, idempotency_key) = (asked.user.unwrap_or_default(), header(&headers, "idempotency-key")?);
    let output_schema = asked.response_format.as_ref().map(schema_of).transpose()?.flatten();
    let format = Format { site, model: agent.clone(), is_json: output_schema.is_some() };

    let mut digests = vec![content_hash(format!("{agent}\n{user}"))];
    for message in chat.history.iter().chain([&chat.input]) {
        digests.push(digest(&digests[digests.len() - 1], message));
    }
    let previous = match (chat.history.last(), digests.as_slice()) {
        // A repeat must be the same request, whatever has been stored since.
        (Some(last), [.., asked, _, _]) if last.role() == Speaker::Assistant && idempotency_key.is_none() => {
            author(&mesh, &caller, &format, asked, last.text.trim()).await?
        }
        _ => None,
    };
    let metadata = labels([("door", "openai"), ("user", prefix(&user, 256)), (DIGEST, &digests[digests.len() - 1])]);
    let may_return = idempotency_key.is_some();
    let request = StreamRunRequest {
        agent: Some(agent),
        metadata,
        idempotency_key,
        output_schema,
        unlisted: true,
        ..Default::default()
    };
    let mut stretch = chat.start(&mesh, request, previous).await?;
    if !may_return {
        stretch.cancel_on_hang_up();
    }
    let answer = Answer::new(stretch, format);
    if asked.stream == Some(true) {
        let wants_usage = asked.stream_options.is_some_and(|options| options["include_usage"] == true);
        return Ok(sse::respond_with_data(answer.chunks(wants_usage)));
    }
    Ok(answer.completion().await.map(Json).into_response())
}

fn schema_of(format: &Value) -> Result<Option<String>, Problem> {
    match (format["type"].as_str(), format.pointer("/json_schema/schema")) {
        (Some("text"), _) => Ok(None),
        (Some("json_schema"), Some(schema)) => Ok(Some(schema.to_string())),
        (Some("json_schema" | "json_object"), _) => Ok(Some(json!({"type": "object"}).to_string())),
        _ => Err(bad_request("invalid_argument", "`response_format.type` must be text, json_object or json_schema")),
    }
}

/// Names the messages up to this one. Clients trim what they keep.
fn digest(before: &str, message: &MessageInput) -> String {
    let files = String::from_iter(message.files.iter().map(|file| content_hash(&file.data)));
    content_hash(format!("{before} {} {files} {}", message.role, message.text.trim()))
}

/// The recent run that answered the messages named by `digest` with exactly `text`.
async fn author(
    mesh: &Mesh,
    caller: &Caller,
    format: &Format,
    digest: &str,
    text: &str,
) -> Result<Option<Run>, Status> {
    let mut runs = recent_runs(mesh, caller, DIGEST, digest).await?;
    // The answer ended with the link to an approval, and the run may have said more since.
    if let Some(linked) = runs.iter().position(|run| text.contains(&run.conversation_id)) {
        return Ok(Some(runs.swap_remove(linked)));
    }
    runs.retain(|run| run.status().has_ended() && text.contains(run.result.as_ref().unwrap_or(&run.output).trim()));
    for run in runs.into_iter().take(MAX_COMPARED) {
        let format = Format { is_json: run.result.is_some(), ..format.clone() };
        let replay = Answer::new(Stretch::resume(mesh, &run.id, "", Vec::new()).await?, format);
        if replay.text().await.trim() == text {
            return Ok(Some(run));
        }
    }
    Ok(None)
}

/// List the agents as OpenAI models
#[utoipa::path(get, path = "/v1/models", tag = "doors", responses(
    (status = 200, description = "`{object: \"list\", data}`, with the default agent first.", body = Object),
    (status = "default", description = "A refusal or a failure.", body = OpenAiError)))]
async fn list_models(mesh: Mesh) -> Result<Json<Value>, Problem> {
    let mut agents = agents(&mesh).await?;
    agents.sort_by_key(|agent| !agent.is_default);
    Ok(Json(json!({"object": "list", "data": Value::from_iter(agents.iter().map(model))})))
}

/// Read an agent as an OpenAI model
#[utoipa::path(get, path = "/v1/models/{model}", tag = "doors", responses(
    (status = 200, description = "`{id, object: \"model\", created, owned_by, description}`.", body = Object),
    (status = "default", description = "A refusal or a failure.", body = OpenAiError)))]
async fn get_model(mesh: Mesh, Path(name): Path<String>) -> Result<Json<Value>, Problem> {
    Ok(Json(model(&agent(&mesh, &name).await?)))
}

fn model(agent: &Agent) -> Value {
    json!({"id": agent.name, "object": "model", "created": 0, "owned_by": "caravan", "description": agent.description})
}

async fn agent(mesh: &Mesh, name: &str) -> Result<Agent, Problem> {
    let advice = "`model` must be the name of an agent: /v1/models lists them";
    let found = agents(mesh).await?.into_iter().find(|agent| agent.name == name);
    found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "model_not_found", advice))
}
