//! `book_hotel`, `get_hotel_booking` and `cancel_hotel_booking`.

use std::sync::Arc;

use jiff::Timestamp;
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rates::{Hotel, Terms, summary};
use crate::duffel::stays::{Quote, Reservation};
use crate::duffel::{Approved, Booking, Cancel, Cancelled, Desk, Intent, Made, Refund};
use crate::kit::schema::{Amount, Currency, Email, Id, Line, Paragraph, Phone};
use crate::kit::{Call, Tool, ToolError, changes, looks_up};
use crate::party::PARTY_MAX;

/// It names no guest: the user knows who they booked.
#[derive(Serialize)]
pub(super) struct HotelBooking {
    booking_id: String,
    status: &'static str,
    reference: Option<String>,
    #[serde(flatten)]
    hotel: Hotel,
    #[serde(flatten)]
    terms: Option<Terms>,
    if_cancelled: Option<Refund>,
    note: Option<&'static str>,
}

impl HotelBooking {
    fn new(booking: &Reservation, now: Timestamp, note: Option<&'static str>) -> Self {
        Self {
            booking_id: booking.stay.id.clone(),
            status: booking.status(),
            reference: booking.reference.clone(),
            hotel: Hotel::of(&booking.stay),
            terms: booking.stay.rates().next().map(|rate| Terms::new(rate, &rate.1.charges, now)),
            if_cancelled: (!booking.is_cancelled()).then(|| refund(booking, now)),
            note,
        }
    }
}

fn refund(booking: &Reservation, now: Timestamp) -> Refund {
    let amount = booking.stay.rates().next().map(|(_, rate)| rate.refund_at(now));
    Refund::new(&booking.stay.summary(), amount, "to the account that paid")
}

pub(super) struct BookHotel(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BookInput {
    /// The rate's `summary` from get_hotel_rates, unchanged and untranslated. The approver reads it. Example: "Book
    /// Harbour Inn, Lisbon: 2027-05-10 to 2027-05-14, 1 room (Double); for 2 adults; due at the hotel: 16.00 EUR;
    /// non-refundable".
    #[schemars(with = "Paragraph")]
    summary: String,
    /// The rate's `total`, which the user has agreed to pay. Example: "412.00".
    #[schemars(with = "Amount")]
    amount: Decimal,
    /// The rate's `currency`. Example: "EUR".
    #[schemars(with = "Currency")]
    currency: String,
    /// Example: "rat_0000ASuebQfixzpI2v20qe".
    #[schemars(with = "Id")]
    rate_id: String,
    /// The guests, the lead one first. Example: [{"given_name": "Ada", "family_name": "King"}].
    #[schemars(length(min = 1, max = PARTY_MAX))]
    guests: Vec<Guest>,
    /// Where the hotel writes. Example: "ada@example.com".
    #[schemars(with = "Email")]
    email: String,
    /// With its country code and no spaces. Example: "+442080160508".
    #[schemars(with = "Phone")]
    phone_number: String,
}

#[derive(Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
struct Guest {
    /// In Latin letters. Example: "Ada".
    #[schemars(with = "Line")]
    given_name: String,
    /// Example: "King".
    #[schemars(with = "Line")]
    family_name: String,
}

impl Tool for BookHotel {
    const NAME: &str = "book_hotel";
    const DESCRIPTION: &str = "Books and pays for one hotel rate, from the operator's balance: it takes no card. Call \
        it only when the user has asked to book this rate on these terms. It re-prices first, and refuses if the \
        amount or the summary differs. Returns the booking with its reference. The same stay for the same guests is \
        never booked twice: for more rooms, search with `rooms`.";
    type Input = BookInput;
    type Output = HotelBooking;

    fn annotations() -> ToolAnnotations {
        changes("Book a hotel")
    }

    fn approver(&self) -> Option<&str> {
        self.0.duffel.approver()
    }

    async fn run(&self, input: BookInput, call: &Call) -> Result<HotelBooking, ToolError> {
        let BookInput { guests, email, phone_number, .. } = &input;
        // The terms are left out, as their wording moves with the price and the clock.
        let stay = input.summary.split("; due at the hotel").next().unwrap_or_default();
        let intent = Intent::new(stay, guests.iter().map(|who| [&who.given_name, &who.family_name]));
        let reprice = async {
            let Quote { stay, charges } = self.0.duffel.quote(&input.rate_id).await?;
            let rate = stay.rate(&input.rate_id).filter(|(_, rate)| rate.is_payable());
            let rate =
                rate.ok_or_else(|| ToolError::new("This rate cannot be paid without a card. Choose another."))?;
            let approved =
                Approved { summary: &input.summary, amount: Some(input.amount), currency: Some(&input.currency) };
            approved.verify(&summary(&stay, rate, &charges, call.now), Some(&charges.total()))?;
            let body = json!({"quote_id": stay.id, "guests": guests, "email": email, "phone_number": phone_number});
            Ok((body, stay.headcount()))
        };
        let Made { booking, note } = self.0.book(call, intent, reprice).await?;
        Ok(HotelBooking::new(&booking, call.now, note.or(self.0.duffel.caveat())))
    }
}

pub(super) struct GetHotelBooking(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetInput {
    /// From book_hotel or list_bookings. Example: "bok_0000ARxBI85qTkbDDEZMO3".
    #[schemars(with = "Id")]
    booking_id: String,
}

impl Tool for GetHotelBooking {
    const NAME: &str = "get_hotel_booking";
    const DESCRIPTION: &str = "Reads one of the user's own hotel bookings. Returns its status, reference and terms, \
        and `if_cancelled`, the refund to show the user before cancel_hotel_booking. It cannot read bookings made \
        elsewhere or by others.";
    type Input = GetInput;
    type Output = HotelBooking;

    fn annotations() -> ToolAnnotations {
        looks_up("Read a hotel booking")
    }

    async fn run(&self, input: GetInput, call: &Call) -> Result<HotelBooking, ToolError> {
        Ok(HotelBooking::new(&self.0.read(call, &input.booking_id).await?, call.now, self.0.duffel.caveat()))
    }
}

pub(super) struct CancelHotelBooking(pub Arc<Desk>);

impl Tool for CancelHotelBooking {
    const NAME: &str = "cancel_hotel_booking";
    const DESCRIPTION: &str = "Cancels one of the user's own hotel bookings, for good. First show the user \
        `if_cancelled` from get_hotel_booking, then pass its fields here. It refuses if a deadline has passed and \
        the refund differs. Returns the refund under the rate's terms, which goes to the operator who paid.";
    type Input = Cancel;
    type Output = Cancelled;

    fn annotations() -> ToolAnnotations {
        changes("Cancel a hotel booking").idempotent(true)
    }

    fn approver(&self) -> Option<&str> {
        self.0.duffel.approver()
    }

    async fn run(&self, input: Cancel, call: &Call) -> Result<Cancelled, ToolError> {
        let booking: Reservation = self.0.read(call, &input.booking_id).await?;
        if booking.is_cancelled() {
            return Ok(input.done_before());
        }
        let refund = refund(&booking, call.now);
        input.verify(&refund)?;
        let answer = self.0.duffel.cancel_stay(&booking).await;
        self.0.cancelled::<Reservation>(call, &input.booking_id, answer).await?;
        Ok(input.done(refund))
    }
}
