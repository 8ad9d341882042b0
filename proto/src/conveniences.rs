//! Small readings of the generated messages that more than one role needs.

use crate::common::{CallStatus, Caller, Role, Usage};
use crate::conversations::{
    Approval, CallRequest, Review, Run, RunStatus, Summary, ToolCall, ToolResult, Turn, TurnEnd, block,
};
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

impl Run {
    /// Everything that people are asked.
    pub fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.pending_approvals.iter().chain(&self.pending_inputs)
    }
}

impl RunStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Stopped | Self::Failed | Self::Cancelled)
    }
}

impl Turn {
    /// Whether the attempt is a turn whose output stands, as opposed to being taken back.
    pub fn is_kept(&self) -> bool {
        self.summary.is_none() && !matches!(self.end(), TurnEnd::Refused | TurnEnd::Broken | TurnEnd::Failed)
    }

    /// The summary, if the attempt made one.
    pub fn finished_summary(&self) -> Option<&Summary> {
        self.summary.as_ref().filter(|summary| !summary.text.is_empty())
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

impl ToolResult {
    pub fn saying(status: CallStatus, text: impl Into<String>) -> Self {
        Self { status: status.into(), text: text.into(), ..Self::default() }
    }
}

impl Review {
    /// What the model is told, if it must go on.
    pub fn objection(&self) -> Option<&String> {
        self.feedback.as_ref().filter(|_| !self.is_final)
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
            Self::InputRequest(_) => "input_request",
            Self::Progress(_) => "progress",
            Self::Summary(_) => "summary",
            Self::Feedback(_) => "feedback",
            Self::BudgetWarning(_) => "budget_warning",
        }
    }
}

macro_rules! same_fields {
    ($($field:ident)*) => {
        impl From<CreateRunRequest> for StreamRunRequest {
            fn from(CreateRunRequest { $($field),* }: CreateRunRequest) -> Self {
                Self { $($field),* }
            }
        }

        impl From<StreamRunRequest> for CreateRunRequest {
            fn from(StreamRunRequest { $($field),* }: StreamRunRequest) -> Self {
                Self { $($field),* }
            }
        }
    };
}
same_fields!(agent input conversation_id on_busy locale time_zone metadata limits idempotency_key attachments output_schema
    history files unlisted);
