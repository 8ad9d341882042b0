//! What others are told of a run, written in the transaction that makes it true: webhooks, and notices for chats.

use super::append::Addition;
use super::{Store, chats};
use crate::error::StoreError;
use crate::webhooks::{Event, Webhooks};
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_chassis::ids::content_hash;
use caravan_proto::conversations::{AppendResponse, Entry, RunStarted, entry::Kind};
use serde_json::{Value, json};

const KEY: &str = "(tenant_id, run_id, id, address)";

/// An event on its way to one address.
pub struct Delivery {
    tenant_id: String,
    run_id: String,
    pub id: String,
    pub body: Value,
    /// This one included.
    pub attempts: i64,
    pub created_at_ms: i64,
}

/// With no address set and no notice, this sends no statement.
pub(super) async fn announce(
    tx: &mut Transaction,
    webhooks: &Webhooks,
    additions: &[&Addition],
    answers: &[Result<AppendResponse, StoreError>],
) -> Result<(), DbError> {
    let mut written = Vec::new();
    for (Addition { key, request, .. }, _) in additions.iter().zip(answers).filter(|(_, answer)| answer.is_ok()) {
        for (entry, position) in request.entries.iter().zip(request.position..) {
            written.push((key.tenant_id.as_str(), entry, position));
            let Some(Kind::Result(result)) = &entry.kind else { continue };
            for (number, notice) in result.notices.iter().enumerate() {
                let id = format!("notice {} {position} {} {number:02}", entry.run_id, entry.at_ms);
                chats::post(tx, &key.tenant_id, &id, notice).await?;
            }
        }
    }
    add_webhooks(tx, webhooks, &written).await
}

/// Takes each entry with its tenant and its position.
pub(super) async fn add_webhooks(
    tx: &mut Transaction,
    webhooks: &Webhooks,
    entries: &[(&str, &Entry, i64)],
) -> Result<(), DbError> {
    let mut due = Vec::new();
    for address in webhooks.address_hashes() {
        for &(tenant_id, entry, position) in entries {
            for (number, event) in Event::of(entry).into_iter().enumerate() {
                // The time tells apart two events at one position, before and after a restore.
                let id = content_hash(format!("{} {position} {} {number}", entry.run_id, entry.at_ms));
                due.extend(webhooks.wants(&event).then(|| (tenant_id, entry, format!("evt_{id}"), address, event)));
            }
        }
    }
    if due.is_empty() {
        return Ok(());
    }
    let rows = Rows::of(&due)
        .text("tenant", |due| due.0)
        .text("run", |due| &due.1.run_id)
        .text("event_id", |due| &due.2)
        .text("address", |due| due.3)
        .bytes("event", |due| due.4.body(due.1.at_ms).to_string().into_bytes())
        .int("is_for_sub_agents", |due| i64::from(due.4.is_for_sub_agents()));
    let sql = Sql::new(
        "INSERT INTO webhooks SELECT tenant, run, event_id, address, event, 0, {now}, {now}, \
         conversation_id, parent_id, user_name, agent, metadata FROM ? CROSS JOIN runs \
         WHERE tenant_id = tenant AND id = run AND (parent_id IS NULL OR is_for_sub_agents = 1) ON CONFLICT DO NOTHING",
    );
    tx.execute(sql.bind_rows(rows.build())).await.map(drop)
}

impl Store {
    /// Takes some of an address's due events, which no other replica gets for `claim_ms`.
    pub async fn claim_webhooks(&self, address: &str, most: i64, claim_ms: i64) -> Result<Vec<Delivery>, DbError> {
        let due = |columns| {
            Sql::new(columns).push("FROM webhooks WHERE address = ? AND due_at <= {now} ORDER BY due_at").bind(address)
        };
        if self.db.fetch_first(due("SELECT due_at").push("LIMIT 1")).await?.is_none() {
            return Ok(Vec::new());
        }
        let claim = Sql::new("UPDATE webhooks SET due_at = {now} + ?, attempts = attempts + 1 WHERE")
            .bind(claim_ms)
            .push(KEY)
            .append(due("IN (SELECT tenant_id, run_id, id, address"))
            .push("LIMIT ? {lock_or_skip}) RETURNING *");
        let mut tx = self.db.begin().await?;
        let claimed = tx.fetch(claim.bind(most)).await?;
        tx.commit().await?;
        claimed.iter().map(delivery).collect()
    }

    /// Takes each delivery with the time until its next attempt, if it is to have one.
    pub async fn settle_webhooks(&self, address: &str, tried: &[(Delivery, Option<i64>)]) -> Result<(), DbError> {
        let rows = || {
            let rows = Rows::of(tried).text("tenant", |it| &it.0.tenant_id).text("run", |it| &it.0.run_id);
            rows.text("event_id", |it| &it.0.id).int("delay", |it| it.1).build()
        };
        let postpone = Sql::new("UPDATE webhooks SET due_at = {now} + delay FROM ? WHERE delay IS NOT NULL AND");
        let postpone = postpone.push(KEY).push("= (tenant, run, event_id, ?)").bind_rows(rows()).bind(address);
        let remove = Sql::new("DELETE FROM webhooks WHERE").push(KEY);
        let remove = remove.push("IN (SELECT tenant, run, event_id, ? FROM ? WHERE delay IS NULL)");
        let mut tx = self.db.begin().await?;
        tx.execute_together([postpone, remove.bind(address).bind_rows(rows())]).await?;
        tx.commit().await
    }

    /// For the events of addresses that are no longer set.
    pub async fn remove_webhooks_overdue_by(&self, overdue_ms: i64) -> Result<(), DbError> {
        self.db.execute(Sql::new("DELETE FROM webhooks WHERE due_at < {now} - ?").bind(overdue_ms)).await.map(drop)
    }
}

fn delivery(row: &Row) -> Result<Delivery, DbError> {
    let mut body: Value = row.json("event")?;
    for (field, column) in [
        ("tenant_id", "tenant_id"),
        ("user", "user_name"),
        ("run_id", "run_id"),
        ("parent_run_id", "parent_id"),
        ("conversation_id", "conversation_id"),
        ("agent", "agent"),
    ] {
        body["data"][field] = row.get::<Option<&str>>(column)?.into();
    }
    body["data"]["metadata"] = json!(row.message::<RunStarted>("metadata")?.metadata);
    Ok(Delivery {
        tenant_id: row.get("tenant_id")?,
        run_id: row.get("run_id")?,
        id: row.get("id")?,
        body,
        attempts: row.get("attempts")?,
        created_at_ms: row.get("created_at")?,
    })
}
