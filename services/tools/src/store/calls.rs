//! A call's row, from its claim to its result. Each step is one statement, and the first to commit wins.

use super::Store;
use crate::rounds;
use caravan_chassis::db::{DbError, Rows, Sql};
use caravan_chassis::prefix;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::tools::{Call, CallResult, Question, Verdict};
use prost::Message;
use serde_json::Value;

/// On the database's clock.
pub const LEASE_MS: i64 = 3000;
const MAX_TOOL_NAME_BYTES: usize = 256;

#[derive(Clone)]
pub struct Key {
    tenant_id: String,
    run_id: String,
    call_id: String,
}

/// What the audit log keeps of a call besides its outcome.
pub struct Record<'a> {
    pub caller: &'a Caller,
    pub call: &'a Call,
    pub verdict: Verdict,
}

pub enum Standing {
    Ended(CallResult),
    /// The server ended `round` with a question, and nothing is in flight.
    Parked {
        round: u32,
        question: Question,
    },
    InFlight(Claim),
}

pub struct Claim {
    pub id: String,
    pub has_lapsed: bool,
    pub attempts: i64,
    pub was_unknown: bool,
    pub round: u32,
    /// What the server is waiting for in mid-call.
    pub question: Option<Question>,
    pub answer: Option<Value>,
}

impl Key {
    pub fn new(caller: &Caller, run_id: &str, call_id: &str) -> Self {
        Self { tenant_id: caller.tenant_id.clone(), run_id: run_id.to_owned(), call_id: as_text(call_id) }
    }

    pub fn of(caller: &Caller, call: &Call) -> Self {
        Self::new(caller, &call.run_id, &call.call_id)
    }

    pub(super) fn bind(&self, sql: Sql) -> Sql {
        sql.bind(&self.tenant_id).bind(&self.run_id).bind(&self.call_id)
    }

    pub(super) fn select(&self, sql: Sql) -> Sql {
        self.bind(sql.push("WHERE tenant_id = ? AND run_id = ? AND call_id = ?"))
    }
}

/// A model chooses these words, and a text column cannot hold NUL.
fn as_text(words: &str) -> String {
    words.replace('\0', "\u{2400}")
}

fn tool_name(call: &Call) -> String {
    as_text(prefix(&call.tool, MAX_TOOL_NAME_BYTES))
}

impl Store {
    /// `None` for a key that is neither claimed nor closed.
    pub async fn standing(&self, key: &Key) -> Result<Option<Standing>, DbError> {
        let sql = Sql::new(
            "SELECT status, result, claim, attempts, was_unknown, round, question, answer, \
             lease_until - {now} AS lease_left_ms FROM tool_calls",
        );
        let Some(row) = self.db.fetch_first(key.select(sql)).await? else { return Ok(None) };
        let has = |column| Ok::<_, DbError>(row.get::<Option<&[u8]>>(column)?.is_some());
        Ok(match (row.get::<Option<i64>>("status")?, row.get("claim")?, u32::try_from(row.get::<i64>("round")?)) {
            (Some(_), ..) => Some(Standing::Ended(row.message("result")?)),
            // Its first claim was taken back.
            (None, _, Err(_)) => None,
            (None, None, Ok(round)) => Some(Standing::Parked { round, question: row.message("question")? }),
            (None, Some(id), Ok(round)) => Some(Standing::InFlight(Claim {
                id,
                has_lapsed: row.get::<i64>("lease_left_ms")? < 0,
                attempts: row.get("attempts")?,
                was_unknown: row.get::<i64>("was_unknown")? != 0,
                round,
                question: has("question")?.then(|| row.message("question")).transpose()?,
                answer: has("answer")?.then(|| row.json("answer")).transpose()?,
            })),
        })
    }

    /// Whether this conversation, or one that it is a fork of, was ever told `unknown` about this tool.
    pub async fn had_unknown(&self, caller: &Caller, call: &Call) -> Result<bool, DbError> {
        let in_table = |from| {
            let sql =
                Sql::new("SELECT tool FROM").push(from).push("tenant_id = ? AND conversation_id = ? AND tool = ?");
            sql.bind(&caller.tenant_id).bind(&call.conversation_id).bind(tool_name(call))
        };
        let own = in_table("tool_calls WHERE was_unknown = 1 AND");
        let sql = own.push("UNION ALL").append(in_table("inherited_unknowns WHERE")).push("LIMIT 1");
        Ok(self.db.fetch_first(sql).await?.is_some())
    }

