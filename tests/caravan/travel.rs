//! The built-in travel app, end to end: its real servers, between the demo's planner and the simulated providers.

use crate::harness::*;
use caravan_sim::{Demo, Duffel, Mishap};

const LISBON: &str = "Lisbon from London, 10-14 May, two adults";

async fn agency(variables: &[(&str, &str)]) -> (World, Demo, Node) {
    let (mut world, providers) = (World::sqlite().await, Demo::start().await.unwrap());
    world.env.extend(providers.env());
    variables.iter().for_each(|(name, value)| world.set(name, *value));
    let caravan = world.up_with(&[]).await;
    (world, providers, caravan)
}

/// The run's last itinerary, in which no check has failed or been passed over but those named.
#[track_caller]
fn itinerary(run: &Stream, not_checked: &[&str]) -> Value {
    let artifact = run.of("artifact").pop().unwrap_or_else(|| panic!("no itinerary: {}", run.shown()));
    assert_eq!(artifact["kind"], "itinerary");
    let checks = artifact["data"]["checks"].as_array().unwrap();
    assert_eq!(column(checks.iter().filter(|check| check["status"] != "passed"), "id"), not_checked, "{checks:?}");
    artifact["data"].clone()
}

fn total(trip: &Value) -> f64 {
    text(&trip["budget"]["total"]).parse().unwrap()
}

fn each<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().filter_map(|item| item.pointer(pointer)?.as_str()).collect()
}

/// Sends a message that leads to one approval, and grants it. Gives what was approved too.
async fn approved(client: &Client, message: Value) -> (Value, Stream) {
    let mut run = client.start(message).await;
    let approval = run.until("approval").await;
    client.decide(&run, true).await.ok();
    (approval, run.complete().await)
}

#[tokio::test]
async fn two_weeks_in_japan_for_a_family_in_russian_with_no_hotels_and_three_revisions() {
    let (_world, providers, caravan) = agency(&[]).await;
    providers.duffel().disable_stays();
    let wish = "Две недели в Японии для семьи из четырёх человек, из Москвы, с 3 апреля. Дети 7 и 11 лет, бюджет \
        1 500 000 рублей.";
    let run = caravan.ask(json!({"input": wish, "locale": "ru"})).await;
    let first = itinerary(&run, &[]);
    assert!(run.shown().contains("нет доступа к отелям"), "{}", run.shown());
    assert_eq!((&first["party"], &first["budget"]["currency"]), (&json!({"adults": 2, "children": 2}), &json!("RUB")));
    assert!(text(&first["start_date"]).ends_with("-04-03") && text(&first["end_date"]).ends_with("-04-17"));
    assert_eq!(each(&first["stays"], "/place/name"), ["Токио", "Киото", "Осака"]);
    assert_eq!(each(&first["stays"], "/price/basis"), ["estimate"; 3]);
    assert_eq!(each(&first["transport"], "/mode"), ["train"; 2]);
    assert_eq!(each(&first["flights"][0]["journeys"], "/segments/0/from/name"), ["Moscow", "Osaka"]);
    assert_eq!(each(&first["budget"]["rates"], "/base"), ["EUR", "JPY"]);
    assert!(each(&first["days"], "/weather/kind").len() >= 14);

    let cheaper = itinerary(&caravan.ask(run.then("Сделай дешевле")).await, &[]);
    assert!(total(&cheaper) < total(&first));

    // A week passes.
    providers.duffel().expire_offers();
    providers.duffel().raise_prices(2500);
    let revision = caravan.ask(run.then("Добавь день в Наре")).await;
    let with_nara = itinerary(&revision, &[]);
    assert!(each(&with_nara["days"], "/activities/0/place/name").contains(&"Нара"));
    assert_eq!(with_nara["flights"][0]["price"]["basis"], "expired_quote");
    assert_eq!(with_nara["flights"][0]["journeys"], cheaper["flights"][0]["journeys"]);
    assert!(revision.shown().contains("устарела"), "{}", revision.shown());

    let revision = caravan.ask(run.then("Обнови цены")).await;
    let refreshed = itinerary(&revision, &[]);
    assert_eq!((total(&refreshed) - total(&with_nara)).round(), 2500.0, "25 euros, in roubles");
    assert!(revision.shown().contains("стало"), "{}", revision.shown());

    let (approval, booking) = approved(&caravan, run.then("Забронируй")).await;
    assert_eq!(approval["input"]["amount"], refreshed["flights"][0]["price"]["amount"]);
    let booked = itinerary(&booking, &[]);
    assert_eq!(booked["flights"][0]["price"]["basis"], "booked");
    assert!(booking.shown().contains("Забронировано") && !booked.to_string().contains("Sample"));
    assert_eq!(providers.duffel().booking_requests().len(), 1);
    assert!(providers.model().refusals().is_empty());
}

