//! The client of Open-Meteo's geocoding, forecast and archive APIs.

use std::time::Duration;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::ServeError;
use crate::geo::Point;
use crate::kit::{Provider, Refusal, Settings, ToolError};

/// The free tier refuses a client that has more than five requests waiting.
const FREE_REQUESTS_MAX: usize = 4;
const PAID_REQUESTS_MAX: usize = 64;
const FORECAST_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// For places and past weather.
const FACT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const NAMESAKES_MAX: usize = 4;
/// The data's licence asks for this credit.
pub(crate) const CREDIT: &str = "Weather data by Open-Meteo.com";
const KEY: &str = "OPEN_METEO_API_KEY";
const ARCHIVE_VARIABLES: &str = "temperature_2m_max,temperature_2m_min,precipitation_sum";
const FORECAST_VARIABLES: &str = "weather_code,temperature_2m_max,temperature_2m_min,precipitation_sum,\
    precipitation_probability_max,wind_speed_10m_max";

pub(crate) struct OpenMeteo {
    provider: Provider,
    /// Replaces every host.
    base_url: Option<String>,
    in_flight: Semaphore,
}

#[derive(Deserialize)]
struct Problem {
    reason: String,
}

impl Refusal for Problem {
    fn explain(self) -> (Vec<String>, String) {
        (Vec::new(), self.reason)
    }
}

#[derive(Deserialize)]
pub(crate) struct Places {
    /// Absent when nothing matches.
    #[serde(default)]
    pub results: Vec<Place>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Place {
    pub name: String,
    #[serde(flatten)]
    pub point: Point,
    pub timezone: Option<String>,
    pub population: Option<u64>,
    admin1: Option<String>,
    country: Option<String>,
}

impl Place {
    pub(crate) fn zone(&self) -> Option<TimeZone> {
        TimeZone::get(self.timezone.as_ref()?).ok()
    }

    /// Such as `Paris, Texas, United States`.
    pub(crate) fn full_name(&self) -> String {
        let mut parts: Vec<_> = [Some(&*self.name), self.admin1.as_deref(), self.country.as_deref()].into();
        parts.dedup();
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// The best match for a name.
pub(crate) struct Found {
    pub place: Place,
    /// Other places of the same name.
    namesakes: Vec<String>,
}

impl Found {
    pub(crate) fn ambiguity(&self) -> Option<String> {
        let others = self.namesakes.join("; ");
        (!others.is_empty()).then(|| format!("The name is ambiguous. If one of these was meant, ask again: {others}."))
    }
}

#[derive(Deserialize)]
pub(crate) struct Series {
    #[serde(default)]
    daily: Columns,
}

/// Parallel arrays, any of which may be missing or hold nulls.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Columns {
    time: Vec<Date>,
    weather_code: Vec<Option<f64>>,
    temperature_2m_max: Vec<Option<f64>>,
    temperature_2m_min: Vec<Option<f64>>,
    precipitation_sum: Vec<Option<f64>>,
    precipitation_probability_max: Vec<Option<f64>>,
    wind_speed_10m_max: Vec<Option<f64>>,
}

pub(crate) struct Reading {
    pub date: Date,
    pub code: Option<u8>,
    pub high_c: f64,
    pub low_c: Option<f64>,
    pub precipitation_mm: Option<f64>,
    pub precipitation_percent: Option<u8>,
    pub wind_kmh: Option<f64>,
}

impl Series {
    /// The days that have at least a high.
    pub(crate) fn readings(&self) -> Vec<Reading> {
        let daily = &self.daily;
        let reading = |(index, date): (usize, &Date)| {
            let at = |column: &[Option<f64>]| column.get(index).copied().flatten();
            Some(Reading {
                date: *date,
                code: at(&daily.weather_code).map(|code| code as u8),
                high_c: at(&daily.temperature_2m_max)?,
                low_c: at(&daily.temperature_2m_min),
                precipitation_mm: at(&daily.precipitation_sum),
                precipitation_percent: at(&daily.precipitation_probability_max).map(|percent| percent as u8),
                wind_kmh: at(&daily.wind_speed_10m_max),
            })
        };
        daily.time.iter().enumerate().filter_map(reading).collect()
    }
}

impl OpenMeteo {
    pub(crate) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let provider = Provider::new::<Problem>("Open-Meteo", KEY, settings.secret(KEY)?)?;
        let in_flight = Semaphore::new(if provider.key().is_some() { PAID_REQUESTS_MAX } else { FREE_REQUESTS_MAX });
        Ok(Self { provider, base_url: settings.base_url("OPEN_METEO_BASE_URL")?, in_flight })
    }

