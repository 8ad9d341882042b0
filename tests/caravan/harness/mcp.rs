//! The MCP server `shop`, which records every call that reaches it.
//!
//! `look` is read-only. A rule allows `book`; `pay` asks its user; `refund` is reserved for staff. A call's arguments
//! script it: `hold` waits for [`Mcp::release`], `delay_ms` takes time, `crash` answers HTTP 500, `say` and `times`
//! make the result's text, and `artifact` and `notices` go in its `_meta`.

use super::{Duration, Value, json, text, until};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use caravan_chassis::http_server;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use tokio::sync::Semaphore;

pub struct Mcp {
    pub url: String,
    shop: Arc<Shop>,
}

struct Shop {
    spare_tools: AtomicUsize,
    calls: Mutex<Vec<Value>>,
    cancellations: AtomicUsize,
    releases: Semaphore,
}

impl Mcp {
    /// It serves for as long as the test's runtime lives.
    pub(super) fn start() -> Self {
        let shop = Arc::new(Shop {
            spare_tools: 0.into(),
            calls: Mutex::default(),
            cancellations: 0.into(),
            releases: Semaphore::new(0),
        });
        let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        tokio::spawn(http_server::serve(listener, Router::new().route("/mcp", post(answer)).with_state(shop.clone())));
        Self { url, shop }
    }

    /// Lists so many more, which nothing calls.
    #[allow(dead_code, reason = "the benchmark uses it")]
    pub fn add_tools(&self, count: usize) {
        self.shop.spare_tools.fetch_add(count, Relaxed);
    }

    /// The `params` of each call: `name`, `arguments` and `_meta`.
    pub fn calls(&self) -> Vec<Value> {
        self.shop.calls.lock().clone()
    }

    pub fn count(&self) -> usize {
        self.shop.calls.lock().len()
    }

    pub async fn until_called(&self, times: usize) {
        until("a tool call", async || self.count() >= times).await;
    }

    pub fn cancellations(&self) -> usize {
        self.shop.cancellations.load(Relaxed)
    }

    /// Lets one held call finish, now or when it comes.
    pub fn release(&self) {
        self.shop.releases.add_permits(1);
    }
}

async fn answer(State(shop): State<Arc<Shop>>, Json(message): Json<Value>) -> Response {
    let reply = |kind: &str, body: Value| Json(json!({"jsonrpc": "2.0", "id": message["id"], kind: body}));
    let result = match text(&message["method"]) {
        "initialize" => {
            let info = json!({"name": "shop", "version": "1"});
            json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info})
        }
        "tools/list" => json!({"tools": tools(shop.spare_tools.load(Relaxed))}),
        "tools/call" => match shop.call(&message["params"]).await {
            Some(result) => result,
            None => return StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        },
        "ping" => json!({}),
        method if method.starts_with("notifications/") => {
            shop.cancellations.fetch_add(usize::from(method == "notifications/cancelled"), Relaxed);
            return StatusCode::ACCEPTED.into_response();
        }
        _ => return reply("error", json!({"code": -32601, "message": "no such method"})).into_response(),
    };
    reply("result", result).into_response()
}

/// In a new order each time, as servers are free to list them.
fn tools(spare: usize) -> Vec<Value> {
    let names = ["look", "book", "pay", "refund"].map(str::to_owned).into_iter();
    let tools = names.chain((0..spare).map(|n| format!("spare_{n}"))).map(|name| {
        json!({
            "name": name,
            "description": format!("Does `{name}` in a city."),
            "inputSchema": {"type": "object", "properties": {"city": {"type": "string"}}},
            "annotations": {"readOnlyHint": name == "look"},
        })
    });
    let mut tools = Vec::from_iter(tools);
    fastrand::shuffle(&mut tools);
    tools
}

impl Shop {
    async fn call(&self, params: &Value) -> Option<Value> {
        self.calls.lock().push(params.clone());
        let script = &params["arguments"];
        if script["hold"] == true {
            self.releases.acquire().await.unwrap().forget();
        }
        tokio::time::sleep(Duration::from_millis(script["delay_ms"].as_u64().unwrap_or(0))).await;
        let said = script["say"].as_str().unwrap_or("Done.").repeat(script["times"].as_u64().unwrap_or(1) as usize);
        let mut result = json!({"content": [{"type": "text", "text": said}]});
        if let Some(data) = script.get("artifact") {
            result["_meta"] = json!({"caravan/artifact": {"kind": "itinerary", "data": data}});
        }
        if let Some(notices) = script.get("notices") {
            result["_meta"]["caravan/notices"] = notices.clone();
        }
        (script["crash"] != true).then_some(result)
    }
}
