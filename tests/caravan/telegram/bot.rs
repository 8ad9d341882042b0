//! The simulated Bot API, and people who talk through it.

use crate::harness::*;
use caravan_sim::Telegram;
use std::cell::Cell;

/// Dropping it checks that no limit of Telegram's was broken.
pub struct Bot(pub Telegram);

/// One person in one chat, who reads its messages in order.
pub struct Chatter<'a> {
    pub api: &'a Telegram,
    pub chat: i64,
    pub id: i64,
    read: Cell<usize>,
}

impl Bot {
    pub async fn start(world: &mut World) -> Self {
        let api = Telegram::start().await.unwrap();
        world.set("CARAVAN_TELEGRAM_TOKEN", Telegram::TOKEN);
        world.set("CARAVAN_TELEGRAM_API_URL", api.url());
        Self(api)
    }

    pub fn member(&self, chat: i64, id: i64) -> Chatter<'_> {
        Chatter { api: &self.0, chat, id, read: Cell::new(0) }
    }

    pub fn stranger(&self, id: i64) -> Chatter<'_> {
        self.member(id, id)
    }

    /// Somebody whom the operator has sent a login link.
    pub async fn linked(&self, caravan: &Client, id: i64, user: &str, role: &str) -> Chatter<'_> {
        let chatter = self.stranger(id);
        chatter
            .ask(&format!("/start {}", link_token(caravan, user, role).await), &format!("signed in as {user}"))
            .await;
        chatter
    }
}

impl Drop for Bot {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.0.violations().is_empty(), "{:?}", self.0.violations());
    }
}

pub async fn link_token(caravan: &Client, user: &str, role: &str) -> String {
    let link = caravan.post("/v1/admin/login-links", json!({"user": user, "role": role})).await.ok();
    text(&link["url"]).split_once('#').unwrap().1.to_owned()
}

impl Chatter<'_> {
    pub fn write(&self, text: &str) -> Value {
        self.api.write(self.chat, self.id, text)
    }

    /// Reads on to a message that has `words`.
    pub async fn hear(&self, words: &str) -> Value {
        let is_it = |(_, message): &(usize, Value)| text(&message["text"]).contains(words);
        let find = || self.api.messages(self.chat).into_iter().enumerate().skip(self.read.get()).find(is_it);
        let found = tokio::time::timeout(PATIENCE / 2, until(words, async || find().is_some())).await;
        assert!(found.is_ok(), "`{words}` is not in {:?}", self.texts());
        let (place, message) = find().unwrap();
        self.read.set(place + 1);
        message
    }

    pub async fn ask(&self, text: &str, answer: &str) -> Value {
        self.write(text);
        self.hear(answer).await
    }

    /// Returns what the bot tells the presser.
    pub async fn press(&self, message: &Value, label: &str) -> String {
        let press = self.api.press(self.id, message, label);
        until("an answer to a press", async || self.api.alert(&press).is_some()).await;
        self.api.alert(&press).unwrap()
    }

    pub fn texts(&self) -> Vec<String> {
        self.api.messages(self.chat).iter().map(|message| text(&message["text"]).to_owned()).collect()
    }

    pub fn count(&self, words: &str) -> usize {
        self.texts().iter().filter(|text| text.contains(words)).count()
    }
}
