//! The Responses API, aliases, effort, fallbacks, changes of model, and answers that must fit a schema.

use crate::harness::*;
use caravan_sim::Protocol;

/// Adds the agent `new`, on the Responses API.
pub fn with_responses(world: &World) {
    let provider = format!("[providers.next]\napi = 'openai_responses'\nbase_url = '{}/v1'\n", world.model.url());
    world.configure(&format!("{provider}[aliases]\nsmart = 'next/test-gpt'\n"));
    world.write("agents/new.md", "---\ndescription: An agent.\nmodel: smart\neffort: high\n---\nYou plan trips.\n");
}

#[tokio::test]
async fn the_responses_api_streams_calls_tools_and_gets_its_reasoning_back() {
    let world = World::sqlite().await;
    with_responses(&world);
    let caravan = world.up().await;
    let usage = Bill { input: 10, cache_read: 1000, output: 7, ..Bill::default() };
    world.play([
        Reply::say("Broken").fault(Fault::Overloaded).usage(Bill::default()),
        Reply::new()
            .thinking("Hm.")
            .text("Привет ")
            .call("look", json!({}))
            .call("look", json!({}))
            .bytewise()
            .usage(usage),
        Reply::say("there.").usage(usage),
    ]);
    let run = caravan.agent("new").ask("go").await;
    assert_eq!((run.shown().as_str(), shown(&run.events, "thinking").as_str()), ("Привет there.", "Hm."));
    assert_eq!(run.done()["usage"]["cache_read_tokens"], 2000);
    let request = world.last_request();
    assert_eq!((request.protocol, request.results().len()), (Protocol::Responses, 2));
    assert_eq!([&request.body["store"], &request.body["reasoning"]["effort"]], [&json!(false), &json!("high")]);
    assert_eq!([&request.body["input"][1]["type"], &request.body["input"][2]["phase"]], ["reasoning", "commentary"]);

    for (stop, ending) in [("max_tokens", "stopped: max_tokens"), ("refusal", "stopped: refusal")] {
        world.play([Reply::say("Well").call("book", json!({})).thinking("Late.").stop(stop)]);
        assert_eq!(caravan.run(run.then("more")).await.ending(), ending);
    }
    caravan.ask(run.then("hi")).await;
    assert_eq!(world.mcp.count(), 2);
}

#[tokio::test]
async fn a_conversation_moves_between_all_three_apis() {
    let world = World::sqlite().await;
    with_responses(&world);
    let caravan = world.up().await;
    world.model.set_script(|request| match request.results().is_empty() {
        true => Reply::new().thinking("Hm.").call("look", json!({})),
        false => Reply::new().thinking("So.").text("Found."),
    });
    let first = caravan.ask("one").await;
    for agent in ["new", "gpt", "claude", "gpt", "new", "claude"] {
        caravan.agent(agent).ask(first.then(agent)).await;
    }
    assert_eq!(world.last_request().user_texts().len(), 7);
}

#[tokio::test]
async fn a_fallback_finishes_the_run_and_the_next_run_tries_the_first_choice() {
    let world = World::sqlite().await;
    world.configure("[models.sonnet]\nfallback = 'test-gpt'\n");
    let caravan = world.up().await;
    let down = || Reply::status(529, "Overloaded").header("retry-after-ms", "1");
    world.play([Reply::new().thinking("Hm.").call("look", json!({})), down(), down(), call("look", json!({}))]);
    let run = caravan.ask("go").await;
    caravan.ask(run.then("again")).await;
    let on_fallback = Vec::from_iter(world.model.requests().iter().map(|request| request.model() == "test-gpt"));
    assert_eq!(on_fallback, [false, false, false, true, true, false]);
    assert!(column(&caravan.balanced_ledger().await, "model").contains(&"test-gpt"));

    world.play([Reply::status(401, "bad key")]);
    assert_eq!(caravan.run("go").await.ending(), "failed: provider_auth");
}

#[tokio::test]
async fn an_answer_must_fit_the_output_schema() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let schema = json!({"type": "object", "required": ["days"], "properties": {"days": {"type": "integer"}}});
    let request = json!({"input": "go", "output_schema": schema});
    world.play([Reply::say(r#"{"days": "four"}"#), Reply::say("```json\n{\n\"days\": 4}\n```")]);
    let run = caravan.ask(request.clone()).await;
    assert!(world.model.requests()[0].said().contains("\"days\"") && world.last_request().said().contains("/days"));
    assert_eq!([&run.done()["result"], &caravan.get_run(&run.run_id()).await["result"]], [&json!({"days": 4}); 2]);

    let failed = caravan.run(request).await;
    assert_eq!((failed.ending().as_str(), failed.of("turn").len()), ("failed: invalid_output", 3));
    for schema in [json!({"type": "list"}), json!("object"), json!({"$ref": "file:///schema.json"})] {
        let refused = caravan.submit(json!({"input": "go", "output_schema": schema})).await;
        assert!(refused.status == 400 && text(&refused.body["detail"]).contains("output_schema"));
    }
}
