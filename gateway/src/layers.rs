//! What happens to a request before its handler: a span and a timer, then the check of its key.

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::{Access, Authenticator};
use caravan_chassis::problem::Problem;
use caravan_chassis::telemetry::{TRACEPARENT, continue_trace, metrics};
use caravan_proto::common::Role;
use std::time::Instant;
use tracing::{Instrument, field::Empty};

pub async fn trace(request: Request, next: Next) -> Response {
    let method = request.method().as_str();
    // The route's pattern, not the path: that is whatever the client sent.
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let name = route.map_or_else(|| "HTTP".to_owned(), |route| format!("{method} {route}"));
    let span = tracing::info_span!(parent: None, "request", otel.name = name, otel.kind = "server",
        otel.status_code = Empty, http.request.method = method, http.route = route, http.response.status_code = Empty);
    if let Some(parent) = request.headers().get(TRACEPARENT).and_then(|value| value.to_str().ok()) {
        continue_trace(&span, parent);
    }
    // A method, too, can be any word.
    let is_usual = ["GET", "POST", "PUT", "PATCH", "DELETE"].contains(&method);
    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    metrics::observe_http(if is_usual { &name } else { "HTTP" }, response.status().as_u16(), started.elapsed());
    span.record("http.response.status_code", i64::from(response.status().as_u16()));
    if response.status().is_server_error() {
        span.record("otel.status_code", "error");
    }
    response
}

/// The services check the key again, and its role. This check is here so that a stranger's body is never read.
pub async fn authenticate(State(keys): State<Authenticator>, mut request: Request, next: Next) -> Response {
    match keys.admit(Access::Key(Role::User), request.headers()).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller.unwrap_or_default());
            next.run(request).await
        }
        Err(status) => Problem::from(status).into_response(),
    }
}
