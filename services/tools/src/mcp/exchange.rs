//! One request on a connection, from its sending to a result or a question.

use super::connection::Connection;
use super::handler::{Asked, Handler, Reporter};
use super::{Failure, Kind};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientRequest, ErrorCode,
    ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{RoleClient, ServiceError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use tokio::sync::mpsc;

/// Of those that ask nothing, and only want the request again.
const MAX_ROUNDS: usize = 10;
/// How a server of 2025-11-25 refuses a call until the user has visited a page.
const VISIT_REQUIRED: ErrorCode = ErrorCode(-32042);

pub struct Request<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub arguments: &'a Map<String, Value>,
    pub meta: Map<String, Value>,
    pub reporter: Option<&'a Reporter>,
}

/// What a repeat of a request carries back to the server that asked for input.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Replies {
    pub responses: BTreeMap<String, Value>,
    pub state: Option<String>,
}

pub enum Heard {
    Result(CallToolResult),
    /// The request has ended, and may come again with the answers. Each question has the key of its answer, if it takes one.
    Questions(Vec<(Option<String>, Value)>, Option<String>),
    /// The request is still open.
    Asked(Box<Exchange>, Asked),
}

/// A request that has been sent. Dropping it before its end cancels it.
pub struct Exchange {
    kind: Kind,
    handle: RequestHandle<RoleClient>,
    questions: mpsc::UnboundedReceiver<Asked>,
    handler: Arc<Handler>,
    has_ended: bool,
}

impl Request<'_> {
    fn with(&self, replies: &Replies) -> Result<ClientRequest, Failure> {
        let responses = Some(replies.responses.clone()).filter(|responses| !responses.is_empty());
        let mut params = match self.kind {
            Kind::Tool => {
                let mut params =
                    CallToolRequestParams::new(self.name.to_owned()).with_arguments(self.arguments.clone());
                (params.input_responses, params.request_state) = (responses, replies.state.clone());
                params.meta = Some(self.meta.clone().into());
                return Ok(ClientRequest::CallToolRequest(CallToolRequest::new(params)));
            }
            Kind::Prompt => json!({"name": self.name, "arguments": self.arguments}),
            // Field by field, or a model could write any part of the request.
            Kind::ListResources => self.arguments.get("cursor").map_or(json!({}), |cursor| json!({ "cursor": cursor })),
            Kind::Connect => json!({}),
            Kind::ReadResource => json!({"uri": self.arguments.get("uri")}),
        };
        params["_meta"] = self.meta.clone().into();
        if let Some(responses) = responses {
            params["inputResponses"] = json!(responses);
        }
        if let Some(state) = &replies.state {
            params["requestState"] = json!(state);
        }
        request(self.kind.method(), params)
    }
}

pub(super) fn request(method: &str, params: Value) -> Result<ClientRequest, Failure> {
    let request = serde_json::from_value(json!({"method": method, "params": params}));
    request.map_err(|_| Failure::Refused("the request has no form in MCP".to_owned()))
}

impl Connection {
    /// Dropping the future cancels the request.
    pub async fn call(&self, request: &Request<'_>, replies: &Replies) -> Result<Heard, Failure> {
        let mut replies = replies.clone();
        for round in 0..MAX_ROUNDS {
            match self.call_once(request, &replies).await {
                Ok(Heard::Questions(questions, state)) if questions.is_empty() => {
                    replies = Replies { state, ..Replies::default() };
                }
                // An earlier round did reach the server.
                Err(Failure::Unreachable(text)) if round > 0 => return Err(Failure::Broken(text)),
                Err(failure @ Failure::Challenged(_)) if round > 0 => {
                    return Err(Failure::Refused(failure.to_string()));
                }
                heard => return heard,
            }
        }
        Err(Failure::Unanswered(format!("it did not finish within {MAX_ROUNDS} rounds")))
    }

    async fn call_once(&self, request: &Request<'_>, replies: &Replies) -> Result<Heard, Failure> {
        let sent = self.peer.send_request_with_option(request.with(replies)?, PeerRequestOptions::no_options()).await;
        let (handle, handler) = (sent.map_err(|error| self.failure(error))?, self.handler.clone());
        let questions = handler.begin(handle.progress_token.clone(), handle.id.clone(), request.reporter.cloned());
        Exchange { kind: request.kind, handle, questions, handler, has_ended: false }.listen(self).await
    }
}

