//! `get_revenue_report`. Stripe has no totals, so it pages through the balance's history and adds it up.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Duration, Instant};

use super::Shop;
use super::amounts::{decimals, major};
use super::stripe::{List, PAGE, date};
use crate::ServeError;
use crate::kit::schema::IsoDate;
use crate::kit::{Call, Settings, Tool, ToolError, looks_up};

const DEFAULT_PAGES_MAX: usize = 100;
/// With one more page's timeout, it is within the minute that most clients allow a call.
const TIME_MAX: Duration = Duration::from_secs(45);

pub(super) struct GetRevenueReport {
    shop: Arc<Shop>,
    pages_max: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// The first day. Example: "2027-01-04".
    #[schemars(with = "IsoDate")]
    start_date: Date,
    /// The last day, which is included. Example: "2027-01-10".
    #[schemars(with = "IsoDate")]
    end_date: Date,
    /// The IANA zone in which days begin, if not UTC. Example: "Europe/Lisbon".
    #[schemars(length(max = 100))]
    time_zone: Option<String>,
}

#[derive(Deserialize)]
struct Transaction {
    id: String,
    created: i64,
    reporting_category: String,
    currency: String,
    amount: i64,
    fee: i64,
}

#[derive(Serialize)]
pub(super) struct Report {
    /// Of the days that the totals cover, which a cap may make fewer than were asked for.
    start_date: Date,
    end_date: Date,
    time_zone: String,
    complete: bool,
    note: Option<String>,
    totals: Vec<Total>,
}

#[derive(Default, Serialize)]
struct Total {
    currency: String,
    payments: u64,
    gross: Decimal,
    refunds: Decimal,
    disputes: Decimal,
    fees: Decimal,
    net: Decimal,
    /// What moved the balance and is not revenue, by category.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    not_counted: BTreeMap<String, Decimal>,
}

impl Tool for GetRevenueReport {
    const NAME: &str = "get_revenue_report";
    const DESCRIPTION: &str = "Sums revenue over some days, for staff. Returns, for each currency that the account \
        settles in, the number of payments and `gross`, then `refunds`, `disputes` and `fees`, which are taken from \
        it to give `net`. Each counts on the day that it happened. Never add up different currencies. If `complete` \
        is false the totals cover only part of the period: say so, and follow `note`.";
    type Input = Input;
    type Output = Report;

    fn annotations() -> ToolAnnotations {
        looks_up("Get the revenue report")
    }

    async fn run(&self, Input { start_date, end_date, time_zone }: Input, call: &Call) -> Result<Report, ToolError> {
        self.shop.business.sight(call)?.require_staff()?;
        ToolError::unless(start_date <= end_date, "`end_date` is before `start_date`. Correct the dates.")?;
        let time_zone = time_zone.unwrap_or_else(|| "UTC".to_owned());
        let unknown_zone = |_| ToolError::new("`time_zone` is no IANA zone. Give one such as Europe/Lisbon.");
        let zone = TimeZone::get(&time_zone).map_err(unknown_zone)?;
        let [start, end] = [start_date, end_date + 1.day()].map(|day| day.in_tz(&time_zone).map_err(unknown_zone));
        let [start, end] = [start?, end?].map(|midnight| midnight.timestamp().as_second().max(0).to_string());

        let (mut transactions, complete) = self.read(&start, &end).await?;
        let mut report = Report { start_date, end_date, time_zone, complete, note: None, totals: Vec::new() };
        // The newest come first, so it is the oldest day that was read which may lack some.
        if let Some(cut) = transactions.last().filter(|_| !complete).map(|oldest| date(oldest.created, &zone)) {
            let opening = format!("The report stopped at its cap, after {} transactions", transactions.len());
            if transactions.first().is_some_and(|newest| date(newest.created, &zone) > cut) {
                transactions.retain(|transaction| date(transaction.created, &zone) > cut);
                report.start_date = cut + 1.day();
                report.note = Some(format!(
                    "{opening}. The totals are exact for {} to {end_date}. Ask again for {start_date} to {cut}.",
                    report.start_date
                ));
            } else {
                report.start_date = cut;
                report.note = Some(format!(
                    "{opening}, within {cut}, so even that day is not whole. Use Stripe's dashboard for it."
                ));
            }
        }
        Ok(Report { totals: totals(&transactions), ..report })
    }
}

impl GetRevenueReport {
    pub(super) fn new(shop: Arc<Shop>, settings: &Settings) -> Result<Self, ServeError> {
        let pages_max = settings.parsed("PRODUCT_REPORT_PAGES_MAX", "a whole number above 0")?;
        Ok(Self { shop, pages_max: pages_max.map_or(DEFAULT_PAGES_MAX, NonZeroUsize::get) })
    }

    /// The transactions, newest first, and whether they are all.
    async fn read(&self, start: &str, end: &str) -> Result<(Vec<Transaction>, bool), ToolError> {
        let (mut transactions, started) = (Vec::<Transaction>::new(), Instant::now());
        for _ in (0..self.pages_max).take_while(|_| started.elapsed() < TIME_MAX) {
            let mut query = vec![("created[gte]", start), ("created[lt]", end), ("limit", PAGE)];
            query.extend(transactions.last().map(|last| ("starting_after", last.id.as_str())));
            let page: List<Transaction> = self.shop.stripe.get("balance_transactions", &query).await?;
            transactions.extend(page.data);
            if !page.has_more {
                return Ok((transactions, true));
            }
        }
        Ok((transactions, false))
    }
}

fn totals(transactions: &[Transaction]) -> Vec<Total> {
    let mut totals = BTreeMap::<&str, Total>::new();
    for Transaction { reporting_category: category, currency, amount, fee, .. } in transactions {
        let (total, [amount, fee]) =
            (totals.entry(currency).or_default(), [amount, fee].map(|it| major(*it, currency)));
        total.payments += u64::from(category == "charge");
        total.fees += fee;
        match category.as_str() {
            "charge" | "charge_failure" | "partial_capture_reversal" => total.gross += amount,
            "refund" | "refund_failure" => total.refunds -= amount,
            "dispute" | "dispute_reversal" => total.disputes -= amount,
            "fee" => total.fees -= amount,
            _ => *total.not_counted.entry(category.clone()).or_default() += amount,
        }
    }
    let finished = totals.into_iter().map(|(currency, mut total)| {
        total.currency = currency.to_uppercase();
        total.net = total.gross - total.refunds - total.disputes - total.fees;
        for sum in [&mut total.gross, &mut total.refunds, &mut total.disputes, &mut total.fees, &mut total.net] {
            sum.rescale(decimals(currency));
        }
        total
    });
    finished.collect()
}
