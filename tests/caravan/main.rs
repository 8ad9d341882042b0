//! End-to-end tests: real `caravan` processes between a scripted model, a scripted MCP server and a client.
//!
//! `cargo xtask test` starts the PostgreSQL server that some of them need, and finds nginx.

#![allow(clippy::unwrap_used, reason = "a helper that cannot do its job fails the test")]

mod harness;

mod approvals;
mod brake;
mod bytes;
mod cancels;
mod caps;
mod chaos;
mod grpc;
mod history;
mod limits;
mod main_job;
mod outages;
mod providers;
mod streams;
mod takeover;
mod terminal;
mod traces;
mod turn_taking;
