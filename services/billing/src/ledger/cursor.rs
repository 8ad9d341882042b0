//! Lets a reader take each entry exactly once, however many replicas read and whichever of them dies.

use crate::accounts::TENANT_ACCOUNT;
use caravan_chassis::db::{DbError, Sql, Transaction};

/// Keeps a transaction short, as SQLite has one writer.
const MAX_ENTRIES: i64 = 5000;

/// The tenants with entries that `reader` has not taken, as `tenant_id`. More conditions may follow.
pub fn behind(reader: &'static str) -> Sql {
    Sql::new(
        "SELECT tenant_id FROM accounts WHERE user_name = ? AND entries > coalesce( \
         (SELECT position FROM ledger_cursors WHERE tenant_id = accounts.tenant_id AND reader = ?), 0)",
    )
    .bind(TENANT_ACCOUNT)
    .bind(reader)
}

pub struct Taken {
    /// A condition on `ledger` that picks the entries.
    pub entries: Sql,
    pub is_last: bool,
}

/// Moves the cursor over the next entries. They count as taken if `tx` commits.
pub async fn take(tx: &mut Transaction, tenant_id: &str, reader: &'static str) -> Result<Taken, DbError> {
    let lock = Sql::new("INSERT INTO ledger_cursors VALUES (?, ?, 0) ON CONFLICT (tenant_id, reader)")
        .push("DO UPDATE SET position = ledger_cursors.position RETURNING position");
    let after: i64 =
        tx.fetch_first(lock.bind(tenant_id).bind(reader)).await?.map_or(Ok(0), |row| row.get("position"))?;
    let newest = Sql::new("SELECT entries FROM accounts WHERE tenant_id = ? AND user_name = ?");
    let newest = tx.fetch_first(newest.bind(tenant_id).bind(TENANT_ACCOUNT)).await?;
    let newest: i64 = newest.map_or(Ok(after), |row| row.get("entries"))?;

    let through = newest.clamp(after, after + MAX_ENTRIES);
    let advance = Sql::new("UPDATE ledger_cursors SET position = ? WHERE tenant_id = ? AND reader = ?");
    tx.execute(advance.bind(through).bind(tenant_id).bind(reader)).await?;
    let entries = Sql::new("tenant_id = ? AND number > ? AND number <= ?").bind(tenant_id).bind(after).bind(through);
    Ok(Taken { entries, is_last: through >= newest })
}
