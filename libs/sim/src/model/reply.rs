//! What a script tells the model to answer.

use std::time::Duration;

use serde_json::Value;

use super::Bill;

/// A way for a stream to go wrong after its content has been sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An `overloaded_error` event inside the HTTP 200.
    Overloaded,
    /// The connection is dropped in the middle of the body.
    Cut,
    /// The body ends cleanly, without the closing events.
    EarlyEnd,
    /// Nothing more is sent, until the client hangs up.
    Stall,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Text(Vec<String>),
    Thinking(String),
    RedactedThinking,
    Call { name: String, arguments: String },
}

/// One scripted turn. Content is sent in the order in which it is added.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) stop: Option<String>,
    pub(super) pace: Duration,
    pub(super) bytewise: bool,
    pub(super) fault: Option<Fault>,
    pub(super) error: Option<(u16, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) output_tokens: Option<u64>,
    pub(super) prompt_usage: Option<Bill>,
}

impl Reply {
    /// A turn with no content yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A turn of one text delta.
    pub fn say(text: impl Into<String>) -> Self {
        Self::new().text(text)
    }

    /// An HTTP error in the provider's own format, in place of a stream. It is not billed.
    pub fn status(status: u16, message: impl Into<String>) -> Self {
        Self { error: Some((status, message.into())), ..Self::default() }
    }

    /// Adds a text delta, which may be blank. Neighbouring deltas share one block.
    pub fn text(mut self, delta: impl Into<String>) -> Self {
        match self.parts.last_mut() {
            Some(Part::Text(deltas)) => deltas.push(delta.into()),
            _ => self.parts.push(Part::Text(vec![delta.into()])),
        }
        self
    }

    /// Adds several text deltas.
    pub fn deltas(self, deltas: impl IntoIterator<Item: Into<String>>) -> Self {
        deltas.into_iter().fold(self, Self::text)
    }

    /// Adds thinking, signed against the conversation so far. An empty thought is signed too.
    pub fn thinking(mut self, thought: impl Into<String>) -> Self {
        self.parts.push(Part::Thinking(thought.into()));
        self
    }

    /// Adds an opaque block that is bound to the conversation like signed thinking.
    pub fn redacted_thinking(mut self) -> Self {
        self.parts.push(Part::RedactedThinking);
        self
    }

    /// Calls the request's tool whose name ends in `__{name}`, or else `name` itself.
    pub fn call(self, name: impl Into<String>, input: Value) -> Self {
        self.raw_call(name, input.to_string())
    }

    /// Like [`Reply::call`], with arguments that need not be valid JSON.
    pub fn raw_call(mut self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.parts.push(Part::Call { name: name.into(), arguments: arguments.into() });
        self
    }

    /// Sets the stop reason. Anthropic's names are translated for Chat Completions; others are sent as given.
    pub fn stop(mut self, reason: impl Into<String>) -> Self {
        self.stop = Some(reason.into());
        self
    }

    /// Waits this long before each delta.
    pub fn pace(mut self, pace: Duration) -> Self {
        self.pace = pace;
        self
    }

    /// Sends every byte as an HTTP chunk of its own.
    pub fn bytewise(mut self) -> Self {
        self.bytewise = true;
        self
    }

    /// Breaks the stream after its content.
    pub fn fault(mut self, fault: Fault) -> Self {
        self.fault = Some(fault);
        self
    }

    /// Adds a response header, such as `retry-after`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the output count, in place of one token for every four bytes. `max_tokens` still caps it.
    pub fn output_tokens(mut self, tokens: u64) -> Self {
        self.output_tokens = Some(tokens);
        self
    }

    /// Sets every count, bypassing the simulated cache. `max_tokens` still caps the output.
    pub fn usage(mut self, usage: Bill) -> Self {
        self.prompt_usage = Some(usage);
        self.output_tokens(usage.output)
    }
}
