//! Turns a run's events into messages. The same events always give the same messages, so a new holder of the lease reads
//! the run from its start, and passes over those that were sent.

use super::job::Job;
use super::update::Step;
use super::{buttons, text};
use crate::relay;
use caravan_chassis::grpc::status::unavailable;
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::RunStatus;
use caravan_proto::orchestrator::{DoneEvent, WatchRunRequest, event::Kind};
use futures::StreamExt;
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep_until};
use tonic::Status;

/// A quick answer needs no draft.
const FIRST_DRAFT_AFTER: Duration = Duration::from_millis(500);
const DRAFT_EVERY: Duration = Duration::from_millis(250);
/// Telegram shows that the bot is typing for five seconds.
const TYPING_EVERY: Duration = Duration::from_millis(4500);
/// After this long with no event, a run that has asked something may be waiting.
const QUIET: Duration = Duration::from_secs(1);

impl Job {
    /// Follows the run to its end, or until it only waits for people. Then it returns the calls that they were asked about.
    pub async fn answer(&mut self, run_id: &str, sent: usize) -> Result<Option<Vec<String>>, Status> {
        self.acting = None;
        let mesh = self.door.person(&self.task).await?.mesh;
        let position = WatchRunRequest { run_id: run_id.to_owned(), after: String::new() };
        let mut events = relay::watch(mesh, position).await?.boxed();
        let mut ticks = interval_at(Instant::now() + FIRST_DRAFT_AFTER, DRAFT_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut writing, mut drafted_bytes, mut typing_until) = (String::new(), 0, Instant::now());
        let (mut made, mut is_working, mut asked, mut look_at) = (0, false, Vec::new(), Instant::now());
        loop {
            let event = tokio::select! {
                // The stream ends early when its session does, and the next attempt begins another.
                event = events.next() => event.ok_or_else(|| unavailable("the run's stream broke"))?,
                () = sleep_until(look_at), if !asked.is_empty() => {
                    if self.only_waits(run_id, &asked).await? {
                        return Ok(Some(asked));
                    }
                    look_at = Instant::now() + QUIET;
                    continue;
                }
                _ = ticks.tick(), if is_working => {
                    if drafted_bytes != writing.len() && self.draft(&writing).await {
                        drafted_bytes = writing.len();
                    } else if typing_until <= Instant::now() {
                        typing_until = Instant::now() + TYPING_EVERY;
                        let typing = json!({"chat_id": self.task.chat, "action": "typing"});
                        let _ = self.door.api.call("sendChatAction", &typing).await;
                    }
                    continue;
                }
            };
            let Some(kind) = event.kind else { continue };
            match &kind {
                Kind::Turn(_) | Kind::ToolResult(_) => is_working = true,
                Kind::Approval(question) | Kind::InputRequest(question) => {
                    is_working = false;
                    asked.push(question.call_id.clone());
                }
                _ => {}
            }
            let mut turn = None;
            for message in self.messages(run_id, &kind, &mut writing) {
                (made, drafted_bytes) = (made + 1, 0);
                if made > sent {
                    if turn.is_none() {
                        turn = Some(self.door.api.pace.turn(self.task.chat).await);
                    }
                    self.send(turn.as_mut().expect("the turn was just taken"), message).await;
                    self.task.step = Step::Answer { run_id: run_id.to_owned(), sent: made };
                    self.save(None).await?;
                }
            }
            if matches!(kind, Kind::Done(_)) {
                return Ok(None);
            }
            look_at = Instant::now() + QUIET;
        }
    }

    async fn draft(&self, writing: &str) -> bool {
        let Some(latest) = text::split(writing).pop().filter(|_| self.task.is_private()) else { return false };
        self.door.api.draft(self.task.chat, self.task.message_id, latest).await
    }

    /// Text becomes a message only once its turn stands.
    fn messages(&self, run_id: &str, kind: &Kind, writing: &mut String) -> Vec<Value> {
        let plain = |text: &str| Vec::from_iter(text::split(text).into_iter().map(|part| json!({"text": part})));
        match kind {
            Kind::Text(more) => writing.push_str(&more.text),
            Kind::Reset(_) | Kind::Feedback(_) => writing.clear(),
            Kind::Turn(_) | Kind::ToolCall(_) => return plain(&std::mem::take(writing)),
            Kind::Approval(asked) | Kind::InputRequest(asked) => {
                let mut messages = plain(&buttons::question(&self.task, asked, &self.door.site));
                if let Some(last) = messages.last_mut() {
                    last["reply_markup"] = buttons::keyboard(&self.task, run_id, asked);
                }
                return messages;
            }
            Kind::ToolResult(result) if result.status() == CallStatus::Unknown => {
                return plain(self.task.say(
                    "It is not known whether the last action took effect. Check before you repeat it.",
                    "Неизвестно, выполнено ли последнее действие. Проверьте, прежде чем повторять его.",
                ));
            }
            Kind::Done(done) => return plain(&format!("{writing}\n\n{}", self.ending(done))),
            _ => {}
        }
        Vec::new()
    }

    fn ending(&self, done: &DoneEvent) -> String {
        let why = match (done.status(), done.reason()) {
            (RunStatus::Completed | RunStatus::Cancelled, _) => return String::new(),
            (_, "budget_exhausted") => self.task.say("the budget is used up", "бюджет исчерпан"),
            (_, reason) => done.message.as_deref().unwrap_or(reason),
        };
        format!("{}: {why}", self.task.say("The answer is unfinished", "Ответ не закончен"))
    }
}
