//! The `flights` server: flight search on Duffel.

mod duffel;
mod offers;
mod places;
#[cfg(test)]
mod tests;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::duffel::Duffel;
use self::offers::Offer;
use self::places::Place;
use crate::ServeError;
use crate::kit::{Call, Server, Settings, Tool, ToolError, looks_up};

const PARTY_MAX: u8 = 9;
const CHILD_AGE_MAX: u8 = 17;
const CONNECTIONS_MAX: u8 = 2;
const OFFERS_MAX: u8 = 10;
const NONE_FOUND: &str = "No flights were found. Try other dates, a nearby airport or more connections.";
const TEST_DATA: &str = "These offers are test data: the flights and prices are not real.";

/// The tool is listed even with no key, so that the model can tell the user what is missing.
pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    Ok(Server::new("flights", settings).with(SearchFlights(Duffel::new(settings)?)))
}

struct SearchFlights(Duffel);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Input {
    /// An IATA code in capitals, or a city with an optional two-letter country. Example: "LHR", "London", "London, CA".
    origin: String,
    /// Written like origin. Example: "Lisbon".
    destination: String,
    /// Example: "2027-05-10".
    #[schemars(with = "String", extend("format" = "date"))]
    departure_date: Date,
    /// Leave out for one way. Example: "2027-05-14".
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    return_date: Option<Date>,
    /// Travellers aged 18 or over.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1, max = PARTY_MAX))]
    adults: u8,
    /// The age of each child on the day of the last flight. Example: [4, 11].
    #[serde(default)]
    #[schemars(inner(range(max = CHILD_AGE_MAX)))]
    children_ages: Vec<u8>,
    #[serde(default)]
    cabin: Cabin,
    /// The most changes of plane each way; 0 for direct flights only.
    #[serde(default = "number::<1>")]
    #[schemars(range(max = CONNECTIONS_MAX))]
    max_connections: u8,
    /// How many offers to return.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = OFFERS_MAX))]
    limit: u8,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
enum Cabin {
    #[default]
    Economy,
    PremiumEconomy,
    Business,
    First,
}

#[derive(Serialize)]
struct Flights {
    origin: Place,
    destination: Place,
    adults: u8,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children_ages: Vec<u8>,
    cabin: Cabin,
    offers: Vec<Offer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl Tool for SearchFlights {
    const NAME: &str = "search_flights";
    const DESCRIPTION: &str = "Searches one-way or return flights on exact dates, for up to 9 travellers. Returns the \
        cheapest schedules, each at its lowest fare, in order of price; unless `limit` is 1, the fastest one found is \
        among them. `total` is for the whole party, with taxes, in a currency that cannot be chosen. Times are local \
        to each airport. `checked_bags` is for each adult. Where it, `refund` or `change` is absent, the airline did \
        not say. Check `origin` and `destination` to see that the right places were found. It does not book.";
    type Input = Input;
    type Output = Flights;

    fn annotations() -> ToolAnnotations {
        looks_up("Search flights")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Flights, ToolError> {
        let Self(duffel) = self;
        input.check(TimeZone::UTC.to_datetime(call.now).date())?;
        let (origin, destination) =
            tokio::try_join!(places::resolve(duffel, &input.origin), places::resolve(duffel, &input.destination))?;
        ToolError::unless(origin.code != destination.code, "The origin and the destination are the same. Change one.")?;

        let search = duffel.search(input.wanted(&origin.code, &destination.code)).await?;
        let page = |sort| duffel.offers(&search, sort, input.max_connections);
        let (cheapest, fastest) = tokio::try_join!(page("total_amount"), page("total_duration"))?;
        let is_test_data = cheapest.iter().any(|offer| !offer.live_mode);
        let offers = offers::shortlist(cheapest.into_iter().chain(fastest), input.limit.into());
        let note = if offers.is_empty() { Some(NONE_FOUND) } else { is_test_data.then_some(TEST_DATA) };
        let Input { adults, children_ages, cabin, .. } = input;
        Ok(Flights { origin, destination, adults, children_ages, cabin, offers, note })
    }
}

impl Input {
    /// Repeats the schema's bounds, which a client need not enforce. A search that cannot work still counts at Duffel.
    fn check(&self, today: Date) -> Result<(), ToolError> {
        // Yesterday in UTC is still today in the Americas.
        let past = format!("`departure_date` is in the past: today is {today}. Correct it.");
        ToolError::unless(self.departure_date >= today - 1.day(), past)?;
        let is_in_order = self.return_date.is_none_or(|back| back >= self.departure_date);
        ToolError::unless(is_in_order, "`return_date` is before `departure_date`. Correct the dates.")?;
        let fits = self.adults >= 1 && usize::from(self.adults) + self.children_ages.len() <= PARTY_MAX.into();
        ToolError::unless(fits, format!("A search takes at least 1 adult and at most {PARTY_MAX} travellers."))?;
        let are_children = self.children_ages.iter().all(|age| *age <= CHILD_AGE_MAX);
        ToolError::unless(are_children, format!("Count anyone over {CHILD_AGE_MAX} in `adults`."))?;
        let connections = format!("`max_connections` must be from 0 to {CONNECTIONS_MAX}.");
        ToolError::unless(self.max_connections <= CONNECTIONS_MAX, connections)?;
        ToolError::unless((1..=OFFERS_MAX).contains(&self.limit), format!("`limit` must be from 1 to {OFFERS_MAX}."))
    }

    /// The search, in Duffel's terms.
    fn wanted(&self, origin: &str, destination: &str) -> Value {
        let slice = |from, to, date| json!({"origin": from, "destination": to, "departure_date": date});
        let mut slices = vec![slice(origin, destination, self.departure_date)];
        slices.extend(self.return_date.map(|date| slice(destination, origin, date)));
        let mut passengers = vec![json!({"type": "adult"}); self.adults.into()];
        passengers.extend(self.children_ages.iter().map(|age| json!({"age": age})));
        json!({
            "slices": slices, "passengers": passengers,
            "cabin_class": self.cabin, "max_connections": self.max_connections,
        })
    }
}

/// Serde takes a default only from a function.
fn number<const N: u8>() -> u8 {
    N
}
