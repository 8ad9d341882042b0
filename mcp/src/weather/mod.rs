//! The `weather` server: a forecast where there is one, and typical weather, labelled as such, beyond it.

mod outlook;
#[cfg(test)]
mod tests;
mod typical;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::outlook::{Outlook, outlook};
use crate::ServeError;
use crate::kit::schema::{IsoDate, Line};
use crate::kit::{Call, Server, Settings, Tool, ToolError, looks_up};
use crate::open_meteo::{CREDIT, Found, OpenMeteo};

const DAYS_MAX: i32 = 31;
const YEARS_AHEAD_MAX: i32 = 5;

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    Ok(Server::new("weather", settings)?.with(GetWeather(OpenMeteo::new(settings)?)))
}

struct GetWeather(OpenMeteo);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// A town in any script, with its country if the name is shared. Example: "Lisbon" or "London, Canada".
    #[schemars(with = "Line")]
    place: String,
    /// The first day, today or later. Example: "2027-05-10".
    #[schemars(with = "IsoDate")]
    start_date: Date,
    /// The last day; the same as start_date for one day. Example: "2027-05-14".
    #[schemars(with = "IsoDate")]
    end_date: Date,
}

#[derive(Serialize)]
struct Weather {
    place: String,
    ambiguous: Option<String>,
    #[serde(flatten)]
    outlook: Outlook,
    source: &'static str,
}

impl Tool for GetWeather {
    const NAME: &str = "get_weather";
    const DESCRIPTION: &str = "Gets the weather at a place for up to 31 days. Returns days within the next 16 one by \
        one in `forecast`, and later days as one summary in `typical`, an average of past years: never present that \
        as a forecast. `ambiguous` says when other places have the same name. Units are °C, mm and km/h. Past dates \
        are not covered.";
    type Input = Input;
    type Output = Weather;

    fn annotations() -> ToolAnnotations {
        looks_up("Get the weather")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Weather, ToolError> {
        input.check(call.today())?;
        let found = self.0.find(&input.place).await?;
        let Found { place, .. } = &found;
        let zone = place.zone().unwrap_or(TimeZone::UTC);
        let outlook = outlook(&self.0, (place.point, &zone), (input.start_date, input.end_date), call.now).await?;
        Ok(Weather { place: place.full_name(), ambiguous: found.ambiguity(), outlook, source: CREDIT })
    }
}

impl Input {
    fn check(&self, today: Date) -> Result<(), ToolError> {
        let (start, end) = (self.start_date, self.end_date);
        // Yesterday in UTC is still today in the Americas.
        let is_in_range = (today - 1.day()..=today + YEARS_AHEAD_MAX.years()).contains(&start);
        let range = format!("`start_date` must be from today ({today}) to {YEARS_AHEAD_MAX} years ahead.");
        ToolError::unless(is_in_range, range)?;
        ToolError::unless(start <= end, "`end_date` is before `start_date`. Correct the dates.")?;
        let length = format!("One call covers at most {DAYS_MAX} days. Split the dates over several calls.");
        ToolError::unless(end < start + DAYS_MAX.days(), length)
    }
}
