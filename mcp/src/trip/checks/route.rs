//! Where the party is at each moment: on a leg, or at a stop between two.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::Findings;
use crate::trip::itinerary::{Itinerary, Journey, Mode, Moment, Place};

/// How far the party can go from a stop with no ride in the plan: a day trip, or a far airport.
pub(crate) const LOCAL_KM: f64 = 200.0;
/// In a straight line, so faster than any real trip but an express.
const GROUND_KMH: f64 = 100.0;
/// A town is one point, so shorter distances say nothing.
const TOWN_KM: f64 = 10.0;
const BEFORE_FLIGHT: SignedDuration = SignedDuration::from_mins(90);
const AFTER_FLIGHT: SignedDuration = SignedDuration::from_mins(30);
/// Within one ticket, where the airline answers for the connection.
const LAYOVER_MIN: SignedDuration = SignedDuration::from_mins(25);
const AIRPORT_CHANGE_MIN: SignedDuration = SignedDuration::from_mins(150);

/// A ride, or one journey of a ticket with its changes of plane.
#[derive(Clone, Copy)]
pub(super) struct Leg<'a> {
    pub mode: Mode,
    pub from: &'a Place,
    pub to: &'a Place,
    pub departs: &'a Moment,
    pub arrives: &'a Moment,
}

/// The time between two legs, or before the first, or after the last.
pub(super) struct Stop<'a> {
    pub arrival: Option<Leg<'a>>,
    pub departure: Option<Leg<'a>>,
    /// The ends of those legs or, on a trip with none, the first day's town.
    pub anchors: Vec<&'a Place>,
}

pub(super) struct Route<'a> {
    pub trip: &'a Itinerary,
    /// In order of departure.
    pub legs: Vec<Leg<'a>>,
    pub stops: Vec<Stop<'a>>,
}

impl<'a> Route<'a> {
    pub(super) fn of(trip: &'a Itinerary) -> Self {
        let flown =
            trip.flights.iter().flat_map(|flight| &flight.journeys).filter_map(|Journey { segments }| {
                Some((Mode::Flight, &segments.first()?.ride, &segments.last()?.ride))
            });
        let legs = flown.chain(trip.transport.iter().map(|it| (it.mode, &it.ride, &it.ride)));
        let mut legs: Vec<_> = legs
            .map(|(mode, first, last)| Leg {
                mode,
                from: &first.from,
                to: &last.to,
                departs: &first.departs,
                arrives: &last.arrives,
            })
            .collect();
        legs.sort_by_key(|leg| leg.departs.instant());
        let stop = |index: usize| {
            let (arrival, departure) = (index.checked_sub(1).map(|before| legs[before]), legs.get(index).copied());
            let ends = arrival.map(|leg| leg.to).into_iter().chain(departure.map(|leg| leg.from));
            let base = trip.days.first().filter(|_| legs.is_empty()).map(|day| &day.place);
            Stop { arrival, departure, anchors: ends.chain(base).collect() }
        };
        Self { trip, stops: (0..=legs.len()).map(stop).collect(), legs }
    }

    /// The trip's dates, widened by a first leg that crosses the date line into yesterday, or a last that lands later.
    pub(super) fn span(&self) -> (Date, Date) {
        let (start, end) = (self.trip.start_date, self.trip.end_date);
        let landed = |leg: Option<&Leg>| {
            leg.filter(|leg| (start..=end).contains(&leg.departs.local.date())).map(|leg| leg.arrives.local.date())
        };
        (start.min(landed(self.legs.first()).unwrap_or(start)), end.max(landed(self.legs.last()).unwrap_or(end)))
    }
}

impl Leg<'_> {
    fn free_after(&self) -> Timestamp {
        self.arrives.instant() + if self.mode == Mode::Flight { AFTER_FLIGHT } else { SignedDuration::ZERO }
    }

    fn due_at(&self) -> Timestamp {
        self.departs.instant() - if self.mode == Mode::Flight { BEFORE_FLIGHT } else { SignedDuration::ZERO }
    }
}

