//! A run as a pure state machine: it never waits and reads no clock.
//!
//! Each step takes in what has happened and says what to append and what to start. The driver starts a step's effects
//! only once its entries are committed. A new owner folds the log and asks again for whatever has no answer there.

mod calls;
mod review;
#[cfg(test)]
mod simulation;
mod turns;

use calls::OpenCall;
use caravan_proto::billing::{Charge, RunTotal, hold_response};
use caravan_proto::common::{CallStatus, Decision};
use caravan_proto::conversations::{
    BudgetWarning, CallRequest, Caps, Claim, Entry, Mail, Park, Progress, Question, Review, RunEnded, RunStatus,
    ToolResult, Turn, entry, mail,
};
use review::Reviews;
use turns::Attempt;

/// A run fails once this many owners in a row have gone without writing anything.
const MAX_LOST_OWNERS: i64 = 6;

#[derive(Clone, Debug)]
pub enum Input {
    /// Answers [`Effect::Fence`] and [`Effect::Settle`].
    Settled(RunTotal, Vec<BudgetWarning>),
    Held(Admission),
    Replied(Box<Reply>),
    Answered {
        call_id: String,
        outcome: Outcome,
    },
    Reviewed(Review),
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
    /// The run has passed to another owner, unless this one had given the hold up.
    Fenced,
}

/// What has come of a call.
#[derive(Clone, Debug)]
pub enum Outcome {
    Result(Box<ToolResult>),
    /// Never empty.
    Questions(Vec<Question>),
}

