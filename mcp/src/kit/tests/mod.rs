//! The kit, seen through rmcp's client on both transports and in both protocol eras.

mod oauth;
mod provider;

use std::sync::Arc;

use caravan_chassis::http_client;
use rmcp::model::ToolAnnotations;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Duration, Instant};

use super::http::Endpoint;
use super::mutations::Mutations;
use super::{Call, Server, Settings, Tool, ToolError, looks_up, stdio};
use crate::ServeError;
use crate::tests::{Client, assert_has, modern};

const TOKEN: &str = "a-token-for-tests";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Nothing {}

/// Tells who is calling. Unless `READS`, it is a tool with no annotations, which may change things.
struct Who<const READS: bool>;

impl<const READS: bool> Tool for Who<READS> {
    const NAME: &str = if READS { "who" } else { "change" };
    const DESCRIPTION: &str = "Names the caller.";
    type Input = Nothing;
    type Output = Value;

    fn annotations() -> ToolAnnotations {
        if READS { looks_up("Who") } else { ToolAnnotations::new() }
    }

    async fn run(&self, _: Nothing, call: &Call) -> Result<Value, ToolError> {
        Ok(json!({"user": call.caller.as_ref().map(|caller| &caller.user)}))
    }
}

fn server(read_only: &str) -> Server {
    Server::new("test", &Settings::of(&[("READ_ONLY", read_only)])).unwrap().with(Who::<true>).with(Who::<false>)
}

fn listen_with(server: Server, variables: &[(&str, &str)]) -> String {
    let endpoint = Endpoint::bind(([127, 0, 0, 1], 0).into(), server, &Settings::of(variables)).unwrap();
    let url = format!("http://{}", endpoint.address);
    tokio::spawn(endpoint.serve());
    url
}

fn listen(token: &str) -> String {
    listen_with(server(""), &[("MCP_BEARER_TOKEN", token)])
}

async fn over_http(url: &str, token: &str, era: ClientLifecycleMode) -> Client {
    let mut config = StreamableHttpClientTransportConfig::with_uri(format!("{url}/mcp"));
    config.auth_header = Some(token.to_owned()).filter(|token| !token.is_empty());
    let transport = StreamableHttpClientTransport::with_client(http_client::builder().build().unwrap(), config);
    Client(Arc::new(().serve_with_lifecycle(transport, era).await.unwrap()), "ada", "user")
}

#[tokio::test]
async fn both_eras_work_everywhere_and_only_a_trusted_client_names_the_caller() {
    let caller = json!({"tenant": "default", "user": "ada", "role": "user", "conversation_id": "c"});
    for era in [modern, || ClientLifecycleMode::Initialize] {
        for (client, user) in [
            (Client::over_pipes(server(""), era()).await, json!("ada")),
            (over_http(&listen(TOKEN), TOKEN, era()).await, json!("ada")),
            (over_http(&listen(""), "", era()).await, Value::Null),
        ] {
            assert_eq!(client.0.list_all_tools().await.unwrap().len(), 2);
            let result = client.call(json!({"name": "who", "_meta": {"caravan/caller": caller}})).await.unwrap();
            assert_eq!(result.structured_content.unwrap()["user"], user);
        }
    }
}

#[tokio::test]
async fn read_only_hides_and_refuses_a_tool_that_may_change_things() {
    for (value, is_offered) in [("", true), ("0", true), ("false", true), ("1", false), ("yes", false)] {
        let client = Client::over_pipes(server(value), modern()).await;
        assert_eq!(client.0.list_all_tools().await.unwrap().len(), 1 + usize::from(is_offered), "{value}");
        assert_eq!(client.call(json!({"name": "change"})).await.is_ok(), is_offered, "{value}");
    }
}

#[tokio::test]
async fn bad_arguments_are_a_result_for_the_model() {
    let message = Client::over_pipes(server(""), modern()).await.failure("who", json!({"city": "Rome"})).await;
    assert_has(message, "'city' was unexpected");
}

#[tokio::test]
async fn stdio_returns_when_its_input_ends() {
    stdio::serve(server(""), (tokio::io::empty(), tokio::io::sink())).await.unwrap();

    let (ours, theirs) = tokio::io::duplex(4096);
    let serving = tokio::spawn(stdio::serve(server(""), tokio::io::split(theirs)));
    ().serve_with_lifecycle(ours, ClientLifecycleMode::Initialize).await.unwrap().cancel().await.unwrap();
    serving.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_port_beyond_loopback_needs_a_token() {
    let refused = Endpoint::bind(([0, 0, 0, 0], 0).into(), server(""), &Settings::of(&[("MCP_BEARER_TOKEN", "")]));
    assert!(matches!(refused, Err(ServeError::Unprotected(_))));
}

#[tokio::test]
async fn http_checks_the_token_the_host_and_the_origin() {
    let (guarded, open, client) = (listen(TOKEN), listen(""), http_client::builder().build().unwrap());
    let bearer = &*format!("Bearer {TOKEN}");
    for (url, headers, status) in [
        (&guarded, &[][..], 401),
        (&guarded, &[("authorization", "Bearer a-token")], 401),
        (&guarded, &[("authorization", bearer), ("host", "flights.test")], 200),
        (&open, &[], 200),
        (&open, &[("host", "flights.test")], 403),
        (&open, &[("origin", "http://page.test")], 403),
    ] {
        let request = client.post(format!("{url}/mcp")).header("accept", "application/json, text/event-stream");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).send().await.unwrap();
        assert_eq!(response.status(), status, "{headers:?}");
    }
    assert_eq!(client.get(format!("{guarded}/healthz")).send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn each_caller_may_make_so_many_changes_a_minute() {
    let ada = Client::over_pipes(server(""), modern()).await;
    for _ in 0..10 {
        ada.output("change", json!({})).await;
    }
    assert_has(ada.failure("change", json!({})).await, "allows 10 changes a minute");
    ada.output("who", json!({})).await;
    ada.acting_for("bob").output("change", json!({})).await;

    let (cap, start) = (Mutations::new(2), Instant::now());
    let admitted = [0, 30, 59, 60, 61, 90].map(|at| cap.admit(&None, start + Duration::from_secs(at)).is_ok());
    assert_eq!(admitted, [true, true, false, true, false, true]);
}
