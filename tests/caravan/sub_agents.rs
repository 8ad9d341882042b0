//! Sub-agents are durable runs that spend from their parent's caps and have no right that it lacks.

use crate::harness::*;
use caravan_sim::Request;
use futures::future::join_all;

fn add_agent(world: &World, name: &str, front_matter: &str) {
    let file = format!("---\nname: {name}\ndescription: Does the {name}'s work.\n{front_matter}\n---\nI am {name}.\n");
    world.write(&format!("agents/{name}.md"), file);
}

fn task(agent: &str) -> Value {
    json!({"subagent_type": agent, "prompt": format!("Go, {agent}.")})
}

/// Each agent makes the calls given for it, and then reports their results. The default agent is "".
fn script(world: &World, turns: impl Fn(&str) -> Reply + Send + Sync + 'static) {
    world.model.set_script(move |request| match request.results().as_slice() {
        [] => turns(name_in(request).as_str()),
        results => Reply::say(format!("[{}]", Vec::from_iter(results.iter().map(|it| it.text.as_str())).join("|"))),
    });
}

fn name_in(request: &Request) -> String {
    request.system().strip_prefix("I am ").unwrap_or_default().trim_end_matches('.').to_owned()
}

#[tokio::test]
async fn children_run_together_on_their_own_models_and_count_towards_the_parent() {
    let world = World::sqlite().await;
    add_agent(&world, "scout", "model: test-gpt\ntools: mcp__shop__look");
    add_agent(&world, "clerk", "");
    let caravan = world.up().await;
    script(&world, |agent| match agent {
        "" => call("Agent", task("scout")).call("Agent", task("clerk")),
        _ => call("look", json!({"hold": true, "say": agent, "artifact": {"by": agent}})),
    });
    let mut run = caravan.start("go").await;
    world.mcp.until_called(2).await;
    while !column(run.of("progress"), "text").contains(&"scout: mcp__shop__look") {
        run.until("progress").await;
    }
    (0..2).for_each(|_| world.mcp.release());
    let run = run.complete().await;

    assert_eq!((run.shown().as_str(), run.of("artifact").len()), ("[[scout]|[clerk]]", 2));
    let requests = world.model.requests();
    let first_of = |agent| requests.iter().find(|request| name_in(request) == agent).unwrap();
    assert_eq!([first_of("scout").model(), first_of("clerk").model()], ["test-gpt", "claude-sonnet-5-6"]);
    assert_eq!(
        Vec::from_iter(
            first_of("scout").tool_names().into_iter().filter(|name| name.contains("__") || *name == "Agent")
        ),
        ["mcp__shop__look"]
    );
    assert_eq!(world.mcp.calls()[0]["_meta"]["caravan/caller"]["conversation_id"], run.conversation_id());
    assert_eq!(caravan.balanced_ledger().await.len(), 6);
    assert_eq!(caravan.list("/v1/conversations").await.len(), 1);

    let child = text(&run.of("tool_result")[0]["child_run_id"]);
    assert_eq!(caravan.get_run(child).await["parent_run_id"], run.run_id());
    assert_eq!(caravan.watch(child).await.complete().await.results(), ["ok"]);
    assert_eq!(caravan.submit(json!({"conversation_id": child, "input": "hi"})).await.status, 404);
}

