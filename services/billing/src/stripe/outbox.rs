//! Meter events in the database. An event is made once, with its entries taken in the same transaction, and keeps its
//! identifier through every try.

use super::client::Delivery;
use crate::accounts::TENANT_ACCOUNT;
use crate::ledger::cursor;
use caravan_chassis::db::{Db, DbError, Row, Rows, Sql, Transaction};
use caravan_chassis::ids::new_id;
use caravan_chassis::retry::backoff;
use caravan_proto::billing::{MeterEvent, MeterEventState as State};
use caravan_proto::timestamp;
use std::collections::BTreeMap;
use std::time::Duration;

const READER: &str = "stripe";
/// Not a reader: its position is the last entry that came from a backup.
const RESTORED: &str = "restored";
/// How long a claimed event is left to its sender.
const LEASE_MS: i64 = 60_000;
/// Stripe knows an identifier for 24 hours.
const REPEATABLE_MS: i64 = 23 * 60 * 60 * 1000;
const FIRST_DELAY: Duration = Duration::from_secs(1);
const MAX_DELAY: Duration = Duration::from_secs(10 * 60);

/// For a restored database. What it has yet to export may have been exported after the backup was made: an event under
/// its own identifier, and an entry under one that is lost.
pub async fn doubt_unexported_usage(db: &Db) -> Result<(), DbError> {
    let events = "UPDATE meter_events SET in_doubt_since = coalesce(in_doubt_since, used_at) WHERE due_at IS NOT NULL";
    db.execute(Sql::new(events)).await?;
    let entries = Sql::new("INSERT INTO ledger_cursors SELECT tenant_id, ?, entries FROM accounts WHERE user_name = ?")
        .push("ON CONFLICT (tenant_id, reader) DO UPDATE SET position = excluded.position");
    db.execute(entries.bind(RESTORED).bind(TENANT_ACCOUNT)).await.map(drop)
}

pub(super) async fn collect(db: &Db, unit_nanos: i64) -> Result<(), DbError> {
    for row in db.fetch(cursor::behind(READER)).await? {
        let (tenant_id, mut is_done) = (row.get("tenant_id")?, false);
        while !is_done {
            let mut tx = db.begin().await?;
            let taken = cursor::take(&mut tx, tenant_id, READER).await?;
            add_events(&mut tx, tenant_id, taken.entries, unit_nanos).await?;
            tx.commit().await?;
            is_done = taken.is_last;
        }
    }
    Ok(())
}

/// An event for each customer and hour, so that a backlog still lands in the right billing period.
async fn add_events(tx: &mut Transaction, tenant_id: &str, entries: Sql, unit_nanos: i64) -> Result<(), DbError> {
    let restored = Sql::new("SELECT position FROM ledger_cursors WHERE tenant_id = ? AND reader = ?");
    let restored = tx.fetch_first(restored.bind(tenant_id).bind(RESTORED)).await?;
    let last_restored: i64 = restored.map_or(Ok(0), |row| row.get("position"))?;
    let sql = Sql::new(
        "SELECT fresh.*, coalesce((SELECT amount FROM meter_remainders AS left_over \
         WHERE tenant_id = ? AND left_over.customer_id = fresh.customer_id), 0) AS remainder FROM ( \
         SELECT customer_id, min(number) AS first_entry, max(created_at) AS used_at, \
         CAST(sum(amount) AS BIGINT) AS amount FROM ledger WHERE",
    )
    .bind(tenant_id)
    .append(entries)
    .push("AND customer_id IS NOT NULL GROUP BY customer_id, created_at / 3600000, number <= ?)")
    .bind(last_restored)
    .push("AS fresh ORDER BY used_at");

    let (mut remainders, mut events) = (BTreeMap::<String, i64>::new(), Vec::new());
    for row in tx.fetch(sql).await? {
        let customer_id: String = row.get("customer_id")?;
        let unsent = remainders.entry(customer_id.clone()).or_insert(row.get("remainder")?);
        *unsent += row.get::<i64>("amount")?;
        let units = *unsent / unit_nanos;
        if units > 0 {
            *unsent -= units * unit_nanos;
            // Stripe could never notice this repeat, so it is past repeating from the start.
            let in_doubt_since = (row.get::<i64>("first_entry")? <= last_restored).then_some(0_i64);
            events.push((new_id("usage"), customer_id, units, row.get::<i64>("used_at")?, in_doubt_since));
        }
    }
    let events = Rows::of(&events)
        .text("id", |event| &event.0)
        .text("customer_id", |event| &event.1)
        .int("units", |event| event.2)
        .int("used_at", |event| event.3)
        .int("in_doubt_since", |event| event.4);
    let events = Sql::new("INSERT INTO meter_events")
        .push("(id, customer_id, units, used_at, in_doubt_since, tenant_id, state, due_at)")
        .push("SELECT batch.*, ?, ?, {now} FROM ?")
        .bind(tenant_id)
        .bind(State::Pending as i64)
        .bind_rows(events.build());
    let remainders = Vec::from_iter(remainders);
    let remainders = Rows::of(&remainders).text("customer_id", |left| &left.0).int("amount", |left| left.1);
    let remainders = Sql::new("INSERT INTO meter_remainders SELECT ?, batch.* FROM ? WHERE true")
        .push("ON CONFLICT (tenant_id, customer_id) DO UPDATE SET amount = excluded.amount")
        .bind(tenant_id)
        .bind_rows(remainders.build());
    tx.execute_together([events, remainders]).await
}

