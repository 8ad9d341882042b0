//! Access tokens over HTTP, from an issuer that the test runs.

use axum::routing::get;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use caravan_chassis::http_client;
use caravan_sim::Stripe;
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};

use super::{listen_with, over_http, server};
use crate::kit::{Server, Settings};
use crate::tests::{assert_has, modern, stand_in, with};

const ISSUER: &str = "https://issuer.test";
const AUDIENCE: &str = "https://mcp.test/mcp";
/// ring cannot make RSA keys, so OpenSSL made this one, and with it the token, for `eve` until the year 2100.
const RSA_MODULUS: &str = "\
    jTBevf9MQi5Q9iu40VXqwyNs6xpKC5bNci8jrHzryQFQFK6PuIey__f3ruKfSlOidvRfuqJmWfp5eVFTvFkGUUfwr8e4EOqB_nkkCaa7DQSlXlcg\
    bJrRdVOqNu1JpDvgFqxGPkfj_TNpda2guj_LgAWnN1kZNdZUqWLpbmJlReVnWHEFHwS8BeWYsWg7EC6yMpOSWBsjZEf_4xKmq-x19FNog3JtzC3U\
    _aYiaPyQ15Vmx4hAGW6qk0AWmxQDx0uCpFPkdCanrbS_rWAU5cHwqqeG4oHjc4Jw1w4ZD4felAOMRU40sj-2DwGDFlrxxz_TtyB3F-q_0_fnHwCt\
    rEc44Q";
const RSA_TOKEN: &str = "\
    eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJodHRwczovL2lzc3Vlci50ZXN0Iiwic3ViIjoiZXZlIiwiYXVkIjpbImh0dHBzOi8vbWNwLnRlc3QvbWN\
    wIl0sImV4cCI6NDEwMjQ0NDgwMCwic2NwIjpbInRlc3Q6cmVhZCJdfQ.Qwq7Ni11B57XdRW0hg5JSMnnHfARaLJsQjiArkntH7_0aH0K6Zgj0LwA\
    SFv2DfmLcrGwjOSlqexnXsTm8-BpNTpwYQYfrlRMZzN_FqA_0txYuYBNWSIOc5lW4yi4J4SEqNFgrJELwxasWNx6yDUMGnrmUgUclEBDUdrxnRx4\
    YFLfH_pGVR-aoKRxm067roa4mGjSqGio7sRVwgICJh8KUdSJq31b53InK-3lem5dKtITUbLSEcfEhm1zNnFtxlgkB0CNvmEGBzuHdlTbvgKZyeg1\
    MuZmxsztIstXqYU_z6b_Nx7mGuaG80YejCAMcwZp-b_N4Fi6L1EFKbRcqXIqQQ";

struct Issuer(EcdsaKeyPair);

impl Issuer {
    fn new() -> Self {
        let made = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
        Self(EcdsaKeyPair::from_pkcs8(&ES256, made.as_ref(), &SystemRandom::new()).unwrap())
    }

    fn guard(&self) -> String {
        self.guard_of(server(""))
    }

    /// Starts a server that trusts this issuer.
    fn guard_of(&self, server: Server) -> String {
        let [x, y] = [1..33, 33..65].map(|half| URL_SAFE_NO_PAD.encode(&self.0.public_key().as_ref()[half]));
        let keys = json!({"keys": [{"kty": "RSA", "n": RSA_MODULUS, "e": "AQAB"}, {"kty": "EC", "crv": "P-256", "x": x, "y": y}]});
        let url = stand_in(Router::new().route("/", get(Json(keys))));
        listen_with(
            server,
            &[("MCP_OAUTH_ISSUER", ISSUER), ("MCP_OAUTH_AUDIENCE", AUDIENCE), ("MCP_OAUTH_JWKS_URL", &url)],
        )
    }

    fn token_as(&self, algorithm: &str, changes: Value) -> String {
        let expiry = Timestamp::now().as_second() + 600;
        let claims = json!({"iss": ISSUER, "sub": "eve", "aud": AUDIENCE, "exp": expiry, "scope": "test:read"});
        let parts = [json!({"alg": algorithm}), with(claims, changes)].map(|it| URL_SAFE_NO_PAD.encode(it.to_string()));
        let signature = self.0.sign(&SystemRandom::new(), parts.join(".").as_bytes()).unwrap();
        format!("{}.{}", parts.join("."), URL_SAFE_NO_PAD.encode(signature))
    }

