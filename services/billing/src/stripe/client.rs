//! Sends one meter event, and says what became of it.

use caravan_chassis::{error_chain, http_client, prefix};
use caravan_proto::billing::MeterEvent;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use std::time::Duration;

/// Well inside the outbox's lease.
const TIMEOUT: Duration = Duration::from_secs(20);
const DUPLICATE: &str = "An event already exists with identifier";
const MAX_PROBLEM_BYTES: usize = 500;

#[derive(PartialEq)]
pub enum Delivery {
    Sent,
    /// Stripe will never take this event.
    Refused(String),
    /// Stripe surely does not have it from this try, and may take it later.
    NotTaken(String),
    /// Stripe may have it.
    InDoubt(String),
    /// In doubt for so long that a repeat could be counted twice.
    Unknown,
}

impl Delivery {
    pub fn problem(&self) -> &str {
        match self {
            Self::Sent => "",
            Self::Refused(problem) | Self::NotTaken(problem) | Self::InDoubt(problem) => problem,
            Self::Unknown => "Stripe may have this event, and would no longer notice a repeat: look for it there",
        }
    }
}

pub struct Client {
    http: reqwest::Client,
    url: String,
    api_key: String,
    event_name: String,
}

impl Client {
    pub fn new(base_url: &str, api_key: &str, event_name: &str) -> Result<Self, reqwest::Error> {
        // A secret that was read from a file often ends in a newline.
        let api_key = api_key.trim();
        let http = http_client::builder().timeout(TIMEOUT).build()?;
        let url = format!("{}/v1/billing/meter_events", base_url.trim_end_matches('/'));
        // Finds a bad address or key at start.
        http.post(&url).bearer_auth(api_key).build()?;
        Ok(Self { http, url, api_key: api_key.to_owned(), event_name: event_name.to_owned() })
    }

    /// The identifier is the guard against repeats. An `Idempotency-Key` would only replay a failure.
    pub async fn send(&self, event: &MeterEvent) -> Delivery {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("event_name", &self.event_name)
            .append_pair("identifier", &event.id)
            .append_pair("timestamp", &event.used_at.unwrap_or_default().seconds.to_string())
            .append_pair("payload[stripe_customer_id]", &event.customer_id)
            .append_pair("payload[value]", &event.value.to_string())
            .finish();
        let request = self.http.post(&self.url).bearer_auth(&self.api_key);
        let response = match request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form).send().await {
            Ok(response) => response,
            Err(error) if error.is_connect() => return Delivery::NotTaken(error_chain(&error.without_url())),
            Err(error) => return Delivery::InDoubt(error_chain(&error.without_url())),
        };
        let status = response.status();
        let body: Value = response.json().await.unwrap_or_default();
        let message = body["error"]["message"].as_str().unwrap_or_default();
        let shown = message.replace(&self.api_key, "[key]").replace('\0', "");
        let problem = format!("{status}: {}", prefix(&shown, MAX_PROBLEM_BYTES));
        match status.as_u16() {
            200 if body["identifier"] == event.id => Delivery::Sent,
            400 if message.starts_with(DUPLICATE) => Delivery::Sent,
            400 if !message.is_empty() => Delivery::Refused(problem),
            // Stripe's message quotes a part of the key.
            401 | 403 => Delivery::NotTaken(format!("{status}: Stripe does not accept the API key for meter events")),
            404 | 429 => Delivery::NotTaken(problem),
            _ => Delivery::InDoubt(problem),
        }
    }
}
