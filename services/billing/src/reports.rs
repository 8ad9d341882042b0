//! Balances and the ledger, as their owners read them.

use crate::meter::{TENANT_ACCOUNT, usage_in};
use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_chassis::money::format_usd;
use caravan_proto::billing::{GetBalanceResponse, LedgerEntry};
use caravan_proto::common::{Caller, Role};
use caravan_proto::timestamp;

/// A run, an epoch and an attempt.
pub type EntryKey = (String, i64, i64);

/// The one user whose figures the caller may read. `None` for the whole tenant.
fn only_user(caller: &Caller) -> Option<&str> {
    (caller.role() == Role::User).then_some(&caller.user)
}

pub async fn balance(db: &Db, caller: &Caller) -> Result<GetBalanceResponse, DbError> {
    let sql = Sql::new("SELECT budget, spent, held FROM accounts WHERE tenant_id = ? AND user_name = ?");
    let (budget, spent, held) =
        match db.fetch_first(sql.bind(&caller.tenant_id).bind(only_user(caller).unwrap_or(TENANT_ACCOUNT))).await? {
            Some(row) => (row.get("budget")?, row.get("spent")?, row.get("held")?),
            None => (None, 0, 0),
        };
    Ok(GetBalanceResponse {
        budget_usd: budget.map(format_usd),
        spent_usd: format_usd(spent),
        held_usd: format_usd(held),
    })
}

pub async fn ledger(
    db: &Db,
    caller: &Caller,
    run_id: Option<&str>,
    before: Option<EntryKey>,
    limit: i64,
) -> Result<Vec<(EntryKey, LedgerEntry)>, DbError> {
    let mut sql = Sql::new("SELECT * FROM ledger WHERE tenant_id = ?")
        .bind(&caller.tenant_id)
        .push_some("AND user_name = ?", only_user(caller))
        .push_some("AND run_id = ?", run_id);
    if let Some((run_id, epoch, attempt)) = before {
        sql = sql.push("AND (run_id, epoch, attempt) < (?, ?, ?)").bind(run_id).bind(epoch).bind(attempt);
    }
    let sql = sql.push("ORDER BY run_id DESC, epoch DESC, attempt DESC LIMIT ?").bind(limit);
    db.fetch(sql).await?.iter().map(entry).collect()
}

fn entry(row: &Row) -> Result<(EntryKey, LedgerEntry), DbError> {
    let (run_id, epoch, attempt): EntryKey = (row.get("run_id")?, row.get("epoch")?, row.get("attempt")?);
    let entry = LedgerEntry {
        id: format!("{run_id}.{epoch}.{attempt}"),
        run_id: run_id.clone(),
        user: row.get("user_name")?,
        agent: row.get("agent")?,
        provider: row.get("provider")?,
        model: row.get("model")?,
        usage: Some(usage_in(row)?),
        amount_usd: format_usd(row.get("amount")?),
        estimated: row.get::<i64>("is_estimate")? != 0,
        created_at: Some(timestamp(row.get("created_at")?)),
    };
    Ok(((run_id, epoch, attempt), entry))
}
