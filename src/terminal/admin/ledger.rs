//! The ledger: its entries, corrections, and the check of every balance.

use super::budgets::{Account, Once};
use super::output::{Column, Output};
use super::usage::Csv;
use super::{Api, Limit};
use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

pub const ENTRIES: &[Column] = &[
    ("NUMBER", "/number"),
    ("CREATED", "/created_at"),
    ("KIND", "/kind"),
    ("FROM", "/debit_account"),
    ("TO", "/credit_account"),
    ("SPEND", "/amount_usd"),
    ("CREDIT", "/credit_usd"),
    ("MODEL", "/model"),
    ("ESTIMATED", "/estimated"),
    ("RUN", "/run_id"),
    ("NOTE", "/note"),
];
const CHECKS: &[Column] =
    &[("TENANT", "/tenant_id"), ("ACCOUNTS", "/accounts"), ("ENTRIES", "/entries"), ("SPENT", "/spent_usd")];

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    account: Account,
    /// Only this run's entries, with its sub-agents'
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    csv: Csv,
}

#[derive(Subcommand)]
enum Action {
    /// Rebuild every balance from the entries, of all tenants or one. Exits with 1 if any differs
    Verify,
    /// Add an entry that puts an account right
    Correct {
        #[command(flatten)]
        by: Amount,
        /// Why
        #[arg(long)]
        note: String,
        #[command(flatten)]
        once: Once,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Amount {
    /// Added to the spend; negative for a refund
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    spend: Option<String>,
    /// Added to the prepaid credit; negative to take a top-up back
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    credit: Option<String>,
}

impl Command {
    pub async fn execute(self, api: &Api, as_json: bool) -> Result<Output> {
        match self.action {
            Some(Action::Verify) => verify(api, &self.account, as_json).await,
            Some(Action::Correct { by, note, once }) => {
                let body = json!({"amount_usd": by.spend, "credit_usd": by.credit, "note": note, "idempotency_key": once.key()});
                Ok(Output::one(ENTRIES, self.account.post(api, "corrections", body).await?))
            }
            None => {
                let filters = [&self.account.filters()[..], &[("run_id", self.run.as_deref())]].concat();
                if self.csv.is_wanted {
                    return Csv::save(api, &["billing", "ledger"], &filters).await;
                }
                Ok(Output::list(ENTRIES, &api.list(&["billing", "ledger"], &filters, self.limit.items).await?))
            }
        }
    }
}

async fn verify(api: &Api, account: &Account, as_json: bool) -> Result<Output> {
    ensure!(account.user.is_none(), "a tenant is verified as a whole: leave out `--user`");
    let checks = api.list(&["billing", "ledger", "verify"], &account.filters(), u32::MAX).await?;
    let mut output = Output::list(CHECKS, &checks);
    for check in &checks {
        for problem in check["problems"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            output.text += &format!("{}: {problem}\n", check["tenant_id"].as_str().unwrap_or_default());
        }
    }
    if checks.iter().any(|check| check["problems"] != json!([])) {
        output.print(as_json)?;
        bail!("the books do not agree with the ledger");
    }
    output.text += "Every balance agrees with the ledger.\n";
    Ok(output)
}
