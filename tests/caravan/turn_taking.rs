//! Messages that meet in one conversation, and requests that are sent twice.

use crate::harness::*;
use futures::future::join_all;

fn on_busy(run: &Stream, input: &str, policy: &str) -> Value {
    json!({"conversation_id": run.conversation_id(), "input": input, "on_busy": policy})
}

#[tokio::test]
async fn messages_sent_together_through_two_replicas_take_turns() {
    let world = World::postgres().await;
    let replicas = join_all([world.up(), world.up()]).await;
    world.model.set_script(|request| Reply::say("re ").text(request.said()).pace(Duration::from_millis(20)));
    let first = replicas[0].ask("0").await;
    join_all((1..=6).map(|number| replicas[number % 2].ask(first.then(&number.to_string())))).await;

    let messages = replicas[1].messages(&first).await;
    assert_eq!(messages.len(), 14);
    assert!(column(&messages, "text").chunks(2).all(|pair| pair[1] == format!("re {}", pair[0])), "{messages:?}");
}

#[tokio::test]
async fn a_busy_conversation_queues_rejects_or_is_interrupted() {
    let world = World::postgres().await;
    let (owner, other) = tokio::join!(world.up(), world.up());
    world.play([endless("So far")]);
    let mut active = owner.start("first").await;
    active.until("text").await;

    assert_eq!(other.submit(on_busy(&active, "no", "reject")).await.problem(), (409, "conversation_busy"));
    let (withdrawn, displaced) =
        (other.start(active.then("withdrawn")).await, other.start(active.then("displaced")).await);
    assert_eq!(owner.get_run(&withdrawn.run_id()).await["status"], "queued");
    owner.cancel(&withdrawn).await;
    assert_eq!(withdrawn.finish().await.ending(), "cancelled");
    assert_eq!(owner.get_run(&active.run_id()).await["status"], "running");

    let last = other.ask(on_busy(&active, "instead", "interrupt")).await;
    assert_eq!([active.finish().await.ending(), displaced.finish().await.ending()], ["cancelled"; 2]);
    assert_eq!(column(&owner.messages(&last).await, "text"), ["first", "So far", "instead", "Fine."]);
    other.ask(on_busy(&last, "idle", "reject")).await;
}

#[tokio::test]
async fn a_new_message_cancels_a_run_that_waits() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("pay", json!({}))]);
    let mut waiting = caravan.start("go").await;
    waiting.until("approval").await;
    caravan.ask(waiting.then("never mind")).await;
    let waiting = waiting.finish().await;
    assert_eq!((waiting.ending().as_str(), waiting.results()), ("cancelled", vec!["cancelled"]));
    assert_eq!(caravan.decide(&waiting, true).await.problem(), (404, "not_found"));
    assert_eq!(world.mcp.count(), 0);
}

#[tokio::test]
async fn an_idempotency_key_makes_one_run_for_each_caller() {
    let world = World::postgres().await;
    let replicas = join_all([world.up(), world.up()]).await;
    let tenant = replicas[0].tenant(None).await;
    let ann = replicas[0].member(&tenant, "ann", "user").await.header("idempotency-key", "once");
    let bob = replicas[0].member(&tenant, "bob", "user").await.header("idempotency-key", "once");
    let doors = [ann.clone(), ann.at(&replicas[1])];
    let request = json!({"input": "go", "metadata": {"a": "1", "b": "2", "c": "3", "d": "4"}});

    let runs = join_all((0..8).map(|number| doors[number % 2].ask(request.clone()))).await;
    assert!(runs.iter().all(|run| run.run_id() == runs[0].run_id() && run.shown() == "Fine."));
    assert_eq!(ann.submit(request.clone()).await.ok()["id"], runs[0].run_id());
    assert_eq!(ann.submit("stay").await.problem(), (409, "idempotency_key_reused"));
    assert_eq!((world.model.requests().len(), ann.list("/v1/conversations").await.len()), (1, 1));
    assert_ne!(bob.ask(request).await.run_id(), runs[0].run_id());

    // Repeats collide inside each replica's batch and between the replicas, in an order that varies.
    for round in 0..30 {
        let doors = doors.each_ref().map(|door| door.header("idempotency-key", &round.to_string()));
        let answers = join_all((0..8).map(|number| doors[number % 2].submit("go"))).await;
        let runs = Vec::from_iter(answers.into_iter().map(Answer::ok));
        assert_eq!(column(&runs, "id"), [text(&runs[0]["id"]); 8]);
    }
}
