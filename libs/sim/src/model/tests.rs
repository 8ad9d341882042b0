//! The scripted model, seen through an HTTP client.

use serde_json::{Value, json};

use super::*;

fn post(model: &Model, path: &str, body: &Value) -> reqwest::RequestBuilder {
    caravan_chassis::http_client::builder().build().unwrap().post(format!("{}{path}", model.url())).json(body)
}

async fn send(model: &Model, body: &Value) -> reqwest::Response {
    let request = post(model, "/v1/messages", body).header("x-api-key", "key");
    request.header("anthropic-version", "2026-10-21").send().await.unwrap()
}

async fn events(response: reqwest::Response) -> Vec<Value> {
    let text = response.text().await.unwrap();
    text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect()
}

fn joined(events: &[Value], pointer: &str) -> String {
    events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect()
}

fn ask(messages: Value) -> Value {
    let tools = json!([{"name": "mcp__sky__look", "input_schema": {"type": "object"}}]);
    json!({"model": "claude-sonnet-5-6", "max_tokens": 100, "stream": true, "tools": tools, "messages": messages})
}

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

fn assistant(content: impl Into<Value>) -> Value {
    json!({"role": "assistant", "content": content.into()})
}

fn hello() -> Value {
    ask(json!([user("Hello")]))
}

fn with(mut body: Value, field: &str, value: Value) -> Value {
    body[field] = value;
    body
}

