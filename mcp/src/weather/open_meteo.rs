//! The client of Open-Meteo's geocoding, forecast and archive APIs.

use jiff::civil::Date;
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::ServeError;
use crate::kit::{Provider, Refusal, Settings, ToolError};

/// The free tier refuses a client that has more than five requests waiting.
const FREE_REQUESTS_MAX: usize = 4;
const PAID_REQUESTS_MAX: usize = 64;
const ARCHIVE_VARIABLES: &str = "temperature_2m_max,temperature_2m_min,precipitation_sum";
const FORECAST_VARIABLES: &str = "weather_code,temperature_2m_max,temperature_2m_min,precipitation_sum,\
    precipitation_probability_max,wind_speed_10m_max";

pub(super) struct OpenMeteo {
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
    fn reason(self) -> String {
        self.reason
    }
}

#[derive(Deserialize)]
pub(super) struct Places {
    /// Absent when nothing matches.
    #[serde(default)]
    pub results: Vec<Place>,
}

#[derive(Deserialize)]
pub(super) struct Place {
    pub name: String,
    latitude: f64,
    longitude: f64,
    pub timezone: Option<String>,
    admin1: Option<String>,
    country: Option<String>,
}

impl Place {
    /// Such as `Paris, Texas, United States`.
    pub(super) fn full_name(&self) -> String {
        let mut parts: Vec<_> = [Some(&*self.name), self.admin1.as_deref(), self.country.as_deref()].into();
        parts.dedup();
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

#[derive(Deserialize)]
pub(super) struct Series {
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

pub(super) struct Reading {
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
    pub(super) fn readings(&self) -> Vec<Reading> {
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
    pub(super) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let provider = Provider::new::<Problem>("Open-Meteo", "OPEN_METEO_API_KEY", settings)?;
        let in_flight = Semaphore::new(if provider.key().is_some() { PAID_REQUESTS_MAX } else { FREE_REQUESTS_MAX });
        Ok(Self { provider, base_url: settings.base_url("OPEN_METEO_BASE_URL")?, in_flight })
    }

    /// Best match first.
    pub(super) async fn places(&self, name: &str) -> Result<Vec<Place>, ToolError> {
        let places: Places = self.get("geocoding-api", "search", &[("name", name), ("count", "5")]).await?;
        Ok(places.results)
    }

    pub(super) async fn forecast(&self, place: &Place, start: Date, end: Date) -> Result<Vec<Reading>, ToolError> {
        self.daily("api", "forecast", FORECAST_VARIABLES, place, (start, end)).await
    }

    pub(super) async fn archive(&self, place: &Place, start: Date, end: Date) -> Result<Vec<Reading>, ToolError> {
        self.daily("archive-api", "archive", ARCHIVE_VARIABLES, place, (start, end)).await
    }

    async fn daily(
        &self,
        host: &str,
        api: &str,
        variables: &str,
        place: &Place,
        (start, end): (Date, Date),
    ) -> Result<Vec<Reading>, ToolError> {
        let query = [
            ("latitude", &*place.latitude.to_string()),
            ("longitude", &place.longitude.to_string()),
            ("start_date", &start.to_string()),
            ("end_date", &end.to_string()),
            ("daily", variables),
            ("timezone", "auto"),
        ];
        Ok(self.get::<Series>(host, api, &query).await?.readings())
    }

    async fn get<T: DeserializeOwned>(&self, host: &str, api: &str, query: &[(&str, &str)]) -> Result<T, ToolError> {
        let request = self.provider.request(Method::GET, &self.url(host, api)).query(query);
        let request = request.query(&[("apikey", self.provider.key())]);
        // The semaphore is never closed.
        let _permit = self.in_flight.acquire().await;
        self.provider.send(request).await
    }

    pub(super) fn url(&self, host: &str, api: &str) -> String {
        match (&self.base_url, self.provider.key()) {
            (Some(base_url), _) => format!("{base_url}/v1/{api}"),
            (None, Some(_)) => format!("https://customer-{host}.open-meteo.com/v1/{api}"),
            (None, None) => format!("https://{host}.open-meteo.com/v1/{api}"),
        }
    }
}
