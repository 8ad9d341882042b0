//! The events that a log's entries stand for. They quote neither the user, nor the model, nor a call's input.

use caravan_chassis::money::format_usd;
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::{Entry, Question, entry::Kind};
use jiff::Timestamp;
use serde_json::{Value, json};

const ENDED: &str = "run.ended";
const WAITING: &str = "run.waiting";
const UNKNOWN: &str = "call.unknown";
const NOTICE: &str = "notice";
pub(super) const KINDS: [&str; 4] = [ENDED, WAITING, UNKNOWN, NOTICE];

pub struct Event {
    pub(super) kind: &'static str,
    data: Value,
}

impl Event {
    pub fn of(entry: &Entry) -> Vec<Self> {
        match &entry.kind {
            Some(Kind::Ended(ended)) => {
                let (usage, cost_usd) = (ended.usage.unwrap_or_default(), format_usd(ended.cost_nanos));
                let data =
                    json!({"status": ended.status(), "reason": ended.reason, "usage": usage, "cost_usd": cost_usd});
                vec![Self { kind: ENDED, data }]
            }
            Some(Kind::Question(Question { approval: Some(asked), .. })) => {
                let data = json!({
                    "call_id": asked.call_id,
                    "tool": asked.tool,
                    "waits_for": if asked.request.is_some() { "input" } else { "approval" },
                    "approver": asked.approver(),
                    "expires_at": asked.expires_at.map(|time| time.to_string()),
                });
                vec![Self { kind: WAITING, data }]
            }
            Some(Kind::Result(result)) if result.status() == CallStatus::Unknown => {
                vec![Self { kind: UNKNOWN, data: json!({"call_id": result.call_id}) }]
            }
            Some(Kind::Result(result)) => {
                let notices = result.notices.iter().map(|notice| json!({"to": notice.user, "text": notice.text}));
                notices.map(|data| Self { kind: NOTICE, data }).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A sub-agent's questions and its ending show on the run that started it.
    pub fn is_for_sub_agents(&self) -> bool {
        matches!(self.kind, UNKNOWN | NOTICE)
    }

    pub fn body(&self, at_ms: i64) -> Value {
        json!({"type": self.kind, "timestamp": Timestamp::from_millisecond(at_ms).ok(), "data": self.data})
    }
}
