//! Refunds: once for each call, within their caps, and only of what was approved.

use caravan_sim::RefundFault;
use futures::future::join_all;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::{ADA, at, shop, staff};
use crate::tests::{Client, assert_has, text, with};

const REFUND: &str = "create_refund";

fn refund(order: &str, amount: &str) -> Value {
    json!({"order_id": order, "amount": amount, "currency": "EUR"})
}

async fn keyed(client: &Client, key: &str, input: Value) -> CallToolResult {
    let meta = with(client.meta(), json!({"caravan/call-key": key}));
    client.call(json!({"name": REFUND, "arguments": input, "_meta": meta})).await.unwrap()
}

fn id(result: &CallToolResult) -> Value {
    result.structured_content.as_ref().unwrap_or_else(|| panic!("{}", text(result)))["refund_id"].clone()
}

#[tokio::test]
async fn a_repeated_call_gets_its_first_refund_even_on_another_replica_with_nothing_left() {
    let (stripe, _, [kettle, _]) = shop().await;
    let (one, other) = (staff(&stripe, &[]).await, staff(&stripe, &[]).await);
    let input = with(refund(&kettle, "49.9"), json!({"summary": "Kettle, 2026-12-20", "note": "Dented & late"}));
    let (first, racing) = tokio::join!(keyed(&one, "run_1:4", input.clone()), keyed(&other, "run_1:4", input.clone()));
    let later = keyed(&other, "run_1:4", input.clone()).await;
    assert_eq!([id(&racing), id(&later)], [id(&first), id(&first)]);
    assert_has(text(&later), "Nothing more was refunded");

    let [made] = &stripe.refunds()[..] else { panic!("{:?}", stripe.refunds()) };
    assert_eq!((&made["amount"], &made["metadata"]["note"]), (&json!(4990), &json!("Dented & late")));
    assert_eq!(stripe.idempotency_keys(), ["run_1:4"]);
    assert_has(text(&keyed(&one, "run_1:4", refund(&kettle, "1")).await), "belongs to another refund");
    assert_has(text(&keyed(&one, "run_1:5", input).await), "status is `refunded`");
}

#[tokio::test]
async fn with_no_call_key_the_same_arguments_are_one_refund_and_with_any_key_they_are_another() {
    let (stripe, _, [kettle, _]) = shop().await;
    let client = staff(&stripe, &[]).await;
    for amount in ["5", "5.00"] {
        client.output(REFUND, refund(&kettle, amount)).await;
    }
    assert_eq!(stripe.refunds().len(), 1);
    for key in ["plain", "plain", "ключ\r\nx: y", &"k".repeat(300), &"k".repeat(300)] {
        id(&keyed(&client, key, refund(&kettle, "5")).await);
    }
    assert_eq!(stripe.refunds().len(), 4);
}

#[tokio::test]
async fn a_lost_answer_is_recovered_and_a_doubt_is_called_unknown() {
    use RefundFault::{LoseAnswer, Refuse};
    let (stripe, _, [kettle, _]) = shop().await;
    let client = staff(&stripe, &[]).await;
    for (key, faults, refunds, said) in [
        ("a", vec![LoseAnswer], 1, "succeeded"),
        ("b", vec![LoseAnswer, Refuse(500)], 2, "succeeded"),
        ("c", vec![Refuse(500)], 3, "succeeded"),
        ("d", vec![Refuse(403)], 3, "Nothing was refunded. Stripe answered 403"),
        ("e", vec![Refuse(500), Refuse(500)], 3, "may or may not have been made"),
    ] {
        stripe.fail(faults);
        let result = keyed(&client, key, refund(&kettle, "1")).await;
        assert_has(text(&result), said);
        assert_eq!((stripe.refunds().len(), json!(result.meta)["caravan/outcome"] == "unknown"), (refunds, key == "e"));
    }
}

#[tokio::test]
async fn what_is_not_true_of_the_order_is_refused() {
    let (stripe, [ada, _], [kettle, piano]) = shop().await;
    let charge = |currency| stripe.add_charge(&ada, "Tea", 3000, currency, at("2026-12-20T10:00"));
    let [yen, dinars, disputed, held] = ["jpy", "kwd", "eur", "eur"].map(charge);
    stripe.change(&disputed, json!({"disputed": true}));
    stripe.change(&held, json!({"captured": false, "amount_captured": 0}));
    let ada = staff(&stripe, &[("MUTATIONS_PER_MINUTE", "99")]).await.acting_for(ADA).with_role("user");
    for (changes, said) in [
        (json!({"amount": "49.91"}), "only 49.90 EUR is refundable"),
        (json!({"amount": "0"}), "above zero"),
        (json!({"amount": "1.005"}), "at most 2 decimals"),
        (json!({"amount": "-5"}), "do not fit the schema"),
        (json!({"currency": "USD"}), "paid in EUR"),
        (json!({"summary": "A spoon"}), "summary is \"Kettle, 2026-12-20\""),
        (json!({"reason": "fraudulent"}), "do not fit the schema"),
        (json!({"order_id": [kettle, piano]}), "do not fit the schema"),
        (json!({"order_id": piano}), "There is no such order."),
        (json!({"order_id": "ch_none"}), "There is no such order."),
        (json!({"order_id": yen, "currency": "JPY", "amount": "1.5"}), "at most 0 decimals"),
        (json!({"order_id": disputed}), "`disputed`"),
        (json!({"order_id": held}), "`not_captured`"),
    ] {
        assert_has(ada.failure(REFUND, with(refund(&kettle, "10"), changes)).await, said);
    }
    assert!(stripe.refunds().is_empty());
    for (order, amount, currency, minor) in [(yen, "300", "JPY", 300), (dinars, "1.25", "KWD", 1250)] {
        ada.output(REFUND, json!({"order_id": order, "amount": amount, "currency": currency})).await;
        assert_eq!(stripe.refunds()[0]["amount"], minor);
    }
}

#[tokio::test]
async fn the_cap_holds_for_an_order_however_its_refund_is_split() {
    let (stripe, _, [_, piano]) = shop().await;
    let client = staff(&stripe, &[]).await;
    assert_has(client.failure(REFUND, refund(&piano, "500.01")).await, "PRODUCT_REFUND_MAX allows 500 EUR");
    join_all(["a", "b", "c", "d"].map(|key| keyed(&client, key, refund(&piano, "200")))).await;
    assert_eq!(stripe.refunds().len(), 2);

    let raised = staff(&stripe, &[("PRODUCT_REFUND_MAX", "10, eur=700")]).await;
    raised.output(REFUND, refund(&piano, "300")).await;
    assert_has(raised.failure(REFUND, refund(&piano, "0.01")).await, "would come to 700.01 EUR");
}

#[tokio::test]
async fn a_loop_of_refunds_is_stopped_by_the_rate() {
    let (stripe, _, [kettle, _]) = shop().await;
    let client = staff(&stripe, &[("MUTATIONS_PER_MINUTE", "2")]).await;
    let results = join_all(["a", "b", "c"].map(|key| keyed(&client, key, refund(&kettle, "1")))).await;
    assert_eq!(results.iter().filter(|result| text(result).contains("2 changes a minute")).count(), 1);
    assert_eq!(stripe.refunds().len(), 2);
}
