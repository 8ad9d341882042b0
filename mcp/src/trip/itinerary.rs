//! The `itinerary` artifact. Its doc comments are the descriptions in `docs/itinerary.schema.json`.
//!
//! It may be shared in public, so it has no field for a name, an age, a booking's id or its reference.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use crate::geo::Point;
use crate::kit::schema::{Amount, Currency, IsoDate, Rfc3339};
use crate::money::Money;
use crate::party::Headcount;

/// A trip that passed its checks. A field with no value is absent; a list is always present.
#[derive(Clone, Default, JsonSchema, Serialize)]
pub(super) struct Itinerary {
    pub title: String,
    pub summary: String,
    /// Every flight, ride, stay and activity in order, for a calendar that knows nothing of travel.
    pub events: Vec<Event>,
    #[schemars(with = "IsoDate")]
    pub start_date: Date,
    #[schemars(with = "IsoDate")]
    pub end_date: Date,
    pub party: Headcount,
    pub days: Vec<Day>,
    /// Tickets whose times and prices were read from the provider.
    pub flights: Vec<Flight>,
    /// Trains and other rides, with the times that the planner gave.
    pub transport: Vec<Transport>,
    pub stays: Vec<Stay>,
    /// Costs that belong to no day, such as food or insurance.
    pub other_costs: Vec<OtherCost>,
    pub budget: Budget,
    pub checks: Vec<Check>,
    /// What the traveller should know, in English.
    pub warnings: Vec<String>,
    /// How offers differ from when the plan was last saved, in English.
    pub changes: Vec<String>,
    /// Whether the quotes come from a provider's test mode, and so are not real.
    pub test_data: bool,
    /// Attributions that the data's licences ask to be shown.
    pub credits: Vec<&'static str>,
    #[schemars(with = "Rfc3339")]
    pub checked_at: Timestamp,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Event {
    pub title: String,
    /// RFC 3339 with the local offset, or a date for an all-day event.
    pub start: String,
    /// Of the same form as `start`. A date is the event's last day.
    pub end: String,
    pub location: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Debug, JsonSchema, Serialize)]
pub(super) struct Place {
    pub name: String,
    /// An airport's IATA code.
    pub code: Option<String>,
    /// Whether a provider knows the place. If not, it has no coordinates, and may not exist.
    pub verified: bool,
    pub coordinates: Option<Point>,
    /// An IANA name.
    pub time_zone: Option<String>,
}

/// A reading of a local clock, which may be one that a clock change skips.
#[derive(Clone, Debug)]
pub(super) struct Moment {
    pub local: DateTime,
    pub zone: TimeZone,
}

/// A date in a town. A date comes twice if the day is spent in two towns.
#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Day {
    #[schemars(with = "IsoDate")]
    pub date: Date,
    pub title: Option<String>,
    pub place: Place,
    pub weather: Option<Weather>,
    pub activities: Vec<Activity>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Weather {
    pub kind: WeatherKind,
    /// In English, such as `light rain`. Only a forecast has one.
    pub summary: Option<&'static str>,
    pub high_c: f64,
    pub low_c: Option<f64>,
    /// In a forecast, the chance of rain or snow. In typical weather, the share of wet days.
    pub wet_percent: Option<u8>,
}

