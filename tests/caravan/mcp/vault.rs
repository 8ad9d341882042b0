//! An MCP server that wants each user's own token, with its authorization server. A refresh token works once.
//!
//! Everybody has `whoami` and `store`, and each account one more tool, named after it. `store` needs the scope `write`.

use crate::harness::*;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use caravan_chassis::{http_server, ids};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;

/// Every token begins with it.
pub const TOKEN: &str = "vaulttoken";

#[derive(Clone)]
pub struct Vault {
    pub url: String,
    pub memory: Arc<Mutex<Memory>>,
}

#[derive(Default)]
pub struct Memory {
    pub access: HashMap<String, Grant>,
    /// Codes and refresh tokens.
    pub single_use: HashMap<String, Grant>,
    pub refreshes: usize,
    /// A refresh is not answered until so many requests have been refused.
    pub refresh_after: usize,
    pub refused: usize,
    pub stored: usize,
    pub is_issuer_down: bool,
}

#[derive(Clone)]
pub struct Grant {
    account: String,
    scope: String,
}

type Fields = HashMap<String, String>;

fn form(body: &str) -> Fields {
    reqwest::Url::parse(&format!("x:?{body}")).unwrap().query_pairs().into_owned().collect()
}

impl Vault {
    pub fn start() -> Self {
        let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let resource = json!({"resource": format!("{url}/mcp"), "authorization_servers": [url]});
        let mut authority = json!({"issuer": url, "code_challenge_methods_supported": ["S256"]});
        for name in ["authorization", "token", "registration", "revocation"] {
            authority[format!("{name}_endpoint")] = format!("{url}/{name}").into();
        }
        let vault = Self { url, memory: Arc::default() };
        let routes = Router::new()
            .route("/.well-known/oauth-protected-resource/mcp", get(Json(resource)))
            .route("/.well-known/oauth-authorization-server", get(Json(authority)))
            .route("/registration", post(Json(json!({"client_id": "caravan"}))))
            .route("/authorization", get(authorize))
            .route("/token", post(issue))
            .route("/revocation", post(revoke))
            .route("/mcp", post(serve));
        tokio::spawn(http_server::serve(listener, routes.with_state(vault.clone())));
        vault
    }
}

/// The parameter `account` stands for the login at this server.
async fn authorize(State(vault): State<Vault>, Query(query): Query<Fields>) -> Redirect {
    let (code, grant) =
        (ids::new_secret("code"), Grant { account: query["account"].clone(), scope: query["scope"].clone() });
    vault.memory.lock().single_use.insert(code.clone(), grant);
    Redirect::to(&format!("{}?code={code}&state={}", query["redirect_uri"], query["state"]))
}

async fn issue(State(vault): State<Vault>, body: String) -> Response {
    if vault.memory.lock().is_issuer_down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    let fields = form(&body);
    if fields["grant_type"] == "refresh_token" {
        vault.memory.lock().refreshes += 1;
        let is_due = |memory: &Memory| memory.refused >= memory.refresh_after;
        while !is_due(&vault.memory.lock()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    let mut memory = vault.memory.lock();
    let Some(grant) = memory.single_use.remove(fields.get("code").or(fields.get("refresh_token")).unwrap()) else {
        return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))).into_response();
    };
    let [access, refresh] = [TOKEN; 2].map(ids::new_secret);
    memory.access.insert(access.clone(), grant.clone());
    memory.single_use.insert(refresh.clone(), grant);
    Json(json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600}))
        .into_response()
}

async fn revoke(State(vault): State<Vault>, body: String) {
    vault.memory.lock().single_use.remove(&form(&body)["token"]);
}

async fn serve(State(vault): State<Vault>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let challenge = |status, header| (status, [("www-authenticate", header)]).into_response();
    let mut memory = vault.memory.lock();
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let Some(Grant { account, scope }) = token.and_then(|token| memory.access.get(token)).cloned() else {
        memory.refused += 1;
        return challenge(StatusCode::UNAUTHORIZED, r#"Bearer scope="read""#);
    };
    let tool = |name: &str| json!({"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name != "store"}});
    let result = match (text(&message["method"]), message["params"]["name"] == "store") {
        ("server/discover", _) => {
            let mut about = json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}});
            (about["resultType"], about["ttlMs"], about["cacheScope"]) =
                (json!("complete"), json!(0), json!("private"));
            about
        }
        ("tools/list", _) => json!({"tools": [tool("whoami"), tool("store"), tool(&format!("only_{account}"))]}),
        (_, true) if scope != "read write" => {
            return challenge(StatusCode::FORBIDDEN, r#"Bearer error="insufficient_scope", scope="write""#);
        }
        (_, is_store) => {
            memory.stored += usize::from(is_store);
            json!({"content": [{"type": "text", "text": account}]})
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})).into_response()
}
