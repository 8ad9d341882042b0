//! `search_flights` on Duffel.

use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{SEARCH, offering, route, start};
use crate::flights::search::NONE_FOUND;
use crate::kit::size;
use crate::tests::{assert_has, column, with};

fn total(offer: &Value) -> Decimal {
    offer["total"].as_str().unwrap().parse().unwrap()
}

fn tagged<'a>(found: &'a Value, tag: &str) -> &'a Value {
    let has_tag = |offer: &&Value| offer["tags"].as_array().is_some_and(|tags| tags.contains(&json!(tag)));
    found["offers"].as_array().unwrap().iter().find(has_tag).unwrap()
}

#[tokio::test]
async fn a_return_trip_has_zoned_times_and_names_the_namesakes() {
    let (_providers, client) = start().await;
    let found = client.output(SEARCH, with(route("London", "lisbon"), json!({"return_date": "2027-11-14"}))).await;
    let london = json!({"code": "LON", "name": "London", "country": "GB", "other_matches": ["YXU (London, CA)"]});
    assert_eq!((&found["places"][0], &found["places"][1]["code"]), (&london, &json!("LIS")));
    let [out, back] = [0, 1].map(|leg| found["offers"][0]["journeys"][leg]["departs"].as_str().unwrap());
    assert!(out.starts_with("2027-05-10T") && out.ends_with("+01:00"), "{out}");
    assert!(back.starts_with("2027-11-14T") && back.ends_with("+00:00"), "{back}");
    assert_has(&found["note"], "test data");
}

#[tokio::test]
async fn places_are_found_in_any_script_and_without_an_airport() {
    let (_providers, client) = start().await;
    for (origin, destination, codes) in [
        ("Москва", "Киото", ["MOW", "OSA"]),
        ("Heathrow", "Kyoto", ["LHR", "OSA"]),
        ("London, ca", "London, UK", ["YXU", "LON"]),
        ("London, Canada", "Синтра", ["YXU", "LIS"]),
    ] {
        let found = client.output(SEARCH, route(origin, destination)).await;
        assert_eq!(column(&found["places"], "code"), json!(codes));
        assert!(found["offers"][0].is_object());
    }
    assert_eq!(client.output(SEARCH, route("LHR", "Kyoto")).await["places"][1]["nearest_to"], "Kyoto, Japan");
}

#[tokio::test]
async fn the_largest_search_is_one_ticket_and_stays_small() {
    let (_providers, client) = start().await;
    let legs = [("Osaka", "Sydney", 15), ("Sydney", "Lisbon", 20), ("Porto", "Miami", 25), ("Miami", "Tokyo", 28)]
        .map(|(from, to, day)| json!({"origin": from, "destination": to, "departure_date": format!("2027-05-{day}")}));
    let changes = json!({"more_legs": legs, "return_date": "2027-06-01", "limit": 8, "flexible_days": 3});
    let found = client.output(SEARCH, with(route("Москва", "Tokyo"), changes)).await;
    let journeys = column(&found["offers"][0]["journeys"], "to");
    assert_eq!(journeys.as_array().unwrap()[1..4], ["SYD", "LIS", "MIA"]);
    assert!(journeys[5] == "SVO" || journeys[5] == "DME", "{journeys}");
    assert!(size::tokens_of(&found) < size::SEARCH_TOKENS_MAX, "{found}");
}

#[tokio::test]
async fn children_cabins_bags_and_connections_change_the_offers() {
    let (_providers, client) = start().await;
    let cheapest =
        async |changes| tagged(&client.output(SEARCH, with(route("LHR", "JFK"), changes)).await, "cheapest").clone();
    let alone = total(&cheapest(json!({})).await);
    assert!(total(&cheapest(json!({"children_ages": [7]})).await) > alone);
    assert!(total(&cheapest(json!({"cabin": "business"})).await) > alone * Decimal::TWO);
    let with_bag = cheapest(json!({"checked_bags": 1})).await;
    assert_eq!((&with_bag["checked_bags"], &with_bag["refund"]), (&json!(1), &json!("allowed, fee 40.00 EUR")));
    let direct = client.output(SEARCH, with(route("LHR", "DXB"), json!({"max_connections": 0}))).await;
    assert_eq!(direct["offers"], json!([]));
}

#[tokio::test]
async fn nearby_dates_have_the_price_that_a_search_for_them_gives() {
    let (_providers, client) = start().await;
    let found = client.output(SEARCH, with(route("LHR", "LIS"), json!({"flexible_days": 1}))).await;
    assert_eq!(column(&found["nearby_dates"], "departure_date"), json!(["2027-05-09", "2027-05-11"]));
    let later = client.output(SEARCH, with(route("LHR", "LIS"), json!({"departure_date": "2027-05-11"}))).await;
    assert_eq!(found["nearby_dates"][1]["from"], format!("{} EUR", total(tagged(&later, "cheapest"))));
}

