//! Forks. The copy keeps the positions of its entries, so that summaries and call ids stay true.

use super::entries::NewEntries;
use super::erasure::Job;
use super::transcript::{all_of, position_of};
use super::{Media, Store};
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Sql};
use caravan_chassis::now_ms;
use caravan_proto::common::Caller;
use caravan_proto::conversations::{Conversation, Entry, RunStarted, entry};

/// A copy that was begun and never finished is erased after this long, which is far past a request's deadline.
const ABANDONED_MS: i64 = 2 * 60 * 1000;
/// Each fork copies a log, and no rate limit counts it until it gets a run.
const MAX_UNUSED_A_DAY: i64 = 100;
const DAY_MS: i64 = 24 * 60 * 60 * 1000;

impl Store {
    /// A message of the caller's own, with its position and its media.
    pub async fn own_message(
        &self,
        caller: &Caller,
        conversation_id: &str,
        message_id: &str,
    ) -> Result<(i64, RunStarted), StoreError> {
        self.own_conversation(caller, conversation_id).await?;
        let position = position_of(message_id)?;
        match self.entry_at(&caller.tenant_id, conversation_id, position).await?.and_then(|entry| entry.kind) {
            Some(entry::Kind::Started(started)) if started.input.is_some() => Ok((position, started)),
            Some(_) => Err(StoreError::NotAUsersMessage),
            None => Err(StoreError::NotFound("message")),
        }
    }

    /// Copies the entries before `cut`. The fork can be seen only once it is whole.
    pub async fn fork(&self, caller: &Caller, source: &str, cut: i64, id: &str) -> Result<Conversation, StoreError> {
        let Caller { tenant_id, user, .. } = caller;
        self.check_unused_forks(caller).await?;
        let unfinished =
            [Job { tenant_id: tenant_id.clone(), user: user.clone(), conversation_id: id.into(), active_at_ms: 0 }];
        self.db.execute(Job::schedule(&unfinished, ABANDONED_MS)).await?;
        self.copy_log(tenant_id, source, cut, id).await?;

        let mut tx = self.db.begin().await?;
        // With no message yet, it takes its title from the first that it gets.
        let insert = Sql::new("INSERT INTO conversations SELECT tenant_id, ?, user_name,").bind(id);
        let insert = insert.push(if cut == 0 { "''" } else { "title" }).push(", agent, 0, ?, ?, 0 FROM conversations");
        let insert = insert.bind(now_ms()).bind(now_ms()).push("WHERE tenant_id = ? AND id = ? {lock}");
        if tx.execute(insert.bind(tenant_id).bind(source)).await? == 0
            || tx.execute(Job::delete(&unfinished)).await? == 0
        {
            return Err(StoreError::NotFound("conversation"));
        }
        tx.commit().await?;
        self.conversation(caller, id).await
    }

    async fn check_unused_forks(&self, caller: &Caller) -> Result<(), StoreError> {
        let sql = Sql::new("SELECT count(*) AS unused FROM conversations WHERE")
            .append(all_of(&caller.tenant_id, &caller.user));
        let row = self.db.fetch_first(sql.push("AND updated_at > ? AND run_count = 0").bind(now_ms() - DAY_MS)).await?;
        let unused = row.map_or(Ok(0), |row| row.get::<i64>("unused"))?;
        if unused < MAX_UNUSED_A_DAY { Ok(()) } else { Err(StoreError::TooManyForks(MAX_UNUSED_A_DAY)) }
    }

    async fn copy_log(&self, tenant_id: &str, source: &str, cut: i64, id: &str) -> Result<(), DbError> {
        let mut next = 0;
        while next < cut {
            let page = self.read_page(tenant_id, source, next, Media::With).await?.entries;
            if page.is_empty() {
                // The source has been erased meanwhile.
                break;
            }
            let mut copies = NewEntries::default();
            for entry in page.into_iter().take((cut - next) as usize) {
                copies.push(tenant_id, id, next, &without_run(entry));
                next += 1;
            }
            let mut tx = self.db.begin().await?;
            copies.insert(&mut tx).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

/// The runs stay with the original, and are erased with it.
fn without_run(mut entry: Entry) -> Entry {
    entry.run_id.clear();
    if let Some(entry::Kind::Started(started)) = &mut entry.kind {
        started.metadata.clear();
        started.traceparent.clear();
    }
    entry
}
