//! What a browser is told about calls from other origins.

use crate::harness::*;
use reqwest::Method;

const FRIEND: &str = "https://app.example.test";

async fn allowed(caravan: &Client, method: Method, path: &str, origin: &str) -> bool {
    let request = caravan.request(method, path).header("origin", origin);
    let answer = caravan.send(request.header("access-control-request-headers", "authorization")).await;
    assert!(!answer.headers.contains_key("access-control-allow-credentials"));
    answer.headers.get("access-control-allow-origin").is_some_and(|named| named == origin)
}

#[tokio::test]
async fn only_the_origins_that_are_set_may_call_and_never_with_cookies() {
    let mut world = World::sqlite().await;
    assert!(!allowed(&*world.up().await, Method::OPTIONS, "/v1/runs", FRIEND).await);

    world.set("CARAVAN_CORS_ORIGINS", "http://localhost:3000, HTTPS://App.example.test:443/");
    let caravan = world.up().await;
    let nobody = Client::new(&caravan.url, "wrong");
    for (method, path) in [(Method::OPTIONS, "/v1/runs"), (Method::GET, "/v1/models"), (Method::POST, "/mcp")] {
        assert!(allowed(&nobody, method.clone(), path, FRIEND).await, "{path}");
        assert!(!allowed(&nobody, method, path, "https://app.example.test.else.test").await, "{path}");
    }
    assert!(!allowed(&caravan, Method::OPTIONS, "/auth/link", FRIEND).await);
    let preflight = nobody.request(Method::OPTIONS, "/mcp").header("origin", FRIEND);
    let preflight = nobody.send(preflight.header("access-control-request-headers", "authorization")).await;
    assert!(preflight.status == 204 && preflight.headers["access-control-allow-headers"] == "authorization");
    drop(caravan);

    world.set("CARAVAN_CORS_ORIGINS", "app.example.test");
    let (status, _, errors) = world.caravan(&["up", "--project", "project", "--listen", "127.0.0.1:0"]).await;
    assert!(status != 0 && errors.contains("CARAVAN_CORS_ORIGINS must"), "{errors}");
}
