//! The revenue report, against sums that are made another way.

use caravan_sim::Stripe;
use jiff::{Timestamp, ToSpan};
use rust_decimal::Decimal;
use serde_json::{Value, from_value, json};

use super::{at, staff};
use crate::product::stripe::{Charge, Customer};
use crate::tests::{Client, assert_has, recording};

async fn report(client: &Client, start: &str, end: &str) -> Value {
    client.output("get_revenue_report", json!({"start_date": start, "end_date": end})).await
}

#[tokio::test]
async fn each_currency_is_summed_apart_and_payouts_are_not_revenue() {
    let stripe = Stripe::start().await.unwrap();
    let (ada, noon) = (stripe.add_customer("Ada", "ada@example.com"), at("2026-12-10T12:00"));
    stripe.add_refund(&stripe.add_charge(&ada, "Kettle", 10000, "eur", noon), 2500, noon);
    stripe.add_charge(&ada, "Tea", 3000, "jpy", at("2026-12-10T23:59:59"));
    stripe.add_charge(&ada, "Tea", 7000, "jpy", at("2026-12-11T00:00"));
    for (category, amount, fee) in
        [("dispute", -1000, 1500), ("fee", -200, 0), ("refund_failure", 500, 0), ("payout", -4000, 0)]
    {
        stripe.add_transaction(category, amount, fee, "eur", noon);
    }
    let client = staff(&stripe, &[]).await;
    let totals = json!([
        {"currency": "EUR", "payments": 1, "gross": "100.00", "refunds": "20.00", "disputes": "10.00", "fees": "20.20",
         "net": "49.80", "not_counted": {"payout": "-40.00"}},
        {"currency": "JPY", "payments": 1, "gross": "3000", "refunds": "0", "disputes": "0", "fees": "117", "net": "2883"},
    ]);
    assert_eq!(report(&client, "2026-12-10", "2026-12-10").await["totals"], totals);
    assert_eq!(report(&client, "2026-11-01", "2026-11-30").await["totals"], json!([]));

    let in_zone = |zone| json!({"start_date": "2026-12-11", "end_date": "2026-12-11", "time_zone": zone});
    assert_eq!(client.output("get_revenue_report", in_zone("Asia/Tokyo")).await["totals"][0]["gross"], "10000");
    assert_has(client.failure("get_revenue_report", in_zone("Tokyo")).await, "no IANA zone");
}

#[tokio::test]
async fn every_page_is_read_and_a_capped_report_says_which_days_it_covers() {
    let stripe = Stripe::start().await.unwrap();
    let ada = stripe.add_customer("Ada", "ada@example.com");
    for (day, count) in [("01", 130), ("02", 90), ("03", 90)] {
        (0..count).for_each(|_| _ = stripe.add_charge(&ada, "Tea", 1001, "usd", at(&format!("2026-12-{day}T12:00"))));
    }
    let facts = |it: &Value| json!([it["complete"], it["start_date"], it["totals"][0]["gross"]]);
    let whole = report(&staff(&stripe, &[]).await, "2026-12-01", "2026-12-03").await;
    assert_eq!((facts(&whole), &whole["note"]), (json!([true, "2026-12-01", "3103.10"]), &Value::Null));

    let capped = staff(&stripe, &[("PRODUCT_REPORT_PAGES_MAX", "1")]).await;
    let cut = report(&capped, "2026-12-01", "2026-12-03").await;
    assert_eq!(facts(&cut), json!([false, "2026-12-03", "900.90"]));
    assert_has(&cut["note"], "Ask again for 2026-12-01 to 2026-12-02");
    let within_a_day = report(&capped, "2026-11-01", "2026-12-01").await;
    assert_eq!(facts(&within_a_day), json!([false, "2026-12-01", "1001.00"]));
    assert_has(&within_a_day["note"], "even that day is not whole");
}

/// The retail database of τ²-bench (Sierra Research, MIT) has no dates, so its orders are put eight hours apart.
#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn the_report_agrees_with_a_sum_over_a_public_retail_database() {
    let (database, stripe) = (recording("tau/retail_db.json"), Stripe::start().await.unwrap());
    let orders = database["orders"].as_object().unwrap();
    let mut time: Timestamp = at("2026-01-01T00:00");
    for user in database["users"].as_object().unwrap().values() {
        let customer = stripe.add_customer(user["user_id"].as_str().unwrap(), user["email"].as_str().unwrap());
        for id in user["orders"].as_array().unwrap().iter().map(|id| id.as_str().unwrap()) {
            let cents =
                |at: usize| orders[id]["payment_history"][at]["amount"].as_f64().map(|it| (it * 100.0).round() as i64);
            let charge = stripe.add_charge(&customer, id, cents(0).unwrap(), "usd", time);
            cents(1).map(|amount| stripe.add_refund(&charge, amount, time + 1.hour()));
            time += 8.hours();
        }
    }
    // By the items' prices and the orders' statuses, none of which the simulator was given.
    let worth = |order: &Value| -> Decimal {
        order["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["price"].to_string().parse::<Decimal>().unwrap())
            .sum()
    };
    let gross: Decimal = orders.values().map(worth).sum();
    let refunds: Decimal = orders.values().filter(|order| order["status"] == "cancelled").map(worth).sum();

    let year = report(&staff(&stripe, &[]).await, "2026-01-01", "2026-12-31").await;
    println!("{year}");
    let sum = |field: &str| from_value::<Decimal>(year["totals"][0][field].clone()).unwrap();
    assert_eq!((&year["complete"], &year["totals"][0]["payments"]), (&json!(true), &json!(orders.len())));
    assert_eq!((sum("gross"), sum("refunds"), sum("net") + sum("fees")), (gross, refunds, gross - refunds));
}

#[test]
#[ignore = "needs CARAVAN_RECORDINGS"]
fn stripes_own_examples_can_be_read() {
    let objects = recording("stripe/objects.json");
    let charge: Charge<Customer> = from_value(objects["charge"].clone()).unwrap();
    assert_eq!((charge.state(), charge.refundable()), ("not_captured", 0));
    for name in ["customer", "deleted_customer"] {
        assert_eq!(from_value::<Customer>(objects[name].clone()).unwrap().id, objects[name]["id"]);
    }
}
