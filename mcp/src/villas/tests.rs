use caravan_chassis::db::testing::new_postgres_database;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::kit::Settings;
use crate::tests::{Client, assert_has, column, text, with};

const WEEK: [&str; 2] = ["2027-03-01", "2027-03-08"];

/// Olga owns Villa Lotus, at 100 EUR a night, and Max manages it for 15%.
struct Scene {
    /// Two servers on one database.
    replicas: [Client; 2],
    villa: Value,
}

async fn on_both_databases(test: impl AsyncFn(Scene)) {
    let folder = tempfile::tempdir().unwrap();
    for url in [format!("sqlite:{}", folder.path().display()), new_postgres_database().await] {
        let variables = [("VILLAS_DATABASE_URL", url.as_str()), ("MUTATIONS_PER_MINUTE", "1000")];
        let replicas = [Client::of("villas", &variables).await, Client::of("villas", &variables).await];
        let listing = json!({"name": "Villa Lotus", "place": "Самуи, Thailand", "max_guests": 4, "min_nights": 2,
            "nightly_price": euros("100"), "manager_fee_percent": 15});
        let villa = replicas[0].acting_for("olga").output("save_villa", listing).await["villa_id"].take();
        let scene = Scene { replicas, villa };
        let code = scene.by("olga").output("set_manager", scene.at(json!({"invite": true}))).await["code"].take();
        scene.by("max").output("accept_invitation", json!({"code": code})).await;
        assert_has(scene.by("eve").failure("accept_invitation", json!({"code": code})).await, "used or expired");
        test(scene).await;
    }
}

fn euros(amount: &str) -> Value {
    json!({"amount": amount, "currency": "EUR"})
}

fn about(booking: &Value, rest: Value) -> Value {
    with(json!({"booking_id": booking["booking_id"], "summary": booking["summary"]}), rest)
}

fn confirm(booking: &Value) -> Value {
    about(booking, json!({"confirm": true}))
}

impl Scene {
    fn by(&self, user: &'static str) -> Client {
        self.replicas[0].acting_for(user)
    }

    fn at(&self, rest: Value) -> Value {
        with(json!({"villa_id": self.villa}), rest)
    }

    fn stay(&self, [check_in, check_out]: [&str; 2], total: &str) -> Value {
        self.at(json!({"villa_name": "Villa Lotus", "check_in": check_in, "check_out": check_out, "guests": 2,
            "guest_name": "A guest", "total": euros(total)}))
    }

    /// The result of a change, and the users who are told of it.
    async fn change(&self, user: &'static str, tool: &str, input: Value) -> (Value, Value) {
        let result = self.by(user).result(tool, input).await;
        assert_eq!(result.is_error, Some(false), "{}", text(&result));
        (result.structured_content.unwrap(), column(&json!(result.meta)["caravan/notices"], "user"))
    }
}

#[tokio::test]
async fn of_overlapping_requests_confirmed_at_once_exactly_one_is_booked() {
    on_both_databases(async |scene| {
        let mut requests = Vec::new();
        for (guest, day) in ["g1", "g2", "g3", "g4", "g5", "g6"].into_iter().zip(1..) {
            let dates = [format!("2027-03-{day:02}"), format!("2027-03-{:02}", day + 7)];
            requests.push(scene.by(guest).output("request_stay", scene.stay([&dates[0], &dates[1]], "700")).await);
        }
        let hosts = [scene.replicas[0].acting_for("olga"), scene.replicas[1].acting_for("max")];
        let confirming = requests.iter().zip(hosts.iter().cycle());
        let results = join_all(confirming.map(|(request, host)| host.result("decide_request", confirm(request)))).await;
        let (won, lost): (Vec<_>, Vec<_>) = results.iter().partition(|result| result.is_error == Some(false));
        assert_eq!(won.len(), 1);
        lost.iter().for_each(|result| assert_has(text(result), "already declined"));
        assert_eq!(json!(won[0].meta)["caravan/notices"].as_array().unwrap().len(), 7);
        let confirmed = scene.by("olga").output("list_bookings", json!({"status": "confirmed"})).await;
        assert_eq!(confirmed["bookings"].as_array().unwrap().len(), 1);
    })
    .await;
}

