//! `/mcp` as an OAuth resource server. Billing checks a token's signature, issuer, audience and time, as anywhere.

use crate::Site;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use caravan_chassis::grpc::Peers;
use caravan_chassis::grpc::status::{forbidden, not_found};
use caravan_chassis::problem::Problem;
use caravan_proto::billing::GetLoginOptionsRequest;
use http::header::{AUTHORIZATION, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const SCOPE: &str = "agents:run";

/// Read where an MCP client gets its token
#[utoipa::path(get, path = "/.well-known/oauth-protected-resource/mcp", tag = "doors", security(()),
    responses((status = 200, description = "Protected-resource metadata, as in RFC 9728.", body = Object)))]
pub async fn describe_resource(
    State(peers): State<Peers>,
    Extension(site): Extension<Site>,
) -> Result<Json<Value>, Problem> {
    let options = peers.login().get_login_options(GetLoginOptionsRequest {}).await?.into_inner();
    let issuer = options.token_issuer.ok_or_else(|| not_found("metadata: [oidc] has no `audience`, so send a key"))?;
    // A client asks for a token for `resource`, and takes one only if it is the endpoint's address or above it.
    let whole_site = options.token_audience.filter(|audience| audience.trim_end_matches('/') == &*site.public_url);
    Ok(Json(json!({
        "resource": whole_site.unwrap_or_else(|| site.url("/mcp")),
        "resource_name": "Caravan",
        "authorization_servers": [issuer],
        "scopes_supported": [SCOPE],
        "bearer_methods_supported": ["header"],
    })))
}

/// Comes before the check of the credential, and tells a client without a good one where to get it.
pub async fn challenge(Extension(site): Extension<Site>, request: Request, next: Next) -> Result<Response, Problem> {
    if request.headers().get(ORIGIN).is_some_and(|origin| !site.trusts(origin)) {
        return Err(forbidden("this origin is not in CARAVAN_CORS_ORIGINS").into());
    }
    let had_token = request.headers().contains_key(AUTHORIZATION);
    let response = next.run(request).await;
    Ok(match response.status() {
        StatusCode::UNAUTHORIZED => challenged(response, &site, had_token.then_some("invalid_token")),
        _ => response,
    })
}

/// Comes after it, so a token's claims can be believed. A key or a session has no scopes, and needs none.
pub async fn check_scope(Extension(site): Extension<Site>, request: Request, next: Next) -> Response {
    let credential = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if let [header, claims, _] = Vec::from_iter(credential.split('.'))[..]
        && header.contains("eyJ")
        && !has_scope(claims)
    {
        let problem = Problem::new(StatusCode::FORBIDDEN, "insufficient_scope", format!("the token needs `{SCOPE}`"));
        return challenged(problem.into_response(), &site, Some("insufficient_scope"));
    }
    next.run(request).await
}

/// Providers write scopes in `scope` or `scp`, as words or as a list.
fn has_scope(encoded_claims: &str) -> bool {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(encoded_claims).unwrap_or_default();
    let claims: Value = serde_json::from_slice(&claims).unwrap_or_default();
    [&claims["scope"], &claims["scp"]].into_iter().any(|scopes| match scopes {
        Value::String(words) => words.split(' ').any(|scope| scope == SCOPE),
        Value::Array(list) => list.iter().any(|scope| scope == SCOPE),
        _ => false,
    })
}

fn challenged(mut response: Response, site: &Site, error: Option<&str>) -> Response {
    let error = error.map(|error| format!("error=\"{error}\", ")).unwrap_or_default();
    let value = format!("Bearer {error}scope=\"{SCOPE}\", resource_metadata=\"{}/mcp\"", site.url(METADATA_PATH));
    if let Ok(value) = HeaderValue::try_from(value) {
        response.headers_mut().insert(WWW_AUTHENTICATE, value);
    }
    response
}
