//! Makes a server an OAuth resource server: it takes JWT access tokens that one issuer made for it.

use std::time::Duration;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{DecodingKey, Validation, decode, decode_header};
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{Access, Role};
use super::{Caller, Provider, Settings};
use crate::ServeError;

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// A new or withdrawn key is noticed within this time, and no token can make us ask more often.
const KEYS_LIFETIME: Duration = Duration::from_secs(60);
const CLOCK_SKEW_SECONDS: u64 = 30;

pub(super) struct OAuth {
    server: &'static str,
    issuer: String,
    /// This server's public address.
    audience: String,
    metadata_url: String,
    keys_url: String,
    provider: Provider,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    #[serde(default)]
    scope: Value,
    /// Where Okta and Entra put the scopes.
    #[serde(default)]
    scp: Value,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl OAuth {
    pub(super) fn new(server: &'static str, settings: &Settings) -> Result<Option<Self>, ServeError> {
        let [issuer, audience, keys_url] =
            ["MCP_OAUTH_ISSUER", "MCP_OAUTH_AUDIENCE", "MCP_OAUTH_JWKS_URL"].map(|name| settings.url(name));
        let (issuer, audience, keys_url) = match (issuer?, audience?, keys_url?) {
            (None, None, None) => return Ok(None),
            (Some(issuer), Some(audience), Some(keys_url)) => (issuer, audience, keys_url),
            _ => return Err(ServeError::Setting("MCP_OAUTH_ISSUER, _AUDIENCE and _JWKS_URL", "set together")),
        };
        let url = Url::parse(&audience).map_err(|_| ServeError::Setting("MCP_OAUTH_AUDIENCE", "an address"))?;
        let origin = url.origin().ascii_serialization();
        let metadata_url = format!("{origin}{METADATA_PATH}{}", url.path().trim_end_matches('/'));
        caravan_chassis::jwt::install();
        let provider = Provider::new::<()>("The token issuer", "MCP_OAUTH_JWKS_URL", None)?;
        Ok(Some(Self { server, issuer, audience, metadata_url, keys_url, provider }))
    }

    /// The document of RFC 9728. `delegate` and `staff` are left out, or every client would ask for them.
    pub(super) fn metadata(&self) -> Value {
        json!({
            "resource": self.audience,
            "authorization_servers": [self.issuer],
            "scopes_supported": [self.scope("read"), self.scope("write")],
            "bearer_methods_supported": ["header"],
        })
    }

    /// The fields of `WWW-Authenticate` that tell a client which token to get, and where.
    pub(super) fn challenge(&self, is_change: bool) -> String {
        let write = if is_change { format!(" {}", self.scope("write")) } else { String::new() };
        format!("scope=\"{}{write}\", resource_metadata=\"{}\"", self.scope("read"), self.metadata_url)
    }

    /// The error says why the token is refused.
    pub(super) async fn access(&self, token: &str) -> Result<Access, &'static str> {
        let claims = self.verify(token).await?;
        let has = |right| words(&claims.scope).chain(words(&claims.scp)).any(|scope| scope == self.scope(right));
        let (may_read, may_write, may_delegate) = (has("read"), has("write"), has("delegate"));
        let role = if has("staff") { Role::Staff } else { Role::User };
        let own = Caller { tenant: claims.iss, user: claims.sub, role, is_direct: true };
        Ok(Access { own: Some(own), may_delegate, may_read, may_write })
    }

    async fn verify(&self, token: &str) -> Result<Claims, &'static str> {
        let mut rules = Validation::new(decode_header(token).map_err(|_| "The token is not a JWT access token.")?.alg);
        rules.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        rules.set_issuer(&[&self.issuer]);
        rules.set_audience(&[&self.audience]);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);
        let request = self.provider.request(Method::GET, &self.keys_url);
        let set: KeySet =
            self.provider.cached(request, KEYS_LIFETIME).await.map_err(|_| "The issuer's keys could not be read.")?;
        let keys = set.keys.iter().filter_map(|key| Jwk::deserialize(key).ok());
        let keys = keys.filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption));
        for key in keys.filter_map(|key| DecodingKey::from_jwk(&key).ok()) {
            match decode(token, &key, &rules).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(verified.claims),
                Err(ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm) => {}
                Err(ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature) => {
                    return Err("The token is out of date.");
                }
                Err(_) => return Err("The token was not issued for this server."),
            }
        }
        Err("The token is not signed by the issuer.")
    }

    fn scope(&self, right: &str) -> String {
        format!("{}:{right}", self.server)
    }
}

/// A claim may be a list, or a string of words.
fn words(claim: &Value) -> impl Iterator<Item = &str> {
    let listed = claim.as_array().into_iter().flatten().filter_map(Value::as_str);
    claim.as_str().into_iter().flat_map(str::split_whitespace).chain(listed)
}
