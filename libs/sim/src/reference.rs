//! Three keyless sources on one host, with invented content: exchange rates, the visa table and a travel wiki.

use std::io;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::server::Server;
use crate::world::{CITIES, Calendar, Spot};

/// What a euro buys.
const RATES: [(&str, f64); 9] = [
    ("EUR", 1.0),
    ("CHF", 0.95),
    ("CNY", 8.0),
    ("GBP", 0.85),
    ("JPY", 160.0),
    ("RUB", 100.0),
    ("THB", 38.0),
    ("TRY", 45.0),
    ("USD", 1.1),
];

/// The running sources. They stop when this is dropped.
pub struct Reference {
    server: Server,
}

impl Reference {
    pub async fn start() -> io::Result<Self> {
        Self::with(Calendar(None)).await
    }

    /// Starts with the date fixed.
    pub async fn start_on(today: Date) -> io::Result<Self> {
        Self::with(Calendar(Some(today))).await
    }

    /// The variables that point clients here.
    pub fn env(&self) -> [(&'static str, String); 3] {
        let url = self.server.url();
        [
            ("FRANKFURTER_BASE_URL", url.to_owned()),
            ("VISA_TABLE_URL", format!("{url}/visas/table.csv")),
            ("WIKI_URL", url.to_owned()),
        ]
    }

    async fn with(calendar: Calendar) -> io::Result<Self> {
        let updated = async move || format!("Last updated: **{}**.\n", calendar.today().strftime("%-d %B %Y"));
        let router = Router::new()
            .route("/v2/rate/{base}/{quote}", get(rate))
            .route("/visas/table.csv", get(async || visa_table()))
            .route("/visas/README.md", get(updated))
            .route("/w/api.php", get(wiki))
            .with_state(calendar);
        Ok(Self { server: Server::start(router, CancellationToken::new()).await? })
    }
}

async fn rate(
    State(calendar): State<Calendar>,
    Path((base, quote)): Path<(String, String)>,
) -> (StatusCode, Json<Value>) {
    match [&base, &quote].map(|code| RATES.iter().find(|(known, _)| known == code)) {
        [Some((_, from)), Some((_, to))] => {
            let rate = (to / from * 1e7).round() / 1e7;
            (StatusCode::OK, Json(json!({"date": calendar.today(), "base": base, "quote": quote, "rate": rate})))
        }
        _ => (StatusCode::UNPROCESSABLE_ENTITY, Json(json!({"message": "invalid currency"}))),
    }
}

/// One crude rule stands in for the law: a few countries need visas to go abroad, and ask them of visitors.
fn visa_table() -> String {
    let mut countries: Vec<_> = CITIES.iter().map(|city| city.country_code).collect();
    countries.sort_unstable();
    countries.dedup();
    let is_strict = |country: &str| ["EG", "IN", "RU"].contains(&country);
    let row = |passport: &&str| {
        let cells = countries.iter().map(|country| match () {
            () if country == passport => "-1",
            () if is_strict(passport) => "visa required",
            () if is_strict(country) => "e-visa",
            () => "90",
        });
        format!("{passport},{}\n", cells.collect::<Vec<_>>().join(","))
    };
    format!("Passport,{}\n{}", countries.join(","), countries.iter().map(row).collect::<String>())
}

#[derive(Deserialize)]
struct WikiQuery {
    gsrsearch: String,
    exintro: Option<String>,
}

async fn wiki(Query(query): Query<WikiQuery>) -> Json<Value> {
    let wanted = query.gsrsearch.to_lowercase();
    let is_wanted =
        |town: &Spot| town.is_town && [town.name, town.russian].iter().any(|it| wanted.contains(&it.to_lowercase()));
    let Some(town) = Spot::all().find(is_wanted) else { return Json(json!({"batchcomplete": true})) };
    let mut extract = format!("{} is a city in the simulated guide.", town.name);
    if query.exintro.is_none() {
        let sights: Vec<_> = town.sights().map(|sight| sight.name).chain(["The old town"]).collect();
        extract += &format!("\n\n\n== See ==\n{}.\n\n\n== Get around ==\nWalk, or take a tram.", sights.join(". "));
    }
    let url = format!("https://guide.invalid/wiki/{}", town.name.replace(' ', "_"));
    Json(json!({"query": {"pages": [{"title": town.name, "index": 1, "extract": extract, "fullurl": url}]}}))
}
