//! The conversation as a model is shown it: a projection of the log that only ever grows at its end, so that signed
//! thinking stays valid and the prompt cache keeps hitting.

use caravan_proto::common::CallStatus;
use caravan_proto::conversations::{Entry, RunStarted, ToolResult, Turn, TurnEnd, block, entry};
use std::collections::HashSet;

/// The reason of an attempt that the provider refused for its length.
pub const TOO_LONG: &str = "context_too_long";

const CONTINUE: &str = "Continue.";
const WITHDRAWN: &str = "[Withdrawn, because the model could not take it.]";
/// What a provider wraps each block in.
const BLOCK_OVERHEAD_BYTES: i64 = 64;
/// What a provider adds to each request, such as its instructions for using tools.
const REQUEST_OVERHEAD_TOKENS: i64 = 1024;
const LIKELY_BYTES_PER_TOKEN: i64 = 4;

#[derive(Debug)]
pub enum Message {
    User {
        results: Vec<Answer>,
        texts: Vec<String>,
    },
    /// Each call's `provider_id` is valid, and unique in the conversation.
    Assistant(Vec<block::Kind>),
}

#[derive(Debug)]
pub struct Answer {
    call_id: String,
    pub provider_id: String,
    pub is_error: bool,
    /// Never blank.
    pub text: String,
}

#[derive(Clone, Copy)]
pub struct InputTokens {
    /// No token is shorter than a byte.
    pub most: i64,
    pub likely: i64,
}

#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    provider_ids: HashSet<String>,
    setup_hash: String,
    /// The last prompt that the provider counted under this set-up.
    reported_tokens: Option<i64>,
    bytes_since_report: i64,
    bytes: i64,
}

pub fn likely_tokens(bytes: usize) -> i64 {
    (bytes as i64 + LIKELY_BYTES_PER_TOKEN - 1) / LIKELY_BYTES_PER_TOKEN
}

