//! The audit log of tool calls.

use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

const CALLS: &[Column] = &[
    ("RUN", "/run_id"),
    ("CALL", "/call_id"),
    ("CREATED", "/created_at"),
    ("USER", "/user"),
    ("TOOL", "/tool"),
    ("DECISION", "/decision"),
    ("BY", "/decider"),
    ("STATUS", "/status"),
    ("RESOLVED BY", "/resolved_by"),
    ("INPUT", "/input"),
];

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    #[arg(long, value_parser = ["ok", "error", "denied", "cancelled", "unknown"])]
    status: Option<String>,
    /// Only this user's calls
    #[arg(long)]
    user: Option<String>,
    /// Only this tool's calls
    #[arg(long)]
    tool: Option<String>,
    /// Only this run's calls
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum Action {
    /// Record what really became of an `unknown` call
    Resolve {
        run_id: String,
        call_id: String,
        /// `ok` if the call took effect, `error` if it did not
        #[arg(value_parser = ["ok", "error"])]
        outcome: String,
        /// How you know
        #[arg(long)]
        note: Option<String>,
    },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        if let Some(Action::Resolve { run_id, call_id, outcome, note }) = self.action {
            let path = ["runs", &run_id, "calls", &call_id, "resolve"];
            return Ok(Output::one(CALLS, api.post(&path, &json!({"status": outcome, "note": note})).await?));
        }
        let filters = [
            ("status", self.status.as_deref()),
            ("user", self.user.as_deref()),
            ("tool", self.tool.as_deref()),
            ("run_id", self.run.as_deref()),
        ];
        Ok(Output::list(CALLS, &api.list(&["calls"], &filters, self.limit.items).await?))
    }
}
