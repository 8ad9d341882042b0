//! Checks a search and invents its offers. Times follow distance and time zones; the airlines are fictional.

use axum::http::StatusCode;
use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Refusal, Terms, decimal, new_id};
use crate::world::{Airport, City, roll};

const AIRLINES: [(&str, &str); 3] = [("ZZ", "Duffel Airways"), ("ZY", "Mirage Air"), ("ZX", "Paper Plane")];
const HUBS: [&str; 6] = ["FRA", "MAD", "IST", "DXB", "ORD", "SIN"];
const SCHEDULES: usize = 9;
/// Each schedule is sold as several fares: a name, a percentage of the base price, and checked bags.
const FARES: [(&str, i64, u8); 2] = [("Basic", 100, 0), ("Flex", 135, 1)];

/// The body of an offer request.
#[derive(Deserialize)]
pub(super) struct Wanted {
    slices: Vec<WantedSlice>,
    passengers: Vec<Passenger>,
    cabin_class: Option<String>,
    max_connections: Option<usize>,
}

#[derive(Deserialize)]
struct WantedSlice {
    origin: String,
    destination: String,
    departure_date: Date,
}

#[derive(Deserialize)]
struct Passenger {
    #[serde(rename = "type")]
    kind: Option<String>,
    age: Option<u8>,
}

/// The one-way routes on which Duffel's test mode forces a case.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Forced {
    NoOffers,
    Holdable,
    Connections,
    NoBaggage,
    Timeout,
    Gone,
    PriceRises,
    OrderFails,
    NoBalance,
    Credits,
}

impl Forced {
    fn of(slices: &[WantedSlice]) -> Option<Self> {
        let [slice] = slices else { return None };
        match (slice.origin.as_str(), slice.destination.as_str()) {
            ("PVD", "RAI") => Some(Self::NoOffers),
            ("JFK", "EWR") => Some(Self::Holdable),
            ("LHR", "DXB") => Some(Self::Connections),
            ("BTS", "MRU") => Some(Self::NoBaggage),
            ("STN", "LHR") => Some(Self::Timeout),
            ("LGW", "LHR") => Some(Self::Gone),
            ("LHR", "STN") => Some(Self::PriceRises),
            ("LHR", "LGW") => Some(Self::OrderFails),
            ("LGW", "STN") => Some(Self::NoBalance),
            ("LTN", "SYD") => Some(Self::Credits),
            _ => None,
        }
    }
}

/// A search that passed validation.
pub(super) struct Search {
    pub id: String,
    wanted: Wanted,
    /// The two ends of each slice.
    cities: Vec<(&'static City, &'static City)>,
    cabin_percent: i64,
    pub forced: Option<Forced>,
    pub expires_at: Timestamp,
    /// What the airlines have added to each offer since the search.
    pub surcharge_cents: i64,
    pub needs_passports: bool,
    pub is_booked: bool,
}

pub(super) struct Offer {
    pub json: Value,
    pub cents: i64,
    pub minutes: i64,
    pub connections: usize,
}

