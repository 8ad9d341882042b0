//! `/mcp`.

use super::{Frames, latest_run, printed, program, until_cancelled};
use crate::harness::*;
use crate::identity::provider::Provider;
use reqwest::{Method, RequestBuilder};

fn post(caravan: &Client, mut message: Value) -> RequestBuilder {
    message["jsonrpc"] = json!("2.0");
    caravan.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream").json(&message)
}

fn asking(message: &str) -> Value {
    json!({"name": "claude", "arguments": {"message": message}, "_meta": {"progressToken": 7}})
}

fn modern_call(caravan: &Client, mut params: Value, capabilities: Value) -> RequestBuilder {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    let request = post(caravan, json!({"id": 1, "method": "tools/call", "params": params}));
    request.header("mcp-protocol-version", "2026-07-28").header("mcp-method", "tools/call").header("mcp-name", "claude")
}

async fn result(request: RequestBuilder) -> Value {
    Frames::open(request).await.rest().await.pop().unwrap()["result"].take()
}

#[tokio::test]
async fn the_inspector_completes_a_run_with_a_tool_call_in_each_era() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let inspect = async |era: &str, options: &[&str]| {
        let mut command = program("mcp-inspector", &world, &caravan);
        command.args(["--cli", &format!("{}/mcp", caravan.url), "--transport", "http", "--format", "json"]);
        command.args(["--protocol-era", era, "--header", &format!("Authorization: Bearer {}", caravan.key)]);
        printed(command.args(options).env("MCP_INSPECTOR_SECRET_STORE", "memory")).await["result"].take()
    };
    let listed = inspect("auto", &["--method", "tools/list", "--strict"]).await;
    assert_eq!(column(listed["tools"].as_array().unwrap(), "name"), AGENTS);

    let mut arguments = json!({"message": "Look"});
    for era in ["legacy", "modern"] {
        world.play([call("look", json!({})), Reply::say(era)]);
        let options = ["--method", "tools/call", "--tool-name", "claude", "--tool-args-json", &arguments.to_string()];
        let result = inspect(era, &options).await;
        assert_eq!([&result["content"][0]["text"], &result["structuredContent"]["status"]], [era, "completed"]);
        arguments["conversation_id"] = result["structuredContent"]["conversation_id"].clone();
    }
    assert_eq!((world.mcp.count(), world.last_request().user_texts()), (2, vec!["Look", "Look"]));
}

#[tokio::test]
async fn an_approval_is_an_input_request_that_any_replica_takes() {
    let world = World::postgres().await;
    let (one, other) = (world.up().await, world.up().await);
    let can_ask = || json!({"elicitation": {}});
    world.play([call("pay", json!({"city": "Lisbon"})).call("pay", json!({"city": "Porto"}))]);
    let mut frames = Frames::open(modern_call(&one, asking("Pay"), can_ask())).await.rest().await;
    assert_eq!(frames[1]["params"], json!({"progressToken": 7, "progress": 2, "message": "Calling mcp__shop__pay"}));

    let mut asked = frames.pop().unwrap()["result"].take();
    // An accepted form that does not say yes is a no.
    for (city, form) in [("Lisbon", json!({"approved": true})), ("Porto", json!({}))] {
        assert_eq!(asked["resultType"], "input_required");
        let (id, request) = asked["inputRequests"].as_object().unwrap().iter().next().unwrap();
        assert!(text(&request["params"]["message"]).contains(city), "{request}");
        let mut retry = asking("Pay");
        retry["requestState"] = asked["requestState"].clone();
        retry["inputResponses"] = json!({id: {"action": "accept", "content": form}});
        let stranger = other.member("default", "bob", "user").await;
        assert_eq!(other.send(modern_call(&stranger, retry.clone(), can_ask())).await.ok()["result"]["isError"], true);
        asked = result(modern_call(&other, retry, can_ask())).await;
    }
    assert_eq!([&asked["resultType"], &asked["structuredContent"]["answer"]], ["complete", "Fine."]);
    assert_eq!((world.mcp.count(), &world.mcp.calls()[0]["arguments"]["city"]), (1, &json!("Lisbon")));

    let user = one.member("default", "ann", "user").await;
    for (tool, capabilities) in [("pay", json!({})), ("refund", can_ask())] {
        world.play([call(tool, json!({}))]);
        let linked = result(modern_call(&user, asking("Go"), capabilities)).await["structuredContent"].take();
        assert!(linked["status"] == "waiting" && text(&linked["answer"]).contains("/c/conv_"), "{linked}");
    }
    world.play([endless("Hm")]);
    Frames::open(modern_call(&one, asking("Go"), can_ask())).await.until("progress").await;
    until_cancelled(&one).await;
}

