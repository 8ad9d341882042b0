//! The `villas` server: a rental marketplace for owners, managers and guests. Each tenant has a market of its own.

mod bookings;
mod calendar;
mod documents;
mod errand;
mod listings;
mod managers;
mod market;
mod sample;
mod search;
mod statement;
mod stays;
#[cfg(test)]
mod tests;
mod villa;

use std::sync::Arc;

use self::errand::Served;
use self::market::Market;
use crate::ServeError;
use crate::kit::{Server, Settings};

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let market = Arc::new(Market::open(settings)?);
    Ok(Server::new("villas", settings)?
        .with(Served::<search::SearchVillas>::by(&market))
        .with(Served::<search::GetVilla>::by(&market))
        .with(Served::<documents::ReadHouseDocuments>::by(&market))
        .with(Served::<bookings::ListBookings>::by(&market))
        .with(Served::<stays::RequestStay>::by(&market))
        .with(Served::<stays::CancelStay>::by(&market))
        .with(Served::<stays::DecideRequest>::by(&market))
        .with(Served::<calendar::SetCalendar>::by(&market))
        .with(Served::<documents::SaveHouseDocument>::by(&market))
        .with(Served::<listings::SaveVilla>::by(&market))
        .with(Served::<managers::SetManager>::by(&market))
        .with(Served::<managers::AcceptInvitation>::by(&market))
        .with(Served::<statement::GetStatement>::by(&market)))
}
