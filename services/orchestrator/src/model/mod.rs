//! Model providers. Each wire format sits behind [`Wire`]; sending, failing and estimating are shared.

mod anthropic;
mod attempt;
mod failure;
mod openai;
mod providers;

pub use attempt::Ask;
pub use providers::{Models, SetupError};

use crate::history::{History, InputTokens, Message};
use crate::stream::Output;
use caravan_proto::common::Usage;
use caravan_proto::conversations::{Setup, TurnEnd};
use failure::Failure;
use providers::Provider;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::sync::Arc;

/// A provider's API.
trait Wire: Send + Sync {
    /// Added to the base URL.
    fn path(&self) -> &'static str;
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;
    /// The fields that are the same in every request of a set-up.
    fn fixed_fields(&self, setup: &Setup) -> Value;
    /// The remaining fields, as a JSON object.
    fn turn_fields(&self, setup: &Setup, messages: &[Message], max_output_tokens: i64) -> Vec<u8>;
    fn parser(&self) -> Box<dyn Parser>;
}

/// Reads one response stream.
trait Parser: Send {
    /// Takes one event's data, and returns whether it was the last.
    fn feed(&mut self, data: &str, output: &mut Output, report: &mut Report) -> Result<bool, Failure>;
}

/// What a provider has said about an attempt so far.
#[derive(Default)]
struct Report {
    usage: Usage,
    has_input_usage: bool,
    has_output_usage: bool,
    stop: Option<Stop>,
}

enum Stop {
    /// Any calls in the output are not to be run.
    Answered,
    /// The output's calls, if it has any, are complete.
    WantsCalls,
    Other {
        end: TurnEnd,
        reason: &'static str,
        message: String,
    },
}

impl Stop {
    fn early(end: TurnEnd, reason: &'static str) -> Self {
        Self::Other { end, reason, message: String::new() }
    }
}

/// A set-up, ready to send.
pub struct Prepared {
    pub hash: String,
    pub setup: Setup,
    /// `None` if a run began with a provider that is no longer set.
    provider: Option<Arc<Provider>>,
    /// A JSON object.
    fixed_fields: Vec<u8>,
}

impl Prepared {
    pub fn is_keyless(&self) -> bool {
        self.provider.as_ref().is_none_or(|provider| provider.is_keyless)
    }

    pub fn input_tokens(&self, history: &History) -> InputTokens {
        history.input_tokens(self.fixed_fields.len() + self.setup.system_prompt.len())
    }

    /// Splices the two objects, so that the tools are serialized only once.
    fn body(&self, wire: &dyn Wire, history: &History, max_output_tokens: i64) -> Vec<u8> {
        let turn_fields = wire.turn_fields(&self.setup, history.messages(), max_output_tokens);
        [&self.fixed_fields[..self.fixed_fields.len() - 1], b",", &turn_fields[1..]].concat()
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a request has only string keys")
}

/// JSON text from the log, to be sent as it is.
fn raw_object(text: &str) -> &RawValue {
    serde_json::from_str(text).or_else(|_| serde_json::from_str("{}")).expect("`{}` is JSON")
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// A count as a provider reports it. One that is absent or null changes nothing.
fn overwrite(count: &mut i64, reported: Option<u32>) {
    *count = reported.map_or(*count, i64::from);
}

#[cfg(test)]
mod tests;
