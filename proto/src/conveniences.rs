//! Small readings of the generated messages that more than one role needs.

use crate::common::{Caller, Role, Usage};
use crate::conversations::{CallRequest, RunStatus, ToolCall, Turn, TurnEnd, block};
use crate::orchestrator::{CreateRunRequest, StreamRunRequest, event};
use prost_types::Timestamp;
use std::ops::AddAssign;

pub fn timestamp(unix_ms: i64) -> Timestamp {
    Timestamp { seconds: unix_ms.div_euclid(1000), nanos: unix_ms.rem_euclid(1000) as i32 * 1_000_000 }
}

pub fn unix_ms(time: Timestamp) -> i64 {
    time.seconds * 1000 + i64::from(time.nanos / 1_000_000)
}

/// An enum value as it is spelt in JSON, such as `completed`.
pub fn name_of(value: impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

impl Caller {
    pub fn sees_whole_tenant(&self) -> bool {
        self.role() >= Role::Staff
    }

    /// Whether the caller may read what belongs to `user` of their own tenant.
    pub fn sees(&self, user: &str) -> bool {
        self.sees_whole_tenant() || self.user == user
    }
}

impl Usage {
    pub fn prompt_tokens(&self) -> i64 {
        self.input_tokens.saturating_add(self.cache_read_tokens).saturating_add(self.cache_write_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
    }
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Stopped | Self::Failed | Self::Cancelled)
    }
}

impl Turn {
    /// Whether the attempt's output stands, as opposed to being taken back.
    pub fn is_kept(&self) -> bool {
        !matches!(self.end(), TurnEnd::Refused | TurnEnd::Broken | TurnEnd::Failed)
    }

    pub fn text(&self) -> String {
        let texts = self.blocks.iter().filter_map(|block| match &block.kind {
            Some(block::Kind::Text(text)) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallRequest> {
        self.blocks.iter().filter_map(|block| match &block.kind {
            Some(block::Kind::Call(call)) => Some(call),
            _ => None,
        })
    }
}

impl From<&CallRequest> for ToolCall {
    fn from(call: &CallRequest) -> Self {
        Self { call_id: call.call_id.clone(), tool: call.tool.clone(), input: call.input.clone() }
    }
}

impl event::Kind {
    /// The event's name in an SSE frame.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Run(_) => "run",
            Self::Turn(_) => "turn",
            Self::Text(_) => "text",
            Self::Thinking(_) => "thinking",
            Self::Reset(_) => "reset",
            Self::ToolCall(_) => "tool_call",
            Self::Approval(_) => "approval",
            Self::ToolResult(_) => "tool_result",
            Self::Artifact(_) => "artifact",
            Self::Done(_) => "done",
        }
    }
}

macro_rules! same_fields {
    ($from:ident => $to:ident) => {
        impl From<$from> for $to {
            fn from(request: $from) -> Self {
                let $from {
                    agent,
                    input,
                    conversation_id,
                    on_busy,
                    locale,
                    time_zone,
                    metadata,
                    limits,
                    idempotency_key,
                } = request;
                Self { agent, input, conversation_id, on_busy, locale, time_zone, metadata, limits, idempotency_key }
            }
        }
    };
}
same_fields!(CreateRunRequest => StreamRunRequest);
same_fields!(StreamRunRequest => CreateRunRequest);
