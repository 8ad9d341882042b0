//! What cancelling a flight and a hotel share: the refund is shown first, and must still hold.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Approved;
use crate::kit::ToolError;
use crate::kit::schema::{Amount, Currency, Id, Paragraph};
use crate::money::Money;

/// What cancelling would give back. Its fields are those that [`Cancel`] takes.
#[derive(Serialize)]
pub(crate) struct Refund {
    summary: String,
    refund_amount: Option<Decimal>,
    currency: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cancel {
    /// From `if_cancelled`, unchanged and untranslated. The approver reads it.
    /// Example: "Cancel Harbour Inn, Lisbon: 2027-05-10 to 2027-05-14, 1 room; with no refund".
    #[schemars(with = "Paragraph")]
    summary: String,
    /// From `if_cancelled`; leave it out only if it is absent there. Example: "367.38".
    #[schemars(with = "Option<Amount>")]
    refund_amount: Option<Decimal>,
    /// From `if_cancelled`. Example: "EUR".
    #[schemars(with = "Option<Currency>")]
    currency: Option<String>,
    /// Example: "ord_0000AL3E9lRtT7XMqrEHp8" for a flight, "bok_0000ARxBI85qTkbDDEZMO3" for a hotel.
    #[schemars(with = "Id")]
    pub booking_id: String,
}

#[derive(Serialize)]
pub(crate) struct Cancelled {
    booking_id: String,
    status: &'static str,
    #[serde(flatten)]
    refund: Option<Refund>,
    note: Option<&'static str>,
}

impl Refund {
    /// `form` says how the money comes back.
    pub(crate) fn new(booking: &str, refund: Option<Money>, form: &str) -> Self {
        let summary = match &refund {
            None => format!("Cancel {booking}; the refund is not stated, and may be nothing"),
            Some(refund) if refund.amount.is_zero() => format!("Cancel {booking}; with no refund"),
            Some(refund) => format!("Cancel {booking}; {refund} is refunded {form}"),
        };
        let (refund_amount, currency) = refund.map(|refund| (refund.amount, refund.currency)).unzip();
        Self { summary, refund_amount, currency }
    }
}

impl Cancel {
    pub(crate) fn verify(&self, refund: &Refund) -> Result<(), ToolError> {
        Approved { summary: &self.summary, amount: self.refund_amount, currency: self.currency.as_deref() }
            .verify(&refund.summary, Money::stated(refund.refund_amount, &refund.currency).as_ref())
    }

    pub(crate) fn done(self, refund: Refund) -> Cancelled {
        Cancelled { booking_id: self.booking_id, status: "cancelled", refund: Some(refund), note: None }
    }

    pub(crate) fn done_before(self) -> Cancelled {
        let note = Some("It was cancelled already. Nothing was done now.");
        Cancelled { booking_id: self.booking_id, status: "cancelled", refund: None, note }
    }
}
