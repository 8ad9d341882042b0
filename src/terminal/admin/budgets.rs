//! Accounts: their limits, terms and top-ups.

use super::ledger::ENTRIES;
use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use caravan_chassis::ids::new_id;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

const BALANCES: &[Column] = &[
    ("TENANT", "/tenant_id"),
    ("USER", "/user"),
    ("AVAILABLE", "/available_usd"),
    ("HELD", "/held_usd"),
    ("SPENT", "/spent_usd"),
    ("CREDIT", "/budget_usd"),
    ("TODAY", "/spent_today_usd"),
    ("DAILY", "/daily_usd"),
    ("THIS MONTH", "/spent_this_month_usd"),
    ("MONTHLY", "/monthly_usd"),
    ("MARKUP %", "/markup_percent"),
    ("CUSTOMER", "/customer_id"),
];
const DEFAULTS: &[Column] = &[
    ("TENANT", "/tenant_id"),
    ("CREDIT", "/user_defaults/budget_usd"),
    ("DAILY", "/user_defaults/daily_usd"),
    ("MONTHLY", "/user_defaults/monthly_usd"),
];

/// Given before or after an action.
#[derive(Args)]
pub struct Account {
    /// The tenant's id [default: the key's own]
    #[arg(long, value_name = "ID", global = true)]
    pub tenant: Option<String>,
    /// One user of the tenant
    #[arg(long, global = true)]
    pub user: Option<String>,
}

impl Account {
    pub fn filters(&self) -> [(&'static str, Option<&str>); 2] {
        [("tenant_id", self.tenant.as_deref()), ("user", self.user.as_deref())]
    }

    pub async fn post(&self, api: &Api, route: &str, mut body: Value) -> Result<Value> {
        for (field, value) in self.filters().into_iter().filter(|(_, value)| value.is_some()) {
            body[field] = json!(value);
        }
        api.post(&["billing", route], &body).await
    }
}

#[derive(Args)]
pub struct Once {
    /// A repeat with the same key changes nothing [default: a new key]
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
}

impl Once {
    pub fn key(self) -> String {
        self.idempotency_key.unwrap_or_else(|| new_id("admin"))
    }
}

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    account: Account,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Args)]
struct Periods {
    /// The most to spend in a UTC day, or `none`
    #[arg(long, value_name = "USD")]
    daily: Option<String>,
    /// The most to spend in a UTC month, or `none`
    #[arg(long, value_name = "USD")]
    monthly: Option<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Set the limits of a tenant, or of one user
    Set(Periods),
    /// Show or set the limits for a tenant's users who have none of their own
    Defaults {
        /// What a user may spend before their first top-up, or `none`
        #[arg(long, value_name = "USD")]
        credit: Option<String>,
        #[command(flatten)]
        periods: Periods,
    },
    /// Add prepaid credit
    TopUp {
        usd: String,
        #[arg(long)]
        note: Option<String>,
        #[command(flatten)]
        once: Once,
    },
    /// Set a tenant's markup, or the Stripe customer of a tenant or a user
    Terms {
        /// Added to every price, or `none`
        #[arg(long, value_name = "PERCENT")]
        markup: Option<String>,
        /// Such as cus_123, or `none`
        #[arg(long, value_name = "ID")]
        customer: Option<String>,
    },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let (columns, route, body) = match self.action {
            None => return self.list(api).await,
            Some(Action::Set(Periods { daily, monthly })) => {
                (BALANCES, "budget", json!({"daily_usd": daily, "monthly_usd": monthly}))
            }
            Some(Action::Defaults { credit, periods: Periods { daily, monthly } }) => {
                anyhow::ensure!(self.account.user.is_none(), "defaults are for a whole tenant: leave out `--user`");
                (DEFAULTS, "user-defaults", json!({"budget_usd": credit, "daily_usd": daily, "monthly_usd": monthly}))
            }
            Some(Action::TopUp { usd, note, once }) => {
                (ENTRIES, "top-ups", json!({"amount_usd": usd, "note": note, "idempotency_key": once.key()}))
            }
            Some(Action::Terms { markup, customer }) => {
                (BALANCES, "terms", json!({"markup_percent": markup, "customer_id": customer}))
            }
        };
        Ok(Output::one(columns, self.account.post(api, route, body).await?))
    }

    async fn list(&self, api: &Api) -> Result<Output> {
        let filters = self.account.filters();
        if self.account.user.is_some() {
            return Ok(Output::one(BALANCES, api.fetch(&["billing", "balance"], &filters).await?.json().await?));
        }
        Ok(Output::list(BALANCES, &api.list(&["billing", "balances"], &filters, self.limit.items).await?))
    }
}
