//! `search_hotels`.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::rates::due;
use crate::duffel::Desk;
use crate::duffel::stays::{Found, is_not_enabled};
use crate::geo::Point;
use crate::kit::schema::{IsoDate, Line, number};
use crate::kit::{Call, Limit, Tool, ToolError, looks_up, size};
use crate::money::Money;
use crate::open_meteo::OpenMeteo;
use crate::party::{CHILD_AGE_MAX, PARTY_MAX, Party};

const DAYS_AHEAD_MAX: i32 = 330;
const NIGHTS_MAX: i32 = 99;
/// The only place where Duffel's test mode is sure to have hotels.
const TEST_HOTELS: Point = Point { latitude: -24.38, longitude: -128.32 };
const NONE_FOUND: &str = "No hotels were found. Try a wider radius, fewer stars or other dates.";
const NONE_IN_TEST_MODE: &str = "No hotels were found. This account is in test mode, which may have hotels only at \
    the place \"Duffel test hotels\". Plan stays with prices that you mark as estimates.";

pub(super) struct SearchHotels {
    pub desk: Arc<Desk>,
    pub geocoder: OpenMeteo,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// A town or district in any script, with its country if the name is shared. Example: "Lisbon", "Киото".
    #[schemars(with = "Line")]
    place: String,
    /// Example: "2027-05-10".
    #[schemars(with = "IsoDate")]
    check_in: Date,
    /// Example: "2027-05-14".
    #[schemars(with = "IsoDate")]
    check_out: Date,
    /// Guests aged 18 or over. Example: 2.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1, max = PARTY_MAX))]
    adults: u8,
    /// The age of each child. Example: [4, 11].
    #[serde(default)]
    #[schemars(inner(range(max = CHILD_AGE_MAX)))]
    children_ages: Vec<u8>,
    /// At most one for each adult. Example: 2.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 1, max = PARTY_MAX))]
    rooms: u8,
    /// How far from the centre. Example: 2.
    #[serde(default = "number::<5>")]
    #[schemars(range(min = 1, max = 100))]
    radius_km: u8,
    /// Example: 4.
    #[serde(default)]
    #[schemars(range(max = 5))]
    min_stars: u8,
    /// Only hotels with a rate that can be cancelled for free. Example: true.
    #[serde(default)]
    free_cancellation: bool,
    /// By lowest price, or by the guests' score. Example: "reviews".
    #[serde(default)]
    sort: Sort,
    #[serde(default)]
    limit: Limit<5, 10>,
}

#[derive(Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    #[default]
    Price,
    Reviews,
}

#[derive(Serialize)]
pub(super) struct Hotels {
    place: String,
    ambiguous: Option<String>,
    /// False for an account with no access to hotels, which is no failure.
    enabled: bool,
    hotels: Vec<Hotel>,
    note: Option<String>,
}

#[derive(Serialize)]
struct Hotel {
    result_id: String,
    name: String,
    stars: Option<f64>,
    review_score: Option<f64>,
    km_from_centre: Option<f64>,
    from_total: String,
    due_at_hotel: String,
}

impl Tool for SearchHotels {
    const NAME: &str = "search_hotels";
    const DESCRIPTION: &str = "Searches hotels near a place, for up to 9 guests and 99 nights, at most 330 days \
        ahead. Returns each hotel's stars, review score out of 10, and lowest total for the whole stay; \
        `due_at_hotel` is paid on top of it. Pass a `result_id` to get_hotel_rates for rooms and cancellation terms. \
        `enabled: false` means that this account has no hotels, which is normal: plan stays as estimates instead.";
    type Input = Input;
    type Output = Hotels;

    fn annotations() -> ToolAnnotations {
        looks_up("Search hotels")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Hotels, ToolError> {
        let duffel = &self.desk.duffel;
        let party = Party::for_search(input.adults, &input.children_ages)?;
        input.check(call.today())?;
        let (centre, place, ambiguous) = if input.place.eq_ignore_ascii_case("Duffel test hotels") {
            (TEST_HOTELS, input.place.clone(), None)
        } else {
            let found = self.geocoder.find(&input.place).await?;
            (found.place.point, found.place.full_name(), found.ambiguity())
        };
        let wanted = json!({
            "location": {"radius": input.radius_km, "geographic_coordinates": centre},
            "free_cancellation_only": input.free_cancellation,
        });
        let dates = (input.check_in, input.check_out);
        let mut found = match duffel.hotels(call.caller.as_ref(), dates, (&party, input.rooms), wanted).await {
            Err(failure) if is_not_enabled(&failure) => {
                let note = Some(ToolError::from(failure).to_string());
                return Ok(Hotels { place, ambiguous, enabled: false, hotels: Vec::new(), note });
            }
            found => found?,
        };
        found.retain(|it| it.stay.accommodation.rating.unwrap_or(0.0) >= input.min_stars.into());
        found.sort_by_key(|it| it.cheapest_rate_total_amount);
        if let Sort::Reviews = input.sort {
            let score = |it: &Found| it.stay.accommodation.review_score.unwrap_or(0.0);
            found.sort_by(|a, b| score(b).total_cmp(&score(a)));
        }
        let none = if duffel.is_live() { NONE_FOUND } else { NONE_IN_TEST_MODE };
        let note = if found.is_empty() { Some(none) } else { duffel.caveat() };
        let hotels = found.into_iter().take(input.limit.0).map(|found| Hotel::new(found, centre)).collect();
        let mut hotels = Hotels { place, ambiguous, enabled: true, hotels, note: note.map(str::to_owned) };
        size::trim(&mut hotels, |hotels| &mut hotels.hotels);
        Ok(hotels)
    }
}

impl Input {
    fn check(&self, today: Date) -> Result<(), ToolError> {
        // Yesterday in UTC is still today in the Americas.
        let is_in_range = (today - 1.day()..=today + DAYS_AHEAD_MAX.days()).contains(&self.check_in);
        let range = format!("`check_in` must be from today ({today}) to {DAYS_AHEAD_MAX} days ahead.");
        ToolError::unless(is_in_range, range)?;
        let is_a_stay = self.check_in < self.check_out && self.check_out <= self.check_in + NIGHTS_MAX.days();
        ToolError::unless(is_a_stay, format!("`check_out` must be 1 to {NIGHTS_MAX} nights after `check_in`."))?;
        ToolError::unless(self.rooms <= self.adults, "Each room needs an adult. Ask for fewer rooms.")
    }
}

impl Hotel {
    fn new(found: Found, centre: Point) -> Self {
        let at_hotel = Money::stated(
            found.cheapest_rate_due_at_accommodation_amount,
            &found.cheapest_rate_due_at_accommodation_currency,
        );
        let hotel = found.stay.accommodation;
        Self {
            result_id: found.stay.id,
            name: hotel.name,
            stars: hotel.rating,
            review_score: hotel.review_score,
            km_from_centre: hotel.location.geographic_coordinates.map(|at| (at.km_to(centre) * 10.0).round() / 10.0),
            from_total: Money::new(found.cheapest_rate_total_amount, &found.cheapest_rate_currency).to_string(),
            due_at_hotel: due(at_hotel),
        }
    }
}
