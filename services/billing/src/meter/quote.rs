//! What one model attempt or tool call must hold, and what it costs in the end.

use super::Refusal;
use crate::ledger::{Details, Entry};
use crate::prices::{Price, marked_up};
use caravan_project::Settings;
use caravan_proto::billing::{Budget, Charge, EntryKind, Grant, HoldRequest};
use caravan_proto::common::Usage;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// An answer shorter than this is not worth its input.
const MIN_OUTPUT_TOKENS: i64 = 64;
/// Far more than any model takes. A count outside it would break every sum that it entered.
const MAX_TOKENS: i64 = 1 << 32;

/// Money set aside. It keeps the price and the markup of that moment, so a change to them cannot outgrow it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub amount: i64,
    agent: String,
    metadata: BTreeMap<String, String>,
    of: Purchase,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Purchase {
    Attempt(Attempt),
    Call { tool: String, cost: i64 },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Attempt {
    provider: String,
    model: String,
    price: Price,
    markup_basis_points: i64,
    likely_input_tokens: i64,
    max_output_tokens: i64,
    lowered_by: i32,
}

/// What a request is priced by, and must fit in.
pub struct Terms<'a> {
    pub settings: &'a Settings,
    pub today: Date,
    pub markup_basis_points: i64,
    /// What settled spend leaves of each budget that applies.
    pub unspent: Vec<(Budget, i64)>,
}

impl Hold {
    pub fn quote(request: &HoldRequest, terms: &Terms) -> Result<Self, Refusal> {
        let (amount, of) = if request.tool.is_empty() { attempt(request, terms)? } else { call(request, terms)? };
        Ok(Self { amount, agent: request.agent.clone(), metadata: request.metadata.clone(), of })
    }

    pub fn grant(&self) -> Grant {
        match self.of {
            Purchase::Attempt(Attempt { max_output_tokens, lowered_by, .. }) => Grant { max_output_tokens, lowered_by },
            Purchase::Call { .. } => Grant::default(),
        }
    }

    /// The charge for a hold that was lost with its owner.
    pub fn guess(&self) -> Charge {
        match self.of {
            Purchase::Attempt(Attempt { likely_input_tokens: input_tokens, .. }) => {
                Charge { usage: Some(Usage { input_tokens, ..Usage::default() }), estimated: true, ..Charge::default() }
            }
            Purchase::Call { .. } => Charge::default(),
        }
    }

    /// Every model attempt has an entry, and a tool call has one if it is charged.
    pub fn into_entry(self, charge: &Charge) -> Option<Entry> {
        let entry = match self.of {
            Purchase::Attempt(attempt) => attempt.into_entry(charge, self.amount),
            Purchase::Call { tool, cost } if charge.is_call_charged => {
                let details = Details { cost, ..Details::default() };
                Entry { kind: EntryKind::Tool, amount: self.amount, tool, details, ..Entry::default() }
            }
            Purchase::Call { .. } => return None,
        };
        Some(Entry { agent: self.agent, metadata: self.metadata, ..entry })
    }
}

fn attempt(request: &HoldRequest, terms: &Terms) -> Result<(i64, Purchase), Refusal> {
    let price = Price::of(&request.model, request.keyless, terms.today, terms.settings).ok_or(Refusal::NoPrice)?;
    let rates = price.dearest_rates(request.max_input_tokens).marked_up(terms.markup_basis_points);
    let worst = rates.worst_case(request.max_input_tokens);
    let (mut max_output_tokens, mut lowered_by) = (request.max_output_tokens, Budget::Unspecified);
    for &(budget, unspent) in &terms.unspent {
        let affordable = worst.affordable_output(unspent);
        if affordable < MIN_OUTPUT_TOKENS.min(request.max_output_tokens) {
            return Err(Refusal::Exhausted(budget));
        } else if affordable < max_output_tokens {
            (max_output_tokens, lowered_by) = (affordable, budget);
        }
    }
    let attempt = Attempt {
        provider: request.provider.clone(),
        model: request.model.clone(),
        price,
        markup_basis_points: terms.markup_basis_points,
        likely_input_tokens: request.likely_input_tokens.min(request.max_input_tokens),
        max_output_tokens,
        lowered_by: lowered_by.into(),
    };
    Ok((worst.nanos(max_output_tokens), Purchase::Attempt(attempt)))
}

fn call(request: &HoldRequest, terms: &Terms) -> Result<(i64, Purchase), Refusal> {
    let cost = terms.settings.tool_prices.get(&request.tool).ok_or(Refusal::NoPrice)?.nanos;
    let amount = marked_up(cost, terms.markup_basis_points);
    match terms.unspent.iter().find(|(_, unspent)| amount > *unspent) {
        Some((budget, _)) => Err(Refusal::Exhausted(*budget)),
        None => Ok((amount, Purchase::Call { tool: request.tool.clone(), cost })),
    }
}

impl Attempt {
    fn into_entry(self, charge: &Charge, held: i64) -> Entry {
        let mut usage = charge.usage.unwrap_or_default();
        let Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens } = &mut usage;
        for count in [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] {
            *count = (*count).clamp(0, MAX_TOKENS);
        }
        let cache_write_1h_tokens = charge.cache_write_1h_tokens.clamp(0, usage.cache_write_tokens);
        let listed = self.price.rates_for(usage.prompt_tokens());
        let rates = listed.marked_up(self.markup_basis_points);
        let priced = rates.cost_nanos(usage, cache_write_1h_tokens);
        // Only a provider's own report may pass the hold.
        let amount = if charge.estimated { priced.min(held) } else { priced };
        let details = Details {
            provider: self.provider,
            cost: listed.cost_nanos(usage, cache_write_1h_tokens).min(amount),
            rates: Some(rates),
            cache_write_1h_tokens,
            is_estimate: charge.estimated,
            ..Details::default()
        };
        let cache_savings = rates.uncached_nanos(usage) - priced;
        Entry { kind: EntryKind::Model, amount, cache_savings, usage, model: self.model, details, ..Entry::default() }
    }
}
