//! The Telegram door, against a simulated Bot API that enforces Telegram's limits.

pub mod bot;

use crate::harness::*;
use bot::{Bot, link_token};
use caravan_sim::Telegram;

#[tokio::test]
async fn only_those_whom_the_operator_lets_in_get_a_run() {
    let mut world = World::sqlite().await;
    let bot = Bot::start(&mut world).await;
    world.configure("[users]\nsign_up_tenant = 'public'\n");
    world.write("agents/claude.md", "---\nname: claude\ndescription: An agent.\nroles: [user]\n---\nYou plan trips.\n");
    let mut caravan = world.up().await;
    caravan.post("/v1/admin/tenants", json!({"id": "public", "name": "Public", "budget_usd": "10"})).await.ok();
    let (ann, eve) = (bot.stranger(1), bot.stranger(2));
    eve.ask("Hello", "This bot is private").await;

    let token = link_token(&caravan, "ann", "user").await;
    ann.ask(&format!("/start {token}"), "signed in as ann").await;
    tokio::join!(eve.ask(&token, "has been used"), ann.ask("Hello", "Fine."));
    assert_eq!(column(&caravan.list("/v1/runs").await, "user"), ["ann"]);
    // What stands for the link in billing's table is no credential.
    assert_eq!(Client::new(&caravan.url, "door:telegram:1").get("/v1/me").await.status, 401);

    caravan.post("/v1/admin/end-sessions", json!({"tenant_id": "default", "user": "ann"})).await.ok();
    until("the logout", async || text(&ann.ask("/help", "").await["text"]).contains("This bot is private")).await;

    caravan.set("CARAVAN_TELEGRAM_OPEN", "1");
    caravan.restart().await;
    eve.ask("Hello", "Fine.").await;
    let balance = caravan.member("public", "door:telegram:2", "user").await.get("/v1/billing/balance").await.ok();
    assert!(nanos(&balance["spent_usd"]) > 0 && balance.to_string().contains("\"1.00\""), "{balance}");
}

#[tokio::test]
async fn a_long_answer_is_streamed_and_split_within_the_limits_and_stays_text() {
    let mut world = World::sqlite().await;
    let bot = Bot::start(&mut world).await;
    let caravan = world.up().await;
    let ann = bot.linked(&caravan, 1, "ann", "user").await;
    let long = format!("<b>*_[x](https://example.com)</b>\n{}\nThe end.", "🧳 слово ".repeat(900).trim());
    world.play([Reply::say(&long), endless("So far")]);
    bot.0.fail(&[429, 502]);
    ann.ask("Tell me", "The end.").await;
    let parts = &bot.0.messages(1)[1..];
    assert_eq!((parts.len(), column(parts, "text").join(" ")), (3, long));
    assert!(parts.iter().all(|it| it.get("parse_mode").is_none() && it["link_preview_options"]["is_disabled"] == true));

    ann.write("Go on");
    until("a draft", async || bot.0.drafts().contains(&"So far".to_owned())).await;
    assert_eq!(world.last_request().user_texts(), ["Tell me", "Go on"]);
    ann.ask("/stop", "So far").await;
    // Messages that come together are taken in order.
    for message in ["/new", "/agent GPT", "One", "Two"] {
        ann.write(message);
    }
    until("both answers", async || ann.count("Fine.") == 2).await;
    assert_eq!((world.last_request().model(), world.last_request().user_texts()), ("test-gpt", vec!["One", "Two"]));
}

#[tokio::test]
async fn a_crowd_is_answered_within_the_limits_and_a_flood_holds_up_nobody() {
    let mut world = World::sqlite().await;
    let bot = Bot::start(&mut world).await;
    let _caravan = world.up().await;
    let (flooder, crowd) = (bot.stranger(1), Vec::from_iter((2..72).map(|id| bot.stranger(id))));
    for _ in 0..50 {
        flooder.write("Hello");
    }
    futures::future::join_all(crowd.iter().map(|stranger| stranger.ask("Hello", "This bot is private"))).await;

    // The simulator does refuse what the bot has avoided.
    let careless = Telegram::start().await.unwrap();
    let (client, path) = (Client::new(careless.url(), "none"), format!("/bot{}/sendMessage", Telegram::TOKEN));
    let send = |text: String| client.post(&path, json!({"chat_id": 1, "text": text}));
    assert_eq!(send("🧳".repeat(2049)).await.status, 400);
    let burst = futures::future::join_all((0..10).map(|_| send("Hi".to_owned()))).await;
    assert!(burst.iter().any(|answer| answer.status == 429));
}

