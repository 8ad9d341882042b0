//! Finds the places that a plan names. One that is not found stays in the plan, marked as unverified.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures::{StreamExt, stream};

use super::checks::LOCAL_KM;
use super::itinerary::Place;
use super::plan::Plan;
use crate::geo::Point;
use crate::open_meteo::{self, OpenMeteo};

const LOOK_UPS_AT_ONCE: usize = 4;
/// Each name is a request, on a free tier of 600 a minute.
const NAMES_MAX: usize = 120;
const LOOK_UP_TIME: Duration = Duration::from_secs(15);
/// A distant match for a sight's name is a namesake, unless it is a town of this size.
const WELL_KNOWN_POPULATION: u64 = 100_000;

pub(super) struct Gazetteer {
    /// Best first. A name whose look-up failed has no entry.
    matches: HashMap<String, Vec<open_meteo::Place>>,
    /// Where the offers say that the trip goes.
    anchors: Vec<Point>,
    pub is_incomplete: bool,
}

impl Gazetteer {
    pub(super) async fn look_up(geocoder: &OpenMeteo, plan: &Plan, anchors: Vec<Point>) -> Self {
        let towns = plan.days.iter().map(|day| &day.place).chain(plan.stays.iter().map(|stay| &stay.place));
        let towns = towns.chain(plan.transport.iter().flat_map(|ride| [&ride.from, &ride.to]));
        let sights = plan.days.iter().flat_map(|day| &day.activities).filter_map(|activity| activity.place.as_ref());
        let mut seen = BTreeSet::new();
        let names: Vec<String> = towns.chain(sights).filter(|name| seen.insert(*name)).cloned().collect();
        let wanted = names.len();
        let found = stream::iter(names).take(NAMES_MAX).map(|name| async move {
            let places = geocoder.places(&name).await.ok()?;
            let places = places.into_iter().filter(|place| !merely_extends(&place.name, &name)).collect();
            Some((name, places))
        });
        let found = found.buffer_unordered(LOOK_UPS_AT_ONCE).take_until(tokio::time::sleep(LOOK_UP_TIME));
        let matches: HashMap<_, _> = found.filter_map(std::future::ready).collect().await;
        Self { is_incomplete: matches.len() < wanted, matches, anchors }
    }

    /// Of namesakes, one that the offers go near comes before the best known.
    pub(super) fn town(&self, name: &str) -> Place {
        let matches = self.matches(name);
        let is_on_route = |it: &&open_meteo::Place| self.anchors.iter().any(|at| at.km_to(it.point) <= LOCAL_KM);
        let is_namesake = |it: &&open_meteo::Place| it.name == matches[0].name;
        place(name, matches.iter().filter(is_namesake).find(is_on_route).or(matches.first()))
    }

    pub(super) fn sight(&self, name: &str, town: &Place) -> Place {
        let matches = self.matches(name);
        let is_near = |it: &&open_meteo::Place| town.coordinates.is_some_and(|at| at.km_to(it.point) <= LOCAL_KM);
        let well_known = matches.first().filter(|it| it.population >= Some(WELL_KNOWN_POPULATION));
        place(name, matches.iter().find(is_near).or(well_known))
    }

    fn matches(&self, name: &str) -> &[open_meteo::Place] {
        self.matches.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The geocoder matches by prefix, but "Louvres" does not vouch for "Louvre". "Frankfurt am Main" does for "Frankfurt".
fn merely_extends(found: &str, asked: &str) -> bool {
    let asked = asked.split(',').next().unwrap_or(asked).trim().to_lowercase();
    found.to_lowercase().strip_prefix(&asked).is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

/// It keeps the name that the plan gave it, which is in the user's language.
fn place(name: &str, found: Option<&open_meteo::Place>) -> Place {
    Place::new(name.trim(), found.map(|it| it.point), found.and_then(|it| it.timezone.clone()))
}
