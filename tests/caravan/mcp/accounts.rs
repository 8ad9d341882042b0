//! Each user reaches a remote server with an account of their own.

use super::answer;
use super::vault::{TOKEN, Vault};
use crate::harness::*;
use futures::future::join_all;
use reqwest::Method;

fn add_vault(world: &World) -> Vault {
    let vault = Vault::start();
    world.write(".mcp.json", json!({"mcpServers": {"vault": {"type": "http", "url": format!("{}/mcp", vault.url)}}}));
    world.write("settings.json", json!({"permissions": {"allow": ["mcp__vault__*"]}}));
    // Each message names the tool to call.
    world.model.set_script(|request| match (request.results().len(), request.user_texts().last()) {
        (0, Some(tool)) if tool.starts_with("mcp__") => call("CallTool", json!({ "name": tool })),
        _ => Reply::say("Done."),
    });
    vault
}

async fn ann_and_bob(caravan: &Client) -> (Client, Client) {
    let tenant = caravan.tenant(None).await;
    (caravan.member(&tenant, "ann", "user").await, caravan.member(&tenant, "bob", "user").await)
}

/// Begins as `user`, logs in at the server as `account`, and returns the path that the browser is sent back to.
async fn authorize(user: &Client, account: &str) -> String {
    let target = |response: reqwest::Response| response.headers()["location"].to_str().unwrap().to_owned();
    let page = target(user.request(Method::GET, "/v1/accounts/vault/connect").send().await.unwrap());
    let browser = caravan_chassis::http_client::builder().build().unwrap();
    let callback = target(browser.get(format!("{page}&account={account}")).send().await.unwrap());
    callback[callback.find("/v1/").unwrap()..].to_owned()
}

async fn come_back(user: &Client, callback: &str) -> u16 {
    user.request(Method::GET, callback).send().await.unwrap().status().as_u16()
}

async fn connect(user: &Client, account: &str) {
    assert_eq!(come_back(user, &authorize(user, account).await).await, 200);
}

async fn whoami(user: &Client) -> String {
    text(&user.ask("mcp__vault__whoami").await.of("tool_result")[0]["text"]).to_owned()
}

async fn tools_shown(world: &World, user: &Client) -> Vec<String> {
    user.ask("Hi").await;
    world
        .last_request()
        .tool_names()
        .iter()
        .filter_map(|name| Some(name.strip_prefix("mcp__vault__")?.to_owned()))
        .collect()
}

async fn is_connected(user: &Client) -> bool {
    user.list("/v1/accounts").await[0].get("connected_at").is_some()
}

#[tokio::test]
async fn a_user_connects_in_mid_run_and_gets_their_own_tools() {
    let world = World::sqlite().await;
    let vault = add_vault(&world);
    let mut caravan = world.up().await;
    let (ann, bob) = ann_and_bob(&caravan).await;

    let mut run = ann.start("mcp__vault__connect_account").await;
    assert!(text(&run.until("input_request").await["request"]["url"]).ends_with("/v1/accounts/vault/connect"));
    answer(&ann, &run, json!({"approve": true})).await;
    run.until("input_request").await;
    let callback = authorize(&ann, "anna").await;
    caravan.restart().await;
    // Whoever else is sent the link or the callback attaches nothing, to her or to themselves.
    let namesake = caravan.member(&caravan.tenant(None).await, "ann", "staff").await;
    assert_eq!([come_back(&bob, &callback).await, come_back(&namesake, &callback).await], [404, 404]);
    assert!(!is_connected(&ann).await && !is_connected(&bob).await);
    assert_eq!([come_back(&ann, &callback).await, come_back(&ann, &callback).await], [200, 404]);
    answer(&ann, &run, json!({"approve": true})).await;
    let run = ann.resume(run).await.complete().await;
    assert!(text(&run.of("tool_result")[0]["text"]).contains("mcp__vault__only_anna"));

    assert_eq!(tools_shown(&world, &ann).await, ["only_anna", "store", "whoami"]);
    assert_eq!(tools_shown(&world, &bob).await, ["connect_account"]);
    connect(&bob, "bobby").await;
    assert_eq!([whoami(&ann).await, whoami(&bob).await], ["anna", "bobby"]);
    assert_eq!(bob.ask("mcp__vault__only_anna").await.results(), ["error"]);

    let mut run = ann.start("mcp__vault__store").await;
    assert!(text(&run.until("input_request").await["request"]["message"]).contains("more access"));
    connect(&ann, "anna").await;
    answer(&ann, &run, json!({"approve": true})).await;
    assert_eq!((run.complete().await.results(), vault.memory.lock().stored), (vec!["ok"], 1));

    let unspent = vault.memory.lock().single_use.len();
    for user in [&ann, &ann, &namesake] {
        assert_eq!(user.request(Method::DELETE, "/v1/accounts/vault").send().await.unwrap().status(), 204);
    }
    assert_eq!(vault.memory.lock().single_use.len(), unspent - 1, "her refresh token is revoked");
    assert_eq!((tools_shown(&world, &ann).await, whoami(&bob).await), (vec!["connect_account".into()], "bobby".into()));
    assert_nowhere_in(world.folder());
}

/// Not in a database, and not in the log.
fn assert_nowhere_in(folder: &std::path::Path) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match std::fs::read(&path) {
            Ok(bytes) => assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN), "{path:?} has a token"),
            Err(_) if path.is_dir() => assert_nowhere_in(&path),
            Err(_) => {}
        }
    }
}

#[tokio::test]
async fn two_replicas_refresh_once_and_tokens_outlive_the_mesh_key() {
    let mut world = World::postgres().await;
    let vault = add_vault(&world);
    let replicas = [world.up().await, world.up().await];
    let (ann, _) = ann_and_bob(&replicas[0]).await;
    let anns = replicas.each_ref().map(|replica| ann.at(replica));
    assert_eq!(come_back(&anns[1], &authorize(&anns[0], "anna").await).await, 200);
    assert_eq!(join_all(anns.iter().map(whoami)).await, ["anna"; 2]);

    {
        let mut memory = vault.memory.lock();
        memory.access.clear();
        memory.refresh_after = memory.refused + 4;
    }
    assert_eq!(join_all(anns.iter().chain(&anns).map(whoami)).await, ["anna"; 4]);
    assert_eq!(vault.memory.lock().refreshes, 1);

    drop(replicas);
    world.set("CARAVAN_MESH_KEY", "another-mesh-key-0123456789abcdef01");
    let caravan = world.up().await;
    assert_eq!(whoami(&ann.at(&caravan)).await, "anna");
}

#[tokio::test]
async fn an_outage_of_the_issuer_loses_no_account_and_a_revoked_one_is_asked_for_again() {
    let world = World::sqlite().await;
    let vault = add_vault(&world);
    let caravan = world.up().await;
    let (ann, _) = ann_and_bob(&caravan).await;
    connect(&ann, "anna").await;

    vault.memory.lock().access.clear();
    vault.memory.lock().is_issuer_down = true;
    assert!(whoami(&ann).await.contains("could not be renewed"));
    vault.memory.lock().is_issuer_down = false;
    assert_eq!(whoami(&ann).await, "anna");

    *vault.memory.lock() = Default::default();
    let mut run = ann.start("mcp__vault__store").await;
    run.until("input_request").await;
    assert!(!is_connected(&ann).await);
    answer(&ann, &run, json!({"approve": false})).await;
    assert_eq!(run.complete().await.results(), ["denied"]);
}
