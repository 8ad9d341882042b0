//! The client side of MCP: one supervised [`Upstream`] for each server of the project.

mod connection;
mod endpoint;
mod failure;
mod process;
mod sessions;
mod upstream;

pub use endpoint::{Dialer, Endpoint, Route};
pub use failure::Failure;
pub use process::Process;
pub use sessions::Line;
pub use upstream::{NoLine, Upstream};