    /// Takes the right to send one round of a call. False if its key is taken.
    pub async fn claim(&self, record: &Record<'_>, claim: &str) -> Result<bool, DbError> {
        self.insert(record, Some(claim), None).await
    }

    /// Ends a call that is not in flight, so that it never is. False if its key is taken.
    pub async fn close(&self, record: &Record<'_>, result: &CallResult) -> Result<bool, DbError> {
        self.insert(record, None, Some(result)).await
    }

    async fn insert(
        &self,
        record: &Record<'_>,
        claim: Option<&str>,
        end: Option<&CallResult>,
    ) -> Result<bool, DbError> {
        let Record { caller, call, verdict } = record;
        let decider = call.decision.as_ref().and_then(|decision| decision.decider.as_ref());
        let sql = Sql::new(
            "INSERT INTO tool_calls (tenant_id, run_id, call_id, conversation_id, user_name, tool, input, verdict, \
             decider, claim, attempts, round, status, result, lease_until, created_at, was_unknown) \
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?, {now}, ?) \
             ON CONFLICT (tenant_id, run_id, call_id) DO UPDATE SET claim = excluded.claim, round = excluded.round, \
             attempts = excluded.attempts, status = excluded.status, result = excluded.result, question = NULL, \
             lease_until = excluded.lease_until, was_unknown = excluded.was_unknown \
             WHERE tool_calls.claim IS NULL AND tool_calls.status IS NULL \
             AND (tool_calls.round < excluded.round OR excluded.status IS NOT NULL)",
        );
        let sql = Key::of(caller, call)
            .bind(sql)
            .bind(&call.conversation_id)
            .bind(&caller.user)
            .bind(tool_name(call))
            .bind(call.input.as_bytes())
            .bind(*verdict as i32)
            .bind(decider.map(|decider| &decider.user))
            .bind(claim)
            .bind(claim.is_some())
            .bind(i64::from(rounds::number(call)))
            .bind(end.map(|result| result.status))
            .bind(end.map(Message::encode_to_vec))
            .bind(LEASE_MS)
            .bind(end.is_some_and(|result| result.status() == CallStatus::Unknown));
        Ok(self.db.execute(sql).await? == 1)
    }

    /// Takes over a claim whose lease has lapsed. False if anything has happened to it since it was read.
    pub async fn reclaim(&self, key: &Key, lapsed: &str, claim: &str) -> Result<bool, DbError> {
        let sql = Sql::new("UPDATE tool_calls SET claim = ?, lease_until = {now} + ?, attempts = attempts + 1");
        let sql = key.select(sql.bind(claim).bind(LEASE_MS).push(", question = NULL, answer = NULL"));
        let sql = sql.push("AND claim = ? AND status IS NULL AND was_unknown = 0 AND lease_until < {now}").bind(lapsed);
        Ok(self.db.execute(sql).await? == 1)
    }

    /// Takes back a round's first claim, which may have been committed though its call was not sent.
    pub async fn release(&self, key: &Key, claim: &str) -> Result<(), DbError> {
        let sql = key.select(Sql::new("UPDATE tool_calls SET claim = NULL, round = round - 1"));
        let sql = sql.push("AND claim = ? AND attempts = 1 AND status IS NULL AND was_unknown = 0").bind(claim);
        self.db.execute(sql).await.map(drop)
    }

    pub async fn renew(&self, claims: &[String]) -> Result<(), DbError> {
        let sql = Sql::new(
            "UPDATE tool_calls SET lease_until = {now} + ? WHERE status IS NULL AND claim IN (SELECT claim FROM ?)",
        );
        let rows = Rows::of(claims).text("claim", String::as_str).build();
        self.db.execute(sql.bind(LEASE_MS).bind_rows(rows)).await.map(drop)
    }

