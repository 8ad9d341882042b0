//! What all our MCP servers share, so that a new one is only its tools.
//!
//! A server implements [`Tool`] for each tool, adds them to a [`Server`], and reaches its upstream API through a
//! [`Provider`]. The kit does the rest: both transports and protocol eras, schemas, `READ_ONLY`, trust and logs.

pub(crate) mod http;
mod provider;
mod server;
mod settings;
pub(crate) mod stdio;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use provider::{Provider, Refusal};
pub(crate) use server::Server;
pub(crate) use settings::Settings;
pub(crate) use tool::{Call, Tool, ToolError, looks_up};
