//! Duffel's flights: places, offers, orders and cancellations.

use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp};
use reqwest::Method;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{BOOKING_TIMEOUT, Booking, Duffel, Envelope, Metadata, SEARCH_LIFETIME, or_search_again};
use crate::geo::Point;
use crate::kit::{Caller, Failure};
use crate::money::Money;
use crate::party::{CHILD_AGE_MAX, Headcount, Party};

/// How long Duffel waits for airlines. With the requests around it, a search fits in a tool call's 60 s.
const SUPPLIER_TIMEOUT_MS: &str = "20000";
pub(crate) const PAGE_SIZE_MAX: u8 = 200;
const PLACES_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// A search, between IATA codes.
#[derive(Clone)]
pub(crate) struct Query {
    pub legs: Vec<(String, String, Date)>,
    pub party: Party,
    pub cabin: Cabin,
    pub max_connections: u8,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cabin {
    #[default]
    Economy,
    PremiumEconomy,
    Business,
    First,
}

/// An airport or a city. A city has no point and no zone.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Place {
    pub iata_code: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub name: Option<String>,
    pub city_name: Option<String>,
    pub iata_city_code: Option<String>,
    pub iata_country_code: Option<String>,
    #[serde(flatten)]
    pub point: Option<Point>,
    pub time_zone: Option<String>,
}

/// What an offer and an order have in common.
#[derive(Deserialize)]
pub(crate) struct Fare {
    pub id: String,
    pub total_amount: Decimal,
    pub total_currency: String,
    pub owner: Carrier,
    pub conditions: Option<Conditions>,
    pub slices: Vec<Slice>,
    #[serde(default)]
    pub passengers: Vec<Passenger>,
    pub expires_at: Option<Timestamp>,
    pub passenger_identity_documents_required: Option<bool>,
}

#[derive(Deserialize)]
pub(crate) struct Order {
    #[serde(flatten)]
    pub fare: Fare,
    pub booking_reference: Option<String>,
    pub cancelled_at: Option<Timestamp>,
    pub available_actions: Option<Vec<String>>,
    pub metadata: Option<Metadata>,
}

