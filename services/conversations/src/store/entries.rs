//! The log's rows.

use super::Store;
use super::transcript::is_message;
use caravan_chassis::db::{DbError, Rows, Sql, Transaction};
use caravan_proto::conversations::{Entry, ReadLogRequest, ReadLogResponse};
use prost::Message;

const PAGE_ENTRIES: usize = 128;
const PAGE_BYTES: usize = 8 << 20;

/// The entries of one transaction, inserted together.
#[derive(Default)]
pub(super) struct NewEntries(Vec<NewEntry>);

struct NewEntry {
    tenant_id: String,
    conversation_id: String,
    position: i64,
    is_message: bool,
    body: Vec<u8>,
}

impl NewEntries {
    pub(super) fn push(&mut self, tenant_id: &str, conversation_id: &str, position: i64, entry: &Entry) {
        self.0.push(NewEntry {
            tenant_id: tenant_id.to_owned(),
            conversation_id: conversation_id.to_owned(),
            position,
            is_message: is_message(entry),
            body: entry.encode_to_vec(),
        });
    }

    pub(super) async fn insert(self, tx: &mut Transaction) -> Result<(), DbError> {
        let rows = Rows::of(&self.0)
            .text("tenant_id", |entry| &entry.tenant_id)
            .text("conversation_id", |entry| &entry.conversation_id)
            .int("place", |entry| entry.position)
            .int("is_message", |entry| i64::from(entry.is_message))
            .bytes("body", |entry| entry.body.clone());
        tx.execute(Sql::new("INSERT INTO entries SELECT * FROM ?").bind_rows(rows.build())).await.map(drop)
    }
}

impl Store {
    pub async fn read_log(&self, request: ReadLogRequest) -> Result<ReadLogResponse, DbError> {
        let sql = Sql::new("SELECT body FROM entries WHERE tenant_id = ? AND conversation_id = ? AND position >= ?")
            .bind(request.tenant_id)
            .bind(request.conversation_id)
            .bind(request.from_position)
            .push("ORDER BY position LIMIT ?")
            .bind(PAGE_ENTRIES as i64 + 1);
        let rows = self.db.fetch(sql).await?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for row in rows.iter().take(PAGE_ENTRIES) {
            if bytes > PAGE_BYTES {
                break;
            }
            bytes += row.get::<&[u8]>("body")?.len();
            entries.push(row.message("body")?);
        }
        Ok(ReadLogResponse { more: entries.len() < rows.len(), entries })
    }
}
