//! The machine's dealings with tools: every call of a turn gets exactly one result, some after a person has decided.

use super::{Effect, Run, ToolOrder};
use caravan_proto::common::{CallStatus, Decision, Role};
use caravan_proto::conversations::{Approval, CallRequest, Park, ToolResult, Turn, entry};
use caravan_proto::tools::{CallResult, call_tool_response::Outcome};
use caravan_proto::{timestamp, unix_ms};

/// About 25,000 tokens.
const MAX_RESULT_BYTES: u32 = 75_000;
const MAX_TURN_RESULT_BYTES: u32 = 200_000;
/// Room for the notice of a cut, however many calls share a turn.
const MIN_RESULT_BYTES: u32 = 500;

pub(super) struct OpenCall {
    order: ToolOrder,
    approval: Option<Approval>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Sent,
    /// The tools service wants a person of this role to decide, and none has been asked yet.
    NeedsPerson(Role),
    Closing,
}

impl OpenCall {
    pub(super) fn all_of(turn: &Turn) -> Vec<Self> {
        let share = MAX_TURN_RESULT_BYTES / turn.calls().count().max(1) as u32;
        let max_result_bytes = share.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        let order = |request: &CallRequest| ToolOrder { request: request.clone(), max_result_bytes, decision: None };
        turn.calls().map(|request| Self { order: order(request), approval: None, state: State::Idle }).collect()
    }

    pub(super) fn id(&self) -> &str {
        &self.order.request.call_id
    }

    fn pending_approval(&self) -> Option<&Approval> {
        self.approval.as_ref().filter(|_| self.order.decision.is_none() && self.state == State::Idle)
    }

    fn close(&mut self, status: CallStatus, text: &str) -> Effect {
        self.state = State::Closing;
        Effect::Close(self.order.clone(), CallResult { status: status.into(), text: text.to_owned(), artifact: None })
    }

    fn next_effect(&mut self, is_stopping: bool, now_ms: i64) -> Option<Effect> {
        match self.state {
            State::Closing => None,
            _ if is_stopping => Some(self.close(CallStatus::Cancelled, "The run ended before this call had a result.")),
            State::NeedsPerson(_) if self.order.decision.is_some() => {
                Some(self.close(CallStatus::Denied, "The rules changed, and the approval given no longer suffices."))
            }
            State::Sent | State::NeedsPerson(_) => None,
            State::Idle => match self.pending_approval().map(deadline_ms) {
                Some(deadline) if now_ms < deadline => None,
                Some(_) => {
                    Some(self.close(CallStatus::Denied, "Nobody approved this call in time, so it was not made."))
                }
                None => {
                    self.state = State::Sent;
                    Some(Effect::Call(self.order.clone()))
                }
            },
        }
    }
}

fn deadline_ms(approval: &Approval) -> i64 {
    approval.expires_at.map_or(0, unix_ms)
}

impl Run {
    pub(super) fn dispatch_calls(&mut self) {
        let refuse = |call: &OpenCall| {
            let text = format!("Nothing was sent: {}", call.order.request.malformed.as_ref()?);
            Some(ToolResult { call_id: call.id().to_owned(), status: CallStatus::Error.into(), text, artifact: None })
        };
        for result in self.calls.iter().filter_map(refuse).collect::<Vec<_>>() {
            self.append(entry::Kind::Result(result));
        }
        let effects = self.calls.iter_mut().filter_map(|call| call.next_effect(self.stop.is_some(), self.now_ms));
        self.next.effects.extend(effects);
    }

    pub(super) fn on_answer(&mut self, call_id: String, outcome: Outcome) {
        // A call that was being closed can be answered twice. The first answer stands.
        let Some(call) = self.call(&call_id) else { return };
        match outcome {
            Outcome::Result(CallResult { status, text, artifact }) => {
                self.append(entry::Kind::Result(ToolResult { call_id, status, text, artifact }));
            }
            Outcome::ApprovalNeeded(needed) if call.state == State::Sent => {
                call.state = State::NeedsPerson(needed.approver())
            }
            Outcome::ApprovalNeeded(_) => {}
        }
    }

    pub(super) fn on_decision(&mut self, decision: Decision) {
        if self.call(&decision.call_id).is_some_and(|call| call.pending_approval().is_some()) {
            self.append(entry::Kind::Decision(decision));
        }
    }

    /// People are asked only once nothing else is going on, so that a waiting run holds no task and no money.
    pub(super) fn park_if_only_people_are_left(&mut self) {
        if self.calls.iter().any(|call| matches!(call.state, State::Sent | State::Closing)) {
            return;
        }
        let ask = |call: &OpenCall| {
            let State::NeedsPerson(approver) = call.state else { return None };
            let CallRequest { call_id, tool, input, .. } = call.order.request.clone();
            let expires_at = Some(timestamp(self.now_ms + self.approval_ms));
            Some(Approval { call_id, tool, input, approver: approver.into(), expires_at })
        };
        for approval in self.calls.iter().filter_map(ask).collect::<Vec<_>>() {
            self.append(entry::Kind::Approval(approval));
        }
        self.next.park =
            self.approval_deadlines().min().map(|wake_at_ms| Park { mail_read: self.mail_read, wake_at_ms });
    }

    pub(super) fn pending_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.calls.iter().filter_map(OpenCall::pending_approval)
    }

    pub(super) fn approval_deadlines(&self) -> impl Iterator<Item = i64> {
        self.pending_approvals().map(deadline_ms)
    }

    pub(super) fn fold_approval(&mut self, approval: &Approval) {
        if let Some(call) = self.call(&approval.call_id) {
            (call.approval, call.state) = (Some(approval.clone()), State::Idle);
        }
    }

    pub(super) fn fold_decision(&mut self, decision: &Decision) {
        if let Some(call) = self.call(&decision.call_id) {
            call.order.decision = Some(decision.clone());
        }
    }

    fn call(&mut self, call_id: &str) -> Option<&mut OpenCall> {
        self.calls.iter_mut().find(|call| call.id() == call_id)
    }
}
