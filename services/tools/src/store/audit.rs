//! The calls as staff read them.

use super::calls::{LEASE_MS, set_unknown};
use super::{Key, Store};
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_chassis::prefix;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::timestamp;
use caravan_proto::tools::{AuditedCall, CallResult, ListCallsRequest};
use serde_json::Value;

const TEXT_BYTES: usize = 2000;
const SELECT: &str = "SELECT run_id, call_id, conversation_id, user_name, tool, input, verdict, decider, status, \
    result, created_at, resolved_by, note FROM tool_calls";

impl Store {
    /// Ends the tenant's calls whose claimant died with nobody waiting, so that they show as `unknown`.
    pub async fn abandon_lapsed(&self, staff: &Caller, unknown: &CallResult) -> Result<(), DbError> {
        // The margin leaves a call that is being waited for to its waiter, who may send it again.
        let sql = set_unknown(unknown).push("WHERE tenant_id = ? AND status IS NULL AND lease_until < {now} - ?");
        let sql = sql.push("AND claim IS NOT NULL AND question IS NULL");
        self.db.execute(sql.bind(&staff.tenant_id).bind(LEASE_MS)).await.map(drop)
    }

    /// Newest first. `after` is the time, run and call of the last item sent.
    pub async fn list_calls(
        &self,
        staff: &Caller,
        filter: &ListCallsRequest,
        after: Option<(i64, String, String)>,
        limit: i64,
    ) -> Result<Vec<AuditedCall>, DbError> {
        let mut sql = Sql::new(SELECT)
            .push("WHERE tenant_id = ?")
            .bind(&staff.tenant_id)
            .push_some("AND status = ?", Some(filter.status).filter(|status| *status != 0))
            .push_some("AND user_name = ?", filter.user.as_ref())
            .push_some("AND tool = ?", filter.tool.as_ref())
            .push_some("AND run_id = ?", filter.run_id.as_ref());
        if let Some((created_at, run_id, call_id)) = after {
            sql = sql.push("AND (created_at, run_id, call_id) < (?, ?, ?)").bind(created_at).bind(run_id).bind(call_id);
        }
        let sql = sql.push("ORDER BY created_at DESC, run_id DESC, call_id DESC LIMIT ?").bind(limit);
        self.db.fetch(sql).await?.iter().map(audited).collect()
    }

    /// Records the outcome if the call is still `unknown`, and returns the call as it then stands.
    pub async fn resolve(
        &self,
        staff: &Caller,
        key: &Key,
        status: CallStatus,
        note: &str,
    ) -> Result<Option<AuditedCall>, DbError> {
        let sql = Sql::new("UPDATE tool_calls SET status = ?, resolved_by = ?, note = ?");
        let sql = key.select(sql.bind(status as i32).bind(&staff.user).bind(note.as_bytes()));
        self.db.execute(sql.push("AND status = ?").bind(CallStatus::Unknown as i32)).await?;
        self.db.fetch_first(key.select(Sql::new(SELECT))).await?.as_ref().map(audited).transpose()
    }
}

fn audited(row: &Row) -> Result<AuditedCall, DbError> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let input = text(row.get("input")?);
    Ok(AuditedCall {
        run_id: row.get("run_id")?,
        call_id: row.get("call_id")?,
        conversation_id: row.get("conversation_id")?,
        user: row.get("user_name")?,
        tool: row.get("tool")?,
        // Readers are promised JSON, which a model does not always write.
        input: if serde_json::from_str::<Value>(&input).is_ok() { input } else { Value::from(input).to_string() },
        decision: row.enum_number("verdict")?,
        decider: row.get("decider")?,
        status: row.get::<Option<i64>>("status")?.map(|status| status as i32),
        text: prefix(&row.message::<CallResult>("result")?.text, TEXT_BYTES).to_owned(),
        created_at: Some(timestamp(row.get("created_at")?)),
        resolved_by: row.get("resolved_by")?,
        note: row.get::<Option<&[u8]>>("note")?.map(text),
    })
}
