//! An HTTP server of revision 2025-11-25, with sessions. It is written out by hand so that it can misbehave.
//!
//! A call's arguments script it: `hold` waits for [`LegacyServer::release`], `http_status` fails it, `cut` breaks the
//! connection the first time, `stream` opens a stream that stays silent, `progress` reports before it is held, `ask` lists
//! questions for mid-call, `rounds` lists an answer for each repeat, and `result` or `error` is its answer.

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use caravan_chassis::{http_server, ids};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::watch;

const SESSION: &str = "mcp-session-id";
const TOOLS_PER_PAGE: usize = 3;

pub struct LegacyServer {
    pub url: String,
    state: Arc<watch::Sender<Memory>>,
}

#[derive(Default)]
pub struct Memory {
    pub tools: Vec<Value>,
    /// The results of other methods, such as `prompts/list`.
    pub results: Value,
    /// To its questions, by id.
    pub answers: Vec<(Value, Value)>,
    pub sessions: Vec<String>,
    pub calls: Vec<Received>,
    pub cancellations: usize,
    /// Answers everything with 503.
    pub is_down: bool,
    is_released: bool,
}

#[derive(Clone)]
pub struct Received {
    pub params: Value,
    pub session: String,
    pub headers: HeaderMap,
}

/// `hints` are the annotations that are true, such as `readOnly`.
pub fn tool(name: &str, hints: &[&str]) -> Value {
    let annotations: Value = hints.iter().map(|hint| (format!("{hint}Hint"), true)).collect();
    json!({"name": name, "description": name, "inputSchema": {"type": "object"}, "annotations": annotations})
}

impl LegacyServer {
    pub fn start(tools: impl Into<Vec<Value>>) -> Self {
        let state = Arc::new(watch::Sender::new(Memory { tools: tools.into(), ..Memory::default() }));
        let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(http_server::serve(
            listener,
            Router::new().route("/mcp", post(answer).layer(DefaultBodyLimit::disable())).with_state(state.clone()),
        ));
        Self { url, state }
    }

    pub fn calls(&self) -> Vec<Received> {
        self.state.borrow().calls.clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Memory)) {
        self.state.send_modify(change);
    }

    pub async fn until(&self, holds: impl Fn(&Memory) -> bool) {
        let mut changes = self.state.subscribe();
        let seen = tokio::time::timeout(std::time::Duration::from_secs(20), changes.wait_for(holds)).await;
        assert!(seen.is_ok(), "the server never got there");
    }

    pub async fn until_called(&self) {
        self.until(|memory| !memory.calls.is_empty()).await;
    }

    pub fn release(&self) {
        self.change(|memory| memory.is_released = true);
    }
}

