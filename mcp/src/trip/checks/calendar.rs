//! Whether the dates belong to the trip, and the times to their clocks.

use jiff::ToSpan;
use jiff::tz::TimeZone;

use super::Findings;
use super::route::Route;
use crate::trip::itinerary::{Mode, Moment, Ride};

pub(super) fn dates(route: &Route, findings: &mut Findings) {
    let (trip, (first, last)) = (route.trip, route.span());
    let outside = format!("is outside the trip, {} to {}. Correct one or the other.", trip.start_date, trip.end_date);
    // A trip under way can still be revised, and yesterday in UTC is today in the Americas.
    let today = TimeZone::UTC.to_datetime(trip.checked_at).date();
    if last < today - 1.day() {
        findings.fail(format!("The trip is in the past: today is {today}. Correct its dates."));
    }
    for leg in route.legs.iter().filter(|leg| !(first..=trip.end_date).contains(&leg.departs.local.date())) {
        findings.fail(format!("{leg} {outside}"));
    }
    for (index, day) in trip.days.iter().enumerate() {
        if !(first..=last).contains(&day.date) {
            findings.fail(format!("The day {} {outside}", day.date));
        } else if trip.days[..index].iter().any(|other| (other.date, &other.place.name) == (day.date, &day.place.name))
        {
            findings.fail(format!("{} in {} is listed twice. Merge the two.", day.date, day.place));
        }
    }
    for stay in &trip.stays {
        let name = format!("{}, from {} to {},", stay.name, stay.check_in, stay.check_out);
        if stay.check_out <= stay.check_in {
            findings.fail(format!("{name} has no night. Correct its dates."));
        } else if stay.check_in < first - 1.day() || stay.check_out > last + 1.day() {
            // The day to spare is for a room taken for a dawn arrival, or kept for a late flight.
            findings.fail(format!("{name} {outside}"));
        }
    }
}

pub(super) fn zones(Route { trip, .. }: &Route, findings: &mut Findings) {
    for segment in trip.segments() {
        // An airline's timetable is not ours to doubt, so it gets no limit of speed.
        ride(&segment.ride, f64::INFINITY, findings);
    }
    for transport in &trip.transport {
        ride(&transport.ride, top_kmh(transport.mode), findings);
    }
    for (day, activity) in trip.activities() {
        let Some(start) = &activity.start else { continue };
        if activity.place.as_ref().and_then(|place| place.zone()).or(day.place.zone()).is_none() {
            findings.unverified(&day.place);
            continue;
        }
        [start].into_iter().chain(&activity.end).for_each(|moment| exists(moment, &day.place, findings));
        if activity.end.as_ref().is_some_and(|end| end.instant() <= start.instant()) {
            findings.fail(format!("\"{}\" on {} does not end after it starts.", activity.title, day.date));
        }
    }
}

fn ride(Ride { from, to, departs, arrives }: &Ride, top_kmh: f64, findings: &mut Findings) {
    if let Some(unknown) = [from, to].into_iter().find(|place| place.zone().is_none()) {
        return findings.unverified(unknown);
    }
    exists(departs, from, findings);
    exists(arrives, to, findings);
    let (minutes, km) = (arrives.instant().duration_since(departs.instant()).as_mins(), from.km_to(to).unwrap_or(0.0));
    if minutes <= 0 || km / (minutes as f64 / 60.0) > top_kmh {
        findings.fail(format!(
            "{from} {} → {to} {} leaves {minutes} minutes for {km:.0} km. Give each time on its own local clock.",
            departs.rfc3339(),
            arrives.rfc3339()
        ));
    }
}

fn exists(moment: &Moment, place: &impl std::fmt::Display, findings: &mut Findings) {
    if moment.zone.to_datetime(moment.instant()) != moment.local {
        findings.fail(format!("{moment} does not exist in {place}: the clocks go forward then. Choose another time."));
    }
}

/// In a straight line from end to end, which nothing on sale beats.
fn top_kmh(mode: Mode) -> f64 {
    match mode {
        Mode::Flight => 1300.0,
        Mode::Train => 350.0,
        Mode::Bus | Mode::Car => 130.0,
        Mode::Ferry => 90.0,
    }
}
