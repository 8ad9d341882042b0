//! Books what the plan holds, lists the bookings, and cancels one.

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::history::{Exchange, Step, items, text};
use super::planner::Session;
use super::planning::{SAVE, refreshed};
use super::report;

const NAMES: [&str; 9] = ["Ada", "Grace", "Mary", "Emmy", "Lise", "Rosa", "Vera", "Nina", "Iris"];
const ADULT_AGE: u8 = 35;

/// The flights or, if the user says so, the hotels. Each booking waits for an approval of its own.
pub(super) fn book(session: &Session) -> Step<String> {
    let saved = match refreshed(session)? {
        Ok(saved) => saved,
        Err(answer) => return Ok(answer),
    };
    let (history, is_hotel) = (&session.history, session.said.to_lowercase().contains("hotel"));
    let (list, pricing, priced_by, booking, booked_by) = match is_hotel {
        true => ("hotels", "get_hotel_rates", "result_id", "book_hotel", "rate_id"),
        false => ("flights", "get_flight_offer", "offer_id", "book_flight", "offer_id"),
    };
    let (mut plan, mut lines) = (saved.input.clone(), Vec::new());
    plan["flights"] = saved.output["flights"].clone();
    plan["hotels"] = saved.output["hotels"].clone();
    // What is booked already has no receipt.
    for entry in plan[list].as_array_mut().into_iter().flatten().filter(|entry| entry.get("receipt").is_some()) {
        let Some(priced) = history.one("", pricing, json!({priced_by: entry["id"]}))? else {
            return Ok(session.lacks(pricing));
        };
        if priced.failed() {
            return Ok(report::failure(session, priced));
        }
        let offer = if is_hotel { &priced.output["rates"][0] } else { &priced.output };
        let mut input = json!({
            "summary": offer["summary"], "amount": offer["total"], "currency": offer["currency"],
            booked_by: entry["id"], "email": "sample@example.com", "phone_number": "+442079460000",
        });
        input[if is_hotel { "guests" } else { "passengers" }] = travellers(&saved.input, is_hotel);
        let price = format!("{} {}", text(&offer["total"]), text(&offer["currency"]));
        let saying = session.pick(
            format!("The price is {price}. I use sample names, so that you need give none."),
            format!("Цена — {price}. Имена я беру вымышленные, чтобы вам не пришлось называть свои."),
        );
        let Some(made) = history.one(&saying, booking, input)? else { return Ok(session.lacks(booking)) };
        if made.failed() {
            lines.push(report::failure(session, made));
            break;
        }
        *entry = json!({"id": made.output["booking_id"]});
        let (word, reference) = (session.pick("Booked", "Забронировано"), text(&made.output["reference"]));
        lines
            .push(format!("**{word}: {reference}**, {price}. {}", text(&offer["summary"]).trim_start_matches("Book ")));
    }
    if lines.is_empty() {
        return Ok(session
            .pick("The plan has nothing more of that to book.", "В плане больше нечего бронировать.")
            .into());
    }
    if plan[list] != saved.output[list] {
        history.one("", SAVE, plan)?;
    }
    Ok(report::closed(session, lines))
}

fn travellers(plan: &Value, is_hotel: bool) -> Value {
    let last_day: Date = text(&plan["end_date"]).parse().unwrap_or_default();
    let adults = std::iter::repeat_n(ADULT_AGE.into(), plan["party"]["adults"].as_u64().unwrap_or(1) as usize);
    let ages = adults.chain(items(&plan["party"]["children_ages"]).iter().filter_map(Value::as_i64));
    let person = |(age, name): (i64, &str)| match is_hotel {
        true => json!({"given_name": name, "family_name": "Sample"}),
        false => json!({
            "title": "ms", "gender": "f", "given_name": name, "family_name": "Sample",
            "born_on": last_day - age.years().months(6),
        }),
    };
    ages.zip(NAMES).map(person).collect()
}

pub(super) fn status(session: &Session) -> Step<String> {
    let Some(listed) = session.history.one("", "list_bookings", json!({}))? else {
        return Ok(session.lacks("list_bookings"));
    };
    let lines = items(&listed.output["bookings"]).iter().map(|it| {
        let status = match text(&it["status"]) {
            "confirmed" => session.pick("confirmed", "подтверждено"),
            _ => session.pick("cancelled", "отменено"),
        };
        format!("- **{}**, {status}, {}: {}", text(&it["reference"]), text(&it["total"]), text(&it["summary"]))
    });
    Ok(match lines.collect::<Vec<_>>().join("\n") {
        _ if listed.failed() => report::failure(session, listed),
        lines if lines.is_empty() => session.pick("You have no bookings.", "У вас нет бронирований.").to_owned(),
        lines => report::closed(session, vec![lines]),
    })
}

/// The next flight or, if the user says so, the next hotel.
pub(super) fn cancel(session: &Session) -> Step<String> {
    let (history, is_hotel) = (&session.history, session.said.to_lowercase().contains("hotel"));
    let Some(listed) = history.one("", "list_bookings", json!({}))? else { return Ok(session.lacks("list_bookings")) };
    let is_wanted = |it: &&Value| it["status"] == "confirmed" && (it["kind"] == "hotel") == is_hotel;
    let Some(id) = items(&listed.output["bookings"]).iter().find(is_wanted).map(|it| &it["booking_id"]) else {
        return Ok(session.pick("You have no such booking.", "Такого бронирования у вас нет.").to_owned());
    };
    let (reading, input, cancelling) = match is_hotel {
        true => ("get_hotel_booking", json!({"booking_id": id}), "cancel_hotel_booking"),
        false => ("get_flight_booking", json!({"booking_id": id, "quote_refund": true}), "cancel_flight_booking"),
    };
    let Some(read) = history.one("", reading, input)? else { return Ok(session.lacks(reading)) };
    if read.failed() {
        return Ok(report::failure(session, read));
    }
    let mut input = read.output["if_cancelled"].clone();
    let refund = format!("{} {}", text(&input["refund_amount"]), text(&input["currency"]));
    input["booking_id"] = id.clone();
    let saying = session.pick(format!("The refund would be {refund}."), format!("Возврат составит {refund}."));
    let answer = |done: &Exchange| match done.failed() {
        true => report::failure(session, done),
        false => session.pick(format!("Cancelled. The refund is {refund}."), format!("Отменено. Возврат: {refund}.")),
    };
    Ok(history.one(&saying, cancelling, input)?.map_or_else(|| session.lacks(cancelling), answer))
}
