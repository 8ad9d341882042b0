//! What all our MCP servers share, so that a new one is only its tools.
//!
//! A server implements [`Tool`] for each tool, adds them to a [`Server`], and reaches its upstream API through a
//! [`Provider`]. It may add a [`Resource`] or a [`Prompt`] likewise. The kit does the rest: both transports and
//! protocol eras, schemas, `READ_ONLY`, trust and logs.

mod access;
mod business;
mod cache;
pub(crate) mod http;
mod mutations;
mod oauth;
mod offerings;
mod provider;
pub(crate) mod schema;
mod server;
mod settings;
pub(crate) mod size;
pub(crate) mod stdio;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use access::Caller;
pub(crate) use business::{Business, Sight};
pub(crate) use offerings::{Prompt, Resource};
pub(crate) use provider::{Failure, Provider, Refusal};
pub(crate) use schema::Limit;
pub(crate) use server::{Server, without_nulls};
pub(crate) use settings::{Secret, Settings};
pub(crate) use tool::{Call, Tool, ToolError, blocking, changes, looks_up};
