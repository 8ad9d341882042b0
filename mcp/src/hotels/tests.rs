//! The `hotels` server, through rmcp's client, against the simulated providers.

use axum::routing::post;
use axum::{Json, Router};
use caravan_sim::Mishap;
use serde_json::{Value, from_value, json};

use crate::duffel::Booking;
use crate::duffel::stays::{Found, Hotel, Quote, Reservation};
use crate::kit::size;
use crate::tests::{Client, Providers, assert_has, column, contact, recording, stand_in, with};

const SEARCH: &str = "search_hotels";
const RATES: &str = "get_hotel_rates";
const BOOK: &str = "book_hotel";
const CANCEL: &str = "cancel_hotel_booking";

async fn start() -> (Providers, Client) {
    let providers = Providers::start().await;
    let client = providers.client("hotels", &[]).await;
    (providers, client)
}

fn lisbon(changes: Value) -> Value {
    with(json!({"place": "Lisbon", "check_in": "2027-05-10", "check_out": "2027-05-14", "adults": 2}), changes)
}

/// The rates of the cheapest hotel that has three stars.
pub(crate) async fn rates(client: &Client, changes: Value) -> Value {
    let found = client.output(SEARCH, with(lisbon(changes), json!({"min_stars": 3}))).await;
    client.output(RATES, json!({"result_id": found["hotels"][0]["result_id"]})).await["rates"].take()
}

pub(crate) fn order(rate: &Value) -> Value {
    let order = json!({
        "summary": rate["summary"], "amount": rate["total"], "currency": rate["currency"], "rate_id": rate["rate_id"],
        "guests": [{"given_name": "Ada", "family_name": "King"}],
    });
    with(order, contact())
}

#[tokio::test]
async fn a_search_says_what_is_due_at_the_hotel_or_that_it_is_unknown() {
    let (_providers, client) = start().await;
    let found = client.output(SEARCH, lisbon(json!({"place": "Киото", "limit": 10, "children_ages": [7]}))).await;
    assert_eq!(column(&found["hotels"], "stars"), json!([2.0, 3.0, 3.0, 4.0, 4.0, 5.0]));
    assert_eq!([&found["hotels"][0]["due_at_hotel"], &found["hotels"][1]["due_at_hotel"]], ["unknown", "24.00 EUR"]);
    assert!(size::tokens_of(&found) < size::SEARCH_TOKENS_MAX);

    let liked = client.output(SEARCH, lisbon(json!({"place": "London", "sort": "reviews"}))).await;
    let scores = column(&liked["hotels"], "review_score");
    assert!(scores.as_array().unwrap().iter().rev().map(Value::as_f64).is_sorted(), "{scores}");
    assert_has(&liked["ambiguous"], "London, Canada");
}

#[tokio::test]
async fn an_account_without_hotels_is_a_normal_state() {
    let (providers, client) = start().await;
    providers.duffel.disable_stays();
    let found = client.output(SEARCH, lisbon(json!({}))).await;
    assert_eq!((&found["enabled"], &found["hotels"]), (&json!(false), &json!([])));
    assert_has(&found["note"], "not enabled for this Duffel account");
    assert_has(client.failure(RATES, json!({"result_id": "srr_1"})).await, "mark as estimates");
}

#[tokio::test]
async fn bad_input_says_what_to_change() {
    let (_providers, client) = start().await;
    for (changes, part) in [
        (json!({"check_out": "2027-05-10"}), "1 to 99 nights"),
        (json!({"check_in": "2027-12-10", "check_out": "2027-12-11"}), "330 days ahead"),
        (json!({"rooms": 3}), "Each room needs an adult"),
        (json!({"place": "Atlantis"}), "No place named"),
    ] {
        assert_has(client.failure(SEARCH, lisbon(changes)).await, part);
    }
}

