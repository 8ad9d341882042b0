//! The `tickets` server: a help desk's export, which is only ever read, and notes in a file of their own.

mod dates;
mod desk;
mod export;
mod fields;
mod json;
mod notes;
mod table;
#[cfg(test)]
mod tests;
mod tools;

use std::sync::Arc;

use self::desk::Desk;
use self::tools::{AddTicketNote, GetTicket, SearchTickets};
use crate::ServeError;
use crate::kit::{Server, Settings};

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let desk = Arc::new(Desk::open(settings)?);
    Ok(Server::new("tickets", settings)?
        .with(SearchTickets(desk.clone()))
        .with(GetTicket(desk.clone()))
        .with(AddTicketNote(desk)))
}