    /// Best match first.
    pub(crate) async fn places(&self, name: &str) -> Result<Vec<Place>, ToolError> {
        let query = [("name", name.trim()), ("count", "10"), ("language", language_of(name))];
        Ok(self.get::<Places>("geocoding-api", "search", &query, FACT_LIFETIME).await?.results)
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Found, ToolError> {
        let mut places = self.places(name).await?.into_iter();
        let advice = "Try its English name alone, or the nearest city.";
        let place =
            places.next().ok_or_else(|| ToolError::new(format!("No place named \"{name}\" was found. {advice}")))?;
        let namesakes = places.filter(|other| other.name == place.name).map(|other| other.full_name());
        Ok(Found { namesakes: namesakes.take(NAMESAKES_MAX).collect(), place })
    }

    /// The IANA name of the zone at a point.
    pub(crate) async fn zone_at(&self, point: Point) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Zone {
            timezone: String,
        }
        Ok(self.at::<Zone>("api", "forecast", point, &[], FACT_LIFETIME).await?.timezone)
    }

    pub(crate) async fn forecast(&self, point: Point, start: Date, end: Date) -> Result<Vec<Reading>, ToolError> {
        let query =
            [("start_date", &*start.to_string()), ("end_date", &end.to_string()), ("daily", FORECAST_VARIABLES)];
        Ok(self.at::<Series>("api", "forecast", point, &query, FORECAST_LIFETIME).await?.readings())
    }

    pub(crate) async fn archive(&self, point: Point, start: Date, end: Date) -> Result<Vec<Reading>, ToolError> {
        let query = [("start_date", &*start.to_string()), ("end_date", &end.to_string()), ("daily", ARCHIVE_VARIABLES)];
        Ok(self.at::<Series>("archive-api", "archive", point, &query, FACT_LIFETIME).await?.readings())
    }

    async fn at<T: DeserializeOwned>(
        &self,
        host: &str,
        api: &str,
        point: Point,
        query: &[(&str, &str)],
        lifetime: Duration,
    ) -> Result<T, ToolError> {
        let (latitude, longitude) = (point.latitude.to_string(), point.longitude.to_string());
        let place = [("latitude", &*latitude), ("longitude", &longitude), ("timezone", "auto")];
        self.get(host, api, &[&place, query].concat(), lifetime).await
    }

    async fn get<T: DeserializeOwned>(
        &self,
        host: &str,
        api: &str,
        query: &[(&str, &str)],
        lifetime: Duration,
    ) -> Result<T, ToolError> {
        let request = self.provider.request(Method::GET, &self.url(host, api)).query(query);
        let request = request.query(&[("apikey", self.provider.key())]);
        // The semaphore is never closed.
        let _permit = self.in_flight.acquire().await;
        Ok(self.provider.cached(request, lifetime).await?)
    }

    pub(crate) fn url(&self, host: &str, api: &str) -> String {
        match (&self.base_url, self.provider.key()) {
            (Some(base_url), _) => format!("{base_url}/v1/{api}"),
            (None, Some(_)) => format!("https://customer-{host}.open-meteo.com/v1/{api}"),
            (None, None) => format!("https://{host}.open-meteo.com/v1/{api}"),
        }
    }
}

/// The geocoder matches names in the language that it is asked for, so that is taken from the name's script.
fn language_of(name: &str) -> &'static str {
    use whatlang::Script;
    match whatlang::detect_script(name) {
        Some(Script::Cyrillic) if name.contains(['і', 'ї', 'є', 'ґ', 'І', 'Ї', 'Є']) => "uk",
        Some(Script::Cyrillic) => "ru",
        Some(Script::Greek) => "el",
        Some(Script::Arabic) => "ar",
        Some(Script::Hebrew) => "he",
        Some(Script::Armenian) => "hy",
        Some(Script::Georgian) => "ka",
        Some(Script::Devanagari) => "hi",
        Some(Script::Bengali) => "bn",
        Some(Script::Tamil) => "ta",
        Some(Script::Thai) => "th",
        Some(Script::Hangul) => "ko",
        Some(Script::Hiragana | Script::Katakana) => "ja",
        Some(Script::Mandarin) => "zh",
        _ => "en",
    }
}
