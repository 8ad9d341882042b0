//! Serves Streamable HTTP, and decides on every request who may call.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use caravan_chassis::http_server;
use constant_time_eq::constant_time_eq;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio::net::TcpListener;

use super::access::Access;
use super::oauth::{METADATA_PATH, OAuth};
use super::{Secret, Server, Settings};
use crate::ServeError;

const BODY_BYTES_MAX: usize = 4 << 20;

/// A bound port, and the credentials that guard it.
pub(crate) struct Endpoint {
    listener: TcpListener,
    pub address: SocketAddr,
    guard: Guard,
}

struct Guard {
    server: Arc<Server>,
    /// Made for this one server, so it needs no audience, and holds every scope.
    token: Option<Secret>,
    oauth: Option<OAuth>,
}

impl Endpoint {
    pub(crate) fn bind(address: SocketAddr, server: Server, settings: &Settings) -> Result<Self, ServeError> {
        let oauth = OAuth::new(server.name, settings)?;
        let guard = Guard { server: Arc::new(server), token: settings.secret("MCP_BEARER_TOKEN")?, oauth };
        if guard.is_open() && !address.ip().is_loopback() {
            return Err(ServeError::Unprotected(address));
        }
        let failed = |error| ServeError::Listen(address, error);
        let listener = http_server::bind(address).map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener, guard })
    }

    /// Accepts connections until it is dropped.
    pub(crate) async fn serve(self) -> Infallible {
        let Self { listener, address, guard } = self;
        // With no sessions, even for older clients, any replica can answer any request.
        let mut config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .enforce_origin_validation();
        if guard.is_open() {
            config.allowed_hosts.push(address.ip().to_string());
        } else {
            // The check of `Host` stops DNS rebinding. A token does too, and works under any service name.
            config = config.disable_allowed_hosts();
        }
        let (server, sessions) = (guard.server.clone(), Arc::new(NeverSessionManager::default()));
        let mut open = Router::new().route("/healthz", get(async || "ok"));
        if let Some(oauth) = &guard.oauth {
            let metadata = get(Json(oauth.metadata()));
            open = open.route(METADATA_PATH, metadata.clone()).route(&format!("{METADATA_PATH}/{{*path}}"), metadata);
        }
        let mut mcp = Router::new()
            .route_service("/mcp", StreamableHttpService::new(move || Ok(server.clone()), sessions, config));
        if !guard.is_open() {
            mcp = mcp.route_layer(middleware::from_fn_with_state(Arc::new(guard), authorize));
        }
        tracing::info!(url = format!("http://{address}/mcp"), "listening");
        http_server::serve(listener, mcp.merge(open)).await
    }
}

impl Guard {
    fn is_open(&self) -> bool {
        self.token.is_none() && self.oauth.is_none()
    }

    async fn access(&self, given: &str) -> Result<Access, &'static str> {
        match (&self.token, &self.oauth) {
            (Some(token), _) if constant_time_eq(given.as_bytes(), token.expose().as_bytes()) => Ok(Access::operator()),
            (_, Some(oauth)) => oauth.access(given).await,
            _ => Err("The token is not this server's MCP_BEARER_TOKEN."),
        }
    }

    fn refuse(&self, status: StatusCode, error: Option<&str>, is_change: bool, reason: &'static str) -> Response {
        let error = error.map(|error| format!("error=\"{error}\""));
        let fields = error.into_iter().chain(self.oauth.as_ref().map(|oauth| oauth.challenge(is_change)));
        let challenge = format!("Bearer {}", fields.collect::<Vec<_>>().join(", "));
        (status, [(WWW_AUTHENTICATE, challenge.trim_end())], reason).into_response()
    }
}

async fn authorize(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let header = parts.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return guard.refuse(StatusCode::UNAUTHORIZED, None, false, "Send `Authorization: Bearer TOKEN`.");
    };
    let access = match guard.access(token.trim()).await {
        Ok(access) => access,
        Err(reason) => return guard.refuse(StatusCode::UNAUTHORIZED, Some("invalid_token"), false, reason),
    };
    // Older clients name the tool only in the body.
    let Ok(body) = to_bytes(body, BODY_BYTES_MAX).await else { return StatusCode::PAYLOAD_TOO_LARGE.into_response() };
    let message: Value = serde_json::from_slice(&body).unwrap_or_default();
    let tool = message["params"]["name"].as_str().filter(|_| message["method"] == "tools/call");
    let is_change = tool.is_some_and(|tool| guard.server.is_change(tool));
    if !access.allows(is_change) {
        let reason = "The token lacks a scope that this request needs.";
        return guard.refuse(StatusCode::FORBIDDEN, Some("insufficient_scope"), is_change, reason);
    }
    parts.extensions.insert(access);
    next.run(Request::from_parts(parts, Body::from(body))).await
}
