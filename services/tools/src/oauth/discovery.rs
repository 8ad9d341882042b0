//! Finds a server's authorization server, by RFC 9728 and RFC 8414.

use super::web::Web;
use super::{Challenge, Error, Resource};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Authority {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    code_challenge_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

pub struct Discovered {
    /// The audience of the tokens, exactly as the server spells it.
    pub resource: String,
    pub scopes: Vec<String>,
    pub authority: Authority,
    pub web: Web,
}

impl Resource {
    pub async fn discover(&self, challenge: &Challenge) -> Result<Discovered, Error> {
        let web = Web::around(&self.url).await?;
        let (origin, path) = split(&self.url);
        let known = [path, ""].map(|path| format!("{origin}/.well-known/oauth-protected-resource{path}"));
        let places = challenge.metadata_url.clone().map_or(known.into(), |named| vec![named]);
        // A server of 2025-03-26 has no such document, and is its own authorization server.
        let own = || json!({"resource": format!("{origin}{path}"), "authorization_servers": [origin]});
        let about = first_document(&web, places).await?.unwrap_or_else(own);

        let resource = about["resource"].as_str().filter(|resource| self.is_within(resource));
        let resource = resource.ok_or("its OAuth metadata describes another server")?.to_owned();
        let wanted = self.settings.issuer.as_deref();
        let issuer = strings(&about["authorization_servers"]).find(|it| wanted.is_none_or(|wanted| wanted == it));
        let issuer = issuer.ok_or("its OAuth metadata names no authorization server that may be used")?;
        let authority = authority(&web, &issuer).await?;
        Ok(Discovered { resource, scopes: strings(&about["scopes_supported"]).collect(), authority, web })
    }

    /// Otherwise a server could have its users fetch tokens for another, and send them to itself.
    fn is_within(&self, resource: &str) -> bool {
        let Ok(resource) = Url::parse(resource) else { return false };
        let ((origin, path), (own_origin, own_path)) = (split(&resource), split(&self.url));
        origin == own_origin && format!("{own_path}/").starts_with(&format!("{path}/"))
    }
}

async fn authority(web: &Web, issuer: &str) -> Result<Authority, Error> {
    let url = web.parse(issuer)?;
    let (origin, path) = split(&url);
    let places = vec![
        format!("{origin}/.well-known/oauth-authorization-server{path}"),
        format!("{origin}/.well-known/openid-configuration{path}"),
        format!("{origin}{path}/.well-known/openid-configuration"),
    ];
    let document = first_document(web, places).await?.ok_or("it publishes no OAuth metadata")?;
    let authority =
        Authority::deserialize(document).map_err(|_| "its authorization server's metadata is incomplete")?;
    // Both spellings lead to the same document, and servers that parse the URL add the slash.
    if authority.issuer.trim_end_matches('/') != issuer.trim_end_matches('/') {
        return Err("its authorization server's metadata names another issuer".into());
    }
    if !authority.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
        return Err("its authorization server does not offer PKCE with S256".into());
    }
    Ok(authority)
}

async fn first_document(web: &Web, mut places: Vec<String>) -> Result<Option<Value>, Error> {
    places.dedup();
    for place in places {
        let (status, document) = web.fetch(&place, Client::get).await?;
        if status.is_success() && document.is_object() {
            return Ok(Some(document));
        }
    }
    Ok(None)
}

/// The origin, and the path with no slash at its end.
fn split(url: &Url) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

fn strings(list: &Value) -> impl Iterator<Item = String> {
    list.as_array().into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned()))
}
