//! Shares. A slug is all that a reader needs, so the key does not begin with a tenant.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_chassis::ids::new_secret;
use caravan_proto::common::Caller;
use caravan_proto::conversations::{Share, Snapshot};
use caravan_proto::{timestamp, unix_ms};
use prost::Message;

/// 96 bits.
const SLUG_CHARS: usize = 24;
const MAX_SHARES_A_USER: i64 = 500;
const COLUMNS: &str = "slug, conversation_id, kind, title, created_at";

impl Store {
    pub async fn save_share(
        &self,
        caller: &Caller,
        conversation_id: &str,
        snapshot: Snapshot,
    ) -> Result<Share, StoreError> {
        let secret = new_secret("");
        let mut tx = self.db.begin().await?;
        // The lock keeps a share from slipping in behind the erasing of its conversation.
        let lock = Sql::new("SELECT id FROM conversations WHERE tenant_id = ? AND id = ? {lock}");
        tx.fetch_first(lock.bind(&caller.tenant_id).bind(conversation_id))
            .await?
            .ok_or(StoreError::NotFound("conversation"))?;
        let insert = Sql::new("INSERT INTO shares SELECT ?, ?, ?, ?, ?, ?, ?, ?")
            .bind(&secret[secret.len() - SLUG_CHARS..])
            .bind(&caller.tenant_id)
            .bind(&caller.user)
            .bind(conversation_id)
            .bind(snapshot.kind)
            .bind(&snapshot.title)
            .bind(snapshot.created_at.map(unix_ms))
            .bind(snapshot.encode_to_vec())
            .push("WHERE (SELECT count(*) FROM shares WHERE tenant_id = ? AND user_name = ?) < ? RETURNING")
            .push(COLUMNS);
        let row = tx.fetch_first(insert.bind(&caller.tenant_id).bind(&caller.user).bind(MAX_SHARES_A_USER)).await?;
        tx.commit().await?;
        Ok(Share { snapshot: Some(snapshot), ..share(&row.ok_or(StoreError::TooManyShares(MAX_SHARES_A_USER))?)? })
    }

    /// Newest first, from before the one with this time and slug.
    pub async fn shares(
        &self,
        tenant_id: &str,
        user: &str,
        conversation_id: Option<&str>,
        before: Option<(i64, String)>,
        limit: i64,
    ) -> Result<Vec<Share>, DbError> {
        let (created_at, slug) = before.unwrap_or((i64::MAX, String::new()));
        let sql = Sql::new("SELECT")
            .push(COLUMNS)
            .push("FROM shares WHERE tenant_id = ? AND user_name = ? AND (created_at, slug) < (?, ?)");
        let sql = sql.bind(tenant_id).bind(user).bind(created_at).bind(slug);
        let sql = sql.push_some("AND conversation_id = ?", conversation_id);
        let rows = self.db.fetch(sql.push("ORDER BY created_at DESC, slug DESC LIMIT ?").bind(limit)).await?;
        rows.iter().map(share).collect()
    }

    pub async fn snapshot(&self, slug: &str) -> Result<Snapshot, StoreError> {
        let row = self.db.fetch_first(Sql::new("SELECT snapshot FROM shares WHERE slug = ?").bind(slug)).await?;
        Ok(row.ok_or(StoreError::NotFound("share"))?.message("snapshot")?)
    }

    pub async fn revoke_share(&self, caller: &Caller, slug: &str) -> Result<(), StoreError> {
        let sql = Sql::new("DELETE FROM shares WHERE slug = ? AND tenant_id = ?").bind(slug).bind(&caller.tenant_id);
        let sql = sql.push_some("AND user_name = ?", (!caller.sees_whole_tenant()).then_some(&caller.user));
        if self.db.execute(sql).await? > 0 { Ok(()) } else { Err(StoreError::NotFound("share")) }
    }
}

fn share(row: &Row) -> Result<Share, DbError> {
    let slug: String = row.get("slug")?;
    Ok(Share {
        url: format!("/s/{slug}"),
        slug,
        conversation_id: row.get("conversation_id")?,
        kind: row.enum_number("kind")?,
        title: row.get("title")?,
        created_at: Some(timestamp(row.get("created_at")?)),
        snapshot: None,
    })
}
