//! What the servers' tests share, and the tests of the servers together.

use std::path::{Path, PathBuf};

use axum::Router;
use caravan_chassis::{http_client, http_server};
use caravan_project::{Environment, Folder, Project, Transport};
use caravan_sim::Demo;
use jiff::Timestamp;
use jiff::civil::{Date, date};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use serde_json::{Value, json};

use crate::kit::{Server, Settings, stdio};
use crate::{NAMES, build};

pub(crate) const TODAY: Date = date(2027, 1, 2);

pub(crate) struct Client(pub RunningService<RoleClient, ()>);

pub(crate) fn modern() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
}

impl Client {
    /// Starts one of our servers at noon on [`TODAY`].
    pub(crate) async fn of(name: &str, variables: &[(&str, &str)]) -> Self {
        let noon = || "2027-01-02T12:00:00Z".parse::<Timestamp>().unwrap();
        Self::over_pipes(build(name, &Settings::of(variables)).unwrap().with_clock(noon), modern()).await
    }

    pub(crate) async fn over_pipes(server: Server, era: ClientLifecycleMode) -> Self {
        let (ours, theirs) = tokio::io::duplex(4096);
        tokio::spawn(stdio::serve(server, tokio::io::split(theirs)));
        Self(().serve_with_lifecycle(ours, era).await.unwrap())
    }

    pub(crate) async fn call(&self, request: Value) -> Result<CallToolResult, rmcp::ServiceError> {
        self.0.call_tool(serde_json::from_value::<CallToolRequestParams>(request).unwrap()).await
    }

    /// The structured result of a call that must succeed.
    pub(crate) async fn output(&self, tool: &str, arguments: Value) -> Value {
        let result = self.call(json!({"name": tool, "arguments": arguments})).await.unwrap();
        assert_eq!(result.is_error, Some(false), "{}", text(&result));
        assert_eq!(serde_json::from_str(text(&result)).ok(), result.structured_content);
        result.structured_content.unwrap()
    }

    /// The message of a call that must fail.
    pub(crate) async fn failure(&self, tool: &str, arguments: Value) -> String {
        let result = self.call(json!({"name": tool, "arguments": arguments})).await.unwrap();
        assert_eq!(result.is_error, Some(true), "{}", text(&result));
        text(&result).to_owned()
    }
}

fn text(result: &CallToolResult) -> &str {
    &result.content[0].as_text().unwrap().text
}

/// Serves a provider that a test has written, and gives its address.
pub(crate) fn stand_in(router: Router) -> String {
    let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(http_server::serve(listener, router));
    url
}

/// A reply captured from a real provider. Recordings have licences of their own, so they are kept elsewhere.
pub(crate) fn recording(file: &str) -> Value {
    let folder = PathBuf::from(std::env::var_os("CARAVAN_RECORDINGS").expect("CARAVAN_RECORDINGS names a folder"));
    serde_json::from_slice(&std::fs::read(folder.join(file)).expect(file)).unwrap()
}

/// `base` with some fields replaced.
pub(crate) fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

#[tokio::test]
async fn an_unknown_name_lists_the_servers() {
    let error = crate::serve("trains", None).await.unwrap_err();
    assert_eq!(error.to_string(), "there is no MCP server named `trains`: choose from flights, weather");
}

#[test]
fn a_bad_address_stops_the_start_without_being_quoted() {
    let error = build("flights", &Settings::of(&[("DUFFEL_BASE_URL", "user:secret@duffel")])).err().unwrap();
    assert_eq!(error.to_string(), "DUFFEL_BASE_URL must be an http:// or https:// address");
}

#[tokio::test]
async fn every_tool_is_read_only_with_a_plain_schema() {
    for name in NAMES {
        let tools = Client::of(name, &[("READ_ONLY", "1")]).await.0.list_all_tools().await.unwrap();
        let [tool] = &tools[..] else { panic!("{name} lists {tools:?}") };
        assert_eq!(tool.annotations.as_ref().unwrap().read_only_hint, Some(true));
        let schema = tool.schema_as_json_value();
        assert_eq!((&schema["type"], &schema["additionalProperties"]), (&json!("object"), &json!(false)));
        assert_eq!(schema["required"].as_array().unwrap().len(), 3, "{schema}");
        assert!(!["$ref", "$schema", "uint8"].iter().any(|word| schema.to_string().contains(word)), "{schema}");
    }
}

