//! Open-Meteo's geocoding, forecast and archive APIs, on one host, with invented but seasonal weather.

use std::f64::consts::TAU;
use std::io;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use jiff::civil::{Date, date};
use jiff::{Timestamp, ToSpan};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::server::Server;
use crate::world::{Calendar, City, Spot, roll};

/// A running Open-Meteo. It stops when dropped.
pub struct OpenMeteo {
    server: Server,
}

impl OpenMeteo {
    pub async fn start() -> io::Result<Self> {
        Self::with(Calendar(None)).await
    }

    /// Starts with the date fixed.
    pub async fn start_on(today: Date) -> io::Result<Self> {
        Self::with(Calendar(Some(today))).await
    }

    /// The value for `OPEN_METEO_BASE_URL`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    async fn with(calendar: Calendar) -> io::Result<Self> {
        let router = Router::new()
            .route("/v1/search", get(geocode))
            .route("/v1/forecast", get(|calendar, query| weather(Source::Forecast, calendar, query)))
            .route("/v1/archive", get(|calendar, query| weather(Source::Archive, calendar, query)))
            .with_state(calendar);
        Ok(Self { server: Server::start(router, CancellationToken::new()).await? })
    }
}

struct BadRequest(String);

impl From<QueryRejection> for BadRequest {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.body_text())
    }
}

impl IntoResponse for BadRequest {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, Json(json!({"error": true, "reason": self.0}))).into_response()
    }
}

#[derive(Deserialize)]
struct PlaceQuery {
    name: String,
    count: Option<usize>,
    language: Option<String>,
}

async fn geocode(query: Result<Query<PlaceQuery>, QueryRejection>) -> Result<Json<Value>, BadRequest> {
    let Query(query) = query?;
    let wanted = query.name.to_lowercase();
    let (name, country) = wanted.split_once(',').unwrap_or((&wanted, ""));
    let (name, country) = (name.trim(), country.trim());
    // A name is matched, and given, in the language that was asked for.
    let named = |spot: Spot| if query.language.as_deref() == Some("ru") { spot.russian } else { spot.name };
    let results: Vec<_> = Spot::all()
        .filter(|spot| name.chars().count() >= 3 && named(*spot).to_lowercase().starts_with(name))
        .map(|spot| (spot, City::nearest(spot.latitude, spot.longitude)))
        .filter(|(_, city)| {
            city.country.to_lowercase().starts_with(country) || city.country_code.eq_ignore_ascii_case(country)
        })
        .take(query.count.unwrap_or(10))
        .map(|(spot, city)| {
            json!({
                "name": named(spot), "latitude": spot.latitude, "longitude": spot.longitude,
                "country_code": city.country_code, "country": city.country, "timezone": city.time_zone,
                "population": spot.is_town.then_some(500_000),
            })
        })
        .collect();
    let mut body = json!({"generationtime_ms": 0.1});
    // With no match the real API leaves the key out.
    if !results.is_empty() {
        body["results"] = results.into();
    }
    Ok(Json(body))
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Forecast,
    Archive,
}

#[derive(Deserialize)]
struct WeatherQuery {
    latitude: f64,
    longitude: f64,
    start_date: Date,
    end_date: Date,
    daily: String,
}

