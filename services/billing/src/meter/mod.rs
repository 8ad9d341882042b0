//! Holds and settlements. A batch locks its accounts, applies the rules in memory, and writes back what changed.

mod books;
mod tables;

use crate::prices::Price;
use books::{AttemptId, Books};
use caravan_chassis::batch::{Batched, Batcher};
use caravan_chassis::db::{Db, DbError};
use caravan_proto::billing::{Charge, HoldRequest, RunTotal, hold_response::Outcome};

pub use tables::{TENANT_ACCOUNT, usage_in};

/// Whose money a run spends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Payer {
    pub tenant_id: String,
    pub user: String,
    pub run_id: String,
}

pub enum Action {
    Hold(AttemptId, Box<HoldRequest>, Price),
    Settle(Charge),
    Fence { epoch: i64, logged: Vec<Charge> },
}

pub struct Metered {
    /// Of a hold. `None` if it was fenced.
    pub outcome: Option<Outcome>,
    pub total: RunTotal,
}

pub struct Meter(Batcher<Batches>);

impl Meter {
    pub fn new(db: Db) -> Self {
        Self(Batcher::start(Batches(db)))
    }

    pub async fn apply(&self, payer: Payer, action: Action) -> Result<Metered, DbError> {
        self.0.submit((payer, action)).await
    }
}

struct Batches(Db);

impl Batched for Batches {
    type Item = (Payer, Action);
    type Output = Metered;

    async fn apply(&self, items: &[Self::Item]) -> Result<Vec<Metered>, DbError> {
        let mut tx = self.0.begin().await?;
        let mut open = tables::Open::lock(&mut tx, items.iter().map(|(payer, _)| payer)).await?;
        let answers = items.iter().map(|(payer, action)| open.with(payer, |books| act(books, action))).collect();
        open.write(&mut tx).await?;
        tx.commit().await?;
        Ok(answers)
    }
}

fn act(mut books: Books, action: &Action) -> Metered {
    let mut outcome = None;
    match action {
        Action::Hold(id, request, price) => outcome = books.hold(*id, request, *price),
        Action::Settle(charge) => books.settle(charge),
        Action::Fence { epoch, logged } => books.fence(*epoch, logged),
    }
    Metered { outcome, total: books.total() }
}

#[cfg(test)]
mod tests;
