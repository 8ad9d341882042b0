//! Top-ups and corrections: the entries that people make.

use super::{AccountId, Locked, Payer};
use crate::ledger::{self, Details, Entry};
use caravan_chassis::db::{Db, DbError};
use caravan_chassis::money::format_usd;
use caravan_proto::billing::EntryKind;

/// A billion dollars, which leaves room to add without overflow.
const MAX_NANOS: i64 = 1_000_000_000_000_000_000;

#[derive(Debug, thiserror::Error)]
pub enum AdjustError {
    #[error("this idempotency key was used for another account or amount")]
    KeyReused,
    #[error("this account has no prepaid credit to correct")]
    NotPrepaid,
    #[error("this would leave the account's {0} at {1} dollars, and it must be from zero to a billion")]
    OutOfRange(&'static str, String),
    #[error(transparent)]
    Store(#[from] DbError),
}

/// Posts `entry`, or finds the one that was posted with its idempotency key.
pub async fn adjust(db: &Db, account: &AccountId, entry: Entry) -> Result<Entry, AdjustError> {
    let mut tx = db.begin().await?;
    let mut locked = Locked::lock(&mut tx, [account.as_key()]).await?;
    if let Some(first) = ledger::by_key(&mut tx, &account.tenant_id, entry.idempotency_key.as_deref()).await? {
        let is_repeat = first.user == account.user
            && (first.kind, first.amount, first.credit) == (entry.kind, entry.amount, entry.credit);
        return if is_repeat { Ok(first) } else { Err(AdjustError::KeyReused) };
    }
    locked.with(account.as_key(), |payer| post(payer, entry))?;
    tx.execute_together(locked.writes()).await?;
    tx.commit().await?;
    Ok(locked.entries().last().cloned().unwrap_or_default())
}

fn post(payer: &mut Payer, entry: Entry) -> Result<(), AdjustError> {
    let (account, limits) = payer.own();
    if entry.is_funding() && account.limits.credit.is_none() {
        if entry.kind == EntryKind::Correction && limits.credit.is_none() {
            return Err(AdjustError::NotPrepaid);
        }
        // A first top-up must all be there to spend, on top of what a default had left.
        let credit = limits.credit.unwrap_or(0).max(account.spent);
        if credit > 0 {
            payer.post(noted(EntryKind::Correction, credit, "what was allowed before the first top-up"));
        }
    }
    payer.post(entry);
    let (account, _) = payer.own();
    let figures = [("credit", account.limits.credit.unwrap_or(0)), ("spend", account.spent)];
    let outlier = figures.into_iter().find(|(_, nanos)| !(0..=MAX_NANOS).contains(nanos));
    outlier.map_or(Ok(()), |(name, nanos)| Err(AdjustError::OutOfRange(name, format_usd(nanos))))
}

pub(super) fn first_top_up(credit: i64) -> Entry {
    noted(EntryKind::TopUp, credit, "the budget that the tenant was created with")
}

fn noted(kind: EntryKind, credit: i64, note: &str) -> Entry {
    Entry { kind, credit, details: Details { note: note.to_owned(), ..Details::default() }, ..Entry::default() }
}
