//! The `weather` server: a forecast where there is one, and typical weather, labelled as such, beyond it.

mod open_meteo;
#[cfg(test)]
mod tests;
mod typical;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::open_meteo::{OpenMeteo, Place, Reading};
use self::typical::Typical;
use crate::ServeError;
use crate::kit::{Call, Server, Settings, Tool, ToolError, looks_up};

/// Counting today.
const FORECAST_DAYS: i32 = 16;
const DAYS_MAX: i32 = 31;
const YEARS_AHEAD_MAX: i32 = 5;
/// The data's licence asks for this credit.
const SOURCE: &str = "Weather data by Open-Meteo.com";

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    Ok(Server::new("weather", settings).with(GetWeather(OpenMeteo::new(settings)?)))
}

struct GetWeather(OpenMeteo);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// A town or city, with its country if the name is shared. Example: "Lisbon" or "London, Canada".
    place: String,
    /// The first day, today or later. Example: "2027-05-10".
    #[schemars(with = "String", extend("format" = "date"))]
    start_date: Date,
    /// The last day; the same as start_date for one day. Example: "2027-05-14".
    #[schemars(with = "String", extend("format" = "date"))]
    end_date: Date,
}

#[derive(Serialize)]
struct Weather {
    place: String,
    /// Other places of the same name, in case the best match is the wrong one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_matches: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forecast: Vec<Day>,
    #[serde(skip_serializing_if = "Option::is_none")]
    typical: Option<Typical>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    source: &'static str,
}

#[derive(Serialize)]
struct Day {
    date: Date,
    summary: Option<&'static str>,
    high_c: f64,
    low_c: Option<f64>,
    precipitation_mm: Option<f64>,
    precipitation_percent: Option<u8>,
    wind_kmh: Option<f64>,
}

impl Tool for GetWeather {
    const NAME: &str = "get_weather";
    const DESCRIPTION: &str = "Gets the weather at a place for up to 31 days. Days within the next 16 come back one \
        by one in `forecast`. Later days come back as one summary in `typical`, an average of past years: never \
        present that as a forecast. Check `place` and `other_matches` to see that the right place was found. Units \
        are °C, mm and km/h. Past dates are not covered.";
    type Input = Input;
    type Output = Weather;

    fn annotations() -> ToolAnnotations {
        looks_up("Get the weather")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Weather, ToolError> {
        let today = TimeZone::UTC.to_datetime(call.now).date();
        input.check(today)?;
        let Input { place: name, start_date: start, end_date: end } = input;
        let places = self.0.places(name.trim()).await?;
        let Some((place, others)) = places.split_first() else {
            let advice = "Try its English name alone, or the nearest city.";
            return Err(ToolError::new(format!("No place named \"{name}\" was found. {advice}")));
        };

        // The provider's range may follow either calendar, so stay inside both.
        let zone = place.timezone.as_deref().and_then(|name| TimeZone::get(name).ok()).unwrap_or(TimeZone::UTC);
        let horizon = today.min(zone.to_datetime(call.now).date()) + (FORECAST_DAYS - 1).days();
        let forecast = if start <= horizon { self.0.forecast(place, start, end.min(horizon)).await? } else { vec![] };

        // The forecast's last day is often blank, so the rest starts where its readings stop.
        let rest = forecast.iter().map(|day| day.date.saturating_add(1.day())).fold(start, Date::max);
        let (mut typical, mut note) = (None, None);
        if rest <= end {
            match typical::look_up(&self.0, place, (rest, end), today).await {
                Ok(found) => {
                    let years: Vec<_> = found.years.iter().map(i16::to_string).collect();
                    let basis = format!("Typical weather is the average around these dates in {}.", years.join(", "));
                    (typical, note) = (Some(found), Some(format!("There is no forecast yet from {rest} on. {basis}")));
                }
                Err(error) if forecast.is_empty() => return Err(error),
                Err(error) => note = Some(format!("There is no forecast or typical weather from {rest} on. {error}")),
            }
        }
        Ok(Weather {
            place: place.full_name(),
            other_matches: others.iter().filter(|other| other.name == place.name).map(Place::full_name).collect(),
            forecast: forecast.into_iter().map(Day::from).collect(),
            typical,
            note,
            source: SOURCE,
        })
    }
}

impl Input {
    fn check(&self, today: Date) -> Result<(), ToolError> {
        let (start, end) = (self.start_date, self.end_date);
        ToolError::unless(!self.place.trim().is_empty(), "`place` is blank. Name a town or city.")?;
        // Yesterday in UTC is still today in the Americas.
        let is_in_range = (today - 1.day()..=today + YEARS_AHEAD_MAX.years()).contains(&start);
        let range = format!("`start_date` must be from today ({today}) to {YEARS_AHEAD_MAX} years ahead.");
        ToolError::unless(is_in_range, range)?;
        ToolError::unless(start <= end, "`end_date` is before `start_date`. Correct the dates.")?;
        let length = format!("One call covers at most {DAYS_MAX} days. Split the dates over several calls.");
        ToolError::unless(end < start + DAYS_MAX.days(), length)
    }
}

impl From<Reading> for Day {
    fn from(reading: Reading) -> Self {
        let Reading { date, code, high_c, low_c, precipitation_mm, precipitation_percent, wind_kmh } = reading;
        Self {
            date,
            summary: code.and_then(describe),
            high_c,
            low_c,
            precipitation_mm,
            precipitation_percent,
            wind_kmh,
        }
    }
}

/// Puts a WMO weather code into words.
fn describe(code: u8) -> Option<&'static str> {
    Some(match code {
        0 => "clear",
        1 => "mainly clear",
        2 => "partly cloudy",
        3 => "overcast",
        45 | 48 => "fog",
        51 | 53 | 55 => "drizzle",
        56 | 57 => "freezing drizzle",
        61 => "light rain",
        63 => "rain",
        65 => "heavy rain",
        66 | 67 => "freezing rain",
        71 | 77 => "light snow",
        73 => "snow",
        75 => "heavy snow",
        80..=82 => "showers",
        85 | 86 => "snow showers",
        95 | 96 | 99 => "thunderstorm",
        _ => return None,
    })
}
