//! Cuts offers down to the few, and the few lines, that a traveller chooses by.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use serde::Serialize;

use crate::duffel::air::{Condition, Fare, Place, Segment, Slice};

/// For the `best` offer, taking twice as long as the fastest weighs as much as costing half as much again.
const TIME_WEIGHT: f64 = 0.5;
/// And each change of plane as much as a tenth of the lowest price.
const STOP_WEIGHT: f64 = 0.1;

/// What the airline did not state is left out, so that it cannot be read as "no".
#[derive(Serialize)]
pub(super) struct Offer {
    offer_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<&'static str>,
    airline: String,
    /// For the whole party, with taxes.
    total: Decimal,
    currency: String,
    journeys: Vec<Journey>,
    checked_bags: Option<u8>,
    refund: Option<String>,
    change: Option<String>,
}

#[derive(Serialize)]
struct Journey {
    from: String,
    to: String,
    departs: String,
    arrives: String,
    minutes: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    via: Vec<String>,
    flights: Vec<String>,
}

/// A fare, and which of `best`, `cheapest` and `fastest` it is.
pub(super) type Pick = (Fare, Vec<&'static str>);

/// The best, the cheapest and the fastest, then others by price. Each schedule comes once, at its lowest fare.
pub(super) fn shortlist(mut fares: Vec<Fare>, limit: usize) -> Vec<Pick> {
    fares.sort_by_key(|fare| fare.total_amount);
    let mut schedules = std::collections::HashSet::new();
    fares.retain(|fare| {
        let schedule: Vec<_> = fare.segments().map(|segment| (segment.flight(), segment.departing_at)).collect();
        !schedule.is_empty() && schedules.insert(schedule)
    });
    let time = |fare: &Fare| fare.slices.iter().map(minutes).sum::<Option<i64>>().map(|sum| sum.max(1) as f64);
    let price = |fare: &Fare| f64::try_from(fare.total_amount).unwrap_or(f64::MAX).max(0.01);
    let least = |measure: &dyn Fn(&Fare) -> Option<f64>| {
        let measured = fares.iter().enumerate().filter_map(|(index, fare)| Some((index, measure(fare)?)));
        measured.min_by(|a, b| a.1.total_cmp(&b.1))
    };
    let (cheapest, fastest) = (least(&|fare| Some(price(fare))), least(&time));
    let best = least(&|fare| {
        let stops = fare.segments().count().saturating_sub(fare.slices.len()) as f64;
        Some(price(fare) / cheapest?.1 + TIME_WEIGHT * time(fare)? / fastest?.1 + STOP_WEIGHT * stops)
    });
    let winners = [("best", best), ("cheapest", cheapest), ("fastest", fastest)];
    let won = |index| winners.iter().filter(move |(_, winner)| winner.is_some_and(|winner| winner.0 == index));
    let mut picks: Vec<Pick> =
        fares.into_iter().enumerate().map(|(index, fare)| (fare, won(index).map(|(tag, _)| *tag).collect())).collect();
    // The tags are in alphabetical order, and the sort keeps the order of price.
    picks.sort_by_key(|(_, tags)| (tags.is_empty(), tags.first().copied()));
    picks.truncate(limit);
    picks
}

impl Offer {
    pub(super) fn new(fare: &Fare, tags: Vec<&'static str>) -> Self {
        let conditions = fare.conditions.as_ref();
        Self {
            offer_id: Some(fare.id.clone()),
            tags,
            airline: fare.owner.name.clone(),
            total: fare.total_amount,
            currency: fare.total_currency.clone(),
            journeys: fare.slices.iter().filter_map(Journey::new).collect(),
            checked_bags: fare.checked_bags(),
            refund: conditions.and_then(|it| it.refund_before_departure.as_ref()).map(terms),
            change: conditions.and_then(|it| it.change_before_departure.as_ref()).map(terms),
        }
    }

    /// For flights that no tool can take as an offer.
    pub(super) fn without_id(self) -> Self {
        Self { offer_id: None, ..self }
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
            departs: zoned(first.departing_at, &first.origin),
            arrives: zoned(last.arriving_at, &last.destination),
            minutes: minutes(slice),
            via,
            flights: slice.segments.iter().map(flight).collect(),
        })
    }
}

/// The airport's clock and its offset, such as `2027-05-10T13:35+01:00`. With no known zone, the clock alone.
fn zoned(local: DateTime, airport: &Place) -> String {
    match airport.time_zone.as_ref().and_then(|zone| local.in_tz(zone).ok()) {
        Some(time) => time.strftime("%FT%R%:z").to_string(),
        None => local.strftime("%FT%R").to_string(),
    }
}

fn minutes(slice: &Slice) -> Option<i64> {
    let stated = slice
        .duration
        .map(|span| (i64::from(span.get_days()) * 24 + i64::from(span.get_hours())) * 60 + span.get_minutes());
    let instant = |local, airport: &Place| -> Option<Timestamp> {
        TimeZone::get(airport.time_zone.as_ref()?).ok()?.to_timestamp(local).ok()
    };
    stated.or_else(|| {
        let (first, last) = (slice.segments.first()?, slice.segments.last()?);
        let start = instant(first.departing_at, &first.origin)?;
        Some(instant(last.arriving_at, &last.destination)?.duration_since(start).as_mins())
    })
}

fn flight(segment: &Segment) -> String {
    segment.operator().map_or_else(|| segment.flight(), |name| format!("{} operated by {name}", segment.flight()))
}

fn terms(condition: &Condition) -> String {
    match (condition.allowed, condition.penalty_amount, &condition.penalty_currency) {
        (false, ..) => "not allowed".to_owned(),
        (true, Some(fee), _) if fee.is_zero() => "allowed, no fee".to_owned(),
        (true, Some(fee), Some(currency)) => format!("allowed, fee {fee} {currency}"),
        (true, ..) => "allowed, fee unknown".to_owned(),
    }
}
