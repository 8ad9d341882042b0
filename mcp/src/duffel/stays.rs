//! Duffel Stays: hotels, their rates, quotes and bookings.

use jiff::Timestamp;
use jiff::civil::Date;
use reqwest::Method;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BOOKING_TIMEOUT, Booking, Duffel, Metadata, SEARCH_TIMEOUT, or_search_again};
use crate::geo::Point;
use crate::kit::{Caller, Failure};
use crate::money::Money;
use crate::party::{Headcount, Party};

pub(crate) const NON_REFUNDABLE: &str = "non-refundable";
const NOT_ENABLED: &str = "stays_not_enabled";

/// What a search result, a quote and a booking have in common.
#[derive(Deserialize)]
pub(crate) struct Stay {
    pub id: String,
    pub accommodation: Hotel,
    pub check_in_date: Date,
    pub check_out_date: Date,
    pub rooms: u8,
    #[serde(default)]
    guests: Vec<Value>,
}

#[derive(Deserialize)]
pub(crate) struct Found {
    #[serde(flatten)]
    pub stay: Stay,
    pub cheapest_rate_total_amount: Decimal,
    pub cheapest_rate_currency: String,
    pub cheapest_rate_due_at_accommodation_amount: Option<Decimal>,
    pub cheapest_rate_due_at_accommodation_currency: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Quote {
    #[serde(flatten)]
    pub stay: Stay,
    #[serde(flatten)]
    pub charges: Charges,
}

#[derive(Deserialize)]
pub(crate) struct Reservation {
    #[serde(flatten)]
    pub stay: Stay,
    status: String,
    pub reference: Option<String>,
    pub metadata: Option<Metadata>,
}

#[derive(Deserialize)]
pub(crate) struct Hotel {
    pub name: String,
    pub rating: Option<f64>,
    pub review_score: Option<f64>,
    pub location: Location,
    pub check_in_information: Option<Hours>,
    rooms: Option<Vec<Room>>,
}

#[derive(Deserialize)]
pub(crate) struct Location {
    pub address: Address,
    pub geographic_coordinates: Option<Point>,
}

#[derive(Deserialize)]
pub(crate) struct Address {
    pub line_one: Option<String>,
    pub city_name: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Hours {
    pub check_in_after_time: Option<String>,
    pub check_out_before_time: Option<String>,
}

#[derive(Deserialize)]
struct Room {
    name: String,
    #[serde(default)]
    rates: Vec<Rate>,
}

#[derive(Deserialize)]
pub(crate) struct Rate {
    pub id: String,
    #[serde(flatten)]
    pub charges: Charges,
    pub board_type: Option<String>,
    available_payment_methods: Option<Vec<String>>,
    cancellation_timeline: Option<Vec<Deadline>>,
    pub conditions: Option<Vec<Condition>>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub(crate) struct Charges {
    total_amount: Decimal,
    total_currency: String,
    due_at_accommodation_amount: Option<Decimal>,
    due_at_accommodation_currency: Option<String>,
}

#[derive(Deserialize)]
struct Deadline {
    before: Timestamp,
    refund_amount: Decimal,
    currency: String,
}

#[derive(Deserialize)]
pub(crate) struct Condition {
    pub title: Option<String>,
    pub description: Option<String>,
}

impl Charges {
    /// For all nights and guests, without what is due at the hotel.
    pub(crate) fn total(&self) -> Money {
        Money::new(self.total_amount, &self.total_currency)
    }

    /// `None` if the hotel did not say.
    pub(crate) fn due_at_hotel(&self) -> Option<Money> {
        Money::stated(self.due_at_accommodation_amount, &self.due_at_accommodation_currency)
    }
}

impl Rate {
    /// We hold no cards, so we can pay only from the balance.
    pub(crate) fn is_payable(&self) -> bool {
        self.available_payment_methods.as_ref().is_none_or(|methods| methods.iter().any(|method| method == "balance"))
    }

    /// Duffel has no preview of a cancellation, so the refund is read from the rate's timeline.
    pub(crate) fn refund_at(&self, now: Timestamp) -> Money {
        let nothing = || Money::new(Decimal::ZERO, &self.charges.total_currency);
        self.deadlines(now).next().map_or_else(nothing, |step| Money::new(step.refund_amount, &step.currency))
    }

