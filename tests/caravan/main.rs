//! End-to-end tests: real `caravan` processes between a scripted model, a scripted MCP server and a client.
//!
//! `cargo xtask test` starts the PostgreSQL server that some of them need, and finds nginx.

#![allow(clippy::unwrap_used, reason = "a helper that cannot do its job fails the test")]

mod harness;

mod access;
mod allowances;
mod approvals;
mod attachments;
mod backups;
mod books;
mod brake;
mod bytes;
mod cancels;
mod caps;
mod chaos;
mod dashboards;
mod dev;
mod doors;
mod erasing;
mod evals;
mod grpc;
mod history;
mod identity;
mod inspector;
mod limits;
mod long_conversations;
mod main_job;
mod mcp;
mod models;
mod money;
mod outages;
mod projects;
mod providers;
mod review;
mod skills;
mod stored;
mod streams;
mod sub_agents;
mod support;
mod takeover;
mod telegram;
mod terminal;
mod traces;
mod travel;
mod turn_taking;
mod upgrades;
mod villas;
mod webhooks;
