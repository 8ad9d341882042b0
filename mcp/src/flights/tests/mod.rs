//! The `flights` server, through rmcp's client, against the simulated providers.

mod amadeus;
pub(crate) mod booking;
mod recordings;
mod search;

use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::tests::{Client, Providers, stand_in};

const SEARCH: &str = "search_flights";

async fn start() -> (Providers, Client) {
    let providers = Providers::start().await;
    let client = providers.client("flights", &[]).await;
    (providers, client)
}

/// A client of a provider that a test has written.
async fn at(url: &str) -> Client {
    let variables = [("DUFFEL_BASE_URL", url), ("DUFFEL_API_KEY", "duffel_test_key"), ("OPEN_METEO_BASE_URL", url)];
    Client::of("flights", &variables).await
}

/// A client of a Duffel that has these offers for any search.
async fn offering(offers: Value) -> Client {
    let router = Router::new()
        .route("/air/offer_requests", post(Json(json!({"data": {"id": "orq_1"}}))))
        .route("/air/offers", get(Json(json!({"data": offers}))));
    at(&stand_in(router)).await
}

fn route(origin: &str, destination: &str) -> Value {
    json!({"origin": origin, "destination": destination, "departure_date": "2027-05-10"})
}
