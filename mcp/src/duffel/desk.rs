//! The rules of booking, for flights and hotels alike: at the approved price, at most once, and only for its owner.
//!
//! Duffel takes no idempotency key, and we keep no database. So each booking carries marks in its metadata, and
//! Duffel's own list is the record of who booked what.

use std::collections::HashMap;
use std::time::Duration;

use caravan_chassis::ids;
use parking_lot::Mutex;
use reqwest::Method;
use rust_decimal::Decimal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{BOOKING_TIMEOUT, Duffel, Envelope, SEARCH_TIMEOUT, is_gone, stays};
use crate::kit::{Call, Caller, Failure, ToolError};
use crate::money::Money;
use crate::party::Headcount;

const PAGE_SIZE: &str = "200";
/// Duffel cannot filter by metadata, so a list reads this many pages of the whole account.
const PAGES_MAX: usize = 10;
/// An accepted booking may take hours to appear.
const DOUBT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// Duffel asks that a failed booking is not retried; later, the same trip may be tried afresh.
const FAILURE_LIFETIME: Duration = Duration::from_secs(10 * 60);

pub(crate) trait Booking: DeserializeOwned + Send {
    const PATH: &str;
    /// The `sort` that lists the newest first, if the API has one.
    const NEWEST_FIRST: Option<&str>;

    fn metadata(&self) -> Option<&Metadata>;

    fn is_cancelled(&self) -> bool;

    fn status(&self) -> &'static str {
        if self.is_cancelled() { "cancelled" } else { "confirmed" }
    }
}

/// Our marks on a booking.
#[derive(Deserialize)]
pub(crate) struct Metadata {
    caravan_owner: Option<String>,
    caravan_intent: Option<String>,
    caravan_party: Option<String>,
}

/// What a person agreed to. It comes from the tool's input, which is all that an approval shows.
pub(crate) struct Approved<'a> {
    pub summary: &'a str,
    pub amount: Option<Decimal>,
    pub currency: Option<&'a str>,
}

/// What is to be booked and for whom. It stays the same across searches, where an offer's id does not.
pub(crate) struct Intent(String);

pub(crate) struct Made<B> {
    pub booking: B,
    /// Set if an earlier call had made it.
    pub note: Option<&'static str>,
}

/// Says that a list stopped before the last of the account's bookings.
pub(crate) struct Unlisted;

pub(crate) struct Desk {
    pub duffel: Duffel,
    /// Intents that must not be sent now, each with the answer to give instead.
    holds: Mutex<HashMap<String, (Instant, ToolError)>>,
}

impl Metadata {
    /// Who the booking was priced for.
    pub(crate) fn headcount(&self) -> Option<Headcount> {
        serde_json::from_str(self.caravan_party.as_ref()?).ok()
    }
}

impl Approved<'_> {
    /// `price` is `None` for a refund that the supplier has not stated.
    pub(crate) fn verify(&self, summary: &str, price: Option<&Money>) -> Result<(), ToolError> {
        let approved = self.amount.zip(self.currency).map(|(amount, currency)| Money::new(amount, currency));
        let [then, now] = [approved.as_ref(), price].map(|it| it.map_or("not stated".to_owned(), Money::to_string));
        let next = "Nothing was done. Tell the user, and call again with the new values only if they agree.";
        ToolError::unless(approved.as_ref() == price, format!("The amount is now {now}, not {then}. {next}"))?;
        let is_same = self.summary.split_whitespace().eq(summary.split_whitespace());
        ToolError::unless(is_same, format!("The provider's summary is not the one given. It is: \"{summary}\". {next}"))
    }
}

impl Intent {
    pub(crate) fn new<'a>(summary: &str, names: impl Iterator<Item = [&'a String; 2]>) -> Self {
        let plain = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let mut names: Vec<_> = names.map(|name| plain(&format!("{}/{}", name[0], name[1]))).collect();
        names.sort();
        Self(json!([plain(summary), names]).to_string())
    }
}

impl Desk {
    pub(crate) fn new(duffel: Duffel) -> Self {
        Self { duffel, holds: Mutex::default() }
    }

