//! What the planner reads from a message, and what it answers.

use jiff::civil::date;
use serde_json::{Value, json};

use super::russian::in_english;
use super::trip::Trip;
use crate::Demo;

fn trip(messages: &[&str]) -> Trip {
    let mut trip = Trip::default();
    for message in messages {
        trip.read(&in_english(message), date(2027, 1, 2));
    }
    trip
}

/// The trip after these messages, on one line.
fn read(messages: &[&str]) -> String {
    let trip = trip(messages);
    let [start, end] = [trip.start, trip.end.filter(|_| !trip.one_way)].map(|day| day.map(|day| day.to_string()));
    let [origin, destination, start, end] = [trip.origin, trip.destination, start, end].map(Option::unwrap_or_default);
    let children = if trip.children_ages.is_empty() { String::new() } else { format!("{:?}", trip.children_ages) };
    let cabin = trip.cabin.unwrap_or_default();
    format!("{origin}>{destination} {start}/{end} {}{children} {cabin}", trip.adults.unwrap_or(1)).trim().to_owned()
}

#[test]
fn one_trip_reads_the_same_in_many_wordings() {
    for message in [
        "Lisbon from London, 10-14 May, two adults",
        "lisbon from london 10–14 may 2 adults",
        "LISBON FROM LONDON, 10 - 14 MAY, TWO ADULTS",
        "London to Lisbon May 10 to May 14 for two",
        "Flights from London to Lisbon, 2027-05-10 to 2027-05-14, 2 people",
        "Plan Lisbon from London from the 10th to the 14th of May for 2",
        "London → Lisbon, May 10-14, 2027, two travellers",
        "London-Lisbon 10 May for 4 nights, two of us",
        "I want to fly to Lisbon from London on 10 May, back on 14 May. We are two adults.",
        "Two adults in London want to go to Lisbon between 10 and 14 May",
        "Hi! Can you plan a trip to Lisbon for me and my wife? We leave London on May 10th and return May 14th.",
        "May I see flights to Lisbon, Portugal from London, UK, 10th-14th May, for a couple?",
        "Need 2 tickets London to Lisbon, Monday 10 May to Friday 14 May",
        "Lisbon, 10/05/2027 - 14/05/2027, flying out of London, 2 pax",
        "What's the weather in Lisbon on 10-14 May, and what do flights from London cost for 2 adults?",
        "Lisbon in May, 10-14, departing London, two adults",
        "Лиссабон из Лондона, 10–14 мая, двое взрослых",
        "Хочу в Лиссабон из Лондона с 10 по 14 мая вдвоём",
        "Лондон → Лиссабон, 10 мая, на четыре ночи, 2 человека",
        "Найди билеты из Лондона в Лиссабон 10.05.2027 - 14.05.2027 для двоих взрослых",
    ] {
        assert_eq!(read(&[message]), "London>Lisbon 2027-05-10/2027-05-14 2", "{message}");
    }
}

#[test]
fn dates_cross_months_and_years_and_look_ahead() {
    for (written, dates) in [
        ("28 May - 3 June", "2027-05-28/2027-06-03"),
        ("28-3 June", "2027-05-28/2027-06-03"),
        ("Dec 28 to Jan 3", "2027-12-28/2028-01-03"),
        ("28 Dec - 3 Jan 2029", "2028-12-28/2029-01-03"),
        ("1 Jan", "2028-01-01/"),
        ("2 Jan", "2027-01-02/"),
        ("29 Feb", "2028-02-29/"),
        ("tomorrow for a week", "2027-01-03/2027-01-10"),
        ("3-9 March, one-way", "2027-03-03/"),
        ("05/28/2027 - 06/03/2027", "2027-05-28/2027-06-03"),
        ("28.5.2027", "2027-05-28/"),
        ("next week", "2027-01-04/2027-01-10"),
        ("next weekend", "2027-01-09/2027-01-10"),
        ("31 June", "/"),
    ] {
        assert_eq!(read(&[&format!("Paris to Rome {written}")]), format!("Paris>Rome {dates} 1"), "{written}");
    }
}

#[test]
fn reads_codes_unknown_places_children_and_cabins() {
    assert_eq!(read(&["JFK to LHR 1 May in business"]), "JFK>LHR 2027-05-01/ 1 business");
    assert_eq!(read(&["Atlantis from new york, 1 May"]), "New York>Atlantis 2027-05-01/ 1");
    assert_eq!(read(&["Rome 1 May, 2 adults, 2 kids aged 4 and 11"]), ">Rome 2027-05-01/ 2[4, 11]");
    assert_eq!(read(&["Weather in Rome, 1 May, with a child"]), ">Rome 2027-05-01/ 1[8]");
}

#[test]
fn a_follow_up_changes_only_what_it_names() {
    let first = "Lisbon from London, 10-14 May, two adults";
    assert_eq!(read(&[first, "What about Rome?"]), "London>Rome 2027-05-10/2027-05-14 2");
    assert_eq!(read(&[first, "And from Paris, 3 adults"]), "Paris>Lisbon 2027-05-10/2027-05-14 3");
    assert_eq!(read(&[first, "come back on 20 May"]), "London>Lisbon 2027-05-10/2027-05-20 2");
    assert_eq!(read(&[first, "make it one way"]), "London>Lisbon 2027-05-10/ 2");
}

