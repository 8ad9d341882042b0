//! The `trip` server: it turns a model's plan into a checked itinerary, and answers what a plan raises.

mod bookings;
mod budget;
mod checks;
mod currency;
mod draft;
mod events;
mod itinerary;
mod places;
mod plan;
mod quotes;
mod receipt;
mod save;
#[cfg(test)]
mod tests;
mod visa;

use std::sync::Arc;

use self::bookings::ListBookings;
use self::currency::{ConvertCurrency, Frankfurter};
use self::save::SaveItinerary;
use self::visa::CheckVisa;
use crate::ServeError;
use crate::duffel::{Desk, Duffel};
use crate::kit::{Server, Settings};
use crate::open_meteo::OpenMeteo;

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let (desk, rates) = (Arc::new(Desk::new(Duffel::new(settings)?)), Arc::new(Frankfurter::new(settings)?));
    Ok(Server::new("trip", settings)?
        .with(SaveItinerary { desk: desk.clone(), open_meteo: OpenMeteo::new(settings)?, rates: rates.clone() })
        .with(ListBookings(desk))
        .with(CheckVisa::new(settings)?)
        .with(ConvertCurrency(rates)))
}
