//! `search_flights` on a stand-in for Amadeus.

use axum::extract::Query;
use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{SEARCH, route};
use crate::tests::{Client, assert_has, stand_in, with};

async fn token(form: String) -> Json<Value> {
    assert_eq!(form, "grant_type=client_credentials&client_id=an-id&client_secret=a%26secret");
    Json(json!({"access_token": "granted"}))
}

async fn locations(Query(query): Query<Value>) -> Json<Value> {
    let (code, city, latitude) =
        if query["keyword"] == "LHR" { ("LHR", "LONDON", 51.5) } else { ("MAD", "MADRID", 40.5) };
    let address = json!({"cityName": city, "countryCode": "ES"});
    let point = json!({"latitude": latitude, "longitude": 0});
    Json(json!({"data": [{"subType": "AIRPORT", "iataCode": code, "address": address, "geoCode": point}]}))
}

async fn zone(Query(query): Query<Value>) -> Json<Value> {
    Json(json!({"timezone": if query["latitude"] == "51.5" { "Europe/London" } else { "Europe/Madrid" }}))
}

async fn offers(headers: HeaderMap, Json(search): Json<Value>) -> Json<Value> {
    assert_eq!(headers["authorization"], "Bearer granted");
    assert_eq!(search["originDestinations"][0]["destinationLocationCode"], "MAD");
    assert_eq!(search["travelers"][1], json!({"id": "2", "travelerType": "CHILD"}));
    let segment = json!({
        "id": "1", "carrierCode": "AC", "number": "12",
        "departure": {"iataCode": "LHR", "at": "2027-05-10T08:00:00"},
        "arrival": {"iataCode": "MAD", "at": "2027-05-10T11:30:00"},
    });
    let offer = json!({
        "id": "1", "itineraries": [{"duration": "PT2H30M", "segments": [segment]}], "validatingAirlineCodes": ["AC"],
        "price": {"currency": "EUR", "grandTotal": "210.40"},
        "travelerPricings": [{"fareDetailsBySegment": [{"segmentId": "1", "includedCheckedBags": {"weight": 23}}]}],
    });
    Json(json!({"data": [offer], "dictionaries": {"carriers": {"AC": "ACME AIR"}}}))
}

#[tokio::test]
async fn an_enterprise_key_gives_search_alone() {
    let router = Router::new()
        .route("/v1/security/oauth2/token", post(token))
        .route("/v1/reference-data/locations", get(locations))
        .route("/v2/shopping/flight-offers", post(offers))
        .route("/v1/forecast", get(zone));
    let url = &*stand_in(router);
    let keys = [("AMADEUS_API_KEY", "an-id"), ("AMADEUS_API_SECRET", "a&secret")];
    let client =
        Client::of("flights", &[keys, [("AMADEUS_BASE_URL", url), ("OPEN_METEO_BASE_URL", url)]].concat()).await;
    assert_eq!(client.tool_names().await, [SEARCH]);

    let found = client.output(SEARCH, with(route("LHR", "Madrid"), json!({"children_ages": [7]}))).await;
    let journey = json!({
        "from": "LHR", "to": "MAD", "departs": "2027-05-10T08:00+01:00", "arrives": "2027-05-10T11:30+02:00",
        "minutes": 150, "flights": ["AC12"],
    });
    let offer = json!({
        "tags": ["best", "cheapest", "fastest"], "airline": "ACME AIR", "total": "210.40", "currency": "EUR",
        "journeys": [journey], "checked_bags": 1,
    });
    assert_eq!(found["offers"], json!([offer]));
    assert_has(&found["note"], "cannot be booked");
}