#[tokio::test]
async fn streams_text_and_calls_however_the_bytes_are_split() {
    let reply = Reply::new().deltas(["Olá", " ", "!"]).call("look", json!({"at": "Київ"})).output_tokens(42).bytewise();
    let model = Model::start(move |_| reply.clone()).await.unwrap();
    let events = events(send(&model, &hello()).await).await;
    assert_eq!(joined(&events, "/delta/text"), "Olá !");
    assert_eq!(joined(&events, "/content_block/name"), "mcp__sky__look");
    assert_eq!(joined(&events, "/delta/partial_json"), r#"{"at":"Київ"}"#);
    assert_eq!(joined(&events, "/delta/stop_reason"), "tool_use");
    assert_eq!(model.bills(), [Bill { input: 23, output: 42, ..Bill::default() }]);
    assert_eq!(model.requests()[0].raw, hello().to_string());
}

#[tokio::test]
async fn refuses_what_the_real_api_refuses() {
    let model = Model::start(|_| Reply::say("Hi")).await.unwrap();
    let call = |id: &str| assistant(json!([{"type": "tool_use", "id": id, "name": "look", "input": {}}]));
    let result = |id: &str| json!({"type": "tool_result", "tool_use_id": id, "content": "ok"});
    let answered = |id: &str| user(json!([result(id)]));
    let text = |text: &str| json!({"type": "text", "text": text});
    let tool = |name: &str, schema: Value| with(hello(), "tools", json!([{"name": name, "input_schema": schema}]));
    let marked = json!({"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}});
    let cases = [
        (with(hello(), "temperature", json!(1)), "sampling"),
        (with(hello(), "max_tokens", Value::Null), "max_tokens"),
        (tool("git.diff", json!({"type": "object"})), "tools.0.name"),
        (tool("a", json!({"type": "object", "anyOf": []})), "anyOf"),
        (tool("a", json!({"type": "object", "properties": {"a b": {}}})), "property key"),
        (ask(json!([user(json!([text(" \n")]))])), "non-whitespace"),
        (ask(json!([user("a"), assistant(json!([])), user("b")])), "must not be empty"),
        (ask(json!([user("a"), assistant("b")])), "final assistant"),
        (ask(json!([user("a"), call("x"), user("b")])), "needs one tool_result"),
        (ask(json!([answered("x")])), "needs one tool_result"),
        (ask(json!([user("a"), call("x"), user(json!([text("b"), result("x")]))])), "come first"),
        (ask(json!([user("a"), call("x"), answered("x"), call("x"), answered("x")])), "must be unique"),
        (ask(json!([user("a"), call("x:1"), answered("x:1")])), "id must match"),
        (ask(json!([user(vec![marked; 5])])), "at most 4"),
    ];
    for (body, reason) in &cases {
        assert_eq!(send(&model, body).await.status(), 400, "{reason}");
        assert!(model.refusals().last().unwrap().contains(reason), "{reason}: {:?}", model.refusals().last());
    }
    let unversioned = post(&model, "/v1/messages", &hello()).header("x-api-key", "key");
    assert_eq!(unversioned.send().await.unwrap().status(), 400);
    assert_eq!(post(&model, "/v1/messages", &hello()).send().await.unwrap().status(), 401);
    assert_eq!((model.requests().len(), model.bills().len()), (0, 0));
}

#[tokio::test]
async fn thinking_is_bound_to_everything_before_it() {
    let model = Model::start(|_| Reply::new().thinking("Hm.").text("Yes")).await.unwrap();
    let mut messages = vec![user("Hello")];
    for _ in 0..3 {
        let signature = joined(&events(send(&model, &ask(json!(messages))).await).await, "/delta/signature");
        let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": signature});
        messages.extend([assistant(json!([thinking, {"type": "text", "text": "Yes"}])), user("More")]);
    }
    let intact = ask(json!(messages));
    let without = |turn: usize| {
        let mut body = intact.clone();
        body["messages"][turn]["content"].as_array_mut().unwrap().remove(0);
        body
    };
    let mut altered = intact.clone();
    altered["messages"][1]["content"][0]["thinking"] = json!("Hmm.");
    let rebound = with(intact.clone(), "system", json!("New rules"));
    let cases = [
        (intact.clone(), 200),
        (without(1), 200),
        (without(5), 200),
        (without(3), 400),
        (altered, 400),
        (rebound, 400),
    ];
    for (body, status) in cases {
        assert_eq!(send(&model, &body).await.status(), status, "{body}");
    }
}

#[tokio::test]
async fn a_growing_history_reads_the_cache_until_its_prefix_changes() {
    let model = Model::start(|_| Reply::say("Hi")).await.unwrap();
    let long = "word ".repeat(1000);
    let cached = |messages| with(ask(messages), "cache_control", json!({"type": "ephemeral"}));
    let second = cached(json!([user(long.as_str()), assistant("Hi"), user("More")]));
    let changed = with(second.clone(), "system", json!("New"));
    for body in [cached(json!([user(long.as_str())])), second, changed, cached(json!([user("Too short")]))] {
        events(send(&model, &body).await).await;
    }
    let split: Vec<_> = model.bills().iter().map(|bill| (bill.input, bill.cache_read, bill.cache_write_5m)).collect();
    assert_eq!(split, [(0, 0, 1272), (0, 1272, 15), (0, 0, 1294), (24, 0, 0)]);
}

#[tokio::test]
async fn max_tokens_cuts_the_answer() {
    let model = Model::start(|_| Reply::new().deltas(["12345", "67890"]).call("look", json!({}))).await.unwrap();
    let events = events(send(&model, &with(hello(), "max_tokens", json!(2))).await).await;
    assert_eq!(joined(&events, "/delta/text"), "12345678");
    assert_eq!(joined(&events, "/content_block/name"), "");
    assert_eq!(joined(&events, "/delta/stop_reason"), "max_tokens");
    assert_eq!(model.bills()[0].output, 2);
}

#[tokio::test]
async fn faults_come_after_the_text() {
    let model = Model::start(|_| Reply::say("Half").fault(Fault::Overloaded).output_tokens(50)).await.unwrap();
    let overloaded = events(send(&model, &hello()).await).await;
    assert_eq!(overloaded.last().unwrap()["error"]["type"], "overloaded_error");
    assert_eq!(model.bills()[0].output, 1);

    model.set_script(|_| Reply::say("Half").fault(Fault::Cut));
    let mut response = send(&model, &hello()).await;
    let mut received = Vec::new();
    while let Ok(chunk) = response.chunk().await {
        received.extend(chunk.expect("a cut is not a clean end"));
    }
    assert!(String::from_utf8(received).unwrap().contains("Half"));
}

#[tokio::test]
async fn a_stalled_stream_closes_when_either_side_leaves() {
    let model = Model::start(|_| Reply::say("Half").fault(Fault::Stall)).await.unwrap();
    let response = send(&model, &hello()).await;
    assert_eq!(model.open_streams(), 1);
    drop(response);
    model.wait_for_open_streams(0).await;

    let response = send(&model, &hello()).await;
    drop(model);
    assert_eq!(joined(&events(response).await, "/delta/stop_reason"), "");
}

#[tokio::test]
async fn an_error_status_carries_its_headers_and_is_free() {
    let model = Model::start(|_| Reply::status(429, "Slow down").header("retry-after", "7")).await.unwrap();
    model.keep_last(1);
    send(&model, &hello()).await;
    let response = send(&model, &hello()).await;
    assert_eq!(response.status(), 429);
    assert_eq!(response.headers()["retry-after"], "7");
    assert_eq!(response.json::<Value>().await.unwrap()["error"]["type"], "rate_limit_error");
    assert_eq!((model.requests().len(), model.bills().len()), (1, 0));
}

#[tokio::test]
async fn chat_completions_sees_the_same_script_and_ends_with_usage() {
    let usage = Bill { input: 10, cache_read: 5, output: 3, ..Bill::default() };
    let model = Model::start(move |_| Reply::say("Again").call("look", json!({"n": 2})).usage(usage)).await.unwrap();
    let mut body = json!({
        "model": "local", "stream": true, "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": {"name": "mcp__sky__look", "parameters": {"type": "object"}}}],
        "messages": [
            {"role": "system", "content": "Be brief."},
            user("Look up\n\n<context>Today is 2027-01-02.</context>"),
            {"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "mcp__sky__look", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "c1", "content": "Clouds"},
        ],
    });
    let events = events(post(&model, "/v1/chat/completions", &body).send().await.unwrap()).await;
    assert_eq!(joined(&events, "/choices/0/delta/content"), "Again");
    assert_eq!(joined(&events, "/choices/0/delta/tool_calls/0/function/arguments"), r#"{"n":2}"#);
    assert_eq!(joined(&events, "/choices/0/finish_reason"), "tool_calls");
    assert_eq!(events.last().unwrap()["usage"]["prompt_tokens"], 15);

    let request = &model.requests()[0];
    assert_eq!((request.system().as_str(), request.user_texts()), ("Be brief.", vec!["Look up"]));
    assert_eq!(request.context(), Some("Today is 2027-01-02."));
    let result = &request.results()[0];
    assert_eq!((result.tool.as_str(), result.text.as_str()), ("mcp__sky__look", "Clouds"));

    body["messages"][3] = user("Never mind");
    assert_eq!(post(&model, "/v1/chat/completions", &body).send().await.unwrap().status(), 400);
}
