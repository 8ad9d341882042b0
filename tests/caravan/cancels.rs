//! A cancel from any replica reaches the model and the tools, and leaves a conversation that goes on.

use crate::harness::*;

#[tokio::test]
async fn a_cancel_hangs_up_on_the_model_and_keeps_the_text_that_was_shown() {
    let world = World::postgres().await;
    let (owner, other) = tokio::join!(world.up(), world.up());
    for (agent, replica) in AGENTS.into_iter().flat_map(|agent| [(agent, &owner), (agent, &other)]) {
        let turn = Reply::new().thinking("Hm.").deltas(["a ", "b ", "c ", "d ", "e"]);
        world.play([turn.call("book", json!({})).fault(Fault::Stall)]);
        let mut run = owner.agent(agent).start("go").await;
        while run.shown() != "a b c d e" {
            run.until("text").await;
        }
        let asked_at = std::time::Instant::now();
        replica.cancel(&run).await;
        patiently("the model's stream to close", world.model.wait_for_open_streams(0)).await;
        println!("The cancel reached the model in {:.0?}.", asked_at.elapsed());
        let run = run.finish().await;
        assert_eq!([run.ending(), run.shown()], ["cancelled", "a b c d e"]);
        assert!(nanos(&run.done()["cost_usd"]) > 0);

        replica.cancel(&run).await;
        let said = other.messages(&run).await.remove(1);
        assert_eq!((text(&said["text"]), &said["interrupted"]), ("a b c d e", &json!(true)));
        other.ask(run.then("hi")).await;
        assert!(world.last_request().body["messages"].to_string().contains("a b c d e"));
    }
    assert_eq!(world.mcp.count(), 0);
    other.balanced_ledger().await;
}

#[tokio::test]
async fn a_cancel_reaches_a_tool_and_every_call_gets_its_result() {
    let world = World::postgres().await;
    let mesh = world.mesh(2).await;
    let other = mesh.gateways().last().unwrap();
    for (round, agent) in AGENTS.into_iter().enumerate() {
        world.play([call("look", json!({"hold": true})).call("pay", json!({}))]);
        let run = mesh.agent(agent).start("go").await;
        world.mcp.until_called(round + 1).await;
        other.cancel(&run).await;
        until("the tool to be told", async || world.mcp.cancellations() == round + 1).await;
        let run = run.finish().await;
        assert_eq!((run.ending().as_str(), run.results()), ("cancelled", vec!["cancelled"; 2]));
        other.ask(run.then("hi")).await;
        assert_eq!(world.last_request().results().len(), 2);
    }
    assert_eq!(column(&world.mcp.calls(), "name"), ["look"; 2]);
}

#[tokio::test]
async fn a_booking_that_was_sent_outlives_the_cancel_and_lands_in_the_audit_log() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("book", json!({"hold": true, "say": "seat 4A"}))]);
    let run = caravan.start("go").await;
    world.mcp.until_called(1).await;
    caravan.cancel(&run).await;
    let run = run.finish().await;
    assert_eq!((run.ending().as_str(), run.results()), ("cancelled", vec!["unknown"]));

    world.mcp.release();
    until("the late result", async || caravan.list("/v1/calls").await[0]["text"] == "seat 4A").await;
    caravan.ask(run.then("hi")).await;
    assert_eq!((world.mcp.count(), world.mcp.cancellations()), (1, 0));
}

#[tokio::test]
async fn hanging_up_is_no_cancel() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([Reply::new().deltas(["."; 10]).pace(Duration::from_millis(30)).call("look", json!({}))]);
    let mut run = caravan.start("go").await;
    run.until("text").await;
    let run_id = run.run_id();
    drop(run);
    caravan.until_status(&run_id, "completed").await;
    assert_eq!(caravan.balanced_ledger().await.len(), 2);
}
