//! A run's timeline, folded from its entries and priced from its ledger entries.
//!
//! An entry is stamped when it is committed, so a step runs from the entry that caused it to the one that ended it.

use caravan_chassis::money::format_usd;
use caravan_chassis::prefix;
use caravan_proto::billing::LedgerEntry;
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::{Approval, Entry, Setup, Step, StepKind, ToolCall, ToolResult, Turn, entry};
use caravan_proto::{name_of, timestamp, unix_ms};
use serde_json::Value;

const MESSAGE_BYTES: usize = 500;

pub struct Timeline {
    steps: Vec<Step>,
    setup: Setup,
    /// The run's own, oldest first, less those that a step has taken.
    charges: Vec<LedgerEntry>,
    last_at_ms: i64,
}

impl Timeline {
    pub fn new(setup: Setup, charges: Vec<LedgerEntry>) -> Self {
        Self { steps: Vec::new(), setup, charges, last_at_ms: 0 }
    }

    pub fn add(&mut self, entry: Entry) {
        let at_ms = entry.at_ms;
        match entry.kind {
            Some(entry::Kind::Turn(turn)) => self.add_attempt(turn, at_ms),
            Some(entry::Kind::Question(question)) => self.add_wait(question.approval.unwrap_or_default(), at_ms),
            Some(entry::Kind::Decision(decision)) => {
                let status = if decision.approve { "approved" } else { "denied" };
                self.end_waits(|call_id| call_id == decision.call_id, status, at_ms);
                // A call is sent only once it has been approved.
                if let Some(call) = self.open_call(&decision.call_id) {
                    call.started_at = Some(timestamp(at_ms));
                }
            }
            Some(entry::Kind::Result(result)) => self.add_result(result, at_ms),
            // It comes with a settlement, while the next step may be under way.
            Some(entry::Kind::BudgetWarning(_)) => return,
            _ => {}
        }
        self.last_at_ms = at_ms;
    }

    pub fn finish(mut self) -> Vec<Step> {
        self.steps.sort_by_key(|step| step.started_at.map(unix_ms));
        self.steps
    }

    fn add_attempt(&mut self, turn: Turn, at_ms: i64) {
        let kind = if turn.summary.is_some() { StepKind::Summary } else { StepKind::Model };
        let mut step = Step {
            name: self.setup.model.clone(),
            usage: turn.usage,
            message: Some(turn.message.clone()).filter(|message| !message.is_empty()),
            ..begun(kind, turn.number, self.last_at_ms)
        };
        end(&mut step, &turn.end().as_str_name().trim_start_matches("TURN_END_").to_lowercase(), at_ms);
        // Attempts are settled in order, and the ledger keeps the usage of each.
        charge(&mut step, &mut self.charges, |charge| charge.tool.is_empty() && charge.usage == turn.usage);
        self.steps.push(step);
        if turn.falls_back {
            self.setup.model.clone_from(&self.setup.fallback_model);
        }
        for call in turn.calls().filter(|_| turn.is_kept()) {
            let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
            let (kind, name) = match input["subagent_type"].as_str().filter(|_| call.tool == "Agent") {
                Some(agent) => (StepKind::SubAgent, agent),
                None => (StepKind::Tool, call.tool.as_str()),
            };
            self.steps.push(Step { name: name.to_owned(), call: Some(call.into()), ..begun(kind, turn.number, at_ms) });
        }
    }

    fn add_wait(&mut self, Approval { call_id, tool, input, .. }: Approval, at_ms: i64) {
        let turn = self.steps.last().map_or(0, |last| last.turn);
        let (name, call) = (tool.clone(), Some(ToolCall { call_id, tool, input }));
        self.steps.push(Step { name, call, ..begun(StepKind::Wait, turn, at_ms) });
    }

    fn add_result(&mut self, result: ToolResult, at_ms: i64) {
        self.end_waits(|call_id| call_id.split('.').next() == Some(&result.call_id), "unanswered", at_ms);
        let mut charges = std::mem::take(&mut self.charges);
        if let Some(step) = self.open_call(&result.call_id) {
            end(step, &name_of(result.status()), at_ms);
            step.message = (result.status() != CallStatus::Ok).then(|| prefix(&result.text, MESSAGE_BYTES).to_owned());
            if result.fee.is_some() && matches!(result.status(), CallStatus::Ok | CallStatus::Unknown) {
                let tool = step.name.clone();
                charge(step, &mut charges, |charge| charge.tool == tool);
            }
            if let Some(child) = result.child {
                (step.usage, step.cost_usd) = (child.usage, Some(format_usd(child.cost_nanos)));
                step.child_run_id = Some(child.run_id);
            }
        }
        self.charges = charges;
    }

    fn end_waits(&mut self, is_about: impl Fn(&str) -> bool, status: &str, at_ms: i64) {
        let waits = self.open().filter(|(call_id, step)| step.kind() == StepKind::Wait && is_about(call_id));
        waits.for_each(|(_, wait)| end(wait, status, at_ms));
    }

    fn open_call(&mut self, call_id: &str) -> Option<&mut Step> {
        self.open().find(|(id, step)| id == call_id && step.kind() != StepKind::Wait).map(|(_, step)| step)
    }

    /// The steps of the last turn that have not ended, with their calls' ids.
    fn open(&mut self) -> impl Iterator<Item = (String, &mut Step)> {
        let calls = self.steps.iter_mut().rev().map_while(|step| Some((step.call.as_ref()?.call_id.clone(), step)));
        calls.filter(|(_, step)| step.duration_ms.is_none())
    }
}

fn begun(kind: StepKind, turn: u32, at_ms: i64) -> Step {
    Step { kind: kind.into(), turn, started_at: Some(timestamp(at_ms)), ..Step::default() }
}

fn end(step: &mut Step, status: &str, at_ms: i64) {
    // Two owners' clocks may differ.
    step.duration_ms = Some((at_ms - step.started_at.map_or(at_ms, unix_ms)).max(0));
    status.clone_into(&mut step.status);
}

fn charge(step: &mut Step, charges: &mut Vec<LedgerEntry>, is_its: impl Fn(&LedgerEntry) -> bool) {
    if let Some(charge) = charges.extract_if(.., |charge| is_its(charge)).next() {
        (step.cost_usd, step.ledger_number) = (Some(charge.amount_usd), Some(charge.number));
    }
}