#[tokio::test]
async fn a_repeated_search_is_reused_but_never_by_another_user() {
    let (_providers, ada) = start().await;
    let first = ada.output(SEARCH, route("LHR", "LIS")).await["offers"][0].take();
    assert_eq!(ada.output(SEARCH, route("LHR", "LIS")).await["offers"][0], first);
    assert_ne!(ada.acting_for("bob").output(SEARCH, route("LHR", "LIS")).await["offers"][0], first);
}

#[tokio::test]
async fn the_searches_that_test_mode_forces_are_told_apart() {
    let (_providers, client) = start().await;
    assert_eq!(client.output(SEARCH, route("PVD", "RAI")).await["note"], NONE_FOUND);
    let connecting = client.output(SEARCH, route("LHR", "DXB")).await;
    assert_eq!(connecting["offers"][0]["journeys"][0]["via"].as_array().unwrap().len(), 1);
    assert_eq!(client.output(SEARCH, route("BTS", "MRU")).await["offers"][0].get("checked_bags"), None);
    let message = client.failure(SEARCH, route("STN", "LHR")).await;
    assert!(message.starts_with("Duffel answered 504") && message.contains("Try once more"), "{message}");
}

#[tokio::test]
async fn bad_input_says_what_to_change() {
    let (_providers, client) = start().await;
    for (changes, part) in [
        (json!({"origin": "Atlantis"}), "No place named \"Atlantis\""),
        (json!({"origin": "Paris, Texas"}), "No place named \"Paris, Texas\""),
        (json!({"origin": "Florence"}), "No airport is within 150 km of Florence"),
        (json!({"origin": " "}), "`origin` does not match"),
        (json!({"origin": "QQQ"}), "'QQQ' is not a known IATA code. Correct the input"),
        (json!({"origin": "Sintra"}), "the same airport"),
        (json!({"departure_date": "2026-05-10"}), "today is 2027-01-02"),
        (json!({"departure_date": "2027-02-30"}), "`departure_date`"),
        (json!({"return_date": "2027-05-09"}), "before the one before it"),
        (json!({"adults": 0}), "`adults` is less than the minimum of 1"),
        (json!({"adults": 8, "children_ages": [1, 2]}), "at most 9 travellers"),
        (json!({"children_ages": [18]}), "`children_ages/0` is greater than the maximum of 17"),
        (json!({"limit": 9}), "`limit` is greater than the maximum of 8"),
        (json!({"cabin": "deck"}), "`cabin` is not one of"),
    ] {
        assert_has(client.failure(SEARCH, with(route("LHR", "LIS"), changes)).await, part);
    }
}

#[tokio::test]
async fn a_missing_or_wrong_key_is_named_but_not_shown() {
    let (providers, _) = start().await;
    for (key, part) in [("", "DUFFEL_API_KEY is not set"), ("s3cret", "must check DUFFEL_API_KEY")] {
        let client = providers.client("flights", &[("DUFFEL_API_KEY", key)]).await;
        let message = client.failure(SEARCH, route("London", "Lisbon")).await;
        assert!(message.contains(part) && !message.contains("s3cret"), "{message}");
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
        "id": flight, "total_amount": total, "total_currency": "GBP", "owner": carrier,
        "slices": [{"duration": duration, "segments": [segment]}],
    })
}

#[tokio::test]
async fn the_list_is_the_best_the_cheapest_and_the_fastest_with_one_fare_for_each_schedule() {
    let client = offering(json!([
        bare_offer("100.00", "2", "PT9H"),
        bare_offer("95.00", "1", "P1DT2H"),
        bare_offer("90.50", "1", "P1DT2H"),
        {"id": "unreadable"},
        bare_offer("110.00", "3", "PT3H"),
        bare_offer("300.00", "4", "PT2H45M"),
    ]))
    .await;
    let found = client.output(SEARCH, with(route("LHR", "LIS"), json!({"limit": 8}))).await;
    assert_eq!(column(&found["offers"], "total"), json!(["110.00", "90.50", "300.00", "100.00"]));
    assert_eq!(column(&found["offers"], "tags"), json!([["best"], ["cheapest"], ["fastest"], null]));
    assert_eq!(found["offers"][1]["journeys"][0]["minutes"], 26 * 60);
    assert_eq!(found["offers"][0].get("refund"), None);
}

#[tokio::test]
async fn unreadable_offers_do_not_pass_for_no_flights() {
    assert_has(offering(json!([{"id": "odd"}])).await.failure(SEARCH, route("LHR", "LIS")).await, "could not be read");
}
