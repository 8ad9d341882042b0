//! Flight orders and their cancellation.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::bookings::reference;
use super::offers::Forced;
use super::{Body, Refusal, Shared, data, decimal, new_id};

const CANCELLATION_FEE_CENTS: i64 = 4000;

pub(super) async fn create(State(shared): State<Shared>, body: Body<Value>) -> Result<Response, Refusal> {
    let (wanted, mut account) = (body?.0.data, shared.lock());
    account.bookings.requests.push(wanted.clone());
    let offer_id = wanted["selected_offers"][0].as_str().unwrap_or_default();
    let search = account.search_of(offer_id)?;
    let mut order = search.offer_json(offer_id)?;
    check_passengers(&wanted, &order)?;
    let paid = json!([{"type": "balance", "amount": order["total_amount"], "currency": order["total_currency"]}]);
    match search.forced {
        _ if search.is_booked => return Err(Refusal::invalid("offer_request_already_booked", "It is booked already.")),
        _ if wanted["type"] != "instant" || wanted["payments"] != paid => {
            return Err(Refusal::invalid("payment_amount_does_not_match_order_amount", "The payment does not match."));
        }
        Some(Forced::NoBalance) => return Err(Refusal::invalid("insufficient_balance", "The balance is too low.")),
        Some(Forced::OrderFails) => {
            let message = "The airline responded with an unexpected error.";
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, "airline_error", "airline_unknown", message));
        }
        _ => search.is_booked = true,
    }
    let id = new_id("ord");
    let refund_to = if search.forced == Some(Forced::Credits) { "airline_credits" } else { "balance" };
    let fields = json!({
        "booking_reference": reference(&id), "id": id, "offer_id": offer_id, "passengers": wanted["passengers"],
        "metadata": wanted["metadata"], "available_actions": ["cancel"], "cancelled_at": null, "expires_at": null,
        "cancellation": {"refund_to": refund_to},
    });
    fields.as_object().into_iter().flatten().for_each(|(name, value)| order[name] = value.clone());
    Ok(account.bookings.commit(order.clone(), StatusCode::CREATED, order))
}

fn check_passengers(wanted: &Value, offer: &Value) -> Result<(), Refusal> {
    let [given, places] = [wanted, offer].map(|it| it["passengers"].as_array().map_or(&[][..], Vec::as_slice));
    let mut fields = vec!["title", "gender", "given_name", "family_name", "born_on", "email", "phone_number"];
    fields.extend((offer["passenger_identity_documents_required"] == true).then_some("identity_documents"));
    let is_filled = |place: &Value| {
        let has_lap = || given.iter().any(|who| who["infant_passenger_id"] == place["id"]);
        let is_whole = |who: &Value| fields.iter().all(|field| !who[field].is_null());
        given.iter().any(|who| who["id"] == place["id"] && is_whole(who))
            && (place["age"].as_u64().is_none_or(|age| age >= 2) || has_lap())
    };
    if given.len() == places.len() && places.iter().all(is_filled) {
        return Ok(());
    }
    Err(Refusal::invalid("validation_required", "The passengers do not match the offer's"))
}

pub(super) async fn quote_cancellation(
    State(shared): State<Shared>,
    body: Body<Value>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let (wanted, mut account) = (body?.0.data, shared.lock());
    let order_id = wanted["order_id"].as_str().unwrap_or_default();
    let order = uncancelled(account.bookings.get(order_id)?)?;
    let paid: i64 = order["total_amount"].as_str().and_then(|total| total.replace('.', "").parse().ok()).unwrap_or(0);
    let refund_to = order["cancellation"]["refund_to"].take();
    let cents = match order["conditions"]["refund_before_departure"] {
        _ if refund_to == "airline_credits" => paid,
        Value::Null => 0,
        _ => (paid - CANCELLATION_FEE_CENTS).max(0),
    };
    // Each quote replaces the last, and its id leads back to the order.
    order["cancellation"] = json!({
        "id": format!("{}_{order_id}", new_id("ore")), "order_id": order_id, "confirmed_at": null,
        "refund_amount": decimal(cents), "refund_currency": order["total_currency"], "refund_to": refund_to,
    });
    Ok((StatusCode::CREATED, data(order["cancellation"].clone())))
}

pub(super) async fn confirm_cancellation(
    State(shared): State<Shared>,
    Path(id): Path<String>,
) -> Result<Response, Refusal> {
    let mut account = shared.lock();
    let mut order = uncancelled(account.bookings.get(&id[id.find("ord_").unwrap_or(0)..])?)?.clone();
    if order["cancellation"]["id"] != id {
        return Err(Refusal::invalid("order_cancellation_stale", "Only the newest quote can be confirmed."));
    }
    order["cancelled_at"] = json!(Timestamp::now());
    order["cancellation"]["confirmed_at"] = json!(Timestamp::now());
    let reply = order["cancellation"].clone();
    Ok(account.bookings.commit(order, StatusCode::OK, reply))
}

pub(super) fn uncancelled(booking: &mut Value) -> Result<&mut Value, Refusal> {
    if booking["cancelled_at"].is_null() {
        return Ok(booking);
    }
    Err(Refusal::invalid("already_cancelled", "It has been cancelled already."))
}
