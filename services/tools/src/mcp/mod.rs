//! The client side of MCP: one supervised [`Upstream`] for each server of the project.

mod bearer;
mod connection;
mod endpoint;
mod exchange;
mod failure;
mod handler;
mod lists;
mod process;
mod sessions;
mod throttle;
mod upstream;

pub use endpoint::{Dialer, Endpoint, Route};
pub use exchange::{Exchange, Heard, Replies, Request};
pub use failure::Failure;
pub use handler::{Asked, Reporter};
pub use lists::Kind;
pub use process::Process;
pub use sessions::Line;
pub use throttle::{Pass, Refusal};
pub use upstream::{Credential, NoLine, Upstream};
