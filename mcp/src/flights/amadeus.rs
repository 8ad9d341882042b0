//! Flight search on Amadeus, for holders of an Enterprise key. Its offers are recast in Duffel's shape.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ServeError;
use crate::duffel::air::{Fare, Place, Query};
use crate::geo::Point;
use crate::kit::{Failure, Provider, Refusal, Secret, Settings};
use crate::open_meteo::OpenMeteo;

const SETTINGS: &str = "AMADEUS_API_KEY, AMADEUS_API_SECRET and AMADEUS_BASE_URL";
/// A token lives for half an hour.
const TOKEN_LIFETIME: Duration = Duration::from_secs(20 * 60);
const PLACES_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const SEARCH_LIFETIME: Duration = Duration::from_secs(60);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Amadeus {
    provider: Provider,
    client_id: Secret,
    base_url: String,
}

#[derive(Deserialize)]
struct Problems {
    #[serde(default)]
    errors: Vec<Value>,
    error_description: Option<String>,
}

impl Refusal for Problems {
    fn explain(self) -> (Vec<String>, String) {
        let reasons = self.errors.iter().filter_map(|error| error["detail"].as_str().or(error["title"].as_str()));
        (Vec::new(), reasons.chain(self.error_description.as_deref()).collect::<Vec<_>>().join("; "))
    }
}

#[derive(Deserialize)]
pub(super) struct Reply {
    #[serde(default)]
    data: Vec<Value>,
    #[serde(default)]
    dictionaries: HashMap<String, Value>,
}

impl Amadeus {
    /// `None` if it is not set up. The self-service hosts are closed, so there is no default address.
    pub(super) fn new(settings: &Settings) -> Result<Option<Self>, ServeError> {
        let (client_id, secret) = (settings.secret("AMADEUS_API_KEY")?, settings.secret("AMADEUS_API_SECRET")?);
        match (client_id, secret, settings.base_url("AMADEUS_BASE_URL")?) {
            (None, None, _) => Ok(None),
            (Some(client_id), secret @ Some(_), Some(base_url)) => Ok(Some(Self {
                provider: Provider::new::<Problems>("Amadeus", SETTINGS, secret)?,
                client_id,
                base_url,
            })),
            _ => Err(ServeError::Setting(SETTINGS, "set together, from an Amadeus Enterprise contract")),
        }
    }

    pub(super) async fn places_named(&self, name: &str) -> Result<Vec<Place>, Failure> {
        self.places("", &[("subType", "AIRPORT,CITY".to_owned()), ("keyword", name.to_uppercase())]).await
    }

    pub(super) async fn airports_near(&self, point: Point, km: u32) -> Result<Vec<Place>, Failure> {
        let (latitude, longitude) = (point.latitude.to_string(), point.longitude.to_string());
        self.places("/airports", &[("latitude", latitude), ("longitude", longitude), ("radius", km.to_string())]).await
    }

    pub(super) async fn offers(&self, query: &Query, count: u8) -> Result<Vec<Fare>, Failure> {
        let ids: Vec<_> = (1..=query.legs.len()).map(|id| id.to_string()).collect();
        let legs = query.legs.iter().zip(&ids).map(|((from, to, date), id)| {
            json!({
                "id": id, "originLocationCode": from, "destinationLocationCode": to,
                "departureDateTimeRange": {"date": date},
            })
        });
        let children = query.party.children_ages.iter().map(|age| match age {
            0..2 => "SEATED_INFANT",
            2..12 => "CHILD",
            _ => "ADULT",
        });
        let travelers = std::iter::repeat_n("ADULT", query.party.adults.into()).chain(children).zip(1..);
        let travelers = travelers.map(|(kind, id): (_, u8)| json!({"id": id.to_string(), "travelerType": kind}));
        let cabin = json!(query.cabin).as_str().map(str::to_uppercase);
        let body = json!({
            "originDestinations": legs.collect::<Vec<_>>(), "travelers": travelers.collect::<Vec<_>>(),
            "sources": ["GDS"],
            "searchCriteria": {"maxFlightOffers": count, "flightFilters": {
                "cabinRestrictions": [{"cabin": cabin, "coverage": "MOST_SEGMENTS", "originDestinationIds": ids}],
                "connectionRestriction": {"maxNumberOfConnections": query.max_connections},
            }},
        });
        let request = self.request(Method::POST, "/v2/shopping/flight-offers").await?.timeout(SEARCH_TIMEOUT);
        let request = request.header("x-http-method-override", "GET").json(&body);
        self.provider.cached::<Reply>(request, SEARCH_LIFETIME).await?.fares().ok_or_else(|| self.provider.unreadable())
    }

