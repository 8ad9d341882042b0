//! `search_flights`, through rmcp's client, against the simulated Duffel.

use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use caravan_sim::Duffel;
use rust_decimal::Decimal;
use serde_json::{Value, from_value, json};

use super::{duffel, places};
use crate::tests::{Client, TODAY, recording, stand_in, with};

const TOOL: &str = "search_flights";

async fn start() -> (Duffel, Client) {
    let sim = Duffel::start_on(TODAY).await.unwrap();
    let client = client(sim.url(), Duffel::TOKEN).await;
    (sim, client)
}

async fn client(url: &str, key: &str) -> Client {
    Client::of("flights", &[("DUFFEL_BASE_URL", url), ("DUFFEL_API_KEY", key)]).await
}

/// A client of a Duffel that has these offers for any search.
async fn offering(offers: Value) -> Client {
    let router = Router::new()
        .route("/air/offer_requests", post(Json(json!({"data": {"id": "orq_1"}}))))
        .route("/air/offers", get(Json(json!({"data": offers}))));
    client(&stand_in(router), "key").await
}

fn route(origin: &str, destination: &str) -> Value {
    json!({"origin": origin, "destination": destination, "departure_date": "2027-05-10"})
}

fn offers(found: &Value) -> &[Value] {
    found["offers"].as_array().unwrap()
}

