//! A model request as a script sees it, whichever protocol carried it.

use axum::http::HeaderMap;
use bytes::Bytes;
use serde_json::{Value, json};

/// The API that a request was sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// `POST /v1/messages`.
    Anthropic,
    /// `POST /v1/chat/completions`.
    OpenAi,
    /// `POST /v1/responses`.
    Responses,
}

/// The answer to one tool call, as the model received it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolResult {
    pub call_id: String,
    /// The full name of the tool that was called.
    pub tool: String,
    pub text: String,
    /// Always false in Chat Completions, which has no such flag.
    pub is_error: bool,
}

/// Neighbouring messages of one role, merged, with their content as Anthropic blocks.
#[derive(Clone, Debug)]
pub(super) struct Turn {
    pub role: String,
    pub blocks: Vec<Value>,
}

/// One request to the model.
#[derive(Clone, Debug)]
pub struct Request {
    pub protocol: Protocol,
    pub headers: HeaderMap,
    /// The body exactly as it arrived.
    pub raw: Bytes,
    pub body: Value,
    pub(super) tools: Vec<Value>,
    pub(super) system: Vec<Value>,
    pub(super) turns: Vec<Turn>,
}

impl Request {
    pub(crate) fn parse(protocol: Protocol, headers: HeaderMap, raw: Bytes) -> serde_json::Result<Self> {
        let body: Value = serde_json::from_slice(&raw)?;
        let tools = items(&body["tools"]).iter().map(|tool| match protocol {
            Protocol::Anthropic | Protocol::Responses => tool.clone(),
            Protocol::OpenAi => tool["function"].clone(),
        });
        let tools = tools.collect();
        let mut system = blocks(&body[if protocol == Protocol::Responses { "instructions" } else { "system" }]);
        let mut turns: Vec<Turn> = Vec::new();
        for message in items(&body[if protocol == Protocol::Responses { "input" } else { "messages" }]) {
            let (role, content) = match (protocol, text(&message["role"])) {
                (Protocol::Anthropic, role) => (role, blocks(&message["content"])),
                (Protocol::Responses, _) => super::responses::as_blocks(message),
                (Protocol::OpenAi, "system" | "developer") => {
                    system.extend(blocks(&message["content"]));
                    continue;
                }
                (Protocol::OpenAi, "tool") => ("user", vec![chat_result(message)]),
                (Protocol::OpenAi, role) => (role, chat_blocks(message)),
            };
            match turns.last_mut() {
                Some(turn) if turn.role == role => turn.blocks.extend(content),
                _ => turns.push(Turn { role: role.to_owned(), blocks: content }),
            }
        }
        Ok(Self { protocol, headers, raw, body, tools, system, turns })
    }

    pub fn model(&self) -> &str {
        text(&self.body["model"])
    }

    /// The output limit, under any of its names.
    pub fn max_tokens(&self) -> Option<u64> {
        ["max_completion_tokens", "max_output_tokens", "max_tokens"]
            .into_iter()
            .find_map(|name| self.body[name].as_u64())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn system(&self) -> String {
        texts(&self.system).collect::<Vec<_>>().join("\n")
    }

    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| text(&tool["name"])).collect()
    }

    /// The full name of the offered tool that is called `name`, with or without `mcp__<server>__`.
    pub fn tool(&self, name: &str) -> Option<&str> {
        self.tool_names().into_iter().find(|full| Self::is_called(full, name))
    }

    /// Providers refuse a dot, so Caravan shows `git.diff` as `git_diff_` and a hash.
    pub(crate) fn is_called(shown: &str, name: &str) -> bool {
        let stem = if name.contains('.') { shown.rsplit_once('_').map_or(shown, |(stem, _)| stem) } else { shown };
        stem.strip_suffix(&name.replace('.', "_")).is_some_and(|start| start.is_empty() || start.ends_with("__"))
    }

    /// The text of the last user message, without its `<context>` note. Empty if it holds only tool results.
    pub fn said(&self) -> String {
        let last = self.user_turns().next_back();
        last.map(|turn| typed(turn).collect::<Vec<_>>().join("\n")).unwrap_or_default()
    }

    /// Everything that the user typed in the conversation, oldest first.
    pub fn user_texts(&self) -> Vec<&str> {
        self.user_turns().flat_map(typed).collect()
    }

    /// The inside of the newest `<context>` note.
    pub fn context(&self) -> Option<&str> {
        self.user_turns().flat_map(|turn| texts(&turn.blocks)).filter_map(|text| split_context(text).1).last()
    }

    /// The tool results in the last user message.
    pub fn results(&self) -> Vec<ToolResult> {
        let last = self.user_turns().next_back().map_or(&[][..], |turn| &turn.blocks);
        let calls = || self.turns.iter().flat_map(|turn| of_type(&turn.blocks, "tool_use"));
        of_type(last, "tool_result")
            .map(|result| ToolResult {
                call_id: text(&result["tool_use_id"]).to_owned(),
                tool: calls()
                    .find(|call| call["id"] == result["tool_use_id"])
                    .map_or("", |call| text(&call["name"]))
                    .to_owned(),
                text: texts(&blocks(&result["content"])).collect::<Vec<_>>().join("\n"),
                is_error: result["is_error"] == true,
            })
            .collect()
    }

    /// The blocks before turn `end`, in the order in which the provider caches and signs them.
    pub(super) fn prefix(&self, end: usize) -> impl Iterator<Item = &Value> {
        let loaded = self.tools.iter().filter(|tool| tool["defer_loading"] != true);
        loaded.chain(&self.system).chain(self.turns.iter().take(end).flat_map(|turn| &turn.blocks))
    }

    fn user_turns(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.turns.iter().filter(|turn| turn.role == "user")
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn of_type<'a>(blocks: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    blocks.iter().filter(move |block| block["type"] == kind)
}

/// A block's bytes without what may change freely between requests: key order and cache markers.
pub(super) fn canonical(block: &Value) -> String {
    let mut block = block.clone();
    if let Some(fields) = block.as_object_mut() {
        fields.remove("cache_control");
    }
    block.sort_all_objects();
    block.to_string()
}

fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => items(other).to_vec(),
    }
}

fn texts(blocks: &[Value]) -> impl Iterator<Item = &str> {
    of_type(blocks, "text").map(|block| text(&block["text"]))
}

fn typed(turn: &Turn) -> impl Iterator<Item = &str> {
    texts(&turn.blocks).map(|text| split_context(text).0).filter(|text| !text.is_empty())
}

/// The note is a block of its own, or the tail of the text where a protocol joins blocks.
fn split_context(text: &str) -> (&str, Option<&str>) {
    match text.trim_end().strip_suffix("</context>").and_then(|rest| rest.rsplit_once("<context>")) {
        Some((typed, context)) => (typed.trim_end(), Some(context)),
        None => (text, None),
    }
}

fn chat_result(message: &Value) -> Value {
    json!({"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]})
}

fn chat_blocks(message: &Value) -> Vec<Value> {
    let calls = items(&message["tool_calls"]).iter().map(|call| {
        let function = &call["function"];
        json!({"type": "tool_use", "id": call["id"], "name": function["name"], "input": function["arguments"]})
    });
    blocks(&message["content"]).into_iter().chain(calls).collect()
}
