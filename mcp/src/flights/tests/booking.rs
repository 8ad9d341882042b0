//! Booking and cancelling flights, with each way in which Duffel's answer can go wrong.

use caravan_sim::{Duffel, Mishap};
use serde_json::{Value, json};

use super::{SEARCH, route, start};
use crate::tests::{Client, assert_has, contact, text, with};

const BOOK: &str = "book_flight";
const READ: &str = "get_flight_booking";
const CANCEL: &str = "cancel_flight_booking";

fn person(given_name: &str, born_on: &str) -> Value {
    json!({"title": "ms", "gender": "f", "given_name": given_name, "family_name": "King", "born_on": born_on})
}

/// Searches, re-prices the first offer, and gives the input that books it for one adult.
pub(crate) async fn order(client: &Client, search: Value) -> Value {
    let id = client.output(SEARCH, search).await["offers"][0]["offer_id"].take();
    let offer = client.output("get_flight_offer", json!({"offer_id": id})).await;
    let order = json!({
        "summary": offer["summary"], "amount": offer["total"], "currency": offer["currency"], "offer_id": id,
        "passengers": [person("Ada", "1990-12-10")],
    });
    with(order, contact())
}

/// Books, and gives the input that cancels.
async fn cancellation(client: &Client, search: Value) -> Value {
    let id = client.output(BOOK, order(client, search).await).await["booking_id"].take();
    let booking = client.output(READ, json!({"booking_id": id, "quote_refund": true})).await;
    assert_eq!(booking["status"], "confirmed");
    with(booking["if_cancelled"].clone(), json!({"booking_id": id}))
}

async fn is_unknown(client: &Client, tool: &str, input: &Value) -> bool {
    let result = client.result(tool, input.clone()).await;
    result.is_error == Some(true) && json!(result.meta)["caravan/outcome"] == "unknown"
}

#[tokio::test]
async fn a_family_is_seated_by_age_whatever_the_order_of_their_names() {
    let (providers, client) = start().await;
    let input = order(&client, with(route("LHR", "LIS"), json!({"children_ages": [7, 1]}))).await;
    assert_has(&input["summary"], "London (LHR) → Lisbon (LIS), 2027-05-10");
    assert_has(&input["summary"], "for 1 adult and 2 children");
    let family = |born_on| json!({"passengers": [person("Eve", "2026-01-01"), person("Zoe", born_on), person("Ada", "1990-12-10")]});
    assert_has(client.failure(BOOK, with(input.clone(), family("2019-05-10"))).await, "the ages [7, 1]");
    assert_has(client.failure(BOOK, input.clone()).await, "The offer is for 1 adult and 2 children");

    let booking = client.output(BOOK, with(input.clone(), family("2019-05-11"))).await;
    assert_eq!((&booking["status"], &booking["total"]), (&json!("confirmed"), &input["amount"]));
    assert!(!booking.to_string().contains("King"), "{booking}");
    let [sent] = &providers.duffel.booking_requests()[..] else { panic!("not one request") };
    assert_eq!(crate::tests::column(&sent["passengers"], "given_name"), json!(["Ada", "Zoe", "Eve"]));
    assert!(!sent["metadata"].to_string().contains("\"ada\""), "{sent}");
}

#[tokio::test]
async fn passports_are_asked_for_only_when_the_airline_needs_them() {
    let (providers, client) = start().await;
    providers.duffel.require_passports();
    let mut input = order(&client, route("LHR", "LIS")).await;
    assert_has(client.failure(BOOK, input.clone()).await, "needs each passenger's passport");
    input["passengers"][0]["passport"] = json!({"number": "123456789", "country": "GB", "expires_on": "2031-06-30"});
    assert_eq!(client.output(BOOK, input).await["status"], "confirmed");
}

