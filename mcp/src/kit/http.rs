//! Serves Streamable HTTP, and decides who may call.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use caravan_chassis::http_server;
use constant_time_eq::constant_time_eq;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

use super::{Server, Settings};
use crate::ServeError;

/// A bound port, and the token that guards it.
pub(crate) struct Endpoint {
    listener: TcpListener,
    pub address: SocketAddr,
    token: Option<String>,
}

impl Endpoint {
    pub(crate) fn bind(address: SocketAddr, settings: &Settings) -> Result<Self, ServeError> {
        let token = settings.get("MCP_BEARER_TOKEN");
        if token.is_none() && !address.ip().is_loopback() {
            return Err(ServeError::Unprotected(address));
        }
        let failed = |error| ServeError::Listen(address, error);
        let listener = http_server::bind(address).map_err(failed)?;
        Ok(Self { address: listener.local_addr().map_err(failed)?, listener, token })
    }

    /// Accepts connections until it is dropped.
    pub(crate) async fn serve(self, server: Server) -> Infallible {
        // With no sessions, even for older clients, any replica can answer any request.
        let mut config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .enforce_origin_validation();
        match self.token {
            // The check of `Host` stops DNS rebinding. A token does too, and works under any service name.
            Some(_) => config = config.disable_allowed_hosts(),
            None => config.allowed_hosts.push(self.address.ip().to_string()),
        }
        // Without a token any local process can call, and could claim to be anyone.
        let server = Arc::new(server.believing_callers(self.token.is_some()));
        let sessions = Arc::new(NeverSessionManager::default());
        let mut router = Router::new()
            .route_service("/mcp", StreamableHttpService::new(move || Ok(server.clone()), sessions, config));
        if let Some(token) = self.token {
            router = router.route_layer(middleware::from_fn_with_state(Arc::from(token), authenticate));
        }
        tracing::info!(url = format!("http://{}/mcp", self.address), "listening");
        http_server::serve(self.listener, router.route("/healthz", get(async || "ok"))).await
    }
}

async fn authenticate(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let is_valid = header.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && constant_time_eq(given.trim().as_bytes(), token.as_bytes())
    });
    if is_valid {
        return next.run(request).await;
    }
    let hint = "Send this server's MCP_BEARER_TOKEN as `Authorization: Bearer TOKEN`.";
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], hint).into_response()
}
