//! `get_weather`, through rmcp's client, against the simulated Open-Meteo.

use std::collections::HashMap;

use axum::extract::Query;
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::civil::date;
use serde_json::{Value, from_value, json};

use super::typical::windows;
use crate::kit::Settings;
use crate::open_meteo::{OpenMeteo, Places, Series};
use crate::tests::{Client, TODAY, recording, stand_in};

const TOOL: &str = "get_weather";

async fn start() -> (caravan_sim::OpenMeteo, Client) {
    let sim = caravan_sim::OpenMeteo::start_on(TODAY).await.unwrap();
    let client = Client::of("weather", &[("OPEN_METEO_BASE_URL", sim.url()), ("OPEN_METEO_API_KEY", "")]).await;
    (sim, client)
}

fn ask(place: &str, start: &str, end: &str) -> Value {
    json!({"place": place, "start_date": start, "end_date": end})
}

fn dates(weather: &Value) -> Vec<&str> {
    weather["forecast"].as_array().unwrap().iter().map(|day| day["date"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn near_dates_get_a_forecast_for_each_day() {
    let (_sim, client) = start().await;
    let weather = client.output(TOOL, ask("Lisbon", "2027-01-02", "2027-01-04")).await;
    assert_eq!(weather["place"], "Lisbon, Portugal");
    assert_eq!(dates(&weather), ["2027-01-02", "2027-01-03", "2027-01-04"]);
    assert!(weather["forecast"][0]["summary"].is_string());
    assert_eq!((weather.get("typical"), weather.get("note")), (None, None));
}

#[tokio::test]
async fn far_dates_get_typical_weather_and_say_so() {
    let (_sim, client) = start().await;
    let weather = client.output(TOOL, ask("Lisbon", "2027-07-10", "2027-07-14")).await;
    assert_eq!(weather.get("forecast"), None);
    assert_eq!(weather["typical"]["years"], json!([2022, 2023, 2024, 2025, 2026]));
    assert!((26.0..30.0).contains(&weather["typical"]["high_c"].as_f64().unwrap()), "{weather}");
    assert!(weather["note"].as_str().unwrap().starts_with("There is no forecast yet from 2027-07-10 on."));
}

#[tokio::test]
async fn a_stay_across_the_forecasts_blank_last_day_has_no_gap() {
    let (_sim, client) = start().await;
    let weather = client.output(TOOL, ask("Rome", "2027-01-15", "2027-01-20")).await;
    assert_eq!(dates(&weather), ["2027-01-15", "2027-01-16"]);
    assert_eq!([&weather["typical"]["start_date"], &weather["typical"]["end_date"]], ["2027-01-17", "2027-01-20"]);
}

#[test]
fn only_years_that_the_archive_holds_are_asked_for() {
    let new_year = windows(date(2027, 12, 28), date(2028, 1, 3), TODAY);
    assert_eq!(new_year[0], (2025, date(2025, 12, 25), date(2026, 1, 6)));
    let leap_day = windows(date(2028, 2, 29), date(2028, 2, 29), TODAY);
    assert_eq!((leap_day.len(), leap_day[0]), (5, (2026, date(2026, 2, 25), date(2026, 3, 3))));
}

#[tokio::test]
async fn a_shared_name_lists_the_other_places() {
    let (_sim, client) = start().await;
    let london = client.output(TOOL, ask("London", "2027-01-03", "2027-01-03")).await;
    assert_eq!(london["ambiguous"], "The name is ambiguous. If one of these was meant, ask again: London, Canada.");
    let other = client.output(TOOL, ask("London, Canada", "2027-01-03", "2027-01-03")).await;
    assert_eq!((&other["place"], other.get("ambiguous")), (&json!("London, Canada"), None));
    assert_eq!(client.output(TOOL, ask("Киото", "2027-01-03", "2027-01-03")).await["place"], "Киото, Japan");
}

#[tokio::test]
async fn bad_input_says_what_to_change() {
    let (_sim, client) = start().await;
    for (input, part) in [
        (ask("Atlantis", "2027-01-03", "2027-01-03"), "No place named \"Atlantis\""),
        (ask(" ", "2027-01-03", "2027-01-03"), "`place` does not match"),
        (ask("Rome", "2026-05-10", "2026-05-14"), "today (2027-01-02)"),
        (ask("Rome", "2099-12-31", "2099-12-31"), "5 years ahead"),
        (ask("Rome", "2027-05-14", "2027-05-10"), "`end_date` is before"),
        (ask("Rome", "2027-05-01", "2027-06-01"), "at most 31 days"),
        (ask("Rome", "10 May", "14 May"), "do not fit the schema"),
    ] {
        let message = client.failure(TOOL, input).await;
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test]
async fn a_plan_without_the_archive_still_gets_its_forecast() {
    let refuse = async |Query(query): Query<HashMap<String, String>>| {
        (StatusCode::FORBIDDEN, Json(json!({"error": true, "reason": format!("{} lacks this API", query["apikey"])})))
    };
    let places = json!({"results": [{"name": "Rome", "latitude": 41.9, "longitude": 12.5}]});
    let forecast = json!({"daily": {"time": ["2027-01-16"], "temperature_2m_max": [12.5]}});
    let router = Router::new()
        .route("/v1/search", get(Json(places)))
        .route("/v1/forecast", get(Json(forecast)))
        .route("/v1/archive", get(refuse));
    let client =
        Client::of("weather", &[("OPEN_METEO_BASE_URL", &stand_in(router)), ("OPEN_METEO_API_KEY", "s3cret")]).await;

    let weather = client.output(TOOL, ask("Rome", "2027-01-16", "2027-01-20")).await;
    assert_eq!(dates(&weather), ["2027-01-16"]);
    assert!(weather["note"].as_str().unwrap().starts_with("There is no forecast or typical weather from 2027-01-17"));
    let message = client.failure(TOOL, ask("Rome", "2027-05-10", "2027-05-14")).await;
    assert!(message.contains("[key] lacks this API") && message.contains("OPEN_METEO_API_KEY"), "{message}");
}

#[test]
fn a_key_selects_the_paid_hosts() {
    let url = |key| OpenMeteo::new(&Settings::of(&[("OPEN_METEO_API_KEY", key)])).unwrap().url("api", "forecast");
    assert_eq!(url(""), "https://api.open-meteo.com/v1/forecast");
    assert_eq!(url("key"), "https://customer-api.open-meteo.com/v1/forecast");
}

#[test]
#[ignore = "needs CARAVAN_RECORDINGS"]
fn recorded_replies_parse() {
    let places = |file: &str| {
        let found: Places = from_value(recording(&format!("open-meteo/geocoding_{file}.json"))).unwrap();
        found.results.iter().map(|place| place.full_name()).collect::<Vec<_>>()
    };
    assert_eq!(places("paris"), ["Paris, Île-de-France, France", "Paris, Texas, United States"]);
    assert_eq!(places("missing_fields"), ["Antarctica", "Île MacMurdo", "Atlantic Point, Maine, United States"]);
    assert!(places("empty").is_empty());

    for (file, days, first_high) in [
        ("forecast_16_days", 1, Some(18.3)),
        ("archive_daily_2023", 11, Some(26.4)),
        ("climate", 3, Some(27.0)),
        ("historical_weather", 0, None),
    ] {
        let readings = from_value::<Series>(recording(&format!("open-meteo/{file}.json"))).unwrap().readings();
        assert_eq!((readings.len(), readings.first().map(|day| day.high_c)), (days, first_high), "{file}");
    }
    let hourly = from_value::<Series>(recording("open-meteo/forecast_hourly_2023.json")).unwrap();
    assert!(hourly.readings().is_empty());
}
