//! The OpenAI Chat Completions API, read tolerantly enough for Ollama, vLLM, llama.cpp, Gemini and OpenRouter.

use super::{Failure, Parser, Report, Stop, Wire, parsed, to_json};
use crate::history::{Message, is_blank};
use crate::stream::Output;
use caravan_proto::common::Usage;
use caravan_proto::conversations::{CallRequest, Setup, TurnEnd, block};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub(super) struct ChatCompletions {
    /// OpenAI's own service, as opposed to one that imitates it.
    pub is_openai: bool,
}

impl Wire for ChatCompletions {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect()
    }

    fn fixed_fields(&self, setup: &Setup) -> Value {
        let mut fields = json!({"model": setup.model, "stream": true, "stream_options": {"include_usage": true}});
        if !setup.tools.is_empty() {
            let tools = setup.tools.iter().map(|tool| {
                let parameters = parsed(&tool.input_schema);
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

    fn turn_fields(&self, setup: &Setup, history: &[Message], max_output_tokens: i64) -> Vec<u8> {
        let mut messages = Vec::new();
        if !is_blank(&setup.system_prompt) {
            messages.push(json!({"role": "system", "content": setup.system_prompt}));
        }
        for message in history {
            match message {
                Message::User { results, texts } => {
                    let results = results.iter();
                    messages.extend(results.map(
                        |answer| json!({"role": "tool", "tool_call_id": answer.provider_id, "content": answer.text}),
                    ));
                    messages
                        .extend((!texts.is_empty()).then(|| json!({"role": "user", "content": texts.join("\n\n")})));
                }
                Message::Assistant(blocks) => messages.push(assistant(blocks)),
            }
        }
        // OpenAI's reasoning models refuse the older name, which is the only one that Ollama knows.
        let limit = if self.is_openai { "max_completion_tokens" } else { "max_tokens" };
        to_json(&Map::from_iter([
            (limit.to_owned(), max_output_tokens.into()),
            ("messages".to_owned(), messages.into()),
        ]))
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<Chunks>::default()
    }
}

fn assistant(blocks: &[block::Kind]) -> Value {
    let (mut content, mut calls) = (String::new(), Vec::<Value>::new());
    for block in blocks {
        match (block, calls.last_mut()) {
            (block::Kind::Text(text), _) => content.push_str(text),
            (block::Kind::Call(call), _) => calls.push(
                json!({"id": call.provider_id, "type": "function", "function": {"name": call.tool, "arguments": call.input}}),
            ),
            // Gemini signs its thinking on the call, and wants that back.
            (block::Kind::Opaque(extra), Some(call)) => call["extra_content"] = parsed(extra),
            _ => {}
        }
    }
    let mut message = json!({"role": "assistant", "content": Some(content).filter(|content| !content.is_empty())});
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
}

impl Parser for Chunks {
    fn feed(&mut self, data: &str, output: &mut Output, report: &mut Report) -> Result<bool, Failure> {
        if data.trim() == "[DONE]" {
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
                delta.tool_calls.into_iter().flatten().for_each(|call| self.add_to_call(call, output));
            }
            if let Some(reason) = finish_reason.filter(|reason| !reason.is_empty()) {
                report.stop = Some(self.stop(&reason)?);
            }
        }
        if let Some(usage) = chunk.usage {
            // Some servers count as they go, and only the count at the end is whole.
            (report.has_input_usage, report.has_output_usage) = (usage.prompt_tokens.is_some(), report.stop.is_some());
            report.usage = usage.apart();
        }
        Ok(false)
    }
}

impl Chunks {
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

impl WireUsage {
    /// Here the prompt's count includes its cached tokens.
    fn apart(&self) -> Usage {
        let (count, cache) =
            (|tokens: Option<u32>| i64::from(tokens.unwrap_or(0)), self.prompt_tokens_details.unwrap_or_default());
        let (cache_read_tokens, cache_write_tokens) = (count(cache.cached_tokens), count(cache.cache_write_tokens));
        let input_tokens = (count(self.prompt_tokens) - cache_read_tokens - cache_write_tokens).max(0);
        Usage { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens: count(self.completion_tokens) }
    }
}
