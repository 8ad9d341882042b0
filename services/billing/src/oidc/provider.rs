//! What the identity provider publishes: its endpoints and its keys, kept fresh with a bounded number of requests.

use caravan_chassis::grpc::status::unavailable;
use caravan_chassis::{error_chain, http_client, prefix};
use jsonwebtoken::DecodingKey;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use parking_lot::Mutex;
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tonic::Status;

/// However many tokens name an unknown key, the provider is asked no more often than this.
const MIN_INTERVAL: Duration = Duration::from_secs(5);
/// Past this, the keys are fetched again in the background, so that a withdrawn one stops working.
const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// How long an outage of the provider goes unnoticed by the holders of its tokens.
const USABLE_FOR: Duration = Duration::from_secs(60 * 60);
const TIMEOUT: Duration = Duration::from_secs(4);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    #[error(transparent)]
    Unreachable(#[from] reqwest::Error),
    /// With OAuth's error code, if there was one.
    #[error("it answered {0} {1}")]
    Refused(StatusCode, String),
    #[error("{0}")]
    Unusable(String),
}

pub struct Provider {
    pub http: Client,
    issuer: String,
    known: Mutex<Option<Arc<Published>>>,
    last_attempt: tokio::sync::Mutex<Option<Instant>>,
}

pub struct Published {
    pub endpoints: Discovery,
    keys: Vec<(Option<String>, DecodingKey)>,
    fetched_at: Instant,
}

#[derive(Deserialize)]
pub struct Discovery {
    issuer: String,
    jwks_uri: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub userinfo_endpoint: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Published {
    /// Every key, for a token that names none.
    pub fn keys_named<'a>(&'a self, id: &'a Option<String>) -> impl Iterator<Item = &'a DecodingKey> {
        self.keys.iter().filter(move |(key_id, _)| id.is_none() || key_id == id).map(|(_, key)| key)
    }
}

impl Provider {
    pub fn new(issuer: &str) -> reqwest::Result<Arc<Self>> {
        let builder = http_client::builder().timeout(TIMEOUT);
        let is_local = Url::parse(issuer).is_ok_and(|url| http_client::is_loopback(&url));
        let http = if is_local { builder.no_proxy() } else { builder }.build()?;
        Ok(Arc::new(Self {
            http,
            issuer: issuer.to_owned(),
            known: Mutex::default(),
            last_attempt: Default::default(),
        }))
    }

    /// Fetches anew first, if what is known is not what the caller `wants`.
    pub async fn published(self: &Arc<Self>, wants: impl Fn(&Published) -> bool) -> Result<Arc<Published>, Status> {
        let usable = || self.known.lock().clone().filter(|known| known.fetched_at.elapsed() < USABLE_FOR);
        if let Some(known) = usable().filter(|known| wants(known)) {
            if known.fetched_at.elapsed() > FRESH_FOR && self.last_attempt.try_lock().is_ok() {
                tokio::spawn(self.clone().refresh());
            }
            return Ok(known);
        }
        // A task of its own, so that a caller who leaves does not waste the attempt.
        let _ = tokio::spawn(self.clone().refresh()).await;
        usable().ok_or_else(|| unavailable("the identity provider cannot be used: the log says why"))
    }

    async fn refresh(self: Arc<Self>) {
        let mut last_attempt = self.last_attempt.lock().await;
        if last_attempt.is_some_and(|at| at.elapsed() < MIN_INTERVAL) {
            return;
        }
        match self.fetch().await {
            Ok(published) => *self.known.lock() = Some(Arc::new(published)),
            Err(error) => {
                tracing::warn!(issuer = self.issuer, error = error_chain(&error), "cannot read the provider's keys");
            }
        }
        *last_attempt = Some(Instant::now());
    }

    async fn fetch(&self) -> Result<Published, ProviderError> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let endpoints: Discovery = ask(self.http.get(url)).await?;
        if endpoints.issuer != self.issuer {
            return Err(ProviderError::Unusable(format!(
                "it calls itself `{}`: set `issuer` to that",
                endpoints.issuer
            )));
        }
        let optional = [&endpoints.authorization_endpoint, &endpoints.token_endpoint, &endpoints.userinfo_endpoint];
        let is_exposed = |url: &&String| !http_client::is_private_in_transit(url);
        if let Some(url) = optional.into_iter().flatten().chain([&endpoints.jwks_uri]).find(is_exposed) {
            return Err(ProviderError::Unusable(format!("its endpoint {url} is not https")));
        }
        let set: Value = ask(self.http.get(&endpoints.jwks_uri)).await?;
        // A key of a kind that is unknown here must not spoil the others.
        let keys = set["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        let keys = keys.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption));
        let keys = keys.filter_map(|key| Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?)));
        Ok(Published { keys: keys.collect(), endpoints, fetched_at: Instant::now() })
    }
}

/// An error never quotes the answer, which may hold a token.
pub async fn ask<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, ProviderError> {
    let (mut response, mut body) = (request.header("accept", "application/json").send().await?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(ProviderError::Unusable("its answer is over 1 MiB".to_owned()));
        }
    }
    if !response.status().is_success() {
        let answer = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let code = prefix(answer["error"].as_str().unwrap_or_default(), 64);
        return Err(ProviderError::Refused(response.status(), code.to_owned()));
    }
    let unreadable = |_| ProviderError::Unusable(format!("{} did not answer as OpenID Connect", response.url()));
    serde_json::from_slice(&body).map_err(unreadable)
}
