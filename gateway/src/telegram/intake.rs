//! Receives updates, by long polling or at the webhook. Telegram hears that one has arrived only once it is stored.

use super::Door;
use super::update::Task;
use crate::extract::Body;
use axum::Router;
use axum::extract::{FromRequest, Request, State};
use axum::routing::post;
use caravan_chassis::grpc::status::unauthenticated;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{AddChatWorkRequest, ChatWork};
use constant_time_eq::constant_time_eq;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tonic::Status;

const PATH: &str = "/telegram/webhook";
const SECRET_HEADER: &str = "x-telegram-bot-api-secret-token";
const KINDS: [&str; 2] = ["message", "callback_query"];
const POLL_SECONDS: u64 = 25;
const STORE_RETRY: Duration = Duration::from_secs(1);

pub fn routes(door: Arc<Door>) -> Router {
    match door.settings.webhook_secret {
        Some(_) => Router::new().route(PATH, post(webhook)).with_state(door),
        None => Router::new(),
    }
}

async fn webhook(State(door): State<Arc<Door>>, request: Request) -> Result<(), Problem> {
    let secrets = door.settings.webhook_secret.as_ref().zip(request.headers().get(SECRET_HEADER));
    if !secrets.is_some_and(|(wanted, shown)| constant_time_eq(wanted.as_bytes(), shown.as_bytes())) {
        return Err(unauthenticated(format!("this takes the webhook's secret in `{SECRET_HEADER}`")).into());
    }
    let Body(update) = Body::<Value>::from_request(request, &()).await?;
    Ok(door.store(&[update]).await?)
}

/// Tells Telegram how updates are to come, and polls if that is how. Only the holder of the lease runs it.
pub async fn open(door: Arc<Door>) {
    let (username, api) = (door.username().await, &door.api);
    if let Some(secret) = &door.settings.webhook_secret {
        let webhook = json!({"url": door.site.url(PATH), "secret_token": secret, "allowed_updates": KINDS});
        api.insist("setWebhook", &webhook).await;
        return tracing::info!(username, "the Telegram bot has its webhook");
    }
    api.insist("deleteWebhook", &json!({})).await;
    tracing::info!(username, "the Telegram bot is polling");
    let mut offset = 0;
    loop {
        let poll = json!({"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": KINDS});
        let Value::Array(updates) = api.insist("getUpdates", &poll).await else { continue };
        match door.store(&updates).await {
            // After a quiet week Telegram starts from a random id, which an old offset might pass over.
            Ok(()) => offset = updates.last().and_then(|last| last["update_id"].as_i64()).map_or(0, |id| id + 1),
            Err(error) => {
                tracing::warn!(error = error.message(), "Telegram's updates will be fetched again");
                tokio::time::sleep(STORE_RETRY).await;
            }
        }
    }
}

impl Door {
    async fn username(&self) -> &str {
        let ask = || async { self.api.insist("getMe", &json!({})).await["username"].as_str().unwrap_or("").to_owned() };
        self.username.get_or_init(ask).await
    }

    async fn store(&self, updates: &[Value]) -> Result<(), Status> {
        let username = self.username().await;
        let work = Vec::from_iter(updates.iter().filter_map(|update| {
            // Padded, since work that arrives together is done in the order of its ids.
            let (id, task) = (format!("update {:019}", update["update_id"].as_u64()?), Task::of(update, username)?);
            Some(ChatWork {
                id,
                chat_id: task.chat_id(),
                state: serde_json::to_vec(&task).ok()?,
                ..ChatWork::default()
            })
        }));
        if !work.is_empty() {
            self.peers.chats().add_chat_work(AddChatWorkRequest { door: self.name.clone(), work }).await?;
            self.work_added.notify_one();
        }
        Ok(())
    }
}
