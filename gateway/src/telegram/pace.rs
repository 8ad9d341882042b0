//! Telegram's limits: a message a second in a chat, 20 a minute in a group, and 30 a second in all.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};
use tokio::time::{Instant, sleep_until};

const CHAT_GAP: Duration = Duration::from_secs(1);
const GROUP_GAP: Duration = Duration::from_secs(3);
/// 25 a second, which leaves room for calls that overtake each other.
const OVERALL_GAP: Duration = Duration::from_millis(40);
const CHATS_KEPT: usize = 1000;

#[derive(Default)]
pub struct Pace {
    /// When each chat may next be written to.
    chats: Mutex<HashMap<i64, Arc<Queue<Instant>>>>,
    overall: Mutex<Option<Instant>>,
}

/// The sole right to write to a chat, so that the parts of a long text stay together.
pub struct Turn {
    pub chat_id: i64,
    next: OwnedMutexGuard<Instant>,
}

impl Turn {
    /// Counted from Telegram's answer, since a call may be slow to arrive.
    pub fn rest(&mut self) {
        *self.next = Instant::now() + if self.chat_id < 0 { GROUP_GAP } else { CHAT_GAP };
    }
}

impl Pace {
    pub async fn turn(&self, chat_id: i64) -> Turn {
        Turn { chat_id, next: self.queue(chat_id).lock_owned().await }
    }

    /// `None` unless both the chat and the bot could be written to now.
    pub fn turn_if_idle(&self, chat_id: i64) -> Option<Turn> {
        let (next, now) = (self.queue(chat_id).try_lock_owned().ok()?, Instant::now());
        (*next <= now && *self.overall.lock() <= Some(now + OVERALL_GAP)).then_some(Turn { chat_id, next })
    }

    /// How many hold a chat's turn or wait for it.
    pub fn backlog(&self, chat_id: i64) -> usize {
        self.chats.lock().get(&chat_id).map_or(0, |queue| Arc::strong_count(queue) - 1)
    }

    pub async fn wait(&self, turn: &Turn) {
        sleep_until(*turn.next).await;
        let slot = {
            let (mut overall, now) = (self.overall.lock(), Instant::now());
            let slot = overall.map_or(now, |next| next.max(now));
            *overall = Some(slot + OVERALL_GAP);
            slot
        };
        sleep_until(slot).await;
    }

    fn queue(&self, chat_id: i64) -> Arc<Queue<Instant>> {
        let (mut chats, now) = (self.chats.lock(), Instant::now());
        if chats.len() >= CHATS_KEPT && chats.len() == chats.capacity() {
            chats.retain(|_, queue| Arc::strong_count(queue) > 1 || queue.try_lock().is_ok_and(|next| *next > now));
        }
        chats.entry(chat_id).or_insert_with(|| Arc::new(Queue::new(now))).clone()
    }
}
