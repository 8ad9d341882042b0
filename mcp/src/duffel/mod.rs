//! The client of Duffel, which the `flights`, `hotels` and `trip` servers share.
//!
//! Live replies hold nulls where the SDKs promise values, so whatever we can do without is optional.

pub(crate) mod air;
mod cancel;
mod desk;
pub(crate) mod stays;

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) use self::cancel::{Cancel, Cancelled, Refund};
pub(crate) use self::desk::{Approved, Booking, Desk, Intent, Made, Metadata};
use crate::ServeError;
use crate::kit::{Caller, Failure, Provider, Refusal, Settings};

const KEY: &str = "DUFFEL_API_KEY";
const BASE_URL: &str = "https://api.duffel.com";
/// Searches are limited and may cost money, but their offers go stale quickly.
const SEARCH_LIFETIME: Duration = Duration::from_secs(60);
const SEARCH_TIMEOUT: Duration = Duration::from_secs(30);
/// Suppliers may take 120 s over a booking.
const BOOKING_TIMEOUT: Duration = Duration::from_secs(130);
const TEST_DATA: &str = "These are test data: the offers and prices are not real.";
const SEARCH_ONLY: &str = "Booking is off until the operator sets DUFFEL_LIVE_BOOKING=1.";

pub(crate) struct Duffel {
    provider: Provider,
    base_url: String,
    is_live_booking_on: bool,
    /// The role that approves what spends real money.
    live_approver: String,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
    meta: Option<Paging>,
}

#[derive(Deserialize)]
struct Paging {
    after: Option<String>,
}

#[derive(Deserialize)]
struct Problems {
    errors: Vec<Problem>,
}

#[derive(Deserialize)]
struct Problem {
    /// A string, or at times a number.
    #[serde(default)]
    code: Value,
    message: Option<String>,
    title: Option<String>,
}

impl Refusal for Problems {
    fn explain(self) -> (Vec<String>, String) {
        let codes = self.errors.iter().filter_map(|problem| problem.code.as_str()).map(str::to_owned).collect();
        let reasons: Vec<_> = self.errors.into_iter().filter_map(|problem| problem.message.or(problem.title)).collect();
        (codes, reasons.join("; "))
    }
}

impl Duffel {
    pub(crate) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let live_approver = settings.get("BOOKING_APPROVER").unwrap_or_else(|| "admin".to_owned());
        if !["user", "staff", "admin"].contains(&live_approver.as_str()) {
            return Err(ServeError::Setting("BOOKING_APPROVER", "user, staff or admin"));
        }
        Ok(Self {
            provider: Provider::new::<Problems>("Duffel", KEY, settings.secret(KEY)?)?,
            base_url: settings.base_url("DUFFEL_BASE_URL")?.unwrap_or_else(|| BASE_URL.to_owned()),
            is_live_booking_on: settings.is_on("DUFFEL_LIVE_BOOKING")?,
            live_approver,
        })
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.provider.key()
    }

    /// Any token that does not say it is for tests may spend real money.
    pub(crate) fn is_live(&self) -> bool {
        self.key().is_some_and(|key| !key.starts_with("duffel_test_"))
    }

    /// A live token pays from the operator's balance, and nothing here collects the fare from the traveller.
    pub(crate) fn may_book(&self) -> bool {
        self.key().is_some() && (self.is_live_booking_on || !self.is_live())
    }

    pub(crate) fn approver(&self) -> Option<&str> {
        self.is_live().then_some(&self.live_approver)
    }

    /// What the user should know about any offer from this account.
    pub(crate) fn caveat(&self) -> Option<&'static str> {
        if self.is_live() { (!self.may_book()).then_some(SEARCH_ONLY) } else { Some(TEST_DATA) }
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Failure> {
        let advice = "Do not retry. Tell the user that the operator must set it to an access token from duffel.com, \
            and help with the rest of the trip, using prices that you mark as estimates.";
        let key = self.key().ok_or_else(|| Failure::unsent(format!("{KEY} is not set."), advice))?;
        let request = self.provider.request(method, &format!("{}{path}", self.base_url));
        Ok(request.bearer_auth(key).header("duffel-version", "v2"))
    }

    fn posting(&self, path: &str, data: Value) -> Result<RequestBuilder, Failure> {
        Ok(self.request(Method::POST, path)?.json(&json!({"data": data})))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let reply = self.provider.send::<Envelope<T>>(request).await;
        if reply.as_ref().is_err_and(is_gone) {
            // The next search must not bring the same dead offer back.
            self.provider.forget();
        }
        Ok(reply.map_err(stays::explain_access)?.data)
    }

    /// Only one booking can come from a search, so callers never share one.
    async fn search<T: DeserializeOwned>(
        &self,
        caller: Option<&Caller>,
        request: RequestBuilder,
    ) -> Result<T, Failure> {
        let (owner, request) = (caller.map(desk::mark).unwrap_or_default(), request.timeout(SEARCH_TIMEOUT));
        let read = |body: &str| self.provider.parse::<Envelope<T>>(body);
        let reply = self.provider.cached_as(&owner, request, SEARCH_LIFETIME, read).await;
        Ok(reply.map_err(stays::explain_access)?.data)
    }

    /// One supplier's odd item must not hide the others, but a page of them must not pass for "nothing found".
    fn readable<T: DeserializeOwned>(&self, page: &[Value]) -> Result<Vec<T>, Failure> {
        let items: Vec<_> = page.iter().filter_map(|item| T::deserialize(item).ok()).collect();
        if items.len() < page.len() {
            tracing::warn!(skipped = page.len() - items.len(), "some of Duffel's offers could not be read");
        }
        if items.is_empty() && !page.is_empty() { Err(self.provider.unreadable()) } else { Ok(items) }
    }
}

/// Whether an offer or a rate has expired, has sold out, or never was.
pub(crate) fn is_gone(failure: &Failure) -> bool {
    failure.has_code(&[
        "not_found",
        "offer_expired",
        "offer_no_longer_available",
        "rate_unavailable",
        "result_no_longer_available",
    ])
}

/// Gives a dead offer its next step.
fn or_search_again(failure: Failure) -> Failure {
    if is_gone(&failure) { failure.advising("The offer has expired or is unknown. Search again.") } else { failure }
}
