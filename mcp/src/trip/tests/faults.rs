//! Properties of the checks: a sound plan passes them all, and each planted fault fails the check that is for it.

use fastrand::Rng;
use jiff::{Timestamp, ToSpan};
use rust_decimal::Decimal;

use super::plans::{add_up, clock, minutes, north_of, sound};
use crate::trip::checks;
use crate::trip::itinerary::*;

const SEEDS: u64 = 400;

fn rides(trip: &Itinerary) -> Vec<&Ride> {
    let mut rides: Vec<_> =
        trip.segments().map(|it| &it.ride).chain(trip.transport.iter().map(|it| &it.ride)).collect();
    rides.sort_by_key(|ride| ride.departs.instant());
    rides
}

fn crosses_the_date_line(trip: &Itinerary) -> bool {
    let offset = |moment: &Moment| moment.zone.to_offset(moment.instant()).seconds();
    rides(trip).iter().any(|ride| (offset(&ride.departs) - offset(&ride.arrives)).abs() > 16 * 3600)
}

/// The time that a clock change skips during a stay, and the stay's town.
fn skipped_time(trip: &Itinerary) -> Option<(Moment, Place)> {
    trip.stays.iter().find_map(|stay| {
        let hours = stay.check_in.at(23, 30, 0, 0).series(1.hour()).take_while(|it| it.date() < stay.check_out);
        let mut moments = hours.map(|local| Moment { local, zone: stay.place.zone().unwrap() });
        Some((moments.find(|it| clock(&stay.place, it.instant()).local != it.local)?, stay.place.clone()))
    })
}

fn any<'a, T>(dice: &mut Rng, items: &'a mut [T]) -> Option<&'a mut T> {
    let index = dice.usize(..items.len().max(1));
    items.get_mut(index)
}

/// Adds an hour's walk at a place.
fn walk(trip: &mut Itinerary, place: Place, start: Moment) {
    let end = Some(clock(&place, start.instant() + minutes(60)));
    let activity =
        Activity { start: Some(start.clone()), end, place: None, price: None, ..trip.days[0].activities[0].clone() };
    trip.days.push(Day { date: start.local.date(), title: None, place, weather: None, activities: vec![activity] });
}

/// Adds a walk, timed from the first landing or the last take-off of some ticket.
fn walk_by_a_flight(trip: &mut Itinerary, dice: &mut Rng, when: fn(&Ride, &Ride) -> (Place, Timestamp)) -> Option<()> {
    // The first flight leaves home, and the last may go back there: the party is there at other times too.
    let home = rides(trip)[0].from.name.clone();
    let segments = &any(dice, &mut trip.flights)?.journeys[0].segments;
    let (place, instant) = when(&segments[0].ride, &segments[segments.len() - 1].ride);
    (place.name != home).then(|| walk(trip, place.clone(), clock(&place, instant)))
}

/// Gives `None` if the plan has nothing to plant it in.
type Plant = fn(&mut Itinerary, &mut Rng) -> Option<()>;

