//! Tenants, and the rate limits of their users.

use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

const TENANTS: &[Column] =
    &[("TENANT", "/id"), ("NAME", "/name"), ("RUNS/MIN", "/runs_per_minute"), ("AT ONCE", "/runs_at_once")];
const CREATED: &[Column] = &[("TENANT", "/id"), ("NAME", "/name"), ("BUDGET USD", "/budget_usd")];

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum Action {
    /// Create a tenant
    Create {
        name: String,
        /// An id of your choosing, for caravan.toml to name [default: generated]
        #[arg(long)]
        id: Option<String>,
        /// Prepaid credit, in dollars [default: no limit]
        #[arg(long, value_name = "USD")]
        budget: Option<String>,
    },
    /// Replace the rate limits of a tenant's users who have none of their own
    Limits {
        tenant: String,
        /// 0 for no limit
        #[arg(long, value_name = "N")]
        runs_per_minute: u32,
        /// 0 for no limit
        #[arg(long, value_name = "N")]
        runs_at_once: u32,
    },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        Ok(match self.action {
            None => Output::list(TENANTS, &api.list(&["admin", "tenants"], &[], self.limit.items).await?),
            Some(Action::Create { name, id, budget }) => {
                let tenant = json!({"name": name, "id": id, "budget_usd": budget});
                Output::one(CREATED, api.create(&["admin", "tenants"], &tenant).await?)
            }
            Some(Action::Limits { tenant, runs_per_minute, runs_at_once }) => {
                let limits = json!({"runs_per_minute": runs_per_minute, "runs_at_once": runs_at_once});
                Output::one(TENANTS, api.put(&["admin", "tenants", &tenant, "limits"], &limits).await?)
            }
        })
    }
}