impl Exchange {
    /// Waits for the request's end, or for the server's next question.
    pub async fn listen(mut self, connection: &Connection) -> Result<Heard, Failure> {
        tokio::select! {
            reply = &mut self.handle.rx => self.read(reply.ok(), connection),
            Some(asked) = self.questions.recv() => Ok(Heard::Asked(Box::new(self), asked)),
        }
    }

    /// Waits for the request's end alone. Safe to cancel.
    pub async fn ending(&mut self, connection: &Connection) -> Result<Heard, Failure> {
        let reply = (&mut self.handle.rx).await;
        self.read(reply.ok(), connection)
    }

    fn read(&mut self, reply: Option<Result<ServerResult, ServiceError>>, from: &Connection) -> Result<Heard, Failure> {
        self.has_ended = true;
        match reply.unwrap_or(Err(ServiceError::TransportClosed)) {
            Ok(ServerResult::CallToolResult(result)) => Ok(Heard::Result(result)),
            // As plain JSON, because rmcp's types know only the older form of some requests.
            Ok(other) => understand(self.kind, json!(other)),
            Err(ServiceError::McpError(error)) if error.code == VISIT_REQUIRED => {
                let pages = error.data.as_ref().and_then(|data| data["elicitations"].as_array());
                let pages = pages.filter(|pages| !pages.is_empty()).ok_or_else(cannot_give)?;
                Ok(Heard::Questions(pages.iter().map(|page| (None, page.clone())).collect(), None))
            }
            Err(error) => Err(from.failure(error)),
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.handler.end(&self.handle.progress_token);
        if !self.has_ended {
            let (peer, id) = (self.handle.peer.clone(), self.handle.id.clone());
            tokio::spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}

fn cannot_give() -> Failure {
    Failure::Refused("it asked for input that Caravan cannot give".to_owned())
}

/// Puts every kind of result in the form of a tool's.
fn understand(kind: Kind, result: Value) -> Result<Heard, Failure> {
    match result["resultType"].as_str() {
        Some("input_required") => {
            let read = |(key, request): (&String, &Value)| {
                (request["method"] == "elicitation/create").then(|| (Some(key.clone()), request["params"].clone()))
            };
            let questions = result["inputRequests"].as_object().into_iter().flatten().map(read).collect::<Option<_>>();
            let state = result["requestState"].as_str().map(str::to_owned);
            return Ok(Heard::Questions(questions.ok_or_else(cannot_give)?, state));
        }
        None | Some("complete") => {}
        Some(_) => return Err(Failure::unreadable()),
    }
    let items = |field: &str| result[field].as_array().ok_or_else(Failure::unreadable);
    let text = |text: String| json!({"type": "text", "text": text});
    let content: Vec<Value> = match kind {
        Kind::Tool | Kind::Connect => {
            let is_plain = |key: &String| ["resultType", "_meta"].contains(&key.as_str());
            let is_empty = result.as_object().is_some_and(|fields| fields.keys().all(is_plain));
            is_empty.then(Vec::new).ok_or_else(Failure::unreadable)?
        }
        Kind::ReadResource => items("contents")?.iter().map(|it| json!({"type": "resource", "resource": it})).collect(),
        Kind::ListResources => {
            let more = result["nextCursor"].as_str().map(|cursor| format!("[For more, give the cursor {cursor:?}.]"));
            items("resources")?.iter().map(|it| super::lists::summary(it, "uri")).chain(more).map(text).collect()
        }
        Kind::Prompt => {
            let mut content = Vec::new();
            for message in items("messages")? {
                content.extend((message["role"] == "assistant").then(|| text("[You answered:]".to_owned())));
                content.push(message["content"].clone());
            }
            content
        }
    };
    let result = serde_json::from_value(json!({"content": content, "_meta": result["_meta"]}));
    result.map(Heard::Result).map_err(|_| Failure::unreadable())
}
