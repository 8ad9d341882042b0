//! What people do with a stored conversation: fork it, search it, share it, and read its artifacts and timelines.

use crate::harness::*;
use reqwest::Method;

fn path(run: &Stream, rest: &str) -> String {
    format!("/v1/conversations/{}{rest}", run.conversation_id())
}

async fn on_both_databases(test: impl AsyncFn(&World, &Client)) {
    for is_postgres in [false, true] {
        let world = if is_postgres { World::postgres().await } else { World::sqlite().await };
        test(&world, &*world.up().await).await;
    }
}

#[tokio::test]
async fn a_fork_repeats_no_call_outlives_its_original_and_can_resend_files() {
    on_both_databases(async |world, caravan| {
        let mut files = Vec::new();
        for (name, data) in [("notes.txt", &b"Window seat\n"[..]), ("map.png", b"\x89PNG\r\n\x1a\nPIXELS")] {
            let upload = caravan.request(Method::POST, &format!("/v1/attachments?name={name}")).body(data);
            files.push(caravan.send(upload).await.ok()["id"].take());
        }
        world.play([call("book", json!({})), Reply::say("Booked.")]);
        let run = caravan.ask(json!({"input": "Book it", "attachments": [files[1]]})).await;
        caravan.ask(json!({"input": "Second", "attachments": files, "conversation_id": run.conversation_id()})).await;
        let messages = caravan.messages(&run).await;
        let fork_before = async |index: usize| {
            caravan.post(&path(&run, "/fork"), json!({"before_message_id": messages[index]["id"]})).await
        };
        assert_eq!(fork_before(3).await.problem(), (400, "invalid_argument"));
        let (empty, fork) = (fork_before(0).await.ok(), fork_before(4).await.ok());
        let again = caravan
            .post(&path(&run, &format!("/messages/{}/attachments", text(&messages[4]["id"]))), json!({}))
            .await
            .ok();
        caravan.send(caravan.request(Method::DELETE, &path(&run, ""))).await.ok();
        until("the erasure", async || caravan.get("/v1/users/admin/erasure").await.ok()["done"] == true).await;

        let attachments = column(again["items"].as_array().unwrap(), "id");
        let edited =
            caravan.ask(json!({"input": "Edited", "attachments": attachments, "conversation_id": fork["id"]})).await;
        let copied = caravan.messages(&edited).await;
        assert_eq!(column(&copied, "text"), ["Book it", "", "Done.", "Booked.", "Edited", "Fine."]);
        assert_eq!((&copied[4]["attachments"], &copied[0]["run_id"]), (&messages[4]["attachments"], &json!("")));
        assert_eq!(caravan.get(&path(&edited, "/messages/msg_0/attachments/0")).await.status, 200);
        assert_eq!(world.mcp.count(), 1);

        let fresh = caravan.ask(json!({"input": "Afresh", "conversation_id": empty["id"]})).await;
        assert_eq!(caravan.get(&path(&fresh, "")).await.ok()["title"], "Afresh");
    })
    .await;
}

#[tokio::test]
async fn regenerating_cannot_repeat_an_unknown_booking_unseen() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("book", json!({"crash": true})), Reply::say("Unsure."), call("book", json!({}))]);
    let run = caravan.ask("Book it").await;
    assert_eq!(run.of("tool_result")[0]["status"], "unknown");
    let fork = caravan.post(&path(&run, "/fork"), json!({"before_message_id": "msg_0"})).await.ok();
    caravan.start(json!({"input": "Book it", "conversation_id": fork["id"]})).await.until("approval").await;
    assert_eq!(world.mcp.count(), 1);
}

