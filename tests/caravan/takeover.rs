//! A run outlives its owner, and sends no side effect twice.

use crate::harness::*;
use std::time::Instant;

const RECOVERED: &str = "caravan_runs_recovered_total 1";

/// The owner is in the middle of a turn that would book, and the reader is at the other replica.
async fn another_replica_takes_over(signal: Signal, fault: &str) {
    let world = World::postgres().await;
    let (mut owner, heir) = tokio::join!(world.up(), world.up());
    let doomed = Reply::new().deltas(["old "; 80]).pace(Duration::from_millis(50)).call("book", json!({}));
    world.play([doomed, call("look", json!({"hold": true})), Reply::say("new")]);
    let mut run = heir.resume(owner.start("go").await).await;
    run.until("text").await;

    owner.signal(signal);
    let lost_at = Instant::now();
    world.until_asked(2).await;
    println!("The run was taken over {:.1?} after a {fault}.", lost_at.elapsed());
    run.until("tool_call").await;
    if signal == Signal::STOP {
        // It wakes up with its whole turn received, while the run is still active.
        owner.signal(Signal::CONT);
        owner.ready().await;
        owner.terminate().await;
    }
    world.mcp.release();

    let run = run.complete().await;
    assert_eq!((run.shown().as_str(), run.of("reset").len()), ("new", 1));
    assert_eq!(column(&heir.messages(&run).await, "text"), ["go", "", "Done.", "new"]);
    assert_eq!(column(&world.mcp.calls(), "name"), ["look"]);
    let ledger = heir.balanced_ledger().await;
    assert_eq!((ledger.len(), ledger.iter().filter(|entry| entry["estimated"] == true).count()), (3, 1));
    assert!(heir.metrics().await.contains(RECOVERED));
}

#[tokio::test]
async fn another_replica_takes_over_after_a_kill() {
    another_replica_takes_over(Signal::KILL, "kill").await;
}

#[tokio::test]
async fn another_replica_takes_over_after_a_stall() {
    another_replica_takes_over(Signal::STOP, "stall").await;
}

#[tokio::test]
async fn when_only_the_orchestrator_dies_the_run_gets_the_real_results() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    let book = |seat| json!({"hold": true, "say": seat});
    world.play([call("book", book("4A")).call("book", book("4B"))]);
    let mut run = mesh.start("go").await;
    world.mcp.until_called(2).await;

    // One booking ends while the run has no owner, and the other outlasts every lease.
    mesh.role("orchestrator").kill();
    world.mcp.release();
    mesh.role("orchestrator").respawn();
    run.until("tool_result").await;
    world.mcp.release();

    assert_eq!((run.complete().await.results(), world.mcp.count()), (vec!["ok"; 2], 2));
    assert_eq!(Vec::from_iter(world.last_request().results().iter().map(|result| &result.text)), ["4A", "4B"]);
}

#[tokio::test]
async fn when_the_tools_service_dies_a_booking_is_unknown_and_a_lookup_is_repeated() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    world.play([call("book", json!({"hold": true})).call("look", json!({"hold": true}))]);
    let run = mesh.start("go").await;
    world.mcp.until_called(2).await;
    mesh.role("tools").respawn();
    world.mcp.until_called(3).await;
    world.mcp.release();

    let run = run.complete().await;
    assert_eq!(Vec::from_iter(world.last_request().results().iter().map(|result| result.is_error)), [true, false]);
    assert!(run.results().contains(&"unknown"));
    assert_eq!(column(&world.mcp.calls()[2..], "name"), ["look"]);
    assert_eq!(column(&mesh.list("/v1/calls?status=unknown").await, "run_id"), [run.run_id()]);
}

#[tokio::test]
async fn sigterm_hands_runs_over_at_once_and_lets_a_booking_finish() {
    let world = World::postgres().await;
    let (mut leaver, heir) = tokio::join!(world.up(), world.up());
    world.play([call("book", json!({"hold": true})), endless("old")]);
    let booking = leaver.start("book").await;
    world.mcp.until_called(1).await;
    let mut talking = leaver.start("talk").await;
    talking.until("text").await;

    leaver.signal(Signal::TERM);
    assert_eq!(heir.resume(talking).await.complete().await.shown(), "Fine.");
    assert!(leaver.process.is_alive() && leaver.get("/readyz").await.status == 503);
    assert_eq!(leaver.submit("late").await.problem(), (503, "unavailable"));
    world.mcp.release();
    assert_eq!(leaver.process.exit().await.code(), Some(0));

    assert_eq!((heir.resume(booking).await.complete().await.results(), world.mcp.count()), (vec!["ok"], 1));
    let metrics = heir.metrics().await;
    let recovered = metrics.lines().find_map(|line| line.strip_prefix("caravan_runs_recovered_total "));
    assert_eq!(recovered.unwrap_or("0"), "0", "a lease had to lapse");
    heir.balanced_ledger().await;
}

#[tokio::test]
async fn one_process_on_sqlite_resumes_its_runs_as_it_starts() {
    let world = World::sqlite().await;
    let mut caravan = world.up().await;
    world.play([call("book", json!({"hold": true})), endless("old")]);
    let booking = caravan.start("book").await;
    world.mcp.until_called(1).await;
    let mut talking = caravan.agent("gpt").start("talk").await;
    talking.until("text").await;
    let queued = caravan.start(talking.then("next")).await;

    caravan.restart().await;
    for run in [talking, queued] {
        assert_eq!(caravan.resume(run).await.complete().await.shown(), "Fine.");
    }
    let booking = caravan.resume(booking).await.complete().await;
    assert_eq!((booking.results(), world.mcp.count()), (vec!["unknown"], 1));
    caravan.ask(booking.then("hi")).await;
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn a_run_that_loses_owner_after_owner_fails_and_its_conversation_goes_on() {
    let world = World::sqlite().await;
    let mut caravan = world.up().await;
    world.model.set_script(|_| endless("again"));
    let run = caravan.start("go").await;
    for attempt in 1..=6 {
        world.until_asked(attempt).await;
        caravan.restart().await;
    }
    let run = caravan.resume(run).await.finish().await;
    assert_eq!((run.ending().as_str(), world.model.requests().len()), ("failed: crash_loop", 6));
    world.play([]);
    caravan.ask(run.then("hi")).await;
    caravan.balanced_ledger().await;
}
