//! From a client's registration to its tokens, and from tokens to new ones.

use super::discovery::Discovered;
use super::web::Web;
use super::{Challenge, Error, Resource};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use caravan_chassis::{ids, now_ms, prefix};
use caravan_proto::oauth::{CALLBACK_PATH, CLIENT_PATH, client_metadata};
use reqwest::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeSet;

const ATTEMPT_MS: i64 = 15 * 60 * 1000;
/// A token is replaced this long before it expires, or halfway through a shorter life.
const MARGIN_MS: i64 = 60_000;
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
const NONE: &str = "none";

/// Caravan as one authorization server knows it. Its credentials go to no other.
#[derive(Clone, Deserialize, Serialize)]
struct Client {
    issuer: String,
    token_endpoint: String,
    revocation_endpoint: Option<String>,
    resource: String,
    redirect_uri: String,
    id: String,
    secret: Option<String>,
    method: String,
}

/// An authorization that a user has been sent off to give.
#[derive(Deserialize, Serialize)]
pub struct Attempt {
    pub state: String,
    verifier: String,
    client: Client,
    scopes: BTreeSet<String>,
    needs_issuer: bool,
    expires_at_ms: i64,
}

#[derive(Deserialize, Serialize)]
pub struct Tokens {
    pub access: String,
    refresh: Option<String>,
    stale_at_ms: Option<i64>,
    client: Client,
    scopes: BTreeSet<String>,
}

