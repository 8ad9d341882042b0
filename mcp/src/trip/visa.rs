//! `check_visa`, from the Passport Index table, which is fetched from its publisher.

use std::time::Duration;

use jiff::civil::Date;
use reqwest::{Method, Url};
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ServeError;
use crate::kit::schema::Country;
use crate::kit::{Call, Failure, Provider, Settings, Tool, ToolError, looks_up};

const SETTING: &str = "VISA_TABLE_URL";
const TABLE_URL: &str =
    "https://raw.githubusercontent.com/imorte/passport-index-data/HEAD/passport-index-matrix-iso2.csv";
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
const PUBLISHER: &str = "Passport Index Data (github.com/imorte/passport-index-data), which is unofficial";
const ADVICE: &str = "Rules change, and depend on purpose, transit and the passport's validity. Tell the user the \
    table's date, and to confirm with the destination's consulate before booking.";

pub(super) struct CheckVisa {
    provider: Provider,
    url: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// The ISO 3166 code of the country that issued the passport. Example: "RU".
    #[schemars(with = "Country")]
    passport: String,
    /// The countries entered, with any where a plane is changed. Example: ["JP", "AE"].
    #[schemars(with = "Vec<Country>", length(min = 1, max = 20))]
    destinations: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Visas {
    passport: String,
    requirements: Vec<Requirement>,
    /// When its publisher last updated it.
    table_date: String,
    source: &'static str,
    advice: &'static str,
}

#[derive(Serialize)]
struct Requirement {
    destination: String,
    requirement: String,
}

impl CheckVisa {
    pub(super) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let url = settings.url(SETTING)?.unwrap_or_else(|| TABLE_URL.to_owned());
        Ok(Self { provider: Provider::new::<()>("The visa table's publisher", SETTING, None)?, url })
    }

    async fn read<T>(&self, url: &str, read: impl FnOnce(&str) -> Option<T>) -> Result<T, Failure> {
        let request = self.provider.request(Method::GET, url);
        self.provider
            .cached_as("", request, LIFETIME, |text| read(text).ok_or_else(|| self.provider.unreadable()))
            .await
    }

    /// The table has no date in it. Its publisher gives one in the README beside it.
    async fn table_date(&self) -> Option<Date> {
        let url = Url::parse(&self.url).ok()?.join("README.md").ok()?;
        let date = |text: &str| {
            let line = text.split_once("Last updated:")?.1.lines().next()?;
            Date::strptime("%d %B %Y", line.trim_matches(['*', '.', ' '])).ok()
        };
        self.read(url.as_str(), date).await.ok()
    }
}

impl Tool for CheckVisa {
    const NAME: &str = "check_visa";
    const DESCRIPTION: &str = "Looks up what an ordinary passport needs for a short visit to up to 20 countries. \
        Returns each requirement, and the date of the unofficial table that it comes from. It knows nothing of \
        residence permits, work, study or transit rules: always refer the user to the consulate.";
    type Input = Input;
    type Output = Visas;

    fn annotations() -> ToolAnnotations {
        looks_up("Check visa requirements")
    }

    async fn run(&self, Input { passport, destinations }: Input, _: &Call) -> Result<Visas, ToolError> {
        let (row, date) = tokio::join!(self.read(&self.url, |table| row(table, &passport)), self.table_date());
        let row = row.map_err(|failure| failure.advising("Do not guess: refer the user to the consulate."))?;
        let unknown = format!("The table has no passport \"{passport}\". Use an ISO code, such as GB for Britain.");
        ToolError::unless(!row.is_empty(), unknown)?;
        let requirements = destinations.into_iter().map(|destination| {
            let cell = row.iter().find(|(country, _)| *country == destination).map(|(_, cell)| &**cell);
            Requirement { requirement: in_words(cell.unwrap_or_default()), destination }
        });
        Ok(Visas {
            passport,
            requirements: requirements.collect(),
            table_date: date.map_or_else(|| "unknown".to_owned(), |date| date.to_string()),
            source: if self.url == TABLE_URL { PUBLISHER } else { "The table at the operator's VISA_TABLE_URL" },
            advice: ADVICE,
        })
    }
}

/// A passport's cells by destination, empty if it has no row. `None` if this is not the matrix of two-letter codes.
pub(super) fn row(table: &str, passport: &str) -> Option<Vec<(String, String)>> {
    let mut rows =
        table.lines().map(|line| line.split(',').map(|cell| cell.trim_matches(['"', ' '])).collect::<Vec<_>>());
    let header = rows.next().filter(|header| header.len() > 1 && header[1..].iter().all(|code| code.len() == 2))?;
    let Some(row) = rows.find(|row| row[0] == passport) else { return Some(Vec::new()) };
    // A cell too many or too few would shift every answer to another country.
    let cells = header.iter().zip(&row).skip(1).map(|(country, cell)| (country.to_string(), cell.to_string()));
    (row.len() == header.len()).then(|| cells.collect())
}

pub(super) fn in_words(cell: &str) -> String {
    match cell {
        "-1" => "none: it is the passport's own country".to_owned(),
        "eta" => "electronic travel authorisation, before the trip".to_owned(),
        "e-visa" => "electronic visa, before the trip".to_owned(),
        "visa free" | "visa on arrival" | "visa required" | "no admission" => cell.to_owned(),
        days => days.parse::<u16>().map_or_else(|_| "not in the table".into(), |it| format!("visa free for {it} days")),
    }
}
