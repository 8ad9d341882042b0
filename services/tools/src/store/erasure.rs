//! Erasing what users' calls held. A call's bare line stays, so that a late repeat still finds its key taken.

use super::Store;
use super::calls::LEASE_MS;
use caravan_chassis::db::{DbError, Rows, Sql};
use caravan_proto::common::CallStatus;
use caravan_proto::tools::{CallResult, EraseRecordsRequest};
use prost::Message;

/// The tables that hold something of a user's apart from their runs, by `tenant_id` and `user_name`.
const USERS_OWN: [&str; 3] = ["tool_accounts", "tool_rates", "inherited_unknowns"];
/// A sub-agent's id is its parent's, a dot and more, and a slash sorts after a dot.
const OF_FAMILY: &str = "WHERE tenant_id = ? AND run_id >= root AND run_id < root || '/'";

impl Store {
    /// Returns the runs that still have a call in flight. Its result will come, and must then be erased too.
    pub async fn erase(&self, request: &EraseRecordsRequest) -> Result<Vec<String>, DbError> {
        let EraseRecordsRequest { tenant_id, run_ids, user } = request;
        let families = |table: &'static str| {
            let sql = Sql::new("FROM ? CROSS JOIN").push(table).push(OF_FAMILY);
            sql.bind_rows(Rows::of(run_ids).text("root", String::as_str).build()).bind(tenant_id)
        };
        let of_runs = |table: &'static str| {
            Sql::new("WHERE (tenant_id, run_id) IN (SELECT tenant_id, run_id").append(families(table)).push(")")
        };
        let erased =
            CallResult { status: CallStatus::Unknown.into(), text: "[erased]".to_owned(), ..Default::default() };
        // Without its claim, a claimant that was only stalled cannot store a result afterwards.
        let calls = Sql::new("UPDATE tool_calls SET input = ?, result = ?, status = coalesce(status, ?), note = NULL,")
            .push("question = NULL, answer = NULL, claim = NULL")
            .bind(&b"{}"[..])
            .bind(erased.encode_to_vec())
            .bind(erased.status)
            .append(of_runs("tool_calls"))
            .push("AND (status IS NOT NULL OR claim IS NULL OR lease_until < {now} - ?)");
        self.db.execute(calls.bind(LEASE_MS)).await?;
        // Whatever is not erased by now counts, also a call that has ended since.
        let left = Sql::new("SELECT DISTINCT root").append(families("tool_calls")).push("AND claim IS NOT NULL");
        let busy = self.db.fetch(left).await?;

        self.db.execute(Sql::new("DELETE FROM tool_results").append(of_runs("tool_results"))).await?;
        if let Some(user) = user {
            for table in USERS_OWN {
                let theirs = Sql::new("DELETE FROM").push(table).push("WHERE tenant_id = ? AND user_name = ?");
                self.db.execute(theirs.bind(tenant_id).bind(user)).await?;
            }
        }
        busy.iter().map(|row| row.get("root")).collect()
    }

    pub async fn scrub(&self) -> Result<(), DbError> {
        self.db.scrub().await
    }

    pub async fn inherit_unknowns(&self, tenant_id: &str, source: &str, fork_id: &str) -> Result<(), DbError> {
        for from in ["tool_calls WHERE was_unknown = 1 AND", "inherited_unknowns WHERE"] {
            let sql = Sql::new("INSERT INTO inherited_unknowns SELECT DISTINCT tenant_id, ?, tool, user_name FROM")
                .push(from);
            let sql = sql.push("tenant_id = ? AND conversation_id = ? ON CONFLICT DO NOTHING");
            self.db.execute(sql.bind(fork_id).bind(tenant_id).bind(source)).await?;
        }
        Ok(())
    }
}
