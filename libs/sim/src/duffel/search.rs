//! Place suggestions, offer requests and their offers.

use axum::Json;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::offers::{Forced, Search, Wanted, airport_json, city_json};
use super::{Account, Body, Page, Refusal, SEARCHES_MAX, Shared, data};
use crate::world::{CITIES, City};

#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum PlaceQuery {
    Named { query: String },
    Near { lat: String, lng: String, rad: String },
}

pub(super) async fn suggest(query: Result<Query<PlaceQuery>, QueryRejection>) -> Result<Json<Value>, Refusal> {
    let mut places = Vec::new();
    match query?.0 {
        PlaceQuery::Named { query } => {
            let wanted = query.trim().to_lowercase();
            let matches =
                |code: &str, name: &str| code.eq_ignore_ascii_case(&wanted) || name.to_lowercase().starts_with(&wanted);
            for city in CITIES.iter().filter(|_| !wanted.is_empty()) {
                let is_wanted = matches(city.code, city.name);
                if is_wanted && city.airports.len() > 1 {
                    places.push(city_json(city));
                }
                let airports = city.airports.iter().filter(|(code, name)| is_wanted || matches(code, name));
                places.extend(airports.map(|airport| airport_json(city, *airport)));
            }
        }
        PlaceQuery::Near { lat, lng, rad } => {
            let [Ok(latitude), Ok(longitude), Ok(metres)] = [lat, lng, rad].map(|number| number.parse::<f64>()) else {
                return Err(Refusal::invalid("validation_type", "'lat', 'lng' and 'rad' must be numbers"));
            };
            let is_near = |city: &&City| city.km_to(latitude, longitude) * 1000.0 <= metres;
            for city in CITIES.iter().filter(is_near) {
                places.extend(city.airports.iter().map(|airport| airport_json(city, *airport)));
            }
        }
    }
    Ok(data(places.into()))
}

#[derive(Deserialize)]
pub(super) struct SearchQuery {
    return_offers: Option<bool>,
}

pub(super) async fn search(
    State(shared): State<Shared>,
    query: Result<Query<SearchQuery>, QueryRejection>,
    body: Body<Wanted>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let mut account = shared.lock();
    let search = Search::new(body?.0.data, account.calendar.today(), &account.terms)?;
    let mut found = json!({"id": search.id, "live_mode": false, "passengers": search.passengers()});
    if query?.return_offers != Some(false) {
        found["offers"] = search.offers().into_iter().map(|offer| offer.json).collect();
    }
    account.searches.truncate(SEARCHES_MAX - 1);
    account.searches.push_front(search);
    Ok((StatusCode::CREATED, data(found)))
}

impl Account {
    /// The search behind an offer that can still be had.
    pub(super) fn search_of(&mut self, offer_id: &str) -> Result<&mut Search, Refusal> {
        let is_its =
            |search: &&mut Search| offer_id.strip_prefix("off_").is_some_and(|id| id.starts_with(&search.id[4..]));
        match self.searches.iter_mut().find(is_its).ok_or_else(Refusal::not_found)? {
            search if search.expires_at <= Timestamp::now() => {
                Err(Refusal::invalid("offer_expired", "It has expired."))
            }
            search if search.forced == Some(Forced::Gone) => {
                Err(Refusal::invalid("offer_no_longer_available", "The offer is no longer available."))
            }
            search => Ok(search),
        }
    }
}

impl Search {
    pub(super) fn offer_json(&self, id: &str) -> Result<Value, Refusal> {
        self.offers().into_iter().map(|offer| offer.json).find(|offer| offer["id"] == id).ok_or_else(Refusal::not_found)
    }
}

pub(super) async fn get_offer(State(shared): State<Shared>, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    let mut account = shared.lock();
    let search = account.search_of(&id)?;
    if search.forced == Some(Forced::PriceRises) {
        search.surcharge_cents += 1000;
    }
    search.offer_json(&id).map(data)
}

#[derive(Deserialize)]
pub(super) struct OfferQuery {
    offer_request_id: String,
    sort: Option<String>,
    limit: Option<usize>,
    after: Option<usize>,
    max_connections: Option<usize>,
}

pub(super) async fn list_offers(
    State(shared): State<Shared>,
    query: Result<Query<OfferQuery>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let Query(query) = query?;
    let found = shared.lock().searches.iter().find(|search| search.id == query.offer_request_id).map(Search::offers);
    let mut offers = found.ok_or_else(Refusal::not_found)?;
    offers.retain(|offer| offer.connections <= query.max_connections.unwrap_or(1));
    match query.sort.as_deref() {
        None => {}
        Some("total_amount") => offers.sort_by_key(|offer| offer.cents),
        Some("-total_amount") => offers.sort_by_key(|offer| -offer.cents),
        Some("total_duration") => offers.sort_by_key(|offer| offer.minutes),
        Some("-total_duration") => offers.sort_by_key(|offer| -offer.minutes),
        Some(_) => return Err(Refusal::invalid("validation_inclusion", "Field 'sort' is invalid")),
    }
    Page { limit: query.limit, after: query.after }.of(offers.into_iter().map(|offer| offer.json).collect())
}