#[tokio::test]
async fn nothing_is_sent_unless_the_amount_and_the_summary_are_the_providers() {
    let (providers, client) = start().await;
    let input = order(&client, route("LHR", "LIS")).await;
    for (changes, part) in [
        (json!({"amount": "1.00"}), "not 1.00 EUR"),
        (json!({"currency": "USD"}), "USD. Nothing was done"),
        (json!({"summary": "Book a refundable first-class flight"}), "summary is not the one given"),
        (json!({"offer_id": "off_made_up"}), "Search again"),
        (json!({"offer_id": "../orders"}), "`offer_id` does not match"),
    ] {
        assert_has(client.failure(BOOK, with(input.clone(), changes)).await, part);
    }
    providers.duffel.raise_prices(-100);
    assert_has(client.failure(BOOK, input.clone()).await, "The amount is now");
    providers.duffel.expire_offers();
    assert_has(client.failure(BOOK, input).await, "Search again");
    assert_eq!(providers.duffel.booking_requests().len(), 0);
    // The dead search is no longer reused.
    client.output(BOOK, order(&client, route("LHR", "LIS")).await).await;
}

#[tokio::test]
async fn the_bookings_that_test_mode_forces_are_told_apart() {
    let (providers, client) = start().await;
    let gone = client.output(SEARCH, route("LGW", "LHR")).await["offers"][0]["offer_id"].take();
    assert_has(client.failure("get_flight_offer", json!({"offer_id": gone})).await, "Search again");
    assert_has(client.failure(BOOK, order(&client, route("LHR", "STN")).await).await, "The amount is now");
    assert_eq!(providers.duffel.booking_requests().len(), 0);

    let failing = order(&client, route("LHR", "LGW")).await;
    for _ in 0..2 {
        let message = client.failure(BOOK, failing.clone()).await;
        assert!(message.starts_with("The booking failed") && message.contains("trace request"), "{message}");
    }
    assert_eq!(providers.duffel.booking_requests().len(), 1);
    assert_has(client.failure(BOOK, order(&client, route("LGW", "STN")).await).await, "operator must add money");
    // An offer that could be held is paid for at once, like any other.
    assert_eq!(client.output(BOOK, order(&client, route("JFK", "EWR")).await).await["status"], "confirmed");
    assert_has(&cancellation(&client, route("LTN", "SYD")).await["summary"], "as airline credit, not money");
}

#[tokio::test]
async fn the_same_trip_is_booked_once_across_calls_searches_and_processes() {
    let (providers, client) = start().await;
    let input = order(&client, route("LHR", "LIS")).await;
    let (first, second) = tokio::join!(client.result(BOOK, input.clone()), client.result(BOOK, input.clone()));
    assert!([first, second].iter().any(|result| result.is_error == Some(false)));
    let restarted = providers.client("flights", &[]).await;
    let again = order(&restarted, route("LHR", "LIS")).await;
    assert_ne!(again["offer_id"], input["offer_id"]);
    assert_has(&restarted.output(BOOK, again).await["note"], "booked by an earlier call");
    assert_eq!(providers.duffel.booking_requests().len(), 1);

    let for_another = with(input, json!({"passengers": [person("Zoe", "1991-01-01")]}));
    assert_has(client.failure(BOOK, for_another).await, "from the same search is booked already");
}

#[tokio::test]
async fn a_booking_whose_answer_was_lost_is_found_at_the_provider() {
    for mishap in [Mishap::AnswerLost, Mishap::DetailsLate] {
        let (providers, client) = start().await;
        providers.duffel.spoil_next(mishap);
        assert_eq!(client.output(BOOK, order(&client, route("LHR", "LIS")).await).await["status"], "confirmed");
        assert_eq!(providers.duffel.booking_requests().len(), 1);
    }
}

#[tokio::test]
async fn an_unknown_outcome_is_never_sent_again_and_is_settled_when_the_order_appears() {
    for (mishap, appears) in [(Mishap::Pending, true), (Mishap::RequestLost, false)] {
        let (providers, client) = start().await;
        providers.duffel.spoil_next(mishap);
        // Each round is a new search, which Duffel itself would let through.
        for _ in 0..2 {
            assert!(is_unknown(&client, BOOK, &order(&client, route("LHR", "LIS")).await).await);
        }
        providers.duffel.settle_pending();
        let result = client.result(BOOK, order(&client, route("LHR", "LIS")).await).await;
        assert_eq!(result.is_error, Some(!appears), "{}", text(&result));
        assert_eq!(providers.duffel.booking_requests().len(), 1);
    }
}

