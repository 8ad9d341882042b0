//! The Bot API. Its URLs hold the token, so no error that leaves this file has one.

use super::Telegram;
use super::pace::{Pace, Turn};
use caravan_chassis::retry::backoff;
use caravan_chassis::{error_chain, http_client, prefix};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::sleep;

const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_DELAY: Duration = Duration::from_millis(500);
const MAX_DELAY: Duration = Duration::from_secs(30);
const MAX_ERROR_BYTES: usize = 200;

pub struct Api {
    client: reqwest::Client,
    url: String,
    token: String,
    pub pace: Pace,
}

pub struct Failure {
    /// 0 if Telegram did not answer.
    code: u16,
    pub why: String,
    retry_after: Option<Duration>,
}

impl Failure {
    /// Logs it, and waits until the call may be made again.
    pub async fn wait_out(&self, method: &str, failures: u32) {
        let error = if self.code == 401 { "Telegram does not know this token" } else { &self.why };
        tracing::warn!(method, error, "a call to Telegram will be tried again");
        sleep(self.retry_after.unwrap_or_else(|| backoff(FIRST_DELAY, MAX_DELAY, failures))).await;
    }
}

impl Api {
    pub fn new(Telegram { api_url, token, .. }: &Telegram) -> Self {
        let client = http_client::builder().build().expect("the client's settings are valid");
        Self { client, url: format!("{api_url}/bot{token}"), token: token.clone(), pace: Pace::default() }
    }

    pub async fn call(&self, method: &str, body: &Value) -> Result<Value, Failure> {
        let failure = |code, why: &str, retry_after| {
            let why = prefix(&why.replace(&self.token, "[token]"), MAX_ERROR_BYTES).to_owned();
            Failure { code, why, retry_after }
        };
        let unanswered = |error: reqwest::Error| failure(0, &error_chain(&error.without_url()), None);
        let long_poll = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
        let request = self.client.post(format!("{}/{method}", self.url)).timeout(TIMEOUT + long_poll).json(body);
        let response = request.send().await.map_err(unanswered)?;
        let status = response.status();
        let mut answer: Value = response.json().await.map_err(unanswered)?;
        if answer["ok"] == true {
            return Ok(answer["result"].take());
        }
        let retry_after = answer["parameters"]["retry_after"].as_u64().map(Duration::from_secs);
        Err(failure(status.as_u16(), answer["description"].as_str().unwrap_or(status.as_str()), retry_after))
    }

    /// For a call that the bot cannot work without.
    pub async fn insist(&self, method: &str, body: &Value) -> Value {
        let mut failures = 0;
        loop {
            match self.call(method, body).await {
                Ok(result) => return result,
                Err(failure) => failure.wait_out(method, failures).await,
            }
            failures += 1;
        }
    }

    /// Sends or edits a message until Telegram takes it, or refuses it for good, as when the person has blocked the bot.
    ///
    /// With no `parse_mode` the text stays text, and with no preview Telegram does not fetch an address in it.
    pub async fn post(&self, turn: &mut Turn, method: &str, mut body: Value) {
        (body["chat_id"], body["link_preview_options"]) = (turn.chat_id.into(), json!({"is_disabled": true}));
        for failures in 0.. {
            match self.pace.keep(turn, self.call(method, &body)).await {
                Ok(_) => return,
                Err(Failure { code: 400 | 403, why, .. }) => {
                    return tracing::warn!(method, error = why, "Telegram refused a message");
                }
                Err(failure) => failure.wait_out(method, failures).await,
            }
        }
    }

    /// Shows an answer as it is written, unless that would hold up a message. Returns whether it was tried.
    pub async fn draft(&self, chat_id: i64, draft_id: i64, text: &str) -> bool {
        let Some(mut turn) = self.pace.turn_if_idle(chat_id) else { return false };
        let draft = json!({"chat_id": chat_id, "draft_id": draft_id, "text": text});
        let _ = self.pace.keep(&mut turn, self.call("sendMessageDraft", &draft)).await;
        true
    }
}
