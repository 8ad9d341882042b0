//! Calls an upstream API, and turns each way that it can fail into advice for the model.
//!
//! No message holds a key or a URL, since some providers take the key in the query.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use caravan_chassis::{error_chain, http_client, ids, prefix};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, Method, Request, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::cache::Cache;
use super::{Secret, ToolError};
use crate::ServeError;

/// A request that needs longer sets its own.
const TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: usize = 16 << 20;
const REASON_BYTES_MAX: usize = 400;
/// A mistaken header must not silence a provider for good.
const PAUSE_MAX: Duration = Duration::from_secs(3600);

/// A provider's own format for errors.
pub(crate) trait Refusal: DeserializeOwned {
    /// Its codes, and its reason in words.
    fn explain(self) -> (Vec<String>, String);
}

/// For a provider that has no such format.
impl Refusal for () {
    fn explain(self) -> (Vec<String>, String) {
        Default::default()
    }
}

/// Why a request gave nothing. Most tools just pass its advice on, with `?`.
#[derive(Debug)]
pub(crate) struct Failure {
    /// `None` if no answer came.
    pub status: Option<u16>,
    pub codes: Vec<String>,
    /// False only if the provider cannot have received it.
    pub was_sent: bool,
    pub request_id: Option<String>,
    /// What happened, as a sentence.
    pub what: String,
    advice: String,
}

impl Failure {
    /// For a request that was never made.
    pub(crate) fn unsent(what: impl Into<String>, advice: impl Into<String>) -> Self {
        let (what, advice) = (what.into(), advice.into());
        Self { status: None, codes: Vec::new(), was_sent: false, request_id: None, what, advice }
    }

    pub(crate) fn has_code(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    pub(crate) fn advising(self, advice: &str) -> Self {
        Self { advice: advice.to_owned(), ..self }
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        Self::new(format!("{} {}", failure.what, failure.advice))
    }
}

type Explain = fn(&str) -> Option<(Vec<String>, String)>;

/// Holds a secret, so it has no `Debug`.
pub(crate) struct Provider {
    name: &'static str,
    /// What the operator should look at when the provider turns us away.
    setting: &'static str,
    key: Option<Secret>,
    explain: Explain,
    client: Client,
    cache: Mutex<Cache>,
    /// When each exhausted rate limit resets, by [`limit_of`].
    pauses: Mutex<HashMap<String, Instant>>,
}

impl Provider {
    pub(crate) fn new<R: Refusal>(
        name: &'static str,
        setting: &'static str,
        key: Option<Secret>,
    ) -> Result<Self, ServeError> {
        let client = http_client::builder().timeout(TIMEOUT).build().map_err(ServeError::Client)?;
        let explain = |body: &str| serde_json::from_str(body).ok().map(R::explain);
        Ok(Self { name, setting, key, explain, client, cache: Mutex::default(), pauses: Mutex::default() })
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.key.as_ref().map(Secret::expose)
    }

