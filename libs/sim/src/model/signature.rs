//! Binds thinking blocks to the conversation that produced them.
//!
//! A signature is `<seal>.<link>`. The seal covers the thought and every earlier block that is not
//! thinking. The link names the thinking block before it, so blocks may be dropped from either end
//! of a conversation but not from its middle.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::request::{Request, canonical, text};

/// Signs the thinking blocks of one turn, in order.
pub(super) struct Signer {
    prefix: Sha256,
    previous: Option<String>,
}

impl Signer {
    /// A signer for the turn that follows the request's first `turns` turns.
    pub(super) fn after(request: &Request, turns: usize) -> Self {
        let mut signer = Self { prefix: Sha256::new(), previous: None };
        for block in request.prefix(turns) {
            match signed(block) {
                Some((_, signature)) => signer.previous = signature.split('.').next().map(str::to_owned),
                None => signer.prefix.update(canonical(block)),
            }
        }
        signer
    }

    pub(super) fn sign(&mut self, thought: &str) -> String {
        let seal = hex::encode(self.prefix.clone().chain_update(thought).finalize());
        let link = self.previous.replace(seal.clone()).unwrap_or_else(|| "first".to_owned());
        format!("{seal}.{link}")
    }

    pub(super) fn verify(&mut self, thought: &str, signature: &str) -> bool {
        let is_oldest_kept = self.previous.is_none();
        let expected = self.sign(thought);
        let seal = |signature: &str| signature.split_once('.').map(|(seal, _)| seal.to_owned());
        expected == signature || is_oldest_kept && seal(&expected) == seal(signature)
    }
}

/// The thought and signature of a thinking block, redacted or not.
pub(super) fn signed(block: &Value) -> Option<(&str, &str)> {
    match text(&block["type"]) {
        "thinking" => Some((text(&block["thinking"]), text(&block["signature"]))),
        "redacted_thinking" => Some(("", text(&block["data"]))),
        _ => None,
    }
}
