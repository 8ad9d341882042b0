//! Conversations as people read them.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_proto::common::{Caller, Media};
use caravan_proto::conversations::{Conversation, Entry, Message, MessageRole, TurnEnd, entry};
use caravan_proto::timestamp;

const MESSAGE_ID_PREFIX: &str = "msg_";
const TITLE_CHARS: usize = 80;
/// What [`conversation`] reads.
pub(super) const COLUMNS: &str = "id, title, agent, user_name, created_at, updated_at";

/// The start of a message, on one line.
pub fn title_of(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let title: String = characters.by_ref().take(TITLE_CHARS).collect();
    if characters.next().is_some() { format!("{}…", title.trim_end()) } else { title }
}

pub fn is_message(entry: &Entry) -> bool {
    match &entry.kind {
        Some(entry::Kind::Started(started)) => started.input.is_some(),
        Some(entry::Kind::Turn(turn)) => turn.is_kept() && (turn.calls().next().is_some() || !turn.text().is_empty()),
        Some(entry::Kind::Result(_)) => true,
        _ => false,
    }
}

impl Store {
    pub async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation, StoreError> {
        let sql = Sql::new("SELECT").push(COLUMNS).push("FROM conversations WHERE tenant_id = ? AND id = ?");
        let row = self.db.fetch_first(sql.bind(&caller.tenant_id).bind(id)).await?;
        let found = row.as_ref().map(conversation).transpose()?;
        found.filter(|found| caller.sees(&found.user)).ok_or(StoreError::NotFound("conversation"))
    }

    /// Staff may read a user's conversation, but not act in it.
    pub async fn own_conversation(&self, caller: &Caller, id: &str) -> Result<Conversation, StoreError> {
        Some(self.conversation(caller, id).await?)
            .filter(|found| found.user == caller.user)
            .ok_or(StoreError::NotTheUser)
    }

    /// Most recently active first, from before the one with this time and id.
    pub async fn conversations(
        &self,
        tenant_id: &str,
        user: &str,
        before: Option<(i64, String)>,
        limit: i64,
    ) -> Result<Vec<Conversation>, DbError> {
        let (updated_at, id) = before.unwrap_or((i64::MAX, String::new()));
        let page = |sql: Sql| sql.push("ORDER BY updated_at DESC, id DESC LIMIT ?").bind(limit);
        let half = |which| {
            let sql = Sql::new("SELECT * FROM (SELECT").push(COLUMNS).push("FROM conversations WHERE").push(which);
            let sql = sql.push("AND tenant_id = ? AND user_name = ? AND (updated_at, id) < (?, ?)");
            page(sql.bind(tenant_id).bind(user).bind(updated_at).bind(&id)).push(") AS half")
        };
        let rows = self.db.fetch(page(half("is_indexed = 0").push("UNION ALL").append(half("is_indexed = 1")))).await?;
        rows.iter().map(conversation).collect()
    }

    /// Oldest first.
    pub async fn conversation_ids(&self, tenant_id: &str, user: &str) -> Result<Vec<String>, DbError> {
        let sql =
            Sql::new("SELECT id FROM conversations WHERE").append(all_of(tenant_id, user)).push("ORDER BY id || ''");
        self.db.fetch(sql).await?.iter().map(|row| row.get("id")).collect()
    }

    pub async fn rename(&self, caller: &Caller, id: &str, title: String) -> Result<Conversation, StoreError> {
        let found = self.own_conversation(caller, id).await?;
        let sql = Sql::new("UPDATE conversations SET title = ?, is_indexed = 0 WHERE tenant_id = ? AND id = ?");
        self.db.execute(sql.bind(&title).bind(&caller.tenant_id).bind(id)).await?;
        Ok(Conversation { title, ..found })
    }

    /// Each message with its position in the log.
    pub async fn messages(
        &self,
        caller: &Caller,
        conversation_id: &str,
        after: Option<i64>,
        limit: i64,
    ) -> Result<Vec<(i64, Message)>, StoreError> {
        self.conversation(caller, conversation_id).await?;
        let sql = Sql::new("SELECT position, body FROM entries WHERE tenant_id = ? AND conversation_id = ?")
            .push("AND position > ? AND is_message = 1 ORDER BY position LIMIT ?");
        let sql = sql.bind(&caller.tenant_id).bind(conversation_id).bind(after.unwrap_or(-1)).bind(limit);
        let read = |row: &Row| {
            let position = row.get("position")?;
            Ok((position, message(position, row.message("body")?)))
        };
        self.db.fetch(sql).await?.iter().map(read).collect()
    }

    pub async fn media(
        &self,
        caller: &Caller,
        conversation_id: &str,
        message_id: &str,
        index: usize,
    ) -> Result<Media, StoreError> {
        self.conversation(caller, conversation_id).await?;
        let entry = self.entry_at(&caller.tenant_id, conversation_id, position_of(message_id)?).await?;
        entry.and_then(|entry| entry.media().get(index).cloned()).ok_or(StoreError::NotFound("image or PDF"))
    }
}

/// The condition for all of a user's conversations.
pub(super) fn all_of(tenant_id: &str, user: &str) -> Sql {
    Sql::new("tenant_id = ? AND user_name = ? AND is_indexed IN (0, 1, 2)").bind(tenant_id).bind(user)
}

pub(super) fn message_id(position: i64) -> String {
    format!("{MESSAGE_ID_PREFIX}{position}")
}

pub(super) fn position_of(message_id: &str) -> Result<i64, StoreError> {
    let digits = message_id.strip_prefix(MESSAGE_ID_PREFIX);
    digits.and_then(|digits| digits.parse().ok()).ok_or(StoreError::NotFound("message"))
}

pub(super) fn conversation(row: &Row) -> Result<Conversation, DbError> {
    Ok(Conversation {
        id: row.get("id")?,
        title: row.get("title")?,
        agent: row.get("agent")?,
        user: row.get("user_name")?,
        created_at: Some(timestamp(row.get("created_at")?)),
        updated_at: Some(timestamp(row.get("updated_at")?)),
    })
}

pub fn message(position: i64, entry: Entry) -> Message {
    let base = Message {
        id: message_id(position),
        run_id: entry.run_id,
        created_at: Some(timestamp(entry.at_ms)),
        ..Message::default()
    };
    match entry.kind {
        Some(entry::Kind::Started(started)) => Message {
            role: MessageRole::User.into(),
            text: started.input.unwrap_or_default(),
            attachments: started.attachments,
            ..base
        },
        Some(entry::Kind::Turn(turn)) => Message {
            role: MessageRole::Assistant.into(),
            text: turn.text(),
            tool_calls: turn.calls().map(Into::into).collect(),
            interrupted: turn.end() == TurnEnd::Interrupted,
            ..base
        },
        Some(entry::Kind::Result(result)) => Message {
            role: MessageRole::Tool.into(),
            text: result.text,
            call_id: Some(result.call_id),
            status: Some(result.status),
            artifact: result.artifact,
            attachments: result.attachments,
            child_run_id: result.child.filter(|_| !base.run_id.is_empty()).map(|child| child.run_id),
            ..base
        },
        _ => base,
    }
}
