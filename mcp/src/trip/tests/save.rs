//! `save_itinerary` and `list_bookings`, beside the servers that make the offers and the bookings.

use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::tests::{Client, Providers, assert_has, column, text, with};
use crate::{flights, hotels};

const SAVE: &str = "save_itinerary";

struct Agency {
    providers: Providers,
    trip: Client,
    /// The inputs that book a return flight from London to Lisbon for one, and four nights there.
    flight: Value,
    hotel: Value,
}

impl Agency {
    async fn open() -> Self {
        let providers = Providers::start().await;
        let search =
            json!({"origin": "LHR", "destination": "LIS", "departure_date": "2027-05-10", "return_date": "2027-05-14"});
        let flight = flights::tests::booking::order(&providers.client("flights", &[]).await, search).await;
        let rates = hotels::tests::rates(&providers.client("hotels", &[]).await, json!({"adults": 1})).await;
        Self { trip: providers.client("trip", &[]).await, providers, flight, hotel: hotels::tests::order(&rates[1]) }
    }

    fn plan(&self, changes: Value) -> Value {
        let tram = json!({"amount": "5", "currency": "EUR", "per_person": true, "times": 2, "from_user": true});
        let activities = json!([
            {"title": "Tower", "place": "Belém", "start": "10:00", "end": "12:00", "cost": tram},
            {"title": "Fado", "place": "Clube Inventado", "start": "22:00", "end": "01:00", "category": "food"},
        ]);
        let plan = json!({
            "title": "Lisbon in May", "summary": "Four nights.", "start_date": "2027-05-10", "end_date": "2027-05-14",
            "party": {"adults": 1}, "budget": {"amount": "1500", "currency": "GBP"},
            "flights": [{"id": self.flight["offer_id"]}], "hotels": [{"id": self.hotel["rate_id"]}],
            "days": [{"date": "2027-05-11", "place": "Lisbon", "activities": activities}],
            "other_costs": [{"title": "Meals", "category": "food", "cost": {"amount": "16000", "currency": "JPY"}}],
        });
        with(plan, changes)
    }

    /// The result and the artifact, which must fit the published schema.
    async fn save(&self, changes: Value) -> (Value, Value) {
        let result = self.trip.result(SAVE, self.plan(changes)).await;
        assert_eq!(result.is_error, Some(false), "{}", text(&result));
        let mut artifact = json!(result.meta)["caravan/artifact"].take();
        assert_eq!(artifact["kind"], "itinerary");
        jsonschema::validate(&super::schema(), &artifact["data"]).unwrap();
        (result.structured_content.unwrap(), artifact["data"].take())
    }
}

fn decimal(amount: &Value) -> Decimal {
    amount.as_str().unwrap().parse().unwrap()
}

fn offers(saved: &Value) -> Value {
    json!({"flights": saved["flights"], "hotels": saved["hotels"]})
}

#[tokio::test]
async fn a_good_plan_becomes_an_artifact_with_each_prices_source_and_time() {
    let agency = Agency::open().await;
    let (saved, trip) = agency.save(json!({})).await;
    let price = &trip["flights"][0]["price"];
    assert_eq!(
        [&price["amount"], &trip["stays"][0]["price"]["amount"]],
        [&agency.flight["amount"], &agency.hotel["amount"]]
    );
    assert_eq!([&price["basis"], &price["source"], &price["as_of"]], ["quote", "Duffel", "2027-01-02T12:00:00Z"]);
    assert_eq!(column(&trip["budget"]["by_basis"], "basis"), json!(["quote", "estimate", "user"]));
    // The tax at the hotel, the tram and the meals, at 0.85 pounds to the euro.
    let euros = decimal(&agency.flight["amount"]) + decimal(&agency.hotel["amount"]) + Decimal::from(8 + 10 + 100);
    assert!((decimal(&saved["budget"]["total"]) - euros * Decimal::new(85, 2)).abs() <= Decimal::new(2, 2), "{saved}");

    assert_eq!(saved["checks"]["distances"], "not_checked: Clube Inventado is unverified.");
    assert_eq!(saved["checks"].as_object().unwrap().values().filter(|status| *status == "passed").count(), 7);
    let [tower, fado] = [0, 1].map(|at| &trip["days"][0]["activities"][at]);
    assert_eq!(
        (&tower["place"]["coordinates"]["latitude"], &fado["place"]["verified"]),
        (&json!(38.697), &json!(false))
    );
    assert_eq!(trip["days"][0]["weather"]["kind"], "typical");
    assert_eq!(column(&trip["events"], "title").as_array().unwrap()[1..4], ["Harbour Inn", "Tower", "Fado"]);
    assert_eq!([&trip["events"][1]["end"], &trip["events"][3]["end"]], ["2027-05-14", "2027-05-12T01:00:00+01:00"]);
}

