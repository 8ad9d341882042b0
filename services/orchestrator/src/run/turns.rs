//! The machine's dealings with the model: hold, ask, log the attempt, settle.

use super::{Admission, Effect, Ending, Reply, Run};
use caravan_proto::billing::{Budget, Charge, hold_response::Outcome};
use caravan_proto::conversations::{RunStatus, Turn, TurnEnd, block, entry};

const MAX_RETRIES: u32 = 4;
const FIRST_RETRY_MS: i64 = 500;
const MAX_RETRY_AFTER_MS: i64 = 60_000;
const PAUSE_POLL_MS: i64 = 500;
/// One failure may be bad luck, and the fallback is the second choice.
const RETRIES_BEFORE_FALLBACK: u32 = 1;

/// Reasons of logged attempts that the machine itself gives.
const CANCELLED: &str = "cancelled";
const HANDED_OVER: &str = "handed_over";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Attempt {
    #[default]
    None,
    Holding,
    /// A hold was asked for and not given. A repeat of the request may have been, so it is settled all the same.
    Unheld,
    Streaming {
        lowered_by: Budget,
        is_interrupted: bool,
    },
    /// The run has ended.
    Over,
}

pub(super) fn charge(turn: &Turn) -> Charge {
    Charge {
        epoch: turn.epoch,
        attempt: turn.attempt,
        usage: turn.usage,
        estimated: turn.usage_estimated,
        cache_write_1h_tokens: turn.cache_write_1h_tokens,
        is_call_charged: false,
    }
}

fn limit_reason(budget: Budget) -> &'static str {
    match budget {
        Budget::Run => "max_cost",
        Budget::User | Budget::Tenant | Budget::Unspecified => "budget_exhausted",
    }
}

impl Run {
    pub(super) fn ask_for_hold(&mut self) {
        if self.now_ms < self.not_before_ms {
            return;
        }
        if std::mem::replace(&mut self.attempt, Attempt::Holding) == Attempt::None {
            (self.attempts_made, self.hold_wanted_since_ms) = (self.attempts_made + 1, self.now_ms);
        }
        self.next
            .effects
            .push(Effect::Hold { attempt: self.attempts_made, waiting_since_ms: self.hold_wanted_since_ms });
    }

    pub(super) fn on_held(&mut self, admission: Admission) {
        if self.attempt != Attempt::Holding {
            return;
        }
        self.attempt = Attempt::Unheld;
        match admission {
            Admission::Billing(Outcome::Granted(_)) if self.stop.is_some() || self.is_leaving => {}
            Admission::Billing(Outcome::Granted(grant)) => {
                self.attempt = Attempt::Streaming { lowered_by: grant.lowered_by(), is_interrupted: false };
                let turn = self.turns_kept + 1;
                self.next.effects.push(Effect::AskModel { turn, max_output_tokens: grant.max_output_tokens });
            }
            // Billing has done the waiting.
            Admission::Billing(Outcome::Crowded(_)) => {}
            Admission::Paused => self.wait(PAUSE_POLL_MS),
            Admission::Fenced => (self.attempt, self.next.is_last) = (Attempt::Over, true),
            Admission::Billing(Outcome::Exhausted(budget)) => {
                self.stop.get_or_insert(Ending::stopped(limit_reason(budget.try_into().unwrap_or(Budget::Tenant))));
            }
            Admission::Impossible(ending) => drop(self.stop.get_or_insert(ending)),
        }
    }

    /// Whether the run can only wait for billing's or the model's answer. It hurries a model that is no longer wanted.
    pub(super) fn is_with_the_model(&mut self) -> bool {
        match &mut self.attempt {
            Attempt::Streaming { is_interrupted, .. } => {
                if (self.stop.is_some() || self.is_leaving) && !std::mem::replace(is_interrupted, true) {
                    self.next.effects.push(Effect::Interrupt);
                }
                true
            }
            // Billing may keep a request waiting for seconds. Settling it ends the wait.
            Attempt::Holding => self.stop.is_none() && !self.is_leaving,
            Attempt::Over => true,
            Attempt::None | Attempt::Unheld => false,
        }
    }

