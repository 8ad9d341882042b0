//! Duffel in test mode: flights and hotels, from search to cancellation, with the cases that the real one forces.

mod bookings;
mod offers;
mod orders;
mod search;
mod stays;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use axum::extract::Request;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::Timestamp;
use jiff::civil::Date;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::bookings::Bookings;
pub use self::bookings::Mishap;
use crate::server::Server;
use crate::world::Calendar;

/// Older searches are forgotten, as if their offers had expired.
const SEARCHES_MAX: usize = 512;

/// A running Duffel. It takes any token that starts with `duffel_test_`, and stops when dropped.
pub struct Duffel {
    server: Server,
    account: Shared,
}

type Shared = Arc<Mutex<Account>>;

struct Account {
    calendar: Calendar,
    terms: Terms,
    has_stays: bool,
    searches: VecDeque<offers::Search>,
    hotel_searches: VecDeque<stays::Search>,
    bookings: Bookings,
}

/// What suppliers ask of new searches.
#[derive(Default)]
struct Terms {
    surcharge_cents: i64,
    needs_passports: bool,
}

impl Duffel {
    /// A token that the simulator accepts.
    pub const TOKEN: &str = "duffel_test_simulated";
    /// Accepted too, and a client takes it for one that spends real money.
    pub const LIVE_TOKEN: &str = "duffel_live_simulated";

    pub async fn start() -> io::Result<Self> {
        Self::with(Calendar(None)).await
    }

    /// Starts with the date fixed.
    pub async fn start_on(today: Date) -> io::Result<Self> {
        Self::with(Calendar(Some(today))).await
    }

    /// The value for `DUFFEL_BASE_URL`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Makes this an account with no access to hotels, as a new one is.
    pub fn disable_stays(&self) {
        self.account.lock().has_stays = false;
    }

    /// Offers from later searches need each passenger's passport.
    pub fn require_passports(&self) {
        self.account.lock().terms.needs_passports = true;
    }

    /// Adds to every offer and rate, found already or not.
    pub fn raise_prices(&self, cents: i64) {
        let account = &mut *self.account.lock();
        account.terms.surcharge_cents += cents;
        account.searches.iter_mut().for_each(|search| search.surcharge_cents += cents);
    }

    /// Ends every offer and rate that has been found so far.
    pub fn expire_offers(&self) {
        let account = &mut *self.account.lock();
        account.searches.iter_mut().for_each(|search| search.expires_at = Timestamp::UNIX_EPOCH);
        account.hotel_searches.iter_mut().for_each(|search| search.expires_at = Timestamp::UNIX_EPOCH);
    }

    /// Spoils the answer to the next booking or cancellation.
    pub fn spoil_next(&self, mishap: Mishap) {
        self.account.lock().bookings.mishap = Some(mishap);
    }

    /// Makes the bookings that were left open by [`Mishap::Pending`].
    pub fn settle_pending(&self) {
        self.account.lock().bookings.settle();
    }

    /// The body of every request to book, whatever came of it.
    pub fn booking_requests(&self) -> Vec<Value> {
        self.account.lock().bookings.requests.clone()
    }

