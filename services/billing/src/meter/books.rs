//! The rules of holding and settling, applied in memory to the rows that a transaction has locked.

use crate::prices::Price;
use caravan_chassis::telemetry::metrics;
use caravan_proto::billing::{Budget, Charge, Grant, HoldRequest, RunTotal, hold_response::Outcome};
use caravan_proto::common::Usage;
use prometheus_client::metrics::counter::Counter;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// An answer shorter than this is not worth its input.
const MIN_OUTPUT_TOKENS: i64 = 64;

static OVERRUNS: LazyLock<Counter> =
    LazyLock::new(|| metrics::counter("hold_overruns", "Attempts for which a provider reported more than was held"));

/// An epoch and an attempt.
pub type AttemptId = (i64, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Account {
    pub budget: Option<i64>,
    pub spent: i64,
    pub held: i64,
}

#[derive(Clone)]
pub struct Hold {
    pub amount: i64,
    pub terms: Terms,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub agent: String,
    pub provider: String,
    pub model: String,
    price: Price,
    likely_input_tokens: i64,
    max_output_tokens: i64,
    lowered_by: i32,
}

pub struct Posting {
    pub id: AttemptId,
    pub terms: Terms,
    pub usage: Usage,
    pub amount: i64,
    pub is_estimate: bool,
}

/// One run's holds and spend, and what has changed in them.
#[derive(Default)]
pub struct RunBook {
    pub holds: BTreeMap<AttemptId, Hold>,
    pub settled: BTreeSet<AttemptId>,
    pub usage: Usage,
    pub spent: i64,
    /// No hold is given to an earlier attempt.
    pub fence: AttemptId,
    pub taken: Vec<AttemptId>,
    pub postings: Vec<Posting>,
    pub is_fence_moved: bool,
}

/// A run with the accounts that it spends from.
pub struct Books<'a> {
    pub run: &'a mut RunBook,
    pub user: &'a mut Account,
    pub tenant: &'a mut Account,
}

impl Books<'_> {
    /// `None` if the attempt is fenced or over.
    pub fn hold(&mut self, id: AttemptId, request: &HoldRequest, price: Price) -> Option<Outcome> {
        if id < self.run.fence || self.run.settled.contains(&id) {
            return None;
        }
        if let Some(Hold { terms, .. }) = self.run.holds.get(&id) {
            return Some(Outcome::Granted(Grant {
                max_output_tokens: terms.max_output_tokens,
                lowered_by: terms.lowered_by,
            }));
        }
        let held = self.run.holds.values().map(|hold| hold.amount).sum();
        let run = Account { budget: Some(request.run_cap_nanos), spent: self.run.spent, held };
        let budgets = [(Budget::Tenant, *self.tenant), (Budget::User, *self.user), (Budget::Run, run)];
        let left = budgets.map(|(name, account)| Some((name, (account.budget? - account.spent).max(0), account.held)));

        let mut grant = Grant { max_output_tokens: request.max_output_tokens, lowered_by: 0 };
        for (name, unspent, _) in left.into_iter().flatten() {
            let affordable = price.affordable_output(request.max_input_tokens, unspent);
            if affordable < MIN_OUTPUT_TOKENS.min(request.max_output_tokens) {
                return Some(Outcome::Exhausted(name.into()));
            } else if affordable < grant.max_output_tokens {
                grant = Grant { max_output_tokens: affordable, lowered_by: name.into() };
            }
        }
        let amount = price.worst_nanos(request.max_input_tokens, grant.max_output_tokens);
        if let Some((name, ..)) = left.into_iter().flatten().find(|(_, unspent, held)| amount > (unspent - held).max(0))
        {
            return Some(Outcome::Crowded(name.into()));
        }
        let terms = Terms {
            agent: request.agent.clone(),
            provider: request.provider.clone(),
            model: request.model.clone(),
            price,
            likely_input_tokens: request.likely_input_tokens.min(request.max_input_tokens),
            max_output_tokens: grant.max_output_tokens,
            lowered_by: grant.lowered_by,
        };
        self.run.holds.insert(id, Hold { amount, terms });
        self.run.taken.push(id);
        self.user.held += amount;
        self.tenant.held += amount;
        Some(Outcome::Granted(grant))
    }

    pub fn settle(&mut self, charge: &Charge) {
        let id = (charge.epoch, charge.attempt);
        let Some(hold) = self.run.holds.remove(&id) else {
            // A request for this hold may still be on its way, and nobody would be left to settle it.
            if !self.run.settled.contains(&id) {
                self.raise_fence((charge.epoch, charge.attempt + 1));
            }
            return;
        };
        let usage = charge.usage.unwrap_or_default();
        let cost = hold.terms.price.cost_nanos(usage);
        // Only a provider's own report may pass the hold.
        let amount = if charge.estimated { cost.min(hold.amount) } else { cost };
        if amount > hold.amount {
            OVERRUNS.inc();
            tracing::warn!(held_nanos = hold.amount, cost_nanos = amount, "a provider reported more than was held");
        }
        for account in [&mut *self.user, &mut *self.tenant] {
            account.held -= hold.amount;
            account.spent = account.spent.saturating_add(amount);
        }
        self.run.usage += usage;
        self.run.spent = self.run.spent.saturating_add(amount);
        self.run.settled.insert(id);
        self.run.postings.push(Posting { id, terms: hold.terms, usage, amount, is_estimate: charge.estimated });
    }

    pub fn fence(&mut self, epoch: i64, logged: &[Charge]) {
        self.raise_fence((epoch, 0));
        let charge = |(&(epoch, attempt), hold): (&AttemptId, &Hold)| {
            let usage = Usage { input_tokens: hold.terms.likely_input_tokens, ..Usage::default() };
            let exact = logged.iter().find(|charge| (charge.epoch, charge.attempt) == (epoch, attempt));
            exact.copied().unwrap_or(Charge {
                epoch,
                attempt,
                usage: Some(usage),
                estimated: true,
                ..Charge::default()
            })
        };
        let left_behind: Vec<Charge> = self.run.holds.range(..(epoch, 0)).map(charge).collect();
        left_behind.iter().for_each(|charge| self.settle(charge));
    }

    pub fn total(&self) -> RunTotal {
        RunTotal { usage: Some(self.run.usage), cost_nanos: self.run.spent }
    }

    fn raise_fence(&mut self, to: AttemptId) {
        if to > self.run.fence {
            self.run.fence = to;
            self.run.is_fence_moved = true;
        }
    }
}
