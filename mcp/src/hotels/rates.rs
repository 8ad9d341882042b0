//! `get_hotel_rates`, and how a rate is shown.

use std::sync::Arc;

use jiff::Timestamp;
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duffel::Desk;
use crate::duffel::stays::{Charges, Quote, Rate, Stay};
use crate::kit::schema::Id;
use crate::kit::{Call, Limit, Tool, ToolError, looks_up, size};
use crate::money::Money;

/// Hotels write pages of them. This leaves room in a result for the rate itself.
const CONDITIONS_TOKENS_MAX: usize = 700;

pub(super) struct GetHotelRates(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// From search_hotels; or a `rate_id`, to re-price that one rate. Example: "srr_0000ASVBuJVLdmqtZDJ4ca".
    #[schemars(with = "Id")]
    result_id: String,
    /// Only rates with a full refund if cancelled now. Example: true.
    #[serde(default)]
    free_cancellation: bool,
    #[serde(default)]
    limit: Limit<3, 6>,
}

#[derive(Serialize)]
pub(super) struct Rates {
    #[serde(flatten)]
    hotel: Hotel,
    rates: Vec<Offered>,
    note: Option<&'static str>,
}

#[derive(Serialize)]
pub(super) struct Hotel {
    hotel: String,
    address: Option<String>,
    check_in_after: Option<String>,
    check_out_before: Option<String>,
}

#[derive(Serialize)]
struct Offered {
    rate_id: String,
    /// Absent for a rate that needs a card, and so cannot be booked here.
    summary: Option<String>,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Serialize)]
pub(super) struct Terms {
    room: String,
    board: Option<String>,
    total: Decimal,
    currency: String,
    due_at_hotel: String,
    cancellation: String,
    conditions: Option<String>,
}

impl Tool for GetHotelRates {
    const NAME: &str = "get_hotel_rates";
    const DESCRIPTION: &str = "Lists a hotel's rooms and rates for a search's dates and guests, cheapest first. \
        Returns each rate's `total` for the whole stay, the amount due at the hotel on top of it, its cancellation \
        terms and its conditions: show these to the user before booking. A rate with no `summary` needs a card and \
        cannot be booked here. Rates expire; search again then.";
    type Input = Input;
    type Output = Rates;

    fn annotations() -> ToolAnnotations {
        looks_up("List a hotel's rates")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Rates, ToolError> {
        let (duffel, id) = (&self.0.duffel, &input.result_id);
        let (stay, quoted) = if id.starts_with("rat_") {
            duffel.quote(id).await.map(|Quote { stay, charges }| (stay, Some(charges)))?
        } else {
            (duffel.rates(id).await?, None)
        };
        let is_wanted = |rate: &Rate| !input.free_cancellation || rate.refund_at(call.now) == rate.charges.total();
        let mut found: Vec<_> =
            if quoted.is_some() { stay.rate(id).into_iter().collect() } else { stay.rates().collect() };
        found.retain(|(_, rate)| is_wanted(rate));
        found.sort_by_key(|(_, rate)| (!rate.is_payable(), rate.charges.total().amount));
        let offered = found.iter().take(input.limit.0).map(|&(room, rate)| {
            let (rate_id, charges) = quoted.as_ref().map_or((&rate.id, &rate.charges), |charges| (id, charges));
            Offered {
                rate_id: rate_id.clone(),
                summary: rate.is_payable().then(|| summary(&stay, (room, rate), charges, call.now)),
                terms: Terms::new((room, rate), charges, call.now),
            }
        });
        let note = if found.is_empty() { Some("It has no such rates. Try another hotel.") } else { None };
        let mut rates =
            Rates { hotel: Hotel::of(&stay), rates: offered.collect(), note: note.or(self.0.duffel.caveat()) };
        size::trim(&mut rates, |rates| &mut rates.rates);
        Ok(rates)
    }
}

impl Hotel {
    pub(super) fn of(stay: &Stay) -> Self {
        let hours = stay.accommodation.check_in_information.as_ref();
        Self {
            hotel: stay.summary(),
            address: stay.accommodation.location.address.line_one.clone(),
            check_in_after: hours.and_then(|hours| hours.check_in_after_time.clone()),
            check_out_before: hours.and_then(|hours| hours.check_out_before_time.clone()),
        }
    }
}

impl Terms {
    pub(super) fn new((room, rate): (&str, &Rate), charges: &Charges, now: Timestamp) -> Self {
        let conditions = rate.conditions.iter().flatten();
        let conditions = conditions.map(|it| it.title.iter().chain(&it.description).cloned().collect::<Vec<_>>());
        let conditions = conditions.map(|parts| parts.join(": ")).collect::<Vec<_>>().join(" ");
        let shown = size::within(&conditions, CONDITIONS_TOKENS_MAX);
        let cut = if shown.len() < conditions.len() { "… [cut: the hotel has more conditions]" } else { "" };
        let Money { amount: total, currency } = charges.total();
        Self {
            room: room.to_owned(),
            board: rate.board_type.clone(),
            total,
            currency,
            due_at_hotel: due(charges.due_at_hotel()),
            cancellation: rate.cancellation_terms(now),
            conditions: (!conditions.is_empty()).then(|| format!("{shown}{cut}")),
        }
    }
}

/// What is bought, on one line that a person can approve. `charges` are the rate's own, or its quote's.
pub(super) fn summary(stay: &Stay, (room, rate): (&str, &Rate), charges: &Charges, now: Timestamp) -> String {
    let (due, terms) = (due(charges.due_at_hotel()), rate.cancellation_terms(now));
    format!("Book {} ({room}); for {}; due at the hotel: {due}; {terms}", stay.summary(), stay.headcount())
}

/// An amount that is not stated must not pass for nothing.
pub(super) fn due(amount: Option<Money>) -> String {
    amount.map_or_else(|| "unknown".to_owned(), |amount| amount.to_string())
}
