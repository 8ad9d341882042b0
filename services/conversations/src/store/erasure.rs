//! Erasing. A conversation vanishes in one transaction, which leaves a job for the [`crate::eraser`] to finish.

use super::runs::status_in;
use super::transcript::all_of;
use super::{Store, chats, inbox};
use crate::error::StoreError;
use crate::webhooks::Webhooks;
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::common::Caller;
use caravan_proto::conversations::Erasure;

const JOBS_AT_ONCE: i64 = 100;
const RUNS_AT_ONCE: i64 = 500;
/// A job whose replica has died or failed is taken again after this long. Doing one twice is harmless.
const CLAIM_MS: i64 = 5000;
const POSTPONED_MS: i64 = 200;
/// The runs of the jobs' conversations as `root`, and each with its sub-agents as `runs`. A slash sorts after a dot.
const FAMILIES: &str = "FROM ? CROSS JOIN runs AS root CROSS JOIN runs \
    WHERE root.conversation_id = conversation AND root.tenant_id = tenant \
    AND runs.tenant_id = tenant AND runs.id >= root.id AND runs.id < root.id || '/'";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    pub tenant_id: String,
    pub user: String,
    /// Empty for the job that ends the erasing of a user.
    pub conversation_id: String,
    pub active_at_ms: i64,
}

impl Job {
    pub fn is_for_user(&self) -> bool {
        self.conversation_id.is_empty()
    }

    fn read(row: &Row) -> Result<Self, DbError> {
        Ok(Self {
            tenant_id: row.get("tenant_id")?,
            user: row.get("user_name")?,
            conversation_id: row.get("conversation_id")?,
            active_at_ms: row.get("active_at")?,
        })
    }

    pub(super) fn schedule(jobs: &[Self], delay_ms: i64) -> Sql {
        Sql::new("INSERT INTO erasures SELECT tenant, member, conversation, active, {now} + ?, NULL FROM ? WHERE true")
            .push("ON CONFLICT (tenant_id, user_name, conversation_id) DO UPDATE SET due_at = excluded.due_at")
            .bind(delay_ms)
            .bind_rows(rows(jobs))
    }

    pub(super) fn delete(jobs: &[Self]) -> Sql {
        Sql::new("DELETE FROM erasures WHERE due_at IS NOT NULL AND (tenant_id, user_name, conversation_id) IN")
            .push("(SELECT tenant, member, conversation FROM ?)")
            .bind_rows(rows(jobs))
    }
}

fn rows(jobs: &[Job]) -> Rows {
    let rows = Rows::of(jobs).text("tenant", |job| &job.tenant_id).text("member", |job| &job.user);
    rows.text("conversation", |job| &job.conversation_id).int("active", |job| job.active_at_ms).numbered().build()
}

fn delete_by_conversation(table: &'static str, jobs: &[Job]) -> Sql {
    let sql = Sql::new("DELETE FROM").push(table);
    sql.push("WHERE (tenant_id, conversation_id) IN (SELECT tenant, conversation FROM ?)").bind_rows(rows(jobs))
}

impl Store {
    pub async fn erase_conversation(&self, caller: &Caller, id: &str) -> Result<(), StoreError> {
        self.conversation(caller, id).await?;
        let mut tx = self.db.begin().await?;
        vanish(&mut tx, Sql::new("tenant_id = ? AND id = ?").bind(&caller.tenant_id).bind(id)).await?;
        Ok(tx.commit().await?)
    }

    pub async fn erase_user(&self, tenant_id: &str, user: &str) -> Result<(), DbError> {
        let mut tx = self.db.begin().await?;
        vanish(&mut tx, all_of(tenant_id, user)).await?;
        chats::erase(&mut tx, tenant_id, user).await?;
        tx.execute(Sql::new("DELETE FROM uploads WHERE tenant_id = ? AND user_name = ?").bind(tenant_id).bind(user))
            .await?;
        let last =
            Job { tenant_id: tenant_id.into(), user: user.into(), conversation_id: String::new(), active_at_ms: 0 };
        tx.execute(Job::schedule(&[last], 0)).await?;
        tx.commit().await
    }