#[tokio::test]
async fn a_grandchilds_approval_surfaces_on_the_root_and_outlives_a_crash() {
    let world = World::sqlite().await;
    add_agent(&world, "chief", "");
    add_agent(&world, "clerk", "");
    let mut caravan = world.up().await;
    script(&world, |agent| match agent {
        "" => call("Agent", task("chief")),
        "chief" => call("Agent", task("clerk")),
        _ => call("pay", json!({"say": "paid"})).call("pay", json!({"say": "never"})),
    });
    let mut run = caravan.start("go").await;
    let first = run.until("approval").await;
    run.until("approval").await;
    assert_eq!([text(&first["agent"]), text(&first["tool"])], ["clerk", "mcp__shop__pay"]);
    assert_eq!(nanos(&caravan.get("/v1/billing/balance").await.ok()["held_usd"]), 0);
    let child = format!("{}.{}", run.run_id(), text(&first["call_id"]).split('.').next().unwrap());
    assert_eq!(caravan.post(&format!("/v1/runs/{child}/cancel"), json!({})).await.problem(), (409, "run_is_sub_agent"));

    caravan.restart().await;
    caravan
        .post(&format!("/v1/runs/{}/approvals/{}", run.run_id(), text(&first["call_id"])), json!({"approve": true}))
        .await
        .ok();
    world.mcp.until_called(1).await;
    caravan.until_status(&run.run_id(), "waiting").await;
    caravan.restart().await;
    caravan.decide(&run, false).await.ok();

    let run = caravan.resume(run).await.complete().await;
    assert!(run.shown().starts_with("[[[paid|A person refused"), "{}", run.shown());
    assert_eq!((world.mcp.count(), run.of("approval").len(), world.model.requests().len()), (1, 2, 6));
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_childs_approval_expires_and_both_go_on() {
    let world = World::sqlite().await;
    add_agent(&world, "clerk", "");
    world.configure("[limits]\napproval_seconds = 1\n");
    let caravan = world.up().await;
    script(&world, |agent| if agent.is_empty() { call("Agent", task("clerk")) } else { call("pay", json!({})) });
    assert!(caravan.ask("go").await.shown().starts_with("[[Nobody approved"));
    assert_eq!(world.mcp.count(), 0);
}

#[tokio::test]
async fn a_killed_family_goes_on_elsewhere_and_books_once() {
    let world = World::postgres().await;
    add_agent(&world, "clerk", "");
    let mut mesh = world.mesh(1).await;
    script(&world, |agent| match agent {
        "" => call("Agent", task("clerk")),
        _ => call("book", json!({"hold": true, "say": "booked"})),
    });
    let run = mesh.start("go").await;
    world.mcp.until_called(1).await;
    mesh.role("orchestrator").restart().await;
    world.mcp.release();
    assert_eq!(run.complete().await.shown(), "[[booked]]");
    assert_eq!((world.mcp.count(), mesh.balanced_ledger().await.len()), (1, 4));
}

#[tokio::test]
async fn a_cancel_reaches_running_and_waiting_children() {
    let world = World::sqlite().await;
    add_agent(&world, "talker", "");
    add_agent(&world, "clerk", "");
    let caravan = world.up().await;
    script(&world, |agent| match agent {
        "" => call("Agent", task("talker")).call("Agent", task("clerk")),
        "talker" => endless("So far"),
        _ => call("pay", json!({})),
    });
    let run = caravan.start("go").await;
    world.until_asked(3).await;
    caravan.cancel(&run).await;
    let run = run.finish().await;
    assert_eq!((run.ending().as_str(), run.results()), ("cancelled", vec!["cancelled"; 2]));
    for child in column(run.of("tool_result"), "child_run_id") {
        assert_eq!(caravan.get_run(child).await["status"], "cancelled");
    }
    world.model.wait_for_open_streams(0).await;
    caravan.balanced_ledger().await;
    world.play([]);
    caravan.ask(run.then("hi")).await;
}

#[tokio::test]
async fn a_child_reaches_nothing_that_its_parent_or_its_own_list_lacks() {
    let world = World::sqlite().await;
    add_agent(&world, "main", "tools: Agent, mcp__shop__look");
    add_agent(&world, "eager", "tools: Agent, mcp__shop__look, mcp__shop__book");
    add_agent(&world, "bare", "tools: []");
    add_agent(&world, "secret", "roles: [staff]");
    world.configure("[limits]\nmax_agent_depth = 1\nmax_sub_agents = 4\n");
    let caravan = world.up().await;
    let ann = caravan.member("default", "ann", "user").await;
    script(&world, |agent| match agent {
        "main" => ["eager", "bare", "secret", "main", "bare"]
            .into_iter()
            .fold(Reply::new(), |turn, name| turn.call("Agent", task(name))),
        _ => {
            call("mcp__shop__look", json!({"say": agent})).call("mcp__shop__book", json!({})).call("Agent", task("gpt"))
        }
    });
    let run = ann.agent("main").ask("go").await;
    let mut results = run.results();
    results.sort_unstable();
    assert_eq!(results, ["denied", "denied", "denied", "ok", "ok"]);
    assert_eq!(column(world.mcp.calls().iter().map(|call| &call["arguments"]), "say"), ["eager"]);
    assert_eq!(world.model.requests().len(), 6);
    assert!(!column(&ann.list("/v1/agents").await, "name").contains(&"secret"));
    assert_eq!(ann.agent("secret").submit("hi").await.status, 400);
}

#[tokio::test]
async fn twenty_children_cannot_pass_their_parents_cap() {
    let world = World::postgres().await;
    add_agent(&world, "writer", "");
    let replicas = join_all([world.up(), world.up()]).await;
    script(&world, |agent| match agent {
        "" => (0..20).fold(Reply::new(), |turn, _| turn.call("Agent", task("writer"))),
        _ => Reply::say("Long.").output_tokens(16_000),
    });
    let run = replicas[0].run(json!({"input": "go", "limits": {"max_cost_usd": "0.2"}})).await;
    assert_eq!(run.results().iter().filter(|status| **status == "ok").count(), 1);
    assert!(nanos(&run.done()["cost_usd"]) <= 200_000_000 && run.ending() == "stopped: max_cost");
    replicas[1].balanced_ledger().await;
}

#[tokio::test]
async fn a_share_made_while_a_child_works_hides_what_the_child_has_sent() {
    let world = World::sqlite().await;
    add_agent(&world, "clerk", "");
    let caravan = world.up().await;
    let first = caravan.ask("Hello").await;
    script(&world, |agent| match agent {
        "" => call("Agent", task("clerk")),
        _ => call("book", json!({"hold": true, "name": "Mia Lee"})),
    });
    let run = caravan.start(first.then("Book it for Mia Lee")).await;
    world.mcp.until_called(1).await;
    let share = caravan.post(&format!("/v1/conversations/{}/shares", run.conversation_id()), json!({})).await.ok();
    let shared = caravan.get(&format!("/v1/shares/{}", text(&share["slug"]))).await.ok().to_string();
    assert!(shared.contains("Hello") && !shared.contains("Mia"), "{shared}");
}