/// One turn of the demo's planner: its text, and its calls as `tool_use` blocks.
async fn plan(demo: &Demo, messages: &[Value]) -> (String, Vec<Value>) {
    let tools = ["mcp__flights__search_flights", "mcp__weather__get_weather"]
        .map(|name| json!({"name": name, "input_schema": {"type": "object"}}));
    let body = json!({"model": "claude", "max_tokens": 4000, "stream": true, "tools": tools, "messages": messages});
    let request = http_client::builder().build().unwrap().post(format!("{}/v1/messages", demo.model().url()));
    let request = request.json(&body).header("x-api-key", "key").header("anthropic-version", "2026-10-21");
    let stream = request.send().await.unwrap().text().await.unwrap();
    let (mut text, mut calls, mut arguments) = (String::new(), Vec::new(), String::new());
    for event in stream.lines().filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok()) {
        text += event["delta"]["text"].as_str().unwrap_or_default();
        arguments += event["delta"]["partial_json"].as_str().unwrap_or_default();
        calls.extend(event.get("content_block").filter(|block| block["type"] == "tool_use").cloned());
    }
    let inputs = serde_json::Deserializer::from_str(&arguments).into_iter::<Value>();
    calls.iter_mut().zip(inputs).for_each(|(call, input)| call["input"] = input.unwrap());
    (text, calls)
}

#[tokio::test]
async fn the_demo_plans_a_trip_through_the_travel_apps_servers() {
    let project = Project::load(&Folder::Disk(Path::new(env!("CARGO_MANIFEST_DIR")).join("../apps/travel"))).unwrap();
    assert_eq!(project.default_agent().unwrap().model.as_deref(), Some("sonnet"));
    let demo = Demo::start().await.unwrap();
    let environment = Environment::default().with(demo.env());

    // Far enough ahead to have no forecast, whatever the day on which this runs.
    let year = Timestamp::now().to_string()[..4].parse::<i16>().unwrap() + 1;
    let said = json!({"role": "user", "content": format!("Lisbon from London, 10-14 May {year}, two adults")});
    let (_, calls) = plan(&demo, std::slice::from_ref(&said)).await;
    let (mut results, mut outputs) = (Vec::new(), Vec::new());
    for call in &calls {
        let (name, tool) = call["name"].as_str().unwrap().trim_start_matches("mcp__").split_once("__").unwrap();
        let Ok(Transport::Stdio { args, env, .. }) = project.servers[name].resolve(&environment) else { panic!() };
        let variables: Vec<_> = env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        // Without its address a server would call the real provider.
        assert!(variables.iter().any(|(name, url)| name.ends_with("_URL") && url.starts_with("http://127.0.0.1:")));
        let client = Client::over_pipes(build(&args[1], &Settings::of(&variables)).unwrap(), modern()).await;
        let output = client.output(tool, call["input"].clone()).await;
        results.push(json!({"type": "tool_result", "tool_use_id": call["id"], "content": output.to_string()}));
        outputs.push(output);
    }

    let history = [said, json!({"role": "assistant", "content": calls}), json!({"role": "user", "content": results})];
    let (answer, _) = plan(&demo, &history).await;
    let price = format!("1. **{} EUR**", outputs[0]["offers"][0]["total"].as_str().unwrap());
    let highs =
        format!("typical rather than forecast: highs of {}", outputs[1]["typical"]["high_c"].as_f64().unwrap().round());
    for part in ["London to Lisbon", "total for 2 adults", &price, "Lisbon, Portugal", &highs, "simulated"] {
        assert!(answer.contains(part), "{part} is missing from {answer}");
    }
}
