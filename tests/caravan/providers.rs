//! Every way that a model's attempt can end, on both wire formats.

use crate::harness::*;
use std::time::Instant;

#[tokio::test]
async fn each_stop_reason_ends_the_run_in_its_own_way_and_the_conversation_goes_on() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let shared = [
        ("end_turn", "completed", "Said."),
        ("stop_sequence", "completed", "Said."),
        ("max_tokens", "stopped: max_tokens", "Said."),
        ("refusal", "stopped: refusal", ""),
        ("invented_next_year", "stopped: unknown_stop_reason", "Said."),
    ];
    let own = [
        ("claude", ("model_context_window_exceeded", "stopped: max_tokens", "Said.")),
        ("claude", ("pause_turn", "completed", "Said.Fine.")),
        ("claude", ("server_timeout", "completed", "Fine.")),
        ("gpt", ("error", "completed", "Fine.")),
    ];
    let cases = AGENTS.into_iter().flat_map(|agent| shared.map(|case| (agent, case))).chain(own);
    for (agent, (stop, ending, shown)) in cases {
        world.play([Reply::say("Said.").stop(stop)]);
        let run = caravan.agent(agent).run("go").await;
        assert_eq!((run.ending().as_str(), run.shown().as_str()), (ending, shown), "{agent}, {stop}");
        caravan.ask(run.then("more")).await;
    }
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_stream_that_breaks_is_taken_back_and_tried_again() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        for fault in [Fault::Overloaded, Fault::Cut, Fault::EarlyEnd] {
            world.play([Reply::new().deltas(["Wrong ", "words"]).call("book", json!({})).fault(fault)]);
            let run = caravan.agent(agent).ask("go").await;
            assert_eq!((run.shown().as_str(), run.of("turn").len()), ("Fine.", 1), "{agent}, {fault:?}");
            assert_eq!(column(&caravan.messages(&run).await, "text"), ["go", "Fine."]);
            let entries = caravan.list(&format!("/v1/billing/ledger?run_id={}", run.run_id())).await;
            assert_eq!((entries.len(), entries.iter().filter(|entry| entry["estimated"] == true).count()), (2, 1));
        }
    }
    assert_eq!(world.mcp.count(), 0);
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_silent_model_is_hung_up_on() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmodel_idle_seconds = 1");
    let caravan = world.up().await;
    for agent in AGENTS {
        // The second takes longer than the limit in all, but is never silent for so long.
        world.play([endless("Stuck"), Reply::new().deltas(["."; 30]).pace(Duration::from_millis(50))]);
        let run = caravan.agent(agent).ask("go").await;
        assert_eq!((run.shown(), run.of("reset").len()), (".".repeat(30), 1));
        patiently("the stream to close", world.model.wait_for_open_streams(0)).await;
    }
}

#[tokio::test]
async fn a_retry_waits_as_long_as_the_provider_asks_and_a_refused_attempt_is_free() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        world.play([Reply::status(429, "Slow down").header("retry-after", "1")]);
        let began = Instant::now();
        let run = caravan.agent(agent).ask("go").await;
        assert!(began.elapsed() >= Duration::from_millis(990), "it did not wait");
        let (usage, bill) = (&run.done()["usage"], world.model.bills().pop().unwrap());
        assert_eq!([&usage["input_tokens"], &usage["output_tokens"]], [bill.input, bill.output]);
    }
}

#[tokio::test]
async fn a_provider_that_keeps_refusing_fails_the_run_with_its_cause() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let cases = [
        (529, "Overloaded", "provider_unavailable", 5),
        (429, "Slow down", "provider_rate_limited", 5),
        (401, "No such key", "provider_auth", 1),
        (402, "No credit", "provider_billing", 1),
        (404, "No such model", "model_not_found", 1),
        (400, "No such field", "provider_rejected", 1),
    ];
    for agent in AGENTS {
        for (status, message, code, attempts) in cases {
            let asked = world.model.requests().len();
            let refusal = Reply::status(status, format!("{message} for {MODEL_KEY}")).header("retry-after", "0");
            world.model.set_script(move |_| refusal.clone());
            let run = caravan.agent(agent).run("go").await;
            assert_eq!((run.ending(), world.model.requests().len() - asked), (format!("failed: {code}"), attempts));
            assert!(text(&run.done()["message"]).ends_with(&format!("{message} for [key]")), "{}", run.done());
            assert_eq!(nanos(&run.done()["cost_usd"]), 0);

            world.play([]);
            caravan.ask(json!({"conversation_id": run.conversation_id()})).await;
            assert_eq!(world.last_request().user_texts(), ["go"]);
        }
    }
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_local_model_needs_two_variables_and_costs_nothing() {
    let mut world = World::sqlite().await;
    world.env.retain(|name, _| !name.starts_with("ANTHROPIC_") && name != "OPENAI_API_KEY");
    world.set("CARAVAN_MODEL", "Qwen/Qwen3-8B");
    world.play([call("look", json!({}))]);
    let run = world.up().await.ask("go").await;
    assert_eq!((run.results(), nanos(&run.done()["cost_usd"])), (vec!["ok"], 0));
    let request = world.last_request();
    assert_eq!((request.model(), request.header("authorization")), ("Qwen/Qwen3-8B", None));
}

#[tokio::test]
#[ignore = "needs a real llama-server: set CARAVAN_TEST_LLAMA_URL (ending in /v1) and CARAVAN_TEST_LLAMA_MODEL"]
async fn a_real_llama_server_completes_a_run_with_a_tool_call() {
    let setting = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let (mut world, weather) = (World::sqlite().await, caravan_sim::OpenMeteo::start().await.unwrap());
    world.env.retain(|name, _| !name.starts_with("ANTHROPIC_") && name != "OPENAI_API_KEY");
    world.set("OPENAI_BASE_URL", setting("CARAVAN_TEST_LLAMA_URL"));
    world.set("CARAVAN_MODEL", setting("CARAVAN_TEST_LLAMA_MODEL"));
    let server =
        json!({"command": "caravan", "args": ["mcp", "weather"], "env": {"OPEN_METEO_BASE_URL": weather.url()}});
    world.write(".mcp.json", json!({"mcpServers": {"weather": server}}));
    world.configure("[limits]\nmax_output_tokens = 512\nmax_turns = 4");
    let caravan = world.up().await;

    let day = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    let mut run = caravan.start(format!("Get the weather in Lisbon, with start date {day} and end date {day}.")).await;
    // A model on a CPU takes minutes, and the run's own caps bound the wait.
    while run.advance().await {}
    println!("{:#?}\n{}\n{}", [run.of("tool_call"), run.of("tool_result")], run.shown(), run.done());
    assert_eq!(run.ending(), "completed");
    assert!(run.results().contains(&"ok") && !run.shown().trim().is_empty());
    assert!(run.done()["usage"]["output_tokens"].as_u64() > Some(0));
}
