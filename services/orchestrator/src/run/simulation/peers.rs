//! Billing, the tools service and sub-agents, reduced to what their contracts promise.

use super::APPROVAL_MS;
use crate::run::{Admission, Input, Outcome, ToolOrder};
use caravan_proto::billing::{Budget, Charge, Grant, RunTotal, hold_response};
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::{Approval, ChildRun, InputRequest, Question, ToolResult};
use caravan_proto::timestamp;
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// An epoch and an attempt.
type HoldId = (i64, i64);

const ESTIMATE: i64 = 1000;
const FEE: i64 = 50_000;
const CHILD_COST: i64 = 7_000_000;

/// An output token costs one nano-dollar.
#[derive(Default)]
pub struct Billing {
    /// Whether each is for a tool's price.
    holds: BTreeMap<HoldId, bool>,
    pub ledger: BTreeMap<HoldId, i64>,
    pub fees_paid: Vec<HoldId>,
    given_up: BTreeSet<HoldId>,
    epoch: i64,
}

impl Billing {
    pub fn holds_anything(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Whether `epoch` has a hold, or had one until it was fenced.
    pub fn covers(&self, epoch: i64) -> bool {
        epoch < self.epoch || self.holds.keys().any(|hold| hold.0 == epoch)
    }

    pub fn hold(&mut self, id: HoldId, is_fee: bool, rng: &mut Rng) -> Admission {
        if id.0 < self.epoch || self.ledger.contains_key(&id) || self.given_up.contains(&id) {
            return Admission::Fenced;
        }
        let granted = hold_response::Outcome::Granted(Grant::default());
        Admission::Billing(match rng.u8(..40) {
            _ if self.holds.contains_key(&id) => granted,
            0 => hold_response::Outcome::Exhausted(Budget::Tenant.into()),
            1..6 => hold_response::Outcome::Crowded(Budget::Tenant.into()),
            6 => return Admission::Paused,
            _ => {
                self.holds.insert(id, is_fee);
                granted
            }
        })
    }

    pub fn settle(&mut self, charge: &Charge) -> RunTotal {
        let id = (charge.epoch, charge.attempt);
        match self.holds.remove(&id) {
            Some(_) if charge.is_call_charged => {
                self.ledger.insert(id, FEE);
                self.fees_paid.push(id);
            }
            Some(_) => drop(self.ledger.insert(id, charge.usage.unwrap_or_default().output_tokens)),
            None => drop(self.given_up.insert(id)),
        }
        self.total()
    }

    pub fn fence(&mut self, epoch: i64, logged: &[Charge]) -> RunTotal {
        self.epoch = self.epoch.max(epoch);
        for charge in logged.iter().filter(|charge| charge.epoch < epoch) {
            self.settle(charge);
        }
        let left_behind = self.holds.extract_if(..(epoch, 0), |_, _| true);
        self.ledger.extend(left_behind.map(|(id, is_fee)| (id, if is_fee { 0 } else { ESTIMATE })));
        self.total()
    }

    pub fn total(&self) -> RunTotal {
        RunTotal { usage: None, cost_nanos: self.ledger.values().sum() }
    }
}

/// `read` is read-only, `book` is allowed, `ask` needs a person's leave, `form` asks for input twice, and `Agent` runs a
/// sub-agent that has two questions.
#[derive(Default)]
pub struct Tools {
    results: BTreeMap<String, ToolResult>,
    child_deadlines: BTreeMap<String, i64>,
    pub side_effects: Vec<String>,
}

impl Tools {
    pub fn call(&mut self, order: &ToolOrder, now_ms: i64, rng: &mut Rng) -> Input {
        let call_id = order.request.call_id.clone();
        let result = |status| ToolResult::saying(status, "");
        let asked = self.questions(order, now_ms);
        let result = match (order.request.tool.as_str(), self.results.get(&call_id), &order.decision) {
            ("read", ..) => result(CallStatus::Ok),
            (_, Some(stored), _) => stored.clone(),
            _ if !asked.is_empty() => {
                let asked = asked.into_iter().map(|approval| Question { approval: Some(approval), state: Vec::new() });
                return Input::Answered { call_id, outcome: Outcome::Questions(asked.collect()) };
            }
            (_, None, Some(decision)) if !decision.approve => result(CallStatus::Denied),
            (tool, ..) => {
                self.side_effects.push(call_id);
                let child = (tool == "Agent").then(|| ChildRun { cost_nanos: CHILD_COST, ..Default::default() });
                ToolResult { child, ..result(if rng.u8(..8) == 0 { CallStatus::Unknown } else { CallStatus::Ok }) }
            }
        };
        self.close(order, result)
    }

    pub fn close(&mut self, order: &ToolOrder, if_unsent: ToolResult) -> Input {
        let call_id = order.request.call_id.clone();
        let result = self.results.entry(call_id.clone()).or_insert(if_unsent).clone();
        Input::Answered { outcome: Outcome::Result(Box::new(result)), call_id }
    }

    fn questions(&mut self, order: &ToolOrder, now_ms: i64) -> Vec<Approval> {
        let call_id = &order.request.call_id;
        let about = |call_id: String| Approval { call_id, ..Default::default() };
        match order.request.tool.as_str() {
            "ask" if order.decision.is_none() => vec![about(call_id.clone())],
            "form" if order.answers.len() < 2 => {
                let request = Some(InputRequest::default());
                vec![Approval { request, ..about(format!("{call_id}.{}", order.answers.len())) }]
            }
            "Agent" => {
                let deadline = *self.child_deadlines.entry(call_id.clone()).or_insert(now_ms + APPROVAL_MS);
                let is_open =
                    |id: &String| now_ms < deadline && order.answers.iter().all(|(_, said)| said.call_id != *id);
                let open = ["a", "b"].map(|below| format!("{call_id}.{below}")).into_iter().filter(is_open);
                let (agent, expires_at) = (Some("child".to_owned()), Some(timestamp(deadline)));
                open.map(|id| Approval { agent: agent.clone(), expires_at, ..about(id) }).collect()
            }
            _ => Vec::new(),
        }
    }
}