    /// Erases some of the conversations that nobody has written to for so long, going on from `after`. Returns where to
    /// go on, until there are no more.
    pub async fn expire(&self, kept_ms: i64, after: (String, String)) -> Result<Option<(String, String)>, DbError> {
        let is_expired = || {
            Sql::new(
                "updated_at < {now} - ? AND NOT EXISTS (SELECT 1 FROM runs WHERE conversation_id = conversations.id",
            )
            .push("AND runs.tenant_id = conversations.tenant_id AND status IN ('running', 'waiting'))")
            .bind(kept_ms)
        };
        let find = Sql::new("SELECT tenant_id, id FROM conversations WHERE (tenant_id, id) > (?, ?) AND");
        let find = find.bind(after.0).bind(after.1).append(is_expired()).push("ORDER BY tenant_id, id LIMIT ?");
        let found = self.db.fetch(find.bind(JOBS_AT_ONCE)).await?;
        let key = |row: &Row| Ok::<(String, String), DbError>((row.get("tenant_id")?, row.get("id")?));
        let mut keys = found.iter().map(key).collect::<Result<Vec<_>, _>>()?;
        if !keys.is_empty() {
            let rows = Rows::of(&keys).text("tenant", |key| &key.0).text("conversation", |key| &key.1).build();
            let these = Sql::new("(tenant_id, id) IN (SELECT tenant, conversation FROM ?) AND").bind_rows(rows);
            let mut tx = self.db.begin().await?;
            vanish(&mut tx, these.append(is_expired())).await?;
            tx.commit().await?;
        }
        Ok(keys.pop())
    }

    pub async fn erasure(&self, tenant_id: &str, user: &str) -> Result<Erasure, DbError> {
        let sql =
            Sql::new("SELECT count(*) AS jobs, count(nullif(conversation_id, '')) AS conversations FROM erasures")
                .push("WHERE tenant_id = ? AND user_name = ?");
        let mut erasure = Erasure { user: user.to_owned(), ..Erasure::default() };
        for row in self.db.fetch(sql.bind(tenant_id).bind(user)).await? {
            (erasure.conversations_left, erasure.done) = (row.get("conversations")?, row.get::<i64>("jobs")? == 0);
        }
        Ok(erasure)
    }

    /// Claims the jobs that are due, and returns those that have nothing to wait for. `None` if there is no work at all.
    pub async fn claim_erasures(&self) -> Result<Option<Vec<Job>>, DbError> {
        let any = Sql::new("SELECT due_at FROM erasures WHERE due_at <= {now} + ? LIMIT 1").bind(CLAIM_MS);
        if self.db.fetch_first(any).await?.is_none() {
            return Ok(None);
        }
        let mut tx = self.db.begin().await?;
        let due = Sql::new("SELECT * FROM erasures WHERE due_at <= {now} ORDER BY due_at LIMIT ? {lock_or_skip}");
        let jobs = tx.fetch(due.bind(JOBS_AT_ONCE)).await?.iter().map(Job::read).collect::<Result<Vec<_>, _>>()?;
        let mut waits = cancel_runs(&mut tx, &jobs).await?;
        let behind_others = Sql::new("SELECT item FROM ? WHERE conversation = '' AND EXISTS (SELECT 1 FROM erasures")
            .push(
                "WHERE tenant_id = tenant AND user_name = member AND conversation_id > '' AND due_at + 0 IS NOT NULL)",
            );
        for row in tx.fetch(behind_others.bind_rows(rows(&jobs))).await? {
            waits[row.item()?] = true;
        }
        let (mut ready, mut waiting) = (Vec::new(), Vec::new());
        for (job, waits) in jobs.into_iter().zip(waits) {
            if waits { &mut waiting } else { &mut ready }.push(job);
        }
        tx.execute(Job::schedule(&waiting, POSTPONED_MS)).await?;
        tx.execute(Job::schedule(&ready, CLAIM_MS)).await?;
        tx.commit().await?;
        Ok(Some(ready))
    }

    /// Some of the runs that are left of the jobs' conversations, without their sub-agents.
    pub async fn runs_to_erase(&self, jobs: &[Job]) -> Result<Vec<String>, DbError> {
        let sql =
            Sql::new("SELECT id FROM ? CROSS JOIN runs WHERE conversation_id = conversation AND tenant_id = tenant");
        let found = self.db.fetch(sql.bind_rows(rows(jobs)).push("LIMIT ?").bind(RUNS_AT_ONCE)).await?;
        found.iter().map(|row| row.get("id")).collect()
    }