#[derive(Clone, Copy)]
struct Stop(&'static City, Airport);

impl Search {
    pub(super) fn new(wanted: Wanted, today: Date, terms: &Terms) -> Result<Self, Refusal> {
        if wanted.slices.is_empty() || !(1..=9).contains(&wanted.passengers.len()) {
            return Err(Refusal::invalid("validation_length", "A search needs a slice, and 1 to 9 passengers"));
        }
        if wanted.passengers.iter().any(|passenger| passenger.kind.is_some() == passenger.age.is_some()) {
            return Err(Refusal::invalid("validation_required", "A passenger needs either 'type' or 'age'"));
        }
        let cabin_percent = match wanted.cabin_class.as_deref() {
            None | Some("economy") => 100,
            Some("premium_economy") => 170,
            Some("business") => 320,
            Some("first") => 550,
            Some(_) => return Err(Refusal::invalid("validation_inclusion", "Field 'cabin_class' is invalid")),
        };
        let city = |code: &str| {
            City::with_code(code)
                .ok_or_else(|| Refusal::invalid("invalid_iata_code", format!("'{code}' is not a known IATA code")))
        };
        let (mut cities, mut earliest, latest) = (Vec::new(), today - 1.day(), today + 2.years());
        for slice in &wanted.slices {
            if !(earliest..=latest).contains(&slice.departure_date) {
                let message = format!("Field 'departure_date' must be between {earliest} and {latest}");
                return Err(Refusal::invalid("invalid_date", message));
            }
            earliest = slice.departure_date;
            cities.push((city(&slice.origin)?, city(&slice.destination)?));
        }
        let forced = Forced::of(&wanted.slices);
        if forced == Some(Forced::Timeout) {
            let message = "The airlines did not answer in time.";
            return Err(Refusal::new(StatusCode::GATEWAY_TIMEOUT, "api_error", "gateway_timeout", message));
        }
        Ok(Self {
            id: new_id("orq"),
            wanted,
            cities,
            cabin_percent,
            forced,
            expires_at: Timestamp::now() + 30.minutes(),
            surcharge_cents: terms.surcharge_cents,
            needs_passports: terms.needs_passports,
            is_booked: false,
        })
    }

    pub(super) fn passengers(&self) -> Vec<Value> {
        let passengers = self.wanted.passengers.iter().enumerate();
        passengers.map(|(index, who)| json!({"id": format!("pas_{index}"), "type": who.kind, "age": who.age})).collect()
    }

    pub(super) fn offers(&self) -> Vec<Offer> {
        if self.forced == Some(Forced::NoOffers) {
            return Vec::new();
        }
        (0..SCHEDULES)
            .flat_map(|schedule| FARES.map(|fare| self.offer(schedule, fare)))
            .flatten()
            .filter(|offer| offer.connections <= self.wanted.max_connections.unwrap_or(1))
            .collect()
    }

    fn offer(&self, schedule: usize, (brand, fare_percent, bags): (&str, i64, u8)) -> Option<Offer> {
        let (code, airline) = AIRLINES[schedule % AIRLINES.len()];
        let carrier = json!({"iata_code": code, "name": airline});
        let baggages = match self.forced {
            Some(Forced::NoBaggage) => json!([]),
            _ => json!([{"type": "checked", "quantity": bags}, {"type": "carry_on", "quantity": 1}]),
        };
        let cabin = self.wanted.cabin_class.as_deref().unwrap_or("economy");
        let seated = |who: &Value| json!({"passenger_id": who["id"], "cabin_class": cabin, "baggages": baggages});
        let seats: Vec<_> = self.passengers().iter().map(seated).collect();

        let (mut slices, mut adult_cents, mut minutes, mut connections) = (Vec::new(), 0, 0, 0);
        for (wanted, (from, to)) in self.wanted.slices.iter().zip(&self.cities) {
            // A flight is the same whether its airport or its city was asked for.
            let dice =
                |what: &str, sides| i64::from(roll((from.code, to.code, wanted.departure_date, schedule, what), sides));
            let (origin, destination) =
                (Stop::at(from, &wanted.origin, schedule), Stop::at(to, &wanted.destination, schedule));
            let stops: Vec<_> =
                [Some(origin), self.hub(from, to, schedule), Some(destination)].into_iter().flatten().collect();
            let midnight = wanted.departure_date.to_zoned_datetime(from.zone()).ok()?.timestamp();
            let start = midnight + SignedDuration::from_mins(360 + 100 * schedule as i64 + 5 * dice("start", 12));
            let (mut segments, mut now) = (Vec::new(), start);
            for (leg, (from, to)) in stops.iter().zip(&stops[1..]).enumerate() {
                let departs = if leg == 0 { now } else { now + SignedDuration::from_mins(60 + 5 * dice("wait", 18)) };
                let flown = 35 + 5 * (km(from.0, to.0) / 68.0) as i64;
                now = departs + SignedDuration::from_mins(flown);
                segments.push(json!({
                    "origin": from.json(), "destination": to.json(), "duration": iso_duration(flown),
                    "departing_at": from.0.zone().to_datetime(departs), "arriving_at": to.0.zone().to_datetime(now),
                    "marketing_carrier": carrier, "operating_carrier": carrier, "aircraft": null, "stops": [],
                    "marketing_carrier_flight_number": format!("{:04}", 100 + roll((from.1, to.1, schedule), 900)),
                    "passengers": seats,
                }));
            }
            let taken = now.duration_since(start).as_mins();
            adult_cents += (3000 + (km(from, to) * 4.5) as i64) * (80 + dice("price", 60)) / 100;
            minutes += taken;
            connections = connections.max(segments.len() - 1);
            slices.push(json!({
                "origin": origin.json(), "destination": destination.json(), "duration": iso_duration(taken),
                "fare_brand_name": brand, "segments": segments,
            }));
        }

        let party_percent: i64 = self.wanted.passengers.iter().map(Passenger::fare_percent).sum();
        let cents = adult_cents * party_percent * self.cabin_percent * fare_percent / 1_000_000 + self.surcharge_cents;
        let terms = (bags > 0).then(|| json!({"allowed": true, "penalty_amount": "40.00", "penalty_currency": "EUR"}));
        let json = json!({
            "id": format!("off_{}{schedule}{bags}", &self.id[4..]),
            "live_mode": false, "expires_at": self.expires_at, "owner": carrier,
            "total_amount": decimal(cents), "total_currency": "EUR",
            "payment_requirements": {"requires_instant_payment": self.forced != Some(Forced::Holdable)},
            "conditions": {"refund_before_departure": terms, "change_before_departure": terms},
            "passengers": self.passengers(), "slices": slices, "available_services": null,
            "passenger_identity_documents_required": self.needs_passports,
        });
        Some(Offer { json, cents, minutes, connections })
    }

    /// Where this schedule changes planes, if it does: at the hub with the shortest detour.
    fn hub(&self, from: &City, to: &City, schedule: usize) -> Option<Stop> {
        let connects = match km(from, to) {
            _ if self.forced == Some(Forced::Connections) => true,
            ..1200.0 => false,
            ..13_000.0 => schedule % 4 == 3,
            _ => true,
        };
        let hubs =
            HUBS.into_iter().filter_map(City::with_code).filter(|hub| hub.code != from.code && hub.code != to.code);
        let hub = hubs.min_by_key(|hub| (km(from, hub) + km(hub, to)) as i64).filter(|_| connects)?;
        Some(Stop(hub, hub.airports[0]))
    }
}

impl Passenger {
    fn fare_percent(&self) -> i64 {
        match self.age {
            Some(0..2) => 10,
            Some(2..12) => 75,
            _ => 100,
        }
    }
}

impl Stop {
    /// The airport that `code` names; for a city code, its airports take turns.
    fn at(city: &'static City, code: &str, turn: usize) -> Self {
        let named = city.airports.iter().find(|airport| airport.0 == code);
        Self(city, *named.unwrap_or(&city.airports[turn % city.airports.len()]))
    }

    fn json(self) -> Value {
        airport_json(self.0, self.1)
    }
}

pub(super) fn airport_json(city: &City, (code, name): Airport) -> Value {
    json!({
        "type": "airport", "id": format!("arp_{code}_{}", city.country_code).to_lowercase(), "name": name,
        "iata_code": code, "iata_city_code": city.code, "iata_country_code": city.country_code, "city_name": city.name,
        "latitude": city.latitude, "longitude": city.longitude, "time_zone": city.time_zone, "airports": null,
    })
}

/// As at Duffel, a city has no coordinates and no zone.
pub(super) fn city_json(city: &City) -> Value {
    let airports: Vec<_> = city.airports.iter().map(|airport| airport_json(city, *airport)).collect();
    json!({
        "type": "city", "id": format!("cit_{}_{}", city.code, city.country_code).to_lowercase(), "name": city.name,
        "iata_code": city.code, "iata_city_code": city.code, "iata_country_code": city.country_code, "city_name": null,
        "latitude": null, "longitude": null, "time_zone": null, "airports": airports,
    })
}

fn km(from: &City, to: &City) -> f64 {
    from.km_to(to.latitude, to.longitude)
}

fn iso_duration(minutes: i64) -> String {
    match (minutes / 1440, minutes / 60 % 24, minutes % 60) {
        (0, hours, minutes) => format!("PT{hours}H{minutes}M"),
        (days, hours, minutes) => format!("P{days}DT{hours}H{minutes}M"),
    }
}