/// `typical` is an average of past years, and must not be shown as a forecast.
#[derive(Clone, Copy, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum WeatherKind {
    Forecast,
    Typical,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Activity {
    pub title: String,
    #[schemars(with = "Option<Rfc3339>")]
    pub start: Option<Moment>,
    #[schemars(with = "Option<Rfc3339>")]
    pub end: Option<Moment>,
    /// Absent if it is simply in the day's town.
    pub place: Option<Place>,
    pub note: Option<String>,
    pub category: Category,
    pub price: Option<Price>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Flight {
    pub airline: String,
    /// The ticket's outward, onward and return journeys.
    pub journeys: Vec<Journey>,
    /// For each adult. Absent if the airline did not say.
    pub checked_bags: Option<u8>,
    /// Who it was priced for.
    pub party: Option<Headcount>,
    pub price: Price,
    /// For `save_itinerary`, and not for people.
    pub receipt: Option<String>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Journey {
    pub segments: Vec<Segment>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Segment {
    /// Such as `ZZ160`.
    pub flight: String,
    #[serde(flatten)]
    pub ride: Ride,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Ride {
    pub from: Place,
    pub to: Place,
    #[schemars(with = "Rfc3339")]
    pub departs: Moment,
    #[schemars(with = "Rfc3339")]
    pub arrives: Moment,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Transport {
    pub mode: Mode,
    pub title: Option<String>,
    #[serde(flatten)]
    pub ride: Ride,
    pub price: Price,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    Train,
    Bus,
    Car,
    Ferry,
    Flight,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Stay {
    pub name: String,
    /// Its town. The coordinates are the hotel's own if the price is a provider's.
    pub place: Place,
    #[schemars(with = "IsoDate")]
    pub check_in: Date,
    #[schemars(with = "IsoDate")]
    pub check_out: Date,
    /// How many it sleeps.
    pub guests: Option<usize>,
    pub room: Option<String>,
    /// Such as `room_only` or `breakfast`.
    pub board: Option<String>,
    /// In English.
    pub cancellation: Option<String>,
    pub price: Price,
    /// Paid at the hotel, on top of `price`. Absent if not known.
    pub due_at_hotel: Option<Price>,
    /// For `save_itinerary`, and not for people.
    pub receipt: Option<String>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct OtherCost {
    pub title: String,
    pub category: Category,
    pub price: Price,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Category {
    Flights,
    Stays,
    Transport,
    Food,
    #[default]
    Activities,
    Other,
}

/// For the whole party.
#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct Price {
    #[schemars(with = "Amount")]
    pub amount: Decimal,
    #[schemars(with = "Currency")]
    pub currency: String,
    pub basis: Basis,
    /// The provider's name, `planner` or `user`.
    pub source: &'static str,
    /// When it was read from the provider, or given.
    #[schemars(with = "Rfc3339")]
    pub as_of: Timestamp,
    /// When a quote ends.
    #[schemars(with = "Option<Rfc3339>")]
    pub expires_at: Option<Timestamp>,
}

/// How far a price can be trusted. The first three were read from a provider: for a booking, for an offer that was on
/// sale, and for one that has since ended. An `estimate` is the model's guess, and `user` the traveller's own figure.
#[derive(Clone, Copy, Debug, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Basis {
    Booked,
    Quote,
    ExpiredQuote,
    Estimate,
    User,
}

/// Every amount here is in `currency`.
#[derive(Clone, Default, JsonSchema, Serialize)]
pub(super) struct Budget {
    #[schemars(with = "Currency")]
    pub currency: String,
    #[schemars(with = "Amount")]
    pub total: Decimal,
    #[schemars(with = "Option<Amount>")]
    pub limit: Option<Decimal>,
    /// They add up to `total`.
    pub by_category: Vec<CategoryTotal>,
    /// They add up to `total`.
    pub by_basis: Vec<BasisTotal>,
    /// The exchange rates that were used.
    pub rates: Vec<Rate>,
    /// Currencies with no rate, whose costs are missing from `total`.
    pub unconverted: Vec<String>,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct CategoryTotal {
    pub category: Category,
    #[schemars(with = "Amount")]
    pub amount: Decimal,
}

#[derive(Clone, JsonSchema, Serialize)]
pub(super) struct BasisTotal {
    pub basis: Basis,
    #[schemars(with = "Amount")]
    pub amount: Decimal,
}

/// One unit of `base` is worth `rate` of `quote`.
#[derive(Clone, Deserialize, JsonSchema, Serialize)]
pub(super) struct Rate {
    pub base: String,
    pub quote: String,
    #[schemars(with = "String")]
    pub rate: Decimal,
    #[schemars(with = "IsoDate")]
    pub date: Date,
}

#[derive(Clone, Debug, JsonSchema, Serialize)]
pub(super) struct Check {
    pub id: CheckId,
    pub status: Status,
    /// What failed, or what could not be checked, in English.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CheckId {
    Dates,
    Zones,
    Connections,
    Beds,
    Presence,
    Distances,
    Party,
    Budget,
}

/// `not_checked` means that no fault was found, but that some facts were missing. No artifact has a `failed` check.
#[derive(Clone, Copy, Debug, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Passed,
    Failed,
    NotChecked,
}

impl Place {
    pub(super) fn new(name: &str, coordinates: Option<Point>, time_zone: Option<String>) -> Self {
        Self { name: name.to_owned(), code: None, verified: coordinates.is_some(), coordinates, time_zone }
    }

    pub(super) fn zone(&self) -> Option<TimeZone> {
        TimeZone::get(self.time_zone.as_ref()?).ok()
    }

    pub(super) fn km_to(&self, other: &Self) -> Option<f64> {
        Some(self.coordinates?.km_to(other.coordinates?))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(output, "{}", self.name)?;
        self.code.iter().try_for_each(|code| write!(output, " ({code})"))
    }
}

impl Moment {
    /// A reading that a clock change repeats is taken as the first.
    pub(super) fn instant(&self) -> Timestamp {
        self.zone.to_timestamp(self.local).unwrap_or(Timestamp::MAX)
    }

    pub(super) fn rfc3339(&self) -> String {
        self.instant().display_with_offset(self.zone.to_offset(self.instant())).to_string()
    }
}

impl std::fmt::Display for Moment {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(output, "{}", self.local.strftime("%F %R"))
    }
}

impl Serialize for Moment {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&self.rfc3339())
    }
}

impl Price {
    pub(super) fn new(Money { amount, currency }: Money, basis: Basis, as_of: Timestamp) -> Self {
        let source = match basis {
            Basis::Booked | Basis::Quote | Basis::ExpiredQuote => "Duffel",
            Basis::Estimate => "planner",
            Basis::User => "user",
        };
        Self { amount, currency, basis, source, as_of, expires_at: None }
    }
}

impl Itinerary {
    pub(super) fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.flights.iter().flat_map(|flight| &flight.journeys).flat_map(|journey| &journey.segments)
    }

    pub(super) fn activities(&self) -> impl Iterator<Item = (&Day, &Activity)> {
        self.days.iter().flat_map(|day| day.activities.iter().map(move |activity| (day, activity)))
    }
}
