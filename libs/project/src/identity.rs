//! `[users]` and `[oidc]` in `caravan.toml`: who may come in without a key, and on what terms.

use crate::settings::Usd;
use caravan_proto::common::Role;
use serde::{Deserialize, Deserializer, de};
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

/// The terms for whoever arrives by the identity provider or a public door. None of them can be "no limit".
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserSettings {
    /// The tenant that strangers join. Without one, sign-up is closed to newcomers.
    pub sign_up_tenant: Option<String>,
    pub monthly_budget_usd: Usd,
    pub runs_per_minute: NonZeroU32,
    pub runs_at_once: NonZeroU32,
    pub session_hours: NonZeroU32,
}

impl Default for UserSettings {
    fn default() -> Self {
        let positive = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            sign_up_tenant: None,
            monthly_budget_usd: Usd { nanos: 1_000_000_000 },
            runs_per_minute: positive(10),
            runs_at_once: positive(3),
            session_hours: positive(24),
        }
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcSettings {
    #[serde(deserialize_with = "issuer")]
    pub issuer: String,
    /// Without one, there is no browser login.
    pub client_id: Option<String>,
    /// The variable that holds the client's secret. Leave it out for a public client.
    pub client_secret_env: Option<String>,
    /// What a bearer token's `aud` must name. Without one, no bearer token is accepted.
    pub audience: Option<String>,
    /// Asked for at login, besides `openid`, `profile` and `email`.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The first that matches decides.
    #[serde(default)]
    pub rules: Vec<ClaimRule>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "WrittenRule")]
pub struct ClaimRule {
    /// Each claim must have this value, or be a list that holds it.
    pub when: BTreeMap<String, Value>,
    pub tenant: TenantSource,
    pub role: Role,
}

#[derive(Clone)]
pub enum TenantSource {
    Id(String),
    /// The claim that holds a tenant's id.
    Claim(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    #[serde(default)]
    when: BTreeMap<String, Value>,
    tenant: Option<String>,
    tenant_claim: Option<String>,
    role: Option<Role>,
}

impl TryFrom<WrittenRule> for ClaimRule {
    type Error = &'static str;

    fn try_from(WrittenRule { when, tenant, tenant_claim, role }: WrittenRule) -> Result<Self, Self::Error> {
        let role = role.unwrap_or(Role::User);
        let tenant = match (tenant, tenant_claim) {
            (Some(id), None) => TenantSource::Id(id),
            (None, Some(claim)) => TenantSource::Claim(claim),
            _ => return Err("a rule needs either `tenant` or `tenant_claim`"),
        };
        if when.values().any(|value| value.is_array() || value.is_object()) {
            return Err("each claim in `when` takes one value: write a rule for each, and quote a name that has dots");
        }
        if when.is_empty() && (role != Role::User || matches!(tenant, TenantSource::Id(_))) {
            return Err("this rule needs `when`. To let everybody in, set `sign_up_tenant` under [users]");
        }
        Ok(Self { when, tenant, role })
    }
}

fn issuer<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    let url = String::deserialize(input)?;
    let problem = || de::Error::custom("the issuer must be an https:// address, or http:// on this machine");
    caravan_chassis::http_client::is_private_in_transit(&url).then_some(url).ok_or_else(problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> Option<String> {
        toml::from_str::<OidcSettings>(text).err().map(|error| error.to_string())
    }

    #[test]
    fn a_rule_that_would_let_everybody_in_or_up_is_refused() {
        let rule = |text| refusal(&format!("issuer = 'https://id.example'\n[[rules]]\n{text}"));
        for text in ["tenant = 't'", "tenant = 't'\nrole = 'admin'", "tenant_claim = 'org'\nrole = 'staff'"] {
            assert!(rule(text).unwrap().contains("needs `when`"), "{text}");
        }
        assert!(rule("tenant = 't'\nwhen = { access.roles = 'ops' }").unwrap().contains("quote a name"));
        assert_eq!(rule("tenant_claim = 'org'"), None);
        assert_eq!(rule("tenant = 't'\nrole = 'admin'\nwhen = { groups = 'ops' }"), None);
    }

    #[test]
    fn keys_are_never_fetched_in_the_clear_from_another_machine() {
        for url in ["http://id.example", "http://localhost.example", "id.example"] {
            assert!(refusal(&format!("issuer = '{url}'")).is_some(), "{url}");
        }
        assert_eq!(refusal("issuer = 'http://127.0.0.1:9000'"), None);
    }

    #[test]
    fn an_arrival_cannot_be_given_no_limit() {
        assert!(toml::from_str::<UserSettings>("runs_per_minute = 0").is_err());
    }
}
