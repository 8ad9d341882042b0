//! A backup of a busy Caravan comes back whole, and none of its runs moves until a person says so.

use crate::harness::*;
use caravan_chassis::db::testing::new_postgres_database;
use caravan_proto::conversations::chat_service_client::ChatServiceClient;
use caravan_proto::conversations::{AddChatWorkRequest, ChatWork, TakeChatWorkRequest};
use std::fs;

/// With the client programs of the server that the tests use.
async fn on_postgres() -> World {
    let mut world = World::postgres().await;
    world.set("PATH", std::env::var("CARAVAN_TEST_POSTGRES_BIN").unwrap());
    world
}

/// Leaves the world with empty storage of the same kind.
async fn lose_the_data(world: &mut World) {
    match world.env.contains_key("DATABASE_URL") {
        true => world.set("DATABASE_URL", new_postgres_database().await),
        false => world.set("CARAVAN_DATA_DIR", "elsewhere"),
    }
}

async fn succeed(world: &World, args: &[&str]) -> String {
    let (status, output, errors) = world.caravan(args).await;
    assert_eq!(status, 0, "{args:?}: {errors}");
    output
}

async fn refusal(world: &World, args: &[&str]) -> String {
    let (status, _, errors) = world.caravan(args).await;
    assert_eq!(status, 1, "{args:?}: {errors}");
    errors
}

async fn admin(world: &mut World, caravan: &Node, args: &[&str]) -> Value {
    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    let output = succeed(world, &[&["admin", "--json", "--url", &caravan.url], args].concat()).await;
    serde_json::from_str::<Value>(&output).unwrap()["items"].take()
}

