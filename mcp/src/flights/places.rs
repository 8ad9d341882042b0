//! Turns what the model calls a place, in any script, into the IATA code that a search needs.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::Source;
use crate::duffel::air::Place;
use crate::geo::Point;
use crate::kit::{Failure, ToolError};
use crate::open_meteo::OpenMeteo;

const ALTERNATIVES_MAX: usize = 3;
const AIRPORT_KM_MAX: u32 = 150;

#[derive(Default, Serialize)]
pub(super) struct Resolved {
    pub code: String,
    name: Option<String>,
    country: Option<String>,
    /// The town that was asked for, if the airport is the nearest to it.
    nearest_to: Option<String>,
    /// Namesakes, or other airports nearby, in case the best match is the wrong one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_matches: Vec<String>,
}

impl Source {
    async fn places_named(&self, name: &str) -> Result<Vec<Place>, Failure> {
        match self {
            Self::Duffel(desk) => desk.duffel.places_named(name).await,
            Self::Amadeus(amadeus) => amadeus.places_named(name).await,
        }
    }

    async fn airports_near(&self, point: Point) -> Result<Vec<Place>, Failure> {
        match self {
            Self::Duffel(desk) => desk.duffel.airports_near(point, AIRPORT_KM_MAX).await,
            Self::Amadeus(amadeus) => amadeus.airports_near(point, AIRPORT_KM_MAX).await,
        }
    }
}

/// Airlines know only the Latin names of places with airports. Anything else is geocoded.
pub(super) async fn resolve(source: &Source, geocoder: &OpenMeteo, written: &str) -> Result<Resolved, ToolError> {
    let written = written.trim();
    // Only capitals make a code: `GOA` is Genoa, and `Goa` is not.
    if written.len() == 3 && written.bytes().all(|letter| letter.is_ascii_uppercase()) {
        return Ok(Resolved { code: written.to_owned(), ..Resolved::default() });
    }
    let (name, country) = written.split_once(',').map_or((written, ""), |(name, rest)| (name.trim(), rest.trim()));
    if name.is_ascii()
        && !name.is_empty()
        && let Some(found) = by_name(source.places_named(name).await?, name, country)
    {
        return Ok(found);
    }
    let town = geocoder.find(written).await?;
    let mut found = nearest(source.airports_near(town.place.point).await?, town.place.point).ok_or_else(|| {
        let advice = "Name the nearest city with an airport, or give an IATA code.";
        ToolError::new(format!("No airport is within {AIRPORT_KM_MAX} km of {}. {advice}", town.place.full_name()))
    })?;
    found.nearest_to = Some(town.place.full_name());
    found.other_matches.extend(town.ambiguity());
    Ok(found)
}

/// Only a whole name counts, as suggestions match loosely. So does only a country's code: ignoring any other
/// qualifier would send "Paris, Texas" to France.
pub(super) fn by_name(mut found: Vec<Place>, name: &str, country: &str) -> Option<Resolved> {
    let is_town = |place: &Place| place.town().eq_ignore_ascii_case(name);
    let words = format!(" {} ", name.to_lowercase());
    let is_airport = |place: &Place| place.name.iter().any(|its| format!(" {} ", its.to_lowercase()).contains(&words));
    found.retain(|place| is_town(place) || is_airport(place));
    // A city's code covers all its airports. Among equals, the provider's own order stands.
    found.sort_by_key(|place| (!is_town(place), place.kind.as_deref() != Some("city")));
    let wanted = if country.eq_ignore_ascii_case("UK") { "GB".to_owned() } else { country.to_uppercase() };
    let best = found.iter().find(|place| country.is_empty() || place.iata_country_code.as_ref() == Some(&wanted))?;
    let city = |place: &Place| place.iata_city_code.clone().unwrap_or_else(|| place.iata_code.clone());
    let mut seen = HashSet::from([city(best)]);
    let others = found.iter().filter(|place| is_town(place) && seen.insert(city(place)));
    let others = others.filter(|place| country.is_empty() || place.iata_country_code == best.iata_country_code);
    Some(resolved(&best.iata_code, best, others.map(|place| line(&place.iata_code, place))))
}

/// A city with several airports wins over a somewhat nearer one with a single airport, which has fewer flights.
fn nearest(airports: Vec<Place>, point: Point) -> Option<Resolved> {
    let mut cities: BTreeMap<&str, Vec<(f64, &Place)>> = BTreeMap::new();
    for airport in &airports {
        let Some(at) = airport.point else { continue };
        let city = airport.iata_city_code.as_ref().unwrap_or(&airport.iata_code);
        cities.entry(city).or_default().push((at.km_to(point), airport));
    }
    let ranked = cities.into_iter().filter_map(|(city, airports)| {
        let (km, airport) = airports.iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some((km / airports.len() as f64, if airports.len() > 1 { city } else { &airport.iata_code }, *airport))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((_, code, best), others) = ranked.split_first()?;
    Some(resolved(code, best, others.iter().map(|(_, code, place)| line(code, place))))
}

fn resolved(code: &str, place: &Place, others: impl Iterator<Item = String>) -> Resolved {
    Resolved {
        code: code.to_owned(),
        name: Some(place.town().to_owned()),
        country: place.iata_country_code.clone(),
        nearest_to: None,
        other_matches: others.take(ALTERNATIVES_MAX).collect(),
    }
}

/// Such as `YXU (London, CA)`.
fn line(code: &str, place: &Place) -> String {
    format!("{code} ({}, {})", place.town(), place.iata_country_code.as_deref().unwrap_or("?"))
}
