//! Keys, tenants, users and their rate limits.

use super::{Followed, holding, limits, put};
use crate::harness::*;
use reqwest::Method;

#[tokio::test]
async fn a_revoked_or_expired_key_loses_its_streams_on_every_replica() {
    let world = World::postgres().await;
    let (first, second) = (world.up().await, world.up().await);
    let create = async |expires_at: Value| {
        let key = json!({"tenant_id": "default", "user": "ann", "role": "user", "expires_at": expires_at});
        first.post("/v1/admin/keys", key).await
    };
    let from_now = |seconds| json!(jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds));
    assert_eq!(create(from_now(-5)).await.problem(), (400, "invalid_argument"));

    let keys = [create(from_now(6)).await.ok(), create(Value::Null).await.ok(), create(Value::Null).await.ok()];
    let [expiring, revoked, kept] = keys.each_ref().map(|key| holding(&second, text(&key["key"])));
    let doomed = [Followed::start(&world, &expiring).await, Followed::start(&world, &revoked).await];
    let spared = Followed::start(&world, &kept).await;
    first.send(first.request(Method::DELETE, &format!("/v1/admin/keys/{}", text(&keys[1]["id"])))).await.ok();

    for (streams, client) in doomed.into_iter().zip([expiring, revoked]) {
        streams.until_cut_off().await;
        until("the key to fail", async || client.get("/v1/me").await.status == 401).await;
    }
    kept.cancel(&spared.sse).await;
    assert_eq!(spared.sse.finish().await.ending(), "cancelled");
}

#[tokio::test]
async fn a_limit_is_the_users_own_or_else_the_tenants_and_follows_the_user_that_a_service_names() {
    let world = World::postgres().await;
    let caravan = world.up().await;
    let tenant = caravan.tenant(None).await;
    let (ann, backend) =
        (caravan.member(&tenant, "ann", "user").await, caravan.member(&tenant, "app", "service").await);
    let comes_to = async |client: &Client, wanted| {
        until("the limits", async || limits(&client.get("/v1/me").await.ok()) == wanted).await;
    };
    assert_eq!(limits(&ann.get("/v1/me").await.ok()), [0, 0]);

    let defaults = json!({"runs_per_minute": 20, "runs_at_once": 2});
    put(&caravan, &format!("/v1/admin/tenants/{tenant}/limits"), defaults).await.ok();
    assert_eq!(limits(&put(&backend, "/v1/users/ann/limits", json!({"runs_per_minute": 5})).await.ok()), [5, 2]);
    put(&backend, "/v1/users/vip/limits", json!({"runs_at_once": 0})).await.ok();
    comes_to(&ann, [5, 2]).await;
    for (user, wanted) in [("ann", [5, 2]), ("vip", [20, 0]), ("new", [20, 2])] {
        assert_eq!(limits(&backend.header("caravan-user", user).get("/v1/me").await.ok()), wanted, "{user}");
    }
    assert_eq!(limits(&put(&backend, "/v1/users/ann/limits", json!({})).await.ok()), [20, 2]);
    assert_eq!(ann.header("caravan-user", "vip").get("/v1/me").await.problem(), (403, "forbidden"));

    let page = backend.get("/v1/users?page_size=3").await.ok();
    assert_eq!(column(page["items"].as_array().unwrap(), "user"), ["ann", "app", "new"]);
    let rest = backend.get(&format!("/v1/users?page_token={}", text(&page["next_page_token"]))).await.ok();
    assert_eq!(column(rest["items"].as_array().unwrap(), "user"), ["vip"]);
    let keys = caravan.list(&format!("/v1/admin/keys?tenant_id={tenant}")).await;
    assert_eq!(column(&keys, "user"), ["app", "ann"]);
}

#[tokio::test]
async fn the_terminal_manages_tenants_keys_and_users() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let run = async |line: &str| world.caravan(&Vec::from_iter(["admin"].into_iter().chain(line.split(' ')))).await;
    let admin = async |line: &str| {
        let (status, output, errors) = run(&format!("{line} --json")).await;
        assert_eq!(status, 0, "{errors}");
        serde_json::from_str::<Value>(&output).unwrap()
    };

    assert_eq!(admin("tenants create Acme --id acme --budget 5").await["budget_usd"], "5.00");
    assert_eq!(limits(&admin("tenants limits acme --runs-per-minute 30 --runs-at-once 4").await), [30, 4]);
    let key = admin("keys create ann --tenant acme --role staff --expires 90d --label laptop").await;
    assert_eq!(limits(&admin("users limits ann --tenant acme --runs-at-once 9").await), [30, 9]);
    let me = holding(&caravan, text(&key["key"])).get("/v1/me").await.ok();
    assert_eq!((text(&me["tenant_name"]), text(&me["role"]), limits(&me)), ("Acme", "staff", [30, 9]));

    admin(&format!("keys revoke {}", text(&key["id"]))).await;
    let listed = admin("keys --tenant acme --user ann").await["items"][0].take();
    assert!(listed["label"] == "laptop" && listed["expires_at"].is_string() && listed["revoked_at"].is_string());
    assert!(!listed.to_string().contains(text(&key["key"])));
    let files = std::fs::read_dir(world.folder().join(".local/share/caravan")).unwrap();
    let stored = String::from_iter(files.flat_map(|file| std::fs::read(file.unwrap().path()).unwrap()).map(char::from));
    assert!(stored.contains("laptop") && !stored.contains(text(&key["key"])) && !stored.contains(ADMIN_KEY));
    for (line, row) in [("tenants", "acme     Acme"), ("users --tenant acme", "ann "), ("keys", "key_")] {
        let table = run(line).await.1;
        assert!(table.lines().nth(1).unwrap().starts_with(row), "{table}");
    }
    for (line, cause) in [
        ("tenants create Again --id acme", "exists"),
        ("keys create ann --tenant acne", "no such tenant"),
        ("users logout anne", "no such user"),
        ("keys revoke caravan_secret", "the key's id"),
    ] {
        let (status, _, errors) = run(line).await;
        assert!(status == 1 && errors.contains(cause), "{errors}");
    }
}
