//! End-to-end tests: real `caravan` processes between a scripted model, a scripted MCP server and a client.
//!
//! `cargo xtask test` starts the PostgreSQL server that some of them need, and finds nginx.

#![allow(clippy::unwrap_used, reason = "a helper that cannot do its job fails the test")]

mod harness;

mod bytes;
