//! Turns what the model calls a place into the IATA code that a search needs.

use serde::Serialize;

use super::duffel::{Duffel, Suggestion};
use crate::kit::ToolError;

const ALTERNATIVES_MAX: usize = 4;

#[derive(Default, Serialize)]
pub(super) struct Place {
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    country: Option<String>,
    /// Places of the same name in other countries, in case the best match is the wrong one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_matches: Vec<String>,
}

pub(super) async fn resolve(duffel: &Duffel, written: &str) -> Result<Place, ToolError> {
    let written = written.trim();
    // Only capitals make a code: `GOA` is Genoa, and `Goa` is not.
    if written.len() == 3 && written.bytes().all(|letter| letter.is_ascii_uppercase()) {
        return Ok(Place { code: written.to_owned(), ..Place::default() });
    }
    let (name, country) = written.split_once(',').map_or((written, ""), |(name, rest)| (name.trim(), rest.trim()));
    ToolError::unless(!name.is_empty(), "A place is blank. Name a city, or give an IATA code.")?;
    choose(duffel.suggest(name).await?, name, country)
}

pub(super) fn choose(mut found: Vec<Suggestion>, name: &str, country: &str) -> Result<Place, ToolError> {
    let is_named = |place: &Suggestion| town(place).to_lowercase() == name.to_lowercase();
    found.retain(|place| place.iata_code.is_some());
    // A city's code covers all its airports. Among equals, Duffel's own order stands.
    found.sort_by_key(|place| (!is_named(place), !(is_named(place) && place.kind == "city")));
    if found.is_empty() {
        let advice = "Try its English name, the nearest city with an airport, or an IATA code.";
        return Err(ToolError::new(format!("No airport or city named \"{name}\" was found. {advice}")));
    }
    // Duffel gives only a country's code. Ignoring anything else would send "Paris, Texas" to France.
    let wanted = if country.eq_ignore_ascii_case("UK") { "GB".to_owned() } else { country.to_uppercase() };
    let Some(best) = found.iter().find(|place| country.is_empty() || place.iata_country_code.as_ref() == Some(&wanted))
    else {
        let choices = alternatives(found.iter()).join("; ");
        return Err(ToolError::new(format!(
            "\"{country}\" is not the country code of any match for \"{name}\". Use the IATA code that you mean: \
             {choices}."
        )));
    };
    let abroad = found.iter().filter(|place| is_named(place) && place.iata_country_code != best.iata_country_code);
    Ok(Place {
        code: best.iata_code.clone().unwrap_or_default(),
        name: Some(town(best).to_owned()),
        country: best.iata_country_code.clone(),
        other_matches: if country.is_empty() { alternatives(abroad) } else { Vec::new() },
    })
}

fn town(place: &Suggestion) -> &str {
    place.city_name.as_deref().unwrap_or(&place.name)
}

/// One line for each town, such as `YXU (London, CA)`.
fn alternatives<'a>(places: impl Iterator<Item = &'a Suggestion>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let towns = places.filter(|place| seen.insert((town(place), &place.iata_country_code)));
    let line = |place: &Suggestion| {
        Some(format!("{} ({}, {})", place.iata_code.as_ref()?, town(place), place.iata_country_code.as_ref()?))
    };
    towns.filter_map(line).take(ALTERNATIVES_MAX).collect()
}
