//! Accounts, with the limits in force on them today.

use super::Reader;
use crate::accounts::{Account, AccountId, TENANT_ACCOUNT};
use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_chassis::money::format_usd;
use caravan_proto::billing::{Balance, UserDefaults};
use rust_decimal::Decimal;

/// A tenant's own account, brought up to the database's clock.
pub struct Tenant {
    id: String,
    account: Account,
}

impl Tenant {
    pub async fn read(db: &Db, id: &str) -> Result<Option<Self>, DbError> {
        let Some(row) = row_of(db, id, TENANT_ACCOUNT).await? else { return Ok(None) };
        let mut account = Account::read(&row)?;
        account.advance(row.get("now")?);
        Ok(Some(Self { id: id.to_owned(), account }))
    }

    pub fn now_ms(&self) -> i64 {
        self.account.as_of_ms
    }

    /// A user who has never spent has no row, and the tenant's defaults.
    pub async fn balance(&self, db: &Db, of: &AccountId, reader: Reader) -> Result<Balance, DbError> {
        let account = row_of(db, &self.id, &of.user).await?.as_ref().map(Account::read).transpose()?;
        Ok(self.show(&of.user, account.unwrap_or_default(), reader))
    }

    pub async fn balances(
        &self,
        db: &Db,
        from_user: Option<String>,
        limit: i64,
        reader: Reader,
    ) -> Result<Vec<Balance>, DbError> {
        let sql = Sql::new("SELECT * FROM accounts WHERE tenant_id = ?")
            .bind(&self.id)
            .push_some("AND user_name > ?", from_user)
            .push("ORDER BY user_name LIMIT ?");
        let show = |row: &Row| Ok(self.show(row.get("user_name")?, Account::read(row)?, reader));
        db.fetch(sql.bind(limit)).await?.iter().map(show).collect()
    }

    fn show(&self, user: &str, mut account: Account, reader: Reader) -> Balance {
        account.advance(self.now_ms());
        let is_tenant = user == TENANT_ACCOUNT;
        let limits = if is_tenant { account.limits } else { account.limits_under(&self.account) };
        let user_defaults = is_tenant.then(|| UserDefaults {
            budget_usd: account.defaults.credit.map(format_usd),
            daily_usd: account.defaults.daily.map(format_usd),
            monthly_usd: account.defaults.monthly.map(format_usd),
        });
        let markup_percent = Decimal::new(account.markup_basis_points, 2).normalize().to_string();
        Balance {
            tenant_id: self.id.clone(),
            user: (!is_tenant).then(|| user.to_owned()),
            budget_usd: limits.credit.map(format_usd),
            spent_usd: format_usd(account.spent),
            held_usd: format_usd(account.held),
            available_usd: account.unspent(limits).map(|unspent| format_usd((unspent - account.held).max(0))),
            daily_usd: limits.daily.map(format_usd),
            spent_today_usd: format_usd(account.spent_in_day),
            monthly_usd: limits.monthly.map(format_usd),
            spent_this_month_usd: format_usd(account.spent_in_month),
            user_defaults,
            markup_percent: (is_tenant && reader == Reader::Operator).then_some(markup_percent),
            customer_id: account.customer_id,
        }
    }
}

async fn row_of(db: &Db, tenant_id: &str, user: &str) -> Result<Option<Row>, DbError> {
    let sql = Sql::new("SELECT *, {now} AS now FROM accounts WHERE tenant_id = ? AND user_name = ?");
    db.fetch_first(sql.bind(tenant_id).bind(user)).await
}