#[tokio::test]
async fn faults_go_back_to_the_model_together_and_give_no_artifact() {
    let agency = Agency::open().await;
    let early = json!([{"date": "2027-05-10", "place": "Lisbon", "activities": [{"title": "Run", "start": "05:00"}]}]);
    let budget = json!({"amount": "100", "currency": "GBP"});
    let plan = agency.plan(json!({"party": {"adults": 2}, "hotels": [], "days": early, "budget": budget}));
    let result = agency.trip.result(SAVE, plan).await;
    assert_eq!((result.is_error, &result.meta), (Some(true), &None));
    for part in [
        "beds failed: There is no bed near Lisbon (LIS) for the night of 2027-05-10, 2027-05-11, 2027-05-12, 2027-05-13.",
        "presence failed: The party cannot be at \"Run\" (Lisbon, 2027-05-10 05:00): the party arrives in Lisbon",
        "ticket is for 1 adult, but the party is 2 adults",
        "over the budget of 100",
        "Other checks: dates passed, zones passed",
    ] {
        assert_has(text(&result), part);
    }
}

#[tokio::test]
async fn a_model_cannot_state_or_alter_an_offers_price() {
    let agency = Agency::open().await;
    let (saved, _) = agency.save(json!({})).await;
    agency.providers.duffel.expire_offers();
    let (id, receipt) = (&saved["flights"][0]["id"], saved["flights"][0]["receipt"].as_str().unwrap());
    let cheaper = receipt.replace(agency.flight["amount"].as_str().unwrap(), "1.00");
    for (flight, part) in [
        (json!({"id": id, "price": "1.00"}), "'price' was unexpected"),
        (json!({"id": id, "receipt": cheaper}), "receipt is altered"),
        (json!({"id": "off_invented", "receipt": receipt}), "is another offer's"),
        (json!({"id": "off_invented"}), "Otherwise search again"),
    ] {
        let plan = agency.plan(with(offers(&saved), json!({"flights": [flight]})));
        assert_has(agency.trip.failure(SAVE, plan).await, part);
    }
}

#[tokio::test]
async fn expired_offers_only_warn_on_any_replica_and_a_refresh_shows_what_changed() {
    let mut agency = Agency::open().await;
    let (saved, first) = agency.save(json!({})).await;
    agency.providers.duffel.expire_offers();
    agency.providers.duffel.raise_prices(1500);
    agency.trip = agency.providers.client("trip", &[]).await;

    let (revised, second) = agency.save(with(offers(&saved), json!({"title": "A week later"}))).await;
    assert_eq!((&second["events"], &second["budget"]["total"]), (&first["events"], &first["budget"]["total"]));
    assert_eq!([&second["flights"][0]["price"]["basis"], &second["stays"][0]["price"]["basis"]], ["expired_quote"; 2]);
    assert_has(&revised["warnings"][1], "Harbour Inn: the offer has expired, and its price is that of 2027-01-02");

    let (refreshed, third) = agency.save(with(offers(&revised), json!({"refresh": true}))).await;
    assert_eq!((&third["events"], &third["flights"][0]["price"]["basis"]), (&first["events"], &json!("quote")));
    assert_eq!(refreshed["changes"].as_array().unwrap().len(), 2, "{refreshed}");
    for (change, was) in [0, 1].map(|at| &refreshed["changes"][at]).into_iter().zip([&agency.flight, &agency.hotel]) {
        let was = decimal(&was["amount"]);
        assert_has(change, &format!("was {was} EUR, now {} EUR", was + Decimal::from(15)));
    }
    assert_eq!(agency.save(offers(&refreshed)).await.0.get("changes"), None);
}

