//! Makes random itineraries that are sound by construction. It works forwards in absolute time, as a traveller
//! does, and shares no code with the checks.

use fastrand::Rng;
use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use rust_decimal::Decimal;

use crate::geo::Point;
use crate::money::Money;
use crate::party::Headcount;
use crate::trip::budget;
use crate::trip::itinerary::*;

/// All over 700 km apart: both sides of the date line, odd offsets, and clocks that change in either half-year.
const TOWNS: [(&str, f64, f64, &str); 14] = [
    ("Auckland", -36.85, 174.76, "Pacific/Auckland"),
    ("Apia", -13.83, -171.77, "Pacific/Apia"),
    ("Honolulu", 21.31, -157.86, "Pacific/Honolulu"),
    ("Kiritimati", 1.87, -157.43, "Pacific/Kiritimati"),
    ("Papeete", -17.54, -149.57, "Pacific/Tahiti"),
    ("Taveuni", -16.80, 179.99, "Pacific/Fiji"),
    ("Sydney", -33.87, 151.21, "Australia/Sydney"),
    ("Tokyo", 35.68, 139.69, "Asia/Tokyo"),
    ("Kathmandu", 27.72, 85.32, "Asia/Kathmandu"),
    ("Los Angeles", 34.05, -118.24, "America/Los_Angeles"),
    ("Santiago", -33.45, -70.67, "America/Santiago"),
    ("London", 51.51, -0.13, "Europe/London"),
    ("Lisbon", 38.72, -9.14, "Europe/Lisbon"),
    ("Vienna", 48.21, 16.37, "Europe/Vienna"),
];
/// Shortly before the clocks change in America, Europe and the south.
const SEASONS: [Date; 4] = [date(2027, 3, 8), date(2027, 3, 24), date(2027, 9, 1), date(2027, 10, 26)];

pub(super) fn town(index: usize) -> Place {
    let (name, latitude, longitude, zone) = TOWNS[index];
    Place {
        code: Some(name[..3].to_uppercase()),
        ..Place::new(name, Some(Point { latitude, longitude }), Some(zone.into()))
    }
}

/// A place so far north of another.
pub(super) fn north_of(place: &Place, km: f64) -> Place {
    let point = place.coordinates.map(|at| Point { latitude: at.latitude + km / 111.2, ..at });
    Place::new(&format!("{km} km from {}", place.name), point, place.time_zone.clone())
}

pub(super) fn clock(place: &Place, instant: Timestamp) -> Moment {
    let zone = place.zone().unwrap();
    Moment { local: zone.to_datetime(instant), zone }
}

pub(super) fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

fn at(place: &Place, day: Date, hour: i8) -> Timestamp {
    place.zone().unwrap().to_timestamp(day.at(hour, 0, 0, 0)).unwrap()
}

pub(super) fn add_up(trip: &mut Itinerary, limit: Option<Decimal>) {
    let rate = |base: &str, rate: &str| Rate {
        base: base.to_owned(),
        quote: "EUR".to_owned(),
        rate: rate.parse().unwrap(),
        date: date(2027, 1, 2),
    };
    trip.budget = budget::add_up(trip, "EUR", limit, vec![rate("JPY", "0.00625"), rate("KWD", "3")]);
}

struct Maker {
    dice: Rng,
    trip: Itinerary,
    /// What has been spent, in euros, counted apart from the budget's own sums.
    euros: i64,
}

/// A round trip or a one-way trip, through one to four towns, with a budget that it meets exactly.
pub(super) fn sound(seed: u64) -> Itinerary {
    let mut dice = Rng::with_seed(seed);
    let mut order: Vec<_> = (0..TOWNS.len()).collect();
    dice.shuffle(&mut order);
    let start_date = SEASONS[dice.usize(..SEASONS.len())] + dice.i32(0..8).days();
    let party = Headcount { adults: dice.usize(1..4), children: dice.usize(0..3) };
    let checked_at = TimeZone::UTC.to_timestamp(date(2027, 1, 2).into()).unwrap();
    let mut maker = Maker { dice, trip: Itinerary { start_date, party, checked_at, ..Itinerary::default() }, euros: 0 };

    let home = town(order[0]);
    let (mut here, mut day) = (home.clone(), start_date);
    for index in &order[1..=maker.dice.usize(1..=4)] {
        let next = town(*index);
        let arrives = maker.fly(&here, &next, day, &town(order[order.len() - 1]));
        day = maker.stay(&next, arrives);
        here = next;
        if maker.dice.u8(..4) == 0 {
            let next = north_of(&here, 260.0);
            let departs = at(&here, day, 10);
            maker.ride(Mode::Train, leg(&here, &next, departs, departs + minutes(150)));
            day = maker.stay(&next, departs + minutes(150));
            here = next;
        }
    }
    if maker.dice.u8(..4) > 0 {
        maker.fly(&here, &home, day, &town(order[order.len() - 1]));
    }
    maker.trip.end_date = day;
    add_up(&mut maker.trip, Some(maker.euros.into()));
    maker.trip
}

