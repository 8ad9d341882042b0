//! `caravan admin`. Each topic has a module with its `Command`, whose doc comments are the help text.

mod brake;
mod budgets;
mod calls;
mod data;
mod held;
mod keys;
mod ledger;
mod output;
mod runs;
mod tenants;
mod usage;
mod users;

use super::api::Api;
use super::connect;
use crate::cli::TargetArgs;
use anyhow::{Context, Result};
use caravan_proto::orchestrator::ListAgentsResponse;
use clap::{Args, Subcommand};
use output::Output;
use std::io::{Write, stderr};
use std::time::Duration;

/// The brake must work while the orchestrator, which alone knows of demo mode, is away.
const DEMO_CHECK_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct AdminArgs {
    #[command(subcommand)]
    topic: Topic,
    /// Write JSON instead of a table
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Subcommand)]
enum Topic {
    /// List or create tenants, and set their rate limits
    Tenants(tenants::Command),
    /// List a tenant's users, set their rate limits, or log them out
    Users(users::Command),
    /// Export or erase what is kept of a user
    Data(data::Command),
    /// List, create or revoke keys
    Keys(keys::Command),
    /// Make a link that logs one browser in, once, within 15 minutes
    LoginLink(keys::LoginLink),
    /// List balances, set limits and terms, or add prepaid credit
    Budgets(budgets::Command),
    /// List ledger entries, newest first; correct an account; or verify every balance
    Ledger(ledger::Command),
    /// Sum usage by day, user, agent, model or tool
    Usage(usage::Usage),
    /// Show a month's statement
    Statement(usage::Statement),
    /// List the usage events for Stripe, or decide one that is stuck
    Stripe(usage::Stripe),
    #[command(flatten)]
    Brake(brake::Command),
    /// List runs, newest first
    Runs(runs::Command),
    /// List, release or cancel the runs that wait for review after a restore
    Held(held::Command),
    /// List the tool calls that are not read-only, newest first
    Calls(calls::Command),
}

impl Topic {
    async fn execute(self, api: &Api, as_json: bool) -> Result<Output> {
        match self {
            Self::Tenants(command) => command.execute(api).await,
            Self::Users(command) => command.execute(api).await,
            Self::Data(command) => command.execute(api).await,
            Self::Keys(command) => command.execute(api).await,
            Self::LoginLink(command) => command.execute(api).await,
            Self::Budgets(command) => command.execute(api).await,
            Self::Ledger(command) => command.execute(api, as_json).await,
            Self::Usage(command) => command.execute(api).await,
            Self::Statement(command) => command.execute(api).await,
            Self::Stripe(command) => command.execute(api).await,
            Self::Brake(command) => command.execute(api).await,
            Self::Runs(command) => command.execute(api).await,
            Self::Held(command) => command.execute(api).await,
            Self::Calls(command) => command.execute(api).await,
        }
    }
}

#[derive(Args)]
struct Limit {
    /// The most to list
    #[arg(long = "limit", value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    items: u32,
}

pub async fn admin(args: AdminArgs) -> Result<()> {
    let api = connect::find(&args.target, None)?
        .context("no `caravan up` is running here: start one, or give `--url` and CARAVAN_API_KEY")?;
    let output = args.topic.execute(&api, args.json).await?;
    let agents = tokio::time::timeout(DEMO_CHECK_TIMEOUT, api.get::<ListAgentsResponse>(&["agents"])).await;
    if matches!(agents, Ok(Ok(agents)) if agents.demo) {
        writeln!(stderr(), "Demo: this is simulated data.")?;
    }
    output.print(args.json)
}
