//! The counts of unfinished runs. Each is read from a small index, and is the same on every replica.

use caravan_chassis::db::{Db, DbError, Sql};
use caravan_chassis::telemetry::metrics::{self, Gauge, Labelled};
use std::sync::LazyLock;

static RUNS: LazyLock<Labelled<Gauge, 1>> =
    LazyLock::new(|| Labelled::new("runs", "Unfinished runs, sub-agents included", ["state"], Gauge::default));
static QUEUE_AGE: LazyLock<Gauge> =
    LazyLock::new(|| metrics::gauge("queue_age_seconds", "How long the oldest queued run has waited"));

const COUNTS: &str = "SELECT \
    (SELECT count(*) FROM runs WHERE status = 'queued' AND is_held = 0) AS queued, \
    (SELECT count(*) FROM runs WHERE status = 'running') AS running, \
    (SELECT count(*) FROM runs WHERE status = 'running' AND (owner IS NULL OR owner NOT IN \
     (SELECT owner FROM leases WHERE renewed_at > {now} - ?))) AS unowned, \
    (SELECT count(*) FROM runs WHERE status = 'waiting' AND wake_at IS NOT NULL) AS waiting, \
    (SELECT count(*) FROM runs WHERE is_held = 1) AS held, \
    (SELECT coalesce({now} - min(created_at), 0) FROM runs WHERE status = 'queued' AND is_held = 0) AS age_ms";

pub async fn sample(db: Db) -> Result<(), DbError> {
    for counts in db.fetch(Sql::new(COUNTS).bind(super::leases::LEASE_MS)).await? {
        for state in ["queued", "running", "unowned", "waiting", "held"] {
            RUNS.with([state]).set(counts.get::<i64>(state)? as f64);
        }
        QUEUE_AGE.set(counts.get::<i64>("age_ms")?.max(0) as f64 / 1000.0);
    }
    Ok(())
}
