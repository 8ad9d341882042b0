//! Caravan's own MCP servers. Each is a few tools on the shared [`kit`], and runs on stdio or Streamable HTTP.

mod docs;
mod duffel;
mod files;
mod flights;
mod geo;
mod git;
mod hotels;
mod kit;
mod money;
mod open_meteo;
mod party;
mod product;
mod secrets;
#[cfg(test)]
mod tests;
mod tickets;
mod trip;
mod villas;
mod weather;

use std::io;
use std::net::SocketAddr;

use include_dir::Dir;

pub use self::docs::is_unwritten;
pub use self::files::is_closed;
pub use self::git::{ChangedFile, GitError, Repository};
use self::kit::{Server, Settings};
pub use self::secrets::{has_key, secret_in};

/// The servers that [`serve`] can run.
pub const NAMES: &[&str] =
    &["flights", "hotels", "weather", "docs", "trip", "product", "tickets", "git", "files", "villas"];

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("there is no MCP server named `{0}`: choose from {names}", names = NAMES.join(", "))]
    Unknown(String),
    #[error("{0} must be {1}")]
    Setting(&'static str, &'static str),
    #[error("the file in {0} cannot be read: {1}")]
    File(&'static str, String),
    #[error("other machines can reach {0}: set MCP_BEARER_TOKEN or MCP_OAUTH_ISSUER, or listen on 127.0.0.1")]
    Unprotected(SocketAddr),
    #[error("could not listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("could not set up the HTTP client")]
    Client(#[source] reqwest::Error),
    #[error("the MCP session failed")]
    Session(#[source] Box<dyn std::error::Error + Send + Sync>),
}

/// Runs a server with the settings in the process's environment. `apps` holds the built-in apps, whose files a
/// server may be asked to read.
///
/// With no address it speaks on stdio, writes nothing else to stdout, and returns when stdin closes. With one, it
/// serves Streamable HTTP at `/mcp` until it is dropped.
pub async fn serve(name: &str, listen: Option<SocketAddr>, apps: &'static Dir<'static>) -> Result<(), ServeError> {
    let settings = Settings::of_process(apps);
    let server = build(name, &settings)?;
    match listen {
        None => kit::stdio::serve(server, rmcp::transport::io::stdio_pipes()).await,
        Some(address) => match kit::http::Endpoint::bind(address, server, &settings)?.serve().await {},
    }
}

fn build(name: &str, settings: &Settings) -> Result<Server, ServeError> {
    match name {
        "flights" => flights::server(settings),
        "hotels" => hotels::server(settings),
        "weather" => weather::server(settings),
        "docs" => docs::server(settings),
        "trip" => trip::server(settings),
        "git" => git::server(settings),
        "files" => files::server(settings),
        "product" => product::server(settings),
        "tickets" => tickets::server(settings),
        "villas" => villas::server(settings),
        _ => Err(ServeError::Unknown(name.to_owned())),
    }
}
