//! A flight ticket, as an itinerary needs it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{OnSale, Product, Seen};
use crate::duffel::air::{self, Cabin, Fare, Order, Query};
use crate::duffel::{Booking, Desk, Duffel};
use crate::geo::Point;
use crate::kit::{Call, Failure, ToolError};
use crate::party::{Headcount, Party};
use crate::trip::itinerary::{Flight, Journey, Moment, Place, Price, Ride, Segment};

#[derive(Deserialize, Serialize)]
pub(crate) struct Ticket {
    airline: String,
    cabin: Cabin,
    checked_bags: Option<u8>,
    journeys: Vec<Vec<Hop>>,
    /// Each once, to keep a receipt short.
    airports: Vec<Airport>,
}

#[derive(Deserialize, Serialize)]
struct Hop {
    flight: String,
    from: String,
    departs: DateTime,
    to: String,
    arrives: DateTime,
}

#[derive(Deserialize, Serialize)]
struct Airport {
    code: String,
    town: String,
    point: Option<Point>,
    zone: Option<String>,
}

fn seen(fare: &Fare, party: Option<Headcount>, at: Timestamp) -> Seen<Ticket> {
    let mut airports: Vec<_> = fare.segments().flat_map(|it| [&it.origin, &it.destination]).collect();
    airports.sort_by_key(|airport| &airport.iata_code);
    airports.dedup_by_key(|airport| airport.iata_code.clone());
    let airport = |it: &air::Place| Airport {
        code: it.iata_code.clone(),
        town: it.town().to_owned(),
        point: it.point,
        zone: it.time_zone.clone(),
    };
    let hop = |it: &air::Segment| Hop {
        flight: it.flight(),
        from: it.origin.iata_code.clone(),
        departs: it.departing_at,
        to: it.destination.iata_code.clone(),
        arrives: it.arriving_at,
    };
    let details = Ticket {
        airline: fare.owner.name.clone(),
        cabin: fare.cabin(),
        checked_bags: fare.checked_bags(),
        journeys: fare.slices.iter().map(|slice| slice.segments.iter().map(hop).collect()).collect(),
        airports: airports.into_iter().map(airport).collect(),
    };
    Seen { id: fare.id.clone(), at, total: fare.total(), party, details }
}

impl Ticket {
    fn flights(&self) -> impl Iterator<Item = &str> {
        self.journeys.iter().flatten().map(|hop| &*hop.flight)
    }

    fn place(&self, code: &str) -> Place {
        let airport = self.airports.iter().find(|airport| airport.code == code);
        let place =
            airport.map_or_else(|| Place::new(code, None, None), |it| Place::new(&it.town, it.point, it.zone.clone()));
        Place { code: Some(code.to_owned()), ..place }
    }

    fn segment(&self, hop: &Hop) -> Segment {
        let (from, to) = (self.place(&hop.from), self.place(&hop.to));
        let moment = |local, at: &Place| Moment { local, zone: at.zone().unwrap_or(TimeZone::UTC) };
        let (departs, arrives) = (moment(hop.departs, &from), moment(hop.arrives, &to));
        Segment { flight: hop.flight.clone(), ride: Ride { from, to, departs, arrives } }
    }
}

impl Product for Ticket {
    const BOOKING_PREFIX: &str = "ord_";
    type Item = Flight;

    async fn offered(duffel: &Duffel, id: &str, now: Timestamp) -> Result<OnSale<Self>, Failure> {
        let fare = duffel.offer(id).await?;
        Ok((seen(&fare, Some(fare.headcount()), now), fare.expires_at))
    }

    async fn booked(desk: &Desk, call: &Call, id: &str) -> Result<Seen<Self>, ToolError> {
        let order: Order = desk.read_confirmed(call, id).await?;
        Ok(seen(&order.fare, order.metadata().and_then(|marks| marks.headcount()), call.now))
    }

    async fn search_again(&self, duffel: &Duffel, call: &Call, party: &Party) -> Result<Option<String>, Failure> {
        let leg = |hops: &Vec<Hop>| Some((hops.first()?.from.clone(), hops.last()?.to.clone(), hops[0].departs.date()));
        let max_connections = self.journeys.iter().map(|hops| hops.len().saturating_sub(1).min(2)).max().unwrap_or(0);
        let legs = self.journeys.iter().filter_map(leg).collect();
        let query = Query { legs, party: party.clone(), cabin: self.cabin, max_connections: max_connections as u8 };
        let fares = duffel.offers(call.caller.as_ref(), &query, &[("total_amount", air::PAGE_SIZE_MAX)]).await?;
        let is_same = |fare: &Fare| {
            fare.segments().map(air::Segment::flight).eq(self.flights()) && fare.checked_bags() >= self.checked_bags
        };
        Ok(fares.into_iter().find(is_same).map(|fare| fare.id))
    }

    fn name(&self) -> String {
        format!("{} {}", self.airline, self.flights().collect::<Vec<_>>().join(", "))
    }

    fn terms(&self) -> String {
        let hops = self.journeys.iter().flatten().map(|Hop { flight, from, departs, to, arrives }| {
            format!("{flight} {from} {} → {to} {}", departs.strftime("%F %R"), arrives.strftime("%F %R"))
        });
        hops.chain(self.checked_bags.map(|bags| format!("checked bags: {bags}"))).collect::<Vec<_>>().join("; ")
    }

    fn item(self, party: Option<Headcount>, price: Price, receipt: Option<String>) -> Flight {
        let journey = |hops: &Vec<Hop>| Journey { segments: hops.iter().map(|hop| self.segment(hop)).collect() };
        let journeys = self.journeys.iter().map(journey).collect();
        Flight { airline: self.airline, journeys, checked_bags: self.checked_bags, party, price, receipt }
    }
}
