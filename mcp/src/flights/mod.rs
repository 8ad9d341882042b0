//! The `flights` server: search and booking on Duffel, or search alone on Amadeus.

mod amadeus;
mod book;
mod manage;
mod offers;
mod places;
mod search;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use self::amadeus::Amadeus;
use self::book::{BookFlight, GetFlightOffer};
use self::manage::{CancelFlightBooking, GetFlightBooking};
use self::search::SearchFlights;
use crate::ServeError;
use crate::duffel::{Desk, Duffel};
use crate::kit::{Server, Settings};
use crate::open_meteo::OpenMeteo;

/// Where offers come from.
enum Source {
    Duffel(Arc<Desk>),
    Amadeus(Box<Amadeus>),
}

/// With no key the search is still listed, so that the model can tell the user what is missing.
pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let (server, geocoder) = (Server::new("flights", settings)?, OpenMeteo::new(settings)?);
    let desk = Arc::new(Desk::new(Duffel::new(settings)?));
    if desk.duffel.key().is_none()
        && let Some(amadeus) = Amadeus::new(settings)?
    {
        return Ok(server.with(SearchFlights { source: Source::Amadeus(Box::new(amadeus)), geocoder }));
    }
    let server = server
        .with(SearchFlights { source: Source::Duffel(desk.clone()), geocoder })
        .with(GetFlightOffer(desk.clone()))
        .with(GetFlightBooking(desk.clone()));
    Ok(if desk.duffel.may_book() {
        server.with(BookFlight(desk.clone())).with(CancelFlightBooking(desk))
    } else {
        server
    })
}
