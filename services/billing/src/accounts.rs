//! The accounts of tenants and users, and the limits on them.

use crate::meter::TENANT_ACCOUNT;
use caravan_chassis::db::{Db, DbError, Sql, Transaction};

/// Nano-dollars. `None` is no limit of that kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// For all time, until a top-up adds to it.
    pub credit: Option<i64>,
    pub daily: Option<i64>,
    pub monthly: Option<i64>,
}

/// Opens a new tenant's account, with `credit` as its first top-up.
pub async fn open_tenant(tx: &mut Transaction, tenant_id: &str, credit: Option<i64>) -> Result<(), DbError> {
    let account = Sql::new("INSERT INTO accounts (tenant_id, user_name, budget) VALUES (?, ?, ?)");
    tx.execute(account.bind(tenant_id).bind(TENANT_ACCOUNT).bind(credit)).await.map(drop)
}

/// Opens the account of a user who registered themselves. Each of `defaults` applies for as long as neither the user
/// nor the tenant's defaults set a limit of that kind. A repeat changes nothing.
pub async fn enroll(tx: &mut Transaction, tenant_id: &str, user: &str, defaults: Limits) -> Result<(), DbError> {
    let sql = Sql::new(
        "INSERT INTO accounts (tenant_id, user_name, default_credit, default_daily, default_monthly) \
         VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant_id, user_name) DO UPDATE SET \
         default_credit = coalesce(accounts.default_credit, excluded.default_credit), \
         default_daily = coalesce(accounts.default_daily, excluded.default_daily), \
         default_monthly = coalesce(accounts.default_monthly, excluded.default_monthly)",
    );
    let sql = sql.bind(tenant_id).bind(user).bind(defaults.credit).bind(defaults.daily).bind(defaults.monthly);
    tx.execute(sql).await.map(drop)
}

/// Whether anything limits the spend of the tenant as a whole.
pub async fn has_budget(db: &Db, tenant_id: &str) -> Result<bool, DbError> {
    let sql = Sql::new("SELECT user_name FROM accounts WHERE tenant_id = ? AND user_name = ?")
        .push("AND coalesce(budget, daily, monthly) IS NOT NULL");
    Ok(db.fetch_first(sql.bind(tenant_id).bind(TENANT_ACCOUNT)).await?.is_some())
}