    /// Removes these runs with their sub-agents, and then all else of each conversation that has no run left.
    pub async fn remove(&self, tenant_id: &str, jobs: &[Job], run_ids: &[String]) -> Result<(), DbError> {
        let mut tx = self.db.begin().await?;
        for (table, key) in
            [("entries", "conversation_id"), ("inbox", "run_id"), ("webhooks", "run_id"), ("runs", "id")]
        {
            let sql = Sql::new("DELETE FROM").push(table).push("WHERE (tenant_id,").push(key);
            let sql = sql.push(") IN (SELECT tenant_id, id FROM ? CROSS JOIN runs");
            let sql = sql.push("WHERE tenant_id = ? AND id >= root AND id < root || '/')");
            tx.execute(sql.bind_rows(Rows::of(run_ids).text("root", String::as_str).build()).bind(tenant_id)).await?;
        }
        let postpone = Sql::new("UPDATE erasures SET due_at = {now} + ? FROM ? WHERE tenant_id = tenant")
            .push("AND user_name = member AND conversation_id = conversation AND EXISTS (SELECT 1 FROM runs")
            .push("WHERE runs.conversation_id = conversation AND runs.tenant_id = tenant) RETURNING conversation_id");
        let unfinished = tx.fetch(postpone.bind(POSTPONED_MS).bind_rows(rows(jobs))).await?;
        tx.commit().await?;
        let unfinished = unfinished.iter().map(|row| row.get("conversation_id")).collect::<Result<Vec<&str>, _>>()?;
        let done = Vec::from_iter(jobs.iter().filter(|job| !unfinished.contains(&&*job.conversation_id)).cloned());
        if done.is_empty() {
            return Ok(());
        }
        for job in &done {
            self.remove_sent_uploads(job).await?;
        }
        for table in ["entries", "search_documents"] {
            self.db.execute(delete_by_conversation(table, &done)).await?;
        }
        let removed = Sql::new("UPDATE erasures SET due_at = NULL, removed_at = {now} FROM ? WHERE tenant_id = tenant");
        let removed = removed.push("AND user_name = member AND conversation_id = conversation");
        self.db.execute(removed.bind_rows(rows(&done))).await.map(drop)
    }

    /// The database's time, if any job waits for the files to be scrubbed.
    pub async fn scrub_wanted_at(&self) -> Result<Option<i64>, DbError> {
        let any = Sql::new("SELECT {now} AS now_ms FROM erasures WHERE due_at IS NULL LIMIT 1");
        self.db.fetch_first(any).await?.map(|row| row.get("now_ms")).transpose()
    }

    /// Scrubs this service's file, and ends the jobs whose rows were removed before the other services scrubbed theirs.
    pub async fn scrub(&self, began_ms: i64) -> Result<(), DbError> {
        self.db.scrub().await?;
        let end = Sql::new("DELETE FROM erasures WHERE due_at IS NULL AND removed_at < ?");
        self.db.execute(end.bind(began_ms)).await.map(drop)
    }
}

/// Takes conversations out of every list, revokes their shares and cancels their runs.
async fn vanish(tx: &mut Transaction, condition: Sql) -> Result<(), DbError> {
    let delete = Sql::new("DELETE FROM conversations WHERE").append(condition);
    let gone = tx.fetch(delete.push("RETURNING tenant_id, user_name, id AS conversation_id, updated_at AS active_at"));
    let jobs = gone.await?.iter().map(Job::read).collect::<Result<Vec<_>, _>>()?;
    tx.execute(delete_by_conversation("shares", &jobs)).await?;
    cancel_runs(tx, &jobs).await?;
    tx.execute(Job::schedule(&jobs, 0)).await.map(drop)
}

/// Returns for each job whether it had an unfinished run.
async fn cancel_runs(tx: &mut Transaction, jobs: &[Job]) -> Result<Vec<bool>, DbError> {
    let unfinished = Sql::new("SELECT item, runs.id, runs.status").push(FAMILIES).bind_rows(rows(jobs));
    let unfinished = unfinished
        .push("AND runs.status || '' IN ('queued', 'running', 'waiting')")
        .push("ORDER BY runs.conversation_id, runs.ordinal {lock}");
    let mut were_active = vec![false; jobs.len()];
    for row in tx.fetch(unfinished).await? {
        were_active[row.item()?] = true;
        inbox::cancel(tx, &jobs[row.item()?].tenant_id, row.get("id")?, status_in(&row)?, &Webhooks::default()).await?;
    }
    Ok(were_active)
}
