//! What every test is made of. `use crate::harness::*` brings all of it.

mod checkout;
mod client;
mod mcp;
mod node;
mod port;
mod postgres;
mod stream;
mod wait;
mod world;

pub use checkout::Checkout;
pub use client::{Answer, Client, nanos};
pub use node::{Mesh, Node, Process, ROLES};
pub use port::Port;
pub use postgres::Postgres;
pub use stream::{Event, Stream, shown};
pub use wait::{PATIENCE, patiently, until};
pub use world::{ADMIN_KEY, AGENTS, MODEL_KEY, World};

pub use caravan_sim::{Bill, Fault, Reply};
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use std::time::Duration;

/// A turn that calls one tool.
pub fn call(tool: &str, input: Value) -> Reply {
    Reply::new().call(tool, input)
}

/// A turn that sends `text` and then stays open until its client hangs up.
pub fn endless(text: &str) -> Reply {
    Reply::say(text).fault(Fault::Stall)
}

/// A JSON string's text.
#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// One string field of each item.
pub fn column<'a>(items: impl IntoIterator<Item = &'a Value>, field: &str) -> Vec<&'a str> {
    items.into_iter().map(|item| text(&item[field])).collect()
}