#[tokio::test]
async fn an_older_client_answers_and_cancels_at_another_replica() {
    let world = World::postgres().await;
    let (one, other) = (world.up().await, world.up().await);
    let mut sessions = Vec::new();
    for _ in 0..2 {
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {"elicitation": {}}});
        let greeting = one.send(post(&one, json!({"id": 0, "method": "initialize", "params": params}))).await;
        assert_eq!(greeting.body["result"]["protocolVersion"], "2025-06-18");
        sessions.push(one.header("mcp-session-id", greeting.headers["mcp-session-id"].to_str().unwrap()));
    }
    let (here, there) = (&sessions[0], sessions[0].at(&other));
    let start =
        async |id| Frames::open(post(here, json!({"id": id, "method": "tools/call", "params": asking("Go")}))).await;

    world.play([call("pay", json!({})), Reply::say("Paid."), call("look", json!({"hold": true}))]);
    let mut frames = start(1).await;
    let id = frames.until("elicitation/create").await["id"].take();
    let answer = json!({"id": id, "result": {"action": "accept", "content": {"approved": true}}});
    assert_eq!(there.send(post(&there, answer)).await.status, 202);
    assert_eq!(frames.until("content").await["result"]["content"][0]["text"], "Paid.");

    drop(start(2).await);
    world.mcp.until_called(2).await;
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 2}});
    assert_eq!(one.send(post(&sessions[1], cancel.clone())).await.status, 202);
    world.play([endless("Hm")]);
    world.mcp.release();
    world.until_asked(4).await;
    assert_eq!(latest_run(&one).await["status"], "running", "neither a hang-up nor another session cancels it");
    there.send(post(&there, cancel)).await.ok();
    until_cancelled(&one).await;
}

#[tokio::test]
async fn a_malformed_request_gets_the_protocols_own_error() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let list = || json!({"id": 1, "method": "tools/list"});
    let versioned = |version| post(&caravan, list()).header("mcp-protocol-version", version);
    for (request, status, code) in [
        (caravan.request(Method::POST, "/mcp").body("{"), 400, -32700),
        (post(&caravan, json!({"id": 1})), 400, -32600),
        (post(&caravan, json!({"id": 1, "method": "prompts/list"})), 200, -32601),
        (post(&caravan, json!({"id": 1, "method": "tools/call", "params": {"name": "none"}})), 200, -32602),
        (versioned("2026-07-28"), 400, -32602),
        (versioned("2099-01-01"), 400, -32022),
        (modern_call(&caravan, json!({"name": "gpt"}), json!({})), 400, -32020),
    ] {
        let answer = caravan.send(request).await;
        assert_eq!((answer.status, &answer.body["error"]["code"]), (status, &json!(code)), "{answer:?}");
    }
    assert_eq!(caravan.send(post(&caravan, list()).header("origin", "https://else.test")).await.status, 403);
    assert_eq!(caravan.get("/mcp").await.status, 405);
    assert!(caravan.list("/v1/runs").await.is_empty());
}

#[tokio::test]
async fn a_token_needs_the_audience_and_the_scope_on_every_request() {
    let mut world = World::sqlite().await;
    let provider = Provider::start(&mut world, "caravan", "").await;
    let caravan = world.up().await;
    let (site, path) = (&world.env["CARAVAN_PUBLIC_URL"], "/.well-known/oauth-protected-resource/mcp");
    let metadata = caravan.get(path).await.ok();
    assert_eq!(metadata["authorization_servers"], json!([provider.client.url]));
    assert_eq!([&metadata["resource"], &metadata["scopes_supported"][0]], [&format!("{site}/mcp"), "agents:run"]);

    for (mut claims, status, error) in [
        (json!({"scope": "openid agents:run"}), 200, ""),
        (json!({"scp": ["agents:run"]}), 200, ""),
        (json!({"scope": "agents:running"}), 403, "insufficient_scope"),
        (json!({}), 403, "insufficient_scope"),
        (json!({"scope": "agents:run", "aud": "https://else.test"}), 401, "invalid_token"),
    ] {
        claims["org"] = json!("default");
        let holder = Client::new(&caravan.url, &provider.sign("ES256", claims).await);
        for method in ["initialize", "tools/list"] {
            let answer = holder.send(post(&holder, json!({"id": 1, "method": method}))).await;
            assert_eq!(answer.status, status, "{answer:?}");
            let challenge =
                format!("Bearer error=\"{error}\", scope=\"agents:run\", resource_metadata=\"{site}{path}\"");
            assert!(status == 200 || answer.headers["www-authenticate"] == challenge, "{answer:?}");
        }
    }
}
