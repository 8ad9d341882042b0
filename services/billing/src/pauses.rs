//! What the emergency brake covers.

use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_proto::billing::{Pause, PauseScope};
use caravan_proto::timestamp;

pub async fn add(db: &Db, scope: &PauseScope, reason: &str, paused_by: &str) -> Result<(), DbError> {
    let sql = bind(Sql::new("INSERT INTO pauses VALUES (?, ?, ?, ?, ?, {now}) ON CONFLICT DO NOTHING"), scope);
    db.execute(sql.bind(reason).bind(paused_by)).await.map(drop)
}

/// Returns whether there was such a pause.
pub async fn lift(db: &Db, scope: &PauseScope) -> Result<bool, DbError> {
    let sql = Sql::new("DELETE FROM pauses WHERE tenant_id = ? AND user_name = ? AND tool = ?");
    Ok(db.execute(bind(sql, scope)).await? > 0)
}

pub async fn all(db: &Db) -> Result<Vec<Pause>, DbError> {
    db.fetch(Sql::new("SELECT * FROM pauses ORDER BY tenant_id, user_name, tool")).await?.iter().map(pause).collect()
}

fn bind(sql: Sql, scope: &PauseScope) -> Sql {
    sql.bind(scope.tenant_id()).bind(scope.user()).bind(scope.tool())
}

fn pause(row: &Row) -> Result<Pause, DbError> {
    let part = |column| Ok::<_, DbError>(Some(row.get::<String>(column)?).filter(|name| !name.is_empty()));
    let (tenant_id, user, tool) = (part("tenant_id")?, part("user_name")?, part("tool")?);
    Ok(Pause {
        scope: Some(PauseScope { everything: tenant_id.is_none() && tool.is_none(), tenant_id, user, tool }),
        reason: row.get("reason")?,
        paused_by: row.get("paused_by")?,
        created_at: Some(timestamp(row.get("created_at")?)),
    })
}
