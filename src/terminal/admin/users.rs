//! A tenant's users: who they are, their rate limits and their sessions.

use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use caravan_proto::billing::GetMeResponse;
use clap::{Args, Subcommand};
use serde_json::json;

const USERS: &[Column] = &[
    ("USER", "/user"),
    ("NAME", "/display_name"),
    ("EMAIL", "/email"),
    ("ORIGIN", "/origin"),
    ("RUNS/MIN", "/runs_per_minute"),
    ("AT ONCE", "/runs_at_once"),
    ("SINCE", "/created_at"),
];

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    /// [default: yours]
    #[arg(long, global = true, value_name = "ID")]
    tenant: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum Action {
    /// Replace a user's own rate limits. One that is left out follows the default
    Limits {
        user: String,
        /// 0 for no limit
        #[arg(long, value_name = "N")]
        runs_per_minute: Option<u32>,
        /// 0 for no limit
        #[arg(long, value_name = "N")]
        runs_at_once: Option<u32>,
    },
    /// End a user's browser sessions, and void their login links
    Logout { user: String },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let tenant = match self.tenant {
            Some(named) => named,
            None => api.get::<GetMeResponse>(&["me"]).await?.tenant_id,
        };
        Ok(match self.action {
            None => {
                Output::list(USERS, &api.list(&["users"], &[("tenant_id", Some(&tenant))], self.limit.items).await?)
            }
            Some(Action::Limits { user, runs_per_minute, runs_at_once }) => {
                let limits =
                    json!({"tenant_id": tenant, "runs_per_minute": runs_per_minute, "runs_at_once": runs_at_once});
                Output::one(USERS, api.put(&["users", &user, "limits"], &limits).await?)
            }
            Some(Action::Logout { user }) => {
                let ended = api.post(&["admin", "end-sessions"], &json!({"tenant_id": tenant, "user": user})).await?;
                Output::one(&[("SESSIONS AND LINKS ENDED", "/ended")], ended)
            }
        })
    }
}