async fn weather(
    source: Source,
    State(calendar): State<Calendar>,
    query: Result<Query<WeatherQuery>, QueryRejection>,
) -> Result<Json<Value>, BadRequest> {
    let Query(query) = query?;
    let today = calendar.today();
    // The real series end in nulls: the forecast's sixteenth day, and the days that the archive lags by.
    let (first, last, last_known) = match source {
        Source::Forecast => (today - 92.days(), today + 15.days(), today + 14.days()),
        Source::Archive => (date(1940, 1, 1), today, today - 5.days()),
    };
    for (name, day) in [("start_date", query.start_date), ("end_date", query.end_date)] {
        if !(first..=last).contains(&day) {
            return Err(BadRequest(format!("Parameter '{name}' is out of allowed range from {first} to {last}")));
        }
    }
    if query.end_date < query.start_date {
        return Err(BadRequest("End-date must be larger or equals than start-date".to_owned()));
    }
    if query.latitude.abs() > 90.0 || query.longitude.abs() > 180.0 {
        return Err(BadRequest("Latitude must be within ±90° and longitude within ±180°".to_owned()));
    }
    let city = City::nearest(query.latitude, query.longitude);

    let dates: Vec<_> = query.start_date.series(1.day()).take_while(|day| *day <= query.end_date).collect();
    let (mut units, mut daily) = (json!({"time": "iso8601"}), json!({"time": dates}));
    for variable in query.daily.split(',') {
        let (unit, read): (_, fn(Day) -> Value) = match variable {
            "weather_code" => ("wmo code", |day| day.code.into()),
            "temperature_2m_max" => ("°C", |day| day.high.into()),
            "temperature_2m_min" => ("°C", |day| day.low.into()),
            "precipitation_sum" => ("mm", |day| day.precipitation.into()),
            "wind_speed_10m_max" => ("km/h", |day| day.wind.into()),
            "precipitation_probability_max" if source == Source::Forecast => ("%", |day| day.chance.into()),
            _ => return Err(BadRequest(format!("Cannot initialize daily variable from invalid value {variable}"))),
        };
        units[variable] = unit.into();
        daily[variable] = dates.iter().map(|day| (*day <= last_known).then(|| read(Day::of(city, *day)))).collect();
    }
    Ok(Json(json!({
        "latitude": city.latitude, "longitude": city.longitude, "timezone": city.time_zone,
        "utc_offset_seconds": city.zone().to_offset(Timestamp::now()).seconds(),
        "daily_units": units, "daily": daily,
    })))
}

struct Day {
    code: u8,
    high: f64,
    low: f64,
    precipitation: f64,
    chance: u32,
    wind: f64,
}

impl Day {
    fn of(city: &City, day: Date) -> Self {
        let dice = |what: &str, sides| roll((city.code, day.year(), day.day_of_year(), what), sides);
        let tenths = |value: f64| (value * 10.0).round() / 10.0;
        let (january, july) = (f64::from(city.highs.0), f64::from(city.highs.1));
        let towards_july = (1.0 - (f64::from(day.day_of_year() - 15) / 365.0 * TAU).cos()) / 2.0;
        let high = january + (july - january) * towards_july + f64::from(dice("high", 60)) / 10.0 - 3.0;
        let chance = dice("chance", 100);
        let (code, precipitation) = match chance {
            0..70 => ((chance / 18) as u8, 0.0),
            _ => (if high < 2.0 { 71 } else { 61 }, 1.0 + f64::from(dice("rain", 80)) / 10.0),
        };
        Self {
            code,
            high: tenths(high),
            low: tenths(high - 6.0 - f64::from(dice("low", 30)) / 10.0),
            precipitation: tenths(precipitation),
            chance,
            wind: f64::from(5 + dice("wind", 25)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn get(path: &str) -> (u16, Value) {
        let sim = OpenMeteo::start_on(date(2027, 1, 2)).await.unwrap();
        let client = caravan_chassis::http_client::builder().build().unwrap();
        let response = client.get(format!("{}{path}", sim.url())).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    #[tokio::test]
    async fn the_forecast_ends_on_day_sixteen_with_a_null() {
        let path = "/v1/forecast?latitude=38.7&longitude=-9.1&daily=temperature_2m_max&start_date=2027-01-16";
        let (_, body) = get(&format!("{path}&end_date=2027-01-17")).await;
        let highs = &body["daily"]["temperature_2m_max"];
        assert!((12.0..=18.0).contains(&highs[0].as_f64().unwrap()) && highs[1].is_null(), "{highs}");

        let reason = "Parameter 'end_date' is out of allowed range from 2026-10-02 to 2027-01-17";
        assert_eq!(get(&format!("{path}&end_date=2027-01-18")).await, (400, json!({"error": true, "reason": reason})));
    }

    #[tokio::test]
    async fn geocoding_narrows_by_country_and_omits_an_empty_list() {
        assert_eq!(get("/v1/search?name=London,%20Canada").await.1["results"][0]["timezone"], "America/Toronto");
        assert_eq!(get("/v1/search?name=Atlantis").await.1.get("results"), None);
    }
}
