//! The service's tables. Each query is written once, for both databases.

mod audit;
mod calls;

pub use calls::{Key, Record, Standing};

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
    pub async fn save_whole(&self, caller: &Caller, call: &Call, mut text: &str) -> Result<(), DbError> {
        let mut pages = Vec::new();
        while !text.is_empty() {
            let page = prefix(text, PAGE_BYTES);
            text = &text[page.len()..];
            pages.push((pages.len() as i64, page));
        }
        let rows = Rows::of(&pages).int("page", |page| page.0).bytes("body", |page| page.1.as_bytes().to_vec());
        let key = Key::of(caller, call);
        // A repeated read-only call overwrites the pages. Any beyond its own count are never read.
        let insert = Sql::new(
            "INSERT INTO tool_results (tenant_id, run_id, call_id, conversation_id, user_name, page_count, page, body) \
             SELECT ?, ?, ?, ?, ?, ?, page, body FROM ? WHERE true ON CONFLICT (tenant_id, run_id, call_id, page) \
             DO UPDATE SET page_count = excluded.page_count, body = excluded.body",
        );
        let insert = key.bind(insert).bind(&call.conversation_id).bind(&caller.user).bind(pages.len() as i64);
        self.db.execute(insert.bind_rows(rows.build())).await.map(drop)
    }

    /// One page of a whole result that `reader` may see, and whether another follows.
    pub async fn read_whole(&self, reader: &Caller, key: &Key, page: i64) -> Result<Option<(String, bool)>, DbError> {
        let sql = key.select(Sql::new("SELECT body, page_count FROM tool_results")).push("AND page = ?").bind(page);
        let sql = sql.push_some("AND user_name = ?", (!reader.sees_whole_tenant()).then_some(&reader.user));
        let Some(row) = self.db.fetch_first(sql).await? else { return Ok(None) };
        Ok(Some((String::from_utf8_lossy(row.get("body")?).into_owned(), page + 1 < row.get("page_count")?)))
    }
}

/// Repeats a write through an outage. One that can never succeed is logged and given up.
pub async fn until_stored<F>(what: &'static str, mut write: impl FnMut() -> F)
where
    F: Future<Output = Result<(), DbError>>,
{
    for failures in 0.. {
        match write().await {
            Ok(()) => return,
            Err(error) if !error.is_transient() => {
                return tracing::error!(what, error = error_chain(&error), "could not store");
            }
            Err(error) if failures == 0 => tracing::warn!(what, error = error_chain(&error), "waiting to store"),
            Err(_) => {}
        }
        tokio::time::sleep(backoff(FIRST_RETRY, MAX_RETRY, failures)).await;
    }
}
