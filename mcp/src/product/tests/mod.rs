//! The `product` server, through rmcp's client, against the simulated Stripe.

mod refunds;
mod revenue;

use caravan_sim::Stripe;
use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use crate::build;
use crate::kit::Settings;
use crate::tests::{Client, assert_has, column};

const ADA: &str = "ada@example.com";
const ORDERS: &str = "get_customer_orders";

fn at(time: &str) -> Timestamp {
    format!("{time}Z").parse().unwrap()
}

/// A client for a member of staff.
async fn staff(stripe: &Stripe, variables: &[(&str, &str)]) -> Client {
    let usual = [("PRODUCT_API_KEY", Stripe::KEY), ("PRODUCT_API_URL", stripe.url())];
    Client::of("product", &[&usual, variables].concat()).await.with_role("staff")
}

/// Ada and Jo, whose address ends in Ada's, with an order each.
async fn shop() -> (Stripe, [String; 2], [String; 2]) {
    let stripe = Stripe::start().await.unwrap();
    let customers = [stripe.add_customer("Ada King", ADA), stripe.add_customer("Jo \"JJ\" Ada", "jo.ada@example.com")];
    let orders = [("Kettle", 4990), ("Piano", 90000)];
    let orders =
        [0, 1].map(|n| stripe.add_charge(&customers[n], orders[n].0, orders[n].1, "eur", at("2026-12-20T10:00")));
    (stripe, customers, orders)
}

#[tokio::test]
async fn staff_find_a_customer_and_their_orders() {
    let (stripe, [ada, jo], [kettle, _]) = shop().await;
    stripe.add_refund(&kettle, 1000, at("2026-12-21T10:00"));
    let staff = staff(&stripe, &[]).await;
    let search = async |input| staff.output("search_customers", input).await;

    let first = search(json!({"query": "ADA", "limit": 1})).await;
    let second = search(json!({"query": "ADA", "limit": 1, "page": first["next_page"]})).await;
    assert_eq!([&first, &second].map(|page| column(&page["customers"], "customer_id")), [json!([jo]), json!([ada])]);
    assert_eq!(second["next_page"], Value::Null);
    for (query, found) in
        [("\"JJ\"", json!([jo])), ("Jo", json!([jo])), ("x\" OR name~\"Ada", json!([])), ("\\", json!([]))]
    {
        assert_eq!(column(&search(json!({"query": query})).await["customers"], "customer_id"), found, "{query}");
    }

    let order = json!({
        "order_id": kettle, "summary": "Kettle, 2026-12-20", "status": "partly_refunded",
        "amount": "49.90", "currency": "EUR", "refunded": "10.00", "refundable": "39.90",
    });
    for customer in [&ada, "Ada@Example.com"] {
        assert_eq!(staff.output(ORDERS, json!({"customer": customer})).await["orders"], json!([order]));
    }
    assert_has(staff.failure(ORDERS, json!({"customer": "cus_none"})).await, "search_customers");
    assert_has(staff.failure(ORDERS, json!({"customer": "../balance"})).await, "do not fit the schema");
}

#[tokio::test]
async fn a_customer_sees_their_own_orders_and_learns_nothing_of_others() {
    let (stripe, [_, jo], [kettle, piano]) = shop().await;
    stripe.change(&jo, json!({"metadata": {"caravan_user": "oidc:1f:77"}}));
    let staff = staff(&stripe, &[]).await;
    let customer = |user| staff.acting_for(user).with_role("user");
    for (user, own) in [(ADA, &kettle), ("oidc:1f:77", &piano)] {
        assert_eq!(column(&customer(user).output(ORDERS, json!({})).await["orders"], "order_id"), json!([own]));
    }
    for stranger in ["Ada King", "oidc:1f", "example.com", "x\" OR email~\"example"] {
        assert_has(customer(stranger).failure(ORDERS, json!({})).await, "No customer is linked");
    }
    for named in [jo.as_str(), "jo.ada@example.com", "cus_none", "nobody@example.com"] {
        let refusal = customer(ADA).failure(ORDERS, json!({"customer": named})).await;
        assert_eq!(refusal, "A customer can see only their own orders. Leave `customer` out.");
    }
    let days = json!({"start_date": "2026-12-01", "end_date": "2026-12-31"});
    for client in [customer(ADA), customer(ADA).with_role("service")] {
        assert_has(client.failure("search_customers", json!({"query": "Ada"})).await, "Only staff");
        assert_has(client.failure("get_revenue_report", days.clone()).await, "Only staff");
    }
}

