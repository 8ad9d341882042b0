//! What a model is sent stays valid, and byte for byte the same, whatever happened before.

use crate::harness::*;

#[tokio::test]
async fn signed_thinking_returns_unchanged_and_only_to_its_own_model() {
    let world = World::postgres().await;
    world.add_agent("opus", "claude-opus-5-6");
    let mut caravan = world.up().await;
    let turn = Reply::new().thinking(" first\n").redacted_thinking().thinking("").text("Paying.");
    world.play([turn.call("pay", json!({"z": 1, "a": 2}))]);
    let mut run = caravan.start("go").await;
    run.until("approval").await;

    caravan.restart().await;
    caravan.decide(&run, true).await.ok();
    let run = caravan.resume(run).await.complete().await;
    // The model has checked each signature.
    let request = world.last_request();
    let blocks = request.body["messages"][1]["content"].as_array().unwrap();
    assert_eq!(column(blocks, "type"), ["thinking", "redacted_thinking", "thinking", "text", "tool_use"]);
    assert_eq!(blocks[0]["thinking"], " first\n");
    assert_eq!(blocks[4]["input"].to_string(), r#"{"z":1,"a":2}"#);

    for agent in ["opus", "gpt", "claude"] {
        world.play([Reply::new().thinking("mine").text("Fine.")]);
        caravan.agent(agent).ask(run.then("again")).await;
        let messages = world.last_request().body["messages"].to_string();
        assert!(messages.contains("Paying.") && !messages.contains("thinking") && !messages.contains("mine"));
    }
}

#[tokio::test]
async fn blank_text_never_reaches_the_provider() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        for blank in ["", " ", "\n\u{a0}"] {
            let turns = [Reply::say(blank).call("look", json!({"say": blank})), Reply::say(blank), Reply::new()];
            world.play(turns);
            let run = caravan.agent(agent).ask("one").await;
            caravan.ask(run.then("two")).await;
            assert_eq!(caravan.ask(run.then("three")).await.shown(), "Fine.");
            let sent = world.last_request().user_texts().concat();
            assert!(["one", "two", "three"].iter().all(|said| sent.contains(said)), "{sent}");
            assert_eq!(caravan.submit(run.then(blank)).await.problem(), (400, "invalid_argument"));
        }
    }
}

#[tokio::test]
async fn a_call_cut_off_by_the_output_limit_is_not_made() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        // The second is whole JSON, but the model had not finished its turn.
        for arguments in [r#"{"city": "Lisbon", "#, r#"{"city": "Lisbon"}"#] {
            let asked = world.model.requests().len();
            world.play([Reply::say("Booking.").raw_call("book", arguments).stop("max_tokens")]);
            let run = caravan.agent(agent).run("go").await;
            assert_eq!((run.ending().as_str(), run.of("tool_call").len()), ("stopped: max_tokens", 0));
            assert_eq!(world.model.requests().len(), asked + 1);
            caravan.ask(json!({"conversation_id": run.conversation_id()})).await;
        }
    }
    assert_eq!(world.mcp.count(), 0);
}

#[tokio::test]
async fn a_call_that_cannot_be_sent_gets_an_error_for_the_model_to_read() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        let turn = call("no such.tool", json!({})).call("book", json!({"city": 7}));
        world.play([turn.raw_call("book", "{city").raw_call("look", "[]")]);
        assert_eq!(caravan.agent(agent).ask("go").await.results(), ["error"; 4]);
        let results = world.last_request().results();
        for (result, cause) in results.iter().zip(["no tool named", "`city`", "JSON object", "JSON object"]) {
            assert!(result.text.contains(cause), "{result:?}");
        }
    }
    assert_eq!(world.mcp.count(), 0);
}

#[tokio::test]
async fn two_processes_build_the_same_request() {
    let world = World::postgres().await;
    let server = json!({"type": "http", "url": world.mcp.url});
    world.write(".mcp.json", json!({"mcpServers": {"shop": server, "another": server}}));
    let (first, second) = tokio::join!(world.up(), world.up());
    for agent in AGENTS {
        let turn = Reply::new().thinking("Hm.").text("Looking.");
        world.play([turn.raw_call("mcp__shop__look", r#"{"z": 1.50, "city": "Zürich"}"#)]);
        let run = first.agent(agent).ask("go").await;
        let from_memory = world.last_request();
        second.ask(run.then("more")).await;
        let from_the_log = world.last_request();

        assert_eq!(from_memory.tool_names().iter().filter(|name| name.starts_with("mcp__")).count(), 8);
        let (mut earlier, mut later) = (from_memory.body.clone(), from_the_log.body.clone());
        let known = earlier["messages"].as_array_mut().unwrap().len();
        later["messages"].as_array_mut().unwrap().truncate(known);
        assert_eq!(earlier.to_string(), later.to_string());
    }
}

#[tokio::test]
async fn each_turn_reads_all_of_the_last_prompt_from_the_cache() {
    let world = World::sqlite().await;
    let mut caravan = world.up().await;
    for agent in AGENTS {
        let billed = world.model.bills().len();
        let look = || Reply::new().thinking("Hm.").call("look", json!({"say": "rain ", "times": 200}));
        world.play([look(), look()]);
        let run = caravan.agent(agent).ask("A long wish. ".repeat(500)).await;
        caravan.restart().await;
        let next = caravan.ask(run.then("more")).await;

        let bills = &world.model.bills()[billed..];
        assert_eq!(bills.len(), 4);
        assert!(bills.windows(2).all(|pair| pair[1].cache_read == pair[0].prompt()), "{bills:?}");
        let Bill { input, cache_read, cache_write_5m, output, .. } = bills[3];
        let usage = json!({
            "input_tokens": input,
            "cache_read_tokens": cache_read,
            "cache_write_tokens": cache_write_5m,
            "output_tokens": output,
        });
        assert_eq!(next.done()["usage"], usage);
    }
}
