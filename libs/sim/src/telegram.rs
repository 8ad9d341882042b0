//! Telegram's Bot API for one bot, with its limits of length and rate, and the people who write to it.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::server::Server;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// A running Bot API. It stops when dropped. A chat with a negative id is a group.
pub struct Telegram {
    server: Server,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    bot: Mutex<Bot>,
    changed: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
struct Bot {
    /// All that there have been. The id of each is its place, from 1.
    updates: Vec<Value>,
    confirmed: usize,
    polls: u64,
    webhook: Option<Value>,
    /// As they now read, with `chat_id` and `message_id`.
    messages: Vec<Value>,
    drafts: Vec<String>,
    /// By the id of each press.
    alerts: BTreeMap<String, String>,
    writes: Vec<(Instant, i64)>,
    faults: Vec<u16>,
    violations: Vec<String>,
}

type Outcome = Result<Value, (u16, &'static str)>;

impl Telegram {
    pub const TOKEN: &str = "4242:simulated-bot-token-0123456789abcdef";
    pub const USERNAME: &str = "simulated_bot";

    pub async fn start() -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let router = Router::new().route("/{bot}/{method}", post(call)).with_state(shared.clone());
        Ok(Self { server: Server::start(router, shared.stop.clone()).await?, shared })
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Returns the update, for a caller who plays Telegram's part at a webhook.
    pub fn write(&self, chat: i64, person: i64, text: &str) -> Value {
        self.add(|id| json!({"message": {"message_id": id, "chat": chat_of(chat), "from": user(person), "text": text}}))
    }

    /// Presses the button with this label on `message`, as it was when it was read. Returns the press's id.
    pub fn press(&self, person: i64, message: &Value, label: &str) -> String {
        let button = buttons(message).find(|button| button["text"] == label).expect("the message has such a button");
        let chat = chat_of(message["chat_id"].as_i64().unwrap_or_default());
        let message = json!({"message_id": message["message_id"], "chat": chat, "text": message["text"]});
        let query = |id: usize| json!({"id": id.to_string(), "from": user(person), "message": message, "data": button["callback_data"]});
        self.add(|id| json!({"callback_query": query(id)}))["update_id"].to_string()
    }

    /// Offers every update again, as when an acknowledgement is lost.
    pub fn redeliver(&self) {
        self.shared.bot.lock().confirmed = 0;
        self.shared.changed.notify_waiters();
    }

    /// The next messages are answered with these statuses, and not sent.
    pub fn fail(&self, statuses: &[u16]) {
        self.shared.bot.lock().faults.extend(statuses);
    }

    pub fn messages(&self, chat: i64) -> Vec<Value> {
        self.shared.bot.lock().messages.iter().filter(|message| message["chat_id"] == chat).cloned().collect()
    }

    pub fn drafts(&self) -> Vec<String> {
        self.shared.bot.lock().drafts.clone()
    }

    /// What the bot said to a press.
    pub fn alert(&self, press_id: &str) -> Option<String> {
        self.shared.bot.lock().alerts.get(press_id).cloned()
    }

    /// The request that set it.
    pub fn webhook(&self) -> Option<Value> {
        self.shared.bot.lock().webhook.clone()
    }

    /// The limits and rules that the bot has broken.
    pub fn violations(&self) -> Vec<String> {
        self.shared.bot.lock().violations.clone()
    }

    fn add(&self, make: impl FnOnce(usize) -> Value) -> Value {
        let mut bot = self.shared.bot.lock();
        let id = bot.updates.len() + 1;
        let mut update = make(id);
        update["update_id"] = id.into();
        bot.updates.push(update.clone());
        self.shared.changed.notify_waiters();
        update
    }
}

fn chat_of(id: i64) -> Value {
    json!({"id": id, "type": if id < 0 { "supergroup" } else { "private" }})
}

fn user(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": format!("Person {id}"), "language_code": "en"})
}

fn buttons(message: &Value) -> impl Iterator<Item = &Value> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    rows.filter_map(Value::as_array).flatten()
}

fn units(text: &Value) -> usize {
    text.as_str().unwrap_or_default().trim().encode_utf16().count()
}

async fn call(
    State(shared): State<Arc<Shared>>,
    Path((bot, method)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> (StatusCode, Json<Value>) {
    let outcome = match method.as_str() {
        _ if bot.strip_prefix("bot") != Some(Telegram::TOKEN) => Err((401, "Unauthorized")),
        "getUpdates" => shared.poll(&body).await,
        _ => shared.bot.lock().answer(&method, body),
    };
    match outcome {
        Ok(result) => (StatusCode::OK, Json(json!({"ok": true, "result": result}))),
        Err((code, description)) => {
            let mut answer = json!({"ok": false, "error_code": code, "description": description});
            if code == 429 {
                answer["parameters"] = json!({"retry_after": 1});
            }
            (StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY), Json(answer))
        }
    }
}

impl Shared {
    async fn poll(&self, request: &Value) -> Outcome {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(request["timeout"].as_u64().unwrap_or(0));
        let number = {
            let bot = &mut *self.bot.lock();
            let offset = request["offset"].as_u64().unwrap_or(0) as usize;
            (bot.confirmed, bot.polls) = (bot.confirmed.max(offset.saturating_sub(1)), bot.polls + 1);
            bot.polls
        };
        self.changed.notify_waiters();
        loop {
            let changed = self.changed.notified();
            let waiting = match &*self.bot.lock() {
                Bot { webhook: Some(_), .. } => return Err((409, "Conflict: a webhook is set")),
                bot if bot.polls != number => return Err((409, "Conflict: terminated by other getUpdates request")),
                bot => Vec::from_iter(bot.updates.iter().skip(bot.confirmed).take(100).cloned()),
            };
            let wait = self.stop.run_until_cancelled(tokio::time::timeout_at(deadline, changed));
            if !waiting.is_empty() || !matches!(wait.await, Some(Ok(()))) {
                return Ok(waiting.into());
            }
        }
    }
}

impl Bot {
    fn answer(&mut self, method: &str, body: Value) -> Outcome {
        if method == "sendMessage" && !self.faults.is_empty() {
            return Err((self.faults.remove(0), "Simulated failure"));
        }
        let outcome = self.apply(method, body);
        self.violations.extend(outcome.as_ref().err().map(|(_, rule)| format!("{method}: {rule}")));
        outcome
    }

    fn apply(&mut self, method: &str, mut body: Value) -> Outcome {
        match method {
            "getMe" => return Ok(json!({"id": 4242, "is_bot": true, "username": Telegram::USERNAME})),
            "setWebhook" if !body["url"].as_str().is_some_and(|url| url.starts_with("https://")) => {
                return Err((400, "Bad Request: bad webhook: an HTTPS URL must be provided"));
            }
            "setWebhook" => self.webhook = Some(body),
            "deleteWebhook" => self.webhook = None,
            "sendChatAction" => {}
            "answerCallbackQuery" if units(&body["text"]) > 200 => return Err((400, "Bad Request: MESSAGE_TOO_LONG")),
            "answerCallbackQuery" => {
                let id = body["callback_query_id"].as_str().unwrap_or_default().to_owned();
                self.alerts.entry(id).or_insert(body["text"].as_str().unwrap_or_default().to_owned());
            }
            "sendMessageDraft" if body["chat_id"].as_i64() < Some(0) || body["draft_id"] == 0 => {
                return Err((400, "Bad Request: a draft needs a private chat and an id"));
            }
            "sendMessageDraft" => {
                self.admit(&body)?;
                self.drafts.extend(body["text"].as_str().map(str::to_owned));
            }
            "sendMessage" => {
                self.admit(&body)?;
                body["message_id"] = (1_000_000 + self.messages.len()).into();
                self.messages.push(body.clone());
                return Ok(body);
            }
            "editMessageText" => {
                self.admit(&body)?;
                let is_it = |sent: &&mut Value| ["chat_id", "message_id"].iter().all(|key| sent[key] == body[key]);
                let sent =
                    self.messages.iter_mut().find(is_it).ok_or((400, "Bad Request: message to edit not found"))?;
                if ["text", "reply_markup"].iter().all(|key| sent[key] == body[key]) {
                    return Err((400, "Bad Request: message is not modified"));
                }
                *sent = body;
            }
            _ => return Err((404, "Not Found")),
        }
        Ok(true.into())
    }

    /// Drafts and edits count as messages, which is the strictest reading of Telegram's limits.
    fn admit(&mut self, message: &Value) -> Result<(), (u16, &'static str)> {
        let chat = message["chat_id"].as_i64().ok_or((400, "Bad Request: chat not found"))?;
        let recent = |span, only: Option<i64>| {
            let within = self.writes.iter().rev().take_while(|(at, _)| at.elapsed() < span);
            within.filter(|(_, to)| only.is_none_or(|only| only == *to)).count()
        };
        if !(1..=4096).contains(&units(&message["text"])) {
            Err((400, "Bad Request: the text is empty or too long"))
        } else if buttons(message).any(|it| !(1..=64).contains(&it["callback_data"].as_str().unwrap_or("").len())) {
            Err((400, "Bad Request: BUTTON_DATA_INVALID"))
        } else if recent(SECOND, Some(chat)) >= 1
            || recent(SECOND, None) >= 30
            || (chat < 0 && recent(MINUTE, Some(chat)) >= 20)
        {
            Err((429, "Too Many Requests: retry after 1"))
        } else {
            self.writes.push((Instant::now(), chat));
            Ok(())
        }
    }
}