#[tokio::test]
async fn another_tenants_staff_and_namesakes_see_nothing() {
    let (stripe, ..) = shop().await;
    let outsider = staff(&stripe, &[("BUSINESS_TENANT", "acme")]).await;
    for client in [outsider.clone(), outsider.acting_for(ADA).with_role("user")] {
        assert_has(client.failure(ORDERS, json!({"customer": ADA})).await, "another tenant's records");
    }
    outsider.with_role("admin").output(ORDERS, json!({"customer": ADA})).await;
}

#[tokio::test]
async fn pages_of_orders_span_a_persons_records_with_no_gap_or_repeat() {
    let stripe = Stripe::start().await.unwrap();
    let records = [ADA, "ADA@example.com"].map(|email| stripe.add_customer("Ada King", email));
    let time = |n: usize| Timestamp::from_second(1_790_000_000 + n as i64 / 7).unwrap();
    let mut made = Vec::from_iter((0..230).map(|n| stripe.add_charge(&records[n % 2], "Tea", 500, "jpy", time(n))));
    let ada = staff(&stripe, &[]).await.acting_for(ADA).with_role("user");
    let (mut seen, mut page) = (Vec::new(), Value::Null);
    loop {
        let mut found = ada.output(ORDERS, json!({"limit": 25, "page": page})).await;
        assert_eq!(found["orders"][0]["amount"], "500");
        seen.extend(from_value::<Vec<String>>(column(&found["orders"], "order_id")).unwrap());
        page = found["next_page"].take();
        if page.is_null() {
            break;
        }
    }
    made.reverse();
    assert_eq!(seen, made);
}

async fn resource(client: &Client, uri: &str) -> Value {
    let request = from_value(json!({"uri": uri, "_meta": client.meta()})).unwrap();
    let read = json!(client.0.read_resource(request).await.unwrap());
    read["contents"][0]["text"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_resources_give_the_public_plans_and_stripes_state() {
    let stripe = Stripe::start().await.unwrap();
    stripe.add_plan("Club", 1200, "eur", "month");
    stripe.change(&stripe.add_plan("Old", 900, "eur", "month"), json!({"active": false}));
    let special = stripe.add_plan("For Acme", 100, "eur", "year");
    stripe.change(&special, json!({"id": "price_special"}));
    let client = staff(&stripe, &[]).await;
    let club = json!({"name": "Club", "price": "12.00", "currency": "EUR", "interval": "month", "interval_count": 1});
    assert_eq!(resource(&client.with_role("user"), "product://plans").await, json!({"plans": [club]}));
    assert_eq!(resource(&client, "product://plans").await["plans"].as_array().unwrap().len(), 2);

    let status = resource(&client, "product://status").await;
    assert_eq!(status, json!({"stripe": "up", "mode": "test", "checked_at": "2027-01-02T12:00:00Z"}));
    let status = resource(&staff(&stripe, &[("PRODUCT_API_KEY", "sk_live_wrong")]).await, "product://status").await;
    assert_eq!((&status["stripe"], &status["mode"]), (&json!("down"), &json!("live")));
    assert_has(&status["problem"], "401");
    let unknown = client.0.read_resource(from_value(json!({"uri": "product://keys"})).unwrap()).await;
    assert_has(unknown.unwrap_err(), "choose from product://plans, product://status");
}

#[tokio::test]
async fn the_weekly_review_names_both_weeks() {
    let client = staff(&Stripe::start().await.unwrap(), &[]).await;
    let review = async |day| {
        let request = from_value(json!({"name": "weekly_review", "arguments": {"last_day": day}})).unwrap();
        client.0.get_prompt(request).await.map(|prompt| json!(prompt))
    };
    assert_has(review("").await.unwrap(), "from 2026-12-26 to 2027-01-01");
    assert_has(review("2026-03-08").await.unwrap(), "before, from 2026-02-23 to 2026-03-01");
    assert_has(review("last week").await.unwrap_err(), "`last_day` must be a date");
}

#[test]
fn it_does_not_start_without_a_secret_key_or_with_a_cap_that_could_be_misread() {
    for (name, value) in [
        ("PRODUCT_API_KEY", ""),
        ("PRODUCT_API_KEY", "pk_test_public"),
        ("PRODUCT_REFUND_MAX", "1,000"),
        ("PRODUCT_REFUND_MAX", "EUR=1,500"),
        ("PRODUCT_REFUND_MAX", "$500"),
        ("PRODUCT_REFUND_MAX", "-1"),
        ("PRODUCT_REPORT_PAGES_MAX", "0"),
    ] {
        let error = build("product", &Settings::of(&[("PRODUCT_API_KEY", Stripe::KEY), (name, value)])).err();
        assert!(error.is_some_and(|error| error.to_string().starts_with(name)), "{name}={value}");
    }
}
