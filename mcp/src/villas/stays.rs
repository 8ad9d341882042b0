//! Requesting, confirming, declining and cancelling. A request holds no night, so no stranger can block a calendar: the
//! nights are taken at the confirmation.

use caravan_chassis::db::Sql;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use super::bookings::{Booking, CONFIRMED, REQUESTED};
use super::calendar::Nights;
use super::errand::{Answer, Errand};
use super::market::{Visit, one_line, short_id};
use super::villa::Villa;
use crate::kit::ToolError;
use crate::kit::schema::{Id, IsoDate, Line, Paragraph};
use crate::money::Money;

const OPEN_PER_GUEST_MAX: usize = 5;
/// One change may decline them all, and a result carries at most 100 notices.
const OPEN_PER_VILLA_MAX: usize = 90;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RequestStay {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// Exactly as it was listed. Example: "Villa Lotus".
    #[schemars(with = "Line")]
    villa_name: String,
    /// Example: "2027-05-10".
    #[schemars(with = "IsoDate")]
    check_in: Date,
    /// Example: "2027-05-17".
    #[schemars(with = "IsoDate")]
    check_out: Date,
    /// Example: 2.
    #[schemars(range(min = 1, max = 100))]
    guests: u8,
    /// As the user gave it. Example: "Ada King".
    #[schemars(with = "Line")]
    guest_name: String,
    /// The `total` that search_villas or get_villa gave. Example: {"amount": "1750", "currency": "EUR"}.
    total: Money,
    /// For the host. Example: "We arrive at about 22:00."
    #[schemars(with = "Option<Line>")]
    note: Option<String>,
}

impl Errand for RequestStay {
    const NAME: &str = "request_stay";
    const TITLE: &str = "Request a stay";
    const DESCRIPTION: &str = "Asks a villa's hosts for a stay at the quoted total, and tells them. Returns the \
        request. It is no booking, and holds no night, until a host confirms it. No payment is taken.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let nights = Nights::ahead(self.check_in, self.check_out, visit.today)?;
        let villa = visit.visible_villa(&self.villa_id).await?;
        let Villa { name, max_guests, min_nights, .. } = &villa;
        ToolError::unless(villa.is_listed, "This villa is off the market.")?;
        ToolError::unless(self.villa_name == *name, format!("`villa_name` must be this villa's own: \"{name}\"."))?;
        ToolError::unless(i64::from(self.guests) <= *max_guests, format!("This villa takes {max_guests} guests."))?;
        ToolError::unless(nights.count() as i64 >= *min_nights, format!("The shortest stay is {min_nights} nights."))?;
        let taken = || ToolError::new("Some of these nights are taken. get_villa shows which are free.");
        let total = villa.money(visit.prices(&villa, nights).await?.total().ok_or_else(taken)?);
        ToolError::unless(self.total == total, format!("The total is {total}. Tell the user before you ask again."))?;
        check_open_requests(visit, &villa, nights).await?;

        let booking = Booking {
            id: short_id("stay"),
            villa_id: villa.id.clone(),
            villa_name: name.clone(),
            guest: visit.user.clone(),
            guest_name: one_line(&self.guest_name),
            guests: self.guests.into(),
            nights,
            total,
            status: REQUESTED.to_owned(),
            guest_note: self.note.as_deref().map(one_line),
            reason: None,
            fee_percent: 0,
        };
        visit.run(booking.save(&visit.tenant)).await?;
        visit.tell(villa.hosts(), &news("New request", &booking, &booking.guest_note));
        Ok(booking.shown(visit))
    }
}

async fn check_open_requests(visit: &mut Visit<'_>, villa: &Villa, nights: Nights) -> Result<(), ToolError> {
    let own = open_requests(visit, Sql::new("guest = ?").bind(&visit.user)).await?;
    if let Some(earlier) = own.iter().find(|it| it.villa_id == villa.id && it.nights.overlaps(nights)) {
        return Err(ToolError::new(format!("The user has already asked for some of these nights: {}.", earlier.id)));
    }
    let many = format!("A guest may have {OPEN_PER_GUEST_MAX} open requests. Cancel one first.");
    ToolError::unless(own.len() < OPEN_PER_GUEST_MAX, many)?;
    let all = open_requests(visit, Sql::new("villa_id = ?").bind(&villa.id)).await?;
    ToolError::unless(all.len() < OPEN_PER_VILLA_MAX, "This villa has too many open requests. Try again later.")
}

