//! Lets pages on other origins call the API with a key or a token. Cookies never go along, so a session stays with
//! Caravan's own origin.

use crate::Site;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS, ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE, ACCESS_CONTROL_REQUEST_HEADERS, ORIGIN, VARY,
};
use http::{HeaderValue, Method, StatusCode};

pub async fn layer(State(site): State<Site>, request: Request, next: Next) -> Response {
    let origin = request.headers().get(ORIGIN).filter(|origin| site.trusts(origin));
    let origin = origin.filter(|_| !request.uri().path().starts_with("/auth/")).cloned();
    let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
        let fixed = [(ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, PATCH, DELETE"), (ACCESS_CONTROL_MAX_AGE, "7200")];
        // SDKs add headers of their own, and `*` would not cover `Authorization`.
        let asked = request.headers().get(ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        (StatusCode::NO_CONTENT, fixed, asked.map(|names| [(ACCESS_CONTROL_ALLOW_HEADERS, names)]), ()).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.append(VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
    response
}
