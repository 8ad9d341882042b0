//! Reads each offer's price and times from the provider or, once it has expired, from its receipt.

mod flight;
mod hotel;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::flight::Ticket;
pub(super) use self::hotel::Room;
use super::itinerary::{Basis, Price};
use super::plan::Offer;
use super::receipt::Seal;
use crate::duffel::{Desk, Duffel, is_gone};
use crate::kit::{Call, Failure, ToolError};
use crate::money::Money;
use crate::party::{Headcount, Party};

/// What a provider said of an offer at one time. It is all that a receipt holds.
#[derive(Deserialize, Serialize)]
pub(super) struct Seen<T> {
    id: String,
    at: Timestamp,
    total: Money,
    party: Option<Headcount>,
    details: T,
}

/// An offer that is on sale, and when it ends.
type OnSale<T> = (Seen<T>, Option<Timestamp>);

/// A flight ticket or a hotel room.
pub(super) trait Product: DeserializeOwned + Serialize + Send + Sync {
    const BOOKING_PREFIX: &str;
    /// How it appears in the itinerary.
    type Item;

    fn offered(duffel: &Duffel, id: &str, now: Timestamp)
    -> impl Future<Output = Result<OnSale<Self>, Failure>> + Send;

    fn booked(desk: &Desk, call: &Call, id: &str) -> impl Future<Output = Result<Seen<Self>, ToolError>> + Send;

    /// The id of a new offer for the same thing, if it is still sold.
    fn search_again(
        &self,
        duffel: &Duffel,
        call: &Call,
        party: &Party,
    ) -> impl Future<Output = Result<Option<String>, Failure>> + Send;

    fn name(&self) -> String;

    /// Everything but the price that a traveller would want to hear had changed.
    fn terms(&self) -> String;

    fn item(self, party: Option<Headcount>, price: Price, receipt: Option<String>) -> Self::Item;
}

pub(super) struct Quoted<I> {
    pub item: I,
    pub id: String,
    pub receipt: Option<String>,
    pub warning: Option<String>,
    pub changes: Vec<String>,
}

pub(super) struct Reader<'a> {
    pub desk: &'a Desk,
    pub call: &'a Call,
    pub party: &'a Party,
    pub refresh: bool,
}

impl Reader<'_> {
    pub(super) async fn read<T: Product>(&self, offer: &Offer) -> Result<Quoted<T::Item>, ToolError> {
        let (duffel, Offer { id, receipt }) = (&self.desk.duffel, offer);
        let seal = Seal::new(duffel.key().unwrap_or_default());
        // With no key there is no secret, and anyone could have signed it.
        let before: Option<Seen<T>> = receipt.as_ref().filter(|_| duffel.key().is_some()).and_then(|it| seal.open(it));
        if id.starts_with(T::BOOKING_PREFIX) {
            let booked = T::booked(self.desk, self.call, id).await.map_err(|error| about(id, error))?;
            return Ok(quoted(booked, Basis::Booked, None, before.as_ref(), &seal));
        }
        let failure = match T::offered(duffel, id, self.call.now).await {
            Ok((seen, until)) => return Ok(quoted(seen, Basis::Quote, until, before.as_ref(), &seal)),
            Err(failure) if is_gone(&failure) => failure,
            Err(failure) => return Err(about(id, failure.into())),
        };
        let Some(before) = before.filter(|before| before.id == *id) else {
            let advice = match receipt {
                Some(_) => "Its receipt is altered or is another offer's. Copy it exactly, or search again.",
                None => "If an earlier save gave a receipt for it, pass that. Otherwise search again.",
            };
            return Err(about(id, failure.advising(advice).into()));
        };
        let next = match self.renew(&before).await {
            Ok(Some((seen, until))) => return Ok(quoted(seen, Basis::Quote, until, Some(&before), &seal)),
            Ok(None) if self.refresh => "A new search did not find it. Choose another before booking.",
            Ok(None) => "Refresh the plan before booking.",
            Err(_) => "The search for its present price failed.",
        };
        let (name, seen_at) = (before.details.name(), before.at.strftime("%F %R UTC"));
        let warning = Some(format!("{name}: the offer has expired, and its price is that of {seen_at}. {next}"));
        Ok(Quoted { warning, ..quoted(before, Basis::ExpiredQuote, None, None, &seal) })
    }

    async fn renew<T: Product>(&self, before: &Seen<T>) -> Result<Option<OnSale<T>>, Failure> {
        let duffel = &self.desk.duffel;
        if self.refresh
            && let Some(id) = before.details.search_again(duffel, self.call, self.party).await?
        {
            return T::offered(duffel, &id, self.call.now).await.map(Some);
        }
        Ok(None)
    }
}

fn quoted<T: Product>(
    seen: Seen<T>,
    basis: Basis,
    expires_at: Option<Timestamp>,
    before: Option<&Seen<T>>,
    seal: &Seal,
) -> Quoted<T::Item> {
    let pairs = before.into_iter().flat_map(|before| {
        [(before.total.to_string(), seen.total.to_string()), (before.details.terms(), seen.details.terms())]
    });
    let changes =
        pairs.filter(|(was, is)| was != is).map(|(was, is)| format!("{}: was {was}, now {is}", seen.details.name()));
    let changes = changes.collect();
    // A booking can always be read again, and its id must stay out of what may be shared.
    let receipt = (basis != Basis::Booked).then(|| seal.close(&seen));
    let price = Price { expires_at, ..Price::new(seen.total, basis, seen.at) };
    Quoted { item: seen.details.item(seen.party, price, receipt.clone()), id: seen.id, receipt, warning: None, changes }
}

fn about(id: &str, error: ToolError) -> ToolError {
    ToolError::new(format!("{id}: {error}"))
}
