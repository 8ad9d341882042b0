//! Telegram's limits: a message a second in a chat, 20 a minute in a group, and 30 a second in all.

use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard, Semaphore};
use tokio::time::{Instant, sleep, sleep_until};

const SECOND: Duration = Duration::from_secs(1);
const GROUP_GAP: Duration = Duration::from_secs(3);
const PER_SECOND: usize = 30;
const CHATS_KEPT: usize = 1000;

pub struct Pace {
    /// When each chat may next be written to.
    chats: Mutex<HashMap<i64, Arc<Queue<Instant>>>>,
    overall: Arc<Semaphore>,
}

/// The sole right to write to a chat, so that the parts of a long text stay together.
pub struct Turn {
    pub chat_id: i64,
    next: OwnedMutexGuard<Instant>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { chats: Mutex::default(), overall: Arc::new(Semaphore::new(PER_SECOND)) }
    }
}

impl Pace {
    pub async fn turn(&self, chat_id: i64) -> Turn {
        Turn { chat_id, next: self.queue(chat_id).lock_owned().await }
    }

    /// `None` unless the chat could be written to now, and the bot has room to spare.
    pub fn turn_if_idle(&self, chat_id: i64) -> Option<Turn> {
        let (next, now) = (self.queue(chat_id).try_lock_owned().ok()?, Instant::now());
        (*next <= now && self.overall.available_permits() > PER_SECOND / 3).then_some(Turn { chat_id, next })
    }

    /// How many hold a chat's turn or wait for it.
    pub fn backlog(&self, chat_id: i64) -> usize {
        self.chats.lock().get(&chat_id).map_or(0, |queue| Arc::strong_count(queue) - 1)
    }

    /// Makes a call once the limits allow it. Each gap is counted from Telegram's answer, so that it holds however long
    /// the call took to arrive.
    pub async fn keep<T>(&self, turn: &mut Turn, call: impl Future<Output = T>) -> T {
        sleep_until(*turn.next).await;
        let permit = self.overall.clone().acquire_owned().await;
        let outcome = call.await;
        *turn.next = Instant::now() + if turn.chat_id < 0 { GROUP_GAP } else { SECOND };
        tokio::spawn(async move {
            sleep(SECOND).await;
            drop(permit);
        });
        outcome
    }

    fn queue(&self, chat_id: i64) -> Arc<Queue<Instant>> {
        let (mut chats, now) = (self.chats.lock(), Instant::now());
        if chats.len() >= CHATS_KEPT && chats.len() == chats.capacity() {
            chats.retain(|_, queue| Arc::strong_count(queue) > 1 || queue.try_lock().is_ok_and(|next| *next > now));
        }
        chats.entry(chat_id).or_insert_with(|| Arc::new(Queue::new(now))).clone()
    }
}
