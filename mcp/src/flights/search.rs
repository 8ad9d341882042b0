//! `search_flights`.

use futures::future::{join_all, try_join_all};
use jiff::ToSpan;
use jiff::civil::Date;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Source;
use super::offers::{Offer, shortlist};
use super::places::{self, Resolved};
use crate::duffel::air::{Cabin, Fare, PAGE_SIZE_MAX, Query};
use crate::kit::schema::{IsoDate, Line, number};
use crate::kit::{Call, Limit, Tool, ToolError, looks_up, size};
use crate::open_meteo::OpenMeteo;
use crate::party::{CHILD_AGE_MAX, PARTY_MAX, Party};

/// One schedule is sold as several fares, so a page must be far longer than the list that is shown.
const PAGE_SIZE: u8 = 50;
pub(super) const NONE_FOUND: &str = "No flights were found. Try other dates, a nearby airport or more connections.";
const AMADEUS_ONLY: &str = "These offers come from Amadeus, and cannot be booked or read again. In an itinerary, \
    enter them as transport with an estimated cost.";

pub(super) struct SearchFlights {
    pub source: Source,
    pub geocoder: OpenMeteo,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// An IATA code in capitals, or a town in any script, with its country if needed. Example: "LHR", "Москва",
    /// "London, CA".
    #[schemars(with = "Line")]
    origin: String,
    /// Written like origin. A town with no airport gets the nearest. Example: "Kyoto".
    #[schemars(with = "Line")]
    destination: String,
    /// Example: "2027-05-10".
    #[schemars(with = "IsoDate")]
    departure_date: Date,
    /// For a flight back from the last destination to origin. Example: "2027-05-14".
    #[schemars(with = "Option<IsoDate>")]
    return_date: Option<Date>,
    /// Further flights of a multi-city ticket, in order.
    /// Example: [{"origin": "Osaka", "destination": "Moscow", "departure_date": "2027-05-24"}].
    #[serde(default)]
    #[schemars(length(max = 4))]
    more_legs: Vec<Leg>,
    /// Travellers aged 18 or over. Example: 2.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1, max = PARTY_MAX))]
    adults: u8,
    /// The age of each child on the day of the last flight. Example: [4, 11].
    #[serde(default)]
    #[schemars(inner(range(max = CHILD_AGE_MAX)))]
    children_ages: Vec<u8>,
    /// Example: "business".
    #[serde(default)]
    cabin: Cabin,
    /// The most changes of plane on each leg. Example: 0, for direct flights only.
    #[serde(default = "number::<1>")]
    #[schemars(range(max = 2))]
    max_connections: u8,
    /// Only fares that include this many checked bags for each adult. Example: 1.
    #[serde(default)]
    #[schemars(range(max = 3))]
    checked_bags: u8,
    /// Also prices the whole trip moved by up to this many days either way, at one search a day. Example: 2.
    #[serde(default)]
    #[schemars(range(max = 3))]
    flexible_days: u8,
    #[serde(default)]
    limit: Limit<3, 8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Leg {
    /// Example: "Osaka".
    #[schemars(with = "Line")]
    origin: String,
    /// Example: "Moscow".
    #[schemars(with = "Line")]
    destination: String,
    /// Example: "2027-05-24".
    #[schemars(with = "IsoDate")]
    departure_date: Date,
}

#[derive(Serialize)]
pub(super) struct Flights {
    /// Each place that was named, once.
    places: Vec<Resolved>,
    #[serde(flatten)]
    party: Party,
    cabin: Cabin,
    offers: Vec<Offer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nearby_dates: Vec<Nearby>,
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct Nearby {
    departure_date: Date,
    /// The lowest total, or why there is none.
    from: String,
}

impl Tool for SearchFlights {
    const NAME: &str = "search_flights";
    const DESCRIPTION: &str = "Searches one-way, return or multi-city flights for up to 9 travellers. Returns the \
        offers tagged best (price, time and stops together), cheapest and fastest, then others by price, each \
        schedule at its lowest fare; a long result is cut to fewer offers. `total` is for the whole party, with \
        taxes, in a currency that cannot be chosen. Times are local, with their offset. Where `checked_bags`, \
        `refund` or `change` is absent, the airline did not say. Check `places` to see that the right airports were \
        found. Offers expire within about half an hour. It does not book.";
    type Input = Input;
    type Output = Flights;

