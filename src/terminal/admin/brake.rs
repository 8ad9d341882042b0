//! The emergency brake.

use super::Api;
use super::output::{Column, Output};
use anyhow::{Result, ensure};
use caravan_proto::billing::{ListPausesResponse, PauseScope};
use clap::{ArgGroup, Args, Subcommand};
use serde_json::json;

const PAUSES: &[Column] = &[
    ("TENANT", "/scope/tenant_id"),
    ("USER", "/scope/user"),
    ("TOOL", "/scope/tool"),
    ("EVERYTHING", "/scope/everything"),
    ("SINCE", "/created_at"),
    ("BY", "/paused_by"),
    ("REASON", "/reason"),
];

#[derive(Subcommand)]
pub enum Command {
    /// Stop a tool, a user, a tenant or everything, on every replica within 5 seconds
    Pause {
        #[command(flatten)]
        scope: ScopeArgs,
        /// Why, for whoever lists the pauses
        #[arg(long)]
        reason: Option<String>,
    },
    /// Lift the pause with exactly this scope
    Resume(ScopeArgs),
    /// List the pauses in force
    Pauses,
}

#[derive(Args)]
#[command(group(ArgGroup::new("scope").required(true).multiple(true)))]
pub struct ScopeArgs {
    /// A tool, by the name that models see
    #[arg(long, group = "scope")]
    tool: Option<String>,
    /// A tenant
    #[arg(long, group = "scope", value_name = "ID")]
    tenant: Option<String>,
    /// A user of that tenant
    #[arg(long, group = "scope", requires = "tenant")]
    user: Option<String>,
    /// All work
    #[arg(long, group = "scope", conflicts_with_all = ["tool", "tenant", "user"])]
    everything: bool,
}

impl Command {
    /// A change is answered with the pauses that it leaves in force.
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let pauses = async || api.get::<ListPausesResponse>(&["admin", "pauses"]).await.map(|list| list.items);
        match self {
            Self::Pause { scope, reason } => {
                api.post(&["admin", "pause"], &json!({"scope": PauseScope::from(scope), "reason": reason})).await?;
            }
            Self::Resume(scope) => {
                let scope = PauseScope::from(scope);
                // A mistyped scope must not pass for a lifted pause.
                let is_paused = pauses().await?.iter().any(|pause| pause.scope.as_ref() == Some(&scope));
                ensure!(is_paused, "no pause has exactly that scope: `caravan admin pauses` lists them");
                api.post(&["admin", "resume"], &json!({"scope": scope})).await?;
            }
            Self::Pauses => {}
        }
        Ok(Output::list(PAUSES, &pauses().await?))
    }
}

impl From<ScopeArgs> for PauseScope {
    fn from(ScopeArgs { tool, tenant, user, everything }: ScopeArgs) -> Self {
        Self { tenant_id: tenant, user, tool, everything }
    }
}
