//! Replies that other projects recorded from Duffel and Amadeus.

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{from_value, json};

use super::{SEARCH, at, offering, route};
use crate::duffel::Booking;
use crate::duffel::air::{Cancellation, Fare, Order};
use crate::flights::amadeus::Reply;
use crate::flights::places;
use crate::kit::size;
use crate::money::Money;
use crate::tests::{assert_has, recording, stand_in};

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
        assert_eq!(from_value::<Vec<Fare>>(recorded.clone()).unwrap().len(), count, "{file}");
        results.push(offering(recorded).await.output(SEARCH, route("ATL", "FLL")).await);
    }
    let spirit = results[0]["offers"].as_array().unwrap().iter().find(|it| it["total"] == "171.98").unwrap();
    assert_eq!([&spirit["total"], &spirit["currency"], &spirit["refund"]], ["171.98", "USD", "not allowed"]);
    assert_eq!((&spirit["change"], &spirit["checked_bags"]), (&json!("allowed, fee 198.00 USD"), &json!(0)));
    let outbound = json!({
        "from": "ATL", "to": "FLL", "departs": "2025-10-06T11:54-04:00", "arrives": "2025-10-06T13:45-04:00",
        "minutes": 111, "flights": ["NK207"],
    });
    assert_eq!(spirit["journeys"][0], outbound);
    assert_has(&results[1]["offers"], r#""via":["CLT"]"#);
    assert!(results.iter().all(|found| size::tokens_of(found) < size::SEARCH_TOKENS_MAX));
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn recorded_places_and_errors_parse() {
    let suggestions = from_value(recording("duffel/v1_places_example.json")["data"].take()).unwrap();
    assert_eq!(places::by_name(suggestions, "Heathrow", "GB").unwrap().code, "LHR");

    for file in ["401_authorization", "404_not_found", "422_validation_error", "429_rate_limit", "500_airline_internal"]
    {
        let body = recording(&format!("duffel/error_{file}.json"));
        let status: StatusCode = file[..3].parse().unwrap();
        let url = stand_in(Router::new().route("/air/offer_requests", post((status, Json(body.clone())))));
        let message = at(&url).await.failure(SEARCH, route("LHR", "LIS")).await;
        assert!(message.contains(body["errors"][0]["message"].as_str().unwrap()), "{message}");
    }
}

#[test]
#[ignore = "needs CARAVAN_RECORDINGS"]
fn recorded_orders_and_cancellations_parse() {
    let data = |file: &str| recording(&format!("duffel/v1_{file}.json"))["data"].take();
    for (file, reference, total, status) in
        [("order", "IXK4SC", "193.06 GBP", "confirmed"), ("hold_order_example", "RZPNX8", "90.80 GBP", "cancelled")]
    {
        let order: Order = from_value(data(file)).unwrap();
        let read = (order.booking_reference.as_deref(), &*order.fare.total().to_string(), order.status());
        assert_eq!(read, (Some(reference), total, status));
    }
    for file in ["order_cancellation_quote", "order_cancellation_confirmed"] {
        assert_eq!(from_value::<Cancellation>(data(file)).unwrap().refund().unwrap().to_string(), "0.00 GBP");
    }
    // We pay with the order, so of a separate payment only the way that it writes money concerns us.
    let payment = data("payment");
    let paid: Money = from_value(json!({"amount": payment["amount"], "currency": payment["currency"]})).unwrap();
    assert_eq!(paid.to_string(), "458.92 GBP");
}

#[test]
#[ignore = "needs CARAVAN_RECORDINGS"]
fn recorded_amadeus_offers_parse() {
    let fares = from_value::<Reply>(recording("amadeus/search_response.json")).unwrap().fares().unwrap();
    assert_eq!((fares.len(), &*fares[0].total().to_string(), fares[0].checked_bags()), (2, "3842.10 USD", Some(1)));
    assert_has(fares[0].summary(), "GIG (GIG) → MAD (MAD), 2020-08-01 21:50, BA248+BA462");
    let priced = json!({"data": recording("amadeus/price_response.json")["data"]["flightOffers"]});
    assert_eq!(from_value::<Reply>(priced).unwrap().fares().unwrap().len(), 1);
}
