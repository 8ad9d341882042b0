//! A run as one assistant message: the text of all of its turns, and then how it ended.

use super::error::OpenAiError;
use crate::Site;
use crate::doors::follow::{End, Shortfall, Step, Stretch};
use crate::doors::question::invitation;
use caravan_chassis::now_ms;
use caravan_proto::common::Usage;
use caravan_proto::conversations::RunStatus;
use caravan_proto::orchestrator::event::Kind;
use futures::Stream;
use serde_json::{Value, json};

/// A stream of chunks cannot take text back.
const WITHDRAWN: &str = "\n\n[The text above was withdrawn.]\n\n";

#[derive(Clone)]
pub struct Format {
    pub site: Site,
    pub model: String,
    /// If so, only the checked answer is sent.
    pub is_json: bool,
}

pub struct Answer {
    stretch: Stretch,
    format: Format,
    created: i64,
    text: String,
    thinking: String,
    /// How long `text` and `thinking` were when this turn began.
    before_turn: (usize, usize),
}

enum Piece {
    Text(String),
    Thinking(String),
    /// With the text that closes the answer.
    Last(String, Result<Finish, Shortfall>),
}

struct Finish {
    reason: &'static str,
    usage: Value,
}

impl Answer {
    pub fn new(stretch: Stretch, format: Format) -> Self {
        let (text, thinking) = Default::default();
        Self { stretch, format, created: now_ms() / 1000, text, thinking, before_turn: (0, 0) }
    }

    pub async fn text(mut self) -> String {
        while !matches!(self.next().await, Piece::Last(..)) {}
        self.text
    }

    pub async fn completion(mut self) -> Result<Value, OpenAiError> {
        let Finish { reason, usage } = loop {
            if let Piece::Last(_, finish) = self.next().await {
                break finish?;
            }
        };
        let mut message = json!({"role": "assistant", "content": self.text, "refusal": null});
        if !self.thinking.is_empty() {
            message["reasoning_content"] = json!(self.thinking);
        }
        let choice = json!({"index": 0, "message": message, "logprobs": null, "finish_reason": reason});
        Ok(self.envelope("chat.completion", json!([choice]), usage))
    }

    /// The data of each frame.
    pub fn chunks(mut self, wants_usage: bool) -> impl Stream<Item = String> {
        async_stream::stream! {
            yield self.chunk(json!({"role": "assistant", "content": ""}), None);
            let (closing, finish) = loop {
                match self.next().await {
                    Piece::Text(text) => yield self.chunk(json!({"content": text}), None),
                    Piece::Thinking(text) => yield self.chunk(json!({"reasoning_content": text}), None),
                    Piece::Last(closing, finish) => break (closing, finish),
                }
            };
            if !closing.is_empty() {
                yield self.chunk(json!({"content": closing}), None);
            }
            match finish {
                Ok(Finish { reason, usage }) => {
                    yield self.chunk(json!({}), Some(reason));
                    if wants_usage {
                        yield self.envelope("chat.completion.chunk", json!([]), usage).to_string();
                    }
                }
                Err(failure) => yield json!(OpenAiError::from(failure)).to_string(),
            }
            yield "[DONE]".to_owned();
        }
    }

    async fn next(&mut self) -> Piece {
        loop {
            let event = match self.stretch.next().await {
                Step::Event(event) => event,
                Step::End(end) => return self.close(end),
            };
            match event.kind {
                Some(Kind::Turn(_)) => self.before_turn = (self.text.len(), self.thinking.len()),
                Some(Kind::Text(more)) if !self.format.is_json => return Piece::Text(self.say(more.text)),
                Some(Kind::Thinking(more)) => {
                    return Piece::Thinking(add(&mut self.thinking, self.before_turn.1, more.text));
                }
                Some(Kind::Reset(_)) => {
                    self.thinking.truncate(self.before_turn.1);
                    if !self.text.split_off(self.before_turn.0).is_empty() {
                        return Piece::Text(WITHDRAWN.to_owned());
                    }
                }
                _ => {}
            }
        }
    }

    fn say(&mut self, text: String) -> String {
        add(&mut self.text, self.before_turn.0, text)
    }

    fn close(&mut self, end: End) -> Piece {
        let (closing, reason, usage) = match end {
            End::Lost => return Piece::Last(String::new(), Err(Shortfall::lost(&self.stretch.run_id))),
            End::Waiting(run, _) => (invitation(&self.format.site, &run), "stop", run.usage),
            End::Done(done) => match (Shortfall::of(&done), done.status()) {
                (None, _) => (done.result.unwrap_or_default(), "stop", done.usage),
                (Some(failure), RunStatus::Failed) => return Piece::Last(String::new(), Err(failure)),
                // Chat clients show no finish reason, so it is said in words too.
                (Some(Shortfall { code, message }), _) => {
                    let reason = if code == "refusal" { "content_filter" } else { "length" };
                    (if code == "max_tokens" { String::new() } else { format!("[{message}]") }, reason, done.usage)
                }
            },
        };
        self.before_turn.0 = self.text.len();
        let closing = if closing.is_empty() { closing } else { self.say(closing) };
        Piece::Last(closing, Ok(Finish { reason, usage: counts(usage.unwrap_or_default()) }))
    }

    fn chunk(&self, delta: Value, reason: Option<&str>) -> String {
        let choice = json!({"index": 0, "delta": delta, "logprobs": null, "finish_reason": reason});
        self.envelope("chat.completion.chunk", json!([choice]), Value::Null).to_string()
    }

    fn envelope(&self, object: &str, choices: Value, usage: Value) -> Value {
        let (id, created, model) = (&self.stretch.run_id, self.created, &self.format.model);
        json!({"id": id, "object": object, "created": created, "model": model, "choices": choices, "usage": usage})
    }
}

/// Each turn begins a paragraph. Returns what was added.
fn add(whole: &mut String, turn_start: usize, mut more: String) -> String {
    if turn_start > 0 && whole.len() == turn_start && !whole.ends_with("\n\n") {
        more.insert_str(0, "\n\n");
    }
    whole.push_str(&more);
    more
}

fn counts(usage: Usage) -> Value {
    json!({
        "prompt_tokens": usage.prompt_tokens(),
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.prompt_tokens() + usage.output_tokens,
        "prompt_tokens_details": {
            "cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens,
        },
    })
}
