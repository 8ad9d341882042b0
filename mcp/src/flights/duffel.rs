//! The client of Duffel's flight search, and the parts of its replies that we read.
//!
//! Live replies hold nulls where the SDKs promise values, so whatever an offer can do without is optional.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::{Span, Timestamp};
use reqwest::{Method, RequestBuilder};
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::ServeError;
use crate::kit::{Provider, Refusal, Settings, ToolError};

const BASE_URL: &str = "https://api.duffel.com";
/// How long Duffel waits for airlines. With the requests around it, a search fits in a tool call's 60 s.
const SUPPLIER_TIMEOUT: Duration = Duration::from_secs(20);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// One schedule is sold as several fares, so a page must be far longer than the list that is shown.
const PAGE_SIZE: &str = "50";
const NO_KEY: &str = "Flight search is not set up: DUFFEL_API_KEY is not set. Do not retry. Tell the user that the \
    operator must set it to an access token from duffel.com, and help with the rest of the trip.";

pub(super) struct Duffel {
    pub provider: Provider,
    base_url: String,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

#[derive(Deserialize)]
struct Problems {
    errors: Vec<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    message: Option<String>,
    title: Option<String>,
}

impl Refusal for Problems {
    fn reason(self) -> String {
        self.errors.into_iter().filter_map(|problem| problem.message.or(problem.title)).collect::<Vec<_>>().join("; ")
    }
}

#[derive(Deserialize)]
pub(super) struct Suggestion {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub iata_code: Option<String>,
    pub iata_country_code: Option<String>,
    pub city_name: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Offer {
    pub id: String,
    pub live_mode: bool,
    pub expires_at: Option<Timestamp>,
    pub total_amount: Decimal,
    pub total_currency: String,
    pub owner: Carrier,
    pub conditions: Option<Conditions>,
    pub slices: Vec<Slice>,
}

#[derive(Deserialize)]
pub(super) struct Carrier {
    pub name: String,
    pub iata_code: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Conditions {
    pub refund_before_departure: Option<Condition>,
    pub change_before_departure: Option<Condition>,
}

#[derive(Deserialize)]
pub(super) struct Condition {
    pub allowed: bool,
    pub penalty_amount: Option<Decimal>,
    pub penalty_currency: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Slice {
    pub duration: Option<Span>,
    pub segments: Vec<Segment>,
}

#[derive(Deserialize)]
pub(super) struct Segment {
    pub origin: Airport,
    pub destination: Airport,
    /// Local to the airport, as is `arriving_at`.
    pub departing_at: DateTime,
    pub arriving_at: DateTime,
    pub marketing_carrier: Carrier,
    pub marketing_carrier_flight_number: Option<String>,
    pub operating_carrier: Option<Carrier>,
    /// Landings with no change of flight.
    pub stops: Option<Vec<Stop>>,
    pub passengers: Option<Vec<Seat>>,
}

#[derive(Deserialize)]
pub(super) struct Airport {
    pub iata_code: String,
}

#[derive(Deserialize)]
pub(super) struct Stop {
    pub airport: Airport,
}

#[derive(Deserialize)]
pub(super) struct Seat {
    pub baggages: Option<Vec<Baggage>>,
}

#[derive(Deserialize)]
pub(super) struct Baggage {
    #[serde(rename = "type")]
    pub kind: String,
    pub quantity: u8,
}

impl Duffel {
    pub(super) fn new(settings: &Settings) -> Result<Self, ServeError> {
        Ok(Self {
            provider: Provider::new::<Problems>("Duffel", "DUFFEL_API_KEY", settings)?,
            base_url: settings.base_url("DUFFEL_BASE_URL")?.unwrap_or_else(|| BASE_URL.to_owned()),
        })
    }

    pub(super) async fn suggest(&self, name: &str) -> Result<Vec<Suggestion>, ToolError> {
        self.send(self.request(Method::GET, "/places/suggestions")?.query(&[("query", name)])).await
    }

    /// Starts a search and gives its id. The offers are left out: inline, they run to megabytes.
    pub(super) async fn search(&self, wanted: Value) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Created {
            id: String,
        }
        let query = [("return_offers", "false"), ("supplier_timeout", &SUPPLIER_TIMEOUT.as_millis().to_string())];
        let request = self.request(Method::POST, "/air/offer_requests")?.query(&query).timeout(SEARCH_TIMEOUT);
        Ok(self.send::<Created>(request.json(&json!({"data": wanted}))).await?.id)
    }

    /// The first page of a search's offers, by `total_amount` or `total_duration`.
    pub(super) async fn offers(&self, search: &str, sort: &str, max_connections: u8) -> Result<Vec<Offer>, ToolError> {
        let query = [
            ("offer_request_id", search),
            ("sort", sort),
            ("limit", PAGE_SIZE),
            ("max_connections", &max_connections.to_string()),
        ];
        let page: Vec<Value> = self.send(self.request(Method::GET, "/air/offers")?.query(&query)).await?;
        // One airline's odd offer must not hide the others, but a page of them must not pass for "no flights".
        let offers: Vec<_> = page.iter().filter_map(|offer| Offer::deserialize(offer).ok()).collect();
        if offers.len() < page.len() {
            tracing::warn!(skipped = page.len() - offers.len(), "some of Duffel's offers could not be read");
        }
        if offers.is_empty() && !page.is_empty() { Err(self.provider.unreadable()) } else { Ok(offers) }
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, ToolError> {
        let key = self.provider.key().ok_or_else(|| ToolError::new(NO_KEY))?;
        let request = self.provider.request(method, &format!("{}{path}", self.base_url));
        Ok(request.bearer_auth(key).header("duffel-version", "v2"))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ToolError> {
        Ok(self.provider.send::<Envelope<T>>(request).await?.data)
    }
}
