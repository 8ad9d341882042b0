//! When older turns are summarized, where the cut falls, and what takes their place.
//!
//! The request for a summary is a prefix of the conversation with one more message, so it is read from the prompt
//! cache and its signed thinking holds. A history that is too long for one request takes several summaries in a row.

use super::{History, Message, REQUEST_OVERHEAD, Size};
use caravan_chassis::prefix;
use caravan_proto::common::Artifact;
use caravan_proto::conversations::{Summary, block};

const INSTRUCTION: &str = "Do not answer or call a tool now. Write a summary of the conversation so far, which will \
    take its place in your memory. Keep what the user wants and has ruled out, what was decided, every action that was \
    taken or whose outcome is unknown, the ids, names, dates and amounts that may be needed again, and what is left to \
    do. Write in the user's language.";
const CLIPPED: &str = " […]";
/// A prompt must stay this far below one that was refused, in tenths.
const TENTHS_OF_OVERFLOW: i64 = 7;
/// With less room than this for messages, no summary can help.
const MIN_ROOM_TOKENS: i64 = 256;
const MIN_SUMMARY_TOKENS: i64 = 256;
const MAX_KEPT_BYTES: usize = 40_000;

/// How large a prompt may grow.
#[derive(Clone, Copy)]
pub struct Room {
    pub setup: Size,
    /// What the model's window leaves for the prompt.
    pub window_tokens: i64,
    /// The prompt whose worst case would take the whole cost cap.
    pub affordable_tokens: i64,
}

pub struct SummaryAsk {
    pub messages: Vec<Message>,
    pub input: Size,
    pub max_output_tokens: i64,
    /// Forbidding them spoils the prompt cache, so it waits until the model has called one instead.
    pub forbids_tools: bool,
    /// All but the text.
    summary: Summary,
    /// What follows the summary word for word.
    kept: String,
    /// The size to report if the provider refuses this request as too long.
    pub overflow_tokens: i64,
}

impl History {
    /// `None` while the next turn fits, or if no summary would help it.
    pub fn summary_due(&self, room: Room) -> Option<SummaryAsk> {
        let input = self.input_tokens(room.setup);
        let is_roomy = input.likely <= room.window_tokens && input.most <= room.affordable_tokens / 3;
        if is_roomy && self.overflow_tokens.is_none() {
            return None;
        }
        // Cuts are chosen by measured sizes, which the provider's count may show to be too small or too large.
        let measured = self.measured(room.setup).likely;
        let limit = measured * room.window_tokens / input.likely.max(1);
        let limit = limit.min(self.overflow_tokens.map_or(i64::MAX, below));
        if (is_roomy && measured <= limit) || !self.can_shrink_to(limit, room.setup) {
            return None;
        }
        let fits = |size: Size| size.likely <= limit && size.most.min(input.most) <= room.affordable_tokens / 2;
        let (cut, size) = self.cut(room.setup, limit, fits)?;
        let bytes_free = (limit.min(measured) - room.setup.likely).max(0) as usize * 4;
        let mut messages = self.messages[..cut].to_vec();
        if !fits(size) {
            clip(&mut messages, (bytes_free / 2).min(room.affordable_tokens as usize / 4));
        }
        messages.push(Message::saying(vec![INSTRUCTION.to_owned()]));
        let size = messages.iter().map(Message::size).sum::<Size>() + room.setup + REQUEST_OVERHEAD;
        // Hidden thinking is only in the provider's count, and that is of the whole prompt.
        let whole = input.most + Size::of_bytes(INSTRUCTION.len()).most;
        let most = if messages.iter().any(Message::has_thinking) { whole } else { size.most.min(whole) };
        let keeps_from = self.positions[cut];
        Some(SummaryAsk {
            input: Size { most, likely: size.likely },
            max_output_tokens: (limit / 6).max(MIN_SUMMARY_TOKENS),
            forbids_tools: self.dodged_summary,
            kept: self.kept_in_view(keeps_from, (bytes_free / 4).min(MAX_KEPT_BYTES)),
            overflow_tokens: size.likely.min(limit),
            messages,
            summary: self.summary_up_to(keeps_from),
        })
    }

    fn summary_up_to(&self, keeps_from: i64) -> Summary {
        let taken = self.artifacts.iter().filter(|(_, (position, _))| *position < keeps_from);
        let artifacts = taken.map(|(kind, (_, data))| Artifact { kind: kind.clone(), data: data.clone() }).collect();
        Summary { keeps_from, text: String::new(), artifacts, overflow_tokens: self.overflow_tokens }
    }

    /// The size to report if the provider refuses the next turn as too long.
    pub fn overflow_tokens(&self, setup: Size) -> i64 {
        self.measured(setup).likely
    }

    /// Whether a summary would follow, were a request of this size refused.
    pub fn survives_overflow(&self, overflow_tokens: i64, setup: Size) -> bool {
        self.can_shrink_to(below(overflow_tokens), setup)
    }

