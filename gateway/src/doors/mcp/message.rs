//! One JSON-RPC message, and what each era of the protocol asks of it.

use axum::Json;
use axum::response::{IntoResponse, Response};
use caravan_chassis::ids::new_secret;
use caravan_chassis::prefix;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

pub const MODERN: &str = "2026-07-28";
/// Those with a handshake and Streamable HTTP, newest first.
pub const LEGACY: [&str; 3] = ["2025-11-25", "2025-06-18", "2025-03-26"];
pub const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
pub const METHOD_NOT_FOUND: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_VERSION: i32 = -32022;

pub struct Message {
    /// Null in a notification.
    pub id: Value,
    /// Empty in a response.
    pub method: String,
    pub params: Value,
    /// Null unless it is a response that succeeded.
    pub result: Value,
    pub is_modern: bool,
    /// Nothing is stored under it. It tells one older client's request ids from another's, and lists what it can ask.
    pub session: String,
    is_well_formed: bool,
}

impl Message {
    /// `body` is an object.
    pub fn read(mut body: Value, headers: &HeaderMap) -> Self {
        let is_response = body.get("result").or(body.get("error")).is_some();
        let (id, params, result) = (body["id"].take(), body["params"].take(), body["result"].take());
        let method = body["method"].as_str().unwrap_or_default().to_owned();
        let has_usable_id = id.is_string() || id.is_number() || id.is_null();
        let header = text(headers, VERSION_HEADER);
        Self {
            is_well_formed: body["jsonrpc"] == "2.0" && has_usable_id && method.is_empty() == is_response,
            is_modern: !params["_meta"][VERSION_KEY].is_null() || header.is_some_and(|it| !LEGACY.contains(&it)),
            session: text(headers, SESSION_HEADER).unwrap_or_default().to_owned(),
            id: if has_usable_id { id } else { Value::Null },
            method,
            params,
            result,
        }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Fault> {
        let refusal = |code, message: &str| Fault::new(StatusCode::BAD_REQUEST, code, message);
        if !self.is_well_formed {
            return Err(refusal(INVALID_REQUEST, "this is not a JSON-RPC 2.0 message"));
        }
        if !self.is_modern || self.id.is_null() || self.method.is_empty() {
            return Ok(());
        }
        let (stated, header) = (self.meta(VERSION_KEY).as_str(), text(headers, VERSION_HEADER));
        let must_match = |name: &str, wanted: Option<&str>| match wanted.is_none() || text(headers, name) == wanted {
            true => Ok(()),
            false => Err(refusal(HEADER_MISMATCH, &format!("the header `{name}` must repeat what the body says"))),
        };
        must_match(VERSION_HEADER, stated)?;
        if let Some(version) = header.filter(|version| *version != MODERN) {
            let supported = Value::from_iter([MODERN].into_iter().chain(LEGACY));
            let data = json!({"supported": supported, "requested": prefix(version, 64)});
            return Err(Fault {
                data: Some(data),
                ..refusal(UNSUPPORTED_VERSION, "this protocol version is not supported")
            });
        }
        if stated.is_none() || !self.meta(CAPABILITIES_KEY).is_object() {
            return Err(refusal(
                INVALID_PARAMS,
                &format!("`_meta` must have `{VERSION_KEY}` and `{CAPABILITIES_KEY}`"),
            ));
        }
        must_match("mcp-method", Some(&self.method))?;
        must_match("mcp-name", self.params["name"].as_str().filter(|_| self.method == "tools/call"))
    }

    pub fn meta(&self, key: &str) -> &Value {
        &self.params["_meta"][key]
    }

    /// For `initialize`.
    pub fn new_session(&self) -> String {
        let modes = ["form", "url"].into_iter().filter(|mode| can_ask(&self.params["capabilities"], mode));
        modes.fold(new_secret("mcp"), |session, mode| format!("{session}.{mode}"))
    }

    /// Whether the client can put a question to its user, as a `form` or as a `url` to visit.
    pub fn can_ask(&self, mode: &str) -> bool {
        match self.is_modern {
            true => can_ask(self.meta(CAPABILITIES_KEY), mode),
            false => self.session.split('.').any(|part| part == mode),
        }
    }

    pub fn reply(&self, mut result: Value) -> Value {
        if self.is_modern && result["resultType"].is_null() {
            result["resultType"] = json!("complete");
        }
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }
}

fn can_ask(capabilities: &Value, mode: &str) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key(mode) || (modes.is_empty() && mode == "form"))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A JSON-RPC error.
pub struct Fault {
    status: StatusCode,
    code: i32,
    message: String,
    data: Option<Value>,
}

impl Fault {
    pub fn new(status: StatusCode, code: i32, message: &str) -> Self {
        Self { status, code, message: message.to_owned(), data: None }
    }

    pub fn unreadable(cause: String) -> Self {
        Self::new(StatusCode::BAD_REQUEST, PARSE_ERROR, &cause)
    }

    pub fn answer(self, id: &Value) -> Response {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = self.data {
            error["data"] = data;
        }
        (self.status, Json(json!({"jsonrpc": "2.0", "id": id, "error": error}))).into_response()
    }
}
