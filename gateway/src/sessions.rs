//! Browser sessions: their cookies, and the check that a request which carries one was not forged by another site.

use crate::Site;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use caravan_chassis::problem::Problem;
use http::header::{AUTHORIZATION, CACHE_CONTROL, COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};

/// No page of another origin can send both the cookie and a header of its own choosing, as CORS allows no cookies here.
pub const CSRF_HEADER: &str = "caravan-csrf";

#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    /// A login that is on its way through the identity provider.
    Attempt,
}

impl Cookie {
    /// Browsers let no other host, and no page without TLS, set a cookie with the prefix.
    fn name(self, site: &Site) -> &'static str {
        match (self, site.is_https()) {
            (Self::Session, true) => "__Host-caravan_session",
            (Self::Session, false) => "caravan_session",
            (Self::Attempt, true) => "__Host-caravan_login",
            (Self::Attempt, false) => "caravan_login",
        }
    }

    pub fn read<'a>(self, site: &Site, headers: &'a HeaderMap) -> Option<&'a str> {
        // As bytes, since another program on the same host may have set a cookie that is not text.
        let mut pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        pairs.find_map(|pair| str::from_utf8(pair).ok()?.trim().strip_prefix(self.name(site))?.strip_prefix('='))
    }

    /// `Lax`, because the identity provider sends the browser back from another site.
    pub fn set(self, site: &Site, value: &str, seconds: i64) -> (HeaderName, String) {
        let (name, secure) = (self.name(site), if site.is_https() { "; Secure" } else { "" });
        (SET_COOKIE, format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"))
    }

    pub fn clear(self, site: &Site) -> (HeaderName, String) {
        self.set(site, "", 0)
    }
}

pub fn check_csrf(headers: &HeaderMap) -> Result<(), Problem> {
    // The browser's own word holds even behind a proxy that allows cross-origin requests.
    let is_foreign = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin");
    if is_foreign || !headers.contains_key(CSRF_HEADER) {
        let rule = format!("a browser must send this from Caravan's own origin, with the header `{CSRF_HEADER}: 1`");
        return Err(Problem::new(StatusCode::FORBIDDEN, "csrf", rule));
    }
    Ok(())
}

/// Turns a session cookie into the credential that the services take.
pub async fn layer(State(site): State<Site>, mut request: Request, next: Next) -> Result<Response, Problem> {
    let session =
        Cookie::Session.read(&site, request.headers()).filter(|_| !request.headers().contains_key(AUTHORIZATION));
    let Some(credential) = session.and_then(|secret| HeaderValue::try_from(format!("Bearer {secret}")).ok()) else {
        return Ok(next.run(request).await);
    };
    if !request.method().is_safe() {
        check_csrf(request.headers())?;
    }
    request.headers_mut().insert(AUTHORIZATION, credential);
    let mut response = next.run(request).await;
    // A shared cache knows to skip a request with `Authorization`, but not one with a cookie.
    response.headers_mut().append(CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
    Ok(response)
}
