//! Tenants and their keys.

use crate::accounts;
use caravan_chassis::db::{Db, DbError, Sql};
use caravan_chassis::ids::{new_id, new_secret, sha256};
use caravan_proto::billing::CreateKeyResponse;
use caravan_proto::common::Caller;

pub async fn create_tenant(db: &Db, name: &str, budget_nanos: Option<i64>) -> Result<String, DbError> {
    let (id, mut tx) = (new_id("tenant"), db.begin().await?);
    tx.execute(Sql::new("INSERT INTO tenants VALUES (?, ?)").bind(&id).bind(name)).await?;
    accounts::open_tenant(&mut tx, &id, budget_nanos).await?;
    tx.commit().await?;
    Ok(id)
}

/// `None` if there is no such tenant.
pub async fn create_key(db: &Db, holder: &Caller) -> Result<Option<CreateKeyResponse>, DbError> {
    let (id, key) = (new_id("key"), new_secret("caravan"));
    let sql = Sql::new("INSERT INTO api_keys (id, hash, tenant_id, user_name, role, created_at)")
        .push("SELECT ?, ?, id, ?, ?, {now} FROM tenants WHERE id = ?")
        .bind(&id)
        .bind(sha256(&key).to_vec())
        .bind(&holder.user)
        .bind(holder.role)
        .bind(&holder.tenant_id);
    Ok((db.execute(sql).await? > 0).then_some(CreateKeyResponse { id, key }))
}

/// Returns whether there is such a key.
pub async fn revoke_key(db: &Db, id: &str) -> Result<bool, DbError> {
    let sql = Sql::new("UPDATE api_keys SET revoked_at = coalesce(revoked_at, {now}) WHERE id = ?");
    Ok(db.execute(sql.bind(id)).await? > 0)
}

pub async fn holder_of(db: &Db, key_hash: &[u8]) -> Result<Option<Caller>, DbError> {
    let sql = Sql::new("SELECT tenant_id, user_name, role FROM api_keys WHERE hash = ? AND revoked_at IS NULL");
    let Some(row) = db.fetch_first(sql.bind(key_hash)).await? else { return Ok(None) };
    Ok(Some(Caller { tenant_id: row.get("tenant_id")?, user: row.get("user_name")?, role: row.enum_number("role")? }))
}

pub async fn has_tenant(db: &Db, id: &str) -> Result<bool, DbError> {
    Ok(db.fetch_first(Sql::new("SELECT id FROM tenants WHERE id = ?").bind(id)).await?.is_some())
}