    async fn with(calendar: Calendar) -> io::Result<Self> {
        let account = Arc::new(Mutex::new(Account {
            calendar,
            terms: Terms::default(),
            has_stays: true,
            searches: VecDeque::new(),
            hotel_searches: VecDeque::new(),
            bookings: Bookings::default(),
        }));
        let router = Router::new()
            .route("/stays/search", post(stays::search))
            .route("/stays/search_results/{id}/actions/fetch_all_rates", post(stays::rates))
            .route("/stays/quotes", post(stays::quote))
            .route("/stays/bookings", post(stays::book).get(|state, page| bookings::list("bok_", state, page)))
            .route("/stays/bookings/{id}", get(|state, id| bookings::read("bok_", state, id)))
            .route("/stays/bookings/{id}/actions/cancel", post(stays::cancel))
            .route_layer(middleware::from_fn_with_state(account.clone(), stays::check_access))
            .route("/places/suggestions", get(search::suggest))
            .route("/air/offer_requests", post(search::search))
            .route("/air/offers", get(search::list_offers))
            .route("/air/offers/{id}", get(search::get_offer))
            .route("/air/orders", post(orders::create).get(|state, page| bookings::list("ord_", state, page)))
            .route("/air/orders/{id}", get(|state, id| bookings::read("ord_", state, id)))
            .route("/air/order_cancellations", post(orders::quote_cancellation))
            .route("/air/order_cancellations/{id}/actions/confirm", post(orders::confirm_cancellation))
            .fallback(async || Refusal::not_found())
            .layer(middleware::from_fn(check_headers))
            .with_state(account.clone());
        Ok(Self { server: Server::start(router, CancellationToken::new()).await?, account })
    }
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

type Body<T> = Result<Json<Envelope<T>>, JsonRejection>;

fn data(value: Value) -> Json<Value> {
    Json(json!({"data": value}))
}

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    after: Option<usize>,
}

impl Page {
    fn of(self, items: Vec<Value>) -> Result<Json<Value>, Refusal> {
        let (limit, start) = (self.limit.unwrap_or(50), self.after.unwrap_or(0).min(items.len()));
        if !(1..=200).contains(&limit) {
            return Err(Refusal::invalid("validation_inclusion", "Field 'limit' must be between 1 and 200"));
        }
        let after = (start + limit < items.len()).then(|| (start + limit).to_string());
        let page: Vec<_> = items.into_iter().skip(start).take(limit).collect();
        Ok(Json(json!({"data": page, "meta": {"limit": limit, "before": null, "after": after}})))
    }
}

/// As long as a real one, so that results are as large.
fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", &Uuid::now_v7().simple().to_string()[12..])
}

fn decimal(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// An error in Duffel's format.
struct Refusal {
    status: StatusCode,
    kind: &'static str,
    code: &'static str,
    message: String,
}

impl Refusal {
    fn new(status: StatusCode, kind: &'static str, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, kind, code, message: message.into() }
    }

    fn invalid(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "validation_error", code, message)
    }

    fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "invalid_request_error", "not_found", "The resource does not exist.")
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid("validation_required", rejection.body_text())
    }
}

impl From<JsonRejection> for Refusal {
    fn from(rejection: JsonRejection) -> Self {
        Self::invalid("validation_required", rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let request_id = Uuid::now_v7().simple().to_string();
        let title = self.status.canonical_reason();
        let body = json!({
            "errors": [{"type": self.kind, "code": self.code, "title": title, "message": self.message}],
            "meta": {"status": self.status.as_u16(), "request_id": request_id},
        });
        (self.status, [("x-request-id", request_id)], Json(body)).into_response()
    }
}

async fn check_headers(request: Request, next: Next) -> Result<Response, Refusal> {
    let unauthorized = |code, message| Refusal::new(StatusCode::UNAUTHORIZED, "authentication_error", code, message);
    let malformed = |code, message| Refusal::new(StatusCode::BAD_REQUEST, "invalid_request_error", code, message);
    let [token, version, accept] = ["authorization", "duffel-version", "accept"]
        .map(|name| request.headers().get(name).and_then(|value| value.to_str().ok()));
    match token {
        None => return Err(unauthorized("missing_authorization_header", "The 'Authorization' header must be set.")),
        Some(token)
            if !token.starts_with("Bearer duffel_test_") && token != format!("Bearer {}", Duffel::LIVE_TOKEN) =>
        {
            return Err(unauthorized("access_token_not_found", "The access token is not valid."));
        }
        Some(_) => {}
    }
    if version != Some("v2") {
        return Err(malformed("unsupported_version", "The 'Duffel-Version' header must be 'v2'."));
    }
    if accept != Some("application/json") {
        return Err(malformed("unsupported_format", "The 'Accept' header must be 'application/json'."));
    }
    Ok(next.run(request).await)
}