    /// Books once. `reprice` checks the live offer against what was approved, and gives the request's body.
    pub(crate) async fn book<B: Booking>(
        &self,
        call: &Call,
        intent: Intent,
        reprice: impl Future<Output = Result<(Value, Headcount), ToolError>>,
    ) -> Result<Made<B>, ToolError> {
        let owner = mark(call.known_caller()?);
        let intent = ids::content_hash(format!("{owner}{}", intent.0));
        let held = self.hold(&intent);
        let earlier = async {
            let note = Some("This was booked by an earlier call. Nothing new was booked or charged.");
            Ok(self.find::<B>(&intent).await?.map(|booking| Made { booking, note }))
        };
        if let Some(answer) = held {
            return earlier.await.ok().flatten().ok_or(answer);
        }
        let attempt = async {
            if let Some(made) = earlier.await.map_err(|error: ToolError| (error, Duration::ZERO))? {
                return Ok(made);
            }
            let (mut body, party) = reprice.await.map_err(|error| (error, Duration::ZERO))?;
            body["metadata"] = json!({
                "caravan_owner": owner, "caravan_intent": intent, "caravan_party": json!(party).to_string(),
                "caravan_call": call.key.as_deref().map_or("", |key| caravan_chassis::prefix(key, 200)),
            });
            Ok(Made { booking: self.send(&intent, body).await?, note: None })
        };
        let outcome: Result<_, (ToolError, Duration)> = attempt.await;
        let mut holds = self.holds.lock();
        match &outcome {
            Ok(_) => holds.remove(&intent),
            Err((error, lifetime)) => holds.insert(intent.clone(), (Instant::now() + *lifetime, error.clone())),
        };
        outcome.map_err(|(error, _)| error)
    }

    /// Takes the intent for this call, or gives the answer of the call that has it.
    fn hold(&self, intent: &str) -> Option<ToolError> {
        let (mut holds, now) = (self.holds.lock(), Instant::now());
        holds.retain(|_, (until, _)| now < *until);
        let held = holds.get(intent).map(|(_, answer)| answer.clone());
        let busy = ToolError::new("The same booking is being made by another call. See list_bookings in a minute.");
        holds.entry(intent.to_owned()).or_insert((now + DOUBT_LIFETIME, busy));
        held
    }

    /// The one request that spends money. A failure comes with how long the intent must not be sent again.
    async fn send<B: Booking>(&self, intent: &str, body: Value) -> Result<B, (ToolError, Duration)> {
        let Self { duffel, .. } = self;
        let sent = async { duffel.send::<B>(duffel.posting(B::PATH, body)?.timeout(BOOKING_TIMEOUT)).await }.await;
        // Whatever happened, the searches behind it are spent.
        duffel.provider.forget();
        let failure = match sent {
            Ok(booking) => return Ok(booking),
            Err(failure) if is_refusal(&failure) => return Err((refused(failure), Duration::ZERO)),
            Err(failure) => failure,
        };
        if let Ok(Some(booking)) = self.find(intent).await {
            return Ok(booking);
        }
        let what = if failure.status.is_none() { "Duffel did not confirm the booking." } else { &failure.what };
        let support = failure.request_id.as_ref().map(|id| format!(" Duffel's support can trace request {id}."));
        let support = support.unwrap_or_default();
        // A 500 or 502 with a code is Duffel's own word that it failed. Without one it may be any proxy's.
        if matches!(failure.status, Some(500 | 502)) && !failure.codes.is_empty() {
            let message = format!("The booking failed, and none is listed. {what} Do not retry it.{support}");
            return Err((ToolError::new(message), FAILURE_LIFETIME));
        }
        let message = format!(
            "It is not known whether this was booked. {what} It is not listed yet, but may appear within hours. Do \
             not book this trip another way: tell the user, and check list_bookings later.{support}"
        );
        Err((ToolError::unknown(message), DOUBT_LIFETIME))
    }

    async fn find<B: Booking>(&self, intent: &str) -> Result<Option<B>, ToolError> {
        let is_it = |marks: &Metadata| marks.caravan_intent.as_deref() == Some(intent);
        let pages = if B::NEWEST_FIRST.is_some() { 1 } else { PAGES_MAX };
        Ok(self.list::<B>(pages, is_it).await?.0.into_iter().find(|booking| !booking.is_cancelled()))
    }

    /// The caller's bookings.
    pub(crate) async fn owned<B: Booking>(&self, caller: &Caller) -> Result<(Vec<B>, Option<Unlisted>), Failure> {
        let owner = Some(mark(caller));
        self.list(PAGES_MAX, |marks| marks.caravan_owner == owner).await
    }

