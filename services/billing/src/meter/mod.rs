//! Holds and settlements. A batch locks its accounts, applies the rules in memory, and writes back what changed.

mod books;
mod line;
pub mod measures;
mod quote;
pub mod restore;
mod run_book;

pub use run_book::{AttemptId, Family, entries_of};

use crate::accounts::Locked;
use crate::ledger::rollup::Follower;
use books::Books;
use caravan_chassis::batch::{Batched, Batcher};
use caravan_chassis::db::{Db, DbError};
use caravan_chassis::telemetry::metrics;
use caravan_project::Current;
use caravan_proto::billing::{Budget, BudgetWarning, Charge, Grant, HoldRequest, RunTotal};
use line::{Lines, Place};
use prometheus_client::metrics::counter::Counter;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use tokio::time::{Instant, timeout_at};

static OVERRUNS: LazyLock<Counter> =
    LazyLock::new(|| metrics::counter("hold_overruns", "Attempts for which a provider reported more than was held"));
static WARNINGS: LazyLock<Counter> =
    LazyLock::new(|| metrics::counter("budget_warnings", "Budgets of users and tenants that passed 80%"));

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// Only other holds are in the way.
    Crowded(Budget),
    /// Settled spend leaves too little.
    Exhausted(Budget),
    /// The attempt is over, or its run has a newer owner.
    Fenced,
    NoPrice,
}

pub struct Held {
    pub outcome: Result<Grant, Refusal>,
    /// The most that a million tokens of this prompt could cost.
    pub input_rate: i64,
}

#[derive(Debug, Default)]
pub struct Settled {
    pub total: RunTotal,
    pub warnings: Vec<BudgetWarning>,
    overrun_nanos: i64,
    costs: Vec<measures::Cost>,
}

/// A root run or one of its children.
#[derive(Clone)]
pub struct Spender {
    pub family: Family,
    pub child_run_id: String,
}

pub enum Ending {
    Settle(Charge),
    Fence { epoch: i64, logged: Vec<Charge> },
}

enum Action {
    Hold(AttemptId, Arc<HoldRequest>),
    End(Ending),
}

/// The part for the action that was asked for.
#[derive(Default)]
struct Answer {
    held: Option<Held>,
    settled: Settled,
}

pub struct Meter {
    batcher: Batcher<Batches>,
    lines: Arc<Lines>,
}

impl Meter {
    pub fn new(db: Db, project: Current) -> Self {
        // So that both are scraped as zero before they first count.
        [&OVERRUNS, &WARNINGS].into_iter().for_each(|counter| _ = LazyLock::force(counter));
        let (lines, rollups) = (Arc::<Lines>::default(), Follower::start(db.clone()));
        Self { batcher: Batcher::start(Batches { db, project, lines: lines.clone(), rollups }), lines }
    }

    /// Waits for other holds until `deadline`. If the future is dropped the hold may be taken, so it must be settled.
    pub async fn hold(
        &self,
        spender: &Spender,
        id: AttemptId,
        request: Arc<HoldRequest>,
        deadline: Instant,
    ) -> Result<Held, DbError> {
        let mut kept: Option<Place> = None;
        loop {
            // Even behind a line: this may be a repeat for the very hold that the line is waiting out.
            let answer = self.batcher.submit((spender.clone(), Action::Hold(id, request.clone()))).await?;
            let held = answer.held.ok_or(DbError::Stopped)?;
            let Err(Refusal::Crowded(budget)) = held.outcome else { return Ok(held) };
            kept.take_if(|place| place.budget() != budget);
            let place = kept.get_or_insert_with(|| self.lines.join(&spender.family, budget, request.waiting_since_ms));
            if Instant::now() >= deadline || timeout_at(deadline, place.turn()).await.is_err() {
                return Ok(held);
            }
        }
    }

    pub async fn end(&self, spender: Spender, ending: Ending) -> Result<Settled, DbError> {
        Ok(self.batcher.submit((spender, Action::End(ending))).await?.settled)
    }
}

struct Batches {
    db: Db,
    project: Current,
    lines: Arc<Lines>,
    rollups: Follower,
}

impl Batched for Batches {
    type Item = (Spender, Action);
    type Output = Answer;

    async fn apply(&self, items: &[Self::Item]) -> Result<Vec<Answer>, DbError> {
        let families = Vec::from_iter(BTreeSet::from_iter(items.iter().map(|(spender, _)| &spender.family)));
        let payers: Vec<_> = families.iter().map(|family| (family.tenant_id.as_str(), family.user.as_str())).collect();
        let mut tx = self.db.begin().await?;
        let mut accounts = Locked::lock(&mut tx, payers.clone()).await?;
        let as_read = run_book::read(&mut tx, &families).await?;

        let (mut runs, mut answers) = (as_read.clone(), Vec::with_capacity(items.len()));
        for (Spender { family, child_run_id }, action) in items {
            let index = families.partition_point(|other| *other < family);
            let (run, run_id) = (&mut runs[index], &family.run_id);
            answers.push(
                accounts.with(payers[index], |payer| self.act(Books { payer, run, run_id, child_run_id }, action)),
            );
        }

        let changed = (0..runs.len()).filter(|&index| runs[index] != as_read[index]);
        let changed: Vec<_> = changed.map(|index| (families[index], &runs[index])).collect();
        let [entries, balances] = accounts.writes();
        tx.execute_together([run_book::write(&changed), entries, balances]).await?;
        tx.commit().await?;

        accounts.entries().iter().for_each(|entry| self.rollups.note(entry));
        for ((spender, action), answer) in items.iter().zip(&answers) {
            if let Some(held) = &answer.held {
                measures::count_hold(held.outcome.as_ref().err().copied());
            }
            if matches!(action, Action::End(_)) {
                self.announce(&spender.family, &answer.settled);
            }
        }
        Ok(answers)
    }
}

impl Batches {
    fn act(&self, mut books: Books, action: &Action) -> Answer {
        let settled = match action {
            Action::Hold(id, request) => {
                let settings = &self.project.get().settings;
                let held = Held {
                    outcome: books.hold(*id, request, settings),
                    input_rate: books.input_rate(request, settings),
                };
                return Answer { held: Some(held), ..Answer::default() };
            }
            Action::End(Ending::Settle(charge)) => books.settle(charge),
            Action::End(Ending::Fence { epoch, logged }) => books.fence(*epoch, logged),
        };
        Answer { held: None, settled }
    }

    /// After the commit, as a batch that fails is tried again.
    fn announce(&self, family: &Family, Settled { warnings, overrun_nanos, costs, .. }: &Settled) {
        let Family { tenant_id, user, run_id } = family;
        self.lines.wake(family);
        costs.iter().for_each(measures::Cost::count);
        if *overrun_nanos > 0 {
            OVERRUNS.inc();
            tracing::warn!(tenant_id, run_id, overrun_nanos, "a provider reported more than was held");
        }
        for warning in warnings {
            WARNINGS.inc();
            let (budget, kind, limit_nanos) = (warning.budget(), warning.kind(), warning.limit_nanos);
            tracing::warn!(tenant_id, user, ?budget, ?kind, limit_nanos, "a budget has passed 80%");
        }
    }
}

#[cfg(test)]
pub use books::WAITER_LIFE_MS;
