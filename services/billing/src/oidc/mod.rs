//! OpenID Connect: bearer tokens, and browser login by authorization code.

mod claims;
mod code_flow;
mod provider;

use crate::arrivals::Arrival;
use caravan_chassis::env_var;
use caravan_chassis::grpc::status::unauthenticated;
use caravan_project::identity::OidcSettings;
use claims::Claims;
use jsonwebtoken::errors::{Error, ErrorKind};
use jsonwebtoken::{Validation, decode, decode_header};
use provider::Provider;
use std::sync::Arc;
use tonic::Status;

/// How far the provider's clock may be ahead of ours.
const CLOCK_SKEW_SECONDS: u64 = 60;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("set {0}, which `client_secret_env` under [oidc] in caravan.toml names")]
    NoSecret(String),
    #[error("[oidc] in caravan.toml needs `client_id` for browser login, `audience` for bearer tokens, or both")]
    NoUse,
    #[error("cannot make a client for the identity provider")]
    Client(#[from] reqwest::Error),
}

pub struct Oidc {
    settings: OidcSettings,
    client_secret: Option<String>,
    provider: Arc<Provider>,
}

impl Oidc {
    /// Asks the provider nothing yet, so keys work while it is away.
    pub fn new(settings: &OidcSettings) -> Result<Self, SetupError> {
        settings.client_id.as_ref().or(settings.audience.as_ref()).ok_or(SetupError::NoUse)?;
        let secret = |variable: &String| env_var(variable).ok_or_else(|| SetupError::NoSecret(variable.clone()));
        caravan_chassis::jwt::install();
        Ok(Self {
            client_secret: settings.client_secret_env.as_ref().map(secret).transpose()?,
            provider: Provider::new(&settings.issuer)?,
            settings: settings.clone(),
        })
    }

    /// What a bearer token must name, if any is accepted.
    pub fn issuer_and_audience(&self) -> Option<(String, String)> {
        Some((self.settings.issuer.clone(), self.settings.audience.clone()?))
    }

    /// Who a bearer token stands for, and its expiry in Unix milliseconds.
    pub async fn bearer(&self, token: &str) -> Result<(Arrival, i64), Status> {
        let audience = self.settings.audience.as_ref();
        let audience = audience.ok_or_else(|| unauthenticated("no JWT is accepted: [oidc] has no `audience`"))?;
        let claims = self.verify(token, audience).await?;
        Ok((claims.arrival(&self.settings)?, claims.expires_at_ms()))
    }

    async fn verify(&self, token: &str, audience: &str) -> Result<Claims, Status> {
        let header = decode_header(token).map_err(refusal)?;
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        rules.set_issuer(&[&self.settings.issuer]);
        rules.set_audience(&[audience]);
        rules.validate_nbf = true;
        // The leeway is for `nbf` alone: a token ends when it says.
        rules.leeway = CLOCK_SKEW_SECONDS;
        rules.reject_tokens_expiring_in_less_than = CLOCK_SKEW_SECONDS + 1;

        let published = self.provider.published(|known| known.keys_named(&header.kid).next().is_some()).await?;
        for key in published.keys_named(&header.kid) {
            match decode(token, key, &rules) {
                Ok(verified) => return Ok(verified.claims),
                Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm) => {}
                Err(error) => return Err(refusal(error)),
            }
        }
        Err(unauthenticated("the token is not signed by a key of the identity provider"))
    }
}

fn refusal(error: Error) -> Status {
    unauthenticated(match error.kind() {
        ErrorKind::ExpiredSignature => "the token has expired".to_owned(),
        ErrorKind::ImmatureSignature => "the token is not valid yet".to_owned(),
        ErrorKind::InvalidIssuer => "the token is from another issuer".to_owned(),
        ErrorKind::InvalidAudience => "the token is for another audience".to_owned(),
        ErrorKind::MissingRequiredClaim(claim) => format!("the token has no usable `{claim}`"),
        _ => "the token is not a signed JWT that can be read".to_owned(),
    })
}
