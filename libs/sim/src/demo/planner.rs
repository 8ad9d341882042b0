//! Decides each turn of the demo: call the tools, report their results, or say what is needed.

use std::time::Duration;

use jiff::ToSpan;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::report;
use super::trip::Trip;
use crate::world::{Calendar, City};
use crate::{Reply, Request};

pub(super) const FLIGHTS: &str = "search_flights";
pub(super) const WEATHER: &str = "get_weather";

/// Slow enough to be seen streaming.
const PACE: Duration = Duration::from_millis(6);
const ABILITIES: &str = "I am a simulated planner, not a language model. I look up invented flights and weather for \
    about fifty large cities, from an English message with places and dates. Try \"Lisbon from London, 10-14 May, \
    two adults\" or \"Paris to Tokyo on 3 March, one way\".";

pub(super) fn reply(request: &Request) -> Reply {
    let today = today(request);
    let (mut trip, mut understood) = (Trip::default(), false);
    for message in request.user_texts() {
        understood = trip.read(message, today);
    }
    // Results that share a message with new text belong to a run that was interrupted.
    let results = request.results();
    if !results.is_empty() && request.said().is_empty() {
        return streamed(&report::write(&results, &gaps(request, &trip)));
    }
    if request.tool(FLIGHTS).or(request.tool(WEATHER)).is_none() {
        return streamed(&format!("This agent has neither {FLIGHTS} nor {WEATHER}, which I need. {ABILITIES}"));
    }
    let (true, Some(destination), Some(start)) = (understood, &trip.destination, trip.start) else {
        let question = match trip.destination {
            _ if !understood => "I did not understand that.",
            None => "Where would you like to go?",
            Some(_) => "On which dates? I found no valid ones.",
        };
        return streamed(&format!("{question} {ABILITIES}"));
    };

    let flights = trip.origin.as_ref().map(|origin| (FLIGHTS, flight_search(&trip, origin, destination, start)));
    let weather = (WEATHER, weather_search(destination, start, trip.end));
    let calls: Vec<_> = flights.into_iter().chain([weather]).filter(|(tool, _)| request.tool(tool).is_some()).collect();
    if calls.is_empty() {
        return streamed(&format!("{} {ABILITIES}", gaps(request, &trip).join(" ")));
    }
    let opening = streamed(&format!("Looking up {destination} in the simulated data."));
    calls.into_iter().fold(opening, |reply, (tool, input)| reply.call(tool, input))
}

fn flight_search(trip: &Trip, origin: &str, destination: &str, start: Date) -> Value {
    let adults = trip.adults.unwrap_or(1);
    let mut input =
        json!({"origin": origin, "destination": destination, "departure_date": start, "adults": adults, "limit": 3});
    if let Some(end) = trip.end.filter(|_| !trip.one_way) {
        input["return_date"] = json!(end);
    }
    if !trip.children_ages.is_empty() {
        input["children_ages"] = json!(trip.children_ages);
    }
    if let Some(cabin) = trip.cabin {
        input["cabin"] = json!(cabin);
    }
    input
}

fn weather_search(destination: &str, start: Date, end: Option<Date>) -> Value {
    let place = City::with_code(destination).map_or(destination, |city| city.name);
    // The tool takes a month at most.
    let end = end.unwrap_or(start).min(start.saturating_add(30.days()));
    json!({"place": place, "start_date": start, "end_date": end})
}

/// What an answer cannot cover, and why.
fn gaps(request: &Request, trip: &Trip) -> Vec<&'static str> {
    let flights = match request.tool(FLIGHTS) {
        None => Some("Flight search is not available to this agent."),
        Some(_) => trip.origin.is_none().then_some("Tell me where you are flying from, and I will look for flights."),
    };
    let weather = request.tool(WEATHER).is_none().then_some("Weather is not available to this agent.");
    flights.into_iter().chain(weather).collect()
}

/// The user's date, from the note beside their message.
fn today(request: &Request) -> Date {
    let noted = request.context().and_then(|context| context.split_once("Today is ")?.1.get(..10)?.parse().ok());
    Calendar(noted).today()
}

fn streamed(text: &str) -> Reply {
    Reply::new().deltas(text.split_inclusive(' ')).pace(PACE)
}