    /// Stores the claimant's result. A late one replaces `unknown`, unless a person has already said what happened.
    pub async fn finish(&self, key: &Key, claim: &str, result: &CallResult) -> Result<(), DbError> {
        let sql = Sql::new("UPDATE tool_calls SET question = NULL, answer = NULL, status = ?, result = ?");
        let sql = sql.bind(result.status);
        let sql = sql.bind(result.encode_to_vec());
        let sql = if result.status() == CallStatus::Unknown { sql.push(", was_unknown = 1") } else { sql };
        self.db.execute(key.select(sql).push("AND claim = ? AND resolved_by IS NULL").bind(claim)).await.map(drop)
    }

    /// Ends a round with a question, and gives up the claim. False if the call is no longer wanted.
    pub async fn park(&self, key: &Key, claim: &str, question: &Question) -> Result<bool, DbError> {
        self.set_question(Sql::new("UPDATE tool_calls SET claim = NULL,"), key, claim, question).await
    }

    /// Notes what a server asks in mid-call. False if the call is no longer wanted.
    pub async fn ask(&self, key: &Key, claim: &str, question: &Question) -> Result<bool, DbError> {
        self.set_question(Sql::new("UPDATE tool_calls SET"), key, claim, question).await
    }

    async fn set_question(&self, update: Sql, key: &Key, claim: &str, question: &Question) -> Result<bool, DbError> {
        let sql = key.select(update.push("answer = NULL, question = ?").bind(question.encode_to_vec()));
        Ok(self.db.execute(sql.push("AND claim = ? AND status IS NULL AND was_unknown = 0").bind(claim)).await? == 1)
    }

    /// Leaves the answer that begins `round` for the claimant on whose connection the server is waiting, if one is.
    pub async fn hand_over(&self, key: &Key, round: u32, answer: &Value) -> Result<(), DbError> {
        let sql = Sql::new("UPDATE tool_calls SET question = NULL, answer = ?, round = ?");
        let sql = key.select(sql.bind(answer.to_string().into_bytes()).bind(i64::from(round)));
        let sql = sql.push("AND claim IS NOT NULL AND question IS NOT NULL AND round < ?").bind(i64::from(round));
        self.db.execute(sql).await.map(drop)
    }

    /// Counts a call that is not read-only. False if the user has already made `limit` in their current minute.
    pub async fn count_mutation(&self, caller: &Caller, limit: u32) -> Result<bool, DbError> {
        let sql = Sql::new(
            "INSERT INTO tool_rates (tenant_id, user_name, began_at, calls) VALUES (?, ?, {now}, 1) \
             ON CONFLICT (tenant_id, user_name) DO UPDATE SET \
             calls = CASE WHEN excluded.began_at - tool_rates.began_at < 60000 THEN tool_rates.calls + 1 ELSE 1 END, \
             began_at = CASE WHEN excluded.began_at - tool_rates.began_at < 60000 THEN tool_rates.began_at \
             ELSE excluded.began_at END \
             WHERE excluded.began_at - tool_rates.began_at >= 60000 OR tool_rates.calls < ?",
        );
        Ok(self.db.execute(sql.bind(&caller.tenant_id).bind(&caller.user).bind(i64::from(limit))).await? == 1)
    }

    /// Ends a call whose claimant has died. False if it has shown a sign of life.
    pub async fn abandon(&self, key: &Key, lapsed: &str, unknown: &CallResult) -> Result<bool, DbError> {
        let sql = key.select(set_unknown(unknown)).push("AND claim = ? AND status IS NULL AND lease_until < {now}");
        Ok(self.db.execute(sql.bind(lapsed)).await? == 1)
    }

    /// Notes that a call in flight is being reported as `unknown`. False if it is no longer in flight.
    pub async fn stop_waiting(&self, key: &Key) -> Result<bool, DbError> {
        let sql = key.select(Sql::new("UPDATE tool_calls SET was_unknown = 1")).push("AND status IS NULL");
        Ok(self.db.execute(sql).await? == 1)
    }
}

pub(super) fn set_unknown(unknown: &CallResult) -> Sql {
    let sql = Sql::new("UPDATE tool_calls SET question = NULL, answer = NULL, was_unknown = 1, status = ?, result = ?");
    sql.bind(unknown.status).bind(unknown.encode_to_vec())
}
