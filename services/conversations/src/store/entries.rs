//! The log's rows.

use super::Store;
use super::transcript::is_message;
use async_stream::try_stream;
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::conversations::{Entry, ReadLogRequest, ReadLogResponse, RunStarted, ToolResult, entry::Kind};
use futures::Stream;
use prost::Message;

const PAGE_ENTRIES: i64 = 512;
const PAGE_BYTES: i64 = 8 << 20;

/// The entries of one transaction, inserted together.
#[derive(Default)]
pub(super) struct NewEntries(Vec<NewEntry>);

struct NewEntry {
    tenant_id: String,
    conversation_id: String,
    position: i64,
    is_message: bool,
    body: Vec<u8>,
    media: Option<Vec<u8>>,
}

impl NewEntries {
    pub(super) fn push(&mut self, tenant_id: &str, conversation_id: &str, position: i64, entry: &Entry) {
        let (body, media) = encode(entry);
        self.0.push(NewEntry {
            tenant_id: tenant_id.to_owned(),
            conversation_id: conversation_id.to_owned(),
            position,
            is_message: is_message(entry),
            body,
            media,
        });
    }

    pub(super) async fn insert(self, tx: &mut Transaction) -> Result<(), DbError> {
        let rows = Rows::of(&self.0)
            .text("tenant_id", |entry| &entry.tenant_id)
            .text("conversation_id", |entry| &entry.conversation_id)
            .int("place", |entry| entry.position)
            .int("is_message", |entry| i64::from(entry.is_message))
            .bytes("body", |entry| entry.body.clone());
        tx.execute(Sql::new("INSERT INTO entries SELECT batch.*, NULL FROM ?").bind_rows(rows.build())).await?;
        // Apart from the batch, which SQLite takes as JSON: that is slow for megabytes.
        for entry in self.0.into_iter().filter(|entry| entry.media.is_some()) {
            let sql =
                Sql::new("UPDATE entries SET media = ? WHERE tenant_id = ? AND conversation_id = ? AND position = ?");
            tx.execute(sql.bind(entry.media).bind(entry.tenant_id).bind(entry.conversation_id).bind(entry.position))
                .await?;
        }
        Ok(())
    }
}

/// The entry with its media and seeds emptied, and an entry that holds only those.
fn encode(entry: &Entry) -> (Vec<u8>, Option<Vec<u8>>) {
    let has_seeds = matches!(&entry.kind, Some(Kind::Started(started)) if !started.seeds.is_empty());
    if entry.media().is_empty() && !has_seeds {
        return (entry.encode_to_vec(), None);
    }
    let mut light = entry.clone();
    let media = match &mut light.kind {
        Some(Kind::Started(started)) => {
            let (media, seeds) = (std::mem::take(&mut started.media), std::mem::take(&mut started.seeds));
            Some(Kind::Started(RunStarted { media, seeds, ..Default::default() }))
        }
        Some(Kind::Result(result)) => {
            Some(Kind::Result(ToolResult { media: std::mem::take(&mut result.media), ..Default::default() }))
        }
        _ => None,
    };
    (light.encode_to_vec(), Some(Entry { kind: media, ..Entry::default() }.encode_to_vec()))
}

fn decode(row: &Row) -> Result<Entry, DbError> {
    let mut entry: Entry = row.message("body")?;
    entry.merge(row.get::<Option<&[u8]>>("media")?.unwrap_or_default())?;
    Ok(entry)
}

/// Whether entries are read with their images and PDFs.
#[derive(Clone, Copy)]
pub enum Media {
    With,
    Without,
}

impl Store {
    pub async fn read_log(&self, request: ReadLogRequest) -> Result<ReadLogResponse, DbError> {
        let ReadLogRequest { tenant_id, conversation_id, from_position } = &request;
        let from = match from_position {
            Some(position) => *position,
            None => self.prompt_position(tenant_id, conversation_id).await?,
        };
        self.read_page(tenant_id, conversation_id, from, Media::With).await
    }

    async fn prompt_position(&self, tenant_id: &str, conversation_id: &str) -> Result<i64, DbError> {
        let sql = Sql::new("SELECT prompt_position FROM runs WHERE tenant_id = ? AND conversation_id = ?")
            .push("AND prompt_position IS NOT NULL ORDER BY prompt_position DESC LIMIT 1");
        let row = self.db.fetch_first(sql.bind(tenant_id).bind(conversation_id)).await?;
        row.map_or(Ok(0), |row| row.get("prompt_position"))
    }

    /// A page ends at so many entries or so many bytes. Sizes are summed first, so that no more is ever fetched.
    pub(super) async fn read_page(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        from: i64,
        media: Media,
    ) -> Result<ReadLogResponse, DbError> {
        let media = match media {
            Media::With => "media",
            Media::Without => "CASE WHEN false THEN media END",
        };
        let sql = Sql::new("SELECT body,").push(media).push(
            "AS media, bytes_after FROM (SELECT tenant_id AS tenant, conversation_id AS conversation, \
             position AS place, size, CAST(sum(size) OVER (ORDER BY position) AS BIGINT) AS bytes_after FROM \
             (SELECT tenant_id, conversation_id, position, length(body) + coalesce(length(media), 0) AS size \
              FROM entries WHERE tenant_id = ? AND conversation_id = ? AND position >= ? ORDER BY position LIMIT ?) \
             AS sized) AS page CROSS JOIN entries WHERE tenant_id = tenant AND conversation_id = conversation \
             AND position = place AND bytes_after - size < ? ORDER BY place",
        );
        let sql = sql.bind(tenant_id).bind(conversation_id).bind(from);
        let rows = self.db.fetch(sql.bind(PAGE_ENTRIES).bind(PAGE_BYTES)).await?;
        let bytes = rows.last().map_or(Ok(0), |row| row.get::<i64>("bytes_after"))?;
        let more = rows.len() as i64 == PAGE_ENTRIES || bytes >= PAGE_BYTES;
        Ok(ReadLogResponse { entries: rows.iter().map(decode).collect::<Result<_, _>>()?, more, first_position: from })
    }

    /// Each entry with its position.
    pub fn entries(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        mut position: i64,
        media: Media,
    ) -> impl Stream<Item = Result<(i64, Entry), DbError>> {
        try_stream! {
            loop {
                let page = self.read_page(tenant_id, conversation_id, position, media).await?;
                for entry in page.entries {
                    yield (position, entry);
                    position += 1;
                }
                if !page.more {
                    break;
                }
            }
        }
    }

    pub(super) async fn entry_at(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        position: i64,
    ) -> Result<Option<Entry>, DbError> {
        let sql =
            Sql::new("SELECT body, media FROM entries WHERE tenant_id = ? AND conversation_id = ? AND position = ?");
        self.db
            .fetch_first(sql.bind(tenant_id).bind(conversation_id).bind(position))
            .await?
            .as_ref()
            .map(decode)
            .transpose()
    }
}
