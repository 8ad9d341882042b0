//! A user can take all of their data out, and erasing it leaves nothing but amounts and bare audit lines.

use crate::harness::*;
use reqwest::Method;

const SECRET: &str = "Zanzibar";

async fn delete(client: &Client, path: &str) -> Answer {
    client.send(client.request(Method::DELETE, path)).await
}

async fn until_erased(client: &Client, user: &str) {
    until("the erasure", async || client.get(&format!("/v1/users/{user}/erasure")).await.body["done"] == true).await;
}

/// A finished run that leaves the secret everywhere that a run can, and a share of it.
async fn leave_traces(world: &World, user: &Client) -> (Stream, String) {
    let long = json!({"city": SECRET, "say": SECRET, "times": 30_000});
    let task = json!({"subagent_type": "gpt", "prompt": SECRET});
    world.play([
        call("look", json!({"artifact": {"note": SECRET}})).call("look", long.clone()),
        call("Agent", task),
        call("book", long),
        Reply::say(SECRET),
        Reply::say(SECRET),
    ]);
    let upload = user.request(Method::POST, "/v1/attachments?name=notes.txt").body(format!("{SECRET}\n"));
    let file = user.send(upload).await.ok()["id"].take();
    let run = user.ask(json!({"input": SECRET, "attachments": [file], "metadata": {"note": SECRET}})).await;
    let share = user.post(&format!("/v1/conversations/{}/shares", run.conversation_id()), json!({})).await.ok();
    assert_eq!(user.list(&format!("/v1/conversations?q={SECRET}")).await.len(), 1);
    (run, format!("/v1/shares/{}", text(&share["slug"])))
}

fn files_with_the_secret(world: &World) -> Vec<String> {
    let files = std::fs::read_dir(world.folder().join("data")).unwrap().map(|entry| entry.unwrap().path());
    let has_it = |bytes: Vec<u8>| bytes.windows(SECRET.len()).any(|part| part.eq_ignore_ascii_case(SECRET.as_bytes()));
    let found = files.filter(|path| std::fs::read(path).is_ok_and(has_it));
    found.map(|path| path.file_name().unwrap().to_string_lossy().into_owned()).collect()
}

#[tokio::test]
async fn an_erased_conversation_leaves_sqlites_files_and_the_books_stay_true() {
    let world = World::sqlite().await;
    let caravan = world.up_with(&["--project", "project", "--data-dir", "data"]).await;
    let kept = caravan.ask(json!({"input": "Keep this", "metadata": {"note": "kept"}})).await;
    let (run, share) = leave_traces(&world, &caravan).await;
    let spent = caravan.get("/v1/billing/balance").await.ok();
    for service in ["conversations", "tools", "billing"] {
        assert!(files_with_the_secret(&world).iter().any(|name| name.starts_with(service)), "{service}");
    }

    let conversation = format!("/v1/conversations/{}", run.conversation_id());
    delete(&caravan, &conversation).await.ok();
    for path in [&conversation, &share, &format!("/v1/runs/{}", run.run_id())] {
        assert_eq!(caravan.get(path).await.status, 404, "{path}");
    }
    assert_eq!(column(&caravan.list("/v1/runs").await, "id"), [kept.run_id()]);
    assert!(caravan.list(&format!("/v1/conversations?q={SECRET}")).await.is_empty());

    until_erased(&caravan, "admin").await;
    assert_eq!(files_with_the_secret(&world), [""; 0]);
    assert_eq!(caravan.get("/v1/billing/balance").await.ok(), spent);
    assert_eq!(caravan.list("/v1/billing/ledger/verify").await[0]["problems"], json!([]));
    assert_eq!(caravan.list("/v1/billing/ledger").await.last().unwrap()["metadata"]["note"], "kept");
    let calls = caravan.list("/v1/calls").await;
    assert_eq!((column(&calls, "status"), &calls[0]["input"]), (vec!["ok"], &json!({})));
    assert_eq!(caravan.messages(&kept).await.len(), 2);
}

