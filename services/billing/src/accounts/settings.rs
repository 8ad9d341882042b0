//! Changes to an account that move no money.

use super::AccountId;
use caravan_chassis::db::{Db, DbError, Sql};

/// `None` leaves a setting as it is, and `Some(None)` removes it.
pub type Change<T> = Option<Option<T>>;

#[derive(Default)]
pub struct Changes {
    pub daily: Change<i64>,
    pub monthly: Change<i64>,
    pub default_credit: Change<i64>,
    pub default_daily: Change<i64>,
    pub default_monthly: Change<i64>,
    pub markup_basis_points: Option<i64>,
    pub customer_id: Change<String>,
}

pub async fn change(db: &Db, account: &AccountId, changes: Changes) -> Result<(), DbError> {
    let open = Sql::new("INSERT INTO accounts (tenant_id, user_name) VALUES (?, ?) ON CONFLICT DO NOTHING");
    db.execute(open.bind(&account.tenant_id).bind(&account.user)).await?;
    let update = Sql::new("UPDATE accounts SET as_of = as_of")
        .push_some(", daily = ?", changes.daily)
        .push_some(", monthly = ?", changes.monthly)
        .push_some(", default_credit = ?", changes.default_credit)
        .push_some(", default_daily = ?", changes.default_daily)
        .push_some(", default_monthly = ?", changes.default_monthly)
        .push_some(", markup_basis_points = ?", changes.markup_basis_points)
        .push_some(", customer_id = ?", changes.customer_id)
        .push("WHERE tenant_id = ? AND user_name = ?");
    db.execute(update.bind(&account.tenant_id).bind(&account.user)).await.map(drop)
}
