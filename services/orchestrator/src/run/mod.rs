//! A run as a pure state machine: it never waits and reads no clock.
//!
//! Each step takes in what has happened and says what to append and what to start. The driver starts a step's effects
//! only once its entries are committed. A new owner folds the log and asks again for whatever has no answer there.

mod calls;
#[cfg(test)]
mod simulation;
mod turns;

use calls::OpenCall;
use caravan_proto::billing::{Charge, RunTotal, hold_response};
use caravan_proto::common::Decision;
use caravan_proto::conversations::{
    CallRequest, Caps, Claim, Entry, Mail, Park, Progress, RunEnded, RunStatus, Turn, entry, mail,
};
use caravan_proto::tools::{CallResult, call_tool_response};
use turns::Attempt;

/// A run fails once this many owners in a row have gone without writing anything.
const MAX_LOST_OWNERS: i64 = 6;

#[derive(Clone, Debug)]
pub enum Input {
    /// Answers [`Effect::Fence`] and [`Effect::Settle`].
    Settled(RunTotal),
    Held(Admission),
    Replied(Box<Reply>),
    Answered {
        call_id: String,
        outcome: call_tool_response::Outcome,
    },
    /// The whole inbox.
    Mail(Vec<Mail>),
    /// The owner is shutting down.
    HandOver,
}

/// Whether the model may be called.
#[derive(Clone, Debug)]
pub enum Admission {
    Billing(hold_response::Outcome),
    Paused,
    Impossible(Ending),
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Not yet numbered.
    pub turn: Turn,
    pub retry_after_ms: Option<i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Fence {
        logged: Vec<Charge>,
    },
    Hold {
        attempt: i64,
    },
    AskModel {
        turn: u32,
        max_output_tokens: i64,
    },
    /// Makes the model's reply come at once.
    Interrupt,
    Settle(Charge),
    Call(ToolOrder),
    Close(ToolOrder, CallResult),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolOrder {
    pub request: CallRequest,
    pub max_result_bytes: u32,
    pub decision: Option<Decision>,
}

#[derive(Debug, Default)]
pub struct Step {
    /// Where the first of `entries` goes.
    pub position: i64,
    pub entries: Vec<Entry>,
    pub park: Option<Park>,
    pub effects: Vec<Effect>,
    /// This owner has nothing more to do: the run has ended, or can be handed over.
    pub is_last: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub status: RunStatus,
    pub reason: Option<String>,
    pub message: Option<String>,
}

impl Ending {
    const COMPLETED: Self = Self { status: RunStatus::Completed, reason: None, message: None };
    const CANCELLED: Self = Self { status: RunStatus::Cancelled, reason: None, message: None };

    fn stopped(reason: &str) -> Self {
        Self { status: RunStatus::Stopped, reason: Some(reason.to_owned()), message: None }
    }

    pub fn failed(code: &str, message: &str) -> Self {
        Self { status: RunStatus::Failed, reason: Some(code.to_owned()), message: Some(message.to_owned()) }
    }
}

#[derive(Default)]
pub struct Run {
    id: String,
    epoch: i64,
    approval_ms: i64,

    // What the log says.
    next_position: i64,
    caps: Caps,
    turns_kept: u32,
    /// Broken attempts since the last kept turn.
    failures: u32,
    output: String,
    calls: Vec<OpenCall>,
    /// How the last turn ends the run, if it does.
    verdict: Option<Ending>,

    // What only this owner knows.
    now_ms: i64,
    /// When the run would have begun, had it never waited.
    began_ms: i64,
    total: RunTotal,
    is_settling: bool,
    attempts_made: i64,
    attempt: Attempt,
    /// No hold is asked for before this time.
    not_before_ms: i64,
    /// Why the run must end early.
    stop: Option<Ending>,
    is_leaving: bool,
    mail_read: i64,
    next: Step,
}

impl Run {
    /// `log` holds the run's entries so far, the first at `first_position`.
    pub fn resume(claim: &Claim, first_position: i64, log: &[Entry], approval_ms: i64, now_ms: i64) -> Self {
        let mut run = Self {
            id: claim.key.as_ref().map(|key| key.run_id.clone()).unwrap_or_default(),
            epoch: claim.epoch,
            approval_ms,
            next_position: first_position,
            began_ms: now_ms - log.last().map_or(0, |entry| entry.worked_ms),
            ..Self::default()
        };
        log.iter().filter_map(|entry| entry.kind.as_ref()).for_each(|kind| run.fold(kind));
        if claim.epoch > 1 {
            let charges = log.iter().filter_map(|entry| match &entry.kind {
                Some(entry::Kind::Turn(turn)) => Some(turns::charge(turn)),
                _ => None,
            });
            run.bill(Effect::Fence { logged: charges.collect() });
        }
        if claim.lost_owners >= MAX_LOST_OWNERS {
            run.stop = Some(Ending::failed("crash_loop", "every process that took this run on was lost with it"));
        }
        run
    }

