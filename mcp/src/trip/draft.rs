//! Lays a plan out as an itinerary, with real places and zoned times, ready to be checked.

use jiff::civil::{Date, Time, time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::itinerary::{Activity, Day, Flight, Itinerary, Moment, OtherCost, Place, Ride, Stay, Transport};
use super::places::Gazetteer;
use super::plan::{self, Plan};
use crate::party::Headcount;

/// An activity that ends by this time, and earlier than it starts, ends on the next day.
const SMALL_HOURS_END: Time = time(6, 0, 0, 0);

struct Drafter<'a> {
    gazetteer: &'a Gazetteer,
    travellers: usize,
    /// For a place that has none. The checks say that it is a guess.
    usual_zone: TimeZone,
    now: Timestamp,
}

/// `flights` and `hotels` are the plan's offers, as the provider has them.
pub(super) fn draft(
    plan: &Plan,
    (flights, hotels): (Vec<Flight>, Vec<Stay>),
    gazetteer: &Gazetteer,
    now: Timestamp,
) -> Itinerary {
    let party = Headcount { adults: plan.party.adults.into(), children: plan.party.children_ages.len() };
    let usual_zone = plan.days.iter().find_map(|day| gazetteer.town(&day.place).zone()).unwrap_or(TimeZone::UTC);
    let drafter = Drafter { gazetteer, travellers: party.total(), usual_zone, now };
    let other = |it: &plan::OtherCost| OtherCost {
        title: it.title.clone(),
        category: it.category,
        price: it.cost.price(party.total(), now),
    };
    let mut itinerary = Itinerary {
        title: plan.title.clone(),
        summary: plan.summary.clone(),
        start_date: plan.start_date,
        end_date: plan.end_date,
        party,
        days: plan.days.iter().map(|day| drafter.day(day)).collect(),
        flights,
        transport: plan.transport.iter().map(|ride| drafter.transport(ride)).collect(),
        stays: hotels.into_iter().chain(plan.stays.iter().map(|stay| drafter.stay(stay))).collect(),
        other_costs: plan.other_costs.iter().map(other).collect(),
        checked_at: now,
        ..Itinerary::default()
    };
    itinerary.days.sort_by_key(|day| day.date);
    itinerary.transport.sort_by_key(|it| it.ride.departs.instant());
    itinerary.stays.sort_by_key(|stay| stay.check_in);
    itinerary
}

impl Drafter<'_> {
    fn day(&self, day: &plan::Day) -> Day {
        let place = self.gazetteer.town(&day.place);
        let activities = day.activities.iter().map(|activity| self.activity(activity, day.date, &place)).collect();
        Day { date: day.date, title: day.title.clone(), place, weather: None, activities }
    }

    fn activity(&self, activity: &plan::Activity, date: Date, town: &Place) -> Activity {
        let place = activity.place.as_ref().map(|name| self.gazetteer.sight(name, town));
        let zone = self.zone(place.as_ref().unwrap_or(town), town);
        let at = |date: Date, time| Moment { local: date.to_datetime(time), zone: zone.clone() };
        let end = activity
            .start
            .zip(activity.end)
            .map(|(start, end)| at(if end < start && end <= SMALL_HOURS_END { date + 1.day() } else { date }, end));
        Activity {
            title: activity.title.clone(),
            start: activity.start.map(|start| at(date, start)),
            end,
            place,
            note: activity.note.clone(),
            category: activity.category,
            price: activity.cost.as_ref().map(|cost| cost.price(self.travellers, self.now)),
        }
    }

    fn transport(&self, ride: &plan::Transport) -> Transport {
        let (from, to) = (self.gazetteer.town(&ride.from), self.gazetteer.town(&ride.to));
        let departs = Moment { local: ride.departs, zone: self.zone(&from, &to) };
        let arrives = Moment { local: ride.arrives, zone: self.zone(&to, &from) };
        let price = ride.cost.price(self.travellers, self.now);
        Transport { mode: ride.mode, title: ride.title.clone(), ride: Ride { from, to, departs, arrives }, price }
    }

    fn stay(&self, stay: &plan::Stay) -> Stay {
        Stay {
            name: stay.name.clone(),
            place: self.gazetteer.town(&stay.place),
            check_in: stay.check_in,
            check_out: stay.check_out,
            guests: Some(stay.guests.map_or(self.travellers, usize::from)),
            room: None,
            board: None,
            cancellation: None,
            price: stay.cost.price(self.travellers, self.now),
            due_at_hotel: None,
            receipt: None,
        }
    }

    fn zone(&self, place: &Place, neighbour: &Place) -> TimeZone {
        place.zone().or_else(|| neighbour.zone()).unwrap_or_else(|| self.usual_zone.clone())
    }
}
