//! The conversation as a model is shown it: a projection of the log that only grows at its end until a summary, so
//! that signed thinking stays valid and the prompt cache keeps hitting.

mod message;
mod summary;
#[cfg(test)]
pub(crate) mod tests;

pub use message::{Answer, Message, Size, is_blank, likely_tokens};
pub use summary::{Room, SummaryAsk};

use caravan_proto::common::{Artifact, CallStatus, Media};
use caravan_proto::conversations::{Entry, RunStarted, Summary, ToolResult, Turn, TurnEnd, block, entry};
use message::is_bound;
use std::collections::{BTreeMap, HashSet};

/// The reason of an attempt that the provider refused for its length.
pub const TOO_LONG: &str = "context_too_long";
/// The reason of an attempt that the provider refused without a cause that is known here.
pub const REJECTED: &str = "provider_rejected";
/// The reason of a summary attempt that gave no text.
pub const NO_SUMMARY: &str = "no_summary";
/// The tool through which a model calls one that it has found by search.
pub const CALL_TOOL: &str = "CallTool";

const CONTINUE: &str = "Continue.";
const WITHDRAWN: &str = "[Withdrawn, because the model could not take it.]";
/// What a provider adds to each request, such as its instructions for using tools.
const REQUEST_OVERHEAD: Size = Size { most: 1024, likely: 0 };

#[derive(Default)]
pub struct History {
    messages: Vec<Message>,
    /// The position of the entry that began each message. Seeds come before the log, and so are below 0.
    positions: Vec<i64>,
    next_position: i64,
    provider_ids: HashSet<String>,
    setup_hash: String,
    is_on_fallback: bool,
    /// The last prompt that the provider counted under this set-up, and what has been added since.
    reported: Option<(i64, Size)>,
    /// The smallest prompt that was refused as too long under this set-up.
    overflow_tokens: Option<i64>,
    /// Whether the first message begins with a summary.
    is_summarized: bool,
    /// Whether the model has just answered a request for a summary with none.
    dodged_summary: bool,
    /// The user's latest message, with its position.
    request: (i64, Vec<String>),
    /// The latest of each kind, with its position.
    artifacts: BTreeMap<String, (i64, String)>,
}

impl History {
    /// For a log that is read from the run that its last summary cuts.
    pub fn skip_to(&mut self, position: i64) {
        self.next_position = position;
    }

