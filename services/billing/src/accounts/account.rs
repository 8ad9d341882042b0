//! One account's figures, and what its limits leave.

use crate::calendar::date_of;
use caravan_chassis::db::{DbError, Row};
use caravan_proto::billing::{Budget, BudgetKind, BudgetWarning};
use serde::{Deserialize, Serialize};

const WARNING_PERCENT: i128 = 80;

/// Nano-dollars. `None` is no limit of that kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// For all time, until a top-up adds to it.
    pub credit: Option<i64>,
    pub daily: Option<i64>,
    pub monthly: Option<i64>,
}

impl Limits {
    fn or(self, other: Self) -> Self {
        Self {
            credit: self.credit.or(other.credit),
            daily: self.daily.or(other.daily),
            monthly: self.monthly.or(other.monthly),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub limits: Limits,
    /// A tenant's are for its users. A user's are those they enrolled with.
    pub defaults: Limits,
    pub markup_basis_points: i64,
    pub customer_id: Option<String>,
    pub spent: i64,
    pub held: i64,
    pub spent_in_day: i64,
    pub spent_in_month: i64,
    pub as_of_ms: i64,
    pub entries: i64,
    pub notes: Notes,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    /// The limits that were warned of in their current periods. A changed limit can be warned of again.
    warned: Limits,
    /// Credit is warned of by how much has gone since then, and not since the account was opened.
    pub spent_at_top_up: i64,
    pub waiter: Option<Waiter>,
}

/// The oldest hold that a budget had no room for. Younger holds, on any replica, must leave it room.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiter {
    pub since_ms: i64,
    pub hold: String,
    pub amount: i64,
    pub until_ms: i64,
}

impl Account {
    pub fn read(row: &Row) -> Result<Self, DbError> {
        let limits = |[credit, daily, monthly]: [&str; 3]| {
            Ok::<_, DbError>(Limits { credit: row.get(credit)?, daily: row.get(daily)?, monthly: row.get(monthly)? })
        };
        let has_notes = row.get::<Option<&[u8]>>("notes")?.is_some();
        Ok(Self {
            limits: limits(["credit", "daily", "monthly"])?,
            defaults: limits(["default_credit", "default_daily", "default_monthly"])?,
            markup_basis_points: row.get("markup_basis_points")?,
            customer_id: row.get("customer_id")?,
            spent: row.get("spent")?,
            held: row.get("held")?,
            spent_in_day: row.get("spent_in_day")?,
            spent_in_month: row.get("spent_in_month")?,
            as_of_ms: row.get("as_of")?,
            entries: row.get("entries")?,
            notes: if has_notes { row.json("notes")? } else { Notes::default() },
        })
    }

    /// Starts a new day or month if one has begun. An account's clock never goes back.
    pub fn advance(&mut self, now_ms: i64) {
        let now_ms = now_ms.max(self.as_of_ms);
        let (then, today) = (date_of(self.as_of_ms), date_of(now_ms));
        if then != today {
            (self.spent_in_day, self.notes.warned.daily) = (0, None);
        }
        if then.first_of_month() != today.first_of_month() {
            (self.spent_in_month, self.notes.warned.monthly) = (0, None);
        }
        self.as_of_ms = now_ms;
    }

    /// The limits in force on a user of `tenant`.
    pub fn limits_under(&self, tenant: &Self) -> Limits {
        self.limits.or(tenant.defaults).or(self.defaults)
    }

    /// What settled spend leaves of the tightest limit.
    pub fn unspent(&self, limits: Limits) -> Option<i64> {
        let budgets =
            [(limits.credit, self.spent), (limits.daily, self.spent_in_day), (limits.monthly, self.spent_in_month)];
        budgets.into_iter().filter_map(|(limit, spent)| Some((limit? - spent).max(0))).min()
    }

    /// The limits that are nearly spent, and were not warned of yet.
    pub fn take_warnings(&mut self, budget: Budget, limits: Limits) -> Vec<BudgetWarning> {
        let Notes { warned, spent_at_top_up, .. } = &mut self.notes;
        let budgets = [
            (BudgetKind::Credit, limits.credit, self.spent, *spent_at_top_up, &mut warned.credit),
            (BudgetKind::Daily, limits.daily, self.spent_in_day, 0, &mut warned.daily),
            (BudgetKind::Monthly, limits.monthly, self.spent_in_month, 0, &mut warned.monthly),
        ];
        let due = budgets.into_iter().filter_map(|(kind, limit, spent_nanos, start, warned)| {
            let limit_nanos = limit?;
            let is_near = i128::from(spent_nanos - start) * 100 >= i128::from(limit_nanos - start) * WARNING_PERCENT;
            let is_due = is_near && warned.replace(limit_nanos) != limit;
            is_due.then(|| BudgetWarning { budget: budget.into(), kind: kind.into(), limit_nanos, spent_nanos })
        });
        due.collect()
    }
}