impl Resource {
    /// The attempt, and the address to send the user to. New scopes are asked for together with those of `held`.
    pub async fn begin(
        &self,
        public_url: &str,
        challenge: &Challenge,
        (held, earlier): (Option<&Tokens>, Option<Attempt>),
    ) -> Result<(Attempt, String), Error> {
        let found = self.discover(challenge).await?;
        let (authority, mut url) = (&found.authority, found.web.parse(&found.authority.authorization_endpoint)?);
        // A registration is not kept for longer, as an authorization server may forget it and has no way to say so.
        let earlier = earlier.filter(|it| it.client.issuer == authority.issuer);
        let (client, expires_at_ms) = match earlier.filter(|it| it.expires_at_ms - now_ms() > ATTEMPT_MS / 2) {
            Some(earlier) => (earlier.client, earlier.expires_at_ms),
            None => (self.client(&found, public_url).await?, now_ms() + ATTEMPT_MS),
        };
        let named = [&self.settings.scopes, &challenge.scope].into_iter().flatten();
        let mut scopes: BTreeSet<_> = named.flat_map(|scopes| scopes.split_whitespace()).map(str::to_owned).collect();
        if scopes.is_empty() {
            scopes.extend(found.scopes.iter().cloned());
        }
        scopes.extend(held.iter().filter(|it| it.client.issuer == authority.issuer).flat_map(|it| it.scopes.clone()));
        // Alone, it would replace the default scopes.
        if !scopes.is_empty() {
            scopes.extend(authority.scopes_supported.iter().flatten().filter(|it| *it == "offline_access").cloned());
        }
        let (state, verifier) = (ids::new_secret("state"), ids::new_secret("pkce"));
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &client.id),
                ("redirect_uri", &client.redirect_uri),
                ("resource", &client.resource),
                ("state", &state),
                ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(ids::sha256(&verifier))),
                ("code_challenge_method", "S256"),
            ])
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", Vec::from_iter(scopes.iter().cloned()).join(" "))));
        let needs_issuer = authority.authorization_response_iss_parameter_supported == Some(true);
        Ok((Attempt { state, verifier, client, scopes, needs_issuer, expires_at_ms }, url.into()))
    }

    /// Caravan's own metadata document comes last: only the operator knows whether strangers can reach it.
    async fn client(&self, found: &Discovered, public_url: &str) -> Result<Client, Error> {
        let (settings, authority) = (&self.settings, &found.authority);
        let redirect_uri = settings.redirect_uri.clone().unwrap_or_else(|| format!("{public_url}{CALLBACK_PATH}"));
        let offers = |method: &str| {
            let methods = authority.token_endpoint_auth_methods_supported.as_ref();
            methods.map_or(method == BASIC, |methods| methods.iter().any(|offered| offered == method))
        };
        let with_secret = if offers(POST) && !offers(BASIC) { POST } else { BASIC };
        let takes_url = authority.client_id_metadata_document_supported == Some(true);
        let document = settings.client_metadata_url.clone().filter(|_| takes_url);
        let (id, secret, method) = match (settings.client_id.clone(), document, &authority.registration_endpoint) {
            (Some(id), ..) => (id, settings.client_secret.clone(), with_secret.to_owned()),
            (_, Some(url), _) => (url, None, NONE.to_owned()),
            (.., Some(endpoint)) => {
                let (mut metadata, asked) =
                    (client_metadata(&redirect_uri), if offers(NONE) { NONE } else { with_secret });
                metadata["token_endpoint_auth_method"] = asked.into();
                let (status, answer) = found.web.fetch(endpoint, |web, url| web.post(url).json(&metadata)).await?;
                let id = text(&answer, "client_id").ok_or_else(|| refusal("to register Caravan", status, &answer))?;
                let method = text(&answer, "token_endpoint_auth_method").unwrap_or_else(|| asked.to_owned());
                (id, text(&answer, "client_secret"), method)
            }
            _ if takes_url && public_url.starts_with("https://") => {
                (format!("{public_url}{CLIENT_PATH}"), None, NONE.to_owned())
            }
            _ => {
                return Err("its authorization server registers no clients, so its entry needs `oauth.clientId`".into());
            }
        };
        Ok(Client {
            issuer: authority.issuer.clone(),
            token_endpoint: authority.token_endpoint.clone(),
            revocation_endpoint: authority.revocation_endpoint.clone(),
            resource: found.resource.clone(),
            redirect_uri,
            id,
            secret,
            method,
        })
    }

    pub async fn finish(&self, attempt: Attempt, code: &str, issuer: Option<&str>) -> Result<Tokens, Error> {
        let Attempt { client, verifier, scopes, .. } = &attempt;
        if now_ms() > attempt.expires_at_ms {
            return Err("the authorization took too long, so begin again".into());
        }
        if issuer.map_or(attempt.needs_issuer, |issuer| issuer != client.issuer) {
            return Err("the answer does not come from the authorization server that was asked".into());
        }
        let proof = [("code", code), ("code_verifier", verifier), ("redirect_uri", &client.redirect_uri)];
        self.tokens(client, scopes, "authorization_code", &proof).await
    }

    pub async fn refresh(&self, old: &Tokens) -> Result<Tokens, Error> {
        let refresh = old.refresh.as_deref().ok_or_else(|| Error::Rejected("the token has expired".to_owned()))?;
        let new = self.tokens(&old.client, &old.scopes, "refresh_token", &[("refresh_token", refresh)]).await?;
        Ok(Tokens { refresh: new.refresh.clone().or_else(|| old.refresh.clone()), ..new })
    }

    pub async fn revoke(&self, tokens: &Tokens) -> Result<(), Error> {
        let Some(endpoint) = &tokens.client.revocation_endpoint else { return Ok(()) };
        let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
        let (status, answer) = self.post(&tokens.client, endpoint, &[("token", token)]).await?;
        if status.is_success() { Ok(()) } else { Err(refusal("to revoke a token", status, &answer)) }
    }

    async fn tokens(
        &self,
        client: &Client,
        scopes: &BTreeSet<String>,
        grant: &str,
        proof: &[(&str, &str)],
    ) -> Result<Tokens, Error> {
        let fields = [&[("grant_type", grant), ("resource", &client.resource)], proof].concat();
        let (status, answer) = self.post(client, &client.token_endpoint, &fields).await?;
        let is_bearer = answer["token_type"].as_str().is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        let access =
            text(&answer, "access_token").filter(|it| is_bearer && it.bytes().all(|byte| byte.is_ascii_graphic()));
        let access = access.ok_or_else(|| refusal("a token", status, &answer))?;
        let seconds = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let life_ms = seconds.filter(|seconds| *seconds > 0.0).map(|seconds| (seconds * 1000.0) as i64);
        let stale_at_ms = life_ms.map(|life_ms| now_ms().saturating_add(life_ms - MARGIN_MS.min(life_ms / 2)));
        let refresh = text(&answer, "refresh_token");
        Ok(Tokens { access, refresh, stale_at_ms, client: client.clone(), scopes: scopes.clone() })
    }

    async fn post(
        &self,
        client: &Client,
        endpoint: &str,
        fields: &[(&str, &str)],
    ) -> Result<(StatusCode, Value), Error> {
        // The entry's secret may have been replaced since.
        let is_the_entrys = self.settings.client_id.as_ref() == Some(&client.id);
        let secret = if is_the_entrys { self.settings.client_secret.as_deref() } else { client.secret.as_deref() };
        let basic = secret.filter(|_| client.method == BASIC);
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .extend_pairs(basic.is_none().then_some(("client_id", &client.id)))
            .extend_pairs(secret.filter(|_| client.method == POST).map(|secret| ("client_secret", secret)))
            .finish();
        let escaped = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let build = |web: &reqwest::Client, url| {
            let request = web.post(url).header("content-type", "application/x-www-form-urlencoded").body(body);
            match basic {
                Some(secret) => request.basic_auth(escaped(&client.id), Some(escaped(secret))),
                None => request,
            }
        };
        Web::around(&self.url).await?.fetch(endpoint, build).await
    }
}

impl Tokens {
    /// Without a refresh token, only the server can say that the access token is no longer good.
    pub fn should_refresh(&self) -> bool {
        self.refresh.is_some() && self.stale_at_ms.is_some_and(|stale_at_ms| now_ms() >= stale_at_ms)
    }
}

fn text(answer: &Value, field: &str) -> Option<String> {
    answer[field].as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Quotes the error's code alone, as its description may repeat a credential.
fn refusal(what: &str, status: StatusCode, answer: &Value) -> Error {
    let code =
        answer["error"].as_str().filter(|code| code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'));
    let cause = code.map_or_else(|| format!("HTTP {}", status.as_u16()), |code| prefix(code, 40).to_owned());
    let text = format!("its authorization server refused {what} ({cause})");
    let is_passing = status.is_server_error()
        || code.is_some_and(|code| ["temporarily_unavailable", "server_error", "slow_down"].contains(&code))
        || status == StatusCode::TOO_MANY_REQUESTS;
    if code.is_some() && !is_passing { Error::Rejected(text) } else { Error::Failed(text) }
}
