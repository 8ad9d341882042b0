//! The list of runs.

use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use clap::Args;

pub(super) const RUNS: &[Column] = &[
    ("RUN", "/id"),
    ("CREATED", "/created_at"),
    ("USER", "/user"),
    ("AGENT", "/agent"),
    ("STATUS", "/status"),
    ("REASON", "/reason"),
    ("USD", "/cost_usd"),
    ("CONVERSATION", "/conversation_id"),
];

#[derive(Args)]
pub struct Command {
    #[arg(long, value_parser = ["queued", "running", "waiting", "completed", "stopped", "failed", "cancelled"])]
    status: Option<String>,
    /// Only this user's runs
    #[arg(long)]
    user: Option<String>,
    /// Only this conversation's runs
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// An age such as 15m, or an RFC 3339 time
    #[arg(long, value_name = "AGE")]
    older_than: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let filters = [
            ("status", self.status.as_deref()),
            ("user", self.user.as_deref()),
            ("conversation_id", self.conversation.as_deref()),
            ("older_than", self.older_than.as_deref()),
        ];
        Ok(Output::list(RUNS, &api.list(&["runs"], &filters, self.limit.items).await?))
    }
}