#[rustfmt::skip]
const FAULTS: [(&str, CheckId, Plant); 24] = [
    ("a day after the trip", CheckId::Dates, |trip, dice| {
        any(dice, &mut trip.days).map(|day| day.date = trip.end_date + 4.days())
    }),
    ("a day twice", CheckId::Dates, |trip, dice| any(dice, &mut trip.days).cloned().map(|day| trip.days.push(day))),
    ("a flight before the trip", CheckId::Dates, |trip, _| trip.start_date.tomorrow().ok().map(|it| trip.start_date = it)),
    ("a stay with no night", CheckId::Dates, |trip, dice| any(dice, &mut trip.stays).map(|it| it.check_out = it.check_in)),
    ("last year's trip", CheckId::Dates, |trip, _| {
        trip.checked_at.checked_add(minutes(500 * 24 * 60)).ok().map(|later| trip.checked_at = later)
    }),
    ("an arrival before its departure", CheckId::Zones, |trip, dice| {
        let ride = &mut any(dice, &mut trip.transport)?.ride;
        ride.arrives = clock(&ride.to, ride.departs.instant() - minutes(dice.i64(0..600)));
        Some(())
    }),
    ("an arrival given on the clock of the departure", CheckId::Zones, |trip, _| {
        let ride = &mut trip.transport.iter_mut().find(|it| {
            let ahead = it.ride.arrives.local.duration_since(clock(&it.ride.from, it.ride.arrives.instant()).local);
            ahead * 2 > it.ride.arrives.instant().duration_since(it.ride.departs.instant())
        })?.ride;
        ride.arrives.local = clock(&ride.from, ride.arrives.instant()).local;
        Some(())
    }),
    ("a time that the clocks skip", CheckId::Zones, |trip, _| {
        skipped_time(trip).map(|(moment, place)| walk(trip, place, moment))
    }),
    ("a layover of minutes", CheckId::Connections, |trip, dice| {
        let journeys = trip.flights.iter_mut().flat_map(|flight| &mut flight.journeys);
        let [first, second] = &mut journeys.map(|it| &mut it.segments).find(|it| it.len() == 2)?[..] else { return None };
        second.ride.departs = clock(&second.ride.from, first.ride.arrives.instant() + minutes(dice.i64(-60..20)));
        Some(())
    }),
    ("a train that leaves before the plane is in", CheckId::Connections, |trip, dice| {
        let landing = any(dice, &mut trip.flights)?.journeys[0].segments.last()?.ride.clone();
        let [departs, arrives] = [10, 70].map(|later| clock(&landing.to, landing.arrives.instant() + minutes(later)));
        let ride = Ride { from: landing.to.clone(), to: north_of(&landing.to, 50.0), departs, arrives };
        trip.transport.push(Transport { mode: Mode::Train, title: None, ride, price: trip.stays[0].price.clone() });
        Some(())
    }),
    ("a missing train", CheckId::Connections, |trip, _| {
        let last = rides(trip).last()?.departs.instant();
        let is_midway = |it: &Transport| it.mode == Mode::Train && it.ride.departs.instant() < last;
        trip.transport.iter().position(is_midway).map(|at| drop(trip.transport.remove(at)))
    }),
    ("no hotel in a town", CheckId::Beds, |trip, dice| {
        (!trip.stays.is_empty()).then(|| drop(trip.stays.remove(dice.usize(..trip.stays.len()))))
    }),
    ("a check-out a day early", CheckId::Beds, |trip, dice| any(dice, &mut trip.stays).map(|it| it.check_out -= 1.day())),
    ("a hotel in another town", CheckId::Beds, |trip, dice| {
        any(dice, &mut trip.stays).map(|stay| stay.place = north_of(&stay.place, -400.0))
    }),
    ("two hotels at once", CheckId::Beds, |trip, dice| any(dice, &mut trip.stays).cloned().map(|it| trip.stays.push(it))),
    ("a walk before landing", CheckId::Presence, |trip, dice| {
        walk_by_a_flight(trip, dice, |_, last| (last.to.clone(), last.arrives.instant() - minutes(180)))
    }),
    ("a walk at boarding time", CheckId::Presence, |trip, dice| {
        walk_by_a_flight(trip, dice, |first, _| (first.from.clone(), first.departs.instant() - minutes(100)))
    }),
    ("a walk after leaving", CheckId::Presence, |trip, dice| {
        walk_by_a_flight(trip, dice, |first, _| (first.from.clone(), first.departs.instant() + minutes(600)))
    }),
    ("a hotel from before arriving", CheckId::Presence, |trip, dice| {
        any(dice, &mut trip.stays).map(|stay| stay.check_in -= 2.days())
    }),
    ("two sights too far apart for the time", CheckId::Distances, |trip, dice| {
        let day = any(dice, &mut trip.days)?;
        day.activities[0].place = Some(north_of(&day.place, -100.0));
        day.activities[1].place = None;
        day.activities[1].start = Some(clock(&day.place, day.activities[0].end.as_ref()?.instant() + minutes(30)));
        Some(())
    }),
    ("a day that zigzags", CheckId::Distances, |trip, dice| {
        let day = any(dice, &mut trip.days)?;
        let far = |km| Activity { place: Some(north_of(&day.place, km)), ..day.activities[2].clone() };
        day.activities = [50.0, -80.0, 50.0, -80.0].map(far).into();
        Some(())
    }),
    ("a ticket without one traveller", CheckId::Party, |trip, dice| {
        any(dice, &mut trip.flights)?.party.as_mut().map(|party| party.adults -= 1)
    }),
    ("a room too small", CheckId::Party, |trip, dice| any(dice, &mut trip.stays)?.guests.as_mut().map(|it| *it -= 1)),
    ("a little over the budget, in any currency", CheckId::Budget, |trip, dice| {
        any(dice, &mut trip.stays)?.price.amount += Decimal::ONE;
        add_up(trip, trip.budget.limit);
        Some(())
    }),
];

