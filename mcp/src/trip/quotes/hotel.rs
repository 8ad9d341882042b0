//! A hotel room, as an itinerary needs it.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{OnSale, Product, Seen};
use crate::duffel::stays::{self, Charges, NON_REFUNDABLE, Quote, Rate, Reservation};
use crate::duffel::{Booking, Desk, Duffel};
use crate::geo::Point;
use crate::kit::{Call, Failure, ToolError};
use crate::money::Money;
use crate::party::{Headcount, Party};
use crate::trip::itinerary::{Place, Price, Stay};

#[derive(Deserialize, Serialize)]
pub(crate) struct Room {
    hotel: String,
    town: Option<String>,
    point: Option<Point>,
    check_in: Date,
    check_out: Date,
    count: u8,
    name: Option<String>,
    board: Option<String>,
    due_at_hotel: Option<Money>,
    cancellation: Option<String>,
}

fn room(stay: &stays::Stay, rate: Option<(&str, &Rate)>, charges: &Charges, now: Timestamp) -> Room {
    let (hotel, (name, rate)) = (&stay.accommodation, rate.unzip());
    Room {
        hotel: hotel.name.clone(),
        town: hotel.location.address.city_name.clone(),
        point: hotel.location.geographic_coordinates,
        check_in: stay.check_in_date,
        check_out: stay.check_out_date,
        count: stay.rooms,
        name: name.map(str::to_owned),
        board: rate.and_then(|rate| rate.board_type.clone()),
        due_at_hotel: charges.due_at_hotel(),
        cancellation: rate.map(|rate| rate.cancellation_terms(now)),
    }
}

impl Product for Room {
    const BOOKING_PREFIX: &str = "bok_";
    type Item = Stay;

    async fn offered(duffel: &Duffel, id: &str, now: Timestamp) -> Result<OnSale<Self>, Failure> {
        let Quote { stay, charges } = duffel.quote(id).await?;
        let (rate, party) = (stay.rate(id), Some(stay.headcount()));
        let details = room(&stay, rate, &charges, now);
        let seen = Seen { id: id.to_owned(), at: now, total: charges.total(), party, details };
        Ok((seen, rate.and_then(|(_, rate)| rate.expires_at)))
    }

    async fn booked(desk: &Desk, call: &Call, id: &str) -> Result<Seen<Self>, ToolError> {
        let booking: Reservation = desk.read_confirmed(call, id).await?;
        let unpriced = || ToolError::new("Duffel gives no price for it. List it under `stays` with the user's figure.");
        let (name, rate) = booking.stay.rates().next().ok_or_else(unpriced)?;
        let details = room(&booking.stay, Some((name, rate)), &rate.charges, call.now);
        let party = booking.metadata().and_then(|marks| marks.headcount());
        Ok(Seen { id: id.to_owned(), at: call.now, total: rate.charges.total(), party, details })
    }

    async fn search_again(&self, duffel: &Duffel, call: &Call, party: &Party) -> Result<Option<String>, Failure> {
        let Some(point) = self.point else { return Ok(None) };
        let wanted = json!({"location": {"radius": 1, "geographic_coordinates": point}});
        let dates = (self.check_in, self.check_out);
        let found = duffel.hotels(call.caller.as_ref(), dates, (party, self.count), wanted).await?;
        let Some(hotel) = found.iter().find(|it| it.stay.accommodation.name == self.hotel) else { return Ok(None) };
        let stay = duffel.rates(&hotel.stay.id).await?;
        let was_refundable = self.cancellation.as_deref() != Some(NON_REFUNDABLE);
        let same = stay
            .rates()
            .filter(|(_, rate)| rate.is_payable())
            .filter(|(name, rate)| self.name.as_deref() == Some(name) && rate.board_type == self.board);
        let rank = |(_, rate): &(&str, &Rate)| {
            (was_refundable && rate.refund_at(call.now).amount.is_zero(), rate.charges.total().amount)
        };
        Ok(same.min_by_key(rank).map(|(_, rate)| rate.id.clone()))
    }

    fn name(&self) -> String {
        self.hotel.clone()
    }

    fn terms(&self) -> String {
        let due = self.due_at_hotel.as_ref().map(|due| format!("{due} due at the hotel"));
        let dates = Some(format!("{} {} to {}", self.hotel, self.check_in, self.check_out));
        // The amounts in the cancellation terms follow the price, whose change is reported already.
        let refund = self.cancellation.clone().filter(|terms| terms == NON_REFUNDABLE);
        [dates, self.name.clone(), self.board.clone(), due, refund].into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn item(self, party: Option<Headcount>, price: Price, receipt: Option<String>) -> Stay {
        Stay {
            place: Place::new(self.town.as_ref().unwrap_or(&self.hotel), self.point, None),
            name: self.hotel,
            check_in: self.check_in,
            check_out: self.check_out,
            guests: party.map(Headcount::total),
            room: self.name,
            board: self.board,
            cancellation: self.cancellation,
            due_at_hotel: self.due_at_hotel.map(|due| Price::new(due, price.basis, price.as_of)),
            price,
            receipt,
        }
    }
}
