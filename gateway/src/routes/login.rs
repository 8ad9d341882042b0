//! Logging in and out with a browser. These routes need no credential.

use super::Answer;
use crate::Site;
use crate::extract::{Body, Query, bad_request};
use crate::sessions::{CSRF_HEADER, Cookie, check_csrf};
use axum::extract::State;
use axum::middleware::map_response;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use caravan_chassis::grpc::Peers;
use caravan_chassis::grpc::status::unauthenticated;
use caravan_chassis::ids::sha256;
use caravan_chassis::problem::Problem;
use caravan_chassis::{now_ms, prefix};
use caravan_proto::billing::{
    BeginLoginRequest, FinishLoginRequest, GetLoginOptionsRequest, LogOutRequest, RedeemLinkRequest, Session,
};
use http::header::CACHE_CONTROL;
use http::{HeaderMap, HeaderName, StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

const ATTEMPT_SECONDS: i64 = 15 * 60;
/// It travels in a cookie, as hex.
const MAX_RETURN_BYTES: usize = 1500;

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(get_login_options))
        .routes(routes!(begin_login))
        .routes(routes!(finish_login))
        .routes(routes!(show_link, redeem_link))
        .routes(routes!(log_out))
        .route_layer(map_response(async |response: Response| ([(CACHE_CONTROL, "no-store")], response)))
}

#[derive(Serialize, ToSchema)]
struct LoginOptions {
    /// Where to send a browser to log in. Null without an identity provider: login links still work.
    login_url: Option<String>,
    /// Whether a stranger who logs in gets an account.
    sign_up_open: bool,
    /// Whether the model and the providers are simulated.
    demo: bool,
    /// A request with the session cookie must carry this header, with any value, unless it is a GET or a HEAD.
    csrf_header: &'static str,
}

/// Read how to log in
#[utoipa::path(get, path = "/auth/options", tag = "login", security(()),
    responses((status = 200, description = "What a web page needs before anybody is logged in.", body = LoginOptions)))]
async fn get_login_options(State(peers): State<Peers>, Extension(site): Extension<Site>) -> Answer<LoginOptions> {
    let options = peers.login().get_login_options(GetLoginOptionsRequest {}).await?.into_inner();
    Ok(Json(LoginOptions {
        login_url: options.has_oidc_login.then(|| site.url("/auth/login")),
        sign_up_open: options.is_sign_up_open,
        demo: site.is_demo,
        csrf_header: CSRF_HEADER,
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Departure {
    /// The path to come back to. Default: `/`.
    return_to: Option<String>,
}

/// Log in with the identity provider
#[utoipa::path(get, path = "/auth/login", tag = "login", security(()), params(Departure),
    responses((status = 303, description = "To the identity provider.")))]
async fn begin_login(
    State(peers): State<Peers>,
    Extension(site): Extension<Site>,
    Query(departure): Query<Departure>,
) -> Result<impl IntoResponse, Problem> {
    let return_to = departure.return_to.unwrap_or_else(|| "/".to_owned());
    if !is_own_path(&return_to) {
        return Err(bad_request("invalid_argument", "`return_to` must be a percent-encoded path on this site"));
    }
    let begun = peers.login().begin_login(BeginLoginRequest { redirect_uri: redirect_uri(&site) }).await?.into_inner();
    let kept = format!("{}.{}", begun.attempt, hex::encode(return_to));
    Ok(([Cookie::Attempt.set(&site, &kept, ATTEMPT_SECONDS)], Redirect::to(&begun.authorization_url)))
}

/// Providers add parameters of their own, so unknown ones are let through.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Callback {
    code: String,
    state: String,
    error: Option<String>,
}

/// Come back from the identity provider
#[utoipa::path(get, path = "/auth/callback", tag = "login", security(()), params(Callback),
    responses((status = 303, description = "To `return_to`, with the session cookie.")))]
async fn finish_login(
    State(peers): State<Peers>,
    Extension(site): Extension<Site>,
    headers: HeaderMap,
    Query(Callback { code, state, error }): Query<Callback>,
) -> Result<impl IntoResponse, Problem> {
    let Some((attempt, return_to)) = Cookie::Attempt.read(&site, &headers).and_then(|kept| kept.split_once('.')) else {
        let advice = format!("no login is under way in this browser: begin one at {}", site.url("/auth/login"));
        return Err(unauthenticated(advice).into());
    };
    if let Some(error) = error {
        return Err(unauthenticated(format!("the identity provider refused the login: {}", prefix(&error, 64))).into());
    }
    let login = FinishLoginRequest { redirect_uri: redirect_uri(&site), attempt: attempt.to_owned(), state, code };
    let session = peers.login().finish_login(login).await?.into_inner().session;
    let return_to = hex::decode(return_to).ok().and_then(|path| String::from_utf8(path).ok());
    let target = site.url(return_to.as_deref().filter(|path| is_own_path(path)).unwrap_or("/"));
    Ok((AppendHeaders([session_cookie(&site, session), Cookie::Attempt.clear(&site)]), Redirect::to(&target)))
}

/// Show the page that a login link opens
///
/// The link is spent only when the page's button is pressed.
#[utoipa::path(get, path = "/auth/link", tag = "login", security(()),
    responses((status = 200, description = "The page.", content_type = "text/html", body = String)))]
async fn show_link(site: Extension<Site>) -> Response {
    crate::web::app(site).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LoginLink {
    /// What follows `#` in the link.
    token: String,
}

/// Spend a login link
///
/// Needs the header `caravan-csrf`.
#[utoipa::path(post, path = "/auth/link", tag = "login", security(()), request_body = LoginLink,
    responses((status = 204, description = "The session cookie is set.")))]
async fn redeem_link(
    State(peers): State<Peers>,
    Extension(site): Extension<Site>,
    headers: HeaderMap,
    Body(LoginLink { token }): Body<LoginLink>,
) -> Result<impl IntoResponse, Problem> {
    check_csrf(&headers)?;
    let session = peers.login().redeem_link(RedeemLinkRequest { token }).await?.into_inner().session;
    Ok((StatusCode::NO_CONTENT, [session_cookie(&site, session)]))
}

/// Log out
///
/// Needs the header `caravan-csrf`. Safe to repeat.
#[utoipa::path(post, path = "/auth/logout", tag = "login", security(()),
    responses((status = 204, description = "The session ends on every replica within 5 seconds.")))]
async fn log_out(
    State(peers): State<Peers>,
    Extension(site): Extension<Site>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Problem> {
    check_csrf(&headers)?;
    if let Some(secret) = Cookie::Session.read(&site, &headers) {
        peers.login().log_out(LogOutRequest { session_hash: sha256(secret).to_vec() }).await?;
    }
    Ok((StatusCode::NO_CONTENT, [Cookie::Session.clear(&site)]))
}

fn redirect_uri(site: &Site) -> String {
    site.url("/auth/callback")
}

/// The public address is put before it, so the leading slash is all that keeps it on this site.
fn is_own_path(path: &str) -> bool {
    path.starts_with('/') && path.len() <= MAX_RETURN_BYTES && path.bytes().all(|byte| byte.is_ascii_graphic())
}

fn session_cookie(site: &Site, session: Option<Session>) -> (HeaderName, String) {
    let Session { secret, expires_at } = session.unwrap_or_default();
    Cookie::Session.set(site, &secret, expires_at.unwrap_or_default().seconds - now_ms() / 1000)
}
