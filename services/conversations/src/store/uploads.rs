//! Files that wait for a run to take them into its log.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::Sql;
use caravan_chassis::ids::new_id;
use caravan_proto::common::{Caller, Media};
use prost::Message;

const KEPT_MS: i64 = 24 * 60 * 60 * 1000;
const MAX_BYTES_A_USER: i64 = 500_000_000;
/// What an upload counts for at least, which bounds their number too.
const MIN_COUNTED_BYTES: i64 = 500_000;

impl Store {
    /// Returns the upload's id.
    pub async fn save_upload(&self, caller: &Caller, file: &Media) -> Result<String, StoreError> {
        self.db.execute(Sql::new("DELETE FROM uploads WHERE created_at < {now} - ?").bind(KEPT_MS)).await?;
        let id = new_id("file");
        let sql = Sql::new("INSERT INTO uploads SELECT ?, ?, ?, ?, {now}, ?")
            .bind(&caller.tenant_id)
            .bind(&caller.user)
            .bind(&id)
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
}
