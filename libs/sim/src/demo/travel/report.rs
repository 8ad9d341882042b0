//! Writes the demo's answers, in English or Russian. Every figure in them comes from a tool result.

use jiff::civil::{Date, DateTime};
use serde_json::Value;

use super::history::{Exchange, items, text};
use super::outline::Outline;
use super::planner::Session;
use super::planning::{FLIGHTS, SAVE, WEATHER};

const RUSSIAN_MONTHS: [&str; 12] = [
    "января",
    "февраля",
    "марта",
    "апреля",
    "мая",
    "июня",
    "июля",
    "августа",
    "сентября",
    "октября",
    "ноября",
    "декабря",
];

/// The paragraphs, and the notice that ends every answer with figures in it.
pub(super) fn closed(session: &Session, mut paragraphs: Vec<String>) -> String {
    let notice = session.pick(
        "This is a simulated answer: its flights, hotels, prices and rules are invented.",
        "Это демонстрационный ответ: рейсы, отели, цены и правила вымышлены.",
    );
    paragraphs.push(notice.to_owned());
    paragraphs.join("\n\n")
}

pub(super) fn failure(session: &Session, exchange: &Exchange) -> String {
    let Exchange { tool, text, .. } = exchange;
    let over = text.split_once("The total is ").and_then(|(_, rest)| rest.split_once(", which is"));
    match over {
        Some((total, _)) => session.pick(
            format!("Even the cheapest plan costs {total}, which is over your budget. Raise it, or shorten the trip."),
            format!("Даже самый дешёвый план стоит {total} — это больше бюджета. Увеличьте его или сократите поездку."),
        ),
        None => format!("`{tool}` {}: {text}", session.pick("did not go through", "не выполнен")),
    }
}

/// For a trip that makes no itinerary: one way, or with no origin, or on an agent that cannot save one.
pub(super) fn searches(session: &Session, found: &[&Exchange]) -> String {
    let sections = found.iter().filter_map(|exchange| match &*exchange.tool {
        FLIGHTS | WEATHER if exchange.failed() => Some(failure(session, exchange)),
        FLIGHTS => Some(flights(session, &exchange.output)),
        WEATHER => Some(weather(session, &exchange.output)),
        _ => None,
    });
    let trip = &session.trip;
    let gap = match () {
        () if !session.history.offers(FLIGHTS) => {
            Some(session.pick("Flight search is not available to this agent.", "Этот агент не ищет рейсы."))
        }
        () if trip.origin.is_none() => Some(session.pick("Where are you flying from?", "Откуда вы летите?")),
        () if trip.end.is_none() && !trip.one_way => Some(session.pick(
            "Tell me how long you stay, and I will plan the days.",
            "Скажите, на сколько вы едете, и я составлю план по дням.",
        )),
        () => None,
    };
    closed(session, sections.chain(gap.map(str::to_owned)).collect())
}

pub(super) fn itinerary(
    session: &Session,
    outline: &Outline,
    (found, rates): (&[&Exchange], &[Option<&Value>]),
    saved: &Exchange,
    has_hotels: bool,
) -> String {
    let (first, last) = (&saved.input["start_date"], &saved.input["end_date"]);
    let dates = [first, last].map(|date| day(session, text(date).parse().unwrap_or_default())).join(" – ");
    let mut lines = vec![format!("- {}", offer(session, outline.offer))];
    for (stop, hotel) in outline.stops.iter().zip(rates) {
        let bed = hotel.map_or(session.pick("an estimate", "оценка").to_owned(), |hotel| {
            let (name, rate) = (text(&hotel["hotel"]).split(',').next().unwrap_or_default(), &hotel["rates"][0]);
            format!("{name}, {} {}", text(&rate["total"]), text(&rate["currency"]))
        });
        let (town, nights) = (session.name(stop.town.name), stop.nights());
        lines.push(format!("- {town}, {}: {nights} ({bed})", session.pick("nights", "ночей")));
    }
    let mut paragraphs = vec![format!("**{}, {dates}.** {}", outline.title(), total(session, saved)), lines.join("\n")];
    paragraphs
        .extend(found.iter().filter(|it| it.tool == WEATHER && !it.failed()).map(|it| weather(session, &it.output)));
    if !has_hotels {
        let english = "This account has no access to hotels, so the stays are estimates.";
        paragraphs.push(session.pick(english, "У этого аккаунта нет доступа к отелям, поэтому жильё — оценка.").into());
    }
    paragraphs.extend(expiry(session, saved));
    let checks = saved.output["checks"].as_object().into_iter().flat_map(|checks| checks.values());
    let (passed, all) = (checks.clone().filter(|status| *status == "passed").count(), checks.count());
    paragraphs.push(session.pick(
        format!("{passed} of {all} checks passed, and none failed. Say \"make it cheaper\" or \"book it\"."),
        format!("Пройдено проверок: {passed} из {all}, ошибок нет. Скажите «сделай дешевле» или «забронируй»."),
    ));
    closed(session, paragraphs)
}

