//! Usage, statements, and their export to Stripe.

use super::budgets::Account;
use super::output::{Column, Output};
use super::{Api, Limit};
use crate::terminal::text::inert;
use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use std::io::{ErrorKind, IsTerminal, Write, stdout};

const GROUPS: [Column; 5] =
    [("DAY", "/day"), ("USER", "/user"), ("AGENT", "/agent"), ("MODEL", "/model"), ("TOOL", "/tool")];
const SUMS: &[Column] = &[
    ("CALLS", "/calls"),
    ("INPUT", "/usage/input_tokens"),
    ("CACHE READ", "/usage/cache_read_tokens"),
    ("CACHE WRITE", "/usage/cache_write_tokens"),
    ("OUTPUT", "/usage/output_tokens"),
    ("USD", "/cost_usd"),
    ("CACHE SAVED", "/cache_savings_usd"),
];
const TOTALS: &[Column] = &[
    ("TENANT", "/tenant_id"),
    ("USER", "/user"),
    ("MONTH", "/month"),
    ("FINAL", "/is_final"),
    ("USAGE", "/usage_usd"),
    ("CORRECTIONS", "/corrections_usd"),
    ("TOTAL", "/total_usd"),
    ("CREDIT ADDED", "/credit_usd"),
    ("CACHE SAVED", "/cache_savings_usd"),
];
const LINES: &[Column] = &[
    ("USER", "/user"),
    ("KIND", "/kind"),
    ("MODEL", "/model"),
    ("TOOL", "/tool"),
    ("ENTRIES", "/entries"),
    ("SPEND", "/amount_usd"),
    ("CREDIT", "/credit_usd"),
];
const EVENTS: &[Column] = &[
    ("EVENT", "/id"),
    ("USED", "/used_at"),
    ("TENANT", "/tenant_id"),
    ("CUSTOMER", "/customer_id"),
    ("VALUE", "/value"),
    ("STATE", "/state"),
    ("PROBLEM", "/problem"),
];

#[derive(Args)]
pub struct Csv {
    /// Write all of it as CSV
    #[arg(long = "csv", conflicts_with = "json")]
    pub is_wanted: bool,
}

impl Csv {
    /// Copies to standard output as it arrives, since a ledger may be larger than memory.
    pub async fn save(api: &Api, path: &[&str], filters: &[(&str, Option<&str>)]) -> Result<Output> {
        let mut response = api.fetch(path, &[filters, &[("format", Some("csv"))]].concat()).await?;
        while let Some(chunk) = response.chunk().await? {
            let shown = stdout().is_terminal().then(|| inert(&String::from_utf8_lossy(&chunk).replace('\r', "")));
            match stdout().write_all(shown.as_ref().map_or(&chunk, |text| text.as_bytes())) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                written => written?,
            }
        }
        Ok(Output { text: String::new(), json: Value::Null })
    }
}

#[derive(Args)]
pub struct Usage {
    #[command(flatten)]
    account: Account,
    /// Any of day, user, agent, model and tool, with commas between
    #[arg(long, value_name = "GROUPS", default_value = "day")]
    by: String,
    /// The first UTC day, such as 2027-01-01 [default: the first of the month]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last UTC day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    #[command(flatten)]
    csv: Csv,
}

impl Usage {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let range = [("group_by", Some(&*self.by)), ("from", self.from.as_deref()), ("to", self.to.as_deref())];
        let (path, filters) = (["billing", "usage"], [&self.account.filters()[..], &range].concat());
        if self.csv.is_wanted {
            return Csv::save(api, &path, &filters).await;
        }
        let groups = GROUPS.into_iter().filter(|(_, place)| self.by.contains(&place[1..]));
        let columns: Vec<_> = groups.chain(SUMS.iter().copied()).collect();
        Ok(Output::list(&columns, &api.list(&path, &filters, u32::MAX).await?))
    }
}

#[derive(Args)]
pub struct Statement {
    /// Such as 2027-01
    month: String,
    #[command(flatten)]
    account: Account,
    #[command(flatten)]
    csv: Csv,
}

impl Statement {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let (path, filters) = (["billing", "statements", &self.month], self.account.filters());
        if self.csv.is_wanted {
            return Csv::save(api, &path, &filters).await;
        }
        let mut statement: Value = api.fetch(&path, &filters).await?.json().await?;
        if statement["next_page_token"].take() != "" {
            statement["items"] = api.list(&path, &filters, u32::MAX).await?.into();
        }
        statement.as_object_mut().map(|fields| fields.shift_remove("next_page_token"));
        let lines = Output::list(LINES, statement["items"].as_array().map_or(&[][..], Vec::as_slice)).text;
        let totals = Output::one(TOTALS, statement);
        Ok(Output { text: format!("{}\n{lines}", totals.text), ..totals })
    }
}

#[derive(Args)]
pub struct Stripe {
    #[command(subcommand)]
    action: Option<Action>,
    /// [default: some of each, those that need a person first]
    #[arg(long, value_parser = STATES)]
    state: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

const STATES: [&str; 4] = ["unknown", "refused", "pending", "sent"];

#[derive(Subcommand)]
enum Action {
    /// Decide an event that is `refused` or `unknown`
    Resolve {
        event_id: String,
        /// `pending` to send it again; `sent` if Stripe has it, or it was billed some other way
        #[arg(value_parser = ["pending", "sent"])]
        state: String,
    },
}

impl Stripe {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        if let Some(Action::Resolve { event_id, state }) = self.action {
            let path = ["billing", "meter-events", &event_id, "resolve"];
            return Ok(Output::one(EVENTS, api.post(&path, &json!({"state": state})).await?));
        }
        let mut events = Vec::new();
        for state in STATES.into_iter().filter(|state| self.state.as_ref().is_none_or(|wanted| wanted == state)) {
            events.extend(api.list(&["billing", "meter-events"], &[("state", Some(state))], self.limit.items).await?);
        }
        Ok(Output::list(EVENTS, &events))
    }
}
