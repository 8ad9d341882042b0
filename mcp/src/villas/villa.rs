//! A villa, and who may do what with it.

use std::str::FromStr;

use caravan_chassis::db::Row;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::market::Visit;
use crate::kit::ToolError;
use crate::money::Money;

#[derive(Default)]
pub(super) struct Villa {
    pub id: String,
    pub owner: String,
    pub manager: Option<String>,
    pub name: String,
    pub place: String,
    pub description: String,
    pub max_guests: i64,
    pub min_nights: i64,
    pub nightly_price: Decimal,
    pub currency: String,
    pub fee_percent: i64,
    pub is_listed: bool,
}

/// Reads a date or an amount.
pub(super) fn parsed<T: FromStr>(row: &Row, column: &str) -> Result<T, ToolError> {
    row.get::<&str>(column)?.parse().map_err(|_| ToolError::new(format!("A stored `{column}` cannot be read.")))
}

impl Villa {
    pub(super) fn read(row: &Row) -> Result<Self, ToolError> {
        Ok(Self {
            id: row.get("id")?,
            owner: row.get("owner")?,
            manager: row.get("manager")?,
            name: row.get("name")?,
            place: row.get("place")?,
            description: row.get("description")?,
            max_guests: row.get("max_guests")?,
            min_nights: row.get("min_nights")?,
            nightly_price: parsed(row, "nightly_price")?,
            currency: row.get("currency")?,
            fee_percent: row.get("fee_percent")?,
            is_listed: row.get::<i64>("is_listed")? == 1,
        })
    }

    /// The owner and the manager.
    pub(super) fn hosts(&self) -> impl Iterator<Item = &String> {
        [&self.owner].into_iter().chain(&self.manager)
    }

    pub(super) fn is_hosted_by(&self, user: &str) -> bool {
        self.hosts().any(|host| host == user)
    }

    pub(super) fn money(&self, amount: Decimal) -> Money {
        Money::new(amount, &self.currency)
    }

    pub(super) fn check_price(&self, price: &Money) -> Result<(), ToolError> {
        ToolError::unless(price.currency == self.currency, format!("This villa is priced in {}.", self.currency))?;
        ToolError::unless(!price.amount.is_zero(), "`nightly_price` must be more than zero.")
    }

    /// It names no user.
    pub(super) fn shown_to(&self, user: &str) -> Value {
        let hosting = self.is_hosted_by(user).then(|| {
            json!({
                "you_are": if self.owner == user { "owner" } else { "manager" },
                "is_listed": self.is_listed,
                "has_manager": self.manager.is_some(),
                "manager_fee_percent": self.fee_percent,
            })
        });
        json!({
            "villa_id": self.id,
            "name": self.name,
            "place": self.place,
            "description": self.description,
            "max_guests": self.max_guests,
            "min_nights": self.min_nights,
            "usual_nightly_price": self.money(self.nightly_price),
            "hosting": hosting,
        })
    }
}

fn no_such_villa() -> ToolError {
    ToolError::new("There is no such villa. Take `villa_id` from search_villas.")
}

impl Visit<'_> {
    /// Listed or not.
    pub(super) async fn any_villa(&mut self, id: &str) -> Result<Villa, ToolError> {
        let sql = self.locking(self.sql("SELECT * FROM villas WHERE tenant_id = ? AND id = ?").bind(id));
        Villa::read(self.run(sql).await?.first().ok_or_else(no_such_villa)?)
    }

    /// One that is off the market is seen only by its hosts and its guests.
    pub(super) async fn visible_villa(&mut self, id: &str) -> Result<Villa, ToolError> {
        let villa = self.any_villa(id).await?;
        if villa.is_listed || self.is_insider(&villa).await? { Ok(villa) } else { Err(no_such_villa()) }
    }

    pub(super) async fn hosted_villa(&mut self, id: &str) -> Result<Villa, ToolError> {
        let villa = self.visible_villa(id).await?;
        let refusal = "Only this villa's owner or manager may do that. Do not retry.";
        ToolError::unless(villa.is_hosted_by(&self.user), refusal).map(|()| villa)
    }

    pub(super) async fn owned_villa(&mut self, id: &str) -> Result<Villa, ToolError> {
        let villa = self.visible_villa(id).await?;
        ToolError::unless(villa.owner == self.user, "Only this villa's owner may do that. Do not retry.")
            .map(|()| villa)
    }

    /// A host, or a guest whose confirmed stay is not over.
    pub(super) async fn is_insider(&mut self, villa: &Villa) -> Result<bool, ToolError> {
        let stays = self.sql("SELECT id FROM villa_bookings WHERE tenant_id = ? AND guest = ? AND check_out >= ?");
        let stays = stays.push("AND villa_id = ? AND status = 'confirmed' LIMIT 1").bind(&self.user);
        let stays = stays.bind(self.today.to_string()).bind(&villa.id);
        Ok(villa.is_hosted_by(&self.user) || !self.run(stays).await?.is_empty())
    }
}