#[tokio::test]
async fn bookings_are_listed_and_planned_only_for_their_owner_and_leave_no_trace_in_the_artifact() {
    let agency = Agency::open().await;
    let flight = agency.providers.client("flights", &[]).await.output("book_flight", agency.flight.clone()).await;
    let hotel = agency.providers.client("hotels", &[]).await.output("book_hotel", agency.hotel.clone()).await;
    let listed = agency.trip.output("list_bookings", json!({})).await;
    assert_eq!(column(&listed["bookings"], "reference"), json!([flight["reference"], hotel["reference"]]));

    let booked = json!({"flights": [{"id": flight["booking_id"]}], "hotels": [{"id": hotel["booking_id"]}]});
    let (saved, trip) = agency.save(booked.clone()).await;
    assert_eq!([&trip["flights"][0]["price"]["basis"], &saved["checks"]["party"]], ["booked", "passed"]);
    for private in ["King", "example.com", "ord_", "bok_", flight["reference"].as_str().unwrap()] {
        assert!(!trip.to_string().contains(private), "{private}");
    }

    let bob = agency.trip.acting_for("bob");
    assert_eq!(bob.output("list_bookings", json!({})).await, json!({"bookings": [], "count": 0}));
    assert_has(bob.failure(SAVE, agency.plan(booked)).await, "no booking with this id");
    agency.providers.duffel.disable_stays();
    let listed = agency.trip.output("list_bookings", json!({})).await;
    assert_eq!((&listed["count"], listed.get("notes")), (&json!(1), None));
}

#[tokio::test]
async fn a_trip_can_be_planned_with_no_key_and_with_every_provider_down() {
    let mut agency = Agency::open().await;
    let cost = json!({"amount": "80", "currency": "EUR"});
    let stay =
        json!({"name": "A flat", "place": "Lisbon", "check_in": "2027-05-10", "check_out": "2027-05-14", "cost": cost});
    let train = json!({
        "mode": "train", "from": "Madrid", "to": "Lisbon", "departs": "2027-05-10T09:00", "arrives": "2027-05-10T17:00",
        "cost": cost,
    });
    let unquoted = json!({"flights": [], "hotels": [], "stays": [stay], "transport": [train]});
    agency.trip = agency.providers.client("trip", &[("DUFFEL_API_KEY", "")]).await;
    let (saved, trip) = agency.save(unquoted.clone()).await;
    assert_eq!([&saved["checks"]["beds"], &trip["stays"][0]["price"]["basis"]], ["passed", "estimate"]);
    assert_eq!(trip["transport"][0]["departs"], "2027-05-10T09:00:00+02:00");

    let down = crate::tests::stand_in(axum::Router::new());
    agency.trip =
        agency.providers.client("trip", &[("OPEN_METEO_BASE_URL", &down), ("FRANKFURTER_BASE_URL", &down)]).await;
    let (saved, trip) = agency.save(unquoted).await;
    assert_has(&saved["checks"]["budget"], "not_checked: There is no rate from EUR to GBP");
    assert_has(&saved["warnings"], "could not be looked up");
    assert_eq!((&trip["days"][0]["place"]["verified"], trip["days"][0].get("weather")), (&json!(false), None));
}
