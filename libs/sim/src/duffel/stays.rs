//! Duffel Stays, with a few fictional hotels around any point.

use axum::Json;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bookings::reference;
use super::orders::uncancelled;
use super::{Account, Body, Refusal, SEARCHES_MAX, Shared, data, decimal, new_id};
use crate::world::{Spot, roll};

/// A name, stars, and a double room's price for a night in cents.
const HOTELS: [(&str, u8, i64); 6] = [
    ("Lantern Hostel", 2, 4500),
    ("Harbour Inn", 3, 8000),
    ("Hotel Mirage", 3, 9500),
    ("The Paper Garden", 4, 14000),
    ("Caravanserai", 4, 16500),
    ("Grand Oasis", 5, 29000),
];
/// A room, its board, a percentage of the price, and whether it can be cancelled. The last takes only a card.
const RATES: [(&str, &str, i64, bool); 3] =
    [("Standard", "room_only", 100, false), ("Standard", "breakfast", 120, true), ("Suite", "breakfast", 190, true)];

#[derive(Deserialize)]
pub(super) struct Wanted {
    check_in_date: Date,
    check_out_date: Date,
    rooms: i64,
    guests: Vec<Value>,
    location: Value,
}

pub(super) struct Search {
    /// The ids of its results, rates and quotes are this, a hotel's number and a rate's.
    stem: String,
    wanted: Wanted,
    town: Spot,
    pub expires_at: Timestamp,
}

pub(super) async fn check_access(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    if shared.lock().has_stays {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "This feature is not enabled for your account.").into_response()
}

pub(super) async fn search(State(shared): State<Shared>, body: Body<Wanted>) -> Result<Json<Value>, Refusal> {
    let (wanted, mut account) = (body?.0.data, shared.lock());
    let today = account.calendar.today();
    let is_in_range = (today - 1.day()..=today + 330.days()).contains(&wanted.check_in_date);
    if !is_in_range || wanted.check_out_date <= wanted.check_in_date || !(1..=9).contains(&wanted.rooms) {
        return Err(Refusal::invalid("validation_inclusion", "The dates or the number of rooms are invalid"));
    }
    let at = &wanted.location["geographic_coordinates"];
    let (Some(latitude), Some(longitude)) = (at["latitude"].as_f64(), at["longitude"].as_f64()) else {
        return Err(Refusal::invalid("validation_required", "Field 'geographic_coordinates' is required"));
    };
    let point = Spot { name: "Test Island", russian: "", latitude, longitude, is_town: true };
    let town = Spot::all().find(|town| town.is_town && town.km_to(point) < 15.0).unwrap_or(point);
    let search = Search { stem: new_id(""), wanted, town, expires_at: Timestamp::now() + 30.minutes() };
    let results = (0..HOTELS.len()).map(|hotel| {
        let mut result = search.result(hotel, &[], 0);
        let cheapest = search.rate(hotel, 0, account.terms.surcharge_cents);
        result["cheapest_rate_total_amount"] = cheapest["total_amount"].clone();
        result["cheapest_rate_currency"] = cheapest["total_currency"].clone();
        for field in ["due_at_accommodation_amount", "due_at_accommodation_currency"] {
            result[format!("cheapest_rate_{field}")] = cheapest[field].clone();
        }
        result
    });
    let results: Vec<_> = results.collect();
    account.hotel_searches.truncate(SEARCHES_MAX - 1);
    account.hotel_searches.push_front(search);
    Ok(data(json!({"results": results})))
}

pub(super) async fn rates(State(shared): State<Shared>, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    let account = shared.lock();
    let (search, hotel, _) = account.hotel_of("srr", &id)?;
    Ok(data(search.result(hotel, &[0, 1, 2], account.terms.surcharge_cents)))
}

pub(super) async fn quote(State(shared): State<Shared>, body: Body<Value>) -> Result<Json<Value>, Refusal> {
    shared.lock().quote("rat", &body?.0.data["rate_id"]).map(data)
}

pub(super) async fn book(State(shared): State<Shared>, body: Body<Value>) -> Result<Response, Refusal> {
    let (wanted, mut account) = (body?.0.data, shared.lock());
    account.bookings.requests.push(wanted.clone());
    let quote = account.quote("quo", &wanted["quote_id"])?;
    if [&wanted["guests"][0]["family_name"], &wanted["email"], &wanted["phone_number"]].contains(&&Value::Null) {
        return Err(Refusal::invalid("validation_required", "A booking needs guests, an email and a phone number"));
    }
    let id = new_id("bok");
    let booking = json!({
        "reference": reference(&id), "id": id, "status": "confirmed", "cancelled_at": null,
        "accommodation": quote["accommodation"], "rooms": quote["rooms"], "guests": wanted["guests"],
        "check_in_date": quote["check_in_date"], "check_out_date": quote["check_out_date"],
        "metadata": wanted["metadata"],
    });
    Ok(account.bookings.commit(booking.clone(), StatusCode::CREATED, booking))
}