#[tokio::test]
async fn rates_state_their_terms_and_one_that_needs_a_card_cannot_be_booked() {
    let (providers, client) = start().await;
    let rates = rates(&client, json!({})).await;
    assert_has(&rates[0]["summary"], "for 2 adults; due at the hotel: 16.00 EUR; non-refundable");
    let full = format!("refund of {} EUR until 2027-05-03 12:00 UTC, refund of", rates[1]["total"].as_str().unwrap());
    assert_has(&rates[1]["cancellation"], &full);
    assert_has(&rates[1]["conditions"], "must show a passport");
    assert_eq!(rates[2].get("summary"), None);
    assert_has(client.failure(BOOK, with(order(&rates[2]), json!({"summary": "Book it"}))).await, "without a card");

    let misdescribed = with(order(&rates[0]), json!({"summary": rates[1]["summary"]}));
    assert_has(client.failure(BOOK, misdescribed).await, "non-refundable\". Nothing was done");
    providers.duffel.raise_prices(1);
    assert_has(client.failure(BOOK, order(&rates[0])).await, "The amount is now");
    assert_eq!(providers.duffel.booking_requests().len(), 0);
    let repriced = client.output(RATES, json!({"result_id": rates[0]["rate_id"]})).await;
    assert_eq!(client.output(BOOK, order(&repriced["rates"][0])).await["status"], "confirmed");
}

#[tokio::test]
async fn a_stay_is_booked_once_and_cancelled_by_its_owner_for_the_refund_shown() {
    let (providers, ada) = start().await;
    let rate = rates(&ada, json!({})).await[1].take();
    providers.duffel.spoil_next(Mishap::AnswerLost);
    let booking = ada.output(BOOK, order(&rate)).await;
    assert_eq!(ada.output(BOOK, order(&rate)).await["booking_id"], booking["booking_id"]);
    assert_eq!(providers.duffel.booking_requests().len(), 1);

    let id = json!({"booking_id": booking["booking_id"]});
    let cancel = with(ada.output("get_hotel_booking", id.clone()).await["if_cancelled"].take(), id.clone());
    assert_eq!(cancel["refund_amount"], rate["total"]);
    for (tool, input) in [("get_hotel_booking", &id), (CANCEL, &cancel)] {
        assert_has(ada.acting_for("bob").failure(tool, input.clone()).await, "no booking with this id");
    }
    assert_eq!(ada.output(CANCEL, cancel).await["status"], "cancelled");
    assert_eq!(ada.output("get_hotel_booking", id).await["status"], "cancelled");
}

#[tokio::test]
async fn the_refund_follows_the_timeline() {
    let (_providers, client) = start().await;
    // The full refund ended a week before check-in, which is in the past.
    let rate = rates(&client, json!({"check_in": "2027-01-05", "check_out": "2027-01-07"})).await[1].take();
    let booking = client.output(BOOK, order(&rate)).await;
    let cents = |amount: &Value| amount.as_str().unwrap().replace('.', "").parse::<u64>().unwrap();
    assert_eq!(cents(&booking["if_cancelled"]["refund_amount"]), cents(&rate["total"]) / 2);
    let hoped = json!({"booking_id": booking["booking_id"], "refund_amount": rate["total"]});
    assert_has(client.failure(CANCEL, with(booking["if_cancelled"].clone(), hoped)).await, "The amount is now");
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn the_official_examples_parse() {
    let example = |name: &str| recording(&format!("duffel/stays_{name}_example.json"));
    assert_eq!(from_value::<Hotel>(example("accommodation")).unwrap().name, "The Ritz London");
    assert_eq!(from_value::<Found>(example("search_result")).unwrap().cheapest_rate_total_amount, 799.into());
    let quote: Quote = from_value(example("quote")).unwrap();
    assert_eq!((&*quote.charges.total().to_string(), quote.charges.due_at_hotel()), ("1500 USD", None));
    assert_eq!(from_value::<Reservation>(example("booking")).unwrap().status(), "confirmed");

    let url = stand_in(Router::new().fallback(post(Json(json!({"data": example("search_result")})))));
    let client = Providers::start().await.client("hotels", &[("DUFFEL_BASE_URL", &url)]).await;
    let rates = client.output(RATES, json!({"result_id": "srr_1"})).await["rates"].take();
    assert_eq!(column(&rates, "due_at_hotel"), json!(["39.95 USD", "39.95 GBP"]));
    assert_eq!((&rates[0]["cancellation"], rates[1].get("summary")), (&json!("non-refundable"), None));
}