#[test]
fn a_country_is_a_tour_and_revisions_add_up_in_either_language() {
    let english = [
        "Two weeks in Japan from Moscow, from 3 April, family of four, 2 kids aged 7 and 11, budget 900,000 roubles",
        "Make it cheaper",
        "Add a day in Nara",
        "Move it a week later",
    ];
    let russian = [
        "Две недели в Японии для семьи из четырёх человек, из Москвы, с 3 апреля. Дети 7 и 11 лет, бюджет 900 тыс. рублей",
        "Сделай подешевле",
        "Добавь день в Наре",
        "Сдвинь на неделю позже",
    ];
    assert_eq!(read(&english), "Moscow>Tokyo 2027-04-10/2027-04-24 2[7, 11]");
    let Trip { tour, day_trips, budget, thrift, .. } = trip(&english);
    assert_eq!(
        (tour.unwrap().country, day_trips[0].name, budget, thrift),
        ("Japan", "Nara", Some(("900000".into(), "RUB")), 1)
    );
    assert_eq!(trip(&russian), trip(&english));
    assert_eq!(trip(&[english[0], "What about Rome?"]).tour, None);
}

/// Sends one user turn and whatever followed it; gives the answer's text and the tools that it calls.
async fn ask(tools: &[&str], message: &str, after: &[Value]) -> (String, Vec<String>) {
    let demo = Demo::start().await.unwrap();
    let context = "<context>Today is 2027-01-02 (Saturday). Time zone: UTC.</context>";
    let user =
        json!({"role": "user", "content": [{"type": "text", "text": message}, {"type": "text", "text": context}]});
    let tools: Vec<_> = tools.iter().map(|name| json!({"name": name, "input_schema": {"type": "object"}})).collect();
    let messages = [&[user], after].concat();
    let body = json!({"model": "claude", "max_tokens": 4000, "stream": true, "tools": tools, "messages": messages});
    let client = caravan_chassis::http_client::builder().build().unwrap();
    let request = client.post(format!("{}/v1/messages", demo.model().url())).json(&body).header("x-api-key", "key");
    let stream = request.header("anthropic-version", "2026-10-21").send().await.unwrap().text().await.unwrap();
    let events: Vec<Value> =
        stream.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect();
    let found = |pointer| events.iter().filter_map(move |event| Some(event.pointer(pointer)?.as_str()?.to_owned()));
    (found("/delta/text").collect(), found("/content_block/name").collect())
}

const BOTH: [&str; 2] = ["mcp__air__search_flights", "mcp__sky__get_weather"];

#[tokio::test]
async fn calls_both_tools_in_one_turn() {
    assert_eq!(ask(&BOTH, "Lisbon from London, 10-14 May", &[]).await.1, BOTH);
    assert_eq!(ask(&BOTH, "Lisbon, 10-14 May", &[]).await.1, BOTH[1..]);
}

#[tokio::test]
async fn says_what_it_can_do_when_it_cannot_help() {
    for (tools, message, opening) in [
        (&BOTH[..], "Tell me a joke", "I did not understand"),
        (&BOTH[..], "Lisbon from London", "On which dates?"),
        (&BOTH[..], "from London on 10 May", "Where would you like to go?"),
        (&[][..], "Lisbon from London, 10 May", "This agent has no"),
    ] {
        let (text, calls) = ask(tools, message, &[]).await;
        assert!(text.starts_with(opening) && text.contains("simulated planner") && calls.is_empty(), "{text}");
    }
}

#[tokio::test]
async fn reports_a_failed_tool_and_a_missing_one() {
    let input = json!({"place": "Lisbon", "start_date": "2027-05-10", "end_date": "2027-05-10"});
    let call = json!({"type": "tool_use", "id": "a", "name": BOTH[1], "input": input});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": "It is down."});
    let after = [json!({"role": "assistant", "content": [call]}), json!({"role": "user", "content": [result]})];
    assert_eq!(
        ask(&BOTH[1..], "Lisbon from London, 10 May", &after).await.0,
        "`get_weather` did not go through: It is down.\n\nFlight search is not available to this agent.\n\n\
         This is a simulated answer: its flights, hotels, prices and rules are invented."
    );
}

#[tokio::test]
async fn the_environment_replaces_every_provider_address_and_key() {
    let demo = Demo::start().await.unwrap();
    let env: std::collections::HashMap<_, _> = demo.env().into_iter().collect();
    for provider in ["ANTHROPIC", "OPENAI", "DUFFEL", "OPEN_METEO"] {
        assert!(env[&format!("{provider}_BASE_URL")].starts_with("http://127.0.0.1:"), "{provider}");
        assert!(env.contains_key(&format!("{provider}_API_KEY")), "{provider}");
    }
}