#[tokio::test]
async fn erasing_waits_for_a_booking_in_flight_and_cancels_what_is_queued() {
    let world = World::postgres().await;
    let caravan = world.up().await;
    world.play([
        call("Agent", json!({"subagent_type": "gpt", "prompt": "Go"})),
        call("book", json!({"hold": true, "say": SECRET})),
    ]);
    let run = caravan.start("Book it").await;
    world.mcp.until_called(1).await;
    let again = run.then("And then");
    caravan.submit(again.clone()).await.ok();

    delete(&caravan, &format!("/v1/conversations/{}", run.conversation_id())).await.ok();
    assert_eq!(caravan.submit(again).await.status, 404);
    assert_eq!(run.finish().await.done()["status"], "cancelled");
    assert_eq!(caravan.get("/v1/users/admin/erasure").await.ok()["conversations_left"], 1);
    world.mcp.release();
    until_erased(&caravan, "admin").await;

    let calls = caravan.list("/v1/calls").await;
    assert_eq!((column(&calls, "status"), column(&calls, "text")), (vec!["ok"], vec!["[erased]"]));
    assert_eq!((world.mcp.count(), world.model.requests().len()), (1, 2));
    assert_eq!(nanos(&caravan.get("/v1/billing/balance").await.ok()["held_usd"]), 0);
}

#[tokio::test]
async fn an_erasure_outlasts_the_death_of_the_roles_that_do_it() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    let caravan = Client::clone(&mesh);
    leave_traces(&world, &caravan).await;
    mesh.role("tools").kill();
    assert_eq!(delete(&caravan, "/v1/users/admin/data").await.ok()["done"], false);
    mesh.role("conversations").kill();
    for role in ["conversations", "tools"] {
        mesh.role(role).respawn();
    }
    mesh.ready().await;
    until_erased(&caravan, "admin").await;
    for path in ["/v1/calls", "/v1/billing/ledger", "/v1/runs", "/v1/conversations", "/v1/shares"] {
        assert!(!json!(caravan.list(path).await).to_string().contains(SECRET), "{path}");
    }
}

#[tokio::test]
async fn the_operator_exports_and_erases_one_user_from_the_terminal() {
    let mut world = World::sqlite().await;
    let caravan = world.up_with(&["--project", "project", "--data-dir", "data"]).await;
    let tenant = caravan.tenant(None).await;
    let (ann, bob) = (caravan.member(&tenant, "ann", "user").await, caravan.member(&tenant, "bob", "user").await);
    let bobs = bob.ask("Bob's own").await;
    leave_traces(&world, &ann).await;
    ann.send(ann.request(Method::POST, "/v1/attachments?name=unsent.txt").body(SECRET)).await.ok();
    let backend = caravan.member(&tenant, "backend", "service").await;
    for (asker, status) in [(&bob, 404), (&backend.header("caravan-user", "bob"), 404), (&backend, 200), (&ann, 200)] {
        assert_eq!(asker.get("/v1/users/ann/data").await.status, status);
    }
    assert_eq!(delete(&bob, "/v1/users/ann/data").await.status, 404);

    world.set("CARAVAN_URL", caravan.url.clone());
    world.set("CARAVAN_API_KEY", ADMIN_KEY);
    let admin = async |args: &[&str]| {
        world.caravan(&[&["admin", "data"], args, &["--tenant", &tenant, "--json"]].concat()).await
    };
    let (status, _, errors) = admin(&["export", "ann", "ann.jsonl"]).await;
    assert_eq!(status, 0, "{errors}");
    let file = std::fs::read_to_string(world.folder().join("ann.jsonl")).unwrap();
    let records = Vec::from_iter(file.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let of = |kind| Vec::from_iter(records.iter().filter_map(|record| record.get(kind)));
    let kinds = ["user", "conversation", "message", "file", "run", "share", "ledger_entry"];
    assert_eq!(kinds.map(|kind| of(kind).len()), [1, 1, 7 + 4, 3, 2, 1, 5]);
    assert_eq!(column(of("file"), "base64")[0], "WmFuemliYXIK");
    assert_eq!(records.last().unwrap()["records"], records.len() - 1);
    assert!(file.contains("\"artifact\"") && !file.contains("Bob") && !file.contains("provider_cost"));

    assert_eq!(admin(&["erase", "anne", "--yes"]).await.0, 1);
    let (_, erased, _) = admin(&["erase", "ann", "--yes"]).await;
    assert_eq!(serde_json::from_str::<Value>(&erased).unwrap()["done"], true);
    assert_eq!(files_with_the_secret(&world), [""; 0]);
    assert_eq!(bob.messages(&bobs).await.len(), 2);
    ann.ask("I am back").await;
}