    /// A summary loses detail and costs money, so it must free a fair part of the prompt.
    fn can_shrink_to(&self, limit: i64, setup: Size) -> bool {
        let Some(last_cut) = self.cuts().last() else { return false };
        let older = self.messages[usize::from(self.is_summarized)..last_cut].iter().map(Message::size).sum::<Size>();
        limit - setup.likely >= MIN_ROOM_TOKENS && older.likely * 5 >= self.measured(setup).likely
    }

    /// Where the kept messages can begin: never between a call and its result, and past more than the last summary.
    fn cuts(&self) -> impl Iterator<Item = usize> {
        let holds_results = |message: &Message| matches!(message, Message::User { results, .. } if !results.is_empty());
        (1 + usize::from(self.is_summarized)..self.messages.len())
            .filter(move |cut| !holds_results(&self.messages[*cut]))
    }

    /// Takes as much as one request can hold, but leaves the latest messages if they are small.
    fn cut(&self, setup: Size, limit: i64, fits: impl Fn(Size) -> bool) -> Option<(usize, Size)> {
        let mut before = vec![setup];
        for message in &self.messages {
            before.push(before[before.len() - 1] + message.size());
        }
        let total = before[self.messages.len()].likely;
        let mut cuts = self.cuts();
        let mut chosen = cuts.next()?;
        for cut in cuts.take_while(|cut| fits(before[*cut])) {
            if total - before[chosen].likely <= total.min(limit) / 6 {
                break;
            }
            chosen = cut;
        }
        Some((chosen, before[chosen]))
    }

    /// The latest artifacts and the user's latest message, where the cut would take them.
    fn kept_in_view(&self, keeps_from: i64, max_bytes: usize) -> String {
        let artifacts = self.artifacts.iter().filter(|(_, (position, _))| *position < keeps_from);
        let artifacts =
            artifacts.map(|(kind, (_, data))| (format!("The latest `{kind}` shown to the user"), data.clone()));
        let (position, texts) = &self.request;
        let request = (*position < keeps_from && !texts.is_empty())
            .then(|| ("The user's latest message".to_owned(), texts.join("\n\n")));
        let parts: Vec<_> = artifacts.chain(request).collect();
        let share = max_bytes / parts.len().max(1);
        parts.iter().map(|(label, text)| format!("\n\n{label}:\n{}", clipped(text, share))).collect()
    }
}

impl SummaryAsk {
    /// Marks an attempt that gave no summary.
    pub fn unanswered(&self) -> Summary {
        Summary { keeps_from: self.summary.keeps_from, ..Summary::default() }
    }

    pub fn answered(&self, summary: &str) -> Summary {
        let text =
            format!("<summary>\nThe conversation so far, in short:\n{}{}\n</summary>", summary.trim(), self.kept);
        Summary { text, ..self.summary.clone() }
    }

    /// For a model that will not write one: the start of what each side said.
    pub fn excerpts(&self) -> Summary {
        let said = self.messages[..self.messages.len() - 1].iter().filter_map(|message| match message {
            Message::User { texts, .. } => Some(("User", texts.join(" "))),
            Message::Assistant(blocks) => blocks.iter().find_map(|block| match block {
                block::Kind::Text(text) => Some(("You", text.clone())),
                _ => None,
            }),
        });
        let said: Vec<_> = said.filter(|(_, text)| !text.is_empty()).collect();
        let max_bytes = (self.max_output_tokens as usize * 3).min(MAX_KEPT_BYTES);
        let latest = &said[said.len().saturating_sub(max_bytes / 200)..];
        let lines = latest.iter().map(|(who, text)| format!("{who}: {}\n", clipped(text, max_bytes / latest.len())));
        self.answered(&lines.collect::<String>())
    }
}

fn below(overflow_tokens: i64) -> i64 {
    overflow_tokens * TENTHS_OF_OVERFLOW / 10
}

/// For messages that are too long even alone, as after a change to a smaller model.
fn clip(messages: &mut [Message], max_bytes: usize) {
    let mut texts = Vec::new();
    for message in messages {
        message.forget_thinking();
        message.forget_media();
        match message {
            Message::User { results, texts: said, .. } => {
                texts.extend(results.iter_mut().map(|answer| &mut answer.text).chain(said));
            }
            Message::Assistant(blocks) => {
                for block in blocks {
                    match block {
                        block::Kind::Text(text) => texts.push(text),
                        block::Kind::Call(call) => "{}".clone_into(&mut call.input),
                        _ => {}
                    }
                }
            }
        }
    }
    let share = max_bytes / texts.len().max(1);
    texts.into_iter().for_each(|text| *text = clipped(text, share));
}

fn clipped(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes { text.to_owned() } else { prefix(text, max_bytes).to_owned() + CLIPPED }
}