#[tokio::test]
async fn the_database_itself_refuses_a_night_twice() {
    caravan_chassis::db::testing::on_both_databases(&super::market::SCHEMA, async |db| {
        let take = |stay| {
            caravan_chassis::db::Sql::new("INSERT INTO villa_nights VALUES ('t', 'v', '2027-03-01', ?)").bind(stay)
        };
        assert!(db.execute(take("one")).await.is_ok() && db.execute(take("another")).await.is_err());
    })
    .await;
}

#[tokio::test]
async fn a_stay_is_priced_by_the_night_and_each_side_is_told_of_the_other() {
    on_both_databases(async |scene| {
        let season = json!({"first_night": "2027-03-06", "last_night": "2027-03-31", "nightly_price": euros("150.55")});
        assert_eq!(scene.change("max", "set_calendar", scene.at(season)).await.1, json!(["olga"]));
        let search = json!({"words": "САМУИ, lotus%", "check_in": WEEK[0], "check_out": WEEK[1], "guests": 4});
        let found = async || column(&scene.by("ann").output("search_villas", search.clone()).await["villas"], "total");
        assert_eq!(found().await, json!([euros("801.10")]));
        assert_has(scene.by("ann").failure("request_stay", scene.stay(WEEK, "700")).await, "The total is 801.10 EUR");

        let (booking, told) = scene.change("ann", "request_stay", scene.stay(WEEK, "801.1")).await;
        assert_eq!(told, json!(["olga", "max"]));
        assert_eq!(scene.change("max", "decide_request", confirm(&booking)).await.1, json!(["olga", "ann"]));
        assert_eq!(found().await, json!([]));
        let close = scene.at(json!({"first_night": "2027-03-07", "last_night": "2027-03-09", "closed": true}));
        assert_has(scene.by("max").failure("set_calendar", close.clone()).await, "A confirmed stay");
        scene.by("max").output("set_calendar", with(close.clone(), json!({"closed": false}))).await;
        assert_has(scene.by("bob").failure("request_stay", scene.stay(WEEK, "801.10")).await, "are taken");
        // One guest may arrive on the day that another leaves.
        scene.by("bob").output("request_stay", scene.stay([WEEK[1], "2027-03-10"], "301.10")).await;

        scene.by("olga").output("save_villa", scene.at(json!({"manager_fee_percent": 50}))).await;
        let statement = async || scene.by("olga").output("get_statement", scene.at(json!({"month": "2027-03"}))).await;
        let march = statement().await;
        assert_eq!([&march["manager_fees"], &march["net"]], [&euros("120.17"), &euros("680.93")]);

        assert_eq!(scene.change("ann", "cancel_stay", about(&booking, json!({}))).await.1, json!(["olga", "max"]));
        assert_eq!((found().await, &statement().await["nights"]), (json!([euros("801.10")]), &json!(0)));
        assert_eq!(scene.change("max", "set_calendar", close).await.1, json!(["bob", "olga"]));
    })
    .await;
}

