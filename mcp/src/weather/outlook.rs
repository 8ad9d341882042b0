//! The weather at a point over some days: a forecast as far as there is one, and typical weather beyond it.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use super::typical::{self, Typical};
use crate::geo::Point;
use crate::kit::ToolError;
use crate::open_meteo::{OpenMeteo, Reading};

/// Counting today.
const FORECAST_DAYS: i32 = 16;

#[derive(Serialize)]
pub(crate) struct Outlook {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forecast: Vec<Day>,
    pub typical: Option<Typical>,
    note: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Day {
    pub date: Date,
    pub summary: Option<&'static str>,
    pub high_c: f64,
    pub low_c: Option<f64>,
    precipitation_mm: Option<f64>,
    pub precipitation_percent: Option<u8>,
    wind_kmh: Option<f64>,
}

pub(crate) async fn outlook(
    source: &OpenMeteo,
    (point, zone): (Point, &TimeZone),
    (start, end): (Date, Date),
    now: Timestamp,
) -> Result<Outlook, ToolError> {
    let today = TimeZone::UTC.to_datetime(now).date();
    // The provider's range may follow either calendar, so stay inside both.
    let horizon = today.min(zone.to_datetime(now).date()) + (FORECAST_DAYS - 1).days();
    let forecast = if start <= horizon { source.forecast(point, start, end.min(horizon)).await? } else { vec![] };

    // The forecast's last day is often blank, so the rest starts where its readings stop.
    let rest = forecast.iter().map(|day| day.date.saturating_add(1.day())).fold(start, Date::max);
    let (mut typical, mut note) = (None, None);
    if rest <= end {
        match typical::look_up(source, point, (rest, end), today).await {
            Ok(found) => {
                let years: Vec<_> = found.years.iter().map(i16::to_string).collect();
                let basis = format!("Typical weather is the average around these dates in {}.", years.join(", "));
                (typical, note) = (Some(found), Some(format!("There is no forecast yet from {rest} on. {basis}")));
            }
            Err(error) if forecast.is_empty() => return Err(error),
            Err(error) => note = Some(format!("There is no forecast or typical weather from {rest} on. {error}")),
        }
    }
    Ok(Outlook { forecast: forecast.into_iter().map(Day::from).collect(), typical, note })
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