    async fn list<B: Booking>(
        &self,
        pages: usize,
        is_wanted: impl Fn(&Metadata) -> bool,
    ) -> Result<(Vec<B>, Option<Unlisted>), Failure> {
        let (provider, mut found, mut after) = (&self.duffel.provider, Vec::new(), None);
        for _ in 0..pages {
            let request = self.duffel.request(Method::GET, B::PATH)?.timeout(SEARCH_TIMEOUT);
            let request =
                request.query(&[("limit", Some(PAGE_SIZE)), ("sort", B::NEWEST_FIRST), ("after", after.as_deref())]);
            let page: Envelope<Vec<Value>> = provider.send(request).await.map_err(stays::explain_access)?;
            for item in &page.data {
                if Metadata::deserialize(&item["metadata"]).is_ok_and(|marks| is_wanted(&marks)) {
                    // To skip one would be to say that it does not exist.
                    found.push(B::deserialize(item).map_err(|_| provider.unreadable())?);
                }
            }
            after = page.meta.and_then(|meta| meta.after);
            if after.is_none() {
                return Ok((found, None));
            }
        }
        Ok((found, Some(Unlisted)))
    }

    /// Another's booking gets the same answer as one that does not exist.
    pub(crate) async fn read<B: Booking>(&self, call: &Call, id: &str) -> Result<B, ToolError> {
        let owner = Some(mark(call.known_caller()?));
        match self.duffel.send::<B>(self.duffel.request(Method::GET, &format!("{}/{id}", B::PATH))?).await {
            Ok(booking) if booking.metadata().is_some_and(|marks| marks.caravan_owner == owner) => Ok(booking),
            Err(failure) if failure.status != Some(404) => Err(failure.into()),
            _ => Err(ToolError::new("The user has no booking with this id. Find its id with list_bookings.")),
        }
    }

    pub(crate) async fn read_confirmed<B: Booking>(&self, call: &Call, id: &str) -> Result<B, ToolError> {
        let booking: B = self.read(call, id).await?;
        ToolError::unless(!booking.is_cancelled(), "This booking was cancelled. Take it out, or replace it.")?;
        Ok(booking)
    }

    /// Settles a cancellation that was sent, by reading the booking if the answer left any doubt.
    pub(crate) async fn cancelled<B: Booking>(
        &self,
        call: &Call,
        id: &str,
        answer: Result<(), Failure>,
    ) -> Result<(), ToolError> {
        let Err(failure) = answer else { return Ok(()) };
        match self.read::<B>(call, id).await {
            Ok(booking) if booking.is_cancelled() => Ok(()),
            _ if is_refusal(&failure) => Err(failure.advising("Nothing was cancelled. Tell the user.").into()),
            _ => Err(ToolError::unknown(format!(
                "It is not known whether this was cancelled. {} Tell the user, and read the booking again later.",
                failure.what
            ))),
        }
    }
}

/// Names the owner without telling Duffel who they are.
pub(super) fn mark(caller: &Caller) -> String {
    ids::content_hash(json!([caller.tenant, caller.user]).to_string())
}

/// Whether it is certain that the request changed nothing.
fn is_refusal(failure: &Failure) -> bool {
    let follows_another = failure.has_code(&["order_creation_already_attempted", "booking_already_attempted"]);
    let is_unavailable = failure.status == Some(503) && !failure.codes.is_empty();
    !failure.was_sent || is_unavailable || (matches!(failure.status, Some(400..500)) && !follows_another)
}

fn refused(failure: Failure) -> ToolError {
    let advice = if failure.has_code(&["insufficient_balance"]) {
        "Do not retry: the operator must add money to the Duffel balance."
    } else if failure.has_code(&["price_changed", "payment_amount_does_not_match_order_amount"]) {
        "Read the offer again, and ask the user about its new price."
    } else if failure.has_code(&["offer_request_already_booked"]) {
        "An offer from the same search is booked already: see list_bookings before you search again."
    } else if is_gone(&failure) {
        "Search again."
    } else {
        return ToolError::new(format!("Nothing was booked. {}", ToolError::from(failure)));
    };
    ToolError::new(format!("Nothing was booked. {} {advice}", failure.what))
}