    pub(crate) fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).header(ACCEPT, "application/json")
    }

    /// Sends the request once. Whether to repeat it is the model's choice.
    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        self.parse(&self.fetch(self.build(request)?).await?)
    }

    /// Like [`Provider::send`], but the same request gets the same reply for `lifetime`. Failures are not kept.
    pub(crate) async fn cached<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        lifetime: Duration,
    ) -> Result<T, Failure> {
        self.cached_as("", request, lifetime, |body| self.parse(body)).await
    }

    /// The general form, for a reply that only the same `owner` may get again, or that is not JSON.
    pub(crate) async fn cached_as<T>(
        &self,
        owner: &str,
        request: RequestBuilder,
        lifetime: Duration,
        read: impl FnOnce(&str) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let request = self.build(request)?;
        let sent = request.body().and_then(|body| body.as_bytes()).unwrap_or_default();
        let key = ids::sha256([owner.as_bytes(), request.url().as_str().as_bytes(), sent].join(&0));
        let kept = self.cache.lock().get(&key);
        if let Some(body) = kept {
            return read(&body);
        }
        let body = self.fetch(request).await?;
        read(&body).inspect(|_| self.cache.lock().put(key, body.clone(), lifetime))
    }

    /// Empties the cache, when something shows that it is out of date.
    pub(crate) fn forget(&self) {
        *self.cache.lock() = Cache::default();
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, body: &str) -> Result<T, Failure> {
        serde_json::from_str(body).map_err(|error| {
            // The parser's own message quotes the reply.
            tracing::warn!(provider = self.name, line = error.line(), column = error.column(), "unreadable reply");
            self.unreadable()
        })
    }

    pub(crate) fn unreadable(&self) -> Failure {
        let what = format!("{} sent a reply that could not be read.", self.name);
        Failure { was_sent: true, ..Failure::unsent(what, "Tell the user that it is unavailable.") }
    }

    fn build(&self, request: RequestBuilder) -> Result<Request, Failure> {
        request.build().map_err(|error| self.unreachable(error))
    }

    async fn fetch(&self, request: Request) -> Result<Arc<str>, Failure> {
        let limit = limit_of(&request);
        let pause = self.pauses.lock().get(&limit).and_then(|until| until.checked_duration_since(Instant::now()));
        if let Some(pause) = pause {
            return Err(Failure::unsent(format!("{} is not taking more requests.", self.name), resets_in(pause)));
        }
        let mut response = self.client.execute(request).await.map_err(|error| self.unreachable(error))?;
        let (status, headers) = (response.status(), response.headers());
        let is_spent = status == 429 || headers.get("ratelimit-remaining").is_some_and(|left| left == "0");
        if let Some(pause) = wait(headers).filter(|_| is_spent) {
            self.pauses.lock().insert(limit, Instant::now() + pause);
        }
        let body = self.read(&mut response).await?;
        if status.is_success() { Ok(body.into()) } else { Err(self.refused(status, response.headers(), &body)) }
    }

    async fn read(&self, response: &mut Response) -> Result<String, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            if body.len() + chunk.len() > REPLY_BYTES_MAX {
                return Err(self.unreadable());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(self.redacted(String::from_utf8_lossy(&body).into_owned()))
    }

    fn unreachable(&self, error: reqwest::Error) -> Failure {
        let error = error.without_url();
        tracing::warn!(provider = self.name, error = self.redacted(error_chain(&error)), "request failed");
        let what = if error.is_timeout() { "did not answer in time" } else { "could not be reached" };
        let advice = "Try once more, then tell the user that it is unavailable.";
        let was_sent = !error.is_builder() && !error.is_connect();
        Failure { was_sent, ..Failure::unsent(format!("{} {what}.", self.name), advice) }
    }

    fn refused(&self, status: StatusCode, headers: &HeaderMap, body: &str) -> Failure {
        let Self { name, setting, .. } = self;
        let request_id = headers.get("x-request-id").and_then(|id| id.to_str().ok()).map(str::to_owned);
        tracing::warn!(provider = name, status = status.as_u16(), request_id, "request refused");
        let advice = match status.as_u16() {
            300..400 | 401 | 403 => format!("Do not retry: the operator must check {setting}."),
            429 => wait(headers).map_or_else(|| "Tell the user to try again later.".to_owned(), resets_in),
            400 | 404 | 422 => "Correct the input and try again.".to_owned(),
            503 | 504 => "Try once more, then tell the user that it is unavailable.".to_owned(),
            _ => "Do not retry; tell the user that it is unavailable.".to_owned(),
        };
        // Some refusals are plain text. A proxy's HTML page says nothing that the status does not.
        let plain = || (Vec::new(), if body.contains(['<', '{']) { String::new() } else { body.to_owned() });
        let (codes, reason) = (self.explain)(body).unwrap_or_else(plain);
        let reason = prefix(reason.trim(), REASON_BYTES_MAX).trim_end_matches('.');
        let separator = if reason.is_empty() { "" } else { ": " };
        let what = format!("{name} answered {status}{separator}{reason}.");
        Failure { status: Some(status.as_u16()), codes, was_sent: true, request_id, what, advice }
    }

    fn redacted(&self, mut text: String) -> String {
        if let Some(key) = &self.key {
            key.hide_in(&mut text);
        }
        text
    }
}

/// Providers count each kind of request apart: a spent search limit must not hold up a cancellation.
fn limit_of(request: &Request) -> String {
    let url = request.url();
    let collection = url.path_segments().into_iter().flatten().take(2);
    url.host_str().into_iter().chain(collection).collect::<Vec<_>>().join("/")
}

/// Either header may hold seconds or an HTTP date.
fn wait(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after").or(headers.get("ratelimit-reset"))?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    Some(value.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(PAUSE_MAX))
}

fn resets_in(pause: Duration) -> String {
    format!("Its rate limit resets in {:.0} s; do not retry before then.", pause.as_secs_f64().ceil())
}
