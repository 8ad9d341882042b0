//! Writes the demo's answer. Every figure in it comes from a tool result.

use jiff::civil::{Date, DateTime};
use serde::Deserialize;

use super::planner::{FLIGHTS, WEATHER};
use crate::ToolResult;

const NOTICE: &str = "This is a simulated answer: the flights, prices and weather are invented.";

#[derive(Deserialize)]
struct Flights {
    places: Vec<Place>,
    adults: u8,
    #[serde(default)]
    children_ages: Vec<u8>,
    cabin: String,
    offers: Vec<Offer>,
}

#[derive(Deserialize)]
struct Place {
    code: String,
    name: Option<String>,
}

#[derive(Deserialize)]
struct Offer {
    airline: String,
    total: String,
    currency: String,
    journeys: Vec<Journey>,
}

#[derive(Deserialize)]
struct Journey {
    from: String,
    to: String,
    departs: DateTime,
    arrives: DateTime,
    #[serde(default)]
    via: Vec<String>,
}

#[derive(Deserialize)]
struct Weather {
    place: String,
    #[serde(default)]
    forecast: Vec<Day>,
    typical: Option<Typical>,
    note: Option<String>,
}

#[derive(Deserialize)]
struct Day {
    date: Date,
    summary: Option<String>,
    high_c: f64,
    low_c: Option<f64>,
}

#[derive(Deserialize)]
struct Typical {
    start_date: Date,
    end_date: Date,
    high_c: f64,
    low_c: f64,
    wet_days_percent: Option<u8>,
}

pub(super) fn write(results: &[ToolResult], gaps: &[&str]) -> String {
    let sections = results.iter().map(section).chain(gaps.iter().map(|gap| (*gap).to_owned()));
    sections.chain([NOTICE.to_owned()]).collect::<Vec<_>>().join("\n\n")
}

fn section(result: &ToolResult) -> String {
    let (subject, written) = match &result.tool {
        tool if tool.ends_with(FLIGHTS) => ("The flight search", serde_json::from_str(&result.text).map(flights).ok()),
        tool if tool.ends_with(WEATHER) => {
            ("The weather look-up", serde_json::from_str(&result.text).map(weather).ok())
        }
        tool => (tool.as_str(), None),
    };
    written.filter(|_| !result.is_error).unwrap_or_else(|| format!("{subject} did not work: {}", result.text))
}

fn flights(found: Flights) -> String {
    let name = |place: Place| place.name.unwrap_or(place.code);
    let route = found.places.into_iter().map(name).collect::<Vec<_>>().join(" to ");
    if found.offers.is_empty() {
        return format!("No flights were found from {route} on those dates.");
    }
    let mut party = format!("{} adult{}", found.adults, if found.adults == 1 { "" } else { "s" });
    if !found.children_ages.is_empty() {
        let ages: Vec<_> = found.children_ages.iter().map(u8::to_string).collect();
        party += &format!(" and {} aged {}", if ages.len() == 1 { "a child" } else { "children" }, ages.join(", "));
    }
    let cabin = found.cabin.replace('_', " ");
    let mut lines = vec![format!("**Flights, {route}** ({cabin}, total for {party}, local times)\n")];
    for (index, offer) in found.offers.iter().enumerate() {
        lines.push(format!("{}. **{} {}**, {}", index + 1, offer.total, offer.currency, offer.airline));
        lines.extend(offer.journeys.iter().map(journey));
    }
    lines.join("\n")
}

fn journey(journey: &Journey) -> String {
    let Journey { from, to, departs, arrives, via } = journey;
    let arrival = arrives.strftime(if arrives.date() == departs.date() { "%H:%M" } else { "%H:%M on %-d %b" });
    let stops = if via.is_empty() { "direct".to_owned() } else { format!("via {}", via.join(", ")) };
    format!("   - {}: {from} {} → {to} {arrival}, {stops}", day(departs.date()), departs.strftime("%H:%M"))
}

fn weather(found: Weather) -> String {
    let mut lines = vec![format!("**Weather in {}**\n", found.place)];
    for Day { date, summary, high_c, low_c } in found.forecast {
        let summary = summary.map(|summary| format!("{summary}, ")).unwrap_or_default();
        let low = low_c.map(|low| format!(", low {} °C", degrees(low))).unwrap_or_default();
        lines.push(format!("- {}: {summary}high {} °C{low}", day(date), degrees(high_c)));
    }
    if let Some(Typical { start_date, end_date, high_c, low_c, wet_days_percent }) = found.typical {
        let until = if start_date == end_date { String::new() } else { format!(" to {}", day(end_date)) };
        let wet = wet_days_percent.map(|percent| format!(", {percent}% of days wet")).unwrap_or_default();
        let (start, high, low) = (day(start_date), degrees(high_c), degrees(low_c));
        lines
            .push(format!("- {start}{until}, typical rather than forecast: highs of {high} °C, lows of {low} °C{wet}"));
    }
    lines.extend(found.note.map(|note| format!("- {note}")));
    lines.join("\n")
}

fn day(date: Date) -> String {
    date.strftime("%a %-d %b %Y").to_string()
}

/// Rounds through an integer, which has no negative zero.
fn degrees(celsius: f64) -> i32 {
    celsius.round() as i32
}
