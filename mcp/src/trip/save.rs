//! `save_itinerary`: reads the offers, lays the plan out, checks it, and gives it back as an artifact or as faults.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::{Timestamp, ToSpan};
use rmcp::model::ToolAnnotations;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::currency::{self, Frankfurter};
use super::draft::draft;
use super::events::events;
use super::itinerary::{Basis, Budget, Day, Itinerary, Status, Weather, WeatherKind};
use super::places::Gazetteer;
use super::plan::Plan;
use super::quotes::{Quoted, Reader, Room, Ticket};
use super::{budget, checks};
use crate::duffel::Desk;
use crate::kit::{Call, Tool, ToolError, looks_up, without_nulls};
use crate::open_meteo::{self, OpenMeteo};
use crate::weather::{Outlook, outlook};

const DAYS_MAX: i32 = 90;
const YEARS_AHEAD_MAX: i32 = 5;
/// A plan is good without its weather, so it does not wait long for it.
const WEATHER_TIME: Duration = Duration::from_secs(10);
const PLACES_CREDIT: &str = "Places from GeoNames";

pub(super) struct SaveItinerary {
    pub desk: Arc<Desk>,
    pub open_meteo: OpenMeteo,
    pub rates: Arc<Frankfurter>,
}

/// What the model reads. It wrote the rest itself.
#[derive(Serialize)]
pub(super) struct Saved {
    budget: Budget,
    checks: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<String>,
    /// As the next save takes them.
    flights: Vec<Value>,
    hotels: Vec<Value>,
    #[serde(skip)]
    itinerary: Itinerary,
}

/// What the offers had to say, beside their items.
#[derive(Default)]
struct Remarks {
    errors: Vec<String>,
    warnings: Vec<String>,
    changes: Vec<String>,
}

impl Tool for SaveItinerary {
    const NAME: &str = "save_itinerary";
    const DESCRIPTION: &str = "Checks a whole trip of up to 90 days and, if it is sound, shows it to the user as an \
        itinerary. It reads each offer's price and times from the provider, looks places up, adds the weather, and \
        checks dates, time zones, connections, beds, presence, distances, party size and the budget. A failure lists \
        what to fix: fix it all and call again. Returns the totals, each check's status, warnings, what changed in \
        the offers, and `flights` and `hotels` with receipts. To revise, send the whole plan again with those two \
        lists as returned. It books nothing, and does not know opening hours or train timetables.";
    type Input = Plan;
    type Output = Saved;

    /// The itinerary lives in the result, and nothing is stored.
    fn annotations() -> ToolAnnotations {
        looks_up("Check and show an itinerary")
    }

    fn artifact(saved: &Saved) -> Option<Value> {
        Some(json!({"kind": "itinerary", "data": without_nulls(json!(saved.itinerary))}))
    }

    async fn run(&self, plan: Plan, call: &Call) -> Result<Saved, ToolError> {
        let is_a_trip = (plan.start_date..=plan.start_date + DAYS_MAX.days()).contains(&plan.end_date);
        ToolError::unless(is_a_trip, format!("`end_date` must be 0 to {DAYS_MAX} days after `start_date`."))?;
        let far = format!("`start_date` must be within {YEARS_AHEAD_MAX} years.");
        ToolError::unless(plan.start_date <= call.today() + YEARS_AHEAD_MAX.years(), far)?;

        let reader = Reader { desk: &self.desk, call, party: &plan.party, refresh: plan.refresh };
        let (flights, hotels) = tokio::join!(
            join_all(plan.flights.iter().map(|offer| reader.read::<Ticket>(offer))),
            join_all(plan.hotels.iter().map(|offer| reader.read::<Room>(offer))),
        );
        let mut remarks = Remarks::default();
        let ((flights, flight_ids), (hotels, hotel_ids)) = (remarks.take(flights), remarks.take(hotels));
        ToolError::unless(remarks.errors.is_empty(), format!("Not saved.\n{}", remarks.errors.join("\n")))?;

        let airports = flights.iter().flat_map(|it| &it.journeys).flat_map(|it| &it.segments);
        let anchors = airports.flat_map(|it| [&it.ride.from, &it.ride.to]).chain(hotels.iter().map(|it| &it.place));
        let anchors = anchors.filter_map(|place| place.coordinates).collect();
        let gazetteer = Gazetteer::look_up(&self.open_meteo, &plan, anchors).await;
        let mut trip = draft(&plan, (flights, hotels), &gazetteer, call.now);
        trip.budget = self.budget(&plan, &trip).await;
        trip.checks = checks::run(&trip);
        refuse_if_failed(&trip, &remarks.changes)?;

        self.add_weather(&mut trip.days, call.now).await;
        trip.events = events(&trip);
        trip.test_data = !self.desk.duffel.is_live() && plan.flights.len() + plan.hotels.len() > 0;
        trip.warnings = [remarks.warnings, warnings(&trip, gazetteer.is_incomplete)].concat();
        trip.changes = remarks.changes;
        trip.credits.push(PLACES_CREDIT);
        trip.credits.extend(trip.days.iter().any(|day| day.weather.is_some()).then_some(open_meteo::CREDIT));
        trip.credits.extend((!trip.budget.rates.is_empty()).then_some(currency::CREDIT));
        Ok(Saved::new(trip, flight_ids, hotel_ids))
    }
}

