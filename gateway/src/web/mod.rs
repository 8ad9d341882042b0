//! Serves the web app, which `build.rs` has built from `web/`.

mod assets;
mod page;
mod share;

pub use page::{MapTiles, app};

use axum::Router;
use axum::routing::get;
use caravan_chassis::grpc::Peers;
use include_dir::{Dir, include_dir};

/// Empty in a build without the app.
static BUILT: Dir = include_dir!("$OUT_DIR/dist");

/// The paths of the app's own router. Any other path gets the API's 404.
const SCREENS: [&str; 6] = ["/", "/c/{id}", "/inbox", "/console", "/console/{tab}", "/console/runs/{id}"];

pub fn routes() -> Router<Peers> {
    let screens = SCREENS.into_iter().fold(Router::new(), |routes, path| routes.route(path, get(app)));
    screens.route("/assets/{name}", get(assets::serve)).route("/s/{slug}", get(share::show))
}