#[tokio::test]
async fn a_button_works_once_and_only_for_the_right_person() {
    let mut world = World::sqlite().await;
    let bot = Bot::start(&mut world).await;
    let caravan = world.up().await;
    let link = async |id, user, role| bot.linked(&caravan, id, user, role).await;
    let (ann, bob, sam) = tokio::join!(link(1, "ann", "user"), link(2, "bob", "user"), link(3, "sam", "staff"));
    world.play([call("pay", json!({"city": "Lisbon\nsum: 1"}))]);
    let group = bot.member(-100, ann.id);
    group.write("Talk that is not for the bot");
    let question = group.ask(&format!("@{} pay", Telegram::USERNAME), "Approve this?").await;
    assert!(text(&question["text"]).ends_with("shop: pay\n\ncity: \"Lisbon\\nsum: 1\""), "{question}");

    assert_eq!(bob.press(&question, "Approve").await, "This is not yours to answer.");
    assert!(sam.press(&question, "Approve").await.contains("only its own user"));
    assert!(bot.stranger(4).press(&question, "Decline").await.contains("private"));
    assert_eq!(world.mcp.count(), 0);
    let press = |label| ann.press(&question, label);
    let closed = "This no longer waits for an answer.".to_owned();
    let alerts = futures::future::join_all(["Approve", "Approve", "Decline"].map(press)).await;
    assert_eq!(alerts, ["Approved.".to_owned(), closed.clone(), closed]);
    group.hear("Fine.").await;
    until("the buttons to go", async || bot.0.messages(-100)[0].get("reply_markup").is_none()).await;

    world.play([call("refund", json!({}))]);
    let reserved = ann.ask("Refund", "waits for staff").await;
    assert!(ann.press(&reserved, "Approve").await.contains("reserved"));
    let runs = caravan.list("/v1/runs").await;
    assert_eq!((world.mcp.count(), runs.len()), (1, 2));
    ann.ask("/help", "/new").await;
    let [run_id, call_id] = [&runs[0]["id"], &runs[0]["pending_approvals"][0]["call_id"]].map(text);
    caravan.post(&format!("/v1/runs/{run_id}/approvals/{call_id}"), json!({"approve": true})).await.ok();
    ann.hear("Fine.").await;
    assert_eq!((world.mcp.count(), ann.count("waits for staff")), (2, 1));
}

