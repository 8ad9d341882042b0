//! Runs that were unfinished when a backup was made. Each may have gone on afterwards, and booked or paid, so it is held
//! until staff release it or somebody cancels it.
//!
//! A held run is `queued`, or `waiting` with no time to wake, so no orchestrator claims it.

use super::Store;
use super::runs::{self, stored_run};
use crate::error::StoreError;
use caravan_chassis::db::{Db, DbError, Sql, Transaction};
use caravan_proto::conversations::Run;

/// What a restore runs, in one transaction. The leap in the epoch passes any that billing, or a surviving owner, has seen.
pub const HOLD_RUNS: [&str; 3] = [
    "UPDATE runs SET is_held = 1, status = CASE status WHEN 'queued' THEN 'queued' ELSE 'waiting' END, owner = NULL, \
     wake_at = NULL, lost_owners = 0, epoch = epoch + 1000 WHERE status IN ('queued', 'running', 'waiting')",
    "DELETE FROM leases",
    // A chat's message may have been acted on since, by a run that the backup lacks.
    "UPDATE chat_work SET stage = 'done', body = NULL WHERE stage <> 'done'",
];

/// The next owner parks the run again if it still waits for a person.
const LIFT: &str = "UPDATE runs SET is_held = 0, status = CASE status WHEN 'waiting' THEN 'running' ELSE status END \
    WHERE is_held = 1 AND tenant_id = ?";

/// How many runs of each tenant are held.
pub async fn held_runs(db: &Db) -> Result<Vec<(String, i64)>, DbError> {
    let sql = Sql::new("SELECT tenant_id, count(*) AS held FROM runs WHERE is_held = 1 AND parent_id IS NULL");
    let rows = db.fetch(sql.push("GROUP BY tenant_id ORDER BY tenant_id")).await?;
    rows.iter().map(|row| Ok((row.get("tenant_id")?, row.get("held")?))).collect()
}

/// For a run that is being cancelled. Its sub-agents stay held until it cancels them. Returns whether it was held.
pub(super) async fn lift(tx: &mut Transaction, tenant_id: &str, run_id: &str) -> Result<bool, DbError> {
    Ok(tx.execute(Sql::new(LIFT).bind(tenant_id).push("AND id = ?").bind(run_id)).await? > 0)
}

impl Store {
    /// Oldest first, from after the run `after`. Sub-agents are left out.
    pub async fn held_runs(&self, tenant_id: &str, after: Option<String>, limit: i64) -> Result<Vec<Run>, DbError> {
        let sql = Sql::new("SELECT")
            .push(runs::COLUMNS)
            .push("FROM runs WHERE is_held = 1 AND parent_id IS NULL AND tenant_id = ?")
            .bind(tenant_id)
            .push_some("AND id > ?", after)
            .push("ORDER BY id LIMIT ?");
        self.fetch_runs(sql.bind(limit)).await
    }

    pub async fn review(&self, tenant_id: &str, run_id: &str, releases: bool) -> Result<Run, StoreError> {
        let mut tx = self.db.begin().await?;
        let row = tx.fetch_first(runs::select(tenant_id, run_id).push("{lock}")).await?;
        let row = row.ok_or(StoreError::NotFound("run"))?;
        if row.get::<i64>("is_held")? == 0 || row.get::<Option<&str>>("parent_id")?.is_some() {
            tx.roll_back().await?;
            return Err(StoreError::NotHeld);
        }
        if releases {
            // A sub-agent's id is its parent's and a dot, and `/` is the next character.
            let family = Sql::new(LIFT).bind(tenant_id).push("AND id >= ? AND id < ?");
            tx.execute(family.bind(run_id).bind(format!("{run_id}/"))).await?;
        } else {
            super::inbox::cancel(&mut tx, tenant_id, run_id, runs::status_in(&row)?, &self.webhooks).await?;
        }
        let row = tx.fetch_first(runs::select(tenant_id, run_id)).await?.ok_or(StoreError::NotFound("run"))?;
        tx.commit().await?;
        Ok(stored_run(&row)?.run.unwrap_or_default())
    }
}
