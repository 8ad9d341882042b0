//! The HTTP client, against providers that misbehave.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use reqwest::Method;
use serde_json::Value;

use crate::kit::{Provider, Refusal, Settings, ToolError};
use crate::tests::{assert_has, stand_in};

fn acme() -> Provider {
    let key = Settings::of(&[("ACME_KEY", "s3cret")]).secret("ACME_KEY").unwrap();
    Provider::new::<Value>("Acme", "ACME_KEY", key).unwrap()
}

impl Refusal for Value {
    fn explain(self) -> (Vec<String>, String) {
        (Vec::new(), self["why"].as_str().unwrap_or_default().to_owned())
    }
}

#[tokio::test]
async fn a_providers_failures_become_advice_without_its_key() {
    let reset = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2990));
    let router = Router::new()
        .route("/key", get(async || (StatusCode::UNAUTHORIZED, r#"{"why": "s3cret is not a key."}"#)))
        .route("/plain", get(async || (StatusCode::FORBIDDEN, "Not enabled")))
        .route("/rate", get(async move || (StatusCode::TOO_MANY_REQUESTS, [("ratelimit-reset", reset)])))
        .route("/proxy", get(async || (StatusCode::BAD_GATEWAY, "<html>s3cret</html>")))
        .route("/garbled", get(async || "s3cret"))
        .route("/silent", get(std::future::pending::<()>));
    let url = stand_in(router);
    let provider = acme();
    for (path, opening) in [
        ("key", "Acme answered 401 Unauthorized: [key] is not a key. Do not retry: the operator must check ACME_KEY"),
        ("plain", "Acme answered 403 Forbidden: Not enabled. Do not retry"),
        ("rate", "Acme answered 429 Too Many Requests. Its rate limit resets in 29"),
        ("proxy", "Acme answered 502 Bad Gateway. Do not retry"),
        ("garbled", "Acme sent a reply that could not be read."),
        ("silent", "Acme did not answer in time."),
    ] {
        let request = provider.request(Method::GET, &format!("{url}/{path}?apikey=s3cret"));
        let request = if path == "silent" { request.timeout(Duration::from_millis(20)) } else { request };
        let message = ToolError::from(provider.send::<Value>(request).await.unwrap_err()).to_string();
        assert!(message.starts_with(opening) && !message.contains("s3cret"), "{message}");
    }
}

#[tokio::test]
async fn a_key_that_comes_back_in_a_reply_is_hidden() {
    let (provider, url) = (acme(), stand_in(Router::new().route("/", get(Json("You sent s3cret")))));
    assert_eq!(provider.send::<String>(provider.request(Method::GET, &url)).await.unwrap(), "You sent [key]");
}

/// Answers with how many requests it has had.
fn counting(headers: [(&'static str, &'static str); 2]) -> String {
    let count = Arc::new(AtomicU32::new(0));
    stand_in(Router::new().fallback(async move || (headers, Json(count.fetch_add(1, Ordering::Relaxed) + 1))))
}

#[tokio::test]
async fn a_spent_rate_limit_holds_back_only_its_own_kind_of_request() {
    let (provider, url) = (acme(), counting([("ratelimit-remaining", "0"), ("ratelimit-reset", "600")]));
    let get = async |path| provider.send::<u32>(provider.request(Method::GET, &format!("{url}/air/{path}"))).await;
    assert_eq!(get("searches").await.unwrap(), 1);
    let held = get("searches").await.unwrap_err();
    assert!(!held.was_sent);
    assert_has(ToolError::from(held), "Its rate limit resets in");
    assert_eq!(get("orders").await.unwrap(), 2);
}

#[tokio::test]
async fn a_reply_is_reused_by_its_owner_for_its_lifetime() {
    let (provider, url) = (acme(), counting([("ratelimit-remaining", "9"), ("ratelimit-reset", "600")]));
    let get = async |owner, body: &'static str, seconds| {
        let request = provider.request(Method::GET, &url).body(body);
        provider.cached_as(owner, request, Duration::from_secs(seconds), |it| provider.parse::<u32>(it)).await.unwrap()
    };
    assert_eq!([get("ada", "a", 600).await, get("ada", "a", 600).await], [1, 1]);
    assert_eq!([get("bob", "a", 600).await, get("ada", "b", 0).await, get("ada", "b", 0).await], [2, 3, 4]);
    provider.forget();
    assert_eq!(get("ada", "a", 600).await, 5);
}
