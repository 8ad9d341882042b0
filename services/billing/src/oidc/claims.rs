//! From a verified token's claims to a user, a tenant and a role.

use crate::arrivals::Arrival;
use crate::users::OIDC_PREFIX;
use caravan_chassis::grpc::status::unauthenticated;
use caravan_chassis::ids::content_hash;
use caravan_project::identity::{ClaimRule, OidcSettings, TenantSource};
use caravan_proto::common::Role;
use serde::Deserialize;
use serde_json::{Map, Value};
use tonic::Status;

#[derive(Deserialize)]
pub struct Claims(Map<String, Value>);

impl Claims {
    /// A name with dots is a claim of that name, or else a path into nested claims.
    fn get(&self, name: &str) -> Option<&Value> {
        // Many providers let anybody type any address.
        if name == "email" && !self.0.get("email_verified").is_some_and(|flag| flag == true || flag == "true") {
            return None;
        }
        self.0.get(name).or_else(|| {
            let mut path = name.split('.');
            let outer = self.0.get(path.next()?)?;
            path.try_fold(outer, |outer, part| outer.get(part))
        })
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn expires_at_ms(&self) -> i64 {
        (self.get("exp").and_then(Value::as_f64).unwrap_or_default() * 1000.0) as i64
    }

    /// Adds what the userinfo endpoint says, if it is about the same person. Signed claims stand.
    pub fn complete(&mut self, mut userinfo: Self) {
        if userinfo.text("sub") == self.text("sub") {
            userinfo.0.append(&mut self.0);
            *self = userinfo;
        }
    }

    pub fn arrival(&self, settings: &OidcSettings) -> Result<Arrival, Status> {
        Ok(Arrival {
            // A subject is unique only within its issuer, and the operator may change providers.
            source: format!("{OIDC_PREFIX}{}", &content_hash(&settings.issuer)[..8]),
            subject: self.text("sub").ok_or_else(|| unauthenticated("the token has no usable `sub`"))?.to_owned(),
            display_name: self.text("name").or(self.text("preferred_username")).unwrap_or_default().to_owned(),
            email: self.text("email").unwrap_or_default().to_owned(),
            placement: settings.rules.iter().find_map(|rule| self.placement(rule)),
        })
    }

    fn placement(&self, rule: &ClaimRule) -> Option<(String, Role)> {
        let holds = |(name, wanted): (&String, &Value)| match self.get(name) {
            Some(Value::Array(values)) => values.contains(wanted),
            value => value == Some(wanted),
        };
        let tenant_id = match &rule.tenant {
            TenantSource::Id(id) => id,
            TenantSource::Claim(name) => self.text(name)?,
        };
        rule.when.iter().all(holds).then(|| (tenant_id.to_owned(), rule.role))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn claims(value: Value) -> Claims {
        serde_json::from_value(value).unwrap()
    }

    fn placed(given: Value) -> Option<(String, Role)> {
        let settings = json!({"issuer": "https://id.example", "rules": [
            {"when": {"email": "boss@example.com"}, "tenant": "default", "role": "admin"},
            {"when": {"access.roles": "ops", "https://example.com/paid": true}, "tenant": "acme", "role": "staff"},
            {"tenant_claim": "org"},
        ]});
        let mut given = claims(given);
        given.0.insert("sub".to_owned(), json!("1"));
        given.arrival(&serde_json::from_value(settings).unwrap()).unwrap().placement
    }

    #[test]
    fn an_address_counts_only_once_it_is_verified() {
        for flag in [json!(null), json!(false), json!("false")] {
            assert_eq!(placed(json!({"email": "boss@example.com", "email_verified": flag})), None);
        }
        let verified = json!({"email": "boss@example.com", "email_verified": true});
        assert_eq!(placed(verified), Some(("default".to_owned(), Role::Admin)));
    }

    #[test]
    fn the_first_rule_whose_every_claim_matches_decides() {
        let ops = |paid| json!({"access": {"roles": ["dev", "ops"]}, "https://example.com/paid": paid, "org": "own"});
        assert_eq!(placed(ops(true)), Some(("acme".to_owned(), Role::Staff)));
        assert_eq!(placed(ops(false)), Some(("own".to_owned(), Role::User)));
        assert_eq!(placed(json!({"role": "admin", "tenant": "default", "org": ["acme"]})), None);
    }

    #[test]
    fn userinfo_adds_to_the_same_persons_claims_and_changes_none() {
        let mut signed = claims(json!({"sub": "1", "org": "acme"}));
        signed.complete(claims(json!({"sub": "2", "email": "x"})));
        signed.complete(claims(json!({"sub": "1", "org": "other", "name": "Ann"})));
        assert_eq!(json!(signed.0), json!({"sub": "1", "org": "acme", "name": "Ann"}));
    }
}