    /// Amadeus gives no zones, so each journey's ends are looked up. A time whose look-up fails stays local.
    pub(super) async fn add_zones(&self, fare: &mut Fare, geocoder: &OpenMeteo) {
        for slice in &mut fare.slices {
            let last = slice.segments.len().saturating_sub(1);
            for (index, segment) in slice.segments.iter_mut().enumerate() {
                if index == 0 {
                    segment.origin.time_zone = self.zone_of(&segment.origin.iata_code, geocoder).await;
                }
                if index == last {
                    segment.destination.time_zone = self.zone_of(&segment.destination.iata_code, geocoder).await;
                }
            }
        }
    }

    async fn zone_of(&self, code: &str, geocoder: &OpenMeteo) -> Option<String> {
        let airport = self.places_named(code).await.ok()?.into_iter().find(|place| place.iata_code == code)?;
        geocoder.zone_at(airport.point?).await.ok()
    }

    async fn places(&self, path: &str, query: &[(&str, String)]) -> Result<Vec<Place>, Failure> {
        let request = self.request(Method::GET, &format!("/v1/reference-data/locations{path}")).await?.query(query);
        let place = |found: &Value| {
            let text = |pointer| Some(found.pointer(pointer)?.as_str()?.to_owned());
            Some(Place {
                iata_code: text("/iataCode")?,
                kind: text("/subType").map(|kind| kind.to_lowercase()),
                name: text("/name"),
                city_name: text("/address/cityName"),
                iata_city_code: text("/address/cityCode"),
                iata_country_code: text("/address/countryCode"),
                point: Point::deserialize(&found["geoCode"]).ok(),
                time_zone: None,
            })
        };
        Ok(self.provider.cached::<Reply>(request, PLACES_LIFETIME).await?.data.iter().filter_map(place).collect())
    }

    async fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Failure> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
        }
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", self.client_id.expose()),
            ("client_secret", self.provider.key().unwrap_or_default()),
        ];
        // A form is encoded as a query is.
        let form = Url::parse_with_params("form:", form).map_err(|_| self.provider.unreadable())?;
        let grant = self.provider.request(Method::POST, &format!("{}/v1/security/oauth2/token", self.base_url));
        let grant = grant.header("content-type", "application/x-www-form-urlencoded");
        let grant = grant.body(form.query().unwrap_or_default().to_owned());
        let grant: Grant = self.provider.cached(grant, TOKEN_LIFETIME).await?;
        Ok(self.provider.request(method, &format!("{}{path}", self.base_url)).bearer_auth(grant.access_token))
    }
}

impl Reply {
    /// `None` if it has offers and none can be read.
    pub(super) fn fares(&self) -> Option<Vec<Fare>> {
        let fares: Vec<_> = self.data.iter().filter_map(|offer| Fare::deserialize(self.recast(offer)).ok()).collect();
        (!fares.is_empty() || self.data.is_empty()).then_some(fares)
    }

    fn recast(&self, offer: &Value) -> Value {
        let carrier = |code: &Value| {
            let name = self.dictionaries.get("carriers").and_then(|names| names.get(code.as_str()?));
            code.as_str().map(|_| json!({"iata_code": code, "name": name.unwrap_or(code)}))
        };
        let segment = |segment: &Value| {
            let mut fares = items(&offer["travelerPricings"][0]["fareDetailsBySegment"]);
            let bags = fares.find(|fare| fare["segmentId"] == segment["id"]).map(|fare| &fare["includedCheckedBags"]);
            // An allowance given by weight is one bag.
            let bags = bags.and_then(|bags| bags["quantity"].as_u64().or(bags["weight"].as_u64().map(|kg| kg.min(1))));
            let (from, to) = (&segment["departure"], &segment["arrival"]);
            json!({
                "origin": {"iata_code": from["iataCode"]}, "destination": {"iata_code": to["iataCode"]},
                "departing_at": from["at"], "arriving_at": to["at"],
                "marketing_carrier": carrier(&segment["carrierCode"]),
                "marketing_carrier_flight_number": segment["number"],
                "operating_carrier": carrier(&segment["operating"]["carrierCode"]),
                "passengers": [{"baggages": bags.map(|bags| [json!({"type": "checked", "quantity": bags})])}],
            })
        };
        let slices = items(&offer["itineraries"]).map(|journey| {
            let segments: Vec<_> = items(&journey["segments"]).map(segment).collect();
            json!({"duration": journey["duration"], "segments": segments})
        });
        let price = &offer["price"];
        json!({
            "id": offer["id"], "owner": carrier(&offer["validatingAirlineCodes"][0]),
            "total_amount": price.get("grandTotal").unwrap_or(&price["total"]), "total_currency": price["currency"],
            "slices": slices.collect::<Vec<_>>(),
        })
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
