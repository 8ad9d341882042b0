//! The machine's dealings with tools: every call of a turn gets exactly one result, some after a person has answered.

use super::{Effect, Outcome, Run, ToolOrder};
use caravan_proto::billing::Charge;
use caravan_proto::common::{CallStatus, Decision};
use caravan_proto::conversations::{Approval, CallRequest, Fee, Park, Question, ToolResult, Turn, entry};
use caravan_proto::{timestamp, unix_ms};

/// About 25,000 tokens.
const MAX_RESULT_BYTES: u32 = 75_000;
const MAX_TURN_RESULT_BYTES: u32 = 200_000;
/// Room for the notice of a cut, however many calls share a turn.
const MIN_RESULT_BYTES: u32 = 500;

const LOST_RECORD: &str = "The service was restored from a backup, so this call may or may not have taken effect. \
    Find out before making it again.";

pub(super) struct OpenCall {
    request: CallRequest,
    max_result_bytes: u32,
    /// How many sub-agents the run had asked for before this call.
    children_before: u32,
    /// What people were asked about the call, or about a call of its sub-agent, and what they said.
    asked: Vec<(Question, Option<Decision>)>,
    state: State,
    /// How many decisions went with the latest sending.
    decisions_sent: usize,
    /// The hold on the tool's price.
    fee_attempt: Option<i64>,
}

#[derive(Clone, PartialEq)]
enum State {
    Idle,
    Sent,
    /// It can go no further until these are answered.
    Blocked(Vec<Question>),
    Closing,
}

enum Move {
    Send,
    Close(CallStatus, &'static str),
}

impl OpenCall {
    pub(super) fn id(&self) -> &str {
        &self.request.call_id
    }

    fn decisions(&self) -> impl Iterator<Item = (&Question, &Decision)> {
        self.asked.iter().filter_map(|(question, decision)| Some((question, decision.as_ref()?)))
    }

    /// A sub-agent lets its own questions expire, and goes on.
    fn pending(&self, now_ms: i64) -> impl Iterator<Item = &Approval> {
        let open = self.asked.iter().filter(|(_, decision)| decision.is_none() && self.state != State::Closing);
        let open = open.filter_map(|(question, _)| question.approval.as_ref());
        open.filter(move |approval| !is_relayed(approval) || now_ms < deadline_ms(approval))
    }

    fn was_asked(&self, question: &Question) -> bool {
        self.asked.iter().any(|(asked, _)| id_of(asked) == id_of(question))
    }

    fn next_move(&self, is_stopping: bool, now_ms: i64) -> Option<Move> {
        match &self.state {
            State::Closing => None,
            _ if is_stopping => {
                Some(Move::Close(CallStatus::Cancelled, "The run ended before this call had a result."))
            }
            State::Sent => None,
            State::Blocked(questions) => {
                let mut relayed = questions.iter().flat_map(|question| &question.approval).filter(|it| is_relayed(it));
                if questions.iter().any(|question| id_of(question) == self.id() && self.was_asked(question)) {
                    Some(Move::Close(
                        CallStatus::Denied,
                        "The rules changed, and the approval given no longer suffices.",
                    ))
                } else {
                    let has_news = self.decisions().count() > self.decisions_sent;
                    relayed.any(|approval| has_news || now_ms >= deadline_ms(approval)).then_some(Move::Send)
                }
            }
            State::Idle => match self.pending(now_ms).find(|approval| !is_relayed(approval)) {
                None => Some(Move::Send),
                Some(approval) if now_ms < deadline_ms(approval) => None,
                Some(Approval { request: None, .. }) => {
                    Some(Move::Close(CallStatus::Denied, "Nobody approved this call in time, so it was not made."))
                }
                Some(_) => {
                    Some(Move::Close(CallStatus::Denied, "The user did not answer the tool's question in time."))
                }
            },
        }
    }

    fn order(&self, skills: &[String], work_left_ms: i64) -> ToolOrder {
        let mut order = ToolOrder {
            request: self.request.clone(),
            max_result_bytes: self.max_result_bytes,
            children_before: self.children_before,
            fee_attempt: self.fee_attempt,
            skills: skills.to_vec(),
            work_left_ms,
            ..ToolOrder::default()
        };
        for (question, decision) in self.decisions() {
            match question.approval.as_ref().filter(|approval| approval.call_id == self.id()) {
                // A hook may have changed the input. What runs is what was shown.
                Some(shown) => (order.request.input, order.decision) = (shown.input.clone(), Some(decision.clone())),
                None => order.answers.push((question.state.clone(), decision.clone())),
            }
        }
        order
    }
}

fn id_of(question: &Question) -> &str {
    question.approval.as_ref().map_or("", |approval| &approval.call_id)
}

/// Whether a sub-agent asks it.
fn is_relayed(approval: &Approval) -> bool {
    approval.agent.is_some()
}

fn deadline_ms(approval: &Approval) -> i64 {
    approval.expires_at.map_or(0, unix_ms)
}

pub(super) fn fee_charge(Fee { epoch, attempt }: Fee, is_call_charged: bool) -> Charge {
    Charge { epoch, attempt, is_call_charged, ..Charge::default() }
}

impl Run {
    pub(super) fn open_calls(&mut self, turn: &Turn) {
        let share = MAX_TURN_RESULT_BYTES / turn.calls().count().max(1) as u32;
        self.calls.clear();
        for request in turn.calls() {
            self.calls.push(OpenCall {
                request: request.clone(),
                max_result_bytes: share.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES),
                children_before: self.children_asked_for,
                asked: Vec::new(),
                state: State::Idle,
                decisions_sent: 0,
                fee_attempt: None,
            });
            self.children_asked_for += u32::from(request.tool == crate::builtins::AGENT);
        }
    }

