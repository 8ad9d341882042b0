//! The resources, and the prompt.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::Shop;
use super::amounts::major;
use super::stripe::{List, PAGE};
use crate::kit::{Call, Prompt, Resource, ToolError};

pub(super) struct Plans(pub Arc<Shop>);

impl Resource for Plans {
    const URI: &str = "product://plans";
    const NAME: &str = "plans";
    const DESCRIPTION: &str = "The subscription plans on sale, with their prices.";

    async fn read(&self, call: &Call) -> Result<Value, ToolError> {
        let is_staff = self.0.business.sight(call)?.is_staff;
        let query = [("active", "true"), ("type", "recurring"), ("expand[]", "data.product"), ("limit", PAGE)];
        let prices: List<Value> = self.0.stripe.get("prices", &query).await?;
        // Any other price may have been agreed with a single customer.
        let is_public =
            |price: &Value| price["lookup_key"].is_string() || price["product"]["default_price"] == price["id"];
        let shown =
            prices.data.iter().filter(|price| price["product"]["active"] == true && (is_staff || is_public(price)));
        let plans = shown.map(|price| {
            let currency = price["currency"].as_str().unwrap_or_default();
            json!({
                "name": price["product"]["name"],
                "description": price["product"]["description"],
                "price": price["unit_amount"].as_i64().map(|amount| major(amount, currency)),
                "currency": currency.to_uppercase(),
                "interval": price["recurring"]["interval"],
                "interval_count": price["recurring"]["interval_count"],
                "note": (price["unit_amount"].is_null() || price["recurring"]["usage_type"] == "metered" || !price["transform_quantity"].is_null())
                    .then_some("What is paid depends on quantity or use."),
            })
        });
        let note = prices.has_more.then(|| format!("Only the newest {PAGE} prices were read."));
        Ok(json!({"plans": Vec::from_iter(plans), "note": note}))
    }
}

pub(super) struct Status(pub Arc<Shop>);

impl Resource for Status {
    const URI: &str = "product://status";
    const NAME: &str = "status";
    const DESCRIPTION: &str = "Whether Stripe answers now, and whether the account is live or for tests.";

    async fn read(&self, call: &Call) -> Result<Value, ToolError> {
        let is_staff = self.0.business.sight(call)?.is_staff;
        let failure = self.0.stripe.get::<List<Value>>("customers", &[("limit", "1")]).await.err();
        Ok(json!({
            "stripe": if failure.is_none() { "up" } else { "down" },
            "problem": failure.filter(|_| is_staff).map(|failure| failure.what),
            "mode": if self.0.stripe.is_live() { "live" } else { "test" },
            "checked_at": call.now,
        }))
    }
}

pub(super) struct WeeklyReview;

impl Prompt for WeeklyReview {
    const NAME: &str = "weekly_review";
    const DESCRIPTION: &str = "Compares a week's revenue with that of the week before.";
    const ARGUMENTS: &[(&str, &str)] = &[("last_day", "The week's last day, such as 2027-01-10. Default: yesterday.")];

    fn write(&self, arguments: &[Option<&str>], call: &Call) -> Result<String, ToolError> {
        let last = arguments[0].map_or_else(|| call.today().yesterday(), str::parse::<Date>).ok();
        let last = last.filter(|day| (2000..2100).contains(&day.year()));
        let last = last.ok_or_else(|| ToolError::new("`last_day` must be a date such as 2027-01-10"))?;
        let [first, last_before, first_before] = [6, 7, 13].map(|days| last - days.days());
        Ok(format!(
            "Review the week from {first} to {last}. Call get_revenue_report for it, and for the week before, from \
             {first_before} to {last_before}.\n\nFor each currency, give a table of payments, gross, refunds, \
             disputes, fees and net in both weeks, with the change in percent. Then name at most three things that \
             deserve a look, such as a rise in refunds. Use only figures from the reports, and do not guess at \
             causes. If a report is not complete, say that first."
        ))
    }
}
