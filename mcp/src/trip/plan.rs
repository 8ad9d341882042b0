//! What the model gives `save_itinerary`. An offer is only an id here: there is no field for its price or its times.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::itinerary::{Basis, Category, Mode, Price};
use crate::kit::schema::{Amount, Currency, Id, IsoDate, Line, LocalDateTime, LocalTime, Paragraph};
use crate::money::Money;
use crate::party::Party;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    /// In the user's language, like every text here. It may be shared, so name no person. Example: "Japan in spring".
    #[schemars(with = "Line")]
    pub title: String,
    /// A sentence or two, with no prices. Example: "Tokyo, then Kyoto by train, at an easy pace."
    #[schemars(with = "Paragraph")]
    pub summary: String,
    /// The day of leaving home. Example: "2027-05-10".
    #[schemars(with = "IsoDate")]
    pub start_date: Date,
    /// The day on which the journey home starts, or the plan's last day. Example: "2027-05-24".
    #[schemars(with = "IsoDate")]
    pub end_date: Date,
    /// Everyone who travels.
    pub party: Party,
    /// The user's limit for the whole trip, if they gave one.
    pub budget: Option<Money>,
    /// Tickets from search_flights. Each is for the whole party, with all its legs.
    #[serde(default)]
    #[schemars(length(max = 8))]
    pub flights: Vec<Offer>,
    /// Rates from get_hotel_rates.
    #[serde(default)]
    #[schemars(length(max = 12))]
    pub hotels: Vec<Offer>,
    /// Places to sleep that have no rate: a guess at a hotel, a flat, or friends at no cost.
    #[serde(default)]
    #[schemars(length(max = 30))]
    pub stays: Vec<Stay>,
    /// Rides that have no offer. Any move of more than 200 km needs one.
    #[serde(default)]
    #[schemars(length(max = 40))]
    pub transport: Vec<Transport>,
    /// What happens where. Give a date twice if the day is spent in two distant towns.
    #[schemars(length(min = 1, max = 120))]
    pub days: Vec<Day>,
    /// Costs that belong to no one day.
    #[serde(default)]
    #[schemars(length(max = 20))]
    pub other_costs: Vec<OtherCost>,
    /// Searches again for offers that have expired, and reports what changed. Example: true.
    #[serde(default)]
    pub refresh: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Offer {
    /// Its `offer_id` or `rate_id`; once it is booked, its `booking_id`. Example: "off_0000AJjwEHhflaMRlEm9NA".
    #[schemars(with = "Id")]
    pub id: String,
    /// What the last save gave for it, copied exactly. It stands in for the offer once that has expired.
    /// Example: "[`off_0000AJjwEHhflaMRlEm9NA`,…]s9f2c41d07be3a658".
    #[schemars(length(max = 6000))]
    pub receipt: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Stay {
    /// What kind of place; invent no hotel's name. Example: "Family room near the station".
    #[schemars(with = "Line")]
    pub name: String,
    /// Its town. Example: "Kyoto".
    #[schemars(with = "Line")]
    pub place: String,
    /// Example: "2027-05-16".
    #[schemars(with = "IsoDate")]
    pub check_in: Date,
    /// Example: "2027-05-20".
    #[schemars(with = "IsoDate")]
    pub check_out: Date,
    /// How many it sleeps, if not the whole party. Example: 2.
    pub guests: Option<u8>,
    pub cost: Cost,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Transport {
    /// Example: "train".
    pub mode: Mode,
    /// Example: "Shinkansen".
    #[schemars(with = "Option<Line>")]
    pub title: Option<String>,
    /// A town. Example: "Tokyo".
    #[schemars(with = "Line")]
    pub from: String,
    /// A town. Example: "Kyoto".
    #[schemars(with = "Line")]
    pub to: String,
    /// On the clock where it leaves. Example: "2027-05-16T10:00".
    #[schemars(with = "LocalDateTime")]
    pub departs: DateTime,
    /// On the clock where it arrives. Example: "2027-05-16T12:15".
    #[schemars(with = "LocalDateTime")]
    pub arrives: DateTime,
    pub cost: Cost,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Day {
    /// Example: "2027-05-17".
    #[schemars(with = "IsoDate")]
    pub date: Date,
    /// The town, in any script, with its country if the name is shared. Example: "Kyoto".
    #[schemars(with = "Line")]
    pub place: String,
    /// Example: "Temples in the east".
    #[schemars(with = "Option<Line>")]
    pub title: Option<String>,
    /// In order. Flights, rides and check-ins are added for you.
    #[serde(default)]
    #[schemars(length(max = 12))]
    pub activities: Vec<Activity>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Activity {
    /// Example: "Feed the deer".
    #[schemars(with = "Line")]
    pub title: String,
    /// A town, district or major sight, to look up for the map. Example: "Nara".
    #[schemars(with = "Option<Line>")]
    pub place: Option<String>,
    /// Local time. Example: "10:00".
    #[schemars(with = "Option<LocalTime>")]
    pub start: Option<Time>,
    /// Only with `start`. Example: "12:30".
    #[schemars(with = "Option<LocalTime>")]
    pub end: Option<Time>,
    /// Example: "Go early, before the crowds."
    #[schemars(with = "Option<Paragraph>")]
    pub note: Option<String>,
    /// Example: "food".
    #[serde(default)]
    pub category: Category,
    pub cost: Option<Cost>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OtherCost {
    /// Example: "Meals".
    #[schemars(with = "Line")]
    pub title: String,
    /// Example: "food".
    pub category: Category,
    pub cost: Cost,
}

/// A price with no offer behind it. The server does the multiplying.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cost {
    /// Example: "1500".
    #[schemars(with = "Amount")]
    amount: Decimal,
    /// Example: "JPY".
    #[schemars(with = "Currency")]
    currency: String,
    /// Times each traveller. Example: true.
    #[serde(default)]
    per_person: bool,
    /// Times so many nights, days or tickets. Example: 4.
    #[schemars(range(min = 1, max = 999))]
    times: Option<u16>,
    /// Only if the user gave this figure; otherwise it is your estimate. Example: true.
    #[serde(default)]
    from_user: bool,
}

impl Cost {
    pub(super) fn price(&self, travellers: usize, now: Timestamp) -> Price {
        let count = usize::from(self.times.unwrap_or(1)) * if self.per_person { travellers } else { 1 };
        let basis = if self.from_user { Basis::User } else { Basis::Estimate };
        Price::new(Money::new(self.amount * Decimal::from(count), &self.currency), basis, now)
    }
}
