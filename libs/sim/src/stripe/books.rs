//! The account's objects, as the API shows them, and the rules that keep its money straight.

use std::cmp::Reverse;
use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::api::Answer;

#[derive(Default)]
pub(super) struct Books(HashMap<String, Value>);

impl Books {
    pub(super) fn add(&mut self, kind: &str, fields: Value, at: Timestamp) -> String {
        let prefix = match kind {
            "customer" => "cus",
            "charge" => "ch",
            "refund" => "re",
            "balance_transaction" => "txn",
            "product" => "prod",
            other => other,
        };
        let id = format!("{prefix}_Sim{:06}", self.0.len() + 1);
        self.0.insert(id.clone(), json!({"id": id, "object": kind, "created": at.as_second(), "livemode": false}));
        self.change(&id, fields);
        id
    }

    pub(super) fn change(&mut self, id: &str, fields: Value) {
        if let (Some(Value::Object(object)), Value::Object(fields)) = (self.0.get_mut(id), fields) {
            object.extend(fields);
        }
    }

    pub(super) fn get(&self, kind: &str, id: &str) -> Result<&Value, Answer> {
        let missing = || Answer::refusal(404, Some("resource_missing"), &format!("No such {kind}: '{id}'"));
        self.0.get(id).filter(|object| object["object"] == kind).ok_or_else(missing)
    }

    /// Newest first.
    pub(super) fn all(&self, kind: &str) -> Vec<&Value> {
        let mut objects = Vec::from_iter(self.0.values().filter(|object| object["object"] == kind));
        objects.sort_by_cached_key(|object| Reverse((object["created"].as_i64(), object["id"].as_str())));
        objects
    }

    pub(super) fn charge(&mut self, customer: &str, about: &str, amount: i64, currency: &str, at: Timestamp) -> String {
        self.transaction("charge", amount, amount * 29 / 1000 + 30, currency, at);
        let charge = json!({
            "customer": customer, "description": about, "currency": currency, "status": "succeeded",
            "amount": amount, "amount_captured": amount, "amount_refunded": 0,
            "paid": true, "captured": true, "refunded": false, "disputed": false, "failure_message": null,
        });
        self.add("charge", charge, at)
    }

    /// No amount means all that remains.
    pub(super) fn refund(
        &mut self,
        id: &str,
        amount: Option<i64>,
        more: Value,
        at: Timestamp,
    ) -> Result<String, Answer> {
        let charge = self.get("charge", id)?;
        let [captured, refunded] = ["amount_captured", "amount_refunded"].map(|it| charge[it].as_i64().unwrap_or(0));
        let (amount, currency) = (amount.unwrap_or(captured - refunded), charge["currency"].clone());
        if charge["captured"] != true {
            return Err(Answer::refusal(400, None, "This charge has not been captured, so it cannot be refunded."));
        } else if charge["disputed"] == true {
            return Err(Answer::refusal(400, Some("charge_disputed"), "This charge has been charged back."));
        } else if captured == refunded {
            return Err(Answer::refusal(
                400,
                Some("charge_already_refunded"),
                "This charge has already been refunded.",
            ));
        } else if !(1..=captured - refunded).contains(&amount) {
            return Err(Answer::refusal(400, None, "The amount must be positive, and at most what is unrefunded."));
        }
        self.change(id, json!({"amount_refunded": refunded + amount, "refunded": refunded + amount == captured}));
        self.transaction("refund", -amount, 0, currency.as_str().unwrap_or_default(), at);
        let refund = json!({"charge": id, "amount": amount, "currency": currency, "status": "succeeded"});
        let refund = self.add("refund", refund, at);
        self.change(&refund, more);
        Ok(refund)
    }

    pub(super) fn transaction(
        &mut self,
        category: &str,
        amount: i64,
        fee: i64,
        currency: &str,
        at: Timestamp,
    ) -> String {
        let transaction = json!({
            "reporting_category": category, "amount": amount, "fee": fee, "net": amount - fee, "currency": currency,
        });
        self.add("balance_transaction", transaction, at)
    }
}
