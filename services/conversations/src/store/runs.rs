//! Reading runs.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_chassis::ids::first_id_at;
use caravan_chassis::money::format_usd;
use caravan_proto::common::Caller;
use caravan_proto::conversations::{FindRunsRequest, Progress, Run, RunStarted, RunStatus, StoredRun};
use caravan_proto::timestamp;

/// What [`stored_run`] reads.
pub(super) const COLUMNS: &str = "runs.id, runs.conversation_id, runs.user_name, runs.agent, runs.metadata, \
    runs.status, runs.progress, runs.first_position, runs.next_position, runs.owner, runs.created_at, runs.parent_id, \
    runs.is_held, (SELECT url FROM leases WHERE leases.owner = runs.owner) AS owner_url";

/// An erased conversation's runs are stored until they have ended and its job has run.
const IS_NOT_ERASED: &str = "AND (SELECT 1 FROM erasures WHERE erasures.tenant_id = runs.tenant_id \
    AND erasures.user_name = runs.user_name AND erasures.conversation_id = runs.conversation_id) IS NULL";

/// How far back a clock may be set between the making of an id and of its run.
const CLOCK_STEP_MS: i64 = 60_000;

const STATUSES: [(RunStatus, &str); 7] = [
    (RunStatus::Queued, "queued"),
    (RunStatus::Running, "running"),
    (RunStatus::Waiting, "waiting"),
    (RunStatus::Completed, "completed"),
    (RunStatus::Stopped, "stopped"),
    (RunStatus::Failed, "failed"),
    (RunStatus::Cancelled, "cancelled"),
];

pub(super) fn status_name(status: RunStatus) -> Option<&'static str> {
    STATUSES.iter().find(|(known, _)| *known == status).map(|(_, name)| *name)
}

pub(super) fn status_in(row: &Row) -> Result<RunStatus, DbError> {
    let name = row.get::<Option<&str>>("status")?;
    Ok(STATUSES.iter().find(|(_, known)| Some(*known) == name).map(|(status, _)| *status).unwrap_or_default())
}

pub(super) fn stored_run(row: &Row) -> Result<StoredRun, DbError> {
    let mut run = Run {
        id: row.get("id")?,
        conversation_id: row.get("conversation_id")?,
        agent: row.get("agent")?,
        status: status_in(row)?.into(),
        user: row.get("user_name")?,
        metadata: row.message::<RunStarted>("metadata")?.metadata,
        created_at: Some(timestamp(row.get("created_at")?)),
        parent_run_id: row.get("parent_id")?,
        ..run_with(row.message("progress")?)
    };
    if row.get::<i64>("is_held")? == 1 {
        run.reason = Some("restored".to_owned());
    }
    Ok(StoredRun {
        run: Some(run),
        first_position: row.get("first_position")?,
        next_position: row.get("next_position")?,
        owner: row.get::<Option<_>>("owner")?.unwrap_or_default(),
        owner_url: row.get::<Option<_>>("owner_url")?.unwrap_or_default(),
    })
}

pub(super) fn run_with(progress: Progress) -> Run {
    let Progress { reason, message, output, pending_approvals, usage, cost_nanos, result } = progress;
    let (pending_inputs, pending_approvals) = pending_approvals.into_iter().partition(|asked| asked.request.is_some());
    let (usage, cost_usd) = (Some(usage.unwrap_or_default()), format_usd(cost_nanos));
    Run { reason, message, output, pending_approvals, pending_inputs, usage, cost_usd, result, ..Run::default() }
}

/// Selects a run only if the caller may see it.
pub(super) fn select_visible(caller: &Caller, run_id: &str) -> Sql {
    let only_user = (!caller.sees_whole_tenant()).then_some(&caller.user);
    select(&caller.tenant_id, run_id).push_some("AND user_name || '' = ?", only_user).push(IS_NOT_ERASED)
}

pub(super) fn select(tenant_id: &str, run_id: &str) -> Sql {
    Sql::new("SELECT").push(COLUMNS).push("FROM runs WHERE tenant_id = ? AND id = ?").bind(tenant_id).bind(run_id)
}

impl Store {
    pub async fn run(&self, caller: &Caller, run_id: &str) -> Result<StoredRun, StoreError> {
        let row = self.db.fetch_first(select_visible(caller, run_id)).await?;
        Ok(stored_run(&row.ok_or(StoreError::NotFound("run"))?)?)
    }

    /// Newest first, from before the run `before`. Sub-agents are left out.
    pub async fn runs(
        &self,
        filter: &FindRunsRequest,
        before: Option<String>,
        limit: i64,
    ) -> Result<Vec<Run>, DbError> {
        let caller = filter.caller.clone().unwrap_or_default();
        // Spelt as the partial indexes are.
        let status = match filter.status() {
            RunStatus::Running => "AND status = 'running' AND status = ?",
            RunStatus::Completed => "AND status = ?",
            _ if filter.conversation_id.is_some() => "AND status = ?",
            _ => "AND status || '' NOT IN ('running', 'completed') AND status || '' = ?",
        };
        // A run's id is made before the run is, so newer runs need not be read.
        let too_new = filter.created_before_ms.map(|ms| first_id_at("run", ms.saturating_add(CLOCK_STEP_MS)));
        let before = before.into_iter().chain(too_new).min();
        let sql = Sql::new("SELECT")
            .push(COLUMNS)
            .push("FROM runs WHERE tenant_id = ? AND parent_id IS NULL")
            .bind(&caller.tenant_id)
            .push(IS_NOT_ERASED)
            .push_some(status, status_name(filter.status()))
            .push_some("AND user_name = ?", (!caller.sees_whole_tenant()).then_some(&caller.user))
            .push_some("AND user_name = ?", filter.user.as_ref())
            .push_some("AND conversation_id = ?", filter.conversation_id.as_ref())
            .push_some("AND created_at < ?", filter.created_before_ms)
            .push_some("AND id < ?", before)
            // The no-op keeps the planner from walking all of a tenant's runs in order to find one conversation's.
            .push(if filter.conversation_id.is_some() { "ORDER BY id || '' DESC" } else { "ORDER BY id DESC" })
            .push("LIMIT ?")
            .bind(limit);
        self.fetch_runs(sql).await
    }

    /// Oldest first, from after the run `after`.
    pub async fn runs_with_sub_agents(
        &self,
        tenant_id: &str,
        user: &str,
        after: &str,
        limit: i64,
    ) -> Result<Vec<Run>, DbError> {
        let sql = Sql::new("SELECT").push(COLUMNS).push("FROM runs WHERE tenant_id = ? AND user_name = ? AND id > ?");
        self.fetch_runs(
            sql.push(IS_NOT_ERASED).push("ORDER BY id LIMIT ?").bind(tenant_id).bind(user).bind(after).bind(limit),
        )
        .await
    }

    pub(super) async fn fetch_runs(&self, sql: Sql) -> Result<Vec<Run>, DbError> {
        self.db.fetch(sql).await?.iter().map(|row| Ok(stored_run(row)?.run.unwrap_or_default())).collect()
    }
}
