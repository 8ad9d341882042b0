//! `get_flight_offer` and `book_flight`.

use std::sync::Arc;

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::manage::FlightBooking;
use super::offers::Offer;
use crate::duffel::air::Fare;
use crate::duffel::{Approved, Desk, Intent, Made};
use crate::kit::schema::{Amount, Country, Currency, Email, Id, IsoDate, Line, Paragraph, Phone};
use crate::kit::{Call, Tool, ToolError, changes, looks_up};
use crate::party::{CHILD_AGE_MAX, PARTY_MAX};

/// Younger children travel on an adult's lap.
const SEAT_AGE_MIN: u8 = 2;

pub(super) struct GetFlightOffer(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OfferInput {
    /// From search_flights. Example: "off_0000AJjwEHhflaMRlEm9NA".
    #[schemars(with = "Id")]
    offer_id: String,
}

#[derive(Serialize)]
pub(super) struct Repriced {
    summary: String,
    #[serde(flatten)]
    offer: Offer,
    passports_required: bool,
    expires_at: Option<Timestamp>,
    note: Option<&'static str>,
}

impl Tool for GetFlightOffer {
    const NAME: &str = "get_flight_offer";
    const DESCRIPTION: &str = "Asks the airline for an offer's present price and terms; call it just before booking. \
        Returns the offer with the `summary`, `total` and `currency` that book_flight needs, and whether passports \
        are required. It holds no seat, and fails once the offer has expired.";
    type Input = OfferInput;
    type Output = Repriced;

    fn annotations() -> ToolAnnotations {
        looks_up("Re-price a flight offer")
    }

    async fn run(&self, input: OfferInput, _: &Call) -> Result<Repriced, ToolError> {
        let fare = self.0.duffel.offer(&input.offer_id).await?;
        Ok(Repriced {
            summary: summary(&fare),
            offer: Offer::new(&fare, Vec::new()),
            passports_required: fare.passenger_identity_documents_required == Some(true),
            expires_at: fare.expires_at,
            note: self.0.duffel.caveat(),
        })
    }
}

pub(super) struct BookFlight(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BookInput {
    /// The offer's `summary` from get_flight_offer, unchanged and untranslated. The approver reads it.
    /// Example: "Book Duffel Airways: London (LHR) → Lisbon (LIS), 2027-05-10 08:15, ZZ160; for 2 adults".
    #[schemars(with = "Paragraph")]
    summary: String,
    /// The offer's `total`, which the user has agreed to pay. Example: "407.38".
    #[schemars(with = "Amount")]
    amount: Decimal,
    /// The offer's `currency`. Example: "EUR".
    #[schemars(with = "Currency")]
    currency: String,
    /// Example: "off_0000AJjwEHhflaMRlEm9NA".
    #[schemars(with = "Id")]
    offer_id: String,
    /// Everyone in the offer, as the user gave them.
    /// Example: [{"title": "ms", "gender": "f", "given_name": "Ada", "family_name": "King", "born_on": "1990-12-10"}].
    #[schemars(length(min = 1, max = PARTY_MAX))]
    passengers: Vec<Passenger>,
    /// Where the airline writes. Example: "ada@example.com".
    #[schemars(with = "Email")]
    email: String,
    /// With its country code and no spaces. Example: "+442080160508".
    #[schemars(with = "Phone")]
    phone_number: String,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Passenger {
    /// Example: "ms".
    #[schemars(extend("enum" = ["mr", "ms", "mrs", "miss", "dr"]))]
    title: String,
    /// As in the passport. Example: "f".
    #[schemars(extend("enum" = ["m", "f"]))]
    gender: String,
    /// In Latin letters, as in the passport. Example: "Ada".
    #[schemars(with = "Line")]
    given_name: String,
    /// Example: "King".
    #[schemars(with = "Line")]
    family_name: String,
    /// Example: "1990-12-10".
    #[schemars(with = "IsoDate")]
    born_on: Date,
    /// Only if the offer has `passports_required`.
    /// Example: {"number": "123456789", "country": "GB", "expires_on": "2031-06-30"}.
    #[serde(skip_serializing)]
    passport: Option<Passport>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Passport {
    /// Example: "123456789".
    #[schemars(with = "Line")]
    number: String,
    /// The issuer's ISO code. Example: "GB".
    #[schemars(with = "Country")]
    country: String,
    /// Example: "2031-06-30".
    #[schemars(with = "IsoDate")]
    expires_on: Date,
}

impl Tool for BookFlight {
    const NAME: &str = "book_flight";
    const DESCRIPTION: &str = "Books and pays for one flight offer, from the operator's balance: it takes no card. \
        Call it only when the user has asked to book this offer at this price. It re-prices first, and refuses if \
        the amount or the summary differs. Returns the booking with the airline's reference. The same flights for \
        the same people are never booked twice. It cannot add seats or extra bags, or hold an offer unpaid.";
    type Input = BookInput;
    type Output = FlightBooking;

    fn annotations() -> ToolAnnotations {
        changes("Book a flight")
    }

    fn approver(&self) -> Option<&str> {
        self.0.duffel.approver()
    }

    async fn run(&self, input: BookInput, call: &Call) -> Result<FlightBooking, ToolError> {
        let names = input.passengers.iter().map(|who| [&who.given_name, &who.family_name]);
        let intent = Intent::new(&input.summary, names);
        let reprice = async {
            let fare = self.0.duffel.offer(&input.offer_id).await?;
            let approved =
                Approved { summary: &input.summary, amount: Some(input.amount), currency: Some(&input.currency) };
            approved.verify(&summary(&fare), Some(&fare.total()))?;
            let order = json!({
                "type": "instant", "selected_offers": [fare.id], "passengers": seated(&input, &fare)?,
                "payments": [{"type": "balance", "amount": fare.total_amount, "currency": fare.total_currency}],
            });
            Ok((order, fare.headcount()))
        };
        let Made { booking, note } = self.0.book(call, intent, reprice).await?;
        Ok(FlightBooking::new(&booking, note.or(self.0.duffel.caveat())))
    }
}

fn summary(fare: &Fare) -> String {
    format!("Book {}; for {}", fare.summary(), fare.headcount())
}

/// Gives each of the offer's places to a passenger of the age that it was priced for.
fn seated(input: &BookInput, fare: &Fare) -> Result<Vec<Value>, ToolError> {
    let last_day = fare.slices.iter().filter_map(|slice| Some(slice.segments.first()?.departing_at.date())).max();
    let has_reached = |who: &Passenger, age: u8| Some(who.born_on + i16::from(age).years()) <= last_day;
    let misfit = || {
        let ages: Vec<_> = fare.passengers.iter().filter_map(|place| place.age).collect();
        ToolError::new(format!(
            "The offer is for {}, with the ages {ages:?} on the day of the last flight, and the passengers' dates of \
             birth do not fit. Nothing was booked. Correct them, or search again.",
            fare.headcount()
        ))
    };
    let mut waiting: Vec<_> = input.passengers.iter().collect();
    let mut laps = fare.passengers.iter().filter(|place| place.age.is_some_and(|age| age < SEAT_AGE_MIN));
    let mut seated = Vec::new();
    for place in &fare.passengers {
        let fits = |who: &&Passenger| match place.age {
            Some(age) => has_reached(who, age) && !has_reached(who, age.saturating_add(1)),
            None => has_reached(who, CHILD_AGE_MAX + 1),
        };
        let who = waiting.remove(waiting.iter().position(fits).ok_or_else(misfit)?);
        let mut entry = json!(who);
        entry["id"] = json!(place.id);
        entry["email"] = json!(input.email);
        entry["phone_number"] = json!(input.phone_number);
        if let Some(infant) = place.is_adult().then(|| laps.next()).flatten() {
            entry["infant_passenger_id"] = json!(infant.id);
        }
        if fare.passenger_identity_documents_required == Some(true) {
            let needed = "The airline needs each passenger's passport. Nothing was booked. Ask the user for them.";
            let Passport { number, country, expires_on } = who.passport.as_ref().ok_or(ToolError::new(needed))?;
            entry["identity_documents"] = json!([{
                "type": "passport", "unique_identifier": number, "issuing_country_code": country,
                "expires_on": expires_on,
            }]);
        }
        seated.push(entry);
    }
    if waiting.is_empty() { Ok(seated) } else { Err(misfit()) }
}
