//! The OpenAI Responses API, which its newest models need for tools. Nothing is stored with the provider.

use super::{Base64, Failure, Parser, Prompt, Report, Stop, Wire, bearer, parsed, to_json, usage_apart};
use crate::history::{Message, is_blank};
use crate::stream::Output;
use caravan_proto::PDF;
use caravan_proto::common::Media;
use caravan_proto::conversations::{CallRequest, Setup, TurnEnd, block};
use serde::Deserialize;
use serde_json::{Value, json};
use std::borrow::Cow;

pub(super) struct Responses;

impl Wire for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        bearer(key)
    }

    fn fixed_fields(&self, setup: &Setup) -> Value {
        let mut fields =
            json!({"model": setup.model, "stream": true, "store": false, "include": ["reasoning.encrypted_content"]});
        if !is_blank(&setup.system_prompt) {
            fields["instructions"] = setup.system_prompt.as_str().into();
        }
        if !setup.tools.is_empty() {
            // Strict mode takes only a subset of JSON Schema, and the tools service validates arguments anyway.
            let tools = setup.tools.iter().map(|tool| {
                json!({"type": "function", "name": tool.name, "description": tool.description,
                    "parameters": parsed(&tool.input_schema), "strict": false})
            });
            fields["tools"] = tools.collect();
        }
        if !setup.effort.is_empty() {
            fields["reasoning"] = json!({"effort": setup.effort});
        }
        fields
    }

    fn turn_fields(&self, _: &Setup, prompt: Prompt) -> Vec<u8> {
        let mut input = Vec::new();
        for message in prompt.messages {
            match message {
                Message::User { results, media, texts } => {
                    input.extend(results.iter().map(|answer| {
                        let output = match answer.media.is_empty() {
                            true => answer.text.as_str().into(),
                            false => content(&answer.media, std::slice::from_ref(&answer.text)),
                        };
                        json!({"type": "function_call_output", "call_id": answer.provider_id, "output": output})
                    }));
                    if media.len() + texts.len() > 0 {
                        input.push(json!({"role": "user", "content": content(media, texts)}));
                    }
                }
                Message::Assistant(blocks) => input.extend(assistant(blocks)),
            }
        }
        let mut fields = json!({"max_output_tokens": prompt.max_output_tokens});
        fields["input"] = input.into();
        if prompt.forbids_tools {
            fields["tool_choice"] = "none".into();
        }
        to_json(&fields)
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<Events>::default()
    }
}

fn content(media: &[Media], texts: &[String]) -> Value {
    let media = media.iter().map(|file| match file.media_type.as_str() {
        PDF => json!({"type": "input_file", "filename": file.name, "file_data": Base64::url(file)}),
        _ => json!({"type": "input_image", "image_url": Base64::url(file)}),
    });
    media.chain(texts.iter().map(|text| json!({"type": "input_text", "text": text}))).collect()
}

fn assistant(blocks: &[block::Kind]) -> Vec<Value> {
    let mut items = Vec::<Value>::new();
    for block in blocks {
        match block {
            block::Kind::Text(text) => items.push(json!({"type": "message", "role": "assistant", "content": text})),
            block::Kind::Call(call) => items.push(
                json!({"type": "function_call", "call_id": call.provider_id, "name": call.tool, "arguments": call.input}),
            ),
            block::Kind::Opaque(text) => match (parsed(text), items.last_mut()) {
                (item, _) if item["type"] == "reasoning" => items.push(item),
                (mut mark, Some(message)) if message["type"] == "message" => message["phase"] = mark["phase"].take(),
                _ => {}
            },
            block::Kind::Thinking(_) => {}
        }
    }
    // Reasoning that a cancel cut off from what it led to is refused.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    items
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    delta: Cow<'a, str>,
    item: Value,
    response: Value,
}

#[derive(Default)]
struct Events {
    refusal: String,
}

impl Parser for Events {
    fn feed(&mut self, data: &str, output: &mut Output, report: &mut Report) -> Result<bool, Failure> {
        let event: Event = serde_json::from_str(data).map_err(|error| Failure::garbled(&error))?;
        match &*event.kind {
            "response.output_text.delta" => output.add_text(&event.delta),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                output.add_thinking(&event.delta);
            }
            "response.refusal.delta" => self.refusal.push_str(&event.delta),
            "response.output_item.done" => drop(finished(&event.item).map(|block| output.push(block))),
            "response.completed" | "response.incomplete" => {
                count(&event.response["usage"], report);
                report.stop = Some(self.stop(&event.kind, &event.response));
                return Ok(true);
            }
            "response.failed" => {
                count(&event.response["usage"], report);
                return Err(Failure::in_stream(&event.response["error"]));
            }
            "error" => return Err(Failure::in_stream(&parsed(data))),
            _ => {}
        }
        Ok(false)
    }
}

impl Events {
    fn stop(&self, kind: &str, response: &Value) -> Stop {
        match response["incomplete_details"]["reason"].as_str() {
            reason if reason == Some("content_filter") || !self.refusal.is_empty() => {
                Stop::Other { end: TurnEnd::Refused, reason: "refusal", message: self.refusal.clone() }
            }
            Some("max_output_tokens") => Stop::early(TurnEnd::Cut, "max_tokens"),
            _ if kind == "response.completed" => Stop::WantsCalls,
            _ => Stop::early(TurnEnd::Cut, "unknown_stop_reason"),
        }
    }
}

/// Calls and reasoning are whole only when their item is done. A message's `phase` follows its text.
fn finished(item: &Value) -> Option<block::Kind> {
    let field = |name: &str| item[name].as_str().unwrap_or_default().to_owned();
    match item["type"].as_str()? {
        "function_call" => Some(block::Kind::Call(CallRequest {
            provider_id: field("call_id"),
            tool: field("name"),
            input: field("arguments"),
            ..CallRequest::default()
        })),
        "reasoning" => item["encrypted_content"].as_str().map(|_| block::Kind::Opaque(item.to_string())),
        "message" => item["phase"].as_str().map(|phase| block::Kind::Opaque(json!({"phase": phase}).to_string())),
        _ => None,
    }
}

fn count(usage: &Value, report: &mut Report) {
    let tokens = |pointer: &str| usage.pointer(pointer)?.as_u64().and_then(|tokens| tokens.try_into().ok());
    let (prompt, output) = (tokens("/input_tokens"), tokens("/output_tokens"));
    let cache = [tokens("/input_tokens_details/cached_tokens"), tokens("/input_tokens_details/cache_write_tokens")];
    (report.has_input_usage, report.has_output_usage) = (prompt.is_some(), output.is_some());
    report.usage = usage_apart(prompt, cache, output);
}
