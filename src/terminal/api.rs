//! Requests to a gateway.

use anyhow::{Context, Result};
use caravan_chassis::http_client;
use caravan_chassis::problem::Problem;
use caravan_chassis::retry::backoff;
use caravan_chassis::tls::Tls;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::time::{Duration, Instant};
use std::{error::Error, fmt};

/// A stream has a comment at least every 15 seconds, so one this quiet is dead.
const READ_TIMEOUT: Duration = Duration::from_secs(35);
const MAX_PAGE_SIZE: usize = 200;
/// How long a request is tried again while the gateway is away.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub struct Api {
    http: Client,
    base: Url,
    key: String,
}

/// An answer with an error status.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    code: String,
    detail: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        write!(output, "{} ({})", self.detail, self.status)
    }
}

impl Error for Refusal {}

impl Api {
    pub fn new(url: &str, key: String) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.context("the address of Caravan must begin with http:// or https://")?;
        let builder = Tls::of_process()?.apply(http_client::builder().read_timeout(READ_TIMEOUT))?;
        // A proxy cannot reach this machine's loopback, and must not see its key.
        let is_local = http_client::is_loopback(&base);
        Ok(Self { http: if is_local { builder.no_proxy() } else { builder }.build()?, base, key })
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { http: self.http.clone(), base: self.base.clone(), key: key.to_owned() }
    }

    /// `path` follows `/v1`. Each part is escaped, as a user's name may hold any character.
    pub fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut parts) = url.path_segments_mut() {
            parts.pop_if_empty().push("v1").extend(path);
        }
        url
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.url(path)).bearer_auth(&self.key)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T> {
        read(send(self.request(Method::GET, path), PATIENCE).await?).await
    }

    /// Filters that are `None` are not sent.
    pub async fn fetch(&self, path: &[&str], filters: &[(&str, Option<&str>)]) -> Result<Response> {
        send(self.request(Method::GET, path).query(filters), PATIENCE).await
    }

    /// Only for what is safe to repeat.
    pub async fn post(&self, path: &[&str], body: &impl Serialize) -> Result<Value> {
        read(send(self.request(Method::POST, path).json(body), PATIENCE).await?).await
    }

    /// Sent only once, as a repeat would make a second one.
    pub async fn create(&self, path: &[&str], body: &impl Serialize) -> Result<Value> {
        read(send(self.request(Method::POST, path).json(body), Duration::ZERO).await?).await
    }

    pub async fn put(&self, path: &[&str], body: &impl Serialize) -> Result<Value> {
        read(send(self.request(Method::PUT, path).json(body), PATIENCE).await?).await
    }

    pub async fn delete(&self, path: &[&str]) -> Result<Value> {
        read(send(self.request(Method::DELETE, path), PATIENCE).await?).await
    }

    /// The first `limit` items of a paged list. Filters that are `None` are not sent.
    pub async fn list(&self, path: &[&str], filters: &[(&str, Option<&str>)], limit: u32) -> Result<Vec<Value>> {
        let (mut items, mut token, limit) = (Vec::new(), String::new(), limit as usize);
        loop {
            let size = MAX_PAGE_SIZE.min(limit - items.len());
            let request = self.request(Method::GET, path).query(filters).query(&[("page_size", size)]);
            let page: Page = read(send(request.query(&[("page_token", token)]), PATIENCE).await?).await?;
            items.extend(page.items);
            token = page.next_page_token;
            if token.is_empty() || items.len() >= limit {
                return Ok(items);
            }
        }
    }
}

#[derive(serde::Deserialize)]
struct Page {
    items: Vec<Value>,
    next_page_token: String,
}

/// Sends a request that is safe to repeat, until it is answered or `patience` has run out.
pub async fn send(request: RequestBuilder, patience: Duration) -> Result<Response> {
    let (started, mut failures) = (Instant::now(), 0);
    loop {
        let copy = request.try_clone().context("the key cannot be sent in a header")?;
        let (may_pass, error) = match copy.send().await {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => {
                let refusal = refusal(response).await;
                // A pause lasts until a person lifts it.
                (matches!(refusal.status.as_u16(), 502..=504) && refusal.code != "paused", refusal.into())
            }
            Err(error) => (true, anyhow::Error::from(error).context("cannot reach Caravan")),
        };
        if !may_pass || started.elapsed() > patience {
            return Err(error);
        }
        tokio::time::sleep(backoff(Duration::from_millis(100), Duration::from_secs(2), failures)).await;
        failures += 1;
    }
}

async fn refusal(response: Response) -> Refusal {
    let status = response.status();
    let foreign = |_| Problem::new(status, "", "the answer did not come from Caravan");
    let Problem { code, detail, .. } = response.json().await.unwrap_or_else(foreign);
    Refusal { status, code, detail }
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T> {
    response.json().await.context("the answer cannot be read")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_change_the_route() {
        let api = Api::new("https://example.test/caravan/", String::new()).unwrap();
        assert_eq!(api.url(&["runs", "../a?b"]).as_str(), "https://example.test/caravan/v1/runs/..%2Fa%3Fb");
    }
}