async fn nothing_is_booked_twice(mut world: World) {
    let mut caravan = world.up().await;
    world.play([Reply::say("Noted \u{0}."), call("pay", json!({})), call("pay", json!({})), endless("Let me think")]);
    let finished = caravan.ask("Remember this").await;
    let mut paid_later = caravan.start("Pay A").await;
    paid_later.until("approval").await;
    let mut never_paid = caravan.start("Pay B").await;
    never_paid.until("approval").await;
    let mut streaming = caravan.start("Think").await;
    streaming.until("text").await;
    let queued = caravan.start(streaming.then("And then")).await;
    let transcript = caravan.messages(&finished).await;
    let (mesh, door) = (Client::new(&caravan.url, &world.env["CARAVAN_MESH_KEY"]), "a messenger".to_owned());
    let work = vec![ChatWork { id: "1".into(), chat_id: "1".into(), state: b"Pay C".into(), ..Default::default() }];
    let unread = mesh.signed(AddChatWorkRequest { door: door.clone(), work });
    ChatServiceClient::new(caravan.channel().await).add_chat_work(unread).await.unwrap();
    succeed(&world, &["backup", "nightly"]).await;

    // The backup knows nothing of this.
    caravan.decide(&paid_later, true).await.ok();
    caravan.until_status(&paid_later.run_id(), "completed").await;
    caravan.kill();
    lose_the_data(&mut world).await;
    let report = succeed(&world, &["restore", "nightly"]).await;
    assert!(report.contains("estimate: 1.") && report.contains("review: 4."), "{report}");

    let (caravan, asked) = (world.up().await, world.model.requests().len());
    assert_eq!(caravan.messages(&finished).await, transcript);
    let take = mesh.signed(TakeChatWorkRequest { door, holder: "a gateway".into(), again: true });
    let taken = ChatServiceClient::new(caravan.channel().await).take_chat_work(take).await.unwrap().into_inner();
    assert!(taken.is_holder && taken.work.is_empty(), "{taken:?}");
    assert_eq!(caravan.get("/v1/billing/balance").await.ok()["held_usd"], "0.00");
    assert_eq!(caravan.decide(&paid_later, true).await.problem(), (409, "held_for_review"));
    let held = [&paid_later, &never_paid, &streaming, &queued].map(Stream::run_id);
    let listed = admin(&mut world, &caravan, &["held"]).await;
    assert_eq!(column(listed.as_array().unwrap(), "id"), held);
    assert_eq!(column(listed.as_array().unwrap(), "reason"), ["restored"; 4]);
    let (tenant, path) = (caravan.tenant(None).await, format!("/v1/held-runs/{}", held[0]));
    let (user, stranger) =
        (caravan.member("default", "bo", "user").await, caravan.member(&tenant, "al", "staff").await);
    assert_eq!(user.post(&path, json!({"release": true})).await.problem().0, 403);
    assert_eq!(stranger.post(&path, json!({"release": true})).await.problem().0, 404);
    assert_eq!(stranger.post(&path, json!({"release": true, "tenant_id": "default"})).await.problem().0, 403);

    // That this run is claimed shows that the others could have been.
    admin(&mut world, &caravan, &["held", "release", &held[2]]).await;
    caravan.until_status(&held[2], "completed").await;
    assert_eq!(world.model.requests().len(), asked + 1);
    assert_eq!(caravan.get_run(&held[3]).await["status"], "waiting");

    admin(&mut world, &caravan, &["held", "release", &held[1]]).await;
    caravan.decide(&never_paid, true).await.ok();
    caravan.until_status(&held[1], "completed").await;
    admin(&mut world, &caravan, &["held", "cancel", "--all"]).await;
    let cancelled = caravan.watch(&held[0]).await.finish().await;
    assert_eq!((cancelled.ending().as_str(), cancelled.results()), ("cancelled", vec!["unknown"]));
    assert_eq!(column(&caravan.list("/v1/calls?status=unknown").await, "run_id"), [&held[0]]);
    caravan.until_status(&held[3], "cancelled").await;
    assert_eq!(world.mcp.count(), 2, "one payment for each run");

    assert!(caravan.list("/v1/held-runs").await.is_empty());
    caravan.ask(queued.then("Still there?")).await;
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn after_a_restore_of_sqlite_nothing_is_booked_twice() {
    nothing_is_booked_twice(World::sqlite().await).await;
}

#[tokio::test]
async fn after_a_restore_of_postgres_nothing_is_booked_twice() {
    nothing_is_booked_twice(on_postgres().await).await;
}

#[tokio::test]
async fn a_snapshot_is_marked_in_place_and_sub_agents_follow_their_parents_review() {
    let mut world = World::postgres().await;
    let mut caravan = world.up().await;
    let mut runs = Vec::new();
    for _ in 0..2 {
        world.play([call("Agent", json!({"subagent_type": "gpt", "prompt": "Pay"})), call("pay", json!({}))]);
        runs.push(caravan.start("Delegate").await);
        runs.last_mut().unwrap().until("approval").await;
    }
    caravan.kill();
    assert!(succeed(&world, &["restore", "--in-place"]).await.contains("review: 2."));
    caravan.restart().await;
    assert!(caravan.metrics().await.contains(r#"caravan_runs{state="held"} 4"#));

    // A user's new message displaces a held run, as it does any that waits.
    caravan.ask(runs[0].then("Never mind")).await;
    assert_eq!(caravan.watch(&runs[0].run_id()).await.finish().await.results(), ["unknown"]);
    admin(&mut world, &caravan, &["held", "release", &runs[1].run_id()]).await;
    caravan.decide(&runs[1], true).await.ok();
    caravan.until_status(&runs[1].run_id(), "completed").await;
    assert_eq!(world.mcp.count(), 1);
    assert!(caravan.metrics().await.contains(r#"caravan_runs{state="held"} 0"#));
}

#[tokio::test]
async fn a_restore_overwrites_nothing_and_a_damaged_backup_leaves_nothing() {
    for (file, occupied) in [("billing.sqlite", "move the old database away"), ("postgres.dump", "create a new one")] {
        let mut world = if file.ends_with("sqlite") { World::sqlite().await } else { on_postgres().await };
        assert!(refusal(&world, &["restore", "--in-place"]).await.contains("holds nothing"));
        succeed(&world, &["migrate"]).await;
        succeed(&world, &["backup", "nightly"]).await;
        assert!(refusal(&world, &["backup", "nightly"]).await.contains("exists"));
        assert!(refusal(&world, &["restore", "nightly"]).await.contains(occupied));

        lose_the_data(&mut world).await;
        let file = world.folder().join("nightly").join(file);
        let whole = fs::read(&file).unwrap();
        for damaged in [&whole[..whole.len() - 1], &[&whole[..whole.len() - 1], b"?"].concat()] {
            fs::write(&file, damaged).unwrap();
            assert!(refusal(&world, &["restore", "nightly"]).await.contains("damaged"));
        }
        fs::write(&file, whole).unwrap();
        succeed(&world, &["restore", "nightly"]).await;
    }
}
