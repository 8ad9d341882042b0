//! Answers that change no plan. The main agent hands some to a sub-agent, in which this same planner answers.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::history::{Reuse, Step, items, text};
use super::planner::Session;
use super::planning::{FLIGHTS, flight_search};
use super::trip::{MONEY, currency, money, take};
use super::{pattern, report};
use crate::world::{City, Spot};

const GUIDE: &str = "search_travel_guide";

static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"{MONEY}\w*\s+(?:in|to|into)\s+(EUR|USD|GBP|RUB|JPY|dollar|pound|ro?uble|yen)"))
});

/// Makes one call, through `agent` if there is one to hand it to, and words its output.
fn answer(
    session: &Session,
    agent: Option<&str>,
    (tool, input): (&'static str, Value),
    word: impl FnOnce(&Value) -> String,
) -> Step<String> {
    if let Some((tool, input)) = agent.map(|agent| session.delegation(agent))
        && let Some(answered) = session.history.one("", tool, input)?
    {
        return Ok(answered.text.clone());
    }
    Ok(match session.history.one("", tool, input)? {
        None => session.lacks(tool),
        Some(exchange) if exchange.failed() => report::failure(session, exchange),
        Some(exchange) => report::closed(session, vec![word(&exchange.output)]),
    })
}

pub(super) fn policy(session: &Session) -> Step<String> {
    answer(session, Some("policy-checker"), ("search_docs", json!({"query": session.typed, "limit": 1})), |found| {
        let Some(best) = found["results"].get(0) else {
            return session.pick("The documents do not say.", "В документах об этом ничего нет.").to_owned();
        };
        let quoted = text(&best["text"]).lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        let quoted: Vec<_> = quoted.collect();
        let (path, heading) = (text(&best["path"]), text(&best["heading"]));
        format!("> {}\n\n{heading} (`{path}:{}-{}`)", quoted.join("\n> "), best["start_line"], best["end_line"])
    })
}

/// The passport is taken to be that of the country where the trip starts.
pub(super) fn visa(session: &Session) -> Step<String> {
    let country = |place: &Option<String>| {
        let (place, near) = (place.as_ref()?, |spot: Spot| City::nearest(spot.latitude, spot.longitude));
        Some(Spot::named(place).map(near).or(City::with_code(place))?.country_code)
    };
    let (Some(passport), Some(destination)) = (country(&session.trip.origin), country(&session.trip.destination))
    else {
        return Ok(session.puzzled(session.pick("From where, and to where?", "Откуда и куда вы едете?")));
    };
    let call = ("check_visa", json!({"passport": passport, "destinations": [destination]}));
    answer(session, Some("policy-checker"), call, |found| {
        let (needed, date) = (text(&found["requirements"][0]["requirement"]), text(&found["table_date"]));
        let russian = match needed {
            "visa required" => "нужна виза",
            _ if needed.starts_with("electronic") => "нужна электронная виза",
            _ => "виза не нужна",
        };
        session.pick(
            format!("For {destination} with a {passport} passport: {needed}, by a table of {date}. Ask the consulate."),
            format!("В {destination} с паспортом {passport} {russian}, по таблице от {date}. Уточните в консульстве."),
        )
    })
}

pub(super) fn compare(session: &Session) -> Step<String> {
    let Some(mut input) = flight_search(session, 1) else {
        return Ok(session.puzzled(session.pick("Which trip?", "Для какой поездки?")));
    };
    input["flexible_days"] = json!(2);
    let date = text(&input["departure_date"]).to_owned();
    answer(session, Some("cost-analyzer"), (FLIGHTS, input), |found| {
        let cheapest = items(&found["offers"]).iter().find(|offer| items(&offer["tags"]).contains(&json!("cheapest")));
        let asked =
            cheapest.map(|offer| format!("| {date} | {} {} |", text(&offer["total"]), text(&offer["currency"])));
        let row = |it: &Value| format!("| {} | {} |", text(&it["departure_date"]), text(&it["from"]));
        let mut rows: Vec<_> = items(&found["nearby_dates"]).iter().map(row).chain(asked).collect();
        rows.sort();
        let header = session.pick("| Leaving | Flights from |", "| Вылет | Билеты от |");
        format!("{header}\n|---|---|\n{}", rows.join("\n"))
    })
}

pub(super) fn convert(session: &Session) -> Step<String> {
    let Some(found) = take(&CONVERSION, &mut session.said.clone()) else {
        return Ok(
            session.puzzled(session.pick("Say \"convert 100 EUR to JPY\".", "Скажите: «переведи 100 евро в иены»."))
        );
    };
    let ((amount, from), to) = (money(&found), currency(&found[3]));
    answer(session, None, ("convert_currency", json!({"amount": amount, "from": from, "to": to})), |converted| {
        format!("{amount} {from} ≈ {} {to} ({})", text(&converted["amount"]), text(&converted["rate_date"]))
    })
}

pub(super) fn guide(session: &Session) -> Step<String> {
    let Some(town) = &session.trip.destination else {
        return Ok(session.puzzled(session.pick("In which town?", "В каком городе?")));
    };
    answer(session, None, (GUIDE, json!({"query": town, "section": "See"})), |found| match found["results"].get(0) {
        None => session.pick("The guide has no such article.", "В путеводителе нет такой статьи.").to_owned(),
        Some(article) => {
            let sights = text(&article["text"]).trim_start_matches("== See ==").trim();
            format!("{sights}\n\n{} {}", text(&article["url"]), text(&found["attribution"]))
        }
    })
}

/// The trip architect's part: the towns of a country in order, after a look at the guide.
pub(super) fn route(session: &Session) -> Step<String> {
    let towns = session.trip.tour.map_or(&[][..], |tour| tour.towns);
    let calls = towns.iter().map(|town| (GUIDE, json!({"query": town, "limit": 1})));
    session.history.all("", Reuse::New, calls.collect())?;
    let route = towns.iter().map(|town| session.name(town)).collect::<Vec<_>>().join(" → ");
    Ok(session.pick(
        format!("{route}, by train: fly into the first and home from the last."),
        format!("{route}, поездом: прилёт в первый город, вылет из последнего."),
    ))
}