    fn annotations() -> ToolAnnotations {
        looks_up("Search flights")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Flights, ToolError> {
        let party = Party::for_search(input.adults, &input.children_ages)?;
        // Yesterday in UTC is still today in the Americas.
        let earliest = call.today() - 1.day();
        let past = format!("`departure_date` is in the past: today is {}. Correct it.", call.today());
        ToolError::unless(input.departure_date >= earliest, past)?;
        let (legs, places) = self.route(&input).await?;
        let query = Query { legs, party, cabin: input.cabin, max_connections: input.max_connections };

        let flexible = i32::from(input.flexible_days);
        let shifts = (-flexible..=flexible).filter(|days| *days != 0 && input.departure_date + days.days() > earliest);
        let nearby = join_all(shifts.map(|days| self.nearby(call, &query, days, input.checked_bags)));
        let (fares, nearby_dates) =
            tokio::join!(self.fares(call, &query, &["total_amount", "total_duration"], input.checked_bags), nearby);
        let mut offers = Vec::new();
        for (mut fare, tags) in shortlist(fares?, input.limit.0) {
            offers.push(match &self.source {
                Source::Duffel(_) => Offer::new(&fare, tags),
                Source::Amadeus(amadeus) => {
                    amadeus.add_zones(&mut fare, &self.geocoder).await;
                    Offer::new(&fare, tags).without_id()
                }
            });
        }
        let note = match &self.source {
            _ if offers.is_empty() => Some(NONE_FOUND),
            Source::Duffel(desk) => desk.duffel.caveat(),
            Source::Amadeus(_) => Some(AMADEUS_ONLY),
        };
        let mut flights = Flights { places, party: query.party, cabin: input.cabin, offers, nearby_dates, note };
        size::trim(&mut flights, |flights| &mut flights.offers);
        Ok(flights)
    }
}

impl SearchFlights {
    async fn route(&self, input: &Input) -> Result<(Vec<(String, String, Date)>, Vec<Resolved>), ToolError> {
        let mut legs = vec![(&input.origin, &input.destination, input.departure_date)];
        legs.extend(input.more_legs.iter().map(|leg| (&leg.origin, &leg.destination, leg.departure_date)));
        legs.extend(input.return_date.map(|date| (legs[legs.len() - 1].1, &input.origin, date)));
        ToolError::unless(legs.is_sorted_by_key(|leg| leg.2), "A flight's date is before the one before it.")?;

        let mut names: Vec<&String> = Vec::new();
        for name in legs.iter().flat_map(|leg| [leg.0, leg.1]) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let places = try_join_all(names.iter().map(|name| places::resolve(&self.source, &self.geocoder, name))).await?;
        let code = |name| names.iter().zip(&places).find(|(its, _)| **its == name).map(|(_, place)| place.code.clone());
        let legs: Vec<_> = legs.iter().filter_map(|(from, to, date)| Some((code(*from)?, code(*to)?, *date))).collect();
        let goes_somewhere = legs.iter().all(|(from, to, _)| from != to);
        ToolError::unless(goes_somewhere, "An origin and its destination have the same airport. Change one.")?;
        Ok((legs, places))
    }

    async fn fares(&self, call: &Call, query: &Query, sorts: &[&str], bags: u8) -> Result<Vec<Fare>, ToolError> {
        // The lowest fares have no bags.
        let size = if bags > 0 { PAGE_SIZE_MAX } else { PAGE_SIZE };
        let pages: Vec<_> = sorts.iter().map(|sort| (*sort, size)).collect();
        let mut fares = match &self.source {
            Source::Duffel(desk) => desk.duffel.offers(call.caller.as_ref(), query, &pages).await?,
            Source::Amadeus(amadeus) => amadeus.offers(query, size).await?,
        };
        fares.retain(|fare| fare.checked_bags().unwrap_or(0) >= bags);
        Ok(fares)
    }

    async fn nearby(&self, call: &Call, query: &Query, days: i32, bags: u8) -> Nearby {
        let mut moved = query.clone();
        moved.legs.iter_mut().for_each(|leg| leg.2 += days.days());
        let from = match self.fares(call, &moved, &["total_amount"], bags).await {
            Ok(fares) => (fares.iter().min_by_key(|fare| fare.total_amount))
                .map_or_else(|| "no flights".to_owned(), |fare| fare.total().to_string()),
            Err(_) => "the search failed".to_owned(),
        };
        Nearby { departure_date: moved.legs[0].2, from }
    }
}
