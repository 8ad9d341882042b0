//! What a villa has earned its owner in a month.

use caravan_chassis::db::Sql;
use jiff::civil::Date;
use rust_decimal::{Decimal, RoundingStrategy};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::bookings::CONFIRMED;
use super::errand::{Answer, Errand};
use super::market::Visit;
use crate::kit::ToolError;
use crate::kit::schema::Id;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetStatement {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// Example: "2027-05".
    #[schemars(pattern("^20[0-9]{2}-[0-9]{2}$"))]
    month: String,
}

impl Errand for GetStatement {
    const NAME: &str = "get_statement";
    const TITLE: &str = "Read a villa's statement";
    const DESCRIPTION: &str = "For a villa's owner. Returns the confirmed stays that check out in a month, each with \
        the manager's fee, and their sums. The amounts were agreed; whether they were paid is not known here.";
    const IS_CHANGE: bool = false;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let villa = visit.owned_villa(&self.villa_id).await?;
        let first: Date =
            format!("{}-01", self.month).parse().map_err(|_| ToolError::new("There is no such month."))?;
        let sql = Sql::new("villa_id = ? AND status = ? AND check_out >= ? AND check_out <= ? ORDER BY check_out");
        let sql = sql.bind(&villa.id).bind(CONFIRMED).bind(first.to_string()).bind(first.last_of_month().to_string());
        let (mut stays, mut nights, mut gross, mut fees) = (Vec::new(), 0, Decimal::ZERO, Decimal::ZERO);
        for stay in visit.bookings(sql).await? {
            let fee = stay.total.amount * Decimal::new(stay.fee_percent, 2);
            let fee = fee.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero);
            (nights, gross, fees) = (nights + stay.nights.count(), gross + stay.total.amount, fees + fee);
            stays.push(json!({"booking_id": stay.id, "summary": stay.summary(), "manager_fee": villa.money(fee)}));
        }
        Ok(json!({
            "villa": villa.name,
            "month": self.month,
            "stays": stays,
            "nights": nights,
            "gross": villa.money(gross),
            "manager_fees": villa.money(fees),
            "net": villa.money(gross - fees),
        }))
    }
}