pub(super) fn changes(session: &Session, saved: &Exchange) -> String {
    let lines = items(&saved.output["changes"]).iter().map(|change| {
        let change = text(change).to_owned();
        format!("- {}", session.pick(change.clone(), change.replace(": was ", ": было ").replace(", now ", ", стало ")))
    });
    let lines = lines.reduce(|all, next| format!("{all}\n{next}"));
    let lines = lines.unwrap_or_else(|| session.pick("No price has changed.", "Цены не изменились.").to_owned());
    closed(session, [lines, total(session, saved)].into_iter().chain(expiry(session, saved)).collect())
}

fn expiry(session: &Session, saved: &Exchange) -> Option<String> {
    let english = "Some offers have expired, so their prices are the last that I saw. Say \"refresh\" to check them.";
    let russian = "Часть предложений устарела, их цены — последние известные. Скажите «обнови цены», чтобы проверить.";
    saved.output["warnings"].to_string().contains("expired").then(|| session.pick(english, russian).to_owned())
}

fn total(session: &Session, saved: &Exchange) -> String {
    let money = |budget: &Value, field| format!("{} {}", text(&budget[field]), text(&budget["currency"]));
    let budget = &saved.output["budget"];
    let mut line = format!("{} **{}**", session.pick("In all,", "Всего"), money(budget, "total"));
    if budget.get("limit").is_some() {
        line += &format!(" {} {}", session.pick("of a budget of", "при бюджете"), money(budget, "limit"));
    }
    let before = session.history.earlier().rfind(|it| it.tool == SAVE).map(|it| &it.output["budget"]);
    if let Some(before) = before.filter(|before| before["total"] != budget["total"]) {
        line += &format!(" ({} {})", session.pick("it was", "было"), money(before, "total"));
    }
    line + "."
}

fn flights(session: &Session, found: &Value) -> String {
    let names =
        items(&found["places"]).iter().map(|place| session.name(text(place.get("name").unwrap_or(&place["code"]))));
    let route = names.collect::<Vec<_>>().join(" → ");
    let offers = items(&found["offers"]).iter().map(|it| format!("\n- {}", offer(session, it))).collect::<String>();
    let none = session.pick("\nNo flights were found on those dates.", "\nНа эти даты рейсов нет.");
    format!("**{route}**\n{}", if offers.is_empty() { none } else { &offers })
}

fn offer(session: &Session, offer: &Value) -> String {
    let journeys = items(&offer["journeys"]).iter().map(|journey| {
        let [departs, arrives] =
            ["departs", "arrives"].map(|it| text(&journey[it]).parse::<DateTime>().unwrap_or_default());
        let later = if arrives.date() == departs.date() {
            String::new()
        } else {
            format!(" ({})", day(session, arrives.date()))
        };
        let stops = match items(&journey["via"]).iter().map(text).collect::<Vec<_>>().join(", ") {
            via if via.is_empty() => session.pick("direct", "прямой").to_owned(),
            via => format!("{} {via}", session.pick("via", "через")),
        };
        let (date, from, to) = (day(session, departs.date()), text(&journey["from"]), text(&journey["to"]));
        format!("\n  - {date}: {from} {} → {to} {}{later}, {stops}", departs.strftime("%R"), arrives.strftime("%R"))
    });
    let bags = match offer["checked_bags"].as_u64() {
        None => "",
        Some(0) => session.pick(", hand luggage only", ", без багажа"),
        Some(_) => session.pick(", with a checked bag", ", с багажом"),
    };
    let (airline, total, currency) = (text(&offer["airline"]), text(&offer["total"]), text(&offer["currency"]));
    format!("{airline}, {total} {currency}{bags}{}", journeys.collect::<String>())
}

fn weather(session: &Session, found: &Value) -> String {
    let place = text(&found["place"]).split(',').next().unwrap_or_default();
    // Rounded through an integer, which has no negative zero.
    let degrees = |day: &Value, field| day[field].as_f64().map(|celsius| celsius.round() as i32);
    let range = |days: &[Value]| {
        let low = days.iter().filter_map(|day| degrees(day, "low_c")).min()?;
        Some(format!("{low}…{} °C", days.iter().filter_map(|day| degrees(day, "high_c")).max()?))
    };
    let forecast = range(items(&found["forecast"])).map(|it| format!("{} {it}", session.pick("forecast", "прогноз")));
    let typical = range(std::slice::from_ref(&found["typical"])).map(|range| {
        session.pick(format!("typically {range}, which is not a forecast"), format!("обычно {range}, это не прогноз"))
    });
    let parts = forecast.into_iter().chain(typical).collect::<Vec<_>>().join("; ");
    format!("{}, {place}: {parts}.", session.pick("Weather", "Погода"))
}

fn day(session: &Session, date: Date) -> String {
    let russian = format!("{} {}", date.day(), RUSSIAN_MONTHS[date.month() as usize - 1]);
    session.pick(date.strftime("%-d %b").to_string(), russian)
}
