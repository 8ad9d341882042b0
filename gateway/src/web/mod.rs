//! Serves the web app, which `build.rs` has built from `web/`.

mod assets;
mod page;
mod share;

pub use page::{MapTiles, app};

use axum::Router;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use caravan_chassis::grpc::Peers;
use http::{HeaderMap, header::ACCEPT};
use include_dir::{Dir, include_dir};

/// Empty in a build without the app.
static BUILT: Dir = include_dir!("$OUT_DIR/dist");

/// The paths of the app's own router. Any other path gets the API's 404.
const SCREENS: [&str; 7] = ["/", "/c/{id}", "/account", "/inbox", "/console", "/console/{tab}", "/console/runs/{id}"];

pub fn routes() -> Router<Peers> {
    let screens = SCREENS.into_iter().fold(Router::new(), |routes, path| routes.route(path, get(app)));
    screens.route("/assets/{name}", get(assets::serve)).route("/s/{slug}", get(share::show))
}

/// Sends a browser on to a screen of the app. `None` for any other client, and in a build without the app.
pub fn to_screen(headers: &HeaderMap, path: &str) -> Option<Response> {
    let is_browser = headers.get(ACCEPT)?.as_bytes().starts_with(b"text/html");
    (is_browser && BUILT.contains("index.html")).then(|| Redirect::to(path).into_response())
}
