//! Model providers. Each wire format sits behind [`Wire`]; sending, failing and estimating are shared.

mod anthropic;
mod attempt;
mod failure;
mod openai;
mod prepared;
mod providers;
mod responses;

pub use attempt::{Ask, Plan};
pub use prepared::Prepared;
pub use providers::{Choice, Models, SetupError};

use crate::history::Message;
use crate::stream::Output;
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use caravan_proto::common::{Media, Usage};
use caravan_proto::conversations::{Setup, TurnEnd};
use failure::Failure;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// A provider's API.
trait Wire: Send + Sync {
    /// Added to the base URL.
    fn path(&self) -> &'static str;
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)>;
    /// The fields that are the same in every request of a set-up.
    fn fixed_fields(&self, setup: &Setup) -> Value;
    /// The remaining fields, as a JSON object.
    fn turn_fields(&self, setup: &Setup, prompt: Prompt) -> Vec<u8>;
    fn parser(&self) -> Box<dyn Parser>;

    /// Whether the system prompt is among the turn's fields.
    fn repeats_system_prompt(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
struct Prompt<'a> {
    messages: &'a [Message],
    /// See [`crate::history::History::seeded`].
    seeded: usize,
    max_output_tokens: i64,
    forbids_tools: bool,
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
    cache_write_1h_tokens: i64,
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

/// A file's bytes as a JSON string, alone or in a `data:` URL.
struct Base64<'a> {
    file: &'a Media,
    is_url: bool,
}

impl<'a> Base64<'a> {
    fn url(file: &'a Media) -> Self {
        Self { file, is_url: true }
    }
}

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let data = Base64Display::new(&self.file.data, &STANDARD);
        match self.is_url {
            true => output.collect_str(&format_args!("data:{};base64,{data}", self.file.media_type)),
            false => output.collect_str(&data),
        }
    }
}

fn bearer(key: Option<&str>) -> Vec<(&'static str, String)> {
    key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
}

/// In OpenAI's formats the prompt's count includes what was read from the cache and written to it.
fn usage_apart(prompt: Option<u32>, cache: [Option<u32>; 2], output: Option<u32>) -> Usage {
    let count = |tokens: Option<u32>| i64::from(tokens.unwrap_or(0));
    let [cache_read_tokens, cache_write_tokens] = cache.map(count);
    let input_tokens = (count(prompt) - cache_read_tokens - cache_write_tokens).max(0);
    Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens: count(output) }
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
