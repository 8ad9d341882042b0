//! Tenants.

use crate::accounts;
use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_proto::billing::{SetTenantLimitsRequest, Tenant};

/// Returns false if the id is taken.
pub async fn create_tenant(db: &Db, id: &str, name: &str, budget_nanos: Option<i64>) -> Result<bool, DbError> {
    let mut tx = db.begin().await?;
    let tenant = Sql::new("INSERT INTO tenants (id, name) VALUES (?, ?) ON CONFLICT DO NOTHING");
    if tx.execute(tenant.bind(id).bind(name)).await? == 0 {
        return Ok(false);
    }
    accounts::open_tenant(&mut tx, id, budget_nanos).await?;
    tx.commit().await?;
    Ok(true)
}

pub async fn tenant(db: &Db, id: &str) -> Result<Option<Tenant>, DbError> {
    db.fetch_first(Sql::new("SELECT * FROM tenants WHERE id = ?").bind(id)).await?.as_ref().map(tenant_in).transpose()
}

pub async fn has_tenant(db: &Db, id: &str) -> Result<bool, DbError> {
    Ok(tenant(db, id).await?.is_some())
}

pub async fn tenants(db: &Db, after: Option<String>, limit: i64) -> Result<Vec<Tenant>, DbError> {
    let sql = Sql::new("SELECT * FROM tenants").push_some("WHERE id > ?", after).push("ORDER BY id LIMIT ?");
    db.fetch(sql.bind(limit)).await?.iter().map(tenant_in).collect()
}

pub async fn set_limits(db: &Db, limits: &SetTenantLimitsRequest) -> Result<(), DbError> {
    let sql = Sql::new("UPDATE tenants SET runs_per_minute = ?, runs_at_once = ? WHERE id = ?");
    db.execute(sql.bind(limits.runs_per_minute).bind(limits.runs_at_once).bind(&limits.tenant_id)).await.map(drop)
}

fn tenant_in(row: &Row) -> Result<Tenant, DbError> {
    Ok(Tenant {
        id: row.get("id")?,
        name: row.get("name")?,
        runs_per_minute: row.get::<i64>("runs_per_minute")? as u32,
        runs_at_once: row.get::<i64>("runs_at_once")? as u32,
    })
}