    fn token(&self, changes: Value) -> String {
        self.token_as("ES256", changes)
    }
}

async fn call(url: &str, token: &str, tool: &str) -> reqwest::Response {
    let request = http_client::builder().build().unwrap().post(format!("{url}/mcp")).bearer_auth(token);
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}});
    request.header("accept", "application/json, text/event-stream").json(&body).send().await.unwrap()
}

#[tokio::test]
async fn every_request_needs_a_token_for_this_server_with_the_tools_scope() {
    let issuer = Issuer::new();
    let url = issuer.guard();
    for (token, tool, status) in [
        (issuer.token(json!({})), "who", 200),
        (RSA_TOKEN.to_owned(), "who", 200),
        (issuer.token(json!({"scope": "test:read test:write"})), "change", 200),
        (issuer.token(json!({})), "change", 403),
        (issuer.token(json!({"scope": "other:read"})), "who", 403),
        (issuer.token(json!({"aud": "https://other.test/mcp"})), "who", 401),
        (issuer.token(json!({"aud": null})), "who", 401),
        (issuer.token(json!({"iss": "https://other.test"})), "who", 401),
        (issuer.token(json!({"exp": 1_000_000_000})), "who", 401),
        (issuer.token(json!({"nbf": 4_000_000_000_u64})), "who", 401),
        (issuer.token_as("none", json!({})), "who", 401),
        (issuer.token_as("HS256", json!({})), "who", 401),
        (Issuer::new().token(json!({})), "who", 401),
        ("opaque".to_owned(), "who", 401),
    ] {
        assert_eq!(call(&url, &token, tool).await.status(), status, "{token} {tool}");
    }
}

#[tokio::test]
async fn a_refusal_leads_to_the_issuer_and_the_missing_scope() {
    let issuer = Issuer::new();
    let url = issuer.guard();
    let refusal = call(&url, &issuer.token(json!({})), "change").await;
    let (challenge, path) = (&refusal.headers()["www-authenticate"], "/.well-known/oauth-protected-resource/mcp");
    assert_has(challenge.to_str().unwrap(), r#"error="insufficient_scope", scope="test:read test:write""#);
    assert_has(challenge.to_str().unwrap(), &format!(r#"resource_metadata="https://mcp.test{path}""#));
    let metadata = http_client::builder().build().unwrap().get(format!("{url}{path}")).send().await.unwrap();
    let metadata: Value = metadata.json().await.unwrap();
    assert_eq!([&metadata["resource"], &metadata["authorization_servers"][0]], [AUDIENCE, ISSUER]);
}

#[tokio::test]
async fn a_token_speaks_for_its_subject_unless_it_may_delegate() {
    let issuer = Issuer::new();
    let url = issuer.guard();
    for (scope, claimed) in [("test:read", Value::Null), ("test:read test:delegate", json!("ada"))] {
        let client = over_http(&url, &issuer.token(json!({"scope": scope})), modern()).await;
        assert_eq!(client.output("who", json!({})).await["user"], claimed);
        assert_eq!(client.call(json!({"name": "who"})).await.unwrap().structured_content.unwrap()["user"], "eve");
    }
}

#[tokio::test]
async fn a_customers_own_token_sees_their_orders_and_only_the_staff_scope_refunds_unasked() {
    let (issuer, stripe) = (Issuer::new(), Stripe::start().await.unwrap());
    let eve = stripe.add_customer("Eve", "eve@example.com");
    let order = stripe.add_charge(&eve, "Kettle", 4990, "eur", Timestamp::now());
    let settings = Settings::of(&[("PRODUCT_API_KEY", Stripe::KEY), ("PRODUCT_API_URL", stripe.url())]);
    let url = issuer.guard_of(crate::build("product", &settings).unwrap());
    let refund = json!({"name": "create_refund", "arguments": {"order_id": order, "amount": "5", "currency": "EUR"}});
    for (scope, said, refunds) in [("", "Only staff may refund", 0), ("product:staff", "succeeded", 1)] {
        let token =
            issuer.token(json!({"sub": "eve@example.com", "scope": format!("product:read product:write {scope}")}));
        let client = over_http(&url, &token, modern()).await;
        assert_has(json!(client.call(json!({"name": "get_customer_orders"})).await.unwrap()), "Kettle");
        assert_has(json!(client.call(refund.clone()).await.unwrap()), said);
        assert_eq!(stripe.refunds().len(), refunds);
    }
}
