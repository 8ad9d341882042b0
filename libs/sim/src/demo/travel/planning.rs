//! Plans a trip with the tools: flights and weather, then hotels, then the itinerary, more cheaply if it must.

use std::collections::HashMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::history::{Exchange, History, Reuse, Step, items, text};
use super::outline::Outline;
use super::planner::Session;
use super::report;
use crate::world::City;

pub(super) const FLIGHTS: &str = "search_flights";
pub(super) const WEATHER: &str = "get_weather";
pub(super) const SAVE: &str = "save_itinerary";
/// The stars of the hotel at each level of thrift.
const STARS: [u8; 3] = [4, 3, 2];

pub(super) fn plan(session: &Session) -> Step<String> {
    let Session { history, trip, .. } = session;
    if !history.offers(FLIGHTS) && !history.offers(WEATHER) {
        return Ok(session.lacks(&format!("{FLIGHTS} / {WEATHER}")));
    }
    let (true, Some(destination), Some(start)) = (session.understood, &trip.destination, trip.start) else {
        return Ok(session.puzzled(match trip.destination {
            _ if !session.understood => session.pick("I did not understand that.", "Я вас не понял."),
            None => session.pick("Where would you like to go?", "Куда вы хотите поехать?"),
            Some(_) => session.pick("On which dates? I found no valid ones.", "На какие даты? Я их не разобрал."),
        }));
    };
    let (mut thrift, mut reuse) = (trip.thrift.min(STARS.len() - 1), Reuse::Any);
    loop {
        let found = search(session, destination, start, thrift, reuse)?;
        let flights = found.iter().find(|it| it.tool == FLIGHTS).map_or(&[][..], |it| items(&it.output["offers"]));
        let tag = json!(if thrift == 0 { "best" } else { "cheapest" });
        let offer = flights.iter().find(|offer| items(&offer["tags"]).contains(&tag)).filter(|_| history.offers(SAVE));
        let Some(outline) = offer.and_then(|offer| Outline::new(session, offer, thrift)) else {
            return Ok(report::searches(session, &found));
        };
        let (rates, has_hotels) = rates(session, &outline, thrift, reuse)?;
        let mut plan = outline.plan(&rates);
        renew(history, &mut plan);
        let Some(saved) = history.one("", SAVE, plan)? else { return Ok(session.lacks(SAVE)) };
        match &saved.text {
            _ if !saved.failed() => {
                return Ok(report::itinerary(session, &outline, (&found, &rates), saved, has_hotels));
            }
            fault if fault.contains("budget failed") && thrift + 1 < STARS.len() => thrift += 1,
            fault if fault.contains("search again") && reuse == Reuse::Any => reuse = Reuse::New,
            _ => return Ok(report::failure(session, saved)),
        }
    }
}

/// Saves the last plan again, with its expired offers searched for.
pub(super) fn refresh(session: &Session) -> Step<String> {
    Ok(match refreshed(session)? {
        Ok(saved) => report::changes(session, saved),
        Err(answer) => answer,
    })
}

/// The inner error is the answer to give.
pub(super) fn refreshed<'a>(session: &'a Session) -> Step<Result<&'a Exchange, String>> {
    let Some(last) = session.history.earlier().rfind(|it| it.tool == SAVE) else {
        return Ok(Err(session.puzzled(session.pick("There is no plan yet.", "Плана пока нет."))));
    };
    let mut plan = last.input.clone();
    plan["refresh"] = json!(true);
    renew(&session.history, &mut plan);
    let saved = session.history.one(session.pick("Checking today's prices.", "Проверяю текущие цены."), SAVE, plan)?;
    let saved = saved.ok_or_else(|| session.lacks(SAVE));
    Ok(saved.and_then(|saved| if saved.failed() { Err(report::failure(session, saved)) } else { Ok(saved) }))
}