impl Outcome {
    pub fn saying(status: CallStatus, text: impl Into<String>) -> Self {
        Self::Result(Box::new(ToolResult::saying(status, text)))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// Not yet numbered.
    pub turn: Turn,
    pub retry_after_ms: Option<i64>,
    /// The model seems to be down, and there is another.
    pub may_fall_back: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Fence {
        logged: Vec<Charge>,
    },
    Hold {
        attempt: i64,
        waiting_since_ms: i64,
    },
    AskModel {
        turn: u32,
        max_output_tokens: i64,
    },
    /// Makes the model's reply come at once.
    Interrupt,
    Settle(Charge),
    Call(ToolOrder),
    /// With the result to record if the call was never sent.
    Close(ToolOrder, Box<ToolResult>),
    Review {
        answer: String,
        /// How often the hooks have sent the model back. `None` once they may do so no more.
        objections: Option<u32>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOrder {
    pub request: CallRequest,
    pub max_result_bytes: u32,
    /// On the call itself.
    pub decision: Option<Decision>,
    /// To its input requests or its sub-agent's questions, each with the question's state. Oldest first.
    pub answers: Vec<(Vec<u8>, Decision)>,
    /// The hold to take for the tool's price.
    pub fee_attempt: Option<i64>,
    /// The skills loaded in this run.
    pub skills: Vec<String>,
    pub children_before: u32,
    pub work_left_ms: i64,
}

/// What the project asks of a run, beyond its caps.
pub struct Rules {
    pub approval_ms: i64,
    pub reviews_answers: bool,
    pub has_price: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

impl Default for Rules {
    fn default() -> Self {
        Self { approval_ms: 0, reviews_answers: false, has_price: Box::new(|_| false) }
    }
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
    rules: Rules,

    // What the log says.
    next_position: i64,
    caps: Caps,
    turns_kept: u32,
    /// Broken attempts since the last kept turn.
    failures: u32,
    output: String,
    calls: Vec<OpenCall>,
    skills: Vec<String>,
    children_asked_for: u32,
    /// Of the sub-agents that have ended.
    children_total: RunTotal,
    reviews: Reviews,
    /// How the last turn ends the run, if it does.
    verdict: Option<Ending>,

    // What only this owner knows.
    now_ms: i64,
    /// When the run would have begun, had it never waited.
    began_ms: i64,
    own_total: RunTotal,
    open_settlements: u32,
    attempts_made: i64,
    attempt: Attempt,
    /// No hold is asked for before this time.
    not_before_ms: i64,
    hold_wanted_since_ms: i64,
    /// Why the run must end early.
    stop: Option<Ending>,
    /// It is being cancelled after a restore, so a call with no record may still have been made.
    is_from_backup: bool,
    is_leaving: bool,
    mail_read: i64,
    next: Step,
}

impl Run {
    /// `log` holds the run's entries so far, the first at `first_position`.
    pub fn resume(claim: &Claim, first_position: i64, log: &[Entry], rules: Rules, now_ms: i64) -> Self {
        let mut run = Self {
            id: claim.key.as_ref().map(|key| key.run_id.clone()).unwrap_or_default(),
            epoch: claim.epoch,
            rules,
            now_ms,
            next_position: first_position,
            began_ms: now_ms - log.last().map_or(0, |entry| entry.worked_ms),
            ..Self::default()
        };
        log.iter().filter_map(|entry| entry.kind.as_ref()).for_each(|kind| run.fold(kind));
        if claim.epoch > 1 {
            let charges = log.iter().filter_map(|entry| match &entry.kind {
                Some(entry::Kind::Turn(turn)) => Some(turns::charge(turn)),
                Some(entry::Kind::Result(result)) => Some(calls::fee_charge(result.fee?, true)),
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
            usage: self.total().usage,
            cost_nanos: self.total().cost_nanos,
            result: self.reviews.result.clone(),
        }
    }

    fn total(&self) -> RunTotal {
        let mut usage = self.own_total.usage.unwrap_or_default();
        usage += self.children_total.usage.unwrap_or_default();
        RunTotal { usage: Some(usage), cost_nanos: self.own_total.cost_nanos + self.children_total.cost_nanos }
    }

    fn absorb(&mut self, input: Input) {
        match input {
            Input::Settled(total, warnings) => {
                self.open_settlements -= 1;
                // Answers can overtake each other, and a total only grows.
                if total.cost_nanos >= self.own_total.cost_nanos {
                    self.own_total = total;
                }
                warnings.into_iter().for_each(|warning| self.append(entry::Kind::BudgetWarning(warning)));
            }
            Input::Reviewed(review) => self.on_review(review),
            Input::Held(admission) => self.on_held(admission),
            Input::Replied(reply) => self.on_reply(*reply),
            Input::Answered { call_id, outcome } => self.on_answer(call_id, outcome),
            Input::Mail(inbox) => {
                self.mail_read = self.mail_read.max(inbox.len() as i64);
                for mail in inbox.into_iter().filter_map(|mail| mail.kind) {
                    match mail {
                        mail::Kind::Cancel(cancel) => {
                            self.stop.get_or_insert(Ending::CANCELLED);
                            self.is_from_backup |= cancel.after_restore;
                        }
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
        if self.open_settlements > 0 {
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
            None if self.awaits_review() => self.ask_for_review(),
            None => self.ask_for_hold(),
        }
    }

    fn ending(&self) -> Option<Ending> {
        if self.awaits_review() {
            return self.stop.clone();
        }
        let turn_cap = || (self.turns_kept >= self.caps.max_turns).then(|| Ending::stopped("max_turns"));
        self.calls.is_empty().then(|| self.verdict.clone().or_else(|| self.stop.clone()).or_else(turn_cap))?
    }

    fn end(&mut self, ending: Ending) {
        let Ending { status, reason, message } = ending.clone();
        let (RunTotal { usage, cost_nanos }, result) = (self.total(), self.reviews.result.clone());
        self.append(entry::Kind::Ended(RunEnded { status: status.into(), reason, message, usage, cost_nanos, result }));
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
            entry::Kind::Started(started) => {
                (self.caps, self.skills) = (started.caps.unwrap_or_default(), Vec::from_iter(started.skill.clone()));
            }
            entry::Kind::Turn(turn) => self.fold_turn(turn),
            entry::Kind::Question(question) => self.fold_question(question),
            entry::Kind::Decision(decision) => self.fold_decision(decision),
            entry::Kind::Result(result) => self.fold_result(result),
            entry::Kind::Review(review) => self.fold_review(review),
            entry::Kind::BudgetWarning(_) | entry::Kind::Ended(_) => {}
        }
    }

    fn bill(&mut self, effect: Effect) {
        self.open_settlements += 1;
        self.next.effects.push(effect);
    }

    fn worked_ms(&self) -> i64 {
        self.now_ms - self.began_ms
    }
}
