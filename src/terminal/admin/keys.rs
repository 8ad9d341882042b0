//! Keys and login links.

use super::output::{Column, Output};
use super::{Api, Limit};
use anyhow::Result;
use clap::{Args, Subcommand};
use jiff::{Span, Timestamp, tz::TimeZone};
use serde_json::{Value, json};

const ROLES: [&str; 4] = ["user", "service", "staff", "admin"];
const KEYS: &[Column] = &[
    ("KEY", "/id"),
    ("TENANT", "/tenant_id"),
    ("USER", "/user"),
    ("ROLE", "/role"),
    ("CREATED", "/created_at"),
    ("EXPIRES", "/expires_at"),
    ("REVOKED", "/revoked_at"),
    ("LABEL", "/label"),
];

#[derive(Args)]
pub struct Command {
    #[command(subcommand)]
    action: Option<Action>,
    /// The tenant whose keys to list, or to create one in [default for `create`: default]
    #[arg(long, global = true, value_name = "ID")]
    tenant: Option<String>,
    /// Only this user's keys
    #[arg(long, requires = "tenant")]
    user: Option<String>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Subcommand)]
enum Action {
    /// Create a key, and show it this once
    Create {
        user: String,
        #[arg(long, value_parser = ROLES, default_value = "user")]
        role: String,
        /// A span such as 90d or 12h, or an RFC 3339 time [default: never]
        #[arg(long, value_name = "WHEN", value_parser = expiry)]
        expires: Option<Timestamp>,
        /// What the key is for
        #[arg(long)]
        label: Option<String>,
    },
    /// Revoke a key, on every replica within 5 seconds
    Revoke { id: String },
}

impl Command {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        Ok(match self.action {
            None => {
                let filters = [("tenant_id", self.tenant.as_deref()), ("user", self.user.as_deref())];
                Output::list(KEYS, &api.list(&["admin", "keys"], &filters, self.limit.items).await?)
            }
            Some(Action::Create { user, role, expires, label }) => {
                let tenant = self.tenant.as_deref().unwrap_or("default");
                let key =
                    json!({"tenant_id": tenant, "user": user, "role": role, "expires_at": expires, "label": label});
                Output::one(&[("KEY", "/id"), ("SECRET", "/key")], api.create(&["admin", "keys"], &key).await?)
            }
            Some(Action::Revoke { id }) => {
                // A secret given by mistake would stay in the access log of every proxy on the way.
                anyhow::ensure!(id.starts_with("key_"), "give the key's id, which `caravan admin keys` lists");
                Output { json: api.delete(&["admin", "keys", &id]).await?, text: format!("Revoked {id}.\n") }
            }
        })
    }
}

#[derive(Args)]
pub struct LoginLink {
    /// Whom the link logs in [default: you]
    #[arg(long)]
    user: Option<String>,
    /// [default: yours]
    #[arg(long, value_name = "ID", requires = "user")]
    tenant: Option<String>,
    /// [default: `user` with --user, else yours]
    #[arg(long, value_parser = ROLES)]
    role: Option<String>,
}

impl LoginLink {
    pub async fn execute(self, api: &Api) -> Result<Output> {
        let holder = json!({"tenant_id": self.tenant, "user": self.user, "role": self.role});
        let link: Value = api.post(&["admin", "login-links"], &holder).await?;
        Ok(Output { text: format!("{}\n", link["url"].as_str().unwrap_or_default()), json: link })
    }
}

fn expiry(text: &str) -> Result<Timestamp, &'static str> {
    let from_now = |span: Span| Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span);
    let time = text.parse().or_else(|_| text.parse().and_then(from_now).map(|time| time.timestamp()));
    time.map_err(|_| "give a span such as 90d or 12h, or a time such as 2030-01-31T00:00:00Z")
}

#[cfg(test)]
mod tests {
    use super::Command;
    use clap::Parser;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        keys: Command,
    }

    #[test]
    fn the_tenant_of_a_new_key_may_come_before_or_after_the_action() {
        for line in ["keys --tenant acme create ann", "keys create ann --tenant acme"] {
            let Line { keys } = Line::try_parse_from(line.split(' ')).unwrap();
            assert!(keys.action.is_some() && keys.tenant.as_deref() == Some("acme"), "{line}");
        }
    }
}
