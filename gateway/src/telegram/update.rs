//! What an update asks of the bot, in the form in which it is stored until it is done.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const ATTACHMENTS: [&str; 10] =
    ["animation", "audio", "contact", "document", "location", "photo", "sticker", "video", "video_note", "voice"];

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Task {
    pub chat: i64,
    pub person: i64,
    pub name: String,
    pub language: Option<String>,
    /// The person's message, or the one whose button they pressed.
    pub message_id: i64,
    pub step: Step,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub enum Step {
    Hear {
        text: String,
        /// The message that it replies to.
        quoted: Option<String>,
    },
    #[default]
    DeclineAttachment,
    Press {
        query_id: String,
        data: String,
        shown: String,
    },
    /// Follows a run, of whose messages the chat has had `sent`.
    Answer {
        run_id: String,
        sent: usize,
    },
}

impl Task {
    /// `None` for what needs no answer, such as talk among the members of a group.
    pub fn of(update: &Value, bot_username: &str) -> Option<Self> {
        let string = |value: &Value| value.as_str().map(str::to_owned);
        let (from, message, step) = match update.get("callback_query") {
            Some(query) => {
                let (query_id, data) = (string(&query["id"])?, string(&query["data"])?);
                let shown = string(&query["message"]["text"]).unwrap_or_default();
                (&query["from"], &query["message"], Step::Press { query_id, data, shown })
            }
            None => (&update["message"]["from"], &update["message"], heard(&update["message"], bot_username)?),
        };
        // A channel, or a group's anonymous admin, comes under an id that it shares with others.
        if from["is_bot"] == true || update["message"].get("sender_chat").is_some() {
            return None;
        }
        let names = ["first_name", "last_name"].into_iter().filter_map(|part| from[part].as_str());
        Some(Self {
            chat: message["chat"]["id"].as_i64()?,
            person: from["id"].as_i64()?,
            name: Vec::from_iter(names).join(" "),
            language: string(&from["language_code"]),
            message_id: message["message_id"].as_i64()?,
            step,
        })
    }

    /// For what is sent to a private chat unasked.
    pub fn to(chat_id: &str) -> Option<Self> {
        let person = chat_id.split_once(':')?.1.parse().ok()?;
        Some(Self { chat: person, person, ..Self::default() })
    }

    /// In a group each person has a conversation of their own, since a conversation has one user.
    pub fn chat_id(&self) -> String {
        format!("{}:{}", self.chat, self.person)
    }

    pub fn is_private(&self) -> bool {
        self.chat == self.person
    }

    /// The bot's own words.
    pub fn say(&self, english: &'static str, russian: &'static str) -> &'static str {
        if self.language.as_ref().is_some_and(|language| language.starts_with("ru")) { russian } else { english }
    }
}

fn heard(message: &Value, bot_username: &str) -> Option<Step> {
    let (replied_to, mention) = (&message["reply_to_message"], format!("@{}", bot_username.to_ascii_lowercase()));
    let mut text = message["text"].as_str().or(message["caption"].as_str()).unwrap_or_default().to_owned();
    let is_whole =
        |at: &usize| !text[at + mention.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '_');
    let mentioned_at = text.to_ascii_lowercase().match_indices(&mention).map(|(at, _)| at).find(is_whole);
    if message["chat"]["type"] != "private" && mentioned_at.is_none() && replied_to["from"]["username"] != bot_username
    {
        return None;
    }
    if message.get("text").is_none() {
        return ATTACHMENTS.iter().any(|kind| message.get(kind).is_some()).then_some(Step::DeclineAttachment);
    }
    if let Some(at) = mentioned_at {
        text.replace_range(at..at + mention.len(), "");
    }
    let text = if text.trim().is_empty() { "/help" } else { text.trim() };
    Some(Step::Hear { text: text.to_owned(), quoted: replied_to["text"].as_str().map(str::to_owned) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn in_a_group_only_what_is_addressed_to_the_bot_by_a_person_is_heard() {
        let heard = |text: &str, field: &str, value: Value| {
            let chat = json!({"id": -5, "type": "supergroup"});
            let message = json!({"message_id": 1, "chat": chat, "from": {"id": 7}, "text": text, field: value});
            match Task::of(&json!({"message": message}), "Inn_bot")?.step {
                Step::Hear { text, .. } => Some(text),
                _ => None,
            }
        };
        assert_eq!(heard("/new@inn_bot", "date", json!(1)).unwrap(), "/new");
        assert_eq!(heard("Привет @Inn_bot", "date", json!(1)).unwrap(), "Привет");
        assert_eq!(heard("Yes", "reply_to_message", json!({"from": {"username": "Inn_bot"}})).unwrap(), "Yes");
        assert_eq!(heard("Lunch?", "date", json!(1)), None);
        assert_eq!(heard("@inn_bot2 hello", "date", json!(1)), None);
        assert_eq!(heard("@inn_bot hello", "sender_chat", json!({"id": -5})), None);
    }
}
