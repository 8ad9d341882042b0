//! Cuts Duffel's offers down to the few lines that a traveller chooses by.

use jiff::civil::DateTime;
use jiff::{Span, Timestamp};
use rust_decimal::Decimal;
use serde::Serialize;

use super::duffel::{self, Condition, Segment, Slice};

/// What the airline did not state is left out, so that it cannot be read as "no".
#[derive(Serialize)]
pub(super) struct Offer {
    id: String,
    airline: String,
    /// For the whole party, with taxes. It serializes as a string.
    total: Decimal,
    currency: String,
    journeys: Vec<Journey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checked_bags: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refund: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
}

#[derive(PartialEq, Serialize)]
struct Journey {
    from: String,
    to: String,
    departs: DateTime,
    arrives: DateTime,
    #[serde(skip_serializing_if = "Option::is_none")]
    minutes: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    via: Vec<String>,
    flights: Vec<String>,
}

/// The cheapest fare of each of the cheapest schedules. The fastest one found takes the last place, if there are two.
pub(super) fn shortlist(found: impl IntoIterator<Item = duffel::Offer>, limit: usize) -> Vec<Offer> {
    let mut found: Vec<_> = found.into_iter().filter_map(Offer::new).collect();
    found.sort_by_key(|offer| offer.total);
    let mut offers: Vec<Offer> = Vec::new();
    for offer in found {
        if offers.iter().all(|kept| kept.journeys != offer.journeys) {
            offers.push(offer);
        }
    }
    let fastest = offers.iter().enumerate().filter_map(|(index, offer)| Some((offer.minutes()?, index))).min();
    if let Some((_, index)) = fastest.filter(|(_, index)| limit > 1 && *index >= limit) {
        offers.swap(limit - 1, index);
    }
    offers.truncate(limit);
    offers
}

impl Offer {
    fn new(offer: duffel::Offer) -> Option<Self> {
        let conditions = offer.conditions.unwrap_or_default();
        Some(Self {
            id: offer.id,
            airline: offer.owner.name,
            total: offer.total_amount,
            currency: offer.total_currency,
            journeys: offer.slices.iter().map(Journey::new).collect::<Option<_>>()?,
            // `None` sorts first, so one flight with no stated allowance makes the whole unknown.
            checked_bags: offer.slices.iter().flat_map(|slice| &slice.segments).map(checked_bags).min().flatten(),
            refund: conditions.refund_before_departure.map(terms),
            change: conditions.change_before_departure.map(terms),
            expires_at: offer.expires_at.and_then(|time| Timestamp::from_second(time.as_second()).ok()),
        })
    }

    fn minutes(&self) -> Option<i64> {
        self.journeys.iter().map(|journey| journey.minutes).sum()
    }
}

impl Journey {
    fn new(slice: &Slice) -> Option<Self> {
        let (first, last) = (slice.segments.first()?, slice.segments.last()?);
        let mut via = Vec::new();
        for (index, segment) in slice.segments.iter().enumerate() {
            via.extend(segment.stops.iter().flatten().map(|stop| stop.airport.iata_code.clone()));
            if let Some(next) = slice.segments.get(index + 1) {
                let (lands, leaves) = (&segment.destination.iata_code, &next.origin.iata_code);
                via.push(if lands == leaves { lands.clone() } else { format!("{lands} (change airport to {leaves})") });
            }
        }
        Some(Self {
            from: first.origin.iata_code.clone(),
            to: last.destination.iata_code.clone(),
            departs: first.departing_at,
            arrives: last.arriving_at,
            minutes: slice.duration.map(minutes),
            via,
            flights: slice.segments.iter().map(flight).collect(),
        })
    }
}

/// Such as `NK207`, or `AA6135 operated by British Airways`.
fn flight(segment: &Segment) -> String {
    let seller = &segment.marketing_carrier;
    let number = segment.marketing_carrier_flight_number.as_deref().unwrap_or_default().trim_start_matches('0');
    let name = format!("{}{number}", seller.iata_code.as_ref().unwrap_or(&seller.name));
    match &segment.operating_carrier {
        Some(operator) if operator.name != seller.name => format!("{name} operated by {}", operator.name),
        _ => name,
    }
}

/// The first traveller's allowance. They are an adult; an infant's is often smaller.
fn checked_bags(segment: &Segment) -> Option<u8> {
    let bags = segment.passengers.as_ref()?.first()?.baggages.as_ref()?;
    bags.iter().filter(|bag| bag.kind == "checked").map(|bag| bag.quantity).reduce(u8::saturating_add)
}

fn terms(condition: Condition) -> String {
    match (condition.allowed, condition.penalty_amount, condition.penalty_currency) {
        (false, ..) => "not allowed".to_owned(),
        (true, Some(fee), _) if fee.is_zero() => "allowed, no fee".to_owned(),
        (true, Some(fee), Some(currency)) => format!("allowed, fee {fee} {currency}"),
        (true, ..) => "allowed, fee unknown".to_owned(),
    }
}

fn minutes(span: Span) -> i64 {
    (i64::from(span.get_days()) * 24 + i64::from(span.get_hours())) * 60 + span.get_minutes()
}