#[tokio::test]
async fn a_booking_that_duffel_did_not_take_can_be_tried_again() {
    let (providers, client) = start().await;
    providers.duffel.spoil_next(Mishap::Unavailable);
    assert_has(client.failure(BOOK, order(&client, route("LHR", "LIS")).await).await, "Nothing was booked");
    client.output(BOOK, order(&client, route("LHR", "LIS")).await).await;
}

#[tokio::test]
async fn only_its_owner_can_read_or_cancel_a_booking() {
    let (_providers, ada) = start().await;
    let (cancel, bob) = (cancellation(&ada, route("LHR", "LIS")).await, ada.acting_for("bob"));
    let (read, unknown) = (json!({"booking_id": cancel["booking_id"]}), json!({"booking_id": "ord_none"}));
    let answer = bob.failure(READ, unknown).await;
    assert_eq!([bob.failure(READ, read.clone()).await, bob.failure(CANCEL, cancel).await], [&*answer, &answer]);
    let elsewhere = json!({"caravan/caller": {"tenant": "other", "user": "ada"}});
    assert_eq!(text(&ada.call(json!({"name": READ, "arguments": read, "_meta": elsewhere})).await.unwrap()), answer);
    let nobody = json!({"name": READ, "arguments": read, "_meta": {"caravan/caller": "ada"}});
    assert_has(text(&ada.call(nobody).await.unwrap()), "cannot tell who is calling");
    assert_eq!(ada.output(READ, read).await["status"], "confirmed");
}

#[tokio::test]
async fn cancelling_needs_the_refund_that_was_shown_and_survives_a_lost_answer() {
    let (providers, client) = start().await;
    let cancel = cancellation(&client, with(route("LHR", "JFK"), json!({"checked_bags": 1}))).await;
    assert_has(&cancel["summary"], &format!("{} EUR is refunded", cancel["refund_amount"].as_str().unwrap()));
    for refund in [json!("9999.00"), Value::Null] {
        assert_has(client.failure(CANCEL, with(cancel.clone(), json!({"refund_amount": refund}))).await, "is now");
    }
    providers.duffel.spoil_next(Mishap::RequestLost);
    assert!(is_unknown(&client, CANCEL, &cancel).await);
    providers.duffel.spoil_next(Mishap::AnswerLost);
    assert_eq!(client.output(CANCEL, cancel.clone()).await["refund_amount"], cancel["refund_amount"]);
    assert_has(&client.output(CANCEL, cancel.clone()).await["note"], "cancelled already");
    assert_eq!(client.output(READ, json!({"booking_id": cancel["booking_id"]})).await["status"], "cancelled");
}

#[tokio::test]
async fn a_live_token_only_searches_until_booking_is_on_and_then_asks_for_an_admin() {
    let (providers, _) = start().await;
    let (live, on) = (("DUFFEL_API_KEY", Duffel::LIVE_TOKEN), ("DUFFEL_LIVE_BOOKING", "1"));
    for server in ["flights", "hotels"] {
        for (variables, approvers) in [
            (&[][..], json!([null, null])),
            (&[live], json!([])),
            (&[("DUFFEL_API_KEY", "of-no-known-kind")], json!([])),
            (&[live, on], json!(["admin", "admin"])),
            (&[live, on, ("BOOKING_APPROVER", "user")], json!(["user", "user"])),
        ] {
            let tools = providers.client(server, variables).await.0.list_all_tools().await.unwrap();
            let changes = tools.iter().filter(|tool| json!(tool.annotations)["readOnlyHint"] == false);
            assert_eq!(changes.map(|tool| json!(tool.meta)["caravan/approver"].take()).collect::<Value>(), approvers);
        }
    }
    let found = providers.client("flights", &[live]).await.output(SEARCH, route("LHR", "LIS")).await;
    assert_has(&found["note"], "DUFFEL_LIVE_BOOKING");
}