#[tokio::test]
async fn a_trip_goes_from_search_through_a_saving_to_approved_bookings_and_a_cancellation() {
    let (_world, providers, caravan) = agency(&[]).await;
    let tenant = caravan.tenant(None).await;
    let (ada, bob) = (caravan.member(&tenant, "ada", "user").await, caravan.member(&tenant, "bob", "user").await);
    let run = ada.ask(LISBON).await;
    let (first, cheaper) = (itinerary(&run, &["budget"]), ada.ask(run.then("Make it cheaper")).await);
    assert!(total(&itinerary(&cheaper, &["budget"])) < total(&first));

    let mut refused = ada.start(run.then("Book it")).await;
    let summary = refused.until("approval").await["input"]["summary"].take();
    assert!(text(&summary).contains("→ Lisbon (LIS)") && text(&summary).ends_with("for 2 adults"), "{summary}");
    ada.decide(&refused, false).await.ok();
    refused.complete().await;
    assert!(providers.duffel().booking_requests().is_empty());

    approved(&ada, run.then("Book it")).await;
    let booked = itinerary(&approved(&ada, run.then("Book the hotel")).await.1, &["budget"]);
    assert_eq!([&booked["flights"][0]["price"]["basis"], &booked["stays"][0]["price"]["basis"]], ["booked"; 2]);
    assert_eq!(ada.ask("/trip-status").await.shown().matches("confirmed").count(), 2);
    assert_eq!(bob.ask("/trip-status").await.shown(), "You have no bookings.");

    let (approval, cancelled) = approved(&ada, run.then("Cancel the flight")).await;
    assert!(text(&approval["input"]["summary"]).ends_with("with no refund"), "{approval}");
    assert!(cancelled.shown().starts_with("The refund would be 0.00 EUR."), "{}", cancelled.shown());
    assert!(ada.ask("/trip-status").await.shown().contains("cancelled"));
}

#[tokio::test]
async fn a_plan_over_its_budget_goes_back_to_the_model_until_it_fits() {
    let (_world, _providers, caravan) = agency(&[]).await;
    let dearest = total(&itinerary(&caravan.ask(LISBON).await, &["budget"]));
    let run = caravan.ask(format!("{LISBON}, budget {:.0} EUR", dearest - 10.0)).await;
    assert_eq!(run.results().iter().filter(|status| **status == "error").count(), 1);
    assert!(total(&itinerary(&run, &[])) <= dearest - 10.0);
    let run = caravan.ask(format!("{LISBON}, budget 100 EUR")).await;
    assert!(run.of("artifact").is_empty() && run.shown().contains("over your budget"), "{}", run.shown());
}

#[tokio::test]
async fn with_a_live_token_a_booking_waits_for_an_admin() {
    let (_world, providers, caravan) =
        agency(&[("DUFFEL_API_KEY", Duffel::LIVE_TOKEN), ("DUFFEL_LIVE_BOOKING", "1")]).await;
    let (ada, staff) =
        (caravan.member("default", "ada", "user").await, caravan.member("default", "sam", "staff").await);
    let mut run = ada.start(ada.ask(LISBON).await.then("Book it")).await;
    run.until("approval").await;
    for client in [&ada, &staff] {
        assert_eq!(client.decide(&run, true).await.status, 403);
    }
    assert!(providers.duffel().booking_requests().is_empty());
    caravan.decide(&run, true).await.ok();
    assert!(run.complete().await.shown().contains("Booked"));
}

#[tokio::test]
async fn a_booking_that_the_provider_leaves_open_is_unknown_and_is_not_sent_again() {
    let (_world, providers, caravan) = agency(&[]).await;
    let plan = caravan.ask(LISBON).await;
    providers.duffel().spoil_next(Mishap::Pending);
    assert_eq!(approved(&caravan, plan.then("Book it")).await.1.results().pop(), Some("unknown"));
    assert_eq!(caravan.list("/v1/calls?status=unknown").await.len(), 1);
    providers.duffel().settle_pending();
    assert!(approved(&caravan, plan.then("Book it")).await.1.shown().contains("Booked"));
    assert_eq!(providers.duffel().booking_requests().len(), 1);
}

#[tokio::test]
async fn with_no_flight_key_it_says_what_is_missing_and_still_answers_from_its_own_documents() {
    let (_world, _providers, caravan) = agency(&[("DUFFEL_API_KEY", "")]).await;
    for (question, parts) in [
        (LISBON, ["DUFFEL_API_KEY is not set", "Weather, Lisbon"]),
        ("What is the hotel limit in the policy?", ["160 EUR", "travel-policy.md:"]),
        ("Какие суточные в командировке?", ["55 евро", "travel-policy.ru.md:"]),
        ("Нужна ли виза из Москвы в Японию?", ["нужна виза", "консульстве"]),
    ] {
        let answer = caravan.ask(question).await.shown();
        assert!(parts.iter().all(|part| answer.contains(part)), "{answer}");
    }
}

#[tokio::test]
async fn the_hook_keeps_a_card_number_from_a_tool_with_no_program_but_the_binary() {
    let (mut world, providers) = (World::sqlite().await, Demo::start().await.unwrap());
    world.env.extend(providers.env().into_iter().filter(|(name, _)| !name.starts_with("ANTHROPIC")));
    let search = |query| call("search_docs", json!({"query": query}));
    world.play([search("Is 4111 1111 1111 1111 allowed?"), search("Are cards allowed?")]);
    let run = world.up_with(&[]).await.ask("Pay with my card.").await;
    assert_eq!(run.results(), ["denied", "ok"]);
    assert!(text(&run.of("tool_result")[0]["text"]).contains("holds a card number"));
    assert!(!world.env.contains_key("PATH") && !world.log().contains("4111 1111"));
}
