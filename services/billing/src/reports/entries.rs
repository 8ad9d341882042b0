//! A ledger entry on the wire.

use super::Reader;
use crate::accounts::TENANT_ACCOUNT;
use crate::ledger::Entry;
use crate::prices::Rates;
use caravan_chassis::money::format_usd;
use caravan_proto::billing::{EntryKind, LedgerEntry, TokenRates};
use caravan_proto::timestamp;

pub fn show(entry: Entry, reader: Reader) -> LedgerEntry {
    let [debit_account, credit_account] = sides(&entry);
    let provider_cost_usd = (entry.is_usage() && reader == Reader::Operator).then(|| format_usd(entry.details.cost));
    let details = entry.details;
    LedgerEntry {
        number: entry.number,
        kind: entry.kind.into(),
        created_at: Some(timestamp(entry.created_at_ms)),
        user: entry.user,
        debit_account,
        credit_account,
        amount_usd: format_usd(entry.amount),
        credit_usd: format_usd(entry.credit),
        run_id: details.run_id,
        child_run_id: details.child_run_id,
        agent: entry.agent,
        provider: details.provider,
        model: entry.model,
        tool: entry.tool,
        usage: Some(entry.usage),
        cache_write_1h_tokens: details.cache_write_1h_tokens,
        rates: details.rates.map(rates),
        estimated: details.is_estimate,
        provider_cost_usd,
        metadata: entry.metadata,
        idempotency_key: entry.idempotency_key.unwrap_or_default(),
        note: details.note,
        created_by: details.created_by,
    }
}

/// The account that the money left, and the one that it entered.
fn sides(entry: &Entry) -> [String; 2] {
    let own = if entry.user == TENANT_ACCOUNT { "tenant".to_owned() } else { format!("users/{}", entry.user) };
    match entry.kind {
        EntryKind::Model => [own, format!("providers/{}", entry.details.provider)],
        EntryKind::Tool => [own, format!("tools/{}", entry.tool)],
        EntryKind::TopUp => ["funding".to_owned(), own],
        _ if entry.amount > entry.credit => [own, "corrections".to_owned()],
        _ => ["corrections".to_owned(), own],
    }
}

fn rates(rates: Rates) -> TokenRates {
    let [input_usd, cache_write_usd, cache_write_1h_usd, cache_read_usd, output_usd] = rates.0.map(format_usd);
    TokenRates { input_usd, cache_write_usd, cache_write_1h_usd, cache_read_usd, output_usd }
}
