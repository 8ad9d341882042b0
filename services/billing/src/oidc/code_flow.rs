//! Browser login: the authorization code flow with PKCE.
//!
//! An attempt is one secret, kept in the browser's cookie. The state, the nonce and the verifier are hashes of it, so a
//! stranger who begins logins stores nothing here, and any replica can finish one.

use super::Oidc;
use super::provider::{Discovery, ProviderError, ask};
use crate::arrivals::Arrival;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use caravan_chassis::error_chain;
use caravan_chassis::grpc::status::{not_found, unauthenticated, unavailable};
use caravan_chassis::ids::{new_secret, sha256};
use caravan_proto::billing::{BeginLoginResponse, FinishLoginRequest};
use constant_time_eq::constant_time_eq;
use form_urlencoded::{Serializer, byte_serialize};
use reqwest::{RequestBuilder, Url};
use serde::Deserialize;
use tonic::Status;

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

impl Oidc {
    pub async fn begin_login(&self, redirect_uri: &str) -> Result<BeginLoginResponse, Status> {
        let (client_id, published) = (self.client_id()?, self.provider.published(|_| true).await?);
        let endpoint = published.endpoints.authorization_endpoint.as_ref().ok_or_else(no_code_flow)?;
        let attempt = new_secret("attempt");
        let scopes = ["openid", "profile", "email"].into_iter().chain(self.settings.scopes.iter().map(String::as_str));
        let query = [
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", redirect_uri),
            ("scope", &Vec::from_iter(scopes).join(" ")),
            ("state", &derived("state", &attempt)),
            ("nonce", &derived("nonce", &attempt)),
            ("code_challenge", &URL_SAFE_NO_PAD.encode(sha256(derived("verifier", &attempt)))),
            ("code_challenge_method", "S256"),
        ];
        let url = Url::parse_with_params(endpoint, query).map_err(|_| no_code_flow())?;
        Ok(BeginLoginResponse { authorization_url: url.into(), attempt })
    }

    pub async fn finish_login(&self, login: &FinishLoginRequest) -> Result<Arrival, Status> {
        let client_id = self.client_id()?;
        let state = derived("state", &login.attempt);
        if login.attempt.is_empty() || !constant_time_eq(state.as_bytes(), login.state.as_bytes()) {
            return Err(unauthenticated("this is not the login that this browser began last: log in again"));
        }
        let published = self.provider.published(|_| true).await?;
        let tokens: Tokens = ask(self.token_request(&published.endpoints, login)?).await.map_err(failure)?;
        let mut claims = self.verify(&tokens.id_token, client_id).await?;
        let is_ours = claims.text("azp").is_none_or(|party| party == client_id);
        if !is_ours || claims.text("nonce") != Some(&derived("nonce", &login.attempt)) {
            return Err(unauthenticated("the identity provider's token belongs to another login"));
        }
        // Many providers keep the email address and the groups out of the ID token.
        if let Some(endpoint) = &published.endpoints.userinfo_endpoint {
            match ask(self.provider.http.get(endpoint).bearer_auth(&tokens.access_token)).await {
                Ok(userinfo) => claims.complete(userinfo),
                // Going on with half of the claims could put the user in another tenant.
                Err(error) if is_outage(&error) => return Err(failure(error)),
                Err(error) => tracing::warn!(error = error_chain(&error), "the provider gives no userinfo"),
            }
        }
        claims.arrival(&self.settings)
    }

    fn client_id(&self) -> Result<&str, Status> {
        self.settings.client_id.as_deref().ok_or_else(|| not_found("login: [oidc] has no `client_id`"))
    }

    fn token_request(&self, endpoints: &Discovery, login: &FinishLoginRequest) -> Result<RequestBuilder, Status> {
        let client_id = self.client_id()?;
        let mut request = self.provider.http.post(endpoints.token_endpoint.as_ref().ok_or_else(no_code_flow)?);
        let mut form = Serializer::new(String::new());
        form.append_pair("grant_type", "authorization_code")
            .append_pair("code", &login.code)
            .append_pair("redirect_uri", &login.redirect_uri)
            .append_pair("code_verifier", &derived("verifier", &login.attempt));
        let methods = endpoints.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        match &self.client_secret {
            Some(secret) if takes_basic => {
                let [user, password] =
                    [client_id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes())));
                request = request.basic_auth(user, Some(password));
            }
            secret => {
                form.append_pair("client_id", client_id).extend_pairs(secret.iter().map(|it| ("client_secret", it)));
            }
        }
        Ok(request.header("content-type", "application/x-www-form-urlencoded").body(form.finish()))
    }
}

fn derived(purpose: &str, attempt: &str) -> String {
    URL_SAFE_NO_PAD.encode(sha256(format!("{purpose} {attempt}")))
}

fn no_code_flow() -> Status {
    unavailable("the identity provider offers no login by authorization code")
}

fn is_outage(error: &ProviderError) -> bool {
    match error {
        ProviderError::Unreachable(_) => true,
        ProviderError::Refused(status, _) => status.is_server_error() || status.as_u16() == 429,
        ProviderError::Unusable(_) => false,
    }
}

fn failure(error: ProviderError) -> Status {
    tracing::warn!(error = error_chain(&error), "a login failed at the identity provider");
    match is_outage(&error) {
        true => unavailable("the identity provider cannot be reached: log in again"),
        false => unauthenticated(format!("the identity provider did not confirm the login: {error}")),
    }
}
