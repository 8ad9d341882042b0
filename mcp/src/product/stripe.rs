//! The one client for Stripe's API, and the objects that several tools read.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ServeError;
use crate::kit::{Failure, Provider, Refusal, Settings, Sight};

const KEY: &str = "PRODUCT_API_KEY";
const BASE_URL: &str = "https://api.stripe.com";
/// Without it, replies would take the shape of whichever version the account defaults to.
const VERSION: &str = "2026-12-16.endive";
const CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
/// The most that Stripe gives at once.
pub(super) const PAGE: &str = "100";
/// The key in a customer's metadata that names their user.
pub(super) const USER_LINK: &str = "caravan_user";

pub(super) struct Stripe {
    provider: Provider,
    base_url: String,
}

#[derive(Deserialize)]
pub(super) struct List<T> {
    pub data: Vec<T>,
    pub has_more: bool,
    /// Only a search has it.
    pub next_page: Option<String>,
}

/// A deleted one has only its id.
#[derive(Deserialize)]
pub(super) struct Customer {
    pub id: String,
    pub name: Option<String>,
    pub email: Option<String>,
    #[serde(default)]
    metadata: Value,
}

impl Customer {
    pub(super) fn is_of(&self, caller: &Sight) -> bool {
        caller.owns(self.email.as_deref(), self.metadata[USER_LINK].as_str())
    }
}

/// Stripe has no orders, so a charge stands for one. `C` is its customer: an id, unless it was expanded.
#[derive(Deserialize)]
pub(super) struct Charge<C> {
    pub id: String,
    pub customer: Option<C>,
    pub created: i64,
    pub description: Option<String>,
    pub currency: String,
    pub status: String,
    pub amount: i64,
    pub amount_captured: i64,
    pub amount_refunded: i64,
    pub captured: bool,
    pub disputed: bool,
    pub failure_message: Option<String>,
}

#[derive(Deserialize)]
struct Problem {
    error: Value,
}

impl Refusal for Problem {
    fn explain(self) -> (Vec<String>, String) {
        let text = |field: &str| self.error[field].as_str().map(str::to_owned);
        (text("type").into_iter().chain(text("code")).collect(), text("message").unwrap_or_default())
    }
}

impl Stripe {
    pub(super) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let key = settings.secret(KEY)?.filter(|key| !key.expose().starts_with("pk_"));
        let key = key.ok_or(ServeError::Setting(KEY, "set to a secret or restricted key of a Stripe account"))?;
        Ok(Self {
            provider: Provider::new::<Problem>("Stripe", KEY, Some(key))?,
            base_url: settings.base_url("PRODUCT_API_URL")?.unwrap_or_else(|| BASE_URL.to_owned()),
        })
    }

    /// Any key that does not say it is for tests may move real money.
    pub(super) fn is_live(&self) -> bool {
        self.provider.key().is_some_and(|key| !key.starts_with("sk_test_") && !key.starts_with("rk_test_"))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T, Failure> {
        self.provider.send(self.request(Method::GET, path).query(query)).await
    }

    /// `None` if Stripe has no such object.
    pub(super) async fn find<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Option<T>, Failure> {
        match self.get(path, query).await {
            Err(failure) if failure.has_code(&["resource_missing"]) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Stripe carries out one request for each `key`, and answers its repeats as it did the first.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        key: &str,
        form: &[(&str, &str)],
    ) -> Result<T, Failure> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = self.request(Method::POST, path).header("idempotency-key", key).timeout(CHANGE_TIMEOUT);
        self.provider.send(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body)).await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.provider.request(method, &format!("{}/v1/{path}", self.base_url));
        request.bearer_auth(self.provider.key().unwrap_or_default()).header("stripe-version", VERSION)
    }
}

/// The date of one of Stripe's times.
pub(super) fn date(seconds: i64, zone: &TimeZone) -> Date {
    zone.to_datetime(Timestamp::from_second(seconds).unwrap_or_default()).date()
}