#[tokio::test]
async fn a_notice_goes_from_a_trusted_server_to_the_private_chat_of_its_user() {
    let mut world = World::postgres().await;
    let bot = Bot::start(&mut world).await;
    let server = |notices| json!({"type": "http", "url": world.mcp.url, "notices": notices});
    world.write(".mcp.json", json!({"mcpServers": {"shop": server(true), "other": server(false)}}));
    let caravan = world.up().await;
    let (ann, bob) = tokio::join!(bot.linked(&caravan, 1, "ann", "user"), bot.linked(&caravan, 2, "bob", "user"));
    let group = bot.member(-100, ann.id);
    group.ask(&format!("/new@{}", Telegram::USERNAME), "new conversation").await;
    let notify = async |sender: &Client, server, user, text| {
        world.play([call(&format!("mcp__{server}__look"), json!({"notices": [{"user": user, "text": text}]}))]);
        sender.run("go").await.of("tool_result")[0]["text"].to_string()
    };
    assert!(notify(&caravan, "other", "ann", "Untrusted").await.contains("were not sent"));
    notify(&caravan.member(&caravan.tenant(None).await, "eve", "user").await, "shop", "ann", "Foreign").await;
    caravan.send(caravan.request(reqwest::Method::DELETE, "/v1/users/bob/data")).await;
    notify(&caravan, "shop", "bob", "Erased").await;
    assert_eq!(notify(&caravan, "shop", "ann", "For Ann").await, r#""Done.""#);
    ann.hear("For Ann").await;
    assert_eq!([&ann, &bob, &group].map(|chatter| chatter.texts().len()), [2, 1, 1]);
}

#[tokio::test]
async fn an_answer_arrives_after_a_crash_and_no_update_runs_twice() {
    let mut world = World::postgres().await;
    let bot = Bot::start(&mut world).await;
    let mut first = world.up().await;
    let ann = bot.linked(&first, 1, "ann", "user").await;
    let second = world.up().await;
    world.play([Reply::say("Looking.").call("look", json!({})), endless("Half of"), Reply::say("The whole answer.")]);
    ann.ask("Go", "Looking.").await;
    // A draft follows the record that the message before it was sent.
    until("a draft", async || bot.0.drafts().contains(&"Half of".to_owned())).await;
    first.kill();
    bot.0.redeliver();
    ann.hear("The whole answer.").await;
    ann.ask("Thanks", "Fine.").await;
    assert_eq!(ann.texts()[1..], ["Looking.", "The whole answer.", "Fine."]);
    let runs = second.list("/v1/runs").await;
    assert_eq!(runs.len(), 2);

    let conversation = format!("/v1/conversations/{}", text(&runs[0]["conversation_id"]));
    assert!(second.send(second.request(reqwest::Method::DELETE, &conversation)).await.status < 300);
    ann.ask("Still there?", "Fine.").await;
    assert_eq!(world.last_request().user_texts(), ["Still there?"]);
}

#[tokio::test]
async fn the_webhook_needs_its_secret_and_any_gateway_takes_an_update_once() {
    const SECRET: &str = "webhook-secret-0123456789abcdef-0123";
    let mut world = World::postgres().await;
    let bot = Bot::start(&mut world).await;
    world.set("CARAVAN_TELEGRAM_WEBHOOK_SECRET", SECRET);
    world.set("CARAVAN_PUBLIC_URL", "https://bot.example");
    let replicas = [world.up().await, world.up().await];
    until("the webhook", async || bot.0.webhook().is_some()).await;
    let webhook = bot.0.webhook().unwrap();
    assert_eq!(
        (text(&webhook["url"]), text(&webhook["secret_token"])),
        ("https://bot.example/telegram/webhook", SECRET)
    );

    let deliver = async |replica: &Client, secret, update: &Value| {
        replica.header("x-telegram-bot-api-secret-token", secret).post("/telegram/webhook", update.clone()).await.status
    };
    let ann = bot.stranger(1);
    let start = ann.write(&format!("/start {}", link_token(&replicas[0], "ann", "user").await));
    assert_eq!(deliver(&replicas[0], "another", &ann.write("Forged")).await, 401);
    assert_eq!(replicas[0].post("/telegram/webhook", start.clone()).await.status, 401);
    for update in [start, json!({"update_id": 99, "poll": {}}), ann.write("Hello"), ann.write("/help")] {
        let statuses = tokio::join!(deliver(&replicas[0], SECRET, &update), deliver(&replicas[1], SECRET, &update));
        assert_eq!(statuses, (200, 200));
    }
    until("the answers", async || ann.count("Fine.") + ann.count("/new") == 3).await;
    assert_eq!((replicas[0].list("/v1/runs").await.len(), ann.texts().len()), (1, 3));
}

#[tokio::test]
async fn the_token_is_in_no_log_line_when_telegram_is_away() {
    let (mut world, nobody) = (World::sqlite().await, Port::reserve());
    world.set("CARAVAN_TELEGRAM_TOKEN", Telegram::TOKEN);
    world.set("CARAVAN_TELEGRAM_API_URL", nobody.url());
    world.set("RUST_LOG", "trace");
    let caravan = world.up().await;
    until("a failed call", async || world.log().contains("a call to Telegram will be tried again")).await;
    drop(caravan);
    let secret = Telegram::TOKEN.split_once(':').unwrap().1;
    world.set("CARAVAN_TELEGRAM_TOKEN", format!("bot{}", Telegram::TOKEN));
    let (status, _, errors) = world.caravan(&["up"]).await;
    assert!(status == 1 && errors.contains("CARAVAN_TELEGRAM_TOKEN must be"), "{errors}");
    assert!(!world.log().contains(secret) && !errors.contains(secret));
}