fn leg(from: &Place, to: &Place, departs: Timestamp, arrives: Timestamp) -> Ride {
    Ride { from: from.clone(), to: to.clone(), departs: clock(from, departs), arrives: clock(to, arrives) }
}

impl Maker {
    fn price(&mut self) -> Price {
        let euros = 3 * self.dice.i64(1..200);
        self.euros += euros;
        let (amount, currency) = [(euros, "EUR"), (euros * 160, "JPY"), (euros / 3, "KWD")][self.dice.usize(..3)];
        Price::new(Money::new(amount.into(), currency), Basis::Estimate, self.trip.checked_at)
    }

    fn ride(&mut self, mode: Mode, ride: Ride) {
        let price = self.price();
        self.trip.transport.push(Transport { mode, title: None, ride, price });
    }

    /// Directly, or through `hub`, on a ticket or on the planner's word. Gives the time of landing.
    fn fly(&mut self, from: &Place, to: &Place, day: Date, hub: &Place) -> Timestamp {
        let kind = self.dice.u8(..4);
        let stops = if kind == 0 { vec![from, hub, to] } else { vec![from, to] };
        let (mut now, mut segments) = (at(from, day, self.dice.i8(7..23)), Vec::new());
        for (from, to) in stops.iter().zip(&stops[1..]) {
            let departs = if segments.is_empty() { now } else { now + minutes(self.dice.i64(90..400)) };
            now = departs + minutes(40 + (from.km_to(to).unwrap() / 14.0) as i64);
            segments.push(Segment { flight: format!("ZZ{}", segments.len()), ride: leg(from, to, departs, now) });
        }
        if kind == 1 {
            self.ride(Mode::Flight, segments.remove(0).ride);
        } else {
            let (party, price, journeys) = (Some(self.trip.party), self.price(), vec![Journey { segments }]);
            self.trip.flights.push(Flight {
                airline: "Acme".into(),
                journeys,
                checked_bags: None,
                party,
                price,
                receipt: None,
            });
        }
        now
    }

    /// Sleeps and sees the sights. Gives the day of leaving.
    fn stay(&mut self, town: &Place, arrives: Timestamp) -> Date {
        let arrival = clock(town, arrives).local;
        let check_in = if arrival.hour() < 5 { arrival.date() - 1.day() } else { arrival.date() };
        let check_out = arrival.date() + self.dice.i32(2..6).days();
        let price = self.price();
        self.trip.stays.push(Stay {
            name: format!("Hotel {}", town.name),
            place: north_of(town, 2.0),
            check_in,
            check_out,
            guests: Some(self.trip.party.total()),
            room: None,
            board: None,
            cancellation: None,
            price,
            due_at_hotel: None,
            receipt: None,
        });
        for date in arrival.date().series(1.day()).skip(1).take_while(|date| *date < check_out) {
            let activities = [Some(9), Some(14), None].map(|hour| self.activity(town, date, hour)).into();
            self.trip.days.push(Day { date, title: None, place: town.clone(), weather: None, activities });
        }
        check_out
    }

    fn activity(&mut self, town: &Place, date: Date, hour: Option<i8>) -> Activity {
        let place = self.dice.bool().then(|| north_of(town, f64::from(self.dice.u8(..60))));
        let [start, end] = [0, 3].map(|later| hour.map(|hour| clock(town, at(town, date, hour + later))));
        let price = self.dice.bool().then(|| self.price());
        Activity { title: "Walk".into(), start, end, place, note: None, category: Category::Activities, price }
    }
}
