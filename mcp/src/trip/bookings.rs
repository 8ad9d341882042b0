//! `list_bookings`.

use std::sync::Arc;

use jiff::ToSpan;
use jiff::civil::Date;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::duffel::air::Order;
use crate::duffel::stays::{Reservation, is_not_enabled};
use crate::duffel::{Booking, Desk};
use crate::kit::{Call, Limit, Tool, ToolError, looks_up, size};

const UNLISTED: &str = "The account has more bookings than can be searched, so some may be missing. One whose id is \
    known can still be read.";

pub(super) struct ListBookings(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// Also lists trips that are over. Example: true.
    #[serde(default)]
    include_past: bool,
    #[serde(default)]
    limit: Limit<10, 20>,
}

#[derive(Serialize)]
pub(super) struct Bookings {
    bookings: Vec<Listed>,
    /// How many there are, which may be more than are listed.
    count: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Listed {
    kind: &'static str,
    booking_id: String,
    status: &'static str,
    reference: Option<String>,
    summary: String,
    total: Option<String>,
    #[serde(skip)]
    dates: (Date, Date),
}

impl Tool for ListBookings {
    const NAME: &str = "list_bookings";
    const DESCRIPTION: &str = "Lists the flights and hotels that this user has booked here, from the provider's own \
        records. Returns each with its id, status, reference and total: coming trips first, soonest first, then \
        cancelled ones. Use it to settle a booking whose outcome was unknown, which may take hours to appear.";
    type Input = Input;
    type Output = Bookings;

    fn annotations() -> ToolAnnotations {
        looks_up("List the user's bookings")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Bookings, ToolError> {
        let caller = call.known_caller()?;
        let (orders, stays) = tokio::join!(self.0.owned::<Order>(caller), self.0.owned::<Reservation>(caller));
        let ((orders, more_orders), mut notes) = (orders?, Vec::new());
        let (stays, more_stays) = stays.unwrap_or_else(|failure| {
            notes.extend((!is_not_enabled(&failure)).then(|| format!("Hotels could not be listed. {}", failure.what)));
            (Vec::new(), None)
        });
        notes.extend(more_orders.or(more_stays).map(|_| UNLISTED.to_owned()));

        let is_over = |it: &Listed| it.dates.1 < call.today() - 1.day();
        let mut bookings: Vec<_> = orders.iter().map(flight).chain(stays.iter().map(hotel)).collect();
        bookings.retain(|booking| input.include_past || !is_over(booking));
        bookings
            .sort_by_key(|it| (is_over(it), it.status != "confirmed", it.dates.0.duration_since(call.today()).abs()));
        let count = bookings.len();
        bookings.truncate(input.limit.0);
        let mut bookings = Bookings { bookings, count, notes };
        size::trim(&mut bookings, |it| &mut it.bookings);
        Ok(bookings)
    }
}

fn flight(order: &Order) -> Listed {
    let days = || order.fare.segments().map(|segment| segment.departing_at.date());
    Listed {
        kind: "flight",
        booking_id: order.fare.id.clone(),
        status: order.status(),
        reference: order.booking_reference.clone(),
        summary: order.fare.summary(),
        total: Some(order.fare.total().to_string()),
        dates: (days().min().unwrap_or(Date::MAX), days().max().unwrap_or(Date::MAX)),
    }
}

fn hotel(booking: &Reservation) -> Listed {
    let stay = &booking.stay;
    Listed {
        kind: "hotel",
        booking_id: stay.id.clone(),
        status: booking.status(),
        reference: booking.reference.clone(),
        summary: stay.summary(),
        total: stay.rates().next().map(|(_, rate)| rate.charges.total().to_string()),
        dates: (stay.check_in_date, stay.check_out_date),
    }
}
