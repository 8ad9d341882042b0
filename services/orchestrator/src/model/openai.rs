//! The OpenAI Chat Completions API, read tolerantly enough for Ollama, vLLM, llama.cpp, Gemini and OpenRouter.

use super::{Base64, Failure, Parser, Prompt, Report, Stop, Wire, bearer, parsed, to_json, usage_apart};
use crate::history::{Message, is_blank};
use crate::stream::Output;
use caravan_proto::PDF;
use caravan_proto::common::Media;
use caravan_proto::conversations::{CallRequest, Setup, TurnEnd, block};
use serde::Deserialize;
use serde_json::{Value, json};
use std::mem::take;

pub(super) struct ChatCompletions {
    /// OpenAI's own service, as opposed to one that imitates it.
    pub is_openai: bool,
}

impl Wire for ChatCompletions {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        bearer(key)
    }

    fn fixed_fields(&self, setup: &Setup) -> Value {
        let mut fields = json!({"model": setup.model, "stream": true, "stream_options": {"include_usage": true}});
        if !setup.effort.is_empty() {
            fields["reasoning_effort"] = setup.effort.as_str().into();
        }
        if !setup.tools.is_empty() {
            let tools = setup.tools.iter().map(|tool| {
                let mut parameters = parsed(&tool.input_schema);
                if !self.is_openai {
                    loosen(&mut parameters);
                }
                json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters}})
            });
            fields["tools"] = tools.collect();
            // These models take tools on this API only with reasoning off.
            if self.is_openai && ["-terra", "-luna"].iter().any(|line| setup.model.ends_with(line)) {
                fields["reasoning_effort"] = "none".into();
            }
        }
        fields
    }

    fn turn_fields(&self, setup: &Setup, prompt: Prompt) -> Vec<u8> {
        let mut messages = Vec::new();
        if !is_blank(&setup.system_prompt) {
            messages.push(json!({"role": "system", "content": setup.system_prompt}));
        }
        // Many chat templates insist that roles alternate, so the user's neighbouring messages become one.
        let (mut files, mut said) = (Vec::new(), Vec::new());
        for message in prompt.messages {
            match message {
                Message::User { results, media, texts } => {
                    messages.extend(results.iter().map(
                        |answer| json!({"role": "tool", "tool_call_id": answer.provider_id, "content": answer.text}),
                    ));
                    // A `tool` message takes only text, so its images follow as the user's.
                    files.extend(results.iter().flat_map(|answer| &answer.media).chain(media));
                    said.extend(texts.iter().map(String::as_str));
                }
                Message::Assistant(blocks) => {
                    messages.extend(user(take(&mut files), take(&mut said)).into_iter().chain([assistant(blocks)]));
                }
            }
        }
        messages.extend(user(files, said));
        // OpenAI's reasoning models refuse the older name, which is the only one that Ollama knows.
        let limit = if self.is_openai { "max_completion_tokens" } else { "max_tokens" };
        let mut fields = json!({limit: prompt.max_output_tokens});
        fields["messages"] = messages.into();
        if prompt.forbids_tools {
            fields["tool_choice"] = "none".into();
        }
        to_json(&fields)
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<Chunks>::default()
    }

    fn repeats_system_prompt(&self) -> bool {
        true
    }
}

/// Local servers compile each schema into a grammar, and one pattern or large bound that they cannot express fails the
/// whole request. The tools service checks arguments against the full schema anyway.
fn loosen(schema: &mut Value) {
    match schema {
        Value::Object(fields) => {
            // A parameter with one of these names has a schema for its value.
            fields.retain(|name, value| {
                !["pattern", "maxLength", "maxItems"].contains(&name.as_str()) || value.is_object()
            });
            let is_data = |name: &str| ["const", "enum"].contains(&name);
            fields.iter_mut().filter(|(name, _)| !is_data(name)).for_each(|(_, inner)| loosen(inner));
        }
        Value::Array(branches) => branches.iter_mut().for_each(loosen),
        _ => {}
    }
}

/// Plain text where it will do, since not every server takes a list of parts.
fn user(media: Vec<&Media>, texts: Vec<&str>) -> Option<Value> {
    let part = |file: &Media| match file.media_type.as_str() {
        PDF => json!({"type": "file", "file": {"filename": file.name, "file_data": Base64::url(file)}}),
        _ => json!({"type": "image_url", "image_url": {"url": Base64::url(file)}}),
    };
    let (mut parts, text) =
        (Vec::from_iter(media.into_iter().map(part)), (!texts.is_empty()).then(|| texts.join("\n\n")));
    if parts.is_empty() {
        return text.map(|text| json!({"role": "user", "content": text}));
    }
    parts.extend(text.map(|text| json!({"type": "text", "text": text})));
    Some(json!({"role": "user", "content": parts}))
}