#[tokio::test]
async fn search_finds_what_was_just_said_and_only_the_callers_own() {
    on_both_databases(async |world, caravan| {
        let bob = caravan.member("default", "bob", "user").await;
        let found = async |client: &Client, q: &str| {
            let page = client.send(client.request(Method::GET, "/v1/conversations").query(&[("q", q)])).await.ok();
            column(page["items"].as_array().unwrap(), "title").join("|")
        };
        world.play([call("look", json!({"say": "payload"})), Reply::say("京都のホテル, Zürich")]);
        let first = caravan.ask("Летим в Москву").await;
        caravan.ask("Москва и Рим").await;
        bob.ask("Москва Боба").await;
        for (q, titles) in [
            ("москва", "Москва и Рим|Летим в Москву"),
            ("京都 zurich", "Летим в Москву"),
            ("рим zurich", ""),
            ("payload", ""),
            ("боба", ""),
            ("\" OR * ' & !\0%", ""),
        ] {
            assert_eq!(found(caravan, q).await, titles, "{q}");
        }
        assert_eq!(found(&bob, "москва").await, "Москва Боба");
        assert_eq!(caravan.get("/v1/conversations?user=bob&q=a").await.status, 403);

        world.play([call("pay", json!({})), Reply::say("Osaka")]);
        let mut waiting = caravan.start(first.then("Nara")).await;
        waiting.until("approval").await;
        assert_eq!(found(caravan, "nara").await, "Летим в Москву");
        caravan.decide(&waiting, true).await.ok();
        waiting.complete().await;
        assert_eq!(found(caravan, "osaka").await, "Летим в Москву");
        caravan.send(caravan.request(Method::PATCH, &path(&first, "")).json(&json!({"title": "Spring"}))).await.ok();
        assert_eq!(column(&caravan.list("/v1/conversations").await, "title"), ["Spring", "Москва и Рим"]);
        assert_eq!(found(caravan, "spring").await, "Spring");
    })
    .await;
}

