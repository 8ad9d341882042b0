//! Whether there is one bed for each night.

use jiff::ToSpan;
use jiff::civil::Date;

use super::Findings;
use super::route::{Route, Stop};

/// A party that is at a stop for all of these hours needs a bed there.
const SLEEP_HOURS: (i8, i8) = (1, 5);

pub(super) fn beds(route: &Route, findings: &mut Findings) {
    let trip = route.trip;
    for stop in &route.stops {
        let Some(town) = stop.anchors.first() else { continue };
        let mut unslept = Vec::new();
        for night in nights(route, stop) {
            let open = trip.stays.iter().filter(|stay| (stay.check_in..stay.check_out).contains(&night));
            let (near, unplaced): (Vec<_>, Vec<_>) = (open.filter(|stay| stop.reaches(&stay.place) != Some(false)))
                .partition(|stay| stop.reaches(&stay.place).is_some());
            let whole = near.iter().filter(|stay| stay.guests >= Some(trip.party.total()));
            match (&near[..], &unplaced[..], &whole.collect::<Vec<_>>()[..]) {
                ([], [], _) => unslept.push(night.to_string()),
                ([], [stay, ..], _) => findings.unverified(if stay.place.verified { *town } else { &stay.place }),
                (.., [one, other, ..]) => findings
                    .fail(format!("The night of {night} is paid twice, at {} and {}. Drop one.", one.name, other.name)),
                _ => {}
            }
        }
        if !unslept.is_empty() {
            findings.fail(format!(
                "There is no bed near {town} for the night of {}. Add or move a stay; if this is home, correct \
                 `start_date` or `end_date`.",
                unslept.join(", ")
            ));
        }
    }
}

/// Each by the date of its evening. Across the date line, one date can be a night at two stops, or at none.
fn nights<'a>(route: &'a Route, stop: &'a Stop) -> impl Iterator<Item = Date> + 'a {
    let (trip, (first, last), (arrives, departs)) = (route.trip, route.span(), stop.times());
    let first = if stop.arrival.is_some() { first - 1.day() } else { trip.start_date };
    let until = match (stop.arrival, stop.departure) {
        (_, Some(_)) => last + 1.day(),
        // A last leg that leaves or lands on the last day ends the trip.
        (Some(leg), None) if trip.end_date <= leg.departs.local.date().max(leg.arrives.local.date()) => first,
        (_, None) => trip.end_date,
    };
    first.series(1.day()).take_while(move |night| *night < until).filter(move |night| {
        let morning = *night + 1.day();
        arrives <= stop.at(morning, SLEEP_HOURS.0) && stop.at(morning, SLEEP_HOURS.1) <= departs
    })
}
