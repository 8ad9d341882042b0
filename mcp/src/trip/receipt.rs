//! Signed copies of what a provider said, which outlive its offers.
//!
//! A provider forgets an offer within the hour, a model must not be believed about one, and this server stores
//! nothing. So the copy travels in the conversation, and its signature lets any replica trust it a week later.

use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each guess at a signature costs a tool call.
const TAG_BYTES: usize = 8;

pub(super) struct Seal(hmac::Key);

impl Seal {
    /// Replicas already share the provider's key, so the signing key is derived from it.
    pub(super) fn new(provider_key: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, format!("caravan receipt {provider_key}").as_bytes()))
    }

    /// JSON with no field names and no double quotes, which a model copies more cheaply and surely than base64.
    pub(super) fn close(&self, content: &impl Serialize) -> String {
        let json = positional(serde_json::to_value(content).unwrap_or_default()).to_string();
        let text = json.replace('`', "\\u0060").replace('"', "`");
        format!("{text}{}", self.tag(&text))
    }

    pub(super) fn open<T: DeserializeOwned>(&self, receipt: &str) -> Option<T> {
        let (text, tag) = receipt.split_at_checked(receipt.len().checked_sub(1 + 2 * TAG_BYTES)?)?;
        let is_ours = constant_time_eq::constant_time_eq(tag.as_bytes(), self.tag(text).as_bytes());
        serde_json::from_str(&is_ours.then(|| text.replace('`', "\""))?).ok()
    }

    /// The letter keeps a tag of only digits from looking like a card number.
    fn tag(&self, text: &str) -> String {
        format!("s{}", hex::encode(&hmac::sign(&self.0, text.as_bytes()).as_ref()[..TAG_BYTES]))
    }
}

/// Serde reads a struct back from the list of its fields.
fn positional(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_values().map(positional).collect(),
        Value::Array(items) => items.into_iter().map(positional).collect(),
        scalar => scalar,
    }
}