/// Puts in each offer's place what earlier saves made of it: its receipt, a newer offer, or its booking.
fn renew(history: &History, plan: &mut Value) {
    for list in ["flights", "hotels"] {
        let mut successors = HashMap::new();
        for save in history.earlier().filter(|it| it.tool == SAVE) {
            for (given, kept) in items(&save.input[list]).iter().zip(items(&save.output[list])) {
                successors.extend([(text(&given["id"]), kept), (text(&kept["id"]), kept)]);
            }
        }
        let booking_of = |id: &str| {
            let books = |it: &&Exchange| it.input["offer_id"] == id || it.input["rate_id"] == id;
            history.earlier().filter(books).find_map(|it| it.output.get("booking_id"))
        };
        for entry in plan[list].as_array_mut().into_iter().flatten() {
            while let Some(next) = successors.get(text(&entry["id"])).filter(|next| **next != entry) {
                *entry = (*next).clone();
            }
            if let Some(id) = booking_of(text(&entry["id"])) {
                *entry = json!({"id": id});
            }
        }
    }
}

fn search<'a>(
    session: &'a Session,
    destination: &str,
    start: Date,
    thrift: usize,
    reuse: Reuse,
) -> Step<Vec<&'a Exchange>> {
    let trip = &session.trip;
    let place = session.name(City::with_code(destination).map_or(destination, |city| city.name));
    // The tool takes a month at most.
    let end = trip.end.unwrap_or(start).min(start.saturating_add(30.days()));
    let mut calls = Vec::from_iter(flight_search(session, thrift).map(|input| (FLIGHTS, input)));
    calls.push((WEATHER, json!({"place": place, "start_date": start, "end_date": end})));
    if trip.tour.is_some() && !session.history.earlier().any(|it| it.tool == SAVE) {
        calls.extend([("Skill", json!({"skill": "plan-trip"})), session.delegation("trip-architect")]);
    }
    let saying = session.pick("Looking in the simulated data.", "Ищу в тестовых данных.");
    session.history.all(saying, reuse, calls)
}

/// `None` until the user has said from where, to where and when.
pub(super) fn flight_search(session: &Session, thrift: usize) -> Option<Value> {
    let (trip, mut input) = (&session.trip, party(session));
    let origin = session.name(trip.origin.as_ref()?);
    input["origin"] = json!(origin);
    input["destination"] = json!(session.name(trip.destination.as_ref()?));
    input["departure_date"] = json!(trip.start?);
    input["checked_bags"] = json!(u8::from(thrift == 0));
    match (trip.end.filter(|_| !trip.one_way), trip.tour.and_then(|tour| tour.towns.last())) {
        (Some(end), Some(last)) => {
            input["more_legs"] = json!([{"origin": session.name(last), "destination": origin, "departure_date": end}]);
        }
        (Some(end), None) => input["return_date"] = json!(end),
        (None, _) => {}
    }
    if let Some(cabin) = trip.cabin {
        input["cabin"] = json!(cabin);
    }
    Some(input)
}

pub(super) fn party(session: &Session) -> Value {
    json!({"adults": session.trip.adults.unwrap_or(1), "children_ages": session.trip.children_ages})
}

/// For each stop, the hotel's rates if it has one; and whether the account has hotels at all.
fn rates<'a>(
    session: &'a Session,
    outline: &Outline,
    thrift: usize,
    reuse: Reuse,
) -> Step<(Vec<Option<&'a Value>>, bool)> {
    let history = &session.history;
    let is_disabled = history.earlier().any(|it| it.output["enabled"] == false);
    let searches = outline.stops.iter().filter(|_| !is_disabled).map(|stop| {
        let mut input = party(session);
        input["place"] = json!(session.name(stop.town.name));
        input["check_in"] = json!(stop.check_in);
        input["check_out"] = json!(stop.check_out);
        input["min_stars"] = json!(STARS[thrift]);
        input["limit"] = json!(3);
        ("search_hotels", input)
    });
    let found = history.all("", reuse, searches.collect())?;
    let ids: Vec<_> = found.iter().map(|it| it.output["hotels"][0].get("result_id")).collect();
    let wanted = |id| json!({"result_id": id, "free_cancellation": thrift == 0, "limit": 1});
    let listed = history.all("", reuse, ids.iter().flatten().map(|id| ("get_hotel_rates", wanted(id))).collect())?;
    let rates = (0..outline.stops.len()).map(|stop| {
        let id = ids.get(stop).copied()??;
        listed
            .iter()
            .find(|it| it.input["result_id"] == *id)
            .map(|it| &it.output)
            .filter(|it| it["rates"][0].is_object())
    });
    Ok((rates.collect(), found.iter().any(|it| it.output["enabled"] == true)))
}
