//! What a run may take and cost: a user's rate limits, a fair share of a replica, priced tools and budget warnings.

use crate::harness::*;

#[tokio::test]
async fn one_tenant_that_fills_a_replica_does_not_shut_another_out() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_runs_in_flight = 2\n");
    let caravan = world.up().await;
    let quiet = caravan.member(&caravan.tenant(None).await, "ann", "user").await;
    world.play([endless("a"), endless("b")]);
    let _busy = [caravan.start("one").await, caravan.start("two").await];
    world.until_asked(2).await;
    assert_eq!(caravan.submit("three").await.problem(), (503, "overloaded"));
    quiet.ask("hi").await;
}

#[tokio::test]
async fn a_priced_tool_is_charged_once_for_each_call_that_ran() {
    let world = World::sqlite().await;
    world.configure("[tool_prices]\nmcp__shop__pay = 0.25\nmcp__shop__book = 10\n");
    let mut caravan = world.up().await;
    let mut runs = Vec::new();
    for approve in [true, false] {
        world.play([call("pay", json!({})).call("book", json!({})).call("look", json!({}))]);
        let mut run = caravan.start("go").await;
        run.until("approval").await;
        caravan.balanced_ledger().await;
        caravan.restart().await;
        caravan.decide(&run, approve).await.ok();
        runs.push(caravan.resume(run).await.complete().await);
    }
    // `book` costs more than a run may.
    assert!(!column(&world.mcp.calls(), "name").contains(&"book"));
    assert_eq!(Vec::from_iter(runs.iter().map(|run| nanos(&run.done()["cost_usd"]) / 250_000_000)), [1, 0]);
    let ledger = caravan.balanced_ledger().await;
    assert_eq!(ledger.iter().filter(|entry| entry["tool"] == "mcp__shop__pay").count(), 1);
}

#[tokio::test]
async fn the_run_that_passes_four_fifths_of_a_budget_says_so() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let ann = caravan.member(&caravan.tenant(Some("1")).await, "ann", "user").await;
    world.model.set_script(|_| Reply::say("Long.").usage(Bill { output: 9000, ..Bill::default() }));
    let mut warnings = Vec::new();
    for _ in 0..10 {
        warnings.push(ann.ask("go").await.of("budget_warning").into_iter().cloned().collect::<Vec<_>>());
    }
    assert_eq!(warnings.remove(8), [json!({"type": "budget_warning", "budget": "tenant", "kind": "credit"})]);
    assert!(warnings.iter().all(Vec::is_empty));
}

#[tokio::test]
async fn a_users_limits_on_runs_hold_across_replicas() {
    let world = World::postgres().await;
    let replicas = futures::future::join_all([world.up(), world.up()]).await;
    let ann = replicas[0].member("default", "ann", "user").await;
    let limits = json!({"runs_per_minute": 2, "runs_at_once": 1});
    replicas[0].send(replicas[0].request(reqwest::Method::PUT, "/v1/users/ann/limits").json(&limits)).await.ok();
    world.play([endless("Well")]);
    let run = ann.start("one").await;
    world.until_asked(1).await;
    assert_eq!(ann.at(&replicas[1]).submit("two").await.problem(), (429, "too_many_runs"));
    ann.cancel(&run).await;
    run.finish().await;
    ann.at(&replicas[1]).ask("two").await;
    let refused = ann.submit("three").await;
    assert!(refused.problem() == (429, "rate_limited") && refused.headers.contains_key("retry-after"));
    replicas[1].ask("Others are not held up.").await;
}
