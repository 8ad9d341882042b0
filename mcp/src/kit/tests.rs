//! The kit, seen through rmcp's client on both transports and in both protocol eras.

use std::time::{Duration, SystemTime};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use caravan_chassis::http_client;
use reqwest::Method;
use rmcp::model::ToolAnnotations;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Endpoint;
use super::{Call, Provider, Refusal, Server, Settings, Tool, ToolError, looks_up, stdio};
use crate::ServeError;
use crate::tests::{Client, modern, stand_in};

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
    Server::new("test", &Settings::of(&[("READ_ONLY", read_only)])).with(Who::<true>).with(Who::<false>)
}

fn listen(token: &str) -> String {
    let endpoint = Endpoint::bind(([127, 0, 0, 1], 0).into(), &Settings::of(&[("MCP_BEARER_TOKEN", token)])).unwrap();
    let url = format!("http://{}", endpoint.address);
    tokio::spawn(endpoint.serve(server("")));
    url
}

async fn over_http(token: &str, era: ClientLifecycleMode) -> Client {
    let mut config = StreamableHttpClientTransportConfig::with_uri(format!("{}/mcp", listen(token)));
    config.auth_header = Some(token.to_owned()).filter(|token| !token.is_empty());
    let transport = StreamableHttpClientTransport::with_client(http_client::builder().build().unwrap(), config);
    Client(().serve_with_lifecycle(transport, era).await.unwrap())
}

#[tokio::test]
async fn both_eras_work_everywhere_and_only_a_trusted_client_names_the_caller() {
    let caller = json!({"tenant": "default", "user": "ada", "role": "user", "conversation_id": "c"});
    for era in [modern, || ClientLifecycleMode::Initialize] {
        for (client, user) in [
            (Client::over_pipes(server(""), era()).await, json!("ada")),
            (over_http(TOKEN, era()).await, json!("ada")),
            (over_http("", era()).await, Value::Null),
        ] {
            assert_eq!(client.0.list_all_tools().await.unwrap().len(), 2);
            let result = client.call(json!({"name": "who", "_meta": {"caravan/caller": caller}})).await.unwrap();
            assert_eq!(result.structured_content, Some(json!({"user": user})));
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
    assert!(message.contains("unknown field `city`"), "{message}");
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
    let refused = Endpoint::bind(([0, 0, 0, 0], 0).into(), &Settings::of(&[("MCP_BEARER_TOKEN", "")]));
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

impl Refusal for Value {
    fn reason(self) -> String {
        self["why"].as_str().unwrap_or_default().to_owned()
    }
}

#[tokio::test]
async fn a_providers_failures_become_advice_without_its_key() {
    let reset = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(5990));
    let router = Router::new()
        .route("/key", get(async || (StatusCode::UNAUTHORIZED, r#"{"why": "s3cret is not a key."}"#)))
        .route("/plain", get(async || (StatusCode::FORBIDDEN, "Not enabled")))
        .route("/rate", get(async move || (StatusCode::TOO_MANY_REQUESTS, [("ratelimit-reset", reset)])))
        .route("/proxy", get(async || (StatusCode::BAD_GATEWAY, "<html>s3cret</html>")))
        .route("/garbled", get(async || "s3cret"))
        .route("/silent", get(std::future::pending::<()>));
    let url = stand_in(router);
    let provider = Provider::new::<Value>("Acme", "ACME_KEY", &Settings::of(&[("ACME_KEY", "s3cret")])).unwrap();
    for (path, opening) in [
        ("key", "Acme answered 401 Unauthorized: [key] is not a key. Do not retry: the operator must check ACME_KEY"),
        ("plain", "Acme answered 403 Forbidden: Not enabled. Do not retry"),
        ("rate", "Acme answered 429 Too Many Requests. Its rate limit resets in 59"),
        ("proxy", "Acme answered 502 Bad Gateway. Do not retry"),
        ("garbled", "Acme sent a reply that could not be read."),
        ("silent", "Acme did not answer in time."),
    ] {
        let request = provider.request(Method::GET, &format!("{url}/{path}?apikey=s3cret"));
        let request = if path == "silent" { request.timeout(Duration::from_millis(20)) } else { request };
        let message = provider.send::<Value>(request).await.unwrap_err().to_string();
        assert!(message.starts_with(opening) && !message.contains("s3cret"), "{message}");
    }
}