fn status(trip: &Itinerary, id: CheckId) -> Status {
    checks::run(trip).into_iter().find(|check| check.id == id).unwrap().status
}

#[test]
fn a_sound_plan_passes_every_check() {
    let (mut date_lines, mut clock_changes) = (0, 0);
    for seed in 0..5 * SEEDS {
        let trip = sound(seed);
        let others: Vec<_> = checks::run(&trip).into_iter().filter(|check| check.status != Status::Passed).collect();
        assert!(others.is_empty(), "seed {seed}: {others:#?}");
        assert_eq!(Some(trip.budget.total), trip.budget.limit, "seed {seed}");
        date_lines += usize::from(crosses_the_date_line(&trip));
        clock_changes += usize::from(skipped_time(&trip).is_some());
    }
    assert!(date_lines >= 100 && clock_changes >= 20, "{date_lines} date lines, {clock_changes} clock changes");
}

#[test]
fn each_planted_fault_fails_its_check() {
    let trips: Vec<_> = (0..SEEDS).map(sound).collect();
    for (name, id, plant) in FAULTS {
        let (mut planted, mut over_the_date_line) = (0, 0);
        for (seed, trip) in trips.iter().enumerate() {
            let mut faulty = trip.clone();
            if plant(&mut faulty, &mut Rng::with_seed(seed as u64)).is_some() {
                assert_eq!(status(&faulty, id), Status::Failed, "{name}, seed {seed}");
                planted += 1;
                over_the_date_line += usize::from(crosses_the_date_line(trip));
            }
        }
        assert!(planted >= 10 && over_the_date_line >= 1, "{name} was planted only {planted} times");
    }
}

#[test]
fn a_missing_fact_is_neither_a_pass_nor_a_failure() {
    for seed in 0..SEEDS / 4 {
        let mut trip = sound(seed);
        trip.stays[0].place = Place::new("Nowhere", None, None);
        trip.stays[0].guests = None;
        trip.stays[0].price.currency = "XTS".to_owned();
        trip.days[0].place = Place::new("Nowhere", None, None);
        trip.days[0].activities.iter_mut().for_each(|activity| activity.place = None);
        add_up(&mut trip, Some(1_000_000.into()));
        for check in checks::run(&trip) {
            let is_affected = !matches!(check.id, CheckId::Dates | CheckId::Connections);
            assert_eq!(
                check.status,
                if is_affected { Status::NotChecked } else { Status::Passed },
                "{seed}: {check:?}"
            );
        }
    }
}

#[test]
fn a_split_party_needs_enough_beds_on_each_night() {
    let mut trip = (0..SEEDS).map(sound).find(|trip| trip.party.total() > 1).unwrap();
    let (rest, moves) = (Some(trip.party.total() - 1), trip.stays[0].check_in + 1.day());
    trip.stays[0].guests = Some(1);
    let before = Stay { guests: rest, check_out: moves, ..trip.stays[0].clone() };
    let after = Stay { guests: rest, check_in: moves, ..trip.stays[0].clone() };
    trip.stays.push(before);
    assert_eq!(status(&trip, CheckId::Party), Status::Failed);
    trip.stays.push(after);
    assert_eq!(status(&trip, CheckId::Party), Status::Passed);
}