#[tokio::test]
async fn rights_follow_the_caller() {
    on_both_databases(async |scene| {
        let arrival = scene.at(json!({"title": "Arrival", "text": "The gate code is 4071."}));
        scene.by("max").output("save_house_document", arrival.clone()).await;
        let booking = scene.by("ann").output("request_stay", scene.stay(WEEK, "700")).await;
        let knows_code = async |user| {
            scene.by(user).output("read_house_documents", scene.at(json!({}))).await.to_string().contains("4071")
        };
        let nights = scene.at(json!({"first_night": WEEK[0], "last_night": WEEK[1], "closed": true}));
        for (user, tool, input, refusal) in [
            ("ann", "decide_request", confirm(&booking), "owner or manager"),
            ("ann", "set_calendar", nights, "owner or manager"),
            ("ann", "save_house_document", arrival, "owner or manager"),
            ("eve", "decide_request", confirm(&booking), "no such booking"),
            ("eve", "cancel_stay", about(&booking, json!({"summary": "?"})), "no such booking"),
            ("max", "decide_request", with(confirm(&booking), json!({"summary": "Another"})), "`summary`"),
            ("max", "get_statement", scene.at(json!({"month": "2027-03"})), "Only this villa's owner may"),
            ("max", "save_villa", scene.at(json!({"manager_fee_percent": 99})), "Only this villa's owner may"),
            ("max", "set_manager", scene.at(json!({"invite": true})), "Only this villa's owner may"),
        ] {
            assert_has(scene.by(user).failure(tool, input).await, refusal);
        }
        assert!(!knows_code("ann").await);
        scene.by("max").output("decide_request", confirm(&booking)).await;
        assert!(knows_code("ann").await && !knows_code("eve").await);

        assert_eq!(scene.change("olga", "set_manager", scene.at(json!({"invite": false}))).await.1, json!(["max"]));
        scene.by("olga").output("save_villa", scene.at(json!({"is_listed": false}))).await;
        assert!(knows_code("ann").await);
        for outsider in ["eve", "max"] {
            assert_eq!(scene.by(outsider).output("list_bookings", json!({})).await["bookings"], json!([]));
            assert_has(scene.by(outsider).failure("get_villa", scene.at(json!({}))).await, "no such villa");
        }
        let elsewhere = json!({"caravan/caller": {"tenant": "other", "user": "olga"}});
        let call = json!({"name": "get_villa", "arguments": scene.at(json!({})), "_meta": elsewhere});
        assert_has(text(&scene.by("olga").call(call).await.unwrap()), "no such villa");
    })
    .await;
}

#[tokio::test]
async fn a_repeated_call_changes_nothing_and_brings_its_notices_again() {
    on_both_databases(async |scene| {
        let meta = json!({"caravan/caller": {"tenant": "default", "user": "ann"}, "caravan/call-key": "run_1/call_1"});
        let call = json!({"name": "request_stay", "arguments": scene.stay(WEEK, "700"), "_meta": meta});
        let results = join_all(scene.replicas.iter().map(|replica| replica.call(call.clone()))).await;
        let [first, second] = [0, 1].map(|index| json!(results[index].as_ref().unwrap()));
        assert_eq!(first, second);
        assert_eq!(column(&first["_meta"]["caravan/notices"], "user"), json!(["olga", "max"]));
        assert_has(scene.by("ann").failure("request_stay", scene.stay(WEEK, "700")).await, "already asked");
    })
    .await;
}

#[tokio::test]
async fn a_stay_that_cannot_be_is_refused_with_its_cause() {
    on_both_databases(async |scene| {
        for (change, cause) in [
            (json!({"check_in": "2027-01-01"}), "from today"),
            (json!({"check_out": WEEK[0]}), "no night"),
            (json!({"check_out": "2027-03-02"}), "shortest stay is 2"),
            (json!({"check_out": "2029-03-02"}), "366 nights"),
            (json!({"guests": 5}), "takes 4 guests"),
            (json!({"villa_name": "Villa Grand"}), "`villa_name`"),
            (json!({"total": {"amount": "700", "currency": "THB"}}), "700 EUR"),
            (json!({"note": "a\0b"}), "NUL"),
        ] {
            assert_has(scene.by("ann").failure("request_stay", with(scene.stay(WEEK, "700"), change)).await, cause);
        }
    })
    .await;
}

#[tokio::test]
async fn the_operator_names_the_database_and_may_name_the_owners() {
    for url in ["", "mysql://root:s3cret@db", "villas.db"] {
        let error = crate::build("villas", &Settings::of(&[("VILLAS_DATABASE_URL", url)])).err().unwrap().to_string();
        assert!(error.starts_with("VILLAS_DATABASE_URL") && !error.contains("s3cret"), "{error}");
    }
    let folder = tempfile::tempdir().unwrap();
    let variables = [("VILLAS_DATA_DIR", folder.path().to_str().unwrap()), ("VILLAS_OWNERS", "otto, olga")];
    let market = Client::of("villas", &variables).await;
    let listing = json!({"name": "Hut", "place": "Lamai", "max_guests": 2, "nightly_price": euros("10")});
    assert_has(market.failure("save_villa", listing.clone()).await, "not made this user an owner");
    market.acting_for("olga").output("save_villa", listing).await;
}
