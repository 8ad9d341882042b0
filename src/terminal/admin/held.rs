//! The runs that wait for review after a restore.

use super::output::Output;
use super::runs::RUNS;
use super::{Api, Limit};
use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    /// [default: the key's]
    #[arg(long, global = true, value_name = "ID")]
    tenant: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum Action {
    /// Let runs go on from where the backup found them. Whatever they did after it, they may do again
    Release {
        #[arg(required = true)]
        run_ids: Vec<String>,
    },
    /// End runs, and record their open tool calls as `unknown`
    Cancel {
        #[arg(required_unless_present = "all")]
        run_ids: Vec<String>,
        /// Every held run of the tenant
        #[arg(long, conflicts_with = "run_ids")]
        all: bool,
    },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let list = async |limit| api.list(&["held-runs"], &[("tenant_id", self.tenant.as_deref())], limit).await;
        let (releases, run_ids) = match self.action {
            None => return Ok(Output::list(RUNS, &list(self.limit.items).await?)),
            Some(Action::Release { run_ids }) => (true, run_ids),
            Some(Action::Cancel { run_ids, all: false }) => (false, run_ids),
            Some(Action::Cancel { all: true, .. }) => {
                let held = list(u32::MAX).await?;
                (false, held.iter().filter_map(|run| Some(run["id"].as_str()?.to_owned())).collect())
            }
        };
        let (verdict, mut reviewed) = (json!({"release": releases, "tenant_id": self.tenant}), Vec::new());
        for run_id in &run_ids {
            reviewed.push(api.post(&["held-runs", run_id], &verdict).await.with_context(|| format!("at {run_id}"))?);
        }
        Ok(Output::list(RUNS, &reviewed))
    }
}
