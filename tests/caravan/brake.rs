//! `caravan admin pause` and `resume`, given to one replica and obeyed by another.

use crate::harness::*;

async fn admin(world: &World, caravan: &Client, args: &[&str]) -> String {
    let (status, output, errors) = world.caravan(&[&["admin", "--url", &caravan.url], args].concat()).await;
    assert_eq!(status, 0, "{errors}");
    output
}

async fn until_refused(caravan: &Client) {
    until("the pause", async || caravan.submit("go").await.status != 202).await;
    assert_eq!(caravan.submit("go").await.problem(), (503, "paused"));
}

#[tokio::test]
async fn a_pause_covers_its_scope_and_no_more() {
    let mut world = World::postgres().await;
    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    let (first, second) = tokio::join!(world.up(), world.up());
    let tenant = second.tenant(None).await;
    let people =
        [second.member(&tenant, "ann", "user").await, second.member(&tenant, "bob", "user").await, second.clone()];
    let scopes = [&["--tenant", &tenant, "--user", "ann"][..], &["--tenant", &tenant], &["--everything"]];
    for (last_covered, scope) in scopes.into_iter().enumerate() {
        assert!(admin(&world, &first, &[&["pause", "--reason", "a drill"], scope].concat()).await.contains("a drill"));
        let (covered, free) = people.split_at(last_covered + 1);
        for person in covered {
            until_refused(person).await;
        }
        for person in free {
            person.ask("go").await;
        }
        admin(&world, &first, &[&["resume"], scope].concat()).await;
        until("the pause to lift", async || people[0].submit("go").await.status == 202).await;
    }
}

#[tokio::test]
async fn a_paused_tool_is_denied_and_a_paused_run_waits() {
    let mut world = World::postgres().await;
    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    let (first, second) = tokio::join!(world.up(), world.up());
    world.model.set_script(|request| match request.said().as_str() {
        "book" => call("book", json!({})).call("look", json!({})),
        "wait" => call("look", json!({"hold": true})),
        _ => Reply::say("Fine."),
    });

    admin(&world, &first, &["pause", "--tool", "mcp__shop__book"]).await;
    until("the pause", async || second.ask("book").await.results().contains(&"denied")).await;
    let sent = world.mcp.count();
    second.ask("book").await;
    assert_eq!(column(&world.mcp.calls()[sent..], "name"), ["look"]);
    assert!(admin(&world, &first, &["calls", "--status", "denied"]).await.contains("blocked"));
    admin(&world, &first, &["resume", "--tool", "mcp__shop__book"]).await;
    until("the pause to lift", async || second.ask("book").await.results() == ["ok"; 2]).await;

    let sent = world.mcp.count();
    let mut run = second.start("wait").await;
    world.mcp.until_called(sent + 1).await;
    admin(&world, &first, &["pause", "--everything"]).await;
    until_refused(&second).await;
    world.mcp.release();
    run.until("tool_result").await;
    assert!(admin(&world, &first, &["runs", "--status", "running"]).await.contains(&run.run_id()));
    assert_eq!(world.model.requests().iter().filter(|request| request.user_texts() == ["wait"]).count(), 1);
    admin(&world, &first, &["resume", "--everything"]).await;
    run.complete().await;
}
