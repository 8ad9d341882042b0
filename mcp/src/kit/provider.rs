//! Calls an upstream JSON API, and turns each way that it can fail into advice for the model.
//!
//! No message holds a key or a URL, since some providers take the key in the query.

use std::time::{Duration, SystemTime};

use caravan_chassis::{error_chain, http_client, prefix};
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;

use super::{Settings, ToolError};
use crate::ServeError;

/// A request that needs longer sets its own.
const TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_BYTES_MAX: usize = 16 * 1024 * 1024;
const REASON_BYTES_MAX: usize = 400;

/// A provider's own format for errors.
pub(crate) trait Refusal: DeserializeOwned {
    fn reason(self) -> String;
}

/// Holds a secret, so it has no `Debug`.
pub(crate) struct Provider {
    name: &'static str,
    key_variable: &'static str,
    key: Option<String>,
    read_reason: fn(&[u8]) -> Option<String>,
    client: Client,
}

impl Provider {
    pub(crate) fn new<R: Refusal>(
        name: &'static str,
        key_variable: &'static str,
        settings: &Settings,
    ) -> Result<Self, ServeError> {
        let client = http_client::builder().timeout(TIMEOUT).build().map_err(ServeError::Client)?;
        let read_reason = |body: &[u8]| serde_json::from_slice(body).ok().map(R::reason);
        Ok(Self { name, key_variable, key: settings.get(key_variable), read_reason, client })
    }

    pub(crate) fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    pub(crate) fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url).header(ACCEPT, "application/json")
    }

    /// Sends the request once. Whether to repeat it is the model's choice.
    pub(crate) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ToolError> {
        let mut response = request.send().await.map_err(|error| self.unreachable(error))?;
        let body = self.read(&mut response).await?;
        if !response.status().is_success() {
            return Err(self.refused(response.status(), response.headers(), &body));
        }
        serde_json::from_slice(&body).map_err(|error| {
            // The parser's own message quotes the reply.
            tracing::warn!(provider = self.name, line = error.line(), column = error.column(), "unreadable reply");
            self.unreadable()
        })
    }

    pub(crate) fn unreadable(&self) -> ToolError {
        ToolError::new(format!(
            "{} sent a reply that could not be read. Tell the user that it is unavailable.",
            self.name
        ))
    }

    async fn read(&self, response: &mut Response) -> Result<Vec<u8>, ToolError> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreachable(error))? {
            if body.len() + chunk.len() > REPLY_BYTES_MAX {
                return Err(self.unreadable());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    fn unreachable(&self, error: reqwest::Error) -> ToolError {
        let Self { name, key_variable, .. } = self;
        let error = error.without_url();
        tracing::warn!(provider = name, error = self.redact(&error_chain(&error)), "request failed");
        ToolError::new(if error.is_builder() {
            format!("No request could be made to {name}. Do not retry: the operator must check {key_variable}.")
        } else {
            let what = if error.is_timeout() { "did not answer in time" } else { "could not be reached" };
            format!("{name} {what}. Try once more, then tell the user that it is unavailable.")
        })
    }

    fn refused(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> ToolError {
        let Self { name, key_variable, .. } = self;
        let request_id = headers.get("x-request-id").and_then(|id| id.to_str().ok());
        tracing::warn!(provider = name, status = status.as_u16(), request_id, "request refused");
        let advice = match status.as_u16() {
            401 | 403 => format!("Do not retry: the operator must check {key_variable} and what its plan allows."),
            429 => match wait(headers) {
                Some(wait) => format!("Its rate limit resets in {} s; do not retry before then.", wait.as_secs()),
                None => "Its rate limit was reached; tell the user to try again later.".to_owned(),
            },
            400 | 422 => "Correct the input and try again.".to_owned(),
            503 | 504 => "Try once more, then tell the user that it is unavailable.".to_owned(),
            _ => "Do not retry; tell the user that it is unavailable.".to_owned(),
        };
        // Some refusals are plain text. A proxy's HTML page says nothing that the status does not.
        let plain = || str::from_utf8(body).ok().filter(|text| !text.contains(['<', '{'])).map(str::to_owned);
        // Redacted first, because the cut could leave half of a key behind.
        let reason = self.redact(&(self.read_reason)(body).or_else(plain).unwrap_or_default());
        let reason = prefix(reason.trim(), REASON_BYTES_MAX).trim_end_matches('.');
        let separator = if reason.is_empty() { "" } else { ": " };
        ToolError::new(format!("{name} answered {status}{separator}{reason}. {advice}"))
    }

    fn redact(&self, text: &str) -> String {
        self.key().map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))
    }
}

/// Either header may hold seconds or an HTTP date.
fn wait(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after").or(headers.get("ratelimit-reset"))?.to_str().ok()?;
    let until_date = || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}