    /// With no inputs, it acts on the passing of time.
    pub fn step(&mut self, inputs: impl IntoIterator<Item = Input>, now_ms: i64) -> Step {
        self.now_ms = now_ms;
        self.next.position = self.next_position;
        inputs.into_iter().for_each(|input| self.absorb(input));
        self.advance();
        std::mem::take(&mut self.next)
    }

    /// When to step again, even if nothing has happened.
    pub fn wake_at_ms(&self) -> Option<i64> {
        let times = [self.began_ms + self.caps.max_work_ms, self.not_before_ms];
        times.into_iter().chain(self.approval_deadlines()).filter(|time| *time > self.now_ms).min()
    }

    pub fn mail_read(&self) -> i64 {
        self.mail_read
    }

    pub fn progress(&self) -> Progress {
        let ending = self.verdict.as_ref().filter(|_| self.attempt == Attempt::Over);
        Progress {
            reason: ending.and_then(|ending| ending.reason.clone()),
            message: ending.and_then(|ending| ending.message.clone()),
            output: self.output.clone(),
            pending_approvals: self.pending_approvals().cloned().collect(),
            usage: self.total.usage,
            cost_nanos: self.total.cost_nanos,
        }
    }

    fn absorb(&mut self, input: Input) {
        match input {
            Input::Settled(total) => (self.total, self.is_settling) = (total, false),
            Input::Held(admission) => self.on_held(admission),
            Input::Replied(reply) => self.on_reply(*reply),
            Input::Answered { call_id, outcome } => self.on_answer(call_id, outcome),
            Input::Mail(inbox) => {
                self.mail_read = self.mail_read.max(inbox.len() as i64);
                for mail in inbox.into_iter().filter_map(|mail| mail.kind) {
                    match mail {
                        mail::Kind::Cancel(_) => drop(self.stop.get_or_insert(Ending::CANCELLED)),
                        mail::Kind::Decision(decision) => self.on_decision(decision),
                    }
                }
            }
            Input::HandOver => self.is_leaving = true,
        }
    }

    fn advance(&mut self) {
        if self.worked_ms() >= self.caps.max_work_ms {
            self.stop.get_or_insert_with(|| Ending::stopped("max_seconds"));
        }
        if self.is_with_the_model() {
            return;
        }
        if !self.is_leaving {
            self.dispatch_calls();
        }
        if self.is_settling {
            return;
        }
        let ending = self.ending();
        if (ending.is_some() || self.is_leaving) && self.give_up_hold() {
            return;
        }
        match ending {
            Some(ending) => self.end(ending),
            None if self.is_leaving => self.next.is_last = true,
            None if !self.calls.is_empty() => self.park_if_only_people_are_left(),
            None => self.ask_for_hold(),
        }
    }

    fn ending(&self) -> Option<Ending> {
        let turn_cap = || (self.turns_kept >= self.caps.max_turns).then(|| Ending::stopped("max_turns"));
        self.calls.is_empty().then(|| self.verdict.clone().or_else(|| self.stop.clone()).or_else(turn_cap))?
    }

    fn end(&mut self, ending: Ending) {
        let Ending { status, reason, message } = ending.clone();
        let RunTotal { usage, cost_nanos } = self.total;
        self.append(entry::Kind::Ended(RunEnded { status: status.into(), reason, message, usage, cost_nanos }));
        (self.verdict, self.attempt, self.next.is_last) = (Some(ending), Attempt::Over, true);
    }

    fn append(&mut self, kind: entry::Kind) {
        self.fold(&kind);
        let entry =
            Entry { run_id: self.id.clone(), at_ms: self.now_ms, worked_ms: self.worked_ms(), kind: Some(kind) };
        self.next.entries.push(entry);
    }

    /// The one way that the log changes the state, for new entries and recovered ones alike.
    fn fold(&mut self, kind: &entry::Kind) {
        self.next_position += 1;
        match kind {
            entry::Kind::Started(started) => self.caps = started.caps.unwrap_or_default(),
            entry::Kind::Turn(turn) => self.fold_turn(turn),
            entry::Kind::Approval(approval) => self.fold_approval(approval),
            entry::Kind::Decision(decision) => self.fold_decision(decision),
            entry::Kind::Result(result) => self.calls.retain(|call| call.id() != result.call_id),
            entry::Kind::Ended(_) => {}
        }
    }

    fn bill(&mut self, effect: Effect) {
        self.is_settling = true;
        self.next.effects.push(effect);
    }

    fn worked_ms(&self) -> i64 {
        self.now_ms - self.began_ms
    }
}
