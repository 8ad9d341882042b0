//! A booking, from its request on, and who may see it.

use caravan_chassis::db::{Row, Sql};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calendar::Nights;
use super::errand::{Answer, Errand};
use super::market::Visit;
use super::villa::{Villa, parsed};
use crate::kit::schema::{Id, IsoDate};
use crate::kit::{Limit, ToolError};
use crate::money::Money;

pub(super) const REQUESTED: &str = "requested";
pub(super) const CONFIRMED: &str = "confirmed";

pub(super) struct Booking {
    pub id: String,
    pub villa_id: String,
    pub villa_name: String,
    pub guest: String,
    pub guest_name: String,
    pub guests: i64,
    pub nights: Nights,
    pub total: Money,
    pub status: String,
    pub guest_note: Option<String>,
    pub reason: Option<String>,
    pub fee_percent: i64,
}

impl Booking {
    fn read(row: &Row) -> Result<Self, ToolError> {
        Ok(Self {
            id: row.get("id")?,
            villa_id: row.get("villa_id")?,
            villa_name: row.get("name")?,
            guest: row.get("guest")?,
            guest_name: row.get("guest_name")?,
            guests: row.get("guests")?,
            nights: Nights { start: parsed(row, "check_in")?, end: parsed(row, "check_out")? },
            total: Money::new(parsed(row, "total")?, row.get("currency")?),
            status: row.get("status")?,
            guest_note: row.get("guest_note")?,
            reason: row.get("reason")?,
            fee_percent: row.get("fee_percent")?,
        })
    }

    /// A call must repeat this, so that whoever approves it reads facts and not just an id.
    pub(super) fn summary(&self) -> String {
        let Self { villa_name, nights, guest_name, guests, total, .. } = self;
        format!("{villa_name}, {nights}, {guest_name}, party of {guests}, {total}")
    }

    pub(super) fn shown(&self, visit: &Visit<'_>) -> Value {
        let has_lapsed = self.status == REQUESTED && self.nights.start < visit.today;
        json!({
            "booking_id": self.id,
            "villa_id": self.villa_id,
            "summary": self.summary(),
            "status": if has_lapsed { "expired" } else { &self.status },
            "you_are": if self.guest == visit.user { "guest" } else { "host" },
            "guest_note": self.guest_note,
            "reason": self.reason,
        })
    }

    pub(super) fn save(&self, tenant: &str) -> Sql {
        let sql = Sql::new("INSERT INTO villa_bookings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
            .push("ON CONFLICT (tenant_id, id) DO UPDATE")
            .push("SET status = excluded.status, reason = excluded.reason, fee_percent = excluded.fee_percent");
        let sql = sql.bind(tenant).bind(&self.id).bind(&self.villa_id).bind(&self.guest).bind(&self.guest_name);
        let sql = sql.bind(self.guests).bind(self.nights.start.to_string()).bind(self.nights.end.to_string());
        let sql = sql.bind(self.total.amount.to_string()).bind(&self.status).bind(self.guest_note.as_ref());
        sql.bind(self.reason.as_ref()).bind(self.fee_percent)
    }
}

impl Visit<'_> {
    /// The condition that `column` names a villa which the caller owns or manages.
    pub(super) fn hosts(&self, column: &'static str) -> Sql {
        let owned = self.sql("IN (SELECT id FROM villas WHERE tenant_id = ? AND owner = ?").bind(&self.user);
        let managed = self.sql("UNION SELECT id FROM villas WHERE tenant_id = ? AND manager = ?)").bind(&self.user);
        Sql::new(column).append(owned).append(managed)
    }

    /// `condition` knows the bookings as `stay`, and may end in an order and a limit.
    pub(super) async fn bookings(&mut self, condition: Sql) -> Result<Vec<Booking>, ToolError> {
        let sql = self.sql(
            "SELECT stay.*, name, currency FROM villa_bookings AS stay \
             JOIN villas ON villas.tenant_id = stay.tenant_id AND villas.id = villa_id WHERE stay.tenant_id = ? AND",
        );
        self.run(sql.append(condition)).await?.iter().map(Booking::read).collect()
    }

    /// A booking of the caller's, as guest or as host, as it stands once its villa is locked.
    pub(super) async fn own_booking(&mut self, id: &str, summary: &str) -> Result<(Villa, Booking), ToolError> {
        let unknown = || ToolError::new("There is no such booking. Take `booking_id` from list_bookings.");
        let by_id = || Sql::new("stay.id = ?").bind(id);
        let villa_id = self.bookings(by_id()).await?.pop().ok_or_else(unknown)?.villa_id;
        let villa = self.any_villa(&villa_id).await?;
        let booking = self.bookings(by_id()).await?.pop();
        let booking =
            booking.filter(|it| it.guest == self.user || villa.is_hosted_by(&self.user)).ok_or_else(unknown)?;
        let differs = format!("`summary` must be this booking's own: \"{}\".", booking.summary());
        ToolError::unless(summary == booking.summary(), differs).map(|()| (villa, booking))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListBookings {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Option<Id>")]
    villa_id: Option<String>,
    /// Example: "requested".
    #[schemars(extend("enum" = ["requested", "confirmed", "declined", "cancelled", null]))]
    status: Option<String>,
    /// Only stays that end on this day or later. Default: today. Example: "2027-01-01".
    #[schemars(with = "Option<IsoDate>")]
    ending_from: Option<Date>,
    #[serde(default)]
    limit: Limit<20, 100>,
}

impl Errand for ListBookings {
    const NAME: &str = "list_bookings";
    const TITLE: &str = "List bookings";
    const DESCRIPTION: &str = "Returns the user's own stays and requests, and those at the villas that they own or \
        manage, in the order in which they end. If `has_more` is true, narrow the call.";
    const IS_CHANGE: bool = false;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let mut found = Vec::new();
        for whose in [Sql::new("guest = ?").bind(&visit.user), visit.hosts("villa_id")] {
            let sql = whose.push("AND check_out >= ?").bind(self.ending_from.unwrap_or(visit.today).to_string());
            let sql = sql.push_some("AND villa_id = ?", self.villa_id.as_ref());
            let sql = sql.push_some("AND status = ?", self.status.as_ref()).push("ORDER BY check_out, stay.id LIMIT ?");
            found.extend(visit.bookings(sql.bind(self.limit.0 as i64 + 1)).await?);
        }
        found.sort_by(|one, other| (one.nights.end, &one.id).cmp(&(other.nights.end, &other.id)));
        found.dedup_by(|one, other| one.id == other.id);
        let bookings = Vec::from_iter(found.iter().take(self.limit.0).map(|booking| booking.shown(visit)));
        Ok(json!({"has_more": found.len() > bookings.len(), "bookings": bookings}))
    }
}
