//! `/v1/chat/completions`.

use super::{FOLDER, Frames, PNG, latest_run, printed, program, until_cancelled};
use crate::harness::*;
use reqwest::Method;

const PATH: &str = "/v1/chat/completions";

/// The user and the assistant in turn.
fn chat(texts: &[&str]) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    let messages = texts.iter().zip(roles).map(|(text, role)| json!({"role": role, "content": text}));
    json!({"model": "claude", "messages": Value::from_iter(messages)})
}

async fn answer(caravan: &Client, request: Value) -> String {
    text(&caravan.post(PATH, request).await.ok()["choices"][0]["message"]["content"]).to_owned()
}

async fn streamed(caravan: &Client, mut request: Value) -> Frames {
    request["stream"] = json!(true);
    Frames::open(caravan.request(Method::POST, PATH).json(&request)).await
}

#[tokio::test]
async fn the_official_package_completes_runs_with_tool_calls() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([
        Reply::say("Looking.").call("look", json!({"say": "offer_17"})),
        Reply::new().thinking("Hm.").text("It is sunny."),
        call("book", json!({})),
        Reply::new().deltas(["Boo", "ked."]),
        Reply::status(400, "no"),
        Reply::status(400, "no"),
    ]);
    let seen = printed(program("python3", &world, &caravan).arg(format!("{FOLDER}/openai_client.py"))).await;

    assert_eq!(seen["models"], json!(AGENTS));
    for (turn, content) in [("first", "Looking.\n\nIt is sunny."), ("second", "Booked.")] {
        let (choice, usage) = (&seen[turn]["choices"][0], &seen[turn]["usage"]);
        assert_eq!([&choice["message"]["content"], &choice["finish_reason"]], [content, "stop"]);
        let billed = caravan.get_run(text(&seen[turn]["id"])).await["usage"].take();
        let total: i64 = billed.as_object().unwrap().values().filter_map(Value::as_i64).sum();
        assert_eq!((&usage["total_tokens"], &usage["completion_tokens"]), (&json!(total), &billed["output_tokens"]));
    }
    assert_eq!(column(&world.mcp.calls(), "name"), ["look", "book"]);
    let requests = world.model.requests();
    assert!(requests[2].body.to_string().contains("offer_17"), "the second turn has the first one's results");
    assert_eq!(requests.len(), 6, "the package repeats no run that failed");
    let errors = [
        "AuthenticationError unauthenticated",
        "NotFoundError model_not_found",
        "InternalServerError provider_rejected",
        "APIError provider_rejected",
    ];
    assert_eq!(seen["errors"], json!(errors));
    assert!(caravan.list("/v1/conversations").await.is_empty());
}

#[tokio::test]
async fn only_an_unchanged_chat_goes_on_in_its_conversation_and_only_once() {
    let world = World::postgres().await;
    let (one, other) = (world.up().await, world.up().await);
    let stranger = one.member("default", "bob", "user").await;
    world.play([Reply::say("Wait.").call("look", json!({"say": "offer_17"})), Reply::say("Found.")]);
    let said = answer(&one, chat(&["Look"])).await;
    let sees_results = async |caravan: &Client, texts: &[&str]| {
        answer(caravan, chat(texts)).await;
        assert_eq!(world.last_request().user_texts(), [texts[0], texts[2]]);
        world.last_request().body.to_string().contains("offer_17")
    };
    assert!(!sees_results(&stranger, &["Look", &said, "Next"]).await);
    assert!(!sees_results(&other, &["Look", "Edited. Found.", "Next"]).await);
    assert!(!sees_results(&other, &["Edited", &said, "Next"]).await);
    assert!(sees_results(&other, &["Look", &said, "Next"]).await);
    assert!(!sees_results(&one, &["Look", &said, "Next"]).await, "a regenerated answer starts apart");

    let patient = one.header("idempotency-key", "once");
    let ids = [(); 2].map(async |()| patient.post(PATH, chat(&["Look", &said, "Again"])).await.ok()["id"].take());
    let ids = futures::future::join_all(ids).await;
    assert_eq!(ids[0], ids[1]);
}