    /// Takes the log's entries in order.
    pub fn push(&mut self, entry: &Entry) {
        match &entry.kind {
            Some(entry::Kind::Started(started)) => self.start_run(started),
            Some(entry::Kind::Turn(turn)) => self.add_attempt(turn),
            Some(entry::Kind::Result(result)) => self.add_result(result),
            Some(entry::Kind::Review(review)) => self.say(review.objection().into_iter().cloned().collect(), &[]),
            _ => {}
        }
        self.next_position += 1;
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How many of the first messages the client brought, which its other requests are likely to begin with too.
    pub fn seeded(&self) -> usize {
        self.positions.partition_point(|position| *position < 0)
    }

    pub fn has_thinking(&self) -> bool {
        self.messages.iter().any(Message::has_thinking)
    }

    pub fn has_media(&self) -> bool {
        self.messages.iter().any(Message::has_media)
    }

    pub fn is_on_fallback(&self) -> bool {
        self.is_on_fallback
    }

    /// The whole prompt's size, from the provider's own count where there is one.
    pub fn input_tokens(&self, setup: Size) -> Size {
        let counted = self.reported.map(|(tokens, added)| Size { most: tokens, likely: tokens } + added);
        counted.unwrap_or_else(|| self.measured(setup)) + REQUEST_OVERHEAD
    }

    /// The whole prompt's size, from its bytes alone.
    fn measured(&self, setup: Size) -> Size {
        self.messages.iter().map(Message::size).sum::<Size>() + setup
    }

    fn start_run(&mut self, started: &RunStarted) {
        if self.setup_hash != started.setup_hash || self.is_on_fallback {
            self.setup_hash.clone_from(&started.setup_hash);
            self.change_model(false);
        }
        for (seed, position) in started.seeds.iter().zip(-(started.seeds.len() as i64)..) {
            self.messages.push(seed.into());
            self.positions.push(position);
        }
        let is_answered = !matches!(self.messages.last(), Some(Message::User { .. }));
        let text = started.prompt.as_deref().or(started.input.as_deref()).or(is_answered.then_some(CONTINUE));
        let context = text.map(|_| started.context.as_str());
        let texts = started.notes.iter().map(String::as_str).chain(text).chain(context);
        let texts: Vec<String> = texts.map(str::to_owned).collect();
        if started.input.is_some() {
            self.request = (self.next_position, texts.clone());
        }
        self.say(texts, &started.media);
    }

    /// A message of its own even after one that was never answered, so that a summary can take that one alone.
    fn say(&mut self, mut texts: Vec<String>, media: &[Media]) {
        texts.retain(|text| !is_blank(text));
        if texts.len() + media.len() > 0 {
            self.count(Size::of_parts(&texts, media));
            self.add(Message::User { results: Vec::new(), media: media.to_vec(), texts });
        }
    }

    fn add_attempt(&mut self, turn: &Turn) {
        self.learn_from_refusal(turn);
        self.dodged_summary = turn.reason == NO_SUMMARY || (self.dodged_summary && turn.end() == TurnEnd::Broken);
        match (turn.finished_summary(), &turn.summary) {
            (Some(summary), _) => self.apply(summary),
            (None, Some(_)) => {}
            (None, None) => self.add_turn(turn),
        }
        if turn.falls_back {
            self.change_model(true);
        }
    }

    /// Sent again unchanged, what a provider has refused would fail every later message too.
    fn learn_from_refusal(&mut self, turn: &Turn) {
        if turn.forgets_thinking || turn.forgets_media {
            self.messages.iter_mut().for_each(Message::forget_thinking);
        }
        if turn.forgets_media {
            self.messages.iter_mut().for_each(Message::forget_media);
            self.count(Size::of_bytes(0));
        }
        match (turn.end(), turn.reason.as_str()) {
            (TurnEnd::Broken, TOO_LONG) => self.overflow_tokens = Some(turn.overflow_tokens),
            // What was refused is the request for a summary, which is not kept.
            (TurnEnd::Refused, _) if turn.summary.is_some() => {}
            (TurnEnd::Refused, _) | (_, TOO_LONG) => self.withdraw_unanswered(),
            (TurnEnd::Failed, REJECTED) => self.unanswered().for_each(Message::forget_media),
            _ => {}
        }
    }

    fn add_turn(&mut self, turn: &Turn) {
        let usage = turn.usage.unwrap_or_default();
        if !turn.usage_estimated && usage.prompt_tokens() > 0 {
            self.reported = Some((usage.prompt_tokens(), Size::default()));
        }
        let blocks: Vec<_> = turn.blocks.iter().filter_map(|block| self.replayable(block.kind.as_ref()?)).collect();
        if blocks.iter().all(is_bound) {
            return;
        }
        let message = Message::Assistant(blocks);
        // Thinking comes back as a summary or not at all, yet counts in full when it is sent again.
        let (hidden, size) = (if message.has_thinking() { usage.output_tokens } else { 0 }, message.size());
        self.count(Size { most: size.most.max(hidden), likely: size.likely.max(hidden) });
        self.add(message);
    }

    fn replayable(&mut self, block: &block::Kind) -> Option<block::Kind> {
        match block {
            block::Kind::Text(text) if is_blank(text) => None,
            block::Kind::Thinking(thinking) if thinking.signature.is_empty() => None,
            block::Kind::Call(call) => {
                let mut call = call.clone();
                if !is_identifier(&call.provider_id) || !self.provider_ids.insert(call.provider_id.clone()) {
                    call.provider_id.clone_from(&call.call_id);
                    self.provider_ids.insert(call.call_id.clone());
                }
                if let Some(input) = call.wrapped_input.take() {
                    (call.tool, call.input) = (CALL_TOOL.to_owned(), input);
                }
                // A model can invent a name that its own provider would refuse to read back.
                if !is_identifier(&call.tool) {
                    "unknown_tool".clone_into(&mut call.tool);
                }
                Some(block::Kind::Call(call))
            }
            other => Some(other.clone()),
        }
    }

    fn add_result(&mut self, result: &ToolResult) {
        let asked = self.messages.iter().rev().find_map(|message| match message {
            Message::Assistant(blocks) => Some(blocks),
            Message::User { .. } => None,
        });
        let calls = asked.into_iter().flatten().filter_map(|block| match block {
            block::Kind::Call(call) => Some((call.call_id.clone(), call.provider_id.clone())),
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        let place = |call_id: &str| calls.iter().position(|(id, _)| id == call_id);
        let Some(index) = place(&result.call_id) else { return };
        let (call_id, provider_id) = calls[index].clone();
        let text = if is_blank(&result.text) { "(no output)" } else { &result.text }.to_owned();
        self.count(Size::of_parts([&text], &result.media));
        let is_error = result.status() != CallStatus::Ok;
        let answer = Answer { call_id, provider_id, is_error, text, media: result.media.clone() };
        match self.messages.last_mut() {
            // In the order of the calls, whichever finished first.
            Some(Message::User { results, .. }) => {
                results.insert(results.partition_point(|earlier| place(&earlier.call_id) < Some(index)), answer);
            }
            _ => self.add(Message::User { results: vec![answer], media: Vec::new(), texts: Vec::new() }),
        }
        if let Some(artifact) = &result.artifact {
            self.artifacts.insert(artifact.kind.clone(), (self.next_position, artifact.data.clone()));
        }
    }

    fn apply(&mut self, summary: &Summary) {
        let cut = self.positions.partition_point(|position| *position < summary.keeps_from);
        self.messages.splice(..cut, [Message::saying(vec![summary.text.clone()])]);
        self.positions.splice(..cut, [summary.keeps_from - 1]);
        self.messages.iter_mut().for_each(Message::forget_thinking);
        (self.is_summarized, self.reported) = (true, None);
        self.overflow_tokens = summary.overflow_tokens;
        for Artifact { kind, data } in &summary.artifacts {
            self.artifacts.entry(kind.clone()).or_insert_with(|| (summary.keeps_from - 1, data.clone()));
        }
    }

    fn withdraw_unanswered(&mut self) {
        for message in self.unanswered() {
            let Message::User { results, media, texts } = message else { continue };
            *texts = Vec::from_iter(results.is_empty().then(|| WITHDRAWN.to_owned()));
            media.clear();
            for answer in results {
                (answer.text, answer.media) = (WITHDRAWN.to_owned(), Vec::new());
            }
        }
        self.request.1.clear();
        (self.reported, self.overflow_tokens) = (None, None);
    }

    /// What came after the model last spoke, and after any summary.
    fn unanswered(&mut self) -> impl Iterator<Item = &mut Message> {
        let since_summary = self.messages.iter_mut().skip(self.is_summarized.into());
        since_summary.rev().take_while(|message| matches!(message, Message::User { .. }))
    }

    fn change_model(&mut self, is_on_fallback: bool) {
        (self.is_on_fallback, self.reported, self.overflow_tokens) = (is_on_fallback, None, None);
        self.messages.iter_mut().for_each(Message::forget_thinking);
    }

    fn add(&mut self, message: Message) {
        self.messages.push(message);
        self.positions.push(self.next_position);
    }

    fn count(&mut self, size: Size) {
        if let Some((_, added)) = &mut self.reported {
            *added += size;
        }
    }
}

fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
