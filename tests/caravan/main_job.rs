//! A message becomes parallel tool calls, an answer and an exact bill, however the roles are laid out.

use crate::harness::*;
use caravan_sim::Demo;

/// Both agents' prices, in nano-dollars a token.
fn cost(bill: &Bill) -> i64 {
    (bill.input * 2000 + bill.cache_write_5m * 2500 + bill.cache_read * 100 + bill.output * 10_000) as i64
}

async fn plans_with_parallel_tools(world: &World, caravan: &Client) {
    for agent in AGENTS {
        let (calls_before, bills_before) = (world.mcp.count(), world.model.bills().len());
        let first = Reply::new().thinking("Two things.").text("Looking. ");
        let first = first.call("look", json!({"hold": true, "say": "sunny"}));
        let first = first.call("book", json!({"hold": true, "say": "booked", "artifact": {"days": 4}}));
        world.play([first, Reply::new().deltas(["Go ", "in ", "May."])]);
        let run = caravan.agent(agent).start(json!({"input": "Lisbon", "time_zone": "Europe/Lisbon"})).await;
        // Neither call ends until both have begun.
        world.mcp.until_called(calls_before + 2).await;
        (0..2).for_each(|_| world.mcp.release());
        let run = run.complete().await;

        assert_eq!(run.shown(), "Looking. Go in May.");
        assert_eq!(column(run.of("tool_call"), "tool"), ["mcp__shop__look", "mcp__shop__book"]);
        assert_eq!(run.results(), ["ok", "ok"]);
        assert_eq!(run.of("artifact")[0]["data"], json!({"days": 4}));
        let request = world.last_request();
        assert_eq!(Vec::from_iter(request.results().iter().map(|result| &result.text)), ["sunny", "booked"]);
        assert!(request.system().contains("You plan trips.") && request.context().unwrap().contains("Europe/Lisbon"));
        let caller = &world.mcp.calls()[calls_before]["_meta"]["caravan/caller"];
        assert_eq!(caller["conversation_id"], run.conversation_id());

        let billed: i64 = world.model.bills()[bills_before..].iter().map(cost).sum();
        let stored = caravan.get_run(&run.run_id()).await;
        assert_eq!([nanos(&run.done()["cost_usd"]), nanos(&stored["cost_usd"])], [billed; 2]);
        assert_eq!([&stored["agent"], &stored["output"]], [agent, "Go in May."]);
        assert_eq!(column(&caravan.messages(&run).await, "role"), ["user", "assistant", "tool", "tool", "assistant"]);
    }
    assert_eq!(caravan.balanced_ledger().await.len(), 4);
}

#[tokio::test]
async fn one_process_plans_with_parallel_tools() {
    let world = World::sqlite().await;
    plans_with_parallel_tools(&world, &*world.up().await).await;
}

#[tokio::test]
async fn five_processes_plan_with_parallel_tools() {
    let world = World::postgres().await;
    let mesh = world.mesh(1).await;
    plans_with_parallel_tools(&world, &mesh).await;
    for (role, node) in &mesh.nodes {
        assert_eq!(node.get("/healthz").await.status, 200);
        let series = match *role {
            "gateway" => r#"caravan_http_duration_seconds_count{route="POST /v1/runs",status="200"} 2"#,
            _ => "caravan_rpc_duration_seconds_count{",
        };
        assert!(node.metrics().await.contains(series), "{role} has no series");
    }
}

#[tokio::test]
async fn the_travel_app_asks_its_providers_together_and_stops_without_a_warning() {
    let (mut world, providers) = (World::sqlite().await, Demo::start().await.unwrap());
    world.env.extend(providers.env());
    let mut caravan = world.up_with(&[]).await;
    let run = caravan.ask("Lisbon from London, 10-14 May, two adults").await;

    let before_results = run.events.iter().take_while(|event| event.kind() != "tool_result");
    let called = Vec::from_iter(before_results.filter_map(|event| event.data["tool"].as_str()));
    for tool in ["mcp__flights__search_flights", "mcp__weather__get_weather"] {
        assert!(called.contains(&tool), "{called:?}");
    }
    assert!(run.results().iter().all(|status| *status == "ok"), "{:?}", run.of("tool_result"));
    assert!(run.shown().contains("Lisbon") && providers.model().refusals().is_empty());

    caravan.terminate().await;
    assert_eq!(world.log_lines().into_iter().find(|line| line["level"] != "INFO"), None);
}