    /// Settles, for nothing, a hold that will not be used. Returns whether there was one.
    pub(super) fn give_up_hold(&mut self) -> bool {
        let was_asked_for = matches!(std::mem::take(&mut self.attempt), Attempt::Holding | Attempt::Unheld);
        if was_asked_for {
            self.bill(Effect::Settle(Charge { epoch: self.epoch, attempt: self.attempts_made, ..Charge::default() }));
        }
        was_asked_for
    }

    pub(super) fn on_reply(&mut self, Reply { turn, retry_after_ms, may_fall_back }: Reply) {
        let Attempt::Streaming { lowered_by, .. } = std::mem::take(&mut self.attempt) else { return };
        let mut turn = Turn { number: self.turns_kept + 1, epoch: self.epoch, attempt: self.attempts_made, ..turn };
        match (turn.end(), &self.stop) {
            (TurnEnd::Interrupted, Some(stop)) => turn.reason = stop.reason.as_deref().unwrap_or(CANCELLED).to_owned(),
            (TurnEnd::Interrupted, None) => (turn.end, turn.reason) = (TurnEnd::Broken.into(), HANDED_OVER.to_owned()),
            (TurnEnd::Cut, _) if turn.reason == "max_tokens" && lowered_by != Budget::Unspecified => {
                turn.reason = limit_reason(lowered_by).to_owned();
                // What a summary leaves out is lost to the model for good, so a budget must not be what shortens it.
                turn.summary.iter_mut().for_each(|summary| summary.text.clear());
            }
            (end, _) if may_fall_back && (end == TurnEnd::Failed || self.failures >= RETRIES_BEFORE_FALLBACK) => {
                (turn.end, turn.falls_back) = (TurnEnd::Broken.into(), true);
            }
            (TurnEnd::Broken, _) if turn.overflow_tokens > 0 => {}
            (TurnEnd::Broken, _) if self.failures >= MAX_RETRIES => turn.set_end(TurnEnd::Failed),
            (TurnEnd::Broken, _) => match retry_after_ms {
                Some(delay_ms) => self.not_before_ms = self.now_ms + delay_ms.min(MAX_RETRY_AFTER_MS),
                None => self.wait(FIRST_RETRY_MS << self.failures),
            },
            _ => {}
        }
        if !turn.is_kept() {
            turn.blocks.clear();
        }
        // Only a turn that ends by asking for its calls may have any.
        let runs_calls = turn.end() == TurnEnd::Finished;
        turn.blocks.retain(|block| runs_calls || !matches!(block.kind, Some(block::Kind::Call(_))));
        let calls = turn.blocks.iter_mut().filter_map(|block| match &mut block.kind {
            Some(block::Kind::Call(call)) => Some(call),
            _ => None,
        });
        for (index, call) in calls.enumerate() {
            call.call_id = format!("call_{}_{index}", self.next_position);
        }
        self.bill(Effect::Settle(charge(&turn)));
        self.append(entry::Kind::Turn(turn));
    }

    pub(super) fn fold_turn(&mut self, turn: &Turn) {
        if turn.finished_summary().is_some() || turn.falls_back {
            self.failures = 0;
            return;
        } else if turn.is_kept() {
            (self.turns_kept, self.failures, self.output) = (turn.number, 0, turn.text());
            self.open_calls(turn);
        } else if turn.reason != HANDED_OVER && turn.overflow_tokens == 0 {
            self.failures += 1;
        }
        self.verdict = match turn.end() {
            TurnEnd::Finished if self.calls.is_empty() => Some(Ending::COMPLETED),
            TurnEnd::Finished | TurnEnd::Paused | TurnEnd::Broken | TurnEnd::Unspecified => None,
            TurnEnd::Interrupted if turn.reason == CANCELLED => Some(Ending::CANCELLED),
            TurnEnd::Interrupted | TurnEnd::Cut => Some(Ending::stopped(&turn.reason)),
            TurnEnd::Refused => {
                let message = Some(turn.message.clone()).filter(|message| !message.is_empty());
                Some(Ending { status: RunStatus::Stopped, reason: Some("refusal".to_owned()), message })
            }
            TurnEnd::Failed => Some(Ending::failed(&turn.reason, &turn.message)),
        };
    }

    /// Takes up to a quarter off, by the clock's low digits, so that runs that failed together spread out.
    fn wait(&mut self, delay_ms: i64) {
        self.not_before_ms = self.now_ms + delay_ms - delay_ms * (self.now_ms * 37 % 250) / 1000;
    }
}