    pub(super) fn dispatch_calls(&mut self) {
        let refuse = |call: &OpenCall| {
            let text = format!("Nothing was sent: {}", call.request.malformed.as_ref()?);
            Some(ToolResult { call_id: call.id().to_owned(), ..ToolResult::saying(CallStatus::Error, text) })
        };
        for result in self.calls.iter().filter_map(refuse).collect::<Vec<_>>() {
            self.append(entry::Kind::Result(result));
        }
        let work_left_ms = self.caps.max_work_ms - self.worked_ms();
        for call in &mut self.calls {
            match call.next_move(self.stop.is_some(), self.now_ms) {
                None => {}
                Some(Move::Send) => {
                    if (self.rules.has_price)(&call.request.tool) {
                        self.attempts_made += 1;
                        call.fee_attempt = Some(self.attempts_made);
                    }
                    (call.state, call.decisions_sent) = (State::Sent, call.decisions().count());
                    self.next.effects.push(Effect::Call(call.order(&self.skills, work_left_ms)));
                }
                Some(Move::Close(status, text)) => {
                    call.state = State::Closing;
                    let (status, text) =
                        if self.is_from_backup { (CallStatus::Unknown, LOST_RECORD) } else { (status, text) };
                    let if_unsent = Box::new(ToolResult::saying(status, text));
                    self.next.effects.push(Effect::Close(call.order(&self.skills, work_left_ms), if_unsent));
                }
            }
        }
    }

    pub(super) fn on_answer(&mut self, call_id: String, outcome: Outcome) {
        let epoch = self.epoch;
        // A call that was being closed can be answered twice. The first answer stands.
        let Some(call) = self.call(&call_id) else { return };
        if matches!(outcome, Outcome::Questions(_)) && call.state != State::Sent {
            return;
        }
        let (fee, mut is_charged) = (call.fee_attempt.take().map(|attempt| Fee { epoch, attempt }), false);
        match outcome {
            Outcome::Questions(questions) => call.state = State::Blocked(questions),
            Outcome::Result(result) => {
                is_charged = matches!(result.status(), CallStatus::Ok | CallStatus::Unknown);
                self.append(entry::Kind::Result(ToolResult { call_id, fee: fee.filter(|_| is_charged), ..*result }));
            }
        }
        if let Some(fee) = fee {
            self.bill(Effect::Settle(fee_charge(fee, is_charged)));
        }
    }

    pub(super) fn on_decision(&mut self, decision: Decision) {
        if self.pending_approvals().any(|approval| approval.call_id == decision.call_id) {
            self.append(entry::Kind::Decision(decision));
        }
    }

    /// People are asked only once nothing else is going on, so that a waiting run holds no task and no money.
    pub(super) fn park_if_only_people_are_left(&mut self) {
        if self.calls.iter().any(|call| matches!(call.state, State::Sent | State::Closing)) {
            return;
        }
        let mut unasked = Vec::new();
        for call in &self.calls {
            if let State::Blocked(questions) = &call.state {
                unasked.extend(questions.iter().filter(|question| !call.was_asked(question)).cloned());
            }
        }
        for mut question in unasked {
            let expires_at = &mut question.approval.get_or_insert_default().expires_at;
            expires_at.get_or_insert(timestamp(self.now_ms + self.rules.approval_ms));
            self.append(entry::Kind::Question(question));
        }
        self.next.park =
            self.approval_deadlines().min().map(|wake_at_ms| Park { mail_read: self.mail_read, wake_at_ms });
    }

    pub(super) fn pending_approvals(&self) -> impl Iterator<Item = &Approval> {
        self.calls.iter().flat_map(|call| call.pending(self.now_ms))
    }

    pub(super) fn approval_deadlines(&self) -> impl Iterator<Item = i64> {
        self.pending_approvals().map(deadline_ms)
    }

    pub(super) fn fold_question(&mut self, question: &Question) {
        let Some(call) = self.call(id_of(question)) else { return };
        call.asked.push((question.clone(), None));
        if !question.approval.as_ref().is_some_and(is_relayed) {
            call.state = State::Idle;
        }
    }

    pub(super) fn fold_decision(&mut self, decision: &Decision) {
        let asked = self.call(&decision.call_id).into_iter().flat_map(|call| &mut call.asked);
        for (_, answer) in asked.filter(|(question, _)| id_of(question) == decision.call_id) {
            *answer = Some(decision.clone());
        }
    }

    pub(super) fn fold_result(&mut self, result: &ToolResult) {
        self.calls.retain(|call| call.id() != result.call_id);
        self.skills.extend(result.skill.clone());
        if let Some(child) = &result.child {
            *self.children_total.usage.get_or_insert_default() += child.usage.unwrap_or_default();
            self.children_total.cost_nanos += child.cost_nanos;
        }
    }

    /// The call that a call's id or a question's id names.
    fn call(&mut self, id: &str) -> Option<&mut OpenCall> {
        let call_id = id.split_once('.').map_or(id, |(call_id, _)| call_id);
        self.calls.iter_mut().find(|call| call.id() == call_id)
    }
}