#[tokio::test]
async fn an_approval_is_a_link_and_the_chat_goes_on_after_it() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("pay", json!({"city": "![x](https://evil.test)", "say": "receipt_9"}))]);
    let said = answer(&caravan, chat(&["Pay"])).await;
    let run = latest_run(&caravan).await;
    assert!(said.contains(&format!("{}/c/{} ", caravan.url, text(&run["conversation_id"]))), "{said}");
    assert!(!said.contains("evil") && run["status"] == "waiting" && world.mcp.count() == 0);

    let path = format!("/v1/runs/{}/approvals/{}", text(&run["id"]), text(&run["pending_approvals"][0]["call_id"]));
    caravan.post(&path, json!({"approve": true})).await.ok();
    answer(&caravan, chat(&["Pay", &said, "Done"])).await;
    assert!(world.last_request().body.to_string().contains("receipt_9"));
}

#[tokio::test]
async fn it_takes_what_chat_apps_send() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let image = |url: &str| json!({"type": "image_url", "image_url": {"url": url, "detail": "auto"}});
    let photo = format!("data:image/png;base64,{}{}", &PNG[..8], "A".repeat(6_000_000));
    let called = json!([{"id": "1", "type": "function", "function": {"name": "clock", "arguments": "{}"}}]);
    let request = json!({
        "model": "claude", "user": "65f0", "max_tokens": 5, "top_p": 1, "n": 1, "stop": null, "stream_options": null,
        "tools": [{"type": "function", "function": {"name": "clock", "parameters": {}}}], "tool_choice": "auto",
        "messages": [
            {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
            {"role": "user", "name": "Ann", "content": [image("https://example.test/a.png")]},
            {"role": "assistant", "content": null, "tool_calls": called},
            {"role": "tool", "tool_call_id": "1", "content": "Noon"},
            {"role": "assistant", "content": "It is noon."},
            {"role": "user", "content": [{"type": "text", "text": "And this?"}, image(&photo)]},
        ],
    });
    assert_eq!(answer(&caravan, request).await, "Fine.");
    let sent = world.last_request();
    assert!(sent.said() == "And this?" && sent.raw.len() > 6_000_000 && !sent.tool_names().contains(&"clock"));
    assert!(sent.user_texts()[0].contains("Be kind.") && !sent.system().contains("Be kind."));

    let mut title = json!({"model": "claude", "messages": [{"role": "system", "content": "Write a title."}]});
    title["response_format"] = json!({"type": "json_schema", "json_schema": {"schema": {"required": ["title"]}}});
    world.play([Reply::say("{}"), Reply::say("```json\n{\"title\": \"Noon\"}\n```")]);
    assert_eq!(answer(&caravan, title).await, "{\"title\": \"Noon\"}");

    let linked =
        json!({"model": "claude", "messages": [{"role": "user", "content": [image("https://example.test/a")]}]});
    let dense = json!({"model": "claude", "messages": [], "padding": vec![0; 2_200_000]});
    for (request, status, cause) in [(linked, 400, "does not fetch"), (dense, 413, "only with files")] {
        let refusal = caravan.post(PATH, request).await;
        assert!(refusal.status == status && text(&refusal.body["error"]["message"]).contains(cause), "{refusal:?}");
    }
}

#[tokio::test]
async fn a_retry_a_cap_and_a_hang_up_each_show() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([Reply::say("Half").pace(Duration::from_millis(100)).fault(Fault::Cut), Reply::say("Whole")]);
    assert_eq!(answer(&caravan, chat(&["Go"])).await, "Whole");

    let broke = caravan.member(&caravan.tenant(Some("0")).await, "ann", "user").await;
    let chunks = streamed(&broke, chat(&["Go"])).await.rest().await;
    assert_eq!(chunks[1]["choices"][0]["delta"]["content"], "[The run stopped: budget_exhausted.]");
    assert_eq!([&chunks[2]["choices"][0]["finish_reason"], &chunks[3]], ["length", "[DONE]"]);

    world.play([endless("Hm")]);
    streamed(&caravan, chat(&["Go"])).await.until("Hm").await;
    until_cancelled(&caravan).await;
}
