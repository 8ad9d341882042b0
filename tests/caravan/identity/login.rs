//! Browser login with the identity provider.

use super::browser::{Browser, PUBLIC_URL, location};
use super::limits;
use super::provider::{Provider, SECRET, add_tenant};
use crate::harness::*;
use reqwest::Url;

fn parameter(url: &str, name: &str) -> String {
    Url::parse(url).unwrap().query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned()
}

#[tokio::test]
async fn a_login_begins_on_one_replica_ends_on_another_and_follows_the_rules() {
    let mut world = World::postgres().await;
    let provider = Provider::start(&mut world, "caravan", "").await;
    let (first, second) = (world.up().await, world.up().await);
    add_tenant(&first, "acme", None).await;

    let mut ann = Browser::new(&first);
    assert_eq!(
        ann.get("/auth/options").await.ok(),
        json!({"login_url": format!("{PUBLIC_URL}/auth/login"), "sign_up_open": false, "demo": false, "csrf_header": "caravan-csrf"})
    );
    let departure = location(&ann.get("/auth/login?return_to=/chat").await);
    let callback = provider.authorize(&mut ann, departure, "ann").await;
    ann.replica.clone_from(&second.url);
    let arrival = ann.get(&callback).await;
    assert_eq!(location(&arrival), format!("{PUBLIC_URL}/chat"));
    let cookie = arrival.headers["set-cookie"].to_str().unwrap();
    assert!(cookie.starts_with("__Host-caravan_session=") && cookie.ends_with("HttpOnly; SameSite=Lax; Secure"));

    let me = ann.get("/v1/me").await.ok();
    assert_eq!(
        ["tenant_id", "role", "display_name", "email"].map(|it| text(&me[it])),
        ["acme", "user", "Ann", "ann@acme.test"]
    );
    assert_eq!((&me["self_registered"], limits(&me)), (&json!(false), [10, 3]));
    assert_eq!(ann.post("/v1/runs", json!({"input": "Hi"})).await.ok()["user"], me["user"]);

    let mut olga = Browser::new(&first);
    assert_eq!(location(&provider.log_in(&mut olga, "olga").await), format!("{PUBLIC_URL}/chat?id=7"));
    assert_eq!(
        column(olga.get("/v1/users?tenant_id=acme").await.ok()["items"].as_array().unwrap(), "origin"),
        ["oidc"]
    );

    // She typed Ann's address into her profile, and gave herself a role.
    let mut mallory = Browser::new(&first);
    assert_eq!(provider.log_in(&mut mallory, "mallory").await.problem(), (403, "sign_up_closed"));
    assert_eq!(mallory.get("/v1/me").await.status, 401);
    assert!(!world.log().contains(SECRET) && !world.log().contains("session_"));
}

#[tokio::test]
async fn a_login_is_bound_to_its_browser_by_state_verifier_and_nonce() {
    let mut world = World::sqlite().await;
    let provider = Provider::start(&mut world, "public", "").await;
    let caravan = world.up().await;
    let [mut olga, mut other] = [(); 2].map(|()| Browser::new(&caravan));
    let refused = async |browser: &mut Browser, url: &str, cause: &str| {
        let answer = browser.get(url).await;
        assert!(answer.status == 401 && text(&answer.body["detail"]).contains(cause), "{answer:?}");
        assert_eq!(browser.get("/v1/me").await.status, 401);
    };

    let departure = location(&olga.get("/auth/login").await);
    let callback = provider.authorize(&mut olga, departure, "olga").await;
    refused(&mut other, &callback, "no login is under way").await;
    let others = location(&other.get("/auth/login").await);
    refused(&mut other, &callback, "not the login that this browser began").await;
    let stolen_code = callback.replace(&parameter(&callback, "state"), &parameter(&others, "state"));
    refused(&mut other, &stolen_code, "invalid_grant").await;
    refused(&mut other, "/auth/callback?error=access_denied", "access_denied").await;
    let wrong_nonce = others.replace(&parameter(&others, "nonce"), "another");
    let callback = provider.authorize(&mut other, wrong_nonce, "olga").await;
    refused(&mut other, &callback, "another login").await;

    let departure = location(&olga.get("/auth/login").await);
    let callback = provider.authorize(&mut olga, departure, "olga").await;
    let mut replay = olga.clone();
    assert_eq!(location(&olga.get(&callback).await), format!("{PUBLIC_URL}/"));
    assert_eq!(olga.get("/v1/me").await.ok()["role"], "admin");
    refused(&mut replay, &callback, "invalid_grant").await;

    for elsewhere in ["https://other.test", "@other.test", ".other.test", "/a%0D%0Ab"] {
        assert_eq!(olga.get(&format!("/auth/login?return_to={elsewhere}")).await.status, 400, "{elsewhere}");
    }
}
