//! The `trip` server, through rmcp's client, against the simulated providers.

mod faults;
mod plans;
mod save;

use axum::Router;
use axum::routing::get;
use serde_json::{Value, from_value, json};

use super::itinerary::{Itinerary, Rate};
use super::visa;
use crate::kit::schema;
use crate::tests::{Providers, assert_has, column, recorded_text, recording, stand_in};

const SCHEMA_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/itinerary.schema.json");

/// The artifact has no nulls, so a field that may be null in Rust is one that may be absent.
fn schema() -> Value {
    let plain = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        if let Some(kind) = schema.get("type").and_then(|kinds| kinds.get(0)).cloned() {
            schema.insert("type".to_owned(), kind);
        }
        if let Some(choices) = schema.remove("anyOf") {
            schema.ensure_object().extend(choices[0].as_object().unwrap().clone());
        }
    });
    schema::settings().with_transform(plain).into_generator().into_root_schema_for::<Itinerary>().to_value()
}

#[test]
fn the_published_schema_is_current() {
    let current = format!("{:#}\n", schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(SCHEMA_FILE, &current).unwrap();
    }
    assert!(std::fs::read_to_string(SCHEMA_FILE).unwrap() == current, "run this test with UPDATE_SCHEMA=1");
}

#[tokio::test]
async fn a_conversion_is_dated_and_rounded_to_the_currencys_unit() {
    let providers = Providers::start().await;
    let client = providers.client("trip", &[]).await;
    let converted = client.output("convert_currency", json!({"amount": "10.99", "from": "EUR", "to": "JPY"})).await;
    assert_eq!([&converted["amount"], &converted["rate"], &converted["rate_date"]], ["1758", "160", "2027-01-02"]);
    assert_has(client.failure("convert_currency", json!({"amount": "1", "from": "EUR", "to": "QQQ"})).await, "422");
    assert_has(
        client.failure("convert_currency", json!({"amount": "1,5", "from": "eur", "to": "USD"})).await,
        "`from`",
    );
}

#[tokio::test]
async fn a_visa_answer_is_dated_and_points_to_the_consulate() {
    let table = "\u{feff}Passport,JP,NA,RU,US\r\nNA,visa required,-1,90,eta\r\nRU,e-visa,visa on arrival\r\n";
    let router = Router::new()
        .route("/dated/table.csv", get(table))
        .route("/dated/README.md", get("# Data\n\nLast updated: **7 February 2026**.\n"))
        .route("/undated/table.csv", get(table))
        .route("/page", get("<html>Moved, sorry</html>"));
    let (providers, url) = (Providers::start().await, stand_in(router));
    let at = async |path| providers.client("trip", &[("VISA_TABLE_URL", &format!("{url}/{path}"))]).await;
    let ask = |passport| json!({"passport": passport, "destinations": ["JP", "RU", "QQ"]});

    let client = at("dated/table.csv").await;
    let found = client.output("check_visa", ask("NA")).await;
    let requirements = json!(["visa required", "visa free for 90 days", "not in the table"]);
    assert_eq!(
        (column(&found["requirements"], "requirement"), &found["table_date"]),
        (requirements, &json!("2026-02-07"))
    );
    assert_has(&found["advice"], "consulate");
    assert_has(client.failure("check_visa", ask("UK")).await, "such as GB");
    assert_has(client.failure("check_visa", ask("RU")).await, "could not be read");
    assert_eq!(at("undated/table.csv").await.output("check_visa", ask("NA")).await["table_date"], "unknown");
    assert_has(at("page").await.failure("check_visa", ask("NA")).await, "Do not guess");
}

#[test]
#[ignore = "needs CARAVAN_RECORDINGS"]
fn the_published_visa_table_and_rate_parse() {
    let table = recorded_text("geo/visa_matrix_iso2.csv");
    let passports: Vec<_> = table.lines().skip(1).map(|line| &line[..2]).collect();
    assert_eq!(passports.len(), 199);
    for passport in passports {
        let row = visa::row(&table, passport).unwrap();
        assert!(
            row.len() == 199 && row.iter().all(|(_, cell)| visa::in_words(cell) != "not in the table"),
            "{passport}"
        );
    }
    let reply = &recording("frankfurter/openapi_v2.json")["paths"]["/rate/{base}/{quote}"]["get"]["responses"]["200"];
    let rate: Rate = from_value(reply["content"]["application/json"]["example"].clone()).unwrap();
    assert_eq!(rate.rate.to_string(), "1.1568");
}
