//! Users' accounts at servers. What is secret comes and goes sealed.

use super::Store;
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_chassis::ids;
use caravan_proto::common::Caller;
use serde_json::Value;

#[derive(Clone)]
pub struct AccountKey {
    pub tenant_id: String,
    pub user: String,
    pub server: String,
    pub fingerprint: String,
}

#[derive(Default)]
pub struct StoredAccount {
    pub challenge: Option<Vec<u8>>,
    pub attempt: Option<Vec<u8>>,
    pub tokens: Option<Vec<u8>>,
    pub version: String,
    pub connected_at: i64,
}

/// A row without its secrets.
pub struct AccountSummary {
    pub server: String,
    pub fingerprint: String,
    pub connected_at: Option<i64>,
    pub attempt_hash: Option<String>,
    pub definitions_hash: Option<String>,
    pub listing_age_ms: i64,
}

impl AccountKey {
    fn bind(&self, sql: Sql) -> Sql {
        sql.bind(&self.tenant_id).bind(&self.user).bind(&self.server).bind(&self.fingerprint)
    }

    fn select(&self, sql: Sql) -> Sql {
        self.bind(sql.push("WHERE tenant_id = ? AND user_name = ? AND server = ? AND fingerprint = ?"))
    }
}

impl Store {
    pub async fn has_accounts(&self, server: &str, fingerprint: &str) -> Result<bool, DbError> {
        let sql = Sql::new("SELECT server FROM tool_accounts WHERE server = ? AND fingerprint = ? LIMIT 1");
        Ok(self.db.fetch_first(sql.bind(server).bind(fingerprint)).await?.is_some())
    }

    pub async fn accounts(&self, user: &Caller) -> Result<Vec<AccountSummary>, DbError> {
        let sql = Sql::new(
            "SELECT server, fingerprint, connected_at, attempt_hash, definitions_hash, {now} - listed_at AS age_ms \
             FROM tool_accounts WHERE tenant_id = ? AND user_name = ? ORDER BY server",
        );
        let read = |row: &Row| {
            Ok(AccountSummary {
                server: row.get("server")?,
                fingerprint: row.get("fingerprint")?,
                connected_at: row.get("connected_at")?,
                attempt_hash: row.get("attempt_hash")?,
                definitions_hash: row.get("definitions_hash")?,
                listing_age_ms: row.get("age_ms")?,
            })
        };
        self.db.fetch(sql.bind(&user.tenant_id).bind(&user.user)).await?.iter().map(read).collect()
    }

    /// Empty if there is no row.
    pub async fn account(&self, key: &AccountKey) -> Result<StoredAccount, DbError> {
        let sql = Sql::new("SELECT challenge, attempt, tokens, version, connected_at FROM tool_accounts");
        let Some(row) = self.db.fetch_first(key.select(sql)).await? else { return Ok(StoredAccount::default()) };
        Ok(StoredAccount {
            challenge: row.get("challenge")?,
            attempt: row.get("attempt")?,
            tokens: row.get("tokens")?,
            version: row.get::<Option<_>>("version")?.unwrap_or_default(),
            connected_at: row.get::<Option<_>>("connected_at")?.unwrap_or_default(),
        })
    }

    pub async fn save_challenge(&self, key: &AccountKey, challenge: Vec<u8>) -> Result<(), DbError> {
        let sql = Sql::new(
            "INSERT INTO tool_accounts (tenant_id, user_name, server, fingerprint, challenge) VALUES (?, ?, ?, ?, ?) \
             ON CONFLICT (tenant_id, user_name, server, fingerprint) DO UPDATE SET challenge = excluded.challenge",
        );
        self.db.execute(key.bind(sql).bind(challenge)).await.map(drop)
    }

    pub async fn save_attempt(&self, key: &AccountKey, hash: &str, attempt: Vec<u8>) -> Result<(), DbError> {
        let sql = Sql::new(
            "INSERT INTO tool_accounts (tenant_id, user_name, server, fingerprint, attempt_hash, attempt) \
             VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (tenant_id, user_name, server, fingerprint) \
             DO UPDATE SET attempt_hash = excluded.attempt_hash, attempt = excluded.attempt",
        );
        self.db.execute(key.bind(sql).bind(hash).bind(attempt)).await.map(drop)
    }

