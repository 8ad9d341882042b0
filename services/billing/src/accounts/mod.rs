//! The accounts of tenants and users, and the limits on them.

mod account;
pub mod adjustments;
mod locked;
pub mod settings;

pub use account::{Account, Limits, Waiter};
pub use locked::{Locked, Payer};

use caravan_chassis::db::{Db, DbError, Sql, Transaction};

/// The user name of a tenant's own account. It sorts first, so it is locked first.
pub const TENANT_ACCOUNT: &str = "";

#[derive(Clone, Debug, PartialEq)]
pub struct AccountId {
    pub tenant_id: String,
    pub user: String,
}

impl AccountId {
    /// `None` for the tenant's own account.
    pub fn user(&self) -> Option<&str> {
        Some(self.user.as_str()).filter(|user| *user != TENANT_ACCOUNT)
    }

    fn as_key(&self) -> locked::Key<'_> {
        (&self.tenant_id, &self.user)
    }
}

/// Opens a new tenant's account, with `credit` as its first top-up.
pub async fn open_tenant(tx: &mut Transaction, tenant_id: &str, credit: Option<i64>) -> Result<(), DbError> {
    let key = (tenant_id, TENANT_ACCOUNT);
    let mut locked = Locked::lock(tx, [key]).await?;
    if let Some(credit) = credit {
        locked.with(key, |payer| payer.post(adjustments::first_top_up(credit)));
    }
    tx.execute_together(locked.writes()).await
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
        .push("AND coalesce(credit, daily, monthly) IS NOT NULL");
    Ok(db.fetch_first(sql.bind(tenant_id).bind(TENANT_ACCOUNT)).await?.is_some())
}
