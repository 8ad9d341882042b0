//! Conversations as people read them.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Row, Sql};
use caravan_proto::common::{Caller, Media};
use caravan_proto::conversations::{Conversation, Entry, Message, MessageRole, TurnEnd, entry};
use caravan_proto::timestamp;

const MESSAGE_ID_PREFIX: &str = "msg_";
const TITLE_CHARS: usize = 80;
const SELECT: &str =
    "SELECT id, title, agent, user_name, created_at, updated_at FROM conversations WHERE tenant_id = ?";

/// The start of a message, on one line.
pub(super) fn title_of(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let title: String = characters.by_ref().take(TITLE_CHARS).collect();
    if characters.next().is_some() { format!("{}…", title.trim_end()) } else { title }
}

pub(super) fn is_message(entry: &Entry) -> bool {
    match &entry.kind {
        Some(entry::Kind::Started(started)) => started.input.is_some(),
        Some(entry::Kind::Turn(turn)) => turn.is_kept() && (turn.calls().next().is_some() || !turn.text().is_empty()),
        Some(entry::Kind::Result(_)) => true,
        _ => false,
    }
}

impl Store {
    pub async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation, StoreError> {
        let row = self.db.fetch_first(Sql::new(SELECT).push("AND id = ?").bind(&caller.tenant_id).bind(id)).await?;
        let found = row.as_ref().map(conversation).transpose()?;
        found.filter(|found| caller.sees(&found.user)).ok_or(StoreError::NotFound("conversation"))
    }

    /// Most recently active first, from before the one with this time and id.
    pub async fn conversations(
        &self,
        tenant_id: &str,
        user: &str,
        before: Option<(i64, String)>,
        limit: i64,
    ) -> Result<Vec<Conversation>, DbError> {
        let mut sql = Sql::new(SELECT).push("AND user_name = ?").bind(tenant_id).bind(user);
        if let Some((updated_at, id)) = before {
            sql = sql.push("AND (updated_at, id) < (?, ?)").bind(updated_at).bind(id);
        }
        let rows = self.db.fetch(sql.push("ORDER BY updated_at DESC, id DESC LIMIT ?").bind(limit)).await?;
        rows.iter().map(conversation).collect()
    }

    pub async fn rename(&self, caller: &Caller, id: &str, title: String) -> Result<Conversation, StoreError> {
        let found = self.conversation(caller, id).await?;
        if found.user != caller.user {
            return Err(StoreError::NotTheUser);
        }
        let sql = Sql::new("UPDATE conversations SET title = ? WHERE tenant_id = ? AND id = ?");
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
        let position = message_id.strip_prefix(MESSAGE_ID_PREFIX).and_then(|digits| digits.parse().ok());
        let position = position.ok_or(StoreError::NotFound("message"))?;
        let media = self.media_at(&caller.tenant_id, conversation_id, position).await?;
        media.into_iter().nth(index).ok_or(StoreError::NotFound("image or PDF"))
    }
}

fn conversation(row: &Row) -> Result<Conversation, DbError> {
    Ok(Conversation {
        id: row.get("id")?,
        title: row.get("title")?,
        agent: row.get("agent")?,
        user: row.get("user_name")?,
        created_at: Some(timestamp(row.get("created_at")?)),
        updated_at: Some(timestamp(row.get("updated_at")?)),
    })
}

fn message(position: i64, entry: Entry) -> Message {
    let base = Message {
        id: format!("{MESSAGE_ID_PREFIX}{position}"),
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
            child_run_id: result.child.map(|child| child.run_id),
            ..base
        },
        _ => base,
    }
}
