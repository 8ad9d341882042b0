//! The HTTP door of the mesh. It translates JSON and SSE to gRPC, and holds no business rule.

mod cors;
mod doors;
mod extract;
mod layers;
mod openapi;
mod relay;
mod routes;
mod sessions;
mod sse;
mod telegram;
mod web;

pub use telegram::Telegram;
pub use web::MapTiles;

use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use axum::{Extension, Router};
use bytes::Bytes;
use caravan_chassis::grpc::{Authenticator, Peers};
use caravan_chassis::problem::Problem;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use std::sync::Arc;

/// What browsers are told about this Caravan.
#[derive(Clone)]
pub struct Site {
    /// With no slash at its end. Links are built on this, and never on a request's `Host`.
    pub public_url: Arc<str>,
    pub is_demo: bool,
    pub map_tiles: Option<MapTiles>,
    /// The other origins whose pages may call the API, as browsers spell them, or `*` for any.
    pub cors_origins: Arc<[String]>,
}

impl Site {
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.public_url)
    }

    fn trusts(&self, origin: &HeaderValue) -> bool {
        let is_own = origin.to_str().is_ok_and(|origin| self.public_url.split('/').take(3).eq(origin.split('/')));
        is_own || self.cors_origins.iter().any(|allowed| allowed == "*" || origin == allowed)
    }

    fn is_https(&self) -> bool {
        self.public_url.starts_with("https://")
    }
}

/// Adds the HTTP API to the routes that a process already serves.
pub fn mount(process_routes: Router, peers: &Peers, keys: Authenticator, site: Site) -> Router {
    let (api, description) = routes::all(&|routes| {
        let routes = routes.route_layer(from_fn_with_state(keys.clone(), layers::authenticate));
        routes.route_layer(from_fn_with_state(site.clone(), sessions::layer))
    })
    .split_for_parts();
    let description = Bytes::from(openapi::complete(description).to_string());
    let mut api = api
        .merge(web::routes())
        .merge(doors::reference::routes())
        .route_layer(Extension(site.clone()))
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], description)))
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route);
    if !site.cors_origins.is_empty() {
        api = api.layer(from_fn_with_state(site, cors::layer));
    }
    let api = api.layer(from_fn(layers::trace)).with_state(peers.clone());
    api.merge(process_routes.method_not_allowed_fallback(wrong_method))
}

async fn unknown_route() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such route: /openapi.json lists them")
}

async fn wrong_method() -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "the `Allow` header lists this route's methods")
}