fn total(offer: &Value) -> Decimal {
    offer["total"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_return_trip_between_named_cities_is_a_short_list_in_price_order() {
    let (_sim, client) = start().await;
    let input = with(route("London", "lisbon"), json!({"return_date": "2027-05-14", "adults": 2}));
    let found = client.output(TOOL, input).await;
    let london = json!({"code": "LON", "name": "London", "country": "GB", "other_matches": ["YXU (London, CA)"]});
    assert_eq!((&found["origin"], &found["destination"]["code"]), (&london, &json!("LIS")));
    assert_eq!(offers(&found).len(), 5);
    assert!(offers(&found).iter().map(total).is_sorted());
    let back = &found["offers"][0]["journeys"][1];
    assert!(back["from"] == "LIS" && back["departs"].as_str().unwrap().starts_with("2027-05-14T"), "{back}");
    assert_eq!(found["note"], super::TEST_DATA);
    assert!(found.to_string().len() < 3000, "{found}");
}

#[tokio::test]
async fn children_cabins_and_connections_reach_the_provider() {
    let (_sim, client) = start().await;
    let cheapest = async |changes| total(&client.output(TOOL, with(route("LHR", "JFK"), changes)).await["offers"][0]);
    let alone = cheapest(json!({})).await;
    assert!(cheapest(json!({"children_ages": [7]})).await > alone);
    assert!(cheapest(json!({"cabin": "business"})).await > alone * Decimal::TWO);

    let connecting = client.output(TOOL, route("LHR", "DXB")).await;
    assert_eq!(connecting["offers"][0]["journeys"][0]["via"].as_array().unwrap().len(), 1);
    let direct = client.output(TOOL, with(route("LHR", "DXB"), json!({"max_connections": 0}))).await;
    assert!(offers(&direct).is_empty());
}

#[tokio::test]
async fn the_cases_that_test_mode_forces_are_told_apart() {
    let (_sim, client) = start().await;
    assert_eq!(client.output(TOOL, route("PVD", "RAI")).await["note"], super::NONE_FOUND);
    let no_baggage = client.output(TOOL, route("BTS", "MRU")).await;
    assert_eq!(offers(&no_baggage)[0].get("checked_bags"), None);
    let message = client.failure(TOOL, route("STN", "LHR")).await;
    assert!(message.starts_with("Duffel answered 504") && message.contains("Try once more"), "{message}");
}

#[tokio::test]
async fn a_country_code_picks_among_namesakes() {
    let (_sim, client) = start().await;
    let found = client.output(TOOL, route("London, ca", "London, UK")).await;
    assert_eq!([&found["origin"]["code"], &found["destination"]["code"]], ["YXU", "LON"]);
}

#[tokio::test]
async fn bad_input_says_what_to_change() {
    let (_sim, client) = start().await;
    for (changes, part) in [
        (json!({"origin": "Atlantis"}), "No airport or city named \"Atlantis\""),
        (json!({"origin": "London, Ontario"}), "LON (London, GB); YXU (London, CA)"),
        (json!({"origin": ""}), "A place is blank"),
        (json!({"origin": "QQQ"}), "'QQQ' is not a known IATA code. Correct the input"),
        (json!({"origin": "Lisbon"}), "are the same"),
        (json!({"departure_date": "2026-05-10"}), "today is 2027-01-02"),
        (json!({"return_date": "2027-05-09"}), "`return_date` is before"),
        (json!({"adults": 0}), "at least 1 adult"),
        (json!({"adults": 8, "children_ages": [1, 2]}), "at most 9 travellers"),
        (json!({"children_ages": [18]}), "over 17"),
        (json!({"max_connections": 3}), "from 0 to 2"),
        (json!({"limit": 11}), "from 1 to 10"),
        (json!({"cabin": "deck"}), "premium_economy"),
    ] {
        let message = client.failure(TOOL, with(route("LHR", "LIS"), changes)).await;
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test]
async fn a_missing_or_wrong_key_is_named_but_not_shown() {
    let sim = Duffel::start_on(TODAY).await.unwrap();
    for (key, part) in [("", "DUFFEL_API_KEY is not set"), ("s3cret", "401"), ("s3cret\nx", "No request")] {
        let message = client(sim.url(), key).await.failure(TOOL, route("London", "Lisbon")).await;
        assert!(
            message.contains(part) && message.contains("DUFFEL_API_KEY") && !message.contains("s3cret"),
            "{message}"
        );
    }
}

/// An offer with only the fields that cannot be done without.
fn bare_offer(total: &str, flight: &str, duration: &str) -> Value {
    let carrier = json!({"name": "Acme Air", "iata_code": "AC"});
    let segment = json!({
        "origin": {"iata_code": "LHR"}, "destination": {"iata_code": "LIS"},
        "departing_at": "2027-05-10T08:00:00", "arriving_at": "2027-05-10T11:00:00",
        "marketing_carrier": carrier, "marketing_carrier_flight_number": flight,
    });
    json!({
        "id": flight, "live_mode": true, "total_amount": total, "total_currency": "GBP", "owner": carrier,
        "slices": [{"duration": duration, "segments": [segment]}],
    })
}

#[tokio::test]
async fn the_list_has_one_fare_for_each_schedule_and_ends_with_the_fastest() {
    let client = offering(json!([
        bare_offer("100.00", "2", "PT9H"),
        bare_offer("95.00", "1", "P1DT2H"),
        bare_offer("90.50", "1", "P1DT2H"),
        {"id": "unreadable"},
        bare_offer("110.00", "3", "PT8H"),
        bare_offer("300.00", "4", "PT2H45M"),
    ]))
    .await;
    let found = client.output(TOOL, with(route("LHR", "LIS"), json!({"limit": 3}))).await;
    assert_eq!(offers(&found).iter().map(|offer| &offer["total"]).collect::<Vec<_>>(), ["90.50", "100.00", "300.00"]);
    assert_eq!(found["offers"][0]["journeys"][0]["minutes"], 26 * 60);
    assert_eq!((found["offers"][0].get("refund"), found.get("note")), (None, None));
}

#[tokio::test]
async fn unreadable_offers_do_not_pass_for_no_flights() {
    let message = offering(json!([{"id": "unreadable"}])).await.failure(TOOL, route("LHR", "LIS")).await;
    assert!(message.contains("could not be read"), "{message}");
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn recorded_offers_parse() {
    let mut results = Vec::new();
    for (file, count) in [
        ("v2_offer_request_live", 18),
        ("v1_offer_request_live_connections", 2),
        ("v1_offer_request", 11),
        ("v1_offer_with_services", 1),
    ] {
        let reply = recording(&format!("duffel/{file}.json"));
        let data = reply.get("data").unwrap_or(&reply);
        let recorded = data.get("offers").cloned().unwrap_or(json!([data]));
        assert_eq!(from_value::<Vec<duffel::Offer>>(recorded.clone()).unwrap().len(), count, "{file}");
        results.push(offering(recorded).await.output(TOOL, route("ATL", "FLL")).await);
    }
    let spirit = &results[0]["offers"][0];
    assert_eq!([&spirit["total"], &spirit["currency"], &spirit["refund"]], ["171.98", "USD", "not allowed"]);
    assert_eq!((&spirit["change"], &spirit["checked_bags"]), (&json!("allowed, fee 198.00 USD"), &json!(0)));
    let outbound = json!({
        "from": "ATL", "to": "FLL", "departs": "2025-10-06T11:54:00", "arrives": "2025-10-06T13:45:00",
        "minutes": 111, "flights": ["NK207"],
    });
    assert_eq!(spirit["journeys"][0], outbound);
    assert_eq!(results[1]["offers"][0]["journeys"][0]["via"], json!(["CLT"]));
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn recorded_places_and_errors_parse() {
    let suggestions = from_value(recording("duffel/v1_places_example.json")["data"].take()).unwrap();
    assert_eq!(places::choose(suggestions, "Heathrow", "GB").unwrap().code, "LHR");

    for file in ["401_authorization", "404_not_found", "422_validation_error", "429_rate_limit", "500_airline_internal"]
    {
        let body = recording(&format!("duffel/error_{file}.json"));
        let status: StatusCode = file[..3].parse().unwrap();
        let url = stand_in(Router::new().route("/air/offer_requests", post((status, Json(body.clone())))));
        let message = client(&url, "key").await.failure(TOOL, route("LHR", "LIS")).await;
        assert!(message.contains(body["errors"][0]["message"].as_str().unwrap()), "{message}");
    }
}