pub(super) async fn cancel(State(shared): State<Shared>, Path(id): Path<String>) -> Result<Response, Refusal> {
    let mut account = shared.lock();
    let mut booking = uncancelled(account.bookings.get(&id)?)?.clone();
    booking["status"] = json!("cancelled");
    booking["cancelled_at"] = json!(Timestamp::now());
    Ok(account.bookings.commit(booking.clone(), StatusCode::OK, booking))
}

impl Account {
    fn hotel_of(&self, prefix: &str, id: &str) -> Result<(&Search, usize, usize), Refusal> {
        let mut found = self.hotel_searches.iter().filter_map(|search| {
            let &[hotel, rate] = id.strip_prefix(prefix)?.strip_prefix(&search.stem)?.as_bytes() else { return None };
            let [hotel, rate] = [hotel, rate].map(|digit| usize::from(digit.wrapping_sub(b'0')));
            (hotel < HOTELS.len() && rate < RATES.len()).then_some((search, hotel, rate))
        });
        match found.next().ok_or_else(Refusal::not_found)? {
            (search, ..) if search.expires_at <= Timestamp::now() => {
                Err(Refusal::invalid("rate_unavailable", "The rate is no longer available."))
            }
            found => Ok(found),
        }
    }

    fn quote(&self, prefix: &str, id: &Value) -> Result<Value, Refusal> {
        let (search, hotel, rate) = self.hotel_of(prefix, id.as_str().unwrap_or_default())?;
        let mut quote = search.result(hotel, &[rate], self.terms.surcharge_cents);
        quote["id"] = json!(format!("quo{}{hotel}{rate}", search.stem));
        for field in ["total_amount", "total_currency", "due_at_accommodation_amount", "due_at_accommodation_currency"]
        {
            quote[field] = quote["accommodation"]["rooms"][0]["rates"][0][field].clone();
        }
        Ok(quote)
    }
}

impl Search {
    fn result(&self, hotel: usize, rates: &[usize], surcharge_cents: i64) -> Value {
        let ((name, stars, _), town) = (HOTELS[hotel], self.town);
        let dice = |what: &str, sides| f64::from(roll((town.name, hotel, what), sides));
        let near = |degrees: f64, what| ((degrees + (dice(what, 30) - 15.0) / 1000.0) * 1000.0).round() / 1000.0;
        let room = |rate: &usize| json!({"name": RATES[*rate].0, "rates": [self.rate(hotel, *rate, surcharge_cents)]});
        let Wanted { check_in_date, check_out_date, rooms, guests, .. } = &self.wanted;
        json!({
            "id": format!("srr{}{hotel}0", self.stem), "expires_at": self.expires_at, "rooms": rooms, "guests": guests,
            "check_in_date": check_in_date, "check_out_date": check_out_date,
            "accommodation": {
                "name": name, "rating": stars, "review_score": (70.0 + dice("score", 25)) / 10.0,
                "location": {
                    "address": {"line_one": format!("{} Market Street", 3 + 7 * hotel), "city_name": town.name},
                    "geographic_coordinates": {
                        "latitude": near(town.latitude, "north"), "longitude": near(town.longitude, "east"),
                    },
                },
                "check_in_information": {"check_in_after_time": "15:00", "check_out_before_time": "11:00"},
                "rooms": rates.iter().map(room).collect::<Vec<_>>(),
            },
        })
    }

    fn rate(&self, hotel: usize, rate: usize, surcharge_cents: i64) -> Value {
        let (_, board, percent, is_refundable) = RATES[rate];
        let Wanted { check_in_date, check_out_date, rooms, guests, .. } = &self.wanted;
        let (nights, guests) = (check_out_date.duration_since(*check_in_date).as_hours() / 24, guests.len() as i64);
        let local_percent = 85 + i64::from(roll(self.town.name, 40));
        let beds_percent = 100 * rooms + 30 * (guests - 2 * rooms).max(0);
        let cents = HOTELS[hotel].2 * nights * percent * local_percent * beds_percent / 1_000_000 + surcharge_cents;
        let step = |days: i32, cents| {
            let before = format!("{}T12:00:00Z", *check_in_date - days.days());
            json!({"before": before, "refund_amount": decimal(cents), "currency": "EUR"})
        };
        json!({
            "id": format!("rat{}{hotel}{rate}", self.stem), "expires_at": self.expires_at, "board_type": board,
            "total_amount": decimal(cents), "total_currency": "EUR",
            // The hostel does not say what it charges on arrival.
            "due_at_accommodation_amount": (hotel > 0).then(|| decimal(200 * nights * guests)),
            "due_at_accommodation_currency": "EUR",
            "available_payment_methods": [if rate + 1 == RATES.len() { "card" } else { "balance" }],
            "cancellation_timeline": if is_refundable { vec![step(7, cents), step(1, cents / 2)] } else { vec![] },
            "conditions": [{"title": "Identity", "description": "Each adult must show a passport at check-in."}],
        })
    }
}