pub(super) struct Claim {
    pub event: MeterEvent,
    pub is_past_repeating: bool,
    tries: i64,
    /// Before this try.
    in_doubt_since: Option<i64>,
}

/// Marks the next event that is due as in doubt before it is sent, in case its sender dies.
pub(super) async fn claim(db: &Db) -> Result<Option<Claim>, DbError> {
    let mut tx = db.begin().await?;
    let due = "SELECT *, {now} AS now FROM meter_events WHERE due_at <= {now} ORDER BY due_at LIMIT 1 {lock_or_skip}";
    let Some(row) = tx.fetch_first(Sql::new(due)).await? else { return Ok(None) };
    let (event, now_ms, in_doubt_since) =
        (event(&row)?, row.get::<i64>("now")?, row.get::<Option<i64>>("in_doubt_since")?);
    let lease = Sql::new("UPDATE meter_events SET tries = tries + 1, due_at = ?, in_doubt_since = ? WHERE id = ?");
    tx.execute(lease.bind(now_ms + LEASE_MS).bind(in_doubt_since.unwrap_or(now_ms)).bind(&event.id)).await?;
    tx.commit().await?;
    let is_past_repeating = in_doubt_since.is_some_and(|since| now_ms - since > REPEATABLE_MS);
    Ok(Some(Claim { event, is_past_repeating, tries: row.get::<i64>("tries")? + 1, in_doubt_since }))
}

pub(super) async fn record(db: &Db, claim: &Claim, delivery: &Delivery) -> Result<(), DbError> {
    let state = match delivery {
        Delivery::Sent => State::Sent,
        Delivery::Refused(_) => State::Refused,
        Delivery::Unknown => State::Unknown,
        Delivery::NotTaken(_) | Delivery::InDoubt(_) => State::Pending,
    };
    let delay_ms = backoff(FIRST_DELAY, MAX_DELAY, claim.tries as u32 - 1).as_millis() as i64;
    let sql = Sql::new("UPDATE meter_events SET state = ?, problem = ?, due_at = {now} + ?")
        .bind(state as i64)
        .bind(delivery.problem())
        .bind((state == State::Pending).then_some(delay_ms))
        .push_some(", in_doubt_since = ?", matches!(delivery, Delivery::NotTaken(_)).then_some(claim.in_doubt_since))
        .push("WHERE id = ?")
        .bind(&claim.event.id)
        // A sender that outlasted its lease may still report success, and nothing else.
        .push_some("AND tries = ?", (state != State::Sent).then_some(claim.tries));
    db.execute(sql).await.map(drop)
}

pub async fn list(db: &Db, state: State, before: Option<String>, limit: i64) -> Result<Vec<MeterEvent>, DbError> {
    let sql = Sql::new("SELECT * FROM meter_events WHERE state = ?").bind(state as i64).push_some("AND id < ?", before);
    db.fetch(sql.push("ORDER BY id DESC LIMIT ?").bind(limit)).await?.iter().map(event).collect()
}

/// Moves an event that is refused or unknown to `state`, and leaves any other as it is.
pub async fn resolve(db: &Db, id: &str, state: State) -> Result<Option<MeterEvent>, DbError> {
    let sql = Sql::new("UPDATE meter_events SET state = ?, due_at = {now} + ?, in_doubt_since = NULL")
        .push("WHERE id = ? AND state IN (?, ?)")
        .bind(state as i64)
        .bind((state == State::Pending).then_some(0));
    db.execute(sql.bind(id).bind(State::Refused as i64).bind(State::Unknown as i64)).await?;
    db.fetch_first(Sql::new("SELECT * FROM meter_events WHERE id = ?").bind(id)).await?.as_ref().map(event).transpose()
}

fn event(row: &Row) -> Result<MeterEvent, DbError> {
    Ok(MeterEvent {
        id: row.get("id")?,
        tenant_id: row.get("tenant_id")?,
        customer_id: row.get("customer_id")?,
        value: row.get("units")?,
        used_at: Some(timestamp(row.get("used_at")?)),
        state: row.enum_number("state")?,
        problem: row.get("problem")?,
    })
}
