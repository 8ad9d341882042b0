//! Billing and the tools service, reduced to what their contracts promise.

use crate::run::{Admission, Input, ToolOrder};
use caravan_proto::billing::{Budget, Charge, Grant, RunTotal, hold_response};
use caravan_proto::common::CallStatus;
use caravan_proto::tools::{ApprovalNeeded, CallResult, call_tool_response::Outcome};
use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};

/// An epoch and an attempt.
type HoldId = (i64, i64);

const ESTIMATE: i64 = 1000;

/// An output token costs one nano-dollar.
#[derive(Default)]
pub struct Billing {
    holds: BTreeSet<HoldId>,
    pub ledger: BTreeMap<HoldId, i64>,
    fence: HoldId,
}

impl Billing {
    pub fn holds_anything(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Whether `epoch` has a hold, or had one until it was fenced.
    pub fn covers(&self, epoch: i64) -> bool {
        epoch < self.fence.0 || self.holds.iter().any(|hold| hold.0 == epoch)
    }

    /// `None` if it is fenced.
    pub fn hold(&mut self, id: HoldId, rng: &mut Rng) -> Option<Admission> {
        if id < self.fence || self.ledger.contains_key(&id) {
            return None;
        }
        let granted = hold_response::Outcome::Granted(Grant::default());
        Some(Admission::Billing(match rng.u8(..40) {
            _ if self.holds.contains(&id) => granted,
            0 => hold_response::Outcome::Exhausted(Budget::Tenant.into()),
            1..6 => hold_response::Outcome::Crowded(Budget::Tenant.into()),
            6 => return Some(Admission::Paused),
            _ => {
                self.holds.insert(id);
                granted
            }
        }))
    }

    pub fn settle(&mut self, charge: &Charge) -> RunTotal {
        let id = (charge.epoch, charge.attempt);
        if self.holds.remove(&id) {
            self.ledger.insert(id, charge.usage.unwrap_or_default().output_tokens);
        } else if !self.ledger.contains_key(&id) {
            self.fence = self.fence.max((id.0, id.1 + 1));
        }
        self.total()
    }

    pub fn fence(&mut self, epoch: i64, logged: &[Charge]) -> RunTotal {
        self.fence = self.fence.max((epoch, 0));
        for charge in logged.iter().filter(|charge| charge.epoch < epoch) {
            self.settle(charge);
        }
        let left_behind = self.holds.extract_if(..(epoch, 0), |_| true);
        self.ledger.extend(left_behind.map(|id| (id, ESTIMATE)));
        self.total()
    }

    pub fn total(&self) -> RunTotal {
        RunTotal { usage: None, cost_nanos: self.ledger.values().sum() }
    }
}

/// `read` is read-only, `book` is allowed, and `ask` needs a person.
#[derive(Default)]
pub struct Tools {
    results: BTreeMap<String, CallResult>,
    pub side_effects: Vec<String>,
}

impl Tools {
    pub fn call(&mut self, order: &ToolOrder, rng: &mut Rng) -> Input {
        let call_id = order.request.call_id.clone();
        let result = |status: CallStatus| CallResult { status: status.into(), ..Default::default() };
        let result = match (order.request.tool.as_str(), self.results.get(&call_id), &order.decision) {
            ("read", ..) => result(CallStatus::Ok),
            (_, Some(stored), _) => stored.clone(),
            ("ask", None, None) => {
                return Input::Answered { call_id, outcome: Outcome::ApprovalNeeded(ApprovalNeeded::default()) };
            }
            (_, None, Some(decision)) if !decision.approve => result(CallStatus::Denied),
            _ => {
                self.side_effects.push(call_id);
                result(if rng.u8(..8) == 0 { CallStatus::Unknown } else { CallStatus::Ok })
            }
        };
        self.close(order, result)
    }

    pub fn close(&mut self, order: &ToolOrder, if_unsent: CallResult) -> Input {
        let call_id = order.request.call_id.clone();
        Input::Answered {
            outcome: Outcome::Result(self.results.entry(call_id.clone()).or_insert(if_unsent).clone()),
            call_id,
        }
    }
}
