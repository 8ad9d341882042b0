//! Learns from a log what is private, knowing nothing of the app: what goes into a call that is not read-only is.
//!
//! A model may repeat a detail in any spelling or script. So an exchange that holds one is left out whole, and the names
//! that its user typed are hidden everywhere else.

use super::mask::{Mask, is_capitalized, tokens};
use crate::words::{fold, is_unspaced};
use caravan_proto::conversations::{Entry, MessageRole, SharedMessage, entry};
use jiff::civil::Date;
use jiff::{Timestamp, tz::Offset};
use serde_json::Value;
use std::collections::{HashMap, HashSet};

/// A longer value is prose, of which only the capitalized words are taken for details.
const MAX_DETAIL_WORDS: usize = 4;
/// Shorter codes and numbers are counts, prices and the like.
const MIN_CODE_CHARS: usize = 6;

/// A user's message, and the answers to it.
#[derive(Default)]
pub struct Exchange {
    pub messages: Vec<SharedMessage>,
    pub is_private: bool,
}

#[derive(Default)]
pub struct Reading {
    read_only_tools: HashSet<String>,
    exchanges: Vec<Exchange>,
    mask: Mask,
    /// The input of each read-only call that has no result yet, and `None` for any other, by run and call.
    open_calls: HashMap<(String, String), Option<String>>,
    /// The input of each call of a sub-agent that a fork has copied, by call.
    copied_briefs: HashMap<String, String>,
    /// What read-only tools brought up by themselves before anything was changed, such as currencies and offers' ids.
    brought_up: HashSet<String>,
    /// What read-only tools were asked about, such as places.
    looked_up: HashSet<String>,
    /// Prose that read-only tools wrote, such as the description of an offer, which a call may quote back whole.
    quotable: HashSet<String>,
    has_changed_anything: bool,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).into_iter().map(|token| &text[token])
}

/// The strings and numbers of a JSON text, or else the text itself.
fn values_in(json: &str) -> Vec<String> {
    let (mut open, mut found) = (vec![serde_json::from_str(json).unwrap_or_else(|_| Value::from(json))], Vec::new());
    while let Some(value) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items),
            Value::Object(fields) => open.extend(fields.into_values()),
            Value::Number(number) => found.push(number.to_string()),
            Value::String(text) => found.push(text),
            _ => {}
        }
    }
    found
}

fn is_code(word: &str) -> bool {
    word.len() >= MIN_CODE_CHARS && word.chars().all(|letter| letter.is_ascii_digit() || letter.is_ascii_uppercase())
}

impl Reading {
    pub fn new(read_only_tools: Vec<String>) -> Self {
        Self { read_only_tools: read_only_tools.into_iter().collect(), ..Self::default() }
    }

    pub fn add_message(&mut self, entry: &Entry) {
        let (role, text) = match &entry.kind {
            Some(entry::Kind::Started(started)) if started.input.is_some() => {
                if self.exchanges.is_empty() {
                    self.mask.recent_year = day_of(entry).year() - 1;
                }
                // A file may be a passport, which the answer reads out.
                self.exchanges.push(Exchange { messages: Vec::new(), is_private: !started.attachments.is_empty() });
                (MessageRole::User, started.input().to_owned())
            }
            Some(entry::Kind::Turn(turn)) if turn.is_kept() => (MessageRole::Assistant, turn.text()),
            _ => return,
        };
        if let Some(exchange) = self.exchanges.last_mut().filter(|_| !text.trim().is_empty()) {
            exchange.messages.push(SharedMessage { role: role.into(), text });
        }
    }

