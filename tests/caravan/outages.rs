//! While a service or the database is away, new requests are refused and accepted runs wait.

use crate::harness::*;

/// A run with a booking in flight, whose next steps need every service.
async fn booking(world: &World, caravan: &Client) -> Stream {
    let sent = world.mcp.count();
    world.play([call("book", json!({"hold": true})), call("book", json!({}))]);
    let run = caravan.start("go").await;
    world.mcp.until_called(sent + 1).await;
    run
}

/// The refusal must come from seeing the outage, not from waiting out a deadline.
async fn is_refused(caravan: &Client) {
    until("unreadiness", async || !caravan.is_ready().await).await;
    // A remembered key can let a run in for a moment without billing, so an unseen key is tried first.
    let newcomer = Client::new(&caravan.url, "a-key-that-only-billing-could-know");
    let asked_at = std::time::Instant::now();
    let answer = match newcomer.submit("more").await {
        answer if answer.status == 401 => caravan.submit("more").await,
        answer => answer,
    };
    assert_eq!(answer.problem(), (503, "unavailable"));
    println!("Refused in {:.0?}: {}", asked_at.elapsed(), answer.body["detail"]);
    assert_eq!(caravan.get("/healthz").await.status, 200);
}

#[tokio::test]
async fn runs_wait_for_billing_and_for_conversations() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    for role in ["billing", "conversations"] {
        let (run, asked) = (booking(&world, &mesh).await, world.model.requests().len());
        mesh.role(role).kill();
        world.mcp.release();
        is_refused(&mesh).await;
        assert_eq!(world.model.requests().len(), asked, "the model was asked without {role}");
        mesh.role(role).respawn();
        assert_eq!(run.complete().await.results(), ["ok"; 2]);
        mesh.ready().await;
    }
    assert_eq!((world.mcp.count(), mesh.balanced_ledger().await.len()), (4, 6));
}

#[tokio::test]
async fn runs_wait_for_tools_and_go_on_without_a_gateway() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    world.play([call("pay", json!({}))]);
    let mut run = mesh.start("go").await;
    run.until("approval").await;
    mesh.role("tools").kill();
    mesh.decide(&run, true).await.ok();
    is_refused(&mesh).await;

    mesh.role("gateway").kill();
    mesh.role("tools").respawn();
    world.until_asked(2).await;
    mesh.role("gateway").restart().await;
    assert_eq!((mesh.resume(run).await.complete().await.results(), world.mcp.count()), (vec!["ok"], 1));

    mesh.role("orchestrator").kill();
    is_refused(&mesh).await;
}

#[tokio::test]
async fn a_database_crash_that_outlasts_every_lease_moves_no_run_and_loses_no_result() {
    let mut world = World::sqlite().await;
    let mut database = Postgres::create().await;
    world.set("DATABASE_URL", database.url());
    let (owner, other) = tokio::join!(world.up(), world.up());
    let run = booking(&world, &owner).await;

    database.crash().await;
    world.mcp.release();
    let lapse = tokio::time::sleep(Duration::from_secs(6));
    tokio::join!(is_refused(&owner), is_refused(&other), lapse);
    assert_eq!(world.model.requests().len(), 1);
    database.start().await;

    assert_eq!((run.complete().await.results(), world.mcp.count()), (vec!["ok"; 2], 2));
    until("the other replica", async || other.get("/v1/runs").await.status == 200).await;
    assert!(owner.balanced_ledger().await.iter().all(|entry| entry["estimated"] == false));
    assert!(other.metrics().await.contains("caravan_runs_recovered_total 0"));
}

#[tokio::test]
async fn a_dead_mcp_server_costs_only_its_own_tools() {
    let world = World::sqlite().await;
    let nobody = Port::reserve();
    let servers =
        json!({"shop": {"type": "http", "url": world.mcp.url}, "gone": {"type": "http", "url": nobody.url()}});
    world.write(".mcp.json", json!({"mcpServers": servers}));
    let caravan = world.up().await;
    world.play([call("look", json!({}))]);
    assert_eq!(caravan.ask("go").await.results(), ["ok"]);
    let tools = caravan.get("/v1/tools").await.ok();
    assert_eq!(column(tools["servers"].as_array().unwrap(), "state"), ["down", "ready"]);
}
