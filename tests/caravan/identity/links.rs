//! Login links, and the sessions that they begin.

use super::browser::Browser;
use crate::harness::*;
use futures::future::join_all;
use reqwest::Method;

async fn link_for(caravan: &Client, holder: Value) -> String {
    text(&caravan.post("/v1/admin/login-links", holder).await.ok()["url"]).to_owned()
}

#[tokio::test]
async fn the_link_that_up_prints_survives_a_preview_and_works_once() {
    let mut world = World::sqlite().await;
    world.env.remove("CARAVAN_BOOTSTRAP_KEY");
    let caravan = world.up_with(&["--demo"]).await;
    let printed = || world.log().split_whitespace().find(|word| word.contains("/auth/link#")).map(str::to_owned);
    until("the link", async || printed().is_some()).await;
    let link = printed().unwrap();

    let mut previewer = Browser::new(&caravan);
    let page = previewer.get(&link).await;
    assert!(page.status == 200 && !page.headers.contains_key("set-cookie"));
    assert_eq!(super::holding(&caravan, link.split_once('#').unwrap().1).get("/v1/me").await.status, 401);
    let options = previewer.get("/auth/options").await.ok();
    assert_eq!((&options["demo"], &options["login_url"]), (&json!(true), &Value::Null));

    let mut browsers = [(); 8].map(|()| Browser::new(&caravan));
    let answers = join_all(browsers.iter_mut().map(|browser| browser.redeem(&link))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 401).count(), 7);
    let winner = &mut browsers[answers.iter().position(|answer| answer.status == 204).unwrap()];
    assert_eq!(winner.get("/v1/me").await.ok()["role"], "admin");

    let (status, another, errors) = world.caravan(&["admin", "login-link", "--demo", "--user", "ann"]).await;
    assert_eq!(status, 0, "{errors}");
    previewer.redeem(&another).await.ok();
    let me = previewer.get("/v1/me").await.ok();
    assert_eq!((text(&me["user"]), text(&me["role"])), ("ann", "user"));
}

#[tokio::test]
async fn another_site_can_neither_use_a_session_nor_begin_or_end_one() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let mut browser = Browser::new(&caravan);
    browser.redeem(&link_for(&caravan, json!({})).await).await.ok();
    let planted = link_for(&caravan, json!({"user": "mallory"})).await;
    let token = json!({"token": planted.split_once('#').unwrap().1});

    for (path, body) in [("/v1/runs", json!({"input": "Hi"})), ("/auth/link", token), ("/auth/logout", json!({}))] {
        let form = || browser.request(Method::POST, path).header("content-type", "text/plain").body(body.to_string());
        for forged in [form(), form().header("caravan-csrf", "1").header("sec-fetch-site", "same-site")] {
            assert_eq!(caravan.send(forged).await.problem(), (403, "csrf"), "{path}");
        }
    }
    let preflight = browser.request(Method::OPTIONS, "/v1/runs").header("origin", "https://other.test");
    assert!(!browser.send(preflight).await.headers.contains_key("access-control-allow-origin"));
    let me = browser.get("/v1/me").await;
    assert_eq!(me.headers["cache-control"], "private, no-store");
    assert_eq!(me.ok()["user"], "admin");
    assert!(caravan.list("/v1/runs").await.is_empty());
    assert!(!world.log().contains("/auth/link#"), "a deployment's output holds no link");
}

#[tokio::test]
async fn a_session_ends_for_good_at_logout_or_at_the_operators_word() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let [mut laptop, mut phone] = [(); 2].map(|()| Browser::new(&caravan));
    let link = async || link_for(&caravan, json!({"user": "ann"})).await;
    laptop.redeem(&link().await).await.ok();
    phone.redeem(&link().await).await.ok();
    let (unused, key) = (link().await, caravan.member("default", "ann", "user").await);
    world.play([endless("Hm")]);
    let start = laptop.request(Method::POST, "/v1/runs").header("caravan-csrf", "1").json(&json!({"input": "Go"}));
    let mut stream = Stream::open(start).await;
    stream.until("text").await;

    let mut copied = laptop.clone();
    laptop.post("/auth/logout", json!({})).await.ok();
    assert_eq!(laptop.get("/v1/me").await.status, 401);
    patiently("the stream to end", async { while stream.advance().await {} }).await;
    until("the copy to fail", async || copied.get("/v1/me").await.status == 401).await;
    phone.get("/v1/me").await.ok();

    let (_, ended, _) = world.caravan(&["admin", "users", "logout", "ann", "--json"]).await;
    assert_eq!(serde_json::from_str::<Value>(&ended).unwrap(), json!({"ended": 2}));
    until("the session to end", async || phone.get("/v1/me").await.status == 401).await;
    assert_eq!(laptop.redeem(&unused).await.status, 401);
    key.get("/v1/me").await.ok();
}
