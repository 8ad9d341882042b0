//! A run's owner adds to the log, and with the same write parks the run or ends it.

use super::entries::NewEntries;
use super::runs::{status_in, status_name};
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::conversations::{AppendRequest, AppendResponse, Entry, RunKey, RunStatus, entry};
use prost::Message;
use std::collections::HashMap;

pub(super) struct Addition {
    pub key: RunKey,
    conversation_id: String,
    epoch: i64,
    pub request: AppendRequest,
}

impl From<AppendRequest> for Addition {
    fn from(mut request: AppendRequest) -> Self {
        let claim = request.claim.take().unwrap_or_default();
        Self { key: claim.key.unwrap_or_default(), conversation_id: claim.conversation_id, epoch: claim.epoch, request }
    }
}

impl Addition {
    fn end_position(&self) -> i64 {
        self.request.position + self.request.entries.len() as i64
    }

    fn ending(&self) -> Option<RunStatus> {
        match &self.request.entries.last()?.kind {
            Some(entry::Kind::Ended(ended)) => Some(ended.status()),
            _ => None,
        }
    }
}

pub(super) async fn apply(
    tx: &mut Transaction,
    additions: &[&Addition],
    entries: &mut NewEntries,
) -> Result<Vec<Result<AppendResponse, StoreError>>, DbError> {
    let mut in_lock_order = additions.to_vec();
    in_lock_order.sort_by_key(|addition| &addition.conversation_id);
    let rows = Rows::of(&in_lock_order)
        .text("tenant", |addition| &addition.key.tenant_id)
        .text("run_id", |addition| &addition.key.run_id)
        .int("held_epoch", |addition| addition.epoch)
        .int("start_position", |addition| addition.request.position)
        .int("end_position", |addition| addition.end_position())
        .bytes("new_progress", |addition| addition.request.progress.as_ref().map(Message::encode_to_vec))
        .optional_text("ending", |addition| addition.ending().and_then(status_name))
        .int("mail_read", |addition| addition.request.park.map(|park| park.mail_read))
        .int("wake", |addition| addition.request.park.map(|park| park.wake_at_ms));
    let sql = Sql::new(
        "UPDATE runs SET next_position = end_position, progress = coalesce(new_progress, progress), \
         lost_owners = 0, wake_at = wake, \
         status = coalesce(ending, CASE WHEN inbox_size <= mail_read THEN 'waiting' ELSE 'running' END), \
         owner = CASE WHEN ending IS NOT NULL OR inbox_size <= mail_read THEN NULL ELSE owner END \
         FROM ? WHERE tenant_id = tenant AND id = run_id \
         AND epoch = held_epoch AND next_position = start_position AND owner IS NOT NULL \
         RETURNING id, epoch, next_position, status, is_followed",
    );
    let updated = tx.fetch(sql.bind_rows(rows.build())).await?;
    let identify = |row| Ok::<_, DbError>(((Row::get(row, "id")?, row.get("epoch")?, row.get("next_position")?), row));
    let mut updated: HashMap<(&str, i64, i64), &Row> = updated.iter().map(identify).collect::<Result<_, _>>()?;

    let mut answers = Vec::new();
    for addition in additions {
        let Some(row) = updated.remove(&(&addition.key.run_id, addition.epoch, addition.end_position())) else {
            answers.push(answer_repeat(tx, addition).await?.ok_or(StoreError::Fenced));
            continue;
        };
        for (entry, position) in addition.request.entries.iter().zip(addition.request.position..) {
            entries.push(&addition.key.tenant_id, &addition.conversation_id, position, entry);
            if let Some(entry::Kind::Turn(turn)) = &entry.kind
                && let Some(summary) = turn.finished_summary()
            {
                note_summary(tx, addition, summary.keeps_from).await?;
            }
        }
        let is_followed = addition.ending().is_some() && row.get::<i64>("is_followed")? != 0;
        let next_started = is_followed && start_next(tx, addition, entries).await?;
        answers.push(Ok(AppendResponse { parked: status_in(row)? == RunStatus::Waiting, next_started }));
    }
    Ok(answers)
}

/// Later prompts are read from the start of the run that the summary cuts. A fork's copied entries have no run.
async fn note_summary(tx: &mut Transaction, addition: &Addition, keeps_from: i64) -> Result<(), DbError> {
    let Addition { key: RunKey { tenant_id, run_id }, conversation_id, .. } = addition;
    let sql = Sql::new("UPDATE runs SET prompt_position = (SELECT first_position FROM runs WHERE tenant_id = ?").push(
        "AND conversation_id = ? AND first_position <= ? ORDER BY ordinal DESC LIMIT 1) WHERE tenant_id = ? AND id = ?",
    );
    tx.execute(sql.bind(tenant_id).bind(conversation_id).bind(keeps_from).bind(tenant_id).bind(run_id)).await.map(drop)
}

/// Answers a write that was applied before. `None` if it never was, and now cannot be.
async fn answer_repeat(tx: &mut Transaction, addition: &Addition) -> Result<Option<AppendResponse>, DbError> {
    let sql = Sql::new("SELECT owner FROM runs WHERE tenant_id = ? AND id = ? AND epoch = ? AND next_position >= ?")
        .bind(&addition.key.tenant_id)
        .bind(&addition.key.run_id)
        .bind(addition.epoch)
        .bind(addition.end_position());
    let Some(row) = tx.fetch_first(sql).await? else { return Ok(None) };
    let parked = addition.request.park.is_some() && row.get::<Option<&str>>("owner")?.is_none();
    Ok(Some(AppendResponse { parked, next_started: false }))
}

/// Starts the first queued run, with no owner yet, in the place of one that has just ended.
async fn start_next(tx: &mut Transaction, ended: &Addition, entries: &mut NewEntries) -> Result<bool, DbError> {
    let (tenant_id, position) = (&ended.key.tenant_id, ended.end_position());
    let sql = Sql::new("SELECT opening FROM runs WHERE tenant_id = ? AND conversation_id = ? AND status = 'queued'")
        .push("ORDER BY ordinal LIMIT 1 {lock}");
    let Some(row) = tx.fetch_first(sql.bind(tenant_id).bind(&ended.conversation_id)).await? else { return Ok(false) };
    let opening: Entry = row.message("opening")?;
    let sql = Sql::new("UPDATE runs SET status = CASE is_held WHEN 1 THEN 'waiting' ELSE 'running' END,")
        .push("opening = NULL, is_followed = 1, first_position = ?, next_position = ? WHERE tenant_id = ? AND id = ?");
    tx.execute(sql.bind(position).bind(position + 1).bind(tenant_id).bind(&opening.run_id)).await?;
    entries.push(tenant_id, &ended.conversation_id, position, &opening);
    Ok(true)
}
