//! Sums the ledger for reports, away from the path of a run. A report first adds whatever is still missing.

use super::{Entry, cursor};
use caravan_chassis::db::{Db, DbError, Sql};
use caravan_chassis::error_chain;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub(super) const READER: &str = "rollups";
const INTERVAL: Duration = Duration::from_secs(2);
/// A report adds this many entries in a moment, so a tenant that seldom spends costs no work in between.
const ENTRIES_AT_ONCE: i64 = 256;

pub async fn catch_up(db: &Db, tenant_id: &str) -> Result<(), DbError> {
    let mut is_done = db.fetch(cursor::behind(READER).push("AND tenant_id = ?").bind(tenant_id)).await?.is_empty();
    while !is_done {
        let mut tx = db.begin().await?;
        let taken = cursor::take(&mut tx, tenant_id, READER).await?;
        tx.execute(add(taken.entries)).await?;
        tx.commit().await?;
        is_done = taken.is_last;
    }
    Ok(())
}

/// Each entry counts in four rows: its day and its month, for its account and for the whole tenant. Credit belongs to
/// one account, so the tenant's totals have none.
fn add(entries: Sql) -> Sql {
    Sql::new(
        "WITH fresh AS MATERIALIZED (SELECT tenant_id, day, user_name, kind, agent, model, tool, count(*) AS n, \
         sum(amount) AS a, sum(credit) AS c, sum(cache_savings) AS s, sum(input_tokens) AS i, \
         sum(cache_read_tokens) AS r, sum(cache_write_tokens) AS w, sum(output_tokens) AS o FROM ledger WHERE",
    )
    .append(entries)
    .push(
        "GROUP BY 1, 2, 3, 4, 5, 6, 7), levels (is_total, span) AS (VALUES (0, 1), (0, 100), (1, 1), (1, 100)) \
         INSERT INTO rollups SELECT tenant_id, is_total, day / span * span, \
         CASE is_total WHEN 1 THEN '' ELSE user_name END, kind, agent, model, tool, \
         sum(n), sum(a), sum(c * (1 - is_total)), sum(s), sum(i), sum(r), sum(w), sum(o) \
         FROM fresh CROSS JOIN levels WHERE true GROUP BY 1, 2, 3, 4, 5, 6, 7, 8 \
         ON CONFLICT (tenant_id, is_total, period, user_name, kind, agent, model, tool) DO UPDATE SET \
         entries = rollups.entries + excluded.entries, amount = rollups.amount + excluded.amount, \
         credit = rollups.credit + excluded.credit, cache_savings = rollups.cache_savings + excluded.cache_savings, \
         input_tokens = rollups.input_tokens + excluded.input_tokens, \
         cache_read_tokens = rollups.cache_read_tokens + excluded.cache_read_tokens, \
         cache_write_tokens = rollups.cache_write_tokens + excluded.cache_write_tokens, \
         output_tokens = rollups.output_tokens + excluded.output_tokens",
    )
}

/// Keeps up with the tenants that spend through this replica, so that a report finds little to add.
pub struct Follower(Arc<Mutex<BTreeSet<String>>>);

impl Follower {
    /// Its task ends when it is dropped.
    pub fn start(db: Db) -> Self {
        let tenants = Arc::default();
        tokio::spawn(follow(db, Arc::downgrade(&tenants)));
        Self(tenants)
    }

    pub fn note(&self, entry: &Entry) {
        if entry.number % ENTRIES_AT_ONCE == 0 {
            self.0.lock().insert(entry.tenant_id.clone());
        }
    }
}

async fn follow(db: Db, tenants: Weak<Mutex<BTreeSet<String>>>) {
    while let Some(behind) = tenants.upgrade().map(|tenants| std::mem::take(&mut *tenants.lock())) {
        for tenant_id in behind {
            if let Err(error) = catch_up(&db, &tenant_id).await {
                tracing::warn!(tenant_id, error = error_chain(&error), "usage could not be summed");
            }
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