    pub(crate) fn cancellation_terms(&self, now: Timestamp) -> String {
        let step = |step: &Deadline| {
            format!("refund of {} {} until {} UTC", step.refund_amount, step.currency, step.before.strftime("%F %R"))
        };
        let steps: Vec<_> = self.deadlines(now).map(step).collect();
        if steps.is_empty() { NON_REFUNDABLE.to_owned() } else { format!("{}, then none", steps.join(", ")) }
    }

    fn deadlines(&self, now: Timestamp) -> impl Iterator<Item = &Deadline> {
        self.cancellation_timeline.iter().flatten().filter(move |step| now < step.before)
    }
}

impl Stay {
    /// Each with its room's name. A quote or a booking has only the chosen one.
    pub(crate) fn rates(&self) -> impl Iterator<Item = (&str, &Rate)> {
        self.accommodation.rooms.iter().flatten().flat_map(|room| room.rates.iter().map(|rate| (&*room.name, rate)))
    }

    /// A quote's rate, which may have a new id.
    pub(crate) fn rate(&self, id: &str) -> Option<(&str, &Rate)> {
        self.rates().find(|(_, rate)| rate.id == id).or_else(|| self.rates().next())
    }

    /// Not for a booking, whose guests have only names.
    pub(crate) fn headcount(&self) -> Headcount {
        let children = self.guests.iter().filter(|guest| guest["type"] == "child").count();
        Headcount { adults: self.guests.len() - children, children }
    }

    /// Where and when, on one line.
    pub(crate) fn summary(&self) -> String {
        let Self { accommodation: hotel, check_in_date, check_out_date, rooms, .. } = self;
        let town = hotel.location.address.city_name.as_ref().map(|town| format!(", {town}")).unwrap_or_default();
        let plural = if *rooms == 1 { "" } else { "s" };
        format!("{}{town}: {check_in_date} to {check_out_date}, {rooms} room{plural}", hotel.name)
    }
}

impl Booking for Reservation {
    const PATH: &str = "/stays/bookings";
    const NEWEST_FIRST: Option<&str> = None;

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn is_cancelled(&self) -> bool {
        self.status == "cancelled"
    }
}

/// Whether the account has no access to Stays, which Duffel grants only on request.
pub(crate) fn is_not_enabled(failure: &Failure) -> bool {
    failure.has_code(&[NOT_ENABLED])
}

/// Duffel says so in plain text, where any other refusal of its own has a code.
pub(super) fn explain_access(mut failure: Failure) -> Failure {
    if failure.status != Some(403) || !failure.what.to_lowercase().contains("not enabled") {
        return failure;
    }
    failure.codes.push(NOT_ENABLED.to_owned());
    failure.what =
        "Hotels are not enabled for this Duffel account, which is normal: Duffel turns them on by request.".to_owned();
    failure.advising("Do not retry. Tell the user, and plan stays with prices that you mark as estimates.")
}

impl Duffel {
    /// `wanted` holds the fields that say where.
    pub(crate) async fn hotels(
        &self,
        caller: Option<&Caller>,
        (check_in, check_out): (Date, Date),
        (party, rooms): (&Party, u8),
        mut wanted: Value,
    ) -> Result<Vec<Found>, Failure> {
        #[derive(Deserialize)]
        struct Results {
            results: Vec<Value>,
        }
        wanted["check_in_date"] = json!(check_in);
        wanted["check_out_date"] = json!(check_out);
        wanted["rooms"] = json!(rooms);
        wanted["guests"] = json!(party.listed(|age| json!({"type": "child", "age": age})));
        self.readable(&self.search::<Results>(caller, self.posting("/stays/search", wanted)?).await?.results)
    }

    pub(crate) async fn rates(&self, result_id: &str) -> Result<Stay, Failure> {
        let path = format!("/stays/search_results/{result_id}/actions/fetch_all_rates");
        self.send(self.request(Method::POST, &path)?.timeout(SEARCH_TIMEOUT)).await.map_err(or_search_again)
    }

    /// Asks the hotel for a rate's price again. It holds and books nothing.
    pub(crate) async fn quote(&self, rate_id: &str) -> Result<Quote, Failure> {
        let request = self.posting("/stays/quotes", json!({"rate_id": rate_id}))?.timeout(SEARCH_TIMEOUT);
        self.send(request).await.map_err(or_search_again)
    }

    pub(crate) async fn cancel_stay(&self, booking: &Reservation) -> Result<(), Failure> {
        let request = self.request(Method::POST, &format!("/stays/bookings/{}/actions/cancel", booking.stay.id))?;
        self.send::<Value>(request.timeout(BOOKING_TIMEOUT)).await.map(drop)
    }
}