impl History {
    pub fn push(&mut self, entry: &Entry) {
        match &entry.kind {
            Some(entry::Kind::Started(started)) => self.start_run(started),
            Some(entry::Kind::Turn(turn)) => self.add_turn(turn),
            Some(entry::Kind::Result(result)) => self.add_result(result),
            _ => {}
        }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn has_thinking(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Assistant(blocks) if blocks.iter().any(is_bound)))
    }

    pub fn input_tokens(&self, setup_bytes: usize) -> InputTokens {
        let (counted, bytes) = match self.reported_tokens {
            Some(tokens) => (tokens, self.bytes_since_report),
            None => (0, self.bytes + setup_bytes as i64),
        };
        InputTokens { most: counted + bytes + REQUEST_OVERHEAD_TOKENS, likely: counted + likely_tokens(bytes as usize) }
    }

    fn start_run(&mut self, started: &RunStarted) {
        if self.setup_hash != started.setup_hash {
            self.setup_hash.clone_from(&started.setup_hash);
            self.reported_tokens = None;
            self.forget_thinking();
        }
        let text = match (&started.input, self.messages.last()) {
            (Some(input), _) => input,
            (None, Some(Message::User { .. })) => return,
            (None, _) => CONTINUE,
        };
        let added = [text, &started.context].into_iter().filter(|text| !is_blank(text)).map(str::to_owned);
        let added: Vec<String> = added.collect();
        added.iter().for_each(|text| self.count(text.len() as i64));
        match self.messages.last_mut() {
            Some(Message::User { texts, .. }) => texts.extend(added),
            _ => self.messages.push(Message::User { results: Vec::new(), texts: added }),
        }
    }

    fn add_turn(&mut self, turn: &Turn) {
        if turn.forgets_thinking {
            self.forget_thinking();
        }
        // Sent again, the same words would fail every later message too.
        if turn.end() == TurnEnd::Refused || turn.reason == TOO_LONG {
            self.withdraw_last_message();
        }
        let usage = turn.usage.unwrap_or_default();
        if !turn.usage_estimated && usage.prompt_tokens() > 0 {
            (self.reported_tokens, self.bytes_since_report) = (Some(usage.prompt_tokens()), 0);
        }
        let blocks = turn.blocks.iter().filter_map(|block| self.replayable(block.kind.as_ref()?));
        let blocks: Vec<_> = blocks.collect();
        if blocks.iter().all(is_bound) {
            return;
        }
        // Thinking comes back as a summary or not at all, yet counts in full when it is sent again.
        let hidden = if blocks.iter().any(is_bound) { usage.output_tokens } else { 0 };
        let bytes: i64 = blocks.iter().map(|block| block.encoded_len() as i64 + BLOCK_OVERHEAD_BYTES).sum();
        self.count(bytes.max(hidden));
        self.messages.push(Message::Assistant(blocks));
    }

    fn replayable(&mut self, block: &block::Kind) -> Option<block::Kind> {
        match block {
            block::Kind::Text(text) if is_blank(text) => None,
            block::Kind::Thinking(thinking) if thinking.signature.is_empty() => None,
            block::Kind::Call(call) => {
                let mut call = call.clone();
                if !is_identifier(&call.provider_id) || !self.provider_ids.insert(call.provider_id.clone()) {
                    call.provider_id.clone_from(&call.call_id);
                    self.provider_ids.insert(call.call_id.clone());
                }
                // A model can invent a name that its own provider would refuse to read back.
                if !is_identifier(&call.tool) {
                    "unknown_tool".clone_into(&mut call.tool);
                }
                Some(block::Kind::Call(call))
            }
            other => Some(other.clone()),
        }
    }

    fn add_result(&mut self, result: &ToolResult) {
        let asked = self.messages.iter().rev().find_map(|message| match message {
            Message::Assistant(blocks) => Some(blocks),
            Message::User { .. } => None,
        });
        let calls = asked.into_iter().flatten().filter_map(|block| match block {
            block::Kind::Call(call) => Some((call.call_id.clone(), call.provider_id.clone())),
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        let place = |call_id: &str| calls.iter().position(|(id, _)| id == call_id);
        let Some(index) = place(&result.call_id) else { return };
        let (call_id, provider_id) = calls[index].clone();
        let text = if is_blank(&result.text) { "(no output)" } else { &result.text }.to_owned();
        self.count(text.len() as i64);
        let answer = Answer { call_id, provider_id, is_error: result.status() != CallStatus::Ok, text };
        match self.messages.last_mut() {
            // In the order of the calls, whichever finished first.
            Some(Message::User { results, .. }) => {
                results.insert(results.partition_point(|earlier| place(&earlier.call_id) < Some(index)), answer);
            }
            _ => self.messages.push(Message::User { results: vec![answer], texts: Vec::new() }),
        }
    }

    fn withdraw_last_message(&mut self) {
        let Some(Message::User { results, texts }) = self.messages.last_mut() else { return };
        texts.truncate(1);
        let mut removed = 0;
        for text in results.iter_mut().map(|answer| &mut answer.text).chain(texts) {
            removed += std::mem::replace(text, WITHDRAWN.to_owned()).len() as i64 - WITHDRAWN.len() as i64;
        }
        self.bytes -= removed;
        self.bytes_since_report = (self.bytes_since_report - removed).max(0);
    }

    fn forget_thinking(&mut self) {
        for message in &mut self.messages {
            if let Message::Assistant(blocks) = message {
                blocks.retain(|block| !is_bound(block));
            }
        }
    }

    fn count(&mut self, bytes: i64) {
        self.bytes += bytes + BLOCK_OVERHEAD_BYTES;
        self.bytes_since_report += bytes + BLOCK_OVERHEAD_BYTES;
    }
}

/// Whether a block is valid only for the model and the prefix that it came from.
fn is_bound(block: &block::Kind) -> bool {
    matches!(block, block::Kind::Thinking(_) | block::Kind::Opaque(_))
}

/// Providers also count the separator controls and the byte-order mark as white space.
pub fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}' | '\u{feff}'))
}

fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