async fn open_requests(visit: &mut Visit<'_>, whose: Sql) -> Result<Vec<Booking>, ToolError> {
    let (sql, today) = (whose.push("AND check_out > ? AND check_in >= ? AND status = ?"), visit.today.to_string());
    visit.bookings(sql.bind(&today).bind(&today).bind(REQUESTED)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DecideRequest {
    /// Example: "stay_0a1b2c3d4e".
    #[schemars(with = "Id")]
    booking_id: String,
    /// Exactly as list_bookings gave it. Example: "Villa Lotus, 2027-05-10 to 2027-05-17, Ada King, party of 2, 1750 EUR".
    #[schemars(with = "Paragraph")]
    summary: String,
    /// False declines it. Example: true.
    confirm: bool,
    /// For the guest. Example: "Welcome! The driver will meet you."
    #[schemars(with = "Option<Line>")]
    note: Option<String>,
}

impl Errand for DecideRequest {
    const NAME: &str = "decide_request";
    const TITLE: &str = "Confirm or decline a request";
    const DESCRIPTION: &str = "For a villa's owner or manager: confirms or declines a request, and tells the guest. \
        Confirming takes the nights, and declines every other request for any of them. Returns the booking.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let (villa, mut booking) = visit.own_booking(&self.booking_id, &self.summary).await?;
        ToolError::unless(villa.is_hosted_by(&visit.user), "Only the villa's owner or manager decides. Do not retry.")?;
        ToolError::unless(booking.status == REQUESTED, format!("This request was already {}.", booking.status))?;
        if !self.confirm {
            return change(visit, &villa, booking, "Declined", self.note).await;
        }
        let nights = booking.nights;
        ToolError::unless(visit.today <= nights.start, "This request has expired: its first night is past.")?;
        let taken = visit.take(&villa, nights, Some(&booking.id)).await?;
        ToolError::unless(taken == nights.count(), "Some of these nights are taken, so it cannot be confirmed.")?;
        booking.fee_percent = if villa.manager.is_some() { villa.fee_percent } else { 0 };
        let mut confirmed = change(visit, &villa, booking, "Confirmed", self.note).await?;
        confirmed["others_declined"] = decline_requests(visit, &villa, nights).await?.into();
        Ok(confirmed)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CancelStay {
    /// Example: "stay_0a1b2c3d4e".
    #[schemars(with = "Id")]
    booking_id: String,
    /// Exactly as list_bookings gave it. Example: "Villa Lotus, 2027-05-10 to 2027-05-17, Ada King, party of 2, 1750 EUR".
    #[schemars(with = "Paragraph")]
    summary: String,
    /// For the other side. Example: "Our flight was cancelled."
    #[schemars(with = "Option<Line>")]
    note: Option<String>,
}

impl Errand for CancelStay {
    const NAME: &str = "cancel_stay";
    const TITLE: &str = "Cancel a stay";
    const DESCRIPTION: &str = "Cancels a request or a confirmed stay, up to its first day, and tells the other side. \
        Its guest may, and so may the villa's owner or manager. Returns the booking. The nights become free.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let (villa, booking) = visit.own_booking(&self.booking_id, &self.summary).await?;
        let status = booking.status.as_str();
        ToolError::unless([REQUESTED, CONFIRMED].contains(&status), format!("This booking was already {status}."))?;
        ToolError::unless(visit.today <= booking.nights.start, "Its first day is past, so it cannot be cancelled.")?;
        visit.free(&villa, booking.nights, Some(&booking.id)).await?;
        change(visit, &villa, booking, "Cancelled", self.note).await
    }
}

/// For nights that have just been taken. Returns how many requests wanted any of them.
pub(super) async fn decline_requests(visit: &mut Visit<'_>, villa: &Villa, nights: Nights) -> Result<usize, ToolError> {
    let mut beaten = open_requests(visit, Sql::new("villa_id = ?").bind(&villa.id)).await?;
    beaten.retain(|request| request.nights.overlaps(nights));
    for request in &mut beaten {
        (request.status, request.reason) = ("declined".to_owned(), Some("These nights are no longer free.".to_owned()));
        visit.run(request.save(&visit.tenant)).await?;
        visit.tell([&request.guest], &news("Declined", request, &request.reason));
    }
    Ok(beaten.len())
}

async fn change(visit: &mut Visit<'_>, villa: &Villa, mut booking: Booking, to: &str, note: Option<String>) -> Answer {
    (booking.status, booking.reason) = (to.to_lowercase(), note.as_deref().map(one_line));
    visit.run(booking.save(&visit.tenant)).await?;
    visit.tell(villa.hosts().chain([&booking.guest]), &news(to, &booking, &booking.reason));
    Ok(booking.shown(visit))
}

fn news(what: &str, booking: &Booking, note: &Option<String>) -> String {
    let note = note.as_ref().map(|note| format!("\nNote: {note}")).unwrap_or_default();
    format!("{what}: {} ({}).{note}", booking.summary(), booking.id)
}
