//! The service's tables. Each query is written once, for both databases.

mod accounts;
mod audit;
mod calls;
mod erasure;

pub use accounts::{AccountKey, AccountSummary};
pub use calls::{Claim, Key, Record, Standing};

use caravan_chassis::db::{Db, DbError, Rows, Schema, Sql};
use caravan_chassis::retry::backoff;
use caravan_chassis::{error_chain, prefix};
use caravan_proto::common::Caller;
use caravan_proto::tools::Call;
use serde_json::Value;
use std::time::Duration;

const PAGE_BYTES: usize = 256 << 10;
const FIRST_RETRY: Duration = Duration::from_millis(25);
const MAX_RETRY: Duration = Duration::from_millis(500);

pub static SCHEMA: Schema = Schema {
    service: "tools",
    migration_table: "tools_migrations",
    migrations: &[include_str!("../../migrations/0001_calls.sql")],
};

#[derive(Clone)]
pub struct Store {
    db: Db,
}

pub struct Page {
    pub text: String,
    pub start: usize,
    pub is_last: bool,
}

impl Store {
    pub fn new(db: Db) -> Self {
        Self { db }
    }

    pub async fn definitions(&self, server: &str, fingerprint: &str) -> Result<Option<Vec<Value>>, DbError> {
        let sql = Sql::new("SELECT definitions FROM tool_servers WHERE server = ? AND fingerprint = ?");
        let Some(row) = self.db.fetch_first(sql.bind(server).bind(fingerprint)).await? else { return Ok(None) };
        Ok(serde_json::from_slice(row.get("definitions")?).ok())
    }

    pub async fn save_definitions(&self, server: &str, fingerprint: &str, tools: &[Value]) -> Result<(), DbError> {
        let sql = Sql::new(
            "INSERT INTO tool_servers (server, fingerprint, definitions) VALUES (?, ?, ?) ON CONFLICT (server) \
             DO UPDATE SET fingerprint = excluded.fingerprint, definitions = excluded.definitions",
        );
        let json = Value::from(tools).to_string().into_bytes();
        self.db.execute(sql.bind(server).bind(fingerprint).bind(json)).await.map(drop)
    }

    /// Keeps the whole of a result that was cut, in the pages that it will be read in.
    pub async fn save_whole(&self, caller: &Caller, call: &Call, text: &str) -> Result<(), DbError> {
        let (mut pages, mut start) = (Vec::new(), 0);
        while start < text.len() {
            let page = prefix(&text[start..], PAGE_BYTES);
            pages.push((pages.len() as i64, page, start as i64));
            start += page.len();
        }
        let rows = Rows::of(&pages).int("page", |page| page.0).bytes("body", |page| page.1.as_bytes().to_vec());
        let key = Key::of(caller, call);
        // A repeated read-only call overwrites the pages. Any beyond its own count are never read.
        let insert = Sql::new(
            "INSERT INTO tool_results (tenant_id, run_id, call_id, conversation_id, user_name, page_count, page, body, \
             start_byte) SELECT ?, ?, ?, ?, ?, ?, page, body, start_byte FROM ? WHERE true \
             ON CONFLICT (tenant_id, run_id, call_id, page) \
             DO UPDATE SET page_count = excluded.page_count, body = excluded.body, start_byte = excluded.start_byte",
        );
        let insert = key.bind(insert).bind(&call.conversation_id).bind(&caller.user).bind(pages.len() as i64);
        self.db.execute(insert.bind_rows(rows.int("start_byte", |page| page.2).build())).await.map(drop)
    }

    /// One page of a whole result that `reader` may see, and whether another follows.
    pub async fn read_whole(&self, reader: &Caller, key: &Key, page: i64) -> Result<Option<(String, bool)>, DbError> {
        let sql = key.select(Sql::new("SELECT body, page_count FROM tool_results")).push("AND page = ?").bind(page);
        let sql = sql.push_some("AND user_name = ?", (!reader.sees_whole_tenant()).then_some(&reader.user));
        let Some(row) = self.db.fetch_first(sql).await? else { return Ok(None) };
        Ok(Some((String::from_utf8_lossy(row.get("body")?).into_owned(), page + 1 < row.get("page_count")?)))
    }

    /// The page that holds the byte at `offset`, of a result of the user and the conversation of `call`.
    pub async fn page_at(&self, caller: &Caller, call: &Call, key: &Key, offset: i64) -> Result<Option<Page>, DbError> {
        let sql = key.select(Sql::new("SELECT body, start_byte, page_count - page AS pages_left FROM tool_results"));
        let sql = sql.push("AND user_name = ? AND conversation_id = ? AND start_byte <= ? ORDER BY page DESC LIMIT 1");
        let found = self.db.fetch_first(sql.bind(&caller.user).bind(&call.conversation_id).bind(offset)).await?;
        let Some(row) = found else { return Ok(None) };
        Ok(Some(Page {
            text: String::from_utf8_lossy(row.get("body")?).into_owned(),
            start: row.get::<i64>("start_byte")? as usize,
            is_last: row.get::<i64>("pages_left")? <= 1,
        }))
    }
}

/// Repeats a write through an outage. One that can never succeed is logged and given up, with the default value.
pub async fn until_stored<T: Default, F>(what: &'static str, mut write: impl FnMut() -> F) -> T
where
    F: Future<Output = Result<T, DbError>>,
{
    let mut failures = 0;
    loop {
        match write().await {
            Ok(done) => return done,
            Err(error) if !error.is_transient() => {
                tracing::error!(what, error = error_chain(&error), "could not store");
                return T::default();
            }
            Err(error) if failures == 0 => tracing::warn!(what, error = error_chain(&error), "waiting to store"),
            Err(_) => {}
        }
        tokio::time::sleep(backoff(FIRST_RETRY, MAX_RETRY, failures)).await;
        failures += 1;
    }
}
