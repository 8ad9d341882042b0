use super::*;
use caravan_proto::conversations::{Block, CallRequest, RunStarted, ToolResult, Turn, block};
use serde_json::json;

/// In January 2027.
const NOW_MS: i64 = 1_799_000_000_000;

struct Talk(Reading);

impl Talk {
    fn new() -> Self {
        Self(Reading::new(vec!["mcp__search".into()]))
    }

    fn add(mut self, kind: entry::Kind) -> Self {
        let entry = Entry { at_ms: NOW_MS, kind: Some(kind), ..Entry::default() };
        self.0.add_calls(&entry);
        self.0.add_message(&entry);
        self
    }

    fn turn(self, kind: block::Kind) -> Self {
        self.add(entry::Kind::Turn(Turn { blocks: vec![Block { kind: Some(kind) }], ..Turn::default() }))
    }

    fn exchange(self, typed: &str, answer: &str) -> Self {
        let started = RunStarted { input: Some(typed.into()), ..RunStarted::default() };
        self.add(entry::Kind::Started(started)).turn(block::Kind::Text(answer.into()))
    }

    fn call(self, tool: &str, input: Value, result: &str) -> Self {
        let call = CallRequest { tool: format!("mcp__{tool}"), input: input.to_string(), ..CallRequest::default() };
        self.turn(block::Kind::Call(call))
            .add(entry::Kind::Result(ToolResult { text: result.into(), ..Default::default() }))
    }

    fn shared(self) -> Vec<String> {
        compose(self.0, "", None).messages.into_iter().map(|message| message.text).collect()
    }
}

fn booked_in_russian() -> Talk {
    let passengers =
        json!([{"name": "Ivan Petrov", "born_on": "1985-05-10"}, {"name": "Mia Petrova", "born_on": "2026-08-01"}]);
    Talk::new()
        .exchange("В Киото 10.05.2027, до 150 000-200 000 или 3000 EUR", "Есть рейс JL4200 за 540.00 EUR.")
        .call("search", json!({"to": "Киото"}), "off_01 JL4200 540.00 EUR")
        .exchange("Летят в Киото Иван Петров, 10 мая 1985, и Мия", "Бронирую для Ивана?")
        .exchange("Да", "Готово, Ivan.")
        .call(
            "book",
            json!({"offer": "off_01", "total": "540.00", "currency": "EUR", "passengers": passengers}),
            "QX7RT2 JL4200",
        )
}

#[test]
fn details_are_left_out_in_any_script_and_the_rest_stays() {
    let talk = booked_in_russian()
        .exchange("Что взять?", "Ивану Петрову: бронь QX7RT2 на JL4200, Киото. PETROV, ivan@example.com.");
    assert_eq!(
        talk.shared(),
        [
            "В Киото 10.05.2027, до 150 000-200 000 или 3000 EUR",
            "Есть рейс JL4200 за 540.00 EUR.",
            "Что взять?",
            "••• •••: бронь ••• на JL4200, Киото. •••, •••.",
        ]
    );
}

#[test]
fn an_artifact_keeps_its_prices_and_times() {
    let plan = |title: &str, born: &str| {
        let events = json!([{"title": "JL4200", "start": "2027-05-10T10:00:00.123456789+09:00", "end": "2027-05-10T12:00:00+09:00"}]);
        json!({"title": title, "total": {"amount": "540.00", "currency": "EUR"}, "rate": "0.006123456789", "born": born, "events": events})
    };
    let artifact =
        Artifact { kind: "plan".into(), data: plan("Киото для Ивана", "2026-08-01").to_string() };
    let snapshot = compose(booked_in_russian().0, "", Some(artifact));
    assert_eq!(snapshot.artifact.unwrap().data, plan("Киото для •••", "•••").to_string());
    assert!(snapshot.title == "Киото для •••" && snapshot.has_calendar && snapshot.messages.is_empty());
}

#[test]
fn details_are_known_by_their_form_before_any_call() {
    for typed in [
        "a.b+c@mail.example.org",
        "+7 (999) 123-45-67",
        "555.123.4567",
        "06.12.34.56.78",
        "07700 900123",
        "May 3rd, 1990",
        "3/5/1990",
        "1990年5月3日",
    ] {
        let talk = Talk::new()
            .exchange("2 adults, 2000 euros, 2027-05-10 10:00", "Yes.")
            .exchange(&format!("Me: {typed}"), "Noted.");
        assert_eq!(talk.shared(), ["2 adults, 2000 euros, 2027-05-10 10:00", "Yes."], "{typed}");
    }
}

#[test]
fn a_name_typed_long_before_its_call_is_left_out() {
    for (typed, name) in [("i am ann lee", "Ann Lee"), ("山田です", "山田")] {
        let talk = Talk::new().exchange(typed, "Hello.").exchange("Weather?", "Fine.").exchange("Do it", "Done.");
        assert_eq!(talk.call("book", json!({"name": name}), "").shared(), ["Weather?", "Fine."]);
    }
}

#[test]
fn an_offer_that_a_booking_quotes_back_is_no_detail() {
    let offer = "Flight JL4200 from London to Lisbon";
    let talk = Talk::new()
        .exchange("Lisbon from London", "Found one.")
        .call("search", json!({"from": "London", "to": "Lisbon"}), &json!({"summary": offer}).to_string())
        .exchange("book it", "Done.")
        .call("book", json!({"summary": offer, "name": "Ann Lee"}), "")
        .exchange("and?", "Ann flies to Lisbon.");
    assert_eq!(talk.shared(), ["Lisbon from London", "Found one.", "and?", "••• flies to Lisbon."]);
}

#[test]
fn digits_in_an_id_are_no_phone_number() {
    let masked =
        mask::Mask::default().text("rat_712883365cbad4b3 s0dc40ee845659827 tel79991234567 card4242424242424242");
    assert_eq!(masked, "rat_712883365cbad4b3 s0dc40ee845659827 tel••• card•••");
}

#[test]
fn one_long_word_may_hold_very_many_numbers() {
    assert!(mask::Mask::default().text(&"123456789x".repeat(10_000)) == "•••x".repeat(10_000));
}