    pub fn add_calls(&mut self, entry: &Entry) {
        match &entry.kind {
            Some(entry::Kind::Turn(turn)) => {
                let briefs = turn.calls().filter(|call| call.tool == "Agent" && entry.run_id.is_empty());
                self.copied_briefs.extend(briefs.map(|call| (call.call_id.clone(), call.input.clone())));
                // The orchestrator's own tools send nothing anywhere.
                for call in turn.calls().filter(|call| call.tool.starts_with("mcp__")) {
                    let is_read_only = self.add_call(&call.tool, &call.input, entry);
                    let key = (entry.run_id.clone(), call.call_id.clone());
                    self.open_calls.insert(key, is_read_only.then(|| call.input.clone()));
                }
            }
            // It may be a sub-agent's, or show what a hook has added.
            Some(entry::Kind::Question(question)) => {
                if let Some(asked) = question.approval.as_ref().filter(|asked| asked.tool.starts_with("mcp__")) {
                    self.add_call(&asked.tool, &asked.input, entry);
                }
            }
            Some(entry::Kind::Decision(decision)) => {
                decision.content.iter().for_each(|form| self.add_input(form, entry))
            }
            Some(entry::Kind::Result(result)) => {
                match self.open_calls.remove(&(entry.run_id.clone(), result.call_id.clone())) {
                    // What becomes an artifact is what is being shared, so it proves nothing.
                    Some(Some(input)) if result.artifact.is_none() => self.add_lookup(&input, &result.text),
                    Some(None) => {
                        words(&result.text).filter(|word| is_code(word)).for_each(|code| self.add_detail(code))
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// A fork outlives the logs of its original's sub-agents. Such a one counts as a call that is not read-only.
    pub fn add_sub_agent_without_log(&mut self, call_id: &str, entry: &Entry) {
        if let Some(brief) = self.copied_briefs.remove(call_id) {
            self.add_input(&brief, entry);
            self.open_calls.insert((entry.run_id.clone(), call_id.to_owned()), None);
        }
    }

    /// Returns whether the tool is read-only.
    fn add_call(&mut self, tool: &str, input: &str, entry: &Entry) -> bool {
        let is_read_only = self.read_only_tools.contains(tool);
        if !is_read_only {
            self.add_input(input, entry);
        }
        is_read_only
    }

    fn add_lookup(&mut self, input: &str, result: &str) {
        let asked: HashSet<_> = words(input).map(fold).collect();
        if !self.has_changed_anything {
            self.brought_up.extend(words(result).map(fold).filter(|word| !asked.contains(word)));
        }
        self.looked_up.extend(asked);
        let given: HashSet<_> = values_in(input).into_iter().collect();
        let is_own_prose = |value: &String| words(value).count() > MAX_DETAIL_WORDS && !given.contains(value);
        self.quotable.extend(values_in(result).into_iter().filter(is_own_prose));
    }

    fn add_input(&mut self, input: &str, entry: &Entry) {
        self.has_changed_anything = true;
        if let Some(exchange) = self.exchanges.last_mut() {
            exchange.is_private = true;
        }
        for value in values_in(input) {
            if !self.quotable.contains(&value) {
                self.add_value(&value, entry);
            }
        }
    }

    fn add_value(&mut self, value: &str, entry: &Entry) {
        if value.parse::<Date>().is_ok_and(|date| date < day_of(entry)) {
            self.mask.dates.insert(value.to_owned());
        }
        let all = Vec::from_iter(words(value));
        let is_prose = all.len() > MAX_DETAIL_WORDS;
        for word in all {
            let is_word = word.chars().count() > 1 && !word.chars().all(|letter| letter.is_ascii_digit());
            if is_code(word)
                || if is_prose { is_word && is_capitalized(word) } else { is_word || word.starts_with(is_unspaced) }
            {
                self.add_detail(word);
            }
        }
    }

    /// A name stays private even if a tool has said it too.
    fn add_detail(&mut self, word: &str) {
        let (folded, is_name) = (fold(word), is_capitalized(word) && word.contains(char::is_lowercase));
        if is_name {
            self.mask.add_name(&folded);
        }
        if is_name || word.starts_with(is_unspaced) || !self.brought_up.contains(&folded) {
            self.mask.words.insert(folded);
        }
    }

    pub fn finish(mut self) -> (Mask, Vec<Exchange>) {
        for exchange in &mut self.exchanges {
            let is_private = exchange.typed().is_some_and(|typed| self.mask.finds_any(typed));
            exchange.is_private |= is_private;
        }
        // What the model writes in lower case is an ordinary word, even where a user's sentence begins with it.
        let answers = self.exchanges.iter().flat_map(|exchange| &exchange.messages);
        let answers = answers.filter(|message| message.role() == MessageRole::Assistant);
        let ordinary: HashSet<_> =
            answers.flat_map(|message| words(&message.text)).filter(|word| !is_capitalized(word)).map(fold).collect();
        let typed = self.exchanges.iter().filter(|exchange| exchange.is_private).filter_map(Exchange::typed);
        for name in typed.flat_map(words).filter(|word| is_capitalized(word)).map(fold) {
            if [&ordinary, &self.looked_up, &self.brought_up].iter().all(|known| !known.contains(&name)) {
                self.mask.add_name(&name);
            }
        }
        (self.mask, self.exchanges)
    }
}

impl Exchange {
    fn typed(&self) -> Option<&str> {
        self.messages.first().filter(|first| first.role() == MessageRole::User).map(|first| first.text.as_str())
    }
}

fn day_of(entry: &Entry) -> Date {
    Offset::UTC.to_datetime(Timestamp::from_millisecond(entry.at_ms).unwrap_or_default()).date()
}