async fn answer(State(state): State<Arc<watch::Sender<Memory>>>, headers: HeaderMap, message: Json<Value>) -> Response {
    let reply = |kind: &str, body: Value| Json(json!({"jsonrpc": "2.0", "id": message["id"], kind: body}));
    let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
    if state.borrow().is_down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    if method == "initialize" {
        let session = ids::new_id("session");
        state.send_modify(|memory| memory.sessions.push(session.clone()));
        let info = json!({"name": "legacy", "version": "1"});
        let offered = json!({"tools": {}, "prompts": {}, "resources": {}});
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": offered, "serverInfo": info});
        return ([(SESSION, session)], reply("result", hello)).into_response();
    }
    let Some(session) = headers.get(SESSION).map(|id| id.to_str().unwrap().to_owned()) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    if !state.borrow().sessions.contains(&session) {
        return StatusCode::NOT_FOUND.into_response();
    }
    match method {
        "tools/list" => reply("result", page(&state.borrow().tools, params["cursor"].as_str())).into_response(),
        "tools/call" => {
            state.send_modify(|memory| memory.calls.push(Received { params: params.clone(), session, headers }));
            let script = &params["arguments"];
            if script.get("progress").or(script.get("ask")).is_some() {
                return converse(state, message.0.clone());
            }
            if let Some(rounds) = script["rounds"].as_array() {
                let is_same =
                    |call: &&Received| call.params["_meta"]["caravan/call-key"] == params["_meta"]["caravan/call-key"];
                let round = &rounds[state.borrow().calls.iter().filter(is_same).count() - 1];
                return reply(if round["code"].is_null() { "result" } else { "error" }, round.clone()).into_response();
            }
            if script["hold"] == true {
                state.subscribe().wait_for(|memory| memory.is_released).await.unwrap();
            }
            if script["stream"] == true {
                let silence = futures::stream::pending::<std::io::Result<&str>>();
                return ([("content-type", "text/event-stream")], Body::from_stream(silence)).into_response();
            }
            if let Some(status) = script["http_status"].as_u64() {
                return StatusCode::from_u16(status as u16).unwrap().into_response();
            }
            if script["cut"] == true
                && state.borrow().calls.iter().filter(|call| call.params["name"] == params["name"]).count() == 1
            {
                let broken = futures::stream::iter([Ok("{"), Err(std::io::Error::other("cut"))]);
                return ([("content-type", "application/json")], Body::from_stream(broken)).into_response();
            }
            let ran =
                json!({"content": [{"type": "text", "text": format!("ran {}", params["name"].as_str().unwrap())}]});
            match script.get("error") {
                Some(error) => reply("error", error.clone()).into_response(),
                None => reply("result", script.get("result").cloned().unwrap_or(ran)).into_response(),
            }
        }
        "" => {
            state.send_modify(|memory| memory.answers.push((message["id"].clone(), message["result"].clone())));
            StatusCode::ACCEPTED.into_response()
        }
        _ if message.get("id").is_some() => {
            if !method.ends_with("/list") {
                state.send_modify(|memory| memory.calls.push(Received { params: params.clone(), session, headers }));
            }
            match state.borrow().results.get(method) {
                Some(result) => reply("result", result.clone()).into_response(),
                None => reply("error", json!({"code": -32601, "message": "no such method"})).into_response(),
            }
        }
        _ => {
            state.send_modify(|memory| memory.cancellations += usize::from(method == "notifications/cancelled"));
            StatusCode::ACCEPTED.into_response()
        }
    }
}

/// Answers a call with a stream. Its result is the list of the answers that it was given.
fn converse(state: Arc<watch::Sender<Memory>>, call: Value) -> Response {
    let event = |mut message: Value| {
        message["jsonrpc"] = "2.0".into();
        std::io::Result::Ok(format!("data: {message}\n\n"))
    };
    let events = async_stream::stream! {
        let (script, mut answers) = (&call["params"]["arguments"], Vec::new());
        if let Some(mut report) = script.get("progress").cloned() {
            report["progressToken"] = call["params"]["_meta"]["progressToken"].clone();
            yield event(json!({"method": "notifications/progress", "params": report}));
            state.subscribe().wait_for(|memory| memory.is_released).await.map(drop).unwrap();
        }
        for question in script["ask"].as_array().into_iter().flatten() {
            let id = json!(ids::new_id("ask"));
            yield event(json!({"id": id, "method": "elicitation/create", "params": question}));
            let find = |memory: &Memory| memory.answers.iter().find(|(to, _)| *to == id).map(|(_, it)| it.clone());
            state.subscribe().wait_for(|memory| find(memory).is_some()).await.map(drop).unwrap();
            answers.extend(find(&state.borrow()));
        }
        yield event(json!({"id": call["id"], "result": {"content": [{"type": "text", "text": json!(answers).to_string()}]}}));
    };
    ([("content-type", "text/event-stream")], Body::from_stream(events)).into_response()
}

/// The second page's cursor is the empty string, which is as valid as any.
fn page(tools: &[Value], cursor: Option<&str>) -> Value {
    let number = cursor.map_or(0, |cursor| cursor.len() + 1);
    let rest = &tools[number * TOOLS_PER_PAGE..];
    let next = (rest.len() > TOOLS_PER_PAGE).then(|| "+".repeat(number));
    json!({"tools": rest[..rest.len().min(TOOLS_PER_PAGE)], "nextCursor": next})
}
