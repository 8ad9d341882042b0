//! The `hotels` server: search and booking on Duffel Stays.

mod book;
mod rates;
mod search;
#[cfg(test)]
pub(crate) mod tests;

use std::sync::Arc;

use self::book::{BookHotel, CancelHotelBooking, GetHotelBooking};
use self::rates::GetHotelRates;
use self::search::SearchHotels;
use crate::ServeError;
use crate::duffel::{Desk, Duffel};
use crate::kit::{Server, Settings};
use crate::open_meteo::OpenMeteo;

/// With no key the search is still listed, so that the model can tell the user what is missing.
pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let desk = Arc::new(Desk::new(Duffel::new(settings)?));
    let server = Server::new("hotels", settings)?
        .with(SearchHotels { desk: desk.clone(), geocoder: OpenMeteo::new(settings)? })
        .with(GetHotelRates(desk.clone()))
        .with(GetHotelBooking(desk.clone()));
    Ok(if desk.duffel.may_book() {
        server.with(BookHotel(desk.clone())).with(CancelHotelBooking(desk))
    } else {
        server
    })
}
