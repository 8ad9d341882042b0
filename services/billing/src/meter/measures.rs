//! The meter's metrics. Tenants and users are no labels: the ledger has their figures, and exactly.

use super::Refusal;
use crate::ledger::Entry;
use caravan_chassis::db::{Db, DbError, Sql};
use caravan_chassis::telemetry::metrics::{self, Counter, FloatCounter, Gauge, Labelled};
use std::sync::LazyLock;

const NANOS_A_DOLLAR: f64 = 1e9;

static HOLDS: LazyLock<Labelled<Counter, 1>> =
    LazyLock::new(|| Labelled::new("holds", "Tries to set money aside", ["outcome"], Counter::default));
static HELD: LazyLock<Gauge> = LazyLock::new(|| metrics::gauge("held_dollars", "Money that is set aside now"));
static COST: LazyLock<Labelled<FloatCounter, 2>> = LazyLock::new(|| {
    Labelled::new("cost_dollars", "Money charged for a model or a priced tool", ["agent", "item"], Default::default)
});

pub fn count_hold(refusal: Option<Refusal>) {
    let outcome = match refusal {
        None => "granted",
        Some(Refusal::Crowded(_)) => "crowded",
        Some(Refusal::Exhausted(_)) => "exhausted",
        Some(Refusal::Fenced) => "fenced",
        Some(Refusal::NoPrice) => "no_price",
    };
    HOLDS.with([outcome]).inc();
}

/// An entry's amount, to be counted once it is committed.
#[derive(Debug)]
pub struct Cost(FloatCounter, i64);

impl Cost {
    pub fn of(entry: &Entry) -> Self {
        Self(COST.with([&entry.agent, if entry.tool.is_empty() { &entry.model } else { &entry.tool }]), entry.amount)
    }

    pub fn count(&self) {
        self.0.inc_by(self.1 as f64 / NANOS_A_DOLLAR);
    }
}

pub async fn sample(db: Db) -> Result<(), DbError> {
    let sql = Sql::new("SELECT CAST(coalesce(sum(held), 0) AS BIGINT) AS held FROM tenants CROSS JOIN accounts");
    for total in db.fetch(sql.push("WHERE tenant_id = tenants.id AND user_name = ''")).await? {
        HELD.set(total.get::<i64>("held")? as f64 / NANOS_A_DOLLAR);
    }
    Ok(())
}