#[derive(Deserialize)]
pub(crate) struct Cancellation {
    pub id: String,
    refund_amount: Option<Decimal>,
    refund_currency: Option<String>,
    pub refund_to: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Passenger {
    pub id: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    pub age: Option<u8>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Carrier {
    pub name: String,
    pub iata_code: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Conditions {
    pub refund_before_departure: Option<Condition>,
    pub change_before_departure: Option<Condition>,
}

#[derive(Deserialize)]
pub(crate) struct Condition {
    pub allowed: bool,
    pub penalty_amount: Option<Decimal>,
    pub penalty_currency: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Slice {
    pub duration: Option<Span>,
    pub segments: Vec<Segment>,
}

#[derive(Deserialize)]
pub(crate) struct Segment {
    pub origin: Place,
    pub destination: Place,
    /// Local to the airport, as is `arriving_at`.
    pub departing_at: DateTime,
    pub arriving_at: DateTime,
    marketing_carrier: Carrier,
    marketing_carrier_flight_number: Option<String>,
    operating_carrier: Option<Carrier>,
    /// Landings with no change of flight.
    pub stops: Option<Vec<Stop>>,
    passengers: Option<Vec<Seat>>,
}

#[derive(Deserialize)]
pub(crate) struct Stop {
    pub airport: Place,
}

#[derive(Deserialize)]
struct Seat {
    cabin_class: Option<Value>,
    baggages: Option<Vec<Baggage>>,
}

#[derive(Deserialize)]
struct Baggage {
    #[serde(rename = "type")]
    kind: String,
    quantity: u8,
}

impl Place {
    pub(crate) fn town(&self) -> &str {
        self.city_name.as_ref().or(self.name.as_ref()).unwrap_or(&self.iata_code)
    }
}

impl Passenger {
    pub(crate) fn is_adult(&self) -> bool {
        self.age.map_or(self.kind.as_deref() == Some("adult"), |age| age > CHILD_AGE_MAX)
    }
}

impl Segment {
    /// Such as `NK207`.
    pub(crate) fn flight(&self) -> String {
        let seller = &self.marketing_carrier;
        let number = self.marketing_carrier_flight_number.as_deref().unwrap_or_default().trim_start_matches('0');
        format!("{}{number}", seller.iata_code.as_ref().unwrap_or(&seller.name))
    }

    /// The airline that flies it, if another sells it.
    pub(crate) fn operator(&self) -> Option<&str> {
        self.operating_carrier.as_ref().map(|it| &*it.name).filter(|name| *name != self.marketing_carrier.name)
    }

    /// The first traveller's allowance. They are an adult; an infant's is often smaller.
    fn checked_bags(&self) -> Option<u8> {
        let bags = self.passengers.as_ref()?.first()?.baggages.as_ref()?;
        bags.iter().filter(|bag| bag.kind == "checked").map(|bag| bag.quantity).reduce(u8::saturating_add)
    }
}

impl Fare {
    pub(crate) fn total(&self) -> Money {
        Money::new(self.total_amount, &self.total_currency)
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.slices.iter().flat_map(|slice| &slice.segments)
    }

    /// `None` sorts first, so one flight with no stated allowance makes the whole unknown.
    pub(crate) fn checked_bags(&self) -> Option<u8> {
        self.segments().map(Segment::checked_bags).min().flatten()
    }

    /// The highest on any flight, which is the one that was searched for.
    pub(crate) fn cabin(&self) -> Cabin {
        let cabin = |it: &Segment| Cabin::deserialize(it.passengers.as_ref()?.first()?.cabin_class.as_ref()?).ok();
        self.segments().filter_map(cabin).max_by_key(|cabin| *cabin as u8).unwrap_or_default()
    }

    pub(crate) fn headcount(&self) -> Headcount {
        let adults = self.passengers.iter().filter(|passenger| passenger.is_adult()).count();
        Headcount { adults, children: self.passengers.len() - adults }
    }

    /// What is bought, on one line that a person can approve.
    pub(crate) fn summary(&self) -> String {
        let journeys = self.slices.iter().filter_map(|slice| {
            let (first, last) = (slice.segments.first()?, slice.segments.last()?);
            let [from, to] = [&first.origin, &last.destination].map(|it| format!("{} ({})", it.town(), it.iata_code));
            let flights: Vec<_> = slice.segments.iter().map(Segment::flight).collect();
            Some(format!("{from} → {to}, {}, {}", first.departing_at.strftime("%F %R"), flights.join("+")))
        });
        format!("{}: {}", self.owner.name, journeys.collect::<Vec<_>>().join("; "))
    }
}

impl Booking for Order {
    const PATH: &str = "/air/orders";
    const NEWEST_FIRST: Option<&str> = Some("-created_at");

    fn metadata(&self) -> Option<&Metadata> {
        self.metadata.as_ref()
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled_at.is_some()
    }
}

impl Cancellation {
    /// `None` if the airline did not say.
    pub(crate) fn refund(&self) -> Option<Money> {
        Money::stated(self.refund_amount, &self.refund_currency)
    }
}

impl Duffel {
    pub(crate) async fn places_named(&self, name: &str) -> Result<Vec<Place>, Failure> {
        self.places(&[("query", name.to_owned())]).await
    }

    pub(crate) async fn airports_near(&self, point: Point, km: u32) -> Result<Vec<Place>, Failure> {
        let (latitude, longitude) = (point.latitude.to_string(), point.longitude.to_string());
        self.places(&[("lat", latitude), ("lng", longitude), ("rad", (km * 1000).to_string())]).await
    }

    async fn places(&self, query: &[(&str, String)]) -> Result<Vec<Place>, Failure> {
        let request = self.request(Method::GET, "/places/suggestions")?.query(query);
        let found: Envelope<Vec<Value>> = self.provider.cached(request, PLACES_LIFETIME).await?;
        Ok(found.data.iter().filter_map(|place| Place::deserialize(place).ok()).collect())
    }

    /// Searches, and reads one page of offers in each order, such as `total_amount`. All of them run to megabytes.
    pub(crate) async fn offers(
        &self,
        caller: Option<&Caller>,
        query: &Query,
        pages: &[(&str, u8)],
    ) -> Result<Vec<Fare>, Failure> {
        #[derive(Deserialize)]
        struct Created {
            id: String,
        }
        let slice = |(from, to, date): &_| json!({"origin": from, "destination": to, "departure_date": date});
        let wanted = json!({
            "slices": query.legs.iter().map(slice).collect::<Vec<_>>(),
            "passengers": query.party.listed(|age| json!({"age": age})),
            "cabin_class": query.cabin, "max_connections": query.max_connections,
        });
        let options = [("return_offers", "false"), ("supplier_timeout", SUPPLIER_TIMEOUT_MS)];
        let search: Created = self.search(caller, self.posting("/air/offer_requests", wanted)?.query(&options)).await?;
        let pages = pages.iter().map(|(sort, size)| self.offer_page(&search.id, sort, *size, query.max_connections));
        Ok(futures::future::try_join_all(pages).await?.into_iter().flatten().collect())
    }

    async fn offer_page(&self, search: &str, sort: &str, size: u8, connections: u8) -> Result<Vec<Fare>, Failure> {
        let request = self.request(Method::GET, "/air/offers")?.query(&[("offer_request_id", search), ("sort", sort)]);
        let request = request.query(&[("limit", size), ("max_connections", connections)]);
        self.readable(&self.provider.cached::<Envelope<Vec<Value>>>(request, SEARCH_LIFETIME).await?.data)
    }

    /// Asks the airline for the price again, so it is never cached.
    pub(crate) async fn offer(&self, id: &str) -> Result<Fare, Failure> {
        let request = self.request(Method::GET, &format!("/air/offers/{id}"))?.timeout(super::SEARCH_TIMEOUT);
        self.send(request).await.map_err(or_search_again)
    }

    /// Cancels nothing: it only asks what would be refunded.
    pub(crate) async fn quote_cancellation(&self, order: &Order) -> Result<Cancellation, Failure> {
        let request = self.posting("/air/order_cancellations", json!({"order_id": order.fare.id}))?;
        self.send(request.timeout(super::SEARCH_TIMEOUT)).await
    }

    pub(crate) async fn confirm_cancellation(&self, quote: &Cancellation) -> Result<(), Failure> {
        let request = self.request(Method::POST, &format!("/air/order_cancellations/{}/actions/confirm", quote.id))?;
        self.send::<Value>(request.timeout(BOOKING_TIMEOUT)).await.map(drop)
    }
}
