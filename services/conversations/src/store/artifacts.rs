//! A conversation's artifacts, read back from its log.

use super::Store;
use super::transcript::{message_id, position_of};
use crate::calendar::Calendar;
use crate::error::StoreError;
use async_stream::try_stream;
use caravan_chassis::db::{DbError, Sql};
use caravan_proto::conversations::{ArtifactVersion, Entry, entry};
use caravan_proto::timestamp;
use futures::{Stream, TryStreamExt};
use std::pin::pin;

const READ_AT_ONCE: i64 = 32;

impl Store {
    /// Newest first, each with its position, from before the position `before`.
    pub fn artifacts(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        mut before: i64,
    ) -> impl Stream<Item = Result<(i64, ArtifactVersion), DbError>> {
        try_stream! {
            loop {
                let sql = Sql::new("SELECT position, body FROM entries WHERE tenant_id = ? AND conversation_id = ?")
                    .push("AND position < ? AND is_message = 1 ORDER BY position DESC LIMIT ?");
                let rows = self.db.fetch(sql.bind(tenant_id).bind(conversation_id).bind(before).bind(READ_AT_ONCE)).await?;
                for row in &rows {
                    before = row.get("position")?;
                    if let Some(version) = version(before, row.message("body")?) {
                        yield (before, version);
                    }
                }
                if (rows.len() as i64) < READ_AT_ONCE {
                    break;
                }
            }
        }
    }

    /// The artifact with this id, or else the latest one that `fits`.
    pub async fn artifact(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        id: Option<&str>,
        fits: fn(&ArtifactVersion) -> bool,
    ) -> Result<Option<ArtifactVersion>, StoreError> {
        if let Some(id) = id {
            let position = position_of(id)?;
            let found = self.entry_at(tenant_id, conversation_id, position).await?;
            return found.and_then(|entry| version(position, entry)).map(Some).ok_or(StoreError::NotFound("artifact"));
        }
        let versions = self.artifacts(tenant_id, conversation_id, i64::MAX).map_ok(|(_, version)| version);
        Ok(pin!(versions.try_filter(|version| std::future::ready(fits(version)))).try_next().await?)
    }
}

fn version(position: i64, entry: Entry) -> Option<ArtifactVersion> {
    let Some(entry::Kind::Result(result)) = entry.kind else { return None };
    Some(ArtifactVersion {
        has_calendar: Calendar::of(result.artifact.as_ref()?).is_some(),
        id: message_id(position),
        run_id: entry.run_id,
        created_at: Some(timestamp(entry.at_ms)),
        artifact: result.artifact,
    })
}
