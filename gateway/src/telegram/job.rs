//! One piece of a chat's work, from wherever it stands to its end. Each step is safe to repeat, except that a message may be
//! sent again if the gateway dies between sending it and recording that.

use super::pace::Turn;
use super::people::Person;
use super::update::{Step, Task};
use super::{Door, text};
use caravan_chassis::grpc::status::{FENCED, is_transient, reason};
use caravan_chassis::retry::{backoff, until_answered};
use caravan_proto::conversations::{Chat, ChatWork, GetChatRequest, SaveChatRequest};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use tonic::Status;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const MAX_DELAY: Duration = Duration::from_secs(5);
/// Somebody who floods the bot gets no more of its own remarks than this can hold.
const MAX_BACKLOG: usize = 5;

pub struct Job {
    pub(super) door: Arc<Door>,
    holder: Arc<str>,
    pub work: ChatWork,
    pub task: Task,
    /// Dropping it lets the chat's next job act.
    pub acting: Option<oneshot::Sender<()>>,
}

impl Job {
    pub(super) fn new(door: Arc<Door>, holder: Arc<str>, work: ChatWork, acting: oneshot::Sender<()>) -> Self {
        let task = serde_json::from_slice(&work.state).ok().or_else(|| Task::to(&work.chat_id)).unwrap_or_default();
        Self { door, holder, work, task, acting: Some(acting) }
    }

    pub async fn run(mut self) {
        for failures in 0.. {
            let Err(status) = self.attempt().await else { break };
            match reason(&status).as_deref() {
                Some(FENCED) => return,
                cause if cause == Some("TOO_MANY_STREAMS") || (is_transient(&status) && cause != Some("PAUSED")) => {
                    tokio::time::sleep(backoff(FIRST_DELAY, MAX_DELAY, failures)).await;
                }
                cause => {
                    self.refuse(cause == Some("SIGN_UP_CLOSED"), status.message()).await;
                    break;
                }
            }
        }
        self.work.state.clear();
        let _ = self.store(None).await;
    }

    async fn attempt(&mut self) -> Result<(), Status> {
        if let Some(notice) = self.work.notice.clone() {
            // The chat may have been unlinked, or linked to another, since the notice was written.
            let person = self.door.person(&self.task).await?;
            if (&person.tenant_id, &person.user) == (&self.work.tenant_id, &notice.user) {
                self.send_all(&notice.text).await;
            }
            return Ok(());
        }
        match self.task.step.clone() {
            Step::Hear { text, quoted } => self.hear(&text, quoted).await?,
            Step::Press { query_id, data, shown } => self.press(&query_id, &data, &shown).await?,
            Step::DeclineAttachment => {
                self.door.person(&self.task).await?;
                self.remark(self.task.say("I can read only text.", "Я умею читать только текст.")).await;
            }
            Step::Answer { .. } => {}
        }
        while let Step::Answer { run_id, sent } = self.task.step.clone()
            && let Some(asked) = self.answer(&run_id, sent).await?
        {
            self.wait_for_decision(&run_id, &asked).await?;
        }
        Ok(())
    }

    async fn refuse(&mut self, is_stranger: bool, why: &str) {
        if is_stranger && self.door.settings.is_open {
            tracing::warn!(why, "the Telegram bot is open, but a stranger could not sign up");
        }
        let private = self.task.say(
            "This bot is private. Ask its operator for a link.",
            "Это закрытый бот. Попросите ссылку у его администратора.",
        );
        let refused = format!("{}: {why}.", self.task.say("That did not work", "Не получилось"));
        let refusal = if is_stranger { private } else { &refused };
        match self.task.step.clone() {
            _ if self.work.notice.is_some() => {}
            Step::Press { query_id, .. } => self.tell_presser(&query_id, refusal).await,
            _ => self.remark(refusal).await,
        }
    }

    /// The chat, or a fresh one if it was somebody else's.
    pub async fn chat(&self, person: &Person) -> Result<Chat, Status> {
        let request = GetChatRequest { door: self.door.name.clone(), id: self.work.chat_id.clone() };
        let found = self.door.peers.chats().get_chat(request).await?.into_inner().chat;
        Ok(found.filter(|chat| chat.tenant_id == person.tenant_id && chat.user == person.user).unwrap_or_else(|| {
            Chat {
                id: self.work.chat_id.clone(),
                tenant_id: person.tenant_id.clone(),
                user: person.user.clone(),
                is_private: self.task.is_private(),
                ..Chat::default()
            }
        }))
    }

    /// Records how far the task has got, together with a change to its chat.
    pub async fn save(&mut self, chat: Option<Chat>) -> Result<(), Status> {
        self.work.state = serde_json::to_vec(&self.task).expect("a task is plain data");
        self.store(chat).await
    }

    /// Records a change to the chat as the job's last deed, so that it is never made again after a later one.
    pub async fn finish_with(&mut self, chat: Chat) -> Result<(), Status> {
        self.work.state.clear();
        self.store(Some(chat)).await
    }

    async fn store(&self, chat: Option<Chat>) -> Result<(), Status> {
        let (door, holder) = (self.door.name.clone(), self.holder.to_string());
        let request = SaveChatRequest { door, holder, chat, work: Some(self.work.clone()) };
        until_answered("SaveChat", || async { self.door.peers.chats().save_chat(request.clone()).await })
            .await
            .map(drop)
    }

    /// Says something of the bot's own.
    pub async fn remark(&mut self, text: &str) {
        if self.door.api.pace.backlog(self.task.chat) < MAX_BACKLOG {
            self.send_all(text).await;
        }
    }

    async fn send_all(&mut self, text: &str) {
        self.acting = None;
        let mut turn = self.door.api.pace.turn(self.task.chat).await;
        for part in text::split(text) {
            self.send(&mut turn, json!({"text": part})).await;
        }
    }

    pub async fn send(&self, turn: &mut Turn, mut message: Value) {
        if !self.task.is_private() {
            message["reply_parameters"] =
                json!({"message_id": self.task.message_id, "allow_sending_without_reply": true});
        }
        self.door.api.post(turn, "sendMessage", message).await;
    }
}
