//! Stripe's `POST /v1/billing/meter_events`, with one meter that sums.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::server::Server;

/// How far from now, in seconds, an event's time may be.
const AGES: std::ops::RangeInclusive<i64> = -5 * 60..=35 * 24 * 60 * 60;

/// A running meter. It stops when dropped.
pub struct StripeMeter {
    server: Server,
    records: Arc<Mutex<Records>>,
}

/// What goes wrong with one request.
#[derive(Clone, Copy)]
pub enum MeterFault {
    /// The event is not counted, and this is the status.
    Refuse(u16),
    /// The event is counted, and the answer is a 500.
    LoseAnswer,
}

#[derive(Default)]
struct Records {
    /// The customer and the value, by identifier.
    events: BTreeMap<String, (String, i64)>,
    faults: VecDeque<MeterFault>,
    requests: usize,
}

impl StripeMeter {
    pub const KEY: &str = "sk_test_simulated";
    pub const EVENT_NAME: &str = "agent_usage";

    pub async fn start() -> io::Result<Self> {
        let records = Arc::<Mutex<Records>>::default();
        let router = Router::new().route("/v1/billing/meter_events", post(create)).with_state(records.clone());
        Ok(Self { server: Server::start(router, CancellationToken::new()).await?, records })
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// For the next requests, in order.
    pub fn fail(&self, faults: impl IntoIterator<Item = MeterFault>) {
        self.records.lock().faults.extend(faults);
    }

    pub fn total(&self, customer_id: &str) -> i64 {
        self.records.lock().events.values().filter(|(customer, _)| customer == customer_id).map(|event| event.1).sum()
    }

    pub fn requests(&self) -> usize {
        self.records.lock().requests
    }
}

async fn create(State(records): State<Arc<Mutex<Records>>>, headers: HeaderMap, body: Bytes) -> Response {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let form: BTreeMap<_, _> = form_urlencoded::parse(&body).collect();
    let field = |name: &str| form.get(name).map_or("", |value| value);
    let age = field("timestamp").parse().map_or(0, |seconds: i64| jiff::Timestamp::now().as_second() - seconds);
    let (identifier, customer) = (field("identifier"), field("payload[stripe_customer_id]"));

    let mut records = records.lock();
    records.requests += 1;
    let fault = records.faults.pop_front();
    if let Some(MeterFault::Refuse(status)) = fault {
        return error(status, "Simulated failure.");
    } else if header("authorization").strip_prefix("Bearer ") != Some(StripeMeter::KEY) {
        return error(401, "Invalid API Key provided.");
    } else if header("content-type") != "application/x-www-form-urlencoded" {
        return error(400, "The body must be a form.");
    } else if field("event_name") != StripeMeter::EVENT_NAME {
        return error(400, "No active meter found for event_name.");
    } else if !AGES.contains(&age) {
        return error(400, "The timestamp must be within the past 35 days.");
    } else if records.events.contains_key(identifier) {
        return error(400, &format!("An event already exists with identifier {identifier}."));
    }
    let Some(value) = field("payload[value]").parse().ok().filter(|value| *value > 0 && !customer.is_empty()) else {
        return error(400, "The payload needs a customer and a positive whole value.");
    };
    let identifier = if identifier.is_empty() { uuid::Uuid::now_v7().to_string() } else { identifier.to_owned() };
    records.events.insert(identifier.clone(), (customer.to_owned(), value));
    match fault {
        Some(_) => error(500, "Simulated failure."),
        None => Json(json!({"object": "billing.meter_event", "identifier": identifier})).into_response(),
    }
}

fn error(status: u16, message: &str) -> Response {
    let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, Json(json!({"error": {"type": kind, "message": message}}))).into_response()
}