#[tokio::test]
async fn a_share_is_a_fixed_public_snapshot_without_personal_details() {
    on_both_databases(async |world, caravan| {
        let plan =
            |title| json!({"title": title, "events": [{"title": "Tea", "start": "2031-05-10", "end": "2031-05-10"}]});
        world.play([
            Reply::say("Kyoto is lovely."),
            call("Agent", json!({"subagent_type": "gpt", "prompt": "Book."})),
            call("book", json!({"name": "Ann Lee"})),
            Reply::say("Done."),
            Reply::say("Booked."),
            call("look", json!({"say": "payload", "artifact": plan("Draft")})),
            call("look", json!({"artifact": plan("Kyoto for Ann")})),
            Reply::say("Enjoy, Ann."),
        ]);
        let run = caravan.ask("Where to?").await;
        let share = async |body| caravan.post(&path(&run, "/shares"), body).await;
        let early = share(json!({})).await.ok();
        assert_eq!(share(json!({"kind": "artifact"})).await.problem().1, "nothing_to_share");
        caravan.ask(run.then("Book for my wife")).await;
        caravan.ask(run.then("Plan it")).await;

        let stranger = Client::new(&caravan.url, "none");
        let public = |share: &Value| format!("/v1/shares/{}", text(&share["slug"]));
        let said = |snapshot: &Value| column(snapshot["messages"].as_array().unwrap(), "text").join("|");
        assert_eq!(early["url"], format!("{}/s/{}", caravan.url, text(&early["slug"])));
        assert_eq!(said(&stranger.get(&public(&early)).await.ok()), "Where to?|Kyoto is lovely.");
        let all = share(json!({"kind": "messages"})).await.ok()["snapshot"].take();
        assert_eq!(
            (said(&all).as_str(), &all["withheld_messages"]),
            ("Where to?|Kyoto is lovely.|Plan it|Enjoy, •••.", &json!(2))
        );
        let latest = share(json!({})).await.ok();
        assert_eq!(stranger.get(&public(&latest)).await.ok()["artifact"]["data"], plan("Kyoto for •••"));

        let first_page = caravan.get(&path(&run, "/artifacts?page_size=1")).await.ok();
        let older = caravan
            .get(&path(&run, &format!("/artifacts?page_token={}", text(&first_page["next_page_token"]))))
            .await
            .ok();
        assert_eq!((&older["items"][0]["artifact"]["data"], &older["next_page_token"]), (&plan("Draft"), &json!("")));
        for (reader, path, name) in [
            (&stranger, public(&latest) + "/calendar.ics", "Kyoto for •••"),
            (caravan, path(&run, "/calendar.ics"), "Kyoto for Ann"),
            (caravan, path(&run, &format!("/calendar.ics?artifact_id={}", text(&older["items"][0]["id"]))), "Draft"),
        ] {
            let file = reader.request(Method::GET, &path).send().await.unwrap().text().await.unwrap();
            assert!(file.contains(&format!("X-WR-CALNAME:{name}\r\n")) && file.contains("SUMMARY:Tea\r\n"), "{file}");
        }

        caravan.send(caravan.request(Method::DELETE, &public(&latest))).await.ok();
        assert_eq!(stranger.get(&public(&latest)).await.status, 404);
        assert_eq!(caravan.list(&format!("/v1/shares?conversation_id={}", run.conversation_id())).await.len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_timeline_accounts_for_the_whole_cost_of_a_run() {
    let world = World::sqlite().await;
    world.configure("[tool_prices]\nmcp__shop__pay = \"0.25\"\n");
    let caravan = world.up().await;
    world.play([call("pay", json!({"delay_ms": 30})), call("Agent", json!({"subagent_type": "gpt", "prompt": "Go"}))]);
    let mut run = caravan.start("Pay").await;
    run.until("approval").await;
    let steps_of = async |run_id: &str| caravan.list(&format!("/v1/runs/{run_id}/steps")).await;
    assert_eq!(column(&steps_of(&run.run_id()).await, "status"), ["finished", "", ""]);
    caravan.decide(&run, true).await.ok();
    let run = run.complete().await;

    let mut steps = steps_of(&run.run_id()).await;
    let cost = |steps: &[Value]| steps.iter().filter_map(|step| step.get("cost_usd")).map(nanos).sum::<i64>();
    assert_eq!(cost(&steps), nanos(&run.of("done")[0]["cost_usd"]));
    assert_eq!(column(&steps, "kind"), ["model", "wait", "tool", "model", "sub_agent", "model"]);
    assert_eq!(column(&steps, "status"), ["finished", "approved", "ok", "finished", "ok", "finished"]);
    assert!(steps[2]["duration_ms"].as_i64() >= Some(30) && nanos(&steps[2]["cost_usd"]) == 250_000_000);
    let child = steps.remove(4);
    let own = steps_of(text(&child["child_run_id"])).await;
    assert_eq!((column(&own, "name"), cost(&own)), (vec!["test-gpt"], nanos(&child["cost_usd"])));
}

#[tokio::test]
async fn seeding_twice_gives_the_demo_its_trips_once_and_the_real_data_none() {
    let world = World::sqlite().await;
    let (status, _, errors) = world.caravan(&["seed"]).await;
    assert_eq!(status, 0, "{errors}");
    let demo = world.up_with(&["--demo"]).await;
    let ledger = demo.balanced_ledger().await;
    assert_eq!(world.caravan(&["seed"]).await.0, 0);
    assert_eq!(demo.balanced_ledger().await, ledger);
    assert_eq!(column(&demo.list("/v1/calls").await, "status"), ["ok", "ok"]);
    let trips = demo.list("/v1/conversations").await;
    assert_eq!(trips.len(), 3);
    for trip in trips {
        let path = format!("/v1/conversations/{}", text(&trip["id"]));
        let shared = demo.post(&format!("{path}/shares"), json!({})).await.ok()["snapshot"].take();
        assert_eq!(shared["artifact"], demo.list(&format!("{path}/artifacts")).await[0]["artifact"]);
        assert_eq!(demo.get(&format!("{path}/calendar.ics")).await.status, 200);
    }
    assert!(world.model.requests().is_empty() && world.up().await.list("/v1/runs").await.is_empty());
}
