//! A villa's nights: which are taken, and what each costs.

use std::collections::BTreeMap;
use std::fmt;

use caravan_chassis::db::{Rows, Sql};
use jiff::ToSpan;
use jiff::civil::Date;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::errand::{Answer, Errand};
use super::market::Visit;
use super::stays::decline_requests;
use super::villa::{Villa, parsed};
use crate::kit::ToolError;
use crate::kit::schema::{Id, IsoDate};
use crate::money::Money;

const NIGHTS_MAX: usize = 366;
const YEARS_AHEAD_MAX: i16 = 3;

/// The nights from one date up to, and not including, another.
#[derive(Clone, Copy)]
pub(super) struct Nights {
    pub start: Date,
    pub end: Date,
}

impl Nights {
    pub(super) fn ahead(start: Date, end: Date, today: Date) -> Result<Self, ToolError> {
        let range = format!("The dates must be from today to {YEARS_AHEAD_MAX} years ahead.");
        ToolError::unless(today <= start && end <= today + YEARS_AHEAD_MAX.years(), range)?;
        ToolError::unless(start < end, "These dates hold no night. Correct them.")?;
        let nights = Self { start, end };
        ToolError::unless(nights.count() <= NIGHTS_MAX, format!("One call covers {NIGHTS_MAX} nights."))
            .map(|()| nights)
    }

    pub(super) fn each(self) -> impl Iterator<Item = Date> {
        self.start.series(1.day()).take_while(move |night| *night < self.end)
    }

    pub(super) fn count(self) -> usize {
        self.each().count()
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    /// The table `batch`, with the column `day`.
    fn rows(self) -> Rows {
        let days = Vec::from_iter(self.each().map(|night| night.to_string()));
        Rows::of(&days).text("day", String::as_str).build()
    }
}

impl fmt::Display for Nights {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        write!(output, "{} to {}", self.start, self.end)
    }
}

impl Visit<'_> {
    /// `head` ends in the name of a table of nights.
    fn these(&self, head: &'static str, villa: &Villa, nights: Nights) -> Sql {
        let these = self.sql("WHERE tenant_id = ? AND villa_id = ? AND night >= ? AND night < ?").bind(&villa.id);
        Sql::new(head).append(these.bind(nights.start.to_string()).bind(nights.end.to_string()))
    }

    /// Each night with its price, or with none if it is taken.
    pub(super) async fn prices(&mut self, villa: &Villa, nights: Nights) -> Result<Calendar, ToolError> {
        let mut prices = BTreeMap::from_iter(nights.each().map(|night| (night, Some(villa.nightly_price))));
        for row in self.run(self.these("SELECT night, price FROM villa_prices", villa, nights)).await? {
            prices.insert(parsed(&row, "night")?, Some(parsed(&row, "price")?));
        }
        for row in self.run(self.these("SELECT night FROM villa_nights", villa, nights)).await? {
            prices.insert(parsed(&row, "night")?, None);
        }
        Ok(Calendar(prices))
    }

    /// Takes those that are free, for a booking or else for the host. Returns how many that was.
    pub(super) async fn take(
        &mut self,
        villa: &Villa,
        nights: Nights,
        booking: Option<&str>,
    ) -> Result<usize, ToolError> {
        let sql = self.sql("INSERT INTO villa_nights SELECT ?, ?, day, ? FROM ? WHERE true ON CONFLICT DO NOTHING");
        Ok(self.run(sql.push("RETURNING night").bind(&villa.id).bind(booking).bind_rows(nights.rows())).await?.len())
    }

    /// Frees those that a booking, or else the host, has taken.
    pub(super) async fn free(&mut self, villa: &Villa, nights: Nights, booking: Option<&str>) -> Result<(), ToolError> {
        let sql = self.these("DELETE FROM villa_nights", villa, nights).push("AND coalesce(booking_id, '') = ?");
        self.run(sql.bind(booking.unwrap_or_default())).await?;
        Ok(())
    }
}

pub(super) struct Calendar(BTreeMap<Date, Option<Decimal>>);

impl Calendar {
    /// `None` unless every night is free.
    pub(super) fn total(&self) -> Option<Decimal> {
        self.0.values().copied().sum()
    }

    /// Neighbouring nights that are alike make one stretch.
    pub(super) fn stretches(&self) -> Vec<Value> {
        let nights = Vec::from_iter(&self.0);
        let stretch = |alike: &[(&Date, &Option<Decimal>)]| {
            let (first, price, last) = (alike[0].0, alike[0].1, alike[alike.len() - 1].0);
            json!({"first_night": first, "last_night": last, "is_free": price.is_some(), "nightly_price": price})
        };
        nights.chunk_by(|one, next| one.1 == next.1).map(stretch).collect()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetCalendar {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// Example: "2027-12-20".
    #[schemars(with = "IsoDate")]
    first_night: Date,
    /// It is included. Example: "2028-01-05".
    #[schemars(with = "IsoDate")]
    last_night: Date,
    /// True closes these nights to guests, and false opens them again. Example: true.
    closed: Option<bool>,
    /// In the villa's currency. Example: {"amount": "400", "currency": "EUR"}.
    nightly_price: Option<Money>,
}

impl Errand for SetCalendar {
    const NAME: &str = "set_calendar";
    const TITLE: &str = "Change a villa's calendar";
    const DESCRIPTION: &str = "For a villa's owner or manager: closes, opens or prices a range of nights. Closing \
        declines the open requests for them, and fails if a stay is confirmed there. A new price does not change \
        requests already made. Returns the calendar of those nights.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let villa = visit.hosted_villa(&self.villa_id).await?;
        let nights = Nights::ahead(self.first_night, self.last_night + 1.day(), visit.today)?;
        let mut changes = Vec::new();
        if let Some(price) = &self.nightly_price {
            villa.check_price(price)?;
            let sql = visit.sql("INSERT INTO villa_prices SELECT ?, ?, day, ? FROM ? WHERE true");
            let sql = sql.push("ON CONFLICT (tenant_id, villa_id, night) DO UPDATE SET price = excluded.price");
            visit.run(sql.bind(&villa.id).bind(price.amount.to_string()).bind_rows(nights.rows())).await?;
            changes.push(format!("{price} a night"));
        }
        if let Some(closed) = self.closed {
            visit.free(&villa, nights, None).await?;
            if closed {
                let booked = "A confirmed stay has some of these nights. Cancel it first, or close only the others.";
                ToolError::unless(visit.take(&villa, nights, None).await? == nights.count(), booked)?;
                decline_requests(visit, &villa, nights).await?;
            }
            changes.push(if closed { "closed" } else { "open" }.to_owned());
        }
        ToolError::unless(!changes.is_empty(), "Give `closed`, `nightly_price` or both.")?;
        let (first, last, changes) = (self.first_night, self.last_night, changes.join(", "));
        visit.tell(villa.hosts(), &format!("At {}, the nights of {first} to {last} are now {changes}.", villa.name));
        let calendar = visit.prices(&villa, nights).await?.stretches();
        Ok(json!({"villa": villa.name, "currency": villa.currency, "calendar": calendar}))
    }
}