impl std::fmt::Display for Leg<'_> {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(output, "{} {} → {} {}", self.from, self.departs, self.to, self.arrives)
    }
}

impl Stop<'_> {
    /// `None` if that cannot be told.
    pub(super) fn reaches(&self, place: &Place) -> Option<bool> {
        let answers = || self.anchors.iter().map(|anchor| is_local(anchor, place));
        if answers().any(|it| it == Some(true)) { Some(true) } else { answers().try_fold(false, |_, answer| answer) }
    }

    /// When the party can first be at `place`, and when it must leave.
    pub(super) fn window(&self, place: &Place) -> (Timestamp, Timestamp) {
        (
            self.arrival.map_or(Timestamp::MIN, |leg| leg.free_after() + ground_time(leg.to, place)),
            self.departure.map_or(Timestamp::MAX, |leg| leg.due_at() - ground_time(place, leg.from)),
        )
    }

    /// From the arrival to the departure themselves.
    pub(super) fn times(&self) -> (Timestamp, Timestamp) {
        (
            self.arrival.map_or(Timestamp::MIN, |leg| leg.arrives.instant()),
            self.departure.map_or(Timestamp::MAX, |leg| leg.departs.instant()),
        )
    }

    /// An hour of a date, on the clock here.
    pub(super) fn at(&self, date: Date, hour: i8) -> Timestamp {
        let clock = self.arrival.map(|leg| leg.arrives).or(self.departure.map(|leg| leg.departs));
        let zone = clock.map_or(TimeZone::UTC, |moment| moment.zone.clone());
        Moment { local: date.at(hour, 0, 0, 0), zone }.instant()
    }
}

impl std::fmt::Display for Stop<'_> {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        let arrival = self.arrival.map(|leg| format!("arrives in {} at {}", leg.to, leg.arrives));
        let departure = self.departure.map(|leg| format!("leaves {} at {}", leg.from, leg.departs));
        write!(output, "the party {}", arrival.into_iter().chain(departure).collect::<Vec<_>>().join(" and "))
    }
}

pub(super) fn is_local(one: &Place, other: &Place) -> Option<bool> {
    one.km_to(other).map(|km| km <= LOCAL_KM)
}

/// The least that it takes. With a place unverified, that is nothing.
pub(super) fn ground_time(from: &Place, to: &Place) -> SignedDuration {
    let km = from.km_to(to).unwrap_or(0.0);
    SignedDuration::from_mins(((km - TOWN_KM).max(0.0) / GROUND_KMH * 60.0) as i64)
}

pub(super) fn connections(route: &Route, findings: &mut Findings) {
    for journey in route.trip.flights.iter().flat_map(|flight| &flight.journeys) {
        for (before, after) in journey.segments.iter().zip(journey.segments.iter().skip(1)) {
            let needed = if before.ride.to.code == after.ride.from.code { LAYOVER_MIN } else { AIRPORT_CHANGE_MIN };
            let gap = after.ride.departs.instant().duration_since(before.ride.arrives.instant());
            if gap < needed {
                findings.fail(format!(
                    "{} leaves {} minutes after {} lands, and the change needs {}. Choose another offer.",
                    after.flight,
                    gap.as_mins(),
                    before.flight,
                    needed.as_mins()
                ));
            }
        }
    }
    for (before, after) in route.legs.iter().zip(route.legs.iter().skip(1)) {
        let short = (before.free_after() + ground_time(before.to, after.from)).duration_since(after.due_at());
        match before.to.km_to(after.from) {
            Some(km) if km > LOCAL_KM => findings.fail(format!(
                "Nothing takes the party the {km:.0} km from {}, where it arrives at {}, to {}, which it leaves at \
                 {}. Add transport.",
                before.to, before.arrives, after.from, after.departs
            )),
            _ if short.is_positive() => findings.fail(format!(
                "{after} cannot be caught after {before}: it needs {} more minutes. Move one of them.",
                short.as_mins()
            )),
            None => findings.unverified(if before.to.verified { after.from } else { before.to }),
            Some(_) => {}
        }
    }
}
