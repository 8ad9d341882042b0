//! `get_flight_booking` and `cancel_flight_booking`.

use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::offers::Offer;
use crate::duffel::air::{Cancellation, Order};
use crate::duffel::{Booking, Cancel, Cancelled, Desk, Refund};
use crate::kit::schema::Id;
use crate::kit::{Call, Tool, ToolError, changes, looks_up};

/// It names no passenger: the user knows who they booked.
#[derive(Serialize)]
pub(super) struct FlightBooking {
    booking_id: String,
    status: &'static str,
    reference: Option<String>,
    #[serde(flatten)]
    flights: Offer,
    if_cancelled: Option<Refund>,
    note: Option<&'static str>,
}

impl FlightBooking {
    pub(super) fn new(order: &Order, note: Option<&'static str>) -> Self {
        Self {
            booking_id: order.fare.id.clone(),
            status: order.status(),
            reference: order.booking_reference.clone(),
            flights: Offer::new(&order.fare, Vec::new()).without_id(),
            if_cancelled: None,
            note,
        }
    }
}

pub(super) struct GetFlightBooking(pub Arc<Desk>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetInput {
    /// From book_flight or list_bookings. Example: "ord_0000AL3E9lRtT7XMqrEHp8".
    #[schemars(with = "Id")]
    booking_id: String,
    /// Also asks the airline what cancelling would refund. Example: true.
    #[serde(default)]
    quote_refund: bool,
}

impl Tool for GetFlightBooking {
    const NAME: &str = "get_flight_booking";
    const DESCRIPTION: &str = "Reads one of the user's own flight bookings. Returns its status, reference, present \
        times and price. With `quote_refund` it also returns `if_cancelled`, the refund to show the user before \
        cancel_flight_booking. It cancels nothing, and cannot read bookings made elsewhere or by others.";
    type Input = GetInput;
    type Output = FlightBooking;

    fn annotations() -> ToolAnnotations {
        looks_up("Read a flight booking")
    }

    async fn run(&self, input: GetInput, call: &Call) -> Result<FlightBooking, ToolError> {
        let order: Order = self.0.read(call, &input.booking_id).await?;
        let mut booking = FlightBooking::new(&order, self.0.duffel.caveat());
        if input.quote_refund && !order.is_cancelled() {
            booking.if_cancelled = Some(quote(&self.0, &order).await?.1);
        }
        Ok(booking)
    }
}

pub(super) struct CancelFlightBooking(pub Arc<Desk>);

impl Tool for CancelFlightBooking {
    const NAME: &str = "cancel_flight_booking";
    const DESCRIPTION: &str = "Cancels one of the user's own flight bookings, for all its passengers and for good. \
        First show the user `if_cancelled` from get_flight_booking, then pass its fields here. It asks the airline \
        again, and refuses if the refund differs. Returns the refund, which goes to the operator who paid.";
    type Input = Cancel;
    type Output = Cancelled;

    fn annotations() -> ToolAnnotations {
        changes("Cancel a flight booking").idempotent(true)
    }

    fn approver(&self) -> Option<&str> {
        self.0.duffel.approver()
    }

    async fn run(&self, input: Cancel, call: &Call) -> Result<Cancelled, ToolError> {
        let order: Order = self.0.read(call, &input.booking_id).await?;
        if order.is_cancelled() {
            return Ok(input.done_before());
        }
        let (cancellation, refund) = quote(&self.0, &order).await?;
        input.verify(&refund)?;
        let answer = self.0.duffel.confirm_cancellation(&cancellation).await;
        self.0.cancelled::<Order>(call, &input.booking_id, answer).await?;
        Ok(input.done(refund))
    }
}

async fn quote(desk: &Desk, order: &Order) -> Result<(Cancellation, Refund), ToolError> {
    let may_cancel = order.available_actions.as_ref().is_none_or(|actions| actions.iter().any(|it| it == "cancel"));
    ToolError::unless(may_cancel, "The airline does not let this be cancelled here. Tell the user to contact it.")?;
    let cancellation = desk.duffel.quote_cancellation(order).await?;
    let form = match cancellation.refund_to.as_deref() {
        Some("airline_credits" | "voucher") => "as airline credit, not money",
        _ => "to the account that paid",
    };
    let refund = Refund::new(&order.fare.summary(), cancellation.refund(), form);
    Ok((cancellation, refund))
}