impl SaveItinerary {
    async fn budget(&self, plan: &Plan, trip: &Itinerary) -> Budget {
        let first_used = || budget::prices(trip).next().map_or("USD", |(_, price)| &price.currency);
        let currency = plan.budget.as_ref().map_or_else(first_used, |limit| &limit.currency);
        let rates = join_all(budget::foreign(trip, currency).into_iter().map(|from| self.rates.rate(from, currency)));
        let rates = rates.await.into_iter().flatten().collect();
        budget::add_up(trip, currency, plan.budget.as_ref().map(|limit| limit.amount), rates)
    }

    /// One look-up for each run of days in a town.
    async fn add_weather(&self, days: &mut [Day], now: Timestamp) {
        let today = jiff::tz::TimeZone::UTC.to_datetime(now).date();
        let runs = days.chunk_by_mut(|one, next| one.place.coordinates == next.place.coordinates);
        let filled = join_all(runs.map(|days| async move {
            let (place, dates) = (&days[0].place, (days[0].date.max(today), days[days.len() - 1].date));
            let Some((point, zone)) = place.coordinates.zip(place.zone()).filter(|_| dates.0 <= dates.1) else {
                return;
            };
            let Ok(outlook) = outlook(&self.open_meteo, (point, &zone), dates, now).await else { return };
            days.iter_mut().for_each(|day| day.weather = weather(&outlook, day));
        }));
        // The days that were not reached in time simply have none.
        let _ = tokio::time::timeout(WEATHER_TIME, filled).await;
    }
}

impl Remarks {
    /// Gives the items, and what names them in the next save.
    fn take<I>(&mut self, offers: Vec<Result<Quoted<I>, ToolError>>) -> (Vec<I>, Vec<Value>) {
        let mut taken = (Vec::new(), Vec::new());
        for offer in offers {
            match offer {
                Ok(Quoted { item, id, receipt, warning, changes }) => {
                    taken.extend([(item, json!({"id": id, "receipt": receipt}))]);
                    self.warnings.extend(warning);
                    self.changes.extend(changes);
                }
                Err(error) => self.errors.push(format!("- {error}")),
            }
        }
        taken
    }
}

impl Saved {
    fn new(itinerary: Itinerary, flights: Vec<Value>, hotels: Vec<Value>) -> Self {
        let checks = itinerary.checks.iter().map(|check| {
            let verdict = [word(check.status)].into_iter().chain(check.notes.clone()).collect::<Vec<_>>();
            (word(check.id), verdict.join(" ").replacen(' ', ": ", 1).into())
        });
        let (warnings, changes) = (itinerary.warnings.clone(), itinerary.changes.clone());
        Self {
            budget: itinerary.budget.clone(),
            checks: checks.collect(),
            warnings,
            changes,
            flights,
            hotels,
            itinerary,
        }
    }
}

fn refuse_if_failed(trip: &Itinerary, changes: &[String]) -> Result<(), ToolError> {
    let (failed, others): (Vec<_>, Vec<_>) = trip.checks.iter().partition(|check| check.status == Status::Failed);
    let faults = failed.iter().flat_map(|it| it.notes.iter().map(|note| format!("\n- {} failed: {note}", word(it.id))));
    let faults: String = faults.chain(changes.iter().map(|change| format!("\n- Changed: {change}"))).collect();
    let others: Vec<_> = others.iter().map(|check| format!("{} {}", word(check.id), word(check.status))).collect();
    let message = format!("Not saved. Fix these and call again:{faults}\nOther checks: {}.", others.join(", "));
    ToolError::unless(failed.is_empty(), message)
}

fn warnings(trip: &Itinerary, is_geocoding_incomplete: bool) -> Vec<String> {
    let places =
        trip.days.iter().map(|day| &day.place).chain(trip.activities().filter_map(|(_, it)| it.place.as_ref()));
    let places = places.chain(trip.stays.iter().map(|stay| &stay.place));
    let places = places.chain(trip.transport.iter().flat_map(|it| [&it.ride.from, &it.ride.to]));
    let unverified: BTreeSet<_> = places.filter(|place| !place.verified).map(|place| &*place.name).collect();
    let unverified = Vec::from_iter(unverified).join("; ");
    let why = if is_geocoding_incomplete { "could not be looked up" } else { "were not found on the map" };
    let is_quoted = |basis| !matches!(basis, Basis::Estimate | Basis::User);
    let undue = trip.stays.iter().filter(|stay| is_quoted(stay.price.basis) && stay.due_at_hotel.is_none());
    (undue.map(|stay| format!("{} does not say what is due on arrival, so the total may be higher.", stay.name)))
        .chain((!unverified.is_empty()).then(|| format!("These places {why}, and are unverified: {unverified}.")))
        .chain(
            trip.test_data.then(|| "The offers are test data: their flights, hotels and prices are not real.".into()),
        )
        .collect()
}

fn weather(outlook: &Outlook, day: &Day) -> Option<Weather> {
    let forecast = outlook.forecast.iter().find(|it| it.date == day.date).map(|it| Weather {
        kind: WeatherKind::Forecast,
        summary: it.summary,
        high_c: it.high_c,
        low_c: it.low_c,
        wet_percent: it.precipitation_percent,
    });
    let typical = outlook.typical.as_ref().filter(|it| (it.start_date..=it.end_date).contains(&day.date));
    forecast.or(typical.map(|it| Weather {
        kind: WeatherKind::Typical,
        summary: None,
        high_c: it.high_c,
        low_c: Some(it.low_c),
        wet_percent: it.wet_days_percent,
    }))
}

/// An enum's name on the wire.
fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().to_owned()
}
