//! The ledger's entries: how they are stored and found.

pub mod cursor;
pub mod rollup;
pub mod verify;

use crate::accounts::AccountId;
use crate::calendar::{date_of, day_number};
use crate::prices::Rates;
use caravan_chassis::db::{Db, DbError, Row, Rows, Sql, Transaction};
use caravan_proto::billing::EntryKind;
use caravan_proto::common::Usage;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub tenant_id: String,
    pub number: i64,
    pub created_at_ms: i64,
    pub kind: EntryKind,
    /// Added to the spend of the user and the tenant.
    pub amount: i64,
    /// Added to the prepaid credit of this one account.
    pub credit: i64,
    pub cache_savings: i64,
    pub usage: Usage,
    pub user: String,
    pub agent: String,
    pub model: String,
    pub tool: String,
    pub customer_id: Option<String>,
    pub idempotency_key: Option<String>,
    pub details: Details,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub run_id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub child_run_id: String,
    pub provider: String,
    /// The amount without the markup.
    pub cost: i64,
    /// With the markup.
    pub rates: Option<Rates>,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h_tokens: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub is_estimate: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub note: String,
    #[serde(skip_serializing_if = "is_default")]
    pub created_by: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Entry {
    pub fn is_usage(&self) -> bool {
        matches!(self.kind, EntryKind::Model | EntryKind::Tool)
    }

    pub fn is_funding(&self) -> bool {
        self.kind == EntryKind::TopUp || self.credit != 0
    }

    fn read(row: &Row) -> Result<Self, DbError> {
        let has_metadata = row.get::<Option<&[u8]>>("metadata")?.is_some();
        Ok(Self {
            tenant_id: row.get("tenant_id")?,
            number: row.get("number")?,
            created_at_ms: row.get("created_at")?,
            kind: row.enum_number("kind")?.try_into().unwrap_or_default(),
            amount: row.get("amount")?,
            credit: row.get("credit")?,
            cache_savings: row.get("cache_savings")?,
            usage: usage_in(row)?,
            user: row.get("user_name")?,
            agent: row.get("agent")?,
            model: row.get("model")?,
            tool: row.get("tool")?,
            customer_id: row.get("customer_id")?,
            idempotency_key: row.get("idempotency_key")?,
            details: row.json("details")?,
            metadata: if has_metadata { row.json("metadata")? } else { BTreeMap::new() },
        })
    }
}

pub fn append(entries: &[Entry]) -> Sql {
    let rows = Rows::of(entries)
        .text("tenant_id", |entry| &entry.tenant_id)
        .int("number", |entry| entry.number)
        .int("created_at", |entry| entry.created_at_ms)
        .int("day", |entry| day_number(date_of(entry.created_at_ms)))
        .int("kind", |entry| entry.kind as i64)
        .int("amount", |entry| entry.amount)
        .int("credit", |entry| entry.credit)
        .int("cache_savings", |entry| entry.cache_savings)
        .int("input_tokens", |entry| entry.usage.input_tokens)
        .int("cache_read_tokens", |entry| entry.usage.cache_read_tokens)
        .int("cache_write_tokens", |entry| entry.usage.cache_write_tokens)
        .int("output_tokens", |entry| entry.usage.output_tokens)
        .text("user_name", |entry| &entry.user)
        .text("agent", |entry| &entry.agent)
        .text("model", |entry| &entry.model)
        .text("tool", |entry| &entry.tool)
        .optional_text("customer_id", |entry| entry.customer_id.as_deref())
        .optional_text("idempotency_key", |entry| entry.idempotency_key.as_deref())
        .bytes("details", |entry| json(&entry.details))
        .bytes("metadata", |entry| (!entry.metadata.is_empty()).then(|| json(&entry.metadata)));
    Sql::new("INSERT INTO ledger SELECT * FROM ?").bind_rows(rows.build())
}

pub async fn by_key(tx: &mut Transaction, tenant_id: &str, key: Option<&str>) -> Result<Option<Entry>, DbError> {
    let sql = Sql::new("SELECT * FROM ledger WHERE idempotency_key = ? AND tenant_id = ?").bind(key).bind(tenant_id);
    tx.fetch_first(sql).await?.as_ref().map(Entry::read).transpose()
}

/// Newest first. A tenant's list has its users' entries too. `among` limits it to those numbers.
pub async fn list(
    db: &Db,
    account: &AccountId,
    among: Option<&[i64]>,
    before: Option<i64>,
    limit: i64,
) -> Result<Vec<Entry>, DbError> {
    let sql = match among {
        Some(numbers) => {
            let wanted = Rows::of(numbers).text("tenant", |_| &account.tenant_id).int("wanted", |number| *number);
            // The inner limit keeps the outer conditions from drawing the planner to another index.
            Sql::new("SELECT * FROM (SELECT ledger.* FROM ? CROSS JOIN ledger")
                .push("WHERE tenant_id = tenant AND number = wanted LIMIT ?) AS found WHERE true")
                .bind_rows(wanted.build())
                .bind(numbers.len() as i64)
        }
        None => Sql::new("SELECT * FROM ledger WHERE tenant_id = ?").bind(&account.tenant_id),
    };
    let sql = sql.push_some("AND user_name = ?", account.user()).push_some("AND number < ?", before);
    db.fetch(sql.push("ORDER BY number DESC LIMIT ?").bind(limit)).await?.iter().map(Entry::read).collect()
}

pub fn usage_in(row: &Row) -> Result<Usage, DbError> {
    Ok(Usage {
        input_tokens: row.get("input_tokens")?,
        cache_read_tokens: row.get("cache_read_tokens")?,
        cache_write_tokens: row.get("cache_write_tokens")?,
        output_tokens: row.get("output_tokens")?,
    })
}

/// For the books' own structs, whose maps all have text keys.
pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a struct of numbers and text has a JSON form")
}
