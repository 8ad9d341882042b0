//! Finds what is impossible in an itinerary. It is pure: it reads no clock and asks no provider.
//!
//! Its allowances are generous, so that a failure is a real fault. A fact that is missing is never taken as a pass.

mod calendar;
mod days;
mod nights;
mod route;

use jiff::civil::Date;

pub(super) use self::route::LOCAL_KM;
use self::route::Route;
use super::itinerary::{Check, CheckId, Itinerary, Status, Stay};

/// The model needs only the first few to see the pattern.
const NOTES_MAX: usize = 6;

type Look = fn(&Route, &mut Findings);

/// What one check found.
#[derive(Default)]
struct Findings {
    faults: Vec<String>,
    doubts: Vec<String>,
}

impl Findings {
    fn fail(&mut self, note: String) {
        self.faults.push(note);
    }

    fn doubt(&mut self, note: String) {
        if !self.doubts.contains(&note) {
            self.doubts.push(note);
        }
    }

    fn unverified(&mut self, place: &impl std::fmt::Display) {
        self.doubt(format!("{place} is unverified."));
    }

    fn into_check(self, id: CheckId) -> Check {
        let (status, mut notes) = match self {
            Self { faults, .. } if !faults.is_empty() => (Status::Failed, faults),
            Self { doubts, .. } if !doubts.is_empty() => (Status::NotChecked, doubts),
            _ => (Status::Passed, Vec::new()),
        };
        if notes.len() > NOTES_MAX {
            let more = notes.drain(NOTES_MAX..).len();
            notes.push(format!("And {more} more."));
        }
        Check { id, status, notes }
    }
}

pub(super) fn run(trip: &Itinerary) -> Vec<Check> {
    let route = Route::of(trip);
    let checks: [(_, Look); 8] = [
        (CheckId::Dates, calendar::dates),
        (CheckId::Zones, calendar::zones),
        (CheckId::Connections, route::connections),
        (CheckId::Beds, nights::beds),
        (CheckId::Presence, days::presence),
        (CheckId::Distances, days::distances),
        (CheckId::Party, party),
        (CheckId::Budget, budget),
    ];
    let check = |(id, look): (_, Look)| {
        let mut findings = Findings::default();
        look(&route, &mut findings);
        findings.into_check(id)
    };
    checks.map(check).into()
}

fn party(Route { trip, .. }: &Route, findings: &mut Findings) {
    for flight in &trip.flights {
        match flight.party {
            None => findings.doubt(format!("It is not known who the {} ticket is for.", flight.airline)),
            Some(party) if party != trip.party => findings.fail(format!(
                "The {} ticket is for {party}, but the party is {}. Search for the whole party.",
                flight.airline, trip.party
            )),
            Some(_) => {}
        }
    }
    for stay in &trip.stays {
        // A party may be split over several stays, whose dates need not match.
        let near: Vec<&Stay> =
            trip.stays.iter().filter(|other| route::is_local(&other.place, &stay.place) != Some(false)).collect();
        let is_open = |it: &Stay, night: Date| it.check_in <= night && night < it.check_out;
        let beds_on =
            |night: Date| near.iter().filter(|it| is_open(it, night)).map(|it| it.guests).sum::<Option<usize>>();
        // Beds are fewest on the first night, or just after a check-out. An unknown count sorts first.
        let nights = near.iter().map(|it| it.check_out).chain([stay.check_in]).filter(|night| is_open(stay, *night));
        match nights.map(beds_on).min() {
            Some(None) => findings.doubt(format!("It is not known how many {} sleeps.", stay.name)),
            Some(Some(beds)) if beds < trip.party.total() => findings.fail(format!(
                "From {} to {}, {} sleeps {beds}, but the party is {}. Find room for all.",
                stay.check_in, stay.check_out, stay.name, trip.party
            )),
            _ => {}
        }
    }
}

fn budget(Route { trip, .. }: &Route, findings: &mut Findings) {
    let (budget, currency) = (&trip.budget, &trip.budget.currency);
    match budget.limit {
        None => findings.doubt("No budget was given.".to_owned()),
        Some(limit) if budget.total > limit => {
            let parts = budget.by_category.iter().map(|it| format!("{:?} {}", it.category, it.amount).to_lowercase());
            findings.fail(format!(
                "The total is {} {currency}, which is {} over the budget of {limit} ({}). Choose cheaper options, or \
                 ask the user to raise the budget; do not lower an estimate just to fit.",
                budget.total,
                budget.total - limit,
                parts.collect::<Vec<_>>().join(", ")
            ));
        }
        Some(_) => {}
    }
    for missing in &budget.unconverted {
        findings.doubt(format!("There is no rate from {missing} to {currency}, so the total leaves those costs out."));
    }
}