fn assistant(blocks: &[block::Kind]) -> Value {
    let (mut content, mut calls, mut message) = (String::new(), Vec::<Value>::new(), json!({"role": "assistant"}));
    for block in blocks {
        match (block, calls.last_mut()) {
            (block::Kind::Text(text), _) => content.push_str(text),
            (block::Kind::Call(call), _) => calls.push(
                json!({"id": call.provider_id, "type": "function", "function": {"name": call.tool, "arguments": call.input}}),
            ),
            // OpenRouter signs its thinking on the message and Gemini on the call. Both want that back.
            (block::Kind::Opaque(details), _) if details.starts_with('[') => {
                message["reasoning_details"] = parsed(details);
            }
            (block::Kind::Opaque(extra), Some(call)) => call["extra_content"] = parsed(extra),
            _ => {}
        }
    }
    message["content"] = Some(content).filter(|content| !content.is_empty()).into();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<WireUsage>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u32>,
    id: Option<String>,
    #[serde(default)]
    function: Value,
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct WireUsage {
    prompt_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    prompt_tokens_details: Option<CacheUsage>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct CacheUsage {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
}

#[derive(Default)]
struct Chunks {
    /// Each call's index and id as the provider gave them, and its place in the output.
    calls: Vec<(Option<u32>, String, usize)>,
    refusal: String,
    reasoning_details: Vec<Value>,
}

impl Parser for Chunks {
    fn feed(&mut self, data: &str, output: &mut Output, report: &mut Report) -> Result<bool, Failure> {
        if data.trim() == "[DONE]" {
            if !self.reasoning_details.is_empty() {
                output.push(block::Kind::Opaque(Value::from(take(&mut self.reasoning_details)).to_string()));
            }
            return Ok(true);
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(|error| Failure::garbled(&error))?;
        if let Some(error) = &chunk.error {
            return Err(Failure::in_stream(error));
        }
        if let Some(Choice { delta, finish_reason }) = chunk.choices.into_iter().flatten().next() {
            if let Some(delta) = delta {
                output.add_thinking(&delta.reasoning.or(delta.reasoning_content).unwrap_or_default());
                output.add_text(&delta.content.unwrap_or_default());
                self.refusal.extend(delta.refusal);
                delta.reasoning_details.into_iter().flatten().for_each(|detail| self.add_reasoning(detail));
                delta.tool_calls.into_iter().flatten().for_each(|call| self.add_to_call(call, output));
            }
            if let Some(reason) = finish_reason.filter(|reason| !reason.is_empty()) {
                report.stop = Some(self.stop(&reason)?);
            }
        }
        if let Some(usage) = chunk.usage {
            // Some servers count as they go, and only the count at the end is whole.
            (report.has_input_usage, report.has_output_usage) = (usage.prompt_tokens.is_some(), report.stop.is_some());
            let cache = usage.prompt_tokens_details.unwrap_or_default();
            let cache = [cache.cached_tokens, cache.cache_write_tokens];
            report.usage = usage_apart(usage.prompt_tokens, cache, usage.completion_tokens);
        }
        Ok(false)
    }
}

impl Chunks {
    /// A signature covers a whole thought, whose text comes in pieces under one index.
    fn add_reasoning(&mut self, piece: Value) {
        let is_same = |last: &&mut Value| {
            piece["type"] == "reasoning.text" && last["type"] == piece["type"] && last["index"] == piece["index"]
        };
        let Some(last) = self.reasoning_details.last_mut().filter(is_same) else {
            return self.reasoning_details.push(piece);
        };
        for (name, value) in piece.as_object().into_iter().flatten() {
            match (&mut last[name], value) {
                (Value::String(text), Value::String(more)) if name == "text" => text.push_str(more),
                (_, Value::Null) => {}
                (field, value) => *field = value.clone(),
            }
        }
    }

    fn add_to_call(&mut self, delta: CallDelta, output: &mut Output) {
        let id = delta.id.unwrap_or_default();
        // Some servers give no index, and some give every call the same, so a new id also starts a new call.
        let is_same = |(index, known_id, _): &&(Option<u32>, String, usize)| {
            (delta.index.is_none() || *index == delta.index) && (id.is_empty() || *known_id == id)
        };
        let place = match self.calls.iter().rfind(is_same) {
            Some((.., place)) => *place,
            None => {
                let place =
                    output.push(block::Kind::Call(CallRequest { provider_id: id.clone(), ..CallRequest::default() }));
                self.calls.push((delta.index, id, place));
                place
            }
        };
        if let Some(call) = output.call(place) {
            if let Some(name) = delta.function["name"].as_str().filter(|name| !name.is_empty()) {
                name.clone_into(&mut call.tool);
            }
            match &delta.function["arguments"] {
                Value::String(piece) => call.input.push_str(piece),
                Value::Null => {}
                whole => call.input = whole.to_string(),
            }
        }
        if let Some(extra) = delta.extra_content {
            output.push(block::Kind::Opaque(extra.to_string()));
        }
    }

    fn stop(&mut self, reason: &str) -> Result<Stop, Failure> {
        Ok(match reason {
            _ if reason == "content_filter" || !self.refusal.is_empty() => {
                Stop::Other { end: TurnEnd::Refused, reason: "refusal", message: self.refusal.clone() }
            }
            // Some servers say `stop` after calls.
            "stop" | "tool_calls" | "function_call" => Stop::WantsCalls,
            "length" => Stop::early(TurnEnd::Cut, "max_tokens"),
            "error" => return Err(Failure::passing("provider_unavailable", "the model stopped with an error")),
            _ => Stop::early(TurnEnd::Cut, "unknown_stop_reason"),
        })
    }
}
