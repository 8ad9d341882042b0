//! Duffel's flight search in test mode: place suggestions, offer requests and paged offers.

mod offers;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use jiff::civil::Date;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::offers::{Search, airport_json, city_json};
use crate::server::Server;
use crate::world::{CITIES, Calendar};

/// Older searches are forgotten, as if their offers had expired.
const SEARCHES_MAX: usize = 512;

/// A running Duffel. It takes any token that starts with `duffel_test_`, and stops when dropped.
pub struct Duffel {
    server: Server,
}

struct Shared {
    calendar: Calendar,
    searches: Mutex<VecDeque<(String, Arc<Search>)>>,
}

impl Duffel {
    /// A token that the simulator accepts.
    pub const TOKEN: &str = "duffel_test_simulated";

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

    async fn with(calendar: Calendar) -> io::Result<Self> {
        let router = Router::new()
            .route("/places/suggestions", get(suggest))
            .route("/air/offer_requests", post(search))
            .route("/air/offers", get(list_offers))
            .fallback(async || Refusal::not_found())
            .layer(middleware::from_fn(check_headers))
            .with_state(Arc::new(Shared { calendar, searches: Mutex::default() }));
        Ok(Self { server: Server::start(router, CancellationToken::new()).await? })
    }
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
        Some(token) if !token.starts_with("Bearer duffel_test_") => {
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

#[derive(Deserialize)]
struct PlaceQuery {
    #[serde(alias = "name")]
    query: String,
}

async fn suggest(query: Result<Query<PlaceQuery>, QueryRejection>) -> Result<Json<Value>, Refusal> {
    let wanted = query?.query.trim().to_lowercase();
    let matches =
        |code: &str, name: &str| code.eq_ignore_ascii_case(&wanted) || name.to_lowercase().starts_with(&wanted);
    let mut places = Vec::new();
    for city in CITIES.iter().filter(|_| !wanted.is_empty()) {
        let is_wanted = matches(city.code, city.name);
        if is_wanted && city.airports.len() > 1 {
            places.push(city_json(city));
        }
        let airports = city.airports.iter().filter(|(code, name)| is_wanted || matches(code, name));
        places.extend(airports.map(|airport| airport_json(city, *airport)));
    }
    Ok(Json(json!({"data": places})))
}

#[derive(Deserialize)]
struct SearchQuery {
    return_offers: Option<bool>,
}

#[derive(Deserialize)]
struct Envelope {
    data: offers::Wanted,
}

async fn search(
    State(shared): State<Arc<Shared>>,
    query: Result<Query<SearchQuery>, QueryRejection>,
    body: Result<Json<Envelope>, JsonRejection>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let Json(body) = body.map_err(|rejection| Refusal::invalid("validation_required", rejection.body_text()))?;
    let search = Search::new(body.data, shared.calendar.today())?;
    let id = format!("orq_{}", Uuid::now_v7().simple());
    let mut data = json!({"id": id, "live_mode": false, "passengers": search.passengers()});
    if query?.return_offers != Some(false) {
        data["offers"] = search.offers().into_iter().map(|offer| offer.json).collect();
    }
    let mut searches = shared.searches.lock();
    searches.truncate(SEARCHES_MAX - 1);
    searches.push_front((id, Arc::new(search)));
    Ok((StatusCode::CREATED, Json(json!({"data": data}))))
}

#[derive(Deserialize)]
struct OfferQuery {
    offer_request_id: String,
    sort: Option<String>,
    limit: Option<usize>,
    after: Option<usize>,
    max_connections: Option<usize>,
}

async fn list_offers(
    State(shared): State<Arc<Shared>>,
    query: Result<Query<OfferQuery>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Query(query) = query?;
    let limit = query.limit.unwrap_or(50);
    if !(1..=200).contains(&limit) {
        return Err(Refusal::invalid("validation_inclusion", "Field 'limit' must be between 1 and 200"));
    }
    let found = shared.searches.lock().iter().find(|(id, _)| *id == query.offer_request_id).cloned();
    let mut offers = found.ok_or_else(Refusal::not_found)?.1.offers();
    offers.retain(|offer| offer.connections <= query.max_connections.unwrap_or(1));
    match query.sort.as_deref() {
        None => {}
        Some("total_amount") => offers.sort_by_key(|offer| offer.cents),
        Some("-total_amount") => offers.sort_by_key(|offer| -offer.cents),
        Some("total_duration") => offers.sort_by_key(|offer| offer.minutes),
        Some("-total_duration") => offers.sort_by_key(|offer| -offer.minutes),
        Some(_) => return Err(Refusal::invalid("validation_inclusion", "Field 'sort' is invalid")),
    }
    let start = query.after.unwrap_or(0).min(offers.len());
    let after = (start + limit < offers.len()).then(|| (start + limit).to_string());
    let page: Vec<_> = offers.into_iter().skip(start).take(limit).map(|offer| offer.json).collect();
    Ok(Json(json!({"data": page, "meta": {"limit": limit, "before": null, "after": after}})))
}
