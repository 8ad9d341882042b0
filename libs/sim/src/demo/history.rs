//! The tool calls of a conversation with their results, and the planner's way of asking for more.
//!
//! The planner keeps no state. On each turn it runs from the start, finds its earlier calls already answered, and
//! stops at the first that are not.

use serde_json::Value;

use crate::Request;

pub(super) struct Exchange {
    id: Value,
    /// Without `mcp__<server>__`.
    pub tool: String,
    pub input: Value,
    pub text: String,
    /// Null for a failure, which is never JSON.
    pub output: Value,
    /// Whether it came after the user's last message.
    is_new: bool,
}

/// The calls that the planner needs answered before it can go on, and what it says meanwhile.
pub(super) struct Wanted {
    pub saying: String,
    pub calls: Vec<(&'static str, Value)>,
}

pub(super) type Step<T> = Result<T, Wanted>;

pub(super) struct History<'a> {
    request: &'a Request,
    exchanges: Vec<Exchange>,
}

/// Which earlier results may stand for a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reuse {
    /// Any in the conversation that succeeded, as a thrifty model would.
    Any,
    /// Only one from after the user's last message.
    New,
}

impl Exchange {
    pub(super) fn failed(&self) -> bool {
        self.output.is_null()
    }
}

impl<'a> History<'a> {
    pub(super) fn of(request: &'a Request) -> Self {
        let mut history = Self { request, exchanges: Vec::new() };
        history.read(request.body.get("messages").unwrap_or(&request.body["input"]));
        history
    }

    /// Finds calls and results by their fields, which tell the three protocols apart.
    fn read(&mut self, part: &Value) {
        let first = |names: &[&str]| names.iter().find_map(|name| part.pointer(name));
        let name = first(&["/name", "/function/name"]).and_then(Value::as_str);
        if let (Some(name), Some(input)) = (name, first(&["/input", "/arguments", "/function/arguments"])) {
            self.exchanges.push(Exchange {
                id: first(&["/call_id", "/id"]).cloned().unwrap_or_default(),
                tool: name.rsplit("__").next().unwrap_or(name).to_owned(),
                input: input.as_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| input.clone()),
                text: String::new(),
                output: Value::Null,
                is_new: true,
            });
        } else if let Some(id) = first(&["/tool_use_id", "/tool_call_id", "/call_id"]) {
            let text = first(&["/content/0/text", "/content", "/output"]).and_then(Value::as_str).unwrap_or_default();
            if let Some(exchange) = self.exchanges.iter_mut().rfind(|exchange| exchange.id == *id) {
                (exchange.text, exchange.output) = (text.to_owned(), text.parse().unwrap_or_default());
            }
        } else {
            match part {
                Value::Array(parts) => parts.iter().for_each(|part| self.read(part)),
                Value::Object(fields) => fields.values().for_each(|part| self.read(part)),
                Value::String(text) if text.contains("<context>") => {
                    self.exchanges.iter_mut().for_each(|exchange| exchange.is_new = false);
                }
                _ => {}
            }
        }
    }

    pub(super) fn offers(&self, tool: &str) -> bool {
        self.request.tool(tool).is_some()
    }

    /// Oldest first.
    pub(super) fn successes(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| !exchange.failed())
    }

    /// Those from before the user's last message, which stay the same for all of a run.
    pub(super) fn earlier(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.successes().filter(|exchange| !exchange.is_new)
    }

    /// The results of calls that are made together. A tool that the agent lacks is passed over.
    pub(super) fn all(&self, saying: &str, reuse: Reuse, calls: Vec<(&'static str, Value)>) -> Step<Vec<&Exchange>> {
        let (mut answered, mut wanted) = (Vec::new(), Vec::new());
        for (tool, input) in calls.into_iter().filter(|(tool, _)| self.offers(tool)) {
            let is_usable = |it: &Exchange| it.is_new || (reuse == Reuse::Any && !it.failed());
            match self
                .exchanges
                .iter()
                .rfind(|it| Request::is_called(&it.tool, tool) && it.input == input && is_usable(it))
            {
                Some(exchange) => answered.push(exchange),
                None => wanted.push((tool, input)),
            }
        }
        if wanted.is_empty() { Ok(answered) } else { Err(Wanted { saying: saying.to_owned(), calls: wanted }) }
    }

    /// The result of one fresh call. `None` if the agent lacks the tool.
    pub(super) fn one(&self, saying: &str, tool: &'static str, input: Value) -> Step<Option<&Exchange>> {
        Ok(self.all(saying, Reuse::New, vec![(tool, input)])?.pop())
    }
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
