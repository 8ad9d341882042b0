//! Settles a scripted reply against its request: tool names, signatures, the output limit and the stop reason.

use serde_json::Value;
use uuid::Uuid;

use super::reply::{Part, Reply};
use super::request::Request;
use super::signature::Signer;
use super::{BYTES_PER_TOKEN, Bill, tokens_in};

pub(super) enum Block {
    Text(Vec<String>),
    Thinking { thought: String, signature: String },
    RedactedThinking { data: String },
    Call { id: String, name: String, arguments: Vec<String> },
    ServerCall,
}

/// A turn that is ready for either wire format.
pub(super) struct Answer {
    pub id: String,
    pub blocks: Vec<Block>,
    /// In Anthropic's vocabulary.
    pub stop: String,
    pub bill: Bill,
}

impl Answer {
    pub(super) fn new(request: &Request, reply: &Reply, prompt: Bill) -> Self {
        let limit = request.max_tokens().unwrap_or(u64::MAX);
        let bytes = reply.parts.iter().map(bytes_in).sum();
        let wanted = reply.output_tokens.unwrap_or(tokens_in(bytes).max(1));
        let is_cut = wanted > limit;
        let mut room = Room(if is_cut { (limit as usize).saturating_mul(BYTES_PER_TOKEN) } else { usize::MAX });

        let mut signer = None;
        let mut sign = |thought: &str| signer.get_or_insert_with(|| Signer::after(request, usize::MAX)).sign(thought);
        let mut blocks = Vec::new();
        for part in &reply.parts {
            if room.0 == 0 {
                break;
            }
            blocks.push(match part {
                Part::Text(deltas) => {
                    Block::Text(deltas.iter().map_while(|delta| (room.0 > 0).then(|| room.take(delta))).collect())
                }
                Part::Thinking(thought) => {
                    let thought = room.take(thought);
                    Block::Thinking { signature: sign(&thought), thought }
                }
                Part::RedactedThinking => Block::RedactedThinking { data: sign("") },
                Part::Call { name, arguments } => {
                    // Two pieces, so that a client which parses too early fails.
                    let mut head = room.take(arguments);
                    let tail = head.split_off(head.floor_char_boundary(head.len() / 2));
                    let name = request.tool(name).unwrap_or(name).to_owned();
                    Block::Call { id: unique_id(), name, arguments: vec![head, tail] }
                }
            });
        }

        let stop = match &reply.stop {
            _ if is_cut => "max_tokens",
            Some(reason) => reason,
            None if blocks.iter().any(|block| matches!(block, Block::Call { .. })) => "tool_use",
            None => "end_turn",
        };
        // A turn is paused only in the middle of the provider's own tools.
        blocks.extend((stop == "pause_turn").then_some(Block::ServerCall));
        Self { id: unique_id(), blocks, stop: stop.to_owned(), bill: Bill { output: wanted.min(limit), ..prompt } }
    }
}

/// One server-sent event.
pub(super) struct Frame {
    pub text: String,
    /// For a delta, the bytes of output that it carries.
    pub output_bytes: Option<usize>,
}

impl Frame {
    /// Names the event after the data's `type`, where it has one.
    pub(super) fn new(data: Value) -> Self {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        Self { text: format!("{name}data: {data}\n\n"), output_bytes: None }
    }

    pub(super) fn carrying(self, output: &str) -> Self {
        Self { output_bytes: Some(output.len()), ..self }
    }
}

/// The bytes that are left under the output limit.
struct Room(usize);

impl Room {
    fn take(&mut self, text: &str) -> String {
        let kept = &text[..text.floor_char_boundary(self.0)];
        self.0 = self.0.saturating_sub(text.len());
        kept.to_owned()
    }
}

fn bytes_in(part: &Part) -> usize {
    match part {
        Part::Text(deltas) => deltas.iter().map(String::len).sum(),
        Part::Thinking(text) | Part::Call { arguments: text, .. } => text.len(),
        Part::RedactedThinking => 0,
    }
}

/// Unique across restarts too, since a stored conversation outlives the simulator.
pub(super) fn unique_id() -> String {
    Uuid::now_v7().simple().to_string()
}
