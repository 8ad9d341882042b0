//! The chats of messengers, and a queue of work for each bot. One gateway at a time holds a bot's lease and does its work.

use super::Store;
use super::leases::LEASE_MS;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::common::Notice;
use caravan_proto::conversations::{Chat, ChatWork, SaveChatRequest, TakeChatWorkRequest, TakeChatWorkResponse};
use prost::Message;

const WORK_AT_ONCE: i64 = 200;
/// Twice as long as Telegram keeps an update.
const REMEMBERED_MS: i64 = 48 * 3_600_000;
const FINISH: &str = "UPDATE chat_work SET stage = 'done', body = NULL WHERE";

impl Store {
    pub async fn add_chat_work(&self, door: &str, work: &[ChatWork]) -> Result<(), DbError> {
        let rows = Rows::of(work).text("work", |work| &work.id).text("chat", |work| &work.chat_id);
        let sql = Sql::new("INSERT INTO chat_work SELECT ?, work, chat, 'new', body, {now} FROM ?")
            .push("WHERE true ON CONFLICT DO NOTHING");
        self.db.execute(sql.bind(door).bind_rows(rows.bytes("body", Message::encode_to_vec).build())).await.map(drop)
    }

    pub async fn take_chat_work(&self, request: &TakeChatWorkRequest) -> Result<TakeChatWorkResponse, DbError> {
        let (mut tx, door) = (self.db.begin().await?, &request.door);
        let renew = Sql::new("INSERT INTO door_leases VALUES (?, ?, {now}) ON CONFLICT (door) DO UPDATE")
            .push("SET holder = excluded.holder, renewed_at = excluded.renewed_at")
            .push("WHERE door_leases.holder = excluded.holder OR door_leases.renewed_at < excluded.renewed_at - ?");
        if tx.execute(renew.bind(door).bind(&request.holder).bind(LEASE_MS)).await? == 0 {
            return tx.roll_back().await.map(|()| TakeChatWorkResponse::default());
        }
        if request.again {
            tx.execute(Sql::new("UPDATE chat_work SET stage = 'new' WHERE stage = 'taken' AND door = ?").bind(door))
                .await?;
        }
        let new = Sql::new("SELECT id, chat_id, body FROM chat_work WHERE stage = 'new' AND door = ?")
            .push("ORDER BY created_at, id LIMIT ? {lock}");
        let read =
            |row: &Row| Ok(ChatWork { id: row.get("id")?, chat_id: row.get("chat_id")?, ..row.message("body")? });
        let found = tx.fetch(new.bind(door).bind(WORK_AT_ONCE)).await?;
        let work = found.iter().map(read).collect::<Result<Vec<_>, DbError>>()?;
        let take = Sql::new("UPDATE chat_work SET stage = 'taken' FROM ? WHERE door = ? AND id = work");
        tx.execute(take.bind_rows(Rows::of(&work).text("work", |work| &work.id).build()).bind(door)).await?;
        tx.commit().await?;
        Ok(TakeChatWorkResponse { is_holder: true, work })
    }

    pub async fn chat(&self, door: &str, id: &str) -> Result<Option<Chat>, DbError> {
        let sql = Sql::new("SELECT * FROM chats WHERE door = ? AND id = ?").bind(door).bind(id);
        let Some(row) = self.db.fetch_first(sql).await? else { return Ok(None) };
        Ok(Some(Chat {
            id: id.to_owned(),
            tenant_id: row.get("tenant_id")?,
            user: row.get("user_name")?,
            is_private: row.get::<i64>("is_private")? == 1,
            conversation_id: row.get("conversation_id")?,
            agent: row.get("agent")?,
        }))
    }

    pub async fn save_chat(&self, request: SaveChatRequest) -> Result<(), StoreError> {
        let (mut tx, door) = (self.db.begin().await?, &request.door);
        let lease = Sql::new("SELECT 1 FROM door_leases WHERE door = ? AND holder = ? {lock}");
        tx.fetch_first(lease.bind(door).bind(&request.holder)).await?.ok_or(StoreError::Fenced)?;
        if let Some(chat) = request.chat {
            let sql = Sql::new("INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (door, id) DO UPDATE")
                .push("SET tenant_id = excluded.tenant_id, user_name = excluded.user_name,")
                .push("conversation_id = excluded.conversation_id, agent = excluded.agent");
            let sql = sql.bind(door).bind(chat.id).bind(chat.tenant_id).bind(chat.user).bind(chat.is_private);
            tx.execute(sql.bind(chat.conversation_id).bind(chat.agent)).await?;
        }
        if let Some(work) = request.work {
            let sql = match work.state.is_empty() {
                true => Sql::new(FINISH),
                false => Sql::new("UPDATE chat_work SET body = ? WHERE stage <> 'done' AND").bind(work.encode_to_vec()),
            };
            tx.execute(sql.push("door = ? AND id = ?").bind(door).bind(work.id)).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn forget_old_chat_work(&self) -> Result<(), DbError> {
        let sql = Sql::new("DELETE FROM chat_work WHERE stage = 'done' AND created_at < {now} - ?");
        self.db.execute(sql.bind(REMEMBERED_MS)).await.map(drop)
    }
}

/// Makes a notice the work of each private chat of its user.
pub(super) async fn post(tx: &mut Transaction, tenant_id: &str, id: &str, notice: &Notice) -> Result<(), DbError> {
    let work = ChatWork { notice: Some(notice.clone()), tenant_id: tenant_id.to_owned(), ..ChatWork::default() };
    let sql = Sql::new("INSERT INTO chat_work SELECT door, ? || ' ' || id, id, 'new', ?, {now} FROM chats")
        .push("WHERE user_name = ? AND tenant_id = ? AND is_private = 1 ON CONFLICT DO NOTHING");
    tx.execute(sql.bind(id).bind(work.encode_to_vec()).bind(&notice.user).bind(tenant_id)).await.map(drop)
}

pub(super) async fn erase(tx: &mut Transaction, tenant_id: &str, user: &str) -> Result<(), DbError> {
    let theirs = || Sql::new("FROM chats WHERE user_name = ? AND tenant_id = ?").bind(user).bind(tenant_id);
    let work = Sql::new(FINISH).push("stage IN ('new', 'taken') AND (door, chat_id) IN (SELECT door, id");
    tx.execute(work.append(theirs()).push(")")).await?;
    tx.execute(Sql::new("DELETE").append(theirs())).await.map(drop)
}
