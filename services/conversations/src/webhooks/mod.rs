//! Webhooks: where the operator wants them, and how they are signed, as in Standard Webhooks.

mod event;
pub(crate) mod sender;

pub(crate) use event::Event;

use base64::prelude::{BASE64_STANDARD, Engine};
use caravan_chassis::env_var;
use caravan_chassis::ids::content_hash;
use reqwest::Url;
use ring::hmac;

const MIN_SECRET_BYTES: usize = 24;

/// The default has no address. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Webhooks {
    addresses: Vec<Address>,
    keys: Vec<hmac::Key>,
    /// Empty for all.
    kinds: Vec<String>,
}

#[derive(Clone)]
struct Address {
    url: Url,
    hash: String,
}

/// None quotes a URL or a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum WebhookSettingError {
    #[error("CARAVAN_WEBHOOK_URL must be an http:// or https:// address, or several with commas between them")]
    Url,
    #[error(
        "CARAVAN_WEBHOOK_SECRET must be `whsec_` and {MIN_SECRET_BYTES} or more bytes in Base64. \
         `echo whsec_$(openssl rand -base64 32)` makes one"
    )]
    Secret,
    #[error("CARAVAN_WEBHOOK_EVENTS names `{0}`: choose from {kinds}", kinds = event::KINDS.join(", "))]
    Event(String),
}

impl Webhooks {
    pub fn of_process() -> Result<Self, WebhookSettingError> {
        let [urls, secrets, kinds] = ["CARAVAN_WEBHOOK_URL", "CARAVAN_WEBHOOK_SECRET", "CARAVAN_WEBHOOK_EVENTS"]
            .map(|name| env_var(name).unwrap_or_default());
        Self::new(&urls, &secrets, &kinds)
    }

    /// Each is a comma list.
    pub(crate) fn new(urls: &str, secrets: &str, kinds: &str) -> Result<Self, WebhookSettingError> {
        let address = |url| {
            let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            Some(Address { hash: content_hash(url.as_str()), url })
        };
        let key = |secret: &str| {
            let bytes = BASE64_STANDARD.decode(secret.strip_prefix("whsec_")?).ok()?;
            (bytes.len() >= MIN_SECRET_BYTES).then(|| hmac::Key::new(hmac::HMAC_SHA256, &bytes))
        };
        let addresses: Vec<_> = items(urls).map(address).collect::<Option<_>>().ok_or(WebhookSettingError::Url)?;
        let keys = items(secrets).map(key).collect::<Option<Vec<_>>>();
        let keys = keys.filter(|keys| !keys.is_empty() || addresses.is_empty()).ok_or(WebhookSettingError::Secret)?;
        match items(kinds).find(|kind| !event::KINDS.contains(kind)) {
            Some(unknown) => Err(WebhookSettingError::Event(unknown.to_owned())),
            None => Ok(Self { addresses, keys, kinds: items(kinds).map(str::to_owned).collect() }),
        }
    }

    pub(crate) fn address_hashes(&self) -> impl Iterator<Item = &str> {
        self.addresses.iter().map(|address| address.hash.as_str())
    }

    pub(crate) fn wants(&self, event: &Event) -> bool {
        self.kinds.is_empty() || self.kinds.iter().any(|kind| kind == event.kind)
    }

    /// One for each secret, so that a secret can be replaced with no gap.
    fn signatures(&self, id: &str, unix_seconds: i64, body: &str) -> String {
        let signed = format!("{id}.{unix_seconds}.{body}");
        let sign = |key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes())));
        Vec::from_iter(self.keys.iter().map(sign)).join(" ")
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_would_lose_or_expose_events_is_refused() {
        let (url, secret) = ("https://example.com/hook", format!("whsec_{}", "A".repeat(32)));
        let refusal = |urls, secrets, kinds| Webhooks::new(urls, secrets, kinds).err();
        assert_eq!(refusal("", "", ""), None);
        assert_eq!(refusal("https://example.com/a, http://crm/b,", &secret, "run.ended, notice"), None);
        assert_eq!(refusal("example.com/hook", &secret, ""), Some(WebhookSettingError::Url));
        for weak in ["", "whsec_AAAA", &secret[6..]] {
            assert_eq!(refusal(url, weak, ""), Some(WebhookSettingError::Secret));
        }
        assert_eq!(refusal(url, &secret, "run.end"), Some(WebhookSettingError::Event("run.end".to_owned())));
    }
}
