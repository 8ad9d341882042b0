//! Whether the party is there for what is planned, and can get from one thing to the next.

use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};

use super::Findings;
use super::route::{LOCAL_KM, Route, Stop, ground_time};
use crate::trip::itinerary::{Activity, Day, Moment, Place, Stay};

/// A day's round from its town and back, with no ride in the plan.
const DAY_KM_MAX: f64 = 450.0;
/// From the earliest check-in to the next day's latest check-out.
const ROOM_HOURS: (i8, i8) = (14, 12);

/// An activity, placed as well as it can be.
struct Visit<'a> {
    day: &'a Day,
    activity: &'a Activity,
    /// Its own place if that is verified, or else the day's town.
    place: &'a Place,
}

impl<'a> Visit<'a> {
    fn all(route: &Route<'a>) -> impl Iterator<Item = Self> {
        route.trip.activities().map(|(day, activity)| Self {
            day,
            activity,
            place: activity.place.as_ref().filter(|place| place.verified).unwrap_or(&day.place),
        })
    }

    fn times(&self) -> Option<(Timestamp, Timestamp)> {
        let start = self.activity.start.as_ref()?;
        Some((start.instant(), self.activity.end.as_ref().unwrap_or(start).instant()))
    }

    /// One with no time needs only some of its day.
    fn fits(&self, stop: &Stop) -> bool {
        let (from, until) = stop.window(self.place);
        match self.times() {
            Some((start, end)) => from <= start && end <= until,
            None => from.max(stop.at(self.day.date, 0)) < until.min(stop.at(self.day.date + 1.day(), 0)),
        }
    }

    fn stop(&self, route: &Route) -> Option<usize> {
        route.stops.iter().position(|stop| stop.reaches(self.place) != Some(false) && self.fits(stop))
    }
}

impl std::fmt::Display for Visit<'_> {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        let when = self.activity.start.as_ref().map_or_else(|| self.day.date.to_string(), Moment::to_string);
        write!(output, "\"{}\" ({}, {when})", self.activity.title, self.place)
    }
}

pub(super) fn presence(route: &Route, findings: &mut Findings) {
    if route.legs.is_empty() {
        return findings.doubt("The plan has no flights or transport, so no arrival or departure.".to_owned());
    }
    for visit in Visit::all(route) {
        let stop = visit.stop(route).map(|index| &route.stops[index]);
        match stop.map(|stop| stop.reaches(visit.place)) {
            Some(Some(_)) => {}
            Some(None) => findings.doubt(format!("The route or {} is unverified.", visit.place)),
            None => findings.fail(format!(
                "The party cannot be at {visit}: {}. Allowing for airports and the way there, move it, or give it its \
                 own town.",
                whereabouts(route, visit.place, visit.day.date)
            )),
        }
    }
    route.trip.stays.iter().filter(|stay| stay.check_in < stay.check_out).for_each(|stay| used(route, stay, findings));
}

/// A room may stand empty during a side trip, but not on its first night or its last.
fn used(route: &Route, stay: &Stay, findings: &mut Findings) {
    let is_used = |night: &Date| {
        route.stops.iter().filter(|stop| stop.reaches(&stay.place) != Some(false)).any(|stop| {
            let (arrives, departs) = stop.times();
            arrives < stop.at(*night + 1.day(), ROOM_HOURS.1) && stop.at(*night, ROOM_HOURS.0) < departs
        })
    };
    if let Some(night) = [stay.check_in, stay.check_out - 1.day()].into_iter().find(|night| !is_used(night)) {
        let whereabouts = whereabouts(route, &stay.place, night);
        findings.fail(format!("Nobody is at {} on the night of {night}: {whereabouts}. Correct its dates.", stay.name));
    } else if !stay.place.verified {
        findings.unverified(&stay.place);
    }
}

/// Tells of the stop near `place` that is closest to `date`.
fn whereabouts(route: &Route, place: &Place, date: Date) -> String {
    let near = route.stops.iter().filter(|stop| stop.reaches(place) != Some(false));
    let distance = |stop: &&Stop| {
        let ((arrives, departs), noon) = (stop.times(), stop.at(date, 12));
        arrives.duration_since(noon).max(noon.duration_since(departs))
    };
    let nowhere = || format!("no flight or transport comes within {LOCAL_KM} km of it");
    near.min_by_key(distance).map_or_else(nowhere, Stop::to_string)
}

pub(super) fn distances(route: &Route, findings: &mut Findings) {
    let visits: Vec<_> = Visit::all(route).map(|visit| (visit.stop(route), visit)).collect();
    for (stop, visit) in &visits {
        let named = visit.activity.place.as_ref().unwrap_or(visit.place);
        if !named.verified {
            findings.unverified(named);
        }
        // With legs, `presence` has said so.
        if let (None, [], Some(base)) = (stop, &route.legs[..], route.trip.days.first()) {
            findings.fail(format!("{visit} is over {LOCAL_KM} km from {}. Add transport.", base.place));
        }
    }

    let mut timed: Vec<_> = visits.iter().filter_map(|(stop, visit)| Some(((*stop)?, visit.times()?, visit))).collect();
    timed.sort_by_key(|(_, times, _)| *times);
    for ((stop, (_, end), before), (next_stop, (start, _), after)) in timed.iter().zip(timed.iter().skip(1)) {
        let (needed, gap) = (ground_time(before.place, after.place), start.duration_since(*end));
        if gap.is_negative() {
            findings.fail(format!("{after} starts before {before} ends. Move one of them."));
        } else if stop == next_stop && gap < needed {
            let (needed, gap) = (needed.as_mins(), gap.as_mins());
            findings.fail(format!("It takes at least {needed} minutes from {before} to {after}, but there are {gap}."));
        }
    }

    for round in visits.chunk_by(|(one, a), (other, b)| one == other && std::ptr::eq(a.day, b.day)) {
        let (Some(stop), Visit { day, .. }) = &round[0] else { continue };
        // On a day of travel, its town may belong to another stop.
        let town = Some(&day.place).filter(|town| route.stops[*stop].reaches(town) == Some(true));
        let path: Vec<_> = town.into_iter().chain(round.iter().map(|(_, visit)| visit.place)).chain(town).collect();
        let km: f64 = path.iter().zip(&path[1..]).filter_map(|(from, to)| from.km_to(to)).sum();
        if km > DAY_KM_MAX {
            findings
                .fail(format!("The day {} covers {km:.0} km. Drop or reorder its places, or add transport.", day.date));
        }
    }
}
