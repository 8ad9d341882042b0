//! Files that wait for a run to take them into its log.

use super::{Job, Store, entries};
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Rows, Sql};
use caravan_chassis::ids::{content_hash, new_id};
use caravan_proto::common::{Caller, Media};
use caravan_proto::conversations::{Attachment, entry};
use futures::TryStreamExt;
use prost::Message;
use std::pin::pin;

const KEPT_MS: i64 = 24 * 60 * 60 * 1000;
const MAX_BYTES_A_USER: i64 = 500_000_000;
/// What an upload counts for at least, which bounds their number too.
const MIN_COUNTED_BYTES: i64 = 500_000;

impl Store {
    /// Returns the upload's id.
    pub async fn save_upload(&self, caller: &Caller, file: &Media) -> Result<String, StoreError> {
        self.remove_old_uploads().await?;
        let id = new_id("file");
        let sql = Sql::new("INSERT INTO uploads SELECT ?, ?, ?, ?, ?, {now}, ?")
            .bind(&caller.tenant_id)
            .bind(&caller.user)
            .bind(&id)
            .bind(label(&file.into()))
            .bind(MIN_COUNTED_BYTES.max(file.data.len() as i64))
            .bind(file.encode_to_vec())
            .push(
                "WHERE (SELECT coalesce(sum(counted_bytes), 0) FROM uploads WHERE tenant_id = ? AND user_name = ?) < ?",
            )
            .bind(&caller.tenant_id)
            .bind(&caller.user)
            .bind(MAX_BYTES_A_USER);
        if self.db.execute(sql).await? > 0 { Ok(id) } else { Err(StoreError::TooManyUploads) }
    }

    pub async fn upload(&self, caller: &Caller, id: &str) -> Result<Media, StoreError> {
        let sql = Sql::new("SELECT body FROM uploads WHERE tenant_id = ? AND user_name = ? AND id = ?")
            .push("AND created_at >= {now} - ?");
        let row = self.db.fetch_first(sql.bind(&caller.tenant_id).bind(&caller.user).bind(id).bind(KEPT_MS)).await?;
        Ok(row.ok_or(StoreError::NotFound("attachment"))?.message("body")?)
    }

    pub async fn upload_ids(&self, caller: &Caller) -> Result<Vec<String>, DbError> {
        let sql = Sql::new("SELECT id FROM uploads WHERE tenant_id = ? AND user_name = ?");
        self.db.fetch(sql.bind(&caller.tenant_id).bind(&caller.user)).await?.iter().map(|row| row.get("id")).collect()
    }

    pub async fn remove_old_uploads(&self) -> Result<(), DbError> {
        self.db.execute(Sql::new("DELETE FROM uploads WHERE created_at < {now} - ?").bind(KEPT_MS)).await.map(drop)
    }

    /// Removes the uploads that went into the job's conversation. A later one of the same file is meant for another.
    pub(super) async fn remove_sent_uploads(&self, job: &Job) -> Result<(), DbError> {
        let earlier = |verb| {
            let sql = Sql::new(verb).push("FROM uploads WHERE tenant_id = ? AND user_name = ? AND created_at <= ?");
            sql.bind(&job.tenant_id).bind(&job.user).bind(job.active_at_ms)
        };
        if self.db.fetch_first(earlier("SELECT id").push("LIMIT 1")).await?.is_none() {
            return Ok(());
        }
        let mut log = pin!(self.entries(&job.tenant_id, &job.conversation_id, 0, entries::Media::Without));
        let mut labels = Vec::new();
        while let Some((_, entry)) = log.try_next().await? {
            if let Some(entry::Kind::Started(started)) = entry.kind {
                labels.extend(started.attachments.iter().map(label));
            }
        }
        let labels = Rows::of(&labels).text("sent", String::as_str).build();
        self.db.execute(earlier("DELETE").push("AND label IN (SELECT sent FROM ?)").bind_rows(labels)).await.map(drop)
    }
}

fn label(attachment: &Attachment) -> String {
    content_hash(attachment.encode_to_vec())
}