    /// False if another request was first.
    pub async fn spend_attempt(&self, key: &AccountKey, hash: &str) -> Result<bool, DbError> {
        let sql = key.select(Sql::new("UPDATE tool_accounts SET attempt = NULL, attempt_hash = NULL"));
        Ok(self.db.execute(sql.push("AND attempt_hash = ?").bind(hash)).await? == 1)
    }

    /// False if the account was disconnected or erased meanwhile.
    pub async fn connect(&self, key: &AccountKey, tokens: Vec<u8>) -> Result<bool, DbError> {
        let sql = Sql::new(
            "UPDATE tool_accounts SET tokens = ?, version = ?, connected_at = {now}, refreshing_until = 0, challenge = NULL",
        );
        Ok(self.db.execute(key.select(sql.bind(tokens).bind(ids::new_id("tokens")))).await? == 1)
    }

    /// Takes the right to refresh this version of the tokens. False if another replica has it, or has used it.
    pub async fn begin_refresh(&self, key: &AccountKey, version: &str, lease_ms: i64) -> Result<bool, DbError> {
        let sql = key.select(Sql::new("UPDATE tool_accounts SET refreshing_until = {now} + ?").bind(lease_ms));
        Ok(self.db.execute(sql.push("AND version = ? AND refreshing_until < {now}").bind(version)).await? == 1)
    }

    pub async fn give_up_refresh(&self, key: &AccountKey, version: &str) -> Result<(), DbError> {
        let sql = key.select(Sql::new("UPDATE tool_accounts SET refreshing_until = 0"));
        self.db.execute(sql.push("AND version = ?").bind(version)).await.map(drop)
    }

    /// Replaces this version of the tokens and no other. `None` disconnects, and keeps the list of tools.
    pub async fn end_refresh(&self, key: &AccountKey, version: &str, tokens: Option<&[u8]>) -> Result<(), DbError> {
        let sql = Sql::new("UPDATE tool_accounts SET refreshing_until = 0, tokens = ?, version = ?");
        let sql = sql.bind(tokens.map(<[u8]>::to_vec)).bind(tokens.map(|_| ids::new_id("tokens")));
        let sql = if tokens.is_none() { sql.push(", connected_at = NULL") } else { sql };
        self.db.execute(key.select(sql).push("AND version = ?").bind(version)).await.map(drop)
    }

    /// With their hash.
    pub async fn own_definitions(&self, key: &AccountKey) -> Result<Option<(String, Vec<Value>)>, DbError> {
        let sql = key.select(Sql::new("SELECT definitions_hash, definitions FROM tool_accounts"));
        let row = self.db.fetch_first(sql.push("AND definitions IS NOT NULL")).await?;
        row.map(|row| Ok((row.get("definitions_hash")?, row.json("definitions")?))).transpose()
    }

    pub async fn save_own_definitions(
        &self,
        key: &AccountKey,
        connected_at: i64,
        all: Vec<Value>,
    ) -> Result<(), DbError> {
        let json = Value::from(all).to_string().into_bytes();
        let sql = Sql::new("UPDATE tool_accounts SET listed_at = {now}, definitions_hash = ?, definitions = ?");
        let sql = key.select(sql.bind(ids::content_hash(&json)).bind(json));
        self.db.execute(sql.push("AND connected_at = ?").bind(connected_at)).await.map(drop)
    }

    /// Takes the task of listing again. False if somebody has within `max_age_ms`.
    pub async fn begin_listing(&self, key: &AccountKey, max_age_ms: i64) -> Result<bool, DbError> {
        let sql = key.select(Sql::new("UPDATE tool_accounts SET listed_at = {now}"));
        Ok(self.db.execute(sql.push("AND listed_at < {now} - ?").bind(max_age_ms)).await? == 1)
    }

    /// Also what was kept for an earlier server of this name.
    pub async fn disconnect(&self, user: &Caller, server: &str) -> Result<(), DbError> {
        let sql = Sql::new("DELETE FROM tool_accounts WHERE tenant_id = ? AND user_name = ? AND server = ?");
        self.db.execute(sql.bind(&user.tenant_id).bind(&user.user).bind(server)).await.map(drop)
    }
}
