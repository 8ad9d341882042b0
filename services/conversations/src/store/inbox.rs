//! Cancels and decisions, left for a run's owner. Mail wakes a parked run.

use super::runs::{self, status_in, stored_run};
use super::{Store, outbox};
use crate::error::StoreError;
use crate::webhooks::Webhooks;
use caravan_chassis::db::{DbError, Row, Sql, Transaction};
use caravan_chassis::now_ms;
use caravan_chassis::telemetry::current_traceparent;
use caravan_proto::common::{Caller, Decision, Role};
use caravan_proto::conversations::{
    Approval, Cancel, Entry, Mail, Progress, RunEnded, RunKey, RunStatus, StoredRun, entry, mail,
};
use caravan_proto::unix_ms;
use prost::Message;

impl Store {
    pub async fn deliver(
        &self,
        caller: &Caller,
        run_id: &str,
        from_run_id: Option<&str>,
        mail: mail::Kind,
    ) -> Result<StoredRun, StoreError> {
        let mut tx = self.db.begin().await?;
        let row = tx.fetch_first(runs::select_visible(caller, run_id).push("{lock}")).await?;
        let row = row.ok_or(StoreError::NotFound("run"))?;
        let delivered = match mail {
            _ if row.get::<Option<&str>>("parent_id")? != from_run_id => Err(StoreError::IsChild),
            mail::Kind::Cancel(_) => {
                Ok(cancel(&mut tx, &caller.tenant_id, run_id, status_in(&row)?, &self.webhooks).await?)
            }
            mail::Kind::Decision(decision) => decide(&mut tx, caller, &row, decision).await,
        };
        if let Err(refusal) = delivered {
            // A claim passes over a locked run, so the lock must be gone before anyone hears the answer.
            tx.roll_back().await?;
            return Err(refusal);
        }
        let row = tx.fetch_first(runs::select(&caller.tenant_id, run_id)).await?;
        tx.commit().await?;
        Ok(stored_run(&row.ok_or(StoreError::NotFound("run"))?)?)
    }

    pub async fn inbox(&self, key: &RunKey) -> Result<Vec<Mail>, DbError> {
        let sql = Sql::new("SELECT body FROM inbox WHERE tenant_id = ? AND run_id = ? ORDER BY ordinal");
        self.db.fetch(sql.bind(&key.tenant_id).bind(&key.run_id)).await?.iter().map(|row| row.message("body")).collect()
    }
}

/// The caller holds the run's row lock.
pub(super) async fn cancel(
    tx: &mut Transaction,
    tenant_id: &str,
    run_id: &str,
    status: RunStatus,
    webhooks: &Webhooks,
) -> Result<(), DbError> {
    let after_restore = super::review::lift(tx, tenant_id, run_id).await?;
    match status {
        // It has no owner, and nothing in the log to close.
        RunStatus::Queued => {
            let sql = Sql::new("UPDATE runs SET status = 'cancelled', opening = NULL WHERE tenant_id = ? AND id = ?");
            tx.execute(sql.bind(tenant_id).bind(run_id)).await?;
            let ended = entry::Kind::Ended(RunEnded { status: RunStatus::Cancelled.into(), ..RunEnded::default() });
            let ending = Entry { run_id: run_id.to_owned(), at_ms: now_ms(), worked_ms: 0, kind: Some(ended) };
            outbox::add_webhooks(tx, webhooks, &[(tenant_id, &ending, 0)]).await
        }
        _ if status.has_ended() => Ok(()),
        _ => {
            // A cancel from before the backup must not stand in this one's way.
            let subject = if after_restore { "cancel after a restore" } else { "cancel" };
            post(tx, tenant_id, run_id, subject, mail::Kind::Cancel(Cancel { after_restore }), None).await
        }
    }
}

async fn decide(tx: &mut Transaction, caller: &Caller, run: &Row, decision: Decision) -> Result<(), StoreError> {
    if run.get::<i64>("is_held")? == 1 {
        return Err(StoreError::Held);
    }
    let (run_id, subject) = (run.get::<&str>("id")?, format!("decision {}", decision.call_id));
    let sql = Sql::new("SELECT body FROM inbox WHERE tenant_id = ? AND run_id = ? AND subject = ?");
    if let Some(first) = tx.fetch_first(sql.bind(&caller.tenant_id).bind(run_id).bind(&subject)).await? {
        return match first.message::<Mail>("body")?.kind {
            Some(mail::Kind::Decision(first)) if first.approve == decision.approve => Ok(()),
            _ => Err(StoreError::AlreadyDecided),
        };
    }
    let mut progress: Progress = run.message("progress")?;
    let place = progress.pending_approvals.iter().position(|approval| approval.call_id == decision.call_id);
    let approval = progress.pending_approvals.remove(place.ok_or(StoreError::NotFound("pending approval"))?);
    check_decider(caller, run.get("user_name")?, &approval, decision.approve)?;
    let decision = mail::Kind::Decision(Decision { decider: Some(caller.clone()), ..decision });
    Ok(post(tx, &caller.tenant_id, run_id, &subject, decision, Some(progress)).await?)
}

fn check_decider(caller: &Caller, run_user: &str, approval: &Approval, approves: bool) -> Result<(), StoreError> {
    let (is_the_user, is_reserved) = (caller.user == run_user, approval.approver() >= Role::Staff);
    // A user may always refuse what would be done in their name.
    if is_reserved && caller.role() < approval.approver() && (approves || !is_the_user) {
        Err(StoreError::ReservedFor(approval.approver()))
    } else if !is_reserved && !is_the_user {
        Err(StoreError::NotTheUser)
    } else if approval.expires_at.is_some_and(|deadline| unix_ms(deadline) <= now_ms()) {
        Err(StoreError::Expired)
    } else {
        Ok(())
    }
}

async fn post(
    tx: &mut Transaction,
    tenant_id: &str,
    run_id: &str,
    subject: &str,
    mail: mail::Kind,
    progress: Option<Progress>,
) -> Result<(), DbError> {
    let insert = Sql::new("INSERT INTO inbox SELECT tenant_id, id, ?, inbox_size, ? FROM runs")
        .bind(subject)
        .bind(Mail { kind: Some(mail), traceparent: current_traceparent().unwrap_or_default() }.encode_to_vec())
        .push("WHERE tenant_id = ? AND id = ? ON CONFLICT DO NOTHING");
    if tx.execute(insert.bind(tenant_id).bind(run_id)).await? == 0 {
        return Ok(());
    }
    let wake =
        Sql::new("UPDATE runs SET inbox_size = inbox_size + 1, status = 'running', progress = coalesce(?, progress)")
            .bind(progress.map(|progress| progress.encode_to_vec()))
            .push("WHERE tenant_id = ? AND id = ?");
    tx.execute(wake.bind(tenant_id).bind(run_id)).await.map(drop)
}
