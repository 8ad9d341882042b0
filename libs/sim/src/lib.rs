//! Simulated providers at the HTTP boundary, for tests and for demo mode.
//!
//! Each simulator listens on a free loopback port and stops when its handle is dropped. The code
//! under test is the real client: only its base URL differs.

mod model;
mod server;

pub use model::{Bill, Fault, Model, Protocol, Reply, Request, ToolResult};
