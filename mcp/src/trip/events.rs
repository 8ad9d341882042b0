//! An itinerary as calendar events. Their titles add no words of ours, so they stay in the plan's language.

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::itinerary::{Activity, Day, Event, Itinerary, Moment, Place, Ride, Stay};

/// For an activity that has only a start.
const USUAL_LENGTH: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn events(trip: &Itinerary) -> Vec<Event> {
    let flights = trip.segments().map(|segment| ride(Some(&segment.flight), &segment.ride));
    let rides = trip.transport.iter().map(|transport| ride(transport.title.as_ref(), &transport.ride));
    let activities = trip.activities().map(|(day, it)| activity(day, it));
    let stays = trip.stays.iter().map(|it| stay(trip, it));
    let mut events: Vec<_> = flights.chain(rides).chain(stays).chain(activities).collect();
    events.sort_by_key(|(order, _)| *order);
    events.into_iter().map(|(_, event)| event).collect()
}

fn ride(name: Option<&String>, Ride { from, to, departs, arrives }: &Ride) -> (Timestamp, Event) {
    let title = format!("{}{from} → {to}", name.map(|name| format!("{name}: ")).unwrap_or_default());
    let (start, end) = (departs.rfc3339(), arrives.rfc3339());
    (departs.instant(), Event { title, start, end, location: Some(from.to_string()), description: None })
}

fn stay(trip: &Itinerary, stay: &Stay) -> (Timestamp, Event) {
    let event = Event {
        title: stay.name.clone(),
        start: stay.check_in.to_string(),
        end: stay.check_out.to_string(),
        location: Some(stay.place.name.clone()),
        description: stay.room.clone(),
    };
    // A hotel has no zone of its own.
    let town = trip.days.iter().rfind(|day| day.date == stay.check_in).map_or(&stay.place, |day| &day.place);
    (on(stay.check_in, Time::MAX, town), event)
}

fn activity(day: &Day, activity: &Activity) -> (Timestamp, Event) {
    let (order, start, end) = match &activity.start {
        Some(start) => {
            let usual = Moment { local: start.local.saturating_add(USUAL_LENGTH), zone: start.zone.clone() };
            (start.instant(), start.rfc3339(), activity.end.as_ref().unwrap_or(&usual).rfc3339())
        }
        None => (on(day.date, Time::MIN, &day.place), day.date.to_string(), day.date.to_string()),
    };
    let location = Some(activity.place.as_ref().unwrap_or(&day.place).name.clone());
    (order, Event { title: activity.title.clone(), start, end, location, description: activity.note.clone() })
}

fn on(date: Date, time: Time, place: &Place) -> Timestamp {
    Moment { local: date.to_datetime(time), zone: place.zone().unwrap_or(TimeZone::UTC) }.instant()
}
