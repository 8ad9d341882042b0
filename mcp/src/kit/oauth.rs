//! Makes a server an OAuth resource server: it takes JWT access tokens that one issuer made for it.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use reqwest::{Method, Url};
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::access::Access;
use super::{Caller, Provider, Settings};
use crate::ServeError;

pub(super) const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// A new or withdrawn key is noticed within this time, and no token can make us ask more often.
const KEYS_LIFETIME: Duration = Duration::from_secs(60);
const CLOCK_SKEW_SECONDS: f64 = 30.0;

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
struct Header {
    alg: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    #[serde(default)]
    aud: Value,
    exp: f64,
    nbf: Option<f64>,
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
        let provider = Provider::new::<()>("The token issuer", "MCP_OAUTH_JWKS_URL", None)?;
        Ok(Some(Self { server, issuer, audience, metadata_url, keys_url, provider }))
    }

    /// The document of RFC 9728. `delegate` is left out, or every client would ask for it.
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
        let (signed, signature, header, claims) = split(token).ok_or("The token is not a JWT access token.")?;
        let request = self.provider.request(Method::GET, &self.keys_url);
        let set: KeySet =
            self.provider.cached(request, KEYS_LIFETIME).await.map_err(|_| "The issuer's keys could not be read.")?;
        if !set.keys.iter().any(|key| verify(key, &header.alg, signed.as_bytes(), &signature).is_some()) {
            return Err("The token is not signed by the issuer, with RS256 or ES256.");
        }
        if claims.iss != self.issuer || !words(&claims.aud).any(|audience| audience == self.audience) {
            return Err("The token was not issued for this server.");
        }
        let now = Timestamp::now().as_second() as f64;
        if now > claims.exp + CLOCK_SKEW_SECONDS || claims.nbf.is_some_and(|from| now < from - CLOCK_SKEW_SECONDS) {
            return Err("The token has expired, or is not valid yet.");
        }
        let has = |right| words(&claims.scope).chain(words(&claims.scp)).any(|scope| scope == self.scope(right));
        let (may_read, may_write, may_delegate) = (has("read"), has("write"), has("delegate"));
        Ok(Access { own: Some(Caller { tenant: claims.iss, user: claims.sub }), may_delegate, may_read, may_write })
    }

    fn scope(&self, right: &str) -> String {
        format!("{}:{right}", self.server)
    }
}

fn split(token: &str) -> Option<(&str, Vec<u8>, Header, Claims)> {
    fn part<T: DeserializeOwned>(text: &str) -> Option<T> {
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()
    }
    let (signed, signature) = token.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    Some((signed, URL_SAFE_NO_PAD.decode(signature).ok()?, part(header)?, part(claims)?))
}

/// The JWT crates bring a second crypto backend, and ring has both algorithms.
fn verify(key: &Value, algorithm: &str, message: &[u8], proof: &[u8]) -> Option<()> {
    let number = |name: &str| URL_SAFE_NO_PAD.decode(key[name].as_str()?).ok();
    match (algorithm, key["kty"].as_str()?) {
        _ if key["use"] == "enc" => None,
        ("RS256", "RSA") => RsaPublicKeyComponents { n: number("n")?, e: number("e")? }
            .verify(&signature::RSA_PKCS1_2048_8192_SHA256, message, proof)
            .ok(),
        ("ES256", "EC") => {
            let uncompressed = [vec![4], number("x")?, number("y")?].concat();
            UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_FIXED, uncompressed).verify(message, proof).ok()
        }
        _ => None,
    }
}

/// A claim may be a list, or a string of words.
fn words(claim: &Value) -> impl Iterator<Item = &str> {
    let listed = claim.as_array().into_iter().flatten().filter_map(Value::as_str);
    claim.as_str().into_iter().flat_map(str::split_whitespace).chain(listed)
}
