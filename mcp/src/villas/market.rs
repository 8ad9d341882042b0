//! The market's database, and one caller's visit to it. A visit that changes anything is one transaction.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use caravan_chassis::db::{Db, DbError, Location, Row, Schema, Sql, Transaction};
use caravan_chassis::error_chain;
use caravan_chassis::ids::{content_hash, new_secret};
use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::sample;
use crate::ServeError;
use crate::kit::{Call, Settings, ToolError};

pub(super) static SCHEMA: Schema =
    Schema { service: "villas", migration_table: "villas_migrations", migrations: &[include_str!("tables.sql")] };

const SETTING: &str = "VILLAS_DATABASE_URL";
const RECEIPTS_KEPT_MS: i64 = 7 * 24 * 3_600_000;

pub(super) struct Market {
    db: Db,
    /// The tables are made at the first call, so that the server can start while its database is away.
    migrated: OnceCell<()>,
    has_sample: bool,
    /// The users who may list a villa. `None` for everybody.
    owners: Option<String>,
}

pub(super) struct Visit<'a> {
    market: &'a Market,
    tx: Option<Transaction>,
    receipt: Option<String>,
    notices: Vec<Value>,
    pub tenant: String,
    pub user: String,
    /// The earliest date that is still today somewhere.
    pub today: Date,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Outcome {
    pub result: Value,
    pub notices: Vec<Value>,
}

impl From<DbError> for ToolError {
    fn from(error: DbError) -> Self {
        match error {
            DbError::NulInText => Self::new("A text holds a NUL character. Remove it."),
            _ => unavailable(&error),
        }
    }
}

fn unavailable(error: &(dyn std::error::Error + 'static)) -> ToolError {
    tracing::error!(error = error_chain(error), "the villas database failed");
    ToolError::new("The marketplace's database cannot be used just now, and nothing was changed. Try again later.")
}

impl Market {
    pub(super) fn open(settings: &Settings) -> Result<Self, ServeError> {
        let unusable = || ServeError::Setting(SETTING, "postgres://…, or sqlite: and a folder that can be written to");
        let url = settings.get(SETTING).or_else(|| Some(format!("sqlite:{}", settings.get("VILLAS_DATA_DIR")?)));
        let url = url.ok_or_else(unusable)?;
        let location = match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Location::Postgres(url),
            Some(("sqlite", folder)) if !folder.is_empty() => {
                let folder = PathBuf::from(folder.strip_prefix("//").unwrap_or(folder));
                DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(|_| unusable())?;
                Location::Sqlite(folder)
            }
            _ => return Err(unusable()),
        };
        Ok(Self {
            db: Db::open(&location, &SCHEMA).map_err(|_| unusable())?,
            migrated: OnceCell::new(),
            has_sample: settings.is_on("VILLAS_SAMPLE")?,
            owners: settings.get("VILLAS_OWNERS"),
        })
    }

    pub(super) async fn visit(&self, call: &Call, is_change: bool) -> Result<Visit<'_>, ToolError> {
        let caller = call.known_caller()?;
        let today = Call { caller: None, key: None, now: call.now - 12.hours() }.today();
        self.migrated.get_or_try_init(|| self.migrate(today)).await?;
        let receipt = call.key.as_ref().map(|key| content_hash(json!([caller.tenant, caller.user, key]).to_string()));
        Ok(Visit {
            market: self,
            tx: if is_change { Some(self.db.begin().await?) } else { None },
            receipt,
            notices: Vec::new(),
            tenant: caller.tenant.clone(),
            user: caller.user.clone(),
            today,
        })
    }

    async fn migrate(&self, today: Date) -> Result<(), ToolError> {
        self.db.migrate().await.map_err(|error| unavailable(&error))?;
        self.db.check().await?;
        if self.has_sample {
            sample::add(&self.db, today).await?;
        }
        Ok(())
    }
}

impl Visit<'_> {
    /// Runs a statement in the visit's transaction, if it has one.
    pub(super) async fn run(&mut self, sql: Sql) -> Result<Vec<Row>, DbError> {
        match &mut self.tx {
            Some(tx) => tx.fetch(sql).await,
            None => self.market.db.fetch(sql).await,
        }
    }

    /// Starts a statement whose first argument is the tenant.
    pub(super) fn sql(&self, text: &'static str) -> Sql {
        Sql::new(text).bind(&self.tenant)
    }

    /// Changes to one villa take turns, by the lock on its row.
    pub(super) fn locking(&self, sql: Sql) -> Sql {
        sql.push(if self.tx.is_some() { "{lock}" } else { "" })
    }

    pub(super) fn may_list(&self) -> bool {
        self.market.owners.as_ref().is_none_or(|owners| owners.split(',').any(|owner| owner.trim() == self.user))
    }

    /// The caller is left out: they have the result.
    pub(super) fn tell<'a>(&mut self, users: impl IntoIterator<Item = &'a String>, text: &str) {
        for user in users.into_iter().filter(|user| **user != self.user) {
            let notice = json!({"user": user, "text": text});
            if !self.notices.contains(&notice) {
                self.notices.push(notice);
            }
        }
    }

    /// The outcome of an earlier call with this key. If that is still under way, this waits for it.
    pub(super) async fn earlier_outcome(&mut self) -> Result<Option<Outcome>, DbError> {
        let Some((tx, receipt)) = self.tx.as_mut().zip(self.receipt.as_ref()) else { return Ok(None) };
        let claim = Sql::new("INSERT INTO villa_receipts VALUES (?, NULL, {now}) ON CONFLICT DO NOTHING");
        if tx.execute(claim.bind(receipt)).await? == 1 {
            return Ok(None);
        }
        let earlier = tx.fetch_first(Sql::new("SELECT outcome FROM villa_receipts WHERE id = ?").bind(receipt)).await?;
        earlier.map(|row| row.json("outcome")).transpose()
    }

    pub(super) async fn end(self, result: Value) -> Result<Outcome, ToolError> {
        let outcome = Outcome { result, notices: self.notices };
        let Some(mut tx) = self.tx else { return Ok(outcome) };
        let keep = Sql::new("UPDATE villa_receipts SET outcome = ? WHERE id = ?");
        tx.execute(keep.bind(json!(outcome).to_string().into_bytes()).bind(self.receipt)).await?;
        let forget = Sql::new("DELETE FROM villa_receipts WHERE id IN (SELECT id FROM villa_receipts")
            .push("WHERE created_at < {now} - ? LIMIT 10 {lock_or_skip})");
        tx.execute(forget.bind(RECEIPTS_KEPT_MS)).await?;
        let in_doubt = |_| ToolError::unknown("The database did not confirm the change. Look before you repeat it.");
        tx.commit().await.map(|()| outcome).map_err(in_doubt)
    }
}

/// Short enough to read out.
pub(super) fn short_id(prefix: &str) -> String {
    new_secret(prefix)[..prefix.len() + 11].to_owned()
}

/// For a name that goes into other people's notices, where it must not pass for a line of ours.
pub(super) fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
